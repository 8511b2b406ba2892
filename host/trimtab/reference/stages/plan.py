"""Plan: the model's own way to the aim, as fast as the actuator allows."""

import math
from typing import Any

from trimtab.loop import AssistLoop, planning, rates, terms
from trimtab.reference.stages import (
    Settings,
    clamp,
    compiled,
    cross,
    floats,
    integers,
    model,
    setpoint,
    vectors,
    within,
)

BRAKING, LIMITED, LEAST_ROOM, RUN_ON = 0.85, 0.72, 1 / 50, 1 / 16
UNLIMITED = 64.0  # the largest acceleration that the core holds
FIELDS = [
    *floats("least_settle most_accel arrived stiff lag_part slewing"),
    *floats("level rate accel direction slow reference coasting"),
    *floats("inertia settle gain braking easing"),
    *vectors("line"),
    *integers("late stride line_slots since"),
]


def settings(loop: AssistLoop) -> Settings:
    plan, unit = planning.of(loop), 2 ** terms.of(loop).unit
    return {
        "least_settle": plan.settle / unit,
        "most_accel": min(plan.most_accel * unit**2, UNLIMITED),
        "slewing": rates.of(loop).slewing / unit,
        "arrived": plan.arrived,
        "stiff": plan.stiff,
        "lag_part": 1 / (1 + plan.lag),
        "late": loop.delay_ticks - 1,
        "stride": plan.stride,
        "line_slots": plan.slots,
    }


@compiled
def start(s: Any, level: float) -> None:
    s.level = s.slow = s.reference = level
    s.rate = s.accel = s.direction = 0.0
    for i in range(s.line_slots):
        s.line[i] = level


@compiled
def refresh(s: Any, reach: float) -> None:
    """How hard the plan can brake, given the effort `reach` at the limit that it brakes with."""
    settle = s.least_settle * abs(s.ease)
    if s.slewing:
        last = max(s.settle, 2.0**-24)
        speed = abs(s.aim - s.level) / last + abs(s.rate - s.aim_rate)
        push = speed * s.inertia / last
        effort = min(push + speed * max(model.drag(s, s.level), 0.0), 1.0)
        settle = max(settle, last + (max(effort, min(2 * push, 1.5)) * s.slewing - last) / 4)
    s.settle = min(settle, 16.0)
    s.gain = min(2 / s.settle, 0.5 / s.tick)
    in_tick = max(model.drag(s, s.level), 0.0) * s.tick / 2
    inertia = max(model.inertia(s, s.level), in_tick)
    s.inertia = inertia + in_tick

    speed, midway = s.rate - s.aim_rate, (s.level + s.aim) / 2
    cross.calm(s)
    steady = model.effort(s, midway, s.aim_rate, 0.0, s.direction, s.level - s.slow, s.calm)
    drag = model.drag(s, midway) * abs(speed) / 2
    room = max(drag + BRAKING * (steady - reach if speed > 0 else reach - steady), LEAST_ROOM)
    most = LIMITED * inertia * s.most_accel
    if s.most_accel < UNLIMITED and room > most:
        drag, room = 0.0, max(most, LEAST_ROOM)
    s.braking = inertia / room
    s.easing = 1 - clamp(drag / room, 0.0, 1.0) / 2


@compiled
def stiff(s: Any) -> bool:
    return bool(0 < s.stiff < s.theta[terms.LEVEL])


@compiled
def doubt(s: Any) -> None:
    """A bare setpoint's rate is a guess, and it may stop at any moment."""
    if stiff(s):
        way, speed = math.copysign(1.0, s.aim_rate), abs(setpoint.lesser(s.rate, s.aim_rate))
        time = s.settle / 2 + 2 * (s.settle - s.least_settle) + speed * s.braking
        run_on = way * (s.aim - s.setpoint) + speed * time / 2
        s.aim -= way * max(run_on - RUN_ON, 0.0)
    s.aim_rate = setpoint.lesser(s.aim_rate, s.aim_rate + s.gain * (s.aim - s.level) / 4)


@compiled
def steer(s: Any) -> None:
    distance, speed = s.aim - s.level, s.rate - s.aim_rate
    time = s.braking * abs(speed)
    short_by = distance - speed * (time / 2 + s.settle)
    accel = (s.gain * short_by - speed) / (s.easing * time + s.settle + s.tick / 2)
    accel += s.aim_accel
    if s.ramp:
        most = s.ramp / s.tick
        accel = clamp(accel, (-most - s.rate) * s.gain / 2, (most - s.rate) * s.gain / 2)
    s.accel = within(accel, s.most_accel)
    arrived = s.aim_rate == 0 and abs(distance) < s.arrived and abs(short_by) < s.arrived
    s.direction = 0.0 if arrived else 1.0 if (s.rate if s.rate else distance) > 0 else -1.0


@compiled
def advance(s: Any) -> None:
    """One tick of the plan, and of the plan as the sensor will show it."""
    s.level += (s.rate + s.accel * s.tick / 2) * s.tick
    s.rate += s.accel * s.tick
    s.slow += s.slow_part * (s.level - s.slow)
    late = s.level
    if s.late:
        s.since = (s.since + 1) % s.stride
        if s.since == 0:
            for i in range(1, s.line_slots):
                s.line[s.line_slots - i] = s.line[s.line_slots - i - 1]
            s.line[0] = s.level
        back = (s.late - s.since) / s.stride
        i = int(back)
        late = s.line[i] + (s.line[i + 1] - s.line[i]) * (back - i)
    s.reference += s.lag_part * (late - s.reference)
