"""Finding the separator, the width and the header of a delimited table."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, field

from trimtab.errors import Error
from trimtab.logs import units
from trimtab.logs.cells import is_text, is_value
from trimtab.logs.lines import HEAD, Lines
from trimtab.logs.stamps import STAMP

SEPARATORS = "\t;,| "

_REMARK = re.compile(r"(?:^\s*#(?![A-Z/0]+[!?,;\t])|^\s*//|\s(?:#|//)\s).*")
_WORD = re.compile("err|error|on|off|high|low", re.IGNORECASE)  # a heading, or a reading
_CLOCK = re.compile("time|date|stamp|clock", re.IGNORECASE)


def split(lines: list[str], separator: str) -> list[list[str]]:
    """The cells of each line. A stray quote spoils its own line and no other."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        if len(rows) == len(lines):
            return rows
    except csv.Error:
        pass
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]


def without_remarks(lines: list[str]) -> list[str]:
    text = "".join(lines)
    return [_REMARK.sub("", line) for line in lines] if "#" in text or "//" in text else lines


def stripped(lines: list[str], separator: str) -> list[list[str]]:
    return [[cell.strip() for cell in row] for row in split(lines, separator)]


def count_digits(text: str) -> int:
    return sum(map(text.count, "0123456789"))


@dataclass
class Grid:
    separator: str
    width: int
    widest: int  # of any row: some writers drop the empty cells at the end of a row
    sample: list[list[str]]  # rows of data
    digits: int  # how much of the file's sample this layout explains
    longest: int = 0  # a row this long is good too, since the header is
    start: int = 0  # the first line of data
    headings: list[tuple[str, str]] = field(default_factory=list)  # name and unit
    header_lines: list[int] = field(default_factory=list)
    preamble: list[list[str]] = field(default_factory=list)  # above the data, if none is a header

    def outweighs(self, labelled_digits: int) -> bool:
        """Whether to read the file as this table, and not as lines with labels in them."""
        wordy = self.separator == " " and any(map(is_text, self.sample[len(self.sample) // 2]))
        if self.headings and not wordy:
            return 2 * self.digits > labelled_digits
        return 0.8 * self.digits > labelled_digits


def detect(lines: Lines, stamped: bool) -> Grid | None:
    """The layout under which the most digits are parts of values."""
    grids = [grid for separator in SEPARATORS if (grid := _try(lines.sample, separator))]
    if not grids:
        return None
    most = max(grid.digits for grid in grids)
    # A separator that the file lacks gives one column, and reads 1,5 as well as the comma does.
    grid = max(grids, key=lambda g: (g.digits >= 0.9 * most, g.width > 1, g.digits))
    _find_header(grid, lines.all[:HEAD], stamped)
    return grid


def _try(sample: list[str], separator: str) -> Grid | None:
    if separator != "\t" and not any(separator in line for line in sample):
        return None
    rows = stripped(without_remarks(sample), separator)
    digits = [count_digits("".join(filter(is_value, row))) for row in rows]
    by_width: Counter[int] = Counter()
    for row, count in zip(rows, digits, strict=True):
        by_width[len(row)] += count
    if not by_width.total():
        return None
    width, total = by_width.most_common(1)[0]
    data = [row for row, count in zip(rows, digits, strict=True) if count and len(row) == width]
    return Grid(separator, width, max(+by_width), data, total)


def _find_header(grid: Grid, head: list[str], stamped: bool) -> None:
    rows = stripped(without_remarks(head), grid.separator)
    numeric = [
        index
        for index, column in enumerate(zip(*grid.sample, strict=True))
        if 2 * sum(map(is_value, column)) > len(column)
    ]

    def is_data(row: list[str]) -> bool:
        cells = [row[index] for index in numeric] if len(row) >= grid.width else []
        return any(map(is_value, cells)) and not any(map(is_text, cells))

    first = next((index for index, row in enumerate(rows) if is_data(row)), len(rows))
    needed = max(numeric, default=0) + 1
    above = [(i, names) for i in range(first) if (names := _names(head[i], grid, needed, stamped))]
    above = [(i, row) for i, row in above if not any(map(STAMP.fullmatch, row[1:]))] or above
    if not above and grid.separator != " " and grid.width > 1:
        # A capture often starts with the tail of the run before the board was reset.
        late = (i for i, row in enumerate(rows[:50]) if len(row) == grid.width)
        above = [(i, rows[i]) for i in late if all(map(is_text, rows[i]))][:1]
    if not above:
        grid.preamble = rows[:first]
        return
    unit_row = [""] * grid.width
    if len(above) > 1 and _are_units(above[-1][1]):
        line, unit_row = above.pop()
        grid.header_lines.append(line)
    line, names = above[-1]
    grid.header_lines.append(line)
    grid.start = max(grid.header_lines) + 1 if line < first else 0
    if line < first and len(rows[line]) == grid.widest > grid.width:
        grid.longest = grid.widest
    for heading, unit in zip(names, unit_row, strict=True):
        name, own = units.split_heading(heading)
        grid.headings.append((name, units.printable(unit).strip("()[]-") or own))


def _names(line: str, grid: Grid, needed: int, stamped: bool) -> list[str] | None:
    """The headings on a line, if it has one for each column."""
    line = line.lstrip("#%/ ") if re.match(r"\s*(#|//|% )", line) else line
    for separator in dict.fromkeys(grid.separator + "\t;,"):
        names = stripped([line], separator)[0]
        if len(names) == grid.width - 1 and line.startswith('"') and _are_numbered(grid.sample):
            names.insert(0, "")  # R gives its row numbers no heading
        if separator == " " and len(names) != grid.width:
            names = re.split(r"\s{2,}|\t", line.strip())
            if len(names) != grid.width:
                names = re.findall(r"[^\s(\[]+(?: ?[(\[][^()\[\]]*[)\]])?", line)
        while len(names) > grid.width and not names[-1]:
            names.pop()
        while len(names) > grid.width and stamped and _CLOCK.search(names[0]):
            names.pop(0)
        if len(names) == grid.widest:
            names = names[: grid.width]
        filled = [name for name in names if name]
        words = [name for name in filled if is_text(name) or _WORD.fullmatch(name)]
        wordy = (2 * len(words) > len(filled) and any(map(is_text, words))) or (
            bool(filled) and is_text(filled[0]) and all(name.isdigit() for name in filled[1:])
        )
        if wordy and needed <= len(names) <= grid.width and 2 * len(filled) >= needed:
            return names + [""] * (grid.width - len(names))
    return None


def _are_numbered(rows: list[list[str]]) -> bool:
    return all(row[0].isdigit() for row in rows)


def _are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    known = sum(cell[0] in "([" or units.is_unit(cell) for cell in filled)
    return 2 * known >= len(filled)


def check_unnamed(grid: Grid) -> None:
    """Refuse decimal commas between separating commas: they would read as twice the columns."""
    names = next((row for row in reversed(grid.preamble) if any(row)), [])
    cells = [cell for row in grid.sample for cell in row]
    if grid.separator != "," or not 0 < len(names) < grid.width or any("." in c for c in cells):
        return
    if all(map(is_text, names)) and (len(names) > 1 or any(re.match(r"0\d", c) for c in cells)):
        raise Error(
            f"the header names {len(names)} of {grid.width} columns, so the commas in "
            f"{','.join(grid.sample[0])[:60]!r} may be both separators and decimal marks. "
            "Save it with semicolons or decimal points, or name every column."
        )
