"""Linear models of any plant across its range, and the frequency response of a PID around them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimtab.loop import AssistLoop
from trimtab.loop.control import Pid
from trimtab.loop.rows import Row
from trimtab.plants import resolve
from trimtab.plants.fitted import FittedPlant, PhysicalFile
from trimtab.plants.physical import Physical, Response
from trimtab.plants.plant import Plant
from trimtab.plants.trim import Trimmer

LEVELS = (-0.95, -0.6, -0.2, 0.2, 0.6, 0.95)  # of half the setpoints' range
FLAT = 0.3  # the slope of an actuator's curve below which it counts as a dead band


def pid_response(
    z: Response, period: float, kp: ArrayLike, ki: ArrayLike, kd: ArrayLike, lag: ArrayLike
) -> Response:
    """The response of the core's PID. Columns of gains give rows of responses."""
    change = 1 - 1 / z
    smooth = 1 / (1 + np.multiply(lag, change) / period)
    proportional = np.add(kp, np.multiply(kd, change) / period)
    return np.asarray(smooth * proportional + np.multiply(ki, period / change))


@dataclass(frozen=True)
class Linearised:
    """The plant and its delay at several operating points, on one grid of frequencies."""

    period: float
    frequencies: Row  # rad/s, from 0 to the Nyquist frequency
    z: Response  # just outside the unit circle, so that integrators count as stable
    responses: Response  # a row for each operating point
    unstable: NDArray[np.int64]  # poles outside the circle, for each operating point
    rivals: int = 0  # the last rows are of models that a log could not rule out

    @property
    def likeliest(self) -> Response:
        return self.responses[: len(self.responses) - self.rivals]

    def doubting(self, other: "Linearised") -> "Linearised":
        """With every row of `other`, on the same grid, as a rival."""
        return replace(
            self,
            responses=np.vstack([self.responses, other.responses]),
            unstable=np.r_[self.unstable, other.unstable],
            rivals=self.rivals + len(other.responses),
        )

    def controller(self, kp: ArrayLike, ki: ArrayLike, kd: ArrayLike, lag: ArrayLike) -> Response:
        return pid_response(self.z, self.period, kp, ki, kd, lag)

    def crossover(self, pid: Pid) -> float:
        """Where the loop gain last falls through one: the median over the operating points."""
        gains = np.abs(self.likeliest * self.controller(pid.kp, pid.ki, pid.kd, pid.filter))
        last = [max(1, np.flatnonzero(gain >= 1).max(initial=0)) for gain in gains]
        return float(f"{np.median(self.frequencies[last]):.3g}")


def grid(loop: AssistLoop) -> tuple[Row, Response, Row]:
    """Frequencies, the z of each, and the levels at which a plant is linearised."""
    move = loop.move_time / loop.period
    slowest = min(0.01 / move, 0.01 / loop.delay_ticks)
    turning = np.arange(1, 160) * min(math.pi / 160, 0.25 / loop.delay_ticks)  # resolves the delay
    angles = np.unique(np.r_[0.0, np.geomspace(slowest / 100, math.pi, 300), turning])
    z = np.exp(slowest / 10 + 1j * angles)
    low, high = loop.scenario.range or loop.sensor.range
    return angles / loop.period, z, (low + high + np.array(LEVELS) * (high - low)) / 2


def _slopes(loop: AssistLoop, model: Physical, holding: Row) -> Row:
    """The steepest part of the curve near each command, or beyond a dead band that has them all."""
    bounds = loop.actuator.bounds
    commands = np.clip(model.command(holding), *bounds)[:, None]
    for reach in (0.3, 2.0):
        near = np.clip(commands + np.linspace(-reach, reach, 7) * loop.actuator.half, *bounds)
        effects = model.effect(near.ravel()).reshape(near.shape)
        slopes = np.max(np.diff(effects) / (np.diff(near) + 1e-300), axis=1)
        if slopes.max() > FLAT:
            break
    return np.asarray(slopes)


def of_models(
    loop: AssistLoop, models: Sequence[Physical], inputs: dict[str, float], gain: float = 1.0
) -> Linearised:
    """A physical model, and then its rivals, with the dead times that they state."""
    frequencies, z, levels = grid(loop)
    groups: list[list[tuple[Response, int]]] = []
    for model in models:
        rows: list[tuple[Response, int]] = []
        tried = levels[[0, 2, 3, 5]] if groups else levels
        slopes = _slopes(loop, model, model.holding(tried, inputs))
        for level, slope in zip(tried, slopes, strict=True):
            row = model.linear(level, inputs, gain * slope, z, loop.period)
            if not any(np.allclose(row[0][60:], old[60:], rtol=0.04, atol=0) for old, _ in rows):
                rows.append(row)
        groups.append(rows)
    responses, unstable = map(np.array, zip(*chain(*groups), strict=True))
    return Linearised(
        loop.period, frequencies, z, responses, unstable, len(unstable) - len(groups[0])
    )


def _later(loop: AssistLoop, file: PhysicalFile) -> float:
    """The seconds by which the loop's `delay` has been raised since the fit."""
    return (loop.delay_ticks - 1) * loop.period - file.model.dead_time


def of_file(loop: AssistLoop, file: PhysicalFile, parameters: dict[str, float]) -> Linearised:
    models = [
        one.replace(dead_time=max(one.dead_time + _later(loop, file), 0.0))
        for one in (file.model, *file.rivals)
    ]
    return of_models(loop, models, file.inputs | parameters, parameters["gain"])


def linearise(loop: AssistLoop) -> Linearised:
    """A fitted plant brings every model that its log could not rule out, its net among them."""
    plant = resolve(loop)
    if not (isinstance(plant, FittedPlant) and plant.file and plant.parameters["speed"] == 1):
        return _trimmed(loop, plant, loop.delay_ticks)
    found = of_file(loop, plant.file, plant.parameters)
    if not plant.net:
        return found
    ticks = max(round((plant.net.delay + _later(loop, plant.file)) / loop.period), 1)
    return found.doubting(_trimmed(loop, plant, ticks))


def _trimmed(loop: AssistLoop, plant: Plant, ticks: int) -> Linearised:
    trimmer, (frequencies, z, levels) = Trimmer(plant.start(loop), loop), grid(loop)
    found = [trimmer.response(one, z) for one in map(trimmer.slopes, levels) if one is not None]
    responses = np.array([response[:, 0, 0] * z**-ticks for response, _ in found])
    if not np.any(responses):
        raise trimmer.nowhere()
    return Linearised(loop.period, frequencies, z, responses, np.array([n for _, n in found]))
