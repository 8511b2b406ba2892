"""Turns a failed check of a loop file into one message with the cause and the cure."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from trimtab.errors import Error

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Mapping[str, Any], source: str = "") -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as failure:
        # A misspelt key also shows up as a missing one, and the spelling is the cause.
        first = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise Error(f"{source}{': ' if source else ''}{_explain(model, first)}") from None


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    place = error["loc"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
    kind = error["type"]
    if kind == "extra_forbidden":
        known = _keys_beside(model, place)
        close = get_close_matches(str(place[-1]).lower(), known, n=1, cutoff=0.5)
        cure = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(known)}."
        return f"unknown key {key}. {cure}"
    if kind == "missing" and isinstance(place[-1], int):
        return f"{key.rpartition('[')[0]} must be [low, high]."
    if kind == "missing":
        return f"{key} is missing. Add it; `trimtab new` writes a file that shows each key."
    if kind == "value_error":
        return f"{key} {error['ctx']['error']}.".lstrip()
    wanted = {
        "tuple_type": "should be a list in square brackets",
        "model_type": "should be a table, under a [heading]",
    }.get(kind, error["msg"].removeprefix("Input ").removeprefix("Tuple "))
    return f"{key} is {error['input']!r}, but {wanted}."


def _keys_beside(model: type[BaseModel], place: tuple[int | str, ...]) -> list[str]:
    for part in place[:-1]:
        if isinstance(part, str) and part in model.model_fields:
            model = next(_tables(model.model_fields[part].annotation), model)
    return list(model.model_fields)


def _tables(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _tables(argument)
