"""Net: two tanh layers, and what it sees of the plan."""

import math
from typing import Any

from trimtab.loop.rows import Row
from trimtab.reference.stages import compiled, floats, integers, vectors, within

ROOMY = 4.0  # a sample holds a rate, an acceleration or y - z over this
FIELDS = [
    *integers("features hidden commands"),
    *vectors("now h_now outputs"),
    *floats("w1", 64, 21),
    *floats("w2", 4, 65),
]


@compiled
def forward(s: Any, x: Row, h: Row) -> float:
    """Leaves every output in `outputs`, and returns the first."""
    x[s.features] = h[s.hidden] = 1.0
    for j in range(s.hidden):
        total = 0.0
        for i in range(s.features + 1):
            total += s.w1[j, i] * x[i]
        h[j] = math.tanh(total)
    for k in range(s.commands):
        total = 0.0
        for j in range(s.hidden + 1):
            total += s.w2[k, j] * h[j]
        s.outputs[k] = math.tanh(total)
    return float(s.outputs[0])


@compiled
def motion(s: Any, x: Row) -> None:
    """The plan, as the first four values of a sample."""
    x[0], x[3] = within(s.level, 1.0), s.direction / 8
    x[1], x[2] = within(s.rate / ROOMY, 1.0), within(s.accel / ROOMY, 1.0)


@compiled
def squash(s: Any, x: Row) -> None:
    """From a sample to the net's inputs, in place."""
    x[0] = 0.0 if s.wraps else x[0]
    x[1] = math.tanh(2 * ROOMY * x[1] / s.most_given_rate)
    x[2] = math.tanh(4 * ROOMY * x[2] / s.most_given_accel)
