"""Options that `monitor`, `record` and `device` share."""

import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.hw.device import Device
    from trimtab.loop import LoopFile

_PORT = "A serial port, or a URL such as `trimtab emulate` prints."
PortOption = Annotated[
    str, typer.Option("--port", "--target", "-p", envvar="TRIMTAB_PORT", help=_PORT)
]
RigOption = Annotated[
    str,
    typer.Option(
        *("--port", "--target", "-p"),
        envvar="TRIMTAB_PORT",
        help=f"{_PORT} emu:BOARD or virtual starts a board that is wired to the loop's plant.",
    ),
]
TimeoutOption = Annotated[
    float, typer.Option(help="Seconds of silence from this command until the board goes safe.")
]
SetpointOption = Annotated[
    list[str] | None,
    typer.Option(
        "--setpoint",
        metavar="VALUE",
        help="Start with this setpoint. For a group, write AXIS=VALUE, and repeat it.",
    ),
]


def setpoints_of(loop: "LoopFile", given: list[str] | None) -> dict[int, float]:
    """The values of --setpoint, by the index of their axis."""
    from trimtab.loop import Group

    found = {}
    for text in given or ():
        name, _, number = text.rpartition("=")
        if isinstance(loop, Group) and not name:
            raise Error(f"Say whose setpoint that is, as in --setpoint {loop.names[0]}={text}.")
        index = loop.index(name) if isinstance(loop, Group) else 0
        try:
            found[index] = float(number if isinstance(loop, Group) else text)
        except ValueError:
            raise Error(f"--setpoint is {text!r}. Give a number, written like 12.5.") from None
    return found


@contextmanager
def ending_gently() -> Iterator[None]:
    """Treat a closed terminal or a kill as Ctrl-C, so that the board is released at once."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    usual = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in usual:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in usual:
            signal.signal(number, signal.SIG_DFL)


def is_simulated(port: str) -> bool:
    """Whether `attach` would start a board on the loop's plant."""
    from trimtab.hw import emulators

    return port == "virtual" or emulators.is_emulator(port)


@contextmanager
def attach(port: str, loop: "LoopFile | None" = None, hurry: bool = False) -> Iterator["Device"]:
    """The device on `port`. Given a loop, that may be a simulated board on the loop's plant.

    With `hurry`, an emulator does not keep to the wall clock.
    """
    from trimtab.hw import emulators
    from trimtab.hw.device import Device, open_device

    if not is_simulated(port):
        with open_device(port) as device:
            yield device
        return
    if loop is None:
        raise Error(
            f"{port} would last only as long as this command. Start one with `trimtab emulate`, "
            "and give the URL that it prints."
        )
    from trimtab.hw.emulators.virtual import VirtualPort
    from trimtab.hw.link.requests import Link
    from trimtab.sim.rig import Rig

    with ExitStack() as resources:
        if port == "virtual":
            yield Device(Link(VirtualPort(loop, Rig(loop))))
        elif hurry:
            emulator = resources.enter_context(emulators.launch(port, loop, plant=Rig, speed=0))
            yield Device(Link(emulator.port(port)))
        else:
            emulator = resources.enter_context(emulators.launch(port, loop, plant=Rig))
            device = resources.enter_context(open_device(emulator.url))
            device.name = port
            yield device


def require_writable(log: Path, loop: Path) -> None:
    """Find out before an experiment, and not after it, that its log cannot be written."""
    if log.is_dir() or log.resolve() == loop.resolve():
        raise Error(f"{log} is a folder or the loop file. Choose another name for the log.")
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=log.parent).close()
    except OSError as error:
        raise Error(f"Cannot write {log}: {error.strerror}. Choose another place.") from None
