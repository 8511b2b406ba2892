"""Clock stamps, in a column or put before each line by a terminal."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from trimtab.logs.lines import Floats, sample_of

DAY = 86400.0

_PATTERN = (
    r"(?:(?P<a>\d{4}|\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>\d{4}|\d\d?)(?:T|,? +|_))?"
    r"(?:(?P<hour>\d{1,3}):|(?=\d\d?:\d\d[.,]\d))(?P<minute>\d\d?):(?P<second>\d\d)"
    r"(?:[.,:](?P<fraction>\d{1,9}))?(?: ?(?P<half>[AaPp])[Mm])?"
    r"(?:Z| UTC|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d))?"
)
STAMP = re.compile(_PATTERN, re.ASCII)
BARE = re.sub(r"\?P<\w+>", "?:", _PATTERN)
_PREFIX = re.compile(
    rf"^(?: *\[?({BARE})(?:\] *| *-?> *|: +| +(?:[-|] +)?(?![ ,;\t]|[AaPp][Mm]\b)))?(.*)$",
    re.ASCII | re.MULTILINE,
)
_ZEROS = str.maketrans("123456789", "0" * 9)


def split_prefixes(lines: list[str]) -> tuple[list[str], list[str]]:
    """The stamp that starts each line, and the rest of it. No stamps if few lines have one."""
    sample = [line for line in sample_of(lines) if line.strip()]
    if 2 * sum(bool(stamp) for stamp, _ in _PREFIX.findall("\n".join(sample))) <= len(sample):
        return [], lines
    pieces = _PREFIX.split("\n".join(lines))
    return [stamp or "" for stamp in pieces[1::3]], pieces[2::3]


def parse(cells: Sequence[str]) -> Floats:
    """Seconds from some midnight, or NaN. Stamps of one shape are converted together."""
    shapes = "\n".join(cells).translate(_ZEROS).split("\n")
    groups = defaultdict(list)
    for index in range(len(cells)):
        groups[shapes[index]].append(index)
    seconds = np.full(len(cells), np.nan)
    dates = np.zeros((3, len(cells)))
    for shape, members in groups.items():
        match = STAMP.fullmatch(shape, len(shape) - len(shape.lstrip()), len(shape.rstrip()))
        if match:
            text = "".join([cells[index] for index in members]).encode("ascii", "replace")
            seconds[members], dates[:, members] = _fields(match, text)
    dated = dates[1] > 0
    if dated.any():
        seconds[dated] += DAY * _days(dates[:, dated])
        seconds[~dated] = np.nan
    return seconds


def _fields(shape: re.Match[str], text: bytes) -> tuple[Floats, list[Floats]]:
    digits = np.frombuffer(text, np.uint8).reshape(-1, len(shape.string))

    def field(name: str) -> Floats:
        start, end = shape.span(name)
        return (digits[:, start:end] - 48.0) @ 10.0 ** np.arange(end - start)[::-1]

    hour = field("hour")
    if shape["half"]:
        hour = hour % 12 + 12 * (shape["half"] in "Pp")
    zone = (60 * field("zone_hour") + field("zone_minute")) * (-1 if shape["sign"] == "-" else 1)
    fraction = field("fraction") / 10 ** len(shape["fraction"] or "")
    seconds = 3600 * hour + 60 * (field("minute") - zone) + field("second") + fraction
    return seconds, [field("a"), field("b"), field("c")]


def _days(dates: Floats) -> Floats:
    """Days from the first date, in the order of day, month and year that spans the least time."""
    a, b, c = dates.astype(np.int64)
    readings = []
    for year, month, day in [(a, b, c)] if a.max() > 31 else [(c, b, a), (c, a, b), (a, b, c)]:
        months = (12 * (year % 100 + 30) + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]").astype(np.float64) + day
        readings.append((bool(month.max() > 12), np.ptp(days), days - days[0]))
    best: Floats = min(readings, key=lambda reading: reading[:2])[2]
    return best


def elapsed(seconds: Floats) -> Floats:
    """Seconds from the first stamp, counting on past midnight."""
    known = np.isfinite(seconds)
    result = seconds.copy()
    stamps = seconds[known]
    if np.ptp(stamps) < DAY:
        stamps = np.unwrap(stamps, period=DAY if stamps.max() >= 3600 else 3600.0)
    result[known] = np.round(stamps - stamps[0], 9)
    return result
