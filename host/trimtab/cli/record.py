"""`trimtab record`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.common import ForceOption, JsonOption, LoopArgument, SeedOption, emit, progress
from trimtab.cli.port_options import (
    RigOption,
    TimeoutOption,
    attach,
    ending_gently,
    is_simulated,
    require_writable,
)

Pair = tuple[float, float] | None


def command(
    path: LoopArgument,
    port: RigOption,
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV log to write.")],
    seconds: Annotated[
        float | None,
        typer.Option(
            help="How long. Default: 20 times move_time, or with no gains what the rig needs."
        ),
    ] = None,
    levels: Annotated[
        Pair,
        typer.Option(
            metavar="LOW HIGH",
            help="What the steps stay between. They start small, and grow while there is room.",
        ),
    ] = None,
    bounds: Annotated[
        Pair,
        typer.Option(
            metavar="LOW HIGH",
            help="The board goes safe if the reading leaves these. Default: sensor.range.",
        ),
    ] = None,
    closed: Annotated[
        bool,
        typer.Option(
            "--closed-loop", help="Step the setpoint, for a rig that drifts or falls by itself."
        ),
    ] = False,
    timeout: TimeoutOption = 1.0,
    seed: SeedOption = 0,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Drive a rig with random, bounded steps, and write a log for `trimtab fit`."""
    from trimtab import files
    from trimtab.loop import Group
    from trimtab.loop.group import own_loops
    from trimtab.plants.loading import load_any_for_board
    from trimtab.targets.experiment import Experiment
    from trimtab.targets.logbook import Logbook

    loop = load_any_for_board(path, simulated=is_simulated(port))
    files.refuse_existing(output, force)
    require_writable(output, path)
    experiment = Experiment(
        loop, seconds=seconds, levels=levels, bounds=bounds, closed=closed, seed=seed
    )
    unknown = any(one.pid is None for one in own_loops(loop))
    log = Logbook(output, control=closed)
    try:
        with (
            ending_gently(),
            attach(port, loop, hurry=True) as device,
            progress("Recording" if unknown else f"Recording {experiment.seconds:g} s") as bar,
        ):
            experiment.run(device, timeout, bar, log.add)
    except BaseException:
        if log.rows:
            typer.echo(f"Kept the {log.rows:,} samples so far in {output}.", err=True)
        raise
    period = experiment.every * loop.period
    lost = max(round(experiment.elapsed / period) + 1 - log.rows, 0)
    columns = ["--input 2 --output 3"]
    if isinstance(loop, Group):
        columns = []
        for one in loop.axes:
            inner = loop.cascade.get(one.name)
            drive = f"{inner}.measurement" if inner else f"{one.name}.{one.loop.actuator.name}"
            columns.append(shlex.join(["--input", drive, "--output", f"{one.name}.measurement"]))
    text = (
        f"Wrote {log.rows:,} samples, {period:g} s apart, to {output}."
        + (f" {lost:,} more were lost on the line." if lost else "")
        + f"\nNext: trimtab fit {shlex.quote(str(output))} --time 1 {' '.join(columns)} -o "
        + (shlex.quote(str(path)) if unknown else "LOOP")
    )
    emit(as_json, {"log": output, "samples": log.rows, "lost": lost, "period": period}, text)
