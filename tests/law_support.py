"""A rig with every term of the model, a loop that describes it, and a way to run the two."""

from collections import deque
from types import SimpleNamespace

import numpy as np
from trimtab._native import lib

from control_support import motor
from trimtab.loop import rows

PERIOD = 0.01
MODEL = {"hold": [0.0, 0.5], "drag": [0.5], "inertia": [0.1]}
EVERY_TERM = {
    "hold": [0.05, 0.5, 0.05, 0.02],
    "drag": [0.5, 0.05, 0.05],
    "inertia": [0.1, 0.01],
    "friction": 0.02,
    "slow": {"gain": 0.5, "time": 2.0},
    "lag": 0.01,
    "most_accel": 15.0,
    "curve": [[-2.0, -1.9], [0.0, 0.0], [2.0, 2.1]],
    "inputs": {"load": {"gain": [0.9, 0.1], "lag": 0.02, "prompt": 1.4}},
}
INPUTS = [{"name": "load", "range": [-1, 1]}]
PID = {"kp": 11.0, "ki": 25.0, "kd": 1.0, "filter": 0.01, "crossover": 12.0}


def servo(**changes):
    """The loop for a `Mass`, with its true model. Nothing trips, so that a test sees the law."""
    return motor(pid=PID, model=MODEL, supervisor={"enabled": False}).replace(**changes)


class Mass:
    """inertia·y″ + drag·y′ + hold·y + slow·(y − z) = drive(command) − load"""

    def __init__(self, inertia=0.1, drag=0.5, hold=0.5, slow=0.0, late=0, lag=0.0, drive=float):
        self.inertia, self.drag, self.hold, self.slow = inertia, drag, hold, slow
        self.lag, self.drive, self.line = lag, drive, deque([0.0] * late)
        self.y = self.rate = self.z = self.reading = self.load = 0.0

    def apply(self, command):
        self.line.append(self.drive(command))
        force = self.line.popleft() - self.load
        force -= self.hold * (self.y + self.rate * PERIOD / 2) + self.slow * (self.y - self.z)
        accel = (force - self.drag * self.rate) / (self.inertia + self.drag * PERIOD / 2)
        self.y += (self.rate + accel * PERIOD / 2) * PERIOD
        self.rate += accel * PERIOD
        self.z += (self.y - self.z) * PERIOD / 2.0
        self.reading += (self.y - self.reading) * PERIOD / (PERIOD + self.lag)


class Blind(Mass):
    """Its reading is not a number on these ticks."""

    def __init__(self, ticks):
        super().__init__()
        self.blind, self.tick = set(ticks), 0

    def apply(self, command):
        self.reading, self.tick = self.y, self.tick + 1
        super().apply(command)
        self.reading = np.nan if self.tick in self.blind else self.reading


def run(controller, rig, setpoints, rate=None, accel=0.0, inputs=None, loads=None):
    """Every signal of every tick, by name."""
    given, result = rows.blank(controller.loop, len(setpoints))
    given[:, rows.SETPOINT] = setpoints
    if rate is not None:
        given[:, rows.TRACK], given[:, rows.RATE], given[:, rows.ACCEL] = 1, rate, accel
    if inputs is not None:
        given[:, rows.INPUTS] = inputs
    for tick, (row, answer) in enumerate(zip(given, result, strict=True)):
        row[rows.MEASUREMENT] = rig.reading
        controller.tick(row, answer)
        rig.load = rig.load if loads is None else loads[tick]
        rig.apply(float(answer[rows.COMMANDS]))
    signals = dict(zip((*rows.RESULT, "command"), result.T, strict=True))
    y, status = given[:, rows.MEASUREMENT], signals["status"].astype(int)
    return SimpleNamespace(
        **signals,
        y=y,
        error=given[:, rows.SETPOINT] - y,
        planning=status & lib.TT_PLANNING != 0,
        held=status & lib.TT_SETPOINT_HELD != 0,
        missing=status & lib.TT_INPUT_MISSING != 0,
    )


def steps(*levels, ticks=200):
    return np.repeat(np.array(levels, float), ticks)


def random_steps(count, ticks=200):
    sizes = np.random.default_rng(0).uniform(0.2, 0.7, count)
    return steps(*sizes * (-1) ** np.arange(count), ticks=ticks)


def summed(error):
    return np.abs(error).sum()


def settling(error, band=0.01):
    """Ticks until the error stays within the band."""
    return int(np.flatnonzero(np.abs(error) > band)[-1]) + 1


def theta(controller):
    return np.array(list(controller.control.model.theta)) / 2**24
