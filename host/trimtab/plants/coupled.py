"""Rigs with several measurements, for a group of axes."""

import math

from trimtab.loop.rows import Row
from trimtab.plants.mechanical import slide

GRAVITY = 9.81


def two_link(
    x: Row, u: Row, dt: float, payload: float = 0.7, friction: float = 1.0
) -> tuple[float, float]:
    """An arm with a shoulder and an elbow, in a vertical plane. N·m in, radians out.

    Its links are 0.3 m long, with 1 kg at the elbow and `payload` at the tip. At zero it hangs.
    """
    h, length = dt / 2, 0.3
    tip = payload * length * length
    for _ in range(2):
        shoulder, elbow, first, second = x[0], x[1], x[2], x[3]
        bent = tip * math.sin(elbow)
        across = tip * (1.0 + math.cos(elbow))
        whole, outer = 0.02 + length * length + 2.0 * across, 0.01 + tip
        hanging = payload * GRAVITY * length * math.sin(shoulder + elbow)
        upper = u[0] - hanging - (1.0 + payload) * GRAVITY * length * math.sin(shoulder)
        upper += bent * second * (2.0 * first + second)
        upper -= friction * (0.1 * first + 0.2 * math.tanh(50.0 * first))
        lower = u[1] - hanging - bent * first * first
        lower -= friction * (0.05 * second + 0.08 * math.tanh(50.0 * second))
        step = h / (whole * outer - across * across)
        x[2] += step * (outer * upper - across * lower)
        x[3] += step * (whole * lower - across * upper)
        x[0] += h * x[2]
        x[1] += h * x[3]
    return float(x[0]), float(x[1])


def two_zones(
    x: Row, u: Row, dt: float, power: float = 1.0, contact: float = 0.6
) -> tuple[float, float]:
    """Two 60 W zones of a plate, with slow sensors, in air at 22 °C. Percent in, °C out.

    `contact` is the conductance between them, in W/K.
    """
    across = contact * (x[0] - x[1])
    x[0] += dt * (0.6 * power * u[0] - 0.5 * (x[0] - 22.0) - across) / 120.0
    x[1] += dt * (0.6 * power * u[1] - 0.5 * (x[1] - 22.0) + across) / 150.0
    for zone in range(2):
        x[2 + zone] += (x[zone] - x[2 + zone]) * -math.expm1(-dt / 6.0)
    return float(x[2]), float(x[3])


def four_tanks(
    x: Row, u: Row, dt: float, left: float = 0.7, right: float = 0.6
) -> tuple[float, float]:
    """The quadruple tank of Johansson (2000). Volts to two pumps in, two levels in cm out.

    `left` and `right` are the parts of each pump's flow that go to its own lower tank. The rest
    goes to the tank above the other one. If they sum to less than 1, the response is inverse.
    """
    pumped = 3.33 * u[0], 3.35 * u[1]
    speed = math.sqrt(200.0 * GRAVITY)  # of an outflow, in cm/s, under a head of 1 cm
    out = [(0.071, 0.057)[i % 2] * speed * math.sqrt(max(x[i], 0.0)) for i in range(4)]
    x[0] += dt * (left * pumped[0] + out[2] - out[0]) / 28.0
    x[1] += dt * (right * pumped[1] + out[3] - out[1]) / 32.0
    x[2] += dt * ((1.0 - right) * pumped[1] - out[2]) / 28.0
    x[3] += dt * ((1.0 - left) * pumped[0] - out[3]) / 32.0
    return float(x[0]), float(x[1])


def servo(x: Row, u: float, dt: float, mass: float = 1.0, jam: float = 0.0) -> tuple[float, float]:
    """A 12 V motor with friction, for a cascade. Volts in, radians and rad/s out."""
    h = dt / 2
    for _ in range(2):
        x[2] += ((u - 0.5 * x[1]) / 2.0 - x[2]) * -math.expm1(-h / 0.001)
        per_torque = h / (0.01 * mass)
        x[1] = slide(x[1], per_torque * 0.5 * x[2], per_torque * (0.05 + jam))
        x[0] += h * x[1]
    return float(x[0]), float(x[1])
