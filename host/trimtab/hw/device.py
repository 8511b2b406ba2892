"""What a host can ask of a device: arming, settings, weights and memory."""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from trimtab._native import ffi
from trimtab.core import origin, settings
from trimtab.errors import Error
from trimtab.hw.link import protocol
from trimtab.hw.link.protocol import CHUNK, Call, Layout, Sample, Status
from trimtab.hw.link.requests import BUSY_PATIENCE, Link, Refused, open_link
from trimtab.loop import Loop, gainless, learning, rows, scaling, timetable
from trimtab.loop.timetable import Progress
from trimtab.loop.weights import LoopWeights

TIMEOUT = 1.0  # seconds of silence after which a board that a host armed goes safe
TIMEOUTS = (0.05, 60.0)

Counts = int | Sequence[int]  # in the core's integers; a group takes one for each axis


def timeout_ms(timeout: float) -> int:
    """A timeout as the device takes it. One that it cannot take is refused."""
    if not TIMEOUTS[0] <= timeout <= TIMEOUTS[1]:
        raise Error(f"The timeout must be from {TIMEOUTS[0]:g} to {TIMEOUTS[1]:g} seconds.")
    return round(timeout * 1000)


def _each(counts: Counts) -> list[int]:
    return [*counts] if isinstance(counts, Sequence) else [counts]


class Device:
    """A board. Each of `axes` is a Device too, with its own setpoint, settings and weights.

    A board that holds one loop is its own only axis. Whichever of them is asked, the whole board
    is armed, stopped or saved.
    """

    def __init__(self, link: Link, axis: int | None = None) -> None:
        self.link, self._axis = link, axis
        self.name, self.label, identity = link.port.name, "", link.identity
        if axis is not None:
            own = protocol.Identity.parse(link.call(Call.HELLO, axis=axis))
            self.label, identity = own.board, replace(own, board=identity.board)
        self.identity: protocol.Identity = identity
        self.layout = Layout(identity.inputs - identity.watched, identity.commands, identity.policy)
        self._describes = identity.protocol > 1  # protocol 1 has a net and no more
        self.axes: list[Device] = [Device(link, index) for index in range(identity.axes)] or [self]

    @property
    def labels(self) -> list[str]:
        """The names of the axes, as the board holds them."""
        return [axis.label for axis in self.axes]

    def _own(self, call: Call, arguments: bytes = b"") -> bytes:
        """A call about one loop."""
        if self.identity.axes:
            raise Error(f"{self.name} holds the axes {', '.join(self.labels)}. Choose one of them.")
        return self.link.call(call, arguments, self._axis)

    def statuses(self) -> list[Status]:
        """Of each of the board's axes, at one instant."""
        return protocol.statuses(self.link.call(Call.STATUS), self.link.identity.axes or 1)

    def status(self) -> Status:
        """Any call, this one too, tells the board that the host is still there."""
        each = self.statuses()
        return each[self._axis] if self._axis is not None else self.overall(each)

    def overall(self, each: Sequence[Status]) -> Status:
        """A group has the flags of all its axes, and a fault such as "elbow: no response"."""
        faults = {name: one.fault for name, one in zip(self.labels, each, strict=True) if one.fault}
        flags = tuple(name for name in rows.FLAGS if any(name in one.flags for one in each))
        return replace(
            each[0],
            fault=rows.first_fault(faults) if self.identity.axes else each[0].fault,
            flags=flags,
        )

    def restarted(self) -> bool:
        """Whether it has run for less time than its port has been open, as after a reset by DTR."""
        status = self.status()
        if status.unsaved and status.state == "disarmed":
            return False  # something changed it before this host came
        uptime = status.ticks * self.identity.period_us * 1e-6
        return (
            bool(self.identity.period_us) and uptime < self.link.port.clock() - self.link.opened_at
        )

    def arm(self, timeout: float | None = TIMEOUT, low: Counts = (), high: Counts = ()) -> None:
        """Close the loop until the host is silent for `timeout` seconds; with None, for good.

        If `low` is below `high`, a reading outside them also disarms it. After `take_over`, the
        loop carries on from the last `drive` with no bump.
        """
        self._need_pins()
        milliseconds = 0 if timeout is None else timeout_ms(timeout)
        self._close_loop(Call.ARM, self._lease(milliseconds, low, high))

    @staticmethod
    def _lease(milliseconds: int, low: Counts, high: Counts) -> bytes:
        bounds = [end for ends in zip(_each(low), _each(high), strict=True) for end in ends]
        return struct.pack(f"<H{len(bounds)}i", milliseconds, *bounds)

    def _close_loop(self, call: Call, arguments: bytes) -> None:
        try:
            self.link.call(call, arguments)
        except Refused as refusal:
            if refusal.status != "unsupported":
                raise
            raise Error(
                f"{self.name} was flashed with no [pid], so it cannot close the loop. "
                + gainless.CURE
            ) from None

    def disarm(self) -> None:
        self.link.call(Call.STOP)

    def start(self, timeout: float | None = TIMEOUT) -> None:
        """Run the loop's profile, or carry on from a pause. If need be it arms, as `arm` does."""
        self._need_pins()
        self.profile("start", struct.pack("<H", 0 if timeout is None else timeout_ms(timeout)))

    def pause(self) -> None:
        """Stop the profile's clock, and hold its setpoint."""
        self.profile("pause")

    def abort(self) -> None:
        """End the profile, and disarm."""
        self.profile("abort")

    def profile(self, action: str, arming: bytes = b"") -> None:
        """One of `timetable.ACTIONS`."""
        status = self.status()
        if not status.profile_ticks:
            raise Error(
                f"The loop on {self.name} has no profile. Add [profile] to its file, and flash it."
            )
        if action == "pause" and status.profile not in ("running", "paused"):
            raise Error(f"The profile is {status.profile}, so there is nothing to pause.")
        self._close_loop(Call.PROFILE, bytes((timetable.ACTIONS.index(action),)) + arming)

    def progress(self, status: Status | None = None, loop: Loop | None = None) -> Progress:
        """As of `status`, or now. The setpoint is NaN unless `loop` gives its units."""
        status, period = status or self.status(), self.identity.period_us * 1e-6
        seconds, total = status.profile_tick * period, status.profile_ticks * period
        setpoint = scaling.level_scale(loop).value(status.setpoint) if loop else math.nan
        return Progress(status.profile, seconds, total, setpoint)

    def release(self) -> None:
        """Give up pins that this host holds, even if Ctrl-C broke into a call."""
        self.link.patience = min(self.link.patience, TIMEOUT)
        self.link.greet()

    def clear(self, command: int | None = None) -> None:
        """Clear a fault. An armed loop takes up control again, and a test does from `command`."""
        arguments = struct.pack("<?h", command is not None, command or 0)
        self.link.call(Call.CLEAR, arguments, self._axis)

    def set_setpoint(self, setpoint: int) -> None:
        self._own(Call.SETPOINT, struct.pack("<i", setpoint))

    def tuning(self) -> Any:
        """The `tt_tuning` in force."""
        return self.layout.unpack_tuning(self._own(Call.TUNING))

    def tune(self, tuning: Any) -> None:
        self._own(Call.TUNE, self.layout.pack_tuning(tuning))

    def teach(self, targets: Sequence[int]) -> None:
        self._own(Call.TEACH, struct.pack(f"<{len(targets)}h", *targets))

    def take_over(self, low: Counts, high: Counts, timeout: float = TIMEOUT) -> None:
        """Let `drive` set the pins, while the reading stays in bounds and the host is heard."""
        self._need_pins()
        self.link.call(Call.MANUAL, self._lease(timeout_ms(timeout), low, high))

    def drive(self, command: Counts) -> None:
        """A group's commands change on one tick. That of a cascade's outer axis does nothing."""
        if len(commands := _each(command)) != len(self.axes):
            raise Error(f"{self.name} takes {len(self.axes)} commands, one for each axis.")
        self.link.call(Call.DRIVE, struct.pack(f"<{len(commands)}h", *commands), self._axis)

    def watch(self, every: int) -> None:
        """Ask for a sample every so many ticks; 0 for none."""
        self._need_pins()
        self.link.call(Call.WATCH, struct.pack("<H", every))

    def samples(self) -> list[Sample]:
        """Those that have come since the last call. For a group, each tick has one an axis."""
        bodies, layouts = self.link.samples, [axis.layout for axis in self.axes]
        ticks = (protocol.samples(layouts, bodies.popleft()) for _ in range(len(bodies)))
        return [sample for tick in ticks for sample in tick]

    @contextmanager
    def _held(self) -> Iterator[None]:
        """An armed loop keeps control, and pauses its learning."""
        self.link.call(Call.HOLD, b"\1")
        yield
        self.link.call(Call.HOLD, b"\0")

    def _read(self, first: int) -> list[int]:
        return [*protocol.unpack(f"{CHUNK}i", self._own(Call.READ, struct.pack("<H", first)))]

    @cached_property
    def _described(self) -> origin.Described:
        identity, after = self.identity, list[int]()
        with self._held():
            while not (found := origin.read(after, identity.hidden)):
                after += self._read(identity.weight_count + len(after))
        return found

    @property
    def frame(self) -> learning.Frame:
        """What the board says that its words mean."""
        return self._described.frame.turned(bool(self.tuning().reverse))

    @property
    def weights_file(self) -> int:
        """The `origin.file_id` of the loop that it was built from."""
        return self._described.weights_file

    def words(self) -> learning.Words:
        """What it has learned, as of one instant."""
        weights = self.identity.weight_count
        count = weights + (self._described.frame.model_count if self._describes else 0)
        with self._held():
            row = [word for first in range(0, count, CHUNK) for word in self._read(first)]
        return learning.Words(row[:weights], row[weights:count])

    def set_words(self, words: learning.Words) -> None:
        """Replace them in RAM. Nothing can use them until the last has arrived."""
        self._own(Call.LOAD, struct.pack("<I", self.identity.weights_id))
        for first in range(0, len(words.row), CHUNK):
            chunk = words.row[first : first + CHUNK]
            self._own(Call.WRITE, struct.pack(f"<H{len(chunk)}i", first, *chunk))

    def pull(self) -> LoopWeights:
        if not self._describes:
            return LoopWeights(weights_id=self.identity.weights_id, values=self.words().net)
        return self.frame.stored(self.words())

    def has_learned(self) -> bool:
        """Whether its words differ from those that it was built with."""
        row = self.words().row
        whole = row + self._described.words if self._describes else [self.identity.weights_id, *row]
        return origin.key(whole) != self.identity.origin_id

    def upload(self, weights: LoopWeights) -> None:
        """Replace what it has learned, in RAM. Another loop's weights are converted if need be."""
        self.set_words(self.frame.take(weights, self.words().model, "The weights"))

    def push(self, weights: LoopWeights, source: str = "The weights") -> bool:
        """Upload weights to a disarmed board. Returns whether it could also save them."""
        return self.keep(self.frame.take(weights, self.words().model, source))

    def keep(self, words: learning.Words) -> bool:
        """The same for words that are already this board's."""
        self._need_rest("push weights")
        self.keep_unsaved()  # an upload that breaks off goes back to what was saved
        self.set_words(words)
        remembers = self.status().memory != "none"
        if remembers:
            self.save()
        return remembers

    def save(self) -> None:
        """Returns once the weights and settings have been written and read back."""
        if self.status().memory == "none":
            raise Error(
                f"The {self.identity.board} on {self.name} has no memory that holds this loop. "
                "Keep its weights on the host with `trimtab device pull`."
            )
        self.link.call(Call.SAVE)
        self._await_store()

    def keep_unsaved(self) -> None:
        """Save what an autosave would have, before the controller's state is replaced."""
        status, faulted = self.status(), any(one.fault for one in self.statuses())
        if status.unsaved and not faulted and status.memory not in ("none", "failed"):
            self.save()

    def set_aside(self) -> Callable[[], None]:
        """Keep what was learned through a test. Call the result once the test has ended."""
        self.keep_unsaved()
        status = self.status()
        if not status.unsaved or status.fault:
            return lambda: None
        # The board cannot remember, so the host does.
        kept = [(axis, axis.words(), axis.tuning(), axis.status()) for axis in self.axes]

        def put_back() -> None:
            for axis, words, tuning, before in kept:
                axis.set_words(words)
                axis.tune(tuning)
                axis.set_setpoint(before.setpoint)

        return put_back

    def adopt(self, loop: Loop, led: bool = False) -> bool:
        """Put the loop's own gains, mode and setpoint in place of saved ones, and keep the weights.

        Returns whether any differed. An axis is `led` if another's command is its setpoint.
        """
        tuning, setpoint = ffi.new("tt_tuning *", settings.tuning(loop)), self.status().setpoint
        wanted = setpoint if loop.board.knob else scaling.first_setpoint(loop) * self.identity.wired
        pack = self.layout.pack_tuning
        if led or self.status().profile in timetable.LEADING:  # these hide the board's own setpoint
            setpoint = wanted
        if (pack(self.tuning()), setpoint) == (pack(tuning), wanted):
            return False
        self.set_setpoint(wanted)
        self.tune(tuning)
        self.save()
        return True

    def factory_reset(self) -> None:
        """Disarm, and forget all that was learned or set since the image was built."""
        self.disarm()
        self.link.call(Call.FACTORY)
        self._await_store()

    def _await_store(self) -> None:
        give_up = self.link.port.clock() + BUSY_PATIENCE
        while (status := self.status()).saving:
            if self.link.port.clock() > give_up:
                raise Refused(self.name, "finish saving", "busy")
            self.link.listen(0.02)
        if status.memory == "failed":
            raise Error(
                f"What {self.name} saved did not read back, so its memory may be worn out. The "
                "last good save is kept. Keep the weights with `trimtab device pull`."
            )

    def _need_pins(self) -> None:
        if not self.identity.wired:
            raise Error(
                f"The image on {self.name} has no sensor or actuator. Give their pins under "
                "[board] in the loop file and flash it again, or emulate it with --plant."
            )

    def _need_rest(self, action: str) -> None:
        if self.status().state != "disarmed":
            raise Error(f"{self.name} is armed. Run `trimtab device disarm` first, to {action}.")


@contextmanager
def open_device(name: str) -> Iterator[Device]:
    """The device on a port or a pyserial URL, left as it is found."""
    with open_link(name) as link:
        yield Device(link)
