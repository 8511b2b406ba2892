"""From logs to a tuned cascade, in which one axis's command is the column of another's reading.

The inner loop is designed first. The outer is then designed on its own model, made later by the
time that the inner takes to follow a setpoint. Last, both are tuned on the whole plant.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from trimtab.core.group import GroupController
from trimtab.errors import Error
from trimtab.fitting import project, settings, stored
from trimtab.fitting.experiment import Columns, prepare
from trimtab.fitting.group import (
    CommandColumn,
    GroupProject,
    axis_loop,
    axis_names,
    joined,
    retuned,
    setpoint_of,
)
from trimtab.fitting.model import Model
from trimtab.fitting.project import Project
from trimtab.logs import Log
from trimtab.loop import AssistLoop, Group
from trimtab.loop.group import naming_axis
from trimtab.plants.fitted import CoupledFile
from trimtab.plants.physical import Physical

RESERVE = 0.7  # of the inner's quickest change: what the outer's plan may count on


def inners(log: Log, drives: Sequence[CommandColumn], readings: Sequence[str]) -> list[int | None]:
    """For each axis, the other whose reading is its command."""
    columns = [log.find(one) for one in readings]
    found = (log.find(one.column) for one in drives)
    return [columns.index(one) if one in columns else None for one in found]


def design(
    logs: Sequence[Log],
    shared: Columns,
    drives: Sequence[CommandColumn],
    readings: Sequence[str],
    setpoints: Sequence[str] = (),
    kind: str | None = None,
    own: Group | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
) -> GroupProject:
    """As `group.design`, but each command goes with the reading in its place."""
    inner, count = inners(logs[0], drives, readings), len(readings)
    names = own.names if own else axis_names(logs, readings)
    _check(inner, own)
    axes, models = dict[int, Project](), dict[int, Model]()
    for at in reversed(range(count)):
        drive, loop = drives[at], own.axes[at].loop if own else None
        columns = replace(
            shared,
            input=drive.column,
            output=readings[at],
            setpoint=setpoints[at] if setpoints else setpoint_of(logs[0], readings[at]),
            wraps=loop.sensor.range if loop and loop.sensor.wraps else None,
        )
        with naming_axis(names[at]):
            stated = project.checked(drive.range, drive.safe, loop)
            experiment = prepare(logs, columns)
            model = models[at] = project.fitted(experiment, kind or "physical", drive.before)
            if (below := inner[at]) is None:
                period = axes[count - 1].loop.period if axes else None
                axes[at] = project.around(model, experiment, *stated, loop, period)
            else:
                late, period = _behind(model, axes[below].loop), axes[below].loop.period
                stated = stated if loop else _setpoints(axes[below], *stated)
                axes[at] = project.around(late, experiment, *stated, loop, period)
        progress(0.9 * len(axes) / count)
    lone = [axes[at] for at in range(count)]
    loops = [axis_loop(one, one.operating) for one in lone]
    cascade = {names[at]: names[one] for at, one in enumerate(inner) if one is not None}
    group = joined(names, loops, lone, own).replace(cascade=cascade)
    plant = _plant([replace(axes[at], model=models[at]) for at in range(count)], inner)
    plant = plant.replace(alone=[one.physical for one in lone])
    lone = retuned(group, plant, lone)
    loops = [axis_loop(one, one.operating) for one in lone]
    loops = [
        one if at is None else _within(one, loops[at]) for one, at in zip(loops, inner, strict=True)
    ]
    GroupController(group := group.with_loops(loops))  # refuses what a chip cannot hold
    lone = [replace(lone[at], model=models[at], loop=loops[at]) for at in range(count)]
    return GroupProject(group, lone, plant, [], own)


def _check(inner: list[int | None], own: Group | None) -> None:
    led = [one for one in inner if one is not None]
    if own and inner != [*map(own.inner, range(len(inner)))]:
        raise Error(
            f"These columns are not joined as {own.path} is. Give them in the order of its axes. "
            "The --input of a cascade's outer axis is the --output of its inner."
        )
    if len(set(led)) < len(led) or any(
        one is not None and one <= at for at, one in enumerate(inner)
    ):
        raise Error(
            "A column that is both an --input and an --output makes a cascade. Give the outer axis "
            "first, like --input speed --output angle --input volts --output speed."
        )


def _behind(model: Model, inner: AssistLoop) -> Model:
    """From the inner's setpoint, in place of its reading."""
    assert inner.pid and inner.pid.crossover and inner.model
    lag = 1 / inner.pid.crossover + inner.model.lag + inner.delay_ticks * inner.period

    def later(one: Physical) -> Physical:
        return one.replace(lag=one.lag + lag)

    return replace(model, physical=later(model.physical), rivals=[*map(later, model.rivals)])


def _setpoints(
    inner: Project, stated: tuple[float, float] | None, safe: float | None
) -> tuple[tuple[float, float], float]:
    """The outer's range, and as its safe command the nearest to where the inner rests."""
    (low, high), rest = inner.loop.sensor.range, inner.operating.rest(inner.loop.actuator.safe)
    if stated and not low <= stated[0] < stated[1] <= high:
        raise Error(f"Its commands are setpoints, from {low:g} to {high:g}. Narrow its range.")
    low, high = stated or (low, high)
    if safe is None:
        safe = float(f"{rest:.4g}") if rest and abs(rest) > 0.05 * (high - low) else 0.0
    return (low, high), float(np.clip(safe, low, high))


def _within(outer: AssistLoop, inner: AssistLoop) -> AssistLoop:
    """With no more acceleration than the inner's actuator can give it."""
    assert outer.model and inner.model
    drags = abs(outer.model.drag[0] * inner.model.drag[0])
    if not drags:
        return outer
    most = min(RESERVE * inner.actuator.half / drags, outer.model.most_accel or math.inf)
    return outer.replace(model={"most_accel": float(f"{most:.3g}")})


def _plant(axes: list[Project], inner: list[int | None]) -> CoupledFile:
    """The simulator delays only what goes to an actuator, so an outer's dead time becomes a lag."""
    files = []
    for one, below in zip(axes, inner, strict=True):
        file = stored.physical_file(one.operating, one.loop.period, one.physical.level)
        if below is not None:
            file = file.replace(model=settings.on_ticks(one.model.physical, one.loop.period, 0))
        files.append(file.replace(rivals=()))
    return CoupledFile(axes=tuple(files), links=({},) * len(axes), inner=tuple(inner))
