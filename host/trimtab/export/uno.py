"""A device for an Uno's sketches, compiled beforehand and kept as assembly.

A library cannot choose the Arduino tools' flags, and from C they make a device a quarter larger
than our own images are. This one is made as those are.
"""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from trimtab.export import library, naming
from trimtab.hw import boards
from trimtab.hw.build import elf, image, outline, relax, toolchain
from trimtab.loop import Loop, scaling, watch

BOARD = "uno"
FLASH = 32256  # bytes, of which a Nano has those in board.toml
# What the core, Serial and an example take beside each part.
BESIDE = {"device": 3900, "target": 2000}
NEEDED = "trimtab_device_init", "trimtab_device_run"  # a sketch may do without the other calls
ALIKE = "-fira-algorithm=priority"  # its choice of registers leaves more code to share
OUTLINED = 0.85  # of its size, at best


@dataclass(frozen=True)
class Part:
    assembly: str
    calls: dict[str, tuple[str, str, str]]  # the result, the parameters and the symbol of each
    flash: int
    state: int  # bytes in its trimtab_device
    netless: bool


def suits(loop: Loop, board: str | None) -> bool:
    """A policy fits as C. Other boards need no avr-gcc, so an export cannot demand it."""
    meant = (board or loop.board.name or BOARD) == BOARD
    return bool(loop.sensor and meant and shutil.which(boards.find(BOARD).compiler))


def is_too_large(loop: Loop) -> bool:
    """Whether a sketch must go without the net, which the watch on a fitted heater crowds out."""
    return _is_free(loop) and watch.of(loop).runaway is not None


def _is_free(loop: Loop) -> bool:
    """Whether the file leaves the net to us."""
    return loop.net.model_fields_set.isdisjoint({"mode", "hidden"})


def parts(loop: Loop, name: str) -> dict[str, Part]:
    """For TrimtabDevice and TrimtabTarget. `loop` has not yet been sized for a board."""
    board = boards.find(BOARD)
    whole = board.adapt(loop, cramped=True)
    spare = _is_free(loop) and bool(whole.net.lean) and not scaling.netless(whole)
    device = _Compiled(whole, "device", name)
    room = FLASH - BESIDE["device"]
    if spare and (OUTLINED * device.part().flash > room or device.shrunk().flash > room):
        device = _Compiled(whole.replace(net={"mode": "model"}), "device", name)
    return {
        "device": device.shrunk(),
        "target": _Compiled(board.adapt(loop), "target", name).shrunk(),
    }


def source(part: Part) -> str:
    heading = "/* trimtab_device.c, compiled for an Uno by trimtab. Other chips skip this file. */"
    return f"{heading}\n#if defined(__AVR_ARCH__) && __AVR_ARCH__ == 5\n{part.assembly}#endif\n"


def about(device: Part, loop: Loop) -> str:
    law = " runs the model and the PID with no net, and" * device.netless
    spare = round(FLASH - BESIDE["device"] - device.flash, -2)
    if spare < 0:
        return "With this loop, TrimtabDevice may not fit an Uno. Trimtab is smaller."
    said = f"On an Uno, TrimtabDevice{law} leaves about {spare:,} bytes for code of your own."
    cure = ' If a sketch with Trimtab is too large, set net.mode = "model" and export again.'
    return said + cure * (device.netless and not scaling.netless(loop))


class _Compiled:
    def __init__(self, loop: Loop, kind: str, name: str) -> None:
        self._loop, self._kind, self._board = loop, kind, boards.find(BOARD)
        made = library.Library(loop, naming.DEFAULT)
        texts, self._stamp = made.files(device=True), f"_{made.values['export_id']:08x}"
        found = naming.definitions([texts["trimtab_device.c"]])
        wanted = "trimtab_device_" if kind == "device" else NEEDED
        self._calls = {call: each for call, each in found.items() if call.startswith(wanted)}
        self._needed = [call + self._stamp for call in NEEDED]
        self._entries = [call + self._stamp for call in self._calls]
        self._prefix = f"{name}_uno_{kind}_"
        self._flags = [*image.COMMON_FLAGS, *self._board.flags, ALIKE, "-Wl,--defsym=main=0"]
        self._flags += ["-DTRIMTAB_WHOLE_DEVICE"] * (kind == "device")
        sources = ["trimtab_loop.c", "trimtab_device.c", "-save-temps", "-flto-partition=one"]
        self._assembly = self._compile(sources, texts, ".s", "*.ltrans*.s").read_text("utf-8")
        state = '#include "trimtab_device.h"\ntrimtab_device state;\n'
        alone = self._compile(["state.c"], texts | {"state.c": state}, keep=["state"])
        self._state = elf.read(alone).ram_used(self._board.ram.addresses)

    def _compile(
        self, files: list[str], texts: dict[str, str], *product: str, keep: list[str] | None = None
    ) -> Path:
        kept = (f"-Wl,-u,{symbol}" for symbol in keep or self._entries)
        arguments = [*(flag for flag in self._flags if flag != "-mrelax"), *kept, *files]
        return toolchain.compile_image(self._board.compiler, arguments, texts, *product)

    def part(self, assembly: str | None = None) -> Part:
        apart = set(self._entries) - set(self._needed)
        block = relax.block(assembly or self._assembly, self._entries, apart)
        flash = len(elf.read(self._compile(["a.s"], {"a.s": block}, keep=self._needed)).flash)
        calls = {}
        for call, (result, given) in self._calls.items():
            symbol = call.replace("trimtab_device_", self._prefix) + self._stamp
            block = block.replace(call + self._stamp, symbol)
            calls[call] = result, given, symbol
        return Part(block, calls, flash, self._state, scaling.netless(self._loop))

    def shrunk(self) -> Part:
        """Sharing code makes a tick longer, so it is done only as far as a Nano needs."""
        part, method = self.part(), Path(outline.__file__).read_bytes()
        room = self._board.flash.size - BESIDE[self._kind]
        for nested in False, True:
            if part.flash > room:
                root = f"tt_control_step{self._stamp}"
                shrink = partial(outline.shrink, self._assembly, root, 0, nested, self._needed)
                shrunk = toolchain.remembered(".s", (method, shrink.args), shrink)
                part = self.part(shrunk.read_text("utf-8"))
        return part
