"""`trimtab fit`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimtab.cli import fit_group
from trimtab.cli.common import FIRST_WEIGHTS, ForceOption, JsonOption, beside, emit, progress
from trimtab.cli.fit_summary import figures, refuse_clashes, summary
from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.loop import AssistLoop


def _column(flag: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(flag, metavar="COLUMN", help=text)
    return option


def command(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Logs of one rig.")],
    drives: Annotated[
        list[str] | None,
        _column("--input", "The command: a name, or a number from 1. Repeat it for a group."),
    ] = None,
    readings: Annotated[
        list[str] | None, _column("--output", "What is to be controlled; one for each command.")
    ] = None,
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
        str | None, typer.Option(help="ns, us, ms, s, min, h or days, if the log has none.")
    ] = None,
    extras: Annotated[
        list[str] | None, _column("--extra", "Another measured input. Can be repeated.")
    ] = None,
    setpoints: Annotated[
        list[str] | None,
        _column("--setpoint", "Of a closed loop. Default: the column headed as one."),
    ] = None,
    before: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[INPUT=]VALUE",
            help="The command under which the rig had settled before the log.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="first-order, integrating, second-order, linear, physical or net."),
    ] = None,
    actuator: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="LOW HIGH", help="Of the actuator. Default: as logged."),
    ] = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range-of", metavar="INPUT=LOW,HIGH", help="The same, for one of several."),
    ] = None,
    safe: Annotated[
        list[str] | None,
        typer.Option(metavar="[INPUT=]VALUE", help="The command that switches the actuator off."),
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
    """Fit a model to a log, and write a tuned loop or group, the model and a report."""
    from trimtab.logs import read_log

    if not (drives and readings):
        raise Error(
            f"Name the command with --input, and what it controls with --output. {logs[0]} has "
            f"{read_log(logs[0], decimal=decimal, quiet=True).listing}."
        )
    path = path or Path(f"{logs[0].stem}.toml")
    if path.is_dir():
        raise Error(f"{path} is a folder. Give -o the name of a file, such as rig.toml.")
    spans = [
        (one[0], one[1]) if one else actuator for one in _each("--range-of", ranges, drives, 2)
    ]
    safes, befores = (
        [one[0] if one else None for one in _each(flag, given, drives)]
        for flag, given in (("--safe", safe), ("--before", before))
    )
    several = max(len(drives), len(readings), len(setpoints or ())) > 1
    if not several:
        path, model_path, report, weights, own = _destinations(logs, path, report, force)
    tables = [read_log(log, decimal=decimal, quiet=True) for log in logs]

    from trimtab.fitting.experiment import Columns, prepare
    from trimtab.fitting.project import design
    from trimtab.report.fit import fit_page

    columns = Columns(drives[0], readings[0], extras or (), time, period, time_unit, None, wraps)
    if several:
        from trimtab.fitting.group import CommandColumn

        said = [*map(CommandColumn, drives, spans, safes, befores)]
        rest = readings, setpoints or (), model, (path, report), force, as_json
        return fit_group.run(logs, tables, columns, said, *rest)
    assert report
    wraps = own.sensor.range if own and own.sensor.wraps else wraps
    setpoint = setpoints[0] if setpoints else None
    experiment = prepare(tables, replace(columns, setpoint=setpoint, wraps=wraps))
    if not as_json:
        print(*experiment.reading, *experiment.notes, sep="\n", flush=True)
    with progress("Fitting") as done:
        project = design(experiment, model, spans[0], safes[0], done, befores[0], own)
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
    emit(as_json, figures(project) | written, "\n".join([*summary(project), last]))


def _each(
    flag: str, given: list[str] | None, drives: list[str], count: int = 1
) -> list[list[float]]:
    """For each command, the numbers of an option that is for all of them, or as INPUT= says."""
    found: list[list[float]] = [[] for _ in drives]
    for text in sorted(given or (), key=lambda text: "=" in text):
        name, _, numbers = text.rpartition("=")
        if name and name not in drives:
            raise Error(f"{flag} names {name!r}. Choose an --input: {', '.join(drives)}.")
        try:
            values = [float(number) for number in numbers.split(",")]
        except ValueError:
            values = []
        if len(values) != count:
            example = f"{drives[0]}=-12,12" if count > 1 else "12.5"
            raise Error(f"{flag} is {text!r}. Write it like {example}.")
        found = [
            values if name in ("", drive) else old for drive, old in zip(drives, found, strict=True)
        ]
    return found


def _destinations(
    logs: list[Path], path: Path, report: Path | None, force: bool
) -> tuple[Path, Path, Path, Path, "AssistLoop | None"]:
    """The loop, model, report and weights. None replaces a file unasked, or ever a log.

    The last is the loop that is already in the file, if the fit is to complete it.
    """
    from trimtab import files
    from trimtab.loop import completing

    report = report or beside(path, ".fit.html", force)
    chosen = path, beside(path, ".model.json", force), report, beside(path, FIRST_WEIGHTS, force)
    own = completing.waiting_at(path, force)
    refuse_clashes(logs, chosen)
    for one in chosen:
        files.refuse_existing(one, force or bool(own and one == path))
    return *chosen, own
