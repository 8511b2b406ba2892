"""Profile: a setpoint that the loop knows in advance, as straight lines between points."""

from typing import Any

from trimtab.loop import AssistLoop, timetable
from trimtab.loop.profile import MOST_POINTS
from trimtab.reference.stages import Settings, compiled, floats, integers

IDLE, RUNNING, PAUSED, HOLDING, DONE, STOPPED = range(len(timetable.STATES))
FIELDS = [
    *floats("point_ticks point_levels", MOST_POINTS),
    *floats("preview_seconds profile_level"),
    *integers("points preview holds profile_state profile_tick"),
]


def settings(loop: AssistLoop) -> Settings:
    if loop.profile is None:
        return {}
    table = timetable.of(loop)
    return {
        "point_ticks": table.ticks,
        "point_levels": table.levels,
        "points": len(table.ticks),
        "preview": table.preview,
        "preview_seconds": table.preview * loop.period,
        "holds": table.hold,
    }


@compiled
def level(s: Any, tick: int) -> float:
    found: float = s.point_levels[0]
    for i in range(1, s.points):
        part = (tick - s.point_ticks[i - 1]) / (s.point_ticks[i] - s.point_ticks[i - 1])
        found += min(max(part, 0.0), 1.0) * (s.point_levels[i] - s.point_levels[i - 1])
    return found


@compiled
def rate(s: Any) -> float:
    rise = level(s, s.profile_tick + s.preview) - s.profile_level
    return float(rise / s.preview_seconds) if s.profile_state == RUNNING else 0.0


@compiled
def advance(s: Any) -> None:
    if s.profile_state == RUNNING:
        s.profile_tick += 1
        s.profile_level = level(s, s.profile_tick)
        if s.profile_tick >= s.point_ticks[s.points - 1]:
            s.profile_state = HOLDING if s.holds else DONE
