"""What every sensor and output has."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import AfterValidator

from trimtab.errors import Error
from trimtab.loop.control import Actuator, Signal
from trimtab.loop.section import Number, Section

if TYPE_CHECKING:
    from trimtab.hw.build.pinout import Pinout
    from trimtab.hw.emulators.machine import Machine

UNIT = 1 << 24  # half of a signal's range, in the core's numbers
REACH = 63.5  # half ranges from the centre: past any reading that is valid, and within Q24
MOST_COUNTS = 1 << 28
FEWEST_LEVELS = 16  # that a reading or a PWM may have across its range
KELVIN = 273.15  # at 0 °C

Constants = Mapping[str, object]


def _sloping(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] == ends[1]:
        raise ValueError("has the same value twice. Give the values at the two ends")
    return ends


Ends = Annotated[tuple[Number, Number], AfterValidator(_sloping)]  # may rise or fall


def degrees(signal: Signal) -> tuple[float, float]:
    """0 °C and one degree of it, in the signal's unit. That is °C, unless it names F or K."""
    unit = re.sub(r"^deg(rees?)?|[°º\s_]", "", signal.unit.lower().replace("℉", "f"))
    if unit in ("f", "fahrenheit"):
        return 32.0, 1.8
    return KELVIN if unit in ("k", "kelvin") else 0.0, 1.0


class CoolerPin(Section):
    cooler: str | None = None  # a second output, for commands below the safe one


class PinDriver(ABC):
    name: ClassVar[str]  # of its header, and the prefix of what that declares
    keys: ClassVar[type[Section]]  # its part of the loop file's table
    needs: ClassVar[str]  # those keys, for a message
    levels: float  # how many steps it has across the signal's range

    @classmethod
    @abstractmethod
    def complete(cls, table: Any, given: set[str]) -> bool:
        """Whether the `given` keys of `table`, all of which are its own, are enough."""

    @abstractmethod
    def constants(self) -> Constants:
        """The fields of its NAME_settings.

        A field that is a list points to those numbers, as int16_t in program memory.
        """


class SensorDriver(PinDriver):
    coasts = False  # whether its pins keep changing between ticks
    samples = 1  # how many readings it adds up

    def __init__(self, key: str, table: Any, signal: Signal, pinout: "Pinout") -> None:
        """Claims its pins and checks its settings. `key` is its place under [board]."""
        self.key, self.signal = key, signal

    def require_cover(self, low: float, high: float, cure: str) -> None:
        """It can read from `low` to `high`."""
        least, most = self.signal.range
        if low > least or high < most:
            reads = f"only from {low:.4g} to {high:.4g}" if low < high else "nothing"
            raise Error(
                f"board.{self.key} reads {reads}, which does not cover the range {least:g} to "
                f"{most:g}. {cure}, or narrow the range."
            )

    def require_levels(self, levels: float, cure: str) -> None:
        """It has so many counts across the range."""
        if levels < FEWEST_LEVELS:
            raise Error(
                f"board.{self.key} gives only {levels:.3g} counts across its range, and a "
                f"loop needs {FEWEST_LEVELS}. {cure}."
            )
        self.levels = levels * self.samples

    def attach(self, machine: "Machine") -> None:
        """An emulated chip has just been powered."""

    @abstractmethod
    def show(self, machine: "Machine", value: float, before: float, seconds: float) -> None:
        """Within this time, make the pins say `value`. A tick ago they said `before`."""

    def coast(self, machine: "Machine", seconds: float) -> None:
        """Carry on for this time, since the next value is not known yet."""

    def answer(self, machine: "Machine") -> None:
        """A pin that the chip drives may have changed."""


class OutputDriver(PinDriver):
    def __init__(self, table: Any, actuator: Actuator, pinout: "Pinout") -> None:
        """Claims its pins and checks its settings."""
        self.actuator = actuator
        if table.cooler and actuator.safe in actuator.range:
            raise Error(
                "board.actuator.cooler is for commands below actuator.safe, and the other pin for "
                "those above. Give actuator.range both sides, such as [-40, 100] with safe = 0."
            )

    def claim(
        self, table: Any, choices: Mapping[str, Collection[str]], pinout: "Pinout"
    ) -> dict[str, int]:
        """The number of each pin that the table names, by its key."""
        named = {use: pin for use in choices if (pin := getattr(table, use)) is not None}
        for use, pin in named.items():
            pinout.claim(f"actuator.{use}", pin, choices[use])
        return {use: pinout.pins.numbers[pin] for use, pin in named.items()}

    @abstractmethod
    def command(self, machine: "Machine") -> float:
        """What an emulated chip's pins ask of the plant now."""


class LinearSensor(SensorDriver):
    """value = at_zero + per_count · counts, in the signal's own units."""

    wraps = False

    def calibrate(self, at_zero: float, per_count: float, also: str = "") -> None:
        """`also` is another cure for too few counts."""
        self.at_zero, self.per_count = at_zero, per_count
        levels = 2 * self.signal.half / abs(per_count) / self.samples
        self.require_levels(levels, f"Check the calibration, or use a finer sensor{also}")
        if self.levels > MOST_COUNTS or abs(self._line()["centre"]) > 4 * MOST_COUNTS:
            raise Error(f"board.{self.key} counts too far for 32 bits. Check per_count and start.")

    def counts(self, value: float) -> float:
        return (value - self.at_zero) / self.per_count

    def constants(self) -> Constants:
        return {f"line.{field}": value for field, value in self._line().items()}

    def _line(self) -> dict[str, int]:
        """The numbers of a `linear_scale`."""
        slope = self.per_count / self.signal.half * UNIT
        offset = (self.at_zero - self.signal.centre) / self.signal.half * UNIT
        if self.wraps:
            centre, reach, offset = 0, round(self.levels), offset % (2 * UNIT)
        else:
            centre = round(-offset / slope)
            reach = min(math.ceil(REACH / 2 * self.levels), 2 * MOST_COUNTS)
        gain, fraction = divmod(round(slope * 65536) + 32768, 65536)
        return {
            "centre": centre,
            "reach": reach,
            "offset": round(offset + centre * slope),
            "gain": gain,
            # Within a range of so few counts, the fraction is worth under 1/30 of one.
            "fraction": fraction - 32768 if self.levels > 2048 else 0,
        }
