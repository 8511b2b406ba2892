"""The ESPHome component beside ESPHome's own `pid` climate, after that has tuned itself.

Both run in one host program, on simulated rigs that are read once a second. trimtab has one log and
no edits. "Best of 10" is the quickest of the autotuner's five rules, each with and without an
averaged derivative and `min_integral: 0`. "Steps" is the mean time to settle on three more
setpoints, and jitter is the standard deviation of the power during a hold.
"""

import math
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trimtab import export, files
from trimtab.bench import Cell, Progress, Table, rigs
from trimtab.bench.esphome_host import PEERS, SILENT, Node, build
from trimtab.core.target import Target
from trimtab.errors import Error
from trimtab.loop import AssistLoop, rows
from trimtab.loop.rows import Row
from trimtab.loop.simulation import ScenarioSettings
from trimtab.sim.closed_loop import Trial, play, script_for
from trimtab.sim.metrics import response
from trimtab.sim.rig import Rig


class SteppedJob(NamedTuple):
    title: str
    setpoints: tuple[float, ...]  # from cold; the autotune is at the first
    band: float
    dwell: float


HEATERS = {
    "oven": SteppedJob("Oven", (150, 180, 120, 220), band=2, dwell=900),
    "boiler": SteppedJob("Boiler", (95, 100, 93, 110), band=1, dwell=600),
    "hotend": SteppedJob("Hot end", (190, 200, 180, 230), band=1, dwell=300),
}
READ_EVERY = 1.0  # seconds, which suits a DS18B20 or a MAX6675
# The rules that the autotune prints, as shares of kp, ki and kd of the one that it applies.
RULES = (
    (1.0, 1.0, 1.0),
    (0.45 / 0.6, 0.54 / 1.2, 0.0),
    (0.7 / 0.6, 1.75 / 1.2, 0.105 / 0.075),
    (0.333 / 0.6, 0.667 / 1.2, 0.111 / 0.075),
    (0.2 / 0.6, 0.4 / 1.2, 0.0625 / 0.075),
)
# Samples of the derivative to average, and the integral's lowest value. Its defaults come first.
OPTIONS = ((1, -1.0), (5, 0.0))
LONGEST_AUTOTUNE = 4 * 3600.0
STOCK = "stock"
HEAT = 3  # a climate mode


class Climate(Target):
    """One of a device's climates, with a sensor that is read every `READ_EVERY`."""

    def __init__(self, loop: AssistLoop, node: Node, name: str) -> None:
        super().__init__(loop)
        self.node, self.name = node, name
        self.before = [SILENT] * [STOCK, *HEATERS].index(name)
        self.setpoint, self.ticks = math.nan, 0

    def tick(self, given: Row, result: Row) -> None:
        if given[rows.SETPOINT] != self.setpoint:
            self.setpoint = given[rows.SETPOINT]
            asked = {"mode": HEAT, "target_temperature": self.setpoint}
            self.node.command("climate", self.name.capitalize(), **asked)
        read = self.ticks % round(READ_EVERY / self.loop.period) == 0
        self.ticks += 1
        if self.name != STOCK:
            reading = given[rows.MEASUREMENT] if read else SILENT
            self.node.advance(self.loop.period, *self.before, reading)
        elif read:  # it acts only on a reading
            self.node.advance(READ_EVERY, given[rows.MEASUREMENT])
        result[rows.COMMANDS] = 100 * self.node[f"{self.name}_output"].state


def tables(quick: bool, progress: Progress) -> list[Table]:
    if not shutil.which("esphome"):
        return [Table("ESPHome", ["Not measured"], [["`esphome` is not on the PATH."]])]
    names = list(HEATERS)[: 1 if quick else None]
    found: list[list[Cell]] = []
    with tempfile.TemporaryDirectory(prefix="trimtab-") as temporary:
        folder = Path(temporary)
        loops = {name: rigs.fitted(name, folder) for name in names}
        for name, loop in loops.items():
            unit = {"unit": "°C"}
            export.write(loop.replace(sensor=unit), "esphome", folder, name=name)
        program = build(
            folder,
            [f"{name}.yaml" for name in names],
            [f"{name}_reading" for name in (STOCK, *names)],
            [f"{name}_output" for name in (STOCK, *names)],
            files.read_text(PEERS / "esphome_pid.yaml", 1 << 16),
        )
        for done, (name, loop) in enumerate(loops.items()):
            progress(done / len(loops))
            found += _contest(name, rigs.on_true_rig(name, loop), program, quick)
    header = "Rig", "Controller", "Cold start, s", "Overshoot, K", "Steps, s", "Mean error, K"
    return [Table("Beside ESPHome's pid climate", (*header, "Jitter, %"), found)]


def _contest(name: str, loop: AssistLoop, program: Path, quick: bool) -> Iterator[list[Cell]]:
    heater = HEATERS[name]
    job = heater._asdict()
    del job["title"]
    moves = len(heater.setpoints)
    loop = loop.replace(scenario=ScenarioSettings(kind="job", learn=0, score=moves, **job))

    def run(climate: str, **settings: object) -> list[float]:
        with tempfile.TemporaryDirectory() as home, Node(program, Path(home)) as node:
            if settings:
                node.call("set_pid", **settings)
            trial = Trial(loop, Climate(loop, node, climate))
            if stopped := play({climate: trial}, script_for(trial.rig, 0)):
                raise stopped
            if climate != STOCK and node[f"{name.capitalize()} problem"].state:
                raise Error(f"The {name} stopped: {node[f'{name.capitalize()} status'].state}.")
        return _figures(trial, moves)

    kp, ki, kd = _autotuned(loop, program, heater.setpoints[0])
    stock = [
        run(STOCK, kp=kp * p, ki=ki * i, kd=kd * d, samples=samples, lowest=lowest)
        for p, i, d in RULES[: 1 if quick else None]
        for samples, lowest in OPTIONS
    ]
    yield [heater.title, "trimtab", *run(name)]
    yield ["", "`pid`, as it tuned itself", *stock[0]]
    yield [
        "",
        f"`pid`, best of {len(stock)}",
        *min(stock, key=lambda one: one[0] + (moves - 1) * one[2]),
    ]


def _autotuned(loop: AssistLoop, program: Path, setpoint: float) -> list[float]:
    with tempfile.TemporaryDirectory() as home, Node(program, Path(home)) as node:
        rig, climate = Rig(loop), Climate(loop, node, STOCK)
        node.call("autotune")
        for _ in range(round(LONGEST_AUTOTUNE / loop.period)):
            rig.apply([climate.step(setpoint, rig.read()[0])])
            if node["kp"].state > 0:
                return [node[gain].state for gain in ("kp", "ki", "kd")]
    raise Error("ESPHome's autotune did not finish.")


def _figures(trial: Trial, moves: int) -> list[float]:
    met = [found for move in range(moves) if (found := response(trial, move))]
    starts, stride = trial.script.starts, round(READ_EVERY / trial.loop.period)
    late = trial.command[starts[1] // 2 : starts[1]]  # the first setpoint, once it has been reached
    late = late[: len(late) // stride * stride].reshape(-1, stride).mean(axis=1)
    return [
        round(met[0].settling),
        round(met[0].overshoot, 1),
        round(float(np.mean([one.settling for one in met[1:]]))),
        round(float(np.abs(trial.error[: starts[moves]]).mean()), 2),
        round(float(np.std(late)), 1),
    ]
