"""The newest samples of a board, as the signals that are plotted, in bounded memory."""

import math
import threading
from itertools import chain
from typing import NamedTuple

import numpy as np

from trimtab.loop import Group, LoopFile, rows
from trimtab.loop.control import Actuator, Input
from trimtab.loop.group import own_loops
from trimtab.loop.rows import Row
from trimtab.targets.records import csv_text
from trimtab.targets.telemetry import Samples

KEPT = 100_000  # samples


class Curve(NamedTuple):
    name: str
    unit: str
    panel: int = 0  # curves with the same number share a plot
    half: float = 0.0  # of its signal's range
    axis: str = ""  # its name, in a group

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


def _curves(fresh: Samples, acting: bool = True) -> list[tuple[Curve, Row]]:
    """In the order of a history's columns, after the time."""
    loop, curves = fresh.loop, []
    others: list[tuple[Input | Actuator, Row]] = [*zip(loop.measured, fresh.inputs.T, strict=True)]
    if loop.sensor:
        sensor, drive = loop.sensor, loop.actuator
        armed = np.where(np.isnan(fresh.reference), math.nan, 1.0)
        # The core counts the model's part from the middle of the range, and a user from zero.
        acts = acting & (fresh.result[:, rows.FAULT] == 0)
        model, net = armed * acts * (drive.centre + fresh.modelled), armed * fresh.share
        pid = fresh.command - model - net + (math.nan if drive.relay else 0.0)
        levels = {"measurement": fresh.measurement, "plan": fresh.reference}
        levels = {name: sensor.near(row, fresh.setpoint) for name, row in levels.items()}
        levels["setpoint"] = fresh.setpoint
        parts = {"command": fresh.command, "PID": pid, "model": model, "net": net}
        curves += [(Curve(name, sensor.unit, 0, sensor.half), row) for name, row in levels.items()]
        curves += [(Curve(name, drive.unit, 1, drive.half), row) for name, row in parts.items()]
    else:
        others += zip(loop.commands, fresh.commands.T, strict=True)
    for panel, (one, row) in enumerate(others, 2):
        curves.append((Curve(one.name, one.unit, panel, one.half), row))
    return curves


class History:
    """One thread adds, and others read. Time goes on through a lost link, with a gap."""

    def __init__(self, loop: LoopFile, kept: int = KEPT) -> None:
        self.axes = loop.names if isinstance(loop, Group) else [""]
        self.curves = [
            curve._replace(axis=name)
            for name, own in zip(self.axes, own_loops(loop), strict=True)
            for curve, _ in _curves(Samples(own))
        ]
        self.acting = [True] * len(self.axes)  # whether its mode lets the model and the net act
        self._kept, self._count = kept, 0
        self._table = np.empty((2 * kept, 1 + len(self.curves)))
        self._lock = threading.Lock()
        self._tick: int | None = None
        self.now = 0.0

    def add(self, fresh: Samples) -> None:
        if fresh:
            before = fresh.ticks[0] if self._tick is None else self._tick
            ticks = np.cumsum(np.diff(fresh.ticks, prepend=before) % 2**32)
            self._tick = int(fresh.ticks[-1])
            times = (self.now + ticks * fresh.loop.period).round(9)
            columns = (row for _, row in chain(*map(_curves, fresh.axes, self.acting)))
            self._append(np.column_stack([times, *columns]))

    def skip(self, seconds: float) -> None:
        """Leave a gap, after which the board may count its ticks from anywhere."""
        if self._tick is not None:
            self._append(np.array([[self.now + seconds / 2, *[math.nan] * len(self.curves)]]))
            self.now, self._tick = self.now + seconds / 2, None

    def _append(self, block: Row) -> None:
        block = block[-self._kept :]
        with self._lock:
            if self._count + len(block) > len(self._table):
                self._table[: self._kept] = self._table[self._count - self._kept : self._count]
                self._count = self._kept
            self._table[self._count : self._count + len(block)] = block
            self._count += len(block)
            self.now = float(block[-1, 0])

    def last(self, seconds: float = math.inf) -> Row:
        """A row a sample: its time, and then each curve."""
        with self._lock:
            kept = self._table[max(self._count - self._kept, 0) : self._count]
            return newest(kept, seconds).copy()

    def of_axis(self, table: Row, index: int) -> Row:
        """The time and one axis's curves, from rows that `last` gave."""
        own = (at for at, curve in enumerate(self.curves, 1) if curve.axis == self.axes[index])
        return table[:, [0, *own]]

    def csv(self, table: Row) -> str:
        columns = {"time (s)": table[:, 0]}
        for curve, values in zip(self.curves, table.T[1:], strict=True):
            curve = curve._replace(name=f"{curve.axis}.{curve.name}") if curve.axis else curve
            while curve.label in columns:
                curve = curve._replace(name=curve.name + "_")
            columns[curve.label] = values
        return csv_text(columns)


def newest(table: Row, seconds: float) -> Row:
    return table[np.searchsorted(table[:, 0], table[-1:, 0].max(initial=0) - seconds) :]


def thinned(table: Row, points: int) -> Row:
    """About so many rows. Each stretch keeps its least and its most, so that no spike is lost."""
    if len(table) <= points:
        return table
    # Stretches that are fixed in time keep a moving plot from shimmering.
    width = 2.0 ** math.ceil(math.log2(2 * (table[-1, 0] - table[0, 0]) / points))
    starts = np.flatnonzero(np.diff(table[:, 0] // width, prepend=-1))
    least, most = np.fmin.reduceat(table, starts), np.fmax.reduceat(table, starts)
    falls = table[starts] > table[np.r_[starts[1:], len(table)] - 1]
    pairs = np.stack([np.where(falls, most, least), np.where(falls, least, most)], axis=1)
    return np.asarray(pairs.reshape(-1, table.shape[1]))
