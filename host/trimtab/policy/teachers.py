"""Where examples of the right command come from: a log, or a Python function."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from trimtab import files
from trimtab.core.target import Target
from trimtab.errors import Error
from trimtab.loop import PolicyLoop
from trimtab.loop.rows import Row
from trimtab.plants.user import function_in
from trimtab.policy.batch import Batch
from trimtab.policy.episodes import TRAINING_SEEDS
from trimtab.policy.families import scaled_states

Function = Callable[[Row], float | Sequence[float] | Row]  # the states give the commands

FEWEST_ROWS, BLOCKS, HELD_OUT = 50, 50, 5  # one block of rows in five is kept for validation
MOST_STRAYS = 0.05  # the share of a log's rows that may lie outside the ranges
QUESTIONS, ROUNDS = 12_000, 6  # put to a function: in all, and in how many lots if there is a plant
ANYWHERE = 0.1  # the share of them that is drawn from the whole of the ranges
VISITED_TICKS = 50_000


class Examples(NamedTuple):
    states: Row
    commands: Row
    held_out: np.ndarray


class Teacher(Protocol):
    rounds: int

    def examples(self, student: Target) -> Examples:
        """All so far, after one more round."""


def teacher_of(
    loop: PolicyLoop, teacher: Function | files.PathLike, rng: np.random.Generator
) -> Teacher:
    """From a function, "teacher.py:function", or the name of a log."""
    if callable(teacher):
        return Asked(loop, teacher, rng)
    file, _, name = str(teacher).rpartition(":")
    if file.endswith(".py"):
        return Asked(loop, function_in(Path(file), name, "state"), rng)
    if name.endswith(".py"):
        raise Error(f"Say which function is the teacher, as in {teacher}:my_function.")
    return Logged(loop, teacher)


def _examples(states: Row, commands: Row, block: int) -> Examples:
    return Examples(states, commands, np.arange(len(states)) // block % HELD_OUT == HELD_OUT // 2)


def _outside(loop: PolicyLoop, states: Row) -> np.ndarray:
    levels = [not state.is_phase for state in loop.measured]
    return np.array((np.abs(scaled_states(loop, states)) > 1 + 1e-6) & levels)


class Logged:
    """A column for each state and each command, by name."""

    rounds = 1

    def __init__(self, loop: PolicyLoop, path: files.PathLike) -> None:
        from trimtab.logs import read_log

        log, count = read_log(path), len(loop.measured)
        names = [one.name for one in loop.measured] + [one.name for one in loop.commands]
        table = np.column_stack([log[log.find(name)] for name in names])
        table = table[np.isfinite(table).all(axis=1)]
        states, commands = table[:, :count], table[:, count:]
        centres, halves = np.transpose([(c.centre, c.half) for c in loop.commands])
        strays = np.hstack([_outside(loop, states), np.abs(commands - centres) > 1.01 * halves])
        for name, column in zip(names, strays.T, strict=True):
            if column.sum() > MOST_STRAYS * len(table):
                raise Error(
                    f"{column.mean():.0%} of {name} in {path} is outside its range. "
                    "Check its unit, or widen the range in the loop file."
                )
        kept = ~strays[:, :count].any(axis=1)
        if kept.sum() < FEWEST_ROWS:
            raise Error(f"{path} has {kept.sum()} whole rows. Log at least {FEWEST_ROWS}.")
        # Neighbouring rows are alike, so they are held out in blocks.
        self._examples = _examples(states[kept], commands[kept], kept.sum() // BLOCKS)

    def examples(self, student: Target) -> Examples:
        return self._examples


class Asked:
    """A function is asked about the states that the student itself gets into, if there is a plant.

    A student that had seen only the teacher's states would be lost after its first mistake.
    """

    def __init__(self, loop: PolicyLoop, function: Function, rng: np.random.Generator) -> None:
        self.loop, self.function, self.rng = loop, function, rng
        self.rounds = ROUNDS if loop.plant else 1
        self._count = max(round(QUESTIONS * loop.policy.effort / self.rounds), FEWEST_ROWS)
        self._states, self._commands = np.zeros((0, len(loop.measured))), list[Row]()

    def examples(self, student: Target) -> Examples:
        low, high = np.transpose([state.range for state in self.loop.measured])
        states = self.rng.uniform(low, high, (self._count, len(low)))
        if self.loop.plant and len(visited := self._visited(student)):
            swapped = self.rng.random(self._count) > ANYWHERE
            states[swapped] = self.rng.choice(visited, swapped.sum())
        self._commands += [self._ask(state.copy()) for state in states]
        self._states = np.concatenate([self._states, states])
        return _examples(self._states, np.array(self._commands), 1)

    def _visited(self, student: Target) -> Row:
        count = max(VISITED_TICKS // self.loop.episode_ticks, 4)
        seeds = TRAINING_SEEDS + self.rng.choice(TRAINING_SEEDS, min(count, 256), replace=False)
        batch = Batch(self.loop, seeds.tolist())
        out = batch.run(student, np.arange(len(seeds) if batch.compiled else len(seeds) // 8 + 1))
        states = out.truth[out.ran]
        return np.array(
            states[np.isfinite(states).all(axis=1) & ~_outside(self.loop, states).any(axis=1)]
        )

    def _ask(self, state: Row) -> Row:
        count = len(self.loop.commands)
        try:
            answer: Any = self.function(state)
            commands = np.array(answer, dtype=float).ravel()
        except Exception as error:
            raise Error(
                f"The teacher failed on {state.tolist()}: {type(error).__name__}: {error}. "
                "It is called with one array, of the states in the loop file's order."
            ) from error
        if len(commands) != count or not np.isfinite(commands).all():
            raise Error(
                f"The teacher gave {answer!r} for the state {state.tolist()}. "
                f"Make it return {count} finite number{'s' * (count > 1)}: one for each command."
            )
        return commands
