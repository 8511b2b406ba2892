"""Unchanged images that close the loop through their own pins."""

import pytest

import trimtab as tt
from firmware_support import ASSIST, usable
from support import ROOT, need_tools
from trimtab.bench.boards import kilohertz_arm, standalone
from trimtab.hw import emulators
from trimtab.hw.build import image, wiring
from trimtab.hw.device import open_device
from trimtab.loop import from_dict
from trimtab.plants.examples import example
from trimtab.sim.rig import Rig
from trimtab.targets import cost


@pytest.mark.slow
def test_an_uno_holds_a_kilohertz_while_learning_and_beats_its_pid():
    loop = tt.load(ROOT / "examples/uno_motor.toml")
    assert loop.period == 0.001
    assert image.build(loop, usable("uno")).id == image.build(kilohertz_arm(), usable("uno")).id
    cost.check(built := image.build(loop, usable("uno")))
    # At -Os even `/ 2` on a signed 32-bit value calls this, which takes 600 cycles.
    assert "__divmodsi4" not in built.program.symbols
    pid = standalone(loop.replace(net={"mode": "off"}), "uno", learn=0, score=3)
    net = standalone(loop, "uno", learn=6, score=3)
    assert (net.overruns, net.fault) == (0, None) and net.ticks > 13_000
    assert net.samples > 0.9 * pid.samples > 200
    assert net.summed_error < 0.8 * pid.summed_error


def test_a_board_learns_with_no_host_and_remembers_after_a_power_cut():
    board = usable("stm32f4")
    loop = wiring.with_default_pins(example("arm"), board)
    loop = loop.replace(board={"setpoint": 1.0, "arm_at_boot": True})
    with emulators.launch("emu:stm32f4", loop, plant=Rig, speed=0) as emulator:
        emulator.advance(62)
        emulator.power_cycle()
        with open_device(emulator.url) as device:
            assert (device.status().state, device.status().saves) == ("armed", 1)
            assert any(device.pull().values[-17:])
        emulator.advance(2)
        assert emulator.rig_state()["signals"][0] == pytest.approx(1.0, abs=0.02)


def test_a_wired_image_ticks_on_qemus_timer():
    need_tools("qemu-system-arm")
    loop = wiring.with_default_pins(from_dict(ASSIST), usable("stm32f4"))
    with emulators.launch("qemu:stm32f4", loop) as emulator, open_device(emulator.url) as device:
        device.arm(None)
        first = device.status().ticks
        while (status := device.status()).ticks < first + 5:
            pass
        assert status.state == "armed"
