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
from trimtab.loop import Group, scaling

NAME_SIZE = 12
_IN_HAND = "tt_axis_in_hand"
_INDEXED = {"place": "tt_axis_config", "model_cross": "tt_cross_config"}  # with their types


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


def headers(group: Group, folded: bool = False, wired: bool = True) -> dict[str, str]:
    """Their text, by name. Beside numbers they hold only `labels`."""
    axes, setups, lines = list[Fields](), list[Fields](), list[str]()
    for index, (loop, name) in enumerate(zip(group.loops, labels(group), strict=True)):
        words, keys = origin.of(loop)
        weights, config = f"tt_loop_weights_{index}", f"tt_loop_config_{index}"
        axes.append(settings.config(loop) | {"origin": keys, "weights": weights})
        setpoint, place = scaling.first_setpoint(loop) * wired, axis_config(group, index)
        setups.append({"name": f'"{name}"', "place": place, "setpoint": setpoint})
        lines.append(f"const int32_t {weights}[] TT_FLASH = {_text([words])};")
        if not folded:
            setups[-1]["config"] = f"&{config}"
            lines.append(f"const tt_config {config} = {_text([axes[-1]])};")
    folds, tables = _folds(axes, setups) if folded else ([], [])
    lines += tables if folded else [f"const tt_axis_setup tt_loop_axes[] = {_text([setups])};"]
    netless = all(fields["netless"] for fields in axes)
    learns = any(fields["refine"]["count"] or fields["schedule"]["strict"] for fields in axes)
    sizes = [
        "/* The sizes of a group's axes. trimtab wrote this from their loop files. */",
        "#ifndef TT_LOOP_H\n#define TT_LOOP_H\n",
        *header.shape_macros(axes),
        *["#define TT_WITHOUT_NET"] * netless,
        *["#define TT_WITHOUT_REFINE"] * (netless and not learns),
        f"#define TT_DEVICE_AXES {len(axes)}",
        f"#define TT_LOOP_MEASURED {len(group.inputs)}",
        f"#define TT_LOOP_GROUP_ID {group_id(group)}UL",
        *folds,
        "\n#endif\n",
    ]
    values = "".join(f"{'' if folded else 'static '}{line}\n" for line in lines)
    return {"tt_loop.h": "\n".join(sizes), "tt_loops.h": values}


def _folds(axes: Sequence[Fields], setups: Sequence[Fields]) -> tuple[list[str], list[str]]:
    """A macro for each of the core's TT_FOLDED, TT_REFOLDED and TT_INDEXED, and their tables."""
    core = "".join(path.read_text("utf-8") for path in CORE_FILES.values())
    in_flash = set(re.findall(r"\btt_loop_(\w+)\S* TT_FLASH", core))
    lines = [
        f"#define TT_MAX_AXES {len(axes)}",
        f"#define TT_AXIS_IN_HAND {_IN_HAND}\nextern uint8_t {_IN_HAND};",
        *(f"extern const int32_t {fields['weights']}[];" for fields in axes),
        "#define TT_FOLDED(settings, constant) TT_OWN_##constant(__typeof__(*(settings)))",
        "#define TT_REFOLDED(settings, member) TT_OWN_tt_loop_##member(__typeof__(*(settings)))",
        "#define TT_INDEXED TT_REFOLDED",
        "#define tt_control_config(control) ((void)(control), TT_OWN_tt_loop_config(tt_config))",
    ]

    def members(macro: str, *more: str) -> dict[str, list[Fields]]:
        """By name, such as supervisor_runaway: each axis's fields there."""
        whole = {"config": axes, "axis": setups, "place": [one["place"] for one in setups]}
        found = {}
        for name in sorted({*re.findall(rf"(?<!define ){macro}\(.+?, (\w+)\)", core), *more}):
            found[name] = list(whole.get(name, axes))
            for key in () if name in whole else name.split("_"):
                found[name] = [part.get(key, {}) for part in found[name]]
        return found

    arrays = [header.arrays(fields) for fields in axes]
    tables = {name.lower(): [each[name] for each in arrays] for name in arrays[0]}
    tables["tuning"] = [_text([fields["tuning"]]) for fields in axes]
    for name, rows in tables.items():
        rows, index = (rows, _IN_HAND) if len(set(rows)) > 1 else (rows[:1], "0")
        table = (
            f"static const type each[] {'TT_FLASH ' * (name in in_flash)}= {{{', '.join(rows)}}}"
        )
        lines.append(f"#define TT_OWN_tt_loop_{name}(type) ({{ {table}; &each[{index}]; }})")
    # With at most one input, every index is a constant.
    indexed, values = _INDEXED if max(fields["inputs"] for fields in axes) > 1 else {}, []
    for name, parts in members("TT_(?:REFOLDED|INDEXED)", "config", *header.APART).items():
        if name in indexed and any(parts):  # one table for all its uses
            table = f"tt_loop_{name}"
            values.append(f"const {_INDEXED[name]} {table}[] = {_text([parts])};")
            choice = f"({{ extern const type {table}[]; &{table}[{_IN_HAND}]; }})"
            lines.append(f"#define TT_OWN_{table}(type) {choice}")
        elif name not in tables:
            lines.append(f"#define TT_OWN_tt_loop_{name}(type) (&(const type){_text(parts)})")
    return lines, values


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
