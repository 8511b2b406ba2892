"""Cross: the terms of a model that mix its own motion with a partner's."""

from typing import Any

from trimtab.loop import AssistLoop, cross, terms
from trimtab.loop.rows import Row
from trimtab.loop.scaling import MOTION_FEATURES
from trimtab.reference.stages import Settings, compiled, integers, vectors

EACH = len(cross.EACH)
FIELDS = [*vectors("told told_size others calm"), *integers("partners partners_at cross_at")]


def settings(loop: AssistLoop) -> Settings:
    model = terms.of(loop)
    told = [(0, 1.0)] * MOTION_FEATURES + cross.told(loop, model.unit)  # where the net has them
    return {
        "told": [part for part, _ in told],
        "told_size": [size for _, size in told],
        "partners": model.cross.partners,
        "partners_at": MOTION_FEATURES + model.cross.first,
        "cross_at": len(model.theta) - len(model.cross.terms),
    }


@compiled
def fill(s: Any, y: float, v: float, a: float, x: Row) -> None:
    """The last of `term`."""
    f, last_q, last_w = s.term, 0.0, 0.0
    for i in range(s.partners):
        at, given = s.cross_at + EACH * i, s.partners_at + 3 * i
        q = x[given]
        w, b = x[given + 1] * s.told_size[given + 1], x[given + 2] * s.told_size[given + 2]
        f[at], f[at + 1] = q * a + w * v, q * q * a + 2 * q * w * v
        f[at + 2], f[at + 3], f[at + 4], f[at + 5] = w * w, y * w * w, y * b, y * y * b
        f[at + 6], f[at + 7] = q * b + w * w, q * q * b + 2 * q * w * w
        f[at + 8], f[at + 9], f[at + 10] = q * q, q * y, q * q * q
        f[at + 11], f[at + 12] = q * y * y, q * q * y
        f[at + EACH] = last_q * q * a + (last_q * w + last_w * q) * v
        last_q, last_w = q, w


@compiled
def calm(s: Any) -> None:
    """The inputs as if the other axes stood still."""
    for i in range(MOTION_FEATURES, MOTION_FEATURES + s.model_inputs):
        s.calm[i] = 0.0 if s.told[i] > 1 else s.now[i]


@compiled
def inertia(s: Any) -> float:
    """What the partners' levels add to it."""
    total, last_q = 0.0, 0.0
    for i in range(s.partners):
        at, q = s.cross_at + EACH * i, s.now[s.partners_at + 3 * i]
        total += q * (s.theta[at] + s.theta[at + 1] * q + s.theta[at + EACH] * last_q)
        last_q = q
    return total
