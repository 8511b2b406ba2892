"""A relay on any pin, and perhaps a second for a cooler."""

from typing import TYPE_CHECKING

from pydantic import StrictBool

from trimtab.errors import Error
from trimtab.loop.control import Actuator
from trimtab.loop.drivers.base import Constants, CoolerPin, OutputDriver

if TYPE_CHECKING:
    from trimtab.hw.build.pinout import Pinout
    from trimtab.hw.emulators.machine import Machine


class RelayKeys(CoolerPin):
    relay: str | None = None  # on at the top of the actuator's range
    active_low: StrictBool | None = None


class RelayOutput(OutputDriver):
    name, keys, needs = "relay", RelayKeys, 'relay = "PIN"'

    @classmethod
    def complete(cls, table: RelayKeys, given: set[str]) -> bool:
        return "relay" in given

    def __init__(self, table: RelayKeys, actuator: Actuator, pinout: "Pinout") -> None:
        super().__init__(table, actuator, pinout)
        if not actuator.relay:
            raise Error(
                "board.actuator.relay is a pin that is only on or off, so it needs times to switch "
                "by. Under [actuator], add relay = { cycle = 10.0 }, in seconds."
            )
        if not table.cooler and actuator.safe not in actuator.range:
            raise Error(
                "One relay gives only the ends of actuator.range, and actuator.safe is neither. "
                'Make it one of them, or add cooler = "PIN" to [board.actuator].'
            )
        self._pins = self.claim(
            table, dict.fromkeys(("relay", "cooler"), pinout.pins.numbers), pinout
        )
        self._active_low = bool(table.active_low)
        self.levels = actuator.relay.cycle / pinout.period

    def constants(self) -> Constants:
        pins = {f"{use}_pin": number for use, number in self._pins.items()}
        return {"active_low": int(self._active_low), "cooled": int("cooler" in self._pins), **pins}

    def command(self, machine: "Machine") -> float:
        levels = [machine.level(pin) for pin in self._pins.values()]
        (low, high), safe = self.actuator.range, self.actuator.safe
        if None in levels:
            return safe  # the user's pull resistors see to this
        heating, *cooling = (bool(level) != self._active_low for level in levels)
        if cooling:
            return safe + (high - safe) * heating + (low - safe) * cooling[0]
        return high if heating else low
