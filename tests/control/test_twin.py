"""The core and its float twin, each closing the loop on its own copy of a rig."""

import math

import numpy as np
import pytest

import trimtab as tt
from law_support import EVERY_TERM, INPUTS, MODEL, PERIOD, Mass, random_steps, run, servo
from trimtab.reference.control import FloatController

LATE = {"kp": 0.6, "ki": 0.6, "kd": 0.1, "crossover": 1.3}
AT_1_KHZ = {  # the same loop, tick for tick
    "period": 0.001,
    "move_time": 0.2,
    "pid": {"ki": 250.0, "kd": 0.1, "filter": 0.001, "crossover": 120.0},
    "model": MODEL | {"drag": [0.05], "inertia": [0.001]},
}
LOOPS = {
    "no model": ({"model": None}, {}),
    "the model alone": ({"net": {"mode": "model"}}, {"drag": 0.7}),
    "a shadow": ({"net": {"mode": "shadow"}}, {}),
    "lean": ({"net": {"lean": True}}, {"inertia": 0.12}),
    "one job a tick": (AT_1_KHZ | {"net": {"lean": True}}, {"inertia": 0.12}),
    "every term": ({"model": EVERY_TERM, "inputs": INPUTS}, {"slow": 0.5, "lag": 0.01}),
    "a ramp": ({"sensor": {"ramp": 0.8}}, {}),
    "a slew": ({"actuator": {"slew": 60.0}}, {}),
    "a dead band": ({"sensor": {"dead_band": 0.004}}, {}),
    "the PID alone, held back": (
        {"net": {"mode": "off"}, "sensor": {"ramp": 0.8}, "actuator": {"slew": 8.0}},
        {},
    ),
    "a short delay": ({"delay": 0.03}, {"late": 2}),
    "strides": ({"delay": 0.36, "pid": LATE, "move_time": 3.2}, {"late": 35}),
}
ANGLE = 2 * PERIOD * np.arange(1600)
JOBS = {
    "steps": {"setpoints": random_steps(8)},
    # One sine alone cannot tell the hold from the inertia, so rounding would decide between them.
    "a knob": {"setpoints": np.round(45 * np.sin(ANGLE) + 15 * np.sin(2.3 * ANGLE)) / 128},
    "a trajectory": {
        "setpoints": 0.5 * np.sin(ANGLE),
        "rate": np.cos(ANGLE),
        "accel": -2 * np.sin(ANGLE),
    },
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("name", LOOPS)
def test_fixed_point_follows_float(name, job):
    changes, rig = LOOPS[name]
    loads = 0.2 * np.sign(np.sin(ANGLE * 0.7))
    inputs = np.where(np.arange(1600) % 97 == 50, math.nan, loads)
    extras = {"inputs": inputs, "loads": loads} if "inputs" in changes else {}
    fixed, exact = (
        run(kind(servo(**changes)), Mass(**rig), **JOBS[job], **extras)
        for kind in (tt.Controller, FloatController)
    )
    band = servo(**changes).sensor.dead_band  # the two may rest anywhere within it
    assert fixed.y == pytest.approx(exact.y, abs=0.002 + band)
    assert (fixed.status == exact.status).mean() > 0.98
    for signal in "command", "modelled", "share":
        assert np.abs(getattr(fixed, signal) - getattr(exact, signal)).mean() < 0.005
