"""The `virtual` target: the device's own C in this process, on a simulated line and clock.

No time passes while it waits, so link faults and long runs cost little, and repeat exactly.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from trimtab._native import ffi, lib
from trimtab.core import origin, settings
from trimtab.hw.link.ports import BYTE_TIME
from trimtab.loop import Loop, gainless, rows

_ROOM = 1 << 16


class Connected(Protocol):
    """What the pins are connected to, in engineering units."""

    def read(self) -> rows.Row:
        """The measurement and then the inputs, or a policy's states."""

    def apply(self, commands: Sequence[float]) -> None: ...


class VirtualPort:
    """`storage` is a `tt_storage *`. `start` is what the board's clock reads at first."""

    name = "virtual"

    def __init__(
        self,
        loop: Loop,
        wiring: Connected | None = None,
        storage: Any = ffi.NULL,
        arm_at_boot: bool = False,
        start: float = 0.0,
    ) -> None:
        loop = gainless.runnable(loop) if wiring else loop
        self._loop, self._wiring = loop, wiring
        words, keys = origin.of(loop)
        self._words = ffi.new("int32_t[]", words)
        own = {"weights": self._words, "origin": keys}
        self._config = ffi.new("tt_config *", settings.config(loop) | own)
        self._units = ffi.new("tt_units *", settings.units(loop))
        self._board = ffi.new("char[]", self.name.encode())
        self._setup = ffi.new(
            "tt_device_setup *",
            {
                "config": self._config,
                "storage": storage,
                "board": self._board,
                "period_us": min(round(loop.period * 1e6), 2**32 - 1),
                "wired": wiring is not None,
                "arm_at_boot": arm_at_boot,
            },
        )
        self._device = ffi.new("uint64_t[]", lib.tt_virtual_size() // 8 + 1)
        self._sent = ffi.new("uint8_t[]", _ROOM)
        self._given = rows.blank(loop)[0]
        self._now, self._next_tick = start, start + loop.period
        self._waiting = bytearray()
        self.reboot()

    def reboot(self) -> None:
        lib.tt_virtual_boot(self._device, self._setup)

    def pins(self) -> tuple[bool, list[float]]:
        """Whether the pins are driven, and the commands that they have."""
        commands = ffi.new("double[]", len(self._loop.commands))
        return lib.tt_virtual_pins(self._device, self._units, commands), list(commands)

    def clock(self) -> float:
        return self._now

    def write(self, data: bytes) -> None:
        self.wait(len(data) * BYTE_TIME)
        self._exchange(data)

    def read(self, timeout: float) -> bytes:
        end = self._now + timeout
        while not self._waiting and self._now < end:
            self._run_until(min(end, self._next_tick))
        data = bytes(self._waiting)
        self._waiting.clear()
        self.wait(len(data) * BYTE_TIME)
        return data

    def close(self) -> None:
        """The board runs on, as a real one would."""
        self._waiting.clear()

    def wait(self, seconds: float) -> None:
        """Let the board run by itself."""
        self._run_until(self._now + seconds)

    def _run_until(self, end: float) -> None:
        while self._next_tick <= end:
            self._now = self._next_tick
            self._next_tick += self._loop.period
            self._tick()
            self._exchange(b"")
        self._now = end

    def _micros(self) -> int:
        return round(self._now * 1e6) & 0xFFFFFFFF

    def _exchange(self, data: bytes) -> None:
        count = lib.tt_virtual_exchange(
            self._device, data, len(data), self._sent, _ROOM, self._micros()
        )
        self._waiting += ffi.buffer(self._sent, count)

    def _tick(self) -> None:
        if self._wiring is None:
            lib.tt_virtual_tick(self._device, self._units, ffi.NULL, self._micros())
            return
        readings = self._wiring.read()
        if self._loop.sensor:
            self._given[rows.MEASUREMENT], readings = readings[0], readings[1:]
        self._given[rows.INPUTS :] = readings
        given = ffi.from_buffer("double[]", self._given)
        lib.tt_virtual_tick(self._device, self._units, given, self._micros())
        self._wiring.apply(self.pins()[1])
