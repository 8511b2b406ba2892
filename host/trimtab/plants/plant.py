"""A plant is a plain function. This module describes one, and steps it through fixed buffers."""

import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trimtab.errors import Error
from trimtab.loop import LoopFile
from trimtab.loop.rows import Row

# step(x, u, parameters, y, dt) takes the addresses of four float64 buffers, and gives 0 to stop.
Step = Callable[[int, int, int, int, float], int]
SLOTS, TABLES = 10, 12  # see `Tabled`
STARTS = 100  # a stream of the seed, apart from the rig's


class PlantError(Error):
    """The plant's function failed, or stopped giving numbers."""


def suggestion(name: str, known: list[str]) -> str:
    close = get_close_matches(name.lower(), known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."


@dataclass(frozen=True, eq=False)
class Tabled:
    """A plant's function as `step(x, u, dt, row)`, which is compiled once for all tables.

    The row has SLOTS for the parameters, then its own length and that of `x`, then the tables.
    """

    step: Callable[[Row, float, float, Row], float]
    blank: Row

    @classmethod
    def of(cls, step: Callable[..., Any], states: int, *tables: ArrayLike) -> "Tabled":
        values = np.concatenate(tables, axis=None, dtype=float)
        return cls(step, np.r_[np.zeros(SLOTS), TABLES + len(values), states, values])

    def row(self, parameters: Sequence[float]) -> Row:
        return np.concatenate([parameters, self.blank[len(parameters) :]])

    def __call__(self, x: Row, u: float, dt: float, *parameters: float) -> float:
        return self.step(x, u, dt, self.row(parameters))


@dataclass(frozen=True)
class Plant:
    """`function(x, u, dt, name=value, ...)` advances `x` in place and returns what is measured."""

    name: str
    function: Callable[..., Any]
    state: tuple[float, ...]
    settings: Mapping[str, float] = field(default_factory=dict)
    counts: tuple[str, ...] = ()  # keywords that a loop file can set, but that cannot vary
    compiles: bool = True  # false if its work is done by a library that Numba cannot call
    sticks: bool = True  # it may have static friction, so it is linearised while it moves
    settles: bool = False  # it is known to come to rest under any steady command

    @property
    def parameters(self) -> dict[str, float]:
        """The function's leading numeric keywords, in order, with the loop file's values."""
        values = {}
        for keyword in list(inspect.signature(self.function).parameters.values())[3:]:
            value = self.settings.get(keyword.name, keyword.default)
            if keyword.kind != keyword.POSITIONAL_OR_KEYWORD or type(value) not in (int, float):
                break
            values[keyword.name] = float(value)
        return values

    def start(self, loop: LoopFile, seed: int = 0) -> "Process":
        """A policy's episode starts at a random state, within `policy.spread` of `state`."""
        spread = np.array(loop.spread)
        if len(spread) != len(self.state):
            return Process(self, loop)
        state = np.random.default_rng([seed, STARTS]).uniform(
            self.state - spread, self.state + spread
        )
        return Process(self, loop, state)


class Process:
    """A plant in motion. It has had one tick at the safe command, so `y` is its first output."""

    def __init__(self, plant: Plant, loop: LoopFile, state: Row | None = None) -> None:
        self.plant = plant
        self.period = loop.period
        self.x = np.array(plant.state if state is None else state, dtype=float)
        self.u = np.array([command.safe for command in loop.commands])
        values, function = list(plant.parameters.values()), plant.function
        row = function.row(values) if isinstance(function, Tabled) else np.array(values)
        self.parameters = row[: len(values)]
        self.y = self.call(self.x, self.u)
        self.note = ""  # why the plant runs uncompiled
        needed = len(loop.signals) - len(loop.inputs) - (loop.followed is not None)
        if len(self.y) < needed or not np.isfinite(self.y).all():
            raise Error(
                f"The plant {plant.name} returned {self.y.tolist()}. "
                f"Make it return {needed} finite number{'s' * (needed > 1)}: what is measured."
            )

    def call(self, x: Row, u: Row) -> Row:
        """One uncompiled step from any state."""
        command = u if len(u) > 1 else float(u[0])
        try:
            with np.errstate(all="ignore"):
                measured = self.plant.function(x, command, self.period, *self.parameters.tolist())
                return np.array(measured, dtype=float).ravel()
        except OverflowError:
            return np.array([np.inf])
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise PlantError(
                f"The plant {self.plant.name} failed in {place.name}, line {place.lineno}: "
                f"{type(error).__name__}: {error}. It is called as f(x, u, dt) with x of length "
                f"{len(x)}; `state` in [plant] sets that length."
            ) from error

    def interpreted(self, *addresses: float) -> int:
        """The `Step` that needs no compiler."""
        self.y[:] = self.call(self.x, self.u)
        return 1

    def compile(self) -> Step | None:
        """The `Step` as machine code, or None, with any reason that a user can mend in `note`."""
        from trimtab.plants.native import compiled, tabled

        if not self.plant.compiles:
            return None
        if isinstance(self.plant.function, Tabled):
            return tabled(self.plant.function.step)
        sizes = len(self.x), len(self.u), len(self.parameters), len(self.y)
        step, self.note = compiled(self.plant.function, *sizes)
        return step
