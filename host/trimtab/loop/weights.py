"""The weights file: JSON that holds the core's own integers, and says what they mean.

It has `"trimtab": "weights"`, `"format": 2`, and the members of `TableWeights` or `LoopWeights`.
Format 1 has no `meaning`, so it opens only with the signals, period and move time that it was
learned with, and saving then rewrites it.
"""

import json
import zlib
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)

from trimtab import files
from trimtab.errors import Error
from trimtab.files import PathLike
from trimtab.loop.ranged import Ranged

FORMAT = 2
MAX_BYTES = 64 << 20
MOTION_FEATURES = 4  # reference, rate, acceleration, and the sign of the rate

_Words = list[Annotated[int, Field(strict=True, ge=-(2**31), lt=2**31)]]
_Number = Annotated[float, Field(gt=-1e60, lt=1e60)]
_Seconds = Annotated[float, Field(gt=1e-12, lt=1e12)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Column(_Record):
    """A column of a table. The net sees (value - centre) / scale."""

    name: str
    centre: FiniteFloat
    scale: Annotated[FiniteFloat, Field(gt=0)]


class TableWeights(_Record):
    """A net trained on a table."""

    kind: Literal["table"] = "table"
    net: dict[str, Any]  # the arguments of tt.Net
    inputs: list[Column]
    outputs: list[Column]
    state: _Words  # as Net.state


class Span(_Record, Ranged):
    """One of a loop's signals. The controller sees it as -1 to 1 over its range."""

    range: tuple[_Number, _Number]
    unit: str = ""
    name: str = ""  # of a measured input or a state
    phase: bool = False  # an angle, which is seen as its sine and cosine

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if not self.half > 0:
            raise ValueError("its range does not rise")
        return self


class Meaning(_Record):
    """What a loop's weights take in and give out. A policy has no sensor."""

    period: _Seconds
    move_time: _Seconds
    hidden: Annotated[int, Field(ge=1, le=64)]
    reverse: bool = False  # a higher command lowers the reading
    sensor: Span | None
    inputs: Annotated[tuple[Span, ...], Field(max_length=16)]
    commands: Annotated[tuple[Span, ...], Field(min_length=1, max_length=4)]
    bias: bool = True
    amplitude: _Number = 1.0  # of the outputs. The weights themselves hold any other factor.

    @property
    def is_plain(self) -> bool:
        return self.bias and self.amplitude == 1

    @property
    def features(self) -> int:
        return sum(1 + span.phase for span in self.inputs) + (MOTION_FEATURES if self.sensor else 0)

    @property
    def weight_count(self) -> int:
        return self.hidden * (self.features + 1) + len(self.commands) * (self.hidden + 1)

    @property
    def checksum(self) -> int:
        """The `weights_id`, which is all that format 1 says of a meaning."""
        parts: list[object] = [
            (self.features, self.hidden, len(self.commands)),
            [(*span.range, "phase" if span.phase else "level") for span in self.inputs],
            [span.range for span in self.commands],
            self.period,
        ]
        parts += [self.sensor.range, self.move_time] if self.sensor else []
        parts += [] if self.is_plain else [self.bias, self.amplitude]
        return zlib.crc32(json.dumps(parts).encode())


class LearnedModel(_Record):
    """As [model] in a loop file, with the level and each input taken from its range's centre."""

    origin: int  # checksum of the [model] that it was refined from; 0 for none
    trusted: bool
    ease: _Number  # how much more gently than at first the plan arrives
    hold: tuple[_Number, _Number, _Number, _Number]
    drag: tuple[_Number, _Number, _Number]
    inertia: tuple[_Number, _Number]
    friction: _Number
    slow: _Number
    inputs: dict[str, list[tuple[_Number, _Number]]]  # a gain; a phase has its sine's and cosine's
    cross: dict[str, list[_Number]] = {}  # by partner, in the order of tt_cross.h

    @model_serializer(mode="wrap")
    def _brief(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key != "cross" or value}


class LoopWeights(_Record):
    """What one loop has learned. A file of format 1 has only the first three."""

    kind: Literal["loop"] = "loop"
    weights_id: Annotated[int, Field(strict=True, ge=0, lt=2**32)]
    values: _Words  # the net's, in the controller's order
    meaning: Meaning | None = None
    model: LearnedModel | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.meaning and len(self.values) != self.meaning.weight_count:
            raise ValueError("it has the wrong number of weights")
        if self.model and not (self.meaning and self.meaning.sensor):
            raise ValueError("it has a model and no sensor")
        return self


_Kind = TypeVar("_Kind", TableWeights, LoopWeights)
_SOURCES = {
    "table": "`trimtab train DATA`",
    "loop": "`trimtab train LOOP` or `trimtab device pull`",
}


def save(path: PathLike, weights: TableWeights | LoopWeights) -> None:
    members = {"trimtab": "weights", "format": FORMAT, **weights.model_dump()}
    lines = (f'  "{key}": {json.dumps(value)}' for key, value in members.items())
    files.write(path, "{\n" + ",\n".join(lines) + "\n}\n")


def load_table(path: PathLike) -> TableWeights:
    return _load(path, TableWeights)


def load_loop(path: PathLike) -> LoopWeights:
    return _load(path, LoopWeights)


def _load(path: PathLike, model: type[_Kind]) -> _Kind:
    kind = model.model_fields["kind"].default
    cure = f"Use a file from {_SOURCES[kind]}."
    try:
        members = json.loads(files.read_text(path, MAX_BYTES))
    except (ValueError, RecursionError) as error:
        raise Error(f"{path} is damaged, or not a weights file: {error}. {cure}") from None
    if not isinstance(members, dict) or members.pop("trimtab", None) != "weights":
        raise Error(f"{path} is not a weights file. {cure}")
    if (version := members.pop("format", None)) not in (1, FORMAT):
        raise Error(
            f"{path} has format {version!r}, and this trimtab reads up to {FORMAT}. Upgrade it."
        )
    if members.get("kind") != kind:
        raise Error(f"{path} holds weights of kind {members.get('kind')!r}, not {kind!r}. {cure}")
    try:
        return model.model_validate(members)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "values"
        raise Error(f"{path} is damaged at {place}: {first['msg']}. {cure}") from None
