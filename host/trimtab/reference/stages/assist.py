"""The law of assist mode: command = limit(model + authority · net + PID)."""

import math
from typing import Any

from trimtab.loop import AssistLoop, planning, rates, scaling
from trimtab.loop.jobs import BRAKE, CROSSED, FORWARD
from trimtab.loop.rows import TRACK, Row
from trimtab.loop.terms import DIRECTION, LEVEL
from trimtab.reference.stages import (
    FROZEN,
    MODEL,
    OFF,
    Settings,
    clamp,
    compiled,
    floats,
    integers,
    learn,
    model,
    network,
    pace,
    pid,
    plan,
    refine,
    setpoint,
    within,
)

FIELDS = [
    *floats("absorbing retracting followed output share modelled steady wanted absorbed"),
    *integers("manual rebase planning feeding"),
]


def settings(loop: AssistLoop) -> Settings:
    rule, leak = planning.of(loop), 4 / scaling.timing(loop).move
    most = rates.of(loop)
    limits = {"slew": most.slew or math.inf, "linear": most.linear}
    return {"absorbing": rule.absorbing, "retracting": rule.retracting, "leak": leak} | limits


@compiled
def error(s: Any, reference: float) -> float:
    gap = reference - s.reading
    return float(s.sign * within(gap - within(gap, s.band), 3.0))


@compiled
def choose(s: Any, trajectory: bool) -> None:
    """Plan, feed a trajectory forward, or leave the setpoint to the PID."""
    acting = s.mode >= FROZEN
    close = abs(s.feedback - s.integral) < 1 / 4 and s.ramping == 0
    ready = s.planning != 0 or s.started == 0 or close
    trusted = s.trusted != 0 or (s.planning != 0 and s.direction != 0 and s.aim_rate == 0)
    planned = acting and ready and trusted and 0 < s.ease <= s.most_ease
    led = planned or trajectory
    feeding = led or (s.most_ease == 0 and s.band == 0 and s.trusted != 0 and s.aim_rate != 0)
    if not s.started:
        kick = s.kp * error(s, s.setpoint)
        smooth = s.manual != 0 and abs(kick) <= 1
        afresh = planned and not smooth
        plan.start(s, s.reading if afresh else s.setpoint)
        s.integral = 0.0 if afresh else s.last[0] - kick * smooth
        s.rebase, s.absorbed = not afresh, s.level
    elif planned and not s.planning and s.mode != FROZEN:
        s.theta[0] += s.sign * s.integral
        s.rebase = 1
    elif led and not s.feeding:
        s.rebase = 1
    if not feeding:
        level = s.level if s.feeding else s.setpoint  # the motion stops a tick sooner
        if level != s.level:
            s.rebase, s.absorbed, s.paused = 1, level, 4 * s.pause
        plan.start(s, level)
    elif not planned:
        s.aim = s.setpoint if s.ramping else s.aim
        s.level, s.rate, s.accel = s.aim, s.aim_rate, s.aim_accel
        s.direction = 1.0 if s.rate > 0 else -1.0 if s.rate < 0 else 0.0
    elif s.band and s.direction == 0 and abs(s.aim - s.reading) <= s.band:
        if s.moved_by or s.aim_rate or not s.started:
            plan.start(s, s.aim)
            s.rebase |= s.started
        s.aim_rate = s.aim_accel = 0.0
    if planned and not trajectory and s.aim_rate:
        plan.doubt(s)
    if acting and s.inertia == 0:
        s.job = BRAKE if s.turns >= CROSSED else s.job | BRAKE
    if acting and s.job & BRAKE:
        limit = s.low[0] if (s.rate > s.aim_rate) == (s.sign > 0) else s.high[0]
        plan.refresh(s, model.effort_of(s, limit - s.share - s.integral))
        if s.ease < 0 and s.trusted:
            pace.find(s)
    s.planning, s.feeding = planned, feeding
    s.followed = s.reference if planned else s.setpoint


@compiled
def step(s: Any, given: Row) -> None:
    acting, was_moving = s.mode >= FROZEN, s.direction != 0
    setpoint.step(s, given)
    choose(s, given[TRACK] != 0)

    s.share = s.modelled = steady = 0.0
    netted = s.mode != OFF and s.mode != MODEL
    stale = netted and not s.job & FORWARD
    if netted and not stale:
        network.motion(s, s.now)
        network.squash(s, s.now)
        s.output = network.forward(s, s.now, s.h_now)
    s.share = s.authority * s.output if acting and netted else 0.0
    if s.planning:
        plan.steer(s)
    if acting:
        midway = s.level + s.rate * s.tick / 2
        s.coasting = model.effort(s, midway, s.rate, 0.0, s.direction, s.level - s.slow, s.now)
        s.modelled = model.command_for(s, learn.held(s, s.coasting) + s.inertia * s.accel)
        steady = model.command_for(s, learn.held(s, s.coasting)) + s.share
        if s.direction and not was_moving:  # take back what the integral did while friction held
            pid.shift(s, -within(s.drift, 2 * abs(s.theta[DIRECTION])))
            s.drift = 0.0
    if s.rebase:
        pid.shift(s, s.steady - steady)
    if s.rebase or not s.started:
        s.held, s.lagged, s.effect = s.output, 0.0, 0.0
    s.rebase, s.steady = s.rebase != 0 and stale, steady

    s.error = error(s, s.followed)
    s.filtered = s.filtered if s.started else s.error
    s.least = clamp(s.last[0] - s.slew, s.low[0], s.high[0])
    s.most = clamp(s.last[0] + s.slew, s.low[0], s.high[0])
    pid.step(s, s.modelled + s.share)
    s.wanted = s.modelled + s.share + s.feedback
    s.last[0] = clamp(s.wanted, s.least, s.most)


@compiled
def follow(s: Any) -> None:
    """What follows from the command as it was finally given."""
    saturated = abs(s.wanted - s.last[0]) > 2.0**-15
    if saturated and s.planning:
        s.modelled = s.last[0] - s.share - s.feedback
        s.accel = (model.effort_of(s, s.modelled) - s.coasting) / s.inertia
    elif saturated and s.paused < s.pause:
        s.paused = s.pause
    s.paused -= s.paused > 0
    if s.invalid > 1:  # a reading that is held would teach the model that the rig had stopped
        s.warm = 0
    if s.mode != OFF:
        learn.step(s, saturated)
    if s.planning and s.mode != FROZEN:
        pace.judge(s)
    way = -1.0 if s.setpoint < s.followed else 1.0
    past = min(way * (s.reading - s.setpoint), way * (s.lags[refine.LEVEL, 1] - s.setpoint))
    astray = s.planning != 0 and abs(s.error) >= 1 / 4
    if astray and min(past, abs(s.setpoint - s.followed)) > pace.LARGE_JUMP:
        s.trusted = s.planning = s.feeding = 0  # the plan is lost
        s.rebase, s.steady = 1, s.safe[0] - s.integral
    if s.feeding and s.mode >= FROZEN:
        ahead = s.level - s.absorbed
        way = -1.0 if ahead < 0 else 1.0
        if min(way * (s.reading - s.setpoint), way * (s.reading - s.followed)) > pace.LARGE_JUMP:
            pid.shift(s, -s.sign * s.retracting * ahead * max(s.theta[LEVEL], 0.0))
            s.absorbed += s.retracting * ahead
        s.absorbed += s.absorbing * (s.level - s.absorbed)
    if s.feeding:
        plan.advance(s)
