"""Firmware that trimtab did not build, under its tools, with a plant on the emulated pins."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import mega_model
import trimtab as tt
from firmware_support import ASSIST, loop_file, usable
from support import ROOT
from trimtab import export
from trimtab.hw.build import elf, image, timing, wiring
from trimtab.hw.device import open_device
from trimtab.hw.emulators import Emulator
from trimtab.hw.emulators.child import Child
from trimtab.hw.emulators.server import Server
from trimtab.loop import weights
from trimtab.sim.rig import Rig

pytestmark = pytest.mark.slow

HEATER = ASSIST | {
    "period": 0.02,
    "net": {"hidden": 6, "replay": 32},
    "plant": {"model": "heater.py:heater", "state": [20.0], "noise": 0.05},
}
PLANT = "def heater(x, u, dt):\n    x[0] += dt * (20 + 80 * u - x[0]) / 0.3\n    return x[0]\n"
PINS = {"sensor": {"analog": "A0", "scale": [0, 100]}, "actuator": {"pwm": "D9"}}
SUITE = """
from trimtab.testing import assert_agrees

def test_steps(hil):
    board = hil.connect("heater.toml")
    y = 20.0
    for _ in range(150):
        y += 0.02 * (20 + 80 * board.step(60, y) - y) / 0.3
    assert_agrees(board)
    assert board.linked and abs(y - 60) < 1
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "heater.py").write_text(PLANT)
    return loop_file(HEATER, folder / "heater.toml")


@contextmanager
def wired_mega(loop, program):
    """The rig is on the pins that an Uno would have."""
    uno, loop = usable("uno"), loop.replace(board=PINS)
    pace, pins = timing.pace(uno, loop.period), wiring.plan(loop, uno)
    built = image.Image(mega_model.like(uno), loop, program, 0, pace, pins)
    with Emulator(built, Child(Server, built.board, program, 0, 1.0, None, (Rig, built))) as chip:
        yield chip


@pytest.fixture(scope="module")
def rig(path):
    usable("uno")
    export.write(tt.load(path), "c", path.parent, device=True)
    flags = ["-mmcu=atmega2560", "-std=c99", "-Os", "-Wall", "-Werror", "-I.", "-o", "own.elf"]
    sources = [ROOT / "examples/own_firmware/main.c", *path.parent.glob("trimtab_*.c")]
    subprocess.run(["avr-gcc", *flags, *sources], cwd=path.parent, check=True)
    with wired_mega(tt.load(path), elf.read(path.parent / "own.elf")) as chip:
        yield chip


def test_device_arms_it_and_it_remembers(cli, rig, path):
    def device(*arguments):
        return cli("device", *arguments, "--port", rig.url, "--json").json

    assert (device("status")["state"], rig.rig_state()["command"]) == ("disarmed", 0)
    device("pull", "-o", "fresh.json")
    device("arm", "--detach", "--loop", path, "--setpoint", 62)
    rig.advance(3)
    assert rig.rig_state()["signals"][0] == pytest.approx(62, abs=0.5)
    device("disarm")
    assert rig.rig_state()["command"] == 0
    device("save")
    device("pull", "-o", "learned.json")
    rig.power_cycle()
    status = device("status", "--loop", path)
    assert (status["state"], status["setpoint"]) == ("disarmed", pytest.approx(62))
    device("pull", "-o", "now.json")
    fresh, learned, now = (weights.load_loop(f"{n}.json") for n in ("fresh", "learned", "now"))
    assert now == learned != fresh


def test_it_goes_safe_when_the_host_falls_silent(rig):
    with open_device(rig.url) as device:
        assert device.identity.board == "heater"
        device.arm(timeout=0.5)
        rig.advance(0.1)
        assert rig.rig_state()["command"] > 0
        rig.advance(0.5)
        assert rig.rig_state()["command"] == 0
        assert (device.status().stop, device.status().overruns) == ("silence", 0)


def test_monitor_and_record_work_on_it(cli, rig, path):
    common = "-p", rig.url, "--timeout", 60, "--json"
    shown = cli("monitor", path, "--arm", "--setpoint", 40, "--seconds", 0.3, *common).json
    assert shown["samples"] > 0 and shown["kp"] == pytest.approx(0.02, rel=1e-4)
    assert cli(
        "record", path, "--seconds", 1.5, "--levels", 0.2, 0.6, "-o", "log.csv", *common
    ).json
    log = tt.read_log("log.csv")
    u, y = log["command"], log["measurement"]
    assert np.ptp(y) > 3
    unexplained = np.diff(y) - 0.02 * (20 + 80 * u - y)[:-1] / 0.3
    assert np.median(np.abs(unexplained)) < 0.15  # a count is 0.1


def test_the_pytest_plugin_works_on_it(rig, path):
    (path.parent / "test_heater.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-q", f"--trimtab-target={rig.url}"]
    out = subprocess.run(command, cwd=path.parent, capture_output=True, text=True).stdout
    assert "1 passed" in out, out
