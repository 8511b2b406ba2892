"""`trimtab fit`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimtab.cli.common import FIRST_WEIGHTS, ForceOption, JsonOption, beside, emit, progress

if TYPE_CHECKING:
    from trimtab.fitting.project import Project
    from trimtab.loop import AssistLoop


def _column(flag: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(flag, metavar="COLUMN", help=text)
    return option


def command(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Logs of one rig.")],
    drive: Annotated[str, _column("--input", "The command: a name, or a number from 1.")],
    reading: Annotated[str, _column("--output", "What is to be controlled.")],
    path: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--loop",
            help="The loop file to write, or one with no gains to complete. Default: LOG.toml.",
        ),
    ] = None,
    time: Annotated[str | None, _column("--time", "Default: the column headed as time.")] = None,
    period: Annotated[
        float | None, typer.Option(help="Seconds between rows; with --time, to resample to.")
    ] = None,
    time_unit: Annotated[
        str | None, typer.Option(help="us, ms, s, min or h, where the log does not say.")
    ] = None,
    extras: Annotated[
        list[str] | None, _column("--extra", "Another measured input. Can be repeated.")
    ] = None,
    setpoint: Annotated[
        str | None, _column("--setpoint", "Of a closed loop. Default: the column headed as one.")
    ] = None,
    before: Annotated[
        float | None,
        typer.Option(help="The command under which the rig had settled before the log."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="first-order, integrating, second-order, linear, physical or net."),
    ] = None,
    actuator: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="LOW HIGH", help="Of the actuator. Default: as logged."),
    ] = None,
    safe: Annotated[
        float | None, typer.Option(help="The command that switches the actuator off.")
    ] = None,
    wraps: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="One turn, if the output is an angle that wraps."),
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(help="The decimal mark, . or , where the log leaves it open.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Default: LOOP.fit.html.")] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fit a model to a log, and write a tuned loop file, the model and a report."""
    from trimtab.logs import read_log

    path, model_path, report, weights, own = _destinations(logs, path, report, force)
    tables = [read_log(log, decimal=decimal, quiet=True) for log in logs]

    from trimtab.fitting.experiment import Columns, prepare
    from trimtab.fitting.project import design
    from trimtab.report.fit import fit_page

    wraps = own.sensor.range if own and own.sensor.wraps else wraps
    columns = Columns(drive, reading, extras or (), time, period, time_unit, setpoint, wraps)
    experiment = prepare(tables, columns)
    if not as_json:
        print(*experiment.reading, *experiment.notes, sep="\n", flush=True)
    with progress("Fitting") as done:
        project = design(experiment, model, actuator, safe, done, before, own)
        fit_page(project, path).save(report)
        saved = project.save(path, model_path, weights)
    written = {"loop": path, "model_file": model_path, "report": report}
    written |= {"weights": weights} if weights in saved else {}
    last = f"Wrote {', '.join(map(str, saved))} and {report}."
    last += f" Next: trimtab run {shlex.quote(str(path))}"
    if own:
        last = (
            f"Wrote {', '.join(map(str, saved[1:]))} and {report}. "
            f"{path} has new [pid], [model], [plant] and delay, and keeps the rest. "
            f"Next: trimtab {'flash' if own.board.wired else 'run'} "
            f"{shlex.quote(str(path))}{' --port PORT' * own.board.wired}"
        )
    emit(as_json, _figures(project) | written, "\n".join([*_summary(project), last]))


def _destinations(
    logs: list[Path], path: Path | None, report: Path | None, force: bool
) -> tuple[Path, Path, Path, Path, "AssistLoop | None"]:
    """The loop, model, report and weights. None replaces a file unasked, or ever a log.

    The last is the loop that is already in the file, if the fit is to complete it.
    """
    from trimtab import files
    from trimtab.errors import Error
    from trimtab.loop import completing

    path = path or Path(f"{logs[0].stem}.toml")
    if path.is_dir():
        raise Error(f"{path} is a folder. Give -o the name of a file, such as rig.toml.")

    report = report or beside(path, ".fit.html", force)
    chosen = path, beside(path, ".model.json", force), report, beside(path, FIRST_WEIGHTS, force)
    own = completing.waiting_at(path, force)
    for one in chosen:
        if [other.resolve() for other in (*logs, *chosen)].count(one.resolve()) > 1:
            raise Error(f"{one} is named twice, and would be overwritten. Choose another name.")
        files.refuse_existing(one, force or bool(own and one == path))
    return *chosen, own


def _summary(project: "Project") -> list[str]:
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


def _figures(project: "Project") -> dict[str, object]:
    model, loop = project.model, project.loop
    return {
        "model": model.kind,
        "description": model.description,
        "gain": model.gain,
        "time_constant": model.time_constant,
        "dead_time": model.dead_time,
        "error": model.error,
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
