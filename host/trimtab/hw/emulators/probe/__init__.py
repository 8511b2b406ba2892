"""Calls C functions on a bare emulated core, and counts what each call costs.

The emulators are under the GPL, so each is a process of its own. It reads a line for each call,
`address a0 a1 a2 hex`, puts those bytes in the program's `io` array, and answers `cost stack hex`.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from trimtab.errors import Error
from trimtab.hw.build import elf
from trimtab.hw.build.toolchain import CompileError, compile_image

_HERE = Path(__file__).parent
_LINKER_SCRIPT = """
PHDRS { flash PT_LOAD; ram PT_LOAD; }
SECTIONS {
    .text 0x1000 : { *(.text* .rodata* .srodata*) } :flash
    .data 0x20000000 : AT(ADDR(.text) + SIZEOF(.text)) { *(.data* .sdata*) } :ram
    .bss ALIGN(0x20000000 + SIZEOF(.data), 8) (NOLOAD) : { *(.bss* .sbss* COMMON) } :NONE
    /DISCARD/ : { *(.ARM.exidx* .eh_frame*) }
}
"""


@dataclass(frozen=True)
class Core:
    name: str
    title: str
    gcc: str
    gcc_flags: str
    zig_flags: str | None  # Clang, as ziglang ships it

    @property
    def unit(self) -> str:
        return "cycles" if self.name == "avr" else "instructions"

    def compiler(self) -> str:
        """GCC where it is installed, and otherwise the Clang that comes with trimtab."""
        return self.gcc if shutil.which(self.gcc) or not self.zig_flags else "zig"


def _cortex(name: str, title: str, more: str = "") -> Core:
    zig = f"-target thumb-freestanding-eabi -mcpu=cortex_{name} -fomit-frame-pointer"
    return Core(name, title, "arm-none-eabi-gcc", f"-mthumb -mcpu=cortex-{name} {more}", zig)


CORES = {
    core.name: core
    for core in (
        _cortex("m0", "Cortex-M0"),
        _cortex("m3", "Cortex-M3"),
        _cortex("m4", "Cortex-M4F", "-mfloat-abi=hard -mfpu=fpv4-sp-d16"),
        Core(
            "rv32",
            "RV32IMAC",
            "riscv64-unknown-elf-gcc",
            "-march=rv32imac -mabi=ilp32 --specs=picolibc.specs",
            "-target riscv32-freestanding-none -mcpu=sifive_e31",
        ),
        Core("avr", "ATmega328P", "avr-gcc", "-mmcu=atmega328p", None),
    )
}

ARM64 = Core("arm64", "64-bit ARM", "", "", "-target aarch64-linux-musl -nostartfiles")  # a host


class ProbeCall(NamedTuple):
    function: str
    arguments: Sequence[str | int] = ()  # up to three pointers: a symbol, or an offset into `io`
    data: bytes = b""  # for the start of `io`


class Result(NamedTuple):
    cost: int  # in Core.unit, from the first instruction to the return
    stack: int  # bytes
    io: bytes


@dataclass(frozen=True)
class Probe:
    """A program built for one core. Its sizes leave out `io` and any start-up code."""

    core: Core
    program: elf.Program
    io_size: int
    flash: int
    ram: int

    def run(self, calls: Iterable[ProbeCall]) -> list[Result]:
        """Make the calls in order, on a freshly started program."""
        symbols = self.program.symbols
        lines = []
        for call in calls:
            pointers = [
                symbols[a] if isinstance(a, str) else symbols["io"] + a for a in call.arguments
            ]
            numbers = [symbols[call.function], *pointers, 0, 0, 0][:4]
            lines.append(f"{' '.join(map(str, numbers))} ={call.data.hex()}\n")
        if self.core.name == "avr":
            command = [_avr_runner(), symbols["main"]]
        else:
            command = [sys.executable, "-P", _HERE / "unicorn_runner.py", self.core.name]
        command += [self.program.path, symbols["io"], self.io_size]
        done = subprocess.run(
            list(map(str, command)), input="".join(lines), capture_output=True, text=True
        )
        if done.returncode:
            raise Error(f"The emulated {self.core.title} stopped: {done.stderr.strip()}")
        answers = (line.split()[1:] for line in done.stdout.splitlines() if line.startswith("= "))
        return [Result(int(cost), int(stack), bytes.fromhex(io)) for cost, stack, io in answers]


def build(
    core: Core,
    sources: Mapping[str, str],
    keep: Sequence[str],
    io_size: int,
    flags: Sequence[str] = ("-O2",),
    compiler: str | None = None,
) -> Probe:
    """Link `sources`, by file name, with only what the symbols in `keep` need."""
    compiler = compiler or core.compiler()
    io_size += -io_size % 4
    program = _link(core, compiler, sources, keep, io_size, flags)
    empty = _link(core, compiler, {}, (), io_size, ())
    ram = range(0x800100, 0x810000) if core.name == "avr" else range(0x20000000, 0x30000000)
    return Probe(
        core,
        program,
        io_size,
        len(program.flash) - len(empty.flash),
        program.ram_used(ram) - io_size,
    )


def _link(
    core: Core,
    compiler: str,
    sources: Mapping[str, str],
    keep: Sequence[str],
    io_size: int,
    flags: Sequence[str],
) -> elf.Program:
    stub = (
        f"__attribute__((aligned(4))) char io[{io_size}];\nint main(void) {{\n    return 0;\n}}\n"
    )
    generated = {
        **sources,
        "probe_main.c": stub,
        "probe.ld": f"EXTERN(io {' '.join(keep)}){_LINKER_SCRIPT}",
    }
    arguments = [
        *((core.zig_flags or "") if compiler == "zig" else core.gcc_flags).split(),
        *("-g", "-ffunction-sections", "-fdata-sections", "-fno-common", "-Wl,--gc-sections"),
        *(name for name in generated if name.endswith(".c")),
    ]
    if core.name == "avr":
        arguments += [f"-Wl,-u,{symbol}" for symbol in ("io", *keep)]
    else:
        arguments += ["-Wl,-e,main", "-Wl,-z,max-page-size=4"]
        arguments += (
            ["-Wl,-T,probe.ld", "-fno-sanitize=undefined"]
            if compiler == "zig"
            else ["-Tprobe.ld", "-nostartfiles"]
        )
    return elf.read(compile_image(compiler, [*arguments, *flags], generated))


def _avr_runner() -> Path:
    source = {"avr_runner.c": (_HERE / "avr_runner.c").read_text(encoding="utf-8")}
    try:
        runner = compile_image("cc", ["-O2", "avr_runner.c", "-lsimavr", "-lelf"], source, "")
    except CompileError:
        raise Error("simavr is missing. Run `sudo apt install libsimavr-dev libelf-dev`.") from None
    runner.chmod(0o755)
    return runner
