"""What a policy is judged by: each signal's distance from its goal, squared and weighted."""

import math
from dataclasses import dataclass

import numpy as np

from trimtab.errors import Error
from trimtab.loop import PolicyLoop, rows
from trimtab.loop.rows import Row
from trimtab.plants import suggestion

EFFORT_WEIGHT = 0.01  # with no cost given, a full command weighs this against a state at its limit


@dataclass(frozen=True)
class Cost:
    """Its methods take rows of states, or of a target's results, under any leading axes."""

    own: bool  # the plant adds a cost of its own
    followed: int | None  # the state whose goal is the setpoint, which comes after the states
    goal: Row
    turn: Row  # the span over which each state wraps, or 0
    weights: Row
    rest: Row  # the commands' goals
    prices: Row  # and their weights

    @classmethod
    def of(cls, loop: PolicyLoop) -> "Cost":
        policy, states, commands = loop.policy, loop.measured, loop.commands
        names = [s.name for s in loop.states] + [c.name for c in commands]
        for table, keys in ("cost", policy.cost), ("goal", policy.goal):
            for name in keys:
                if name not in names:
                    raise Error(f"unknown key policy.{table}.{name}. {suggestion(name, names)}")
                if names.count(name) > 1:
                    raise Error(f"A state and a command are both named {name!r}. Rename one.")
        weights = [policy.cost.get(s.name, 0.0) for s in states]
        prices = [policy.cost.get(c.name, 0.0) for c in commands]
        if not (policy.cost or policy.plant_cost):
            weights = [s.half**-2 * (s in loop.states) for s in states]
            prices = [EFFORT_WEIGHT * c.half**-2 for c in commands]
        if not (any(weights) or policy.plant_cost):
            raise Error("policy.cost weighs no state, so doing nothing is best. Give one a weight.")
        goal = [policy.goal.get(s.name, 0 if abs(s.centre) <= s.half else s.centre) for s in states]
        for state, value in zip(states, goal, strict=True):
            if not (state.is_phase or state.range[0] <= value <= state.range[1]):
                raise Error(f"policy.goal.{state.name} is outside that state's range. Widen it.")
        if (followed := loop.followed) is not None:
            goal[followed] = goal[-1]
            if not (weights[followed] or policy.plant_cost):
                raise Error(f"{names[followed]} has a setpoint. Give it a weight in policy.cost.")
        turn = [2 * s.half * s.is_phase for s in states]
        rest = [policy.goal.get(c.name, c.safe) for c in commands]
        parts = goal, turn, weights, rest, prices
        return cls(policy.plant_cost, followed, *(np.array(part, dtype=float) for part in parts))

    def wrapped(self, differences: Row) -> Row:
        """The same array, with each phase taken the short way round."""
        for i in self.turn.nonzero()[0]:
            differences[..., i] -= self.turn[i] * np.rint(differences[..., i] / self.turn[i])
        return differences

    def deviations(self, states: Row) -> Row:
        deviations = self.wrapped(states - self.goal)
        if self.followed is not None:
            deviations[..., self.followed] -= deviations[..., -1]
        return deviations

    def efforts(self, results: Row) -> Row:
        return results[..., rows.COMMANDS :] - self.rest

    def squared_errors(self, states: Row) -> Row:
        """The weighted mean over the states. NaN where only the plant knows the cost."""
        return np.square(self.deviations(states)) @ self.weights / (self.weights.sum() or math.nan)

    def each_tick(self, states: Row, results: Row, spent: Row) -> Row:
        costs: Row = np.square(self.deviations(states)) @ self.weights
        costs += np.square(self.efforts(results)).dot(self.prices)
        return costs + spent if self.own else costs


def ratio(cost: float, baseline: float) -> float:
    """Below 1 where `cost` is the better. Rewards are negative costs, and still give 0 or more."""
    if cost == baseline:
        return 1.0
    if not math.isfinite(cost):
        return math.inf
    if cost >= 0 and baseline > 0:
        return cost / baseline
    return max(0.0, 1 + (cost - baseline) / max(abs(cost), abs(baseline)))
