"""No command replaces what was measured, and a killed one leaves its log and no workers."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import trimtab as tt
from support import need
from trimtab.loop import edit
from trimtab.plants import loading
from trimtab.report.page import Page

LOG = "t,u,y\n0,1,2\n"


@pytest.fixture
def loop(cli):
    cli("new", "np_cubic", "-o", "loop.toml")
    return "loop.toml"


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "loop.toml", "--record"),
        ("run", "loop.toml", "--report"),
        ("sweep", "loop.toml", "--report"),
        ("demo", "--report"),
        ("record", "loop.toml", "-p", "virtual", "-o"),
        ("monitor", "loop.toml", "-p", "virtual", "-o"),
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("name", ["log.csv", "log.npz", "log.html"])
def test_a_users_file_is_not_replaced(cli, loop, arguments, name):
    Path(name).write_text(LOG)
    outcome = cli(*arguments, name)
    assert (outcome.code, "--force" in outcome.err, Path(name).read_text()) == (1, True, LOG)


def test_a_run_replaces_its_own_files_and_others_when_forced(cli, loop):
    edit(loop, {"scenario": {"learn": 0, "score": 2}})
    Page("An earlier report", "").save("run.html")
    assert cli("run", loop, "--record", "run.npz").code == 0
    assert cli("run", loop, "--record", "run.npz", "--report", "run.html").code == 0
    Path("log.csv").write_text(LOG)
    assert cli("run", loop, "--record", "log.csv", "--force").code == 0
    assert Path("log.csv").read_text() != LOG


def test_a_recording_that_never_starts_spares_the_old_log(cli, loop):
    Path("log.csv").write_text(LOG)
    assert cli("record", loop, "-p", "no-such-port", "-o", "log.csv", "--force").code == 1
    assert Path("log.csv").read_text() == LOG


def test_reset_erases_nothing_when_it_cannot_ask(cli):
    outcome = cli("device", "reset", "-p", "no-such-port")
    assert (outcome.code, "--yes" in outcome.err) == (1, True)


@contextmanager
def started(*arguments):
    command = [sys.executable, "-m", "trimtab", *arguments]
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.mark.parametrize("command", ["record", "monitor"])
def test_a_killed_command_leaves_its_log(cli, command):
    cli("new", "heater", "-o", "h.toml")
    log = Path("log.csv")
    with started(command, "h.toml", "-p", "virtual", "--seconds", "1e6", "-o", log) as process:
        eventually(lambda: log.exists() and log.read_text().count("\n") > 50)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    times = tt.read_log(log)["time"]
    assert len(times) >= 50 and np.array_equal(times, np.arange(len(times)))


def test_a_killed_sweep_takes_its_workers_with_it(loop):
    need(Path("/proc/self/stat").exists(), "there is no /proc to list processes in")

    def alive(session):
        count = 0
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, _, its = path.read_text().rpartition(")")[2].split()[:4]
                count += int(its) == session and state != "Z"
        return count

    with started("sweep", loop, "--cases", "20000") as process:
        eventually(lambda: alive(process.pid) > 1)
        process.kill()
        assert eventually(lambda: alive(process.pid) == 0)


@pytest.mark.parametrize(
    "error", [MemoryError(), ImportError("a.so: failed to map segment from shared object")]
)
def test_too_little_memory_is_one_message(cli, loop, monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(loading, "read_any", fail)
    outcome = cli("run", loop)
    assert (outcome.code, "not enough memory" in outcome.err) == (1, True)
