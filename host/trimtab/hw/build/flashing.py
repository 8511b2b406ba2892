"""Puts an image on a board, and then asks the board what it is running."""

import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from serial.tools.list_ports import comports

from trimtab import files
from trimtab.errors import Error
from trimtab.hw.boards import Board
from trimtab.hw.build import toolchain
from trimtab.hw.build.image import Image
from trimtab.hw.build.loaders import LOADERS
from trimtab.hw.emulators import is_emulator
from trimtab.hw.link.requests import open_link

ROOT = Path("/")
MOUNTS = ("media/*", "media", "run/media/*", "Volumes")  # where drives appear, under the root
LOADER_TIME = 30.0  # seconds, on top of six times what the image takes to send
RESTART_TIME = 15.0  # seconds for a board to program itself from its drive, and to boot


@dataclass(frozen=True)
class Route:
    """How an image gets onto a board, and where the board then answers."""

    method: str  # "drive", or the program that talks to the board's serial loader
    port: str
    drive: Path | None = None
    baud: int = 115200


def route(board: Board, port: str | None, drive: Path | None, baud: int = 115200) -> Route:
    """A serial loader is used only on a port that the user names."""
    loader = next((method for method in board.flashing if method != "drive"), None)
    if loader and loader not in LOADERS:
        raise Error(
            f"The board.toml of {board.name} names the loader {loader!r}. "
            f"Choose from {', '.join(LOADERS)}, or add it to trimtab.hw.build.loaders."
        )
    if drive and "drive" not in board.flashing:
        raise Error(f"{board.name} has no USB drive. Give --port alone.")
    no_urls = loader and not drive and not LOADERS[loader].takes_url
    if port and (is_emulator(port) or (no_urls and "://" in port)):
        raise Error(
            f"{port} cannot be flashed. An emulator starts with the loop's image already on it, "
            "and `trimtab emulate --board uno` gives a URL that takes another."
        )
    if loader and port and not drive:
        toolchain.find_program(loader)
        return Route(loader, port, baud=baud)
    if "drive" not in board.flashing:
        raise Error("Say where the board is with --port. `trimtab ports` lists the choices.")
    drive = drive or _find_drive(board, loader)
    if not drive.is_dir():
        raise Error(f"{drive} is not a folder. Give the drive that appears with the board.")
    return Route("drive", port or _find_port(board), drive)


def flash(image: Image, way: Route) -> None:
    """Returns only once the board reports this image's identity."""
    if way.drive:
        _copy(image, way.drive)
    else:
        _run_loader(image, way)
    _confirm(image, way)


def _find_drive(board: Board, loader: str | None) -> Path:
    """Other boards share the labels, so a drive must also give one of this board's codes."""
    wanted = board.flashing["drive"]
    patterns = (
        f"{mount}/{label}*/*.[Hh][Tt][Mm]" for mount in MOUNTS for label in wanted["labels"]
    )
    pages = [page for pattern in patterns for page in ROOT.glob(pattern)]
    found = [page.parent for page in pages if _board_code(page) in wanted["codes"]]
    if len(found) != 1:
        otherwise = f", or its port for {loader} with --port" if loader else ""
        raise Error(
            f"Found {len(found) or 'no'} drives that look like {board.name}'s. Plug the board in, "
            f"or name its drive with --drive{otherwise}."
        )
    return found[0]


def _board_code(page: Path) -> str | None:
    """The four digits that start a board's identity, in the link that its drive holds."""
    match = re.search(rb"(?:code|id)=(\d{4})", files.read_bytes(page, 1 << 20))
    return match[1].decode() if match else None


def _find_port(board: Board) -> str:
    vendor = board.flashing["drive"]["usb_vendor"]
    found = [port.device for port in comports() if port.vid == vendor]
    if len(found) != 1:
        raise Error(
            f"Found {len(found) or 'no'} serial ports that look like {board.name}'s, and one is "
            "needed to confirm the image. Name it with --port; `trimtab ports` lists the choices."
        )
    return found[0]


def _copy(image: Image, drive: Path) -> None:
    """The drive programs the chip as the bytes arrive, so there can be no draft to rename."""
    kind = image.board.flashing["drive"]["format"]
    try:
        with (drive / f"trimtab.{kind}").open("wb") as file:
            file.write(image.content(kind))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise Error(
            f"Cannot copy the image to {drive}: {error.strerror}. Plug the board in again, and "
            "run this again."
        ) from None


def _run_loader(image: Image, way: Route) -> None:
    loader = LOADERS[way.method]
    name = f"image.{loader.kind}"
    arguments = loader.arguments(image, name, way.port, way.baud)
    with tempfile.TemporaryDirectory(prefix="trimtab-") as folder:
        Path(folder, name).write_bytes(image.content(loader.kind))
        try:
            done = subprocess.run(
                [toolchain.find_program(way.method), *arguments],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=LOADER_TIME + 6 * len(image.program.flash) * 10 / way.baud,
            )
        except subprocess.TimeoutExpired:
            raise Error(f"{way.method} did not finish. {loader.advice}") from None
    if done.returncode:
        said = [line.strip() for line in done.stderr.splitlines() if line.strip()]
        reason = next((line for line in said if "error" in line.lower()), said[0] if said else "")
        raise Error(f"{way.method} failed ({reason}). {loader.advice}")


def _confirm(image: Image, way: Route) -> None:
    deadline = time.monotonic() + RESTART_TIME
    while True:
        try:
            with open_link(way.port) as link:
                running = link.identity.image_id
            if running == image.id:
                return
            problem = f"The board still runs image {running:08x}, and not {image.id:08x}."
        except Error as error:
            problem = f"The image was sent, but is not confirmed: {error}"
        if way.drive and (way.drive / "FAIL.TXT").exists():
            problem += f" Its drive gives a reason in {way.drive / 'FAIL.TXT'}."
        if time.monotonic() > deadline:
            raise Error(f"{problem} Check that {way.port} is the same board, and run this again.")
        time.sleep(0.25)
