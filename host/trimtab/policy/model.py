"""A stand-in for a plant that cannot be compiled: a linear map plus a net, fitted to its steps."""

import ctypes
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from trimtab.loop import LoopFile, PolicyLoop
from trimtab.loop.rows import Row
from trimtab.net.fixed import Net
from trimtab.net.training import anneal
from trimtab.plants.plant import Plant, Process
from trimtab.policy.batch import Rollouts
from trimtab.policy.course import Course
from trimtab.policy.families import features, scaled_commands, scaled_states

SIZES, RATE = ((16, 6e6), (48, 20e6)), 0.05  # hidden units and steps, in the order tried
# A net will do if it misses by less than this share of the spread of each state's change, and of
# the cost's, whose errors do not build up from tick to tick.
CLOSE, CLOSE_COST = 0.02, 0.06
HEADROOM = 1.25  # of the net's outputs, over the largest that it is taught

_Address = ctypes.c_size_t
_Predict = ctypes.CFUNCTYPE(ctypes.c_int, _Address, _Address, ctypes.c_int, _Address, _Address)


@dataclass(frozen=True)
class LearnedPlant(Plant):
    """It gives the states and then a cost. Its episodes start where the real plant's do."""

    real: Plant = field(kw_only=True)
    net: Net = field(kw_only=True)  # the compiled step holds its address

    def start(self, loop: LoopFile, seed: int = 0) -> Process:
        process, count = Process(self, loop), len(loop.measured)
        process.x[:count] = process.y[:count] = self.real.start(loop, seed).y[:count]
        return process


def fit_model(
    course: Course, episodes: Sequence[Rollouts], effort: float, large: bool = False
) -> LearnedPlant:
    """From the states and commands of a tick to each state's change, and the plant's cost."""
    loop, judge = course.loop, course.batch.judge
    parts = zip(*((one.commands, one.truth, one.spent) for one in episodes), strict=True)
    commands, states, spent = map(np.concatenate, parts)
    commands = scaled_commands(loop, commands)
    x = np.concatenate([features(loop, states), commands.clip(-1, 1)], axis=-1)[:, :-1]
    # The root of the cost is fitted, which is most exact where a good policy spends its time.
    costs = judge.own * spent[:, :-1]
    least = float(costs.min())
    y = np.dstack([judge.wrapped(np.diff(states, axis=1)), np.sqrt(costs - least)])
    circles = _circles(np.concatenate(states))
    for i, j in circles:  # the first one's place has the angle's change, and the second's nothing
        points = states[..., i] + 1j * states[..., j]
        y[..., i], y[..., j] = np.angle(points[:, 1:] / points[:, :-1]), 0.0
    # The model stops each state at its range, so the net need not learn that corner.
    stopped = (np.abs(scaled_states(loop, states[:, 1:])) >= 1) & (judge.turn == 0)
    stopped[..., circles] = False
    free = ~stopped[..., stopped.mean(axis=(0, 1)) < 0.5].any(axis=-1)
    x, y = (x[free], y[free]) if free.any() else (np.concatenate(x), np.concatenate(y))

    affine = np.column_stack([x, np.ones(len(x))])
    linear = np.linalg.lstsq(affine, y)[0]
    rest = y - affine @ linear
    # What the linear map gets right leaves only rounding, on which no units should be spent.
    allowed = y.std(axis=0) * [*[CLOSE] * len(loop.measured), CLOSE_COST]
    scale = HEADROOM * np.abs(rest).max(axis=0) * (rest.std(axis=0) > CLOSE * allowed)
    wanted = np.divide(rest, scale, out=np.zeros_like(rest), where=scale > 0)
    for units, steps in SIZES[large:]:
        net = Net(x.shape[1], units, y.shape[1], rate=RATE, momentum=0.0, seed=course.seed, limit=4)
        net = [*anneal(net, (x, wanted), steps * effort, course.rng)][-1].net
        if ((rest - scale * net.predict(x)).std(axis=0) <= allowed).all():
            break
    function = _stepper(loop, net, linear.T.copy(), scale, least, circles)
    size = len(loop.measured) + x.shape[1] + y.shape[1]
    return LearnedPlant("model", function, (0.0,) * size, real=course.batch.plant, net=net)


def _circles(states: Row) -> np.ndarray:
    """Pairs of states that are an angle's sine and cosine. The model turns them together."""
    pairs = itertools.combinations(range(states.shape[1]), 2)
    found: list[int] = []
    for pair in pairs:
        if not {*pair} & {*found} and np.allclose(np.hypot(*states.T[[*pair]]), 1, atol=1e-4):
            found += pair
    return np.array(found, dtype=np.int64).reshape(-1, 2)


def _stepper(
    loop: PolicyLoop, net: Net, linear: Row, scale: Row, least: float, circles: np.ndarray
) -> Callable[..., Row]:
    """The model as a plant's function. After the states, x has room for the net's two rows."""
    predict, context = _Predict(net.native[0]), net.native[1]
    signals = [*loop.measured, *loop.commands]
    centre, half = np.array([s.centre for s in signals]), np.array([s.half for s in signals])
    is_phase = np.array([state.is_phase for state in loop.measured])
    count, inputs = len(is_phase), net.spec.inputs
    paired = np.isin(np.arange(count), circles)
    outputs = count + inputs
    commands = outputs - len(loop.commands)

    def step(x: Row, u: Row | float, dt: float) -> Row:
        x[commands:outputs] = u
        at = count
        for i in range(len(half)):
            value = ((x[i] if i < count else x[at]) - centre[i]) / half[i]
            if i < count and is_phase[i]:
                x[at], value, at = math.sin(math.pi * value), math.cos(math.pi * value), at + 1
            x[at], at = value, at + 1
        predict(context, x.ctypes.data + 8 * count, 0, 1, x.ctypes.data + 8 * outputs)
        for i in range(count + 1):
            value = scale[i] * x[outputs + i] + linear[i, inputs]
            for j in range(inputs):
                value += linear[i, j] * x[count + j]
            if i == count:
                x[i] = least + value * value
            elif paired[i]:
                x[outputs + i] = value
            elif is_phase[i]:
                x[i] += value
            else:
                x[i] = min(max(x[i] + value, centre[i] - half[i]), centre[i] + half[i])
        for pair in range(len(circles)):
            i, j = circles[pair, 0], circles[pair, 1]
            cos, sin = math.cos(x[outputs + i]), math.sin(x[outputs + i])
            x[i], x[j] = cos * x[i] - sin * x[j], sin * x[i] + cos * x[j]
        return x[: count + 1]

    return step
