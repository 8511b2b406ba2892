"""The record of a run: every tick's signals, and all that is needed to replay them.

The file is a NumPy .npz with no pickled data. `header` is the UTF-8 JSON of `_Header`. `given` has
a float64 row for each tick: setpoint, measurement, track, rate, accel and the measured inputs. So
has `result`: the columns that the header lists as `results`, and then the commands.

In a group's record the axes lie side by side in each row, and each axis's part of `given` is as
wide as the widest. Format 1 has no model and no `core_id`, and `modelled` and `status` read as NaN.
"""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trimtab import files
from trimtab._native import ffi, lib
from trimtab.core.target import Target
from trimtab.core.version import core_id
from trimtab.errors import Error
from trimtab.logs import units
from trimtab.loop import Group, Loop, LoopFile, from_dict, rows, scaling, timetable
from trimtab.loop.messages import validated
from trimtab.loop.rows import Row
from trimtab.loop.weights import LearnedModel, LoopWeights
from trimtab.targets import open_any
from trimtab.targets.trace import Trace

FORMAT = 2
SIZE_LIMIT = 2 << 30  # bytes, unpacked: over 20 million ticks of a plain loop
_FORMULA = re.compile(r'(^|;)(?=[ "]*[=+@-])')  # many spreadsheets split cells at semicolons


class Action(BaseModel):
    """Something done to the controller just before a tick."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tick: Annotated[int, Field(ge=0)]
    name: Literal["retune", "restart", "teach", "weights", "learned", "start", "pause", "abort"]
    value: Any = None
    axis: str | None = None  # in a group, unless it is done to the whole

    def apply(self, target: Any) -> None:
        target = target if self.axis is None else target[self.axis]
        if self.name == "retune":
            target.retune(**self.value)
        elif self.name == "restart" and self.value is None:
            target.restart()
        elif self.name == "restart":
            target.restart(self.value)
        elif self.name in timetable.ACTIONS:
            getattr(target, self.name)()
        elif self.name == "teach":
            target.teach(self.value)
        elif self.name == "learned":
            target.learned = LoopWeights.model_validate(self.value)
        else:
            target.weights = self.value


def twin_of(target: str, loop: LoopFile, learn: bool) -> Any:
    """The host's controller that must give the same results as `target`."""
    return open_any("float" if target == "float" else "fixed", loop, learn)


@dataclass(frozen=True)
class Mismatch:
    """Where a target first differed from the host's twin."""

    tick: int
    field: str
    got: float
    expected: float

    def __str__(self) -> str:
        return f"tick {self.tick}, {self.field}: {self.got!r}, where the twin has {self.expected!r}"


def first_mismatch(loop: LoopFile, tick: int, got: Row, expected: Row) -> Mismatch:
    """Of two result rows that differ. A command is named before anything else."""
    if isinstance(loop, Group):
        got, expected = rows.parts(loop, got), rows.parts(loop, expected)
        index = int((got != expected).any(axis=1).argmax())
        found = first_mismatch(loop.axes[index].loop, tick, got[index], expected[index])
        return replace(found, field=f"{loop.names[index]}.{found.field}")
    names = [*rows.RESULT, *(actuator.name for actuator in loop.commands)]
    order = [*range(rows.COMMANDS, len(names)), *range(rows.COMMANDS)]
    at = next((i for i in order if got[i] != expected[i]), rows.COMMANDS)
    return Mismatch(tick, names[at], float(got[at]), float(expected[at]))


@dataclass(frozen=True)
class Replay:
    result: Row  # the twin's
    mismatches: int
    first_mismatch: Mismatch | None


class _Header(BaseModel):
    trimtab: Literal["record"]
    format: int
    target: str
    learn: bool
    first_tick: Annotated[int, Field(ge=0)]
    loop: dict[str, Any]
    weights: list[list[list[float]]] = []
    model: LearnedModel | None = None
    learned: list[LoopWeights] = []  # a group has this for each axis, in place of those two
    core_id: int = 0  # of the version that made it; format 1 does not say
    actions: list[Action]
    results: tuple[str, ...] = ("reference", "share", "authority", "fault")  # before the commands


class Record(Trace):
    """A trace, with all else that a twin needs to give the same results."""

    def __init__(
        self,
        trace: Trace,
        target: str,
        learn: bool = True,
        actions: Sequence[Action] = (),
        weights: scaling.Weights | None = None,  # at tick 0; None: the loop's
        model: LearnedModel | None = None,  # likewise
        made_by: int | None = None,  # the id of the core; None: this one
    ) -> None:
        super().__init__(trace.loop, trace.given, trace.result, first=trace.first)
        self.target, self.learn, self.actions = target, learn, actions
        self._weights, self.model = weights, model
        self._made_by = core_id() if made_by is None else made_by

    @property
    def weights(self) -> scaling.Weights:
        return self._weights or scaling.first_weights(self.loop)

    @property
    def other_version(self) -> bool:
        """Whether another version of the controller made it, so that a replay may differ."""
        return self._made_by != core_id()

    @property
    def time(self) -> Row:
        """Rounded to a picosecond, so that three ticks of 0.1 s read as 0.3."""
        return super().time.round(12)

    def save(self, path: files.PathLike) -> Path:
        """A name that ends in .csv gets the columns alone. Any other gets the whole record."""
        if Path(path).suffix.lower() == ".csv":
            return write_csv(path, self.columns)
        header = _Header(
            trimtab="record",
            format=FORMAT,
            target=self.target,
            learn=self.learn,
            first_tick=self.first,
            core_id=self._made_by,
            actions=list(self.actions),
            results=rows.RESULT,
            **self._start(),
        )
        content = io.BytesIO()
        text = np.frombuffer(header.model_dump_json().encode(), np.uint8)
        np.savez(content, header=text, given=self.given, result=self.result)
        return files.write(path, content.getvalue())

    def _start(self) -> dict[str, Any]:
        """The fields of the header from which `_fresh_twin` is made again."""
        model = self.model
        if not model and self.loop.net.weights:  # the file gave that too
            model = self._fresh_twin().learned.model
        weights = [layer.tolist() for layer in self.weights]
        return {"loop": without_weights(self.loop), "weights": weights, "model": model}

    def _fresh_twin(self) -> Any:
        twin = twin_of(self.target, self.loop, self.learn)
        if self.model:
            twin.learned = twin.learned.model_copy(update={"model": self.model})
        twin.weights = self.weights
        return twin

    def replay(self) -> Replay:
        """Give the recorded inputs to a fresh twin, and compare its results with those recorded."""
        if self.first:
            raise Error(
                f"The record starts at tick {self.first:,}, so the controller's state there "
                "is unknown. Record a shorter run to replay it."
            )
        twin = self._fresh_twin()
        given = np.ascontiguousarray(self.given, dtype=float)
        result = np.zeros(self.result.shape)
        start = 0
        for action in sorted(self.actions, key=lambda action: action.tick):
            _play(twin, given[start : action.tick], result[start : action.tick])
            start = action.tick
            try:
                action.apply(twin)
            except (TypeError, AttributeError, ValidationError):
                raise Error(f"The record's {action.name} at tick {start} is damaged.") from None
        _play(twin, given[start:], result[start:])
        recorded = np.where(np.isnan(self.result).all(axis=0), result, self.result)
        differing = np.flatnonzero((result != recorded).any(axis=1))
        if not len(differing):
            return Replay(result, 0, None)
        tick = int(differing[0])
        first = first_mismatch(self.loop, tick, recorded[tick], result[tick])
        return Replay(result, len(differing), first)


def without_weights(loop: Loop) -> dict[str, Any]:
    """The keys of a loop as a record has them. It holds the weights itself."""
    values = loop.model_dump(mode="json", exclude_unset=True)
    values.get("net", {}).pop("weights", None)
    return values


def _play(twin: Target, given: Row, result: Row) -> None:
    if not twin.native:
        for pair in zip(given, result, strict=True):
            twin.tick(*pair)
        return
    tick, context = twin.native
    lib.tt_play(
        *(ffi.cast("tt_play_tick", tick), ffi.cast("void *", context), len(given)),
        *(ffi.cast("double *", given.ctypes.data), given.shape[1]),
        *(ffi.cast("double *", result.ctypes.data), result.shape[1]),
    )


def write_csv(path: files.PathLike, columns: Mapping[str, Row]) -> Path:
    return files.write(path, csv_text(columns))


def csv_text(columns: Mapping[str, Row], heading: bool = True) -> str:
    """Numbers keep every digit. A spreadsheet takes no heading for a formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if heading:
        writer.writerow(_FORMULA.sub(r"\1'", units.printable(name)) for name in columns)
    table = np.column_stack(list(columns.values()))
    for start in range(0, len(table), 4096):
        writer.writerows(table[start : start + 4096].tolist())
    return text.getvalue()


def _unpack(path: files.PathLike) -> list[np.ndarray]:
    with zipfile.ZipFile(io.BytesIO(files.read_bytes(path, SIZE_LIMIT))) as archive:
        if sum(member.file_size for member in archive.infolist()) > SIZE_LIMIT:
            raise Error(f"{path} unpacks to more than {SIZE_LIMIT >> 30} GiB. Record less at once.")
        members = (archive.open(f"{name}.npy") for name in ("header", "given", "result"))
        return [np.lib.format.read_array(member, allow_pickle=False) for member in members]


class _Version(BaseModel):
    trimtab: Literal["record"]
    format: int


def load_record(path: files.PathLike) -> Record:
    damaged = Error(
        f"{path} is damaged, or not a run record. Use a file from `trimtab run --record`; "
        "a CSV file holds too little to replay."
    )
    try:
        text, given, result = _unpack(path)
        if (version := _Version.model_validate_json(text.tobytes()).format) not in (1, FORMAT):
            raise Error(
                f"{path} has format {version}, and this trimtab reads up to {FORMAT}. Upgrade it."
            )
        header = _Header.model_validate_json(text.tobytes())
    except _UNREADABLE:
        raise damaged from None
    grouped = "axes" in header.loop
    loop: Any = (
        validated(Group, header.loop, str(path)) if grouped else from_dict(header.loop, path)
    )
    count = len(loop.axes) if grouped else 1
    given_width, result_width = map(len, rows.blank(loop))
    widths = given_width, result_width + count * (len(header.results) - len(rows.RESULT))
    for array, width in zip((given, result), widths, strict=True):
        if array.dtype != float or array.shape != (*given.shape[:1], width) or array.ndim != 2:
            raise damaged
    parts = [_todays_columns(part, header.results) for part in np.hsplit(result, count)]
    trace = Trace(loop, given, np.hstack(parts), first=header.first_tick)
    if grouped:
        from trimtab.targets.group import GroupRecord

        if len(header.learned) != count:
            raise damaged
        return GroupRecord(
            trace, header.target, header.learn, header.actions, header.learned, header.core_id
        )
    weights = scaling.checked_weights(loop, header.weights)
    return Record(
        trace, header.target, header.learn, header.actions, weights, header.model, header.core_id
    )


def _todays_columns(result: Row, names: Sequence[str]) -> Row:
    """A column that is newer than the record is NaN throughout, and a replay leaves it out."""
    kept, absent = dict(zip(names, result.T, strict=False)), np.full(len(result), np.nan)
    columns = [*(kept.get(name, absent) for name in rows.RESULT), result[:, len(names) :]]
    return np.column_stack(columns)


_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, ValidationError, KeyError, ValueError, EOFError),
    *(RuntimeError, OSError, MemoryError),
)
