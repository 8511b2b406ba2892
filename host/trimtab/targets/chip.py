"""A target at the end of a link: a board, an emulator, or the virtual device."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from trimtab._native import ffi, lib
from trimtab.core import origin, settings
from trimtab.core.controller import Controller
from trimtab.core.group import GroupController
from trimtab.core.version import core_id
from trimtab.errors import Error
from trimtab.hw import emulators
from trimtab.hw.device import Device
from trimtab.hw.emulators.virtual import VirtualPort
from trimtab.hw.link import protocol
from trimtab.hw.link.faults import Faults, FaultyPort
from trimtab.hw.link.ports import Port, SerialPort
from trimtab.hw.link.protocol import Call
from trimtab.hw.link.requests import Link, LinkError
from trimtab.hw.matching import as_built
from trimtab.loop import Group, Loop, LoopFile, scaling, timetable
from trimtab.loop.gainless import lacks_gains
from trimtab.loop.weights import LoopWeights
from trimtab.targets.group import GroupSession
from trimtab.targets.pacing import Pacing
from trimtab.targets.records import Action, Mismatch, first_mismatch
from trimtab.targets.session import Connection, Session

SLOW_ROUND_TRIP = 0.012  # seconds; the line itself takes 3 ms at 115,200 baud
DIAGNOSE_AT = 100  # ticks

_log = logging.getLogger("trimtab")


class Linked(Connection):
    """A device in a test, from a fresh state, with the host's twin beside it."""

    linked = True
    loop: Any
    mismatches: int
    first_mismatch: Mismatch | None
    timing: Pacing | None = None

    def _begin(self, device: Device, twins: Sequence[Controller], realtime: bool) -> None:
        self.device, self._link = device, device.link
        self._axes = list(zip(device.axes, twins, strict=True))
        self._allowance = 0.0
        if realtime:
            self.timing = Pacing(device.identity.period_us * 1e-6)
            self._allowance = self.timing.period
        if device.status().state == "armed":
            _log.warning(
                "%s was running its loop. It is disarmed for the test, and stays so.", self.name
            )
        device.disarm()
        self._put_back = device.set_aside()
        self._link.call(Call.BEGIN, bytes((realtime,)))
        self.resources.callback(self._end_test)
        for axis, twin in self._axes:
            if origin.of(twin.loop)[1]["key"] != axis.identity.origin_id:
                axis.set_words(twin.words)

    def _start_counting(self) -> None:
        self._before = vars(self._link.counts).copy()
        self._seconds = 0.0

    def _end_test(self) -> None:
        """The board goes back to what it had saved. If it misses this, the next greeting does."""
        if self._ended != "was lost":
            with suppress(Error):
                self.device.release()
                self._put_back()

    @abstractmethod
    def _exchange(self) -> tuple[int, bytes, bytes]:
        """The kind and body of the request for the twin's last tick, and the reply to expect."""

    def _run_tick(self) -> None:
        clock = self._link.port.clock
        self._twin.tick(self._given, self._result)
        (kind, body, expected), start = self._exchange(), clock()
        try:
            output, times = self._link.step(kind, body, expected, self._allowance)
        except LinkError as error:
            self._ended = "was lost"
            raise LinkError(f"After {self.ticks:,} ticks: {error}") from None
        self._seconds += clock() - start
        if self.timing:
            self.timing.note(*protocol.unpack("3I", times))
        if output != expected:
            self._note_mismatch(output)
        if self.ticks == DIAGNOSE_AT and (advice := self.advice):
            _log.warning(advice)

    def _note_mismatch(self, output: bytes) -> None:
        expected, parts = self._result.copy(), self._result.reshape(len(self._axes), -1)
        for (axis, twin), part in zip(self._axes, parts, strict=True):
            twin.decode(axis.layout.output(output), part)
            output = output[axis.layout.output_size :]
        self.mismatches += 1
        if self.first_mismatch is None:
            self.first_mismatch = first_mismatch(self.loop, self.ticks, self._result, expected)

    def _pass_to(self, index: int, action: Action) -> None:
        device, twin = self._axes[index]
        if action.name == "retune":
            device.tune(ffi.addressof(twin.control, "tuning"))
        elif action.name == "restart":
            device.clear(None if action.value is None else settings.manual(twin.loop, action.value))
        elif action.name in timetable.ACTIONS:
            device.profile(action.name)
        elif action.name == "teach":
            device.teach(settings.targets(twin.loop, action.value))
        else:
            device.set_words(twin.words)

    @property
    def advice(self) -> str | None:
        """What to do about a slow link."""
        round_trip = self._link.round_trip
        if round_trip < SLOW_ROUND_TRIP or self.timing:
            return None
        return (
            f"A round trip to {self.name} takes {round_trip * 1e3:.0f} ms, which allows "
            f"{1 / round_trip:.0f} ticks a second. The results are not affected. If it is on a USB "
            "serial adapter, set the adapter's latency timer to 1 ms."
        )

    def stats(self) -> dict[str, Any]:
        counts = {name: n - self._before[name] for name, n in vars(self._link.counts).items()}
        sent = counts["bytes_sent"] + counts["bytes_received"]
        return {
            "ticks": self.ticks,
            "mismatches": self.mismatches,
            "retries": counts["retries"],
            "damaged_frames": counts["damaged"],
            "bytes_a_tick": sent / max(self.ticks, 1),
            "ticks_a_second": self.ticks / self._seconds if self._seconds else 0.0,
            "round_trip": self._link.round_trip,
            "advice": self.advice,
            **(self.timing.summary() if self.timing else {}),
        }


class Chip(Linked, Session):
    def __init__(
        self, target: str, loop: Loop, learn: bool, device: Device, realtime: bool
    ) -> None:
        # The image has the loop's own mode, so both sides are told of any other afterwards.
        super().__init__(twin := Controller(loop), target, loop)
        self._begin(device, [twin], realtime)
        if not learn:
            self.retune(mode=loop.unlearning().net.mode)
        self._start_counting()

    def _exchange(self) -> tuple[int, bytes, bytes]:
        device, twin = self._axes[0]
        return *device.layout.request(twin.input), device.layout.reply(twin.output)

    def _read_weights(self) -> scaling.Weights:
        self._need_open()
        return scaling.matrices(self.loop, self.device.words().net)

    def _read_learned(self) -> LoopWeights:
        self._need_open()
        return self.device.pull()

    def _pass_on(self, action: Action) -> None:
        self._pass_to(0, action)


class GroupChip(Linked, GroupSession):
    def __init__(
        self, target: str, group: Group, learn: bool, device: Device, realtime: bool
    ) -> None:
        super().__init__(twin := GroupController(group))
        self.name, self._signals = target, twin.core.axes
        self._begin(device, twin.axes, realtime)
        for axis in () if learn else self.axes:
            axis.retune(mode="off")
        self._start_counting()

    def _exchange(self) -> tuple[int, bytes, bytes]:
        parts = [(axis.layout, self._signals[at]) for at, axis in enumerate(self.device.axes)]
        track = any(last.input.flags & lib.TT_TRAJECTORY for _, last in parts)
        return (
            protocol.TRACK if track else protocol.STEP,
            b"".join(layout.part(last.input, track) for layout, last in parts),
            b"".join(layout.reply(last.output) for layout, last in parts),
        )

    def learned_by(self, axis: str) -> LoopWeights:
        self._need_open()
        index: int = self.loop.index(axis)
        return self.device.axes[index].pull()

    def _pass_on(self, action: Action) -> None:
        if action.axis is None:
            self.device.clear()
        else:
            self._pass_to(self.loop.index(action.axis), action)


def open_chip(
    target: str | Port, loop: LoopFile, learn: bool, faults: Faults | str | None, realtime: bool
) -> Chip | GroupChip:
    if isinstance(loop, Group):
        loop.for_each(scaling.pid_of)
    elif lacks_gains(loop):
        scaling.pid_of(loop)  # a board would have stand-ins for missing gains
    faults = Faults.parse(faults) if isinstance(faults, str) and faults else faults or None
    with ExitStack() as resources:
        port = _open(target, loop, resources)
        resources.callback(port.close)
        device = Device(Link(FaultyPort(port, faults) if isinstance(faults, Faults) else port))
        _check_core(device)
        built: Any = as_built(device, loop)
        kind = GroupChip if isinstance(loop, Group) else Chip
        board = kind(port.name, built, learn, device, realtime)
        resources.callback(board.resources.pop_all().close)
        board.resources = resources.pop_all()
    return board


def _open(target: str | Port, loop: LoopFile, resources: ExitStack) -> Port:
    if not isinstance(target, str):
        return target
    if target == VirtualPort.name:
        return VirtualPort(loop)
    if not emulators.is_emulator(target):
        return SerialPort(target)
    port = SerialPort(resources.enter_context(emulators.launch(target, loop)).url)
    port.name = target
    return port


def _check_core(device: Device) -> None:
    if device.identity.core_id not in (0, core_id()):
        raise Error(
            f"The firmware on {device.name} was built by another version of trimtab, so it need "
            "not match this one bit for bit. Flash it again with `trimtab flash`."
        )
