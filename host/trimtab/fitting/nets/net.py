"""The nonlinear model: a two-layer net added to a linear one, trained on its free-run error."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from trimtab.fitting.data import START, Records, size
from trimtab.fitting.nets import kernels
from trimtab.fitting.nets.equations import Equations
from trimtab.loop.rows import Row

CHUNK = 512  # samples whose derivatives are held at once; even, as `kernels.tangents` needs
PLENTY, THINNED = 4000, 3  # in more samples than the first, one in the second shows the curvature
UNITS = 6
DECAY = 0.01  # of the error that noise does not explain, for each squared weight
MARGIN = 0.25  # of the logged span, by which the output may leave it


@dataclass(frozen=True)
class NetFit:
    equations: Equations
    starts: Row  # a state for each record
    prior: Row  # the weights that decay pulls towards
    stiffness: Row  # of each weight's pull


def _weights(equations: Equations) -> Row:
    return np.concatenate([equations.linear, equations.outer, equations.inner], axis=None)


def _with_weights(equations: Equations, weights: Row) -> Equations:
    linear, outer, inner = np.split(
        weights, np.cumsum([equations.linear.size, equations.outer.size])
    )
    return replace(
        equations,
        linear=linear.reshape(equations.linear.shape),
        outer=outer.reshape(equations.outer.shape),
        inner=inner.reshape(equations.inner.shape),
    )


def _starts(equations: Equations, records: Records, noise: float) -> Row:
    return np.array(
        [equations.start(record.piece(0, START), noise, False)[0] for record in records]
    )


def restarted(net: NetFit, records: Records, noise: float) -> NetFit:
    """The net, ready to train on other records."""
    return replace(net, starts=_starts(net.equations, records, noise))


def untrained(base: Equations, records: Records, noise: float) -> NetFit:
    """A net that adds nothing yet to the linear model `base`."""
    states, width = base.linear.shape
    starts = _starts(base, records, noise)
    frames = [base.frame(record) for record in records]
    for z, start in zip(frames, starts, strict=True):
        base.run(z, start)
    path = np.vstack([z[1:, :states] for z in frames])
    bounds = np.column_stack([path.min(axis=0), path.max(axis=0)])
    bounds += (np.ptp(bounds, axis=1)[:, None] + 1) * [-1, 1]
    bounds[0] = _output_bounds(records, path[:, 0])
    equations = replace(
        base, inner=np.zeros((UNITS, width)), outer=np.zeros((states, UNITS)), bounds=bounds
    )
    # A weight of one moves a state about as far as that state moves in a sample.
    paces = np.vstack([np.diff(z[1:, :states], axis=0) for z in frames]).std(axis=0) + 1e-9
    stiffness = replace(
        equations,
        linear=np.outer(1 / paces, np.ones(width)),
        outer=np.outer(1 / paces, np.ones(UNITS)),
        inner=np.ones((UNITS, width)),
    )
    return NetFit(equations, starts, _weights(equations), _weights(stiffness))


def _output_bounds(records: Records, linear: Row) -> list[float]:
    """Some way beyond the readings, or at a stop: where they stuck as the linear model moved."""
    known = np.concatenate([record.weight for record in records]) > 0
    readings, linear = np.concatenate([record.y for record in records])[known], linear[known]
    span, bounds = np.ptp(readings), []
    for end, outwards in ((readings.min(), -1), (readings.max(), 1)):
        there = np.abs(readings - end) <= 0.004 * span
        stop = there.sum() >= 10 and np.ptp(linear[there]) > 0.1 * span
        bounds.append(end + outwards * span * (1e-3 if stop else MARGIN))
    return bounds


def seeded(net: NetFit, seed: int) -> NetFit:
    """The net with random hidden units, each of which sees an input's taps as one."""
    equations = net.equations
    counts = np.array([*[1] * equations.states, *equations.taps, 1])
    draws = np.random.default_rng(seed).normal(0, 0.6, (UNITS, len(counts)))
    inner = np.repeat(draws / counts, counts, axis=1)
    return replace(net, equations=replace(equations, inner=inner))


def outputs(net: NetFit, records: Records) -> list[Row]:
    return [net.equations.output(*pair) for pair in zip(records, net.starts, strict=True)]


def _normal_equations(
    equations: Equations, records: Records, runs: list[tuple[Row, Row]]
) -> tuple[Row, Row]:
    """JᵀJ and Jᵀe of the free-run errors e, over the weights and then each record's start."""
    states, units = equations.outer.shape
    count = _weights(equations).size
    total = count + states * len(records)
    gram, gradient = np.zeros((total, total)), np.zeros(total)
    paths = (equations.outer.T[:, :, None] * equations.inner[:, None, :states]).reshape(units, -1)
    jacobian = np.empty((CHUNK, count + states))
    for index, (record, (z, hidden)) in enumerate(zip(records, runs, strict=True)):
        slopes = ((1 - hidden**2) @ paths).reshape(-1, states, states) + equations.linear[
            :, :states
        ]
        after = z[1:, :states]
        gates = ((after > equations.bounds[:, 0]) & (after < equations.bounds[:, 1])).astype(float)
        errors = after[:, 0] - record.y
        moved = np.zeros((2, states, count + states))
        moved[0, :, count:] = np.eye(states)
        square, slope = np.zeros((count + states,) * 2), np.zeros(count + states)
        for first in range(0, len(record), CHUNK):
            part = slice(first, first + CHUNK)
            kernels.tangents(
                z[part], hidden[part], slopes[part], gates[part], equations.outer, moved, jacobian
            )
            used = np.flatnonzero(record.weight[part])
            rows = jacobian if len(used) == CHUNK else jacobian[used]
            every = THINNED if first and size(records) > PLENTY else 1  # a start shows only early
            square += every * (rows[::every].T @ rows[::every])
            slope += errors[part][used] @ rows
        places = np.r_[:count, count + states * index + np.arange(states)]
        gram[np.ix_(places, places)] += square
        gradient[places] += slope
    return gram, gradient


def train(net: NetFit, records: Records, steps: int) -> NetFit:
    """Levenberg-Marquardt, with weight decay in proportion to the error that remains."""
    count, samples = len(net.prior), sum(record.weight.sum() for record in records)
    frames = [net.equations.frame(record) for record in records]
    prior = np.r_[net.prior, net.starts.ravel()]
    pull = np.r_[net.stiffness, np.ones(net.starts.size)] ** 2

    def attempt(values: Row) -> tuple[NetFit, list[tuple[Row, Row]], float]:
        equations = _with_weights(net.equations, values[:count])
        starts = values[count:].reshape(net.starts.shape)
        runs = [(z, equations.run(z, start)) for z, start in zip(frames, starts, strict=True)]
        errors = (r.weight @ (z[1:, 0] - r.y) ** 2 for r, z in zip(records, frames, strict=True))
        return replace(net, equations=equations, starts=starts), runs, float(sum(errors))

    values = np.r_[_weights(net.equations), net.starts.ravel()]
    best, runs, error = attempt(values)
    damping, slow = 1e-2 * samples, 0
    for step in range(steps):
        misfit = np.concatenate(
            [r.weight * (z[1:, 0] - r.y) for r, z in zip(records, frames, strict=True)]
        )
        # The part of the error that lasts from one sample to the next is not noise.
        lasting = DECAY * min(1.0, 0.1 + step / 20) * abs(misfit[1:] @ misfit[:-1])
        decay = pull * (lasting + error / samples + 1e-12)
        cost = error + decay @ (values - prior) ** 2
        gram, gradient = _normal_equations(best.equations, records, runs)
        gradient += decay * (values - prior)
        for _ in range(12):
            try:
                factor = cho_factor(gram + np.diag(decay + damping * pull))
                trial = values - cho_solve(factor, gradient)
            except (LinAlgError, ValueError):
                trial = values
            moved, runs, new_error = attempt(trial)
            gain = cost - new_error - decay @ (trial - prior) ** 2
            if gain > 0:
                break
            damping *= 4
        else:
            break
        values, best, error, damping = trial, moved, new_error, damping / 3
        slow = slow + 1 if gain < 3e-4 * cost and step > 15 else 0
        if slow == 4:
            break
    return best
