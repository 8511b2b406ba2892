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
        self._wiring = axes = image.wiring
        # In the order in which a plant gives its signals, and takes its commands.
        self._sensors = [axis.sensors[0] for axis in axes]
        self._sensors += [sensor for axis in axes for sensor in axis.sensors[1:]]
        self._outputs = [axis.output for axis in axes if axis.output]
        self._period = image.pace.cycles / image.board.clock
        self._safe = [actuator.safe for actuator in image.loop.commands]
        self._ticks = 0
        self._coasting = [sensor for sensor in self._sensors if sensor.coasts]
        self._last = rig.read().tolist()
        self.attach(machine)

    def attach(self, machine: Machine) -> None:
        """Wire up a chip that has just been powered."""
        self.machine = machine
        machine.outputs_changed = self._note_outputs
        self._next = (1 - LEAD) * self._period
        self._turning = False
        self._commands, self._since = self._safe, machine.time
        self._areas = [0.0] * len(self._outputs)
        for sensor in self._sensors:
            sensor.attach(machine)
        self._show(self._last)
        self._note_outputs()
        analog = self._wiring[0].pinout.pins.analog
        for knob in filter(None, (axis.knob for axis in self._wiring)):
            machine.set_analog(analog.channels[knob], analog.counts // 2)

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
            "command": self._commands[0],
            "commands": self._commands,
        }

    def _move_plant(self) -> None:
        self._note_outputs()
        self.rig.apply([area / self._period for area in self._areas])
        self._areas = [0.0] * len(self._outputs)
        self._ticks += 1
        self._show(self.rig.read().tolist())

    def _show(self, values: list[float]) -> None:
        """Put readings on the pins. A reading that is not a number leaves its pin as it was."""
        values = [
            new if math.isfinite(new) else old for new, old in zip(values, self._last, strict=True)
        ]
        for sensor, value, before in zip(self._sensors, values, self._last, strict=True):
            sensor.show(self.machine, value, before, LEAD * self._period / 2)
        self._last = values

    def _note_outputs(self) -> None:
        for index, command in enumerate(self._commands):
            self._areas[index] += command * (self.machine.time - self._since)
        self._since = self.machine.time
        self._commands = [output.command(self.machine) for output in self._outputs]
        for sensor in self._sensors:
            sensor.answer(self.machine)
