"""Numbers as they are written in one column: decimal mark, digit groups and a trailing unit."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from trimtab.errors import Error
from trimtab.logs import stamps, units
from trimtab.logs.lines import Floats

SWITCHES = {"on": 1.0, "off": 0.0, "true": 1.0, "false": 0.0, "high": 1.0, "low": 0.0}
_MISSING = (
    r"[-+]?(?:nan|inf|infinity)|ovf|n/?a|null|none|unknown|unavailable|err|error|-+|\?+"
    r"|#[A-Z/0]+[!?]?"
)

# A converted cell is NaN where the file says that there is no reading, and this where it is text.
GARBLED = math.inf

_NO_READING = re.compile(f"(?:{_MISSING})?", re.IGNORECASE)
_CELL = re.compile(
    r"(?P<number>[-+]?(?:\d{1,3}(?:[.,' ]\d{3})+(?:[.,]\d*)?|\d+(?:[.,]\d*)?|[.,]\d+)"
    r"(?:[eE][-+]?\d+)?) ?(?P<unit>(?:[%°℃]|[^\W\d_])(?:[%°/²³]|[^\W\d_]){0,7})?"
)
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{groups}' ]\d{{3}})+(?:[{mark}]\d*)?")
    for mark, groups in (".,", ",.")
}


def is_value(cell: str) -> bool:
    """Whether a stripped cell holds a number, a switch's state or a clock stamp."""
    return bool(_CELL.fullmatch(cell) or cell.lower() in SWITCHES or stamps.STAMP.fullmatch(cell))


def is_text(cell: str) -> bool:
    return not (is_value(cell) or _NO_READING.fullmatch(cell))


def is_torn(ends: Sequence[str]) -> bool:
    """Whether the value that ends an unfinished line lacks decimals that all before it have."""
    places = [len(re.split("[.,]", end.strip() + ".")[1]) for end in ends]
    fixed = len(places) > 10 and len(set(places[:-1])) == 1
    return fixed and places[-1] < places[0] and not _NO_READING.fullmatch(ends[-1].strip())


def _number(text: str, mark: str) -> float | None:
    other = "," if mark == "." else "."
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(f"[{other}' ]", "", text)
    elif other in text:
        return None
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


@dataclass(frozen=True)
class Style:
    """How one column is written."""

    mark: str = "."
    unit: str = ""
    clock: bool = False
    text: bool = False

    def convert(self, cells: Sequence[str]) -> Floats:
        if self.text:
            return np.full(len(cells), np.nan)
        if self.clock:
            return stamps.parse(cells)
        plain = cells
        if self.unit or self.mark == ",":
            joined = "\n".join(cells) + "\n"
            if self.mark == ",":
                joined = joined.replace(".", "?").replace(",", ".")
            plain = joined.replace(self.unit + "\n", "\n").split("\n")[:-1]
        with suppress(ValueError):
            values = np.fromiter(map(float, plain), np.float64, len(cells))
            return np.where(np.isinf(values), np.nan, values)
        seen = {cell: self._convert_one(cell.strip()) for cell in set(cells)}
        return np.fromiter(map(seen.__getitem__, cells), np.float64, len(cells))

    def _convert_one(self, cell: str) -> float:
        value = None
        if self.mark == ".":
            with suppress(ValueError):
                value = float(cell)
        if value is None and (match := _CELL.fullmatch(cell)):
            value = _number(match["number"], self.mark)
            scale = units.ratio(match["unit"] or self.unit, self.unit)
            value = math.nan if value is None else value * scale
        if value is None:
            return math.nan if _NO_READING.fullmatch(cell) else SWITCHES.get(cell.lower(), GARBLED)
        return value if math.isfinite(value) else math.nan


def styles(columns: Sequence[Sequence[str]], decimal: str | None, separator: str) -> list[Style]:
    """Work out each column's style from a sample of its stripped cells."""
    matches = [[m for cell in column if (m := _CELL.fullmatch(cell))] for column in columns]
    votes = [_marks_shown([m["number"] for m in found]) for found in matches]
    shown = {vote.most_common(1)[0][0] for vote in votes if vote}
    result = []
    for column, found, vote in zip(columns, matches, votes, strict=True):
        if sum(map(is_text, column)) > sum(map(is_value, column)):
            result.append(Style(text=True))
        elif sum(bool(stamps.STAMP.fullmatch(cell)) for cell in column) > len(found):
            result.append(Style(unit=stamps.unit(column), clock=True))
        else:
            numbers = [m["number"] for m in found]
            own = vote.most_common(1)[0][0] if vote else None
            unit = Counter(m["unit"] or "" for m in found).most_common(1)
            mark = own or decimal or _open_mark(numbers, shown, separator)
            result.append(Style(mark, unit[0][0] if unit else ""))
    return result


def _marks_shown(numbers: list[str]) -> Counter[str]:
    """A vote for each number that makes sense under only one decimal mark."""
    readable = ([mark for mark in ".," if _number(text, mark) is not None] for text in numbers)
    return Counter(marks[0] for marks in readable if len(marks) == 1)


def _open_mark(numbers: list[str], shown: set[str], separator: str) -> str:
    """The mark of a column that holds only the likes of 12 and 1,234, from its neighbours."""
    if len(shown) == 1:
        return next(iter(shown))
    doubtful = [text for text in numbers if "," in text]
    if not doubtful:
        return "."
    if separator == ";" and len(doubtful) == len(numbers):
        return ","
    raise Error(
        f"the comma in {doubtful[0]} could mark decimals or thousands. Say which is the decimal "
        "mark (--decimal , or --decimal .), or save the file without thousands separators."
    )
