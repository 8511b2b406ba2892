"""A pytest plugin that puts `make sanitize`'s build in the place of trimtab._native."""

import os
import sys
from importlib.util import module_from_spec, spec_from_file_location

from support import ROOT

NAME = "trimtab._native"

assert NAME not in sys.modules, "the plain build was imported first"
sys.modules[NAME] = module_from_spec(
    spec_from_file_location(NAME, ROOT / "build" / "sanitized" / "_native.so")
)


def pytest_collection():
    """The workers have started with the sanitizer loaded, and what they start does not need it."""
    os.environ.pop("LD_PRELOAD", None)
