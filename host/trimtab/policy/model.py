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

HIDDEN, STEPS, RATE = 48, 20e6, 0.05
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


def fit_model(course: Course, episodes: Sequence[Rollouts], effort: float) -> LearnedPlant:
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
    # The model stops each state at its range, so the net need not learn that corner.
    stopped = (np.abs(scaled_states(loop, states[:, 1:])) >= 1) & (judge.turn == 0)
    free = ~stopped[..., stopped.mean(axis=(0, 1)) < 0.5].any(axis=-1)
    x, y = (x[free], y[free]) if free.any() else (np.concatenate(x), np.concatenate(y))

    affine = np.column_stack([x, np.ones(len(x))])
    linear = np.linalg.lstsq(affine, y)[0]
    rest = y - affine @ linear
    scale = np.maximum(HEADROOM * np.abs(rest).max(axis=0), 1e-12)
    net = Net(x.shape[1], HIDDEN, y.shape[1], rate=RATE, momentum=0.0, seed=course.seed, limit=4)
    *_, net = anneal(net, x, rest / scale, STEPS * effort, course.rng)
    function = _stepper(loop, net, linear.T.copy(), scale, least, _circles(np.concatenate(states)))
    size = len(loop.states) + x.shape[1] + y.shape[1]
    return LearnedPlant("model", function, (0.0,) * size, real=course.batch.plant, net=net)


def _circles(states: Row) -> np.ndarray:
    """Pairs of states that are an angle's sine and cosine. A model would drift off their circle."""
    pairs = itertools.combinations(range(states.shape[1]), 2)
    found = [pair for pair in pairs if np.allclose(np.hypot(*states.T[[*pair]]), 1, atol=1e-4)]
    return np.array(found, dtype=np.int64).reshape(-1, 2)


def _stepper(
    loop: PolicyLoop, net: Net, linear: Row, scale: Row, least: float, circles: np.ndarray
) -> Callable[..., Row]:
    """The model as a plant's function. After the states, x has room for the net's two rows."""
    predict, context = _Predict(net.native[0]), net.native[1]
    signals = [*loop.states, *loop.commands]
    centre, half = np.array([s.centre for s in signals]), np.array([s.half for s in signals])
    is_phase = np.array([state.is_phase for state in loop.states])
    count, inputs = len(is_phase), net.spec.inputs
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
            elif is_phase[i]:
                x[i] += value
            else:
                x[i] = min(max(x[i] + value, centre[i] - half[i]), centre[i] + half[i])
        for pair in range(len(circles)):
            i, j = circles[pair, 0], circles[pair, 1]
            radius = math.sqrt(x[i] * x[i] + x[j] * x[j])
            x[i], x[j] = x[i] / radius, x[j] / radius
        return x[: count + 1]

    return step
