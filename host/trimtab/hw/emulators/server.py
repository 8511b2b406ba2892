"""Puts an emulated chip's serial port on a socket, and keeps its clock with the wall's."""

import select
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trimtab import files
from trimtab.errors import Error
from trimtab.hw.boards import Board
from trimtab.hw.build.elf import Program
from trimtab.hw.emulators import machine
from trimtab.hw.emulators.avr import AvrMachine
from trimtab.hw.emulators.optiboot import GET_SYNC, Optiboot

if TYPE_CHECKING:
    from trimtab.hw.build.image import Image
    from trimtab.hw.emulators.simulator import Simulator, WiredRig
    from trimtab.loop import LoopFile

LOOPBACK = "127.0.0.1"
STEP = 0.001  # seconds between looks at the wall clock
SLACK = 0.05  # seconds that the chip may fall behind the wall or get ahead, and still make up
KEEP_EVERY = 0.5  # seconds between looks at whether the storage file is up to date


class Line:
    """A serial line with a socket at the far end. With no client, what is sent is lost."""

    def __init__(self, port: int) -> None:
        try:
            self._listener = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise Error(
                f"Cannot listen on port {port}: {error.strerror}. Choose another."
            ) from None
        self._client: socket.socket | None = None
        self.reads = 0  # that have brought bytes from this client
        self.url = f"socket://{LOOPBACK}:{self._listener.getsockname()[1]}"

    def read(self, timeout: float) -> bytes:
        if not select.select([self._client or self._listener], [], [], timeout)[0]:
            return b""
        if self._client is None:
            self._client = self._listener.accept()[0]
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._client.setblocking(False)
            self.reads = 0
            return b""
        try:
            data = self._client.recv(1024)
        except OSError:
            data = b""
        if not data:
            self._client.close()
            self._client = None
        self.reads += 1
        return data

    def write(self, data: bytes) -> None:
        """A client that does not read loses bytes, as on a real line."""
        if data and self._client:
            try:
                self._client.send(data)
            except OSError:
                return


class Server:
    def __init__(
        self,
        board: Board,
        program: Program,
        port: int,
        speed: float,
        storage: Path | None,
        rig: "tuple[Callable[[LoopFile], WiredRig], Image] | None",
    ) -> None:
        self._line = Line(port)
        self._speed = speed
        self._file = storage
        self._kept = _read_storage(storage, board) if storage and storage.exists() else None
        self._machine = machine.start(board, program, self._kept)
        self._loader: Optiboot | None = None
        self._simulator: Simulator | None = None
        if rig:
            from trimtab.hw.emulators import simulator

            make_rig, image = rig
            self._simulator = simulator.Simulator(self._machine, image, make_rig(image.loop))
        self._looked = self._kept_at = time.monotonic()
        self._due = 0.0  # where the wall clock says that the chip's should be
        self._keep()

    def url(self) -> str:
        return self._line.url

    def serve(self) -> None:
        chip = self._machine
        data = self._line.read(STEP if self._loader or chip.time >= self._due else 0)
        if self._line.reads == 1 and data.startswith(GET_SYNC) and isinstance(chip, AvrMachine):
            self._loader = Optiboot(chip)  # a socket has no DTR line to reset the chip with
        if self._loader:
            self._load(self._loader, data)
            return
        if data:
            (self._simulator or chip).receive(data)
            self._line.write(chip.take_sent())
        now = time.monotonic()
        if now - self._looked >= STEP:
            due = self._due + (now - self._looked) * self._speed
            slack = SLACK * self._speed
            self._due = min(max(due, chip.time - slack), chip.time + slack)
            self._looked = now
            self._run(min(self._due, chip.time + 5 * STEP * max(self._speed, 1)))
            if now - self._kept_at >= KEEP_EVERY:
                self._keep()

    def advance(self, seconds: float) -> None:
        end = self._machine.time + seconds
        while self._machine.time < end - 1e-7:
            self._run(min(end, self._machine.time + SLACK))
        self._due = self._machine.time

    def exchange(self, data: bytes, seconds: float) -> tuple[bytes, float]:
        """For a host that is not on the socket: what the chip has sent, and its time."""
        board = self._simulator or self._machine
        if data:
            board.receive(data)
        board.run(self._machine.time + seconds)
        return self._machine.take_sent(), self._machine.time

    def power_cycle(self) -> None:
        old = self._machine
        program = self._loader.program() if self._loader else old.program
        self._machine, self._loader = machine.start(old.board, program, old.storage), None
        self._due = 0.0
        if self._simulator:
            self._simulator.attach(self._machine)

    def ask(self, method: str, *arguments: object) -> Any:
        member = getattr(self._machine, method)
        return member(*arguments) if callable(member) else member

    def rig_state(self) -> dict[str, Any]:
        if self._simulator is None:
            raise Error("This emulator has no plant. Launch it with one.")
        return self._simulator.state()

    def close(self) -> None:
        self._keep()

    def _load(self, loader: Optiboot, data: bytes) -> None:
        if data:
            self._line.write(loader.answer(data))
        if loader.finished:
            self.power_cycle()

    def _run(self, until: float) -> None:
        (self._simulator or self._machine).run(until)
        self._line.write(self._machine.take_sent())

    def _keep(self) -> None:
        self._kept_at = time.monotonic()
        if self._file and self._machine.storage != self._kept:
            self._kept = self._machine.storage
            files.write(self._file, self._kept)


def _read_storage(path: Path, board: Board) -> bytes:
    content = files.read_bytes(path, 1 << 20)
    if len(content) != 2 * board.bank:
        raise Error(
            f"{path} holds {len(content):,} bytes, and the storage of {board.name} has "
            f"{2 * board.bank:,}. Name a new file, or one that this board wrote."
        )
    return content
