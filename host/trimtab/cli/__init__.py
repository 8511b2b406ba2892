"""The `trimtab` command. Each command is a thin module here: parse, call, print."""

import atexit
import errno
import gc
import io
import sys
from importlib import import_module

import typer

from trimtab.cli.common import printable
from trimtab.errors import Error

COMMANDS = (
    *("demo", "new", "fit", "tune", "train", "run", "sweep"),
    *("build", "flash", "emulate", "export", "convert"),
    *("ports", "monitor", "dashboard", "record", "replay", "device", "bench"),
)
NO_MEMORY = (
    "There is not enough memory for this. Close other programs, raise any limit on this one, "
    "or give it a shorter log or run."
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"trimtab {version('trimtab')}")
        raise typer.Exit


def build_app() -> typer.Typer:
    """Each module gives `command`: a function, or a Typer of subcommands."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def trimtab(
        _: bool = typer.Option(
            False, "--version", callback=_show_version, is_eager=True, help="Show the version."
        ),
    ) -> None:
        """A small neural controller that keeps learning on a microcontroller."""

    for name in COMMANDS:
        command = import_module(f"trimtab.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, short_help=command.__doc__.partition("\n")[0])(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    # Imports make a great many objects that live to the end. Searching them for garbage, as they
    # arrive and again at exit, would take a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every console has a unit's symbol
    try:
        build_app()(arguments, prog_name="trimtab")
    except Error as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(1)
    except Exception as error:
        if not _out_of_memory(error):
            raise
        print(f"error: {NO_MEMORY}", file=sys.stderr)
        sys.exit(1)


def _out_of_memory(error: BaseException | None) -> bool:
    """Python says so itself only for its own objects, and not for a library or a thread."""
    while error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        if any(sign in str(error) for sign in ("failed to map segment", "can't start new thread")):
            return True
        error = error.__cause__ or error.__context__
    return False
