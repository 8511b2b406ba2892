"""A thermocouple behind a MAX6675 or a MAX31855."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trimtab.loop.control import Signal
from trimtab.loop.drivers.base import Constants, LinearSensor, degrees
from trimtab.loop.section import Section

if TYPE_CHECKING:
    from trimtab.hw.build.pinout import Pinout
    from trimtab.hw.emulators.machine import Machine

MARGIN = 1.05  # on the datasheet's times, for the board's clock and a tick that comes late


@dataclass(frozen=True)
class Datasheet:
    """Of a chip. Times are the longest, in seconds."""

    bits: int
    reads: tuple[float, float]  # °C, with a type K probe
    first: float  # from power-up to a reading
    conversion: float


CHIPS = {
    "max6675": Datasheet(16, (0.25, 1023.5), 0.22, 0.22),
    "max31855": Datasheet(32, (-200.0, 1350.0), 0.2, 0.1),
}


class SerialPins(Section):
    cs: str
    sck: str
    so: str


class ThermocoupleKeys(Section):
    max6675: SerialPins | None = None
    max31855: SerialPins | None = None

    @property
    def thermocouple(self) -> tuple[str, SerialPins] | None:
        """The chip's name, and its pins."""
        return next(((name, pins) for name in CHIPS if (pins := getattr(self, name))), None)


class ThermocoupleSensor(LinearSensor):
    name, keys = "thermocouple", ThermocoupleKeys
    needs = "max6675 or max31855 = { cs, sck, so }"

    @classmethod
    def complete(cls, table: ThermocoupleKeys, given: set[str]) -> bool:
        return len(given) == 1

    def __init__(self, key: str, table: ThermocoupleKeys, signal: Signal, pinout: "Pinout") -> None:
        super().__init__(key, table, signal, pinout)
        assert table.thermocouple
        name, pins = table.thermocouple
        self._chip, self._period, numbers = CHIPS[name], pinout.period, pinout.pins.numbers
        for use, pin in pins:
            pinout.claim(f"{key}.{name}.{use}", pin, numbers, shared_as=use * (use != "cs"))
        self._pins = {use: numbers[pin] for use, pin in pins}
        zero, degree = degrees(signal)
        low, high = (zero + degree * end for end in self._chip.reads)
        cure = "Use a MAX31855" if name == "max6675" else "Check its unit"
        self.require_cover(low - degree / 4, high + degree / 2, cure)
        self.calibrate(zero, degree / 4)

    def constants(self) -> Constants:
        times = {"first": self._chip.first, "every": self._chip.conversion}
        ticks = {name: math.ceil(MARGIN * time / self._period) for name, time in times.items()}
        return {**ticks, **self._pins, "bits": self._chip.bits, **super().constants()}

    def attach(self, machine: "Machine") -> None:
        self._word = 0  # of the last conversion that was finished
        self._done_at = machine.time + self._chip.first
        self._left: int | None = None  # bits still to send, while it is selected
        self._clock = False
        machine.set_level(self._pins["so"], True)

    def show(self, machine: "Machine", value: float, before: float, seconds: float) -> None:
        self._celsius = self.counts(value) / 4

    def word(self) -> int:
        """What a conversion gives. A temperature that is not a number stands for an open probe."""
        short, (low, high) = self._chip.bits == 16, self._chip.reads
        if math.isnan(self._celsius):
            return 0b100 if short else 0x7FFD_1901
        quarters = round(4 * min(max(self._celsius, low - 0.25), high + 0.25))
        return quarters << 3 if short else quarters % 2**14 << 18 | 25 * 16 << 4

    def answer(self, machine: "Machine") -> None:
        """A conversion starts as CS rises, and is lost if CS falls too soon."""
        selected = machine.level(self._pins["cs"]) == 0
        clock, before = bool(machine.level(self._pins["sck"])), self._left
        if selected and self._left is None:
            if machine.time >= self._done_at:
                self._word = self.word()
            self._left = self._chip.bits
        elif selected and self._left and self._clock and not clock:
            self._left -= 1
        elif not selected and self._left is not None:
            self._left, self._done_at = None, machine.time + self._chip.conversion
        self._clock = clock
        if self._left != before:
            high = not self._left or self._word >> (self._left - 1) & 1
            machine.set_level(self._pins["so"], bool(high))
