"""A group's run: each axis beside its plain PID, and beside simpler ways to learn."""

from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar

from trimtab import files
from trimtab.core.group import GroupController, GroupTarget
from trimtab.errors import Error
from trimtab.loop import Group
from trimtab.runs.job import Job
from trimtab.runs.simulate import Run
from trimtab.sim.baselines import unaided
from trimtab.sim.closed_loop import KEEP, Trial, play
from trimtab.sim.group import GroupScript, GroupTrial
from trimtab.sim.metrics import Response, response
from trimtab.sim.rig import Rig
from trimtab.targets.trace import Trace

if TYPE_CHECKING:
    from trimtab.report.page import Page
    from trimtab.targets.records import Record


def _trial(group: Group, seed: int, keep: int) -> GroupTrial:
    return GroupTrial(group, GroupController(group), seed, keep)


class AxisRun(Run):
    """One axis's part of a group's run, with the arrays and metrics of a loop's."""

    @cached_property
    def comparison(self) -> Any:
        raise Error("An axis ran with the others. Ask the group's run for this.")

    def record(self) -> "Record":
        from trimtab.targets.group import AxisRecord

        return AxisRecord(self, self.target)

    def remarks(self) -> list[str]:
        return self.trace.flag_notes


class GroupRun:
    """What happened. `run["elbow"]` is the part of one axis."""

    LABELS: ClassVar = {
        "pid": "PIDs alone",
        "apart": "Learning apart",
        "model": "Models alone",
        "net": "Together",
    }

    def __init__(
        self,
        target: str,
        seed: int,
        trace: GroupTrial,
        pid: GroupTrial,
        stopped: BaseException | None,
    ) -> None:
        self.loop, self.job = trace.group, GroupJob()
        self.target, self.seed, self.trace, self.pid, self.stopped = (
            target,
            seed,
            trace,
            pid,
            stopped,
        )
        self.ticks, self.fault = trace.ticks, trace.fault
        self.mismatches = trace.target.mismatches if trace.target.linked else None
        self.axes = {
            name: AxisRun(target, seed, axis, pid.axes[name], None)
            for name, axis in trace.axes.items()
        }
        self.scored = [self.loop.names[index] for index in self.loop.leading]

    def __getitem__(self, name: str) -> AxisRun:
        return self.axes[self.loop.names[self.loop.index(name)]]

    @property
    def ratios(self) -> dict[str, float]:
        """The RMS error over the plain PID's, of each axis whose setpoint is the user's."""
        return {name: self.axes[name].ratio for name in self.scored}

    @property
    def ratio(self) -> float:
        """The worst of those."""
        return max(self.ratios.values())

    @cached_property
    def traces(self) -> dict[str, GroupTrial]:
        """Of each of LABELS. Those that the run did not need are simulated when first asked for."""
        group, others, keep = self.loop, {}, KEEP if self._steps else 1
        if any(map(group.watched, group.driving)):
            others["apart"] = _trial(group.replace(coupled=False), self.seed, keep)
        others["model"] = _trial(group.each(net={"mode": "model"}), self.seed, keep)
        for trial in others.values():
            if play({"": trial}, GroupScript(group, trial.rig, self.seed), until=self.ticks):
                trial.give_up()
        return {"pid": self.pid, **others, "net": self.trace}

    def errors(
        self, first: int | None = None, last: int | None = None
    ) -> dict[str, dict[str, float]]:
        """The RMS error of some moves, by axis and controller. By default, of the scored moves."""
        return {
            name: {who: trial.axes[name].rms(first, last) for who, trial in self.traces.items()}
            for name in self.scored
        }

    @property
    def _steps(self) -> bool:
        """Whether the setpoints jump, so that most of the RMS error is nobody's fault."""
        return self.loop.scenario.kind in ("job", "steps")

    def _responses(self, trial: Trial, learned: bool) -> list[Response]:
        script = self.trace.script
        moves = range(script.learn, len(script.starts) - 1) if learned else range(script.first_run)
        return [
            one
            for move in moves
            if move < len(script.starts) - 1 and (one := response(trial, move))
        ]

    def _step_rows(self, name: str, when: str, learned: bool) -> list[list[str]]:
        each = [self._responses(trial.axes[name], learned) for trial in self.traces.values()]
        if not all(each):
            return []
        unit = self.trace.axes[name].loop.signals[0].unit
        settling = (f"{fmean(one.settling for one in met):.3g}" for met in each)
        overshoot = (f"{max(one.overshoot for one in met):.2g}" for met in each)
        return [
            [f"{name}, {when}: mean time to settle, s", *settling],
            [f"{name}, {when}: worst overshoot" + f", {unit}" * bool(unit), *overshoot],
        ]

    def table(self) -> list[list[str]]:
        """A heading, and then a row for the first moves and the scored moves of each axis."""
        first = self.trace.script.first_run
        table = [["" if self._steps else "RMS error", *map(self.LABELS.__getitem__, self.traces)]]
        for when, errors in ("first run", self.errors(0, first)), ("once learned", self.errors()):
            for name, found in errors.items():
                unit = self.trace.axes[name].loop.signals[0].unit
                table += self._step_rows(name, when, when != "first run") if self._steps else []
                label = f"{name}, {when}" + ": RMS error" * self._steps + f", {unit}" * bool(unit)
                table.append([label, *(f"{error:.3g}" for error in found.values())])
        return table

    @property
    def verdict(self) -> str:
        if self.fault:
            return f"The supervisor tripped ({self.fault}), so these figures say little."
        times = {
            name: [
                sum(one.settling for one in self._responses(trial.axes[name], True))
                for trial in (self.trace, self.pid)
            ]
            for name in (self.scored if self._steps else ())
        }
        if times and all(theirs for _, theirs in times.values()):
            shares = ", ".join(
                f"{name} {ours / theirs:.2g}" for name, (ours, theirs) in times.items()
            )
            return f"Once learned, the time to settle as a share of the plain PID's is: {shares}."
        shares = ", ".join(f"{name} {ratio:.2g}" for name, ratio in self.ratios.items())
        return f"Once learned, the RMS error as a share of the plain PID's is: {shares}."

    @property
    def warnings(self) -> list[str]:
        own = [f"{name}: {note}" for name, axis in self.axes.items() for note in axis.remarks()]
        return self.job.troubles(self.trace, self.stopped) + own

    def summary(self) -> dict[str, Any]:
        """The figures, as `trimtab run --json` prints them."""
        link = self.trace.target.stats()
        chip = {} if self.mismatches is None else {"mismatches": self.mismatches, "link": link}
        return {
            **{"target": self.target, "seed": self.seed, "ticks": self.ticks, **chip},
            **{"ratio": self.ratio, "ratios": self.ratios, "fault": self.fault},
            **{"rms_errors": self.errors(), "verdict": self.verdict, "warnings": self.warnings},
        }

    def save(self, path: files.PathLike) -> Path:
        """Write a record that `trimtab replay` reads, or a table if `path` ends in .csv."""
        return self.record().save(path)

    def record(self) -> "Record":
        from trimtab.targets.group import GroupRecord

        trace = self.trace
        if (kept := trace.target.record()) is not None:
            return kept
        whole: Any = self.loop
        actions = [action for name, axis in trace.axes.items() for action in axis.actions(name)]
        learned = [axis.learned for axis in GroupController(self.loop).axes]
        table = Trace(whole, trace.given, trace.result, first=trace.first)
        return GroupRecord(table, self.target, True, actions + trace.actions(), learned)

    def report(self, path: files.PathLike) -> Path:
        """Write one HTML file that needs nothing else."""
        return self.job.page(self).save(path)


class GroupJob(Job):
    """Follow every axis's setpoints better than separate PIDs do."""

    contest = "worst axis beat its PID"
    ratio = "the worst axis's RMS error over its plain PID's"

    def script(self, rig: Rig, seed: int) -> GroupScript:
        assert isinstance(rig.loop, Group)
        return GroupScript(rig.loop, rig, seed)

    def trials(self, loop: Any, target: Any, seed: int, keep: int) -> tuple[GroupTrial, GroupTrial]:
        assert isinstance(target, GroupTarget)
        plain = loop.with_loops(loop.for_each(unaided))
        return GroupTrial(loop, target, seed, keep), _trial(plain, seed, min(keep, KEEP))

    def result(self, *parts: Any) -> GroupRun:
        return GroupRun(*parts)

    def cells(self, run: Any) -> list[list[str]]:
        return list(run.table())

    def page(self, run: Any) -> "Page":
        from trimtab.report.group import group_page

        return group_page(run)

    def worst_pair(self, net: Any, pid: Any) -> tuple[Any, Any]:
        names = (net.group.names[index] for index in net.group.leading)
        worst = max(names, key=lambda name: net.axes[name].rms() / (pid.axes[name].rms() or 1.0))
        return net.axes[worst], pid.axes[worst]
