"""Whether the loop that `fit` writes from one log is safe on the true rig, over random rigs."""

import math
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trimtab.bench import Cell, Progress, Table
from trimtab.bench.random_rigs import RARER, TESTS, RandomLog, RandomRig, owners_pi, random_log
from trimtab.core.controller import Controller
from trimtab.errors import Error
from trimtab.fitting import Model, signals
from trimtab.fitting.experiment import Recordings
from trimtab.fitting.project import Project, design
from trimtab.loop import AssistLoop, read
from trimtab.tune.pid import tune

# The fitter's constants were chosen on other seeds.
CASES = [(seed, TESTS if seed < 2200 else RARER) for seed in range(2000, 2260)]
LIMIT = 2.5  # of Ms on the true rig


@dataclass(frozen=True)
class TrueLoop:
    log: RandomLog
    seconds: float
    project: Project | None = None  # None if the log was refused
    ms: float = math.nan  # on the true rig; infinite if the loop is unstable
    error: float = math.nan  # summed over some steps, over that of the PID on the bare setpoint
    overshoot: float = math.nan  # beyond that PID's, as a part of the step
    fault: str | None = None
    fresh: float = math.nan  # the free-run error on a second log
    retuned_ms: float = math.nan  # with the gains that `trimtab tune` then finds
    over_owners: float | None = None  # the summed error, over that of the PI which made the log


def true_peak(loop: AssistLoop, rig: RandomRig) -> float:
    """Ms, from the rig's own equations."""
    assert loop.pid
    pid, ticks = loop.pid, round(loop.period)
    angles = np.r_[0, np.geomspace(1e-7, math.pi / ticks, 6000)]
    z = np.exp(1e-6 + 1j * angles)
    change = (1 - z**-ticks) / ticks
    law = (pid.kp + pid.kd * change) / (1 + pid.filter * change) + pid.ki / change
    distance = 1 + law * rig.response(z) * np.mean(z[:, None] ** -np.arange(ticks), axis=1)
    turns = np.angle(distance[1:] / distance[:-1]).sum() / math.pi
    stable = abs(turns) < 0.5 and distance[0].real > 0
    return float(1 / np.abs(distance).min()) if stable else math.inf


def retuned(project: Project) -> AssistLoop:
    """The loop as `trimtab tune` leaves it, which has only the files to go by."""
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder, name) for name in ("rig.toml", "model.json", "weights.json"))
        loop = read(project.save(*paths)[0]).assisted()
        return loop.replace(pid=tune(loop).pid)


def steps_on(
    project: Project, rig: RandomRig, control: Callable[[float, float], float], ticks: int
) -> tuple[float, float]:
    """Three steps from rest, with a command every `ticks`: the summed error and the overshoot."""
    (low, high), step, y = project.setpoints, rig.start(1), 20.0
    parts = np.array([0.7, 0.4, 0.55]) if abs(low - 20) < abs(high - 20) else [0.3, 0.6, 0.45]
    total, overshoot, before = 0.0, 0.0, 20.0
    for setpoint in low + (high - low) * np.array(parts):
        for _ in range(math.ceil(8 * rig.scale / ticks)):
            command = control(setpoint, y)
            y = [step(command) for _ in range(ticks)][-1]
            total += ticks * abs(y - setpoint)
            overshoot = max(overshoot, (y - setpoint) / (setpoint - before))
        before = setpoint
    return total, overshoot


def fresh_error(model: Model, log: RandomLog, seed: int) -> float:
    """On a second log that is as long, of eight random steps within the first one's commands."""
    samples, lead = len(log.u), max(len(log.u) // 20, 5)
    levels = np.random.default_rng([seed, 16]).uniform(log.u.min(), log.u.max(), 8)
    u = np.r_[np.full(lead, log.rig.idle), np.repeat(levels, samples // 8 + 1)][:samples]
    y = np.array(list(map(log.rig.start(seed + 1), np.r_[u[0], u[:-1]])))
    known, length = (
        (round(model.horizon), 2 * round(model.horizon)) if model.horizon else (lead, samples)
    )
    parts = [slice(first, first + length) for first in range(0, samples - length + 1, 2 * length)]
    misses = [(model.simulate(u[part], y[part][:known]) - y[part])[known:] for part in parts]
    return float(np.sqrt(np.mean(np.square(misses))))


def judge(seed: int, tests: tuple[str, ...] = TESTS) -> TrueLoop:
    log, start = random_log(seed, tests), time.process_time()
    experiment = Recordings(1.0, ["y", "u"], ["", ""], signals.resolution(log.y))
    experiment.runs = [np.array([log.y, log.u])]
    experiment.setpoints = [] if log.setpoint is None else [log.setpoint]
    try:
        project = design(experiment, actuator=(0.0, 100.0), safe=log.rig.idle)
    except Error:
        return TrueLoop(log, time.process_time() - start)
    seconds = time.process_time() - start
    rig, loop = log.rig, project.loop
    both = [Controller(loop, learn=learn) for learn in (True, False)]
    ours, plain = (steps_on(project, rig, one.step, round(loop.period)) for one in both)
    ms, later = true_peak(loop, rig), true_peak(retuned(project), rig)
    fresh = fresh_error(project.model, log, seed)
    shares = ours[0] / plain[0], ours[1] - plain[1]
    owners = log.owners and ours[0] / steps_on(project, rig, owners_pi(log.owners, rig.idle), 1)[0]
    return TrueLoop(log, seconds, project, ms, *shares, both[0].fault, fresh, later, owners)


def _row(name: str, verdicts: Iterable[TrueLoop]) -> list[Cell]:
    every = list(verdicts)
    kept = [one for one in every if one.project]
    peaks, errors = (
        [one.ms for one in kept] or [math.nan],
        [one.error for one in kept] or [math.nan],
    )
    return [
        *(name, len(every), len(every) - len(kept), sum(ms > LIMIT for ms in peaks)),
        *(
            float(np.median(peaks)),
            max(peaks),
            max((one.retuned_ms for one in kept), default=math.nan),
        ),
        *(float(np.median(errors)), max(errors)),
        max((one.over_owners for one in kept if one.over_owners), default=None),
        sum(one.fault is not None for one in kept),
        max((one.seconds for one in every), default=math.nan),
    ]


def _stated_row(name: str, verdicts: Iterable[TrueLoop]) -> list[Cell]:
    kept = [(one.fresh, one.project.model) for one in verdicts if one.project]
    row: list[Cell] = [name]
    for bounded in (True, False):
        said = [(fresh, model) for fresh, model in kept if model.bounded == bounded]
        factors = [max(fresh / model.error, model.error / fresh) for fresh, model in said]
        row += [len(factors), sum(factor <= 2 for factor in factors), max(factors, default=None)]
    ranges = [(*model.error_range, fresh) for fresh, model in said]
    widths = [high / low for low, high, _ in ranges]
    inside = sum(low <= fresh <= high for low, high, fresh in ranges)
    return [*row, inside, float(np.median(widths)) if widths else None]


def tables(quick: bool, progress: Progress) -> list[Table]:
    cases, verdicts = CASES[: 8 if quick else None], []
    for case in cases:
        verdicts.append(judge(*case))
        progress(len(verdicts) / len(cases))
    groups = {test: [one for one in verdicts if one.log.test == test] for test in TESTS + RARER}
    groups = {name: group for name, group in groups.items() if group} | {"all": verdicts}
    header = ["Log", "Rigs", "Refused", f"Ms over {LIMIT}", "Median Ms", "Worst Ms"]
    header += ["After tune", "Median error", "Worst error", "Worst over the owner's PI"]
    header += ["Tripped", "Most CPU s"]
    title = "Fitted loops on the true rigs. Errors are on steps, over the PID's alone"
    within = ["Within a factor of 2", "Worst factor"]
    return [
        Table(title, header, [_row(*group) for group in groups.items()]),
        Table(
            "The stated error, beside that on a second log",
            ["Log", "Stated", *within, "Not bounded", *within, "In range", "Median high/low"],
            [_stated_row(*group) for group in groups.items()],
        ),
    ]
