"""`trimtab run`."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trimtab import files
from trimtab.cli.common import ForceOption, JsonOption, LoopArgument, SeedOption, emit, progress
from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.loop import LoopFile
    from trimtab.runs.simulate import Run

RECORD_TICKS = 10_000_000  # a longer run's record holds this many of its last ticks
REPORT_MARK = b"default-src 'none'; img-src data:; style-src 'unsafe-inline'"  # in every head

TargetOption = Annotated[
    str, typer.Option(help="fixed, float, emu:BOARD, qemu:BOARD, a serial port or a pyserial URL.")
]
ReportOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")]


def command(
    path: LoopArgument,
    target: TargetOption = "fixed",
    report: ReportOption = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save every tick, as .npz or .csv.")
    ] = None,
    scenario: Annotated[
        str | None,
        typer.Option(
            help="In place of the loop file's: job, moves, steps, sines, hold, load or change; "
            "or a fault: stuck, dropped, spiking, weak, dead or backlash."
        ),
    ] = None,
    excite: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Test a policy on this record, such as a quake. Repeatable."
        ),
    ] = None,
    seed: SeedOption = 0,
    case: Annotated[
        int | None, typer.Option(min=0, metavar="SEED", help="Run one case of `trimtab sweep`.")
    ] = None,
    link_faults: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Damage the link, as in flip=0.02.")
    ] = None,
    realtime: Annotated[
        bool, typer.Option("--realtime", help="Let the chip's own timer set the pace.")
    ] = False,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Close the loop around its plant, and compare it with simpler controllers."""
    from trimtab.plants.loading import for_simulation
    from trimtab.runs.presets import preset

    loop = for_simulation(path, need_weights=True)
    if excite:
        loop = loop.replace(scenario={"records": [str(file.absolute()) for file in excite]})
    protect(loop, report, record)
    spare_others(report, record, force)
    if scenario:
        loop = preset(loop, scenario)
    if case is not None:
        from trimtab.runs.sweep import varied

        loop, seed = varied(loop, case), case
    options = {"seed": seed, "link_faults": link_faults, "realtime": realtime}
    run_and_tell(loop, target, report, record, as_json, **options)


def protect(loop: "LoopFile", *outputs: Path | None) -> None:
    """Refuse, before any work, an output that would replace an input or another output."""
    taken = {path.resolve() for path in loop.files}
    for output in filter(None, outputs):
        if output.resolve() in taken or output.is_dir():
            raise Error(f"{output} is a folder, or a file that this run uses. Choose another name.")
        taken.add(output.resolve())


def spare_others(report: Path | None, record: Path | None, force: bool) -> None:
    """Only an earlier report or .npz record is replaced unasked. Any CSV may be a measured log."""
    if report and report.is_file() and not _is_report(report):
        files.refuse_existing(report, force)
    if record and record.is_file() and not _is_record(record):
        files.refuse_existing(record, force)


def _is_report(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return REPORT_MARK in file.read(1024)
    return False


def _is_record(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return set(archive.namelist()) == {"header.npy", "given.npy", "result.npy"}
    return False


def run_and_tell(
    loop: "LoopFile",
    target: str,
    report: Path | None,
    record: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    from trimtab.runs.simulate import simulate

    if record:
        options["keep"] = RECORD_TICKS
    try:
        with progress(f"Running on {target}") as advance:
            run = simulate(loop, target, progress=advance, **options)
    except (Error, KeyboardInterrupt) as cause:
        if partial := getattr(cause, "run", None):
            saved = _save(partial, report, record)
            typer.echo(" ".join([f"Stopped after {partial.ticks:,} ticks.", *saved]), err=True)
        raise
    saved = _save(run, report, record)
    paths = {name: path for name, path in (("report", report), ("record", record)) if path}
    emit(as_json, run.summary() | paths, "\n".join([*lines(run), *saved]))
    if run.mismatches:
        raise typer.Exit(1)


def _save(run: "Run", report: Path | None, record: Path | None) -> list[str]:
    saved = [f"Record: {run.save(record)}"] if record else []
    return saved + ([f"Report: {run.report(report)}"] if report else [])


def lines(run: "Run") -> list[str]:
    chip = "" if run.mismatches is None else f", {run.mismatches:,} mismatches with the host"
    ending = [run.verdict, *(f"Warning: {warning}" for warning in run.warnings)]
    heading, *table = run.job.table(run)
    where = "this computer" if run.target == "fixed" else run.target
    return [f"{run.ticks:,} ticks on {where}{chip}. {heading}", *table, *ending]
