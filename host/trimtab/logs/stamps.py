"""Clock stamps, in a column or put before each line by a terminal."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from trimtab.logs import units
from trimtab.logs.lines import Floats, sample_of

DAY = 86400.0
_LEAP_YEAR = datetime(2024, 1, 1, tzinfo=UTC)  # supplies what a stamp leaves out

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_DATE = (
    rf"(?:\d{{4}}|\d\d?)(?:[-/.]\d\d?[-/.]|[- ]{_MONTH}[- ])(?:\d{{4}}|\d\d?)"
    rf"|{_MONTH} +\d\d?(?:,? \d{{4}})?|\d{{1,4}} days"
)
_PATTERN = (
    rf"(?:(?P<date>{_DATE})(?:T|,? +|_))?"
    r"(?:(?P<hour>\d{1,3}):)?(?P<minute>\d{1,3}):(?P<second>\d\d)(?!\d)"
    r"(?:[.,:](?P<fraction>\d{1,9}))?(?: ?(?P<half>[AaPp])[Mm])?"
    r"(?:Z| UTC|(?P<zone>[-+]\d\d:?\d\d))?"
)
STAMP = re.compile(_PATTERN, re.ASCII)
BARE = re.sub(r"\?P<\w+>", "?:", _PATTERN)
_PREFIX = re.compile(
    rf"^(?: *\[?({BARE})(?:\] *| *-?> *|: +| +(?:[-|] +)?(?![ ,;\t]|[AaPp][Mm]\b)))?(.*)$",
    re.ASCII | re.MULTILINE,
)
_FIELDS = re.compile(rf"^(?:[ \t]*{_PATTERN}[ \t]*|.*)$", re.ASCII | re.MULTILINE)


def split_prefixes(lines: list[str]) -> tuple[list[str], list[str]]:
    """The stamp that starts each line, and the rest of it. No stamps if few lines have one."""
    sample = [line for line in sample_of(lines) if line.strip()]
    if 2 * sum(bool(stamp) for stamp, _ in _PREFIX.findall("\n".join(sample))) <= len(sample):
        return [], lines
    pieces = _PREFIX.split("\n".join(lines))
    return [stamp or "" for stamp in pieces[1::3]], pieces[2::3]


def unit(sample: Sequence[str]) -> str:
    """A stamp of two bare fields is mm:ss, unless it could as well be a time of day."""
    found = [match for cell in sample if (match := STAMP.fullmatch(cell.strip()))]
    if not found or any(m["hour"] or m["date"] or m["fraction"] or m["half"] for m in found):
        return "s"
    first, most = int(found[0]["minute"]), max(int(m["minute"]) for m in found)
    return "mm:ss" if most > 23 or (first == 0 and most < 23) else units.TWO_WAYS


def unit_of(heading: str, own: str) -> str:
    """The unit in a column's cells, unless its heading settles what they leave open."""
    settles = ":" in own and ":" in heading and units.seconds_in(heading)
    return heading if settles or not own else own


def parse(cells: Sequence[str]) -> Floats:
    """Seconds from some midnight, or NaN. The library reads each hour once, since it is slow."""
    hours: dict[tuple[str, str, str, str], int] = {}
    which, seconds = np.zeros(len(cells), int), np.full(len(cells), np.nan)
    for index, match in enumerate(_FIELDS.finditer("\n".join(cells)) if cells else ()):
        date, hour, minute, second, fraction, half, zone = match.groups("")
        if not (hour or fraction) and (date or half):
            hour, minute, second = minute, second, "0"
        if minute:
            which[index] = hours.setdefault((date, hour or "0", half, zone), len(hours))
            seconds[index] = 60 * int(minute) + float(f"{second}.{fraction}")
    if any(date for date, *_ in hours):  # in the order of day, month and year that spans the least
        orders = (True, False), (False, False), (False, True)
        tried = [
            np.array([_hour(*h, *order) if h[0] else np.nan for h in hours]) for order in orders
        ]
        tried = [one - np.fmin.reduce(one) for one in tried]
        best = min(tried, key=lambda one: (np.isnan(one).sum(), np.fmax.reduce(one)))
        return np.asarray(seconds + best[which])
    seconds += np.array([*(_hour(*one) for one in hours), np.nan])[which]
    known = np.isfinite(seconds)
    if (latest := seconds[known].max(initial=0)) < DAY:  # count on past midnight, or the hour
        period = 1440 if 1380 <= latest < 1440 else 3600 if latest < 3600 else DAY
        seconds[known] = np.unwrap(seconds[known], period=period)
    return seconds


def _hour(
    date: str, hour: str, half: str, zone: str, day: bool = False, year: bool = False
) -> float:
    from dateutil.parser import parse as read

    if not (date or half or zone):  # a stopwatch may pass 24 hours
        return 3600.0 * int(hour)
    if date.endswith(" days"):  # a duration, as pandas writes it
        return DAY * int(date.split()[0]) + 3600.0 * int(hour)
    hour = str(int(hour) % 12) if half else hour  # some write 13:00 PM
    with suppress(ValueError, OverflowError):
        text, day = f"{date} {hour}:00{half and half + 'm'} {zone}", day and not date[:4].isdigit()
        moment = read(text, default=_LEAP_YEAR, dayfirst=day, yearfirst=year)
        return (moment - _LEAP_YEAR).total_seconds()
    return np.nan
