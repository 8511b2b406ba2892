"""Each shipped example, from bare wiring to a closed loop on an emulated board's pins.

The board that is flashed stays wired to the example's own plant, which the fit has never seen.
"""

import math
import shutil
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import guides
import loaders
import trimtab as tt
from firmware_support import usable
from support import ROOT, need_tools
from trimtab.hw import emulators
from trimtab.hw.build import image
from trimtab.hw.device import open_device
from trimtab.hw.emulators.child import Child
from trimtab.loop import parse, read
from trimtab.sim.rig import Rig
from trimtab.targets.telemetry import setpoint_units

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize("kind", ["hotend", "oven", "turret"])
def test_an_example_is_what_new_writes(cli, kind):
    shipped = EXAMPLES / f"{kind}.toml"
    assert cli("new", kind, "--board", read(shipped).board.name).code == 0
    assert Path(shipped.name).read_text("utf-8") == shipped.read_text("utf-8")


def fitted(cli, kind):
    """The bare loop. Its file has by then been completed from a log of the emulated board."""
    path = shutil.copy(EXAMPLES / f"{kind}.toml", ".")
    bare = tt.load(path)
    usable(bare.board.name)
    recorded = cli("record", path, "--port", f"emu:{bare.board.name}", "-o", "log.csv")
    assert recorded.code == 0, recorded.err
    assert cli(*recorded.out.rpartition("Next: trimtab ")[2].split()).code == 0
    return bare


def flashed(cli, bare):
    need_tools("avrdude")
    board = emulators.launch("emu:uno", bare, plant=Rig, speed=0)
    outcome = cli("flash", bare.path, "--port", board.url)
    assert outcome.code == 0, outcome.err
    return board


def follow(board, bare, setpoint, seconds, samples=200):
    """What the rig truly does."""
    with open_device(board.url) as device:
        device.set_setpoint(setpoint_units(tt.load(bare.path), setpoint))
        device.arm(None)
    truth = [(board.advance(seconds / samples), board.rig_state())[1] for _ in range(samples)]
    with open_device(board.url) as device:
        status = device.status()
    assert (status.state, status.fault, status.overruns) == ("armed", None, 0)
    return np.array([state["signals"][0] for state in truth])


@pytest.mark.slow
def test_a_hot_end_with_a_thermistor(cli):
    bare = fitted(cli, "hotend")
    with flashed(cli, bare) as board:
        heat = follow(board, bare, 200, 160)
    assert image.build(tt.load(bare.path), usable("uno")).loop.net.mode == "learn"
    assert heat.max() < 202 and np.abs(heat[-50:] - 200).max() < 1


@pytest.mark.slow
def test_the_turret_of_the_motor_guide_goes_the_short_way(cli, tmp_path):
    usable("uno")
    bare, page = tt.load(shutil.copy(EXAMPLES / "turret.toml", ".")), guides.DOCS / "motor.md"
    bare.path.unlink()  # the guide writes it again
    guides.follow(page.name, tmp_path)
    guides.run([sys.executable, "-c", *guides.blocks(page, "python", "guide")], tmp_path)
    cogging = parse("\n".join([bare.path.read_text("utf-8"), *guides.blocks(page, "toml")]))
    assert image.build(cogging, usable("uno")).loop.net.mode == "learn"
    with flashed(cli, bare) as board:
        for degrees, truly in (350, -10), (10, 10), (170, 170), (320, 320), (90, 450):
            angle = np.degrees(follow(board, bare, math.radians(degrees), 1.5, 30))
            assert angle[-1] == pytest.approx(truly, abs=0.5)


@pytest.mark.slow
def test_an_oven_follows_its_profile_by_itself(cli):
    """The board behind the drive has no plant, so the same image is then started on one."""
    bare = fitted(cli, "oven")
    need_tools("objcopy")
    (drive := Path("drive").absolute()).mkdir()
    with closing(Child(loaders.BoardWithDrive, usable("stm32f4"), drive)) as blank:
        sent = cli("flash", bare.path, "--drive", drive, "--port", blank.call("url"), "--json").json
    loop = tt.load(bare.path)
    with emulators.launch(
        "emu:stm32f4", loop.replace(plant=bare.plant), plant=Rig, speed=0
    ) as board:
        assert f"{board.image.id:08x}" == sent["image_id"]
        with open_device(board.url) as device:
            device.start(None)
        states = [(board.advance(1.0), board.rig_state())[1] for _ in range(325)]
        with open_device(board.url) as device:
            assert (device.progress().state, device.status().fault) == ("done", None)
    heat, commands = np.array([(one["signals"][0], one["command"]) for one in states]).T
    error = heat - np.interp(np.arange(1, 326), *np.transpose(loop.profile.corners))
    assert set(commands) == {0, 100} and commands[-1] == 0
    assert np.abs(error[90:]).max() < 4 and 212 < heat.max() < 220
