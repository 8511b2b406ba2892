"""Thermistors, tables, thermocouples, relays and coolers, on an emulated board's pins."""

import math
import struct

import numpy as np
import pytest

from firmware_support import ASSIST, device_on, usable
from trimtab.hw import boards
from trimtab.hw.build import image, wiring
from trimtab.hw.emulators import machine
from trimtab.loop import from_dict, scaling

BETA = {"r25": 100e3, "beta": 3950.0, "pullup": 4700.0}
POINTS = {"points": [[25, 100e3], [150, 1641.9], [250, 226.15]], "pullup": 4700.0}
PINS = {
    "uno": {"analog": "A1", "plain": ["D4", "D5", "D12", "D7", "D8"], "pwm": ["D10", "D9"]},
    "stm32f4": {
        "analog": "PA1",
        "plain": ["PA4", "PA5", "PB0", "PA8", "PB5"],
        "pwm": ["PB7", "PB6"],
    },
}
both_boards = pytest.mark.parametrize("name", PINS)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def heater(name, source, outlet=None, period=0.05, **others):
    wires = {"sensor": source, "actuator": outlet or {"pwm": PINS[name]["pwm"][0]}}
    small = {"period": period, "net": {"hidden": 1}, "sensor": {"range": [20, 260]}}
    return from_dict(ASSIST | small | others | {"board": wires})


class Bench:
    """A booted board, whose sensor's model answers its pins."""

    def __init__(self, name, loop):
        self.built = image.build(loop, usable(name))
        self.chip = machine.start(self.built.board, self.built.program)
        self.sensor, self.period = self.built.wiring[0].sensors[0], loop.period
        self.sensor.attach(self.chip)
        self.chip.outputs_changed = lambda: self.sensor.answer(self.chip)
        self.show(50.0)
        self.chip.run(0.5 * self.period)

    def show(self, value):
        self.sensor.show(self.chip, value, value, 0.0)

    def read(self, ticks=1):
        """What the device is given after so many more ticks; NaN if it is not valid."""
        self.chip.run(self.chip.time + ticks * self.period)
        where = next(at for name, at in self.built.program.symbols.items() if "reading" in name)
        counts, flags = struct.unpack("<4xi6xB", self.chip.read_ram(where, 15))
        return math.nan if flags else scaling.sensor_scale(self.built.loop.sensor).value(counts)

    def at(self, counts):
        self.chip.set_analog(1, counts)
        return self.read()

    def levels(self, pins):
        return [self.chip.level(self.built.board.pins.numbers[pin]) for pin in pins]


def by_beta(share):
    return 1 / (1 / 298.15 + np.log(4700 * share / (1 - share) / 100e3) / 3950) - 273.15


@pytest.mark.parametrize("name", ["uno", slow("stm32f4")])
def test_a_thermistor_follows_its_curve_and_shows_a_break_or_a_short(name):
    bench = Bench(name, heater(name, {"analog": PINS[name]["analog"], "thermistor": BETA}))
    full = bench.built.board.pins.analog.counts
    counts = np.arange(1, full)
    counts = counts[(by_beta(counts / full) >= 0) & (by_beta(counts / full) <= 300)]
    counts = np.r_[counts[:20], counts[20 : -20 : full // 64], counts[-20:]]
    assert [*map(bench.at, counts.tolist())] == pytest.approx(by_beta(counts / full), abs=0.12)
    assert all(math.isnan(bench.at(at)) for at in (0, 2, full - 2, full - 1))

    device = device_on(bench.chip)
    bench.at(full // 2)
    device.set_setpoint(2**23)
    device.arm(None)
    bench.read(2)
    assert bench.levels(PINS[name]["pwm"])[0] > 0.5
    bench.at(full - 1)
    bench.read(20)
    assert bench.levels(PINS[name]["pwm"])[0] == 0 and device.status().fault


def pieces(name, thermistor, **others):
    """The chip's curve at every count that it can be given, and each one's share of the scale."""
    loop = heater(name, {"analog": PINS[name]["analog"], "thermistor": thermistor}, **others)
    sensor = wiring.plan(loop, boards.find(name))[0].sensors[0]
    line = sensor.constants()
    at, levels = np.reshape(line["curve.knots"], (-1, 2)).T + np.array([[32768], [0]])
    counts = np.arange(at[0], at[-1] + 1)
    signals = line["curve.offset"] + line["curve.gain"] * np.interp(counts, at, levels)
    return counts / sensor.full, scaling.sensor_scale(loop.sensor).value(signals)


@both_boards
@pytest.mark.parametrize("period", [0.01, 1.0])
def test_every_count_is_near_the_curve(name, period):
    share, read = pieces(name, BETA, period=period, move_time=100 * period)
    inside = (read > -1) & (read < 301)
    assert read.min() < -20 and read.max() > 400
    assert np.abs(read - by_beta(share))[inside].max() < 0.12


def test_three_points_a_pulldown_and_other_degrees():
    share, read = pieces("stm32f4", POINTS)
    for celsius, ohms in POINTS["points"]:
        assert np.interp(ohms / (ohms + 4700), share, read) == pytest.approx(celsius, abs=0.12)
    turned = {"r25": 100e3, "beta": 3950.0, "pulldown": 4700.0}
    share, read = pieces("uno", turned, sensor={"range": [70, 500], "unit": "°F"})
    assert np.interp(0.8, share, read) == pytest.approx(32 + 1.8 * by_beta(0.2), abs=0.2)


@pytest.mark.slow
def test_a_table_is_followed_to_its_ends_and_no_further():
    table = [[4.5, 0.0], [0.5, 300.0], [2.5, 40.0]]
    bench = Bench(
        "stm32f4", heater("stm32f4", {"analog": "PA1", "table": [[v * 0.66, y] for v, y in table]})
    )
    read = [bench.at(round(volts / 5 * 4096)) for volts in (0.51, 1.5, 2.5, 3.5, 4.49, 0.49, 4.51)]
    assert read == pytest.approx(
        [298.7, 170, 40, 20, 0.2, math.nan, math.nan], abs=0.1, nan_ok=True
    )


@pytest.mark.slow
def test_a_slow_loop_resolves_a_fraction_of_a_count():
    """One count is one degree here, and the converter has half a count of noise."""
    bench = Bench("uno", heater("uno", {"analog": "A1", "scale": [0, 1024]}, period=0.1))
    misses = []
    for value in np.linspace(100, 101, 21):
        bench.show(value)
        misses.append(bench.read() - value)
    assert np.std(misses) < 0.1 and abs(np.mean(misses)) < 0.05


@pytest.mark.parametrize(
    ("name", "chip", "ticks"),
    [slow("uno", "max6675", 5), slow("uno", "max31855", 3), ("stm32f4", "max31855", 3)],
)
def test_a_thermocouple_is_given_time_and_its_faults_are_seen(name, chip, ticks):
    pins = dict(zip(("cs", "sck", "so"), PINS[name]["plain"], strict=False))
    bench = Bench(name, heater(name, {chip: pins}))
    assert math.isnan(bench.read(5)) and bench.read() == pytest.approx(50, abs=0.25)

    def near(value):
        """Half a step and the curve's slack, which grows beyond the range."""
        return 0.25 + abs(value - np.clip(value, *bench.built.loop.sensor.range)) / 50

    for value in 0.5, 217.75, 1000.0, math.nan, 25.0, *[-12.25] * (chip == "max31855"):
        bench.show(value)
        assert bench.read(ticks) == pytest.approx(value, abs=near(value), nan_ok=True)

    # Words as the datasheets give them, then each fault bit, no chip, and one with no power.
    words = {"max6675": 0x0C98, "max31855": 0x064C_6490}
    faults = {"max6675": [4, 2], "max31855": [0x10001, 0x10002, 0x10004, 0x20000]}
    for word in words[chip], *(words[chip] | bits for bits in faults[chip]), 2**32 - 1, 0:
        bench.sensor.word = lambda word=word: word
        expected = (
            {"max6675": 100.24, "max31855": 100.74}[chip] if word == words[chip] else math.nan
        )
        assert bench.read(ticks) == pytest.approx(expected, abs=0.12, nan_ok=True)


@pytest.mark.parametrize(("chip", "slope"), [("max6675", 0.041), ("max31855", 0.041276)])
def test_type_k_is_straightened(chip, slope):
    """The millivolts are from NIST's table, where 25 °C gives 1.000."""
    table = {-100: -3.554, 100: 4.096, 250: 10.153, 500: 20.644, 700: 29.129, 1200: 48.838}
    ends = [0, 1000] if chip == "max6675" else [-150, 1300]
    pins = dict(zip(("cs", "sck", "so"), PINS["uno"]["plain"], strict=False))
    loop = heater("uno", {chip: pins}, sensor={"range": ends})
    curve = wiring.plan(loop, boards.find("uno"))[0].sensors[0].constants()
    at, levels = np.reshape(curve["curve.knots"], (-1, 2)).T
    for celsius in (one for one in table if ends[0] <= one <= ends[1]):
        level = np.interp(4 * (25 + (table[celsius] - 1) / slope), at, levels)
        signal = curve["curve.offset"] + curve["curve.gain"] * level
        assert scaling.sensor_scale(loop.sensor).value(signal) == pytest.approx(celsius, abs=0.15)


def driven(name, outlet, **actuator):
    """A board whose host holds its pins, and what they have shown."""
    sensor = {"analog": PINS[name]["analog"], "scale": [0, 300]}
    both_ways = {"range": [-40, 100], "safe": 0} | actuator
    bench = Bench(name, heater(name, sensor, outlet, period=0.01, actuator=both_ways))
    pins, seen = [outlet.get("pwm") or outlet["relay"], outlet["cooler"]], []
    bench.chip.outputs_changed = lambda: seen.append(bench.levels(pins))
    device = device_on(bench.chip)
    device.take_over(-(2**25), 2**25, timeout=10)

    def drive(command, ticks=2):
        device.drive(scaling.command_scale(bench.built.loop.actuator).counts(command))
        return [(bench.read(), bench.levels(pins))[1] for _ in range(ticks)]

    return drive, seen, device


@pytest.mark.parametrize(
    ("name", "frequency"), [slow("uno", 2), slow("uno", 15625), ("stm32f4", 2)]
)
def test_a_heater_and_a_cooler_each_get_their_share_and_are_never_both_on(name, frequency):
    pwm, cooler = PINS[name]["pwm"]
    drive, seen, _ = driven(name, {"pwm": pwm, "cooler": cooler, "frequency": frequency})
    duties = {100: [1, 0], -40: [0, 1], 25: [0.25, 0], -10: [0, 0.25], 0: [0, 0], 50: [0.5, 0]}
    for command, expected in duties.items():
        assert drive(command)[-1] == pytest.approx(expected, abs=1e-3)
    assert not any(map(all, seen))


@pytest.mark.parametrize(("name", "low"), [slow("uno", True), slow("stm32f4", False)])
def test_two_relays_take_turns(name, low):
    relay, cooler = PINS[name]["plain"][3:]
    outlet = {"relay": relay, "cooler": cooler, "active_low": low}
    drive, seen, device = driven(name, outlet, relay={"cycle": 0.1, "min_off": 0.03})
    assert np.not_equal(drive(50, 100), low).mean(axis=0) == pytest.approx([0.5, 0], abs=0.04)
    assert np.not_equal(drive(-10, 100), low).mean(axis=0) == pytest.approx([0, 0.25], abs=0.04)
    assert drive(100, 20)[-1] == [not low, low]
    device.disarm()
    assert seen[-1] == [low, low] and [not low] * 2 not in seen
