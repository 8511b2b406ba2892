"""Small loops and plants for driving a controller by hand."""

import math
import random

from trimtab.loop import from_dict


def motor(**changes):
    """A two-sided loop for `Lag`."""
    loop = from_dict(
        {
            "format": 1,
            "period": 0.01,
            "move_time": 2.0,
            "sensor": {"range": [-1, 1]},
            "actuator": {"range": [-2, 2], "safe": 0},
            "pid": {"kp": 4.0, "ki": 12.0, "kd": 0.02, "filter": 0.01, "crossover": 8.0},
        }
    )
    return loop.replace(**changes)


def oven(**changes):
    """A one-sided loop for `Lag(gain=2, time=60, rest=20, dt=1)`."""
    return motor(
        period=1.0,
        move_time=200.0,
        sensor={"range": [20, 180]},
        actuator={"range": [0, 100], "safe": 0},
        pid={"kp": 2.0, "ki": 0.04, "kd": 0.0, "filter": 0.0, "crossover": 0.07},
    ).replace(**changes)


def policy(**changes):
    loop = from_dict(
        {
            "format": 1,
            "period": 0.05,
            "states": [
                {"name": "angle", "range": [-math.pi, math.pi], "kind": "phase"},
                {"name": "speed", "range": [-8, 8]},
            ],
            "commands": [
                {"name": "torque", "range": [-2, 2], "safe": 0},
                {"name": "brake", "range": [0, 10], "safe": 2.5},
            ],
        }
    )
    return loop.replace(**changes)


class Lag:
    """A first-order plant with a noisy, quantised sensor."""

    def __init__(self, gain=1.0, time=0.5, rest=0.0, dt=0.01, noise=0.0, count=0.0):
        self.gain, self.time, self.rest, self.dt = gain, time, rest, dt
        self.noise, self.count, self.y = noise, count, rest
        self.random = random.Random(0)

    def read(self):
        reading = self.y + self.random.gauss(0, self.noise)
        return round(reading / self.count) * self.count if self.count else reading

    def apply(self, u):
        self.y += (self.rest + self.gain * u - self.y) * self.dt / self.time


def hot_plate(**sensor):
    return Lag(gain=2, time=60, rest=20, dt=1, **sensor)


def hold(controller, plant, setpoint, ticks, **options):
    """The commands."""
    commands = []
    for _ in range(ticks):
        commands.append(controller.step(setpoint, plant.read(), **options))
        plant.apply(commands[-1])
    return commands


def wave(controller, plant, ticks, size=0.6):
    """Track two sines. The RMS error over the last quarter."""
    errors = []
    for k in range(ticks):
        parts = [(w, w * k * 0.01) for w in (1.1, 2.9)]
        r = sum(math.sin(at) for _, at in parts) * size / 2
        rate = sum(w * math.cos(at) for w, at in parts) * size / 2
        accel = sum(-w * w * math.sin(at) for w, at in parts) * size / 2
        errors.append(r - plant.y)
        plant.apply(controller.step(r, plant.read(), rate=rate, accel=accel))
    return math.sqrt(sum(e * e for e in errors[-ticks // 4 :]) / (ticks // 4))
