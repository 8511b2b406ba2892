"""`trimtab train`."""

from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.common import ForceOption, JsonOption, SeedOption

POLICY = "For a loop file"


def command(
    path: Annotated[Path, typer.Argument(metavar="LOOP", help="A policy's loop file.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The weights file. Default: a new one beside the input."
        ),
    ] = None,
    hidden: Annotated[int | None, typer.Option(help="Hidden neurons.")] = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="cma (the default), or bptt: backprop through time.", rich_help_panel=POLICY
        ),
    ] = None,
    effort: Annotated[
        float | None,
        typer.Option(help="A factor on how long it trains. Default: 1.", rich_help_panel=POLICY),
    ] = None,
    teacher: Annotated[
        str | None,
        typer.Option(help="Imitate this log, or teacher.py:function.", rich_help_panel=POLICY),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(help="A chip that learns from the teacher itself.", rich_help_panel=POLICY),
    ] = None,
    seed: SeedOption = 0,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train a policy, on its plant or from a teacher."""
    from trimtab.cli.train_policy import train_policy

    options = {"method": method, "effort": effort, "teacher": teacher, "target": target}
    train_policy(path, output, hidden, force, as_json, seed=seed, **options)
