"""A loop's [profile] with time in ticks, and how far through it a controller is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trimtab.errors import Error
from trimtab.loop import Loop, planning, watch
from trimtab.loop.profile import MOST_POINTS
from trimtab.loop.rows import Row
from trimtab.loop.terms import LARGEST

# Both are in the order of their enums in tt_fault.h.
ACTIONS = ("start", "pause", "abort")
STATES = ("idle", "running", "paused", "holding", "done", "stopped")
LEADING = STATES[1:4]  # in these the profile gives the setpoint
LONGEST = 1 << 29  # ticks


class Progress(NamedTuple):
    state: str
    seconds: float
    total: float
    setpoint: float

    def __str__(self) -> str:
        done, whole = (_clock(seconds) for seconds in (self.seconds, self.total))
        return self.state if self.state == "idle" else f"{self.state} at {done} of {whole}"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
    return f"{minutes}:{rest:02}"


@dataclass(frozen=True)
class Timetable:
    ticks: list[int]  # of each point; they rise from 0
    levels: list[float]  # in the sensor's units
    preview: int
    hold: bool

    def at(self, ticks: Row) -> Row:
        return np.asarray(np.interp(ticks, self.ticks, self.levels))


def of(whole: Loop) -> Timetable:
    loop = whole.assisted("A policy has no setpoint, and so no profile.")
    if loop.profile is None:
        raise Error("The loop has no [profile]. Add one, with its ramps and soaks.")
    if loop.profile.file:
        raise Error("profile.file has not been read. Open the loop file with trimtab.load(path).")
    corners, sensor = loop.profile.corners, loop.sensor
    if corners[-1][0] > LONGEST * loop.period:
        raise Error(f"The profile lasts over {LONGEST:,} periods. Give its times in seconds.")
    if len(corners) > MOST_POINTS:
        raise Error(f"The profile has over {MOST_POINTS} points, with the one at 0 s. Remove one.")
    ticks: list[int] = []
    for seconds, level in corners:
        advice = watch.unfollowed(loop, level)
        if advice or abs(level - sensor.centre) > LARGEST * sensor.half:
            raise Error(
                f"The profile goes to {level:g}, outside sensor.range. "
                + (advice or "Keep it within 31 times the range.")
            )
        ticks.append(max(round(seconds / loop.period), ticks[-1] + 1 if ticks else 0))
    preview = min(round(planning.preview(loop) / loop.period), LONGEST)
    return Timetable(ticks, [level for _, level in corners], preview, loop.profile.end == "hold")
