"""The net's first weights: learned on the simulated plant, and kept only if they help on others.

A first run of five smooth moves and five steps is tried with them and without, on that plant and on
ones whose parameters are SPREAD off. They must on average take a tenth off the error or the
settling time, and on no plant add a tenth to either. A heater's model seldom leaves that much.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.errors import Error
from trimtab.loop import AssistLoop
from trimtab.loop.rows import Row
from trimtab.loop.simulation import ScenarioSettings
from trimtab.loop.weights import LoopWeights, save
from trimtab.plants import resolve
from trimtab.plants.fitted import FittedPlant
from trimtab.sim import baselines
from trimtab.sim.closed_loop import Trial, play, script_for
from trimtab.sim.metrics import response
from trimtab.sim.script import FIRST, LEARN, move_times, sensor_noise

SPREAD = 0.2  # of each of the plant's parameters, by which the rig may differ
GAIN, HARM = 0.9, 1.1  # shares of a figure without them; five steps alone scatter by a twentieth
MOST_TICKS = 4000, 200  # of a move, on a compiled plant and on one that stays in Python


def _played(loop: AssistLoop, start: LoopWeights | None, seed: int, **scenario: Any) -> Trial:
    kept = loop.scenario.model_dump(include={"range", "move_times", "drives"})
    trial = baselines.fixed(loop.replace(scenario=ScenarioSettings(**kept | scenario)), seed)
    if start:
        trial.target.learned = start
    if stopped := play({"net": trial}, script_for(trial.rig, seed)):
        raise stopped
    return trial


def _errors(loop: AssistLoop, start: LoopWeights | None, seed: int) -> Row:
    """Of a first run: the RMS error on smooth moves, and the time that steps take to settle."""
    low, high = loop.scenario.range or loop.sensor.range
    first = {"learn": 0, "score": FIRST, "band": max((high - low) / 200, 4 * sensor_noise(loop))}
    moves, steps = (_played(loop, start, seed, kind=kind, **first) for kind in ("moves", "steps"))
    settling = sum(met.astray for move in range(FIRST) if (met := response(steps, move)))
    return (
        np.full(2, np.inf) if moves.fault or steps.fault else np.add([moves.rms(), settling], 1e-30)
    )


def _alike(loop: AssistLoop) -> Iterator[AssistLoop]:
    """The loop on its plant, and then on four whose parameters are off, both ways."""
    measured = {one.name for one in loop.inputs}
    own = {key: value for key, value in resolve(loop).parameters.items() if key not in measured}
    yield loop
    for signs in (np.ones(len(own)), (-1.0) ** np.arange(len(own))):
        for factors in (1 + SPREAD * signs, 1 - SPREAD * signs):
            yield loop.replace(plant=dict(zip(own, factors * [*own.values()], strict=True)))


def first_weights(loop: AssistLoop) -> LoopWeights | None:
    """None where the first run would be no better for them."""
    plant = resolve(loop)
    file = plant.file if isinstance(plant, FittedPlant) and not plant.net else None
    if file and not file.model.ripple:
        return None  # the plant is the model, which leaves the net nothing to learn
    try:
        idle = baselines.fixed(loop, 0)
        interpreted = not idle.rig.is_native(idle.target)
        if loop.net.mode != "learn" or move_times(loop)[1] > MOST_TICKS[interpreted] * loop.period:
            return None
        learned = _played(loop, None, 0, kind="moves", learn=LEARN, score=1).target.learned
        shares = []
        for seed, one in enumerate(_alike(loop), 1):
            with np.errstate(invalid="ignore"):
                shares.append(_errors(one, learned, seed) / _errors(one, None, seed))
            if not shares[-1].max() < HARM:
                return None
    except Error:
        return None
    return learned if np.mean(shares, axis=0).min() < GAIN else None


def primed(loop: AssistLoop, path: Path) -> AssistLoop:
    """The loop, which names first weights if any help. They are saved as `path`, beside it."""
    if loop.net.weights or not (learned := first_weights(loop)):
        return loop
    save(path, learned)
    return loop.replace(net={"weights": path.name})
