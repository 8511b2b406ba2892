"""An emulated chip, as the rest of trimtab sees it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib.util import module_from_spec, spec_from_file_location

from trimtab.hw.boards import Board
from trimtab.hw.build.elf import Program

PAINT = 0xA5  # RAM starts full of this, so that the stack leaves a mark
NOISE = 0.5  # counts: the standard deviation of a conversion, where it is noisy


class Machine(ABC):
    """A chip that has booted. Times are emulated seconds since its timer started.

    Each board's folder holds NAME_model.py, whose class `Model` is one of these.
    """

    exact: bool  # whether it counts cycles, or only instructions
    patience = 0.1  # seconds that the firmware may take over a request

    def __init__(self, board: Board, program: Program, storage: bytes | None = None) -> None:
        self.board = board
        self.program = program
        self.time = 0.0
        self.resets = 0  # by the watchdog
        self.outputs_changed: Callable[[], None] = lambda: None  # called when a pin may have

    @abstractmethod
    def run(self, until: float) -> None:
        """Let time pass."""

    @abstractmethod
    def queue(self, data: bytes) -> None:
        """Bytes set out for the serial port. No time passes."""

    @abstractmethod
    def settle(self, until: float) -> bool:
        """Let time pass, but stop, and return True, once the firmware has dealt with every byte."""

    def receive(self, data: bytes) -> None:
        self.queue(data)
        self.settle(self.time + self.patience)

    @abstractmethod
    def take_sent(self) -> bytes:
        """What the serial port has sent since the last call."""

    @property
    @abstractmethod
    def storage(self) -> bytes:
        """The EEPROM or flash that outlasts a power cut."""

    @abstractmethod
    def read_ram(self, address: int, size: int) -> bytes: ...

    @abstractmethod
    def write_ram(self, address: int, data: bytes) -> None: ...

    @abstractmethod
    def time_calls(self, names: Sequence[str]) -> None:
        """Start to measure each call of these functions, with any interrupts that land in it."""

    @abstractmethod
    def take_calls(self) -> list[tuple[str, int]]:
        """(function, cycles or instructions) for the calls that have returned, in that order."""

    def stack_used(self) -> int:
        """The most bytes so far."""
        ram = self.board.ram.addresses
        static = self.program.ram_used(ram)
        return len(self.read_ram(ram.start + static, len(ram) - static).lstrip(bytes([PAINT])))

    # The pins. A board that only talks to the host leaves these as they are.

    def set_analog(self, channel: int, counts: float, noisy: bool = False) -> None:
        """Each conversion gives the nearest whole count that there is, after any noise."""
        raise NotImplementedError

    def set_level(self, pin: int, high: bool) -> None:
        """Hold an input pin high or low."""
        raise NotImplementedError

    def turn_encoder(self, count: int, seconds: float, unit: int = 0) -> None:
        """Move the shaft of one of the board's encoders evenly, to reach `count` in this time."""
        raise NotImplementedError

    def level(self, pin: int) -> float | None:
        """The share of the time that a pin is high, or None if the chip is not driving it."""
        raise NotImplementedError


def start(board: Board, program: Program, storage: bytes | None = None) -> Machine:
    """Power the board up. Unicorn and simavr are under the GPL: call this in a process apart."""
    name = f"{board.name}_model"
    spec = spec_from_file_location(name, board.folder / f"{name}.py")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    machine: Machine = module.Model(board, program, storage)
    return machine
