"""Heaters whose sensors fail, or whose work is hard, in a compiled closed loop."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from trimtab.core.controller import Controller
from trimtab.loop import FORMAT, AssistLoop, from_dict, rows
from trimtab.loop.rows import Row
from trimtab.plants import resolve
from trimtab.plants.examples import example
from trimtab.plants.plant import Plant, Step
from trimtab.sim import kernel

ROOM = 22.0  # °C
CUT_BACK = 4  # of the status
FAILURES = (
    *("falls out", "falls out, feels a tenth", "freezes", "tops out", "shorts"),
    *("tops out at the setpoint", "sticks at the setpoint"),
)
SOUND, OUT, TENTH, FROZEN, TOPPED, SHORTED, GRAZING, STUCK = range(-1, len(FAILURES))


@dataclass(frozen=True)
class Heater:
    loop: AssistLoop
    plant: Plant
    inner: int  # the state that is the true temperature
    setpoint: float
    warm_up: float  # seconds to reach the setpoint, roughly
    load: str  # the plant's parameter,
    usual: tuple[float, float]  # its size and seconds in ordinary work,
    heavy: tuple[float, float]  # and in the hardest


def vessel(
    x: Row,
    u: float,
    dt: float,
    mass: float = 1.0,
    power: float = 1.0,
    draught: float = 0.0,
    reach: float = 100.0,
    time: float = 600.0,
    element: float = 10.0,
    lag: float = 5.0,
    off: float = 0.0,
) -> float:
    """An element, a body and a sensor in a row. Full power would raise the body by `reach`."""
    x[0] += (power * reach * abs(u - off) / 100 - x[0]) * -math.expm1(-dt / element)
    x[1] += dt * (x[0] - (1 + draught) * (x[1] - ROOM)) / (time * mass)
    x[2] += (x[1] - x[2]) * -math.expm1(-dt / lag)
    return float(x[2])


def made(
    setpoint: float,
    span: tuple[float, float],
    period: float,
    sensor: tuple[float, float],
    delay: float = 0.0,
    **shape: float,
) -> Heater:
    """A `vessel` with its exact model, and Skogestad's PI. `sensor` is its noise and count."""
    reach, time, off = shape["reach"], shape["time"], shape.get("off", 0.0)
    per_degree = (-100 if off else 100) / reach
    late = delay + period + shape["element"] + shape["lag"]
    kp = per_degree * time / (2 * late)
    model = {
        "about": ROOM,
        "hold": [off, per_degree],
        "drag": [per_degree * (time + shape["element"])],
        "inertia": [per_degree * time * shape["element"]],
        "lag": shape["lag"],
        "noise": math.hypot(sensor[0], sensor[1] / math.sqrt(12)),
    }
    values = {
        **{"format": FORMAT, "period": period, "delay": delay + period, "model": model},
        "sensor": {"range": span},
        "actuator": {"range": (0, 100), "safe": off},
        "pid": {"kp": kp, "ki": kp / min(time, 8 * late), "crossover": 1 / (2 * late)},
        "plant": {"model": "heater", "noise": sensor[0], "resolution": sensor[1]},
    }
    warm_up = -time * math.log(1 - (setpoint - ROOM) / reach) + 4 * late
    plant = Plant("vessel", vessel, (0.0, ROOM, ROOM), shape)
    loop = from_dict(values).assisted()
    return Heater(loop, plant, 1, setpoint, warm_up, "draught", (0.3, 600), (4, 120))


@cache
def heaters() -> dict[str, Heater]:
    def built_in(name: str, *facts: Any) -> Heater:
        loop = example(name).assisted()
        return Heater(loop, resolve(loop), *facts)

    # fmt: off
    return {
        "hot end": built_in("hotend", 1, 190, 110, "fan", (1, 100), (8, 120)),
        "boiler": built_in("boiler", 1, 95, 90, "flow", (2, 30), (6, 30)),
        "oven": built_in("oven", 1, 150, 170, "door", (0.05, 300), (1, 120)),
        "bed": made(60, (20, 110), 0.5, (0.05, 0.1), reach=110, time=400, element=6, lag=8),
        "kiln": made(900, (20, 1200), 5, (0.2, 0.25), reach=1500, time=6000, element=40, lag=20),
        "incubator": made(
            37.5, (35, 40), 1, (0.02, 0.0625), reach=35, time=900, element=20, lag=15
        ),
        "water bath": made(
            57, (40, 90), 1, (0, 0.0625), reach=250, time=9000, element=12, lag=6, off=100
        ),
        "pipe": made(70, (20, 100), 1, (0.3, 0.5), delay=40, reach=110, time=200, element=5, lag=5),
    }
    # fmt: on


def drawn(draw: random.Random) -> Heater:
    """A `vessel` of any size, speed and sensor, that needs a fifth to three fifths of its power."""

    def spread(low: float, high: float) -> float:
        return math.exp(draw.uniform(math.log(low), math.log(high)))

    rise, time = spread(15, 600), spread(150, 6000)
    element, lag = time * spread(0.004, 0.04), time * spread(0.003, 0.04)
    period = float(f"{min(max((element + lag) / 20, 0.25), 5):.1g}")
    return made(
        ROOM + rise,
        (20, ROOM + rise * draw.uniform(1.1, 2)),
        period,
        (rise * spread(1e-4, 4e-3) * (draw.random() < 0.8), rise * spread(2e-4, 8e-3)),
        delay=period * round(time * spread(0.002, 0.1) / period) * (draw.random() < 0.4),
        reach=rise * spread(1.7, 5),
        time=time,
        element=element,
        lag=lag,
    )


class Failure(NamedTuple):
    kind: int = SOUND
    at: float = 0.0  # seconds
    lag: float = 30.0  # of a loose sensor
    top: float = 0.0  # where one tops out or sticks, before its noise


@dataclass(frozen=True)
class Duty:
    """`setpoints` and `loads` are functions of the time in seconds."""

    seconds: float
    setpoints: Callable[[Row], Row | float]
    loads: Callable[[Row], Row | float] = np.zeros_like
    failure: Failure = field(default_factory=Failure)
    changes: dict[str, float] = field(default_factory=dict)  # to the plant's parameters
    room: float = 0.0  # how much warmer it is than in the log
    seed: int = 0
    stop: float = math.inf  # when something else cuts the power for good
    telltale: float = math.inf  # or it does so once the sensor is wrong by this much


class Outcome(NamedTuple):
    setpoints: Row
    readings: Row
    truths: Row
    cuts: Row  # 1 where the command was cut back
    fault: str | None
    latched: float  # seconds; infinite if it never did


def hand_written(loop: AssistLoop, crossover: float = 1.0) -> AssistLoop:
    """Only ranges and gains, with a crossover that is off by a factor."""
    assert loop.pid
    assert loop.pid.crossover
    values = loop.model_dump(exclude_unset=True, exclude={"model", "move_time"})
    values["sensor"].pop("limits", None)
    values["pid"]["crossover"] = loop.pid.crossover * crossover
    return from_dict(values).assisted()


def plain(loop: AssistLoop) -> AssistLoop:
    """The PID with nothing watching it."""
    return loop.replace(net={"mode": "off"}, supervisor={"enabled": False})


def play(heater: Heater, loop: AssistLoop, job: Duty) -> Outcome:
    """From cold. After a latch the run goes on only until the heat has spread."""
    plant = replace(heater.plant, settings={**heater.plant.settings, **job.changes})
    process, controller = plant.start(loop), Controller(loop)
    step, sensor = process.compile(), heater.loop.plant
    assert step
    assert sensor
    assert controller.native
    times = np.arange(0, job.seconds, loop.period)
    given = np.zeros((3, len(times)))
    given[0], given[1] = job.setpoints(times), job.loads(times)
    given[2] = np.random.default_rng(job.seed).standard_normal(len(times)) * sensor.noise[0]
    out, (row_in, row_out) = np.zeros_like(given), rows.blank(loop)
    buffers = row_in, row_out, process.x, process.u, process.parameters, process.y
    ticks, latched = kernel.compiled(_play)(
        kernel.NativeTick(controller.native[0]),
        step,
        (controller.native[1], *(buffer.ctypes.data for buffer in buffers)),
        buffers,
        (heater.inner, list(plant.parameters).index(heater.load)),
        (loop.period, sensor.resolution[0], float(job.room), float(job.stop), loop.actuator.safe),
        (job.failure.kind, *map(float, job.failure[1:]), job.telltale),
        np.full(loop.delay_ticks, loop.actuator.safe),
        given,
        out,
    )
    readings, truths, cuts = out[:, :ticks]
    return Outcome(given[0, :ticks], readings, truths, cuts, controller.fault, latched)


def _play(
    tick: kernel.Tick,
    step: Step,
    addresses: tuple[int, ...],
    buffers: tuple[Row, ...],
    places: tuple[int, int],
    numbers: tuple[float, ...],
    failure: tuple[int, float, float, float, float],
    queue: Row,
    given: Row,
    out: Row,
) -> tuple[int, float]:
    context, at_in, at_out, at_x, at_u, at_parameters, at_y = addresses
    row_in, row_out, x, u, parameters, y = buffers
    dt, count, room, stop, safe = numbers
    kind, at, lag, top, telltale = failure
    felt, reading, latched = y[0] + room, y[0] + room, math.inf
    stuck = False
    for k in range(given.shape[1]):
        truth, failed = x[places[0]] + room, kind if k * dt >= at else SOUND
        if failed in (OUT, TENTH):
            air = ROOM + room
            felt += (air + (failed == TENTH) * (truth - air) / 10 - felt) * -math.expm1(-dt / lag)
        else:
            topped = failed in (TOPPED, GRAZING, STUCK) and y[0] + room >= top
            stuck = failed == STUCK and (stuck or topped)
            felt = top if topped or stuck else y[0] + room
        if failed != FROZEN:
            reading = np.rint((felt + given[2, k]) / count) * count if count else felt + given[2, k]
        row_in[rows.SETPOINT] = given[0, k]
        row_in[rows.MEASUREMENT] = 0.0 if failed == SHORTED else reading
        tick(context, at_in, at_out)
        out[0, k], out[1, k] = row_in[rows.MEASUREMENT], truth
        out[2, k] = int(row_out[rows.STATUS]) & CUT_BACK > 0
        wrong = abs((out[0, k] if failed in (FROZEN, SHORTED) else felt) - y[0] - room)
        if row_out[rows.FAULT] > 1 or k * dt >= stop or wrong > telltale:
            latched = min(latched, k * dt)
        if k * dt > latched + 180:
            return k, latched
        queue[k % len(queue)] = safe if k * dt >= latched else row_out[rows.COMMANDS]
        u[0], parameters[places[1]] = queue[(k + 1) % len(queue)], given[1, k]
        step(at_x, at_u, at_parameters, at_y, dt)
        if not y[0] < 1e4:
            return k, latched
    return given.shape[1], latched
