from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.common import ForceOption, JsonOption, emit
from trimtab.errors import Error


def command(
    path: Annotated[
        Path, typer.Argument(metavar="FILE", help="The bytes that an export saved, or weights.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    loop_path: Annotated[
        Path | None, typer.Option("--loop", help="Write bytes for exports of this loop file.")
    ] = None,
    board: Annotated[
        str | None, typer.Option(help="The board that they were sized for; uno for a sketch.")
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Turn the bytes that an export saved into a weights file, or with --loop the reverse."""
    from trimtab import export, files
    from trimtab.export import saved
    from trimtab.loop import scaling, weights
    from trimtab.plants.loading import load_for_board

    files.refuse_existing(output, force)
    content = files.read_bytes(path, weights.MAX_BYTES)
    if saved.holds(content):
        learned = saved.unpack(content, str(path))
    else:
        try:
            learned = weights.load_loop(path)
        except Error as error:
            raise Error(f"{error} Or use the raw bytes that an export saved.") from None
        if loop_path is None:
            raise Error(f"{path} is a weights file. To make bytes of it, give --loop LOOP too.")
    if loop_path is None:
        weights.save(output, learned)
        emit(as_json, {"file": output}, f"Wrote {output}. Start from it with --weights.")
        return
    loop = export.adapt(load_for_board(loop_path), "c", board)
    content, shape = saved.pack(loop, learned, f"The weights in {path}"), scaling.shape(loop)
    files.write(output, content)
    emit(
        as_json,
        {"file": output, "bytes": len(content), "shape": shape},
        f"Wrote {len(content):,} bytes to {output}, for an export of {loop_path} with a "
        f"{'-'.join(map(str, shape))} net.",
    )
