"""The groups of terms that could join a physical model, each with first guesses at them."""

import math
from collections.abc import Iterator

import numpy as np

from trimtab.fitting import data
from trimtab.fitting import terms as t
from trimtab.fitting.estimate import Estimate
from trimtab.fitting.priors import WAVES
from trimtab.plants import physical as c

STRONGEST = 2  # extra inputs whose terms compete with the rig's own; the others' are tried last

Group = list[dict[int, float]]  # first guesses at some terms


def is_motor(now: Estimate, zero: float) -> bool:
    """Whether the rig is driven both ways, or integrates."""
    return abs(zero) < 0.9 or now.integrates


def rubbing(now: Estimate, friction: float) -> dict[int, float]:
    """Friction, on a motor so much lighter that the largest command moves it as before."""
    lighter = {index: now[index] * (1 - friction) for index in (c.DRAG, c.INERTIA)}
    return {c.FRICTION: friction} | lighter


def input_groups(now: Estimate, most: int | None = None) -> Iterator[Group]:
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


def groups(now: Estimate, zero: float, curves: bool) -> Iterator[Group]:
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
    yield from input_groups(now, STRONGEST)
    yield from foreign_groups(now)
    graded = levels >= (8 if problem.feedback else 3)  # a staircase shows the gain of each stair
    if not curves or (travel < 1.5 and not graded):
        return
    yield [{c.HOLD_2: 0.0}]
    motor = is_motor(now, zero)
    # A valve may stick too. But on one pulse, ever more friction and gain give the same log.
    driven = motor or (abs(now[c.HOLD]) < 0.4 and (travel >= 2.2 or graded))
    if driven:
        yield [{c.FRICTION: 0.03}, rubbing(now, 0.3)][: 1 + now.integrates]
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
