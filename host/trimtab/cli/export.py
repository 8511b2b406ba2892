from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from trimtab.cli import board_options
from trimtab.cli.board_options import WeightsOption
from trimtab.cli.common import ForceOption, JsonOption, LoopArgument, emit

if TYPE_CHECKING:
    from trimtab.loop import Loop, LoopFile


class Format(StrEnum):
    C = "c"
    ARDUINO = "arduino"
    ESPHOME = "esphome"
    MICROPYTHON = "micropython"


def _net(loop: "Loop") -> str:
    from trimtab.loop import scaling

    if scaling.netless(loop):
        return "the model and the PID, with no net"
    start = f"the weights of {loop.net.weights}" if loop.net.weights else "fresh weights"
    return f"a {'-'.join(map(str, scaling.shape(loop)))} net, with {start}"


def command(
    path: LoopArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    format: Annotated[Format, typer.Option(help="What your project is written for.")] = Format.C,
    name: Annotated[str, typer.Option(help="The prefix of its files and functions.")] = "trimtab",
    arch: Annotated[
        str | None, typer.Option(help="MicroPython's name for the processor, such as armv6m.")
    ] = None,
    board: Annotated[
        str | None, typer.Option(help="Size the net for this board. Default for arduino: uno.")
    ] = None,
    device: Annotated[
        bool, typer.Option("--device", help="Add the timer, arming, saving and the link, as C.")
    ] = False,
    weights: WeightsOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write sources for your own project, with the loop's settings and weights compiled in."""
    from trimtab import export
    from trimtab.errors import Error
    from trimtab.export import esphome, micropython, naming, uno
    from trimtab.loop import Group, gainless, scaling

    if arch and format is not Format.MICROPYTHON:
        raise Error("--arch is only for --format micropython.")
    if device and format in (Format.ESPHOME, Format.MICROPYTHON):
        raise Error("--device is only for --format c or arduino.")
    packed: dict[str, uno.Part] = {}
    given = board_options.load(path, weights)
    if device or format is Format.ARDUINO:
        given = gainless.all_runnable(given)  # a device can be recorded from
    loop: LoopFile
    if isinstance(given, Group):
        loop = export.adapt_axes(given, board)
    else:
        loop = export.adapt(given, format.value, board)
        if format is Format.ARDUINO and uno.suits(given, board):
            packed = uno.parts(given, name)
    written = export.write(loop, format.value, output, force, name, device, arch, packed)
    count = f"{len(written)} files" if len(written) > 1 else written[0].name
    shape: object
    if isinstance(loop, Group):
        axes = dict(zip(loop.names, loop.loops, strict=True))
        shape = {axis: scaling.shape(one) for axis, one in axes.items()}
        nets = "; ".join(f"for {axis}, {_net(one)}" for axis, one in axes.items())
    else:
        shape, nets = scaling.shape(loop), _net(loop)
    next_step = (
        f"Add the folder to your CMake project, link `{name}`, and include {name}_loop.h."
        if format is Format.C
        else "Put the folder in Arduino's libraries/ or PlatformIO's lib/, and include "
        f"{naming.arduino_class(name)}.h or open its examples."
    )
    if format is Format.ESPHOME:
        next_step = esphome.next_step(cast("Loop", loop), name)
    elif format is Format.MICROPYTHON:
        next_step = micropython.next_step(name, arch)
    elif packed:
        next_step += f"\n{uno.about(packed['device'], cast('Loop', loop))}"
    if not isinstance(loop, Group) and gainless.lacks_gains(loop):
        next_step += (
            "\nThe loop has no gains, so its device only records. Run `trimtab record`, then "
            "`trimtab fit` on its log, and export again."
        )
    emit(
        as_json,
        {"folder": output, "format": format.value, "files": written, "shape": shape},
        f"Wrote {count} to {output}: {nets}.\n{next_step}",
    )
