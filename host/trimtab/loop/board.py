"""The table that ties a loop to a board: pins and calibration."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, StrictBool, model_validator

from trimtab.loop.control import Actuator
from trimtab.loop.section import Number, Positive, Section


def _sloping(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] == ends[1]:
        raise ValueError("has the same value twice. Give the values at the two ends")
    return ends


Scale = Annotated[tuple[Number, Number], AfterValidator(_sloping)]  # may rise or fall


class Source(Section):
    """Where a reading comes from: an analog pin, or a quadrature encoder."""

    analog: str | None = None
    scale: Scale | None = None  # the readings at 0 V and at the converter's reference voltage
    encoder: tuple[str, str] | None = None
    per_count: Number | None = None  # distance a count; a line of the encoder is four counts
    measures: Literal["position", "speed"] = "position"
    start: Number = 0.0  # the position at power-on

    @model_validator(mode="after")
    def _complete(self) -> Self:
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        is_encoder = self.encoder and self.per_count and not given & {"analog", "scale"}
        if not is_encoder and given != {"analog", "scale"}:
            raise ValueError(
                'needs either analog = "PIN" and scale = [reading at 0 V, reading at full scale], '
                'or encoder = ["PIN", "PIN"] and a per_count other than 0'
            )
        return self


class Drive(Section):
    """Where the command goes."""

    pwm: str
    direction: str | None = None  # high while the command is negative
    enable: str | None = None  # low from reset until the PWM holds the safe command
    frequency: Positive | None = None  # Hz; None: the board's own
    scale: Scale | None = None  # the commands at 0% and 100% duty; None: the actuator's range

    def ends(self, actuator: Actuator) -> tuple[float, float]:
        """The commands at 0% and 100% duty."""
        low, high = actuator.range
        return self.scale or ((0.0, max(-low, high)) if self.direction else (low, high))


class BoardSettings(Section):
    """With no pins, an image talks to the host and drives nothing."""

    name: str | None = None  # stands in for --board
    sensor: Source | None = None
    inputs: dict[str, Source] = {}  # noqa: RUF012 (pydantic copies it)
    actuator: Drive | None = None
    setpoint: Number | None = None  # at power-on
    knob: str | None = None  # an analog pin that sets the setpoint, across the sensor's range
    arm_at_boot: StrictBool = False

    @property
    def wired(self) -> bool:
        return bool(self.sensor or self.inputs or self.actuator or self.knob)
