"""Builds a board's firmware for one loop, or for a group."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from numpy.typing import ArrayLike

from trimtab.core import group_header
from trimtab.core.header import loop_header
from trimtab.core.sources import CORE_C_FILES, FIRMWARE
from trimtab.errors import Error
from trimtab.hw.boards import Board
from trimtab.hw.build import elf, outline, timing, toolchain, wiring
from trimtab.loop import Group, Loop, LoopFile, gainless, scaling
from trimtab.loop.drivers.base import PinDriver
from trimtab.loop.group import own_loops

COMMON_FLAGS = (
    "-std=gnu99",
    "-Wall",
    "-ffunction-sections",
    "-fdata-sections",
    "-Wl,--gc-sections",
)

LEISURE = 100_000  # cycles in a period that leave time to spare
KINDS = ("hex", "bin", "elf")

Macros = dict[str, object]


@dataclass(frozen=True)
class Image:
    board: Board
    loop: LoopFile  # as the board runs it
    program: elf.Program
    id: int  # the device reports it
    pace: timing.Pace
    wiring: list[wiring.Wiring]  # for each axis; empty with no pins

    @property
    def static_ram(self) -> int:
        """Bytes, without the stack."""
        return self.program.ram_used(_ram_space(self.board))

    def content(self, kind: str) -> bytes:
        """As a file of one of the KINDS."""
        if kind == "hex":
            return self.program.intel_hex().encode()
        return self.program.flash if kind == "bin" else self.program.path.read_bytes()

    def require_room(self, stack: int) -> None:
        board = self.board
        for memory, used, size in (
            ("flash", len(self.program.flash), board.flash.size),
            ("RAM with its stack", self.static_ram + stack, board.ram.size),
        ):
            if used > size:
                raise Error(
                    f"The image needs {used:,} bytes of {memory}, and {board.name} has {size:,}. "
                    + what_to_shrink(self.loop, replay=memory != "flash")
                )


def _ram_space(board: Board) -> range:
    """The addresses that a linker gives to RAM, even if there is not that much."""
    return range(board.ram.origin, board.ram.origin + 0x100000)


def what_to_shrink(loop: LoopFile, replay: bool) -> str:
    if isinstance(loop, Group):
        largest = max(loop.loops, key=scaling.shape)
        if not scaling.netless(largest):
            return f"Make the axes smaller. {what_to_shrink(largest, replay)}"
        if replay and any(one.net.refine is not False for one in own_loops(loop)):
            return (
                "A model that is not refined takes less. Give every axis a [model] with `trimtab "
                "fit`, or refine = false under [net]. Or choose a larger board."
            )
        apart = "set coupled = false in the group's file, " * any(map(loop.watched, loop.driving))
        return f"Measure fewer inputs, {apart}have fewer axes, or choose a larger board."
    features, hidden, commands = scaling.shape(loop)
    each = 4 * (features + 1 + commands)
    advice = f"Under [net], lower hidden (now {hidden}, about {each} bytes each)"
    if replay and loop.slots:
        advice += f" or replay (now {loop.slots}, about {2 * (features + 1)} bytes each)"
    if not replay and "model" in loop.modes and loop.net.lean and not scaling.netless(loop):
        advice += ', or set mode = "model", which leaves the net out'
    return f"{advice}, or choose a larger board."


def build(loop: LoopFile, board: Board, weights: Sequence[ArrayLike] | None = None) -> Image:
    """Compile, or find in the cache, the image that starts from `weights` or the loop's own."""
    board, given = board.holding(loop), loop
    loop = gainless.all_runnable(loop) if wiring.is_wired(loop) else loop
    if isinstance(loop, Group):
        if weights is not None:
            raise Error("Each axis has its own weights. Name them under [net] in its file.")
        loop = board.adapt_axes(loop)
        kind, generated = "GROUP", group_header.headers(loop, True, wiring.is_wired(loop))
    else:
        loop = board.adapt(loop)
        kind, generated = "LOOP", {"tt_loop.h": loop_header(loop, weights)}
    pace = timing.pace(board, loop.period)
    wired = wiring.plan(loop, board)
    macros = _board_macros(board, pace) | (_wiring_macros(loop, wired) if wired else {})
    if wired:
        generated["drivers.h"] = _drivers(loop, wired)
    identity = zlib.crc32(
        repr((generated, macros, board.flags)).encode() + toolchain.sources_digest()
    )
    generated["board.h"] = _header(macros | {"IMAGE_ID": f"{identity}UL"})

    arguments = [
        *COMMON_FLAGS,
        *board.flags,
        f"-DTT_FIXED_{kind}",
        "-DTT_FIXED_BOARD",
        f"-I{FIRMWARE}",
    ]
    own = [board.folder / name for name in board.sources]
    for source in (FIRMWARE / "main.c", *own, *CORE_C_FILES):
        arguments += ["-T", str(source)] if source.suffix == ".ld" else [str(source)]
    outlined = partial(_outlined, board, arguments, generated, hurried=pace.cycles < LEISURE)
    large = board.outline and any(map(_is_large, own_loops(loop)))
    try:
        program = outlined() if large else _compiled(board, arguments, generated)
    except toolchain.CompileError as error:
        if re.search(r"not within region|will not fit|overflowed|too large", str(error)):
            raise Error(
                f"The image is far too large for {board.name}. {what_to_shrink(loop, replay=True)}"
            ) from None
        raise
    # Code that runs from RAM takes room there too.
    crowded = program.ram_used(_ram_space(board)) + board.stack > board.ram.size
    if board.smaller and (crowded or len(program.flash) > board.flash.size):
        arguments += board.smaller
        program = _compiled(board, arguments, generated)
    if board.outline and not large and len(program.flash) > board.flash.size:
        program = outlined()
    if len(program.flash) > board.flash.size and _may_lose_net(own_loops(given)[0], loop):
        return build(loop.replace(net={"mode": "model"}), board, weights)
    image = Image(board, loop, program, identity, pace, wired)
    image.require_room(board.stack)
    return image


def _may_lose_net(given: Loop, loop: LoopFile) -> bool:
    if isinstance(loop, Group) or not given.net.model_fields_set.isdisjoint({"mode", "hidden"}):
        return False
    useful = loop.model or gainless.lacks_gains(loop)  # even with no net
    return bool(useful and loop.net.lean and not scaling.netless(loop))


def _is_large(loop: Loop) -> bool:
    """A net beside a model that is refined never fits a small chip as it is first compiled."""
    return bool(loop.sensor) and not scaling.netless(loop) and loop.net.refine is not False


def _compiled(board: Board, arguments: list[str], generated: dict[str, str]) -> elf.Program:
    return elf.read(toolchain.compile_image(board.compiler, arguments, generated))


def _outlined(
    board: Board, arguments: list[str], generated: dict[str, str], hurried: bool
) -> elf.Program:
    """The program with its repeated code shared. Each step takes more time, so only as many as make
    it fit, and in a long tick the gentlest are not worth trying."""
    whole = [*arguments, "-save-temps", "-flto-partition=one"]
    path = toolchain.compile_image(board.compiler, whole, generated, ".s", "*.ltrans*.s")
    assembly, method = path.read_text(encoding="utf-8"), Path(outline.__file__).read_bytes()
    gentle = [(32, False), (24, False), (16, False)] if hurried else []
    for least, nested in [*gentle, (0, False), (0, True)]:
        shrink = partial(outline.shrink, assembly, "tt_control_step", least, nested)
        shrunk = toolchain.remembered(".s", (assembly, method, least, nested), shrink)
        program = _compiled(board, [*COMMON_FLAGS, *board.flags, str(shrunk)], {})
        if len(program.flash) <= board.flash.size:
            break
    return program


def _header(macros: Macros) -> str:
    lines = (f"#define BOARD_{name} {value}\n" for name, value in macros.items())
    return "#pragma once\n" + "".join(lines)


def _board_macros(board: Board, pace: timing.Pace) -> Macros:
    return {
        "NAME": f'"{board.name}"',
        "CLOCK": f"{board.clock}UL",
        "RAM_END": f"{board.ram.addresses.stop}UL",
        "RING": board.ring,
        "STORE_BANK": board.bank,
        **{f"STORE_{key.upper()}": f"{value}U" for key, value in board.store.items()},
        "BEATS": f"{pace.beats}UL",
        "BEAT_MICROS": round(pace.beat.cycles * 1e6 / board.clock),
        "BEAT_COUNTS": pace.beat.counts,
        "BEAT_PRESCALER": pace.beat.prescaler,
        "BEAT_PRESCALER_INDEX": pace.beat.index,
    }


def _drivers(loop: LoopFile, wired: list[wiring.Wiring]) -> str:
    """Their headers, their tables, and macros that list each with its axis and its settings."""
    names, tables = set[str](), dict[str, str]()
    listed: dict[str, list[str]] = {"SOURCES": [], "KNOBS": [], "OUTPUTS": []}

    def settings(driver: PinDriver) -> str:
        names.add(driver.name)
        members = []
        for key, value in driver.constants().items():
            if isinstance(value, list):
                row, name = ", ".join(map(str, value)), key.replace(".", "_")
                value = tables.setdefault(row, f"{name}_{len(tables)}")  # axes may share one
            members.append(f".{key} = {value}")
        return ", ".join([driver.name, *members])

    for axis, (own, pins) in enumerate(zip(own_loops(loop), wired, strict=True)):
        for index, sensor in enumerate(pins.sensors):
            angle = int(sensor.signal.is_phase)
            listed["SOURCES"].append(f"EACH({axis}, {index}, {angle}, {settings(sensor)})")
        if pins.knob:
            listed["KNOBS"].append(f"EACH({axis}, {pins.pinout.analog.index(pins.knob)})")
        if pins.output:
            safe = scaling.command_scale(own.commands[0]).counts(own.commands[0].safe)
            listed["OUTPUTS"].append(f"EACH({axis}, {safe}, {settings(pins.output)})")
    lines = [f'#include "drivers/{name}.h"' for name in sorted(names)]
    lines += [
        f"static const int16_t {name}[] TT_FLASH = {{{row}}};" for row, name in tables.items()
    ]
    lines += [f"#define BOARD_{name}(EACH) {' '.join(each)}" for name, each in listed.items()]
    return "\n".join([*lines, ""])


def _wiring_macros(loop: LoopFile, wired: list[wiring.Wiring]) -> Macros:
    loops = own_loops(loop)
    return {
        "WIRED": 1,
        "POLICY": int(loops[0].is_policy),
        "ARM_AT_BOOT": int(loop.board.arm_at_boot),
        "SETPOINT": scaling.first_setpoint(loops[0]),
        **wired[0].pinout.macros(),
    }
