"""The one open-loop log that a user of each rig would record before anything else."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trimtab import files
from trimtab.logs import read_log
from trimtab.loop import AssistLoop, read
from trimtab.loop.rows import Row
from trimtab.plants.examples import example
from trimtab.sim.kernel import RESOLUTION
from trimtab.sim.rig import Rig

Schedule = Sequence[tuple[float, float]]  # from these seconds on, this value


@dataclass(frozen=True)
class Recipe:
    """What the user did to a rig, by hand or from a script."""

    plant: str
    seconds: float
    command: Schedule
    loads: Mapping[str, Schedule] = field(default_factory=dict)  # measured, and logged too
    travel: float = math.inf  # past this reading, either way, the command is reversed


def held(schedule: Schedule, times: Row) -> Row:
    starts, values = np.transpose(schedule)
    return np.asarray(values[np.searchsorted(starts, times + 1e-9) - 1])


def shuffled(
    values: Sequence[float], holds: tuple[float, float], start: float, end: float, seed: int
) -> Schedule:
    """Zero until `start`, then values drawn at random, each held for a random time."""
    rng, schedule = np.random.default_rng(seed), [(0.0, 0.0)]
    while start < end:
        schedule.append((start, float(rng.choice(values))))
        start += rng.uniform(*holds)
    return schedule


_VOLTS = (-12, -9, -6, -4, -2, 0, 0, 2, 4, 6, 9, 12)
# fmt: off
_HOTEND = [(0, 0), (10, 100), (80, 35), (280, 20), (480, 42), (780, 10), (930, 100), (960, 30),
           (1210, 45), (1360, 0)]
RECIPES = {
    "hotend": Recipe("hotend", 1500, _HOTEND),
    "hotend, printing": Recipe("hotend", 1500, _HOTEND, {
        "fan": shuffled((0, 0.5, 1), (45, 120), 240, 1500, 1),
        "feed": shuffled((0, 2, 5), (30, 120), 360, 1500, 2),
    }),
    "boiler": Recipe("boiler", 6115, [
        (0, 0), (20, 100), (75, 8), (975, 4), (2175, 60), (2195, 6), (3395, 2), (4295, 100),
        (4315, 5), (5515, 0),
    ]),
    "boiler, with shots": Recipe("boiler", 2930, [
        (0, 0), (20, 100), (70, 10), (470, 4), (900, 30), (960, 6), (1360, 0), (1560, 50),
        (1590, 12), (1890, 2), (2215, 100), (2230, 5), (2630, 0),
    ], {"flow": [(0, 0), (870, 2), (900, 0), (1560, 2), (1590, 0), (2190, 2), (2215, 0)]}),
    "oven": Recipe("oven", 2540, [
        (0, 0), (20, 100), (140, 30), (540, 10), (940, 50), (1340, 0), (1640, 100), (1740, 20),
        (2140, 0),
    ]),
    "gearmotor": Recipe("gearmotor", 20, shuffled(_VOLTS, (0.1, 0.4), 0.05, 20, 0), travel=4.0),
}
# fmt: on


def recorded(recipe: Recipe, seed: int = 0) -> dict[str, Row]:
    """Columns of time, command, reading and each load."""
    loop = example(recipe.plant)
    times = np.arange(round(recipe.seconds / loop.period), dtype=float) * loop.period
    commands, readings = held(recipe.command, times), np.empty(len(times))
    loads = {name: held(schedule, times) for name, schedule in recipe.loads.items()}
    rig = Rig(loop, seed, compiled=False)
    process, names = rig.process, list(rig.process.plant.parameters)
    changes, turn = np.r_[False, np.diff(commands) != 0], 1.0
    for k in range(len(times)):
        readings[k] = process.y[0]
        outward = abs(readings[k]) > recipe.travel and readings[k] * commands[k] > 0
        turn = -1.0 if outward else 1.0 if changes[k] else turn
        commands[k] = process.u[0] = turn * commands[k]
        for name, values in loads.items():
            process.parameters[names.index(name)] = values[k]
        process.interpreted()
    readings += rig.block(np.zeros((len(times), 1))).noise[:, 0]
    count = rig.parts.sensors[0, RESOLUTION]
    return {
        "time": times,
        "command": commands,
        "reading": np.rint(readings / count) * count,
    } | loads


def fitted(name: str, folder: Path, seed: int = 0) -> AssistLoop:
    """What `trimtab fit` makes of that log, with no options and no edits, in `folder`."""
    from trimtab.fitting.experiment import Columns, prepare
    from trimtab.fitting.project import design

    log = read_log(write_log(name, folder / f"{name}.csv", seed), quiet=True)
    project = design(prepare([log], Columns("command", "reading", list(RECIPES[name].loads))))
    project.save(*(folder / f"{name}.{end}" for end in ("toml", "json", "weights.json")))
    return read(folder / f"{name}.toml").assisted()


def on_true_rig(name: str, loop: AssistLoop) -> AssistLoop:
    return loop.replace(plant=example(RECIPES[name].plant).plant)


def write_log(name: str, path: Path, seed: int = 0) -> Path:
    """The log of one of `RECIPES`, as a CSV file."""
    columns = recorded(RECIPES[name], seed)
    lines = (
        ",".join(f"{value:.7g}" for value in row) for row in zip(*columns.values(), strict=True)
    )
    return files.write(path, "\n".join([",".join(columns), *lines, ""]))
