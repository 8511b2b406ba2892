"""Completes a user's loop file with a fit, and keeps all that a log cannot tell."""

from pathlib import Path
from typing import Any

from trimtab.errors import Error
from trimtab.loop import AssistLoop, edit, read


def waiting_at(path: Path, force: bool) -> AssistLoop | None:
    """The loop that a fit would complete: one with no gains or, if forced, any that has pins."""
    try:
        loop = read(path).assisted() if path.is_file() else None
    except Error:
        return None
    return loop if loop and (loop.pid is None or (force and loop.board.wired)) else None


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


def save(path: Path, loop: AssistLoop) -> None:
    """Comments and layout stay."""
    values = loop.model_dump(exclude_unset=True, exclude_none=True)
    fresh = [
        "pid",
        "model",
        "plant",
        *["scenario"] * ("scenario" not in read(path).model_fields_set),
    ]
    weights = {"net": {"weights": loop.net.weights}} if loop.net.weights else {}
    edit(path, {key: values[key] for key in ("delay", *fresh)} | weights, afresh=fresh)
