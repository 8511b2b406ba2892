"""The replay buffer: past inputs of the net, each with the command that it turned out to need."""

from typing import Any

from trimtab.loop import AssistLoop, scaling
from trimtab.loop.scaling import MOTION_FEATURES
from trimtab.reference.stages import Settings, compiled, floats, integers, network, vectors, within

IDLE = 4  # samples in a row with the same inputs
TARGET = 21  # its place in a sample
FIELDS = [
    *integers("slots latch_at sum_from store_at every phase filled unmoved random"),
    *floats("fed total"),
    *vectors("next last_moved"),
    *floats("replay", 1024, TARGET + 1),
]


def settings(loop: AssistLoop) -> Settings:
    return vars(scaling.cycle(loop)) | {"slots": loop.slots}


@compiled
def draw(s: Any, count: int) -> int:
    s.random = (s.random * 25173 + 13849) & 65535
    return int(s.random * count >> 16)


@compiled
def remember(s: Any) -> bool:
    """One tick of the cycle that builds a sample. True on the tick that ends it."""
    x, fed, fits = s.next, s.modelled + s.share, True
    if s.phase == s.latch_at:
        network.motion(s, x)
        for i in range(MOTION_FEATURES, s.features):
            x[i] = s.now[i]
        x[s.features] = s.has_slow * within((s.level - s.slow) / network.ROOMY, 1.0)
        s.fed, fits = fed, max(abs(x[0]), abs(x[1]), abs(x[2])) < 1
    if s.paused or not fits:
        s.phase = 0
        return False
    s.total = (0.0 if s.phase == s.sum_from else s.total) + within(s.last[0] - fed, 1.0)
    storing = s.phase == s.store_at
    s.phase = (s.phase + 1) % s.every
    if storing:
        moved = False
        for i in range(s.features + 1):
            moved |= abs(x[i] - s.last_moved[i]) >= 1 / 64
        s.unmoved = 0 if moved else s.unmoved + 1
        if s.unmoved < IDLE:
            slot = s.filled if s.filled < s.slots else draw(s, s.slots)
            s.filled += s.filled < s.slots
            for i in range(s.features + 1):
                s.replay[slot, i] = x[i]
                s.last_moved[i] = x[i] if moved else s.last_moved[i]
            s.replay[slot, TARGET] = within(s.fed + s.total / (s.store_at - s.sum_from + 1), 1.0)
    return bool(storing)
