import math
from collections import deque

import numpy as np
import pytest

import trimtab as tt
from control_support import Lag, hold, hot_plate, motor, oven, wave
from trimtab.reference.control import FloatController


@pytest.mark.parametrize("kind", [tt.Controller, FloatController])
@pytest.mark.parametrize(
    "bad", [(0, math.nan), (0, math.inf), (0, 2.01), (0, -1e300), (math.nan, 0), (-math.inf, 0)]
)
def test_one_invalid_sample_leaves_no_trace(kind, bad):
    outcomes = []
    for glitch in False, True:
        controller, plant = kind(motor()), Lag()
        wave(controller, plant, 1500)
        last = hold(controller, plant, 0.2, 30)[-1]
        if glitch:
            assert controller.step(*bad) == last
        outcomes.append((hold(controller, plant, 0.2, 300), controller.weights[0].tolist()))
        assert controller.fault is None
    assert outcomes[0] == outcomes[1]


def test_a_lost_sensor_latches_the_safe_command_until_a_restart():
    controller, plant = tt.Controller(oven(actuator={"safe": 1.234})), hot_plate()
    hold(controller, plant, 100, 500)
    commands = [controller.step(100, math.nan) for _ in range(40)]
    assert (commands[0] > 30, commands[-1]) == (True, 1.234)
    assert set(hold(controller, plant, 100, 50)) == {1.234}
    assert controller.fault == "sensor out of range"
    controller.restart()
    hold(controller, plant, 100, 1000)
    assert (controller.fault, round(plant.y)) == (None, 100)


def test_without_the_supervisor_a_lost_sensor_is_still_safe_but_does_not_latch():
    controller, plant = tt.Controller(oven(supervisor={"enabled": False})), hot_plate()
    hold(controller, plant, 100, 500)
    assert [controller.step(100, math.nan) for _ in range(40)][-1] == 0
    assert hold(controller, plant, 100, 5)[-1] > 30


@pytest.mark.parametrize("freeze_at", [0, 40, 80, 1000])
@pytest.mark.parametrize("count", [0.0, 0.25, 5.0])
def test_a_frozen_reading_at_full_power_trips(freeze_at, count):
    controller, plant = tt.Controller(oven()), hot_plate(noise=0.1, count=count)
    hold(controller, plant, 150, freeze_at)
    reading = plant.read()
    commands = [controller.step(180, reading) for _ in range(600)]
    assert controller.fault in ("sensor frozen", "no response")
    assert commands[-1] == 0
    assert commands.count(100) <= 250


@pytest.mark.parametrize("detach_at", [0, 80, 1000])
def test_a_detached_sensor_trips(detach_at):
    controller, plant = tt.Controller(oven()), hot_plate(noise=0.3)
    hold(controller, plant, 170, detach_at)
    plant.gain = 0
    assert hold(controller, plant, 170, 500)[-1] == 0
    assert controller.fault == "no response"


@pytest.mark.parametrize("sensor", [{}, {"noise": 0.5}, {"count": 5.0}, {"noise": 0.1, "count": 1}])
@pytest.mark.parametrize("gain", [2.0, 1.0])  # at 1, the top of the range is out of reach
@pytest.mark.parametrize("rate", [None, 0.0])
def test_large_steps_quiet_holds_and_coarse_sensors_do_not_trip(sensor, gain, rate):
    controller, plant = tt.Controller(oven()), hot_plate(**sensor)
    plant.gain, plant.rest = gain, 30
    for setpoint in 180, 20, 60, 180, 100:
        hold(controller, plant, setpoint, 3000, rate=rate)
    assert controller.fault is None
    assert plant.y == pytest.approx(100, abs=3)


def test_a_cooler_at_full_power_trips_only_when_it_stops_cooling():
    controller, plant = tt.Controller(oven(pid={"kp": -2.0, "ki": -0.04})), hot_plate(noise=0.3)
    plant.gain, plant.rest, plant.y = -1.0, 170, 170
    assert hold(controller, plant, 20, 3000)[-1] == 100
    assert controller.fault is None
    plant.gain = 0
    assert hold(controller, plant, 20, 1000)[-1] == 0
    assert controller.fault == "no response"


def test_oscillation_drops_the_net_and_then_the_pid():
    controller, plant = tt.Controller(motor(pid={"kp": 30.0})), Lag()
    on_the_way, faults = deque([0.0] * 12), []
    for _ in range(4000):
        on_the_way.append(controller.step(0.2, plant.y))
        plant.apply(on_the_way.popleft())
        faults.append(controller.fault)
    assert list(dict.fromkeys(faults)) == [None, "diverged", "unstable"]
    assert not any(on_the_way)


def test_a_trajectory_beyond_the_actuator_is_not_oscillation():
    controller, plant = tt.Controller(motor()), Lag()
    commands = []
    for k in range(5000):
        commands += hold(controller, plant, 0.9 * math.sin(k / 10), 1, rate=9 * math.cos(k / 10))
    assert (np.ptp(commands), controller.fault) == (4, None)
