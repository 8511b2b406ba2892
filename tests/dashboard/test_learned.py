import math

import numpy as np
import pytest

import trimtab as tt
from trimtab.dashboard import learned
from trimtab.loop import rows, scaling
from trimtab.plants.examples import example


def test_a_step_has_the_settling_time_and_overshoot_of_its_curve():
    time = np.arange(3000) / 100
    setpoint = np.select([time < 5, time < 15, time < 29], [0.0, 1.0, -1.0], 1.0)
    rising = 1 - np.exp(5 - time)
    ringing = -1 + 2 * np.exp(15 - time) * np.cos(2 * (time - 15))
    reading = np.select([time < 5, time < 15], [0.0, rising], ringing)
    plan = np.where(time < 1, math.nan, setpoint)
    up, down, last = learned.steps_in(
        np.column_stack([time, reading, plan, setpoint]), example("arm")
    )
    assert up[:5] == pytest.approx((5, 0, 1, math.log(50), 0), abs=0.011)
    assert down.overshoot == pytest.approx(-1 - ringing[1500:].min())
    assert math.isnan(last.settling)
    assert learned.steps_in(np.zeros((0, 4)), example("arm")) == []


def test_a_reading_that_hunts_by_one_count_has_settled():
    tick = np.arange(1000)
    setpoint = 0.2 * (tick >= 100)
    reading = 0.01 * (np.clip(tick - 100, 0, 20) + (tick > 990))
    table = np.column_stack([tick / 100, reading, setpoint, setpoint])
    (step,) = learned.steps_in(table, example("arm"))
    assert (step.settling, step.band) == pytest.approx((0.19, 0.015))


def test_the_nets_curve_is_what_the_controller_adds():
    inputs = [
        {"name": "supply", "range": [20.0, 28.0]},
        {"name": "crank", "range": [0.0, 360.0], "kind": "phase", "cycles": 3},
    ]
    loop = example("arm").replace(inputs=inputs, net={"mode": "frozen"})
    controller, random = tt.Controller(loop), np.random.default_rng(0)
    controller.weights = [random.uniform(-0.4, 0.4, one.shape) for one in controller.weights]
    rate, accel = scaling.motion_scales(loop)
    for point in ([0.5, 0, 0, 21, 40], [-1.0, rate / 4, -accel / 8, 27, 200]):
        controller.restart()
        given, result = rows.blank(loop)
        given[:] = [point[0], point[0], 1, *point[1:]]
        for _ in range(2):  # the first has the jerk of starting
            controller.tick(given, result)
        output = learned.net_output(loop, controller.learned, np.array([point]))[0]
        assert abs(result[rows.SHARE]) > 0.05
        assert output * result[rows.AUTHORITY] == pytest.approx(result[rows.SHARE], abs=0.02)
