"""The float64 twin of what joins the axes of a group, in csrc/control/tt_axis.h."""

import numpy as np

from trimtab.core.group import GroupTarget
from trimtab.loop import Group, rows, scaling
from trimtab.reference.control import FloatController

DIVERGED, OTHER_AXIS = map(rows.FAULTS.index, ("diverged", "another axis failed"))


class FloatGroup(GroupTarget[FloatController]):
    """The same law as `GroupController`, in float64."""

    name = "float"

    def __init__(self, group: Group, learn: bool = True) -> None:
        super().__init__(group, lambda loop: FloatController(loop, learn))
        self._wiring = [
            (group.every(index), group.outer(index), group.inner(index), group.watched(index))
            for index in range(len(self.axes))
        ]
        self._rows = [rows.blank(axis.loop)[0] for axis in self.axes]
        self._start()

    def _start(self) -> None:
        self._ticks, self._strain = 0, np.zeros(len(self.axes))
        self._motion = np.zeros((len(self.axes), 3))
        self._readings = np.zeros(len(self.axes))

    def restart(self) -> None:
        super().restart()
        self._start()

    def tick(self, given: rows.Row, result: rows.Row) -> None:
        for index, asked in enumerate(rows.parts(self.loop, given)):
            if self._ticks % self._wiring[index][0] == 0:
                self._step(index, asked)
        self._ticks += 1
        stopped = self.loop.together and self._answered[:, rows.FAULT].max() > DIVERGED
        for axis, row, answer, motion in zip(
            self.axes, self._rows, self._answered, self._motion, strict=True
        ):
            s = axis.state
            if stopped and s["fault"] <= DIVERGED:
                s["fault"] = OTHER_AXIS
                axis.tick(row, answer)
            moving = s["fault"] <= DIVERGED
            rate, accel = (
                2 * s["rate"] / s["most_given_rate"],
                4 * s["accel"] / s["most_given_accel"],
            )
            motion[:] = np.clip([s["level"], rate * moving, accel * moving], -1, 1)
        self._readings[:] = [axis.state["reading"] for axis in self.axes]
        result[:] = self._result

    def _step(self, index: int, asked: rows.Row) -> None:
        _, outer, inner, watched = self._wiring[index]
        row, s = self._rows[index], self.axes[index].state
        own = len(row) - len(watched)
        shown = zip(watched, self.axes[index].loop.inputs[own - rows.INPUTS :], strict=True)
        row[:own] = asked[:own]
        end = scaling.shape(self.axes[index].loop)[0]
        hidden = (s["told"][end - len(watched) : end] != 0) & (not s["joined"])
        row[own:] = [
            signal.centre + signal.half * self._motion[one] * (not hide)
            for (one, signal), hide in zip(shown, hidden, strict=True)
        ]
        s["others"][end - len(watched) : end] = [self._readings[one.axis] for one in watched]
        if outer is not None:
            row[rows.SETPOINT], row[rows.TRACK] = self._answered[outer, rows.COMMANDS], 0
        low, high = s["low"][0], s["high"][0]
        below, before = 0 if inner is None else self._strain[inner], s["integral"]
        if below:
            s["high" if below > 0 else "low"][0] = np.clip(s["last"][0], low, high)
        self.axes[index].tick(row, self._answered[index])
        if below * (s["integral"] - before) > 0:
            s["integral"] = before
        reached = int(s["last"][0] >= s["high"][0]) - int(s["last"][0] <= s["low"][0])
        self._strain[index] = reached * s["sign"]
        s["low"][0], s["high"][0] = low, high
