"""Backpropagation through time. The chip's arithmetic runs forward; floats carry the gradient."""

import math

import numba
import numpy as np

from trimtab.loop import scaling
from trimtab.loop.rows import Row
from trimtab.plants.plant import Step
from trimtab.policy.batch import Indices, Rollouts
from trimtab.policy.course import Best
from trimtab.policy.families import LIMIT, Nets, feature_slopes, features, scaled_commands

RATE, CHECKS = 0.1, 3  # Adam's first step; validations in a run
HORIZON = 0.2  # the adjoint fades over this share of an episode
CLIP = 30.0  # and is held to this many times the usual slope of a tick's cost
STARTS = 12  # they are cheap, and half of them stick
NUDGE = 1e-6
PRICE = 4  # a tick with its gradient takes about as long as this many without


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _plant_slopes(step: Step, starts: Row, commands: Row, series: Row, dt: float, out: Row) -> None:
    """Replay the commands, and fill `out` with d(next x, outputs) / d(x, u) at each tick."""
    size, inputs = starts.shape[1], out.shape[3]
    point, after = np.empty(inputs), np.empty(out.shape[2])
    u, usual = np.empty(inputs - size), np.empty(out.shape[2])
    for e in range(len(starts)):
        for i in range(size):
            usual[i] = starts[e, i]
        for k in range(commands.shape[1]):
            for i in range(inputs):
                point[i] = usual[i] if i < size else commands[e, k, i - size]
            for nudged in range(-1, inputs):
                for i in range(size):
                    after[i] = point[i] + NUDGE * (i == nudged)
                for i in range(size, inputs):
                    u[i - size] = point[i] + NUDGE * (i == nudged)
                y = after[size:]
                step(after.ctypes.data, u.ctypes.data, series[e, k].ctypes.data, y.ctypes.data, dt)
                for i in range(len(after)):
                    if nudged < 0:
                        usual[i] = after[i]
                    elif abs(after[i] - usual[i]) < 1e4 * NUDGE:  # more is a jump, not a slope
                        out[e, k, i, nudged] = (after[i] - usual[i]) / NUDGE


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _adjoint(
    plant: Row, policy: Row, by_y: Row, by_u: Row, delay: int, horizon: float, bound: float
) -> None:
    """Add to `by_u` what each command costs later. `by_y` is by the outputs after each tick."""
    ticks, commands, outputs = by_u.shape[1], by_u.shape[2], by_y.shape[2]
    size, fade = plant.shape[2] - outputs, math.exp(-1 / horizon)
    for e in range(len(by_u)):
        later, now = np.zeros(size + outputs), np.zeros(size + commands)
        for k in range(ticks - 1, -1, -1):
            for i in range(outputs):
                later[size + i] = by_y[e, k, i]
                for j in range(commands if k + 1 < ticks else 0):
                    later[size + i] += by_u[e, k + 1, j] * policy[e, k + 1, j, i]
            for j in range(size + commands):
                now[j] = 0.0
                for i in range(size + outputs):
                    now[j] += later[i] * plant[e, k, i, j]
            shrink = fade * min(1.0, bound / (math.sqrt((now * now).sum()) + 1e-300))
            for j in range(size):
                later[j] = shrink * now[j]
            for j in range(commands if k >= delay else 0):
                by_u[e, k - delay, j] += shrink * now[size + j]


class Descent:
    """One start: Adam on the gradient of a few episodes at a time."""

    def __init__(self, best: Best, start: Row, step: float, thorough: bool) -> None:
        assert isinstance(best.family, Nets)
        self.best, self.nets = best, best.family
        self.vector, self.step, self.score = start, step, math.inf
        self._now, self._steps = start, 0
        self._episodes = best.course.many if thorough else best.course.few
        self._mean, self._square = np.zeros_like(start), np.zeros_like(start)

    def run(self, ticks: float) -> None:
        course = self.best.course
        start = course.ticks
        for check in range(1, CHECKS + 1):
            while (done := (course.ticks - start) / max(ticks, 1)) < check / CHECKS:
                gradient = self.gradient(self._now, course.draw(self._episodes))
                self._step(gradient, RATE * self.step * (1.05 - done))
            if (score := self.best.offer(self._now)) < self.score:
                self.score, self.vector = score, self._now

    def _step(self, gradient: Row, rate: float) -> None:
        if not np.isfinite(gradient).all():
            return
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.01 * (gradient**2 - self._square)
        size = np.sqrt(self._square / (1 - 0.99**self._steps)) + 1e-30
        step = rate * self._mean / (1 - 0.9**self._steps) / size
        self._now = (self._now - step).clip(-LIMIT, LIMIT)

    def gradient(self, vector: Row, chosen: Indices) -> Row:
        """Of the score on these episodes."""
        course = self.best.course
        loop, batch = course.loop, course.batch
        out = batch.run(self.nets.target(vector), chosen)
        batch.ticks += (PRICE - 1) * int(out.lengths.sum())
        first, second = self.nets.weights(vector)
        readings, commands = out.inputs, out.commands
        inputs = _with_one(features(loop, readings))
        hidden = _with_one(np.tanh(inputs @ first.T))
        low, high = np.transpose([c.limits or (-np.inf, np.inf) for c in loop.commands])
        halves = [scaling.command_scale(command).half for command in loop.commands]
        scaled, amplitude = scaled_commands(loop, commands), loop.net.amplitude[1]
        by_sum = (amplitude - scaled**2 / amplitude) * halves  # of a command, by its sum
        by_sum *= (low < commands) & (commands < high) & (np.abs(scaled) < 1 - 1e-4)
        passed = (1 - hidden[..., :-1] ** 2)[..., None, :] * second[:, :-1]
        policy = by_sum[..., None] * (passed @ first[:, :-1]) @ feature_slopes(loop, readings)
        outer = self._by_command(out, chosen, policy) * by_sum
        inner = np.einsum("ekc,ekch->ekh", outer, passed)
        both = (0, 1), (0, 1)
        by_weight = np.tensordot(inner, inputs, both), np.tensordot(outer, hidden, both)
        return self.nets.slopes(vector, by_weight)

    def _by_command(self, out: Rollouts, chosen: Indices, policy: Row) -> Row:
        """The score's derivative by each command, with all that follows from it."""
        course = self.best.course
        batch, judge, rig = course.batch, course.batch.judge, course.batch.rig
        process, delay = rig.process, len(rig.parts.queue) - 1
        seen = rig.parts.sources[:, None] == np.arange(len(process.y))  # state by output
        commands, series = out.commands, batch.drawn.series[chosen]
        waiting = np.full((len(chosen), delay, len(process.u)), [c.safe for c in rig.loop.commands])
        applied = np.concatenate([waiting, commands], axis=1)[:, : batch.length].copy()
        applied[..., 0] += series[..., len(process.parameters)]
        size = len(process.x)
        plant = np.zeros((*out.spent.shape, size + len(process.y), size + len(process.u)))
        _plant_slopes(rig.step, batch.drawn.x[chosen], applied, series, process.period, plant)

        by_y = np.zeros((*out.spent.shape, len(process.y)))
        by_y[:, :-1] = 2 * judge.weights * judge.deviations(out.truth[:, 1:]) @ seen
        by_y[..., -1] += judge.own
        by_u = 2 * judge.prices * judge.efforts(out.result)
        shares = (course.shares(chosen)[:, None] * out.ran)[..., None]
        by_y, by_u = by_y * shares, by_u * shares
        bound = CLIP * float(np.sqrt(np.square(by_y).sum(axis=-1).mean()))
        _adjoint(plant, policy @ seen, by_y, by_u, delay, HORIZON * batch.length, bound)
        return np.array(by_u * out.ran[..., None])


def _with_one(values: Row) -> Row:
    return np.concatenate([values, np.ones((*values.shape[:-1], 1))], axis=-1)
