"""The net's number formats, and the constants that the C core takes in them.

Nothing wraps: outputs, training steps and weights all saturate. Products are added in fours, and
each four is rounded to Q21. tanh comes from a table, and is within 1.5 counts of Q15.

`Net.state` lists the hidden layer and then the output layer, a neuron at a time with its bias last.
With momentum, each weight is followed by the value that it would coast to, a form in which no
rounding piles up. A weight is stored with 32,768 added, and a bias with 512 for each four of its
inputs.
"""

import math
from typing import NamedTuple

from trimtab.net.spec import ACTIVATIONS, LayerSpec, NetSpec

Q15 = 1 << 15
_Q16 = 1 << 16
WEIGHT_ONE = 1 << 30  # a weight at its layer's limit


class Factor(NamedTuple):
    """tt_factor: mantissa / 2**16 * 2**shift."""

    mantissa: int
    shift: int


class LearningRates(NamedTuple):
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


def rates(rate: tuple[float, float], limit: tuple[float, float], outputs: int) -> LearningRates:
    """The constants for a learning rate and a weight limit of (hidden, output) layer."""
    # A gradient is Q30 and a step Q31 of its limit. On the way back, multiplying by a weight
    # divides by twice its limit as well.
    back = rate[0] * 2 / limit[0] * 2 * limit[1]
    # A gradient may fill 32 bits and a weight halves it, so this much keeps their sum in range.
    room = min(1.0, 1.9 / outputs)
    shift = min(math.ceil(math.log2(back / room)), 30) if back > room else 0
    return LearningRates(factor(rate[1] * 2 / limit[1]), factor(min(back / 2**shift, room)), shift)


class LayerFormat(NamedTuple):
    """tt_layer."""

    inputs: int
    units: int
    follow: int
    limit_bits: int
    activation: int
    bias: int
    along: int = 0


class Constants(NamedTuple):
    """tt_net."""

    hidden: LayerFormat
    output: LayerFormat
    rates: LearningRates
    bias_rate: Factor
    amplitude: int


def constants(spec: NetSpec) -> Constants:
    """A net as the core runs it, with its slopes and hidden amplitude folded into the weights."""
    hidden, output = spec.layers()
    amplitude = 1.0 if output.activation == "linear" else output.amplitude
    outer = amplitude * _slope_factor(output)
    hidden_rate = _goal_rate(hidden) * outer * _slope_factor(hidden)
    bias_rate = _goal_rate(output) * outer
    return Constants(
        _layer(hidden),
        _layer(output),
        rates((hidden_rate, bias_rate * hidden.amplitude**2), spec.limit, spec.outputs),
        rates((0, bias_rate), spec.limit, spec.outputs).output,
        round(amplitude * _Q16),
    )


def _follow(layer: LayerSpec) -> int:
    return max(1, round((1 - layer.momentum) * _Q16))


def _goal_rate(layer: LayerSpec) -> float:
    """The rate at which a folded weight's goal moves: all that a step will ever bring."""
    return layer.rate * layer.gain**2 * _Q16 / _follow(layer)


def _slope_factor(layer: LayerSpec) -> float:
    """The core takes the slope of tanh for a logistic unit too, which is twice too steep."""
    return 0.5 if layer.activation == "logistic" else 1.0


def _layer(layer: LayerSpec) -> LayerFormat:
    return LayerFormat(
        layer.inputs,
        layer.units,
        _follow(layer) % _Q16,
        int(math.log2(layer.limit)),
        ACTIVATIONS.index(layer.activation),
        int(layer.bias),
    )
