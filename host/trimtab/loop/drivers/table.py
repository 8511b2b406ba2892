"""A voltage on an analog pin, through a calibration table."""

import math
from bisect import bisect_left
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from trimtab.errors import Error
from trimtab.loop.control import Signal
from trimtab.loop.drivers.analog import AnalogPin, Converted
from trimtab.loop.drivers.base import REACH, UNIT, Constants, SensorDriver
from trimtab.loop.section import Number

if TYPE_CHECKING:
    from trimtab.hw.build.pinout import Pinout

Points = tuple[tuple[float, float], ...]
Values = NDArray[np.float64]


def _one_way(points: Points) -> Points:
    points = tuple(sorted(points))
    steps = np.array([(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(points)])
    if not (steps[:, 0].all() and ((steps[:, 1] > 0).all() or (steps[:, 1] < 0).all())):
        raise ValueError(
            "must only rise or only fall. Give each point as [volts, reading], and look for a slip"
        )
    return points


class TableKeys(AnalogPin):
    table: (
        Annotated[
            tuple[tuple[Number, Number], ...],
            Field(min_length=2, max_length=256),
            AfterValidator(_one_way),
        ]
        | None
    ) = None  # points of [volts, reading]


class Piecewise(SensorDriver):
    """Any sensor whose reading is a rising or falling curve of its counts, from 0 to `full`."""

    full: int

    def follow(self, counts: Values, values: Values, slack: Values | float, cure: str) -> None:
        """Keep as few of these points as come within `slack` of all. `counts` are whole."""
        signal = self.signal
        self._counts, self._values = counts, values
        self.require_cover(values.min(initial=math.inf), values.max(initial=-math.inf), cure)
        ends = [self.counts(end) for end in signal.range]
        self.require_levels(abs(ends[1] - ends[0]) / self.samples, cure)
        scaled = ((values - signal.centre) / signal.half).clip(-REACH, REACH) * UNIT
        self._offset = round((scaled.max() + scaled.min()) / 2)
        self._gain = math.ceil(np.ptp(scaled) / 65532)
        levels = (scaled - self._offset) / self._gain
        allowed = np.broadcast_to(slack / signal.half * UNIT / self._gain + 0.5, counts.shape)
        self._knots = [(counts[i], levels[i]) for i in corners(counts, levels, allowed)]

    def counts(self, value: float) -> float:
        """Past its ends the sensor goes on, so that the reading is not valid."""
        way = 1 if self._values[-1] > self._values[0] else -1
        beyond = (-1, self.full)[::way]
        return float(np.interp(value, self._values[::way], self._counts[::way], *beyond))

    def constants(self) -> Constants:
        return {
            "curve.knots": [
                n for at, level in self._knots for n in (int(at) - 32768, round(level))
            ],
            "curve.offset": self._offset,
            "curve.gain": self._gain,
            "curve.pieces": len(self._knots) - 1,
        }


class Curved(Piecewise, Converted):
    """One on an analog pin."""

    name = "table"

    def constants(self) -> Constants:
        return {"slot": self.slot, **super().constants()}


def corners(x: Values, y: Values, slack: Values) -> list[int]:
    """Where straight pieces meet, each as long as it can be."""
    found = [0]

    def strays(end: int) -> bool:
        part, ends = slice(found[-1], end), [found[-1], end]
        return bool((np.abs(np.interp(x[part], x[ends], y[ends]) - y[part]) > slack[part]).any())

    while found[-1] < len(x) - 1:
        found.append(bisect_left(range(len(x)), True, found[-1] + 2, key=strays) - 1)
    return found


class TableSensor(Curved):
    keys, needs = TableKeys, "analog and table = [[volts, reading], ...]"

    @classmethod
    def complete(cls, table: TableKeys, given: set[str]) -> bool:
        return given == {"analog", "table"}

    def __init__(self, key: str, table: TableKeys, signal: Signal, pinout: "Pinout") -> None:
        super().__init__(key, table, signal, pinout)
        volts, values = np.transpose(table.table or ())
        top = pinout.pins.analog.volts
        if volts[0] < 0 or volts[-1] > top:
            raise Error(
                f"board.{key}.table runs from {volts[0]:g} to {volts[-1]:g} V, and a pin of "
                f"{pinout.board.name} reads 0 to {top:g}. Give each point as [volts, reading]."
            )
        at = (volts / top * self.full).clip(0, 65535)
        counts = np.r_[np.floor(at[0]), np.round(at[1:-1]), np.ceil(at[-1])]
        counts, kept = np.unique(counts, return_index=True)
        self.follow(counts, values[kept], 0.0, "Add points to its table")
