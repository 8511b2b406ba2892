"""The linear-quadratic regulator for a policy's own cost, about its goal."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_discrete_are
from scipy.optimize import approx_fprime, least_squares

from trimtab.errors import Error
from trimtab.loop import PolicyLoop
from trimtab.loop.rows import Row
from trimtab.policy.cost import Cost
from trimtab.sim.rig import Rig

NUDGE = 1e-6
LEAST_PRICE = 1e-6  # of a full command, against the states at their limits


@dataclass(frozen=True)
class Regulator:
    """x⁺ = A·x + B·u and states = C·x, as deviations from an equilibrium."""

    a: Row
    b: Row
    c: Row
    states: Row  # at the equilibrium, less the goal
    commands: Row
    weights: Row
    prices: Row
    followed: int | None  # the state that has a setpoint

    def gains(self, thrift: float = 1.0) -> Row:
        """As `LinearLaw` takes them, with the commands' weights multiplied by `thrift`."""
        a, b, r = self.a, self.b, np.diag(thrift * self.prices)
        p = solve_discrete_are(a, b, self.c.T * self.weights @ self.c, r)
        gains = -np.linalg.solve(r + b.T @ p @ b, b.T @ p @ a) @ np.linalg.pinv(self.c)
        if self.followed is not None:  # the setpoint's gain moves the equilibrium along with it
            size, moved = len(a), np.eye(len(self.c))[self.followed]
            rest = np.block([[a - np.eye(size), b], [self.c[self.followed], 0 * b[0]]])
            x, u = np.split(np.linalg.lstsq(rest, np.eye(size + 1)[-1])[0], [size])
            gains[:, -1] = u + gains @ (moved - self.c @ x)
        return np.column_stack([gains, self.commands - gains @ self.states])


def regulator(loop: PolicyLoop) -> Regulator | None:
    """None unless the cost is quadratic, and the states show all of a plant that can rest."""
    cost, rig = Cost.of(loop), Rig(loop, compiled=False)
    process, sources = rig.process, rig.parts.sources
    size, seen = len(process.x), rig.truth
    if cost.own or not size:
        return None

    def step(point: Row) -> Row:
        """The next x, then the states' distance from the goal."""
        x = point[:size].copy()
        y = process.call(x, point[size:])
        return np.concatenate([x, cost.deviations(np.where(sources < 0, seen, y[sources.clip(0)]))])

    def unrest(point: Row) -> Row:
        after = step(point)
        return np.concatenate([after[:size] - point[:size], after[size:] * (cost.weights > 0)])

    try:
        point = np.concatenate([process.plant.state, cost.rest])
        if np.abs(unrest(point)).max() > NUDGE**2:
            point = least_squares(unrest, point, x_scale="jac").x
        if np.abs(unrest(point)).max() > NUDGE:
            return None
        slopes = approx_fprime(point, step, NUDGE)
        c = slopes[size:] @ np.linalg.pinv(slopes[:size])
        halves = np.array([signal.half for signal in (*loop.measured, *loop.commands)])
        least = LEAST_PRICE * (cost.weights @ halves[: len(c)] ** 2) / halves[len(c) :] ** 2
        found = Regulator(
            *(slopes[:size, :size], slopes[:size, size:], c, step(point)[size:], point[size:]),
            *(cost.weights, np.maximum(cost.prices, least), cost.followed),
        )
        found.gains()
    except (Error, ValueError):  # the plant cannot go there, or cannot be stabilised
        return None
    return found if np.linalg.matrix_rank(c, NUDGE) == size else None
