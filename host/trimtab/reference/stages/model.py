"""Model: the effort that a motion needs, and the command that gives an effort."""

from typing import Any

from trimtab.loop import AssistLoop, planning, terms
from trimtab.loop.rows import Row
from trimtab.loop.scaling import MOTION_FEATURES
from trimtab.loop.terms import ACCEL, DIRECTION, KNOTS, RATE
from trimtab.reference.stages import (
    Settings,
    clamp,
    compiled,
    cross,
    floats,
    integers,
    vectors,
    within,
)

FIELDS = [
    *cross.FIELDS,
    *floats("tick slow_part least_inertia"),
    *vectors("theta term curve"),
    *integers("terms has_slow model_inputs bent bent_at products curved trusted"),
]


def settings(loop: AssistLoop) -> Settings:
    model, plan = terms.of(loop), planning.of(loop)
    return cross.settings(loop) | {
        "tick": 2.0**-model.unit,
        "slow_part": plan.slow_part,
        "least_inertia": max(plan.least_inertia / 4**model.unit, 2.0**-20),
        "theta": model.theta,
        "curve": model.curve,
        "terms": len(model.theta),
        "has_slow": model.slow,
        "model_inputs": model.inputs,
        "bent": model.bent,
        "bent_at": model.bent_at,
        "products": model.products,
        "curved": bool(model.curve),
        "trusted": loop.model is not None,
    }


@compiled
def effort(
    s: Any, level: float, rate: float, accel: float, direction: float, stored: float, x: Row
) -> float:
    """Leaves the terms in `term`. `x` has the measured inputs where the net has them."""
    f, y, at = s.term, within(level, 1.5), s.bent_at
    f[0], f[1], f[2], f[3], f[4], f[5] = 1.0, level, rate, accel, direction, stored
    f[at], f[at + 1], f[at + 2] = y * y, y * y * y, y * rate
    f[at + 3], f[at + 4] = y * accel, y * y * rate
    for i in range(s.model_inputs):
        f[DIRECTION + 1 + s.has_slow + i] = x[MOTION_FEATURES + i]
        f[at + 5 * s.bent + i] = y * x[MOTION_FEATURES + i]
    cross.fill(s, y, rate, accel, x)
    total = 0.0
    for i in range(s.terms):
        total += s.theta[i] * f[i]
    return total


@compiled
def drag(s: Any, level: float) -> float:
    y, theta = within(level, 1.5), s.theta
    return float(theta[RATE] + s.bent * y * (theta[s.bent_at + 2] + y * theta[s.bent_at + 4]))


@compiled
def inertia(s: Any, level: float) -> float:
    usual = s.theta[ACCEL]
    here = usual + s.bent * within(level, 1.5) * s.theta[s.bent_at + 3] + cross.inertia(s)
    return float(max(here, usual / 4, s.least_inertia))


@compiled
def effort_of(s: Any, command: float) -> float:
    if not s.curved:
        return float(s.sign * command)
    along = (s.sign * command + 1) * (KNOTS - 1) / 2
    i = int(clamp(along, 0.0, KNOTS - 2.0))
    return float(s.curve[i] + (s.curve[i + 1] - s.curve[i]) * (along - i))


@compiled
def command_for(s: Any, wanted: float) -> float:
    if s.curved:
        i = 0
        while i < KNOTS - 2 and wanted > s.curve[i + 1]:
            i += 1
        wanted = (i + (wanted - s.curve[i]) / (s.curve[i + 1] - s.curve[i])) * 2 / (KNOTS - 1) - 1
    return float(s.sign * wanted)
