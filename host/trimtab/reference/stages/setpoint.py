"""Setpoint: the aim, which is where the plan should be now for the reading to meet it later."""

from typing import Any

from trimtab.loop import AssistLoop, planning, rates, scaling, terms, watch
from trimtab.loop.rows import ACCEL, RATE, SETPOINT, TRACK, Row
from trimtab.reference.stages import Settings, clamp, compiled, floats, integers, within, wrap

JUMP = 1 / 32
FIELDS = [
    *floats("setpoint_low setpoint_high lead bend tracking belief given_rate given_accel"),
    *floats("most_given_rate most_given_accel ramp taper"),
    *floats("setpoint moved_by behind slope last_accel aim aim_rate aim_accel"),
    *integers("quiet brisk until_quiet changes halved alike setpoint_held ramping"),
]


def settings(loop: AssistLoop) -> Settings:
    plan, unit, (low, high) = (
        planning.of(loop),
        2 ** terms.of(loop).unit,
        watch.bounds(loop).setpoints,
    )
    seconds, (rate, accel) = unit * loop.period, scaling.motion_scales(loop)
    return {
        "setpoint_low": low,
        "setpoint_high": high,
        "lead": min(plan.lead / unit, 32),
        "bend": plan.bend / unit**2,
        "tracking": plan.tracking,
        "belief": plan.belief,
        "ramp": rates.of(loop).ramp,
        "taper": rates.of(loop).taper,
        "quiet": plan.quiet,
        "brisk": plan.brisk,
        "given_rate": seconds / loop.sensor.half,
        "given_accel": seconds**2 / loop.sensor.half,
        "most_given_rate": rate * seconds / loop.sensor.half,
        "most_given_accel": accel * seconds**2 / loop.sensor.half,
    }


@compiled
def lesser(a: float, b: float) -> float:
    """The one that is nearer to zero, or zero if they differ in sign."""
    return clamp(b, a, 0.0) if a < 0 else clamp(b, 0.0, a)


@compiled
def estimate(s: Any, change: float) -> None:
    """The slope of a bare setpoint, a tick, and how far the tracking filter is behind it."""
    size, k = abs(change), s.tracking
    alike = s.alike + (1.0 if abs(change - s.moved_by) < size / 4 else -4.0)
    clean = max(s.alike, alike) >= 3
    s.alike = int(clamp(alike, 0.0 if s.changes < 2 else -8.0, 8.0))
    if clean:
        slope = lesser(change, s.moved_by)
        s.slope = lesser(slope, s.slope + s.belief * slope)
        s.behind = 0.0
        return
    if 0 < size < JUMP:
        s.behind += change if s.changes >= 2 else 0.0
        s.changes += 1
        stair, most = (change < 0) == (s.slope < 0), min(s.halved + 1, 4)
        since, s.halved = (s.quiet - s.until_quiet) * stair, 0
        while s.halved < most and since >> s.halved > s.brisk > 0:
            s.halved += 1
        s.until_quiet = s.quiet
    s.until_quiet -= s.until_quiet > 0
    if s.until_quiet == 0 or size >= JUMP:
        s.behind, s.slope, s.changes = 0.0, 0.0, 0
        return
    s.behind -= s.slope
    s.slope += k * k / 4**s.halved * s.behind
    s.behind *= 1 - k * (2 - k) / 2**s.halved


@compiled
def ramp(s: Any, goal: float) -> bool:
    """One tick along the ramp. False if `goal` is within reach, and so needs none."""
    left, least = goal - s.setpoint, s.ramp / 32
    far = abs(left) > (s.slope if s.ramping else s.ramp) + 2.0**-24
    way = (1 if left > 0 else -1) if far else 0
    if way != s.ramping:
        s.behind = s.slope = 0.0
    s.ramping = way
    if way:
        tapered = min(s.slope + (s.ramp + least - s.slope) * s.taper, least + abs(left) * s.taper)
        s.slope = s.ramp if s.planning else clamp(tapered, least, s.ramp)
        s.moved_by = within(left, s.slope)
        s.setpoint += s.moved_by
        s.aim, s.aim_rate, s.aim_accel = goal, 0.0, 0.0
        s.last_accel = 0.0
        s.until_quiet = s.changes = s.alike = 0
    return bool(s.ramping)


@compiled
def step(s: Any, given: Row) -> None:
    asked = (given[SETPOINT] - s.centre) / s.half
    s.setpoint = s.setpoint if s.started else s.reading
    if s.wraps:
        asked = wrap.setpoint(s, asked)
    level = value = clamp(asked, s.setpoint_low, s.setpoint_high)
    s.setpoint_held = value != asked
    if s.ramp and ramp(s, value):
        return
    change = value - s.setpoint if s.started else 0.0
    s.setpoint = value
    rate = accel = jerk = 0.0
    if not given[TRACK]:
        estimate(s, change)
        level, rate = level - s.behind, s.slope / s.tick
    elif not s.setpoint_held:
        rate = within(given[RATE] * s.given_rate, s.most_given_rate)
        rate *= abs(rate) > s.most_given_rate / 65536  # at rest, as far as the chip can be told
        accel = within(given[ACCEL] * s.given_accel, s.most_given_accel)
        jerk = (accel - s.last_accel) / s.tick
    ahead = rate + s.lead * accel
    if abs(accel) <= abs(s.last_accel) and ahead * rate <= 0 and ahead * s.aim_rate <= 0:
        ahead = 0.0  # a move that ends, and does not reverse
    s.moved_by, s.last_accel = change, accel
    level += s.lead * rate + s.bend * accel
    s.aim = clamp(level, s.setpoint_low, s.setpoint_high)
    s.aim_rate = ahead if s.aim == level else 0.0
    s.aim_accel = accel + (s.lead + s.tick / 2) * jerk if s.aim == level else 0.0
