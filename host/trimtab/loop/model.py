"""The [model] table: the command that a motion of the rig needs, in the loop file's own units."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, StrictBool, model_validator

from trimtab.loop.section import NonNegative, Number, Positive, Section

MOST_PROMPT = 3.0


class SlowMass(Section):
    """A mass that follows the level slowly, such as the water behind a boiler's shell."""

    gain: Number  # command for each unit by which the level is above it
    time: Positive  # seconds; its time constant


class InputEffect(Section):
    """What a measured input adds to the command that is needed."""

    gain: Annotated[tuple[Number, ...], Field(min_length=1, max_length=2)]  # a polynomial in x
    lag: NonNegative = 0.0  # seconds
    # The part of a change that skips the lag. Above 1 it leads, for a load that beats the actuator.
    prompt: Annotated[Number, Field(ge=0, le=MOST_PROMPT)] = 0.0

    @property
    def room(self) -> float:
        """The factor by which a lead can carry the input past its range."""
        return max(2 * self.prompt - 1, 1.0) if self.lag else 1.0


class ModelSettings(Section):
    """With y the level, x = y − `about`, and each tuple a polynomial in x, lowest power first:

        curve(command) = hold(x) + drag(x)·y′ + inertia(x)·y″ + friction·sign y′
                         + slow.gain·(y − slow mass) + Σ gain(x)·(input through its lag)

    y″ is held within ±`most_accel`. The reading is y through `lag` and the loop's `delay`. Where a
    higher command lowers the reading, drag, inertia, friction and slow.gain are negative.
    """

    about: Number = 0.0
    hold: Annotated[tuple[Number, ...], Field(min_length=1, max_length=4)]
    drag: Annotated[tuple[Number, ...], Field(min_length=1, max_length=3)]
    inertia: Annotated[tuple[Number, ...], Field(min_length=1, max_length=2)] = (0.0,)
    friction: Number = 0.0
    slow: SlowMass | None = None
    lag: NonNegative = 0.0
    most_accel: Positive | None = None
    # Points of [command, its effect], joined by straight lines that go on past the ends.
    curve: Annotated[tuple[tuple[Number, Number], ...], Field(max_length=33)] = ()
    inputs: dict[str, InputEffect] = Field(default_factory=dict)
    noise: NonNegative = 0.0  # of the reading, with its counts: one standard deviation
    plan: StrictBool = True  # false: too rough to plan by, so the PID gets the bare setpoint
    settle: Positive | None = None  # seconds of the plan's last approach, to start with

    def level_free(self) -> Self:
        """With every polynomial cut to its value at `about`."""
        inputs = {name: one.replace(gain=one.gain[:1]) for name, one in self.inputs.items()}
        first = {name: getattr(self, name)[:1] for name in ("hold", "drag", "inertia")}
        return self.model_copy(update=first | {"inputs": inputs})

    @model_validator(mode="after")
    def _rising(self) -> Self:
        steps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(self.curve)]
        if len(self.curve) == 1 or any(min(step) <= 0 for step in steps):
            raise ValueError("has a curve that does not rise. Give two or more rising points")
        return self
