"""A voltage on an analog pin."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from trimtab.errors import Error
from trimtab.loop.control import Signal
from trimtab.loop.drivers.base import Constants, Ends, LinearSensor, SensorDriver
from trimtab.loop.section import Section

if TYPE_CHECKING:
    from trimtab.hw.build.pinout import Pinout
    from trimtab.hw.emulators.machine import Machine


class AnalogPin(Section):
    analog: str | None = None


class AnalogKeys(AnalogPin):
    scale: Ends | None = None  # the readings at 0 V and at the converter's reference voltage


class Converted(SensorDriver):
    """Any sensor on an analog pin. Its counts are the sum of `samples` conversions."""

    def __init__(self, key: str, table: AnalogPin, signal: Signal, pinout: "Pinout") -> None:
        super().__init__(key, table, signal, pinout)
        assert table.analog
        self.slot = pinout.convert(f"{key}.analog", table.analog)
        analog = pinout.pins.analog
        self._channel, self.samples = analog.channels[table.analog], pinout.samples
        self.full: int = analog.counts * self.samples

    @abstractmethod
    def counts(self, value: float) -> float: ...

    def show(self, machine: "Machine", value: float, before: float, seconds: float) -> None:
        machine.set_analog(self._channel, self.counts(value) / self.samples, self.samples > 1)


class AnalogSensor(LinearSensor, Converted):
    name, keys = "analog", AnalogKeys
    needs = 'analog = "PIN" and scale = [reading at 0 V, reading at full scale]'

    @classmethod
    def complete(cls, table: AnalogKeys, given: set[str]) -> bool:
        return given == {"analog", "scale"}

    def __init__(self, key: str, table: AnalogKeys, signal: Signal, pinout: "Pinout") -> None:
        super().__init__(key, table, signal, pinout)
        assert table.scale
        slack = signal.half * 1e-6
        if min(table.scale) > signal.range[0] + slack or max(table.scale) < signal.range[1] - slack:
            raise Error(
                f"board.{key}.scale {list(table.scale)} does not cover the range "
                f"{list(signal.range)}, so readings would clip. Correct it, or narrow the range."
            )
        self.calibrate(table.scale[0], (table.scale[1] - table.scale[0]) / self.full)

    def constants(self) -> Constants:
        return {"slot": self.slot, **super().constants()}
