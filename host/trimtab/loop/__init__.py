"""The loop file: one TOML file that describes a control loop."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from trimtab import files
from trimtab.errors import Error
from trimtab.loop.group import Axis, AxisFiles, Group, LoopFile
from trimtab.loop.messages import validated
from trimtab.loop.schema import FORMAT, AssistLoop, Loop, PolicyLoop

__all__ = [
    "FORMAT",
    "AssistLoop",
    "Group",
    "Loop",
    "LoopFile",
    "PolicyLoop",
    "edit",
    "edited",
    "from_dict",
    "parse",
    "read",
    "read_any",
]

SIZE_LIMIT = 1 << 20


def from_dict(values: Mapping[str, Any], path: files.PathLike | None = None) -> Loop:
    """Check a loop. Files that it names are looked for beside `path`."""
    source = str(path or "")
    loop: Loop
    if "axes" in values:
        raise Error(f"{path or 'The loop'} lists several axes. Here, give one axis's loop file.")
    if "states" in values or "commands" in values:
        loop = validated(PolicyLoop, values, source)
    else:
        loop = validated(AssistLoop, values, source)
    loop._path = Path(path).absolute() if path else None
    return loop


def _values(text: str, path: files.PathLike | None) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Error(
            f"{path or 'The loop'} is not valid TOML: {error}. "
            'Write numbers like 0.5, lists like [0, 1] and text in "straight quotes".'
        ) from None


def parse(text: str, path: files.PathLike | None = None) -> Loop:
    return from_dict(_values(text, path), path)


def read(path: files.PathLike) -> Loop:
    """The loop exactly as its file gives it. `trimtab.load` also works out what is left out."""
    return parse(files.read_toml(path, SIZE_LIMIT), path)


def read_any(path: files.PathLike) -> LoopFile:
    """The same for a file that may list several axes."""
    values = _values(files.read_toml(path, SIZE_LIMIT), path)
    if "axes" not in values:
        return from_dict(values, path)
    axes = []
    for name in validated(AxisFiles, {"axes": values["axes"]}, str(path)).axes:
        loop = read(Path(path).parent / name)
        refusal = f"{path} lists {name}, which is a policy. Each axis needs a sensor and a PID."
        axes.append(Axis(name=Path(name).stem, loop=loop.assisted(refusal)))
    group = validated(Group, values | {"axes": axes}, str(path))
    group._path = Path(path).absolute()
    return group


def edit(path: files.PathLike, changes: Mapping[str, Any], afresh: Collection[str] = ()) -> Loop:
    """Set a loop file's keys, and keep its layout. Tables in `afresh` lose their other keys."""
    text = edited(path, changes, afresh)
    loop = parse(text, path)
    files.write(path, text)
    return loop


def edited(path: files.PathLike, changes: Mapping[str, Any], afresh: Collection[str] = ()) -> str:
    """The text that `edit` would write, of any TOML file."""
    import tomlkit

    document: Any = tomlkit.parse(files.read_toml(path, SIZE_LIMIT))
    for table, values in changes.items():
        if table in afresh:
            document.pop(table, None)
        if isinstance(values, Mapping):
            document.setdefault(table, tomlkit.table()).update(values)
        else:
            document[table] = values
    return tomlkit.dumps(document)
