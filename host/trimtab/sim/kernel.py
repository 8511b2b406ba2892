"""The closed loop itself. One source runs compiled, or as plain Python if any part must."""

import ctypes
import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.loop.rows import Row
from trimtab.plants.plant import Step

Tick = Callable[[int, int, int], None]
NativeTick = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)

# Columns of Parts.sensors, which has a row for each measured signal.
RESOLUTION, STUCK, READING, TRUTH = range(4)
# Columns of Parts.actuators, which has a row for each command.
LOW, HIGH, LSB, SAFE, GAIN, SLACK, POSITION, DELAY = range(8)


class Parts(NamedTuple):
    """The sensors, the actuators and the plant's buffers."""

    sensors: Row
    actuators: Row
    sources: NDArray[np.int64]  # what each sensor sees: y[i], or column -1 - i of the series
    queue: Row  # commands on their way to the plant
    ticks: NDArray[np.int64]  # [the ticks so far]
    x: Row
    u: Row
    parameters: Row
    y: Row


def sense(sensors: Row, i: int, truth: float, noise: float) -> float:
    """What sensor `i` reads."""
    sensors[i, TRUTH] = truth
    if not sensors[i, STUCK]:
        reading, count = truth + noise, sensors[i, RESOLUTION]
        sensors[i, READING] = np.rint(reading / count) * count if count else reading
    return float(sensors[i, READING])


def actuate(actuators: Row, i: int, command: float) -> float:
    """What actuator `i` delivers."""
    safe, lsb, slack = actuators[i, SAFE], actuators[i, LSB], actuators[i, SLACK]
    effort = safe + np.rint((command - safe) / lsb) * lsb
    effort = min(max(effort, actuators[i, LOW]), actuators[i, HIGH])
    actuators[i, POSITION] = min(max(actuators[i, POSITION], effort - slack), effort + slack)
    return float(safe + actuators[i, GAIN] * (actuators[i, POSITION] - safe))


class Block(NamedTuple):
    """A row for each of some consecutive ticks."""

    given: Row  # to the target, as in trimtab.loop.rows; the loop fills in the readings
    result: Row  # from the target
    truth: Row  # the measured signals, before the sensors
    noise: Row
    series: Row  # the plant's parameters, the load on the first command, then other inputs
    spent: Row  # the plant's last output after the tick, which may be its own cost


class Drawn(NamedTuple):
    """How each of some episodes starts, and its `Block.noise` and `Block.series`."""

    x: Row
    y: Row
    noise: Row
    series: Row


def advance(
    tick: Tick,
    step: Step,
    addresses: tuple[int, int, int, int, int, int, int],
    parts: Parts,
    block: Block,
    row_in: Row,
    row_out: Row,
    columns: NDArray[np.int64],
    commands: NDArray[np.int64],
    dt: float,
) -> bool:
    """Run a block of ticks. False if the plant stopped early; `parts.ticks` tells where."""
    context, at_in, at_out, at_x, at_u, at_parameters, at_y = addresses
    sensors, actuators, sources, queue, ticks, _, u, parameters, y = parts
    given, result, truth, noise, series, spent = block
    slot = ticks[0] % len(queue)
    for k in range(len(given)):
        for i in range(len(row_in)):  # before the readings, which a copy would have to wait for
            row_in[i] = given[k, i]
        for i in range(len(sources)):
            truth[k, i] = y[sources[i]] if sources[i] >= 0 else series[k, -1 - sources[i]]
            given[k, columns[i]] = row_in[columns[i]] = sense(sensors, i, truth[k, i], noise[k, i])
        tick(context, at_in, at_out)
        for i in range(len(u)):
            queue[slot, i] = actuate(actuators, i, row_out[commands[i]])
            u[i] = queue[slot + 1 - int(actuators[i, DELAY]), i]  # below 0 counts from the end
        slot = slot + 1 if slot + 1 < len(queue) else 0
        for i in range(len(parameters)):
            parameters[i] = series[k, i]
        u[0] += series[k, len(parameters)]
        for i in range(len(row_out)):
            result[k, i] = row_out[i]
        ticks[0] += 1
        going = step(at_x, at_u, at_parameters, at_y, dt)
        spent[k] = y[-1]
        if not going or not math.isfinite(y[0]):
            return False
    return True


def advance_each(
    tick: Tick,
    step: Step,
    addresses: tuple[int, int, int, int, int, int, int],
    parts: Parts,
    rest: tuple[Row, Row, NDArray[np.int64], NDArray[np.int64], float],
    drawn: Drawn,
    chosen: NDArray[np.int64],
    memory: NDArray[np.uint8],
    out: tuple[Row, Row, Row, Row, NDArray[np.int64], NDArray[np.bool_]],
) -> None:
    """`advance` through the chosen episodes, each from its start and with `memory` as it is now."""
    given, result, truth, spent, lengths, failed = out
    fresh = memory.copy()
    for n, episode in enumerate(chosen):
        _copy(fresh, memory)
        _copy(drawn.x[episode], parts.x)
        _copy(drawn.y[episode], parts.y)
        for i in range(len(parts.u)):
            parts.queue[:, i] = parts.actuators[i, POSITION] = parts.actuators[i, SAFE]
        parts.ticks[0] = 0
        noise, series = drawn.noise[episode], drawn.series[episode]
        block = Block(given[n], result[n], truth[n], noise, series, spent[n])
        failed[n] = not advance(tick, step, addresses, parts, block, *rest)
        lengths[n] = parts.ticks[0]


def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Numba takes seconds to compile an assignment between slices."""
    for i in range(len(source)):
        target[i] = source[i]


@cache
def _admit_helpers() -> None:
    from numba.extending import register_jitable

    for helper in (sense, actuate):
        register_jitable(inline="always", error_model="numpy")(helper)
    for other in (advance, _copy):
        register_jitable(error_model="numpy")(other)


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`advance` or `advance_each` as machine code."""
    import numba

    _admit_helpers()
    native: Callable[..., Any] = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    return native
