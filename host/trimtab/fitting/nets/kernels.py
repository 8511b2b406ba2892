"""The two loops that a fit spends its time in, compiled by Numba."""

from trimtab.loop.rows import Row
from trimtab.plants.caching import kept
from trimtab.plants.nets import advance


@kept("contract", "reassoc")
def run(z: Row, hidden: Row, linear: Row, inner: Row, outer: Row, bounds: Row) -> None:
    """A free run. Each row of `z` has its taps, and takes its state from the row before."""
    for k in range(len(hidden)):
        advance(z[k], z[k + 1], hidden[k], linear, inner, outer, bounds)


@kept("contract", "reassoc")
def tangents(
    z: Row, hidden: Row, slopes: Row, gates: Row, outer: Row, moved: Row, result: Row
) -> None:
    """Carry ∂x/∂parameters along a free run, and keep the output's row of it for each sample.

    `slopes[k]` is ∂x[k]/∂x[k−1], and `gates[k]` is zero for a state that was clipped. `moved` holds
    the derivatives twice over: sample k reads half k % 2, and writes the other. The parameters
    are the rows of `linear`, `outer` and `inner`, then anything else.
    """
    states, units = outer.shape
    width, count = z.shape[1], moved.shape[2]
    for k in range(len(hidden)):
        old, new = moved[k % 2], moved[1 - k % 2]
        for i in range(states):
            row, gate = new[i], gates[k, i]
            # A net has two states or three.
            a, b = gate * slopes[k, i, 0], gate * slopes[k, i, 1]
            c = gate * slopes[k, i, 2] if states == 3 else 0.0
            for p in range(count):  # 1e-100 keeps what dies away from turning subnormal, and slow
                row[p] = 1e-100 + a * old[0, p] + b * old[1, p] + c * old[states - 1, p]
            for j in range(width):
                row[i * width + j] += gate * z[k, j]
            for unit in range(units):
                h = hidden[k, unit]
                row[states * width + i * units + unit] += gate * h
                through = gate * outer[i, unit] * (1.0 - h * h)
                first = states * (width + units) + unit * width
                for j in range(width):
                    row[first + j] += through * z[k, j]
        for p in range(count):
            result[k, p] = new[0, p]
