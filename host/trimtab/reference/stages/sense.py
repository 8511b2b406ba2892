"""Sense: is the reading fit to use, and what do the model and the net see of the inputs?"""

import math
from typing import Any

from trimtab.loop import AssistLoop, planning, watch
from trimtab.loop.rows import ACCEL, INPUTS, MEASUREMENT, RATE, SETPOINT, TRACK, Row
from trimtab.loop.scaling import MOTION_FEATURES
from trimtab.reference.stages import Settings, compiled, floats, integers, vectors, within

USE, HOLD, GO_SAFE, TRIP = range(4)
FIELDS = [
    *floats("centre half lowest highest jump band reading"),
    *vectors("input_centre input_half is_phase input_lag input_share input_lagged"),
    *integers("inputs wraps strict max_held max_invalid invalid missing"),
]


def settings(loop: AssistLoop) -> Settings:
    bounds = watch.bounds(loop)
    return {
        "centre": loop.sensor.centre,
        "half": loop.sensor.half,
        "lowest": bounds.readings[0],
        "highest": bounds.readings[1],
        "jump": bounds.jump,
        "band": loop.sensor.dead_band / loop.sensor.half,
        "wraps": loop.sensor.wraps,
        "strict": bool(loop.sensor.limits),
        "input_lag": [1 - part for part in planning.of(loop).input_parts],
        "input_share": planning.of(loop).input_shares,
    }


@compiled
def angle(level: float) -> float:
    return (level + 1) % 2 - 1


@compiled
def lacks_setpoint(s: Any, given: Row) -> bool:
    """While the reading is a number."""
    motion = given[RATE] + given[ACCEL] if given[TRACK] else 0.0
    read = not s.policy and math.isfinite(given[MEASUREMENT])
    return read and not math.isfinite(given[SETPOINT] + motion)


@compiled
def verdict(s: Any, given: Row) -> int:
    number, reading = True, 0.0
    if s.policy:
        for i in range(s.inputs):
            size = abs(given[INPUTS + i] - s.input_centre[i]) / s.input_half[i]
            number &= size < math.inf if s.is_phase[i] else size <= 2
    else:
        reading = (given[MEASUREMENT] - s.centre) / s.half
        reading = angle(reading) if s.wraps else reading
        number = math.isfinite(reading) and not lacks_setpoint(s, given)
    beyond = number and not s.lowest <= reading <= s.highest
    jumped = s.started != 0 and (reading - s.reading) * s.jump > s.jump * s.jump
    if number and not beyond and not jumped:
        s.invalid -= s.invalid > 0
        s.reading = reading
        return USE
    s.invalid += s.invalid < s.max_invalid
    if s.invalid == s.max_invalid or (beyond and s.strict):
        return TRIP
    return GO_SAFE if s.invalid > s.max_held or (number and s.jump) else HOLD


@compiled
def gather(s: Any, given: Row) -> None:
    """Put the measured inputs among the net's. One that is missing stays as it was."""
    at, s.missing = 0 if s.policy else MOTION_FEATURES, 0
    for i in range(s.inputs):
        value = (given[INPUTS + i] - s.input_centre[i]) / s.input_half[i]
        if not math.isfinite(value):
            s.missing = 1
        elif s.is_phase[i]:
            s.now[at], s.now[at + 1] = math.sin(math.pi * value), math.cos(math.pi * value)
        else:
            level, share = within(value, 1.0), s.input_share[i]
            s.input_lagged[i] += (1 - s.input_lag[i] * s.started) * (level - s.input_lagged[i])
            s.now[at] = share * s.input_lagged[i] + (1 - abs(share)) * level
        at += 2 if s.is_phase[i] else 1
