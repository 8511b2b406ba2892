"""The session and the record of a group, whose rows have a part for each axis."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from trimtab.core.group import GroupTarget
from trimtab.errors import Error
from trimtab.loop import Group, rows
from trimtab.loop.rows import Row
from trimtab.loop.weights import LoopWeights
from trimtab.targets.records import (
    Action,
    Record,
    twin_of,
    without_weights,
)
from trimtab.targets.session import Connection, Session
from trimtab.targets.trace import Trace


class AxisRecord(Record):
    """One axis's columns, with a row for each tick of its group."""

    def _fresh_twin(self) -> Any:
        raise Error("An axis ran with the others. Save or replay the whole group's record.")

    _start = _fresh_twin


class GroupRecord(Record):
    """`record["elbow"]` is one axis's part, and `record["elbow.command"]` one of its columns."""

    def __init__(
        self,
        trace: Trace,
        target: str,
        learn: bool,
        actions: Sequence[Action],
        learned: Sequence[LoopWeights],  # by each axis, at tick 0
        made_by: int | None = None,
    ) -> None:
        super().__init__(trace, target, learn, actions, made_by=made_by)
        assert isinstance(trace.loop, Group)
        self.group: Group = trace.loop
        self.learned: Sequence[LoopWeights] = learned

    @cached_property
    def axes(self) -> dict[str, AxisRecord]:
        group, axes = self.group, {}
        for index, axis in enumerate(group.axes):
            loop = axis.loop.model_copy(update={"period": group.period})
            own = rows.of_axis(group, index, self.given, self.result)
            axes[axis.name] = AxisRecord(Trace(loop, *own, first=self.first), self.target)
        return axes

    def __getitem__(self, name: str) -> Any:
        return self.axes[name] if name in self.axes else super().__getitem__(name)

    @property
    def columns(self) -> dict[str, Row]:
        return {"time": self.time} | {
            f"{name}.{signal}": values
            for name, axis in self.axes.items()
            for signal, values in axis.columns.items()
            if signal != "time"
        }

    @property
    def flag_notes(self) -> list[str]:
        return [f"{name}: {note}" for name, axis in self.axes.items() for note in axis.flag_notes]

    def _of_one_axis(self, name: str = "") -> Any:
        raise Error(f'Each axis has its own. Choose one, as in record["{self.group.names[0]}"].')

    # A loop's record finds these by position, which would give the first axis's or a mixture.
    fixed_columns = inputs = commands = weights = property(_of_one_axis)
    flagged = _of_one_axis

    def _start(self) -> dict[str, Any]:
        axes = [{"name": axis.name, "loop": without_weights(axis.loop)} for axis in self.group.axes]
        values = self.group.model_dump(mode="json", exclude_unset=True)
        return {"loop": values | {"axes": axes}, "learned": self.learned}

    def _fresh_twin(self) -> Any:
        twin = twin_of(self.target, self.group, self.learn)
        for axis, learned in zip(twin.axes, self.learned, strict=True):
            axis.learned = learned
        return twin


class AxisSession(Session):
    """One axis of a connected group. What is done to it goes in the group's record."""

    def __init__(self, group: "GroupSession", axis: str, twin: Any) -> None:
        super().__init__(twin, twin.name, twin.loop)
        self._group, self._axis = group, axis

    def tick(self, given: Row, result: Row) -> None:
        raise Error("An axis runs with the others. Call the group's step.")

    @property
    def fault(self) -> str | None:
        return self._group.faults.get(self._axis)

    @property
    def status(self) -> tuple[str, ...]:
        index = self._group.loop.index(self._axis)
        return rows.flags(int(self._group._answered[index, rows.STATUS]))

    def _read_learned(self) -> LoopWeights:
        return self._group.learned_by(self._axis)

    def _do(self, name: Any, value: Any = None) -> None:
        self._group._act(Action(tick=self._group.ticks, name=name, value=value, axis=self._axis))

    def record(self) -> Record:
        return self._group.record().axes[self._axis]


class GroupSession(Connection, GroupTarget[AxisSession]):
    """What `connect` gives for a group."""

    def __init__(self, twin: GroupTarget[Any], learn: bool = True) -> None:
        axes = iter(zip(twin.loop.names, twin.axes, strict=True))
        super().__init__(twin.loop, lambda _: AxisSession(self, *next(axes)))
        self._open(twin, twin.name, twin.loop, learn)
        self._first = [axis.learned for axis in twin.axes]

    @property
    def faults(self) -> dict[str, str]:
        return dict(self._twin.faults)

    def learned_by(self, axis: str) -> LoopWeights:
        learned: LoopWeights = self._twin[axis].learned
        return learned

    def restart(self) -> None:
        self._act(Action(tick=self.ticks, name="restart"))

    def record(self) -> GroupRecord:
        return GroupRecord(self._trace, self.name, self._learn, tuple(self._actions), self._first)
