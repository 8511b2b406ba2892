"""Ground-motion records in the PEER strong-motion database's AT2 format."""

import re

import numpy as np

from trimtab.errors import Error
from trimtab.logs.log import Log

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]?\d{1,3})?"
_SIZES = re.compile(
    rf"\s*(?:NPTS\s*=\s*(\d{{1,9}})\s*,?\s*DT\s*=\s*({_NUMBER})|(\d{{1,9}})\s+({_NUMBER})\s+NPTS)"
)


def _sizes(lines: list[str]) -> tuple[int, int, float] | None:
    """The line that gives the number of points and their spacing, and those two."""
    for index, line in enumerate(lines[:10]):
        if match := _SIZES.match(line[:200]):
            return index, int(match[1] or match[3]), float(match[2] or match[4])
    return None


def is_record(lines: list[str]) -> bool:
    return _sizes(lines) is not None


def read(lines: list[str]) -> Log:
    sizes = _sizes(lines)
    assert sizes
    header, count, period = sizes
    rows = [re.findall(_NUMBER, line) for line in lines[header + 1 :]]
    values = np.array([float(value) for row in rows for value in row])
    if not (len(values) == count > 0 and 0 < period < 1e6 and np.isfinite(values).all()):
        raise Error(
            f"this PEER record promises {count} points {period:g} s apart, but holds "
            f"{np.isfinite(values).sum()}. It is damaged or cut short: fetch it again."
        )
    title = re.search(r"(\w+) TIME \w+ IN UNITS OF ([\w/]+)", lines[header - 1][:200].upper())
    name, unit = (title[1].lower(), title[2].lower()) if title else ("acceleration", "g")
    log = Log(np.repeat(np.arange(len(rows)) + header + 2, [len(row) for row in rows]))
    log.add("time", period * np.arange(count, dtype=np.float64), "s", 1)
    log.add(name, values, unit, 2)
    return log
