"""Backpropagation on rows drawn at random, at a rate that falls."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from trimtab.net.fixed import Net
from trimtab.net.spec import Floats
from trimtab.reference.net import FloatNet

HALVINGS = 6  # of the rate
GAIN = 0.01  # an error that falls by less than this share has stalled
FIRST_ROUND, LOOKS = 200, 5  # steps before the first look at the error; looks in a patience
JUDGED = 2000  # rows on which a stall is judged, unless the caller chooses them

Rows = tuple[Floats, Floats]  # of inputs, and of targets
_AnyNet = TypeVar("_AnyNet", Net, FloatNet)


class Stage(NamedTuple):
    net: Net
    twins: Sequence[FloatNet]
    steps: int
    halvings: int


def anneal(
    net: Net,
    taught: Rows,
    most: float,
    rng: np.random.Generator,
    *,
    patience: float | None = None,
    seen: Rows | None = None,
    twins: Sequence[FloatNet] = (),
) -> Iterator[Stage]:
    """The net after each round of at most `most` steps in all. `twins` learn the same rows.

    The rate is halved when the error on `seen` has stalled for `patience` steps, or when no more
    steps are left than the other halvings need. By default, each rate gets an equal share.
    """
    patience = patience or most / (HALVINGS + 1)
    seen = seen or (taught[0][:JUDGED], taught[1][:JUDGED])
    lowest, waited, halvings, steps = np.inf, 0, 0, 0
    while halvings <= HALVINGS and steps < most:
        count = max(int(min(max(steps // 2, FIRST_ROUND), patience / LOOKS)), 1)
        order = rng.integers(len(taught[0]), size=min(count, 1 << 14))  # a long round repeats them
        x, y = taught[0][order], taught[1][order]
        for _ in range(repeats := round(count / len(order))):
            for learn in net.learn, *(twin.learn for twin in twins):
                learn(x, y)
        count = repeats * len(order)
        steps += count
        yield Stage(net, twins, steps, halvings)
        now = error(net, seen)
        lowest, waited = (now, 0) if now < lowest * (1 - GAIN) else (lowest, waited + count)
        if waited >= patience or most - steps < patience * (HALVINGS - halvings):
            net, twins = copy(net, Net, 0.5), [copy(twin, FloatNet, 0.5) for twin in twins]
            waited, halvings = 0, halvings + 1


def error(net: Net, rows: Rows) -> float:
    return float(np.mean((net.predict(rows[0]) - rows[1]) ** 2))


def copy(net: Net | FloatNet, kind: type[_AnyNet], pace: float = 1.0) -> _AnyNet:
    """The same weights without their momentum, and with `pace` times the rate."""
    arguments = net.spec.arguments()
    arguments["rate"] = [float(rate * pace) for rate in net.spec.rate]
    made = kind(**arguments)
    made.weights = net.weights
    return made
