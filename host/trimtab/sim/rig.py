"""Everything outside the controller: the plant, its sensors and actuators, and their faults."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from trimtab.errors import Error
from trimtab.loop import Group, LoopFile, rows
from trimtab.loop.rows import Row
from trimtab.loop.simulation import Event
from trimtab.plants import resolve, settings_of, suggestion
from trimtab.plants.plant import Plant, PlantError
from trimtab.sim import kernel
from trimtab.sim.drives import drive_series
from trimtab.sim.kernel import Block, Parts

FAULT_SIZES = {"stuck": 0.0, "dropped": 0.05, "spiking": 0.1, "weak": 0.7, "dead": 0.0}
FAULT_SIZES["backlash"] = 0.02
SPIKE_CHANCE = 0.005
DELAY_LIMIT = 100_000  # ticks
NOISE, GLITCHES, DRIVES, SETPOINTS, SWEEP = range(5)  # independent streams of one seed


class Driven(Protocol):
    """What a rig needs of a target, or of a group's."""

    @property
    def native(self) -> tuple[int, int] | None: ...

    def tick(self, given: Row, result: Row) -> None: ...


def _each(key: str, values: Sequence[float], count: int) -> Row:
    if len(values) > count:
        raise Error(f"plant.{key} has {len(values)} numbers. Give one for each of {count} signals.")
    return np.pad(np.array(values, dtype=float), (0, count - len(values)))


def _delays(loop: LoopFile, true: float | None) -> list[int]:
    """Of each command, in ticks. `true` is the plant's, where it is not what the loop believes."""
    if not isinstance(loop, Group):
        return [(loop if true is None else loop.replace(delay=true)).delay_ticks] * len(
            loop.commands
        )
    own = (_delays(loop.axes[index].loop, true)[0] for index in loop.driving)
    return [1 + (ticks - 1) * loop.every(i) for ticks, i in zip(own, loop.driving, strict=True)]


class Rig:
    """Two rigs with one seed have the same noise, loads and glitches, whatever controls them."""

    def __init__(
        self, loop: LoopFile, seed: int = 0, compiled: bool = True, plant: Plant | None = None
    ) -> None:
        settings = settings_of(loop)
        self.loop = loop
        self.process = process = (plant or resolve(loop)).start(loop, seed)
        self.step = process.compile() if compiled else None
        self._noise = np.random.default_rng([seed, NOISE])
        self._glitches = np.random.default_rng([seed, GLITCHES])
        self._drives = drive_series(loop, [seed, DRIVES])
        self._ranges = {drive.name: drive.range for drive in loop.scenario.drives if drive.range}
        self.loaded = True  # whether the drives that have a range are moving
        self._nominal = process.plant.parameters
        self._at_rest = process.x.copy(), process.y.copy()
        self.idle_inputs = self._hold_idle_inputs()
        self._names = self._series_names()
        self._events: Sequence[Event] = ()

        count = len(loop.signals)
        self._deviations = _each("noise", settings.noise, count)
        self.columns, self._commands = (np.array(one, np.int64) for one in rows.wiring(loop))
        sensors = np.zeros((count, 4))
        sensors[:, kernel.RESOLUTION] = _each("resolution", settings.resolution, count)
        delays = _delays(loop, settings.delay)
        if max(delays) > DELAY_LIMIT:
            raise Error(f"The delay is over {DELAY_LIMIT:,} ticks. Give it in seconds.")
        actuators = np.array(
            [
                [*one.range, 2 * one.half / 2**settings.bits, one.safe, 1.0, 0.0, one.safe, delay]
                for one, delay in zip(loop.commands, delays, strict=True)
            ]
        )
        queue, ticks = np.tile(process.u, (max(delays), 1)), np.zeros(1, np.int64)
        buffers = process.x, process.u, process.parameters, process.y
        self.parts = Parts(sensors, actuators, self._sources(), queue, ticks, *buffers)
        sensors[:, kernel.READING] = self.truth
        self._row_in, self._row_out = rows.blank(loop)
        self._pending: Block | None = None

    def _hold_idle_inputs(self) -> list[str]:
        """A measured extra that neither the plant nor a drive gives stays at its range's middle."""
        driven = {*self._nominal, "load", *self._drives}
        left = [signal for signal in self.loop.inputs if signal.name not in driven]
        idle = left[len(self.process.y) - len(self.loop.signals) + len(self.loop.inputs) :]
        for signal in idle:
            self._drives[signal.name] = partial(np.full_like, fill_value=signal.centre)
        return [signal.name for signal in idle]

    def _series_names(self) -> list[str]:
        """The plant's parameters, the load (unless the plant has its own), then driven inputs."""
        known = [*self._nominal, "load"]
        inputs = [signal.name for signal in self.loop.measured]
        for name in self._drives:
            if name not in known + inputs:
                raise Error(
                    f"Nothing is named {name!r} to drive. {suggestion(name, known + inputs)}"
                )
        for event in self.loop.scenario.events:
            for name in set(event.plant) - set(known):
                raise Error(f"The plant has no parameter {name!r}. {suggestion(name, known)}")
        return known + [name for name in self._drives if name not in known]

    def _sources(self) -> np.ndarray:
        """An input named after a parameter or a drive measures it. The plant gives the rest."""
        sources, outputs = [], iter(range(len(self.process.y)))
        extras = [one.name for one in self.loop.measured]
        names: list[Any] = [None] * (len(self.loop.signals) - len(extras)) + extras
        for name in names:
            source = -1 - self._names.index(name) if name in self._names else next(outputs, None)
            if source is None:
                raise Error(
                    f"Nothing gives the state {name!r}. Return it from the plant, or add a "
                    "[[scenario.drives]] of that name."
                )
            sources.append(source)
        return np.array(sources, dtype=np.int64)

    @property
    def ticks(self) -> int:
        return int(self.parts.ticks[0])

    @property
    def truth(self) -> Row:
        """The measured signals now, before the sensors."""
        return np.concatenate([self.process.y, self._series(1)[0, ::-1]]).take(self.parts.sources)

    def rest(self) -> None:
        """Put the plant back as it began, as if it had been switched off for long enough."""
        parts = self.parts
        parts.x[:], parts.y[:] = self._at_rest
        parts.queue[:] = parts.actuators[:, kernel.POSITION] = parts.actuators[:, kernel.SAFE]

    def suffer(self, events: Sequence[Event]) -> None:
        """From now on, these events are in force, and no others."""
        self._events = events
        faults, actuators = self._faults(), self.parts.actuators
        self.parts.sensors[0, kernel.STUCK] = "stuck" in faults
        actuators[0, kernel.GAIN] = 0.0 if "dead" in faults else faults.get("weak", 1.0)
        actuators[0, kernel.SLACK] = faults.get("backlash", 0.0) * self.loop.commands[0].half

    def _faults(self) -> dict[str, float]:
        return {
            event.fault: FAULT_SIZES[event.fault] if event.size is None else event.size
            for event in self._events
            if event.fault
        }

    def _series(self, count: int) -> Row:
        values = dict(self._nominal)
        for event in self._events:
            values |= event.plant
        series = np.zeros((count, len(self._names)))
        for name, value in values.items():
            series[:, self._names.index(name)] = value
        for name, drive in self._drives.items():
            times = np.arange(self.ticks, self.ticks + count, dtype=float) * self.loop.period
            column = series[:, self._names.index(name)]
            if name not in self._ranges:
                column += drive(times)
            else:
                column[:] = drive(times) if self.loaded else column.clip(*self._ranges[name])
        return series

    def block(self, given: Row) -> Block:
        """The next ticks, with their noise and loads drawn, ready to run."""
        count, faults = len(given), self._faults()
        noise = self._noise.standard_normal((count, len(self._deviations))) * self._deviations
        if "spiking" in faults or "dropped" in faults:
            spike, sign, drop = self._glitches.random((count, 3)).T
            height = faults.get("spiking", 0.0) * 2 * self.loop.signals[0].half
            noise[:, 0] += (spike < SPIKE_CHANCE) * np.copysign(height, sign - 0.5)
            noise[drop < faults.get("dropped", 0.0), 0] = np.nan
        result = np.zeros((count, len(self._row_out)))
        return Block(
            given, result, np.zeros_like(noise), noise, self._series(count), np.zeros(count)
        )

    def is_native(self, target: Driven) -> bool:
        return self.step is not None and target.native is not None

    def wiring(self, target: Driven) -> tuple[Any, Any, Any, Parts, Any]:
        """The arguments of `kernel.advance`: those before the block, and a tuple of the rest."""
        native = target.native if self.step else None
        row_in, row_out, process = self._row_in, self._row_out, self.process
        buffers = row_in, row_out, process.x, process.u, process.parameters, process.y
        addresses: Any = (native[1] if native else 0, *(buffer.ctypes.data for buffer in buffers))
        return (
            kernel.NativeTick(native[0]) if native else lambda *_: target.tick(row_in, row_out),
            self.step or process.interpreted,
            addresses,
            self.parts,
            (row_in, row_out, self.columns, self._commands, self.loop.period),
        )

    def advance(self, target: Driven, block: Block) -> bool:
        """Close the loop around `target` for one block. False if the plant's episode is over."""
        tick, step, addresses, parts, rest = self.wiring(target)
        process = self.process
        advance = kernel.compiled(kernel.advance) if self.is_native(target) else kernel.advance
        going: bool = advance(tick, step, addresses, parts, block, *rest)
        if not going and (self.step or not np.isfinite(process.y[0])):
            if np.isfinite(process.y[0]):
                process.call(process.x.copy(), process.u)  # Python says what compiled code cannot
            raise PlantError(
                f"The plant {process.plant.name} stopped giving numbers after "
                f"{self.ticks * self.loop.period:g} s. If the loop is unstable, tune it."
            )
        return going

    def read(self) -> Row:
        """This tick's readings, for a controller that the caller runs. Follow with `apply`."""
        block = self._pending = self._pending or self.block(np.zeros((1, len(self._row_in))))
        seen = zip(self.truth, block.noise[0], strict=True)
        return np.array([kernel.sense(self.parts.sensors, i, *pair) for i, pair in enumerate(seen)])

    def apply(self, commands: Sequence[float] | Row) -> None:
        """Hold these commands for one tick."""
        block = self._pending or self.block(np.zeros((1, len(self._row_in))))
        self._pending = None
        self.advance(_Holding(self._commands, commands), block)


class _Holding:
    """It gives set commands, in these columns."""

    native = None

    def __init__(self, columns: np.ndarray, commands: Sequence[float] | Row) -> None:
        self.columns, self.commands = columns, commands

    def tick(self, given: Row, result: Row) -> None:
        result[self.columns] = self.commands
