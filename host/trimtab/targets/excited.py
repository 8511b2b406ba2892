"""What an experiment asks of one loop, or of one axis of a group, and how far it may go."""

import math
from dataclasses import replace

import numpy as np

from trimtab.errors import Error
from trimtab.loop import Loop, gainless, scaling
from trimtab.loop.rows import Row
from trimtab.targets.excitation import CautiousSteps, Span, Steps
from trimtab.targets.scouting import Scout, Tour
from trimtab.targets.telemetry import Samples, setpoint_units, usual_bounds
from trimtab.targets.watch import Watch

MOVES = 20  # the default length, in units of move_time
ROW_LIMIT = 2_000_000
CROWDED = 0.7  # of the way from the middle to a bound


def _within(name: str, span: Span, limits: Span) -> Span:
    if not limits[0] <= span[0] < span[1] <= limits[1]:
        raise Error(
            f"The {name} are {span[0]:g} and {span[1]:g}. "
            f"Give the lower first, and keep both from {limits[0]:g} to {limits[1]:g}."
        )
    return span


class Excited:
    """Steps of random size and length: of the command, or with `closed` of the setpoint.

    With no gains to say which way the rig goes or how fast, a `Scout` first finds out. A `Watch`
    stops steps that the reading does not follow. The steps differ with an axis's `turn`.
    """

    def __init__(
        self,
        loop: Loop,
        seconds: float | None,
        levels: Span | None,
        bounds: Span | None,
        closed: bool,
        seed: int,
        turn: int,
    ) -> None:
        seed, self._turn = seed + (turn << 32), turn
        loop = loop.assisted("A policy has no one measurement to excite. Log it with `monitor -o`.")
        if closed and gainless.lacks_gains(loop):
            raise Error("--closed-loop needs gains. Add some under [pid], or leave it out.")
        given, loop = loop, gainless.runnable(loop).assisted()
        self.loop, self.closed, self._seed = loop, closed, seed
        self._timed = seconds is not None
        self._steps: Steps | Scout | Tour
        self._scout: Scout | None = None
        self.seconds = self._length = MOVES * loop.move_time if seconds is None else seconds
        if not loop.period < self.seconds <= ROW_LIMIT * loop.period:
            raise Error(
                f"An experiment cannot last {self.seconds:g} s. "
                f"Choose more than {loop.period:g} and at most {ROW_LIMIT * loop.period:g} seconds."
            )
        sensor, actuator = loop.sensor, loop.actuator
        readable = sensor.centre - 2 * sensor.half, sensor.centre + 2 * sensor.half
        self._limits = sensor.limits or (-math.inf, math.inf)
        readable = max(readable[0], self._limits[0]), min(readable[1], self._limits[1])
        self._stated = _within("bounds", bounds, readable) if bounds else None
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
        self._began: float | None = None  # the steps, once every axis has been scouted
        self.latest, self._asked = math.nan, 0.0  # the last reading and command

    def start(self, first: float) -> None:
        """From this reading."""
        self.latest = first
        self.bounds = self._reached = self._bounds_from(
            first
        )  # the second follows a rig to its rest

    @property
    def scouting(self) -> bool:
        return isinstance(self._steps, Scout) and not self._steps.done

    @property
    def crowded(self) -> bool:
        """Whether the reading is heading for its bound, which may be the others' doing."""
        return isinstance(self._steps, Tour) and self._steps.overrun

    def progress(self, elapsed: float) -> float:
        if isinstance(tour := self._steps, Tour) and not (self._timed or tour.done):
            return tour.progress
        return min(elapsed / self.seconds, 1.0)

    def fence(self) -> tuple[int, int]:
        """Where the chip goes safe. An unknown rig is free to go where it drifts by itself."""
        low, high = (-math.inf, math.inf) if self._unwraps else self._reached
        if self._scout and not self._stated:
            drift = self._scout.drift
            low = self._limits[0] if drift is None or drift < 0 else low
            high = self._limits[1] if drift is None or drift > 0 else high
        scale = scaling.sensor_scale(self.loop.sensor)
        return scale.counts(low), scale.counts(high)

    def begin(self, elapsed: float) -> None:
        """On to the steps themselves, which suit whatever a scout found."""
        self._began, steps = elapsed, self._steps
        if isinstance(steps, Scout):
            self._follow(steps, elapsed)
        elif not self._timed:
            self.seconds = elapsed + self._length
        if not self.closed:
            self._watch = Watch(self.loop, self.bounds, self._rest, self.latest)
            self._asked = self._rest

    def _follow(self, scout: Scout, elapsed: float) -> None:
        self._scout = scout if scout.found.tours else None  # only a tour lets the rig sink to rest
        narrower, self.bounds = float(np.ptp(self.bounds) / np.ptp(self._reached)), self._reached
        found = replace(scout.found, coast=scout.found.coast * narrower)
        paced = self.loop.replace(move_time=found.move_time)
        self.loop = gainless.runnable(paced, found.rising).assisted()
        if found.tours:
            span, laps = [*map(self._place, self.loop.sensor.range)], math.inf if self._timed else 1
            self._steps = Tour(found, span, self._rest, scout.full, laps, self._turn)
        else:
            self._steps = CautiousSteps(self._levels, found.move_time, self._seed, self._rest)
            if not self._timed:
                self.seconds = min(self.seconds, elapsed + MOVES * found.move_time)

    def unwrap(self, readings: Row) -> None:
        """An angle is logged as it goes on past each turn, so that the log has no jumps."""
        if self._unwraps:
            known, turn = np.isfinite(readings), 2 * self.loop.sensor.half
            readings[known] = np.unwrap(np.r_[self.latest, readings[known]], period=turn)[1:]

    def judge(self, times: Row, fresh: Samples) -> None:
        """Raises SensorDoubt. `times` are from the start of the experiment."""
        if self._watch and self._began is not None:
            means = np.full(len(fresh), self._asked) if self.loop.actuator.relay else fresh.commands
            for sample in np.column_stack([times - self._began, means, fresh.measurement]).tolist():
                if not math.isnan(sample[-1]):  # on which the chip has already gone safe
                    self._watch.see(*sample)

    def ask(self, elapsed: float, scouts: bool, yields: bool) -> int:
        """The command or the setpoint, in counts.

        Until it begins it rests, unless it `scouts`. It also rests while it `yields`.
        """
        place, steps = self._place(self.latest), self._steps
        if not math.isfinite(place) or (self._unwraps and self._watch):
            place = 0.0
        if self.closed:
            return setpoint_units(self.loop, steps.level(elapsed, place))
        acts = scouts or self._began is not None
        level = steps.level(elapsed - (self._began or 0.0), place) if acts else self._rest
        if isinstance(steps, Tour) and steps.done:  # it rests while other axes finish theirs
            self.seconds, self._watch = min(self.seconds, elapsed), None
        resting = isinstance(steps, Scout) and steps.drift is None
        if resting and math.isfinite(self.latest) and not self._unwraps:
            self._reached = self._bounds_from(self.latest)
        level = self._rest if yields else level
        self._asked = self._watch.allow(level) if self._watch else level
        return scaling.command_scale(self.loop.actuator).counts(self._asked)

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
        low, high = self._stated or usual_bounds(self.loop, first)
        if not low <= first <= high:
            raise Error(
                f"The reading is {first:g}, already outside {low:g} to {high:g}. Widen the bounds."
            )
        return low, high

    def _place(self, reading: float) -> float:
        """From -1 to 1 over the bounds, and rising with the command."""
        place = (2 * reading - sum(self.bounds)) / (self.bounds[1] - self.bounds[0])
        return place * math.copysign(1, scaling.pid_of(self.loop).kp)

    @property
    def astray(self) -> float:
        """How far the reading is past its fence, in counts."""
        if math.isnan(self.latest):
            return math.inf
        (low, high), reading = (
            self.fence(),
            scaling.sensor_scale(self.loop.sensor).counts(self.latest),
        )
        return max(low - reading, reading - high)

    def trespass(self) -> str:
        """Why the chip went safe, if it was for this reading."""
        if math.isnan(self.latest):
            return "the reading was not valid. Check the sensor and its wiring"
        cure = "narrow the levels" + ("" if self.closed else ", or record with --closed-loop")
        return (
            f"the reading left {self.bounds[0]:g} to {self.bounds[1]:g}, and was {self.latest:g}. "
            f"If that is false, check the sensor and its wires. If it is true, {cure}"
        )


class Led(Excited):
    """An inner axis of a cascade. It asks for nothing, and keeps the others within its range."""

    def __init__(self, loop: Loop, closed: bool) -> None:
        super().__init__(loop, None, None, None, closed, 0, 0)
        if closed:  # its setpoint may be anywhere in its range, so it needs room to overshoot
            (low, high), spare = self.loop.sensor.range, self.loop.sensor.half / 4
            self._stated = max(low - spare, self._limits[0]), min(high + spare, self._limits[1])
        self._steps, self._scout = Steps((0.0, 1.0), self.loop.move_time, 0), None

    def start(self, first: float) -> None:
        super().start(first)
        self._first = self._place(first)

    @property
    def crowded(self) -> bool:
        """A rig may well rest near a bound, as a cold heater does."""
        place = self._place(self.latest)
        return abs(place) > CROWDED and abs(place - self._first) > 1 - CROWDED

    def begin(self, elapsed: float) -> None:
        pass

    def ask(self, elapsed: float, scouts: bool, yields: bool) -> int:
        return 0


def driving(outer: Loop, inner: Loop) -> Loop:
    """The outer axis of a cascade as a loop with no gains, which drives the inner's actuator."""
    loop = outer.replace(move_time=outer.move_time, pid=None, model=None)
    return loop.replace(actuator=inner.commands[0])
