"""A group as C: each axis is exported as a loop is, and one more pair of files steps them all."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

from trimtab.core import group_header
from trimtab.core.group import axis_config
from trimtab.errors import Error
from trimtab.export import naming, templates
from trimtab.export.library import FOLDER, Library, core_texts, joined, numbers
from trimtab.loop import Group, scaling
from trimtab.net.source import check_name

# Each kind of number: its types for a level and for all else, and the ending of its calls.
_KINDS = (
    ("double", "double", "double", ""),
    ("float", "float", "float", "f"),
    ("counts", "int32_t", "int16_t", "i"),
)


def c_names(group: Group) -> list[str]:
    """The axes' names, as parts of names in C."""
    names = ["_".join(re.findall(r"[A-Za-z0-9]+", name)) for name in group.names]
    for axis, name in zip(group.names, names, strict=True):
        taken = [other.lower() for other in names].count(name.lower()) > 1
        if taken or not name or naming.prefixed(f"{name}_".lower(), "x") != f"{name}_".lower():
            raise Error(f"The axis {axis!r} cannot have a name of its own in C. Rename its file.")
    return names


def sources(group: Group, name: str, device: bool = False) -> dict[str, str]:
    """The text of each file, by name."""
    check_name(name)
    names, texts, axes = c_names(group), dict[str, str](), list[dict[str, Any]]()
    parts = iter((f"{name}_{axis}", axis_config(group, index)) for index, axis in enumerate(names))
    libraries = group.for_each(lambda loop: Library(loop, *next(parts)), group.loops)
    for index, (axis, library) in enumerate(zip(group.axes, libraries, strict=True)):
        own, shared = (f"{prefix.upper()}_INTEGER_ONLY" for prefix in (library.name, name))
        texts |= {file: text.replace(own, shared) for file, text in library.files(False).items()}
        actuator = axis.loop.actuator
        axes.append(
            {
                **{"name": names[index], "loop": axis.loop, "safe": actuator.safe},
                **{"inner": group.inner(index), "is_led": group.outer(index) is not None},
                "safe_counts": scaling.command_scale(actuator).counts(actuator.safe),
                "first_input": sum(len(one.loop.inputs) for one in group.axes[:index]),
            }
        )
    export_id = zlib.crc32(repr([names, [one.values["export_id"] for one in libraries]]).encode())

    # As a loop's parts do, these take the default name first and the group's own last.
    values = templates.values(group.axes[0].loop.model_copy(update={"period": group.period}), name)
    values |= {"name": naming.DEFAULT, "measured": group.inputs, "export_id": export_id}
    values |= {"axes": axes, "kinds": _KINDS, "stamps": "", "symbols": ""}
    calls = naming.definitions(templates.render(FOLDER / "group", values).values())
    (symbols,) = templates.render(FOLDER / "loop", values | {"calls": calls}, "*symbols*").values()
    values |= {"stamps": naming.stamps(calls, export_id), "symbols": symbols}
    for file, text in templates.render(FOLDER / "group", values).items():
        texts[naming.prefixed(file, name)] = naming.prefixed(text, name)
    return texts | (_device(group, values, libraries, name) if device else {})


def _device(
    group: Group, values: dict[str, Any], libraries: Sequence[Library], name: str
) -> dict[str, str]:
    """One more pair of files, which holds the axes as a board's image does."""
    each, scales = [numbers(loop) for loop in group.loops], []
    for index, (library, own) in enumerate(zip(libraries, each, strict=True)):
        own = library.values | own | {"name": naming.DEFAULT}
        (text,) = templates.render(FOLDER / "loop", own, "*scales*").values()
        scales.append(re.sub(r"\b(trimtab_\w+_of)\(", rf"\1_{index}(", text))
    values = values | {"first_setpoint": 0, "arm_at_boot": group.board.arm_at_boot}
    values["bank"] = sum(own["bank"] for own in each)
    texts = core_texts() | group_header.headers(group) | {"trimtab_scales.h": "\n".join(scales)}
    for pattern in "*device*", "*floats*":
        texts |= templates.render(FOLDER / "loop", values, pattern)
    # The group's own header is already written, so it stands here only to be included.
    files = joined(("loop", "device"), texts | {"trimtab_loop.h": "", "trimtab_loop.c": ""}, name)
    return {file: text for file, text in files.items() if text}
