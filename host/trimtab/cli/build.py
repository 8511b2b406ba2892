from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimtab.cli import board_options
from trimtab.cli.board_options import BoardOption, WeightsOption
from trimtab.cli.common import JsonOption, LoopArgument, emit
from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.hw.build.image import Image
    from trimtab.loop import Group, Loop
    from trimtab.targets.cost import ImageCost


def command(
    path: LoopArgument,
    board: BoardOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .hex, .bin or .elf. Default: build/LOOP-BOARD.hex."),
    ] = None,
    weights: WeightsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a board's image, and check that it fits and keeps up."""
    from trimtab import files
    from trimtab.hw.build import image
    from trimtab.targets import cost

    loop = board_options.load(path, weights)
    chosen = board_options.choose(loop, board)
    output = output or Path("build", f"{path.stem}-{chosen.name}.hex")
    kind = output.suffix[1:].lower()
    if kind not in image.KINDS:
        raise Error(f"{output} does not say what to write. End its name in .hex, .bin or .elf.")
    built = image.build(loop, chosen)
    result, text = describe(built, cost.check(built))
    files.write(output, built.content(kind))
    emit(as_json, result | {"image": output}, f"{text}\nWrote {output}")


def _law(loop: "Loop") -> str:
    from trimtab.loop import scaling

    if scaling.netless(loop):
        model = "the model as it is given," if loop.net.refine is False else "the model"
        return f"{model} and the PID, with no net"
    net, slots = "-".join(map(str, scaling.shape(loop))), loop.slots
    return f"a {net} net" + f" with {slots} replay slots" * bool(slots)


def _left_out(group: "Group") -> list[str]:
    """What a group does on the host by default, and not as a board with little RAM runs it."""
    from trimtab.loop import scaling

    def whose(lacks: "Callable[[Loop], object]") -> str:
        return " and ".join(axis.name for axis in group.axes if lacks(axis.loop))

    found = []
    if names := whose(scaling.netless):
        found.append(f"the net of {names}")
    if names := whose(lambda one: one.net.refine is False):
        found.append(f"refining the model of {names}, which stays as it is given")
    if names := whose(lambda one: one.net.lean and one.net.refine is not False):
        found.append(f"the nonlinear terms in the model of {names}")
    if not group.coupled and len(group.leading) > 1:
        found.append("what each axis sees of the others, so it runs as it would alone")
    return found


def describe(image: "Image", cost: "ImageCost") -> tuple[dict[str, object], str]:
    """The report, for programs and for people."""
    from trimtab.loop import Group, gainless, scaling
    from trimtab.loop.group import run_loops

    board, loop = image.board, image.loop
    names = loop.names if isinstance(loop, Group) else [""]
    loops = dict(zip(names, run_loops(loop), strict=True))

    def each(fact: "Callable[[Loop], object]") -> object:
        return fact(loops[""]) if "" in loops else {name: fact(loops[name]) for name in names}

    period = image.pace.cycles / board.clock
    tick = cost.cycles and cost.cycles / board.clock
    steps = {
        f"{name}.{signal}" if name else signal: count
        for name, wired in zip(names, image.wiring, strict=False)
        for signal, count in wired.resolutions().items()
    }
    result: dict[str, object] = {
        "board": board.name,
        "image_id": f"{image.id:08x}",
        "shape": each(scaling.shape),
        "replay": each(lambda one: one.slots),
        "mode": each(lambda one: one.net.mode),
        "flash": cost.flash,
        "flash_limit": board.flash.size,
        "ram": cost.ram,
        "ram_limit": board.ram.size,
        "stack": cost.stack,
        "worst_tick": tick,
        "worst_tick_cycles": cost.cycles,
        "worst_tick_is_exact": cost.exact,
        "period": period,
        "remembers": cost.remembers,
        "standalone": bool(image.wiring),
        "resolutions": steps,
    }
    timing = cost.note
    if tick:
        method = "emulated cycles" if cost.exact else "cycles, estimated from instructions"
        timing = (
            f"{tick * 1e3:.3g} ms at worst of a {period * 1e3:.5g} ms period "
            f"({tick / period:.0%}; {cost.cycles:,} {method})"
        )
    pins = "none, so it only talks to a host. [board] in the loop file can name some."
    if image.wiring:
        pins = ", ".join(f"{name} in {count:,} steps" for name, count in steps.items())
        state = "ARMS AT POWER-ON" if loop.board.arm_at_boot else "safe until armed"
        untuned = any(map(gainless.lacks_gains, loops.values()))
        pins += f"; {'no gains, so it only records' if untuned else state}"
    laws = {name: _law(one) for name, one in loops.items()}
    law = laws.get("") or "; ".join(f"for {name}, {law}" for name, law in laws.items())
    if len(laws) > 1 and len({*laws.values()}) == 1:
        law = f"for each of {' and '.join(names)}, {laws[names[0]]}"
    lines = [
        f"{board.name} image {image.id:08x}: {law}",
        f"  flash  {cost.flash:,} of {board.flash.size:,} bytes",
        f"  RAM    {cost.ram:,} of {board.ram.size:,} bytes, with {cost.stack:,} of stack; "
        f"{board.ram.size - cost.ram:,} spare",
        f"  tick   {timing}",
        f"  pins   {pins}",
    ]
    if isinstance(loop, Group) and board.spartan:
        result["left_out"] = left_out = _left_out(loop)
        lines += [f"  Left out: {one}." for one in left_out]
    if cost.remembers is False:
        lines.append("  The net is too large for the board's storage: it cannot save new weights.")
    return result, "\n".join(lines)
