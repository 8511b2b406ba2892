"""Options that `build`, `flash`, `emulate` and `export` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.hw.boards import Board
    from trimtab.loop import LoopFile

BoardOption = Annotated[
    str | None,
    typer.Option("--board", help="uno, stm32f4 or microbit. Default: board.name in the loop file."),
]
WeightsOption = Annotated[
    Path | None,
    typer.Option(
        "--weights", help="Start from these weights. Default: net.weights in the loop file."
    ),
]


def load(path: Path, weights: Path | None, simulated: bool = False) -> "LoopFile":
    from trimtab.plants.loading import load_any_for_board

    return load_any_for_board(path, weights, simulated=simulated)


def choose(loop: "LoopFile", name: str | None) -> "Board":
    from trimtab.hw import boards
    from trimtab.loop.group import board_name

    name = name or board_name(loop)
    if name is None:
        raise Error(f"Say which board with --board: {', '.join(boards.names())}.")
    return boards.find(name)
