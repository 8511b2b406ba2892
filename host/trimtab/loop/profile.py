"""The [profile] table: ramps and soaks that a loop follows by itself."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from trimtab.loop.section import NonNegative, Number, Positive, Section

MOST_POINTS = 128
Point = tuple[float, float]  # seconds, and a level


class Step(Section):
    """A ramp `to` a level in a `time` or at a `rate`, a jump to it with neither, or a `hold`."""

    to: Number | None = None
    time: Positive | None = None
    rate: Positive | None = None
    hold: Positive | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = {key for key, value in self if value is not None}
        if given not in ({"to"}, {"to", "time"}, {"to", "rate"}, {"hold"}):
            raise ValueError(
                "must be one of { to = LEVEL, time = SECONDS }, { to = LEVEL, rate = A_SECOND }, "
                "{ to = LEVEL } and { hold = SECONDS }"
            )
        return self


class ProfileSettings(Section):
    start: Number | None = None  # the level from which the first step goes
    steps: Annotated[tuple[Step, ...], Field(max_length=MOST_POINTS - 1)] = ()
    points: Annotated[tuple[tuple[NonNegative, Number], ...], Field(max_length=MOST_POINTS)] = ()
    file: str | None = None  # of points; `trimtab.load` puts them in its place
    end: Literal["off", "hold"] = "off"

    @property
    def corners(self) -> list[Point]:
        """From 0 s on. Two at one time are a jump."""
        if self.start is None:
            late = [(0.0, level) for time, level in self.points[:1] if time > 0]
            return [*late, *self.points]
        found = [(0.0, self.start)]
        for step in self.steps:
            time, level = found[-1]
            to = level if step.to is None else step.to
            seconds = abs(to - level) / step.rate if step.rate else step.time or step.hold or 0.0
            found.append((time + seconds, to))
        return found

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if sum(map(bool, (self.steps, self.points, self.file))) != 1:
            raise ValueError("needs one of steps, points and file")
        if bool(self.steps) != (self.start is not None):
            raise ValueError(
                "needs start, the level that its steps begin from"
                if self.steps
                else "has a start, which only steps use. Remove it"
            )
        if any(a[0] > b[0] for a, b in pairwise(self.points)):
            raise ValueError("has points whose times fall. Give each as [seconds, level], in order")
        if not self.file and self.corners[-1][0] == 0:
            raise ValueError("takes no time. Add a ramp or a hold")
        return self
