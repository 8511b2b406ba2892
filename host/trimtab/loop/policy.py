"""The table that says what a policy should achieve, and how to train it."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from trimtab.loop.section import NonNegative, Number, Positive, Section

Method = Literal["cma", "bptt"]


class PolicySettings(Section):
    """A tick costs the sum of weight·(signal − goal)² over the states and commands in `cost`."""

    episode: Positive | None = None  # seconds; None: 200 ticks
    spread: tuple[NonNegative, ...] = ()  # an episode starts within this of each plant.state
    cost: dict[str, NonNegative] = Field(default_factory=dict)
    goal: dict[str, Number] = Field(default_factory=dict)
    plant_cost: StrictBool = False  # the plant returns a cost of its own after the states
    method: Method = "cma"
    effort: Annotated[Number, Field(ge=0.001, le=1000)] = 1.0  # a factor on the training's length
    # The best linear law that training found: for each command, a gain a state and an offset.
    linear: tuple[tuple[Number, ...], ...] | None = None
