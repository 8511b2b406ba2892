"""A target at the end of a link: a board, an emulator, or the virtual device."""

import logging
from contextlib import ExitStack, suppress
from typing import Any

from trimtab._native import ffi
from trimtab.core import origin, settings
from trimtab.core.controller import Controller
from trimtab.core.version import core_id
from trimtab.errors import Error
from trimtab.hw import emulators
from trimtab.hw.device import Device, loop_as_built
from trimtab.hw.emulators.virtual import VirtualPort
from trimtab.hw.link import protocol
from trimtab.hw.link.faults import Faults, FaultyPort
from trimtab.hw.link.ports import Port, SerialPort
from trimtab.hw.link.protocol import Call
from trimtab.hw.link.requests import Link, LinkError
from trimtab.loop import Loop, scaling, timetable
from trimtab.loop.weights import LoopWeights
from trimtab.targets.pacing import Pacing
from trimtab.targets.records import Action, first_mismatch
from trimtab.targets.session import Session

SLOW_ROUND_TRIP = 0.012  # seconds; the line itself takes 3 ms at 115,200 baud
DIAGNOSE_AT = 100  # ticks

_log = logging.getLogger("trimtab")


class Chip(Session):
    """A device in a test, from a fresh state, with the host's twin beside it."""

    linked = True
    _twin: Controller

    def __init__(
        self, target: str, loop: Loop, learn: bool, device: Device, realtime: bool
    ) -> None:
        # The image has the loop's own mode, so both sides are told of any other afterwards.
        super().__init__(Controller(loop), target, loop)
        self.device = device
        self._link, self._layout = device.link, device.layout
        self._allowance = 0.0
        if realtime:
            self.timing = Pacing(device.identity.period_us * 1e-6)
            self._allowance = self.timing.period
        if device.status().state == "armed":
            _log.warning(
                "%s was running its loop. It is disarmed for the test, and stays so.", target
            )
        device.disarm()
        self._put_back = device.set_aside()
        self._link.call(Call.BEGIN, bytes((realtime,)))
        self.resources.callback(self._end_test)
        if origin.of(loop)[1]["key"] != device.identity.origin_id:
            device.set_words(self._twin.words)
        if not learn:
            self.retune(mode=scaling.unlearning(loop).net.mode)
        self._before = vars(self._link.counts).copy()
        self._seconds = 0.0

    def _end_test(self) -> None:
        """The board goes back to what it had saved. If it misses this, the next greeting does."""
        if self._ended != "was lost":
            with suppress(Error):
                self.device.release()
                self._put_back()

    def _run_tick(self) -> None:
        twin, layout, clock = self._twin, self._layout, self._link.port.clock
        twin.tick(self._given, self._result)
        expected, start = layout.reply(twin.output), clock()
        try:
            output, times = self._link.step(*layout.request(twin.input), expected, self._allowance)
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
        expected = self._result.copy()
        self._twin.decode(self._layout.output(output), self._result)
        self.mismatches += 1
        if self.first_mismatch is None:
            self.first_mismatch = first_mismatch(self.loop, self.ticks, self._result, expected)

    def _read_weights(self) -> scaling.Weights:
        self._need_open()
        return scaling.matrices(self.loop, self.device.words().net)

    def _read_learned(self) -> LoopWeights:
        self._need_open()
        return self.device.pull()

    def _pass_on(self, action: Action) -> None:
        if action.name == "retune":
            self.device.tune(ffi.addressof(self._twin.control, "tuning"))
        elif action.name == "restart":
            self.device.clear(
                None if action.value is None else settings.manual(self.loop, action.value)
            )
        elif action.name in timetable.ACTIONS:
            self.device.profile(action.name)
        elif action.name == "teach":
            self.device.teach(settings.targets(self.loop, action.value))
        else:
            self.device.set_words(self._twin.words)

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


def open_chip(
    target: str | Port, loop: Loop, learn: bool, faults: Faults | str | None, realtime: bool
) -> Chip:
    if loop.sensor:
        scaling.pid_of(loop)  # a board would have stand-ins for missing gains
    faults = Faults.parse(faults) if isinstance(faults, str) and faults else faults or None
    with ExitStack() as resources:
        port = _open(target, loop, resources)
        resources.callback(port.close)
        device = Device(Link(FaultyPort(port, faults) if isinstance(faults, Faults) else port))
        _check_core(device)
        loop = loop_as_built(device.identity, loop, port.name)
        board = Chip(port.name, loop, learn, device, realtime)
        resources.callback(board.resources.pop_all().close)
        board.resources = resources.pop_all()
    return board


def _open(target: str | Port, loop: Loop, resources: ExitStack) -> Port:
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
