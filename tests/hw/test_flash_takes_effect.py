"""What `build` and `flash` make, and say, is what the loop file asks for."""

import pytest

from firmware_support import ASSIST, loop_file, usable
from support import need, need_tools
from trimtab.hw import emulators
from trimtab.hw.build import toolchain
from trimtab.hw.device import open_device
from trimtab.hw.emulators import optiboot
from trimtab.loop import from_dict
from trimtab.targets.live import Live

PINS = {"sensor": {"analog": "A0", "scale": [0.0, 100.0]}, "actuator": {"pwm": "D9"}}
ARMING = ASSIST | {"board": {"name": "uno", "setpoint": 40.0, "arm_at_boot": True, **PINS}}


@pytest.mark.slow
def test_flashing_the_same_file_replaces_saved_settings_and_keeps_the_weights(cli, caplog):
    usable("uno")
    need_tools("avrdude")
    need(optiboot.SOURCE.is_dir(), "arduino-core-avr is not installed")
    loop = from_dict(ARMING)
    with emulators.launch("emu:uno", loop) as uno:
        with open_device(uno.url) as device:
            live = Live(device, loop, span=1)
            live.disarm()
            live.axes[0].retune(mode="off", kp=0.5)
            live.axes[0].set_setpoint(58)
            weights = device.pull()
            device.push(weights.model_copy(update={"values": [4096] * len(weights.values)}))
        outcome = cli("flash", loop_file(ARMING), "--port", uno.url)
        assert "kp 0.5" in outcome.out and "setpoint 58" in outcome.out
        assert "disarmed" not in outcome.out + outcome.err + caplog.text
        uno.power_cycle()
        with open_device(uno.url) as device:
            live = Live(device, loop, span=1)
            assert (live.axes[0].mode, live.axes[0].setpoint) == ("learn", pytest.approx(40))
            assert live.axes[0].gains["kp"] == pytest.approx(0.02, rel=1e-3)
            kept = device.pull().values
            assert kept.count(4096) > len(kept) / 2


@pytest.mark.parametrize("damage", [lambda old: old[:100], lambda old: old[:-1] + b"?"])
def test_a_damaged_file_in_the_cache_is_compiled_again(tmp_path, monkeypatch, damage):
    need_tools("cc")
    monkeypatch.setenv("TRIMTAB_CACHE", str(tmp_path))
    recipe = "cc", ["-c", "a.c"], {"a.c": "int a = 1;"}, ".o"
    path = toolchain.compile_image(*recipe)
    whole, node = path.read_bytes(), path.stat().st_ino
    assert toolchain.compile_image(*recipe).stat().st_ino == node
    path.write_bytes(damage(whole))
    assert toolchain.compile_image(*recipe).read_bytes() == whole
