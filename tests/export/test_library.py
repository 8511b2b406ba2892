"""The calls of NAME_loop.h, beside the host's controller."""

import ctypes
import os
import re
import subprocess
from ctypes import c_char_p, c_float, c_int16, c_size_t

import numpy as np
import pytest
from trimtab._native import ffi

import trimtab as tt
from export.kit import DAMAGED, LOADED, OTHER_LOOP, OTHER_VERSION, Exported, compiled, write
from firmware_support import ASSIST, POLICY, loop_file
from support import need_tools
from trimtab import export
from trimtab.bench.library import costs
from trimtab.export import saved
from trimtab.hw.emulators.probe import CORES
from trimtab.loop import from_dict, rows, scaling, weights
from trimtab.plants.examples import example
from trimtab.plants.group_examples import group_example

VALUES = ASSIST | {
    "inputs": [
        {"name": "supply", "range": [20, 28]},
        {"name": "crank", "range": [0, 360], "kind": "phase"},
    ],
    "actuator": {"range": [-0.2, 1.0], "safe": 0.0, "limits": [-0.1, 0.9]},
}
LOOP = from_dict(VALUES)
WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Wdouble-promotion", "-Werror"]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compiled(LOOP, tmp_path_factory.mktemp("library"))


def drive(step, ticks):
    """Closes the loop through `step(setpoint, measurement, inputs)`, and gives the measurements."""
    y, seen = 50.0, []
    for tick in range(ticks):
        inputs = [24 + np.sin(tick / 50), 1.7 * tick]
        u = step(50.0 + 20 * (-1) ** (tick // 300), np.nan if tick == 700 else y, inputs)
        y += 0.03 * (100 * u - y)
        seen.append(y)
    return np.array(seen)


def together(chip, host):
    def step(setpoint, measurement, inputs):
        command = chip.exact(setpoint, measurement, inputs)
        assert command == host.step(setpoint, measurement, inputs=inputs)
        return command

    return step


def test_the_integer_calls_give_the_hosts_counts(library):
    chip, host = Exported(library), tt.Controller(LOOP)

    def step(setpoint, measurement, inputs):
        track = setpoint < 50
        command = host.step(setpoint, measurement, inputs=inputs, rate=3.0 if track else None)
        given = host.input
        reading = given.measurement if measurement == measurement else -(2**31)
        motion = (given.rate, given.accel) if track else ()
        extras = (c_int16 * 2)(*given.inputs[0:2])
        counts = (chip.tracki if track else chip.stepi)(given.setpoint, *motion, reading, extras)
        assert counts == host.output.command[0]
        return command

    drive(step, 3000)
    assert np.abs(host.weights[1]).max() > 0.01


@pytest.mark.parametrize("rate", [None, 3.0])
def test_the_float_calls_control_as_the_host_does(library, rate):
    chip, host, commands = Exported(library), tt.Controller(LOOP), []

    def step(setpoint, measurement, inputs):
        call, motion = (chip.trackf, (rate, -1.0)) if rate else (chip.stepf, ())
        commands.append(call(setpoint, *motion, measurement, (c_float * 2)(*inputs)))
        return commands[-1]

    ours = drive(step, 900)
    motion = {"rate": rate, "accel": rate and -1.0}
    theirs = drive(lambda r, y, inputs: host.step(r, y, inputs=inputs, **motion), 900)
    assert ours[:20] == pytest.approx(theirs[:20], abs=1e-3)
    assert np.abs(ours - theirs).mean() < 0.02  # learning lets a last bit grow
    assert np.float32(-0.1) <= min(commands) < max(commands) <= np.float32(0.9)


def test_float_inputs_become_the_hosts_counts(library):
    host, counts = tt.Controller(LOOP), (c_int16 * 2)()
    for value in (-1e30, -725.0, 0.0, 21.3, 27.9, 180.0, 359.9, 3600.5, np.nan, np.inf):
        host.step(50, 50, inputs=[value, value if abs(value) != 1e30 else 180])
        library.counts_of((c_float * 2)(value, value), counts)
        assert np.abs(np.subtract(list(counts), list(host.input.inputs[0:2]))).max() <= 1, value


def test_a_policy_acts_on_floats(tmp_path):
    loop = from_dict(POLICY)
    host, random = tt.Controller(loop), np.random.default_rng(0)
    host.weights = [random.uniform(-1, 1, layer.shape) for layer in host.weights]
    chip, commands = Exported(compiled(loop, tmp_path)), (c_float * 2)()
    assert chip.loads(saved.pack(loop, host.learned)) == LOADED
    for state in [*random.uniform(-1, 1, (50, 3)), *[(0, 0, 4.1)] * 30]:
        chip.actf((c_float * 3)(*state), commands)
        assert list(commands) == pytest.approx(host.act(state), abs=1e-3)
    assert list(commands) == [0, 0]


def test_gains_in_real_units_are_the_hosts(library):
    chip, host, random = Exported(library), tt.Controller(LOOP), np.random.default_rng(0)
    library.tuning_of.restype = ctypes.c_void_p
    size, taken = ffi.offsetof("tt_tuning", "low"), 0
    for _ in range(300):
        sizes = 10 ** random.uniform([-9, -8, -12, -4], [5, 6, 3, 2])
        kp, ki, kd, lag = map(float, np.float32(sizes * (random.random(4) < [1, 0.8, 0.8, 0.8])))
        for changes, accepted in (
            ({"kp": kp, "ki": ki, "kd": kd}, chip.set_gains(kp, ki, kd)),
            ({"filter": lag}, chip.set_filter(lag)),
        ):
            if accepted:
                host.retune(**changes)
            else:
                with pytest.raises(tt.Error):
                    tt.Controller(LOOP).retune(**changes)
            taken += accepted
        ours = ctypes.string_at(library.tuning_of(chip.state), size)
        assert ours == bytes(ffi.buffer(ffi.addressof(host.control, "tuning")))[:size]
    assert 300 < taken < 600


def test_a_retuned_loop_goes_on_with_the_host(library):
    chip, host = Exported(library), tt.Controller(LOOP)
    drive(together(chip, host), 350)
    assert chip.set_gains(0.25, 0.125, 0.0) and chip.set_limits(-0.2, 1.0) and chip.set_mode(2)
    host.retune(kp=0.25, ki=0.125, limits=(-0.2, 1.0), mode="frozen")
    assert together(chip, host)(80, 30, [24, 0]) > 0.9
    assert chip.set_limits(0.125, 0.625) and scaling.MODES[chip.mode()] == "frozen"
    host.retune(limits=(0.125, 0.625))
    drive(together(chip, host), 350)
    chip.restart_from(0.375)
    host.restart(command=0.375)
    assert together(chip, host)(50, 50, [24, 0]) == pytest.approx(0.375, abs=0.01)


def test_the_float_calls_wrap_an_angle(tmp_path):
    sensor, actuator = {"range": [0, 360], "wraps": True}, {"range": [-1, 1], "safe": 0}
    loop = from_dict(ASSIST | {"sensor": sensor, "actuator": actuator})
    chip, host = Exported(compiled(loop, tmp_path)), tt.Controller(loop)
    for tick in range(20):
        angle = 36_000 + 350.0 + tick
        assert chip.stepf(2.0, angle, None) == pytest.approx(host.step(2, angle), abs=2e-3)


def test_settings_that_cannot_be_meant_change_nothing(library):
    chip = Exported(library)
    before = chip.state.raw
    for gains in ((0, 1, 0), (-1, 0, 0), (1, -1, 0), (np.nan, 0, 0), (1, np.inf, 0), (1, 0, 1e-44)):
        assert not chip.set_gains(*map(float, gains))
    for limits in ((0.5, 0.5), (0.6, 0.5), (-0.3, 1), (0, 1.1), (np.nan, 1), (0, np.inf)):
        assert not chip.set_limits(*map(float, limits))
    assert not any(chip.set_filter(seconds) for seconds in (-1.0, np.nan, np.inf, 100.0))
    assert not chip.set_mode(5) and chip.state.raw == before


def test_a_fault_has_its_name(library):
    chip = Exported(library)
    for _ in range(2000):
        chip.stepf(50.0, 50.0 if _ == 0 else np.nan, None)
    library.trimtab_fault_name.restype = c_char_p
    names = [library.trimtab_fault_name(code).decode() for code in (*range(len(rows.FAULTS)), 255)]
    assert names == ["none", *rows.FAULTS[1:], "unknown"]
    assert names[chip.fault()] == "sensor out of range"
    chip.restart()
    assert chip.fault() == 0


def test_a_tick_that_interrupts_a_change_holds_its_command_and_then_goes_safe(library):
    chip = Exported(library)
    last = [chip.stepf(60.0, 50.0, None) for _ in range(20)][-1]
    library.set_changing(chip.state, True)
    commands = [chip.stepf(60.0, 70.0, None) for _ in range(500)]
    assert commands[0] == last > 0 == commands[-1] and set(commands) == {last, 0}
    library.set_changing(chip.state, False)
    assert chip.stepf(60.0, 50.0, None) > last


def test_what_was_learned_goes_through_bytes_and_a_weights_file(library, cli, tmp_path):
    chip, host = Exported(library), tt.Controller(LOOP)
    drive(together(chip, host), 3000)
    content = chip.saved()
    assert chip.save(ctypes.create_string_buffer(4096), c_size_t(len(content) - 1)) == 0
    (tmp_path / "chip.bin").write_bytes(content + b"\xff" * 100)
    assert cli("convert", "chip.bin", "-o", "w.json").code == 0
    assert weights.load_loop("w.json") == host.learned
    assert "--loop" in cli("convert", "w.json", "-o", "host.bin").err
    assert "--force" in cli("convert", "chip.bin", "-o", "w.json").err
    assert cli("convert", "w.json", "--loop", loop_file(VALUES), "-o", "host.bin").code == 0
    for given in (content, (tmp_path / "host.bin").read_bytes()):
        fresh = Exported(library)
        assert fresh.saved() != content
        assert fresh.loads(given) == LOADED and fresh.saved() == content
    drive(together(fresh, tt.Controller(LOOP.replace(net={"weights": "w.json"}))), 400)


def test_bytes_that_are_damaged_or_another_loops_change_nothing(library):
    chip = Exported(library)
    content, before = chip.saved(), chip.state.raw
    for at in range(len(content)):
        flipped = content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]
        for bad in (flipped, content[:at]):
            assert chip.loads(bad) in ({OTHER_VERSION, DAMAGED} if at == 3 else {DAMAGED})
            with pytest.raises(tt.Error, match=r"damaged|Upgrade"):
                saved.unpack(bad)
    assert chip.loads(b"TTL2" + content[4:]) == OTHER_VERSION
    assert chip.loads(b"\xff" * len(content)) == DAMAGED
    for other in (LOOP.replace(period=0.02), LOOP.replace(net={"hidden": 32})):
        theirs = saved.pack(other, tt.Controller(other).learned)
        assert chip.loads(theirs) == chip.loads(theirs[: len(content)]) == OTHER_LOOP
    assert chip.state.raw == before


def test_the_integer_calls_need_no_library_and_no_globals(tmp_path):
    need_tools("arm-none-eabi-gcc")
    write(LOOP, tmp_path, "elbow")
    flags = ["-mcpu=cortex-m0", "-mthumb", "-Os", "-ffreestanding", "-DELBOW_INTEGER_ONLY"]
    subprocess.run(["arm-none-eabi-gcc", *flags, *WARNINGS, "-c", "elbow_loop.c"], cwd=tmp_path)
    listed = subprocess.check_output(["arm-none-eabi-nm", tmp_path / "elbow_loop.o"], text=True)
    symbols = [line.split()[-2:] for line in listed.splitlines()]
    assert ["W", "elbow_set_gains_bits"] in symbols
    assert not [name for kind, name in symbols if kind in "bBdDC"]
    wanted = [name for kind, name in symbols if kind == "U"]
    assert all(re.match("memcpy|memset|__gnu_thumb1_case|__aeabi_u?idiv", name) for name in wanted)


@pytest.mark.slow
@pytest.mark.parametrize(("core", "most"), [("m4", 1.2), ("m0", 1.5)])
def test_floats_cost_little_more_than_integers(core, most):
    need_tools(CORES[core].gcc)
    whole, floats, _ = costs(CORES[core], example("arm").replace(net={"hidden": 8}), moves=1)
    assert sum(whole) < sum(floats) <= most * sum(whole)


# More compilers can be named in TRIMTAB_COMPILERS, with commas between them.
@pytest.mark.slow
@pytest.mark.parametrize("language", ["-xc -std=c99", "-xc++ -std=c++11"])
@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -O2",
        "clang -O0",
        "avr-gcc -mmcu=atmega328p -Os",
        *filter(None, os.environ.get("TRIMTAB_COMPILERS", "").split(",")),
    ],
)
def test_no_compiler_warns(compiler, language, tmp_path):
    need_tools(compiler.split()[0])
    write(LOOP, tmp_path, device=True)
    write(from_dict(POLICY), tmp_path, "swing", device=True)
    export.write(group_example("two_link"), "c", tmp_path, name="arm")
    headers = "trimtab_device.h", "swing_device.h", "arm_loop.h"
    (tmp_path / "mine.c").write_text("".join(f'#include "{name}"\n' for name in headers))
    command = [*compiler.split(), *language.split(), *WARNINGS, "-c", *tmp_path.glob("*.c")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert not done.returncode and not done.stderr, done.stderr


def test_an_export_over_the_first_releases_leaves_none_of_its_sources(cli, tmp_path):
    (tmp_path / "c").mkdir()
    for file in ("trimtab_signals.h", "trimtab_loop.c", "tt_device.c", "tt_mine.c"):
        (tmp_path / "c" / file).write_text("before")
    assert "--force" in cli("export", loop_file(ASSIST), "-o", "c").err
    assert (tmp_path / "c/tt_device.c").exists()
    assert cli("export", loop_file(ASSIST), "-o", "c", "--force").code == 0
    sources = sorted(path.name for path in tmp_path.glob("c/*.c"))
    assert sources == ["trimtab_loop.c", "tt_control.c", "tt_mine.c"]
