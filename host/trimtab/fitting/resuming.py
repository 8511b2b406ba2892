"""A free run from the state that its first readings show."""

import math
from dataclasses import replace

import numpy as np

from trimtab.fitting import terms as t
from trimtab.fitting.data import Stretch
from trimtab.fitting.estimate import Estimate, predicted, refine
from trimtab.fitting.priors import holding
from trimtab.fitting.search import PLAIN
from trimtab.loop.rows import Row
from trimtab.plants import physical as c

MOST_RUNS = 16


def resumed(now: Estimate, record: Stretch, known: int, wanders: bool) -> Row:
    """From `known` readings. They also give the load, on a rig that `wanders` under one."""
    start = now.terms[:1].copy()
    start[0, t.LEVEL :] = 0.0
    start[0, t.LEVEL] = record.y[np.argmax(record.weight)]
    # Perhaps the rig had settled under another command, which is still on its way.
    settled, changes = start.copy(), np.linspace(-4, 4, 801)
    pushes = t.effect(start[0], record.u[0, 0] + changes) - holding(start[0], record.u)
    settled[0, t.EARLIER] = changes[np.argmin(np.abs(pushes) + 1e-3 * np.abs(changes))]
    problem = replace(now.problem, records=[record.piece(0, known)], anchor=0.0)
    tried = [refine(Estimate(problem, one, (), 0.0), 30) for one in (start, settled)]
    # A start from rest takes any motion for noise, until it is told how small the noise is.
    begun = tried[tried[1].evidence(tried[0]) > 0]
    for more in dict.fromkeys([(), (t.AHEAD,) * (now[c.LAG] > 0), (c.HOLD,) * wanders]):
        tried.append(refine(replace(tried[-1] if more else begun, free=more), 15, like=now))
    noise = max(now.variance * now.memory, min(one.variance * one.memory for one in tried))
    begun = min(
        tried,
        key=lambda one: one.variance * problem.count / noise + one.oddness + PLAIN * len(one.free),
    )
    return np.asarray(predicted(begun.terms, record, 0.0)[0])


def short_errors(now: Estimate, horizon: int) -> Row:
    """The RMS errors of runs of `horizon` samples, each resumed from as many readings."""
    pieces = [
        replace(piece, u=one.u[:, piece.start :], start=0, rested=False)
        for one in now.problem.records
        for piece in (one.piece(at, at + 2 * horizon) for at in range(0, len(one), 2 * horizon))
        if piece.weight[:horizon].any() and piece.weight[horizon:].any()
    ]
    found = []
    for piece in pieces[:: max(math.ceil(len(pieces) / MOST_RUNS), 1)]:
        misses = (resumed(now, piece, horizon, True) - piece.y)[horizon:]
        found.append(np.sqrt(np.average(misses**2, weights=piece.weight[horizon:])))
    return np.array(found)
