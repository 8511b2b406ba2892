"""The files of fitted models, and the plants that run them.

Format 1 holds nets and general linear models. Format 2 holds one physical model, several, or a net
beside one.
"""

import json
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, StrictBool, model_validator

from trimtab import files
from trimtab.errors import Error
from trimtab.loop.cross import MOTIONS
from trimtab.loop.messages import validated
from trimtab.loop.rows import Row
from trimtab.loop.section import Count, Number, Positive, Range, Section
from trimtab.plants.physical import COEFFICIENTS, FAR_GAIN, REACH, SHARE, Physical, advance, shares
from trimtab.plants.plant import TABLES, Plant, Tabled

FORMAT = 2
SIZE_LIMIT = 4 << 20
KNOBS = ("gain", "speed")  # the parameters of every fitted plant
MOST_EXTRAS = 8
STATES = 7  # of a physical model, beside its extra inputs
POINTS = 34  # of a physical model's curve, once it is padded
_FRAME, _CURVE, _INPUTS = np.cumsum([TABLES + COEFFICIENTS, 3, 2 * POINTS]).tolist()  # in its row
PARTS = (*MOTIONS, "command")  # of one axis, which may be another's inputs

Matrix = Annotated[tuple[tuple[Number, ...], ...], Field(max_length=256)]


class Channel(Section):
    """A signal, which the equations see as (value − centre) / scale."""

    name: str
    unit: str = ""
    centre: Number
    scale: Positive
    range: Range  # what the log covered


class Driver(Channel):
    """An input. The equations see `taps` successive samples of it, the newest `delay` old."""

    delay: Annotated[Count, Field(ge=0, le=1_000_000)]
    taps: Annotated[Count, Field(ge=1, le=16)]


class Member(Section):
    """x[k] = clip(linear·z + outer·tanh(inner·z)), with z = (x[k−1], every input's taps, 1).

    Its output is x[k][0]. A linear model has no `inner` rows.
    """

    linear: Matrix
    inner: Matrix
    outer: Matrix
    bounds: Annotated[tuple[Range, ...], Field(min_length=1, max_length=16)]
    rest: tuple[Number, ...]  # the state in which a simulation starts


class ModelFile(Section):
    trimtab: Literal["model"] = "model"
    format: Count
    description: str = ""

    def text(self) -> str:
        keys = (
            f" {json.dumps(key)}: {json.dumps(value)}" for key, value in self.model_dump().items()
        )
        return "{\n" + ",\n".join(keys) + "\n}\n"


class PhysicalFile(ModelFile):
    """`rivals` are other models that the log could not rule out. A tuning has to suit them too."""

    format: Count = 2
    level: Number  # at which a simulation starts, at rest
    resting: Number  # the command about which the parameter `gain` acts
    inputs: dict[str, Number]  # each extra input's value, unless a scenario drives it
    model: Physical
    rivals: Annotated[tuple[Physical, ...], Field(max_length=32)] = ()
    tanks: Physical | None = None  # the rival that a chip is given in place of `model`

    @model_validator(mode="after")
    def _whole(self) -> Self:
        for one in (self.model, *self.rivals):
            if list(one.inputs) != list(self.inputs) or not (one.drag[0] or one.inertia[0]):
                raise ValueError("has a model that is not whole. Run `trimtab fit` again")
        return self


class CoupledFile(ModelFile):
    """For each axis, `links` says which of its inputs are which of another axis's PARTS.

    An axis that `inner` names has that one's reading as its command, and takes none of the plant's.
    """

    format: Count = 2
    axes: Annotated[tuple[PhysicalFile, ...], Field(min_length=2, max_length=6)]
    links: tuple[dict[str, tuple[Count, str]], ...]
    inner: tuple[Count | None, ...] = ()
    crosswise: StrictBool = False  # each of two axes has the other's command as its own
    alone: tuple[PhysicalFile, ...] = ()  # each axis with the others still, and its rivals

    @model_validator(mode="after")
    def _linked(self) -> Self:
        ends = [end for links in self.links for end in links.values()]
        sound = all(0 <= axis < len(self.axes) and part in PARTS for axis, part in ends)
        sound &= len(self.inner) in (0, len(self.axes)) and all(
            one is None or at < one < len(self.axes) for at, one in enumerate(self.inner)
        )
        sound &= len(self.alone) in (0, len(self.axes))
        sound &= not self.crosswise or (len(self.axes) == 2 and not self.inner)
        if not (sound and len(self.links) == len(self.axes)):
            raise ValueError("has axes that do not link up. Run `trimtab fit` again")
        return self


class FittedModel(ModelFile):
    """The output is the mean of the members'. The first input is the command.

    A net is right on average but not near the crossover, so a tuning has to suit `physical` too.
    """

    format: Count = 1
    period: Positive
    output: Channel
    inputs: Annotated[tuple[Driver, ...], Field(min_length=1, max_length=1 + MOST_EXTRAS)]
    resting: Number  # the command that holds the members at rest, in the user's units
    integrates: StrictBool
    members: Annotated[tuple[Member, ...], Field(min_length=1, max_length=32)]
    physical: PhysicalFile | None = None

    @property
    def delay(self) -> float:
        """Seconds from a command to the first reading that shows it."""
        return self.inputs[0].delay * self.period

    @model_validator(mode="after")
    def _shaped(self) -> Self:
        if self.physical and [*self.physical.inputs] != [one.name for one in self.inputs[1:]]:
            raise ValueError("has a model that is not whole. Run `trimtab fit` again")
        states, units = len(self.members[0].bounds), len(self.members[0].inner)
        width = states + sum(one.taps for one in self.inputs) + 1
        for one in self.members:
            if not (
                [len(row) for row in one.linear + one.inner] == [width] * (states + units)
                and [len(row) for row in one.outer] == [units] * states
                and len(one.linear) == len(one.bounds) == len(one.rest) == states
            ):
                raise ValueError("has matrices whose sizes do not match. Run `trimtab fit` again")
        return self


def read(path: files.PathLike) -> FittedModel | PhysicalFile | CoupledFile:
    try:
        values = json.loads(files.read_text(path, SIZE_LIMIT))
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict) or values.get("trimtab") != "model":
        raise Error(f"{path} is not a fitted model, or is damaged. Run `trimtab fit` to make one.")
    if values.get("format") not in (1, FORMAT):
        raise Error(
            f"{path} has format {values.get('format')!r}, but this trimtab reads {FORMAT}. "
            "Upgrade trimtab."
        )
    if values["format"] == 1 or "members" in values:
        return validated(FittedModel, values, str(path))
    if "axes" in values:
        return validated(CoupledFile, values, str(path))
    return validated(PhysicalFile, values, str(path))


def load(path: files.PathLike) -> Plant:
    return _plant_of(read(path).text(), str(path))


@lru_cache(maxsize=16)
def _plant_of(text: str, name: str) -> Plant:
    """One model gives one function, so that Numba compiles a group's once."""
    if "members" in json.loads(text):
        return as_plant(FittedModel.model_validate_json(text), name)
    if "axes" in json.loads(text):
        return _coupled_plant(CoupledFile.model_validate_json(text), name)
    return _physical_plant(PhysicalFile.model_validate_json(text), name)


@dataclass(frozen=True)
class FittedPlant(Plant):
    """Its parameters take their names from the log's columns."""

    nominal: dict[str, float] = field(default_factory=dict)
    sticks: bool = False
    file: PhysicalFile | None = None
    net: FittedModel | None = None  # which runs in place of the file's model
    coupled: CoupledFile | None = None

    @property
    def parameters(self) -> dict[str, float]:
        return {name: float(self.settings.get(name, value)) for name, value in self.nominal.items()}


def _tables(file: PhysicalFile) -> tuple[Row, Row, Row, Row]:
    """For `_step`. The sizes are the same for every model."""
    model = file.model
    commands = [command for command, _ in model.curve] or [0.0, 1.0]
    further = commands[-1] + (commands[-1] - commands[0]) * np.arange(1, POINTS + 1 - len(commands))
    points, inputs = np.r_[commands, further], np.zeros((MOST_EXTRAS, 4))
    for row, one in zip(inputs, model.inputs.values(), strict=False):
        row[:] = one.gain[0], sum(one.gain[1:]), one.lag, one.prompt
    frame = np.array([model.sign, model.about, model.effect(file.resting)])
    return model.coefficients, frame, np.array([points, model.effect(points)]), inputs


def _step(
    p: Row, frame: Row, curve: Row, inputs: Row, x: Row, u: float, dt: float, given: Any
) -> Any:
    """The model without its dead time, which the simulator adds. Returns the reading.

    `given` is KNOBS and then each extra input. The state is the level, its speed, the other states
    of `physical.advance` less those, and each extra input behind its lag.
    """
    sign, about, resting, commands, effects = frame[0], frame[1], frame[2], curve[0], curve[1]
    h, at = max(given[1], 1e-6) * dt, 1
    while at < len(commands) - 1 and commands[at] < u:
        at += 1
    slope = (effects[at] - effects[at - 1]) / (commands[at] - commands[at - 1])
    force = resting + given[0] * (effects[at] + slope * (u - commands[at]) - resting)
    r = x[0] - about
    near = min(max(r, -p[REACH]), p[REACH])
    for i in range(len(x) - STATES):
        x[STATES + i] += (given[2 + i] - x[STATES + i]) * h / (h + inputs[i, 2])
        acting = x[STATES + i] + inputs[i, 3] * (given[2 + i] - x[STATES + i])
        force -= acting * (inputs[i, 0] + inputs[i, 1] * near)
    state = (r, x[1], r + x[2], r + x[3], r + x[4], x[5], r + x[6])
    r, x[1], mass, reading, swing, x[5], far = advance(p, shares(p, h), state, sign * force, h)
    x[0], x[2], x[3], x[4] = about + r, mass - r, reading - r, (swing - r) * (p[SHARE] != 0)
    x[6] = (far - r) * (p[FAR_GAIN] != 0)
    return about + reading


def _at_rest(file: PhysicalFile) -> tuple[float, ...]:
    return file.level, *[0.0] * (STATES - 1), *file.inputs.values()


def physical_step(x: Row, u: float, dt: float, row: Row) -> Any:
    p, frame = row[TABLES:_FRAME], row[_FRAME:_CURVE]
    curve, inputs = row[_CURVE:_INPUTS].reshape(2, POINTS), row[_INPUTS:].reshape(MOST_EXTRAS, 4)
    return _step(p, frame, curve, inputs, x, u, dt, row)


def _physical_plant(file: PhysicalFile, name: str) -> Plant:
    state, nominal = _at_rest(file), dict.fromkeys(KNOBS, 1.0) | file.inputs
    function = Tabled.of(physical_step, len(state), *_tables(file))
    return FittedPlant(name, function, state, nominal=nominal, file=file)


def _coupled_plant(file: CoupledFile, name: str) -> Plant:
    """The state is each axis's in turn.

    An axis needs the others' motion over the same tick, so each tick is worked out several times.
    """
    nominal, sources = dict.fromkeys(KNOBS, 1.0), np.zeros((len(file.axes), MOST_EXTRAS, 2), int)
    for rows, axis, links in zip(sources, file.axes, file.links, strict=True):
        for row, (key, value) in zip(rows, axis.inputs.items(), strict=False):
            if key in links:
                row[:] = links[key][0], PARTS.index(links[key][1])
            else:
                nominal.setdefault(key, value)
                row[:] = -1, list(nominal).index(key)
    p, frames, curves, inputs = map(np.array, zip(*map(_tables, file.axes), strict=True))
    starts = np.cumsum([0, *(STATES + len(axis.inputs) for axis in file.axes)])
    parts = {part for links in file.links for _, part in links.values()}
    count, rounds, step = len(file.axes), 32 if "accel" in parts else 4, _step
    inner = np.array([-1 if one is None else one for one in file.inner or [None] * count])
    driven = int(np.sum(inner < 0))
    taken = np.array([1, 0]) if file.crosswise else np.cumsum(inner < 0) - 1  # which command

    def coupled(x: Row, u: Row, dt: float, *parameters: float) -> Any:
        before, readings = x.copy(), np.empty(count)
        given, shown = np.empty(2 + MOST_EXTRAS), np.zeros((count, 4))
        given[0], given[1], h = parameters[0], parameters[1], max(parameters[1], 1e-6) * dt
        for i in range(count):
            shown[i, 0] = x[starts[i]] + x[starts[i] + 3]
        shown[:driven, 3] = u
        for _ in range(rounds):
            for i in range(count):
                at, end = starts[i], starts[i + 1]
                for j in range(end - at):
                    x[at + j] = before[at + j]
                for j in range(end - at - STATES):
                    axis, part = sources[i, j, 0], sources[i, j, 1]
                    given[2 + j] = parameters[part] if axis < 0 else shown[axis, part]
                last = x[at] + x[at + 3]
                command = shown[taken[i], 3] if inner[i] < 0 else shown[inner[i], 0]
                given[0] = parameters[0] if inner[i] < 0 else 1.0
                now = step(p[i], frames[i], curves[i], inputs[i], x[at:end], command, dt, given)
                readings[i], shown[i, 0], shown[i, 1] = now, (last + now) / 2, (now - last) / h
                shown[i, 2] = (x[at + 1] - before[at + 1]) / h
        return readings

    state = tuple(value for axis in file.axes for value in _at_rest(axis))
    sticks = any(axis.model.friction for axis in file.axes)
    return FittedPlant(name, coupled, state, nominal=nominal, sticks=sticks, coupled=file)


def as_plant(model: FittedModel, name: str) -> Plant:
    """The model without its dead time, which the simulator adds.

    `gain` multiplies the command's effect, `speed` the pace of time, and each extra input is a
    parameter.
    """
    from trimtab.plants.nets import net_step  # which loads Numba

    members, command, taps = model.members, model.inputs[0], model.inputs[0].taps
    resting = (model.resting - command.centre) / command.scale
    state = (*(value for one in members for value in one.rest), *[resting] * (taps - 1))
    shape = len(members), len(members[0].linear), len(members[0].linear[0]), len(members[0].inner)
    function = Tabled.of(
        *(net_step, len(state), shape),
        (taps, model.period, resting, model.output.centre, model.output.scale),
        [(i, one.centre, one.scale) for i, one in enumerate(model.inputs) for _ in range(one.taps)],
        *(
            [getattr(one, name) for one in members]
            for name in ("linear", "inner", "outer", "bounds")
        ),
    )
    nominal = dict.fromkeys(KNOBS, 1.0) | {one.name: one.centre for one in model.inputs[1:]}
    # A net means little away from its equilibria, but an integrator's may hold a dead band.
    return FittedPlant(
        name,
        function,
        state,
        nominal=nominal,
        sticks=model.integrates,
        settles=not model.integrates,
        file=model.physical,
        net=model,
    )
