"""Standalone images, seen from their pins."""

import math
import re
import struct
import subprocess

import pytest

import trimtab as tt
from firmware_support import ASSIST, MachinePort, device_on, usable
from trimtab.hw.build import image
from trimtab.hw.emulators import machine
from trimtab.hw.emulators.simulator import Simulator
from trimtab.loop import from_dict
from trimtab.plants.examples import example
from trimtab.sim.rig import Rig

PINS = {
    "uno": {"analog": ["A1", "A4"], "encoder": ["D2", "D3"], "out": ["D10", "D7", "D12"]},
    "stm32f4": {"analog": ["PA1", "PB0"], "encoder": ["PA6", "PA7"], "out": ["PB9", "PA8", "PB5"]},
}
both_boards = pytest.mark.parametrize("name", PINS)


def boot(name, loop):
    board = usable(name)
    built = image.build(loop, board)
    return built, machine.start(board, built.program)


def heater(name, **table):
    pwm, _, enable = PINS[name]["out"]
    sensor = {"analog": PINS[name]["analog"][0], "scale": [0, 100]}
    wires = {"sensor": sensor, "actuator": {"pwm": pwm, "enable": enable}, "setpoint": 70}
    return from_dict(ASSIST | {"actuator": {"range": [0, 1], "safe": 0.25}, "board": wires | table})


def levels(built, chip):
    return [chip.level(built.board.pins.numbers[pin]) for pin in PINS[built.board.name]["out"]]


@both_boards
def test_the_output_is_safe_from_reset_until_armed(name):
    built, chip = boot(name, heater(name))
    seen = set()
    chip.outputs_changed = lambda: seen.add(levels(built, chip)[0])
    chip.run(1.0)
    assert levels(built, chip) == [0.25, None, 1]
    assert seen <= {0.25} and chip.resets == 0


@both_boards
def test_a_stopped_timer_ends_in_a_watchdog_reset(name):
    built, chip = boot(name, heater(name, arm_at_boot=True))
    chip.set_analog(1, built.board.pins.analog.counts // 3)
    chip.run(0.5)
    assert levels(built, chip)[0] > 0.8 and chip.resets == 0
    if name == "uno":
        chip.data[0x70] = 0  # TIMSK2
    else:
        chip.start_timer(math.inf)
    seen = []
    chip.outputs_changed = lambda: seen.append((chip.time, *levels(built, chip)))
    chip.run(0.6)
    assert chip.resets == 1
    when, pwm, _, enable = seen[0]
    assert when < 0.58 and pwm is None and enable is None
    assert next(pwm for _, pwm, _, enable in seen if enable) == 0.25


@pytest.mark.parametrize(("name", "swapped"), [("uno", False), ("stm32f4", True)])
def test_an_encoder_and_an_h_bridge_move_the_arm(name, swapped):
    """The count goes below zero, and on the STM32 past 2^16."""
    pwm, direction, _ = PINS[name]["out"]
    per_count = 4 / 2**15 if name == "uno" else 4 / 2**20
    wires = {
        "sensor": {
            "encoder": PINS[name]["encoder"][:: -1 if swapped else 1],
            "per_count": per_count,
        },
        "actuator": {"pwm": pwm, "direction": direction},
    }
    loop = example("arm").replace(board=wires | {"setpoint": -0.7, "arm_at_boot": True})
    built, chip = boot(name, loop.replace(move_time=6.0))
    simulator = Simulator(chip, built, Rig(built.loop, compiled=False))
    simulator.run(3.2)
    state = simulator.state()
    assert state["signals"][0] == pytest.approx(-0.7, abs=0.01)
    assert state["command"] < -0.5 and chip.resets == 0


@both_boards
@pytest.mark.slow
def test_calibration_matches_the_hosts_conversion(name):
    """A falling analog scale, a speed and an angle, against what tt.Controller makes of them."""
    pins, turn = PINS[name], 2000
    shaft = {"encoder": pins["encoder"], "per_count": 1 / turn}
    inputs = [
        {"name": "supply", "range": [20, 28]},
        {"name": "angle", "range": [0, 1], "kind": "phase"},
    ]
    wires = {
        "sensor": shaft | {"measures": "speed"},
        "inputs": {"supply": {"analog": pins["analog"][1], "scale": [30, 0]}, "angle": shaft},
        "actuator": {"pwm": pins["out"][0]},
    }
    others = {"sensor": {"range": [-4, 8]}, "inputs": inputs, "net": {"hidden": 2}, "board": wires}
    built, chip = boot(name, from_dict(ASSIST | others))
    host, analog = tt.Controller(built.loop), built.board.pins.analog
    where = next(at for symbol, at in built.program.symbols.items() if "reading" in symbol)
    count = 0
    for tick, step in enumerate([0, 37, -25, -70, *[150] * 30, -3], start=1):
        count += step
        counts = (tick * 397) % analog.counts
        chip.set_analog(analog.channels[pins["analog"][1]], counts)
        chip.turn_encoder(count, 0.005)
        chip.run(0.01 * tick + 0.003)
        host.step(0, step / turn / 0.01, inputs=[30 - 30 * counts / analog.counts, count / turn])
        speed, supply, angle = struct.unpack("<4xi4x2h", chip.read_ram(where, 16))
        assert speed == pytest.approx(host.input.measurement, abs=2**29 / 240 / 1000)
        assert supply == pytest.approx(host.input.inputs[0], abs=1)
        assert math.remainder(angle - host.input.inputs[1], 65536) == pytest.approx(0, abs=1)


@both_boards
def test_a_knob_sets_the_setpoint_and_its_noise_does_not(name):
    built, chip = boot(name, heater(name, knob=PINS[name]["analog"][1]))
    analog, device = built.board.pins.analog, device_on(chip)

    def turned_to(counts):
        chip.set_analog(analog.channels[built.wiring[0].knob], counts)
        chip.run(chip.time + 0.03)
        return device.status().setpoint / 2**24

    assert turned_to(0) == -1
    assert turned_to(analog.counts * 3 // 4) == turned_to(analog.counts * 3 // 4 + 3) == 0.5
    device.set_setpoint(0)
    assert turned_to(analog.counts * 3 // 4) == 0
    assert turned_to(analog.counts // 4) == -0.5


@pytest.mark.parametrize("knob", [None, "A4"])
def test_an_uno_with_an_analog_sensor_keeps_its_period(knob):
    """Going to sleep starts a conversion, whose end must not pass for a tick."""
    _, chip = boot("uno", heater("uno", **({"knob": knob} if knob else {})))
    chip.time_calls(["timer_tick"])
    chip.run(0.205)
    assert len(chip.take_calls()) == 20


def slow_pwm(name, ends, **keys):
    """A board whose host holds its pins at full power, early in a PWM cycle of half a second."""
    loop = heater(name, actuator={"pwm": PINS[name]["out"][0], "frequency": 2} | keys)
    built, chip = boot(name, loop.replace(actuator={"range": ends, "safe": 0}))
    chip.set_analog(1, built.board.pins.analog.counts // 2)
    device = device_on(chip)
    device.take_over(-(2**24), 2**24, timeout=10)

    def drive(command):
        """What the pins give two ticks later."""
        device.drive(command)
        chip.run(chip.time + 0.02)
        assert chip.time < 0.7
        return pytest.approx(built.wiring[0].output.command(chip), abs=1e-3)

    drive(32767)
    chip.run(0.51)
    return drive


@both_boards
@pytest.mark.parametrize("scale", [[0, 1], [1, 0]], ids=["active high", "active low"])
def test_a_slow_pwm_goes_safe_and_comes_back_without_waiting_for_its_cycle(name, scale):
    drive = slow_pwm(name, [0, 1], scale=scale)
    assert [drive(32767), drive(-32768), drive(-16384), drive(-32768)] == [1, 0, 0.25, 0]


@both_boards
def test_the_direction_does_not_flip_under_the_old_duty(name):
    drive = slow_pwm(name, [-1, 1], direction=PINS[name]["out"][1])
    assert [drive(32767), drive(-3277)] == [1, -0.1]


@pytest.mark.slow
def test_the_stack_allowed_for_an_interrupt_covers_each_handler_of_an_uno():
    shaft = {"encoder": PINS["uno"]["encoder"], "per_count": 0.01}
    deepest = 0
    for table in ({}, {"knob": "A4"}, {"knob": "A4", "sensor": shaft}):
        for period in (0.01, 100.0):
            loop = heater("uno", **table).replace(period=period, move_time=100 * period)
            path = image.build(loop, usable("uno")).program.path
            code = subprocess.check_output(["avr-objdump", "-d", path], text=True)
            for handler in re.findall(r"<__vector_\d+>:\n(.*?)\n\n", code, re.DOTALL):
                assert "call" not in handler
                deepest = max(deepest, 2 + handler.count("\tpush"))
    assert 2 < deepest <= usable("uno").interrupt_stack


@pytest.mark.slow
def test_an_overloaded_board_counts_lost_ticks_and_still_answers():
    _, chip = boot("uno", heater("uno", arm_at_boot=True).replace(period=0.0004))
    chip.set_analog(1, 500)
    chip.time_calls(["tt_control_step"])
    chip.run(0.5)
    device = device_on(chip)
    device.disarm()
    status, ran = device.status(), len(chip.take_calls())
    assert status.overruns > 300 and chip.resets == 0
    assert 1250 <= ran + status.overruns <= status.ticks <= chip.time / 0.0004


@both_boards
def test_a_lock_step_test_never_drives_the_pins(name):
    built, chip = boot(name, heater(name))
    seen = set()
    chip.outputs_changed = lambda: seen.add(levels(built, chip)[0])
    with tt.connect(MachinePort(chip), built.loop) as test:
        assert max(test.step(80, 30) for _ in range(40)) > 0.5
    assert seen <= {0.25} and levels(built, chip)[0] == 0.25


@both_boards
@pytest.mark.parametrize("edge", [2**31, 2**32])
def test_a_silent_host_ends_in_safety_on_time_across_an_edge_of_the_clock(name, edge):
    built, chip = boot(name, heater(name))
    for clock in ("now", "beat_time"):
        chip.write_ram(built.program.address_of(clock), struct.pack("<I", edge - 500_000))
    chip.set_analog(1, built.board.pins.analog.counts * 6 // 10)
    device = device_on(chip)
    device.arm(timeout=1.0)
    armed_at = chip.time
    chip.run(armed_at + 0.95)
    assert levels(built, chip)[0] > 0.3
    chip.run(armed_at + 1.05)
    assert levels(built, chip)[0] == 0.25 and device.status().stop == "silence"
