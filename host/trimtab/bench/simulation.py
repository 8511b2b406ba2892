"""Closed-loop ticks a second, beside python-control on the same plant."""

import inspect
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from trimtab import files
from trimtab.bench import Progress, Table
from trimtab.loop import AssistLoop, rows, scaling
from trimtab.loop.rows import Row
from trimtab.plants import mechanical
from trimtab.plants.examples import example
from trimtab.sim import baselines
from trimtab.sim.closed_loop import play, script_for
from trimtab.sim.rig import Rig

Run = Callable[[], int]  # gives its ticks
PEER = "python-control: a plain PID, no noise"


def _rates(runs: dict[str, Run], repeats: int) -> dict[str, float]:
    """Ticks a second of CPU time: the best of each, taken in turns. The first turn compiles."""
    best = dict.fromkeys(runs, 0.0)
    for _, (name, run) in product(range(repeats), runs.items()):
        start = time.thread_time()
        best[name] = max(best[name], run() / (time.thread_time() - start))
    return best


def ours(loop: AssistLoop) -> Run:
    """With the net learning in fixed point, sensor noise, and every signal kept."""

    def run() -> int:
        trace = baselines.fixed(loop.replace(scenario={"learn": 1000}), 0)
        play({"net": trace}, script_for(trace.rig, 0))
        return trace.ticks

    return run


def peer(loop: AssistLoop) -> Run:
    """A plain PID and the arm as one discrete system, which is python-control's quickest form."""
    import control

    pid, dt, (low, high) = scaling.pid_of(loop), loop.period, loop.actuator.range

    def update(t: float, x: Row, setpoint: Row, parameters: Any) -> list[float]:
        angle, speed, before, integral = x.tolist()
        error, plant = setpoint[0] - angle, [angle, speed]
        integral += pid.ki * dt * error
        command = pid.kp * error + integral + pid.kd * (error - before) / dt
        mechanical.arm(plant, min(max(float(command), low), high), dt)  # type: ignore[arg-type]
        return [*plant, error, integral]

    system = control.nlsys(update, None, inputs=1, states=4, dt=dt)
    setpoints = script_for(Rig(loop, compiled=False), 0).given(0, 10_000)[:, rows.SETPOINT]
    times = np.arange(len(setpoints)) * dt
    return lambda: len(control.input_output_response(system, times, setpoints).time)


def tables(quick: bool, progress: Progress) -> list[Table]:
    loop = example("arm").assisted()
    runs = {PEER: peer(loop)} if find_spec("control") else {}
    runs["trimtab, learning: the built-in arm"] = ours(loop)
    with tempfile.TemporaryDirectory() as folder:
        copy = files.write(Path(folder, "mine.py"), inspect.getsource(mechanical))
        users = loop.replace(plant={"model": f"{copy}:arm"})
        runs["trimtab, learning: the same from a user's file"] = ours(users)
        rates = _rates(runs, 2 if quick else 12)
    theirs = rates.get(PEER)
    cells = [(name, rate, theirs and rate / theirs) for name, rate in rates.items()]
    header = ["Simulator", "Ticks a second", "Times python-control"]
    return [Table("Closed-loop simulation", header, cells, ["CPU time on one core, at its best."])]
