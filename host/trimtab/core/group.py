"""The controller of a group: one for each axis, joined by csrc/control/tt_axis.h."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from trimtab._native import ffi, lib
from trimtab.core.controller import Controller
from trimtab.core.numbers import Fields, q24
from trimtab.core.target import Target
from trimtab.errors import Error
from trimtab.files import PathLike
from trimtab.loop import AssistLoop, Group, rows, scaling

if TYPE_CHECKING:
    from trimtab.targets.records import Mismatch, Record

AxisTarget = TypeVar("AxisTarget", bound=Target)
Each = Sequence[float | None]  # a number for each axis


def axis_config(group: Group, index: int) -> Fields:
    """The fields of a `tt_axis_config`."""
    outer, inner, watched = group.outer(index), group.inner(index), group.watched(index)
    fields: Fields = {
        "every": group.every(index),
        "index": index,
        "outer": -1 if outer is None else outer,
        "inner": -1 if inner is None else inner,
        "together": int(group.together),
        "watched": len(watched),
        "from": [one.axis for one in watched],
        "motion": [one.motion for one in watched],
    }
    if outer is not None:
        given = scaling.command_scale(group.axes[outer].loop.actuator)
        sensor = scaling.sensor_scale(group.axes[index].loop.sensor)
        fields |= {
            "centre": q24(sensor.scaled(given.centre)),
            "half": q24(given.half / sensor.half),
        }
    return fields


class GroupTarget(ABC, Generic[AxisTarget]):
    """All that can control a group. Each of `axes` is a `Target`, to retune or to ask for weights.

    Its rows have a part for each axis, as `rows.parts` splits them.
    """

    name = "custom"
    native: tuple[int, int] | None = None  # as a `Target` has these
    linked, mismatches = False, 0
    first_mismatch: "Mismatch | None" = None

    def __init__(self, group: Group, make: Callable[[AssistLoop], AxisTarget]) -> None:
        self.loop = group
        self.axes = group.for_each(make, group.loops)
        self._given, self._result = rows.blank(group)
        self._asked, self._answered = (
            rows.parts(group, row) for row in (self._given, self._result)
        )
        self._measures = [len(axis.loop.inputs) for axis in group.axes]

    def __getitem__(self, name: str) -> AxisTarget:
        return self.axes[self.loop.index(name)]

    @abstractmethod
    def tick(self, given: rows.Row, result: rows.Row) -> None:
        """One tick of every axis."""

    def step(
        self,
        setpoints: Each,
        measurements: Each,
        *,
        rate: Each | None = None,
        accel: Each | None = None,
        inputs: Sequence[Sequence[float]] | None = None,
    ) -> list[float]:
        """Each axis's command for this tick. Every argument has an entry for each axis.

        The inner axis of a cascade gets its setpoint from the outer, so its entry may be None. An
        axis whose rate and accel are None has a bare setpoint.
        """
        count = len(self.axes)
        blank, none = [None] * count, [()] * count
        try:
            signals = zip(
                *(self._asked, self._measures, setpoints, measurements),
                *(blank if values is None else values for values in (rate, accel)),
                none if inputs is None else inputs,
                strict=True,
            )
            for row, measures, setpoint, measurement, speed, bend, extras in signals:
                if len(extras) != measures:
                    raise ValueError
                track = speed is not None or bend is not None
                row[: rows.INPUTS + measures] = (
                    *(setpoint, measurement, track, speed or 0.0, bend or 0.0),
                    *extras,
                )
        except (TypeError, ValueError, OverflowError):
            raise Error(
                f"Give each signal as a list with a number for each of {', '.join(self.loop.names)}"
                ", and inputs as a list of each axis's own [[inputs]]."
            ) from None
        self.tick(self._given, self._result)
        answers = self._answered.tolist()
        for axis, answer in zip(self.axes, answers, strict=True):
            axis.notice(int(answer[rows.STATUS]))
        return [answer[rows.COMMANDS] for answer in answers]

    @property
    def faults(self) -> dict[str, str]:
        """Of each axis that has one, by its name."""
        codes = self._answered[:, rows.FAULT].astype(int).tolist()
        named = zip(self.loop.names, (rows.FAULTS[code] for code in codes), strict=True)
        return {name: fault for name, fault in named if fault}

    @property
    def fault(self) -> str | None:
        """None, or what tripped and where, as in "elbow: no response". It stays until `restart`."""
        return rows.first_fault(self.faults)

    def restart(self) -> None:
        """Clear every axis's fault, PID and plan. What was learned stays."""
        for axis in self.axes:
            axis.restart()
        self._result[:] = 0

    def save_weights(self, folder: PathLike) -> list[Path]:
        """Write a file for each axis, which `weights` under its [net] can name."""
        paths = [Path(folder) / f"{name}.weights.json" for name in self.loop.names]
        for axis, path in zip(self.axes, paths, strict=True):
            axis.save_weights(path)
        return paths

    def record(self) -> "Record | None":
        """The ticks so far, if this target keeps them."""
        return None

    def stats(self) -> dict[str, Any]:
        """Plain numbers about the run and its link."""
        return {}

    def close(self) -> None:
        """Release whatever opening it took."""


class GroupController(GroupTarget[Controller]):
    """What `Controller(group)` gives. `learn=False` gives the plain PIDs."""

    name = "fixed"

    def __init__(self, group: Group, learn: bool = True) -> None:
        super().__init__(group, lambda loop: Controller(loop, learn))
        fields = {
            "hosts": [axis.host for axis in self.axes],
            "configs": [axis_config(group, index) for index in range(len(self.axes))],
            "given_width": self._asked.shape[1],
            "result_width": self._answered.shape[1],
            "count": len(self.axes),
        }
        self.core = ffi.new("tt_host_group *", fields)
        self._own_rows = [ffi.from_buffer("double[]", row) for row in (self._given, self._result)]
        tick = ffi.addressof(lib, "tt_host_group_tick")
        self.native = int(ffi.cast("uintptr_t", tick)), int(ffi.cast("uintptr_t", self.core))

    def tick(self, given: rows.Row, result: rows.Row) -> None:
        if given is not self._given:
            self._given[:] = given
        lib.tt_host_group_tick(self.core, *self._own_rows)
        if result is not self._result:
            result[:] = self._result

    @property
    def faults(self) -> dict[str, str]:
        named = zip(self.loop.names, self.axes, strict=True)
        return {name: axis.fault for name, axis in named if axis.fault}

    def restart(self) -> None:
        super().restart()
        for part in ffi.addressof(self.core, "shared"), self.core.axes:
            np.frombuffer(ffi.buffer(part), np.uint8)[:] = 0
