"""Logs with a row for each reading: a name, a value and a time. A reading holds until the next."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from trimtab.errors import Error
from trimtab.logs import cells, stamps, units
from trimtab.logs.grid import Grid, split
from trimtab.logs.lines import Floats, Indices, Lines, LogColumn, Rows, sample_of
from trimtab.logs.runs import APART

Reading = tuple[str, int, str, str]  # a name, a line, and the text of a time and of a value

MOST_CELLS = 100_000_000  # in the table that the readings make

_NUMBER = r"[-+]?\d++(?:\.\d++)?+(?:[eE][-+]?\d++)?+"
_VALUE = rf"(?:{_NUMBER}|(?i:nan|on|off|true|false)\b)"
_UNIT = r"(?: ?(?!with\b)[^\s\d,;|§][^\s,;|]*+)?"
_TELEPLOT = re.compile(
    rf"(?:>|(?=\w++:))(?P<name>[^\W\d][^:|]*+):(?P<points>(?:{_NUMBER}:{_VALUE};?)++)"
    r"(?:§(?P<unit>[^|]*+))?(?:\|(?!.*xy).*| *)$"
)
_PAIR = re.compile(rf"(?:(?P<name>[^\W\d]\w*+): +)?(?P<points>{_NUMBER} {_VALUE}) *$")
_QUOTED = re.compile(
    rf"(?:\[[^]]*+\])++: '(?P<name>[^']++)'(?:: Sending state| >>) (?P<value>{_VALUE}{_UNIT})"
)
_SINGLE = re.compile(rf">?(?P<name>[^\W\d][\w./-]*+)(?: *[:=] *| )(?P<value>{_VALUE}{_UNIT}) *$")
_NAMES = re.compile(r"_?(?:entity|name|sensor|tag|topic|key|field|variable|channel|signal)", re.I)
_TIMES = re.compile(r"^(?:ts|_time|last_\w+)$|stamp|epoch", re.I)
_VALUES = re.compile(r"_?(?:state|value|reading|payload)", re.I)
# What a thermostat or a humidistat says that it is doing: each action, and its opposite.
_OPPOSITES = {"heating": "cooling", "humidifying": "drying"}
_ACTIONS = {"idle", *_OPPOSITES, *_OPPOSITES.values()}


def from_lines(lines: Lines, prefixes: list[str], decimal: str | None) -> Rows | None:
    """Lines that give a name and a time each, in one of the ways that tools print them."""
    if _share(_TELEPLOT, lines) > 0.3:
        rows = _join(_points(_TELEPLOT, lines.all), decimal, "s")
        rows.columns[0].values /= 1000
        return rows
    if _share(_PAIR, lines) > 0.8:  # the lines without a name are one series more
        named = [match["name"] for line in lines.all if ":" in line if (match := _PAIR.match(line))]
        if len(named) > len(set(named)):
            return _join(_points(_PAIR, lines.all), decimal, "")
    if prefixes and _share(_QUOTED, lines) > 0.05:
        return _join(_stamped(_QUOTED, lines.all, prefixes), decimal, "")
    if prefixes and _share(_SINGLE, lines) > 0.8:
        found = list(_stamped(_SINGLE, lines.all, prefixes))
        counts = np.unique([name for name, *_ in found], return_counts=True)[1]
        if np.any((counts > 1) & (counts < 0.8 * counts.max(initial=0))):  # or they take turns
            return _join(found, decimal, "")
    return None


def as_labels(lines: Lines) -> Lines:
    """ESPHome's lines, where they have no stamps, as plain labels that take turns."""
    if _share(_QUOTED, lines) <= 0.05:
        return lines
    return Lines(
        [m.expand(r"\g<name>: \g<value>,") if m else "" for m in map(_QUOTED.match, lines.all)]
    )


def _share(pattern: re.Pattern[str], lines: Lines) -> float:
    return float(np.mean([bool(pattern.match(line)) for line in lines.sample if line.strip()]))


def _points(pattern: re.Pattern[str], lines: list[str]) -> Iterable[Reading]:
    for place, match in enumerate(map(pattern.match, lines)):
        if match:
            words, unit = re.split("[ :;]", match["points"]), match.groupdict().get("unit") or ""
            for time, value in zip(words[::2], words[1::2], strict=False):
                yield match["name"] or "value", place, time, f"{value} {unit}"


def _stamped(pattern: re.Pattern[str], lines: list[str], prefixes: list[str]) -> Iterable[Reading]:
    for place, match in enumerate(map(pattern.match, lines)):
        if match and prefixes[place]:
            yield match["name"], place, prefixes[place], match["value"]


def from_table(lines: Lines, grid: Grid, prefixes: list[str], decimal: str | None) -> Rows | None:
    """A table with a column that says which signal each row's value belongs to."""
    sample = list(zip(*grid.sample, strict=True))
    styles = cells.styles(sample, decimal, grid.separator)
    headings = grid.headings or [("", "")] * grid.width
    clocks = _clocks(sample, styles, headings)
    values = [i for i, (name, _) in enumerate(headings) if _VALUES.fullmatch(name)]
    texts = [i for i, style in enumerate(styles) if style.text and i not in values]
    numbers = [i for i, column in enumerate(sample) if any(map(cells.is_value, column))]
    numbers = [i for i in numbers if i not in clocks + texts]
    keys = [i for i in texts if values and _NAMES.match(headings[i][0])]
    keys.sort(key=lambda i: -len(set(sample[i])))
    if not keys and len(numbers) == 1:
        times = styles[clocks[0]].convert(sample[clocks[0]]) if clocks else np.zeros(len(sample[0]))
        keys = [i for i in texts if _share_the_time(np.array(sample[i]), times)]
    if not keys:
        return None
    key = keys[0]
    if not (clocks or prefixes):
        if len(numbers) == 1 and 1 < len(set(sample[key])) < len(sample[0]) / 5:
            raise Error(
                f"column {key + 1} names the signal in each row, but no column gives the time. "
                "Save it with a column headed time, or with a column for each signal."
            )
        return None
    numbers += [i for i in texts if i not in keys and _ACTIONS & set(map(str.lower, sample[i]))]
    table = [
        (place, row)
        for first, chunk in lines.chunks(grid.start)
        for place, row in enumerate(split(chunk, grid.separator), first)
        if len(row) > max(key, *clocks[:1], 0) and any(map(str.isdigit, lines.all[place]))
    ]
    if len(numbers) < 2 and len({row[key] for _, row in table}) < 2:
        return None
    main = (values or numbers)[0]
    suffixes = {main: ""} | {i: f".{headings[i][0] or i + 1}" for i in numbers if i != main}
    readings = (
        (row[key].strip() + suffix, place, prefixes[place] if prefixes else row[clocks[0]], cell)
        for place, row in table
        for index, suffix in suffixes.items()
        if index < len(row) and ((cell := row[index]) or index == main)
    )
    rows = _join(readings, decimal, "" if prefixes else headings[clocks[0]][1], grid.separator)
    rows.other_lines += grid.header_lines
    return rows


def _clocks(
    sample: list[tuple[str, ...]], styles: list[cells.Style], headings: list[tuple[str, str]]
) -> list[int]:
    """The columns that could be time, with the one that changes most often first."""
    found = [
        i
        for i, (style, (name, unit)) in enumerate(zip(styles, headings, strict=True))
        if style.clock or units.is_time(name, unit) or _TIMES.search(name)
        if not style.text
    ]
    if not (found or headings[0][0]) and _rises(styles[0].convert(sample[0])):
        return [0]
    return sorted(found, key=lambda i: -len(set(sample[i])))


def _rises(values: Floats) -> bool:
    return bool(values[-1] > values[0] and np.all(values[1:] >= values[:-1]))


def _share_the_time(names: NDArray[np.str_], times: Floats) -> bool:
    """Whether a few names take turns or each start the time again, unlike the phases of a test."""
    changes = names[1:] != names[:-1]
    few = 1 < len(set(names)) < len(names) / 5
    return few and bool(changes.mean() > 0.5 or np.all(times[1:][changes] < times[:-1][changes]))


def _join(readings: Iterable[Reading], decimal: str | None, unit: str, separator: str = "") -> Rows:
    """A row for each time at which anything was read, and a column for each name."""
    members = defaultdict(list)
    places, moments, texts = [], [], []
    for index, (name, place, moment, text) in enumerate(readings):
        members[name].append(index)
        places.append(place)
        moments.append(moment.strip())
        texts.append(text.strip())
    for own in members.values():
        if levels := _levels({texts[i] for i in own}):
            for i in own:
                texts[i] = levels.get(texts[i].lower(), texts[i])
    samples = [sample_of([texts[i] for i in own]) for own in members.values()]
    clock, *styles = cells.styles([sample_of(moments), *samples], decimal, separator)
    times, where = clock.convert(moments), np.array(places, np.int64)
    series = []
    for (name, own), style in zip(members.items(), styles, strict=True):
        kept = _in_order(name, np.array(own)[np.isfinite(times[own])], times, where)
        series.append((name, style, kept, style.convert([texts[i] for i in kept.tolist()])))
    used = [kept for *_, kept, values in series if np.isfinite(values).any()]
    every = np.concatenate([np.empty(0, np.int64), *used])
    grid, firsts = np.unique(times[every], return_index=True)
    if len(grid) * len(series) > MOST_CELLS:
        raise Error(f"it holds {len(series)} signals, which is too many. Export only the rig's.")
    columns = [LogColumn("time", stamps.unit_of(unit, clock.unit), grid, clock.clock)]
    for name, style, kept, values in series:
        held = np.r_[np.nan, values][np.searchsorted(times[kept], grid, side="right")]
        fresh = np.isin(grid, times[kept])
        columns.append(LogColumn(units.printable(name), style.unit, held, fresh=fresh))
    return Rows(columns, where[every[firsts]], where[np.isfinite(times)].tolist())


def _levels(states: set[str]) -> dict[str, str]:
    """A signal's actions as a switch's levels. Of two that work against each other, one is -1."""
    said = _ACTIONS.intersection(map(str.lower, states))
    for action, opposite in _OPPOSITES.items():
        if action in said or opposite in said:
            return {"idle": "0", action: "1", opposite: "-1" if action in said else "1"}
    return {}


def _in_order(name: str, own: Indices, times: Floats, where: Indices) -> Indices:
    """One signal's readings, oldest first. Sorting would shuffle two runs together."""
    if np.all(np.diff(times[own]) <= 0):
        own = own[::-1] if len(own) and times[own[0]] > times[own[-1]] else own
    elif len(back := np.flatnonzero(np.diff(times[own]) < 0)):
        raise Error(
            f"it holds several runs: the time of {name!r} goes back at line "
            f"{where[own[back[0] + 1]] + 1}. {APART}"
        )
    return own
