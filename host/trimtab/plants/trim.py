"""Finds where any plant rests, and how it answers a small push there."""

import math
from itertools import product

import numpy as np

from trimtab.errors import Error
from trimtab.loop import AssistLoop, Group
from trimtab.loop.rows import Row
from trimtab.plants.physical import Response
from trimtab.plants.plant import Process


class Trimmer:
    """A point is the plant's state and then its commands. Outputs are one for each sensor."""

    def __init__(self, process: Process, loop: AssistLoop | Group) -> None:
        self.process, self.states = process, len(process.x)
        self.move = loop.move_time / loop.period
        sensors = loop.signals[: len(loop.signals) - len(loop.inputs)]
        self.sizes = np.array([sensor.half for sensor in sensors])
        self.held = loop.leading if isinstance(loop, Group) else [0]  # by a setpoint of the user's
        self.centres, self.halves = np.transpose([(one.centre, one.half) for one in loop.commands])

    def _output(self, x: Row, u: Row) -> Row:
        """Advance `x`. A search may stray to where the function is not defined, which gives NaN."""
        try:
            return np.resize(self.process.call(x, u), len(self.sizes))
        except Error:
            return np.full(len(self.sizes), math.nan)

    def _step(self, point: Row) -> Row:
        """[x, u] now gives [x, y] a tick later."""
        x = point[: self.states].copy()
        y = self._output(x, point[self.states :])
        return np.append(x, y)

    def rest(self, levels: float | Row) -> tuple[Row, Row] | None:
        """A state and commands in range that hold the outputs at `levels`, if there are any."""
        from scipy.optimize import least_squares

        n, held, sizes = self.states, self.held, self.sizes[self.held]

        def drift(point: Row) -> Row:
            after = self._step(point)
            errors = np.append(
                (after[:n] - point[:n]) * self.move / sizes.min(),
                (after[n:][held] - levels) / sizes,
            )
            return np.where(np.isfinite(errors), errors, np.where(errors < 0, -1e6, 1e6))

        # A search that starts in a dead band stays there, so later ones let the plant move first.
        waits = sorted((0, min(500, math.ceil(self.move))), reverse=self.process.plant.settles)
        for ticks, guess in product(waits, (0.1, 0.5, -0.5, 0.9, -0.9)):
            start = np.append(self.process.x, self.centres + guess * self.halves)
            for _ in range(ticks):
                self._output(start[:n], start[n:])
            if not np.isfinite(start).all():
                continue
            found = least_squares(drift, start, x_scale="jac", max_nfev=60).x
            # A state that counts time never rests, so judge by the outputs alone.
            x, u = found[:n].copy(), found[n:]
            seen = np.array([self._output(x, u)[held] for _ in range(5)])
            still = np.abs(seen[-1] - seen[0]) * self.move / 4 < 0.02 * sizes
            near = np.abs(seen[0] - levels) < 0.02 * sizes
            if still.all() and near.all() and np.all(np.abs(u - self.centres) <= self.halves):
                return found[:n], u
        return None

    def _moving(self, rest: Row, commands: Row) -> Row:
        """The state after the gentlest push that moves every axis, past any static friction."""
        levels = self._output(rest.copy(), commands)
        inwards = np.copysign(self.halves, self.centres - commands)
        for push in (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8):
            x, u = rest.copy(), commands + push * inwards
            for _ in range(min(2000, math.ceil(self.move / 8))):
                moved = (np.abs(self._output(x, u) - levels) / self.sizes)[self.held]
                if moved.max() > 0.02 and moved.min() > 0.002:
                    return x
        return rest

    def slopes(self, levels: float | Row) -> Row | None:
        """[[A, B], [C, D]] of x⁺ = Ax + Bu, y⁺ = Cx + Du, near where it rests at `levels`."""
        if not (rest := self.rest(levels)):
            return None
        x = self._moving(*rest) if self.process.plant.sticks else rest[0]
        point = np.append(x, rest[1])
        sizes = np.append(1e-5 * np.abs(x) + 1e-8 * self.sizes.min(), 1e-3 * self.halves)
        columns = [self._step(point + h) - self._step(point - h) for h in np.diag(sizes)]
        return np.asarray(np.nan_to_num(np.array(columns).T / (2 * sizes)))

    def response(self, slopes: Row, z: Response) -> tuple[Response, int]:
        """A matrix of outputs by commands for each z, and the count of poles beyond them."""
        n = self.states
        a, b, c, d = slopes[:n, :n], slopes[:n, n:], slopes[n:, :n], slopes[n:, n:]
        states = np.linalg.solve(z[:, None, None] * np.eye(n) - a, b[None])
        return np.asarray(c @ states + d, complex), int(
            np.sum(np.abs(np.linalg.eigvals(a)) > abs(z[0]))
        )

    def nowhere(self) -> Error:
        return Error(
            f"No command in actuator.range holds the plant {self.process.plant.name} anywhere in "
            "sensor.range. Check both ranges, and that the plant uses its command."
        )
