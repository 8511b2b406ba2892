"""The equations of a fitted net, compiled by Numba once for every model."""

import math

import numba
import numpy as np

from trimtab.loop.rows import Row
from trimtab.plants.caching import kept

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


@kept()
def step(
    linear: Row, inner: Row, outer: Row, bounds: Row, x: Row, inputs: Row, samples: float, taps: int
) -> float:
    """Move every member on by so many samples, and give the mean of their outputs.

    `inputs` ends `z` from the command on. `x` is each member's state in turn, and then the
    command's older taps.
    """
    (count, states, width), units = linear.shape, inner.shape[1]
    z, after, hidden = np.empty(width), np.empty(states), np.empty(units)
    for j in range(width - states):
        z[states + j] = inputs[j]
    # A tick of another length than the model's sample takes several steps, or part of one.
    samples = min(max(samples, 0.0), MOST_STEPS)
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
    return float(total / count)
