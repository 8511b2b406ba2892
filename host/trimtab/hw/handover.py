"""Carries what a board has learned from the image that it runs to the one that replaces it."""

import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trimtab.core import group_header, origin
from trimtab.hw.build.flashing import Route
from trimtab.hw.build.loaders import LOADERS
from trimtab.hw.device import Device
from trimtab.hw.link.ports import LinkError, SerialPort
from trimtab.hw.link.protocol import Call
from trimtab.hw.link.requests import Link
from trimtab.loop import Group, Loop, LoopFile, learning, weights
from trimtab.loop.group import run_loops

PATIENCE = 3.0  # seconds: long enough for an Arduino to leave its bootloader


class _Learned(NamedTuple):
    """By one of the old image's axes."""

    weights: weights.LoopWeights
    weights_file: int | None  # the `origin.file_id` that it started from; None in protocol 1
    origin_id: int

    def started_like(self, loop: Loop) -> bool:
        if self.weights_file is None:
            return bool(self.origin_id == origin.of(loop)[1].get("format_1_key"))
        return self.weights_file == origin.file_id(loop)


class Handover:
    """Make it before flashing, and show its `notes`. The files in `copies` hold what was there.

    An axis takes over from the old axis of the same name. A lone loop has no name.
    """

    def __init__(self, loop: LoopFile, way: Route, loop_file: Path, fresh: bool = False) -> None:
        self.notes: list[str] = []
        self.copies: dict[str, Path] = {}  # by the old axis's name
        self.carried = False
        names = group_header.labels(loop) if isinstance(loop, Group) else [""]
        loops = dict(zip(names, run_loops(loop), strict=True))
        self._words = {name: learning.first_words(loops[name]) for name in names if fresh}
        self._whole = set[str]()  # those that lose nothing on the way
        if not way.drive and not LOADERS[way.method].runs_image:
            self.notes.append(
                "A board in its loader cannot be asked what it has learned. To carry that over an "
                "edit of the loop file, use `trimtab device pull` before, and `push` afterwards."
            )
            return
        for name, old in _learned(way.port).items():
            mark = zlib.crc32(old.weights.model_dump_json().encode())
            stem = ".".join(filter(None, [loop_file.stem, re.sub(r"[^\w-]", "_", name)]))
            self.copies[name] = loop_file.with_name(f"{stem}.board-{mark:08x}.weights.json")
            weights.save(self.copies[name], old.weights)
            if name in loops and not fresh and (note := self._plan(name, loops[name], old)):
                self.notes.append(f"Axis {name}: {note}" if name else note)

    def _plan(self, name: str, loop: Loop, learned: _Learned) -> str | None:
        """Returns why, if it cannot be carried over."""
        if loop.net.weights and not learned.started_like(loop):
            return f"{loop.net.weights} takes the place of what the board has learned."
        frame, old = learning.frame(loop), learned.weights
        try:
            words = frame.take(old, learning.first_model(loop), "The board's weights")
        except learning.WeightsRefused as refusal:
            return f"{refusal.args[0]}. The board starts afresh."
        self.carried, self._words[name] = True, words
        if words.net == old.values and old.model in (None, frame.stored(words).model):
            self._whole.add(name)
        return None

    def finish(self, device: Device) -> list[str]:
        """Give the new image its words, and say what became of the old ones."""
        saved, armed = True, device.status().state == "armed"
        wanted = ((axis, self._words.get(axis.label)) for axis in device.axes)
        changes = [(axis, words) for axis, words in wanted if words and axis.words() != words]
        for axis, words in changes:
            device.disarm()
            saved &= axis.keep(words)
        if changes and armed and not device.status().fault:
            device.arm(None)
        for name in self._whole if saved else ():
            self.copies.pop(name).unlink()
        notes = ["What the board had learned is carried over."] if self.carried else []
        kept = " and ".join(map(str, self.copies.values()))
        return notes + ([f"What it had before is kept in {kept}."] if kept else [])


def _learned(port: str) -> dict[str, _Learned]:
    """Of each axis on a board that has learned anything, by its name."""
    link = None
    with suppress(LinkError):
        link = Link(SerialPort(port), PATIENCE, oldest=1)
    if link is None:
        return {}
    with link:
        device = Device(link)
        if (status := device.status()).fault and status.memory != "none":
            # What was learned on the way to a fault is not kept. A test ends with the last save.
            device.disarm()
            link.call(Call.BEGIN)
            device.disarm()
        described = link.identity.protocol > 1
        return {
            axis.label: _Learned(
                axis.pull(), axis.weights_file if described else None, axis.identity.origin_id
            )
            for axis in device.axes
            if axis.has_learned()
        }
