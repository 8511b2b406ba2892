"""The `[model]` of any simulated plant, fitted to an experiment on it."""

import math
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

from trimtab.errors import Error
from trimtab.fitting import Model, fit, settings
from trimtab.fitting.planning import planning
from trimtab.loop import AssistLoop, scaling
from trimtab.loop.rows import Row
from trimtab.plants import resolve, settings_of
from trimtab.plants.fitted import FittedPlant
from trimtab.plants.linear import linearise
from trimtab.plants.plant import Process
from trimtab.plants.trim import Trimmer

TARGETS = (0.55, 0.8, 0.7, 0.2, 0.3, 0.92, 0.45, 0.08, 0.6, 0.5)  # of the range of setpoints
MOST_TICKS = 3000  # for each of them
ROUGH = 0.5  # of the output's spread: a model with more error is not planned by


def _experiment(
    loop: AssistLoop, process: Process, noise: float, unstable: bool
) -> tuple[Row, Row, Row, dict[str, Row]]:
    """The setpoint, command, reading and measured inputs, as the loop's PID follows steps.

    Unless the plant is unstable the PID sees no noise, so that the log is as good as one taken in
    open loop.
    """
    pid, h, (least, most) = scaling.pid_of(loop), loop.period, loop.actuator.bounds
    low, high = loop.scenario.range or loop.sensor.range
    if not (rest := Trimmer(process, loop).rest((low + high) / 2)):
        raise Error("No command holds the plant in the middle of its range.")
    x, total = rest[0], float(rest[1][0])
    names, rng = list(process.plant.parameters), np.random.default_rng(0)
    driven = [one for one in loop.inputs if one.name in names and not one.is_phase]
    late = settings_of(loop).delay
    ticks = (loop if late is None else loop.replace(delay=late)).delay_ticks
    pipe, rows = deque([total] * (ticks - 1)), []
    y = aim = (low + high) / 2
    smooth, quick = 0.0, math.ceil(1 / scaling.crossover(loop))
    for part in TARGETS:
        target, left = low + part * (high - low), min(40 * quick, MOST_TICKS)
        for tick in range(MOST_TICKS):
            for one in driven:
                if rng.random() < 0.08 / quick:
                    process.parameters[names.index(one.name)] = rng.uniform(*one.range)
            aim += (target - aim) / (4 * quick if unstable else 1)
            reading = y + noise * rng.normal()
            error = aim - (reading if unstable else y)
            change = (error - smooth) * h / (h + pid.filter)
            smooth += change
            wanted = total + pid.kp * smooth + pid.kd * change / h
            u = min(max(wanted, least), most)
            total += pid.ki * h * error * (u == wanted)
            rows.append(
                [aim, u, reading, *(process.parameters[names.index(one.name)] for one in driven)]
            )
            pipe.append(u)
            y = float(process.call(x, np.array([pipe.popleft()]))[0])
            if not abs(y - aim) < 3 * (high - low):
                raise Error("The plant ran away from its PID.")
            if (left := left - (u == wanted or tick > 100 * quick)) <= 0:
                break
    aims, commands, outputs, *extras = np.transpose(rows)
    return aims, commands, outputs, dict(zip((one.name for one in driven), extras, strict=True))


def _fitted(
    loop: AssistLoop, u: Row, y: Row, extras: dict[str, Row], setpoints: list[Row | None]
) -> Model:
    """The first fit, as an open or a closed loop, that has the PID's sign."""
    for setpoint in setpoints:
        with suppress(Error):
            model = fit(
                u,
                y,
                loop.period,
                inputs=extras,
                setpoint=setpoint,
                open_loop=setpoint is None,
                kind="physical",
            )
            if model.physical.sign * scaling.pid_of(loop).kp > 0:
                return model
    raise Error("No physical model fits the experiment.")


def identify(loop: AssistLoop) -> tuple[dict[str, Any], str]:
    """The table, for the loop's own delay and PID, and a description of the model."""
    plant, sensor = resolve(loop), settings_of(loop)
    noise = math.hypot(*sensor.noise[:1], *(count / 12**0.5 for count in sensor.resolution[:1]))
    file = plant.file if isinstance(plant, FittedPlant) and not plant.settings else None
    if file and set(file.inputs) <= {one.name for one in loop.inputs}:
        models, inputs, rough = [file.tanks or file.model, *file.rivals], file.inputs, False
        description = file.description
    else:
        unstable = bool(linearise(loop).unstable.any())
        aims, u, y, extras = _experiment(
            loop, plant.start(loop), max(noise, 4e-4 * loop.sensor.half), unstable
        )
        extras = {name: values for name, values in extras.items() if np.ptp(values)}
        model = _fitted(loop, u, y, extras, [aims] if unstable else [None, aims])
        models, inputs, description = [model.physical], model.usual, model.description
        rough = model.accuracy.measured > ROUGH * model.output.scale
    table = settings.model_table(loop, models[0], inputs, noise)
    return table | ({"plan": False} if rough else planning(loop, models, inputs)), description
