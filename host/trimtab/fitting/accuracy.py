"""How far a model's free run will be from fresh data, and whether its log can tell."""

import math
from dataclasses import dataclass, replace

import numpy as np

from trimtab.fitting import data, forecast
from trimtab.fitting import terms as t
from trimtab.fitting.data import FOLDS
from trimtab.fitting.estimate import (
    FASTEST,
    Estimate,
    free_error,
    memory_of,
    paced,
    predicted,
    refine,
)
from trimtab.fitting.resuming import short_errors
from trimtab.loop.rows import Row
from trimtab.plants import physical as c

FACTOR = 2.0  # by which fresh data may differ from an error that the log bounds
TAIL = 0.01  # of the forecast, on either side of the stated range
MARGIN = 1.25  # for what the forecast leaves out: the start of a run, and the scatter of noise
CURVES = 24  # random terms in the test for nonlinearity


@dataclass(frozen=True)
class Accuracy:
    """RMS errors of free runs."""

    measured: float  # on held-out thirds of the log if there were any, or else on all of it
    expected: float  # on fresh data
    low: float  # fresh data will give between these two
    high: float
    varied: bool  # the log has enough moves and levels to stand for others
    held_out: bool

    @classmethod
    def of_folds(
        cls, held: float, whole: float, varied: bool = True, discord: float = 0.0
    ) -> "Accuracy":
        """A fit that errs far more on its held-out third was short of what the last fit has.

        Nets whose `discord` on other commands is more than that have not learned the rig.
        """
        held = max(held, whole)
        expected = max(min(held, 2 * whole), held / 1.5)
        high = FACTOR * (expected if discord < held else 3 * discord)
        return cls(held, expected, expected / FACTOR, high, varied, True)

    @property
    def bounded(self) -> bool:
        """Whether fresh data will be within `FACTOR` of `expected`."""
        return self.varied and self.high <= FACTOR**2 * self.low

    def scaled(self, scale: float, noise: float = 0.0) -> "Accuracy":
        errors = self.measured, self.expected, self.low, self.high
        measured, expected, low, high = (math.hypot(one * scale, noise) for one in errors)
        return Accuracy(measured, expected, low, high, self.varied, self.held_out)


def centred(now: Estimate) -> Estimate:
    """With the hold that suits a long run. An observer hides all but the start of a wrong one."""
    if not now.problem.anchor:
        return now
    loose = replace(now.adrift, free=(c.HOLD,), problem=replace(now.problem, anchor=0.0))
    loose = refine(loose, 6)
    return replace(now, terms=loose.terms) if loose.variance < now.adrift.variance / 2 else now


def held_out(now: Estimate) -> float | None:
    """The error on each third of the log that the rest can stand in for, if there is one."""
    records, squares = now.problem.records, []
    for fitted, held in (data.split(records, fold) for fold in range(FOLDS)):
        if data.travel(fitted) > max(0.4 * data.travel(records), 1.5):
            refitted = refine(replace(now, problem=replace(now.problem, records=fitted)), 6)
            squares.append(free_error(centred(refitted), held) ** 2)
    return math.sqrt(np.mean(squares)) if squares else None


def is_curved(now: Estimate) -> bool:
    """Whether the errors in next readings depend on the rig's state, which drift cannot fake.

    On free-run error alone, a net can win by learning a load's drift by heart.
    """
    now, half, states = paced(now, FASTEST), max(int(now.fast_time / 2), 1), []
    for row, record in zip(now.terms, now.problem.records, strict=True):
        level = predicted(row[None], record, now.pace)[0]
        speed = level - np.pad(level, (half, 0), "edge")[:-half]
        command = record.delayed(0, int(max(now[t.DELAY], 0)) + 1 + half // 2)
        states.append(np.c_[level, speed, command])
    read = np.concatenate([record.weight for record in now.problem.records]) > 0
    state, errors = np.vstack(states)[read], now.errors[read]
    straight = np.c_[
        (state - state.mean(axis=0)) / (state.std(axis=0) + 1e-12), np.ones(len(state))
    ]
    curves = np.tanh(straight @ np.random.default_rng(0).normal(0, 0.8, (4, CURVES)))
    plain, rich = (
        errors - terms @ np.linalg.lstsq(terms, errors)[0]
        for terms in (straight, np.c_[straight, curves])
    )
    chance = CURVES * memory_of(plain) / (len(errors) - CURVES - 4)
    return bool(plain @ plain / (rich @ rich) - 1 > 2.5 * chance)


def measure(now: Estimate, horizon: int | None) -> float:
    """The error on this log, with parts held out where it can spare them."""
    if horizon:
        return math.sqrt(np.mean(short_errors(now, horizon) ** 2))
    return max(free_error(now), held_out(now) or 0.0)


def _likeliest(errors: Row) -> float:
    """The figure that most errors are within `FACTOR` of, or one that does nearly as well."""
    errors, median = np.sort(errors), np.median(errors)
    figures = np.geomspace(median / FACTOR, median * FACTOR, 41)
    near = np.diff(np.searchsorted(errors, np.outer(figures, [1.1 / FACTOR, FACTOR / 1.1])))[:, 0]
    figures = figures[near >= 0.97 * near.max()]
    return float(figures[np.argmin(np.abs(np.log(figures / median)))])


def assess(now: Estimate, horizon: int | None) -> Accuracy:
    """A step or a pulse shows nothing of other commands, so it never bounds the error."""
    records = now.problem.records
    varied = data.travel(records) > 2.2 or data.levels(records) > 2
    varied &= not (now.problem.feedback and data.is_one_move(records))
    if horizon:
        errors, held = short_errors(now, horizon), None
        measured = expected = math.sqrt(np.mean(errors**2))
        low, high = min(np.median(errors), measured) / 1.5, max(errors.max(), 2 * measured)
    else:
        whole, held = free_error(now), held_out(now)
        measured = max(whole, held or 0.0)
        errors = forecast.errors(now)
        # What the model lacks looks like a wild drift, which held-out parts would have shown.
        if held and np.median(errors) > FACTOR**2 * measured:
            errors *= MARGIN * measured / np.median(errors)
        (low, high), expected = np.quantile(errors, [TAIL, 1 - TAIL]), _likeliest(errors)
        low, high = min(low, measured) / MARGIN, max(high * MARGIN, min(measured, 4 * whole))
    if high <= FACTOR**2 * low:
        expected = min(max(expected, high / FACTOR), low * FACTOR)
    return Accuracy(measured, float(expected), float(low), float(high), varied, held is not None)
