"""A log once read: its columns, their units, and what was skipped."""

import numpy as np
from numpy.typing import NDArray

from trimtab.errors import Error
from trimtab.logs import units
from trimtab.logs.lines import Floats


class Log(dict[str, Floats]):
    """`{name: values}` in file order."""

    def __init__(self, lines: NDArray[np.int64]) -> None:
        super().__init__()
        self.source = "the log"
        self.lines = lines  # the file's line of each row, from 1
        self.units: dict[str, str] = {}
        self.numbers: dict[str, int] = {}  # each column's place in the file, from 1
        self.skipped: dict[int, str] = {}  # the text of each line that gave no row, by its number
        self.notes: list[str] = []
        self.runs = [0]  # the row at which each run starts
        self.fresh: dict[str, NDArray[np.bool]] = {}  # where a held column has a new reading

    def add(self, name: str, values: Floats, unit: str, number: int) -> None:
        self[name], self.units[name], self.numbers[name] = values, unit, number

    def __missing__(self, key: str) -> Floats:
        """A heading as the file spells it, with its unit, also finds its column."""
        name, unit = units.split_heading(str(key))
        if self.units.get(name) != unit:
            raise KeyError(key)
        return self[name]

    def find(self, column: str | int) -> str:
        """The name of a column, given its heading in any letter case or its number from 1."""
        wanted = str(column).strip()
        numbered = [name for name, number in self.numbers.items() if str(number) == wanted]
        folded = units.printable(wanted).casefold()
        named = [name for name in self if name.casefold() == folded]
        if numbered and named and numbered != named:
            raise Error(
                f"{self.source}: {wanted!r} is both the number of one column and the heading of "
                f"column {self.numbers[named[0]]}. Write '#{wanted}' for the first, or "
                f"'#{self.numbers[named[0]]}' for the second."
            )
        exact = [wanted] if wanted in self else []
        marked = [name for name, number in self.numbers.items() if f"#{number}" == wanted]
        bare, unit = units.split_heading(wanted)
        with_unit = [
            name
            for name, number in self.numbers.items()
            if name.casefold() in (bare.casefold(), f"{bare.casefold()}_{number}")
            if unit and self.units[name] == unit
        ]
        ending = [name for name in self if name.casefold().endswith(f".{folded}")]
        begun = [name for name in self if name.casefold().startswith(f"{folded} ")]
        # `Temp` is `Temp °C`, but `Probe` is not `Probe A` if there is also a `Probe B`.
        sure = [name for name in begun if self.units[name] or len(begun) == 1]
        short = [name for name in sure if units.is_unit(name[len(folded) + 1 :])]
        for matches in (exact, numbered, marked, with_unit, named, ending, short):
            if len(matches) == 1:
                return matches[0]
        raise Error(
            f"{self.source} has no column of numbers {wanted!r}. Choose from: {self.listing}."
        )

    @property
    def listing(self) -> str:
        return ", ".join(map(self.describe, self))

    def describe(self, name: str) -> str:
        """Such as `column 3 "temp" (°C)`."""
        number, unit = self.numbers[name], self.units[name]
        heading = "" if name == str(number) else f' "{name}"'
        return f"column {number}{heading}" + (f" ({unit})" if unit else "")

    def is_time(self, name: str) -> bool:
        """Whether a column's name or unit says that it is time."""
        return units.is_time(name, self.units[name])

    def seconds(self, column: str | int, unit: str | None = None) -> Floats:
        """A time column in seconds. `unit` overrides the log's own, and the default is seconds."""
        name = self.find(column)
        unit = unit or self.units[name] or "s"
        scale = units.seconds_in(unit)
        if unit == units.TWO_WAYS:
            raise Error(
                f"{self.source}: time is in {self.describe(name)}. Say which: --time-unit s for "
                "minutes and seconds, or --time-unit min for hours and minutes."
            )
        if scale is None:
            raise Error(
                f"{self.source}: {self.describe(name)} is taken as time, but {unit!r} is not a "
                "unit of time. Choose another column, or give ns, us, ms, s, min, h or days."
            )
        return self[name] * scale
