"""The table that says what a policy should achieve, and how to train it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import Field, StrictBool

from trimtab.loop.control import Input
from trimtab.loop.section import NonNegative, Number, Positive, Range, Section

Method = Literal["cma", "bptt"]
ROOM = 0.05  # of a state's range, that its setpoints leave free at each end


class PolicySetpoint(Section):
    """The state that a policy drives to a setpoint, and where setpoints lie."""

    state: str
    range: Range

    def check(self, states: Sequence[Input], goal: Mapping[str, float]) -> None:
        found = {one.name: one for one in states if not one.is_phase}
        if self.state not in found:
            raise ValueError(
                f"policy.setpoint.state is {self.state!r}. Name a state that is not a phase: "
                + ", ".join(found)
            )
        if self.state in goal:
            raise ValueError(f"{self.state} has both a setpoint and a goal. Delete the goal")
        if len(states) == 16:
            raise ValueError("a setpoint counts among a policy's 16 states. Measure one fewer")
        state = found[self.state]
        reach = state.half * (1 - 2 * ROOM)
        if max(abs(end - state.centre) for end in self.range) > reach * (1 + 1e-9):
            raise ValueError(
                f"policy.setpoint.range leaves the net no room to see {self.state} overshoot. Keep "
                f"it in [{state.centre - reach:g}, {state.centre + reach:g}], or widen that state's"
            )


class PolicySettings(Section):
    """A tick costs the sum of weight·(signal − goal)² over the states and commands in `cost`."""

    episode: Positive | None = None  # seconds; None: 200 ticks
    spread: tuple[NonNegative, ...] = ()  # an episode starts within this of each plant.state
    cost: dict[str, NonNegative] = Field(default_factory=dict)
    goal: dict[str, Number] = Field(default_factory=dict)
    setpoint: PolicySetpoint | None = None
    plant_cost: StrictBool = False  # the plant returns a cost of its own after the states
    method: Method = "cma"
    effort: Annotated[Number, Field(ge=0.001, le=1000)] = 1.0  # a factor on the training's length
    # The best linear law that training found: for each command, a gain a state and an offset.
    linear: tuple[tuple[Number, ...], ...] | None = None
