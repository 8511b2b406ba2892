"""A bounded excitation of a real rig, logged on the chip's own clock."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from trimtab.errors import Error
from trimtab.hw.device import TIMEOUT, Device, timeout_ms
from trimtab.hw.link.protocol import Status
from trimtab.loop import Group, LoopFile, gainless, rows
from trimtab.loop.group import naming_axis, own_loops
from trimtab.targets.excitation import Span
from trimtab.targets.excited import Excited, Led, driving
from trimtab.targets.telemetry import Samples, Telemetry
from trimtab.targets.watch import SensorDoubt

WAKING = 0.3  # seconds that a sensor may take over its first reading
LOST_SAMPLES = 10  # in a row, after which the rig is no longer driven blind


class Experiment:
    """Excites a loop, or every axis of a group at times of its own. Axes are scouted one by one.

    A cascade is excited as one loop, from the innermost command to the outermost reading.

    The chip itself makes every axis safe if a reading leaves `bounds` or the host falls silent.
    `readings` keeps what was logged, however `run` ends.
    """

    def __init__(
        self,
        loop: LoopFile,
        *,
        seconds: float | None = None,
        levels: Span | None = None,
        bounds: Span | None = None,
        closed: bool = False,
        seed: int = 0,
    ) -> None:
        self._names = loop.names if isinstance(loop, Group) else [""]
        self.axes: list[Excited] = []
        loops = own_loops(loop)
        self._tops = [loop.top(at) if isinstance(loop, Group) else at for at in range(len(loops))]
        for at, (name, own) in enumerate(zip(self._names, loops, strict=True)):
            last = max((one for one, top in enumerate(self._tops) if top == at), default=at)
            with naming_axis(name):
                if self._tops[at] != at:
                    self.axes.append(Led(own, closed))
                    continue
                own = own if closed or last == at else driving(own, loops[last])
                self.axes.append(Excited(own, seconds, levels, bounds, closed, seed, at))
        self.loop, self.closed = gainless.all_runnable(loop), closed
        self.readings = Samples(self.loop)
        self.elapsed = 0.0
        self._first_tick, self._begun = 0, False
        self.every = 1
        self._sampled_at = 0  # the board's count of ticks, when a sample last came

    @property
    def seconds(self) -> float:
        return max(self.axes[top].seconds for top in self._tops)

    def run(
        self,
        device: Device,
        timeout: float = TIMEOUT,
        progress: Callable[[float], None] = lambda fraction: None,
        log: Callable[[Samples], None] = lambda fresh: None,
    ) -> None:
        timeout_ms(timeout)
        telemetry = Telemetry(device, self.loop)
        self.every = telemetry.every
        statuses = device.statuses()
        if statuses[0].state != "disarmed":
            raise Error(f"{device.name} is armed. Run `trimtab device disarm` first, to record.")
        self._sampled_at = statuses[0].ticks
        quickest = min(axis.loop.move_time for axis in self.axes)
        pause = min(timeout / 4, quickest / 50, max(self.loop.period, 0.05))
        self._start(telemetry, pause)
        fences = self._fences()
        try:
            self._begin_if_scouted()
            if self.closed:
                self._apply(device, self._asked())
                device.arm(timeout, *fences)
            else:
                device.take_over(*fences, timeout)
            telemetry.gather(0)
            while self.elapsed < self.seconds:
                fresh = telemetry.gather(pause)
                now = device.status()
                if now.state == "disarmed":  # the sample that stopped it may still be on its way
                    fresh.add(*telemetry.gather(pause).parts)
                for axis, given in zip(
                    self.axes, np.hsplit(fresh.parts[0], len(self.axes)), strict=True
                ):
                    axis.unwrap(given[:, rows.MEASUREMENT])
                log(fresh)
                self._keep(fresh)
                self._check(now, timeout)
                self._judge(fresh)
                asked = self._asked()
                self._begin_if_scouted()
                if fences != (fences := self._fences()):
                    device.take_over(*fences, timeout)
                self._apply(device, asked)
                progress(min(self.axes[top].progress(self.elapsed) for top in self._tops))
        finally:
            with suppress(Error):  # on a lost link the board's own timeout does this
                device.release()
                for own, status in zip(device.axes, statuses, strict=True):
                    own.set_setpoint(status.setpoint)

    @contextmanager
    def _doubting(self, index: int) -> Iterator[None]:
        try:
            yield
        except SensorDoubt as doubt:
            raise self._stopped(str(doubt), index) from None
        except Error:
            with naming_axis(self._names[index]):
                raise

    def _start(self, telemetry: Telemetry, pause: float) -> None:
        for _ in range(2 + math.ceil(WAKING / max(pause, self.loop.period))):
            while not (readings := telemetry.gather(pause)):
                telemetry.start()
            firsts = [float(one.measurement[-1]) for one in readings.axes]
            if not np.isnan(firsts).any():
                break
        for name, axis, first in zip(self._names, self.axes, firsts, strict=True):
            with naming_axis(name):
                if math.isnan(first):
                    raise Error(
                        "The board's reading is not valid. Check the sensor and its wiring."
                    )
                axis.start(first)

    def _fences(self) -> tuple[list[int], list[int]]:
        lows, highs = zip(*(axis.fence() for axis in self.axes), strict=True)
        return [*lows], [*highs]

    def _begin_if_scouted(self) -> None:
        if not (self._begun or any(axis.scouting for axis in self.axes)):
            self._begun = True
            for axis in self.axes:
                axis.begin(self.elapsed)

    def _keep(self, fresh: Samples) -> None:
        if fresh:
            self._first_tick = self._first_tick if self.readings else int(fresh.ticks[0])
            self.readings.add(*fresh.parts)
            self.elapsed = (int(fresh.ticks[-1]) - self._first_tick) % 2**32 * self.loop.period
            self._sampled_at = int(fresh.ticks[-1])
            for axis, own in zip(self.axes, fresh.axes, strict=True):
                axis.latest = float(own.measurement[-1])

    def _judge(self, fresh: Samples) -> None:
        times = (fresh.ticks - self._first_tick) % 2**32 * self.loop.period
        for index, own in enumerate(fresh.axes if fresh else ()):
            with self._doubting(index):
                self.axes[index].judge(times, own)

    def _asked(self) -> list[int]:
        scout, asked = next((axis for axis in self.axes if axis.scouting), None), []
        for index, axis in enumerate(self.axes):
            yields = any(other.crowded for other in self.axes if other is not axis)
            with self._doubting(index):
                asked.append(axis.ask(self.elapsed, axis is scout, yields))
        return asked

    def _apply(self, device: Device, asked: list[int]) -> None:
        if self.closed:
            for top in set(self._tops):
                device.axes[top].set_setpoint(asked[top])
        else:
            device.drive([asked[top] for top in self._tops])

    def _check(self, status: Status, timeout: float) -> None:
        if status.fault:
            cause = (
                f"it has the fault {status.fault!r}. Find the cause, then `trimtab device clear`"
            )
        elif status.state != "disarmed":
            unseen = (status.ticks - self._sampled_at + 2**31) % 2**32 - 2**31
            if unseen < LOST_SAMPLES * self.every + timeout / self.loop.period:
                return
            cause = "its readings stopped arriving. Check the cable"
        elif status.stop == "bounds":
            index = int(np.argmax([axis.astray for axis in self.axes]))
            raise self._stopped(self.axes[index].trespass(), index)
        else:
            cause = "it stopped hearing the host. Check the cable, or raise --timeout"
        raise self._stopped(cause)

    def _stopped(self, cause: str, index: int | None = None) -> Error:
        name = "" if index is None else self._names[index]
        cause = f"on {name}, {cause}" if name else cause
        return Error(f"The board went to the safe command after {self.elapsed:g} s: {cause}.")
