"""The controller beside what makers run today: four rigs from one log, and ten plants from none."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

from trimtab.bench import Cell, Progress, Table

PLANTS = ("emps", "lugre", "arm", "wing", "heater", "tank", "fan", "duffing", "np_cubic", "np_2nd")
JOBS = ("moves", "steps", "loads", "periodic", "harm")
SEEDS = 5
STRONG_COGGING = 3.0  # newtons, which is three times the friction

Rows = dict[str, dict[str, float]]  # {figure: {plant or contender: value}}


class Claim(NamedTuple):
    label: str
    log: str
    figure: str
    target: float | None = None


FIRST_RUNS = [
    Claim("Hot end, cold to 190 ± 1 °C, s", "hotend", "start", 92),
    Claim("Its overshoot, K", "hotend", "overshoot", 0.3),
    Claim("Hot end, 200 to 210 ± 1 °C, s", "hotend", "step", 14),
    Claim("First print, RMS error, K", "hotend, printing", "error"),
    Claim("The same over the MPC's", "hotend, printing", "share", 0.9),
    Claim("Boiler, cold to 95 ± 1 °C, s", "boiler", "start", 78),
    Claim("Its overshoot, K", "boiler", "overshoot"),
    Claim("First shot, RMS error, K", "boiler, with shots", "error"),
    Claim("The same over the relay PID's", "boiler, with shots", "share", 0.25),
    Claim("Oven, cold to 150 ± 2 °C, s", "oven", "start", 180),
    Claim("Its overshoot, K", "oven", "overshoot"),
    Claim("Reflow, streamed, RMS error, K", "oven", "streamed", 6.2),
    Claim("Reflow, given in advance, K", "oven", "with rates", 5.6),
    Claim("Gearmotor, settling over the limit", "gearmotor", "first", 1.6),
    Claim("The same on the seventh run", "gearmotor", "learned", 1.3),
]
BY_RIG = {
    "summed": "Steps, summed error",
    "ramps": "Ramps",
    "knob": "A knob",
    "verdict": "The verdict is off by a factor of",
}


def rig_figures(log: str, seeds: int = SEEDS) -> Rows:
    """One log is fitted once. Each figure is the median over seeds of the noise and the loads."""
    from trimtab.bench import first_runs, rigs

    with tempfile.TemporaryDirectory() as folder:
        loop = rigs.fitted(log, Path(folder))
        runs = [first_runs.everything(log, loop, seed) for seed in range(seeds)]
    return {
        name: {who: median(run[name][who] for run in runs) for who in values}
        for name, values in runs[0].items()
    }


def figures(job: str, plant: str, seeds: int = SEEDS) -> dict[str, float]:
    """One job of `trimtab.bench.jobs` on one plant: the median of each figure over the seeds."""
    from trimtab.bench import jobs
    from trimtab.plants.examples import example

    loop = example(plant).assisted()
    runs = [jobs.JOBS[job](loop, seed) for seed in range(seeds)]
    return {name: median(run[name] for run in runs) for name in runs[0]}


def cogging(seeds: int = SEEDS) -> float:
    from trimtab.bench.jobs import over_model
    from trimtab.plants.examples import example

    loop = example("lugre").assisted().replace(plant={"cogging": STRONG_COGGING})
    return median(over_model(loop, seed) for seed in range(seeds))


def _on_all_cores(calls: Sequence[tuple[Any, ...]], progress: Progress) -> list[Any]:
    from trimtab.runs.workers import worker_pool

    pool, results = worker_pool(), []
    try:
        for future in [pool.submit(*call) for call in calls]:
            results.append(future.result())
            progress(len(results) / len(calls))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def measured(
    plants: Sequence[str], seeds: int, progress: Progress, jobs: Sequence[str] = JOBS
) -> Rows:
    work = [(figures, job, plant, seeds) for job in jobs for plant in plants]
    found: Rows = {}
    for (_, _, plant, _), result in zip(work, _on_all_cores(work, progress), strict=True):
        for name, value in result.items():
            found.setdefault(name, {})[plant] = value
    return found


def _judged(value: float, target: float | None) -> list[Cell]:
    return ["", ""] if target is None else [f"{target:g}", "yes" if value <= target else "no"]


def first_run_table(rigs: Mapping[str, Rows]) -> Table:
    from trimtab.bench.first_runs import LIMIT, MPC, OURS, RELAY, SAME

    who = [OURS, SAME, RELAY, MPC, LIMIT]
    cells: list[list[Cell]] = []
    for label, log, figure, target in FIRST_RUNS:
        values = rigs[log][figure]
        cells.append([label, *map(values.get, who), *_judged(values[OURS], target)])
    method = "One log, `fit` with no edits, and the first run on the true rig. All is simulated."
    return Table("The first run", ["Job", *who, "Target", "Met"], cells, [method])


def by_rig(rigs: Mapping[str, Rows]) -> Rows:
    from trimtab.bench.first_runs import OURS

    return {
        label: {log: found[figure][OURS] for log, found in rigs.items() if figure in found}
        for figure, label in BY_RIG.items()
    }


def grid(title: str, found: Rows) -> Table:
    """A row for each figure, and a column for each plant."""
    plants = list(dict.fromkeys(plant for values in reversed(found.values()) for plant in values))
    cells: list[list[Cell]] = [
        [name, *(round(values[one], 2) if one in values else None for one in plants)]
        for name, values in found.items()
    ]
    return Table(title, ["Figure", *plants], cells)


def claims(rigs: Mapping[str, Rows], plants: Rows, cogged: float) -> Table:
    from trimtab.bench import jobs
    from trimtab.bench.first_runs import OURS

    summed, ramps, knob, verdict = by_rig(rigs).values()
    swung = rigs["gearmotor"]["over model"][OURS]
    over_model = plants[jobs.OVER_MODEL] | {"strong cogging": cogged, "gearmotor": swung}
    streams = {rig: max(ramps[rig], knob[rig]) for rig in ramps}
    gaps = {plant: abs(ratio - 1) for plant, ratio in plants[jobs.OVER_FLOAT].items()}

    def worst(label: str, values: Mapping[str, float], target: float) -> list[Cell]:
        where = max(values, key=values.__getitem__)
        return [label, values[where], where, *_judged(values[where], target)]

    def mean(label: str, values: Mapping[str, float], target: float) -> list[Cell]:
        value = geometric_mean(values.values())
        return [label, value, "mean of ten", *_judged(value, target)]

    cells = [
        worst("Summed error on steps, worst", summed | plants[jobs.SUMMED], 1.0),
        worst("Ramps and knobs, worst rig", streams, 0.75),
        mean("Smooth moves 4 to 5, from no log", plants[jobs.EARLY], 0.2),
        mean("Smooth moves 31 to 36", plants[jobs.SOON], 0.12),
        worst("The same, worst", plants[jobs.SOON], 0.45),
        worst("With the net over the model alone, worst", over_model, 1.1),
        worst("The same, with friction", {"emps": over_model["emps"]}, 0.5),
        worst("The same, with cogging", {"strong cogging": cogged}, 0.5),
        worst("The same, with gravity", {"gearmotor": swung}, 0.5),
        worst("Worst ten moves after any upset", plants[jobs.WORST], 1.2),
        worst("The same with no supervisor", plants[jobs.UNWATCHED], 1.2),
        mean("A measured load", plants["A measured load"], 0.25),
        worst("An unmeasured load, worst", plants["An unmeasured load"], 1.05),
        worst("Fixed point against float, widest gap", gaps, 0.1),
        worst("The factor by which the verdict is off, worst", verdict, 1.5),
    ]
    method = "Unless its name says otherwise, a figure is the RMS error over the same PID's alone."
    return Table("Over the PID alone", ["Job", "Measured", "On", "Target", "Met"], cells, [method])


def _part(progress: Progress, start: float, size: float) -> Callable[[float], None]:
    return lambda done: progress(start + size * done)


def tables(quick: bool, progress: Progress) -> list[Table]:
    from trimtab.bench.rigs import RECIPES

    seeds = 1 if quick else SEEDS
    work = [(cogging, seeds), *((rig_figures, log, seeds) for log in RECIPES)]
    cogged, *found = _on_all_cores(work, _part(progress, 0, 0.4))
    rigs = dict(zip(RECIPES, found, strict=True))
    plants = measured(PLANTS, seeds, _part(progress, 0.4, 0.6))
    return [
        first_run_table(rigs),
        claims(rigs, plants, cogged),
        grid("Each rig", by_rig(rigs)),
        grid("Each plant", plants),
    ]
