"""A quadrature encoder, as a position, a speed or an angle."""

import math
from typing import TYPE_CHECKING, Literal

from trimtab.errors import Error
from trimtab.loop.control import Signal
from trimtab.loop.drivers.base import Constants, LinearSensor
from trimtab.loop.section import Number, Section

if TYPE_CHECKING:
    from trimtab.hw.build.pinout import Pinout
    from trimtab.hw.emulators.machine import Machine


class EncoderKeys(Section):
    encoder: tuple[str, str] | None = None
    per_count: Number | None = None  # distance a count; a line of the encoder is four counts
    measures: Literal["position", "speed"] = "position"
    start: Number = 0.0  # the position at power-on


class EncoderSensor(LinearSensor):
    name, keys = "encoder", EncoderKeys
    needs = 'encoder = ["PIN", "PIN"] and a per_count other than 0'

    @classmethod
    def complete(cls, table: EncoderKeys, given: set[str]) -> bool:
        return bool(table.encoder and table.per_count)

    def __init__(self, key: str, table: EncoderKeys, signal: Signal, pinout: "Pinout") -> None:
        super().__init__(key, table, signal, pinout)
        assert table.encoder and table.per_count
        pair = sorted(table.encoder)
        self.coasts = (
            pair not in pinout.encoders
        )  # of the signals that share it, the first turns it
        self._slot = pinout.count(f"{key}.encoder", table.encoder)
        self._unit = pinout.pins.encoders.index(pair)
        step = table.per_count * (1 if table.encoder[0] < table.encoder[1] else -1)
        self._measures: str = table.measures
        if table.measures == "speed":
            self.calibrate(0.0, step / pinout.period, " or a longer period")
            return
        if signal.is_phase:
            self._measures, self.wraps = "angle", True
        self.calibrate(table.start, step)
        if self.wraps and abs(self.levels - round(self.levels)) > 0.1:
            raise Error(
                f"board.{key} makes a turn {self.levels:.2f} counts, so the angle would drift. "
                "Give per_count and the range with more digits."
            )

    def constants(self) -> Constants:
        measures = f"ENCODER_{self._measures.upper()}"
        return {"slot": self._slot, "measures": measures, **super().constants()}

    def attach(self, machine: "Machine") -> None:
        self._shaft = 0.0  # in counts

    def show(self, machine: "Machine", value: float, before: float, seconds: float) -> None:
        if self.coasts:
            speed = self._measures == "speed"
            step = self.counts(value) if speed else (value - before) / self.per_count
            self._step = math.remainder(step, self.levels) if self.wraps else step
            self._shaft += self._step
            machine.turn_encoder(math.floor(self._shaft + 0.5), seconds, self._unit)

    def coast(self, machine: "Machine", seconds: float) -> None:
        machine.turn_encoder(math.floor(self._shaft + self._step + 0.5), seconds, self._unit)
