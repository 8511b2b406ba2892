"""The terms of tt_cross.h, which mix an axis's own motion with that of its partners."""

from dataclasses import dataclass
from typing import NamedTuple

from trimtab.loop.control import Input
from trimtab.loop.schema import AssistLoop, Loop

MOTIONS = ("level", "rate", "accel")
MOST_PARTNERS = 2
MOST_INPUTS = 8  # of the net's measured inputs, the model takes the first so many


class Term(NamedTuple):
    """The powers in it of this axis's level or motion, and of the partner's."""

    own: int
    partner: int
    inertial: bool = True  # it is of the kinetic energy, and so has two rates or an acceleration
    needs_move: bool = False  # it is zero while this axis stands still


EACH = (
    *(Term(1, power, needs_move=True) for power in (1, 2)),
    *(Term(*powers) for powers in ((0, 2), (1, 2), (1, 1), (2, 1), (0, 2), (0, 3))),
    *(Term(*powers, inertial=False) for powers in ((0, 2), (1, 1), (0, 3), (2, 1), (1, 2))),
)
PAIRED = Term(1, 1, needs_move=True)  # times the first partner's level


@dataclass(frozen=True)
class Cross:
    """As in `tt_cross_config`."""

    partners: int = 0
    first: int = 0

    @property
    def terms(self) -> list[Term]:
        return [*EACH * self.partners, *[PAIRED] * (self.partners > 1)]


def of(loop: Loop) -> Cross:
    """An axis that is driven both ways has as partners those whose whole motion its model sees."""
    if loop.wraps or loop.one_way or loop.net.lean:
        return Cross()
    first = sum(1 + one.is_phase for one in loop.inputs if one.kind != "axis")
    seen = [one.name.rpartition(".")[2] for one in _watched(loop)][: max(MOST_INPUTS - first, 0)]
    partners = sum(seen[: 3 * count] == [*MOTIONS] * count for count in (1, MOST_PARTNERS))
    return Cross(partners, first) if partners else Cross()


def _watched(loop: Loop) -> list[Input]:
    return [one for one in loop.inputs if one.kind == "axis"]


def is_known(loop: AssistLoop) -> bool:
    """Whether its [model] says what another axis does to it."""
    return bool(loop.model and any(one.name in loop.model.inputs for one in _watched(loop)))


def told(loop: Loop, unit: int) -> list[tuple[int, float]]:
    """For each of the model's inputs, its `tt_told`, and that part of the motion for an input of 1.

    Time is in 2^unit ticks. A lean loop has none of this, nor has one that watches no axis. The
    reading of an angle that wraps has no rate to take, and its level is not among the inputs.
    """
    seconds, halves = loop.period * 2**unit, {one.name: one.half for one in _watched(loop)}
    if loop.net.lean or not halves:
        return []
    found = []
    for one in loop.inputs:
        axis, _, motion = one.name.rpartition(".")
        if one.kind == "axis" and motion in MOTIONS and (half := halves.get(f"{axis}.level")):
            order = MOTIONS.index(motion)
            found.append((1 + order, one.half / half * seconds**order))
        else:
            found += [(0, 1.0)] * (1 + one.is_phase)
    return found[:MOST_INPUTS]
