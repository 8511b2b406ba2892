"""The jobs of a plant that has no log. Each takes a loop and a seed, and gives figures.

A figure is the controller's RMS error over the plain PID's, unless its name says more.

Smooth moves go to random targets, and come with their rate and acceleration. A load is 15% of half
the actuator's range, and is scored on 30 stretches after 200. An idle input measures something that
has no effect. Each upset comes after 200 moves: the plant's first parameter doubles, or rises by a
fifth, and goes back; the limits are cut to the middle 90% of the usual commands; the actuator has
half its effort, or 85% if it works one way only; or the loop rests for a million ticks.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from trimtab.errors import Error
from trimtab.loop import AssistLoop, scaling
from trimtab.plants import resolve
from trimtab.runs.presets import LOAD
from trimtab.sim import baselines
from trimtab.sim.closed_loop import Trial, play, script_for
from trimtab.sim.metrics import measure, window_ratios

LEARN, SCORE, AFTER = 200, 30, 60  # moves: to learn from, to score, and to watch after an upset
DOUBLED = ("emps", "lugre", "arm", "wing", "duffing")  # other plants change by a fifth

EARLY, SOON, LATE = "Moves 4 to 5", "Moves 31 to 36", "Moves 201 to 230"
OVER_MODEL, OVER_FLOAT = "The same over the model alone", "The same over floating point"
SUMMED, WORST, UNWATCHED = "Steps, summed error", "Worst of those", "The same with no supervisor"

Figures = dict[str, float]


def _play(seed: int, net: Trial, **others: Trial) -> dict[str, Trial]:
    traces = {"net": net} | others
    if stopped := play(traces, script_for(net.rig, seed)):
        raise stopped
    return traces


def _pair(loop: AssistLoop, seed: int, **scenario: Any) -> tuple[Trial, Trial]:
    loop = loop.replace(scenario={"learn": LEARN, "score": SCORE} | scenario)
    net, pid = baselines.fixed(loop, seed, keep=1), baselines.plain_pid(loop, seed, keep=1)
    _play(seed, net, pid=pid)
    return net, pid


def _ratio(loop: AssistLoop, seed: int, **scenario: Any) -> float:
    net, pid = _pair(loop, seed, **scenario)
    return net.rms() / pid.rms()


def _early(net: Trial, pid: Trial) -> Figures:
    return {EARLY: net.rms(3, 5) / pid.rms(3, 5), SOON: net.rms(30, 36) / pid.rms(30, 36)}


def early_moves(loop: AssistLoop, seed: int) -> Figures:
    """The first two figures of `moves`, for a fraction of its work."""
    return _early(*_pair(loop, seed, kind="moves", learn=35, score=1))


def moves(loop: AssistLoop, seed: int) -> Figures:
    """Smooth moves, from power-on."""
    loop = loop.replace(scenario={"kind": "moves", "learn": LEARN, "score": SCORE})
    net, pid, model, twin = _play(
        seed,
        baselines.fixed(loop, seed, keep=1),
        pid=baselines.plain_pid(loop, seed, keep=1),
        model=baselines.model_alone(loop, seed, keep=1),
        twin=baselines.floating(loop, seed, keep=1),
    ).values()
    return _early(net, pid) | {
        LATE: net.rms() / pid.rms(),
        OVER_MODEL: net.rms() / model.rms(),
        OVER_FLOAT: net.rms() / twin.rms(),
    }


def over_model(loop: AssistLoop, seed: int) -> float:
    """The error on smooth moves with the net, over that of the model alone."""
    loop = loop.replace(scenario={"kind": "moves", "learn": LEARN, "score": SCORE})
    net, model = baselines.fixed(loop, seed, keep=1), baselines.model_alone(loop, seed, keep=1)
    _play(seed, net, model=model)
    return net.rms() / model.rms()


def loads(loop: AssistLoop, seed: int) -> Figures:
    """One setpoint is held against a random load."""
    size = LOAD * loop.actuator.half
    load, other = ({"name": name, "size": size} for name in ("load", "other"))

    def measuring(name: str) -> AssistLoop:
        return loop.replace(inputs=[{"name": name, "range": (-size, size)}])

    return {
        "A measured load": _ratio(measuring("load"), seed, kind="hold", drives=[load]),
        "An unmeasured load": _ratio(loop, seed, kind="hold", drives=[load]),
        "The same, with an idle input": _ratio(
            measuring("other"), seed, kind="hold", drives=[load, other]
        ),
    }


def periodic(loop: AssistLoop, seed: int) -> Figures:
    """A load of three harmonics whose angle is measured. The lowest is at a share of crossover."""
    angled = loop.replace(inputs=[{"name": "angle", "range": (0, 1), "kind": "phase"}])
    load = {"kind": "periodic", "phase": "angle", "harmonics": (0.6, 0.25, 0.15)}
    figures = {}
    for share in (0.1, 0.33, 1.0):
        period = 2 * math.pi / (share * (scaling.pid_of(loop).crossover or 0.0))
        drive = load | {"size": LOAD * loop.actuator.half, "time": period}
        figures[f"A periodic load, {share:g}"] = _ratio(angled, seed, kind="hold", drives=[drive])
    return figures


def steps(loop: AssistLoop, seed: int) -> Figures:
    """Bare steps from power-on: the sum of the error's size, and the mean settling time."""
    loop = loop.replace(scenario={"kind": "steps", "learn": 0, "score": SCORE})
    net, pid = baselines.fixed(loop, seed), baselines.plain_pid(loop, seed)
    _play(seed, net, pid=pid)
    return {
        SUMMED: float(np.abs(net.error).sum() / np.abs(pid.error).sum()),
        "Steps, settling time": measure(net).settling_time / measure(pid).settling_time,
    }


def upsets(loop: AssistLoop, seed: int) -> dict[str, list[dict[str, Any]]]:
    """The events of each way to upset a loop that has learned."""
    plant = resolve(loop)
    name, value = next(iter(plant.parameters.items()))
    usual = baselines.plain_pid(loop.replace(scenario={"learn": 0, "score": SCORE}), seed)
    commands = _play(seed, usual)["net"].command
    one_sided = loop.actuator.safe in loop.actuator.range  # it has less to spare
    return {
        "plant changed": [
            {"move": LEARN, "plant": {name: value * (2 if plant.name in DOUBLED else 1.2)}},
            {"move": LEARN + AFTER // 2, "plant": {name: value}},
        ],
        "limits cut": [
            {"move": LEARN, "limits": np.quantile(commands, [0.05, 0.95]).tolist()},
            {"move": LEARN + 20, "limits": loop.actuator.range},
        ],
        "weak actuator": [{"move": LEARN, "fault": "weak", "size": 0.85 if one_sided else 0.5}],
        "long rest": [{"move": LEARN, "idle": 1e6 * loop.period}],
    }


def harm(loop: AssistLoop, seed: int) -> Figures:
    """The worst ten moves in a row: from power-on, and from just before each upset."""
    figures: Figures = {}
    unwatched = []
    for name, events in upsets(loop, seed).items():
        net, pid = _pair(loop, seed, score=AFTER, events=events)
        windows = window_ratios(net, pid)
        figures.setdefault("Worst ten, from power-on", float(windows[: LEARN - 10].max()))
        figures[f"Worst ten, {name}"] = float(windows[LEARN - 10 :].max())
        if windows.max() > 1:  # the supervisor may have tripped, or cut the command back
            alone = loop.replace(supervisor={"enabled": False})
            windows = window_ratios(*_pair(alone, seed, score=AFTER, events=events))
        unwatched.append(float(windows.max()))
    return figures | {WORST: max(figures.values()), UNWATCHED: max(unwatched)}


def endurance(loop: AssistLoop, seed: int, ticks: float = 2e7) -> Figures:
    """The worst ten moves after learning, and the last tenth of the run against the second."""
    quick, slow = loop.scenario.move_times or (loop.move_time, loop.move_time)
    count = math.ceil(ticks / (0.74 * (quick + slow) / loop.period))
    if count < 10 * LEARN:
        raise Error(f"{ticks:g} ticks are too few moves to show drift. Ask for more.")
    net, pid = _pair(loop, seed, score=count - LEARN)
    tenth = count // 10
    early, late = (net.rms(a, a + tenth) / pid.rms(a, a + tenth) for a in (tenth, count - tenth))
    worst = float(window_ratios(net, pid)[LEARN:].max())
    return {"Worst ten moves": worst, "The last tenth over the second": late / early}


JOBS: dict[str, Callable[[AssistLoop, int], Figures]] = {
    job.__name__: job for job in (moves, steps, loads, periodic, harm, endurance)
}
