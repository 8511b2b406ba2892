"""Controllers as vectors of numbers near 1 in size, which is what a search wants."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from trimtab.core.controller import Controller
from trimtab.core.target import Target
from trimtab.loop import PolicyLoop, scaling
from trimtab.loop.learning import Words
from trimtab.loop.rows import Row
from trimtab.policy.cost import Cost
from trimtab.policy.linear_law import LinearLaw

LIMIT = 8.0  # of a policy's weights


class Family(Protocol):
    size: int
    limit: float  # of each number

    def target(self, vector: Row) -> Target:
        """The controller that `vector` stands for. It lasts until the next call."""


def scaled_states(loop: PolicyLoop, states: Row) -> Row:
    centres, halves = np.transpose([(state.centre, state.half) for state in loop.measured])
    return np.array((states - centres) / halves)


def features(loop: PolicyLoop, states: Row) -> Row:
    """The net's inputs: each state over its range, and a phase as its sine and cosine."""
    columns = []
    for state, x in zip(
        loop.measured, np.moveaxis(scaled_states(loop, states), -1, 0), strict=True
    ):
        columns += [np.sin(math.pi * x), np.cos(math.pi * x)] if state.is_phase else [x.clip(-1, 1)]
    return np.stack(columns, axis=-1)


def feature_slopes(loop: PolicyLoop, states: Row) -> Row:
    """The derivative of each feature by each state."""
    nudges = np.diag([1e-6 * state.half for state in loop.measured])
    here = features(loop, states)
    return np.stack([(features(loop, states + d) - here) / d.sum() for d in nudges], axis=-1)


def scaled_commands(loop: PolicyLoop, commands: Row) -> Row:
    scales = [scaling.command_scale(command) for command in loop.commands]
    centres, halves = np.transpose([(scale.centre, scale.half) for scale in scales])
    return np.array((commands - centres) / halves)


class Prior(NamedTuple):
    """What is known of a good controller before the search, and so is built into each one tried."""

    # It gives the safe command at the goal. Otherwise a slight offset costs little in a strong
    # quake or on a long move, and ruins a weak or a short one.
    anchored: bool = False
    relative: bool = False  # it goes by the distance to its setpoint, wherever that is


class Laws:
    """Linear laws."""

    limit = 1000.0

    def __init__(self, loop: PolicyLoop, prior: Prior) -> None:
        halves = [*(state.half for state in loop.measured), 1.0]
        self._units = np.outer([command.half for command in loop.commands], np.reciprocal(halves))
        self._rest = np.zeros_like(self._units)
        self._rest[:, -1] = [command.safe for command in loop.commands]
        self._free = np.ones_like(self._units, dtype=bool)
        self._free[:, -2:] = not prior.relative, not prior.anchored
        self._law = LinearLaw(loop, self._rest)
        self.size = int(self._free.sum())

    def gains(self, vector: Row) -> Row:
        gains = self._rest.copy()
        gains[self._free] += vector * self._units[self._free]
        return gains

    def vector(self, gains: Row) -> Row:
        return np.array(((gains - self._rest) / self._units)[self._free])

    def target(self, vector: Row) -> LinearLaw:
        self._law.gains[:] = self.gains(vector)
        return self._law


class Nets:
    """The loop's net, in the chip's arithmetic and under its supervisor.

    Its weights are folded, as `scaling.folded` gives them. In the vector, the weight of a state
    that has a setpoint is on its distance from that. An anchored net's output biases follow from
    the rest.
    """

    limit = LIMIT

    def __init__(self, loop: PolicyLoop, prior: Prior) -> None:
        self.loop, self.anchored = loop, prior.anchored and loop.net.bias
        self._controller = Controller(loop)
        inputs, hidden, commands = scaling.shape(loop)
        self._goal = Cost.of(loop).goal
        self._at_goal = np.append(features(loop, self._goal), 1.0)
        self._safe = scaling.fresh_layers(loop)[1][:, -1]
        self._free = np.ones((hidden, inputs + 1), bool), np.ones((commands, hidden + 1), bool)
        self._free[0][:, -2:] = not prior.relative, loop.net.bias
        self._free[1][:, -1] = loop.net.bias and not self.anchored
        self._split = int(self._free[0].sum())
        self.size = self._split + int(self._free[1].sum())
        self._mix = np.eye(inputs + 1)  # from the net's inputs to those of the vector
        if (state := loop.followed) is not None:
            at = sum(1 + one.is_phase for one in loop.states[:state])
            self._mix[at, -2] = -loop.measured[-1].half / loop.states[state].half

    def weights(self, vector: Row) -> scaling.Weights:
        vector = vector.clip(-LIMIT, LIMIT)
        first, second = (np.zeros(free.shape) for free in self._free)
        first[self._free[0]], second[self._free[1]] = vector[: self._split], vector[self._split :]
        first = (first @ self._mix).clip(-LIMIT, LIMIT)
        if self.anchored:
            second[:, -1] = self._safe - second[:, :-1] @ np.tanh(first @ self._at_goal)
        return first, second

    def _vector(self, first: Row, second: Row) -> Row:
        return np.concatenate([first[self._free[0]], second[self._free[1]]])

    def slopes(self, vector: Row, by_weight: scaling.Weights) -> Row:
        """A gradient by the weights, as one by the vector."""
        first, second = (layer.copy() for layer in by_weight)
        if self.anchored:
            inner, outer = self.weights(vector)
            at_goal, by_bias = np.tanh(inner @ self._at_goal), second[:, -1]
            first -= np.outer(by_bias @ outer[:, :-1] * (1 - at_goal**2), self._at_goal)
            second[:, :-1] -= np.outer(by_bias, at_goal)
        return self._vector(first @ self._mix.T, second)

    def target(self, vector: Row) -> Controller:
        self._controller.words = Words(scaling.packed(self.loop, self.weights(vector)), [])
        return self._controller

    def imitating(self, gains: Row, rng: np.random.Generator) -> Row:
        """A net that agrees with a linear law near the goal. Half its units are left free."""
        loop, (inputs, hidden, commands) = self.loop, scaling.shape(self.loop)
        amplitude, at_goal = loop.net.amplitude[1], (self._mix @ self._at_goal)[:-1]
        level = (scaled_commands(loop, gains[:, -1]) / amplitude).clip(-0.9, 0.9)
        halves = np.array([[amplitude * command.half] for command in loop.commands])
        slopes = gains[:, :-1] / halves @ np.linalg.pinv(feature_slopes(loop, self._goal))
        slopes /= 1 - level[:, None] ** 2
        first, second = rng.normal(0, 1, (hidden, inputs + 1)), np.zeros((commands, hidden))
        used = min(hidden, max(commands, hidden // 2))
        for k in range(commands):
            units = np.arange(k, used, commands)
            shrink = min(0.5, 0.6 * LIMIT / (np.abs(slopes[k]).max() or 1.0))
            first[units] = shrink * np.append(slopes[k], -slopes[k] @ at_goal)
            second[k, units] = 1 / (shrink * max(len(units), 1))
        return self._vector(first, np.column_stack([second, np.arctanh(level)]))
