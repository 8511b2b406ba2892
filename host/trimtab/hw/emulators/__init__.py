"""Virtual boards. Each runs in a process of its own, behind a socket on this machine alone."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from trimtab.errors import Error
from trimtab.hw import boards
from trimtab.hw.emulators.child import Child

if TYPE_CHECKING:  # the emulator's process imports this package too, and needs none of these
    from numpy.typing import ArrayLike

    from trimtab.hw.build.image import Image
    from trimtab.hw.emulators.simulator import WiredRig
    from trimtab.loop import LoopFile

KINDS = ("emu:", "qemu:")


def is_emulator(target: str) -> bool:
    return target.startswith(KINDS)


class OwnClock:
    """A port whose board's time passes only while the host waits, and as quickly as it can."""

    def __init__(self, child: Child, name: str) -> None:
        self._child, self.name, self._waiting = child, name, b""
        self.write(b"")

    def clock(self) -> float:
        return self._time

    def write(self, data: bytes) -> None:
        self._exchange(data, 0.0)

    def read(self, timeout: float) -> bytes:
        if not self._waiting:
            self._exchange(b"", max(timeout, 1e-4))
        data, self._waiting = self._waiting, b""
        return data

    def close(self) -> None:
        """The board runs on."""

    def _exchange(self, data: bytes, seconds: float) -> None:
        sent, time = self._child.call("exchange", data, seconds)
        self._waiting += sent
        self._time: float = time


class Emulator:
    """A running virtual board. It takes one client at a time, and keeps its state between them."""

    def __init__(self, image: "Image", child: Child) -> None:
        self.image = image
        self.loop = image.loop
        self._child = child
        self.url: str = child.call("url")

    def advance(self, seconds: float) -> None:
        """Let this much emulated time pass, as quickly as it can."""
        self._child.call("advance", seconds)

    def port(self, name: str) -> "OwnClock":
        """A serial port for a board that was launched with `speed=0`."""
        return OwnClock(self._child, name)

    def power_cycle(self) -> None:
        """Cut the power at once and restore it. Only EEPROM and flash outlast this."""
        self._child.call("power_cycle")

    def ask(self, method: str, *arguments: object) -> Any:
        """Call a method of the `Machine` in the other process."""
        return self._child.call("ask", method, *arguments)

    def rig_state(self) -> dict[str, Any]:
        """The hardware simulator's `time`, the plant's true `signals`, and the pins' `commands`."""
        state: dict[str, Any] = self._child.call("rig_state")
        return state

    def wait(self) -> None:
        """Until the emulator fails, which raises, or until Ctrl-C."""
        self._child.wait()

    def close(self) -> None:
        self._child.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def launch(
    target: str,
    loop: "LoopFile",
    weights: "Sequence[ArrayLike] | None" = None,
    *,
    storage: Path | None = None,
    plant: "Callable[[LoopFile], WiredRig] | None" = None,
    speed: float = 1.0,
    port: int = 0,
) -> Emulator:
    """Build the loop's image and start it on `emu:BOARD` or `qemu:BOARD`.

    `storage` is a file that keeps the board's EEPROM or flash. `plant`, such as
    `trimtab.sim.rig.Rig`, makes what the pins are wired to. The board's clock follows the wall
    clock, times `speed`; at 0 it moves only to answer the host, and in `Emulator.advance`.
    """
    from trimtab.hw.build import image, wiring
    from trimtab.hw.emulators import avr, qemu, server

    kind, _, name = target.partition(":")
    if not is_emulator(target):
        raise Error(f"{target!r} is not an emulator. Write emu:BOARD or qemu:BOARD.")
    board = boards.find(name).holding(loop)
    if kind == "qemu":
        if storage or plant or speed != 1:
            raise Error(f"QEMU has no plant, storage file or speed. Use emu:{name} for those.")
        command = qemu.command(board, port)
        built = image.build(loop, board, weights)
        return Emulator(built, Child(qemu.Qemu, command, built.program.path))
    built = image.build(wiring.with_default_pins(loop, board) if plant else loop, board, weights)
    if board.compiler == "avr-gcc":
        avr.compile_bridge()  # here, where a missing library keeps its own kind of error
    elif not find_spec("unicorn"):
        raise Error(f"emu:{name} needs unicorn, which Windows on ARM lacks. Try qemu:{name}.")
    rig = (plant, built) if plant else None
    return Emulator(built, Child(server.Server, board, built.program, port, speed, storage, rig))
