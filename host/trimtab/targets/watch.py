"""Judges whether a sensor follows the command, for an experiment on a rig that has no model.

Times are in units of move_time, and readings in units of the span of the experiment's bounds.

A weak response cannot be told from a loose sensor, nor a late one from a dead sensor, until it is
too late. So the command is held to what the reading has earned, and a doubt is settled by waiting
at the safe command, where nothing can be cooked.
"""

import math
from dataclasses import dataclass

from trimtab.errors import Error
from trimtab.loop import AssistLoop, scaling
from trimtab.targets.excitation import Span

UNEARNED = 0.5  # the share of the full command that is given on trust
WEAKEST = 0.3  # how far the reading must have moved to earn the full command
NOTCHES = 32  # in that share. If it followed the reading smoothly, a fit would see a controller.
SHORT = 0.35  # a reading that the most command leaves below this has stalled
# Full command times time that must move a rig. One that is already high has less room for it, and
# one that is driven both ways may have to break free of friction.
DOSE_LOW, DOSE_HIGH, DOSE_BOTH_WAYS = 1 / 3, 1 / 4, 3 / 4
LONGEST_STILL, LONGEST_STALL, WAIT = 8.0, 1.5, 1.5
MOVED, GAINED = 0.005, 0.02  # the least that counts as an answer, and as headway
JUMP, FASTEST = 0.15, 50.0  # a change in one sample that is both this large and this quick
WARM, LOAN = 0.05, 0.15  # the fall that shows a warm start, and the unearned dose that it is lent
# A stall is tried at this part of the command. A loose sensor then keeps as much of its reading. If
# it keeps a part between these, the actuator is weak only low down, as many valves are.
EASED, BENT = 0.8, (0.3, 0.6)
SMOOTHING, NOISIEST = 0.03, 0.1  # the reading's filter, and the most that is put down to noise


class SensorDoubt(Error):
    """The reading does not follow the command. The message says how."""


@dataclass
class _Grain:
    """How the reading changes from one sample to the next."""

    last: float
    count: int = 0
    change: float = 0.0  # the last that was not zero
    smallest: float = math.inf
    largest: float = 0.0
    turns: int = 0  # small ones, which are noise and not the rig swinging
    noise: float = 0.0  # the mean size of a change that undoes the one before
    run: int = 0  # of equal readings
    longest_run: int = 0  # below the peak, where the sensor cannot have been at its limit
    peak: float = -math.inf

    def add(self, reading: float) -> None:
        change = reading - self.last
        self.count += 1
        if not change:
            self.run += 1
            return
        if self.last < self.peak:
            self.longest_run = max(self.longest_run, self.run)
        undone = min(abs(change), abs(self.change)) * (change * self.change < 0)
        self.turns += undone > 0 and max(abs(change), abs(self.change)) < GAINED
        self.noise += (undone - self.noise) / min(self.count, 200)
        self.smallest, self.largest = (
            min(self.smallest, abs(change)),
            max(self.largest, abs(change)),
        )
        self.change, self.run, self.last = change, 0, reading
        self.peak = max(self.peak, reading)

    @property
    def silenced(self) -> bool:
        """Whether a reading that used to be noisy has stopped dead."""
        noisy = self.turns > max((self.count - self.run) / 8, 10)
        return noisy and self.run > max(8 * self.longest_run, 20)


class Watch:
    """Give `see` every sample, and pass every command through `allow`. `rest` is the gentlest."""

    def __init__(self, loop: AssistLoop, bounds: Span, rest: float, first: float) -> None:
        self._loop, self._rest = loop, rest
        low, high = loop.actuator.bounds
        self._range = high - low
        self._one_way = min(high - loop.actuator.safe, loop.actuator.safe - low) < self._range / 10
        # Readings are turned so that they rise from 0 to 1 as the command leaves the safe one.
        self._way = 1.0 if loop.actuator.safe <= (low + high) / 2 else -1.0
        rising = self._way * scaling.pid_of(loop).kp > 0
        self._zero, self._one = bounds if rising else bounds[::-1]
        self._delay = loop.delay_ticks * loop.period / loop.move_time
        self._first = self._level = self._lowest = self._highest = self._scaled(first)
        self._grain = _Grain(self._level)
        self._time, self._usual, self._band = 0.0, rest, MOVED
        self._ceiling = math.inf  # where the reading last went still
        self._loan, self._trusted = LOAN, UNEARNED
        self._eased: tuple[float, float] | None = None  # since when, and from what level
        self._has_eased = False
        self._answered, self._ignored = rest, 0.0  # the command at the reading's last change
        self._pressing = False  # the experiment asks for all that it is allowed
        self._start_still()
        self._start_stall()

    def _start_still(self) -> None:
        self._anchor, self._holding = self._level, self._usual
        self._still_at, self._dose, self._tried = self._time, 0.0, (math.inf, -math.inf)
        self._silent_at: float | None = None

    def _start_stall(self) -> None:
        self._best, self._floor, self._pressed, self._fell = self._level, self._lowest, 0.0, False
        self._stalled_at: float | None = None

    @property
    def _started_warm(self) -> bool:
        """Such a rig rests lower than any reading so far, and may need a push to stay in bounds."""
        return self._one_way and self._lowest < self._first - max(WARM, self._band)

    @property
    def _earned(self) -> float:
        """The share of the full command that the reading has shown to be safe."""
        floor = min(self._lowest, 0.0) if self._started_warm else self._lowest
        moved = (self._level if self._one_way else self._highest) - floor
        return min(max(self._trusted, round(NOTCHES * moved / WEAKEST) / NOTCHES), 1.0)

    def allow(self, command: float) -> float:
        if self._eased:
            full = self._loop.actuator.bounds[self._way > 0]
            return self._rest + EASED * UNEARNED * (full - self._rest)
        if self._silent_at is not None or self._stalled_at is not None:
            self._pressing = False
            return self._rest
        share = 1.0 if self._started_warm and self._loan > 0 else self._earned
        low, high = (self._rest + share * (end - self._rest) for end in self._loop.actuator.bounds)
        self._pressing = command >= high if self._way > 0 else command <= low
        return min(max(command, low), high)

    def see(self, seconds: float, command: float, reading: float) -> None:
        """Raises SensorDoubt when the experiment must stop."""
        step, self._time = (
            seconds / self._loop.move_time - self._time,
            seconds / self._loop.move_time,
        )
        scaled, grain = self._scaled(reading), self._grain
        if abs(scaled - grain.last) > max(JUMP, FASTEST * step, 5 * grain.largest) and step:
            raise SensorDoubt(
                f"the reading jumped from {self._reading(grain.last):g} to {reading:g} in one "
                "sample. Look for a short or a break in the sensor's wires"
            )
        grain.add(scaled)
        smoothing = min(step / SMOOTHING, 1.0)
        self._level += (scaled - self._level) * smoothing
        self._lowest, self._highest = (
            min(self._lowest, self._level),
            max(self._highest, self._level),
        )
        self._usual += (command - self._usual) * min(step, 1.0)
        self._loan -= max(abs(command - self._rest) / self._range - self._earned, 0.0) * step
        # `noise` is about half a deviation, so this is some eight deviations of the level.
        wander = min(12 * grain.noise * math.sqrt(smoothing), NOISIEST)
        self._band = max(MOVED, 1.5 * min(grain.smallest, GAINED), wander)
        resting = scaled < self._lowest + self._band  # a stopped motor reads exactly zero
        if self._eased:
            self._judge_bend(*self._eased)
            return
        self._judge_silence(step, command, resting)
        self._judge_stillness(step, command, resting)
        self._judge_headway(step)

    def _judge_silence(self, step: float, command: float, resting: bool) -> None:
        """A quiet rig may repeat one reading too, but not long after its command has changed."""
        if not self._grain.run:
            self._answered, self._ignored = command, 0.0
        self._ignored += step * (abs(command - self._answered) > self._range / 50)
        if self._one_way and self._grain.silenced and self._ignored > 0.1 and not resting:
            raise self._stuck()

    def _judge_stillness(self, step: float, command: float, resting: bool) -> None:
        swung = abs(self._grain.last - self._anchor) > JUMP  # too quickly for the filter to show
        if swung or abs(self._level - self._anchor) > self._band:
            self._start_still()
        elif self._silent_at is not None:
            if self._time - self._silent_at > WAIT + 2 * self._delay:
                raise self._silent()
        else:
            push = self._way * (command - self._holding) / self._range
            self._dose += (max(push, 0.0) if self._one_way and resting else abs(push)) * step
            self._tried = min(self._tried[0], command), max(self._tried[1], command)
            long = self._time - self._still_at > LONGEST_STILL + self._delay
            enough = DOSE_LOW if self._level < SHORT else DOSE_HIGH
            if long or self._dose > (enough if self._one_way else DOSE_BOTH_WAYS):
                at_top = self._level > max(self._grain.peak - GAINED, self._lowest + SHORT / 3)
                again = abs(self._level - self._ceiling) < self._band
                # A quick rig also stands still, but only under a command that does.
                varied = self._tried[1] - self._tried[0] > self._range / 10
                if at_top and again and (varied or self._level < SHORT):
                    raise self._stuck()
                self._silent_at, self._ceiling = self._time, self._level

    def _judge_headway(self, step: float) -> None:
        if self._stalled_at is not None:
            # A rig that started warm falls further at rest, and so shows how far it was driven.
            if self._lowest < self._floor - max(GAINED, self._band):
                self._floor, self._stalled_at, self._fell = self._lowest, self._time, True
            elif self._time - self._stalled_at > WAIT + 2 * self._delay:
                if not self._fell:
                    raise self._weak()
                self._start_stall()
        elif self._level > min(self._best + max(GAINED, self._band), SHORT):
            self._start_stall()
        elif self._pressing and self._one_way:
            self._best = min(self._best, self._level)
            self._pressed += step
            if self._pressed > LONGEST_STALL + self._delay:
                self._stalled_at, self._floor, self._best = self._time, self._lowest, self._level
                moved = self._level - self._lowest
                if WEAKEST / 4 < moved < WEAKEST * UNEARNED and not self._has_eased:
                    self._eased, self._has_eased = (self._time, self._level), True

    def _judge_bend(self, since: float, level: float) -> None:
        """A bent actuator is lent the command that should earn it more, by the power law seen."""
        if self._time - since < LONGEST_STALL / 2 + self._delay:
            return
        self._eased, self._stalled_at, moved = None, self._time, level - self._lowest
        self._start_still()
        kept = (self._level - self._lowest) / moved
        if BENT[0] < kept < BENT[1]:
            self._trusted *= (0.75 * WEAKEST / moved) ** (math.log(EASED) / math.log(kept))
            self._start_stall()

    def _silent(self) -> SensorDoubt:
        return SensorDoubt(
            f"the reading stayed near {self._reading(self._level):.4g} whatever the command. Check "
            "that the sensor is attached and working, and that the actuator has power. If the rig "
            "is only slower than move_time says, raise that; if it needs more to start, raise the "
            "lower of --levels"
        )

    def _stuck(self) -> SensorDoubt:
        return SensorDoubt(
            f"the reading stuck at {self._reading(self._grain.last):.4g}. The sensor has frozen or "
            "reached its limit. Check it, or keep --bounds within what it can read"
        )

    def _weak(self) -> SensorDoubt:
        low, high = sorted((self._zero, self._one))
        return SensorDoubt(
            f"the command took the reading only to {self._reading(self._best):.4g}, on a scale of "
            f"{low:.4g} to {high:.4g}. The sensor may be loose or have fallen out, and the rig far "
            "past what it reads. If the sensor is sound, narrow --bounds to what the rig can reach"
        )

    def _scaled(self, reading: float) -> float:
        return (reading - self._zero) / (self._one - self._zero)

    def _reading(self, scaled: float) -> float:
        return self._zero + scaled * (self._one - self._zero)
