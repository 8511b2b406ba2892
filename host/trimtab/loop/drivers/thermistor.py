"""An NTC thermistor and a resistor, which divide the converter's reference between them."""

import math
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import model_validator

from trimtab.loop.control import Signal
from trimtab.loop.drivers.analog import AnalogPin
from trimtab.loop.drivers.base import KELVIN, degrees
from trimtab.loop.drivers.table import Curved, Values
from trimtab.loop.section import Number, Positive, Section

if TYPE_CHECKING:
    from trimtab.hw.build.pinout import Pinout

RAIL = 1 / 400  # of the reference: a pin this near either end is open or shorted
SLACK = 0.1  # kelvin by which the chip's straight pieces may miss the curve,
EXACT = (-10.0, 310.0)  # between these °C; beyond them it grows by 1 K in 50
HOTTEST = 700.0  # °C; no thermistor is alive there, so it has shorted


class Thermistor(Section):
    """Ohms and °C."""

    r25: Positive | None = None
    beta: Positive | None = None
    points: tuple[tuple[Number, Positive], ...] | None = None  # three of [°C, ohms]
    pullup: Positive | None = None  # from the pin to the reference, with the thermistor to ground
    pulldown: Positive | None = None  # or the other way round

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if bool(self.pullup) == bool(self.pulldown):
            raise ValueError(
                "needs the ohms of its fixed resistor: pullup if the thermistor goes to ground, "
                "or else pulldown"
            )
        by_points = self.points is not None
        if by_points == bool(self.r25) or by_points == bool(self.beta):
            raise ValueError("needs either r25 and beta, or points = three of [°C, ohms]")
        if self.points is not None:
            heats, ohms = np.reshape(sorted(self.points), (-1, 2)).T
            falls = (np.diff(heats) > 0).all() and (np.diff(ohms) < 0).all()
            if len(heats) != 3 or heats[0] <= -KELVIN or not falls or self.terms[1] <= 0:
                raise ValueError(
                    "needs three points of [°C, ohms] on an NTC's curve, whose ohms fall as it "
                    "warms. Check them against its datasheet"
                )
        return self

    @property
    def terms(self) -> tuple[float, float, float]:
        """Steinhart and Hart's: 1/T = a + b·ln R + c·ln³ R."""
        if self.r25 and self.beta:
            return 1 / (25 + KELVIN) - math.log(self.r25) / self.beta, 1 / self.beta, 0.0
        heats, ohms = np.transpose(self.points or ())
        powers = np.log(ohms)[:, None] ** [0, 1, 3]
        a, b, c = np.linalg.lstsq(powers, 1 / (heats + KELVIN), rcond=None)[0].tolist()
        return a, b, c

    def celsius(self, share: Values) -> Values:
        """With the pin at this share of the reference. Infinite where the curve gives out."""
        ratio = share / (1 - share)
        log = np.log(self.pullup * ratio if self.pullup else (self.pulldown or 0) / ratio)
        a, b, c = self.terms
        inverse = a + b * log + c * log**3
        sound = (inverse > 0) & (b + 3 * c * log**2 > 0)
        kelvin: Values = np.divide(1, inverse, out=np.full_like(log, np.inf), where=sound)
        return kelvin - KELVIN


class ThermistorKeys(AnalogPin):
    thermistor: Thermistor | None = None


class ThermistorSensor(Curved):
    keys, needs = ThermistorKeys, "analog and thermistor = { r25, beta, pullup }"

    @classmethod
    def complete(cls, table: ThermistorKeys, given: set[str]) -> bool:
        return given == {"analog", "thermistor"}

    def __init__(self, key: str, table: ThermistorKeys, signal: Signal, pinout: "Pinout") -> None:
        super().__init__(key, table, signal, pinout)
        assert table.thermistor
        edge = math.ceil(RAIL * self.full)
        counts = np.arange(edge, self.full - edge + 1.0)
        heat = table.thermistor.celsius(counts / self.full)
        counts, heat = counts[heat < HOTTEST], heat[heat < HOTTEST]
        zero, degree = degrees(signal)
        slack = SLACK + np.abs(heat - heat.clip(*EXACT)) / 50
        cure = (
            "Check its numbers, which are in ohms. A fixed resistor near the thermistor's own ohms "
            "in the middle of the range reads the most"
        )
        self.follow(counts, zero + degree * heat, degree * slack, cure)
