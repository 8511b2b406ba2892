"""The hardware simulator: a plant wired to an emulated chip's pins, by its drivers' models."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

from trimtab.hw.build.image import Image
from trimtab.hw.emulators.machine import Machine
from trimtab.loop.rows import Row

LEAD = 1 / 32  # of a period: the plant moves this long before the chip reads it


class WiredRig(Protocol):
    """The plant with its sensors and actuator, a tick at a time."""

    @property
    def truth(self) -> Row: ...

    def read(self) -> Row: ...

    def apply(self, commands: Sequence[float]) -> None: ...


class Simulator:
    """The plant gets the mean of what the pins did in each period, so a slow tick acts late."""

    def __init__(self, machine: Machine, image: Image, rig: WiredRig) -> None:
        assert image.wiring
        self.rig = rig
        self._wiring = image.wiring
        self._period = image.pace.cycles / image.board.clock
        self._safe = image.loop.commands[0].safe
        self._ticks = 0
        self._coasting = [sensor for sensor in image.wiring.sensors if sensor.coasts]
        self._last = rig.read().tolist()
        self.attach(machine)

    def attach(self, machine: Machine) -> None:
        """Wire up a chip that has just been powered."""
        self.machine = machine
        machine.outputs_changed = self._note_outputs
        self._next = (1 - LEAD) * self._period
        self._turning = False
        self._command, self._since, self._area = self._safe, machine.time, 0.0
        for sensor in self._wiring.sensors:
            sensor.attach(machine)
        self._show(self._last)
        self._note_outputs()
        if self._wiring.knob:
            analog = self._wiring.pinout.pins.analog
            machine.set_analog(analog.channels[self._wiring.knob], analog.counts // 2)

    def run(self, until: float) -> None:
        machine = self.machine
        while self._next <= until:
            machine.run(self._next)
            if self._turning:
                for sensor in self._coasting:
                    sensor.coast(machine, (1 - 2 * LEAD) * self._period)
                self._next += (1 - 2 * LEAD) * self._period
                self._turning = False
            else:
                self._move_plant()
                self._turning = bool(self._coasting)
                self._next += self._period * (2 * LEAD if self._turning else 1)
        machine.run(until)

    def receive(self, data: bytes) -> None:
        machine = self.machine
        machine.queue(data)
        give_up = machine.time + machine.patience
        while not machine.settle(min(self._next, give_up)) and machine.time < give_up:
            self.run(self._next)

    def state(self) -> dict[str, Any]:
        return {
            "time": self._ticks * self._period,
            "signals": self.rig.truth.tolist(),
            "command": self._command,
        }

    def _move_plant(self) -> None:
        self._note_outputs()
        self.rig.apply([self._area / self._period])
        self._area = 0.0
        self._ticks += 1
        self._show(self.rig.read().tolist())

    def _show(self, values: list[float]) -> None:
        """Put readings on the pins. A reading that is not a number leaves its pin as it was."""
        values = [
            new if math.isfinite(new) else old for new, old in zip(values, self._last, strict=True)
        ]
        for sensor, value, before in zip(self._wiring.sensors, values, self._last, strict=True):
            sensor.show(self.machine, value, before, LEAD * self._period / 2)
        self._last = values

    def _note_outputs(self) -> None:
        self._area += self._command * (self.machine.time - self._since)
        self._since = self.machine.time
        self._command = self._wiring.output.command(self.machine)
        for sensor in self._wiring.sensors:
            sensor.answer(self.machine)
