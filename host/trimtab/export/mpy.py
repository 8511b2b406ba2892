"""Builds MicroPython's native module format, .mpy version 6.3, with zig alone.

The loader puts the code at an address of its own, and adds that address to the words that the file
lists. Linking twice, at two origins, shows which words those are.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from trimtab.hw.build import elf
from trimtab.hw.build.toolchain import compile_image


class Processor(NamedTuple):
    number: int  # in the file's header
    target: str
    cpu: str
    word: int = 4  # bytes


# No float passes between the module and the firmware, so none of these needs the FPU.
PROCESSORS = {
    "x64": Processor(2, "x86_64-freestanding", "x86_64", word=8),
    "armv6m": Processor(4, "thumb-freestanding-eabi", "cortex_m0"),
    "armv7m": Processor(5, "thumb-freestanding-eabi", "cortex_m3"),
    "armv7emsp": Processor(7, "thumb-freestanding-eabi", "cortex_m4"),
    "armv7emdp": Processor(8, "thumb-freestanding-eabi", "cortex_m4"),
    "rv32imc": Processor(11, "riscv32-freestanding", "generic_rv32+m+c"),
}
FLAGS = ("-Os", "-fPIC", "-fvisibility=hidden", "-ffreestanding", "-ffp-contract=off")
SMALL = ("-ffunction-sections", "-fdata-sections", "-fno-unwind-tables", "-fno-stack-protector")
ORIGINS = 0x1_0000, 0x124_5670  # they differ in every part that an instruction could hold

VERSION, SUB_VERSION, SMALL_INT_BITS = 6, 3, 31
STRING, NATIVE_CODE, RELOCATED = 5, 2, 0x10
# What the loader can add to a word.
ADD_ORIGIN, ADD_NAMES, ADD_OBJECTS, ADD_FUNCTIONS = 0, 6, 7, 8
ADD_FUNCTION_TYPE = 9 + 80  # entry 80 of the firmware's table: a function of three arguments
NAMES = "_call", "exec"


def build(arch: str, sources: Mapping[str, str], python: str) -> bytes:
    """A module that runs `mpy_init` of the C `sources`. That is given `python` to run in turn."""
    processor = PROCESSORS[arch]
    flags = ["-target", processor.target, f"-mcpu={processor.cpu}", *FLAGS, *SMALL]
    objects = [
        str(compile_image("zig", [*flags, "-c", name], sources, ".o"))
        for name in sources
        if name.endswith(".c")
    ]
    program, moved = (
        elf.read(
            compile_image(
                "zig",
                [*flags, "-static", "-g", *objects, "-Wl,--gc-sections", "-Wl,-T,link.ld"],
                {"link.ld": sources["link.ld"].replace("ORIGIN", str(origin))},
            )
        )
        for origin in ORIGINS
    )
    words, others = (np.frombuffer(one.flash, f"<u{processor.word}") for one in (program, moved))
    addresses = words != others
    assert set((others - words)[addresses]) <= {ORIGINS[1] - ORIGINS[0]}, "code holds an address"
    code = np.where(addresses, words - ORIGINS[0], words).tobytes()

    first = (program.symbols["links_start"] - ORIGINS[0]) // processor.word
    links = enumerate((ADD_FUNCTIONS, ADD_NAMES, ADD_OBJECTS, ADD_FUNCTION_TYPE), first)
    additions = dict.fromkeys(np.flatnonzero(addresses).tolist(), ADD_ORIGIN) | dict(links)
    return b"".join(_parts(processor, python.encode(), code, additions))


def _parts(
    processor: Processor, python: bytes, code: bytes, additions: Mapping[int, int]
) -> Iterator[bytes]:
    yield bytes([ord("M"), VERSION, processor.number << 2 | SUB_VERSION, SMALL_INT_BITS])
    yield _number(len(NAMES)) + _number(1)
    for name in NAMES:
        yield _number(len(name) << 1) + name.encode() + b"\0"
    yield bytes([STRING]) + _number(len(python)) + python + b"\0"
    yield _number(len(code) << 3 | NATIVE_CODE) + code + _number(RELOCATED)
    for index, addition in additions.items():
        yield bytes([addition << 1 | 1]) + _number(index << 1)
    yield b"\xff"


def _number(value: int) -> bytes:
    """Seven bits a byte, the highest first. All bytes but the last have their top bit set."""
    high = _number(value >> 7) if value >> 7 else b""
    return bytes([*(byte | 0x80 for byte in high), value & 0x7F])
