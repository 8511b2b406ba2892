"""Builds a board's firmware for one loop."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from numpy.typing import ArrayLike

from trimtab.core.header import loop_header
from trimtab.core.sources import CORE_C_FILES, FIRMWARE
from trimtab.errors import Error
from trimtab.hw.boards import Board
from trimtab.hw.build import elf, outline, timing, toolchain, wiring
from trimtab.loop import Loop, gainless, scaling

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
    loop: Loop  # as the board runs it
    program: elf.Program
    id: int  # the device reports it
    pace: timing.Pace
    wiring: wiring.Wiring | None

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


def what_to_shrink(loop: Loop, replay: bool) -> str:
    features, hidden, commands = scaling.shape(loop)
    each = 4 * (features + 1 + commands)
    advice = f"Under [net], lower hidden (now {hidden}, about {each} bytes each)"
    if replay and scaling.slots(loop):
        advice += f" or replay (now {scaling.slots(loop)}, about {2 * (features + 1)} bytes each)"
    if not replay and loop.sensor and loop.net.lean and not scaling.netless(loop):
        advice += ', or set mode = "model", which leaves the net out'
    return f"{advice}, or choose a larger board."


def build(loop: Loop, board: Board, weights: Sequence[ArrayLike] | None = None) -> Image:
    """Compile, or find in the cache, the image that starts from `weights` or the loop's own."""
    free = loop.net.model_fields_set.isdisjoint({"mode", "hidden"})
    loop = board.adapt(gainless.runnable(loop) if loop.board.wired else loop)
    pace = timing.pace(board, loop.period)
    wired = wiring.plan(loop, board)
    macros = _board_macros(board, pace) | (_wiring_macros(loop, wired) if wired else {})
    generated = {"tt_loop.h": loop_header(loop, weights)}
    if wired:
        generated["drivers.h"] = _drivers(wired)
    identity = zlib.crc32(
        repr((generated, macros, board.flags)).encode() + toolchain.sources_digest()
    )
    generated["board.h"] = _header(macros | {"IMAGE_ID": f"{identity}UL"})

    arguments = [
        *COMMON_FLAGS,
        *board.flags,
        "-DTT_FIXED_LOOP",
        "-DTT_FIXED_BOARD",
        f"-I{FIRMWARE}",
    ]
    own = [board.folder / name for name in board.sources]
    for source in (FIRMWARE / "main.c", *own, *CORE_C_FILES):
        arguments += ["-T", str(source)] if source.suffix == ".ld" else [str(source)]
    try:
        program = elf.read(toolchain.compile_image(board.compiler, arguments, generated))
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
        program = elf.read(toolchain.compile_image(board.compiler, arguments, generated))
    if board.outline and len(program.flash) > board.flash.size:
        program = _outlined(board, arguments, generated, hurried=pace.cycles < LEISURE)
    useful = loop.sensor and (loop.model or gainless.lacks_gains(loop))  # even with no net
    spare_net = free and useful and loop.net.lean and not scaling.netless(loop)
    if spare_net and len(program.flash) > board.flash.size:
        return build(loop.replace(net={"mode": "model"}), board, weights)
    image = Image(board, loop, program, identity, pace, wired)
    image.require_room(board.stack)
    return image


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
        linking = [*COMMON_FLAGS, *board.flags, str(shrunk)]
        program = elf.read(toolchain.compile_image(board.compiler, linking, {}))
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
        "STORE_BANK": board.bank,
        "BEATS": f"{pace.beats}UL",
        "BEAT_MICROS": round(pace.beat.cycles * 1e6 / board.clock),
        "BEAT_COUNTS": pace.beat.counts,
        "BEAT_PRESCALER": pace.beat.prescaler,
        "BEAT_PRESCALER_INDEX": pace.beat.index,
    }


def _drivers(wired: wiring.Wiring) -> str:
    """Their headers, their tables, and a macro that lists each sensor with its settings."""
    names = sorted({driver.name for driver in (*wired.sensors, wired.output)})
    lines, sources = [f'#include "drivers/{name}.h"' for name in names], []
    for index, sensor in enumerate(wired.sensors):
        members = []
        for key, value in sensor.constants().items():
            if isinstance(value, list):
                numbers, value = ", ".join(map(str, value)), f"{key.replace('.', '_')}_{index}"
                lines.append(f"static const int16_t {value}[] TT_FLASH = {{{numbers}}};")
            members.append(f".{key} = {value}")
        sources.append(f"EACH({index}, {sensor.name}, {', '.join(members)})")
    return "\n".join([*lines, f"#define BOARD_SOURCES(EACH) {' '.join(sources)}\n"])


def _wiring_macros(loop: Loop, wired: wiring.Wiring) -> Macros:
    setpoint = 0
    if loop.sensor and loop.board.setpoint is not None:
        setpoint = scaling.sensor_scale(loop.sensor).counts(loop.board.setpoint)
    return {
        "WIRED": 1,
        "ARM_AT_BOOT": int(loop.board.arm_at_boot),
        "SETPOINT": setpoint,
        **({"KNOB": wired.pinout.analog.index(wired.knob)} if wired.knob else {}),
        **wired.pinout.macros(),
        "CONNECT": f"{wired.output.name}_connect",
        "DRIVE": f"{wired.output.name}_drive",
        **wired.output.constants(),
    }
