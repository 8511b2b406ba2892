"""A group on its one rig. Each axis keeps a trial of its own, so the figures of a loop serve it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trimtab.core.group import GroupTarget
from trimtab.errors import Error
from trimtab.loop import AssistLoop, Group, rows
from trimtab.loop.rows import Row
from trimtab.loop.simulation import Event
from trimtab.plants import with_plant
from trimtab.sim.closed_loop import KEEP, Trial
from trimtab.sim.kernel import Block
from trimtab.sim.rig import Rig
from trimtab.sim.script import JOB_LEVELS, Routine, Script, Tracking, dwell

OWN = ("range", "setpoints", "band")  # the keys of [scenario] that each axis's file gives


def on_rig(group: Group, index: int) -> AssistLoop:
    """An axis as the group's rig sees it: at the group's period, and with the group's scenario."""
    loop = with_plant(group, index)
    for key in group.scenario.model_dump(include={*OWN, "file"}, exclude_defaults=True):
        raise Error(f"A group's [scenario] has no {key}. Each axis's file gives {', '.join(OWN)}.")
    scenario = group.scenario.replace(**loop.scenario.model_dump(include={*OWN}, exclude_none=True))
    if scenario.kind == "job":
        leading = [group.axes[one].loop for one in group.leading]
        count = max(len(one.scenario.setpoints or JOB_LEVELS) for one in leading)
        scenario = scenario.replace(dwell=scenario.dwell or max(map(dwell, leading)))
        if len(scenario.setpoints or JOB_LEVELS) != count and index in group.leading:
            raise Error("In a job, every axis needs as many scenario.setpoints as the others.")
    return loop.replace(period=group.period, move_time=group.move_time, scenario=scenario)


class GroupScript(Script):
    """The axes move at the same times, each to setpoints of its own."""

    def __init__(self, group: Group, rig: Rig, seed: int) -> None:
        self.group, self.axes = group, dict[int, Tracking]()
        for index in group.leading:
            loop, origin = on_rig(group, index), float(rig.truth[index])
            job = loop.scenario.kind == "job"
            self.axes[index] = Routine(loop, origin) if job else Tracking(loop, seed, origin, index)
        first = self.first = self.axes[0]
        super().__init__(first.loop, np.diff(first.starts), first.learn)
        self.breaks = first.breaks

    def given(self, start: int, stop: int) -> Row:
        given = rows.blank(self.group, stop - start)[0]
        for index, script in self.axes.items():
            own = script.given(start, stop)
            rows.parts(self.group, given)[:, index, : own.shape[1]] = own
        return given


class GroupTrial(Trial):
    """As a trace it has whole rows, and `axes` has each axis's part of them."""

    def __init__(
        self, group: Group, target: GroupTarget[Any], seed: int = 0, keep: int = KEEP
    ) -> None:
        rig = Rig(group, seed)
        self.group = group
        self.axes = {
            name: Trial(on_rig(group, index), target.axes[index], keep=keep, rig=rig)
            for index, name in enumerate(group.names)
        }
        whole: Any = target
        super().__init__(self.axes[group.names[0]].loop, whole, keep=keep, rig=rig)

    def begin(self, script: Script) -> None:
        assert isinstance(script, GroupScript)
        for index, axis in enumerate(self.axes.values()):
            axis.follow(script.axes.get(index, script.first))
        self.follow(script.first)
        self.rig.advance(self.target, self.rig.block(script.given(0, 0)))

    def _retune(self, events: Sequence[Event]) -> None:
        for axis in self.axes.values():
            axis._retune(events)

    def _record(self, start: int, block: Block) -> None:
        if not len(block.given):
            return
        self.add(*block[:3])
        for index, axis in enumerate(self.axes.values()):
            given, result = rows.of_axis(self.group, index, *block[:2])
            truth = block.truth[:, index : index + 1]
            axis._record(start, block._replace(given=given, result=result, truth=truth))
        faults = {name: axis.fault for name, axis in self.axes.items() if axis.fault}
        self.fault = rows.first_fault(faults)

    def give_up(self) -> None:
        for axis in self.axes.values():
            axis.give_up()
