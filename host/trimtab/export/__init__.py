"""A loop as sources for the user's own project: plain C, Arduino, ESPHome or MicroPython."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from trimtab import files
from trimtab.core.sources import FIRMWARE
from trimtab.errors import Error
from trimtab.export import esphome, group, library, micropython, naming, sketch, templates, uno
from trimtab.hw import boards
from trimtab.hw.build import timing, wiring
from trimtab.loop import Group, Loop, LoopFile
from trimtab.loop.group import board_name, naming_axis

Format = Literal["c", "arduino", "esphome", "micropython"]

# What trimtab 0.1 exported. A build that took these with today's files would fail.
_FORMER = """assist.h audit.h config.h control.c cpu.h cpu_avr.h cpu_riscv.h cpu_thumb1.h
cpu_thumb2.h device.c device.h device_calls.c device_link.c device_memory.c device_parts.h forward.h
frame.c frame.h gain.h guard.h lanes.h layer.h learner.h loop.h math.h messages.h model.h net.h
pid.h replay.h shaper.h sizes.h storage.h store.c store.h supervisor.h tanh.h units.h weights.h"""


def adapt(loop: Loop, format: Format, board: str | None = None) -> Loop:
    """The loop as it is exported. Sizes left unset suit `board`, or for Arduino an Uno."""
    board = board or loop.board.name or (uno.BOARD if format == "arduino" else None)
    sized = boards.find(board).adapt(loop) if board else loop
    if format == "arduino" and board == uno.BOARD and uno.is_too_large(loop):
        return sized.replace(net={"mode": "model"})
    return sized


def adapt_axes(whole: Group, board: str | None = None) -> Group:
    """The same for a group."""
    board = board or board_name(whole)
    if board:
        return boards.find(board).adapt_axes(whole)
    return whole.running(whole.for_each(lambda loop: adapt(loop, "c"), whole.loops))


def _cmake(texts: dict[str, str], name: str) -> dict[str, str]:
    values = {"name": name, "c_files": [file for file in texts if file.endswith(".c")]}
    return texts | templates.render(library.FOLDER / "cmake", values)


def controller(loop: Loop, name: str = naming.DEFAULT) -> dict[str, str]:
    """The text of NAME_loop.h and NAME_loop.c, which need nothing else."""
    return library.Library(loop, name).files(device=False)


def sources(
    loop: LoopFile,
    format: Format,
    name: str = naming.DEFAULT,
    device: bool = False,
    packed: Mapping[str, uno.Part] = {},
) -> dict[str, str]:
    """The text of each file, by its path within the export. An Arduino library has the `device`,
    and what `uno.parts` has `packed`."""
    if isinstance(loop, Group) and format != "c":
        raise Error("A group exports only as C. A sketch can use its files.")
    if format == "esphome" and not isinstance(loop, Group):
        return esphome.sources(loop, name)
    device |= format == "arduino"
    if device and not timing.PERIODS[0] <= loop.period <= timing.PERIODS[1]:
        raise Error("The export's timer cannot keep this period. Choose one from 20 µs to an hour.")
    if isinstance(loop, Group):
        for index in loop.leading if device else ():
            with naming_axis(loop.names[index]):
                wiring.check_setpoint(loop.axes[index].loop, loop.board.arm_at_boot)
        return _cmake(group.sources(loop, name, device), name)
    if device and loop.sensor:
        wiring.check_setpoint(loop, loop.board.arm_at_boot)
    made = library.Library(loop, name)
    texts = made.files(device) | made.bare(alone=format == "c")
    if format == "c":
        return _cmake(texts, name)
    values = made.values | sketch.values(loop) | {"packed": packed}
    arduino = templates.render(FIRMWARE / "arduino", values)
    texts |= {f"{name}_uno_{kind}.S": uno.source(part) for kind, part in packed.items()}
    return arduino | {f"src/{file}": text for file, text in texts.items()}


def write(
    loop: LoopFile,
    format: Format,
    folder: files.PathLike,
    force: bool = False,
    name: str = naming.DEFAULT,
    device: bool = False,
    arch: str | None = None,
    packed: Mapping[str, uno.Part] = {},
) -> list[Path]:
    """Without `force`, nothing is written if any file there would change."""
    device |= Path(folder, f"{name}_device.c").is_file()  # or it would keep the old settings
    made: Mapping[str, str | bytes] = (
        micropython.sources(loop, name, arch)
        if format == "micropython" and not isinstance(loop, Group)
        else sources(loop, format, name, device, packed)
    )
    others = {f"src/{path.name}" for path in Path(folder).glob("src/Trimtab*.h")} - set(made)
    if format == "arduino" and others:
        # The loop joins another's library, which keeps its own name and examples.
        made = {file: text for file, text in made.items() if file.startswith("src/")}
    texts = {Path(folder, file): text for file, text in sorted(made.items())}
    for path, text in texts.items():
        content = text.encode() if isinstance(text, str) else text
        if path.is_file() and files.read_bytes(path, 1 << 26) != content:
            files.refuse_existing(path, force)
    home = Path(folder, "src" if format == "arduino" else "")
    if force and name == naming.DEFAULT and (home / "trimtab_signals.h").is_file():
        for file in (*(f"tt_{each}" for each in _FORMER.split()), "trimtab_signals.h"):
            (home / file).unlink(missing_ok=True)
    return [files.write(path, text) for path, text in texts.items()]
