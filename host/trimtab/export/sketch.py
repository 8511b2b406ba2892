"""What the example sketch reads and drives: the pins of [board], or else pins in order."""

import math
import re
from dataclasses import replace
from typing import Any

from trimtab.errors import Error
from trimtab.hw import boards
from trimtab.hw.build.pinout import Pinout
from trimtab.loop import Loop, scaling
from trimtab.loop.board import Outlet, Source
from trimtab.loop.control import Actuator, Input, Signal
from trimtab.loop.drivers import thermistor, thermocouple
from trimtab.loop.drivers.base import degrees
from trimtab.loop.drivers.table import corners

PIN = "(?:A|D|P[A-H])[0-9]{1,2}"
ANALOG_PINS = 6
PWM_PINS = ("D9", "D10", "D5", "D6")
SWITCHED_UP_TO = 20.0  # Hz; a sketch makes a PWM this slow by itself
HELPERS = ("thermistor", "by_table", "thermocouple")  # the sketch has those that it calls
MOST_SAMPLES = 16  # conversions in a reading, for which loop() has to wait
ESP32_CLOCK = 32e6  # Hz; the slowest that any of them counts its PWM at
SLOWEST = 0.001  # Hz; a cycle must fit the 32 bits of micros()


def values(loop: Loop) -> dict[str, Any]:
    table = loop.board
    sources = [(table.sources.get(key), signal) for key, signal in loop.sources.items()]
    readings = [
        _reading(source, signal, index, table.wired)
        for index, (source, signal) in enumerate(sources)
    ]
    drives = [table.actuator] if table.actuator else [Outlet(pwm=pin) for pin in PWM_PINS]
    frequency = drives[0].frequency
    if frequency and frequency < SLOWEST:
        raise Error(f"A sketch cannot make PWM below {SLOWEST} Hz. Raise board.actuator.frequency.")
    board = boards.find(table.name or "uno")
    driven = [_drive(*pair) for pair in zip(drives, loop.commands, strict=False)]
    knob = _pin(table.knob)
    _check(loop, sources, board if board.pins else boards.find("stm32f4"))
    analog = sum("thermocouple" not in one for one in readings)
    return {
        "samples": board.pins
        and min(Pinout(board, board.pins, loop.period, analog).samples, MOST_SAMPLES),
        "knob": knob,
        "arm_at_boot": table.arm_at_boot,
        "probes": {
            i: _probe(one.thermocouple[0], signal)
            for i, (one, signal) in enumerate(sources)
            if one and one.thermocouple
        },
        "wired": table.wired,
        "helpers": {name for name in HELPERS if any(name in one for one in readings)},
        "tables": {i: one.table for i, (one, _) in enumerate(sources) if one and one.table},
        "volts": board.pins.analog.volts if board.pins else 3.3,
        "rail": thermistor.RAIL,
        "frequency": frequency,
        "esp32_bits": frequency and min(int(math.log2(ESP32_CLOCK / frequency)), 13),
        "pwm": frequency and ("sketch" if frequency <= SWITCHED_UP_TO else "timer"),
        "setpoint": scaling.level_scale(loop).centre if table.setpoint is None else table.setpoint,
        "measurement": readings.pop(0) if "sensor" in loop.sources else None,
        "readings": readings,
        "drives": driven,
    }


def _check(loop: Loop, sources: list[tuple[Source | None, Signal]], board: boards.Board) -> None:
    """The drivers' own checks, on a board that has whichever pins the loop file names."""
    assert board.pins
    table, pins = loop.board, board.pins
    named = dict.fromkeys([*re.findall(PIN, table.model_dump_json()), "any"], 0)
    analog = replace(pins.analog, counts=4096, first=0.0, next=1e-9, channels=named)
    pwm = replace(pins.pwm, prescalers=[1], counts=1 << 40, channels=named)
    pinout = Pinout(board, boards.Pins(named, [], analog, pwm), loop.period, 1)
    for source, signal in sources:
        if source and not source.encoder:
            key = f"inputs.{signal.name}" if isinstance(signal, Input) else "sensor"
            source.driver(key, source, signal, pinout)
    if table.knob:
        pinout.convert("knob", table.knob)
    if outlet := table.actuator:  # what holds a pin during a reset is the user's affair here
        held = outlet.model_copy(update={"enable": outlet.enable or "any"})
        outlet.driver(held, loop.commands[0], pinout)


def _reading(source: Source | None, signal: Signal, index: int, wired: bool) -> str:
    if source and source.analog and source.scale:
        return f"sense({_pin(source.analog)}, {source.scale[0]}, {source.scale[1]})"
    zero, degree = degrees(signal)
    from_celsius = f"{zero} + {degree} * " * bool(zero)
    if source and source.table:
        return f"by_table({_pin(source.analog)}, TABLE_{index}, {len(source.table)})"
    if source and (ntc := source.thermistor):
        numbers: tuple[object, ...] = ntc.pullup or ntc.pulldown, int(bool(ntc.pullup)), *ntc.terms
        return f"{from_celsius}thermistor({_pin(source.analog)}, {', '.join(map(str, numbers))})"
    if source and source.thermocouple:
        name, pins = source.thermocouple
        chip = thermocouple.CHIPS[name]
        wait = round(1000 * thermocouple.MARGIN * chip.conversion)
        numbers = *(_pin(pin) for _, pin in pins), chip.bits, wait
        return f"{from_celsius}thermocouple<{', '.join(map(str, numbers))}>(PROBE_{index})"
    if not wired and index < ANALOG_PINS:
        return f"sense(A{index}, {signal.range[0]}, {signal.range[1]})"
    return "NAN /* your reading; until then the command is the safe one */"


def _probe(chip: str, signal: Signal) -> list[tuple[int, int]]:
    """Points of the chip's quarters of a degree, and of the true sixteenths."""
    counts, heat, slack = thermocouple.CHIPS[chip].curve(signal)
    return [(int(counts[i]), round(16 * heat[i])) for i in corners(counts, heat, slack)]


def _drive(drive: Outlet, actuator: Actuator) -> dict[str, Any]:
    pins = {
        key: _pin(getattr(drive, key)) for key in ("pwm", "direction", "enable", "relay", "cooler")
    }
    pins["active"] = f"cooling ? {pins['cooler']} : {pins['pwm']}" if drive.cooler else pins["pwm"]
    resting = abs(actuator.safe) if drive.direction else actuator.safe
    return pins | {
        "ends": drive.ends(actuator),
        "resting": resting,
        "range": actuator.range,
        "low": bool(drive.active_low),
    }


def _pin(name: str | None) -> str | None:
    """As an Arduino core spells it."""
    if name is not None and not re.fullmatch(PIN, name):
        raise Error(f"[board] names the pin {name!r}. Write pins like A0, D9 or PB6.")
    return name and name.removeprefix("D")
