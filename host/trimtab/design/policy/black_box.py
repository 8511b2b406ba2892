"""Training on a plant that cannot be compiled, where each of its steps is dear.

A net is fitted to some of its steps, the policy is trained on that net, and the plant itself is
the judge. Where such a model cannot serve, the search runs on the plant.
"""

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from trimtab import rows
from trimtab.core.net import Net
from trimtab.design.policy.course import Course
from trimtab.design.policy.evolution import Evolution
from trimtab.design.policy.families import features, scaled_commands
from trimtab.design.policy.regression import anneal
from trimtab.design.policy.search import Found, search
from trimtab.loop import Loop, PolicyLoop
from trimtab.plants.plant import Plant, Process
from trimtab.rows import Row, Ticker

ROUNDS, ROUND_TICKS = 4, 10_000  # of the plant, for each fit of the model
HIDDEN, FIT_STEPS, FIT_RATE = 64, 20e6, 0.02
DITHER = 0.3  # of half a command's range
HEADROOM = 1.25  # of the model's outputs, over the largest seen
TRUSTED = 0.1  # the model may misjudge a policy by this share of its gain over no control

_Predict = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t
)


class Dithered:
    """A target with noise on its commands, so that the steps show what a command does."""

    native = None

    def __init__(self, target: Ticker, course: Course, size: float) -> None:
        self.target, self.rng = target, course.rng
        self.sizes = [size * command.half for command in course.loop.commands]
        self.low, self.high = np.transpose([command.bounds for command in course.loop.commands])

    def tick(self, given: Row, result: Row) -> None:
        self.target.tick(given, result)
        noisy = self.rng.normal(result[rows.COMMANDS :], self.sizes)
        result[rows.COMMANDS :] = noisy.clip(self.low, self.high)


class Steps:
    """What the plant was seen to do: the model's inputs, then each state's change and the cost."""

    def __init__(self, course: Course) -> None:
        self.course = course
        self.inputs: list[Row] = []
        self.outputs: list[Row] = []
        self.ended_early = False

    def gather(self, targets: Callable[[], Ticker], ticks: float) -> None:
        course, end = self.course, self.course.ticks + ticks
        while course.ticks < end and not self.ended_early:
            target = Dithered(targets(), course, DITHER * course.rng.random())
            out = course.batch.run(target, course.draw(1))
            course.on_run()
            self.ended_early = bool(out.lengths[0] < course.length or out.failed[0])
            states, commands = out.truth[0], out.result[0, :, rows.COMMANDS :]
            given = np.hstack(
                [features(course.loop, states), scaled_commands(course.loop, commands)]
            )
            changes = course.batch.judge.wrapped(np.diff(states, axis=0))
            spent = out.spent[0, :-1] * course.batch.judge.own
            self.inputs.append(given[:-1].clip(-1, 1))
            self.outputs.append(np.column_stack([changes, spent]))


@dataclass(frozen=True)
class Model(Plant):
    """A net in a plant's place. Its episodes start where the plant's do."""

    real: Plant = field(kw_only=True)
    net: Net = field(kw_only=True)  # the compiled step holds its address

    def start(self, loop: Loop, seed: int = 0) -> Process:
        process, count = Process(self, loop), len(loop.measured)
        process.x[:count] = process.y[:count] = self.real.start(loop, seed).y[:count]
        return process


def fit_model(steps: Steps, effort: float) -> Model:
    course = steps.course
    x, y = np.concatenate(steps.inputs), np.concatenate(steps.outputs)
    centre = (y.max(axis=0) + y.min(axis=0)) / 2
    scale = np.maximum(HEADROOM * np.ptp(y, axis=0) / 2, 1e-12)
    net = Net(x.shape[1], HIDDEN, y.shape[1], rate=FIT_RATE, momentum=0.0, seed=course.seed)
    for _ in anneal(net, x, (y - centre) / scale, FIT_STEPS * effort, course.rng):
        course.on_run()
    function = _stepper(course.loop, net, centre, scale)
    size = len(course.loop.states) + x.shape[1] + y.shape[1]
    return Model("model", function, (0.0,) * size, real=course.batch.plant, net=net)


def _stepper(loop: PolicyLoop, net: Net, centre: Row, scale: Row) -> Callable[..., Row]:
    """The model as a plant's function. After the states, x has room for the net's two rows."""
    predict, context = _Predict(net.native[0]), net.native[1]
    signals = [*loop.states, *loop.commands]
    middle, half = np.array([s.centre for s in signals]), np.array([s.half for s in signals])
    is_phase = np.array([state.is_phase for state in loop.states])
    count, outputs = len(is_phase), len(is_phase) + net.spec.inputs
    commands = slice(outputs - len(loop.commands), outputs)

    def step(x: Row, u: Row | float, dt: float) -> Row:
        x[commands] = u
        at = count
        for i in range(len(half)):
            value = ((x[i] if i < count else x[at]) - middle[i]) / half[i]
            if i < count and is_phase[i]:
                x[at], value, at = math.sin(math.pi * value), math.cos(math.pi * value), at + 1
            x[at], at = value, at + 1
        predict(context, x.ctypes.data + 8 * count, 0, 1, x.ctypes.data + 8 * outputs)
        for i in range(count):
            x[i] += centre[i] + scale[i] * x[outputs + i]
            if not is_phase[i]:
                x[i] = min(max(x[i], middle[i] - half[i]), middle[i] + half[i])
        x[count] = centre[count] + scale[count] * x[outputs + count]
        return x[: count + 1]

    return step


def search_by_model(found: Found, ticks: float, done: Callable[[float], None]) -> bool:
    """Spend `ticks` on models. False if they cannot stand in for this plant."""
    course, nets, loop = found.course, found.nets, found.course.loop
    if len(course.batch.rig.parts.queue) > 1 or loop.scenario.drives:
        return False  # the next state depends on more than this state and this command
    steps = Steps(course)
    steps.gather(lambda: nets.target(course.rng.normal(0, 1, nets.size)), ROUND_TICKS)
    bare = loop.replace(policy={"spread": ()}, plant={"state": None})
    for turn in range(ROUNDS):
        if steps.ended_early:
            return False
        trial = Found(Course(bare, course.seed, fit_model(steps, min(loop.policy.effort, 1.0))))
        trial.course.on_run = lambda t=trial.course, n=turn: done(
            (n + t.ticks * ROUNDS / ticks) / ROUNDS
        )  # type: ignore[misc]
        if turn < 2:
            search(trial, ticks / ROUNDS)
            found.law.offer(trial.law.held)
        else:
            Evolution(trial.net, found.net.held, 0.2).run(ticks / ROUNDS, 24)
        real = found.net.offer(trial.net.held)
        promised = trial.course.score(nets.target(trial.net.held), course.validation)
        if turn + 1 < ROUNDS:
            steps.gather(lambda: nets.target(found.net.held), ROUND_TICKS)
    gain = float(course.idle_costs(course.validation).mean()) - found.net.score
    return abs(promised - real) < TRUSTED * gain
