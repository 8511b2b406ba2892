"""The simplest physical model that the log supports: a linear one, then a group of terms a time.

A group joins while it removes WORTH of the error that is not noise, and more than chance could. A
motor's friction has to remove only a tenth, and friction on any other rig 60%. An extra input gets
every term that the log shows at all. Terms that a chip does not model must beat the others by far,
and a second slow mass must remove nearly all the error of a long run.
Lags that the log does not show become dead time, which is the safe way to be wrong.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from trimtab.fitting import data, signals, starts
from trimtab.fitting import terms as t
from trimtab.fitting.data import Records
from trimtab.fitting.estimate import ANCHOR, Estimate, Problem, paced, refine
from trimtab.fitting.priors import WAVES
from trimtab.plants import physical as c

WORTH = 0.25  # of the error that is not noise: what a group of terms has to remove
PLAIN = 10.0  # the chi-square that shows one more term to be real
MOST_GROUPS = 8
STRONGEST = 2  # extra inputs whose terms compete with the rig's own; the others' are tried last
HEAVY = 8000  # samples of all inputs, beyond which the weaker groups drop out after two steps
LONG = 4500  # samples, beyond which first guesses are tried on a part of the log
A_RUN = 500  # samples that cost as much as one more run does
MASS = (c.SLOW_GAIN, c.SLOW_TIME)
FOREIGN = {c.LEAD, c.SHARE, c.WAVE, c.FAR_GAIN}  # terms that a chip's model does not have

Group = list[dict[int, float]]  # first guesses at some terms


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
    return now.problem.alertness if now.problem.feedback else pace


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


def linear(records: Records, signs: tuple[float, ...], feedback: bool) -> Estimate:
    """The best linear model in which the command acts with one of these signs."""
    # An observer hides a wrong start, so a long run has to judge a log that began on the move.
    anchor = ANCHOR * (not feedback and not all(record.rested for record in records))
    whole = {one: Problem(_turned(records, one), one, feedback, feedback, anchor) for one in signs}
    guesses = [one for problem in whole.values() for one in starts.guesses(_opening(problem))]
    best = _searched(guesses, (20 if feedback else 100) / max(map(len, records)), whole)
    if feedback:  # a fast observer is free of bias, but can make up for a wrong model
        best = min(settled(best), _searched(guesses, best.problem.alertness, whole), key=_rank)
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
    pull = now[c.STIFFNESS] + now[c.SLOW_GAIN]
    quick, slow = now[c.DRAG] + math.sqrt(now[c.INERTIA] * abs(pull)), pull * now[c.LAG]
    if quick < slow and (now[c.SLOW_GAIN] or not swapped):  # only a refit can swap these
        swapped = quick * now[c.LAG] / 2, slow, quick / pull / 2
    if not swapped:
        return now
    other = refine(now.having(dict(zip((c.INERTIA, c.DRAG, c.LAG), swapped, strict=True))), 15)
    # No sensor is this much slower than its rig. Such a lag only lets the rig pass for noise.
    absurd = 10 * quick < slow and other.variance < 1.25 * now.variance
    return other if absurd or now.evidence(other) < PLAIN else now


def _is_motor(now: Estimate, zero: float) -> bool:
    """Whether the rig is driven both ways, or integrates."""
    return abs(zero) < 0.9 or now.integrates


def _worth(richer: Estimate, now: Estimate, zero: float) -> float:
    """Every motor has friction, but on a heater it would only mimic a fan or a slow mass.

    What a chip can neither model nor learn has to do far better than the rest.
    """
    added = set(richer.free) - set(now.free)
    if c.FRICTION in added and _is_motor(now, zero):
        return WORTH / 2.4
    return 2.4 * WORTH if added & {c.FRICTION, c.LEAD, c.SHARE} else WORTH


def _input_groups(now: Estimate, most: int | None = None) -> Iterator[Group]:
    """When each extra input acts, and how that grows with the level; or just the `most` strong."""
    extras, fast = len(now.problem.records[0].u) - 1, now.fast_time
    firsts = range(t.EXTRAS, t.EXTRAS + t.EACH * extras, t.EACH)
    if extras and now[t.DELAY] > now.fast_time / 2:  # a long pipe need not delay the loads too
        yield [{first + t.EXTRA_SHIFT: -0.95 * now[t.DELAY] for first in firsts}]
    for first in sorted(sorted(firsts, key=lambda first: -abs(now[first + t.GAIN]))[:most]):
        lag, prompt, shift = first + t.EXTRA_LAG, first + t.EXTRA_PROMPT, first + t.EXTRA_SHIFT
        yield [{lag: fast / 4}]
        yield [{shift: -max(now[t.DELAY], 0) / 2 - 0.1}]
        yield [{first + t.GAIN_1: 0.0}]
        leading = {lag: 1 + fast / 8, prompt: 1.5}
        yield [{lag: 1.5 * now[lag] + fast / 2, prompt: 0.3}, leading]


def foreign_groups(now: Estimate) -> Iterator[Group]:
    """An inverse response and a resonance, either of which a plainer model takes for dead time."""
    fast, drag, late = now.fast_time, now[c.DRAG], max(now[t.DELAY], 0.0)
    yield [
        {c.LEAD: -part * fast, t.DELAY: 0.0, c.INERTIA: now[c.INERTIA] + drag * part * fast / 2}
        for part in (0.5, 1.2)
    ]
    swing = {c.PITCH: _ringing(now), c.DAMPING: 0.1}
    yield [{c.SHARE: share} | swing for share in (0.5, -0.3)]
    yield [{c.SHARE: 1.0, t.DELAY: late / 4} | swing]  # the sensor is wholly beyond the spring


def _groups(now: Estimate, zero: float, curves: bool) -> Iterator[Group]:
    """What could be added. One step cannot tell a curve from drift, so it gets no curves."""
    problem, fast, drag = now.problem, now.fast_time, now[c.DRAG]
    n, travel, levels = problem.longest, data.travel(problem.records), data.levels(problem.records)
    times = np.geomspace(min(3 * fast, n / 10), n / 5, 3)
    masses = [{c.SLOW_GAIN: 0.3 * drag / time, c.SLOW_TIME: time} for time in times]
    if (k := now[c.STIFFNESS]) * n > 10 * drag:  # the lag may be a shell's, which the mass cools
        shell = {c.STIFFNESS: k / 8, c.HOLD: now[c.HOLD] + 7 / 8 * k * now[t.LEVEL]}
        masses.append(shell | {c.SLOW_GAIN: k, c.SLOW_TIME: 1.5 * drag / k})
    yield masses
    if (now.sudden or not problem.records[0].rested) and abs(now[t.MASS]) < 0.1:
        # In a rig that was in use before the log, a heavy mass may start far from the level.
        for gap in (-0.6, 0.6):
            yield [
                {c.SLOW_GAIN: 2 * drag / one, c.SLOW_TIME: one, t.MASS: gap} for one in times[1:]
            ]
    if now[c.SLOW_GAIN] and travel >= 1.5:  # in one step, drift would pass for a second mass
        gain, time = now[c.SLOW_GAIN], now[c.SLOW_TIME]
        near = {c.SLOW_GAIN: 0.8 * gain, c.SLOW_TIME: 0.7 * time, c.FAR_GAIN: 0.2 * gain}
        yield [near | {c.FAR_TIME: factor * time} for factor in (3, 10)]
    yield from _input_groups(now, STRONGEST)
    yield from foreign_groups(now)
    graded = levels >= (8 if problem.feedback else 3)  # a staircase shows the gain of each stair
    if not curves or (travel < 1.5 and not graded):
        return
    yield [{c.HOLD_2: 0.0}]
    motor = _is_motor(now, zero)
    driven = motor or abs(now[c.HOLD]) < 0.4  # or perhaps a valve that sticks
    if driven:
        yield [{c.FRICTION: 0.03}]
    if travel < 2.2 and not graded:
        return
    yield [{c.HOLD_2: now[c.HOLD_2], c.HOLD_3: 0.0}]
    yield [{c.DRAG_1: 0.0, c.INERTIA_1: 0.0}]
    if c.DRAG_1 in now.free:
        yield [{c.DRAG_2: 0.0}]
    if driven and now[c.INERTIA] > 2 * drag:
        peak = 2 / (now[c.INERTIA] + drag)
        yield [{c.MOST_ACCEL: part * peak} for part in (0.25, 0.5)]
    if motor and c.WAVE not in now.free:
        yield [_ripple(now)]
    if levels >= 3:
        yield [{t.BEND_2: 0.0}]
    if levels >= 4:
        yield [{t.BEND_2: now[t.BEND_2], t.BEND_3: 0.0}]
        yield [{t.BEND_2: now[t.BEND_2], t.SQUASH: 0.5}]
        centre = problem.sign * zero if abs(zero) < 0.9 else 0.0
        lows = [centre - 0.05, *[-1.0, 0.9][problem.sign < 0 :][: abs(zero) >= 0.9]]
        yield [{t.BAND_LOW: low, t.BAND_WIDTH: 0.1} for low in lows]
        band = {} if t.BAND_LOW in now.free else {t.BAND_LOW: centre}
        yield [band | {t.KINK: 0.0}]


def _ringing(now: Estimate) -> float:
    """The frequency at which the errors have the most power."""
    power = np.abs(np.fft.rfft(now.errors)) ** 2
    pitches = 2 * math.pi * np.fft.rfftfreq(len(now.errors))
    power = np.convolve(power * np.sqrt(pitches), np.ones(3), "same")
    return float(pitches[np.argmax(power)])


def _ripple(now: Estimate) -> dict[int, float]:
    """The wave along the level that would remove the most error."""
    found = []
    for wave in np.arange(*WAVES, 0.7):
        nudged = (now.having({c.WAVE: wave, one: 1e-4}) for one in (c.SINE, c.COSINE))
        slopes = np.nan_to_num([one.errors - now.errors for one in nudged]).T / 1e-4
        sizes = np.linalg.lstsq(slopes, -np.nan_to_num(now.errors))[0]
        found.append((np.linalg.norm(slopes @ sizes), wave, *sizes))
    return dict(zip((c.WAVE, c.SINE, c.COSINE), map(float, max(found)[1:]), strict=True))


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
            for guesses in _groups(now, zero, curves)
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
    for guesses in _input_groups(now):
        if not set(guesses[0]) <= set(now.free):
            tried = (refine(now.having(one, [*now.free, *one]), 15) for one in guesses)
            if _gain(richer := min(tried, key=lambda one: _rank(one, now.memory)), now) > 0:
                now = richer
    return now


def without(now: Estimate, *indices: int) -> Estimate:
    """The best model in which these terms are zero."""
    values = dict.fromkeys(indices, 0.0)
    if c.STIFFNESS in indices:
        values |= {c.HOLD_2: 0.0, c.HOLD_3: 0.0}
    free = [index for index in now.free if index not in values]
    if c.INERTIA in indices:
        values[t.DELAY] = now[t.DELAY] + (now.fast_time - 1 - max(now[t.DELAY], 0)) / 2
    return refine(now.having(values, free), 25)


def delayed(now: Estimate) -> Estimate:
    """With all the dead time that the next readings show.

    A long run cannot see dead time, and would trade it away to follow an unmeasured load.
    """
    prompt = refine(replace(now, problem=replace(now.problem, anchor=0.0)), 10)
    if not now.problem.anchor or prompt[t.DELAY] < now[t.DELAY] + 1:
        return now
    others = [index for index in now.free if index != t.DELAY]
    later = refine(now.having({t.DELAY: prompt[t.DELAY]}, others), 15)
    return replace(later, free=now.free) if now.evidence(later) < 1.5 * PLAIN else now


def insisted(now: Estimate, kind: str) -> Estimate:
    """A linear model cut down to one of the plainest kinds."""
    if kind == "first-order":
        return without(now, c.INERTIA, c.LAG)
    return without(now, c.LAG, *[c.STIFFNESS] * (kind == "integrating"))


def _is_lag(now: Estimate) -> bool:
    """Whether a mass is as slow as the log is long, and so makes a lag seem an integrator."""
    slow = now[c.SLOW_TIME] > 0.45 * now.problem.answering
    return slow and now[c.SLOW_GAIN] > 3 * now[c.STIFFNESS]


def pruned(now: Estimate) -> Estimate:
    """Without the lags that the log does not show. Dead time stands in for them, which is safe."""
    if now[c.SLOW_GAIN] > 20 * (now[c.DRAG] + now[c.INERTIA]):  # the mass has become the drag
        drag, lag = now[c.SLOW_GAIN] * now[c.SLOW_TIME], now[c.LAG] - now[c.SLOW_TIME]
        now = without(now.having({c.DRAG: drag, c.LAG: lag}), *MASS)
    if _is_lag(now):
        folded = now.having({c.STIFFNESS: now[c.STIFFNESS] + now[c.SLOW_GAIN], c.SLOW_GAIN: 0.0})
        folded = folded.having({c.HOLD: now[c.HOLD] - now[c.SLOW_GAIN] * now[t.LEVEL]})
        now = refine(folded.having({}, [i for i in now.free if i not in MASS]), 25)
    for indices in ((c.STIFFNESS,), (c.LAG,), (c.INERTIA, c.LAG, c.INERTIA_1)):
        if c.INERTIA in indices and c.STIFFNESS not in now.free:
            continue
        simpler = without(now, *indices)
        slight = c.STIFFNESS in indices and simpler.adrift.variance < 2 * now.adrift.variance
        slight &= simpler.variance < 1.02 * now.variance and now.evidence(simpler) < 3 * PLAIN
        if (now.evidence(simpler) < 1.5 * PLAIN or slight) and _is_lag(simpler) <= _is_lag(now):
            now = simpler
    traces = {c.INERTIA: 0.02 * now[c.DRAG], c.LAG: 0.02}
    return now.having({index: 0.0 for index, least in traces.items() if now[index] < least})
