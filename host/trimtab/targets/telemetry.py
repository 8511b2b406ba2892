"""A running board's samples, in engineering units."""

import math
from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from trimtab._native import lib
from trimtab.core.controller import Controller
from trimtab.errors import Error
from trimtab.hw.device import Device
from trimtab.hw.link import protocol
from trimtab.hw.link.ports import BYTE_TIME
from trimtab.hw.matching import as_built
from trimtab.loop import AssistLoop, Group, Loop, LoopFile, rows, scaling, timetable, watch
from trimtab.loop.group import naming_axis, own_loops, run_loops
from trimtab.targets.trace import Trace

HEADROOM = 1.3  # of the line, for calls and their answers


class Samples(Trace):
    """Some of a running board's ticks, each with the board's own count. A gap is NaN.

    A group's have a part for each axis. Read its signals from `axes`.
    """

    def __init__(self, loop: Any, *block: np.ndarray, keep: float = math.inf) -> None:
        super().__init__(loop, *block or (*rows.blank(loop, 0), np.zeros(0, np.int64)), keep=keep)
        self._group = loop if isinstance(loop, Group) else None

    @property
    def axes(self) -> list["Samples"]:
        """Each axis's part. A lone loop is its own only axis."""
        if not (group := self._group):
            return [self]
        given, result = rows.parts(group, self.given), rows.parts(group, self.result)
        return [
            Samples(
                axis.loop.model_copy(update={"period": group.period}),
                *(given[:, index, : rows.INPUTS + len(axis.loop.inputs)], result[:, index]),
                self.ticks,
            )
            for index, axis in enumerate(group.axes)
        ]

    @property
    def ticks(self) -> np.ndarray:
        return np.asarray(self.parts[2])

    @property
    def time(self) -> rows.Row:
        """From the first sample, rounded to a picosecond."""
        ticks = np.cumsum(np.diff(self.ticks, prepend=self.ticks[:1]) % 2**32)
        return np.array(np.round(ticks * self.loop.period, 12), dtype=float)

    @property
    def ages(self) -> rows.Row:
        """Seconds before the newest sample."""
        return np.array((self.ticks[-1:] - self.ticks) % 2**32 * self.loop.period)

    def only(self, chosen: np.ndarray | slice) -> "Samples":
        return Samples(self.loop, *(part[chosen] for part in self.parts))

    def log(self, control: bool) -> dict[str, rows.Row]:
        """The columns of a log, with their units. `control` adds the controller's own signals."""
        loop, table = self.loop, {"time (s)": self.time}
        if self._group:
            for axis, part in zip(self._group.names, self.axes, strict=True):
                _, *columns = part.log(control).items()
                table |= {f"{axis}.{name}": values for name, values in columns}
            return table
        units, fixed, taken = rows.units(loop), self.fixed_columns, {"time"}

        def own(*names: str) -> list[tuple[str, str, rows.Row]]:
            return [(name, units[name], fixed[name]) for name in names if name in units]

        for name, unit, values in (
            *((one.name, one.unit, self.named_commands[one.name]) for one in loop.commands),
            *own("measurement", *("setpoint", "reference", "share") * control),
            *((one.name, one.unit, self.named_inputs[one.name]) for one in loop.measured),
            *own(*("modelled", "status") * control),
        ):
            while name in taken or name in table:
                name += "_"
            taken.add(name)
            table[f"{name} ({unit})" if unit else name] = values
        return table


def setpoint_units(loop: Loop, value: float) -> int:
    """One that the controller would hold at the range's end is likely a slip, and is refused."""
    loop = loop.assisted("On a board, a policy reads any setpoint from a pin. Leave it out.")
    if advice := watch.unfollowed(loop, value):
        raise Error(f"The setpoint {value:g} is outside sensor.range. {advice}")
    value = loop.sensor.near(value, loop.sensor.centre)
    return scaling.sensor_scale(loop.sensor).counts(value)


def set_setpoints(device: Device, loop: LoopFile, values: Mapping[int, float]) -> None:
    """By the index of the axis. If one is refused, none is sent."""
    loops, units = own_loops(loop), {}
    for index, value in values.items():
        if isinstance(loop, Group) and (outer := loop.outer(index)) is not None:
            raise Error(f"{loop.names[outer]} gives {loop.names[index]} its setpoint. Set that.")
        with naming_axis(loop.names[index] if isinstance(loop, Group) else ""):
            units[index] = setpoint_units(loops[index], value)
    if units and loops[0].profile and device.status().profile in timetable.LEADING:
        raise Error("The profile is giving the setpoint. Abort it first.")
    for index, counts in units.items():
        device.axes[index].set_setpoint(counts)


def usual_bounds(loop: AssistLoop, reading: float) -> tuple[float, float]:
    """For a rig that a host drives: the sensor's range, widened to a reading, within its limits."""
    sensor = loop.sensor
    (least, most), room = sensor.limits or (-math.inf, math.inf), 0.1 * sensor.half
    return (
        max(min(sensor.range[0], reading - room), least),
        min(max(sensor.range[1], reading + room), most),
    )


class _Decoder:
    """From one axis's samples to its rows."""

    def __init__(self, own: Loop, running: Loop) -> None:
        self._loop, self._controller = own, Controller(running)
        self._scales = [scaling.Scale(one.centre, one.half) for one in own.measured]

    def fill(self, sample: protocol.Sample, given: rows.Row, result: rows.Row) -> None:
        loop, level = self._loop, scaling.level_scale(self._loop)
        self._controller.decode(sample.output, result)
        given[rows.SETPOINT] = level.value(sample.setpoint)
        if sample.valid:
            given[rows.MEASUREMENT] = level.value(sample.measurement)
            given[rows.INPUTS : rows.INPUTS + len(self._scales)] = [
                math.nan if loop.sensor and counts == lib.TT_NO_INPUT else scale.value(counts)
                for scale, counts in zip(self._scales, sample.inputs, strict=True)
            ]
        if sample.state != "armed":
            result[rows.REFERENCE] = math.nan


class Telemetry:
    """Samples about `interval` seconds apart, or as often as the line can carry them."""

    def __init__(self, device: Device, loop: LoopFile, interval: float = 0.0) -> None:
        self.device = device
        self.loop = loop = as_built(device, loop)
        size = protocol.sample_size([axis.layout for axis in device.axes])
        self.every = min(math.ceil(max(interval, HEADROOM * BYTE_TIME * size) / loop.period), 65535)
        self._decoders = [*map(_Decoder, own_loops(loop), run_loops(loop))]
        self.start()

    def start(self) -> None:
        """A board stops sending when the host falls silent."""
        self.device.watch(self.every)

    def gather(self, seconds: float) -> Samples:
        self.device.link.listen(seconds)
        samples, count = self.device.samples(), len(self._decoders)
        ticks = np.array([one.tick for one in samples[::count]], np.int64)
        given, result = rows.blank(self.loop, len(ticks))
        given[:] = math.nan
        parts = (table.reshape(-1, table.shape[1] // count) for table in (given, result))
        for decoder, *each in zip(cycle(self._decoders), samples, *parts):
            decoder.fill(*each)
        return Samples(self.loop, given, result, ticks)
