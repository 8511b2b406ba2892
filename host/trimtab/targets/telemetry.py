"""A running board's samples, in engineering units."""

import math

import numpy as np

from trimtab._native import lib
from trimtab.core.controller import Controller
from trimtab.errors import Error
from trimtab.hw.device import Device, loop_as_built
from trimtab.hw.link.ports import BYTE_TIME
from trimtab.loop import AssistLoop, Loop, rows, scaling, timetable, watch
from trimtab.targets.trace import Trace

HEADROOM = 1.3  # of the line, for calls and their answers


class Samples(Trace):
    """Some of a running board's ticks, each with the board's own count. A gap is NaN."""

    def __init__(self, loop: Loop, *block: np.ndarray, keep: float = math.inf) -> None:
        super().__init__(loop, *block or (*rows.blank(loop, 0), np.zeros(0, np.int64)), keep=keep)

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

        def add(name: str, unit: str, values: rows.Row) -> None:
            while name in (known.partition(" (")[0] for known in table):
                name += "_"
            table[f"{name} ({unit})" if unit else name] = values

        for actuator, values in zip(loop.commands, self.commands.T, strict=True):
            add(actuator.name, actuator.unit, values)
        if loop.sensor:
            add("measurement", loop.sensor.unit, self.measurement)
            if control:
                add("setpoint", loop.sensor.unit, self.setpoint)
                add("reference", loop.sensor.unit, self.reference)
                add("share", loop.commands[0].unit, self.share)
        for signal, values in zip(loop.measured, self.inputs.T, strict=True):
            add(signal.name, signal.unit, values)
        if loop.sensor and control:
            add("modelled", loop.commands[0].unit, self.modelled)
            add("status", "", self.result[:, rows.STATUS])
        return table


def setpoint_units(loop: Loop, value: float) -> int:
    """One that the controller would hold at the range's end is likely a slip, and is refused."""
    loop = loop.assisted("On a board, a policy reads any setpoint from a pin. Leave it out.")
    if advice := watch.unfollowed(loop, value):
        raise Error(f"The setpoint {value:g} is outside sensor.range. {advice}")
    value = loop.sensor.near(value, loop.sensor.centre)
    return scaling.sensor_scale(loop.sensor).counts(value)


def set_setpoint(device: Device, loop: Loop, value: float) -> None:
    units = setpoint_units(loop, value)
    if loop.profile and device.status().profile in timetable.LEADING:
        raise Error("The profile is giving the setpoint. Abort it first.")
    device.set_setpoint(units)


def sensor_value(loop: Loop, units: int) -> float:
    return scaling.sensor_scale(loop.sensor).value(units) if loop.sensor else math.nan


def usual_bounds(loop: AssistLoop, reading: float) -> tuple[float, float]:
    """For a rig that a host drives: the sensor's range, widened to a reading, within its limits."""
    sensor = loop.sensor
    (least, most), room = sensor.limits or (-math.inf, math.inf), 0.1 * sensor.half
    return (
        max(min(sensor.range[0], reading - room), least),
        min(max(sensor.range[1], reading + room), most),
    )


class Telemetry:
    """Samples about `interval` seconds apart, or as often as the line can carry them."""

    def __init__(self, device: Device, loop: Loop, interval: float = 0.0) -> None:
        self.device = device
        self.loop = loop = loop_as_built(device.identity, loop, device.name)
        line_time = HEADROOM * BYTE_TIME * device.layout.sample_size
        self.every = min(math.ceil(max(interval, line_time) / loop.period), 65535)
        self._decoder = Controller(loop)
        self._scales = [scaling.Scale(one.centre, one.half) for one in loop.measured]
        self.start()

    def start(self) -> None:
        """A board stops sending when the host falls silent."""
        self.device.watch(self.every)

    def gather(self, seconds: float) -> Samples:
        self.device.link.listen(seconds)
        loop, samples = self.loop, self.device.samples()
        given, result = rows.blank(loop, len(samples))
        given[:] = math.nan
        for sample, row_in, row_out in zip(samples, given, result, strict=True):
            self._decoder.decode(sample.output, row_out)
            row_in[rows.SETPOINT] = sensor_value(loop, sample.setpoint)
            if sample.valid:
                row_in[rows.MEASUREMENT] = sensor_value(loop, sample.measurement)
                row_in[rows.INPUTS :] = [
                    math.nan if loop.sensor and counts == lib.TT_NO_INPUT else scale.value(counts)
                    for scale, counts in zip(self._scales, sample.inputs, strict=True)
                ]
            if sample.state != "armed":
                row_out[rows.REFERENCE] = math.nan
        return Samples(loop, given, result, np.array([one.tick for one in samples], np.int64))
