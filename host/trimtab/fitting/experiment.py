"""From the columns of logs, with time as it was recorded, to evenly spaced samples."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise

import numpy as np

from trimtab.errors import Error
from trimtab.fitting import angles, signals
from trimtab.logs import Log
from trimtab.logs.runs import restarts, rises
from trimtab.logs.units import seconds_in
from trimtab.loop.rows import Row

SETPOINT = re.compile(r"set.?point|target|(?<![a-z])(sp|sv|ref|reference)(?![a-z])", re.IGNORECASE)
GAP = 2.5  # periods without a row, beyond which readings count as missing
BREAK = 30  # periods without a row, beyond which the log is two experiments
PLAUSIBLE_SECONDS = 10  # whole numbers without a unit that step by more may be milliseconds
USUAL_SECONDS = (10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600)  # between a slow log's rows


@dataclass(frozen=True)
class Columns:
    """Which columns to use, by name or number. Without `time`, rows are `period` apart."""

    input: str
    output: str
    extras: Sequence[str] = ()
    time: str | None = None
    period: float | None = None
    time_unit: str | None = None
    setpoint: str | None = None  # None: the column that is headed as one, if there is one
    wraps: tuple[float, float] | None = None  # one turn of an output that is an angle


@dataclass
class Recordings:
    """`runs` holds an array for each unbroken stretch: the output, the command, then the extras."""

    period: float
    names: list[str]
    units: list[str]
    resolution: float
    runs: list[Row] = field(default_factory=list)
    setpoints: list[Row] = field(default_factory=list)  # for each run, if the log has them
    reading: list[str] = field(default_factory=list)  # how the columns were taken
    notes: list[str] = field(default_factory=list)
    wraps: tuple[float, float] | None = None


def prepare(logs: Sequence[Log], columns: Columns) -> Recordings:
    if columns.period is not None and not 0 < columns.period < math.inf:
        raise Error(f"The period is {columns.period}. Give the seconds between rows, above zero.")
    wanted = [columns.output, columns.input, *columns.extras]
    names = [[log.find(column) for column in wanted] for log in logs]
    units, count = _common_units(logs, names), len(wanted)
    targets = [_setpoint(log, found, columns) for log, found in zip(logs, names, strict=True)]
    for log, found, target in zip(logs, names, targets, strict=True):
        angles.unwrap(log, found[0], target, columns.wraps)
    if all(targets):
        names = [found + target for found, target in zip(names, targets, strict=True)]
    readings = np.concatenate([log[found[0]] for log, found in zip(logs, names, strict=True)])
    experiment = Recordings(0.0, names[0][:count], units, signals.resolution(readings))
    experiment.wraps = columns.wraps
    clocks = [_clock(*pair, columns, experiment) for pair in zip(logs, names, strict=True)]
    samples = []
    for log, found, times in zip(logs, names, clocks, strict=True):
        experiment.notes += [f"{log.source}: {note}" for note in log.notes]
        values = np.array([log[name] for name in found])
        values[0] = np.where(log.fresh.get(found[0], True), values[0], np.nan)
        # Resampling would smear a glitch over its neighbours, so they go first.
        finders = [signals.output_glitches] + [signals.input_glitches] * (len(found) - 1)
        for name, row, finder in zip(found, values, finders, strict=True):
            glitches = finder(row)
            if signals.blank(row, glitches):
                lines = _listed(log.lines[glitches].tolist())
                experiment.notes.append(f"{log.source}: ignored a glitch in {name} on {lines}")
        kept = np.isfinite(times)
        times, values = times[kept], values[:, kept]
        if log.fresh:
            times, values = _between_readings(log.source, times, values, log[found[0]][kept])
        samples.append((log, times, values))
    experiment.period = columns.period or min(
        _period(times[np.isfinite(values[0])] if log.fresh else times)
        for log, times, values in samples
    )
    for log, times, values in samples:
        _resample(log.source, times, values, experiment)
    if not experiment.runs:
        raise Error(f"The log is too short at this period. {signals.WHAT_TO_RECORD}")
    experiment.setpoints = [row for run in experiment.runs for row in run[count:]]
    experiment.runs = [run[:count] for run in experiment.runs]
    return experiment


def _setpoint(log: Log, found: list[str], columns: Columns) -> list[str]:
    """The setpoint's column: the one that was given, or the only one that could be the output's."""
    if columns.setpoint:
        return [log.find(columns.setpoint)]
    low, high = np.nanquantile(log[found[0]], [0, 1])
    named = [name for name in log if SETPOINT.search(name) and name not in found]
    # Where the output has one of its own, as `bed.temp` has `bed.target`, the rest are others'.
    owners = {name: _words(SETPOINT.sub(" ", name)) for name in named}
    named = [name for name in named if owners[name] and owners[name] <= _words(found[0])] or named
    named = [name for name in named if np.any((log[name] > low) & (log[name] < 2 * high - low))]
    return named if len(named) == 1 else []


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.lower()))


def _between_readings(source: str, times: Row, values: Row, held: Row) -> tuple[Row, Row]:
    """Rows for a log of separate readings, from the time at which every column has had one.

    A recorder that saves only changes leaves out the readings that repeat. They are put back,
    except where the output jumped meanwhile or was unavailable: there the recorder was away.
    """
    first = int(np.isfinite(values[1:]).argmax(axis=1).max())
    read = np.flatnonzero(np.isfinite(values[0]))
    # The reading that held when the last input became known counts as taken then.
    if len(read) and read[0] < first and np.isfinite(held[first]):
        values[0, first], read = held[first], np.r_[first, read[read > first]]
    if len(read := read[read >= first]) < 10:
        raise Error(
            f"{source} is too short: the output has {len(read)} readings after the input's first. "
            + signals.WHAT_TO_RECORD
        )
    steps, jumps = np.diff(times[read]), np.abs(np.diff(values[0, read]))
    brief = steps < 1.5 * np.quantile(steps, 0.25)
    period = steps[brief].mean()
    steady = (jumps <= 2 * jumps[brief].max()) & np.isfinite(held[read[1:] - 1])
    counts = np.where(steady & ~brief, np.rint(steps / period) - 1, 0).astype(int).clip(0)
    if counts.sum() > signals.MOST_SAMPLES:
        raise Error(f"{source} is too long for its {period:g} s between readings. Export less.")
    back = np.arange(counts.sum()) - np.repeat(np.cumsum(counts), counts)
    repeats = np.repeat(times[read[1:]], counts) + np.repeat(steps / (counts + 1), counts) * back
    changes = times[1:][(np.nan_to_num(np.diff(values[1:])) != 0).any(axis=0)]
    changes = changes[(changes > times[read[0]]) & (changes < times[read[-1]])]
    sampled = np.union1d(times[read], repeats)
    every = np.union1d(sampled, changes)
    result = values[:, np.searchsorted(times, every, side="right") - 1]
    latest = read[np.searchsorted(times[read], every, side="right") - 1]
    result[0] = np.where(np.isin(every, sampled), values[0, latest], np.nan)
    return every, result


def _listed(lines: list[int]) -> str:
    more = f" and {len(lines) - 5} more" if len(lines) > 5 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"


def _common_units(logs: Sequence[Log], names: list[list[str]]) -> list[str]:
    units = []
    for same in zip(*names, strict=True):
        stated = sorted({log.units[name] for log, name in zip(logs, same, strict=True)} - {""})
        if len({unit.lstrip("°") for unit in stated}) > 1:
            raise Error(f"The logs give {same[0]} in {' and '.join(stated)}. Convert them to one.")
        units.append(stated[-1] if stated else "")
    return units


def _clock(log: Log, found: list[str], columns: Columns, experiment: Recordings) -> Row:
    """Each row's time in seconds, or NaN for a row whose time cannot be right."""
    rows = len(log.lines)
    if rows < 10:
        raise Error(f"{log.source} is too short: it has {rows} rows. {signals.WHAT_TO_RECORD}")
    name = log.find(columns.time) if columns.time else _default_time(log, columns)
    roles = ["output", "input", *["extra"] * len(columns.extras), "target"][: len(found)]
    if name is None:
        times = _apart(
            np.arange(rows, dtype=np.float64) * (columns.period or 0), log.runs[1:], columns
        )
        clock = f"{columns.period:g} s a row"
    else:
        times = log.seconds(name, columns.time_unit)
        times = _apart(times, sorted({*log.runs[1:], *restarts(times)}), columns)
        times = times if log.fresh else _rising(log, name, times, experiment.notes)
        if not (unit := columns.time_unit or log.units[name]):
            unit = _assumed_unit(log, name, times)
            times, unit = (
                times * (seconds_in(unit) or 1),
                f"{unit} (assumed: --time-unit changes that)",
            )
        clock = log.describe(name) + f", in {unit}" * (unit != log.units[name])
    given = [*zip(roles, found, strict=True), ("time", name)]
    for (role, one), (other, same) in combinations(given, 2):
        if one and one == same:
            raise Error(
                f"{log.source}: {log.describe(one)} is given two roles, {role} and {other}. "
                f"Give each its own column, from: {log.listing}."
            )
    length = sum(np.fmax.reduce(t) - np.fmin.reduce(t) for t in np.split(times, log.runs[1:]))
    experiment.reading += [f"{log.source}: {rows:,} rows over {length:.6g} s", f"  time    {clock}"]
    for role, one in sorted(zip(roles, found, strict=True), key=lambda pair: pair[0] != "input"):
        low, high = np.nanmin(log[one]), np.nanmax(log[one])
        experiment.reading.append(f"  {role:<8}{log.describe(one)}, {low:z.5g} to {high:z.5g}")
    return times


def _apart(times: Row, starts: list[int], columns: Columns) -> Row:
    """The times with a break before each run, so that no run is taken to continue another."""
    steps = np.diff(times[np.isfinite(times)])
    if not starts or not (steps > 0).any():
        return times
    pause = 2 * BREAK * max(float(np.median(steps[steps > 0])), columns.period or 0)
    parts = np.split(times.copy(), starts)
    for before, run in pairwise(parts):
        run += np.fmax.reduce(before) + pause - run[np.argmax(np.isfinite(run))]
    return np.concatenate(parts)


def _default_time(log: Log, columns: Columns) -> str | None:
    if log.fresh or columns.period:
        return next(iter(log)) if log.fresh else None
    timely = [name for name in log if log.is_time(name)]
    if len(timely) > 1:  # such as a temperature called T
        timely = [name for name in timely if _mostly_rises(log[name])]
    if len(timely) != 1:
        raise Error(
            f"{log.source}: say which column is time, with --time, or the seconds between rows, "
            f"with --period.{_rising_columns(log)}"
        )
    return timely[0]


def _mostly_rises(values: Row) -> bool:
    return rises(values) and bool(2 * np.isfinite(values).sum() > len(values))


def _rising_columns(log: Log) -> str:
    rising = [log.describe(name) for name, values in log.items() if _mostly_rises(values)]
    return f" The one that increases is {' or '.join(rising)}." if rising else ""


def _assumed_unit(log: Log, name: str, times: Row) -> str:
    times = times[np.isfinite(times)]
    step = _period(times)
    for unit, since_1970 in (("ms", 1e12), ("us", 1e15), ("ns", 1e18)):
        if since_1970 < times[0] < 4 * since_1970:
            return unit
    timely = step < 1e-4 or np.isclose(86400 * step, USUAL_SECONDS, rtol=0.005).any()
    if timely and 36_500 < times[0] < 73_000:  # a spreadsheet's dates are days since 1900
        return "days"
    if step > PLAUSIBLE_SECONDS and np.all(times == np.rint(times)):
        raise Error(
            f"{log.source}: {log.describe(name)} has no unit and steps by {step:g}, which could be "
            "seconds or milliseconds. Pass --time-unit s or --time-unit ms."
        )
    return "s"


def _rising(log: Log, name: str, times: Row, notes: list[str]) -> Row:
    """The times without lone glitches, and with rows that share a stamp spread out after it."""
    rows = np.flatnonzero(np.isfinite(times))
    steps = np.diff(times[rows])
    if int(np.sum(steps > 0)) < max(5, 3 * int(np.sum(steps < 0))):
        cure = _rising_columns(log)
        cure += (
            " Pass that as --time; the header may be out of step with the rows."
            if cure
            else " Give the seconds between rows with --period."
        )
        raise Error(
            f"{log.source}: {log.describe(name)} does not increase, so it is not time.{cure}"
        )
    usual = np.median(steps[steps > 0])
    before = np.r_[times[rows[1]] - 2 * usual, times[rows[:-1]]]
    after = np.r_[times[rows[1:]], times[rows[-2]] + 2 * usual]
    outside = np.maximum(before - times[rows], times[rows] - after) * (before <= after)
    outside[[0, -1]] *= outside[[0, -1]] > 3 * usual
    # Of two rows that are out of order with each other, the one further from its neighbours goes.
    lone = (outside > 0) & (outside >= np.r_[0, outside[:-1]]) & (outside > np.r_[outside[1:], 0])
    if lone.any():
        lines = _listed(log.lines[rows[lone]].tolist())
        notes.append(f"{log.source}: time is out of step on {lines}, left out")
    rows = rows[~lone]
    if len(backwards := np.flatnonzero(np.diff(times[rows]) < 0)):
        last, first = rows[backwards[0] : backwards[0] + 2]
        raise Error(
            f"{log.source}: time runs backwards at line {log.lines[first]}, from "
            f"{log[name][last]:g} to {log[name][first]:g}. If the board was reset there, save each "
            "part as a file of its own and give them all, or record again (`trimtab record`)."
        )
    steps = np.diff(times[rows])
    # A computer gives a burst of buffered rows all but the same stamp.
    fresh = rows[np.r_[True, steps > 0.02 * np.quantile(steps, 0.95)]]
    rows = rows[rows <= fresh[-1]]
    result = np.full(len(times), np.nan)
    result[rows] = np.interp(rows, fresh, times[fresh])
    return result


def _period(times: Row) -> float:
    """The mean step between gaps, as the roundest number within half a percent of it."""
    steps = np.diff(times)
    typical = np.median(steps)
    regular = np.mean(np.abs(steps - typical) < 0.2 * typical) > 0.7
    mean = steps[steps < (1.5 * typical if regular else 5 * np.quantile(steps, 0.9))].mean()
    if np.abs(times - times[0] - mean * np.arange(len(times))).max() < 0.01 * mean:
        return float(f"{mean:.6g}")
    candidates = (float(f"{mean:.{digits}g}") for digits in (1, 2, 3))
    return next(one for one in candidates if abs(one / mean - 1) <= 0.005)


def _resample(source: str, times: Row, values: Row, experiment: Recordings) -> None:
    period, steps = experiment.period, np.diff(times)
    usual = max(period, float(np.median(steps)))
    breaks, gaps = np.flatnonzero(steps > BREAK * usual) + 1, np.count_nonzero(steps > GAP * usual)
    if steps[steps <= BREAK * usual].sum() / period > signals.MOST_SAMPLES:
        raise Error(
            f"A period of {period:g} s makes too many samples of {source}. Give a longer one."
        )
    if len(breaks):
        experiment.notes.append(
            f"{source}: fitted in {len(breaks) + 1} parts, between runs or long gaps in time"
        )
    if gaps > len(breaks):
        experiment.notes.append(f"{source}: bridged {gaps - len(breaks)} short gap(s) in time")
    uneven = False
    for part, rows in zip(np.split(times, breaks), np.split(values, breaks, axis=1), strict=True):
        if len(part) < 10 or not np.isfinite(rows).any(axis=1).all():
            continue
        even = np.abs(part - part[0] - period * np.arange(len(part))).max() < 0.02 * period
        run = rows if even else _on_grid(part - part[0], rows, period, usual)
        uneven |= not even
        if run.shape[1] >= 10:
            experiment.runs.append(run)
    if uneven:
        experiment.notes.append(f"{source}: resampled to even steps of {period:g} s")


def _on_grid(times: Row, values: Row, period: float, usual: float) -> Row:
    """Readings are joined by straight lines. Inputs hold, and are averaged over each period."""
    edges = period * np.arange(int(times[-1] / period + 1e-6) + 2)
    grid, known = edges[:-1], np.isfinite(values[0])
    output = np.interp(grid, times[known], values[0, known])
    marks = times[known]
    after = np.clip(np.searchsorted(marks, grid), 0, len(marks) - 1)
    nearest = np.minimum(
        np.abs(marks[after] - grid), np.abs(grid - marks[np.maximum(after - 1, 0)])
    )
    output[nearest > 0.95 * usual] = np.nan
    ends, rows = np.r_[times, times[-1] + 2 * period], [output]
    for row in map(signals.held, values[1:]):
        areas = np.r_[0, np.cumsum((row - row[0]) * np.diff(ends))]
        means = row[0] + np.diff(np.interp(edges, ends, areas)) / period
        means[0] = row[0]  # which stands for all the time before the log
        rows.append(np.clip(means, row.min(), row.max()))
    return np.array(rows)
