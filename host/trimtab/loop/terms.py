"""A loop's [model] as the controller holds it: one coefficient, theta, for each of its terms.

Levels and efforts are over their half ranges. Effort is the command, with its sign turned where a
higher command lowers the reading. A unit of time is 2^unit ticks.
"""

import math
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from trimtab.errors import Error
from trimtab.loop import AssistLoop, cross, scaling
from trimtab.loop.cross import MOST_INPUTS as MOST_INPUTS
from trimtab.loop.model import ModelSettings

CONSTANT, LEVEL, RATE, ACCEL, DIRECTION = range(5)
KNOTS = 17
LARGEST = 63.0  # of any value in the core


@dataclass(frozen=True)
class Terms:
    """Which terms there are, in the order of tt_model.h, and their first theta."""

    unit: int
    slow: bool
    measured: tuple[str, ...]  # the kind of each of the net's measured inputs that is a term
    bent: bool
    products: bool
    theta: tuple[float, ...]
    doubts: tuple[float, ...]  # how far each refined theta may well be from the truth
    curve: tuple[float, ...]  # the effort at even steps of command; empty for a straight line
    wraps: bool
    cross: cross.Cross

    @property
    def inputs(self) -> int:
        return len(self.measured)

    @property
    def kinds(self) -> list[str]:
        """Of each refined term: "motion", or the kind of the input that it is made from."""
        first, powers = ["motion"] * (DIRECTION + self.slow), ["motion"] * 5 * self.bent
        mixed = ["motion" if term.needs_move else "axis" for term in self.cross.terms]
        kinds = [*first, *self.measured, *powers, *self.measured * self.products, *mixed]
        return kinds[: len(self.doubts)]

    @property
    def by_moves(self) -> list[bool]:
        """Whether a move tells of each refined term. The first is the level itself."""
        return [not self.wraps, *(kind != "phase" for kind in self.kinds[1:])]

    @property
    def ridge_bits(self) -> list[int]:
        """Samples a little apart share their error, so it takes several to count as one."""
        return [min(max(round(math.log2(6 / doubt**2)), -14), 16) for doubt in self.doubts]

    @property
    def bent_at(self) -> int:
        return DIRECTION + 1 + self.slow + self.inputs

    def hold(self, level: float) -> float:
        """The effort that holds a level, with every input in the middle of its range."""
        y = min(max(level, -1.5), 1.5)
        square, cube = self.theta[self.bent_at :][:2] if self.bent else (0.0, 0.0)
        return self.theta[CONSTANT] + self.theta[LEVEL] * level + y * y * (square + cube * y)

    def drag(self, level: float) -> float:
        slope, _, bend = self.theta[self.bent_at + 2 :][:3] if self.bent else (0.0, 0.0, 0.0)
        return self.theta[RATE] + level * (slope + bend * level)

    def effort(self, command: float) -> float:
        """Of a command whose sign is already turned."""
        knots = np.linspace(-1, 1, KNOTS)
        return float(np.interp(command, knots, self.curve)) if self.curve else command


def sign(loop: AssistLoop) -> int:
    return -1 if scaling.pid_of(loop).kp < 0 else 1


def of(loop: AssistLoop) -> Terms:
    """With no [model] every theta starts at 0, and the PID's gains tell how large each may be."""
    ticks, gain = scaling.timing(loop), max(loop.loop_gain, 1.0)
    inputs = tuple(one.kind for one in loop.inputs for _ in range(1 + one.is_phase))[:MOST_INPUTS]
    natural = math.sqrt(gain) * ticks.bandwidth
    if loop.model is None:
        unit, bent = _bits(natural), _bends(loop)
        rate = gain * 2 * ticks.response / 2**unit
        accel = rate * 2 * ticks.response / 2**unit
        level = min(gain, 2.0)
        doubts = [level, rate, accel, 0.25, *[1.0] * len(inputs)]
        doubts += [0.15 * size for size in (level, level, rate, accel, rate)] * bent
        doubts += _cross_doubts(loop, level, accel)
        theta, last = (0.0,) * (1 + len(doubts)), (loop.sensor.wraps, cross.of(loop))
        return Terms(unit, False, inputs, bent, False, theta, (*doubts,), (), *last)
    per_tick = _fitted(loop, loop.model, 0, inputs)
    slowest = max(abs(per_tick.theta[RATE]), math.sqrt(abs(per_tick.theta[ACCEL]))) / 8
    terms = _fitted(loop, loop.model, _bits(max(natural, slowest)), inputs)
    if max(map(abs, (*terms.theta, *terms.curve))) > LARGEST:
        raise Error(
            "[model] asks for commands that are far beyond actuator.range. Check its units, or "
            "delete it and run `trimtab tune` or `trimtab fit` again."
        )
    if terms.theta[RATE] <= 0 and terms.theta[ACCEL] <= 0:
        raise Error(
            "[model] and [pid] disagree on which way the command moves the reading. Where a higher "
            "command lowers it, the gains, drag and inertia are all negative."
        )
    return terms


def theirs(loop: AssistLoop) -> list[bool]:
    """Whether each term that is refined has in it the reading of another axis."""
    model = of(loop)
    told = [part > 0 for part, _ in cross.told(loop, model.unit)]
    if not told or loop.net.refine is False:
        return []
    own, powers = [False] * (DIRECTION + model.slow), [False] * 5 * model.bent
    each = [*own, *told, *powers, *told * model.products, *[True] * len(model.cross.terms)]
    return each[: len(model.doubts)]


def _bends(loop: AssistLoop) -> bool:
    """Whether the chip refines the powers and products of the level."""
    return not (loop.net.lean or loop.sensor.wraps)


def _cross_doubts(loop: AssistLoop, level: float, inertia: float) -> list[float]:
    """A partner may well double an axis's inertia, but it only bends the pull of gravity."""
    return [1.5 * inertia if term.inertial else 0.15 * level for term in cross.of(loop).terms]


def _bits(ticks: float) -> int:
    return round(math.log2(min(max(ticks, 2), 2**20)))


def _fitted(loop: AssistLoop, model: ModelSettings, unit: int, inputs: tuple[str, ...]) -> Terms:
    command, half, seconds = (
        scaling.command_scale(loop.actuator),
        loop.sensor.half,
        loop.period * 2**unit,
    )
    per_command = sign(loop) / command.half
    x = loop.sensor.centre - model.about, half

    def scaled(coefficients: tuple[float, ...], size: int) -> np.ndarray:
        """A polynomial in x as one in the scaled level, which gives effort."""
        found = np.zeros(size)
        for coefficient in reversed(coefficients):
            found = np.convolve(found, x)[:size]
            found[0] += coefficient
        return found * per_command

    hold = scaled(model.hold, 4) - [command.centre * per_command, 0, 0, 0]
    drag, inertia = (
        scaled(model.drag, 3) * half / seconds,
        scaled(model.inertia, 2) * half / seconds**2,
    )
    gains, at = np.zeros((len(inputs), 2)), 0
    for signal in loop.inputs:
        if effect := model.inputs.get(signal.name):
            if signal.is_phase or at >= len(inputs):
                raise Error(f"[model] cannot use {signal.name!r}. List it first, as a level.")
            hold[:2] += scaled(effect.gain, 2) * signal.centre
            gains[at] = scaled(effect.gain, 2) * signal.half * effect.room
        at += 1 + signal.is_phase

    slow = [model.slow.gain * half * per_command] if model.slow else []
    powers = [hold[2], hold[3], drag[1], inertia[1], drag[2]]
    bent, products = any(powers) or _bends(loop), bool(gains[:, 1].any())
    linear = [hold[1], drag[0], inertia[0], model.friction * per_command, *slow, *gains[:, 0]]
    theta = [hold[0], *linear, *powers * bent, *gains[:, 1].tolist() * products]
    doubts = [(abs(value) + 0.1) / 8 for value in linear]
    # A log at one level says least of friction, which it may have missed, and of the inputs.
    doubts[DIRECTION - 1] += 0.05 * (abs(command.scaled(loop.actuator.safe)) < 0.9)
    doubts[len(doubts) - len(inputs) :] = [(abs(gain) + 0.1) / 2 for gain in gains[:, 0]]
    for at, kind in enumerate(inputs, len(doubts) - len(inputs)):
        doubts[at] = 1.0 if kind == "axis" else doubts[at]  # no log of one axis tells of these
    if _bends(loop):
        doubts += [0.25 * doubts[term - 1] for term in (LEVEL, LEVEL, RATE, ACCEL, RATE)]
        doubts += [(abs(value) + 0.1) / 8 for value in gains[:, 1]] * products
    mixed = _cross_doubts(loop, min(max(loop.loop_gain, 1.0), 2.0), abs(inertia[0]) + 0.1)
    theta, doubts = theta + [0.0] * len(mixed), doubts + mixed
    return Terms(
        unit,
        bool(slow),
        inputs,
        bent,
        products,
        (*map(float, theta),),
        (*doubts,),
        _curve(loop, model),
        loop.sensor.wraps,
        cross.of(loop),
    )


def _curve(loop: AssistLoop, model: ModelSettings) -> tuple[float, ...]:
    if not model.curve:
        return ()
    command, (given, effects) = scaling.command_scale(loop.actuator), np.transpose(model.curve)
    wanted = command.centre + command.half * sign(loop) * np.linspace(-1, 1, KNOTS)
    at = np.searchsorted(given, wanted).clip(1, len(given) - 1)
    slopes = (effects[at] - effects[at - 1]) / (given[at] - given[at - 1])
    efforts = (
        sign(loop) * (effects[at] + slopes * (wanted - given[at]) - command.centre) / command.half
    )
    return (*accumulate(efforts.tolist(), lambda last, effort: max(effort, last + 1e-4)),)
