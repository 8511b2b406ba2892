"""The `trimtab` command. Each command is a thin module here: parse, call, print."""

import io
import sys
from importlib import import_module

import typer

from trimtab.cli.common import printable
from trimtab.errors import Error

COMMANDS = (
    *("demo", "new", "fit", "tune", "train", "run", "sweep"),
    *("build", "flash", "emulate", "export"),
    *("ports", "monitor", "record", "replay", "device", "bench"),
)


def build_app() -> typer.Typer:
    """Each module gives `command`: a function, or a Typer of subcommands."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def trimtab() -> None:
        """A small neural controller that keeps learning on a microcontroller."""

    for name in COMMANDS:
        command = import_module(f"trimtab.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, short_help=command.__doc__.partition("\n")[0])(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every console has a unit's symbol
    try:
        build_app()(arguments, prog_name="trimtab")
    except Error as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(1)
