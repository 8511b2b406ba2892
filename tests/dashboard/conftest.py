import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.util import find_spec

import pytest

from support import need, need_tools

WAIT = 60  # seconds; only a failure waits this long


@pytest.fixture
def until():
    def wait(condition):
        give_up = time.monotonic() + WAIT
        while not (result := condition()):
            assert time.monotonic() < give_up
            time.sleep(0.02)
        return result

    return wait


@pytest.fixture
def dashboard(tmp_path):
    """Starts the command on a loop file, and gives its process and its URL."""
    need(find_spec("nicegui"), "nicegui is not installed")
    environment = {key: value for key, value in os.environ.items() if "PYTEST" not in key}
    errors = tmp_path / "dashboard.err"
    with ExitStack() as stack:

        def start(path, port, *options):
            command = [sys.executable, "-m", "trimtab", "dashboard", path, "--port", port]
            process = subprocess.Popen(
                [*command, "--no-browser", *options],
                cwd=tmp_path,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context(errors.open("a")),
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process, process.stdout.readline().strip()

        yield start
    assert "Traceback" not in (said := errors.read_text()), said


@pytest.fixture
def browser():
    need_tools("chromium")
    need(find_spec("playwright"), "playwright is not installed")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=WAIT * 1000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        context = chromium.new_context(viewport={"width": 1280, "height": 800})
        context.set_default_timeout(WAIT * 1000)
        yield context
        chromium.close()
