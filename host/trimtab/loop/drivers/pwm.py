"""A duty cycle, with pins for its direction or for a cooler, and to enable the driver."""

import math
from typing import TYPE_CHECKING

from trimtab.errors import Error
from trimtab.loop.control import Actuator
from trimtab.loop.drivers.base import FEWEST_LEVELS, Constants, CoolerPin, Ends, OutputDriver
from trimtab.loop.section import Positive

if TYPE_CHECKING:
    from trimtab.hw.build.pinout import Pinout
    from trimtab.hw.emulators.machine import Machine


class PwmKeys(CoolerPin):
    pwm: str | None = None
    direction: str | None = None  # high while the command is negative
    enable: str | None = None  # low from reset until the PWM holds the safe command
    frequency: Positive | None = None  # Hz; None: the board's own
    scale: Ends | None = None  # the commands at 0% and 100% duty; None: the actuator's own

    def ends(self, actuator: Actuator) -> tuple[float, float]:
        """The commands at 0% and 100% duty."""
        low, high = actuator.range
        if self.cooler:
            return actuator.safe, high
        if self.direction or low == 0:
            low, high = 0.0, actuator.fully_on
        return self.scale or (low, high)


class PwmOutput(OutputDriver):
    """command = at_zero + per_duty · duty, where the direction pin makes the duty negative."""

    name, keys, needs = "pwm", PwmKeys, 'pwm = "PIN"'

    @classmethod
    def complete(cls, table: PwmKeys, given: set[str]) -> bool:
        return "pwm" in given

    def __init__(self, table: PwmKeys, actuator: Actuator, pinout: "Pinout") -> None:
        super().__init__(table, actuator, pinout)
        board, pins = pinout.board, pinout.pins
        if table.cooler and (table.direction or table.scale):
            raise Error(
                "With a cooler, actuator.range gives the commands at full duty. Remove direction "
                "and scale from [board.actuator]."
            )
        timed, plain = pins.pwm.channels, pins.numbers
        choices = {"pwm": timed, "cooler": timed, "direction": plain, "enable": plain}
        self._pins = self.claim(table, choices, pinout)
        start, end = table.ends(actuator)
        self._at_zero, self._per_duty = start, end - start
        if table.direction and start != 0:
            raise Error(
                "With a direction pin, 0% duty is a command of 0. Start board.actuator.scale at 0."
            )
        timer = pinout.pwm_timer(table.frequency or pins.pwm.frequency)
        if timer is None or timer.counts < FEWEST_LEVELS:
            slowest = board.clock / pins.pwm.prescalers[-1] / pins.pwm.counts
            raise Error(
                f"{board.name} cannot make PWM at {table.frequency:g} Hz. Keep "
                f"board.actuator.frequency from {slowest:.2g} to {board.clock // FEWEST_LEVELS}."
            )
        self._timer, numbers = timer, self._pins
        fields = {"pin": numbers["pwm"], "channel": timed[str(table.pwm)]}
        if table.direction:
            fields |= {"directed": 1, "direction_pin": numbers["direction"]}
        if table.cooler:
            fields |= {"cooled": 1, "cooler_pin": numbers["cooler"]}
            fields["cooler_channel"] = timed[table.cooler]
        self._slot = pinout.modulate(timer, fields)
        self.levels = 2 * actuator.half / abs(self._per_duty) * timer.counts
        least = -math.inf if table.cooler else -1 if table.direction else 0
        if not all(least - 1e-9 <= self._duty(end) <= 1 + 1e-9 for end in actuator.range):
            raise Error(
                f"board.actuator.scale does not cover actuator.range {list(actuator.range)}, so "
                "commands would clip. Correct it, or narrow the range."
            )
        resting = abs(self._duty(actuator.safe))
        if 1e-9 < resting < 1 - 1e-9 and not table.enable:
            raise Error(
                f"The safe command is {resting:.0%} duty, which no pin can hold while the chip "
                'resets. Add direction = "PIN" to [board.actuator] for an H-bridge, or '
                'enable = "PIN" to keep the driver off until the PWM runs.'
            )

    def _duty(self, command: float) -> float:
        return (command - self._at_zero) / self._per_duty

    def constants(self) -> Constants:
        """steps = offset + gain · Q15 command / 2^16, exact at the safe command."""
        from trimtab.loop import scaling  # which needs the whole loop file, and so this module

        scale, timer = scaling.command_scale(self.actuator), self._timer
        safe = scale.counts(self.actuator.safe)
        resting = round(self._duty(self.actuator.safe) * timer.counts)
        spans = {"duty": self._per_duty}
        if "cooler" in self._pins:
            spans["cooler"] = self.actuator.range[0] - self.actuator.safe
        lines = {}
        for name, span in spans.items():
            gain = lines[f"{name}_gain"] = round(2 * scale.half / span * timer.counts)
            lines[f"{name}_offset"] = resting - ((gain * safe + 0x8000) >> 16)
        if "enable" in self._pins:
            lines |= {"enabled": 1, "enable_pin": self._pins["enable"]}
        return {"slot": self._slot, "resting": resting, **lines}

    def command(self, machine: "Machine") -> float:
        pins = self._pins
        duty = machine.level(pins["pwm"])
        if duty is None or ("enable" in pins and not machine.level(pins["enable"])):
            return self.actuator.safe  # the user's pull resistors see to this
        if "direction" in pins and machine.level(pins["direction"]):
            duty = -duty
        cooling = (machine.level(pins["cooler"]) or 0) if "cooler" in pins else 0
        cooling *= self.actuator.safe - self.actuator.range[0]
        return self._at_zero + self._per_duty * duty - cooling
