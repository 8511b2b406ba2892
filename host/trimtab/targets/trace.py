"""The one trace: what a target was given and what it gave, a row a tick, with named columns."""

import math
from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np

from trimtab.errors import Error
from trimtab.loop import Loop, rows
from trimtab.loop.rows import Row


class _Column:
    """A column as an attribute of the same name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, trace: "Trace", owner: type) -> Row:
        return self if trace is None else trace.fixed_columns[self._name]


class Trace:
    """`given` and `result` are laid out as in `trimtab.loop.rows`.

    Rows arrive in blocks, which are joined only when they are read. A subclass may put more
    arrays in each block, after those two.
    """

    setpoint, measurement, reference = _Column(), _Column(), _Column()
    share, modelled, authority = _Column(), _Column(), _Column()

    def __init__(self, loop: Loop, *block: Any, first: int = 0, keep: float = math.inf) -> None:
        self.loop = loop
        self.first = first  # the first tick kept
        self._keep = max(1, keep)  # a block goes once this many rows have come after it
        self._blocks: list[tuple[Any, ...]] = [block] if block else []
        self._count = len(block[0]) if block else 0
        self._loose = array("d")  # single rows, not yet in a block

    def add(self, *block: Any) -> None:
        self._blocks.append(block)
        self._count += len(block[0])
        while self._count - (oldest := len(self._blocks[0][0])) >= self._keep:
            del self._blocks[0]
            self.first += oldest
            self._count -= oldest

    def add_row(self, given: Row, result: Row) -> None:
        self._loose.frombytes(given.tobytes() + result.tobytes())

    @property
    def parts(self) -> tuple[Any, ...]:
        """All the rows kept, as one block."""
        if self._loose or not self._blocks:
            given, result = map(len, rows.blank(self.loop))
            table = np.array(self._loose).reshape(-1, given + result)
            self.add(table[:, :given].copy(), table[:, given:].copy())
            del self._loose[:]
        if len(self._blocks) > 1:
            self._blocks[:] = [tuple(map(np.concatenate, zip(*self._blocks, strict=True)))]
        return self._blocks[0]

    @property
    def given(self) -> Row:
        return np.asarray(self.parts[0])

    @property
    def result(self) -> Row:
        return np.asarray(self.parts[1])

    def __len__(self) -> int:
        return len(self.given) if self._loose else self._count

    @property
    def time(self) -> Row:
        return np.arange(self.first, self.first + len(self), dtype=float) * self.loop.period

    @property
    def inputs(self) -> Row:
        """The measured extras, or a policy's states."""
        return self.given[..., rows.INPUTS :]

    @property
    def commands(self) -> Row:
        return self.result[..., rows.COMMANDS :]

    @property
    def command(self) -> Row:
        return self.commands[..., 0]

    def flagged(self, name: str) -> np.ndarray:
        """Whether one of `rows.FLAGS` was so, on each tick."""
        if name not in rows.FLAGS:
            raise Error(f"There is no flag {name!r}. Choose from {', '.join(rows.FLAGS)}.")
        status = np.nan_to_num(self.result[..., rows.STATUS]).astype(int)
        return np.asarray(status >> rows.FLAGS.index(name) & 1, dtype=bool)

    @property
    def flag_notes(self) -> list[str]:
        """What to tell a user of a held setpoint, a cut-back command or a missing input."""
        found = ((note, np.flatnonzero(self.flagged(name))) for name, note in rows.NOTES.items())
        return [
            f"{note} That was so on {len(at):,} ticks, first at {self.time[at[0]]:g} s."
            for note, at in found
            if len(at)
        ]

    @property
    def fixed_columns(self) -> dict[str, Row]:
        """Those that every loop has."""
        return dict([*_named(rows.GIVEN, self.given), *_named(rows.RESULT, self.result)])

    @property
    def named_inputs(self) -> dict[str, Row]:
        return dict(_named((one.name for one in self.loop.measured), self.inputs))

    @property
    def named_commands(self) -> dict[str, Row]:
        return dict(_named((one.name for one in self.loop.commands), self.commands))

    @property
    def columns(self) -> dict[str, Row]:
        """Every signal by name. A name of the user's that is already taken gains an underscore."""
        fixed = self.fixed_columns
        columns = {"time": self.time} | {name: fixed[name] for name in rows.units(self.loop)}
        for name, values in (*self.named_inputs.items(), *self.named_commands.items()):
            while name in columns:
                name += "_"
            columns[name] = values
        return columns

    def __getitem__(self, name: str) -> Row:
        columns = self.columns
        if name not in columns:
            raise Error(f"The record has no signal {name!r}. Choose from {', '.join(columns)}.")
        return columns[name]


def _named(names: Iterable[str], table: Row) -> list[tuple[str, Row]]:
    return [(name, table[..., i]) for i, name in enumerate(names)]
