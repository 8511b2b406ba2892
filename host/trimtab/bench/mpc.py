"""Cost and control beside TinyMPC and a float PID, on fitted models of the makers' rigs.

TinyMPC needs `pip install --no-deps tinympc==0.0.3`, g++ and libstdc++-arm-none-eabi-dev. It is
built in single precision, with the model made linear at the middle of the log, and is not told of
the motor's current limit. Its worst tick is of its first five, and trimtab's of its first 1,500.
"""

import struct
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

from trimtab.bench import Cell, Progress, Table, rigs, tick
from trimtab.bench.chips import PEERS
from trimtab.core.controller import Controller
from trimtab.hw.emulators import probe
from trimtab.hw.emulators.probe import CORES, Core, ProbeCall
from trimtab.loop import AssistLoop, rows, scaling
from trimtab.loop.simulation import ScenarioSettings
from trimtab.sim import baselines
from trimtab.sim.closed_loop import Trial, play, script_for
from trimtab.sim.metrics import response

# Each rig's setpoints, the band that counts as settled, and the seconds at each setpoint.
JOBS = {
    "hotend": ((190, 200, 210), 1, 200),
    "oven": ((150, 180), 2, 900),
    "gearmotor": ((1.5, -1.0, -0.7, 2.0, 0.0), 0.02, 1),
}
SOLVERS = ((10, 10), (2, 1))  # steps ahead and iterations: a usual size, and the least there is
# TinyMPC takes the best of these on the true rig. Times are over that of the PID's crossover.
RESPONSES, DAMPINGS, OBSERVERS = (0.25, 0.5, 1, 2, 4), (0, 1), (0.125, 0.25, 0.5)
SPAN = 3  # of those times: what ten steps cover, if a step is not just a tick
COUNTED = 1500  # ticks
CHIPS = ("m4", "m0")


def tables(quick: bool, progress: Progress) -> list[Table]:
    lines: list[list[Cell]] = []
    for done, name in enumerate(list(JOBS)[: 1 if quick else None]):
        progress(done / len(JOBS))
        with tempfile.TemporaryDirectory() as folder:
            lines += [[name, *line] for line in _contest(name, Path(folder))]
    header = ["Rig", "Controller", "Settling, s", "Overshoot", *(CORES[c].title for c in CHIPS)]
    return [Table("Beside TinyMPC and a PID", header, lines)]


def _contest(name: str, folder: Path) -> list[list[Cell]]:
    from trimtab.bench import tinympc

    tinympc.library()  # a missing package shows before the fit
    setpoints, band, dwell = JOBS[name]
    job: Any = {"setpoints": setpoints, "band": band, "dwell": dwell, "score": len(setpoints)}
    loop = rigs.on_true_rig(name, rigs.fitted(name, folder))
    loop = loop.replace(scenario=ScenarioSettings(kind="job", learn=0, **job))
    cores, time = [CORES[chip] for chip in CHIPS], loop.period / scaling.crossover(loop)

    ours, pid = _played(baselines.fixed(loop, 0)), _played(baselines.plain_pid(loop, 0))
    again, signals = Controller(loop), ours.given[:COUNTED, [rows.SETPOINT, rows.MEASUREMENT]]
    ticks = [tick.step(again, *each)[1] for each in signals]
    lines: list[list[Cell]] = [
        ["trimtab", *_quality(ours), *(max(tick.count(core, loop, ticks).costs) for core in cores)],
        ["Float PID", *_quality(pid), *(_pid_cost(core, loop, pid) for core in cores)],
    ]
    for horizon, iterations in SOLVERS:
        tunings = (
            tinympc.MpcTuning(horizon, iterations, stride, quick * time, damping, observer * time)
            for stride in (1, max(2, round(SPAN * time / loop.period / 10)))
            for quick, damping, observer in product(RESPONSES, DAMPINGS, OBSERVERS)
        )
        best = min(
            (_played(Trial(loop, tinympc.TinyMpc(loop, each))) for each in tunings), key=_quality
        )
        assert isinstance(best.target, tinympc.TinyMpc)
        costs = map(best.target.cost, cores)
        lines.append([f"TinyMPC {horizon} × {iterations}", *_quality(best), *costs])
    return lines


def _played(trial: Trial) -> Trial:
    if stopped := play({"only": trial}, script_for(trial.rig, 0)):
        raise stopped
    return trial


def _quality(trial: Trial) -> tuple[float, float]:
    """The settling times of all steps together, and the largest overshoot."""
    met = [found for move in range(len(trial.squares)) if (found := response(trial, move))]
    return sum(each.settling for each in met), max(each.overshoot for each in met)


def _pid_cost(core: Core, loop: AssistLoop, trial: Trial) -> int:
    pid, dt = scaling.pid_of(loop), loop.period
    numbers = pid.kp, pid.ki * dt, pid.kd / dt, dt / (dt + pid.filter), *loop.actuator.range
    sources = {"float_pid.c": (PEERS / "float_pid.c").read_text(encoding="utf-8")}
    built = probe.build(core, sources, ["step"], 8, ["-O2", f"-DPID={','.join(map(str, numbers))}"])
    signals = trial.given[:COUNTED, [rows.SETPOINT, rows.MEASUREMENT]]
    results = built.run(ProbeCall("step", (0,), struct.pack("<2f", *each)) for each in signals)
    return max(result.cost for result in results)
