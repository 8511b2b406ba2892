"""The equations of a fitted net, compiled by Numba once for every model."""

import math

import numba
import numpy as np

from trimtab.loop.rows import Row
from trimtab.plants.caching import kept
from trimtab.plants.plant import TABLES

MOST_STEPS = 10_000  # of the model in one tick of the loop


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def advance(z: Row, x: Row, hidden: Row, linear: Row, inner: Row, outer: Row, bounds: Row) -> None:
    """One sample of the equations: from `z`, fill `hidden` and the next state `x`."""
    for unit in range(len(inner)):
        total = 0.0
        for j in range(len(z)):
            total += inner[unit, j] * z[j]
        hidden[unit] = 1.0 - 2.0 / (1.0 + math.exp(min(2.0 * total, 60.0)))  # tanh, but quicker
    for i in range(len(linear)):
        total = 0.0
        for j in range(len(z)):
            total += linear[i, j] * z[j]
        for unit in range(len(inner)):
            total += outer[i, unit] * hidden[unit]
        x[i] = min(max(total, bounds[i, 0]), bounds[i, 1])


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def _cut(row: Row, count: int, height: int, width: int) -> tuple[Row, Row]:
    """So many matrices from the start of the row, and the rest of it."""
    size = count * height * width
    return row[:size].reshape(count, height, width), row[size:]


@kept()
def _step(x: Row, u: float, dt: float, row: Row) -> float:
    """`x` is each member's state in turn, and then the command's older taps."""
    head = row[TABLES:]
    count, states, width, units = int(head[0]), int(head[1]), int(head[2]), int(head[3])
    taps, period, resting, centre, scale = int(head[4]), head[5], head[6], head[7], head[8]
    inputs, rest = _cut(head[9:], 1, width - states - 1, 3)  # each tap's input, centre and scale
    linear, rest = _cut(rest, count, states, width)
    inner, rest = _cut(rest, count, units, width)
    outer, rest = _cut(rest, count, states, units)
    bounds, rest = _cut(rest, count, states, 2)

    z, after, hidden = np.ones(width), np.empty(states), np.empty(units)
    for j in range(width - states - 1):
        given = row[1 + int(inputs[0, j, 0])] if j >= taps else u
        z[states + j] = (given - inputs[0, j, 1]) / inputs[0, j, 2]
    z[states] = resting + row[0] * (z[states] - resting)
    # A tick of another length than the model's sample takes several steps, or part of one.
    samples = min(max(row[1] * dt / period, 0.0), MOST_STEPS)
    steps = max(1, math.ceil(samples - 1e-6))
    part, total = samples / steps, 0.0
    for _ in range(steps):
        for tap in range(taps - 1):
            z[states + 1 + tap] = x[count * states + tap]
            x[count * states + tap] += part * (z[states + tap] - z[states + 1 + tap])
        total = 0.0
        for m in range(count):
            for i in range(states):
                z[i] = x[m * states + i]
            advance(z, after, hidden, linear[m], inner[m], outer[m], bounds[m])
            for i in range(states):
                x[m * states + i] += part * (after[i] - z[i])
            total += x[m * states]
    return float(centre + scale * total / count)


def net_step(x: Row, u: float, dt: float, row: Row) -> float:
    """The members' mean reading a tick later, on the row that `fitted.as_plant` lays out."""
    return _step(x, u, dt, row)
