"""Wrap: every level that is remembered moves by a turn when the reading crosses the seam."""

from typing import Any

from trimtab.reference.stages import compiled, refine, sense


@compiled
def follow(s: Any, last: float) -> None:
    if abs(s.reading - last) <= 1:
        return
    turn = 2.0 if s.reading > last else -2.0
    s.setpoint += turn
    s.absorbed += turn
    s.level += turn
    s.slow += turn
    s.reference += turn
    s.seen_slow += turn
    s.anchor += turn
    for i in range(s.line_slots):
        s.line[i] += turn
    for i in range(4):
        s.lags[refine.LEVEL, i] += turn


@compiled
def setpoint(s: Any, asked: float) -> float:
    """The short way from the reading, and near half a turn on the same side as before."""
    along: float = s.setpoint + sense.angle(asked - s.setpoint)
    if abs(along - s.reading) > 1 + 1 / 64:
        along = s.reading + sense.angle(asked - s.reading)
    return along
