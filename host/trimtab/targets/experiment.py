"""A bounded excitation of a real rig, logged on the chip's own clock."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from trimtab.errors import Error
from trimtab.hw.device import TIMEOUT, Device, timeout_ms
from trimtab.hw.link.protocol import Status
from trimtab.loop import Loop, gainless, rows, scaling
from trimtab.targets.excitation import CautiousSteps, Span, Steps
from trimtab.targets.scouting import Scout, Tour
from trimtab.targets.telemetry import Samples, Telemetry, setpoint_units, usual_bounds
from trimtab.targets.watch import SensorDoubt, Watch

MOVES = 20  # the default length, in units of move_time
ROW_LIMIT = 2_000_000
WAKING = 0.3  # seconds that a sensor may take over its first reading
LOST_SAMPLES = 10  # in a row, after which the rig is no longer driven blind


def _within(name: str, span: Span, limits: Span) -> Span:
    if not limits[0] <= span[0] < span[1] <= limits[1]:
        raise Error(
            f"The {name} are {span[0]:g} and {span[1]:g}. "
            f"Give the lower first, and keep both from {limits[0]:g} to {limits[1]:g}."
        )
    return span


class Experiment:
    """Steps of random size and length: of the command, or with `closed` of the setpoint.

    With no gains to say which way the rig goes or how fast, a `Scout` first finds out.

    The chip itself goes to the safe command if the reading leaves `bounds` or the host falls
    silent, and a `Watch` stops steps that the reading does not follow. `readings` keeps what was
    logged, however `run` ends.
    """

    def __init__(
        self,
        loop: Loop,
        *,
        seconds: float | None = None,
        levels: Span | None = None,
        bounds: Span | None = None,
        closed: bool = False,
        seed: int = 0,
    ) -> None:
        loop = loop.assisted("A policy has no one measurement to excite. Log it with `monitor -o`.")
        if closed and gainless.lacks_gains(loop):
            raise Error("--closed-loop needs gains. Add some under [pid], or leave it out.")
        given, loop = loop, gainless.runnable(loop).assisted()
        self.loop, self.closed, self._seed = loop, closed, seed
        self._timed = seconds is not None
        self._steps: Steps | Scout | Tour
        self._scout: Scout | None = None
        self.seconds = MOVES * loop.move_time if seconds is None else seconds
        if not loop.period < self.seconds <= ROW_LIMIT * loop.period:
            raise Error(
                f"An experiment cannot last {self.seconds:g} s. "
                f"Choose more than {loop.period:g} and at most {ROW_LIMIT * loop.period:g} seconds."
            )
        sensor, actuator = loop.sensor, loop.actuator
        readable = sensor.centre - 2 * sensor.half, sensor.centre + 2 * sensor.half
        self._limits = sensor.limits or (-math.inf, math.inf)
        readable = max(readable[0], self._limits[0]), min(readable[1], self._limits[1])
        self.bounds = _within("bounds", bounds, readable) if bounds else None
        self._watch: Watch | None = None  # in a closed loop, the chip's supervisor does its work
        if closed:
            allowed = sensor.range
            low, high = bounds or allowed
            usual = (
                max(low + (high - low) / 4, allowed[0]),
                min(high - (high - low) / 4, allowed[1]),
            )
            self._steps = Steps(_within("levels", levels or usual, allowed), loop.move_time, seed)
        else:
            self._levels = levels = _within("levels", levels or actuator.bounds, actuator.bounds)
            self._rest = min(max(actuator.safe, levels[0]), levels[1])
            self._steps = CautiousSteps(levels, loop.move_time, seed, self._rest)
            if gainless.lacks_gains(loop):
                self._steps = self._scout = Scout(given, levels, self._rest)
                self.seconds = seconds or ROW_LIMIT * loop.period
        self._unwraps = sensor.wraps and not closed
        if self._unwraps and bounds:
            raise Error("An angle that wraps has no ends to keep within. Leave out --bounds.")
        self._began = self._asked = 0.0  # when the steps began, and the last command
        self.readings = Samples(loop)
        self.elapsed = 0.0
        self._first_tick, self._latest = 0, math.nan
        self.every = 1
        self._sampled_at = 0  # the board's count of ticks, when a sample last came

    def run(
        self,
        device: Device,
        timeout: float = TIMEOUT,
        progress: Callable[[float], None] = lambda fraction: None,
        log: Callable[[Samples], None] = lambda fresh: None,
    ) -> None:
        timeout_ms(timeout)
        telemetry = Telemetry(device, self.loop)
        self.every = telemetry.every
        status = device.status()
        if status.state != "disarmed":
            raise Error(f"{device.name} is armed. Run `trimtab device disarm` first, to record.")
        self._sampled_at = status.ticks
        pause = min(timeout / 4, self.loop.move_time / 50, max(self.loop.period, 0.05))
        first = self._first_reading(telemetry, pause)
        bounds = self._reached = self._bounds_from(first)  # the second follows a rig to its rest
        low, high = fence = self._fence()
        try:
            if self.closed:
                device.set_setpoint(setpoint_units(self.loop, self._next_level(bounds)))
                device.arm(timeout, low, high)
            else:
                if not isinstance(self._steps, Scout):
                    self._watch = Watch(self.loop, bounds, self._rest, first)
                self._latest, self._asked = first, self._rest
                device.take_over(low, high, timeout)
            telemetry.gather(0)
            while self.elapsed < self.seconds:
                fresh = telemetry.gather(pause)
                now = device.status()
                if now.state == "disarmed":  # the sample that stopped it may still be on its way
                    fresh.add(*telemetry.gather(pause).parts)
                self._unwrap(fresh)
                log(fresh)
                self._keep(fresh)
                self._check(now, bounds, timeout)
                self._judge(fresh)
                level = self._next_level(bounds)
                bounds = self._move_on(bounds)
                if fence != (fence := self._fence()):
                    device.take_over(*fence, timeout)
                self._apply(device, level)
                tour = self._steps if isinstance(self._steps, Tour) and not self._timed else None
                progress(tour.progress if tour else self.elapsed / self.seconds)
        except SensorDoubt as doubt:
            raise self._stopped(str(doubt)) from None
        finally:
            with suppress(Error):  # on a lost link the board's own timeout does this
                device.release()
                device.set_setpoint(status.setpoint)

    def _fence(self) -> tuple[int, int]:
        """Where the chip goes safe. An unknown rig is free to go where it drifts by itself."""
        low, high = (-math.inf, math.inf) if self._unwraps else self._reached
        if self._scout and not self.bounds:
            drift = self._scout.drift
            low = self._limits[0] if drift is None or drift < 0 else low
            high = self._limits[1] if drift is None or drift > 0 else high
        scale = scaling.sensor_scale(self.loop.sensor)
        return scale.counts(low), scale.counts(high)

    def _move_on(self, bounds: Span) -> Span:
        """From scouting to the steps that suit what was found, or from a tour to the end."""
        steps = self._steps
        if isinstance(steps, Tour) and steps.done:
            self.seconds = self.elapsed
        if not isinstance(steps, Scout):
            return bounds
        if steps.drift is None and math.isfinite(self._latest) and not self._unwraps:
            self._reached = self._bounds_from(self._latest)
        if not steps.done:
            return bounds
        self._scout = steps if steps.found.tours else None  # only a tour lets the rig sink to rest
        narrower, bounds = float(np.ptp(bounds) / np.ptp(self._reached)), self._reached
        found, self._began = replace(steps.found, coast=steps.found.coast * narrower), self.elapsed
        paced = self.loop.replace(move_time=found.move_time)
        self.loop = gainless.runnable(paced, found.rising).assisted()
        rest = self._rest
        self._watch = Watch(self.loop, bounds, rest, self._latest)
        if found.tours:
            span = [self._place(end, bounds) for end in self.loop.sensor.range]
            self._steps = Tour(found, span, rest, steps.full, math.inf if self._timed else 1)
        else:
            self._steps = CautiousSteps(self._levels, found.move_time, self._seed, rest)
            if not self._timed:
                self.seconds = min(self.seconds, self.elapsed + MOVES * found.move_time)
        return bounds

    def _unwrap(self, fresh: Samples) -> None:
        """An angle is logged as it goes on past each turn, so that the log has no jumps."""
        if self._unwraps and fresh:
            angles = fresh.parts[0][:, rows.MEASUREMENT]
            known, turn = np.isfinite(angles), 2 * self.loop.sensor.half
            angles[known] = np.unwrap(np.r_[self._latest, angles[known]], period=turn)[1:]

    def _keep(self, fresh: Samples) -> None:
        if fresh:
            self._first_tick = self._first_tick if self.readings else int(fresh.ticks[0])
            self.readings.add(*fresh.parts)
            self.elapsed = (int(fresh.ticks[-1]) - self._first_tick) % 2**32 * self.loop.period
            self._latest, self._sampled_at = float(fresh.measurement[-1]), int(fresh.ticks[-1])

    def _judge(self, fresh: Samples) -> None:
        if self._watch and fresh:
            times = (fresh.ticks - self._first_tick) % 2**32 * self.loop.period - self._began
            means = np.full(len(fresh), self._asked) if self.loop.actuator.relay else fresh.commands
            for sample in np.column_stack([times, means, fresh.measurement]).tolist():
                if not math.isnan(sample[-1]):  # on which the chip has already gone safe
                    self._watch.see(*sample)

    def _first_reading(self, telemetry: Telemetry, pause: float) -> float:
        for _ in range(2 + math.ceil(WAKING / max(pause, self.loop.period))):
            while not (readings := telemetry.gather(pause)):
                telemetry.start()
            if not math.isnan(first := float(readings.measurement[-1])):
                return first
        raise Error("The board's reading is not valid. Check the sensor and its wiring.")

    def _bounds_from(self, first: float) -> Span:
        """By default the sensor's range, widened within its limits if the rig rests outside it."""
        sensor, (least, most) = self.loop.sensor, self._limits
        if self._unwraps:
            return first - sensor.half, first + sensor.half  # only as a scale
        if not least <= first <= most:
            raise Error(
                f"The reading is {first:g}, outside sensor.limits, {least:g} to {most:g}. "
                "Check the sensor and its wiring."
            )
        low, high = self.bounds or usual_bounds(self.loop, first)
        if not low <= first <= high:
            raise Error(
                f"The reading is {first:g}, already outside {low:g} to {high:g}. Widen the bounds."
            )
        return low, high

    def _place(self, reading: float, bounds: Span) -> float:
        """From -1 to 1 over the bounds, and rising with the command."""
        place = (2 * reading - bounds[0] - bounds[1]) / (bounds[1] - bounds[0])
        return place * math.copysign(1, scaling.pid_of(self.loop).kp)

    def _next_level(self, bounds: Span) -> float:
        place = self._place(self._latest, bounds)
        if not math.isfinite(place) or (self._unwraps and self._watch):
            place = 0.0
        return self._steps.level(self.elapsed - self._began, place)

    def _apply(self, device: Device, level: float) -> None:
        if self.closed:
            device.set_setpoint(setpoint_units(self.loop, level))
        else:
            self._asked = self._watch.allow(level) if self._watch else level
            device.drive(scaling.command_scale(self.loop.actuator).counts(self._asked))

    def _check(self, status: Status, bounds: Span, timeout: float) -> None:
        if status.fault:
            cause = (
                f"it has the fault {status.fault!r}. Find the cause, then `trimtab device clear`"
            )
        elif status.state != "disarmed":
            unseen = (status.ticks - self._sampled_at + 2**31) % 2**32 - 2**31
            if unseen < LOST_SAMPLES * self.every + timeout / self.loop.period:
                return
            cause = "its readings stopped arriving. Check the cable"
        elif status.stop == "bounds" and math.isnan(self._latest):
            cause = "the reading was not valid. Check the sensor and its wiring"
        elif status.stop == "bounds":
            cure = "narrow the levels" + ("" if self.closed else ", or record with --closed-loop")
            cause = (
                f"the reading left {bounds[0]:g} to {bounds[1]:g}, and was {self._latest:g}. If "
                f"that is false, check the sensor and its wires. If it is true, {cure}"
            )
        else:
            cause = "it stopped hearing the host. Check the cable, or raise --timeout"
        raise self._stopped(cause)

    def _stopped(self, cause: str) -> Error:
        return Error(f"The board went to the safe command after {self.elapsed:g} s: {cause}.")
