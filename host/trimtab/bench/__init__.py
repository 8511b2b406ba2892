"""The figures in the docs.

A suite is a module of this package with a function `tables(quick, progress) -> list[Table]`. The
first line of its docstring describes it. With `quick` it takes fewer samples. If it has a
parameter `data`, that is the folder of public data sets, or None.
"""

import inspect
import pkgutil
import re
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from trimtab.errors import Error

Progress = Callable[[float], None]
Cell = str | int | float | None  # None is a figure that could not be measured


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    def markdown(self) -> str:
        return "\n\n".join([self.title, self.grid(), *self.notes])

    def written_into(self, page: str) -> str:
        """`page`, with these figures in the table that follows the comment `<!-- title -->`."""
        table = rf"(?m)^(<!-- {re.escape(self.title)} -->\n)(?:\|.*\n)*"
        return re.sub(table, lambda found: f"{found[1]}{self.grid()}\n", page)

    def grid(self) -> str:
        lines = [list(self.header), *([_shown(cell) for cell in row] for row in self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        text = [any(isinstance(row[i], str) for row in self.rows) for i in range(len(widths))]
        lines.insert(
            1,
            ["-" * (w - 1) + ("-" if left else ":") for w, left in zip(widths, text, strict=True)],
        )
        padded = (
            [
                cell.ljust(w) if left else cell.rjust(w)
                for cell, w, left in zip(line, widths, text, strict=True)
            ]
            for line in lines
        )
        return "\n".join(f"| {' | '.join(line)} |" for line in padded)

    def as_json(self) -> dict[str, object]:
        rows = [dict(zip(self.header, row, strict=True)) for row in self.rows]
        return {"title": self.title, "rows": rows, "notes": list(self.notes)}


def children_time() -> float:
    """The CPU time of the child processes so far. Windows tells only the time of day."""
    if sys.platform == "win32":
        return time.perf_counter()
    import resource

    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def suites() -> dict[str, str]:
    """The name and description of each suite."""
    found = {module.name: _suite(module.name) for module in pkgutil.iter_modules(__path__)}
    return {name: (suite.__doc__ or "").splitlines()[0] for name, suite in found.items() if suite}


def find(name: str, data: Path | None = None) -> Callable[[bool, Progress], list[Table]]:
    known = {module.name for module in pkgutil.iter_modules(__path__)}
    if not (suite := name in known and _suite(name)):
        raise Error(f"There is no suite {name!r}. Choose from: {', '.join(suites())}.")
    reads_data = "data" in inspect.signature(suite.tables).parameters
    return partial(suite.tables, **({"data": data} if reads_data else {}))


def _suite(name: str) -> ModuleType | None:
    module = import_module(f"{__name__}.{name}")
    return module if hasattr(module, "tables") else None


def _shown(cell: Cell) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 100 else f"{cell:.3g}"
