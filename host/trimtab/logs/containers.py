"""Workbooks, MATLAB files and JSON documents, opened by libraries into named tables of cells."""

import io
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

from trimtab.errors import Error

Tables = dict[str, list[str]]  # each table's lines, with tabs between the cells

_SYSID = {  # WPILib's SysId saves no headings. These are for a mechanism and for a drivetrain.
    4: "time (s),voltage (V),position,velocity",
    9: "time (s),left_voltage (V),right_voltage (V),left_position,right_position,left_velocity,"
    "right_velocity,angle,angular_rate",
}
_VALUES = {"data", "value", "values"}  # what one signal, and not a run, calls its samples


def from_bytes(content: bytes) -> Tables | None:
    try:
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from python_calamine import CalamineWorkbook

            book = CalamineWorkbook.from_filelike(io.BytesIO(content))
            sheets = (book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names)
            return {sheet.name: _sheet(sheet.to_python(skip_empty_area=False)) for sheet in sheets}
        if content.startswith(b"MATLAB ") and b"MAT-file" in content[:40]:
            from scipy.io import loadmat

            return _tables(loadmat(io.BytesIO(content), simplify_cells=True))
    except Exception as error:  # a damaged file can fail anywhere in these libraries
        raise Error(
            f"cannot open it as a workbook or a MATLAB file: {str(error)!r}. Save it as CSV or "
            ".xlsx, or in MATLAB with `save -v7`."
        ) from None
    return None


def from_json(text: str) -> Tables | None:
    """None for other text, and for JSON lines, which are read as labelled lines."""
    head = [line.strip() for line in text[:300].splitlines()[:3]]
    if not any(line.startswith(("[", "{")) for line in head):
        return None
    try:
        return _tables(json.loads(text))
    except (ValueError, RecursionError) as error:
        one_line = text.lstrip().startswith(("[[", "[{", '{"')) and "\n" not in text.strip()
        if one_line or "{" in head or "[" in head:
            raise Error(
                f"this JSON is damaged, cut short or has other text around it: {error}."
            ) from None
    return None


def _sheet(rows: list[list[Any]]) -> list[str]:
    """The library gives a stamp at midnight as a bare date. Among stamps, it gets its time back."""
    for index, column in enumerate(zip(*rows, strict=True)):
        kinds = Counter(map(type, column))
        if 0 < kinds[date] <= 2 * kinds[datetime]:
            for row in rows:
                if type(row[index]) is date:
                    row[index] = datetime.combine(row[index], time())
    return _lines(rows)


def _lines(rows: Iterable[Iterable[Any]]) -> list[str]:
    def text(cell: Any) -> str:
        if isinstance(cell, timedelta):
            return str(cell.total_seconds())
        return "" if cell is None else " ".join(str(cell).replace('"', "'").split())

    return ["\t".join([repr(c) if type(c) is float else text(c) for c in row]) for row in rows]


def _arrays(node: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """Every list of values or of rows in a document, under the keys that lead to it."""
    if isinstance(node, np.ndarray):
        node = (node.T if node.ndim == 2 and len(node) < node.shape[1] else node).tolist()
    if isinstance(node, dict):
        for key, inner in node.items():
            yield from _arrays(inner, (*path, key))
    elif isinstance(node, list) and len(node) > 1:
        first = node[0]
        inside = first.values() if isinstance(first, dict) else first
        if not isinstance(first, dict | list | np.ndarray):
            yield path, node
        elif isinstance(first, list) and first and isinstance(first[0], dict):  # lists of records
            joined = [one for part in node if isinstance(part, list) for one in part]
            yield from _arrays(joined, path)
        elif len(node) < 10 and any(isinstance(c, dict | list | np.ndarray) for c in inside):
            yield from _arrays({str(n): inner for n, inner in enumerate(node, 1)}, path)
        elif isinstance(first, dict):
            records = [record for record in node if isinstance(record, dict)]
            for key in {key: None for record in records for key in record}:
                yield from _arrays([record.get(key) for record in records], (*path, key))
        else:
            yield path, [list(row) for row in node if isinstance(row, list | np.ndarray)]
    elif isinstance(node, list) and node:
        yield from _arrays(node[0], path)


def _tables(document: Any) -> Tables:
    """Arrays of one length are the columns of one table, unless their names show them as runs."""
    arrays = dict(_arrays(document))
    if isinstance(document, dict) and "sysid" in document:
        tests = {".".join(path): rows for path, rows in arrays.items() if _width(rows) in _SYSID}
        return {n: _lines([_SYSID[_width(rows)].split(","), *rows]) for n, rows in tests.items()}
    members = defaultdict(set)
    for path in arrays:
        members[path[:-1]].add("".join(path[-1:]))
    alike = len({frozenset(keys) for keys in members.values()}) == 1 and not any(
        len(keys) < 3 and _VALUES & {key.lower() for key in keys} for keys in members.values()
    )
    groups: dict[object, dict[tuple[str, ...], list[Any]]] = defaultdict(dict)
    for path, array in arrays.items():
        groups[path[:-1] if alike else None, len(array)][path] = array
    return {
        ", ".join(".".join(path) for path in group): _lines(_rows(group, alike))
        for group in groups.values()
    }


def _width(array: list[Any]) -> int:
    return len(array[0]) if isinstance(array[0], list) else 0


def _rows(group: dict[tuple[str, ...], list[Any]], short: bool) -> Iterable[Sequence[Any]]:
    arrays = list(group.values())
    if len(arrays) == 1 and _width(arrays[0]):
        return arrays[0]
    columns: dict[str, Sequence[Any]] = {}
    for path, array in group.items():
        name = ".".join(path[-1:] if short else path) or "value"
        if _width(array):
            columns |= {f"{name}.{n}": c for n, c in enumerate(zip(*array, strict=False), 1)}
        else:
            columns[name] = array
    return [list(columns), *zip(*columns.values(), strict=True)]
