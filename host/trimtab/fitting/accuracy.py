"""How far a model's free run will be from fresh data, and whether its log can tell."""

import math
from dataclasses import dataclass, replace

import numpy as np

from trimtab.fitting import data, search
from trimtab.fitting.data import FOLDS, Records
from trimtab.fitting.estimate import Estimate, covariance, nudged, predicted, refine
from trimtab.loop.rows import Row
from trimtab.plants import physical as c

PROBE = (0.2, -0.6, 0.9, -0.2, -0.9, 0.6, 0.0, -0.4)  # fresh commands, over the logged range
WIDE = 4.0  # no figure is within a factor of two of both ends of a wider span
DRIFTING = 5.0  # times in a log that an observer renews its load, if there is drift to follow


@dataclass(frozen=True)
class Accuracy:
    """RMS errors of free runs."""

    measured: float  # on held-out thirds of the log if there were any, or else on all of it
    expected: float  # on fresh data
    held_out: bool
    bounded: bool  # if not, `expected` is only a guess

    @classmethod
    def of_folds(cls, held: float, whole: float, bounded: bool = True) -> "Accuracy":
        """A fit that errs far more on its held-out third was short of what the last fit has."""
        held = max(held, whole)
        return cls(held, max(min(held, 2 * whole), held / 1.5), True, bounded)

    def scaled(self, scale: float, noise: float = 0.0) -> "Accuracy":
        measured, expected = (math.hypot(e * scale, noise) for e in (self.measured, self.expected))
        return replace(self, measured=measured, expected=expected)


def free_error(now: Estimate, horizon: int | None, scored: Records | None = None) -> float:
    """The RMS error of one free run over each record, or of short ones between readings."""
    total = count = 0.0
    pace = max(now.pace, min(3 / horizon, 0.2) * (now[c.STIFFNESS] >= 0)) if horizon else 0.0
    for row, record, part in zip(
        now.terms, now.problem.records, scored or now.problem.records, strict=True
    ):
        for phase in (0, 1) if horizon else (0,):
            blind = np.arange(len(record)) // (horizon or len(record)) % 2 == phase
            watched = replace(record, seen=(part.weight + record.weight > 0) * 1.0 * ~blind)
            misses = (predicted(row[None], watched, pace)[0] - record.y)[blind]
            total += float(part.weight[blind] @ misses**2)
            count += float(part.weight[blind].sum())
    error = math.sqrt(total / max(count, 1))
    return error if error < 1e3 else 1e3


def centred(now: Estimate) -> Estimate:
    """With the hold that suits a long run. An observer hides all but the start of a wrong one."""
    if not now.problem.anchor:
        return now
    loose = replace(now.adrift, free=(c.HOLD,), problem=replace(now.problem, anchor=0.0))
    loose = refine(loose, 6)
    return replace(now, terms=loose.terms) if loose.variance < now.adrift.variance / 2 else now


def held_out(now: Estimate, horizon: int | None) -> float | None:
    """The error on each third of the log that the rest can stand in for, if there is one."""
    records, squares = now.problem.records, []
    for fitted, held in (data.split(records, fold) for fold in range(FOLDS)):
        if data.travel(fitted) > max(0.4 * data.travel(records), 1.5):
            refitted = refine(replace(now, problem=replace(now.problem, records=fitted)), 6)
            squares.append(free_error(centred(refitted), horizon, held) ** 2)
    return math.sqrt(np.mean(squares)) if squares else None


def _slopes(now: Estimate) -> Row:
    """Of free runs on the first record's commands and on fresh ones, against each fitted term."""
    record = now.problem.records[0]
    probe = np.array([record.delayed(index, 0) for index in range(len(record.u))])
    lead = len(record) // 20
    probe[0, lead:] = np.repeat(PROBE, len(record) // len(PROBE) + 1)[: len(record) - lead]
    trials, steps = nudged(now.terms[0], now.free)
    runs = np.hstack(
        [predicted(trials, one, 0.0) for one in (record, replace(record, u=probe, start=0))]
    )
    return np.asarray((runs[1:] - runs[0]) / steps[:, None])


def _most(now: Estimate, whole: float) -> float:
    """The error of models two standard deviations away, which the log cannot rule out.

    A fit can pass drift off as dynamics, and how much drift there was is itself unknown. So this
    is a mean over the observer's pace, with each weighed by how well it explains the log.
    """
    slopes, memory = _slopes(now), now.memory
    products, own = slopes @ slopes.T / len(now.problem.records[0]), slice(len(slopes))
    one, against, errors = replace(now, problem=replace(now.problem, anchor=0.0)), [], []
    for pace in np.geomspace(0.5 / now.problem.longest, max(search.fastest_pace(now), now.pace), 8):
        one = refine(replace(one, pace=min(float(pace), 0.5)), 3)
        spread, sharpness = covariance(one, one.variance * memory)
        against.append(
            one.problem.count / memory * math.log(one.variance) + one.oddness + sharpness
        )
        errors.append(whole**2 + 4 * abs(np.sum(spread[own, own] * products)))
    weights = np.exp((min(against) - np.array(against)) / 2)
    most = math.exp(np.average(np.log(errors), weights=weights) / 2)
    return most if most < 1 else 1.0


def assess(now: Estimate, horizon: int | None) -> Accuracy:
    """A step or a pulse shows nothing of other commands, so it never bounds the error."""
    whole, held = free_error(now, horizon), held_out(now, horizon)
    most = max(whole if horizon else _most(now, whole), whole)
    found = Accuracy(whole, math.sqrt(whole * most), False, False)
    found = found if held is None else Accuracy.of_folds(held, whole)
    varied = data.travel(now.problem.records) > 2.2 or data.levels(now.problem.records) > 2
    varied &= not (now.problem.feedback and data.is_one_move(now.problem.records))
    steady = found.held_out and most > WIDE**2 * whole  # drift like that would have shown
    settled = found.measured < WIDE**2 * whole  # or the fit hangs on one third of the log
    bounded = varied and settled and (steady or most < WIDE * found.measured)
    # The next log's drift may be wider than this one's.
    if bounded and found.held_out and now.pace * now.problem.longest > DRIFTING:
        found = replace(found, expected=math.sqrt(found.expected * max(found.expected, most)))
    return replace(found, bounded=bounded)
