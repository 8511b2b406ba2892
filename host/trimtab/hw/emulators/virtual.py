"""The `virtual` target: the device's own C in this process, on a simulated line and clock.

No time passes while it waits, so link faults and long runs cost little, and repeat exactly.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from trimtab._native import ffi, lib
from trimtab.core import group_header, origin, settings
from trimtab.core.group import axis_config
from trimtab.hw.link.ports import BYTE_TIME
from trimtab.loop import Group, Loop, LoopFile, gainless, rows, scaling
from trimtab.loop.group import run_loops

_ROOM = 1 << 16
_ALONE = {"every": 1, "outer": -1, "inner": -1}  # the place of a loop that is its own only axis


class Connected(Protocol):
    """What the pins are connected to, in engineering units."""

    def read(self) -> rows.Row:
        """Each measurement and then the inputs, or a policy's states."""

    def apply(self, commands: Sequence[float]) -> None: ...


class VirtualPort:
    """`storage` is a `tt_storage *`. `start` is what the board's clock reads at first."""

    name = "virtual"

    def __init__(
        self,
        loop: LoopFile,
        wiring: Connected | None = None,
        storage: Any = ffi.NULL,
        arm_at_boot: bool = False,
        start: float = 0.0,
    ) -> None:
        loop = gainless.all_runnable(loop) if wiring else loop
        self._loop, self._wiring, loops = loop, wiring, run_loops(loop)
        self._kept: list[Any] = []  # all that the setup points to
        self._units = ffi.new("tt_units[]", [*map(settings.units, loops)])
        axes = [self._axis(one) for one in loops]
        if isinstance(loop, Group):
            for index, label in enumerate(group_header.labels(loop)):
                axes[index] |= {"name": self._text(label), "place": axis_config(loop, index)}
        self._setup = ffi.new(
            "tt_device_setup *",
            {
                "axes": self._keep("tt_axis_setup[]", axes),
                "count": len(axes),
                "group_id": group_header.group_id(loop) if isinstance(loop, Group) else 0,
                "storage": storage,
                "board": self._text(self.name),
                "period_us": min(round(loop.period * 1e6), 2**32 - 1),
                "wired": wiring is not None,
                "arm_at_boot": arm_at_boot,
            },
        )
        self._commands = ffi.new("double[]", sum(len(one.commands) for one in loops))
        self._driving = loop.driving if isinstance(loop, Group) else range(len(loop.commands))
        self._columns = rows.wiring(loop)[0]
        self._device = ffi.new("uint64_t[]", lib.tt_virtual_size() // 8 + 1)
        self._sent = ffi.new("uint8_t[]", _ROOM)
        self._given = rows.blank(loop)[0]
        self._now, self._next_tick = start, start + loop.period
        self._waiting = bytearray()
        self.reboot()

    def _keep(self, kind: str, content: object) -> Any:
        self._kept.append(ffi.new(kind, content))
        return self._kept[-1]

    def _text(self, text: str) -> Any:
        return self._keep("char[]", text.encode())

    def _axis(self, loop: Loop) -> dict[str, Any]:
        """The fields of its `tt_axis_setup`."""
        words, keys = origin.of(loop)
        fields = settings.config(loop) | {"weights": self._keep("int32_t[]", words), "origin": keys}
        config = self._keep("tt_config *", fields)
        setpoint = scaling.first_setpoint(loop) if self._wiring else 0
        return {"config": config, "name": self._text(""), "place": _ALONE, "setpoint": setpoint}

    def reboot(self) -> None:
        lib.tt_virtual_boot(self._device, self._setup)

    def pins(self) -> tuple[bool, list[float]]:
        """Whether the pins are driven, and the commands that they have."""
        driven = lib.tt_virtual_pins(self._device, self._units, self._commands)
        return driven, [self._commands[index] for index in self._driving]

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
            lib.tt_virtual_tick(self._device, self._units, ffi.NULL, 0, self._micros())
            return
        self._given[self._columns] = self._wiring.read()
        given, width = (
            ffi.from_buffer("double[]", self._given),
            len(self._given) // len(self._units),
        )
        lib.tt_virtual_tick(self._device, self._units, given, width, self._micros())
        self._wiring.apply(self.pins()[1])
