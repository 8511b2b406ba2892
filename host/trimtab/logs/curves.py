"""A value over time, from a file of two columns: a profile, or a load."""

import re

import numpy as np

from trimtab import files
from trimtab.errors import Error
from trimtab.logs import read_log
from trimtab.logs.lines import Floats

TIME = r"t|time.*|sec.*"  # headings of a column of times; without one, it is the first


def read_series(path: files.PathLike) -> tuple[Floats, Floats, str]:
    """Seconds from the first row, the values, and their unit."""
    log = read_log(path, quiet=True)
    if len(log) != 2 or len(log.lines) < 2:
        raise Error(
            f"{path} needs two columns, time and a value, and at least two rows. "
            f"It has {len(log.lines)} rows of {', '.join(log)}."
        )
    clock, value = sorted(log, key=lambda column: not re.fullmatch(TIME, column.lower()))
    times, values = log.seconds(clock), log[value]
    # A log can spare a row. A profile without one of its rows is another profile.
    among, after = range(log.lines[0] - 1, log.lines[-1]), log.lines[-1] + 1
    bad = [n for n, text in log.skipped.items() if n in among and re.match(r"[^#]*\d", text)]
    bad += [after] * bool(re.match(r'[ "]*\d', log.skipped.get(after, "")))
    if any(name != str(at) and re.fullmatch(r"[-\d.,]+", name) for name, at in log.numbers.items()):
        bad.append(log.lines[0] - 1)  # a damaged first row was taken for the headings
    for line in [*bad, *log.lines[~np.isfinite(times + values)]]:
        raise Error(
            f"{path}, line {line}: this is not two numbers, or is cut short. Correct or delete it."
        )
    if np.any(np.diff(times) < 0) or times[-1] == times[0]:
        raise Error(f"{path}: the times in column {clock} do not rise. Put the rows in order.")
    return times - times[0], values, log.units[value]


def corners(times: Floats, values: Floats, within: float, most: int) -> list[int] | None:
    """The rows that straight lines must join to pass `within` of all. None if over `most`."""
    kept = [0, len(times) - 1]
    times = times + 1e-9 * times[-1] * np.linspace(0, 1, len(times))  # so that a jump has two ends
    while len(kept) <= most:
        misses = np.abs(values - np.interp(times, times[kept], values[kept]))
        if misses.max() <= within:
            return kept
        kept = sorted([*kept, int(misses.argmax())])
    return None
