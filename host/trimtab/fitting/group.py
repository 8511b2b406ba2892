"""From logs of several commands and readings to a tuned group and the plant that it names."""

import math
import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from trimtab import files
from trimtab.core.group import GroupController
from trimtab.errors import Error
from trimtab.fitting import crosswise, project, settings, stored
from trimtab.fitting.axis import AxisFit, Other, fit_axis
from trimtab.fitting.coupling import RECORD_NEXT, Survey
from trimtab.fitting.experiment import SETPOINT, Columns, Recordings, prepare
from trimtab.fitting.model import Model
from trimtab.fitting.operating import Operating, Span
from trimtab.fitting.planning import planning
from trimtab.fitting.project import Project
from trimtab.logs import Log
from trimtab.loop import FORMAT, AssistLoop, Group, completing, from_dict
from trimtab.loop.group import MOST_AXES, Axis, Pull, naming_axis
from trimtab.loop.messages import validated
from trimtab.plants.fitted import CoupledFile
from trimtab.plants.group_examples import group_texts
from trimtab.tune.group import tune_group

BORNE = 0.4  # of half an actuator's range: what the other axes' accelerations may take of it
UNTUNABLE = (
    "The axes act so much on each other that no PIDs suit the fitted plant, both together and "
    f"alone. {RECORD_NEXT} If this is still so, write a [plant] and use `trimtab tune`."
)


class UntunableError(Error):
    """No PIDs suit a fitted plant both with each other and alone."""


@dataclass(frozen=True)
class CommandColumn:
    """A command's column, and what the user said of it."""

    column: str
    range: Span | None = None
    safe: float | None = None
    before: float | None = None


@dataclass(frozen=True)
class GroupProject:
    group: Group
    axes: list[Project]  # each with the other axes among its model's inputs
    stored: CoupledFile
    relative_gains: list[float]  # a cascade has none
    own: Group | None = None  # the user's group, which `group` completes

    @property
    def commands(self) -> list[str]:
        """The column of each axis's own."""
        return [one.model.inputs[-1 if self.stored.crosswise else 0].name for one in self.axes]

    @property
    def pairing(self) -> str:
        if cascade := self.group.cascade:
            links = (f"{outer} gives {inner} its setpoint" for outer, inner in cascade.items())
            return f"A cascade: {'; '.join(links)}."
        pairs = (
            f"{command} controls {one.model.output.name} ({gain:.2g})"
            for one, command, gain in zip(
                self.axes, self.commands, self.relative_gains, strict=True
            )
        )
        return f"Paired by relative gain: {'; '.join(pairs)}."

    def pulls(self, name: str) -> str:
        if inner := self.group.cascade.get(name):
            return f"It is fitted to the reading of {inner}, and tuned with that loop closed."
        if self.group.cascade:
            return "It is fitted by itself."
        if self.stored.crosswise:
            return (
                "It first follows the other axis's command, so it gets slow gains and no [model]."
            )
        if not (others := self.group.cross.get(name)):
            return "The log shows no effect of another axis on it."
        return f"It is affected by {' and '.join(others)}, and its error is with that as logged."

    def save(self, path: Path, model_path: Path) -> list[Path]:
        """Gives the files written. The group goes last, so it never names one that is not there."""
        group = self.group.replace(plant={"model": model_path.name})
        if self.own:
            texts = completing.group_texts(self.own, group)
        else:
            headings = [
                f"{one.heading}\nThe other axes add to [model] under [cross] in {path.name}."
                if name in group.cross
                else one.heading
                for name, one in zip(group.names, self.axes, strict=True)
            ]
            texts = group_texts(group, path, self.pairing, headings)
        for one, text in reversed([*texts.items(), (model_path, self.stored.text())]):
            files.write(one, text)
        return [*texts, model_path]


def axis_names(logs: Sequence[Log], readings: Sequence[str]) -> list[str]:
    """From the readings' columns, as names that suit a file."""
    found = (logs[0].find(column).removesuffix(".measurement") for column in readings)
    names = ["_".join(re.findall(r"[^\W_]+", name))[:40] for name in found]
    names = [f"axis{name}" if name.isdigit() else name for name in names]
    distinct = all(names) and len({name.lower() for name in names}) == len(names)
    return names if distinct else [f"axis{number + 1}" for number in range(len(names))]


def _read(
    logs: Sequence[Log], shared: Columns, drives: Sequence[str], readings: Sequence[str], at: int
) -> Recordings:
    """For one axis: its reading and command, the extras, then each other's reading and command."""
    pairs = zip(readings, drives, strict=True)
    others = [column for index, pair in enumerate(pairs) if index != at for column in pair]
    extras = [*shared.extras, *others]
    return prepare(logs, replace(shared, input=drives[at], output=readings[at], extras=extras))


def setpoint_of(log: Log, reading: str) -> str | None:
    """The column that is headed as this reading's setpoint, such as "elbow.setpoint"."""
    words = set(re.findall(r"[^\W_]+", log.find(reading).lower())) - {"measurement"}
    named = [
        name
        for name in log
        if SETPOINT.search(name) and words <= set(re.findall(r"[^\W_]+", name.lower()))
    ]
    return named[0] if len(named) == 1 and named[0] != log.find(reading) else None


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
    """Pair the commands with the readings, fit each axis, and tune them together.

    `shared` has the columns that are not of one axis. With `own`, both lists are in its order.
    """
    count, columns = len(readings), [one.column for one in drives]
    names = own.names if own else axis_names(logs, readings)
    owns = [axis.loop for axis in own.axes] if own else [None] * count
    for name, drive, loop in zip(names, drives, owns, strict=True):
        with naming_axis(name if own else ""):
            project.checked(drive.range, drive.safe, loop)

    first = _read(logs, replace(shared, extras=()), columns, readings, 0)
    survey = Survey([run[1::2] for run in first.runs], [run[::2] for run in first.runs])
    survey.check_apart(first.names[1::2])
    order, relative_gains = survey.pairing(first.names[::2])
    if own and list(order) != sorted(order):
        at = next(index for index, one in enumerate(order) if one != index)
        raise Error(
            f"The log shows that {first.names[2 * at]} should be controlled by "
            f"{first.names[2 * order[at] + 1]}, but {own.path} pairs them otherwise. Give --input "
            "and --output in the order of its axes. If they are, swap the actuators in their files."
        )
    drives, columns = [drives[one] for one in order], [columns[one] for one in order]

    wrapping = [loop.sensor.range if loop and loop.sensor.wraps else None for loop in owns]

    def fit(at: int) -> AxisFit:
        target = setpoints[at] if setpoints else setpoint_of(logs[0], readings[at])
        mine = replace(shared, setpoint=target, wraps=wrapping[at])
        whole, start = _read(logs, mine, columns, readings, at), 2 + len(shared.extras)
        others = [
            Other(index, names[index], start + 2 * n, bool(wrapping[index]))
            for n, index in enumerate(index for index in range(count) if index != at)
        ]
        delay = survey.prompt_delay(order[at], at)
        delay = delay and delay * first.period / whole.period
        with naming_axis(names[at]):
            found = fit_axis(whole, others, delay, kind, drives[at].before)
        progress(0.8 * (at + 1) / count)
        return found

    def quickly(at: int) -> AxisFit | None:
        target = setpoints[at] if setpoints else setpoint_of(logs[0], readings[at])
        mine = replace(shared, input=columns[1 - at], output=readings[at], setpoint=target)
        whole = prepare(logs, replace(mine, extras=[*shared.extras, columns[at]]))
        with naming_axis(names[at]):
            return crosswise.fit_quickly(whole, at, kind, drives[1 - at].before)

    with suppress(UntunableError):
        found = _around(names, [*map(fit, range(count))], drives, own)
        return replace(found, relative_gains=relative_gains.tolist())
    if count == 2 and not any(wrapping) and (one := quickly(0)) and (other := quickly(1)):
        with suppress(UntunableError):
            found = _crosswise(names, [one, other], drives, own)
            return replace(found, relative_gains=relative_gains.tolist())
    raise Error(UNTUNABLE)


def check(drives: int, count: int, setpoints: int, kind: str | None, own: Group | None) -> None:
    if drives != count or count > MOST_AXES or setpoints not in (0, count):
        raise Error(
            f"Give an --input for each --output, up to {MOST_AXES}, and a --setpoint for each or "
            "for none. Give anything else that was measured with --extra."
        )
    if kind == "net":
        raise Error("A group's plant cannot be a net. Leave out --model, or choose another.")
    if own and len(own.axes) != count:
        raise Error(
            f"{own.path} has {len(own.axes)} axes. Give an --input and an --output for each."
        )


def _alone(
    names: list[str],
    fits: list[tuple[Recordings, Model]],
    drives: Sequence[CommandColumn],
    own: Group | None,
) -> list[Project]:
    """Each axis is first designed as a loop alone, with the others still."""

    def alone(at: int, period: float | None = None) -> Project:
        (experiment, model), loop = fits[at], own.axes[at].loop if own else None
        with naming_axis(names[at]):
            stated = project.checked(drives[at].range, drives[at].safe, loop)
            return project.around(model, experiment, *stated, loop, period)

    lone = [alone(at) for at in range(len(fits))]
    period = min(one.loop.period for one in lone)
    return [
        one if own or one.loop.period == period else alone(at, period)
        for at, one in enumerate(lone)
    ]


def _crosswise(
    names: list[str], fits: list[AxisFit], drives: Sequence[CommandColumn], own: Group | None
) -> GroupProject:
    """No axis's model can be inverted once the other loop is closed, so they get none.

    Nor do they see each other, since what they then learn is worse than nothing.
    """
    lone = _alone(names, [*map(crosswise.turned, fits)], drives, own)
    files = (
        stored.physical_file(
            Operating(fit.model, fit.model.usual), one.loop.period, sum(one.setpoints) / 2
        )
        for fit, one in zip(fits, lone, strict=True)
    )
    plant = CoupledFile(
        axes=tuple(file.replace(rivals=()) for file in files),
        links=tuple(fit.links for fit in fits),
        crosswise=True,
        alone=tuple(one.physical for one in lone),
    )
    group = joined(names, [axis_loop(one, one.operating) for one in lone], lone, own)
    lone = retuned(group, plant, lone)
    loops = [axis_loop(one, one.operating).replace(model=None) for one in lone]
    axes = [
        replace(one, experiment=fit.experiment, model=fit.model, loop=loop)
        for one, fit, loop in zip(lone, fits, loops, strict=True)
    ]
    return GroupProject(group.with_loops(loops).replace(coupled=False), axes, plant, [], own)


def _around(
    names: list[str], fits: list[AxisFit], drives: Sequence[CommandColumn], own: Group | None
) -> GroupProject:
    lone = _alone(names, [fit.alone() for fit in fits], drives, own)
    rests, levels = _at_rest(fits, lone)
    plant = CoupledFile(
        axes=tuple(
            stored.physical_file(rest, one.loop.period, level).replace(
                inputs=rest.inputs | one.physical.inputs, rivals=()
            )
            for rest, one, level in zip(rests, lone, levels, strict=True)
        ),
        links=tuple(fit.links for fit in fits),
        alone=tuple(one.physical for one in lone),
    )
    loops = [axis_loop(*each) for each in zip(lone, rests, strict=True)]
    group = joined(names, loops, lone, own)
    cross = {}
    for name, fit, one in zip(names, fits, lone, strict=True):
        pulls = {
            names[other]: fit.pull(other, fits[other].model.physical, one.tuning.pid.crossover or 1)
            for other in range(len(fits))
        }
        if any(pulls.values()):
            cross[name] = {other: pull for other, pull in pulls.items() if pull}
    if any(plant.links):
        lone = retuned(group, plant, lone)
        loops = [axis_loop(*each) for each in zip(lone, rests, strict=True)]
    loops = [
        _considerate(name, loop, cross, dict(zip(names, loops, strict=True)))
        for name, loop in zip(names, loops, strict=True)
    ]
    group = group.with_loops(loops).replace(**{"cross": cross} if cross or group.cross else {})
    GroupController(group)  # refuses what a chip cannot hold
    axes = [
        replace(one, experiment=fit.experiment, model=fit.model, loop=loop)
        for one, fit, loop in zip(lone, fits, loops, strict=True)
    ]
    return GroupProject(group, axes, plant, [], own)


def _at_rest(fits: list[AxisFit], lone: list[Project]) -> tuple[list[Operating], list[float]]:
    """Each axis with the others switched off, and the level at which it then starts."""
    levels, rests = [sum(one.setpoints) / 2 for one in lone], list[Operating]()
    for _ in range(200):
        rests.clear()
        for at, (fit, one) in enumerate(zip(fits, lone, strict=True)):
            inputs = dict(one.operating.inputs)
            for name, (other, part) in fit.links.items():
                inputs[name] = levels[other] if part == "level" else 0.0
            rests.append(Operating(fit.model, inputs))
            level = rests[at].rest(one.loop.actuator.safe)
            levels[at] = levels[at] if level is None else level
    return rests, levels


def axis_loop(one: Project, rest: Operating) -> AssistLoop:
    """The group has the plant and the job. Its limits allow for the other axes being off."""
    loop, values = one.loop, one.loop.model_dump(exclude_unset=True, exclude={"plant"})
    if not (one.own and "scenario" in one.own.model_fields_set):
        values["scenario"] = {"range": _shared(one.setpoints, loop.sensor.range)}
    if not one.own:
        targets = np.concatenate([[], *one.experiment.setpoints])
        cold = settings.sensor(rest, targets, loop.actuator.range, loop.actuator.safe)
        for key, ends in cold.items():
            both = (*ends, *values["sensor"][key])
            values["sensor"][key] = min(both), max(both)
    return from_dict(values, loop.path).assisted()


def _considerate(
    name: str, loop: AssistLoop, cross: dict[str, dict[str, Pull]], loops: dict[str, AssistLoop]
) -> AssistLoop:
    """With no more acceleration than the other axes can withstand, and still move themselves."""
    limits = [
        BORNE / len(pulls) * loops[other].actuator.half / abs(pulls[name].accel)
        for other, pulls in cross.items()
        if name in pulls and pulls[name].accel
    ]
    if not (limits and loop.model):
        return loop
    most = min(*limits, loop.model.most_accel or math.inf)
    return loop.replace(model={"most_accel": float(f"{most:.3g}")})


def _shared(span: Span, allowed: Span) -> Span:
    low, high = max(span[0], allowed[0]), min(span[1], allowed[1])
    return (low, high) if low < high else allowed


def joined(
    names: list[str], loops: list[AssistLoop], lone: list[Project], own: Group | None
) -> Group:
    plant: dict[str, Any] = {"model": "model.json"}
    for key in ("noise", "resolution"):
        each = [sum(getattr(one.loop.plant, key)) for one in lone]
        plant |= {key: each} if any(each) else {}
    drives = lone[0].loop.scenario.drives  # they move the measured inputs
    values = {"plant": plant, "scenario": {"kind": "job"} | ({"drives": drives} if drives else {})}
    if own:
        kept = {name: getattr(own, name) for name in own.model_fields_set - {"plant", "cross"}}
        values |= kept
    axes = [Axis(name=name, loop=loop) for name, loop in zip(names, loops, strict=True)]
    return validated(Group, values | {"format": FORMAT, "axes": axes})


def retuned(group: Group, plant: CoupledFile, lone: list[Project]) -> list[Project]:
    """With gains that suit the other loops closed, open and perfect, and every rival model."""
    # Friction has no part in a frequency response, and would only slow the search for a rest.
    smooth = [axis.replace(model={"friction": 0.0}) for axis in plant.axes]
    with tempfile.TemporaryDirectory() as folder:
        files.write(path := Path(folder, "model.json"), plant.replace(axes=smooth).text())
        try:
            tunings = tune_group(group.replace(plant={"model": str(path)}))
        except Error:
            raise UntunableError(UNTUNABLE) from None
    found = []
    for one, tuning in zip(lone, tunings, strict=True):
        loop, model = one.loop.replace(pid=tuning.pid), one.model
        table = settings.model_table(loop, model.physical, model.usual, model.noise)
        table |= planning(loop, [model.physical, *model.rivals], model.usual)
        loop = loop if loop.sensor.wraps else loop.replace(model=None).replace(model=table)
        found.append(replace(one, loop=loop, tuning=tuning))
    return found
