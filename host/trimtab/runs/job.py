"""All that a run or a sweep does differently in the two modes. Here is assist mode's part."""

from typing import TYPE_CHECKING, Any

import numpy as np

from trimtab.core.controller import Controller
from trimtab.loop import AssistLoop, Group, LoopFile
from trimtab.sim.baselines import unaided
from trimtab.sim.closed_loop import KEEP, Trial, script_for
from trimtab.sim.metrics import window_ratios
from trimtab.sim.rig import Rig
from trimtab.sim.script import Script

if TYPE_CHECKING:
    from trimtab.report.page import Page
    from trimtab.runs.simulate import Run


class Job:
    """Follow setpoints better than the PID does. `trimtab.policy.job` has the other job."""

    trial = Trial
    contest, measure = "controller beat the PID", "error"  # a sweep's words
    moves, worst = "moves", "Worst ten moves"
    ratio = "the controller's RMS error over the plain PID's"
    keeps_weights = False  # whether the weights after a run are those from before it

    def script(self, rig: Rig, seed: int) -> Script:
        return script_for(rig, seed)

    def trials(self, loop: Any, target: Any, seed: int, keep: int) -> tuple[Trial, Trial]:
        """The target, and the plain PID."""
        net, plain = self.trial(loop, target, seed, keep=keep), unaided(loop)
        return net, self.trial(plain, Controller(plain), seed, keep=min(keep, KEEP))

    def result(self, *parts: Any) -> Any:
        """What `simulate` gives."""
        from trimtab.runs.simulate import Run

        return Run(*parts)

    def troubles(self, trace: Trial, stopped: BaseException | None) -> list[str]:
        """Warnings about the run itself: its end, its link and its plant."""
        found, target, rig = [], trace.target, trace.rig
        if target.mismatches:
            first = target.first_mismatch
            found.append(f"The chip differed from the host on {target.mismatches:,} ticks: {first}")
        if stopped:
            cause = str(stopped) or "It was interrupted."
            found.append(f"The run stopped after {trace.ticks:,} ticks. {cause}")
        for name in rig.idle_inputs:
            found.append(
                f"Nothing gives the input {name!r}, so it stayed at the middle of its range. "
                "Return it from the plant after the measurement, or add a [[scenario.drives]] of "
                "that name."
            )
        if note := rig.process.note:
            found.append(f"The plant ran as plain Python, which is slow. Numba said: {note}")
        return found

    def compare(self, run: "Run") -> Any:
        """What it gives has `traces`, `errors` and a `verdict`."""
        from trimtab.tune.comparison import compare

        return compare(run.trace, run.pid, run.seed)

    def figures(self, run: "Run") -> dict[str, Any]:
        """Those of a summary that only this job has."""
        return {"figures": [figure.as_json() for figure in run.comparison.figures]}

    def cells(self, run: "Run") -> list[list[str]]:
        return list(run.comparison.table())

    def table(self, run: "Run") -> list[str]:
        """For a terminal: a heading, and the lines of a table."""
        table = self.cells(run)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = (
            "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for label, *cells in table
        )
        return ["Every figure is against your setpoint.", "", *lines, ""]

    def page(self, run: "Run") -> "Page":
        from trimtab.report.run import run_page

        return run_page(run.comparison, run.target, run.seed, run.warnings, run.link)

    def worst_pair(self, net: Any, pid: Any) -> tuple[Any, Any]:
        """The trials that a sweep judges a case by."""
        return net, pid

    def scores(self, net: Any, pid: Any, blew_up: bool) -> tuple[float, tuple[float, float] | None]:
        """The `worst_window` and the `costs` of a sweep's case."""
        return float(window_ratios(net, pid).max()), None

    def plot_worst(self, page: "Page", net: Any, pid: Any) -> None:
        from trimtab.report.run import SHOWN, tracking

        kept = int(np.searchsorted(net.script.starts, net.first))
        ratios = window_ratios(net, pid, SHOWN)[kept:]
        first = kept + int(ratios.argmax()) if len(ratios) else kept
        tracking(page, net, pid, f"The {SHOWN} moves on which it compared worst.", first)


class SettlingJob(Job):
    """A start, steps and a hold. Any controller is flat out for most of their RMS error."""

    measure = "time or error"
    ratio = (
        "the geometric mean of the controller's settling times and its error under load, each over "
        "the plain PID's"
    )

    def trials(self, loop: Any, target: Any, seed: int, keep: int) -> tuple[Trial, Trial]:
        return super().trials(loop, target, seed, max(keep, KEEP))

    def scores(self, net: Any, pid: Any, blew_up: bool) -> tuple[float, tuple[float, float] | None]:
        from trimtab.tune.figures import figures, score

        found = [] if blew_up else figures({"net": net, "pid": pid}, with_limit=False)
        judged = [one for one in found if one.judged]
        return super().scores(net, pid, blew_up)[0], (score(judged, "net"), 1.0) if judged else None


def job_of(loop: LoopFile) -> Job:
    if isinstance(loop, Group):
        from trimtab.runs.group import GroupJob

        return GroupJob()
    if isinstance(loop, AssistLoop):
        return SettlingJob() if loop.scenario.kind == "job" else Job()
    from trimtab.policy.job import PolicyJob

    return PolicyJob()
