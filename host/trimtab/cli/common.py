"""Options and output that the commands share."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

LoopArgument = Annotated[Path, typer.Argument(metavar="LOOP", help="The loop file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace an existing file.")]
SeedOption = Annotated[int, typer.Option(min=0, help="Seed of everything random.")]

FIRST_WEIGHTS = ".first-weights.json"


def beside(loop: Path, suffix: str, force: bool = False) -> Path:
    """A free name. Another loop file may name a file that an earlier command left here."""
    names = (loop.with_name(f"{loop.stem}{f'-{n}' * (n > 1)}{suffix}") for n in count(1))
    return next(name for name in names if force or not name.exists())


def _plain(value: object) -> object:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def printable(text: str) -> str:
    """Names and units come from users' files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def emit(as_json: bool, result: Mapping[str, object], text: str) -> None:
    """Print a command's result: `result` for programs, or `text` for people."""
    print(json.dumps(_plain(result)) if as_json else printable(text), flush=True)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal's standard error. Call what this yields with the fraction done."""
    if not sys.stderr.isatty():
        yield lambda fraction: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=1.0)
        yield lambda fraction: bar.update(task, completed=fraction)
