"""A group: a file that lists loop files, as the axes of one machine."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple, Self, TypeVar

from pydantic import Field, StrictBool, model_validator

from trimtab.errors import Error
from trimtab.loop.control import Actuator, Input, Signal
from trimtab.loop.cross import MOST_INPUTS, MOST_PARTNERS, MOTIONS
from trimtab.loop.model import InputEffect
from trimtab.loop.schema import AssistLoop, Loop, Rigged
from trimtab.loop.section import Number, Section

MOST_AXES = 6
MOST_FEATURES = 16  # of an axis's net, beside those of its own plan

Result = TypeVar("Result")


@contextmanager
def naming_axis(name: str) -> Iterator[None]:
    """An error in here says which axis it is about, if that has a name."""
    try:
        yield
    except Error as error:
        error.args = (f"Axis {name}: {error}",) if name else error.args
        raise


class AxisFiles(Section):
    axes: Annotated[tuple[str, ...], Field(min_length=2, max_length=MOST_AXES)]


class Watched(NamedTuple):
    """A part of another axis's plan, as an input."""

    axis: int
    motion: int  # an index into MOTIONS


class Axis(Section):
    name: str
    loop: AssistLoop  # as its own file gives it


class Pull(Section):
    """What another axis adds to the command that an axis's [model] needs, for each unit of its
    level above `about`, of its rate and of its acceleration."""

    about: Number
    level: Number = 0.0
    rate: Number = 0.0
    accel: Number = 0.0


class Group(Rigged):
    axes: Annotated[tuple[Axis, ...], Field(min_length=2, max_length=MOST_AXES)]
    cascade: dict[str, str] = Field(default_factory=dict)  # outer = inner
    coupled: StrictBool = True  # false: no axis sees the others' references
    together: StrictBool = True  # false: a fault stops only the axis that has it
    cross: dict[str, dict[str, Pull]] = Field(default_factory=dict)  # on an axis, of another
    spread: ClassVar[tuple[float, ...]] = ()

    @property
    def names(self) -> list[str]:
        return [axis.name for axis in self.axes]

    @property
    def period(self) -> float:
        return min(axis.loop.period for axis in self.axes)

    @property
    def move_time(self) -> float:
        return max(self.axes[index].loop.move_time for index in self.leading)

    @property
    def files(self) -> list[Path]:
        return [*super().files, *(path for axis in self.axes for path in axis.loop.files)]

    def index(self, name: str) -> int:
        if name not in self.names:
            raise Error(f"There is no axis {name!r}. Choose from {', '.join(self.names)}.")
        return self.names.index(name)

    def every(self, index: int) -> int:
        """Ticks of the group in one of this axis's."""
        return round(self.axes[index].loop.period / self.period)

    def inner(self, index: int) -> int | None:
        """The axis whose setpoint is this one's command."""
        name = self.cascade.get(self.names[index])
        return None if name is None else self.names.index(name)

    def outer(self, index: int) -> int | None:
        return next((other for other in range(index) if self.inner(other) == index), None)

    def top(self, index: int) -> int:
        """The outermost axis of this one's cascade, which may be itself."""
        outer = self.outer(index)
        return index if outer is None else self.top(outer)

    @property
    def leading(self) -> list[int]:
        """The axes whose setpoints are the user's."""
        return [index for index in range(len(self.axes)) if self.outer(index) is None]

    @property
    def driving(self) -> list[int]:
        """The axes whose commands go to the rig."""
        return [index for index in range(len(self.axes)) if self.inner(index) is None]

    def watched(self, index: int) -> list[Watched]:
        """What an axis sees of the others. The model takes the first eight inputs, and the net 16.

        Heat passes by a difference of levels, so a heater gets those first. Any other axis gets the
        whole motion of its partners in tt_cross.h, and then accelerations. A setpoint that is
        another's command is left out: feeding it forward would close a new loop.
        """
        loop, top = self.axes[index].loop, self.top(index)
        others = [other for other in self.leading if other != top]
        turning = [other for other in others if self.axes[other].loop.sensor.wraps]
        heats = loop.actuator.safe in loop.actuator.range
        partners = [other for other in others if not (heats or other in turning)][:MOST_PARTNERS]
        wanted = [Watched(other, motion) for other in partners for motion in range(3)] + [
            Watched(other, motion)
            for motion in ((0, 1, 2) if heats else (2, 0, 1))
            for other in others
            if other not in partners and (motion or other not in turning)
        ]
        room = MOST_FEATURES - sum(1 + one.is_phase for one in loop.inputs)
        return wanted[:room] if self.coupled and index in self.driving else []

    def loop(self, index: int) -> AssistLoop:
        """The loop that an axis runs, with what it watches as its last inputs."""
        loop = self.axes[index].loop
        inputs = (*loop.inputs, *map(self._shown, self.watched(index)))
        if not (loop.model and (pulls := self.cross.get(self.names[index]))):
            return loop.replace(inputs=inputs)
        effects, hold = dict(loop.model.inputs), list(loop.model.hold)
        room = max(MOST_INPUTS - sum(1 + one.is_phase for one in loop.inputs), 0)
        for watched, signal in zip(
            self.watched(index)[:room], inputs[len(loop.inputs) :], strict=False
        ):
            pull = pulls.get(self.names[watched.axis])
            if pull and (gain := getattr(pull, MOTIONS[watched.motion])):
                effects[signal.name] = InputEffect(gain=(gain,))
                hold[0] -= gain * pull.about * (watched.motion == 0)
        return loop.replace(inputs=inputs, model=loop.model.replace(hold=hold, inputs=effects))

    def _shown(self, watched: Watched) -> Input:
        """In that axis's units, over the range of `tt_axis_shown`."""
        from trimtab.loop.scaling import motion_scales

        axis = self.axes[watched.axis]
        rate, accel = motion_scales(axis.loop)
        span = (axis.loop.sensor.range, (-rate / 2, rate / 2), (-accel / 4, accel / 4))
        name = f"{axis.name}.{MOTIONS[watched.motion]}"
        return Input(name=name, range=span[watched.motion], kind="axis")

    @property
    def loops(self) -> list[AssistLoop]:
        return [self.loop(index) for index in range(len(self.axes))]

    def for_each(
        self, work: Callable[[AssistLoop], Result], loops: Sequence[AssistLoop] = ()
    ) -> list[Result]:
        """`work` on each axis's own loop, or on each of `loops`. An error names its axis."""
        found = []
        for name, loop in zip(self.names, loops or [axis.loop for axis in self.axes], strict=True):
            with naming_axis(name):
                found.append(work(loop))
        return found

    def with_loops(self, loops: Sequence[AssistLoop]) -> Self:
        """A copy with these in place of the axes' own loops."""
        pairs = zip(self.names, loops, strict=True)
        return self.replace(axes=[Axis(name=name, loop=loop) for name, loop in pairs])

    def running(self, loops: Sequence[Loop]) -> Self:
        """The inverse of `loops`: a copy whose axes run these."""
        pairs = zip(loops, self.axes, strict=True)
        return self.with_loops(
            [
                one.replace(inputs=to.loop.inputs, model=to.loop.model).assisted()
                for one, to in pairs
            ]
        )

    def each(self, **changes: object) -> Self:
        """A copy with the same change to every axis: `group.each(net={"mode": "model"})`."""
        return self.with_loops(self.for_each(lambda loop: loop.replace(**changes)))

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (*(signal for axis in self.axes for signal in axis.loop.inputs),)

    @property
    def measured(self) -> tuple[Input, ...]:
        return self.inputs

    @property
    def signals(self) -> tuple[Signal, ...]:
        """All that is measured, in the order in which a plant returns it."""
        return (*(axis.loop.sensor for axis in self.axes), *self.inputs)

    @property
    def commands(self) -> tuple[Actuator, ...]:
        return (*(self.axes[index].loop.actuator for index in self.driving),)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        names = self.names
        for index, axis in enumerate(self.axes):
            if names.count(axis.name) > 1:
                raise ValueError(f"has two axes named {axis.name!r}. Give each file its own name")
            if axis.loop.profile:
                raise ValueError(f"has a [profile] in {axis.name}, which an axis cannot. Remove it")
            every = self.every(index)
            if every > 65535 or not math.isclose(every * self.period, axis.loop.period):
                raise ValueError(
                    f"has {axis.name} at a period of {axis.loop.period:g} s. Make it a whole "
                    f"number, up to 65,535, of the shortest period, {self.period:g} s"
                )
        for name in {*self.cross, *(one for of in self.cross.values() for one in of)} - set(names):
            raise ValueError(f"has {name!r} in [cross]. Choose from {', '.join(names)}")
        for outer, inner in self.cascade.items():
            self._check_cascade(outer, inner)
        return self

    def _check_cascade(self, outer: str, inner: str) -> None:
        names = self.names
        for name in {outer, inner} - set(names):
            raise ValueError(f"has {name!r} in its cascade. Choose from {', '.join(names)}")
        if names.index(outer) >= names.index(inner):
            raise ValueError(f"has {outer} as the outer axis of {inner}. List it first in axes")
        if list(self.cascade.values()).count(inner) > 1:
            raise ValueError(f"has two axes that give {inner} its setpoint. Keep one")
        low, high = self.axes[names.index(outer)].loop.actuator.range
        least, most = self.axes[names.index(inner)].loop.sensor.range
        if low < least or high > most:
            raise ValueError(
                f"gives {inner} setpoints from {low:g} to {high:g}, beyond its sensor.range. "
                f"Widen that, or narrow the actuator.range of {outer}"
            )


LoopFile = Loop | Group


def own_loops(loop: LoopFile) -> list[Loop]:
    """Each axis's loop as its file gives it. A lone loop is its own only axis."""
    return [axis.loop for axis in loop.axes] if isinstance(loop, Group) else [loop]


def board_name(loop: LoopFile) -> str | None:
    """That of its own [board], or the one that its axes agree on."""
    names = {one.board.name for one in own_loops(loop)} - {None}
    return loop.board.name or (names.pop() if len(names) == 1 else None)


def run_loops(loop: LoopFile) -> list[Loop]:
    """The same as they run, with what they watch."""
    return [*loop.loops] if isinstance(loop, Group) else [loop]
