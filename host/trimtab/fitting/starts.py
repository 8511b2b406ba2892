"""First guesses at the physical model, from regressions on smoothed signals."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dtbtrs

from trimtab.fitting import terms as t
from trimtab.fitting.data import Stretch
from trimtab.fitting.estimate import Estimate, Problem
from trimtab.fitting.priors import OUTSIDE
from trimtab.fitting.signals import roughness
from trimtab.loop.rows import Row
from trimtab.plants import physical as c

LINEAR = (c.HOLD, c.STIFFNESS, c.DRAG, c.INERTIA, c.LAG, t.DELAY)


def _smoothed(rows: Row, time: float) -> Row:
    """Each row through three lags, from zero."""
    band = np.tile([1 + time, -time], (rows.shape[1], 1)).T
    for _ in range(3):
        rows = dtbtrs(band, rows.T, uplo="L")[0].T
    return rows


def _bridged(record: Stretch) -> Row:
    known = np.flatnonzero(record.weight)
    return np.asarray(np.interp(np.arange(len(record)), known, record.y[known]))


def _regression(problem: Problem, time: float, delays: Row) -> tuple[Row, Row]:
    """For each delay, the terms in 1, y, y′, y″ and the extras, and what they leave over."""
    givens, wanted = [], []
    for record in problem.records:
        y, kick = _bridged(record), np.zeros((1, len(record)))
        kick[0, 0] = 1.0
        extras = [record.delayed(i, 0) for i in range(1, len(record.u))]
        commands = [record.delayed(0, int(delay)) for delay in delays]
        rows = np.array([y, *extras, *commands])
        rows = _smoothed(rows - rows[:, :1], time) + rows[:, :1]
        y, speed = rows[0], np.gradient(rows[0])
        bend = np.r_[0, np.diff(y, 2), 0]
        rows[1:, 1:] = (rows[1:, 1:] + rows[1:, :-1]) / 2  # a command acts after its sample
        both = np.vstack([np.ones(len(y)), y, speed, bend, rows[1:]])
        if not record.rested:  # how the run began dies away with the lags, and is left out
            ticks = np.arange(len(y)) / (1 + time)
            fading = np.linalg.qr((np.exp(-np.minimum(ticks, 99)) * ticks ** np.c_[0:3]).T)[0]
            both -= both @ fading @ fading.T
        givens.append(both[: 4 + len(extras), 1:-1])
        wanted.append(both[4 + len(extras) :, 1:-1])
    given, target = np.hstack(givens).T, np.hstack(wanted).T
    norms = np.linalg.norm(given, axis=0) + 1e-30
    found = np.linalg.pinv(given / norms) @ target / norms[:, None]
    return found.T, np.var(target - given @ found, axis=0) / (np.var(target, axis=0) + 1e-12)


def blank(problem: Problem) -> Estimate:
    """A lag of a tenth of the log, with every further term switched off."""
    terms = np.zeros((len(problem.records), t.TERMS))
    terms[:, t.LEVEL] = [_bridged(record)[:3].mean() for record in problem.records]
    n, extras = problem.longest, len(problem.records[0].u) - 1
    usual = {c.STIFFNESS: 1.0, c.DRAG: n / 10, c.MOST_ACCEL: c.UNLIMITED, c.REACH: OUTSIDE}
    usual |= {c.HOLD: problem.records[0].u[0, 0] - terms[0, t.LEVEL], c.SLOW_TIME: n / 20}
    usual[c.FAR_TIME] = n / 5
    gains = [t.EXTRAS + t.EACH * i + t.GAIN for i in range(extras)]
    return Estimate(problem, terms, (), 10 / n).having(usual, [*LINEAR, *gains])


def guesses(problem: Problem) -> Iterator[Estimate]:
    """Models with the problem's sign, at several speeds and each one's likeliest dead times."""
    n, empty = problem.longest, blank(problem)
    yield empty
    delays = np.unique(np.rint(np.r_[0, np.geomspace(1, n / 3, 70)]))
    for time in np.geomspace(0.7, max(n / 25, 2), 5):
        found, left = _regression(problem, time, delays)
        rising = found[:, 2] + found[:, 3] / time > 0
        ranked = [i for i in np.argsort(left) if rising[i]]
        for index in dict.fromkeys(ranked[:1] + [0] * bool(rising[0])):
            hold, stiffness, drag, inertia, *gains = found[index]
            if stiffness < 0 and not problem.feedback:
                stiffness = 0.0
            drag = max(drag, 0.1 * math.sqrt(abs(stiffness * inertia)), 0.3 * stiffness)
            inertia, delay = max(inertia, 0.3 * drag), delays[index]
            lag = min(delay / 3, inertia / (drag + 1e-9) / 2)
            values = [hold, stiffness, drag, inertia, lag, delay - lag, *gains]
            guess = empty.having(dict(zip(empty.free, values, strict=True)))
            yield guess
            if not all(record.rested for record in problem.records):
                yield _moving(guess)
    yield from _from_onset(empty)


def _from_onset(empty: Estimate) -> Iterator[Estimate]:
    """With the dead time after which a reading that began still first moved.

    The regression can miss it if commands repeat, or if the first one was itself a change.
    """
    record = empty.problem.records[0]
    y = _bridged(record)
    onset = int(np.argmax(np.abs(y - np.median(y[:5])) > max(0.04, 5 * roughness(y))))
    moved = np.flatnonzero(np.diff(record.u[0]))
    if (
        record.start
        or not len(moved)
        or not max(5, moved[0]) < onset < min(0.9 * len(y), len(y) - 8)
    ):
        return
    if np.all(moved < onset):  # a regression learns nothing from a command that no longer moves
        late, rest = onset - moved[0] - 1, len(y) - onset
        plain = {t.DELAY: late - rest / 20, c.DRAG: rest / 2, c.INERTIA: rest**2 / 100}
        yield empty.having(plain)
    later = replace(empty.problem, records=[record.piece(onset, len(y))])
    for latest in (onset, onset - moved[0] - 1):
        delays = np.unique(np.rint(latest * np.linspace(0.7, 1, 16)))
        found, left = _regression(later, 1 + onset / 20, delays)
        best = np.argmin(np.where(found[:, 2] > 0, left, np.inf))
        hold, stiffness, drag, inertia, *gains = found[best]
        values = [hold, stiffness, drag, max(inertia, 0.3 * drag), 0.0, delays[best], *gains]
        earlier = (hold + max(stiffness, 0) * y[0] - record.u[0, 0]) * (latest == onset)
        if drag > 0:
            yield empty.having(dict(zip(empty.free, values, strict=True)) | {t.EARLIER: earlier})


def _moving(guess: Estimate) -> Estimate:
    """With each run under way at the speed of its first readings, unless it began at rest."""
    terms = guess.terms.copy()
    for row, record in zip(terms, guess.problem.records, strict=True):
        first = _bridged(record)[: max(5, int(guess.fast_time / 2))]
        if not record.rested:
            row[t.SPEED], row[t.LEVEL] = np.polyfit(np.arange(len(first)), first, 1)
    return replace(guess, terms=terms)
