"""Pace: how gently the plan ends a move. `ease` is negative until the first one is found."""

import math
from typing import Any

from trimtab.loop import AssistLoop, planning
from trimtab.loop.terms import ACCEL, RATE
from trimtab.reference.stages import Settings, compiled, floats, integers, plan
from trimtab.reference.stages.setpoint import JUMP

LARGE_JUMP, EASIER = 1 / 8, 1.5
FIELDS = [*floats("most_ease most_kick ease missed planned"), *integers("judging")]


def settings(loop: AssistLoop) -> Settings:
    rule = planning.of(loop)
    return {
        "most_ease": rule.most_ease,
        "most_kick": rule.most_kick,
        "ease": rule.first_ease if loop.model else -1,
    }


@compiled
def find(s: Any) -> None:
    """One step towards the ease at which a jump kicks the command no harder than the PID does."""
    kick = 2 * s.theta[ACCEL] / (s.settle * s.settle) + s.theta[RATE] / s.settle
    easier = (kick > s.most_kick or plan.stiff(s)) and -s.ease * EASIER <= s.most_ease
    s.ease = s.ease * EASIER if easier else min(-s.ease, s.most_ease)


@compiled
def judge(s: Any) -> None:
    jump, distance = abs(s.moved_by), abs(s.setpoint - s.followed)
    if s.judging:
        s.judging = s.quiet if distance > LARGE_JUMP / 4 else s.judging - 1
        if s.judging == 0 or jump >= JUMP:
            s.judging = 0
            if s.missed < s.planned / 3:
                s.ease = max(s.ease / EASIER, 1.0)
            else:
                s.ease *= EASIER if s.missed > s.planned else 1.0
                s.ease = math.inf if s.ease > s.most_ease else s.ease
        s.missed += abs(s.followed - s.reading)
        s.planned += distance
    if jump >= (JUMP if s.ease > 1 else LARGE_JUMP):
        s.missed, s.planned, s.judging = 0.0, 0.0, s.quiet
