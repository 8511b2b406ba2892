"""What a board has learned and how well it does, in the user's own units."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trimtab.loop import AssistLoop, Group, LoopFile, learning, scaling
from trimtab.loop.rows import Row
from trimtab.loop.weights import LoopWeights
from trimtab.sim.metrics import SETTLED

FEWEST = 8  # samples of a step; a ramp has a new setpoint in each
NOISY = 4.0  # deviations of the reading, which the band is never narrower than
STAYS = 0.2  # the share of its settling time for which a step must then stay in the band


class StepFigures(NamedTuple):
    at: float
    start: float
    goal: float
    settling: float  # NaN if it has not settled
    overshoot: float
    band: float


def steps_in(table: Row, loop: AssistLoop) -> list[StepFigures]:
    """Of a history. Each arming and each new setpoint begins one, from where the reading is."""
    time, reading, plan, setpoint = table.T[:4]
    goals = np.where(np.isnan(plan), math.inf, setpoint)  # there is no plan unless it is armed
    edges = np.flatnonzero(goals[1:] != goals[:-1]) + 1
    found = []
    for first, end in pairwise([*edges.tolist(), len(table)]):
        if end - first < FEWEST or math.isinf(goal := goals[first]):
            continue
        valid = first + np.flatnonzero(np.isfinite(reading[first:end]))
        if len(valid) < FEWEST:
            continue
        errors, times = loop.sensor.near(reading[valid], goal) - goal, time[valid] - time[first]
        size = abs(errors[0])
        noise = np.diff(errors[len(errors) // 2 :], 2).std() / math.sqrt(6)
        changes = np.abs(np.diff(errors))
        count = changes[changes > 0].min() if changes.any() else 0  # a coarse sensor hunts by one
        band = max(SETTLED * size, NOISY * noise, 1.5 * count)
        if size <= 5 * band:
            continue
        inside = np.flatnonzero(np.abs(errors) > band)[-1] + 1
        settled = inside < len(times) and times[-1] >= (1 + STAYS) * times[inside]
        overshoot = max(0.0, (-errors * np.sign(errors[0])).max())
        settling = times[inside] if settled else math.nan
        start = round(goal + errors[0], -math.floor(math.log10(band))) + 0
        found.append(StepFigures(time[first], start, goal, settling, overshoot, band))
    return found


class NetInput(NamedTuple):
    name: str
    unit: str
    range: tuple[float, float]


def with_units(whole: LoopFile, index: int) -> AssistLoop:
    """An axis's loop, in which what it watches has the units of the axis that it comes from."""
    if not isinstance(whole, Group):
        return whole.assisted()
    loop, own = whole.loop(index), whole.axes[index].loop.inputs
    watched = [
        one.replace(unit=whole.axes[axis].loop.sensor.unit + ("", "/s", "/s²")[motion])
        for one, (axis, motion) in zip(loop.inputs[len(own) :], whole.watched(index), strict=True)
    ]
    return loop.replace(inputs=(*own, *watched))


def net_inputs(loop: AssistLoop) -> list[NetInput]:
    """The plan's level, rate and acceleration, and then each measured input."""
    unit, (rate, accel) = loop.sensor.unit, scaling.motion_scales(loop)
    return [
        NetInput("level", unit, loop.sensor.range),
        NetInput("rate", f"{unit}/s", (-rate, rate)),
        NetInput("acceleration", f"{unit}/s²", (-accel, accel)),
        *(NetInput(one.name, one.unit, one.range) for one in loop.inputs),
    ]


def net_output(loop: AssistLoop, weights: LoopWeights, points: Row) -> Row:
    """What the net would add to the command, for rows of `net_inputs` that are held steady."""
    level, rate, accel, *measured = points.T
    most_rate, most_accel = scaling.motion_scales(loop)
    features = [
        np.clip((level - loop.sensor.centre) / loop.sensor.half, -1, 1) * (not loop.sensor.wraps),
        np.tanh(2 * rate / most_rate),
        np.tanh(4 * accel / most_accel),
        np.sign(rate) / 8,
    ]
    for span, values in zip(learning.meaning_of(loop).inputs, measured, strict=True):
        scaled = (values - span.centre) / span.half
        features += [np.sin(np.pi * scaled), np.cos(np.pi * scaled)] if span.phase else [scaled]
    signal = np.array(features)
    for layer in scaling.folded(loop, scaling.matrices(loop, weights.values)):
        signal = np.tanh(layer[:, :-1] @ signal + layer[:, -1:])
    return np.asarray(signal[0] * loop.actuator.half)


def net_curve(loop: AssistLoop, weights: LoopWeights, which: int, level: float) -> Row:
    """Rows of one input and the output. The plan rests at `level`, and the rest are mid-range."""
    inputs = net_inputs(loop)
    points = np.tile([np.mean(one.range) for one in inputs], (201, 1))
    points[:, 0] = level
    points[:, which] = np.linspace(*inputs[which].range, len(points))
    return np.column_stack([points[:, which], net_output(loop, weights, points)])


def model_terms(loop: AssistLoop, weights: LoopWeights) -> list[tuple[str, float, str]]:
    """Each term's meaning, value and unit, in the middle of the sensor's range."""
    model, level, drive = weights.model, loop.sensor.unit or "1", loop.actuator.unit or "1"
    assert model
    middle = f"{loop.sensor.centre:g} {loop.sensor.unit}".strip()
    terms = [
        (f"Command that holds {middle}", model.hold[0], loop.actuator.unit),
        ("More, to hold a higher level", model.hold[1], f"{drive} per {level}"),
        ("More, to keep moving", model.drag[0], f"{drive} per {level}/s"),
        ("More, to speed up", model.inertia[0], f"{drive} per {level}/s²"),
        ("Friction", model.friction, loop.actuator.unit),
    ]
    if loop.model and loop.model.slow:
        terms.append(("More, while above the slow mass", model.slow, f"{drive} per {level}"))
    for one in (one for one in loop.inputs if one.name in model.inputs):
        gains = [gain[0] for gain in model.inputs[one.name]]
        if one.is_phase:
            terms.append((f"Ripple with {one.name}", math.hypot(*gains), loop.actuator.unit))
        else:
            terms.append((f"More, for {one.name}", gains[0], f"{drive} per {one.unit or 1}"))
    return terms
