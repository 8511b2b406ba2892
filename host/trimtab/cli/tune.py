"""`trimtab tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trimtab.cli.common import FIRST_WEIGHTS, JsonOption, LoopArgument, beside, emit

if TYPE_CHECKING:
    from trimtab.loop import Group
    from trimtab.loop.control import Pid
    from trimtab.tune.pid import Tuning


def command(
    path: LoopArgument,
    peak: Annotated[
        float, typer.Option(help="The most by which the loop may magnify an error. Lower is safer.")
    ] = 1.8,
    noise: Annotated[
        float, typer.Option(help="RMS command that sensor noise may cause, over half its range.")
    ] = 0.02,
    write: Annotated[
        bool, typer.Option(help="Put the gains in the loop file; the old ones stay as a comment.")
    ] = True,
    keep_gains: Annotated[
        bool, typer.Option("--keep-gains", help="Only work out pid.crossover, for your own gains.")
    ] = False,
    model: Annotated[
        bool, typer.Option(help="Fit [model] to an experiment on the plant, to plan moves by.")
    ] = True,
    as_json: JsonOption = False,
) -> None:
    """Find PID gains for the loop's plant, under limits on robustness and noise, and its model."""
    from trimtab.loop import Group, read_any
    from trimtab.tune.pid import save, tune

    loop = read_any(path)
    if isinstance(loop, Group):
        _tune_group(loop, peak, noise, keep_gains, write, as_json)
    elif keep_gains:
        _find_crossover(path, write, as_json)
    else:
        tuning = tune(loop, peak, noise)
        table, said = _model_of(path, tuning.pid) if model else (None, [])
        if write:
            save(path, tuning.pid, table)
            said += _first_weights(path) if model else []
        figures, lines = _told(tuning, peak, noise)
        lines += [*said, *[f"Saved in {path}."] * write]
        emit(as_json, figures | {"model": table, "saved": write}, "\n".join(lines))


def _told(tuning: "Tuning", peak: float, noise: float) -> tuple[dict[str, Any], list[str]]:
    pid, within = tuning.pid, tuning.within(peak, noise)
    lines = [
        f"kp = {pid.kp:g}, ki = {pid.ki:g}, kd = {pid.kd:g}, filter = {pid.filter:g} s",
        f"Crossover {pid.crossover:g} rad/s, Ms {tuning.ms:.2f}, Mt {tuning.mt:.2f}; "
        f"noise takes {tuning.noise:.1%} of the command.",
        *["These gains are not within the limits on this plant."] * (not within),
    ]
    figures = {"ms": tuning.ms, "mt": tuning.mt, "noise": tuning.noise, "within_limits": within}
    return dict(pid) | figures, lines


def _tune_group(
    group: "Group", peak: float, noise: float, keep_gains: bool, write: bool, as_json: bool
) -> None:
    from trimtab.tune.group import assess_group, tune_group
    from trimtab.tune.pid import save

    found, lines = {}, []
    tunings = assess_group(group) if keep_gains else tune_group(group, peak, noise)
    for axis, tuning in zip(group.axes, tunings, strict=True):
        found[axis.name], said = _told(tuning, peak, noise)
        if write and axis.loop.path:
            save(axis.loop.path, tuning.pid)
            said.append(f"Saved in {axis.loop.path.name}.")
        lines += [f"{axis.name}, with the other loops closed:", *(f"  {line}" for line in said)]
    emit(as_json, {"axes": found, "saved": write}, "\n".join(lines))


def _model_of(path: Path, pid: "Pid") -> tuple[dict[str, Any] | None, list[str]]:
    from trimtab.errors import Error
    from trimtab.fitting.identify import identify
    from trimtab.loop import read
    from trimtab.plants.loading import with_profile

    try:
        table, description = identify(with_profile(read(path)).assisted().replace(pid=pid))
    except Error:
        return None, ["No physical model describes this plant, so [model] is left as it was."]
    rough = ["That is too rough to plan moves by, so the PID gets the bare setpoint."]
    return table, [f"Modelled as {description}.", *rough * (table.get("plan") is False)]


def _first_weights(path: Path) -> list[str]:
    from trimtab.loop import edit, read
    from trimtab.plants.loading import with_profile
    from trimtab.tune.priming import primed

    loop, weights = with_profile(read(path)).assisted(), beside(path, FIRST_WEIGHTS)
    if primed(loop, weights) is loop:
        return []
    edit(path, {"net": {"weights": weights.name}})
    return [f"The net starts from what it learned on the plant, in {weights}."]


def _find_crossover(path: Path, write: bool, as_json: bool) -> None:
    from trimtab.loop import edit, read, scaling
    from trimtab.plants.linear import linearise

    loop = read(path).assisted()
    pid = scaling.pid_of(loop)
    pid = pid.replace(crossover=linearise(loop).crossover(pid))
    if write:
        edit(path, {"pid": {"crossover": pid.crossover}})
    text = f"Crossover {pid.crossover:g} rad/s." + f" Saved in {path}." * write
    emit(as_json, dict(pid) | {"saved": write}, text)
