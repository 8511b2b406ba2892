"""What `trimtab fit` checks and says, of a loop or of each axis of a group."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.fitting.project import Project


def refuse_clashes(logs: Sequence[Path], chosen: Sequence[Path]) -> None:
    for one in chosen:
        if [other.resolve() for other in (*logs, *chosen)].count(one.resolve()) > 1:
            raise Error(f"{one} is named twice, and would be overwritten. Choose another name.")


def summary(project: "Project") -> list[str]:
    from trimtab.loop.trips import describe

    loop, pid = project.loop, project.tuning.pid
    return [
        *project.model.notes,
        "",
        f"Fitted as {project.model.description}.",
        project.verdict,
        project.scope,
        *project.cautions,
        f"PID: kp = {pid.kp:g}, ki = {pid.ki:g}, kd = {pid.kd:g}, every {loop.period:g} s.",
        f"The safe command is {loop.actuator.safe:g}: {project.why_safe}."
        + " --safe changes it." * (not project.own),
        *describe(loop),
        "",
    ]


def figures(project: "Project") -> dict[str, object]:
    model, loop = project.model, project.loop
    return {
        "model": model.kind,
        "description": model.description,
        "gain": model.gain,
        "time_constant": model.time_constant,
        "dead_time": model.dead_time,
        "error": model.error,
        "error_range": model.error_range,
        "bounded": model.bounded,
        "candidates": model.candidates,
        "noise": model.noise,
        "input_range": model.inputs[0].range,
        "setpoint_range": project.setpoints,
        "period": loop.period,
        "move_time": loop.move_time,
        "safe": loop.actuator.safe,
        "pid": dict(project.tuning.pid),
        "columns": [line.strip() for line in project.experiment.reading],
        "notes": [*project.experiment.notes, *model.notes, *project.cautions],
    }
