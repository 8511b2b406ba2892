"""An AVR chip on simavr, which counts cycles exactly and brings its own peripherals."""

import ctypes
import math
from collections.abc import Sequence
from ctypes import (
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_uint,
    c_uint16,
    c_uint32,
    c_uint64,
)
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from trimtab.errors import Error
from trimtab.hw.boards import Board
from trimtab.hw.build import toolchain
from trimtab.hw.build.elf import Program
from trimtab.hw.emulators.machine import NOISE, PAINT, Machine

TIME_UP, IDLE, OUTPUT_CHANGED, CALL_RETURNED, RESET, CRASHED = range(6)
DATA_SPACE = 0x80_0000  # where the linker puts RAM
QUEUE = 4096
SKETCH_PATIENCE = 0.005  # seconds given to firmware that never sleeps

POINTER = ctypes.c_void_p
SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments after the bridge
    "flash": (POINTER,),
    "data": (POINTER,),
    "eeprom": (POINTER,),
    "cycle": (c_uint64,),
    "reset": (None, c_uint32),
    "watch": (None, c_uint16),
    "time_calls": (None, c_uint32),
    "returned": (c_uint, POINTER),
    "receive": (c_uint, c_char_p, c_uint),
    "take_sent": (c_uint, POINTER),
    "set_analog": (None, c_int, c_double, c_double),
    "set_level": (None, c_char, c_int, c_bool),
    "wire_encoder": (None, c_char, c_int, c_int),
    "turn_encoder": (None, c_int64, c_uint64),
    "run": (c_int, c_uint64, c_bool),
}


class SimavrMissing(Error):
    """libsimavr or its headers are not installed."""


def compile_bridge() -> Path:
    source = Path(__file__).with_name("simavr_bridge.c").read_text(encoding="utf-8")
    arguments = ["-O2", "-shared", "-fPIC", "bridge.c", "-lsimavr"]
    try:
        return toolchain.compile_image("cc", arguments, {"bridge.c": source}, ".so")
    except Error as error:
        raise SimavrMissing(
            "Emulating an AVR needs a C compiler and simavr's library. Install them with "
            "`sudo apt install gcc libsimavr-dev libelf-dev`."
        ) from error


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(compile_bridge()))
    library.bridge_open.restype, library.bridge_open.argtypes = POINTER, [c_char_p, c_uint32]
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(library, f"bridge_{name}")
        function.restype, function.argtypes = result, [POINTER, *arguments]
    return library


def _view(address: int, size: int) -> memoryview:
    return memoryview((c_char * size).from_address(address)).cast("B")


class AvrMachine(Machine):
    exact = True
    mcu: str
    ports = "DB"  # of pins 0 to 7, and 8 to 15
    encoder_pins: tuple[str, int, int]  # the port, and two of its bits
    outputs: tuple[int, ...]  # the registers that decide what the output pins do
    outputs_due: float = math.inf  # the cycle at which a pin will next change by itself

    def __init__(self, board: Board, program: Program, storage: bytes | None = None) -> None:
        super().__init__(board, program, storage)
        self._c = c = _library()
        self._chip = chip = c.bridge_open(self.mcu.encode(), board.clock)
        self.flash = _view(c.bridge_flash(chip), 1 << board.flash.size.bit_length())
        self.data = _view(c.bridge_data(chip), board.ram.addresses.stop - DATA_SPACE)
        self._eeprom = _view(c.bridge_eeprom(chip), 2 * board.bank)
        self.flash[program.origin : program.origin + len(program.flash)] = program.flash
        self.data[-board.ram.size :] = bytes([PAINT]) * board.ram.size
        if storage:
            self._eeprom[:] = storage
        port, *bits = self.encoder_pins
        c.bridge_wire_encoder(chip, port.encode(), *bits)
        for address in self.outputs:
            c.bridge_watch(chip, address)
        self._read_outputs = itemgetter(*(at + high for at in self.outputs for high in (0, 1)))
        self._last_outputs = None
        self._sent = ctypes.create_string_buffer(QUEUE)
        self._timed: list[str] = []
        self._calls: list[tuple[str, int]] = []
        self._origin = 0
        if not self.settle(self.patience):
            self.patience = SKETCH_PATIENCE
        self._origin, self.time = c.bridge_cycle(chip), 0.0

    def read_flash(self) -> bytes:
        """All but the bootloader's part."""
        return bytes(self.flash[: self.board.flash.size])

    def press_reset(self, address: int) -> None:
        """Restart at `address`, as the reset pin does with a bootloader there."""
        self._c.bridge_reset(self._chip, address)

    def update_outputs(self, cycle: int) -> None:
        """One of `outputs` has been written, the chip has reset, or `outputs_due` has come."""

    def run(self, until: float) -> None:
        self._run(until, until_idle=False)

    def _run(self, until: float, until_idle: bool) -> int:
        c, chip, clock = self._c, self._chip, self.board.clock
        end = self._origin + round(until * clock)
        while True:
            stop: int = c.bridge_run(chip, min(end, self.outputs_due), until_idle)
            cycle = c.bridge_cycle(chip)
            self.time = (cycle - self._origin) / clock
            if stop in (TIME_UP, IDLE) and cycle < self.outputs_due:
                return stop
            if stop == CRASHED:
                raise Error(f"The emulated {self.board.name} stopped: its firmware crashed.")
            if stop == CALL_RETURNED:
                cycles = c_uint64()
                index = c.bridge_returned(chip, ctypes.byref(cycles))
                self._calls.append((self._timed[index], cycles.value))
            if stop == OUTPUT_CHANGED and self._read_outputs(self.data) == self._last_outputs:
                continue
            self.resets += stop == RESET
            self.update_outputs(cycle)
            self._last_outputs = self._read_outputs(self.data)
            self.outputs_changed()

    def settle(self, until: float) -> bool:
        return self._run(until, until_idle=True) == IDLE

    def queue(self, data: bytes) -> None:
        self._c.bridge_receive(self._chip, data, len(data))

    def take_sent(self) -> bytes:
        return ctypes.string_at(self._sent, self._c.bridge_take_sent(self._chip, self._sent))

    @property
    def storage(self) -> bytes:
        return bytes(self._eeprom)

    def read_ram(self, address: int, size: int) -> bytes:
        return bytes(self.data[address - DATA_SPACE :][:size])

    def write_ram(self, address: int, data: bytes) -> None:
        self.data[address - DATA_SPACE :][: len(data)] = data

    def time_calls(self, names: Sequence[str]) -> None:
        for name in names:
            self._timed.append(name)
            self._c.bridge_time_calls(self._chip, self.program.address_of(name))

    def take_calls(self) -> list[tuple[str, int]]:
        calls, self._calls = self._calls, []
        return calls

    def set_analog(self, channel: int, counts: float, noisy: bool = False) -> None:
        self._c.bridge_set_analog(self._chip, channel, counts, NOISE * noisy)

    def set_level(self, pin: int, high: bool) -> None:
        self._c.bridge_set_level(self._chip, self.ports[pin // 8].encode(), pin % 8, high)

    def turn_encoder(self, count: int, seconds: float, unit: int = 0) -> None:
        self._c.bridge_turn_encoder(self._chip, count, round(seconds * self.board.clock))
