"""The start of an experiment on a rig of which nothing is known, and a tour of a slow one's range.

Each gives a command, and is resumed with the next time and reading. A reading is a
`place`: -1 to 1 over the experiment's bounds.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from trimtab.loop import AssistLoop, watch
from trimtab.targets.excitation import Span
from trimtab.targets.watch import UNEARNED, SensorDoubt

STIRRED, ANSWERED = 0.01, 0.1  # changes of place: more than nothing, and enough to go by
STOPS = (0.3, 0.6, 0.85, 0.7)  # of the way through the sensor's range, from where the rig rests
HIGHEST = 0.8  # the place that a tour drives to
SWINGS = (0.03, 0.07)  # of place, on each side of a stop


class Itinerary(ABC):
    done = False

    def __init__(self, rest: float) -> None:
        self._rest, self._time, self._place = rest, 0.0, 0.0
        self._commands = self._script()

    @abstractmethod
    def _script(self) -> Iterator[float]: ...

    def level(self, time: float, place: float) -> float:
        self._time, self._place = time, place
        command = next(self._commands, None)
        self.done = command is None
        return self._rest if command is None else command


@dataclass(frozen=True)
class Findings:
    rising: bool  # with the command
    move_time: float
    tours: bool  # it is slow, and is driven one way from where it rests
    coast: float = 0.0  # how far the place goes on after full command has ended
    lead: float = 0.0  # seconds at its speed then that make up as much


class Scout(Itinerary):
    """Rests, gives one push of half the command, and finds which way the rig goes and how fast.

    It waits by the loop's move_time. Unless the file gives that, it is a guess from the period.
    """

    found: Findings
    drift: float | None = None  # of the place in a second at rest; None until the push begins

    def __init__(self, loop: AssistLoop, levels: Span, rest: float) -> None:
        super().__init__(rest)
        self._loop, self._levels = loop, levels
        self.full = max(levels[::-1], key=lambda end: abs(end - rest))

    def _script(self) -> Iterator[float]:
        loop, guess = self._loop, self._loop.move_time
        drift = self.drift = yield from self._settle(guess / 16)
        began, start, dose, last = self._time, self._place, 0.0, self._time

        def gone() -> float:
            return self._place - start - drift * (self._time - began)

        ramp = guess / (32 if watch.is_slow(loop) else 2)
        while abs(moved := gone()) < max(ANSWERED, 3 * self._noise):
            spent = self._time - began
            if spent > ramp / 2 + guess * (2 if abs(moved) > self._noise else 2 / 3):
                raise self._silent(spent)
            share = UNEARNED * min(spent / ramp, 1)
            dose, last = dose + share * (self._time - last), self._time
            yield self._rest + share * (self.full - self._rest)
        pushed, way = self._time - began, math.copysign(1, moved)
        if drift * way > 0:
            self.drift = 0.0  # the rig gets no extra room on the side that it is driven to
        rising, stated = way * (self.full - self._rest) > 0, "move_time" in loop.model_fields_set
        move = guess if stated else max(3 * (pushed + dose / UNEARNED), 64 * loop.period)
        if relay := loop.actuator.relay:
            move = max(move, 8 * relay.cycle)
        spare = min(abs(end - self._rest) for end in self._levels)
        if move < watch.SLOW or spare > abs(self.full - self._rest) / 10:
            self.found = Findings(rising, move, tours=False)
            return
        ended, peak, peaked = self._time, moved, self._time
        while self._time - peaked < pushed / 4 and self._time - ended < 3 * pushed:
            if way * (gone() - peak) > STIRRED / 4:
                peak, peaked = gone(), self._time
            yield self._rest
        # Taken as a lag and then an integrator, the rig was late by the dose that had not shown.
        rise = abs(peak)
        lead = max(pushed * (1 - abs(moved) / rise) * 1.5, (peaked - ended) / 3, pushed / 8)
        self.found = Findings(rising, move, True, rise / dose * lead, lead)

    def _settle(self, window: float) -> Generator[float, None, float]:
        """Until the reading is still or drifts evenly, so that a push shows. Returns the drift."""
        means: list[float] = []
        while len(means) < 48:
            began, places = self._time, list[float]()
            while self._time - began < window or len(places) < 4:
                places.append(self._place)
                yield self._rest
            means.append(sum(places) / len(places))
            bends = [
                abs(a - 2 * b + c) for a, b, c in zip(places, places[1:], places[2:], strict=False)
            ]
            self._noise = max(STIRRED, 2 * sum(bends) / len(bends))
            if len(means) >= 3:
                earlier, later = means[-2] - means[-3], means[-1] - means[-2]
                if max(abs(earlier), abs(later)) < self._noise / 8:
                    return 0.0
                if abs(later - earlier) < self._noise / 32:
                    return later / (self._time - began)
        raise SensorDoubt(
            "the reading kept moving under the safe command. Let the rig come to rest. One that "
            "falls or drifts by itself needs gains under [pid], and --closed-loop"
        )

    def _silent(self, seconds: float) -> SensorDoubt:
        return SensorDoubt(
            f"the reading hardly moved in {seconds:.3g} s of half the command. Check that the "
            "sensor is attached and working, and that the actuator has power. If the rig is only "
            "slow, set move_time at the top of the loop file to the seconds that it takes to cross "
            "its range, and flash it again. If it needs more to start, raise the lower of --levels"
        )


class Tour(Itinerary):
    """Swings the rig about a few levels in turn, as a thermostat would, and then lets it go.

    `span` is the places of the sensor's range. Within, places are turned to rise with the drive.
    Each axis of a group starts at another stop, by its `turn`.
    """

    def __init__(
        self,
        found: Findings,
        span: list[float],
        rest: float,
        full: float,
        laps: float,
        turn: int = 0,
    ) -> None:
        super().__init__(rest)
        self._found, self._full, self._laps = found, full, laps
        self._stops = [STOPS[(at + turn) % len(STOPS)] for at in range(len(STOPS))]
        self._way = math.copysign(1, full - rest)
        self._span = sorted(self._way * end for end in span)
        self._trail: float | None = None
        self._ahead = self.progress = 0.0

    def level(self, time: float, place: float) -> float:
        place, lead = self._way * place, self._found.lead
        trail = place if self._trail is None else self._trail
        self._trail = trail + (place - trail) * -math.expm1((self._time - time) * 3 / lead)
        self._ahead = place + 3 * (place - self._trail)
        return super().level(time, place)

    @property
    def overrun(self) -> bool:
        """Whether the reading is heading well past anywhere that the tour would take it."""
        return self._ahead > HIGHEST + 0.05

    def _script(self) -> Iterator[float]:
        (low, high), move, lap = self._span, self._found.move_time, 0
        while (lap := lap + 1) <= self._laps:
            for number, stop in enumerate(self._stops):
                level = low + stop * (high - low)
                share = min((1 - level) / self._found.coast, 1)
                for swing in SWINGS:
                    self.progress = (number + SWINGS.index(swing) / 2) / (len(STOPS) + 0.5)
                    yield from self._until(share, min(level + swing, HIGHEST), 3 * move)
                    yield from self._until(0.0, level - swing, move / 2)
                    share *= 0.7
            yield from self._until(0.0, -1, move / 2)

    def _until(self, share: float, place: float, longest: float) -> Iterator[float]:
        """Drive up to `place`, or with no share of the command fall to it.

        A share that the rig's losses use up is raised, a step at a time.
        """
        began = raised = self._time
        step, found = share / 2, self._found
        while (self._ahead < place) == (share > 0) and self._time - began < longest:
            if (
                self._time - raised > 2 * found.lead
                and self._ahead - self._place < 0.8 * step * found.coast
            ):
                share, raised = min(share + step, 1), self._time
            yield self._rest + share * (self._full - self._rest)
