"""The simplest physical model that the log supports: a linear one, then a group of terms a time.

A group joins while it removes WORTH of the error that is not noise, and more than chance could. A
motor's friction has to remove only a tenth, and friction on any other rig 60%. An extra input gets
every term that the log shows at all. Terms that a chip does not model must beat the others by far,
and a second slow mass must remove nearly all the error of a long run.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trimtab.fitting import data, signals, starts
from trimtab.fitting import terms as t
from trimtab.fitting.additions import groups, input_groups, is_motor
from trimtab.fitting.data import Records
from trimtab.fitting.estimate import ANCHOR, Estimate, Problem, free_error, paced, refine
from trimtab.plants import physical as c

WORTH = 0.25  # of the error that is not noise: what a group of terms has to remove
PLAIN = 10.0  # the chi-square that shows one more term to be real
MOST_GROUPS = 8
HEAVY = 8000  # samples of all inputs, beyond which the weaker groups drop out after two steps
LONG = 4500  # samples, beyond which first guesses are tried on a part of the log
A_RUN = 500  # samples that cost as much as one more run does
FOREIGN = {c.LEAD, c.SHARE, c.WAVE, c.FAR_GAIN}  # terms that a chip's model does not have


def _turned(records: Records, sign: float) -> Records:
    if sign > 0:
        return records
    signs = np.r_[sign, np.ones(len(records[0].u) - 1)][:, None]
    return [replace(record, u=record.u * signs) for record in records]


def fastest_pace(now: Estimate) -> float:
    """The fit should be right near the crossover, so the observer is kept below that.

    Feedback biases a fit whose errors are not white, so there it is as fast as it can be.
    """
    prompt = 1 + max(now[t.DELAY], 0.0) + now[c.LAG]
    pace = max(2 / (3 * prompt + now.fast_time), 100 / now.problem.longest)
    return min(math.inf if now.problem.feedback else pace, now.problem.alertness)


def settled(now: Estimate) -> Estimate:
    """With its terms and its observer fitted to each other."""
    for _ in range(3):
        before = now.pace
        now = refine(paced(now, fastest_pace(now)), 25)
        if 0.6 < now.pace / before < 1.6:
            break
    return now


def _opening(problem: Problem) -> Problem:
    """The first third of a long log, if that has moves enough to try many guesses on."""
    records = [one.piece(0, len(one) // 3) for one in problem.records]
    if problem.count < LONG or not all(one.weight.any() for one in records):
        return problem
    rich = data.travel(records) > 4 and data.moves(records) > 4
    spans = data.spread(records) > 0.7 * data.spread(problem.records)
    return replace(problem, records=records) if rich and spans else problem


def _searched(guesses: list[Estimate], fastest: float, whole: dict[float, Problem]) -> Estimate:
    found = [refine(paced(one, fastest), 3) for one in guesses]
    for keep, steps in ((5, 8), (2, 20)):
        found = sorted((paced(one, fastest) for one in found), key=_rank)
        found = [refine(one, steps) for one in found[:keep]]
    return min((replace(one, problem=whole[one.problem.sign]) for one in found), key=_rank)


def _quick_and_slow(now: Estimate) -> tuple[float, float]:
    """The times in which the rig itself and then its sensor answer, each times the same pull."""
    pull = now[c.STIFFNESS] + now[c.SLOW_GAIN]
    return now[c.DRAG] + math.sqrt(now[c.INERTIA] * abs(pull)), pull * now[c.LAG]


def _is_dazzled(fast: Estimate, slow: Estimate) -> bool:
    """Whether a fast observer follows the sensor's pattern, such as coarse counts behind a filter.

    Its model then all but drops the command, or rings with the counts, and fails in a long run.
    """
    plain, theirs, (rig, sensor) = free_error(slow), free_error(fast), _quick_and_slow(fast)
    feeble = fast[c.STIFFNESS] > max(3 * slow[c.STIFFNESS], 2.0) and 8 * plain < min(theirs, 1.5)
    rings = 10 * rig < sensor
    return feeble or (rings and plain < min(theirs / 1.05, 3 * math.sqrt(slow.variance)))


def linear(records: Records, signs: tuple[float, ...], feedback: bool) -> Estimate:
    """The best linear model in which the command acts with one of these signs."""
    # An observer hides a wrong start, so a long run has to judge a log that began on the move.
    anchor = ANCHOR * (not feedback and not all(record.rested for record in records))
    smoothed = feedback and signals.is_smoothed(records[0].y[records[0].weight > 0])
    whole = {
        one: Problem(_turned(records, one), one, feedback, feedback, anchor, smoothed)
        for one in signs
    }
    guesses = [one for problem in whole.values() for one in starts.guesses(_opening(problem))]
    slow = (20 if feedback else 100) / max(map(len, records))
    best = _searched(guesses, slow, whole)
    if feedback:  # a fast observer is free of bias, but can make up for a wrong model
        fast = settled(best), _searched(guesses, best.problem.alertness, whole)
        if any(_is_dazzled(one, best) for one in fast):
            best = settled(replace(best, problem=replace(best.problem, fastest=2 * slow)))
        else:
            best = min(fast, key=_rank)
    best = settled(min(best, refine(_later(best), 20), key=_rank))
    best = _headed(best)
    stable = _stable(best)
    if best[c.STIFFNESS] < 0:
        stable = settled(stable)
        if _falls(best, stable, PLAIN / 2):
            return _ordered(best)
    return _ordered(anchored(stable))


def _headed(now: Estimate) -> Estimate:
    """With a start from cold as far before the log as the later readings show.

    A log that misses the first seconds would otherwise show a rig without its lags.
    """
    if not (most := now.problem.bounds[1][t.HEAD]):
        return now
    free, tried = [*now.free, t.HEAD], []
    for head in (0.0, most / 30, most / 8, most / 2):
        lags = {t.DELAY: now[t.DELAY] + head / 2, c.LAG: now[c.LAG] + head / 2}
        tried.append(refine(now.having(lags | {t.HEAD: head}, free), 8))
    return settled(min(tried, key=lambda one: _rank(one, now.memory)))


def _stable(now: Estimate) -> Estimate:
    return replace(now, problem=replace(now.problem, unstable=False)).having({})


def _falls(unstable: Estimate, stable: Estimate, least: float) -> bool:
    """Whether the log shows a rig that falls away by itself, and not a load that drifts.

    An observer hides most of a fall. But no drift mimics one that is far quicker than the log, so
    that needs only the `least` evidence.
    """
    if not unstable[c.STIFFNESS] < 0:
        return False
    shown = unstable.evidence(stable)
    plainly = shown > 3 * PLAIN and unstable.variance < 0.9 * stable.variance
    return plainly or (shown > least and unstable.fall_time < unstable.problem.longest / 30)


def confirmed(now: Estimate) -> Estimate:
    """Unstable only if the whole model shows it, since a curve can hide that from a linear one."""
    if not now.problem.unstable:
        return now
    stable = _stable(now)
    return now if _falls(now, settled(stable), 3 * PLAIN) else anchored(stable)


def anchored(now: Estimate) -> Estimate:
    """Fitted to a long run as well, unless a load rules that run.

    A controller cancels such a load, and the long run would then have the command do nothing.
    """
    both = settled(replace(now, problem=replace(now.problem, anchor=ANCHOR)))
    ruled = both[c.DRAG] > 3 * (now[c.DRAG] + now[c.STIFFNESS] * now.fast_time)
    return now if ruled and now.problem.feedback else both


def _later(now: Estimate) -> Estimate:
    """With dead time for most of the quick lags, from rest under an earlier command.

    Many logs begin just as the command changes, and with no dead time nothing leads a fit there.
    """
    quick = {t.DELAY: 0.9 * now.fast_time, c.LAG: 0.0, c.INERTIA: now[c.INERTIA] / 8}
    later = now.having(quick | {t.SPEED: 0.0})
    for row, record in zip(later.terms, now.problem.records, strict=True):
        held = row[c.HOLD] + row[c.STIFFNESS] * row[t.LEVEL]
        row[t.EARLIER] = np.clip(held - record.u[0, 0], -4, 4)
    return later


def _rank(one: Estimate, memory: float = 1.0) -> float:
    return one.problem.count / memory * math.log(one.variance) + one.surprise


def _ordered(now: Estimate) -> Estimate:
    """With the quickest pole as the sensor's lag, unless the log speaks against that."""
    swapped = c.reordered(now[c.INERTIA], now[c.DRAG], now[c.STIFFNESS], now[c.LAG])
    quick, slow = _quick_and_slow(now)
    if quick < slow and (now[c.SLOW_GAIN] or not swapped):  # only a refit can swap these
        swapped = quick * now[c.LAG] / 2, slow, quick / (now[c.STIFFNESS] + now[c.SLOW_GAIN]) / 2
    if not swapped:
        return now
    other = refine(now.having(dict(zip((c.INERTIA, c.DRAG, c.LAG), swapped, strict=True))), 15)
    # No sensor is this much slower than its rig. Such a lag only lets the rig pass for noise.
    absurd = 10 * quick < slow and other.variance < 1.25 * now.variance
    return other if absurd or now.evidence(other) < PLAIN else now


def _worth(richer: Estimate, now: Estimate, zero: float) -> float:
    """Every motor has friction, but on a heater it would only mimic a fan or a slow mass.

    What a chip can neither model nor learn has to do far better than the rest.
    """
    added = set(richer.free) - set(now.free)
    if c.FRICTION in added and is_motor(now, zero):
        return WORTH / 2.4
    return 2.4 * WORTH if added & {c.FRICTION, c.LEAD, c.SHARE} else WORTH


def _is_hidden(richer: Estimate, now: Estimate, prompt: float) -> bool:
    """Whether the new terms are a slow mass or a curved hold, which a quick observer hides.

    A load is unlikely to mimic them closely in a long run, or fairly in the next readings as well.
    """
    new, left = set(richer.free) - set(now.free), richer.adrift.variance / now.adrift.variance
    massive = c.SLOW_GAIN in new or abs(richer[t.MASS] - now[t.MASS]) > 0.1
    twice = left < 0.25 and prompt > 2 * PLAIN
    return (massive and left < 0.1) or (twice and (massive or c.HOLD_2 in new))


def _gain(richer: Estimate, now: Estimate) -> float:
    """The part of the error, noise aside, that the new terms remove; zero if it may be chance."""
    added = max(len(richer.free) - len(now.free), 1)
    prompt = richer.evidence(now) - now.surprise + richer.surprise  # from next readings alone
    if richer[c.FAR_GAIN] and not now[c.FAR_GAIN]:  # it shows in a long run, as drift does
        return float(prompt > 0 and richer.adrift.variance < now.adrift.variance / 50)
    if not (richer.evidence(now) > PLAIN + 4 * added and prompt > 4 + 2 * added):
        return 0.0
    steady = now.problem.feedback and now.adrift.variance < 10 * now.variance
    if steady and richer.adrift.variance > 1.3 * now.adrift.variance:
        return 0.0  # with no drift to blame, no real term spoils a long run
    # Under feedback a term can also mimic the load, so it has to remove some of the noise's size.
    noise = min(signals.roughness(richer.errors) ** 2, richer.variance)
    noise *= 0.85 if now.problem.feedback else 0.95
    anchored = now.problem.anchor and (_is_hidden(richer, now, prompt) or not now.problem.feedback)
    pairs = [(now, richer), (now.adrift, richer.adrift)][: 2 if anchored else 1]
    left = [(new.variance - noise) / (old.variance - noise) for old, new in pairs]
    both = float(np.prod(np.abs(left))) ** (1 / len(left))
    return float((1 - min(both, left[0] if left[-1] < 1.3 else 1.0)) / added**0.25)


def _afresh(now: Estimate) -> Estimate:
    """With the lags searched for again, since a linear model takes a dead band for dead time."""
    records = [
        replace(one, u=np.vstack([t.effect(now.terms[0], one.u[0]), one.u[1:]]))
        for one in now.problem.records
    ]
    guesses = starts.guesses(replace(now.problem, records=records))
    tried = [refine(now.having({i: one[i] for i in starts.LINEAR}), 4) for one in guesses]
    return min(now, refine(min(tried, key=_rank), 20), key=_rank)


def enriched(
    now: Estimate, zero: float, curves: bool, progress: Callable[[float], None]
) -> Estimate:
    """The model with each group of terms that earns its place. `zero` is the command 0."""
    records = now.problem.records
    heavy = now.problem.count * len(records[0].u) + A_RUN * (len(records) - 1) > HEAVY
    steps = 2 if heavy else 5
    for turn in range(MOST_GROUPS):
        if now.memory < 1.1 and now.pace * now.problem.longest < 1:
            break  # only noise is left

        def rank(one: Estimate, memory: float = now.memory) -> float:
            return _rank(one, memory) + 4 * len(one.free)

        first = replace(now, problem=_opening(now.problem)) if heavy else now
        trials = [
            min((refine(first.having(one, [*now.free, *one]), steps) for one in guesses), key=rank)
            for guesses in groups(now, zero, curves)
            if not set(guesses[0]) <= set(now.free)
        ]
        if heavy:
            trials = [refine(one, 3) for one in sorted(trials, key=rank)[:6]]
            trials = [replace(one, problem=now.problem) for one in trials]
        trials = sorted((refine(one, 20) for one in sorted(trials, key=rank)[:3]), key=rank)
        native = [one for one in trials if not FOREIGN & (set(one.free) - set(now.free))]
        worthy = [one for one in native if _gain(one, now) > _worth(one, now, zero)]
        rival = (worthy or [now])[0]
        worthy = [one for one in trials[:1] if _gain(one, rival) > _worth(one, now, zero)] + worthy
        if not worthy:
            break
        banded = t.BAND_WIDTH in worthy[0].free and t.BAND_WIDTH not in now.free
        now = _ordered(settled(_afresh(worthy[0]) if banded else worthy[0]))
        progress(1 - 0.6 ** (turn + 1))
    # An input is met by the model alone, so any part of its effect that the log shows is of use.
    for guesses in input_groups(now):
        if not set(guesses[0]) <= set(now.free):
            tried = (refine(now.having(one, [*now.free, *one]), 15) for one in guesses)
            if _gain(richer := min(tried, key=lambda one: _rank(one, now.memory)), now) > 0:
                now = richer
    return now
