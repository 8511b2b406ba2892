import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimtab.cli import board_options
from trimtab.cli.board_options import BoardOption, WeightsOption
from trimtab.cli.build import describe
from trimtab.cli.common import JsonOption, LoopArgument, emit, printable

if TYPE_CHECKING:
    from trimtab.hw.handover import Handover
    from trimtab.loop import LoopFile


def command(
    path: LoopArgument,
    board: BoardOption = None,
    port: Annotated[
        str | None, typer.Option(help="The board's serial port, as `trimtab ports` lists it.")
    ] = None,
    drive: Annotated[
        Path | None, typer.Option(help="The USB drive of a Nucleo or a micro:bit. Default: found.")
    ] = None,
    baud: Annotated[
        int, typer.Option(min=1200, help="Of the serial loader. An old Nano needs 57600.")
    ] = 115200,
    weights: WeightsOption = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Do not carry over what the board has learned.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Build and check an image, put it on a board, and confirm that the board runs it."""
    from trimtab.hw.build import flashing, image
    from trimtab.hw.handover import Handover
    from trimtab.loop.gainless import lacks_gains
    from trimtab.loop.group import own_loops
    from trimtab.targets import cost

    loop = board_options.load(path, weights)
    chosen = board_options.choose(loop, board)
    way = flashing.route(chosen, port, drive, baud)
    built = image.build(loop, chosen)
    result, text = describe(built, cost.check(built))
    if not as_json:
        print(printable(text), flush=True)
    handover = Handover(built.loop, way, path, fresh)
    for note in handover.notes:
        print(printable(note), file=sys.stderr, flush=True)
    if not as_json:
        print(f"Flashing with {way.drive or way.method}...", file=sys.stderr, flush=True)
    flashing.flash(built, way)
    state, notes = _take_effect(built.loop, way.port, handover)
    if any(map(lacks_gains, own_loops(loop))):
        notes.append(f"Next: trimtab record {shlex.quote(str(path))} --port {way.port} -o log.csv")
    emit(
        as_json,
        result
        | {"method": way.method, "port": way.port, "confirmed": True, "state": state}
        | {
            "carried": handover.carried,
            "kept_in": handover.copies.get("", handover.copies or None),
        },
        "\n".join([f"{way.port} confirms that it runs image {built.id:08x}.", *notes]),
    )


def _take_effect(loop: "LoopFile", port: str, handover: "Handover") -> tuple[str, list[str]]:
    """A board cannot tell the same loop flashed again from a reset, so it keeps saved settings."""
    from trimtab.hw.device import open_device
    from trimtab.loop import Group
    from trimtab.loop.group import run_loops
    from trimtab.loop.scaling import level_scale
    from trimtab.targets.live import gains_of

    notes, aims, loops = [], [], run_loops(loop)
    with open_device(port) as device:
        for index, (axis, own) in enumerate(zip(device.axes, loops, strict=True)):
            led = isinstance(loop, Group) and index not in loop.leading
            whose, level = f" for {axis.label}" * bool(axis.label), level_scale(own)
            before = gains_of(own, axis.tuning())
            if before:
                before["setpoint"] = level.value(axis.status().setpoint)
            if axis.adopt(own, led):
                old = ", ".join(f"{name} {value:.5g}" for name, value in before.items())
                notes.append(
                    f"The file's settings replace those that the board had saved{whose}"
                    + (f" ({old})." if old else ".")
                )
            if before and not led:
                aims.append(f"{level.value(axis.status().setpoint):.5g}{whose}")
        notes += handover.finish(device)
        status = device.status()
    if status.fault:
        notes.append(f"It has the fault {status.fault!r}, and gives the safe command.")
    elif status.state == "armed":
        aim = f", at a setpoint of {' and '.join(aims)}" if aims else ""
        notes.append(f"It is ARMED and driving its output{aim}.")
    return status.state, notes
