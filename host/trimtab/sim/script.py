"""A scenario made definite by a seed: the setpoints and the events, tick by tick."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from trimtab.errors import Error
from trimtab.loop import AssistLoop, Loop, rows, timetable
from trimtab.loop.rows import Row
from trimtab.loop.simulation import Event
from trimtab.plants import settings_of
from trimtab.sim.drives import read_series
from trimtab.sim.rig import SETPOINTS

TICK_LIMIT = 200_000_000
LEARN, SCORE = 60, 20  # moves, by default
FEWEST_TICKS = 10_000  # by default, learning is lengthened to reach this
STEP_HOLD = 3  # a step is held for this many move times
FIRST = 5  # moves that count as the first run, unless the scenario has runs of its own
RUNS = 4  # of a job, by default. The last is scored
JOB_LEVELS = (0.75, 0.8, 0.9, 0.75)  # of the range, counted from the end that is nearer to rest

Trajectory = tuple[Row, Row, Row]  # position, rate and acceleration


def move_times(loop: AssistLoop) -> tuple[float, float]:
    """The quickest and the slowest move, in seconds."""
    return loop.scenario.move_times or (0.8 * loop.move_time, 1.6 * loop.move_time)


def sensor_noise(loop: Loop) -> float:
    """One standard deviation of the simulated reading, with its counts."""
    plant = settings_of(loop)
    return math.hypot(*plant.noise[:1], *(count / 12**0.5 for count in plant.resolution[:1]))


class Script:
    """Ticks divided into moves, of which the last are scored. A policy needs no more than this."""

    shaped = False  # whether the setpoints are bare, or come with their rate and acceleration
    breaks: Sequence[int] = ()  # ticks that no span may cross
    warnings: Sequence[str] = ()
    first_run = 0  # moves

    def __init__(self, loop: Loop, lengths: Row, learn: int) -> None:
        if lengths.sum() > TICK_LIMIT:
            raise Error(
                f"The scenario is {lengths.sum():.3g} ticks long, and the limit is {TICK_LIMIT:,}. "
                "Ask for fewer moves, or check that period and move_time are in seconds."
            )
        self.loop = loop
        self.learn = learn
        self.starts = np.r_[0, np.cumsum(lengths)].astype(np.int64)  # of each move, then the end
        self.ticks = int(self.starts[-1])
        self.scored_from = int(self.starts[learn])
        self._spells = [(*self._spell(event), event) for event in loop.scenario.events]

    def starts_afresh(self, move: int) -> bool:
        """Whether the rig is back at rest, and the controller restarted, for this move."""
        return False

    def is_loaded(self, move: int) -> bool:
        """Whether the drives that have a range move during this move."""
        return True

    def _spell(self, event: Event) -> tuple[int, int]:
        if event.move is None:
            start = round((event.at or 0.0) / self.loop.period)
        else:
            start = int(self.starts[min(event.move, len(self.starts) - 1)])
        if start >= self.ticks:
            raise Error(
                f"An event comes after the run's {len(self.starts) - 1} moves and "
                f"{self.ticks * self.loop.period:g} s. Bring it forward, or raise scenario.learn."
            )
        length = max(1, round(event.lasts / self.loop.period)) if event.lasts else self.ticks
        return start, min(start + length, self.ticks)

    def spans(
        self, longest: int, until: int | None = None
    ) -> Iterator[tuple[int, int, list[Event]]]:
        """Runs of ticks, each with the events in force throughout it, oldest first."""
        spells = sorted(self._spells, key=lambda spell: spell[0])
        edges = sorted(
            {0, self.ticks, *self.breaks, *(edge for spell in spells for edge in spell[:2])}
        )
        for first, last in pairwise(min(edge, until or edge) for edge in edges):
            events = [event for start, stop, event in spells if start <= first < stop]
            for start in range(first, last, longest):
                yield start, min(start + longest, last), events

    def given(self, start: int, stop: int) -> Row:
        """The rows for a target, all but the readings."""
        return np.zeros((stop - start, rows.INPUTS + len(self.loop.measured)))


class Tracking(Script):
    """Setpoints that begin at `origin`, where the plant is. Every move is drawn afresh."""

    def __init__(self, loop: AssistLoop, seed: int, origin: float, axis: int = 0) -> None:
        scenario, period = loop.scenario, loop.period
        self.kind: str = scenario.kind
        self.shaped = self.kind in ("steps", "file") if scenario.shaped is None else scenario.shaped
        self.bounds = low, high = scenario.range or loop.sensor.range
        self.band = scenario.band  # None: a share of each step
        self.first_run = 1 if self.kind == "file" else FIRST  # moves
        quick, slow = move_times(loop)
        if self.kind == "file":
            self._profile = read_series(loop, scenario.file or "")[:2]
            low, high = self._profile[1].min(), self._profile[1].max()
        _check_setpoints(loop, low, high)
        score = scenario.score or (1 if self.kind == "file" else SCORE)
        learn = self._moves_to_learn(loop, (quick + slow) / 2, score)

        draws = np.random.default_rng([seed, SETPOINTS]).random((learn + score, 3))
        self._phases = 2 * math.pi * draws[0]
        if axis:  # the axes of a group move at the same times, to goals of their own
            own = np.random.default_rng([seed, SETPOINTS, axis])
            draws[:, 0], self._phases = own.random(len(draws)), own.uniform(0, 2 * math.pi, 3)
        self.origin = min(max(origin, loop.sensor.range[0]), loop.sensor.range[1])
        goals = low + (high - low) * draws[:, 0]
        if self.kind == "hold":
            goals[:] = (low + high) / 2
        self.levels = np.r_[self.origin, goals]  # move i goes from level i to level i + 1
        self.durations = np.maximum(1, np.rint((quick + (slow - quick) * draws[:, 1]) / period))
        self._slowest = slow
        lengths = np.rint(
            self.durations * (STEP_HOLD if self.kind == "steps" else 1.1 + 0.8 * draws[:, 2])
        )
        if self.kind == "file":
            lengths[:] = round(self._profile[0][-1] / period) + 1
        super().__init__(loop, _idled(loop, lengths), learn)
        if self.kind == "steps":
            self.breaks = self.starts[:FIRST].tolist()

    def step(self, move: int) -> tuple[float, float]:
        """Where a move comes from, and where it goes."""
        before = self.origin if self.starts_afresh(move) else self.levels[move]
        goal = self.levels[move + 1]
        return float(self.loop.assisted().sensor.near(before, goal)), float(goal)

    def _moves_to_learn(self, loop: AssistLoop, duration: float, score: int) -> int:
        if loop.scenario.learn is not None:
            return loop.scenario.learn
        if self.kind == "file":  # a move is one pass through the file
            wanted = max(LEARN * 1.5 * duration, FEWEST_TICKS * loop.period)
            return min(math.ceil(wanted / self._profile[0][-1]), FEWEST_TICKS)
        return max(LEARN, math.ceil(FEWEST_TICKS / max(1.0, 1.3 * duration / loop.period)) - score)

    def given(self, start: int, stop: int) -> Row:
        given = super().given(start, stop)
        ticks = np.arange(start, stop)
        first, last = np.searchsorted(self.starts, [start + 1, max(stop, start + 1)])
        move = np.repeat(
            np.arange(first - 1, last), np.diff([start, *self.starts[first:last], stop])
        )
        since = ticks - self.starts[move]
        if self.kind in ("steps", "job") or (self.shaped and self.kind in ("moves", "hold")):
            given[:, rows.SETPOINT] = self.levels[move + 1]
        elif self.kind == "file":
            given[:, [rows.SETPOINT, rows.RATE, rows.ACCEL]] = np.transpose(self._recorded(since))
        else:
            path = self._sines(ticks) if self.kind == "sines" else self._moves(move, since)
            given[:, rows.SETPOINT], given[:, rows.RATE], given[:, rows.ACCEL] = path
        if self.shaped:
            given[:, [rows.RATE, rows.ACCEL]] = 0.0
        given[:, rows.TRACK] = not self.shaped
        return given

    def _moves(self, move: np.ndarray, since: np.ndarray) -> Trajectory:
        start, ticks = self.levels[move], self.durations[move]
        size, seconds = self.levels[move + 1] - start, ticks * self.loop.period
        blend, rate, accel = minimum_jerk(since / ticks)
        return start + size * blend, size / seconds * rate, size / (seconds * seconds) * accel

    def _sines(self, ticks: np.ndarray) -> Trajectory:
        """Three sines that never repeat together, faded in from the origin."""
        times, fade_time = ticks * self.loop.period, 2 * self._slowest
        centre, size = sum(self.bounds) / 2, (self.bounds[1] - self.bounds[0]) / 6
        speeds = 2 * math.pi / (self._slowest * np.array([1.0, math.sqrt(3), math.pi]))
        angles = np.outer(times, speeds) + self._phases
        sines = size * np.sin(angles)
        wave = centre - self.origin + sines.sum(axis=1)
        slope, bend = size * np.cos(angles) @ speeds, -sines @ speeds**2
        fade, rate, accel = minimum_jerk(times / fade_time)
        rate, accel = rate / fade_time, accel / fade_time**2
        position = self.origin + fade * wave
        return position, rate * wave + fade * slope, accel * wave + 2 * rate * slope + fade * bend

    def _recorded(self, since: np.ndarray) -> Trajectory:
        """Each row holds until the next; unshaped, straight lines join the rows."""
        knots, values = self._profile
        times, period = since * self.loop.period, self.loop.period
        if self.shaped:
            held = values[np.searchsorted(knots, times + period / 2, side="right") - 1]
            return held, np.zeros_like(held), np.zeros_like(held)
        reach = max(period, min(np.median(np.diff(knots)), self._slowest / 50))
        before, now, after = (np.interp(times + h, knots, values) for h in (-reach, 0, reach))
        return now, (after - before) / (2 * reach), (after - 2 * now + before) / reach**2


class Routine(Tracking):
    """A job, run after run: a start from rest, steps to the other setpoints, and a hold.

    Only what the controller has learned carries over from one run to the next.
    """

    kind, shaped = "job", True

    def __init__(self, loop: AssistLoop, origin: float) -> None:
        scenario = loop.scenario
        self.bounds = low, high = scenario.range or loop.sensor.range
        near, far = (low, high) if origin <= 0.25 * low + 0.75 * high else (high, low)
        digits = 2 - math.floor(math.log10(high - low) + 0.5)
        usual = [round(near + (far - near) * part, digits) for part in JOB_LEVELS]
        setpoints = scenario.setpoints or usual
        _check_setpoints(loop, min(setpoints), max(setpoints))
        self.band = scenario.band or float(
            f"{max(0.01 * (high - low), 5 * sensor_noise(loop)):.1g}"
        )
        self.first_run = len(setpoints) + 1
        learn = (RUNS - 1) * self.first_run if scenario.learn is None else scenario.learn
        count = learn + (scenario.score or self.first_run)
        self.origin = origin
        self.levels = np.r_[origin, np.resize([*setpoints, setpoints[-1]], count)]
        ticks = max(1.0, np.rint((scenario.dwell or dwell(loop)) / loop.period))
        Script.__init__(self, loop, _idled(loop, np.full(count, ticks)), learn)
        self.breaks = self.starts.tolist()

    def starts_afresh(self, move: int) -> bool:
        return move % self.first_run == 0

    def is_loaded(self, move: int) -> bool:
        return self.starts_afresh(move + 1)


class Profiled(Tracking):
    """The loop's own profile, run after run from rest, with the rate that its preview gives."""

    kind, shaped, first_run = "profile", False, 1

    def __init__(self, loop: AssistLoop, origin: float) -> None:
        scenario, self._table = loop.scenario, timetable.of(loop)
        self.bounds = min(self._table.levels), max(self._table.levels)
        self.band, self.origin = scenario.band, origin
        learn = RUNS - 1 if scenario.learn is None else scenario.learn
        count = learn + (scenario.score or 1)
        Script.__init__(self, loop, _idled(loop, np.full(count, self._table.ticks[-1])), learn)
        self.breaks = self.starts.tolist()

    def starts_afresh(self, move: int) -> bool:
        return True

    def given(self, start: int, stop: int) -> Row:
        given, table, ticks = Script.given(self, start, stop), self._table, np.arange(start, stop)
        since = ticks - self.starts[np.searchsorted(self.starts, ticks, side="right") - 1]
        given[:, rows.SETPOINT], given[:, rows.TRACK] = (now := table.at(since)), 1.0
        rise = table.at(since + table.preview) - now
        given[:, rows.RATE] = rise / (table.preview * self.loop.period)
        return given


def dwell(loop: AssistLoop) -> float:
    """Long enough for a PID to settle, and for the actuator to cross the range five times."""
    drag = abs(loop.model.drag[0]) if loop.model else 0.0
    return max(2 * loop.move_time, 5 * drag * loop.sensor.half / loop.actuator.half)


def _check_setpoints(loop: AssistLoop, low: float, high: float) -> None:
    if loop.scenario.records:
        raise Error('Records are for a policy. Here, add a drive with kind = "file".')
    if low < loop.sensor.range[0] or high > loop.sensor.range[1]:
        raise Error(
            f"The scenario's setpoints run from {low:g} to {high:g}, beyond sensor.range. "
            "Narrow them, or widen that."
        )


def _idled(loop: Loop, lengths: Row) -> Row:
    """The ticks of each move, with the rest that an event puts before the next."""
    for event in loop.scenario.events:
        if event.idle and 0 < (event.move or 0) < len(lengths):
            lengths[(event.move or 0) - 1] += round(event.idle / loop.period)
    return lengths


def minimum_jerk(part: Row) -> Trajectory:
    """From 0 to 1 as `part` goes from 0 to 1, at rest at both ends."""
    s = np.minimum(part, 1.0)
    both = s * (1 - s)
    return s * s * s * (10 + s * (6 * s - 15)), 30 * both * both, 60 * both * (1 - 2 * s)
