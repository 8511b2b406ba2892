"""The one form that every fitted model takes (see `plants.fitted`), as arrays to compute with."""

from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.optimize import least_squares

from trimtab.fitting.data import Stretch
from trimtab.fitting.nets import kernels
from trimtab.fitting.nets.linear import Linear
from trimtab.loop.rows import Row

UNBOUNDED = 1e9


@dataclass(frozen=True)
class Equations:
    linear: Row
    inner: Row
    outer: Row
    bounds: Row
    delays: tuple[int, ...]
    taps: tuple[int, ...]

    @property
    def states(self) -> int:
        return len(self.linear)

    def frame(self, record: Stretch, before: float | None = None) -> Row:
        """A row of z for each sample and one more, complete but for the states."""
        z = np.ones((len(record) + 1, self.linear.shape[1]))
        column = self.states
        for index, (delay, taps) in enumerate(zip(self.delays, self.taps, strict=True)):
            for tap in range(taps):
                z[:-1, column] = record.delayed(index, delay + tap, None if index else before)
                column += 1
        return z

    def run(self, z: Row, state: Row) -> Row:
        """Fill in the states of `z` from `state` on, and give the hidden units' outputs."""
        z[0, : self.states] = state
        hidden = np.empty((len(z) - 1, len(self.inner)))
        kernels.run(z, hidden, self.linear, self.inner, self.outer, self.bounds)
        return hidden

    def output(self, record: Stretch, state: Row, before: float | None = None) -> Row:
        z = self.frame(record, before)
        self.run(z, state)
        return z[1:, 0].copy()

    def free_run(self, record: Stretch, known: int, error: float) -> Row:
        """From the start that the first `known` readings show, to a model with this much error."""
        return self.output(record, *self.start(record.piece(0, known), error + 1e-6))

    def hold(self, command: float, time_constant: float) -> Row:
        """The states late in a long run at one command, with the extras at their means."""
        samples = int(np.clip(15 * time_constant, 2000, 30_000))
        z = np.zeros((samples + 1, self.linear.shape[1]))
        z[:, self.states : self.states + self.taps[0]], z[:, -1] = command, 1.0
        self.run(z, np.zeros(self.states))
        return z[-samples // 4 :, : self.states]

    def start(self, record: Stretch, noise: float, earlier: bool = True) -> tuple[Row, float]:
        """The state, and if asked the `earlier` command, that best explain a record's readings.

        What the readings leave open is taken to be at rest.
        """
        level = record.y[np.argmax(record.weight > 0)]
        guess = np.r_[level, np.zeros(self.states - 1), record.u[0, 0]]
        doubt = np.r_[1e-3, np.ones(self.states)] * noise

        def misfit(values: Row) -> Row:
            output = self.output(record, values[:-1], values[-1] if earlier else None)
            errors = record.weight * (output - record.y)
            return np.concatenate([errors, doubt * (values - guess)])

        found = (
            guess + least_squares(lambda x: misfit(guess + x), 0 * guess, max_nfev=30, gtol=1e-14).x
        )
        return found[:-1], float(found[-1])


def from_linear(model: Linear) -> Equations:
    """The states are the output and its successive differences, each scaled to a spread of one."""
    order = model.structure.order
    shift = np.vstack([-model.denominator[1:], np.eye(order)[:-1]])
    forcing = np.outer(np.eye(order)[0], np.r_[*model.numerators, model.offset])
    change = np.array([[(-1.0) ** j * comb(i, j) for j in range(order)] for i in range(order)])
    for i in range(1, order):
        change[i] /= np.concatenate([np.diff(output, i) for output in model.outputs]).std() + 1e-12
    linear = np.hstack([change @ shift @ np.linalg.inv(change), change @ forcing])
    return Equations(
        *(linear, np.empty((0, linear.shape[1])), np.empty((order, 0))),
        bounds=np.tile([-UNBOUNDED, UNBOUNDED], (order, 1)),
        delays=tuple(model.delays),
        taps=tuple(map(len, model.numerators)),
    )
