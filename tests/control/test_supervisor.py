import math
from collections import deque

import numpy as np
import pytest

import trimtab as tt
from control_support import Lag, hold, hot_plate, motor, oven, policy
from law_support import Mass, run
from trimtab.loop.trips import describe
from trimtab.plants.examples import example
from trimtab.plants.process import cooler, fan
from trimtab.plants.rigs import gearmotor
from trimtab.reference.control import FloatController

PLATE = {"about": 20.0, "hold": [0.0, 0.5], "drag": [30.0], "noise": 0.1}  # of `hot_plate`
FITTED_SPINDLE = {
    "pid": {"kp": 5.0, "ki": 10.0, "kd": 0.0, "crossover": 10.0},
    "model": {"hold": [0.0, 1.0], "drag": [0.5], "inertia": [0.01]},
}


@pytest.mark.parametrize("kind", [tt.Controller, FloatController])
@pytest.mark.parametrize(
    "bad", [(0, math.nan), (0, math.inf), (0, 2.01), (0, -1e300), (math.nan, 0), (-math.inf, 0)]
)
def test_one_invalid_sample_holds_the_command(kind, bad):
    controller, plant = kind(motor()), Lag()
    last = hold(controller, plant, 0.2, 30)[-1]
    assert controller.step(*bad) == last
    hold(controller, plant, 0.2, 300)
    assert (controller.fault, plant.y) == (None, pytest.approx(0.2, abs=0.005))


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


@pytest.mark.parametrize("reading", [-11, 201])
def test_one_reading_past_the_limits_trips(reading):
    controller = tt.Controller(oven(sensor={"limits": [-10, 200]}))
    hold(controller, hot_plate(), 100, 100)
    assert (controller.step(100, reading), controller.fault) == (0, "sensor out of range")


def test_a_short_gets_no_power():
    controller = tt.Controller(oven())
    hold(controller, hot_plate(), 170, 500)
    assert {controller.step(170, 0.0) for _ in range(60)} == {0}
    assert controller.fault == "sensor out of range"


@pytest.mark.parametrize("model", [None, PLATE])
@pytest.mark.parametrize("offset", [-0.5, 0, 0.5])
def test_a_noisy_reading_that_freezes_beside_the_setpoint_trips(model, offset):
    controller = tt.Controller(oven(model=model))
    hold(controller, hot_plate(noise=0.1), 40, 1000)
    assert [controller.step(40, 40 + offset) for _ in range(1500)][-1] == 0
    assert controller.fault == "sensor frozen"


@pytest.mark.parametrize("model", [None, PLATE])
def test_a_stuck_switch_trips_inside_the_range(model):
    controller, plant = tt.Controller(oven(model=model, sensor={"range": [20, 300]})), hot_plate()
    plant.gain, plant.time = 20, 600
    hold(controller, plant, 100, 1000)
    assert controller.fault is None
    while not controller.fault:
        controller.step(100, plant.read())
        plant.apply(50)
    assert (controller.fault, plant.y < 300) == ("no response", True)


@pytest.mark.parametrize("model", [None, PLATE])
@pytest.mark.parametrize("sensor", [{}, {"noise": 0.5}, {"count": 5.0}, {"noise": 0.1, "count": 1}])
def test_large_steps_quiet_holds_and_coarse_sensors_do_not_trip(model, sensor):
    controller, plant = tt.Controller(oven(model=model)), hot_plate(**sensor)
    plant.rest = plant.y = 5
    for setpoint in 180, 0, 60, 180, 100:
        hold(controller, plant, setpoint, 3000)
    assert (controller.fault, plant.y) == (None, pytest.approx(100, abs=3))


@pytest.mark.parametrize("model", [None, PLATE])
def test_spikes_neither_trip_a_sound_sensor_nor_excuse_a_loose_one(model):
    controller, plant, hottest = tt.Controller(oven(model=model)), hot_plate(noise=0.1), 0
    for tick in range(1400):
        spike = {0: 16, 20: -16}.get((tick + 1) % 40, 0)
        reading = plant.read() - (plant.y - 20) * min(max(tick - 1000, 0) / 20, 1)
        plant.apply(controller.step(60, reading + spike))
        hottest = max(hottest, plant.y)
        assert tick > 1000 or controller.fault is None
    assert controller.fault == "no response"
    assert model is None or hottest < 60 + 40 / 6


@pytest.mark.parametrize("model", [None, PLATE])
@pytest.mark.parametrize(("gain", "fault"), [(1.2, None), (2, "no response")])
def test_a_setpoint_out_of_reach_is_told_from_a_sensor_that_tops_out(model, gain, fault):
    """Either way the reading stops at 140. Only the stronger plate goes on beyond it."""
    controller, plant = tt.Controller(oven(model=model)), hot_plate(noise=0.1)
    plant.gain, loop = gain, controller.loop
    if model:
        controller = tt.Controller(loop.replace(model=PLATE | {"hold": [0.0, 1 / gain]}))
    for _ in range(4000):
        plant.apply(controller.step(150, plant.read() - max(plant.y - 140, 0)))
    assert controller.fault == fault
    assert fault or plant.y > 125


@pytest.mark.parametrize("model", [None, PLATE])
@pytest.mark.parametrize("frozen", [False, True])
def test_a_quiet_reading_that_freezes_on_the_setpoint_is_told_from_a_perfect_hold(model, frozen):
    controller, plant, seen = tt.Controller(oven(model=model)), hot_plate(count=0.25), []
    hold(controller, plant, 100, 1500)
    for _ in range(6000):
        plant.apply(controller.step(100, 100 if frozen else plant.read()))
        seen.append(plant.y)
    assert controller.fault == ("sensor frozen" if frozen else None)
    assert max(seen) < 101
    assert frozen or min(seen) > 99


def test_a_heater_whose_walls_warm_slowly_comes_up_from_a_cold_room():
    pid = {"kp": 12.0, "ki": 0.06, "kd": 0.0, "crossover": 0.02}
    controller = tt.Controller(oven(period=2.0, sensor={"range": [20, 45]}, pid=pid))
    element = air = walls = room = 8.0
    for _ in range(3000):
        heating, warming = 1.5 * (element - air), 2.5 * (air - walls)  # watts
        element += (0.4 * controller.step(37.5, round(air, 1)) - heating) / 22
        air += (heating - warming - 0.4 * (air - room)) / 75
        walls += (warming - 0.7 * (walls - room)) / 600
    assert (controller.fault, air) == (None, pytest.approx(37.5, abs=0.3))


def test_a_setpoint_of_zero_is_off():
    controller, plant = tt.Controller(oven(sensor={"range": [70, 180]})), hot_plate()
    hold(controller, plant, 100, 500)
    assert set(hold(controller, plant, 0, 1000)) == {0}
    blower, state, speed = tt.Controller(example("fan")), [0.0, 0.0], 0.0
    for tick in range(3000):
        speed = fan(state, blower.step(100 * (tick < 1000), speed), 0.005)
    assert (controller.fault, blower.fault, round(speed)) == (None, None, 0)


@pytest.mark.parametrize(("safe", "heat"), [(100, 0), (0, 0), (0, 4)])
def test_a_cooler_carries_on_after_its_load_has_been_idle_or_too_great(safe, heat):
    loop = example("cooler").replace(actuator={"safe": safe})
    if safe == 0:
        loop = loop.replace(sensor={"limits": [30, 70]}, supervisor={"patience": None})
    controller, state, hottest = tt.Controller(loop), [55.0, 0.0, 55.0], 0
    for tick in range(8000):
        cooler(state, controller.step(55, state[2]), 0.5, heat=heat if 1000 < tick < 5000 else 1)
        hottest = max(hottest, state[0])
    assert (controller.fault, round(state[0])) == (None, 55)
    assert hottest < (80 if heat else 62)  # at full speed the fan holds four times the load at 78


@pytest.mark.parametrize("fitted", [True, False])
def test_a_jam_is_cut_back_within_three_seconds_and_then_latches(fitted):
    loop = example("gearmotor")
    controller = tt.Controller(loop if fitted else loop.replace(model=None))
    state, jammed = np.zeros(5), []
    for tick in range(6000):
        volts = controller.step(1.5, (round(state[0] / 0.002) + (tick % 50 == 0)) * 0.002)
        jam = bool(jammed) or state[0] > 0.5
        gearmotor(state, volts, 0.001, jam=5.0 * jam)
        jammed += [volts] * int(jam)
    assert max(jammed) == 12
    assert max(jammed[3000:]) <= 6
    assert (controller.fault, jammed[-1]) == ("no response", 0)


@pytest.mark.parametrize(
    ("speed", "fault"),
    [
        (lambda tick: 0.0, "sensor frozen"),
        (lambda tick: 0.01 * (tick % 2), "no response"),
        (lambda tick: 17.0, "sensor out of range"),
        (lambda tick: math.nan, "sensor out of range"),
        (lambda tick: 4 * math.sin(tick / 10), None),
    ],
)
def test_a_policy_at_full_command_must_move_its_rig(speed, fault):
    controller = tt.Controller(policy())
    first, second = controller.weights
    second[0, -1] = 8
    controller.weights = first, second
    for tick in range(60):  # three seconds
        torque, _ = controller.act([1.0, speed(tick)])
    assert (controller.fault, round(torque)) == (fault, 0 if fault else 2)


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


def test_the_description_gives_the_times_that_the_loop_keeps():
    loop = oven(sensor={"limits": [-10, 200]}, supervisor={"timeout": 50, "patience": 100})
    text = " ".join(describe(loop))
    assert "below -10 or above 200 trips at once" in text
    assert "nothing for 50 s it is cut back, and it trips 100 s later" in text
    controller, dead = tt.Controller(loop), hot_plate(noise=0.1)
    dead.gain = 0
    commands = hold(controller, dead, 150, 149)
    assert (commands.index(0), controller.fault) == (pytest.approx(50, abs=2), None)
    hold(controller, dead, 150, 4)
    assert controller.fault == "no response"


def test_the_description_follows_the_kind_of_loop():
    assert "no cooling" in describe(example("cooler").replace(actuator={"safe": 0}))[0]
    assert "too slowly" in describe(example("fan"))[1]
    assert "is off" in describe(oven(supervisor={"enabled": False}))[0]
    assert "at 155 for a setpoint of 140" in " ".join(describe(oven(model=PLATE)))


@pytest.mark.parametrize(("jammed", "fault"), [(False, None), (True, "no response")])
def test_a_motor_that_turns_too_slowly_has_not_stalled(jammed, fault):
    loop, state, speed = example("fan"), [0.0, 0.0], 0.0
    controller, noise = tt.Controller(loop), np.random.default_rng(0)
    for tick in range(4000):
        command = controller.step(150, speed + noise.normal(0, 0.1))
        speed = 0.0 if jammed and tick > 400 else fan(state, command / 2, loop.period)
    assert (controller.fault, command) == (fault, 0 if jammed else 1)


def test_a_fitted_motor_that_turns_one_way_keeps_its_power_under_a_load():
    spindle = {"range": (0, 1), "unit": "rpm"}
    loop = motor(sensor=spindle, actuator={"range": (0, 2), "safe": 0}, **FITTED_SPINDLE)
    loads = np.repeat([0, 0.5], 300)
    trace = run(tt.Controller(loop), Mass(0.01, 0.5, 1.0), np.full(600, 0.4), loads=loads)
    assert trace.y[300:].min() > 0.25
    assert trace.command[300:].min() > 0.3


def test_a_cooler_that_was_cut_back_comes_to_a_setpoint_that_it_can_reach():
    controller, state = tt.Controller(example("cooler")), [55.0, 1.0, 55.0]
    for tick in range(12_000):
        command = controller.step(66 if tick < 2000 else 50, state[2])
        cooler(state, 30 + 0.7 * command, 0.5)
    assert (controller.fault, state[0]) == (None, pytest.approx(50, abs=0.5))


@pytest.mark.parametrize("flow", [1.0, 1.3])
def test_a_late_heater_is_not_cut_back_past_a_lower_setpoint(flow):
    model = {"about": 20.0, "hold": [0.0, 1.0], "drag": [8.0], "noise": 0.02}
    pid = {"kp": 0.2, "ki": 0.022, "kd": 0.0, "crossover": 0.022}
    loop = oven(period=1.0, delay=20.0, sensor={"range": (20, 100)}, pid=pid, model=model)
    controller, pipe, level, seen = tt.Controller(loop), deque([0.0] * 19), 20.0, []
    for tick in range(1200):
        pipe.append(controller.step(75 if tick < 600 else 55, level))
        level += (pipe.popleft() + (20 - level) * (flow if tick > 300 else 1)) / 8.5
        seen.append(level)
    assert controller.fault is None and min(seen[600:]) > 52


@pytest.mark.parametrize("counts", [2, 3])
def test_a_jam_a_few_counts_from_the_setpoint_is_cut_back_whatever_its_dither(counts):
    controller, dither = tt.Controller(example("gearmotor")), np.random.default_rng(0)
    volts = np.array(
        [controller.step(0.002 * counts, 0.002 * (dither.random() < 0.2)) for _ in range(30_000)]
    )
    full = np.argmax(volts == 12)
    assert full > 0
    assert volts[full + 3000 :].max() <= 6
    assert controller.fault == "no response"


@pytest.mark.parametrize("unit", ["rpm", "bar"])
def test_a_pump_against_a_heavy_draw_has_not_stalled(unit):
    sensor, actuator = {"range": (0, 1), "unit": unit}, {"range": (0, 2), "safe": 0}
    controller = tt.Controller(motor(sensor=sensor, actuator=actuator, **FITTED_SPINDLE))
    plant = Lag(noise=0.002)
    for plant.gain in 1, 0.4, 1:
        assert min(hold(controller, plant, 0.6, 3000)) > 0
        assert (controller.fault, plant.y) == (None, pytest.approx(0.6, abs=0.02))


def test_bursts_of_spikes_do_not_excuse_a_loose_sensor():
    controller, plant = tt.Controller(oven(model=PLATE)), hot_plate(noise=0.1)
    hold(controller, plant, 110, 1000)
    hottest = 0
    for tick in range(600):
        reading = plant.read() - (plant.y - 20) * min(tick / 20, 1)
        plant.apply(controller.step(110, reading + 30 * (tick % 15 > 12)))
        hottest = max(hottest, plant.y)
    assert (controller.fault, hottest < 110 + 90 / 3) == ("no response", True)


def lagging_plate(loop, lags, drain, loose=np.inf):
    """The true levels of a hold at 110, with a heat drain or a loose sensor from tick 2,000."""
    controller, noise, x, seen = tt.Controller(loop), np.random.default_rng(0), [20.0] * 5, []
    for tick in range(4000):
        reading = 20 + (x[len(lags)] - 20) * math.exp(-max(tick - loose, 0) / 20)
        x[0] = 20 + 2 * (
            controller.step(110, reading + noise.normal(0, 0.1)) - drain * (tick > 2000)
        )
        for at, lag in enumerate(lags):
            x[at + 1] += (x[at] - x[at + 1]) / lag
        seen.append(x[len(lags)])
    return np.array(seen[2000:]), controller.fault


def test_a_reading_that_sags_under_a_cut_gets_its_power_back():
    pid = {"kp": 3.0, "ki": 0.03, "kd": 30.0, "filter": 5.0, "crossover": 0.025}
    loop = oven(pid=pid, model=PLATE | {"drag": [120.0], "lag": 30.0})
    levels, fault = lagging_plate(loop, [240, 30], 20)
    assert (fault, levels.min() > 110 - 90 / 7) == (None, True)


def test_a_heater_that_was_fitted_with_a_slow_mass_for_its_drag_is_watched():
    slow = {"drag": [0.001], "inertia": [3600.0], "lag": 57.0, "slow": {"gain": 5.7, "time": 9.0}}
    pid = {"kp": 0.5, "ki": 0.004, "kd": 20.0, "filter": 5.0, "crossover": 0.01}
    loop = oven(move_time=1000.0, delay=11.0, pid=pid, model=PLATE | slow)
    levels, fault = lagging_plate(loop, [40] * 4, 0, loose=2000)
    assert (fault, levels.max() < 110 + 90 / 6) == ("no response", True)


def test_a_propeller_arm_is_not_watched_as_a_heater():
    model = {"drag": [0.1], "inertia": [0.13], "slow": {"gain": 2.0, "time": 25.0}, "hold": [0.0]}
    loop = motor(sensor={"range": (0, 1)}, actuator={"range": (0, 2), "safe": 0}, model=model)
    assert "comes loose" not in " ".join(describe(loop))
