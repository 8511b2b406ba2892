"""Choosing the physical model of a log, and refusing a log that shows none."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from trimtab.errors import Error
from trimtab.fitting import search, signals, starts
from trimtab.fitting import terms as t
from trimtab.fitting.accuracy import centred, free_error
from trimtab.fitting.data import Records
from trimtab.fitting.estimate import ANCHOR, Estimate, paced, refine
from trimtab.plants import physical as c

PLAINEST = ("first-order", "integrating", "second-order")
LINEAR = (*PLAINEST, "output-error", "linear")
CONVINCING = 30.0  # the chi-square by which a model has to beat one that ignores the command


@dataclass(frozen=True)
class Choice:
    best: Estimate
    simplest: Estimate  # the best before any group of terms was added
    horizon: int | None  # samples of each free run, if the rig wanders from a long one


def _spread(records: Records) -> float:
    return float(np.concatenate([one.y[one.weight > 0] for one in records]).std())


def _horizon(now: Estimate) -> int | None:
    b, drag, k, n = now[c.INERTIA], now[c.DRAG], now[c.STIFFNESS], now.problem.longest
    if k < 0:
        return int(min(max((drag + math.sqrt(drag * drag - 4 * b * k)) / -k, 5), max(n / 30, 5)))
    wanders = free_error(now, None) > 0.15 * _spread(now.problem.records)
    return max(n // 30, 5) if wanders and k * n < 10 * drag and n >= 100 else None


def _check_follows(now: Estimate, error: float, stirred: bool) -> None:
    """Drift, or a transient that dies away, can be fitted without any help from the command."""
    problem = now.problem
    if problem.feedback and not stirred and error > 0.7 * _spread(problem.records):
        raise Error(
            "The command only reacts to the output, as under a controller at one setpoint, so the "
            "log shows the controller and not the rig. If the setpoint did move, log it too. If "
            "not, record again while it moves, or in open loop with `trimtab record`."
        )
    records = [
        replace(one, u=np.vstack([0 * one.u[:1] + one.u[0, 0], one.u[1:]]))
        for one in problem.records
    ]
    blind = replace(problem, records=records)
    free = [index for index in now.free if index in starts.LINEAR or index >= t.EXTRAS]
    tried = []
    for start in (starts.blank(blind), replace(now, problem=blind)):
        one = start.having({t.DELAY: 0.0}, [index for index in free if index != t.DELAY])
        tried.append(refine(paced(one, search.fastest_pace(now)), 10))
    if not min(now.evidence(paced(one, search.fastest_pace(now))) for one in tried) > CONVINCING:
        raise Error(
            "The output does not follow the input: the best model predicts it little better than "
            "one that ignores the input. Check the columns. " + signals.WHAT_TO_RECORD
        )


def _linear(records: Records, feedback: float | None, certain: bool) -> Estimate:
    if feedback is None:
        return search.linear(records, (1.0, -1.0), False)
    closed = search.linear(records, (feedback,), True)
    if certain or free_error(closed, _horizon(closed)) < 0.5 * _spread(records):
        return closed
    # A smooth command that is not held between samples shows in the readings early, and so looks
    # like feedback. The inverse of a PID, unlike such a rig, has no inertia.
    other = search.linear(records, (-feedback,), False)
    sound = other[c.INERTIA] > other[c.DRAG] and free_error(other, None) < 0.25 * _spread(records)
    return other if sound and other.variance < closed.variance / 4 else closed


def choose(
    records: Records,
    zero: float,
    feedback: tuple[float | None, bool],
    kind: str | None,
    progress: Callable[[float], None],
) -> Choice:
    """`zero` is the command 0. `feedback` is a controller's sign, and whether a setpoint moved."""
    best = simplest = _linear(records, *feedback)
    progress(0.2)
    if kind in PLAINEST:
        best = search.insisted(best, kind)
    else:
        best = search.enriched(
            best, zero, kind not in LINEAR, lambda part: progress(0.2 + 0.7 * part)
        )
        if best.problem.unstable and best[c.STIFFNESS] >= 0:
            best = refine(
                replace(best, problem=replace(best.problem, unstable=False, anchor=ANCHOR))
            )
        best = search.delayed(search.pruned(best))
    final = centred(best)
    horizon = _horizon(final)
    _check_follows(best, free_error(final, horizon), feedback[1])
    return Choice(final, simplest, horizon)
