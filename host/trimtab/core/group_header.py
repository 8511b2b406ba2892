"""Writes the headers of a device that holds a group, with one copy of the code for all its axes.

`tt_loop.h` has sizes that suit every axis, and `tt_loops.h` has each one's settings. For our own
boards they are `folded`, which needs GCC or Clang: wherever the core asks for settings it gets a
struct of constants, in which only those that differ between the axes depend on the axis in hand.
The compiler keeps just the members that are read, and drops the stages that no axis uses.
"""

import json
import re
import zlib
from collections.abc import Sequence
from typing import Any

from trimtab.core import header, origin, settings
from trimtab.core.group import axis_config
from trimtab.core.numbers import Fields
from trimtab.core.sources import CORE_FILES
from trimtab.loop import Group

NAME_SIZE = 12
_IN_HAND = "tt_axis_in_hand"


def group_id(group: Group) -> int:
    """A checksum of how the axes are joined."""
    places = [axis_config(group, index) for index in range(len(group.axes))]
    return zlib.crc32(json.dumps(places).encode())


def label(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:NAME_SIZE]


def labels(group: Group) -> list[str]:
    """The axes' names as a board holds them: short, plain and distinct."""
    short = [*map(label, group.names)]
    distinct = len(set(short)) == len(short) and all(short)
    return short if distinct else [f"axis{number + 1}" for number in range(len(short))]


def headers(group: Group, folded: bool = False) -> dict[str, str]:
    """Their text, by name. Beside numbers they hold only `labels`."""
    axes, lines, entries = list[Fields](), list[str](), list[str]()
    for index, (loop, name) in enumerate(zip(group.loops, labels(group), strict=True)):
        words, keys = origin.of(loop)
        fields: Fields = settings.config(loop) | {
            "origin": keys,
            "weights": f"tt_loop_weights_{index}",
        }
        axes.append(fields)
        lines.append(f"const int32_t {fields['weights']}[] TT_FLASH = {_text([words])};")
        if not folded:
            lines.append(f"static const tt_config tt_loop_config_{index} = {_text([fields])};")
        config = "0" if folded else f"&tt_loop_config_{index}"
        place = _text([axis_config(group, index)])
        entries.append(f'    {{{config}, "{name}", {place}, {fields["safe"][0]}}},')
    sizes = [
        "/* The sizes of a group's axes. trimtab wrote this from their loop files. */",
        "#ifndef TT_LOOP_H\n#define TT_LOOP_H\n",
        *header.shape_macros(axes),
        f"#define TT_DEVICE_AXES {len(axes)}",
        f"#define TT_LOOP_MEASURED {len(group.inputs)}",
        f"#define TT_LOOP_GROUP_ID {group_id(group)}UL",
        *(_folds(axes) if folded else ()),
        "\n#endif\n",
    ]
    lines = [line if folded else f"static {line.removeprefix('static ')}" for line in lines]
    lines += ["static const tt_axis_setup tt_loop_axes[] = {", *entries, "};\n"]
    return {"tt_loop.h": "\n".join(sizes), "tt_loops.h": "\n".join(lines)}


def _folds(axes: Sequence[Fields]) -> list[str]:
    """A macro for each constant that the core asks for by TT_FOLDED or TT_REFOLDED."""
    core = "".join(path.read_text("utf-8") for path in CORE_FILES.values())
    in_flash = set(re.findall(r"\btt_loop_(\w+)\S* TT_FLASH", core))
    lines = [
        f"#define TT_AXIS_IN_HAND {_IN_HAND}\nextern uint8_t {_IN_HAND};",
        *(f"extern const int32_t {fields['weights']}[];" for fields in axes),
        "#define TT_FOLDED(settings, constant) TT_OWN_##constant(__typeof__(*(settings)))",
        "#define TT_REFOLDED(settings, member) TT_OWN_tt_loop_##member(__typeof__(*(settings)))",
        "#define tt_control_config(control) ((void)(control), TT_OWN_tt_loop_config(tt_config))",
    ]
    tables = [
        {name.lower(): text for name, text in header.arrays(fields).items()}
        | {"tuning": _text([fields["tuning"]])}
        for fields in axes
    ]
    for name in tables[0]:
        rows = [table[name] for table in tables]
        rows, index = (rows, _IN_HAND) if len(set(rows)) > 1 else (rows[:1], "0")
        where = "TT_FLASH " * (name in in_flash)
        table = f"static const type each[] {where}= {{{', '.join(rows)}}}"
        lines.append(f"#define TT_OWN_tt_loop_{name}(type) ({{ {table}; &each[{index}]; }})")
    members = {*re.findall(r"(?<!define )TT_REFOLDED\(\w+, (\w+)\)", core), *header.APART}
    for name in sorted({"config", *members} - set(tables[0])):
        parts = list(axes)
        for key in () if name == "config" else name.split("_"):
            parts = [part.get(key, {}) for part in parts]
        lines.append(f"#define TT_OWN_tt_loop_{name}(type) (&(const type){_text(parts)})")
    return lines


def _text(values: Sequence[Any]) -> str:
    """An initialiser that gives the one of `values` for the axis in hand. None stands for zeros."""
    given = [value for value in values if value is not None]
    if isinstance(given[0], dict):
        keys = dict.fromkeys(key for value in given for key in value)
        parts = (f".{key} = {_text([(one or {}).get(key) for one in values])}" for key in keys)
        return "{" + (", ".join(parts) or "0") + "}"
    if isinstance(given[0], list | tuple):
        width = max(map(len, given))
        padded = [[*(one or ()), *[None] * width][:width] for one in values]
        return "{" + (", ".join(map(_text, zip(*padded, strict=True))) or "0") + "}"
    *others, text = (str(one if isinstance(one, str) else int(one or 0)) for one in values)
    if set(others) <= {text}:
        return text
    choices = "".join(f"{_IN_HAND} == {index} ? {one} : " for index, one in enumerate(others))
    return f"({choices}{text})"
