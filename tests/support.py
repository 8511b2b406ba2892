"""What tests in several folders share."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def need(available, reason):
    """Skip a test that lacks a tool for a user, and fail it in CI."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_tools(*tools):
    for tool in tools:
        need(shutil.which(tool), f"{tool} is not installed")


def shared(name):
    """A data set that others recorded. These live beside the checkout, not in it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is absent")
    return path
