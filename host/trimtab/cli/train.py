"""`trimtab train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from trimtab.cli.common import ForceOption, JsonOption, SeedOption
from trimtab.errors import Error


def _for_tables(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="For a table")


def _for_loops(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="For a loop file")


def command(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="LOOP|DATA", help="A policy's loop file (.toml), or a CSV or FANN table."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="The weights file. Default: NAME.weights.json, beside a loop file or here.",
        ),
    ] = None,
    hidden: Annotated[
        int | None, typer.Option(help="Hidden neurons. Default for a table: 16.")
    ] = None,
    predict: Annotated[
        list[str] | None,
        _for_tables(
            "A column to predict, by name or number; repeat for more. Default: the last.",
            metavar="COLUMN",
        ),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        _for_tables(
            "An input column; repeat for more. Default: all the others.",
            "--input",
            metavar="COLUMN",
        ),
    ] = None,
    test: Annotated[
        Path | None, _for_tables("A table to score on. Default: a random fifth of the rows.")
    ] = None,
    logistic: Annotated[
        bool | None, _for_tables("Logistic units, in place of tanh and linear.", "--logistic")
    ] = None,
    rate: Annotated[float | None, _for_tables("The first learning rate. Default: 0.03.")] = None,
    momentum: Annotated[float | None, _for_tables("Default: 0.875.")] = None,
    export: Annotated[Path | None, _for_tables("Also write the net as C in this folder.")] = None,
    method: Annotated[
        str | None, _for_loops("cma (the default), or bptt: backprop through time.")
    ] = None,
    effort: Annotated[
        float | None, _for_loops("A factor on how long it trains. Default: 1.")
    ] = None,
    teacher: Annotated[str | None, _for_loops("Imitate this log, or teacher.py:function.")] = None,
    target: Annotated[str | None, _for_loops("A chip that learns from the teacher itself.")] = None,
    seed: SeedOption = 0,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train a policy on its plant or from a teacher, or a net on a table."""
    for_loop = {"method": method, "effort": effort, "teacher": teacher, "target": target}
    for_table: dict[str, Any] = {
        "predict": predict,
        "input": inputs,
        "test": test,
        "export": export,
    }
    for_table |= {"logistic": logistic, "rate": rate, "momentum": momentum}
    if path.suffix.lower() == ".toml":
        from trimtab.cli.train_policy import train_policy

        _refuse(for_table, f"is for a table, and {path} is a loop file. Leave it out.")
        train_policy(path, output, hidden, force, as_json, seed=seed, **for_loop)
    else:
        from trimtab.cli.train_table import train_table

        _refuse(for_loop, "is for a loop file (.toml). To choose a table's output, use --predict.")
        train_table(path, output, hidden, force, as_json, seed=seed, **for_table)


def _refuse(options: dict[str, Any], reason: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise Error(f"--{name} {reason}")
