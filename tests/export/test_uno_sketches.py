"""A device beside a PID in an Uno's sketch, which only fits as the export's own assembly."""

import shutil

import numpy as np
import pytest

import trimtab as tt
from firmware_support import built, usable
from support import ROOT
from trimtab.hw import emulators
from trimtab.hw.build import image, relax, timing, wiring
from trimtab.hw.device import open_device
from trimtab.loop import gainless
from trimtab.sim.rig import Rig
from trimtab.targets.telemetry import setpoint_units

NANO = 30720


def shortened(*lines):
    text = relax.block("\n".join([".text", *lines]), [])
    return [line for line in text.splitlines() if "call" in line or "jmp" in line]


def test_a_call_is_short_only_if_it_reaches_and_no_branch_counts_its_bytes():
    assert shortened("near:", "call near", "jmp near", "call __mulsi3") == [
        *("rcall near", "rjmp near", "call __mulsi3")
    ]
    assert shortened("far:", *["lds r1,x"] * 1024, "call far") == ["call far"]
    assert shortened("far:", *[".word gs(far)"] * 2048, "call far") == ["call far"]
    assert shortened("far:", ".rept 2048", "nop", ".endr", "call far") == ["call far"]
    assert shortened("a:", "brne .+4", "jmp a", "jmp a") == ["jmp a", "rjmp a"]


@pytest.fixture
def upload(cli, tmp_path, monkeypatch):
    """Exports a loop, builds an example, and has `emu:uno` run that in place of our own image."""
    uno = usable("uno")

    def upload(path, example, turn):
        folder = tmp_path / turn
        library = folder / "libraries/Trimtab"
        said = cli("export", path, "--format", "arduino", "-o", library)
        assert said.code == 0, said.err
        program = built(library / f"examples/{example}/{example}.ino", folder)
        assert len(program.flash) <= NANO

        def build(loop, *_):
            loop = gainless.runnable(loop)
            pace, pins = timing.pace(uno, loop.period), wiring.plan(loop, uno)
            return image.Image(uno, loop, program, 0, pace, pins)

        monkeypatch.setattr(image, "build", build)
        return said.out

    return upload


def spare_ram(board):
    return 2048 - board.image.static_ram - board.ask("stack_used")


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_hot_end_goes_from_bare_wiring_to_a_loop_that_remembers(cli, upload):
    path = shutil.copy(ROOT / "examples/hotend.toml", ".")
    bare = tt.load(path)
    recorded = cli("record", path, "--port", "emu:uno", "-o", "log.csv")  # a sketch never sleeps
    assert "only records" in upload(path, "Device", "bare")
    with emulators.launch("emu:uno", bare, plant=Rig, speed=0) as board:
        assert "`trimtab record`" in cli("device", "arm", "--port", board.url, "--loop", path).err
        with open_device(board.url) as device:
            device.take_over(-(2**25), 2**25, timeout=10)
            device.drive(0)
            board.advance(0.3)
            assert board.rig_state()["command"] == pytest.approx(50, abs=0.1)

    assert cli(*recorded.out.rpartition("Next: trimtab ")[2].split()).code == 0
    upload(path, "Device", "fitted")
    setpoint = setpoint_units(tt.load(path), 50)
    with emulators.launch("emu:uno", bare, plant=Rig, speed=0) as board:
        with open_device(board.url) as device:
            device.set_setpoint(setpoint)
            device.arm(None)
        heat = [(board.advance(1), board.rig_state())[1]["signals"][0] for _ in range(35)]
        assert max(heat) < 52 and heat[-1] == pytest.approx(50, abs=1)
        with open_device(board.url) as device:
            device.save()
        assert spare_ram(board) > 40
        board.power_cycle()
        with open_device(board.url) as device:
            status = device.status()
        assert (status.state, status.setpoint, status.memory) == ("disarmed", setpoint, "saved")

    upload(path, "SerialTarget", "target")
    with emulators.launch("emu:uno", bare) as board, tt.connect(board.url, tt.load(path)) as chip:
        rig = Rig(bare)
        for tick in range(1500):
            rig.apply([chip.step(60 + 20 * (tick // 500 % 2), rig.read()[0])])
        assert (chip.mismatches, chip.loop.net.mode) == (0, "learn")
        assert np.abs(chip.weights[1]).max() > 0 and spare_ram(board) > 40
