"""`trimtab fit`, with several commands and readings."""

import shlex
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from trimtab.cli.common import beside, emit, progress
from trimtab.cli.fit_summary import figures, refuse_clashes, summary
from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.fitting.experiment import Columns
    from trimtab.fitting.group import CommandColumn
    from trimtab.logs import Log


def run(
    logs: Sequence[Path],
    tables: Sequence["Log"],
    shared: "Columns",
    drives: Sequence["CommandColumn"],
    readings: Sequence[str],
    setpoints: Sequence[str],
    kind: str | None,
    destinations: tuple[Path, Path | None],
    force: bool,
    as_json: bool,
) -> None:
    from trimtab import files
    from trimtab.fitting import cascade, group
    from trimtab.loop import completing
    from trimtab.report.fit import group_fit_page

    if shared.wraps:
        raise Error("For a group, set wraps under [sensor] in an axis's file, and give -o GROUP.")
    path, report = destinations
    model_path, report = (
        beside(path, ".model.json", force),
        report or beside(path, ".fit.html", force),
    )
    own = completing.group_waiting_at(path, force)
    axes = [path.with_name(f"{name}.toml") for name in group.axis_names(tables, readings)]
    kept = [path, *(axis.loop.path for axis in own.axes if axis.loop.path)] if own else []
    fresh = [model_path, report, *([] if own else [path, *axes])]
    refuse_clashes(logs, [*kept, *fresh])
    for one in fresh:
        files.refuse_existing(one, force)

    group.check(len(drives), len(readings), len(setpoints), kind, own)
    led = any(one is not None for one in cascade.inners(tables[0], drives, readings))
    design = cascade.design if led or (own and own.cascade) else group.design
    with progress("Fitting") as done:
        fit = design(tables, shared, drives, readings, setpoints, kind, own, done)
        group_fit_page(fit, path).save(report)
        saved = [one.name if own else str(one) for one in fit.save(path, model_path)]
    named = dict(zip(fit.group.names, fit.axes, strict=True))
    lines = [*fit.axes[0].experiment.notes, fit.pairing, ""]
    for name, project in named.items():
        lines += [
            f"Axis {name}. {fit.pulls(name)}",
            *(f"  {one}" for one in summary(project) if one),
            "",
        ]
    wired = any(axis.loop.board.wired for axis in fit.group.axes)
    lines.append(
        f"Wrote {', '.join(saved)} and {report}. Next: trimtab "
        f"{'flash' if wired else 'run'} {shlex.quote(str(path))}{' --port PORT' * wired}"
    )
    each = {
        name: figures(project) | {"command": command, "relative_gain": gain}
        for (name, project), command, gain in zip_longest(
            named.items(), fit.commands, fit.relative_gains
        )
    }
    written = {"loop": path, "model_file": model_path, "report": report}
    emit(as_json, {"axes": each} | written, "\n".join(lines))
