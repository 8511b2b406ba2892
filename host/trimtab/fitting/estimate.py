"""Fitting the physical model's terms by the error with which it predicts each next reading.

An observer follows whatever unmeasured load moves the rig, so drift is not taken for dynamics, and
feedback, which answers that load, does not bias the fit. That error says little about where the rig
settles, so the error of a run that is all but free counts too, as a few more readings.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimtab.fitting import terms as t
from trimtab.fitting.data import Records, Stretch, squared_error
from trimtab.fitting.priors import doubts
from trimtab.fitting.signals import roughness
from trimtab.loop.model import MOST_PROMPT
from trimtab.loop.rows import Row
from trimtab.plants import physical as c

STARTS = (t.LEVEL, t.SPEED, t.MASS, t.EARLIER, t.LOAD)
FLOOR = 2e-4  # of half the log's range: errors below this mean nothing
FINEST = 1e-5  # the same, for a sensor that is finer than that
FASTEST = 0.5  # pace of the observer
MOST_KEPT = 0.97  # of its noise, by a smoothed reading from one sample to the next
ANCHOR = 25.0  # independent readings that the error of a long run counts as
SHRINKING = [c.DRAG, c.INERTIA, c.MOST_ACCEL, c.SLOW_TIME, c.FAR_TIME, c.PITCH]  # by a part
STEADY = np.empty(0)  # no drift


@dataclass(frozen=True)
class Problem:
    """A log, with the command's sign turned as `terms` needs."""

    records: Records
    sign: float
    feedback: bool  # the command answers to the readings
    unstable: bool = False  # the rig may fall away by itself
    anchor: float = 0.0  # zero or ANCHOR
    smoothed: bool = False  # each reading keeps a part of the noise of the last
    fastest: float = FASTEST  # pace of any observer

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.records))

    @cached_property
    def answering(self) -> int:
        """The samples from the command's first large move to the end of its log.

        With a longer dead time, a model could ignore that move and blame one before the log.
        """
        moved = (np.abs(one.u[0] - one.u[0, 0]) > np.ptp(one.u[0]) / 4 for one in self.records)
        pairs = zip(self.records, moved, strict=True)
        return max(len(one) - max(int(np.argmax(at)) - one.start, 0) for one, at in pairs)

    @cached_property
    def count(self) -> float:
        return float(sum(record.weight.sum() for record in self.records))

    @cached_property
    def floor(self) -> float:
        """A fine sensor shows a belt's ringing on a travel that is thousands of times as long."""
        known = (np.where(one.weight > 0, one.y, np.nan) for one in self.records)
        return min(max(min(map(roughness, known)), FINEST), FLOOR)

    @cached_property
    def alertness(self) -> float:
        """The fastest pace of use. Any faster, an observer takes coarse counts for motion."""
        changes = sum(np.count_nonzero(np.diff(one.y[one.weight > 0])) for one in self.records)
        return float(min(max(2 * changes, 20) / self.count, self.fastest))

    @cached_property
    def bounds(self) -> tuple[Row, Row]:
        low, high, n = np.full(t.TERMS, -np.inf), np.full(t.TERMS, np.inf), self.longest
        earlier = 4.0 * any(np.ptp(record.u[0]) for record in self.records)
        limits = {
            c.STIFFNESS: (-np.inf if self.unstable else 0.0, np.inf),
            c.DRAG: (1e-4, np.inf),
            c.DRAG_1: (-0.38, 0.38),
            c.DRAG_2: (-0.1, 0.5),
            c.INERTIA: (0.0, np.inf),
            c.INERTIA_1: (-0.38, 0.38),
            c.FRICTION: (0.0, 1.0),
            c.MOST_ACCEL: (1e-12, np.inf),
            c.SLOW_GAIN: (0.0, np.inf),
            c.SLOW_TIME: (2.0, n / 2),
            c.FAR_GAIN: (0.0, np.inf),
            c.FAR_TIME: (2.0, n / 2),
            c.LAG: (0.0, n),
            c.LEAD: (-n / 10, 0.0),
            c.SHARE: (-3.0, 1.5),
            c.PITCH: (min(40 / n, 1.0), 2.5),
            c.DAMPING: (0.003, 0.25),
            # Some loggers write a command beside the first reading that shows it.
            t.DELAY: (0.0 if self.feedback else -1.0, 0.9 * self.answering),
            t.HEAD: (0.0, max(min(record.lead for record in self.records) - 1, 0)),
            t.BEND_2: (-0.45, 0.45),
            t.BEND_3: (-0.3, 0.5),
            t.SQUASH: (0.0, 6.0),
            t.BAND_LOW: (-1.0, 1.0),
            t.BAND_WIDTH: (0.0, 1.2),
            t.KINK: (-0.9, 9.0),
            t.EARLIER: (-earlier, earlier),
        }
        for first in range(t.EXTRAS, t.LEVEL, t.EACH):
            limits |= {first + t.EXTRA_LAG: (0.0, n / 10), first + t.EXTRA_SHIFT: (-n, n / 4)}
            limits[first + t.EXTRA_PROMPT] = (0.0, MOST_PROMPT)
        low[list(limits)], high[list(limits)] = np.transpose(list(limits.values()))
        return low, high


@dataclass(frozen=True)
class Estimate:
    problem: Problem
    terms: Row  # a row for each record; they differ only in how it began
    free: tuple[int, ...]  # the terms that are fitted, beside STARTS
    pace: float  # of the observer
    leash: float = 0.0  # see `terms.run`

    def __getitem__(self, index: int) -> float:
        return float(self.terms[0, index])

    def having(self, values: dict[int, float], free: Sequence[int] | None = None) -> "Estimate":
        terms = self.terms.copy()
        terms[:, list(values)] = list(values.values())
        chosen = self.free if free is None else tuple(dict.fromkeys(i for i in free if i < t.LEVEL))
        return replace(self, terms=np.clip(terms, *self.problem.bounds), free=chosen)

    @cached_property
    def errors(self) -> Row:
        return _all_errors([self]).ravel()

    @cached_property
    def oddness(self) -> float:
        """How unlikely these terms were before the log was seen, as a chi-square."""
        pairs = enumerate(zip(self.terms, self.problem.records, strict=True))
        return sum(float(np.sum(doubts(row[None], one, not i) ** 2)) for i, (row, one) in pairs)

    @cached_property
    def variance(self) -> float:
        mean = float(self.errors @ self.errors) / self.problem.count + self.problem.floor**2
        return mean if mean < 1e6 else 1e6

    @cached_property
    def adrift(self) -> "Estimate":
        """The same model, in a run that hardly heeds the readings."""
        return replace(self, pace=0.0, leash=min(8 / self.problem.longest, 0.1))

    @cached_property
    def surprise(self) -> float:
        """The part of the chi-square that does not come from predicting the next reading."""
        anchor = self.problem.anchor
        return self.oddness + (anchor and anchor * math.log(self.adrift.variance))

    @cached_property
    def memory(self) -> float:
        return memory_of(self.errors)

    @property
    def sudden(self) -> bool:
        """Whether the command had just changed when a record began."""
        return bool(np.abs(self.terms[:, t.EARLIER]).max() > 0.1)

    @property
    def integrates(self) -> bool:
        """Whether the rig would take most of the log to settle, if it ever did."""
        return self[c.STIFFNESS] * self.problem.longest < 2 * self[c.DRAG]

    @property
    def fast_time(self) -> float:
        """The samples that a command takes to get the reading moving."""
        rate = self[c.DRAG] + math.sqrt(self[c.INERTIA] * abs(self[c.STIFFNESS]))
        inertial = min(self[c.INERTIA] / rate, self.problem.longest / 10)
        return 1 + max(self[t.DELAY], 0.0) + self[c.LAG] + inertial

    @property
    def fall_time(self) -> float:
        """The samples in which an unstable rig's fall grows by a factor of e."""
        b, drag, k = self[c.INERTIA], self[c.DRAG], self[c.STIFFNESS]
        return (drag + math.sqrt(drag * drag - 4 * b * k)) / (-2 * k)

    def evidence(self, other: "Estimate") -> float:
        """The chi-square by which the log prefers this estimate to `other`."""
        independent = self.problem.count / min(self, other, key=lambda one: one.variance).memory
        ratio = math.log(other.variance / self.variance)
        return independent * ratio + other.surprise - self.surprise


def memory_of(errors: Row) -> float:
    """How many successive errors count as one, because they are alike."""
    size = len(errors)
    alike = np.fft.irfft(np.abs(np.fft.rfft(errors, 1 << (2 * size).bit_length())) ** 2)
    alike = alike[1 : size // 20 + 2] / (alike[0] + 1e-300)
    total = 1 + 2 * alike[: np.argmax(np.r_[alike, 0] < 0.05)].sum()
    return float(min(total, max(1, size / 20))) if np.isfinite(total) else 1.0


def predicted(
    terms: Row, record: Stretch, pace: ArrayLike, leash: ArrayLike = 0.0, drift: Row = STEADY
) -> Row:
    """A run for each row of `terms`, all under one observer or each under its own."""
    out, observers = np.empty((len(terms), len(record))), np.empty((2, len(terms)))
    observers[0], observers[1] = pace, leash
    seen = record.weight if record.seen is None else record.seen
    t.run(terms, record.u, record.y, seen, record.start, record.lead, observers, drift, out)
    return out


def free_error(now: Estimate, scored: Records | None = None) -> float:
    """The RMS error of one free run over each record."""
    scored = scored or now.problem.records
    runs = [predicted(row[None], one, 0.0)[0] for row, one in zip(now.terms, scored, strict=True)]
    total, count = squared_error(scored, runs), sum(one.weight.sum() for one in scored)
    error = math.sqrt(total / max(count, 1))
    return error if error < 1e3 else 1e3


def _errors(terms: Row, record: Stretch, pace: ArrayLike, leash: ArrayLike, smoothed: bool) -> Row:
    """If the readings are `smoothed`, only what is new in each error counts, but for a long run.

    An observer could follow such noise only by going so fast that it hid the rig as well.
    """
    out = predicted(terms, record, pace, leash)
    out -= record.y
    out *= record.weight
    if smoothed:
        kept = np.vecdot(out[:, 1:], out[:, :-1]) / (np.vecdot(out, out) + 1e-300)
        kept = np.clip(kept, 0.0, MOST_KEPT) * np.equal(leash, 0)
        out[:, 1:] -= kept[:, None] * out[:, :-1]
        out *= record.weight
    return out


def _all_errors(estimates: list[Estimate]) -> Row:
    """A row over all the records, for each of several estimates of one problem."""
    terms = np.stack([one.terms for one in estimates], axis=1)
    paces, leashes = [one.pace for one in estimates], [one.leash for one in estimates]
    problem = estimates[0].problem
    pairs = zip(terms, problem.records, strict=True)
    return np.hstack([_errors(*pair, paces, leashes, problem.smoothed) for pair in pairs])


def _run_together(estimates: list[Estimate]) -> list[Estimate]:
    """The same estimates of one problem, with their `errors` worked out side by side."""
    for one, errors in zip(estimates, _all_errors(estimates), strict=True):
        vars(one)["errors"] = errors
    return estimates


def nudged(terms: Row, free: Sequence[int]) -> tuple[Row, Row]:
    """The terms, and then with each free one and each start moved a little; and by how much."""
    sizes = np.ones(t.TERMS)
    sizes[[c.MOST_ACCEL, c.PITCH]] = 0.0
    sizes[c.INERTIA], sizes[t.SPEED] = terms[c.DRAG], 1 / (1 + terms[c.DRAG])
    moved = np.array([*free, *STARTS])
    steps, trials = 1e-6 * (np.abs(terms) + sizes)[moved], np.tile(terms, (len(moved) + 1, 1))
    trials[np.arange(len(moved)) + 1, moved] += steps
    return trials, steps


def _idle(terms: Row, record: Stretch) -> list[int]:
    """Those of STARTS that have no effect on this run."""
    massless = not (terms[c.SLOW_GAIN] or terms[c.FAR_GAIN])
    return [t.MASS] * massless + [t.EARLIER] * bool(record.start > terms[t.DELAY] + 2)


def normal_equations(now: Estimate, noise: float) -> tuple[Row, Row]:
    """JᵀJ and Jᵀe over the free terms, and then each record's start."""
    problem, shared = now.problem, len(now.free)
    gram = np.zeros((shared + len(STARTS) * len(problem.records),) * 2)
    slope, watchers = np.zeros(len(gram)), [(now.pace, now.leash, noise)]
    if problem.anchor:
        wandering = now.adrift.variance * problem.count / problem.anchor
        watchers.append((0.0, now.adrift.leash, wandering))
    paces, leashes, variances = np.transpose(watchers)

    def add(rows: Row, variance: float, steps: Row, places: NDArray[np.int64]) -> None:
        rows[1:] -= rows[0]
        products = (rows @ rows.T)[1:] / steps[:, None] / variance
        gram[places[:, None], places] += products[:, 1:] / steps
        slope[places] += products[:, 0]

    for index, (row, record) in enumerate(zip(now.terms, problem.records, strict=True)):
        (trials, steps), idle = nudged(row, now.free), _idle(row, record)
        places = np.r_[:shared, shared + len(STARTS) * index + np.arange(len(STARTS))]
        add(doubts(trials, record, not index), 1.0, steps, places)
        felt = np.array([term not in idle for term in (*now.free, *STARTS)])
        trials = trials[np.r_[True, felt]]
        every = np.tile(trials, (len(watchers), 1))
        observers = paces.repeat(len(trials)), leashes.repeat(len(trials))
        errors = _errors(every, record, *observers, problem.smoothed)
        for rows, variance in zip(np.split(errors, len(watchers)), variances, strict=True):
            add(rows, variance, steps[felt], places[felt])
    return gram, slope


def covariance(now: Estimate, noise: float) -> tuple[Row, float]:
    """Of the terms in `normal_equations`, and minus the logarithm of its determinant."""
    gram = np.nan_to_num(normal_equations(now, noise)[0])
    norms = np.sqrt(np.diag(gram)) + 1e-150
    scaled = gram / norms / norms[:, None] + 1e-10 * np.eye(len(gram))
    sharpness = np.linalg.slogdet(scaled)[1] + 2 * np.log(norms[norms > 1e-100]).sum()
    return np.linalg.inv(scaled) / norms / norms[:, None], float(sharpness)


def refine(now: Estimate, steps: int = 20, like: Estimate | None = None) -> Estimate:
    """The nearest minimum, by Levenberg-Marquardt within bounds. `like` gives the noise's size."""
    free, count = list(now.free), len(now.terms)
    damping, slow = 1e-4, 0

    def flat(terms: Row) -> Row:
        return np.concatenate([terms[0, free], terms[:, STARTS].ravel()])

    def cost(one: Estimate) -> float:
        return one.variance * one.problem.count / noise + one.surprise

    memory = (like or now).memory
    for _ in range(steps):
        noise = (like or now).variance * memory
        gram, slope = normal_equations(now, noise)
        if not np.isfinite(gram).all():
            break
        low, high = (np.tile(bound, (count, 1)) for bound in now.problem.bounds)
        low[:, SHRINKING] = np.maximum(low[:, SHRINKING], now.terms[:, SHRINKING] / 8)
        values, least, most = flat(now.terms), flat(low), flat(high)
        for _ in range(8):
            moved = values + _bounded(gram, slope, damping, least - values, most - values)
            terms = now.terms.copy()
            terms[:, free], terms[:, STARTS] = (
                moved[: len(free)],
                moved[len(free) :].reshape(count, -1),
            )
            trial = replace(now, terms=terms)
            if now.problem.anchor:
                _run_together([trial, trial.adrift])
            gain = cost(now) - cost(trial)
            if gain > 0:
                break
            damping *= 8
        else:
            break
        now, damping = trial, max(damping / 8, 1e-10)
        slow = slow + 1 if gain < 0.1 + 2e-4 * now.problem.count / memory * (like is None) else 0
        if slow == 2:
            break
    return now


def _bounded(gram: Row, slope: Row, damping: float, least: Row, most: Row) -> Row:
    """The damped step. A term that meets a bound stops there, and the others make up for it."""
    norms = np.sqrt(np.diag(gram)) + 1e-150
    scaled = gram / norms / norms[:, None] + damping * np.eye(len(gram))
    step, loose = np.zeros(len(gram)), norms > 1e-12
    for _ in range(4):
        step[loose] = 0.0
        right = (slope / norms + scaled @ (step * norms))[loose]
        step[loose] = -np.linalg.solve(scaled[loose][:, loose], right) / norms[loose]
        past = (step < least) | (step > most)
        step, loose = np.clip(step, least, most), loose & ~past
        if not past.any():
            break
    return step


def paced(now: Estimate, fastest: float) -> Estimate:
    """With the slowest observer that predicts about as well as any up to `fastest`."""
    slowest, fastest = 0.1 / now.problem.longest, min(fastest, FASTEST)
    paces = np.geomspace(slowest, fastest, 2 + int(math.log2(fastest / slowest)))
    trials = _run_together([replace(now, pace=float(pace)) for pace in paces])
    least = min(one.variance for one in trials)
    return next(one for one in trials if one.variance <= least * (1 + 2 / now.problem.count))
