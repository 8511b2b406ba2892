"""Reading the rows of a delimited table."""

from collections.abc import Sequence
from dataclasses import replace
from operator import methodcaller

import numpy as np
from numpy.typing import NDArray

from trimtab.errors import Error
from trimtab.logs import cells, runs, stamps, units
from trimtab.logs.grid import Grid, check_unnamed, count_digits, split, without_remarks
from trimtab.logs.lines import Floats, Lines, LogColumn, Rows


def read(lines: Lines, grid: Grid, decimal: str | None) -> Rows:
    check_unnamed(grid)
    sample = list(zip(*grid.sample, strict=True))
    styles = cells.styles(sample, decimal, grid.separator)
    for index in range(1, grid.width):
        if _are_side_notes(sample[index - 1], sample[index]):
            styles[index] = cells.Style(text=True)
    # A unit in a cell of its own may be W in one row and kW in the next.
    apart = {i: one[0] for i, one in enumerate(sample) if i and units.takes_prefix(one[0])}
    rescaled = set()
    blocks: list[Floats] = []
    places: list[int] = []
    clocks: dict[int, list[str]] = {i: [] for i, style in enumerate(styles) if style.clock}
    misfits: list[int] = []
    for first, chunk in lines.chunks(grid.start):
        columns, kept = _columns(without_remarks(chunk), first, grid, misfits)
        block = np.full((grid.width, len(kept)), np.nan)
        for index, column in enumerate(columns):
            if index in clocks:
                clocks[index] += column  # dates are read in the light of the whole column
            else:
                block[index] = styles[index].convert(column)
            if index in apart and _rescale(block[index - 1], column, apart[index]):
                rescaled.add(index)
        blocks.append(block)
        places += kept
    values = np.hstack([np.empty((grid.width, 0)), *blocks])
    for index, column in clocks.items():
        values[index] = styles[index].convert(column)
    where = np.array(places, np.int64)
    good = _holds_data(values)
    if len(where) and where[-1] == len(lines.all) - 1:
        tail = split(lines.all[-30:], grid.separator)
        good[-1] &= not cells.is_torn([row[-1] for row in tail if len(row) >= grid.width])
    _check_misfits(misfits, int(good.sum()), grid)
    _check_headers(lines, where[~good].tolist(), grid)
    for index in rescaled:
        styles[index - 1] = replace(styles[index - 1], unit=apart[index])
    headings = grid.headings or [("", "")] * grid.width
    found = [
        LogColumn(name, stamps.unit_of(unit, style.unit), row, style.clock)
        for (name, unit), style, row in zip(headings, styles, values[:, good], strict=True)
    ]
    runs.refuse_side_by_side(found)
    return Rows(found, where[good], grid.header_lines)


def _are_side_notes(keys: Sequence[str], values: Sequence[str]) -> bool:
    """Settings that an instrument lists beside its samples, each under a name of its own."""
    named = [key for key, value in zip(keys, values, strict=True) if value]
    return 0 < len(set(named)) == len(named) < len(keys) / 2 and all(map(cells.is_text, named))


def _rescale(values: Floats, beside: Sequence[str], unit: str) -> bool:
    """To `unit`, where the cell beside a value has another prefix. Whether any has."""
    scales = {cell: units.ratio(cell.strip(), unit) for cell in set(beside)}
    scales = {cell: scale for cell, scale in scales.items() if scale > 0 and scale != 1}
    values *= [scales.get(cell, 1.0) for cell in beside]
    return bool(scales)


def _columns(
    chunk: list[str], first: int, grid: Grid, misfits: list[int]
) -> tuple[Sequence[Sequence[str]], Sequence[int]]:
    """The cells of the rows that fit, and their lines. Other rows of numbers join `misfits`."""
    separator, places = grid.separator, range(first, first + len(chunk))
    text = separator.join(chunk)
    regular = set(map(methodcaller("count", separator), chunk)) == {grid.width - 1}
    if regular and separator != " " and '"' not in text:  # then no row needs a list of its own
        flat = text.split(separator)
        return [flat[index :: grid.width] for index in range(grid.width)], places
    rows = dict(zip(places, split(chunk, separator), strict=True))
    odd = [place for place, row in rows.items() if len(row) != grid.width and not _fits(row, grid)]
    misfits += [place for place in odd if _numeric(rows.pop(place))]
    return list(zip(*rows.values(), strict=False))[: grid.width], list(rows)


def _fits(row: list[str], grid: Grid) -> bool:
    spare = "".join(row[grid.width :])
    overflows = spare.strip() if grid.separator == " " else count_digits(spare)
    return len(row) >= grid.width and (len(row) == grid.longest or not overflows)


def _numeric(row: list[str]) -> bool:
    return bool(row) and all(cells.is_value(cell.strip()) for cell in row)


def _holds_data(values: Floats) -> NDArray[np.bool]:
    """False for a line of chatter or of totals that happens to have the right number of cells."""
    live = values[np.isfinite(values).any(axis=1)]
    if not len(live):
        return np.zeros(values.shape[1], bool)
    garbled = live == cells.GARBLED
    good = np.isfinite(live).sum(axis=0) > garbled.sum(axis=0)
    return np.asarray(good & ~garbled[0])


def _check_misfits(misfits: list[int], rows: int, grid: Grid) -> None:
    if len(misfits) > max(3, rows / 4):
        raise Error(
            f"{rows} rows have {grid.width} cells, but {len(misfits)} rows of numbers do not "
            f"(the first is line {misfits[0] + 1}). Keep one table in a file, with a cell for "
            "every column in every row."
        )


def _check_headers(lines: Lines, skipped: list[int], grid: Grid) -> None:
    """Refuse two tables pasted together with their columns in different orders or units."""
    names = sorted(name for name, _ in grid.headings)
    for index in skipped if names else []:
        headings = [units.split_heading(c) for c in split([lines.all[index]], grid.separator)[0]]
        same = [
            new in (old, (old[0], "")) for new, old in zip(headings, grid.headings, strict=False)
        ]
        if sorted(name for name, _ in headings) == names and not all(same):
            raise Error(
                f"line {index + 1} starts a second table with its columns in another order or "
                "other units. Save each table as a file of its own."
            )
