"""The table that ties a loop to a board: pins and calibration."""

from collections.abc import Sequence
from typing import Self, TypeVar

from pydantic import StrictBool, model_validator

from trimtab.loop.drivers.analog import AnalogKeys, AnalogSensor
from trimtab.loop.drivers.base import OutputDriver, PinDriver, SensorDriver
from trimtab.loop.drivers.encoder import EncoderKeys, EncoderSensor
from trimtab.loop.drivers.pwm import PwmKeys, PwmOutput
from trimtab.loop.drivers.relay import RelayKeys, RelayOutput
from trimtab.loop.drivers.table import TableKeys, TableSensor
from trimtab.loop.drivers.thermistor import ThermistorKeys, ThermistorSensor
from trimtab.loop.drivers.thermocouple import ThermocoupleKeys, ThermocoupleSensor
from trimtab.loop.section import Number, Section

_AnyDriver = TypeVar("_AnyDriver", bound=type[PinDriver])

# A driver goes in one of these lists, and its keys among the bases of that list's table.
SENSORS: list[type[SensorDriver]] = [
    AnalogSensor,
    ThermistorSensor,
    TableSensor,
    ThermocoupleSensor,
    EncoderSensor,
]
OUTPUTS: list[type[OutputDriver]] = [PwmOutput, RelayOutput]


class Source(EncoderKeys, ThermocoupleKeys, TableKeys, ThermistorKeys, AnalogKeys):
    """Where a reading comes from."""

    @property
    def driver(self) -> type[SensorDriver]:
        return _choose(SENSORS, self)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        _choose(SENSORS, self)
        return self


class Outlet(RelayKeys, PwmKeys):
    """Where the command goes."""

    @property
    def driver(self) -> type[OutputDriver]:
        return _choose(OUTPUTS, self)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        _choose(OUTPUTS, self)
        return self


def _choose(drivers: Sequence[_AnyDriver], table: Section) -> _AnyDriver:
    given = {key for key in table.model_fields_set if getattr(table, key) is not None}
    for driver in drivers:
        if given <= driver.keys.model_fields.keys() and driver.complete(table, given):
            return driver
    raise ValueError(f"needs either {'; or '.join(driver.needs for driver in drivers)}")


class BoardSettings(Section):
    """With no pins, an image talks to the host and drives nothing."""

    name: str | None = None  # stands in for --board
    sensor: Source | None = None
    inputs: dict[str, Source] = {}  # noqa: RUF012 (pydantic copies it)
    actuator: Outlet | None = None
    setpoint: Number | None = None  # at power-on
    knob: str | None = None  # an analog pin that sets the setpoint, across the sensor's range
    arm_at_boot: StrictBool = False

    @property
    def sources(self) -> dict[str, Source]:
        """By the keys of a loop's own `sources`."""
        inputs = {f"inputs.{name}": source for name, source in self.inputs.items()}
        return inputs | ({"sensor": self.sensor} if self.sensor else {})

    @property
    def wired(self) -> bool:
        return bool(self.sensor or self.inputs or self.actuator or self.knob)
