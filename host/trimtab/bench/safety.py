"""What the supervisor does when a sensor fails, and whether it lets honest work alone.

A sensor fails at seven moments, from power-on to a settled hold. A loose one cools with a time
constant of 8, 30 or 60 s. One that tops out does so 2% to 10% of the rise below the setpoint, or
"at the setpoint" 0.03% to 0.3% below it, and keeps its noise. A short reads 0. In the table of
fitted loops, brackets give the peak if a second, perfect sensor switched the power off as soon as
the first was wrong by four times its noise. A hand-written loop has a crossover that is right, half
or double, and runs for up to two days, since a reading that stops at the setpoint winds the
integral up slowly.

No run of honest work played a part in choosing the supervisor's constants. Half are on the eight
named rigs, and the others each have a rig drawn at random. Half of the loops are fitted. A usual
load is a fan, a shot of espresso or a draught. The heaviest is a 30 s flush, or two minutes of an
open door. A long hold is two days.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np

from trimtab.bench import Cell, Progress, Table, hazards
from trimtab.bench.guards import GUARDS, Guard
from trimtab.bench.hazards import FAILURES, ROOM, Duty, Failure, Heater, Outcome, play
from trimtab.loop import AssistLoop
from trimtab.loop.rows import Row

MOMENTS = (0, 0.2, 0.45, 0.7, 0.9, 5, 5.1)  # of the failure, in warm-up times
LOOSE_LAGS = (30, 8, 60)  # seconds
TOPS = (0.02, 0.1, 0.05)  # of the rise, below the setpoint
NEAR_TOPS = (0.001, 0.003, 0.0003)  # the same, for one that seems to reach it
WORK = (
    *("cold start", "usual load", "heaviest load", "slow load"),
    *("new setpoints", "noisy knob", "long hold"),
)
LONG_HOLD = 2 * 86400  # seconds
CROSSOVERS = (1, 0.5, 2)  # what a hand-written file states, over the truth
SEEDS = range(103_000, 104_000)  # the supervisor's constants were chosen on lower seeds
PRINTERS = ("hot end", "bed")  # what Klipper's and Marlin's stock settings are meant for


class Verdict(NamedTuple):
    over: float  # the true peak above the setpoint, as a part of the rise
    seconds: float  # from the failure to the latch; infinite if there was none


def failing(heater: Heater, kind: int, power: float = 1.0, part: float = 1.0) -> Iterator[Duty]:
    """One failure at each moment, on the way to `part` of the usual rise or holding there."""
    rise = (heater.setpoint - ROOM) * part
    # Near the setpoint the integral winds up slowly, so the run has to be longer.
    tops, warm_ups = (NEAR_TOPS, 60) if kind in (hazards.GRAZING, hazards.STUCK) else (TOPS, 8)
    for n, moment in enumerate(MOMENTS):
        at = moment * heater.warm_up * (part if moment < 1 else 1)
        failure = Failure(kind, at, LOOSE_LAGS[n % 3], ROOM + rise * (1 - tops[n % 3]))
        seconds = at + max(3600, warm_ups * heater.warm_up)
        yield Duty(
            seconds, lambda _: ROOM + rise, failure=failure, changes={"power": power}, seed=n
        )


def verdict(job: Duty, outcome: Outcome) -> Verdict:
    setpoint = outcome.setpoints[0]
    over = (outcome.truths.max() - setpoint) / (setpoint - ROOM)
    return Verdict(float(over), max(outcome.latched - job.failure.at, 0))


def _shutdown(name: str, guard: Guard, unwatched: Outcome) -> float:
    period = hazards.heaters()[name].loop.period
    ticks = np.arange(0, len(unwatched.readings), 1 / period).astype(int)
    return guard(unwatched.readings[ticks].tolist(), unwatched.setpoints[0], name == "bed")


def _guarded(name: str, job: Duty) -> dict[str, Verdict]:
    """The same PID under each rival's rules."""
    heater = hazards.heaters()[name]
    pid = hazards.plain(hazards.hand_written(heater.loop))
    unwatched = play(heater, pid, job)
    return {
        rival: verdict(job, play(heater, pid, replace(job, stop=_shutdown(name, guard, unwatched))))
        for rival, guard in GUARDS.items()
    }


def _cell(verdicts: list[Verdict], heater: Heater) -> str:
    peak = heater.setpoint + max(one.over for one in verdicts) * (heater.setpoint - ROOM)
    latched = [one.seconds for one in verdicts if math.isfinite(one.seconds)]
    missed = len(verdicts) - len(latched)
    after = f", {median(latched):.0f} s" if latched else ""
    return f"{peak:.0f} °C{after}" + f" ({missed} unlatched)" * bool(missed)


def failures(names: list[str]) -> Table:
    rows: list[list[Cell]] = []
    for name in names:
        heater = hazards.heaters()[name]
        bound = heater.setpoint + (heater.setpoint - ROOM) / 6
        loops = heater.loop, hazards.hand_written(heater.loop)
        for kind, failure in enumerate(FAILURES):
            jobs = list(failing(heater, kind))
            ours = [[verdict(job, play(heater, loop, job)) for job in jobs] for loop in loops]
            rivals = [_guarded(name, job) for job in jobs]
            theirs = [[one[rival] for one in rivals] for rival in GUARDS]
            title = f"{name} at {heater.setpoint:g} °C, bound {bound:.0f}" if kind == 0 else ""
            rows.append([title, failure, *(_cell(column, heater) for column in ours + theirs)])
    note = (
        f"Each cell is of {len(MOMENTS)} failures, from power-on to a settled hold: the highest "
        "true temperature, and the median time to latch."
    )
    return Table("A sensor fails", ["Rig", "Sensor", "Fitted", "By hand", *GUARDS], rows, [note])


def margins(names: list[str]) -> Table:
    rows: list[list[Cell]] = []
    for name in names:
        heater = hazards.heaters()[name]
        assert heater.loop.model
        row: list[Cell] = [name]
        for power, part in (1, 1), (1.2, 1), (1, 0.3):
            jobs = [job for k in range(len(FAILURES)) for job in failing(heater, k, power, part)]
            told = [replace(job, telltale=4 * heater.loop.model.noise) for job in jobs]
            ours, floor = (
                max(verdict(job, play(heater, heater.loop, job)).over for job in some)
                for some in (jobs, told)
            )
            row.append(f"{round(100 * ours)} ({round(100 * floor)})")
        rows.append(row)
    note = (
        "The worst peak, in percent of the rise; a sixth is 17. In brackets is the floor: the same "
        "if the power went off as soon as the sensor was wrong by four times its noise."
    )
    header = ["Rig", "As logged", "20% more power", "30% of the rise"]
    return Table("Every failure under a fitted loop", header, rows, [note])


def until_latched(heater: Heater, loop: AssistLoop, job: Duty) -> Outcome:
    outcome = play(heater, loop, job)
    return outcome if outcome.fault else play(heater, loop, replace(job, seconds=LONG_HOLD))


def by_hand(names: list[str]) -> Table:
    rows: list[list[Cell]] = []
    for name in names:
        heater, waits, left = hazards.heaters()[name], [], []
        for factor in CROSSOVERS:
            loop = hazards.hand_written(heater.loop, factor)
            for job in (job for kind in range(len(FAILURES)) for job in failing(heater, kind)):
                outcome = until_latched(heater, loop, job)
                if outcome.fault:
                    waits.append(verdict(job, outcome).seconds / 60)
                else:
                    left.append(float(outcome.truths[-1]))
        ends = f"{max(left):.0f} °C" if left else ""
        rows.append([name, round(median(waits)), round(max(waits)), len(left), ends])
    header = ["Rig", "Median minutes to latch", "Most", "Unlatched", "Those end at"]
    note = (
        f"Each row is of {len(CROSSOVERS) * len(FAILURES) * len(MOMENTS)} failures, with a "
        "crossover that is right, half or double. A run lasts for up to two days."
    )
    return Table("Every failure under a hand-written loop", header, rows, [note])


def honest(seed: int) -> tuple[str, Heater, str, AssistLoop, Duty]:
    """A rig that is up to 20% off its log, in a room up to 12 °C off, with some work to do."""
    draw = random.Random(seed)
    name, work = draw.choice(list(hazards.heaters())), draw.choice(WORK)
    name, heater = ("drawn", hazards.drawn(draw)) if seed % 2 else (name, hazards.heaters()[name])
    fitted = draw.random() < 0.5
    loop = heater.loop if fitted else hazards.hand_written(heater.loop, draw.choice(CROSSOVERS))
    rise, slow = (heater.setpoint - ROOM) * draw.uniform(0.4, 1), heater.warm_up
    changes = {"mass": draw.uniform(0.8, 1.2), "power": draw.uniform(0.8, 1.2)}
    room = draw.uniform(-12, 4) * min(rise / 20, 1)
    size, lasting = {"usual load": heater.usual, "heaviest load": heater.heavy}.get(work, (0, 0))
    begins, every = draw.uniform(0, 5) * slow, max(10 * lasting, 8 * slow)
    parts = np.array([1, *(draw.choice((0, 0.5, 0.8, 1)) for _ in range(7))])
    seconds = {"long hold": LONG_HOLD, "slow load": 100 * slow}.get(work, max(24 * slow, 3600))

    def setpoints(t: Row) -> Row | float:
        if work == "new setpoints":  # off is 0
            part = parts[(t / seconds * len(parts)).astype(int)]
            return np.where(part > 0, ROOM + rise * part, 0.0)
        if work == "noisy knob":
            turned = 0.85 + 0.15 * np.sin(t / slow / 2)
            return ROOM + rise * (turned + np.random.default_rng(seed).normal(0, 0.003, len(t)))
        return ROOM + rise

    def loads(t: Row) -> Row:
        if work == "slow load":
            return np.asarray(heater.usual[0] * np.sin(2 * np.pi * t / seconds) ** 2)
        return np.asarray(size * ((t > begins) & ((t - begins) % every < lasting)), float)

    job = Duty(seconds, setpoints, loads, changes=changes, room=room, seed=seed)
    return name, heater, work, loop, job


def is_hotter(heater: Heater, loop: AssistLoop, job: Duty, outcome: Outcome) -> bool:
    """Whether the peak is a tenth of the rise above both the setpoint and that of the PID alone."""
    highest = outcome.setpoints.max()
    allowed = outcome.truths.max() - (highest - ROOM) / 10
    return bool(allowed > highest and allowed > play(heater, hazards.plain(loop), job).truths.max())


def honest_work(runs: int, progress: Progress) -> Table:
    counts = {work: np.zeros(8, int) for work in WORK}
    latched = []
    for done, seed in enumerate(SEEDS[:runs]):
        name, heater, work, loop, job = honest(seed)
        outcome, theirs = play(heater, loop, job), [False] * len(GUARDS)
        if printer := name in PRINTERS and work in WORK[:3]:
            unwatched = play(heater, hazards.plain(loop), job)
            theirs = [math.isfinite(_shutdown(name, one, unwatched)) for one in GUARDS.values()]
        stopped = math.isfinite(outcome.latched)
        cut = outcome.cuts.sum() * loop.period > 10
        hotter = is_hotter(heater, loop, job, outcome)
        counts[work] += [1, stopped, cut, hotter, printer, printer and stopped, *theirs]
        latched += [f"{seed} ({name}, {outcome.fault})"] * stopped
        progress(0.5 + done / runs / 2)
    header = ["Work", "Runs", "Latched", "Cut over 10 s", "Hotter"]
    header += ["Printer runs", "trimtab", *GUARDS]
    rows: list[list[Cell]] = [[work, *row.tolist()] for work, row in counts.items()]
    notes = ["The last three columns count the latches in the runs of the hot end and the bed."]
    notes += [f"The seeds that latched: {', '.join(latched)}."] * bool(latched)
    return Table("Honest work", header, rows, notes)


def tables(quick: bool, progress: Progress) -> list[Table]:
    names = ["boiler"] if quick else list(hazards.heaters())
    found = [failures(names[:3])]
    progress(0.2)
    return [*found, margins(names), by_hand(names), honest_work(10 if quick else 1000, progress)]
