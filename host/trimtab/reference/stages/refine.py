"""Refine: least squares on the model's theta, from the reading and the effort that was applied."""

import math
from typing import Any

from trimtab.loop import AssistLoop, planning, terms
from trimtab.loop.rows import Row
from trimtab.loop.scaling import MOTION_FEATURES
from trimtab.reference.stages import Settings, compiled, floats, integers, model, vectors, within

# The signals that are filtered. The inputs are where the net has them.
LEVEL, EFFORT, DIRECTION, INPUTS = range(MOTION_FEATURES - 3, MOTION_FEATURES + 1)
ACTIVE, FEWEST, ENOUGH, SETTLED, MEMORY = 32, 4, 32, 128, 4096  # samples
STIR = 1 / 64
FIELDS = [
    *floats("filter_part mean_part load_part last_effort seen_slow anchor miss swing mark e"),
    *vectors("ridge by_moves by_inputs prior c raw smooth latched f taken mean"),
    *floats("lags", INPUTS + terms.MOST_INPUTS, 4),
    *floats("r", 53, 53),
    *integers("refined sample_every effort_at warm_up sample_phase stirred active warm"),
    *integers("observing pending weighed moving halve seen age next_term further"),
]


def settings(loop: AssistLoop) -> Settings:
    rule, first = planning.refining(loop), terms.of(loop)
    return {
        "filter_part": 2.0**-rule.filter_bits,
        "mean_part": rule.mean_part,
        "load_part": rule.load_part,
        "sample_every": rule.every,
        "effort_at": rule.every - loop.delay_ticks,
        "further": rule.further,
        "warm_up": rule.warm_up,
        "refined": len(first.doubts) * (loop.net.refine is not False),
        "prior": first.theta[1:],
        "ridge": [2.0**bits for bits in first.ridge_bits],
        "by_moves": first.by_moves,
        "by_inputs": [kind in ("level", "axis") for kind in first.kinds],
    }


@compiled
def slopes(s: Any, lags: Row) -> tuple[float, float]:
    """The rate and the acceleration of a filter's output."""
    first = s.filter_part * (lags[2] - lags[3])
    second = s.filter_part**2 * (lags[1] - 2 * lags[2] + lags[3])
    return (first + second / 2) / s.tick, second / s.tick / s.tick


@compiled
def observe(s: Any, saturated: bool) -> None:
    """Every tick: filter the signals, and now and then make a sample of them."""
    effort, k, lags = model.effort_of(s, s.last[0]), s.filter_part, s.lags
    s.raw[LEVEL], s.raw[DIRECTION] = s.reading, s.direction
    resting = s.coasting if s.planning and not s.manual else effort
    s.raw[EFFORT] = (effort + s.last_effort) / 2 if s.observing else resting
    for i in range(s.model_inputs):
        s.raw[INPUTS + i] = s.others[INPUTS + i] if s.told[INPUTS + i] else s.now[INPUTS + i]
    for i in range(LEVEL, INPUTS + s.model_inputs):
        x = within(s.raw[i], 3.0)
        for j in range(4 if not s.observing or (s.told[i] and not s.warm) else 0):
            lags[i, j] = x
        lags[i, 0] += (1.0 if i == LEVEL or s.told[i] else s.lag_part) * (x - lags[i, 0])
        for j in range(3):
            lags[i, 3 - j] += k * (lags[i, 2 - j] - lags[i, 3 - j])
        s.smooth[i] = lags[i, 3] + k * (lags[i, 2] - lags[i, 3])
        if i >= INPUTS and abs(x - s.smooth[i]) > STIR:
            s.active = ACTIVE
        if s.sample_phase == s.effort_at:
            s.latched[i] = s.smooth[i]
    moving = s.direction != 0 or abs(s.level - s.anchor) > STIR
    asked = s.moved_by != 0 or s.aim_rate != 0 or not s.observing
    if (moving or saturated) if s.stirred >= ACTIVE - 2 else (moving and asked):
        s.anchor, s.stirred, s.active = s.level, ACTIVE, ACTIVE
    level = s.smooth[LEVEL]
    s.seen_slow = s.seen_slow if s.observing else s.reading
    s.seen_slow += s.slow_part * (level - s.seen_slow)
    s.last_effort, s.observing = effort, 1
    s.sample_phase = (s.sample_phase + 1) % s.sample_every
    if s.sample_phase == 0:
        rate, accel = slopes(s, lags[LEVEL])
        for i in range(INPUTS, INPUTS + s.model_inputs):
            if s.told[i]:
                speed, bend = slopes(s, lags[i])
                part = s.smooth[i] if s.told[i] == 1 else speed if s.told[i] == 2 else bend
                s.latched[i] = within(part / s.told_size[i], 1.0)
        model.effort(s, level, rate, accel, s.latched[DIRECTION], level - s.seen_slow, s.latched)
        s.warm, s.pending = s.warm + 1 if abs(s.reading) < 3 else 0, 1
        for i in range(s.terms):
            s.f[i] = s.term[i] if i else s.latched[EFFORT]
            s.mean[i] = s.mean[i] if s.warm > s.warm_up else s.f[i]
            s.f[i] -= s.mean[i]
            s.mean[i] += s.mean_part * s.f[i]


@compiled
def weigh(s: Any, error: float, effort: float) -> bool:
    """Keep the mean sizes of the error and the effort. True if the sums should halve."""
    s.seen += s.seen < SETTLED
    s.miss += 2 * (abs(error) - s.miss) / (s.seen + 2)
    s.swing += 2 * (abs(effort) - s.swing) / (s.seen + 2)
    if s.miss < s.mark * 3 / 8:
        s.mark = s.miss
        return True
    s.age += 32 if s.miss > 2 * s.mark else 1
    s.mark += max(s.miss - s.mark, 0.0) / (1 if s.seen < ENOUGH else 512)
    return bool(s.age >= MEMORY)


@compiled
def take(s: Any, learning: bool) -> None:
    """Weigh the sample for the normal equations."""
    f, warm, error = s.f, s.warm > s.warm_up, 0.0
    for i in range(s.terms):
        error += -s.theta[i] * f[i] if i else f[i]
    moved, active = s.stirred > 0, s.active > 0
    s.stirred, s.active, s.pending = s.stirred - moved, s.active - active, 0
    if not (learning and warm and active) or abs(f[0]) < 1 / 1024:
        return
    halve = weigh(s, error, f[0])
    if moved and s.seen >= ENOUGH:
        s.trusted = s.miss < s.swing * (7 / 8 if s.trusted else 1 / 4)
    error = within(error, min(4 * s.miss, 8.0) if s.trusted else 8.0)
    for i in range(s.refined):
        halve |= s.r[i, i] > 128
        s.taken[i] = within(f[i + 1], 8.0) * (s.by_moves[i] if moved else s.by_inputs[i])
    if halve:
        s.age, s.ease = 0, -math.inf if s.ease == math.inf else s.ease
    s.e, s.halve, s.moving, s.weighed = error, halve, moved, 1 + s.further


@compiled
def add(s: Any) -> bool:
    """Add the weighed sample to a share of the sums. True once it is in, if the setpoint moved."""
    f, error, kept, s.weighed = s.taken, s.e, 0.5 if s.halve else 1.0, s.weighed - 1
    for i in range(s.weighed, s.refined, 1 + s.further):
        s.c[i] = kept * s.c[i] + f[i] * error
        for j in range(s.refined):
            s.r[i, j] = kept * s.r[i, j] + f[i] * f[j]
    return bool(s.moving and not s.weighed)


@compiled
def step(s: Any, theta: Row, c: Row, i: int, miss: float, factor: float) -> float:
    """Solve for term i of a model, with a factor on its ridge. Returns the change of its theta."""
    miss += 1 / 2048 + s.swing / (s.seen + 2)
    ridge = max(factor * s.ridge[i] * miss * miss, 2.0**-22)
    change = (c[i] - ridge * (theta[i + 1] - s.prior[i])) / (s.r[i, i] + ridge)
    change = max(change, -theta[i + 1]) if i + 1 == terms.ACCEL else change
    theta[i + 1] += change
    for j in range(s.refined):
        c[j] -= s.r[i, j] * change
    return float(change)
