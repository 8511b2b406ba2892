"""Lines that name their own values, such as `Time: 2s, Temp: 21.0C` or `{"t": 2, "y": 21.0}`."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, zip_longest

import numpy as np

from trimtab.logs import cells, stamps, units
from trimtab.logs.grid import count_digits
from trimtab.logs.lines import Indices, Lines, LogColumn, Rows

_WORDS = rf"(?i:nan|-?inf|ovf|n/a|null|none|err(?:or)?|{'|'.join(cells.SWITCHES)})"
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d+)*|\.\d+)(?:[eE][-+]?\d+)?"
# `Time: 01:20` is a stamp, but `Heater 1:20` is a label and its value.
_STAMP = rf"(?:(?<=[:=])|(?<=[:=] )|(?<!@)(?!\d+:\d\d(?![:.,]\d))){stamps.BARE}"
# Digits in a name, as in `T1:` or `Heater 2 =`, are not a value; nor is a word with no label.
_VALUE = re.compile(
    rf"(?<![\w.\[])(?:{_STAMP}|{_NUMBER}(?![\d.]| ?[:=])|\d+\.\d+(?=: ))"
    rf"|(?:(?<=[:=])|(?<=[:=] )){_WORDS}"
)
_STATE = re.compile(r"""(?<=[:=])\s*"?[^\W\d]\w*"?(?=[\s,;|])""")  # the `idle` of `mode=idle`
_UNIT = re.compile(r"( ?)((?:[%°℃*]|[^\W\d_])(?:[%°/²³]|[^\W\d_])*)(?!\w|\"(?!\s*[,}])|\s*[:=])")
_LABEL = re.compile(r"""((?:@|[^\W\d])[^,;|\t:={}"'>]*)["']?\s*[:=]?\s*["']?$""")
_GROUP = re.compile(r"(\w+): +\w+=$")  # the `extruder` of `extruder: target=50 temp=21`
_LEVEL = re.compile(r"^(?:INFO|DEBUG|ok)\]? +(?=\w)")
_ANY_STATE = "\ufeff"  # stands for a state in a form; no line holds it, as the reader drops it
_MOST_VALUES = 300


@dataclass(eq=False)
class Form:
    """One kind of line: the text between its values, and a sample of the values."""

    gaps: tuple[str, ...]
    places: list[int]
    sample: list[list[str]]

    @property
    def digits(self) -> int:
        return sum(count_digits("".join(row)) for row in self.sample)

    @cached_property
    def headings(self) -> list[tuple[str, str]]:
        parts = [_unit_and_label(gap, first=not i) for i, gap in enumerate(self.gaps)]
        named = [(units.split_heading(label), unit) for (_, label), (unit, _) in pairwise(parts)]
        names = [name for (name, _), _ in named]
        group, counts = "", Counter(names)
        for index, (before, after) in enumerate(pairwise(self.gaps)):
            if match := _GROUP.search(before[-80:]):
                group = f"{match[1]}."
            if before.strip() == "/" and index and names[index - 1]:  # T:21.0 /50.0
                names[index] = f"{names[index - 1]}.target"
            elif not index and after.startswith(": "):  # Stats 100.3: temp=21.0
                names[index] = "time"
            elif names[index] and counts[names[index]] > 1:
                names[index] = group + names[index]
        return [(name, unit or own) for name, ((_, own), unit) in zip(names, named, strict=True)]


def _unit_and_label(gap: str, first: bool) -> tuple[str, str]:
    """The unit of the value before a gap, and the label of the value after it."""
    unit = ""
    match = None if first else _UNIT.match(gap)
    if match and (not match[1] or units.is_unit(match[2]) or re.match("[,;|]", gap[match.end() :])):
        unit, gap = match[2], gap[match.end() :]
    label = _LABEL.search(gap.rpartition(_ANY_STATE)[2][-80:])
    return unit, _LEVEL.sub("", label[1]) if label else ""


def detect(lines: Lines) -> list[Form]:
    """The commonest labelled line, with its variants and any lines that take turns with it."""
    found: dict[tuple[str, ...], Form] = {}
    for place, line in enumerate(lines.sample):
        values = _VALUE.findall(line)
        if 0 < len(values) <= _MOST_VALUES:
            between = (re.sub(r"\s+", " ", gap) for gap in _VALUE.split(line))
            *gaps, end = (_STATE.sub(_ANY_STATE, gap) for gap in between)
            unit, _ = _unit_and_label(end, first=False)
            key = (gaps[0].lstrip(), *gaps[1:], unit)
            form = found.setdefault(_loose(key), Form(key, [], []))
            form.places.append(place)
            form.sample.append(values)
    forms = [f for f in found.values() if len(f.places) > 1 and any(n for n, _ in f.headings)]
    if not forms:
        return []
    main = max(forms, key=lambda form: form.digits)
    return [f for f in forms if f is main or _is_variant(f, main) or _take_turns(f, main)]


def _is_variant(form: Form, main: Form) -> bool:
    """Whether a line is the main one with a few labels or unit prefixes changed, and not torn."""
    own, usual = set(form.headings), set(main.headings)
    named = len(own) == len(form.headings) and len(usual) == len(main.headings)
    pairs = zip_longest(form.headings, main.headings, fillvalue=("", "?"))
    rescaled = all(a[0] == b[0] and units.ratio(a[1], b[1]) > 0 for a, b in pairs)
    alike = len(form.places) > 4 and len(own & usual) > max(2, len(own | usual) / 2)
    return named and (alike or rescaled)


def _loose(gaps: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(gap.replace(" ", "").lower() for gap in gaps)


def _take_turns(form: Form, main: Form) -> bool:
    between = np.diff(np.searchsorted(form.places, main.places))
    return bool(np.mean(between == 1) > 0.8) and form.headings != main.headings


def _pattern(form: Form, styles: list[cells.Style]) -> re.Pattern[str]:
    """Matches every line, with empty groups where it is not of this form."""

    def literal(gap: str) -> str:
        words = re.findall(r"\w+|\S", gap)
        spaced = r"[ \t]*+".join(['"?\\w++"?' if w == _ANY_STATE else re.escape(w) for w in words])
        return rf"[ \t]*+{spaced}[ \t]*+" if words else r"[ \t]++"

    parts = [literal(form.gaps[0]) if form.gaps[0] else r"[ \t]*+"]
    for style, gap in zip(styles, form.gaps[1:], strict=True):
        # A number gives nothing back, or a line of 1,2,3,… would be tried in every division.
        value = stamps.BARE if style.clock else f"(?>{_NUMBER})|{_WORDS}|"
        parts += [f"({value})", literal(gap)]
    parts[-1] = (parts[-1] if form.gaps[-1] else "") + r"(?![\w.])[^\d\n]*"
    return re.compile(f"^(?:{''.join(parts)}|.*)$", re.MULTILINE | re.IGNORECASE)


def _read_form(lines: Lines, form: Form, decimal: str | None) -> tuple[list[LogColumn], Indices]:
    styles = cells.styles(list(zip(*form.sample, strict=True)), decimal, "")
    pattern = _pattern(form, styles)
    blocks = defaultdict(list)
    clocks: dict[int, list[str]] = defaultdict(list)
    places = []
    tail = [match[len(styles)] for match in pattern.finditer("\n".join(lines.all[-90:]))]
    torn = tail[-1] and not form.gaps[-1] and cells.is_torn([end for end in tail if end])
    for first, chunk in lines.chunks():
        if torn and first + len(chunk) == len(lines.all):
            chunk[-1] = ""
        pieces = pattern.split("\n".join(chunk))
        stride = len(styles) + 1
        columns = [pieces[index::stride] for index in range(1, stride)]
        matched = np.arange(len(chunk))
        if None in columns[0]:
            matched = np.flatnonzero([cell is not None for cell in columns[0]])
            columns = [[cell for cell in column if cell is not None] for column in columns]
        places.append(first + matched)
        for index, (style, column) in enumerate(zip(styles, columns, strict=True)):
            if style.clock:
                clocks[index] += column
            else:
                blocks[index].append(style.convert(column))
    result = [
        LogColumn(name or "time", style.unit, style.convert(clocks[index]), clock=True)
        if style.clock
        else LogColumn(name, unit, np.concatenate(blocks[index]))
        for index, (style, (name, unit)) in enumerate(zip(styles, form.headings, strict=True))
    ]
    return result, np.concatenate(places)


def _read_variants(lines: Lines, forms: list[Form], decimal: str | None) -> Rows:
    parts = [_read_form(lines, form, decimal) for form in forms]
    if len(parts) == 1:
        return Rows(*parts[0])
    places = np.unique(np.concatenate([own for _, own in parts]))
    merged: dict[str, LogColumn] = {}
    for columns, own in parts:
        for column in columns:
            blank = replace(column, values=np.full(len(places), np.nan))
            whole = merged.setdefault(column.name, blank)
            scale = units.ratio(column.unit, whole.unit) if column.unit and whole.unit else 1.0
            whole.values[places.searchsorted(own)] = scale * column.values
    return Rows(list(merged.values()), places)


def read(lines: Lines, forms: list[Form], decimal: str | None) -> Rows:
    """A row starts at each line of the first form or a variant, and takes in those that follow."""
    main = max(forms, key=lambda form: form.digits)
    variants = [form for form in forms if form is main or _is_variant(form, main)]
    first = variants if forms[0] in variants else forms[:1]
    rows = _read_variants(lines, first, decimal)
    for form in (form for form in forms if form not in first):
        columns, places = _read_form(lines, form, decimal)
        owners, firsts = np.unique(np.searchsorted(rows.lines, places) - 1, return_index=True)
        owners, firsts = owners[owners >= 0], firsts[owners >= 0]
        for column in columns:
            values = np.full(len(rows.lines), np.nan)
            values[owners] = column.values[firsts]
            rows.columns.append(replace(column, values=values))
        rows.other_lines += places[firsts].tolist()
    return rows
