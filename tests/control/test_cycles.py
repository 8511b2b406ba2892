"""Cogging at 84 a turn, learned from the angle of the shaft."""

import math

import numpy as np
import pytest

import trimtab as tt
from control_support import motor
from trimtab.reference.control import FloatController

TURN = 2 * math.pi


def spindle(cycles, **changes):
    return motor(
        period=0.001,
        move_time=0.5,
        sensor={"range": [-4, 4], "unit": "rad/s"},
        actuator={"range": [-1, 1]},
        pid={"kp": 0.25, "ki": 6.0, "kd": 0.0, "filter": 0.001, "crossover": 120.0},
        model={"hold": [0, 0.012], "drag": [0.0023]},
        inputs=[{"name": "shaft", "range": [0, TURN], "kind": "phase", "cycles": cycles}],
    ).replace(**changes)


def ripple(controller, ticks=15000):
    """The RMS error of the last two seconds, at speeds of 1 and 1.3 rad/s in turn."""
    angle = speed = torque = 0.0
    errors = []
    for tick, noise in enumerate(np.random.default_rng(0).normal(0, 0.003, ticks).tolist()):
        wanted = 1 + 0.3 * (tick // 3000 % 2)
        errors.append(wanted - speed)
        command = controller.step(wanted, speed + noise, inputs=[angle % TURN])
        speed += (torque - 0.01 * speed - 0.045 * math.sin(84 * angle + 1)) / 2
        angle, torque = angle + speed / 1000, command
    return np.sqrt(np.mean(np.square(errors[-2000:])))


def test_the_count_of_cycles_lets_the_net_learn_it():
    pid = ripple(tt.Controller(spindle(84), learn=False))
    assert ripple(tt.Controller(spindle(1))) > 0.95 * pid
    assert ripple(tt.Controller(spindle(84))) < 0.04 * pid
    assert ripple(FloatController(spindle(84))) < 0.04 * pid


def test_a_chip_does_the_same():
    with tt.connect("virtual", spindle(84)) as chip:
        ripple(chip, 600)
    assert chip.mismatches == 0


def test_only_a_phase_has_cycles():
    with pytest.raises(tt.Error, match='kind = "phase"'):
        motor(inputs=[{"name": "shaft", "range": [0, 1], "cycles": 84}])
