"""The net's number formats, and the constants that the C core takes in them."""

import math
from typing import NamedTuple

Q15 = 1 << 15
WEIGHT_ONE = 1 << 30  # a weight at its layer's limit


class Factor(NamedTuple):
    """tt_factor: mantissa / 2**16 * 2**shift."""

    mantissa: int
    shift: int


class Rates(NamedTuple):
    """tt_rates."""

    output: Factor
    hidden: Factor
    hidden_shift: int


def factor(value: float) -> Factor:
    """The nearest tt_factor to a value that is not negative."""
    fraction, exponent = math.frexp(value)
    if value == 0 or exponent < -32:
        return Factor(0, 0)
    return Factor(min(round(fraction * Q15), Q15 - 1), min(exponent + 1, 30))


def rates(rate: tuple[float, float], limit: tuple[float, float], outputs: int) -> Rates:
    """The constants for a learning rate and a weight limit of (hidden, output) layer."""
    # A gradient is Q30 and a step Q31 of its limit. On the way back, multiplying by a top divides
    # by 4 * limit as well, and multiplying by a slope divides by 2.
    back = rate[0] * 2 / limit[0] * 8 * limit[1]
    # A gradient may fill 32 bits and a top quarters it, so this much keeps their sum in range.
    room = min(1.0, 3.9 / outputs)
    shift = math.ceil(math.log2(back / room)) if back > room else 0
    return Rates(factor(rate[1] * 2 / limit[1]), factor(back / 2**shift), shift)
