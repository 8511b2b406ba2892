"""Completes a user's loop file with a fit, and keeps all that a log cannot tell."""

from pathlib import Path
from typing import Any

from trimtab.errors import Error
from trimtab.loop import AssistLoop, Group, edit, edited, read, read_any
from trimtab.loop.schema import Rigged


def waiting_at(path: Path, force: bool) -> AssistLoop | None:
    """The loop that a fit would complete: one with no gains or, if forced, any that has pins."""
    try:
        loop = read(path).assisted() if path.is_file() else None
    except Error:
        return None
    return loop if loop and _waits(loop, force) else None


def _waits(loop: AssistLoop, force: bool) -> bool:
    return loop.pid is None or (force and loop.board.wired)


def group_waiting_at(path: Path, force: bool) -> Group | None:
    """The same for a group, if any of its axes is such a loop."""
    try:
        group = read_any(path) if path.is_file() else None
    except Error:
        return None
    waits = isinstance(group, Group) and any(_waits(axis.loop, force) for axis in group.axes)
    return group if isinstance(group, Group) and waits else None


def actuator(
    own: AssistLoop, ends: tuple[float, float] | None, safe: float | None
) -> tuple[tuple[float, float], float]:
    """The commands that the loop may give, and its safe one. Any that are given must agree."""
    if ends not in (None, own.actuator.range) or safe not in (None, own.actuator.safe):
        raise Error(
            f"{own.path} has another actuator.range or actuator.safe. Change them there, and leave "
            "out --range and --safe."
        )
    return own.actuator.bounds, own.actuator.safe


def completed(own: AssistLoop, fitted: AssistLoop) -> AssistLoop:
    """The user's loop, with the gains, the model, the delay and the plant of a fit."""
    model = fitted.model
    if model and own.sensor.wraps:
        kept = model.level_free().model_dump(exclude_defaults=True, exclude={"about"})
        model = model.model_validate(kept | {"hold": (0.0,)})
    taken: dict[str, Any] = {"pid": fitted.pid, "model": model, "plant": fitted.plant}
    if "scenario" not in own.model_fields_set:
        drives = fitted.scenario.drives  # they move the measured inputs
        taken["scenario"] = {"kind": "job"} | ({"drives": drives} if drives else {})
    return own.replace(delay=fitted.delay, **taken)


def _changes(before: Rigged, after: Rigged, *tables: str) -> tuple[dict[str, Any], list[str]]:
    """For `edit`: these tables afresh, and the scenario too if the file has none."""
    values = after.model_dump(exclude_unset=True, exclude_none=True)
    fresh = [*tables, *["scenario"] * ("scenario" not in before.model_fields_set)]
    return {
        key: values.get(key, {})
        for key in ("delay", *fresh)
        if key in (*values, *before.model_fields_set)
    }, fresh


def save(path: Path, loop: AssistLoop) -> None:
    """Comments and layout stay."""
    changes, fresh = _changes(read(path), loop, "pid", "model", "plant")
    weights = {"net": {"weights": loop.net.weights}} if loop.net.weights else {}
    edit(path, changes | weights, afresh=fresh)


def group_texts(own: Group, fitted: Group) -> dict[Path, str]:
    """What the files of the user's group become, its own first."""
    assert own.path
    changes, fresh = _changes(own, fitted, "plant", "cross")
    changes |= {"coupled": fitted.coupled} if fitted.coupled != own.coupled else {}
    texts = {own.path: edited(own.path, changes, fresh)}
    for before, after in zip(own.axes, fitted.axes, strict=True):
        assert before.loop.path
        changes, fresh = _changes(before.loop, after.loop, "pid", "model")
        texts[before.loop.path] = edited(before.loop.path, changes, fresh)
    return texts
