"""Watching and tuning a board while it runs."""

import math
from contextlib import suppress
from typing import Any, Protocol

from trimtab._native import ffi
from trimtab.core import settings
from trimtab.errors import Error
from trimtab.hw.device import TIMEOUT, Device, timeout_ms
from trimtab.hw.link.protocol import Status
from trimtab.loop import Group, Loop, LoopFile, scaling
from trimtab.loop.group import run_loops
from trimtab.targets.telemetry import Samples, Telemetry, set_setpoints, usual_bounds

POINTS = 400  # in the window


def gains_of(loop: Loop, tuning: Any) -> dict[str, float]:
    """The PID of a `tt_tuning` in engineering units, to the five figures that it holds."""
    ratio = scaling.gain_factors(loop)["kp"]
    scales = 2**tuning.boost, 1 / loop.period, 2**tuning.boost * loop.period
    sign, words = -1 if tuning.reverse else 1, (tuning.p, tuning.i, tuning.d)
    return {
        name: sign * math.ldexp(gain.mantissa, gain.shift - 16) * scale / ratio
        for name, gain, scale in zip(loop.gains, words, scales, strict=False)
    }


class SampleSink(Protocol):
    def add(self, fresh: Samples) -> None: ...


class LiveAxis:
    """What can be seen and set of a lone loop, or of one axis of a group."""

    def __init__(self, live: "Live", index: int, loop: Loop) -> None:
        self._live, self._index = live, index
        self.device, self.loop = live.device.axes[index], loop  # with what it watches
        self._tuning = self.device.tuning()
        self.name = self.follower = ""  # a follower is the inner axis of its cascade
        if isinstance(group := live.loop, Group):
            self.name, inner = group.names[index], group.inner(index)
            self.follower = "" if inner is None else group.names[inner]

    @property
    def status(self) -> Status:
        return self._live.statuses[self._index]

    @property
    def window(self) -> Samples:
        return self._live.window.axes[self._index]

    @property
    def mode(self) -> str:
        return scaling.MODES[int(self._tuning.mode) % len(scaling.MODES)]

    @property
    def gains(self) -> dict[str, float]:
        return gains_of(self.loop, self._tuning)

    @property
    def setpoint(self) -> float:
        return scaling.level_scale(self.loop).value(self.status.setpoint)

    def set_setpoint(self, setpoint: float) -> None:
        set_setpoints(self._live.device, self._live.loop, {self._index: setpoint})
        self._live.refresh()

    def drive(self, command: float) -> None:
        """Give a manual command. A group's other axes rest, until they are given theirs."""
        loop = self.loop.assisted("A policy takes no manual command.")
        if self.follower:
            raise Error(f"{self.name} only gives a setpoint. Drive {self.follower} in its place.")
        low, high = loop.actuator.bounds
        if not low <= command <= high:
            raise Error(f"The command {command:g} is out of range. Give {low:g} to {high:g}.")
        self._live.take_over()
        self.device.drive(scaling.command_scale(loop.actuator).counts(command))

    def fence(self) -> tuple[int, int]:
        """The `usual_bounds` about its newest reading."""
        loop, window = self.loop.assisted(), self.window
        reading = float(window.measurement[-1]) if window else math.nan
        if math.isnan(reading):
            whose = f" for {self.name}" * bool(self.name)
            raise Error(f"The board has no valid reading{whose}. Check the sensor and its wiring.")
        low, high = (-math.inf, math.inf) if loop.sensor.wraps else usual_bounds(loop, reading)
        scale = scaling.sensor_scale(loop.sensor)
        return scale.counts(low), scale.counts(high)

    def retune(self, mode: str | None = None, **gains: float) -> None:
        scaling.check_mode(self.loop, mode)
        if mode == "model":
            self.loop.assisted("A policy has no model. Choose another mode.")
        if gains:
            loop = self.loop.assisted("A policy has no PID, and only its mode can change.")
            loop = loop.replace(pid=self.gains | gains)
            tuning = ffi.new("tt_tuning *", settings.tuning(loop))
            if tuning.reverse != self._tuning.reverse:
                raise Error("That would reverse the loop's action. Keep the gain's sign.")
        else:
            tuning = ffi.new("tt_tuning *", self._tuning[0])
        tuning.mode = scaling.MODES.index(mode or self.mode)
        self.device.tune(tuning)
        self._tuning = tuning


class Live:
    """The whole board. `window` holds the last `span` seconds. A `log` gets every sample."""

    def __init__(
        self,
        device: Device,
        loop: LoopFile,
        span: float,
        log: SampleSink | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        timeout_ms(timeout)
        self.device = device
        self._telemetry = Telemetry(device, loop, 0.0 if log else span / POINTS)
        self.loop = self._telemetry.loop
        self.span = span
        self.window = Samples(self.loop)
        self._log = log
        self.samples = 0
        self.refresh()
        self.axes = [LiveAxis(self, *each) for each in enumerate(run_loops(self.loop))]
        self._timeout = timeout
        self.armed_here = False
        self._sampled_at = self.status.ticks

    def refresh(self) -> None:
        """Ask for `status`, and for `statuses`, which has each axis's."""
        self.statuses = self.device.statuses()
        self.status = self.device.overall(self.statuses)

    def follow(self, seconds: float) -> None:
        """Take in samples for a moment. This also keeps an armed board from timing out."""
        fresh = self._telemetry.gather(min(seconds, self._timeout / 4))
        self.samples += len(fresh)
        if self._log:
            self._log.add(fresh)
        self.refresh()
        if fresh:
            self.window.add(*fresh.parts)
            self.window = self.window.only(self.window.ages <= self.span)
            self._sampled_at = self.status.ticks
        elif (self.status.ticks - self._sampled_at) % 2**32 > 2 * self._telemetry.every:
            self._telemetry.start()

    def disarm(self) -> None:
        self.device.disarm()
        self.armed_here = False

    def arm(self) -> None:
        """A board that already runs by itself is not made to depend on this host."""
        if self.device.status().state != "armed":
            self.armed_here = True
            self.device.arm(self._timeout)

    def take_over(self) -> None:
        """Allow manual commands, while this host lasts and each reading keeps to its `fence`."""
        if self.device.status().state != "manual":
            lows, highs = zip(*(axis.fence() for axis in self.axes), strict=True)
            self.disarm()
            self.armed_here = True
            self.device.take_over(lows, highs, self._timeout)

    def start(self) -> None:
        """The profile. Like `arm`, it lasts only while this host does if it has to arm."""
        self.armed_here |= self.device.status().state != "armed"
        self.device.start(self._timeout)

    def close(self) -> None:
        """Disarm what was armed here. On a lost link the board's own timeout does that."""
        if self.armed_here:
            with suppress(Error):
                self.device.release()
                self.armed_here = False
