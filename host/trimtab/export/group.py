"""A group as C: each axis is exported as a loop is, and one more pair of files steps them all."""

import re
import zlib
from typing import Any

from trimtab.core.group import axis_config
from trimtab.errors import Error
from trimtab.export import naming, templates
from trimtab.export.library import FOLDER, Library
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


def sources(group: Group, name: str) -> dict[str, str]:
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
    return texts
