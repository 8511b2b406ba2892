"""The tables that describe the signals and the controller."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from trimtab.loop.ranged import Ranged
from trimtab.loop.section import Count, NonNegative, Number, Positive, Range, Section

Mode = Literal["learn", "frozen", "shadow", "off", "model"]
MODES = ("off", "shadow", "frozen", "learn", "model")  # in the order of tt_mode
# The id of something in Home Assistant.
ENTITY = r"(?:sensor|binary_sensor|switch|number|input_boolean|input_number)\.[a-z0-9_]+"
Entity = Annotated[str, Field(pattern=f"^{ENTITY}$")]

_Each = TypeVar("_Each")
# (hidden layer, output layer). One number stands for both.
PerLayer = Annotated[
    tuple[_Each, _Each],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else (value, value)),
]
_Factor = Annotated[Number, Field(ge=0.01, le=100)]


class Signal(Section, Ranged):
    range: Range
    unit: str = ""

    @property
    def is_phase(self) -> bool:
        """Whether it is an angle, of which the range is one turn."""
        return False

    def near(self, values: Any, others: Any) -> Any:
        """The values, or for an angle the same ones within half a turn of `others`."""
        turn = 2 * self.half
        return values - (values - others + self.half) // turn * turn if self.is_phase else values


class Sensor(Signal):
    """`range` is where setpoints lie, and a reading past `limits` trips at once."""

    limits: Range | None = None
    ramp: Positive | None = None  # the setpoint is approached no faster than this, a second
    dead_band: NonNegative = 0.0  # an error within this moves nothing
    wraps: StrictBool = False  # an angle, of which `range` is one turn
    entity: Entity | None = None

    @property
    def is_phase(self) -> bool:
        return self.wraps

    @model_validator(mode="after")
    def _around(self) -> Self:
        if self.wraps and self.limits:
            raise ValueError("has limits, but an angle that wraps has no ends. Remove one of them")
        if self.dead_band > self.half / 4:
            raise ValueError(
                f"has a dead_band of over an eighth of its range. Keep it within {self.half / 4:g}"
            )
        if self.limits and not self.limits[0] <= self.range[0] < self.range[1] <= self.limits[1]:
            raise ValueError("has limits inside its range, so a setpoint could trip. Widen them")
        return self


class Input(Signal):
    """A measured extra, or one state of a policy."""

    name: str
    kind: Literal["level", "phase", "axis"] = "level"  # a group adds those of the last kind
    cycles: Annotated[Count, Field(ge=1, le=1024)] = 1  # of a phase's load in each turn

    @model_validator(mode="after")
    def _turning(self) -> Self:
        if self.cycles > 1 and not self.is_phase:
            raise ValueError('has cycles, which only an angle can. Add kind = "phase"')
        return self

    @property
    def is_phase(self) -> bool:
        return self.kind == "phase"


class Relay(Section):
    """Seconds: from the start of one pulse to the next, and the shortest pulse and pause."""

    cycle: Positive
    min_on: NonNegative = 0.0
    min_off: NonNegative = 0.0

    @model_validator(mode="after")
    def _held(self) -> Self:
        if (both := self.min_on + self.min_off) > self.cycle * (1 + 1e-9):
            raise ValueError(
                f"has min_on and min_off that take {both:g} s together, which a cycle of "
                f"{self.cycle:g} s cannot hold. Raise cycle to {both:g} or more, or shorten them"
            )
        return self


class Actuator(Signal):
    """`range` fixes the scale; `limits` narrows the commands, and can change mid-run."""

    name: str = "command"
    safe: Number
    limits: Range | None = None
    full_scale: Positive | None = None  # the command at full power, if `range` stops short of it
    relay: Relay | None = None
    slew: Positive | None = None  # the command changes no faster than this, a second
    entity: Entity | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        return self.limits or self.range

    @property
    def fully_on(self) -> float:
        """The size of the command that gives an output's full duty."""
        return max(*map(abs, self.range), self.full_scale or 100.0 * (self.unit == "%"))

    @property
    def outputs(self) -> tuple[float, float]:
        """The least and the most that it is ever given. The limits of a relay are on its mean."""
        return self.range if self.relay else self.bounds

    @model_validator(mode="after")
    def _nested(self) -> Self:
        low, high = self.range
        if self.slew and self.relay:
            raise ValueError("has a slew, but a relay is only on or off. Remove one of them")
        if not low <= self.safe <= high:
            raise ValueError(f"has safe = {self.safe:g}. Choose a command in [{low:g}, {high:g}]")
        if self.bounds[0] < low or self.bounds[1] > high:
            raise ValueError(f"has limits outside its range. Keep them in [{low:g}, {high:g}]")
        return self


class Pid(Section):
    """u = kp·e + ki·∫e + kd·de/dt. Negative gains suit a reverse-acting plant."""

    kp: Number
    ki: Number = 0.0
    kd: Number = 0.0
    filter: NonNegative = 0.0
    crossover: Positive | None = None

    @model_validator(mode="after")
    def _one_sign(self) -> Self:
        if self.kp == 0:
            raise ValueError("has kp = 0. Give a proportional gain, or run `trimtab tune`")
        if self.kp * self.ki < 0 or self.kp * self.kd < 0:
            raise ValueError(
                "has gains of both signs. Make all positive, or all negative if a higher command "
                "lowers the measurement"
            )
        return self


class NetSettings(Section):
    hidden: Annotated[Count, Field(ge=1, le=64)] | None = None  # None: what suits the board
    replay: Annotated[Count, Field(ge=16, le=1024)] | None = None
    lean: StrictBool | None = None  # fewer terms and shorter ticks; None: what suits the board
    refine: StrictBool | None = None  # false: the model stays as it starts; None: likewise
    seed: Annotated[Count, Field(ge=0)] = 0
    mode: Mode = "learn"
    weights: str | None = None  # a weights file, relative to the loop file
    # The rest are a policy's. A layer gives amplitude·tanh(slope·(weights @ inputs + bias)).
    bias: StrictBool = True
    amplitude: PerLayer[_Factor] = (1.0, 1.0)
    slope: PerLayer[_Factor] = (1.0, 1.0)
    rate: PerLayer[Annotated[Number, Field(ge=0, le=100)]] | None = None  # of teaching
    momentum: PerLayer[Annotated[Number, Field(ge=0, lt=1)]] = (0.0, 0.0)


class Supervisor(Section):
    enabled: StrictBool = True
    timeout: Positive | None = None  # seconds without a response; None: from the gains
    patience: Positive | None = None  # seconds from cutting back to latching
