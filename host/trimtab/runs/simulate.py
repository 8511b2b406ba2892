"""`trimtab.simulate`: a loop closed around its plant, on any target."""

from contextlib import ExitStack
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trimtab import files
from trimtab.core.target import Target
from trimtab.errors import Error
from trimtab.loop import LoopFile
from trimtab.loop.rows import Row
from trimtab.plants.loading import for_simulation, untrained
from trimtab.runs.job import job_of
from trimtab.sim.closed_loop import KEEP, Progress, Trial, play
from trimtab.sim.metrics import Metrics, measure, usages
from trimtab.sim.rig import Rig
from trimtab.targets import AnyTarget, open_any
from trimtab.targets.trace import Trace

if TYPE_CHECKING:
    from trimtab.targets.records import Record


class Run(Trace):
    """What happened. The arrays have one entry a tick; a long run keeps its last million."""

    def __init__(
        self, target: str, seed: int, trace: Trial, pid: Trial, stopped: BaseException | None
    ) -> None:
        super().__init__(trace.loop, first=trace.first)
        self._blocks, self._count = trace._blocks, len(trace)  # shared, and so joined only once
        self.target, self.seed, self.job, self.trace = target, seed, job_of(trace.loop), trace
        self.pid = pid  # the plain PID, on the same setpoints and noise; for a policy, no control
        self.stopped = stopped  # what cut the run short
        self.ticks, self.fault = trace.ticks, trace.fault
        self.rms_error, self.pid_rms_error = trace.rms(), pid.rms()
        # Ticks on which a chip differed from the host's twin. None on the host.
        self.mismatches = trace.target.mismatches if trace.target.linked else None

    @property
    def output(self) -> Row:
        """What the plant really did: the measurement, without the sensor's noise and faults."""
        return self.trace.truth[:, 0]

    @property
    def error(self) -> Row:
        return self.trace.error

    @property
    def link(self) -> dict[str, Any]:
        """Retries, speed and timing of the link to a chip. Empty on the host."""
        return {} if self.mismatches is None else self.trace.target.stats()

    @property
    def ratio(self) -> float:
        return self.rms_error / self.pid_rms_error if self.pid_rms_error else float("nan")

    @property
    def costs(self) -> Row:
        """A policy's cost in each episode. Gymnasium's return is minus this."""
        return self.trace.costs

    @cached_property
    def metrics(self) -> Metrics:
        return measure(self.trace)

    @cached_property
    def comparison(self) -> Any:
        """The simpler controllers, and the figures of each. They run when first asked for."""
        return self.job.compare(self)

    @property
    def verdict(self) -> str:
        return str(self.comparison.verdict)

    @cached_property
    def warnings(self) -> list[str]:
        return self.job.troubles(self.trace, self.stopped) + self.remarks()

    def remarks(self) -> list[str]:
        """Warnings about the loop's own signals."""
        found = [usage.warning for usage in usages(self.trace) if usage.warning]
        return [*found, *self.trace.flag_notes, *self.trace.script.warnings]

    def summary(self) -> dict[str, Any]:
        """The figures, as `trimtab run --json` prints them."""
        chip = {} if self.mismatches is None else {"mismatches": self.mismatches, "link": self.link}
        return {
            **{"target": self.target, "seed": self.seed, "ticks": self.ticks, **chip},
            **asdict(self.metrics),
            **{"pid_rms_error": self.pid_rms_error, "ratio": self.ratio, "fault": self.fault},
            **self.job.figures(self),
            "rms_errors": self.comparison.errors,
            "verdict": self.verdict,
            "warnings": self.warnings,
        }

    def report(self, path: files.PathLike) -> Path:
        """Write one HTML file that needs nothing else."""
        return self.job.page(self).save(path)

    def save(self, path: files.PathLike) -> Path:
        """Write a record that `trimtab replay` reads, or a table if `path` ends in .csv."""
        return self.record().save(path)

    def record(self) -> "Record":
        from trimtab.targets.records import Record

        trace, target = self.trace, self.trace.target
        if (kept := target.record()) is not None:
            return kept
        # A run does not change a policy's weights, which may have been assigned.
        weights = target.weights if target.has_net and self.job.keeps_weights else None
        return Record(self, self.target, True, trace.actions(), weights)


def _has_weights(target: object) -> bool:
    """Whether a controller was given weights, or needs none. A fresh net's output layer is 0."""
    if not isinstance(target, Target):
        return False
    return not target.has_net or bool(target.weights[1][:, :-1].any())


def simulate(
    loop: LoopFile | files.PathLike,
    target: "str | AnyTarget" = "fixed",
    *,
    seed: int = 0,
    link_faults: str | None = None,
    realtime: bool = False,
    keep: int = KEEP,
    progress: Progress | None = None,
) -> Any:
    """Run the loop's scenario on `target`: fixed, float, what `connect` takes, or a controller.

    It gives a `Run`, or for a group a `GroupRun`.
    If Ctrl-C or a lost link stops it, the exception's `run` holds the ticks so far.
    """
    loop = for_simulation(loop)
    if not isinstance(seed, int) or seed < 0:
        raise Error(f"The seed is {seed!r}. Give a whole number, 0 or more.")
    if (advice := untrained(loop)) and not _has_weights(target):
        raise Error(advice)
    job = job_of(loop)
    job.script(Rig(loop), seed)  # any mistake shows before a board is built or disturbed
    with ExitStack() as stack:
        opened = open_any(target, loop, faults=link_faults, realtime=realtime)
        if opened is not target:
            stack.callback(opened.close)
        asked = {key: value for key, value in loop if key in ("plant", "scenario", "policy")}
        trace, pid = job.trials(opened.loop.replace(**asked), opened, seed, keep)
        stopped = play({"net": trace, "pid": pid}, job.script(trace.rig, seed), progress)
        run = job.result(
            target if isinstance(target, str) else opened.name, seed, trace, pid, stopped
        )
        if stopped:
            stopped.run = run  # type: ignore[attr-defined]
            raise stopped
    return run
