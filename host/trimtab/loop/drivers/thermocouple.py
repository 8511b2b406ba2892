"""A thermocouple behind a MAX6675 or a MAX31855.

Both chips take a type K probe's voltage for a straight line, which is 3 K out at 250 °C, so the
board corrects it by NIST's curve. A MAX6675 reads from 0 to 1,017 °C, and a MAX31855 from -200 to
1,372 °C. Their conversion times are those of public drivers.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from trimtab.loop.control import Signal
from trimtab.loop.drivers import type_k
from trimtab.loop.drivers.base import Constants, degrees
from trimtab.loop.drivers.table import Piecewise, Values
from trimtab.loop.section import Section

if TYPE_CHECKING:
    from trimtab.hw.build.pinout import Pinout
    from trimtab.hw.emulators.machine import Machine

MARGIN = 1.05  # on the datasheet's times, for the board's clock and a tick that comes late
AMBIENT = 25.0  # °C at the chip. From 10 to 85, taking this for it costs under 0.5 K.
SLACK = 0.1  # kelvin by which straight pieces may miss the curve; past the range, 1 K more in 50


@dataclass(frozen=True)
class Datasheet:
    """Of a chip. Times are the longest, in seconds."""

    bits: int
    quarters: tuple[int, int]  # the least and the most that are valid
    slope: float  # the millivolts that it takes for a degree
    first: float  # from power-up to a reading
    conversion: float

    def counts(self, celsius: ArrayLike) -> Values:
        """The quarters of a degree that it makes of a type K probe."""
        volts = type_k.millivolts(celsius) - type_k.millivolts(AMBIENT)
        return 4 * (AMBIENT + volts / self.slope)

    def curve(self, signal: Signal) -> tuple[Values, Values, Values]:
        """Each valid count, the probe's true °C, and by how much a board may miss that."""
        heats = np.arange(type_k.SPAN[0], type_k.SPAN[1] + 1)
        shown, (zero, degree) = self.counts(heats), degrees(signal)
        least, most = np.clip([math.floor(shown[0]), math.ceil(shown[-1])], *self.quarters)
        counts = np.arange(least, most + 1.0)
        heat = np.interp(counts, shown, heats)
        within = heat.clip(*((end - zero) / degree for end in signal.range))
        return counts, heat, SLACK + np.abs(heat - within) / 50


CHIPS = {
    "max6675": Datasheet(16, (1, 4094), 0.041, 0.22, 0.22),
    "max31855": Datasheet(32, (-8192, 8191), 0.041276, 0.2, 0.1),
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


class ThermocoupleSensor(Piecewise):
    name, keys, full = "thermocouple", ThermocoupleKeys, 1 << 16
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
        counts, heat, slack = self._chip.curve(signal)
        cure = "Use a MAX31855" if name == "max6675" else "Check its unit"
        self.follow(counts + self.full // 2, zero + degree * heat, degree * slack, cure)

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
        zero, degree = degrees(self.signal)
        self._celsius = (value - zero) / degree

    def word(self) -> int:
        """What a conversion gives. A temperature that is not a number stands for an open probe."""
        short, (low, high) = self._chip.bits == 16, self._chip.quarters
        if math.isnan(self._celsius):
            return 0b100 if short else 0x7FFD_1901
        counts = self._chip.counts(min(max(self._celsius, -270), 1400))
        quarters = round(float(np.clip(counts, low - 1, high + 1)))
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
