"""The way to a setpoint, and what each part of the model adds to it."""

import math

import numpy as np
import pytest

import trimtab as tt
from law_support import (
    MODEL,
    PERIOD,
    PID,
    Blind,
    Mass,
    random_steps,
    run,
    servo,
    settling,
    steps,
    summed,
)
from trimtab.reference.control import FloatController

FROZEN = {"mode": "frozen"}  # the model as it is written, and a net that adds nothing
SLOW_PID = {"kp": 0.3, "ki": 0.3, "kd": 0.1, "crossover": 0.7}


def planned(setpoints, rig=None, **changes):
    return run(tt.Controller(servo(net=FROZEN, **changes)), rig or Mass(), setpoints)


def quickest(distance):
    """Ticks in which full drive and then full braking bring the rig to rest that far away."""
    for driving in range(1, 200):
        rig, ticks = Mass(), 0
        while ticks < driving or rig.rate > 0:
            rig.apply(2.0 if ticks < driving else -2.0)
            ticks += 1
        if rig.y >= distance:
            return ticks
    raise AssertionError


@pytest.mark.parametrize("size", [0.3, 0.9, -0.9])
def test_a_jump_is_driven_at_the_limit_and_braked_in_time(size):
    trace = planned(steps(size))
    assert trace.planning.all()
    assert trace.command[0] == math.copysign(2, size)
    assert settling(trace.error) <= 1.25 * quickest(abs(size))
    assert (trace.y / size).max() < 1.005
    assert np.abs(trace.reference - trace.y).max() < 0.002


def test_a_plan_that_is_too_quick_for_the_rig_waits_for_it():
    trace = planned(steps(0.9, ticks=300), Mass(inertia=0.13, drag=0.65))
    assert np.abs(trace.reference - trace.y).max() < 0.08
    assert trace.y.max() < 0.93
    assert abs(trace.error[-1]) < 0.002


@pytest.mark.parametrize("then", [-0.5, 0.2, 0.6])
def test_a_change_of_mind_starts_from_the_present_motion(then):
    trace = planned([0.9] * 20 + [then] * 200)
    assert np.abs(trace.reference - trace.y).max() < 0.002
    assert settling(trace.error) < 20 + 1.25 * quickest(1.0)
    assert trace.y.min() > min(then, 0) - 0.005


@pytest.mark.parametrize("apart", [1, 2, 10])
@pytest.mark.parametrize("size", [0.02, 0.4])
def test_two_quick_steps_are_not_taken_for_a_ramp(apart, size):
    trace = planned([0.0] * 5 + [size] * apart + [2 * size] * 200)
    assert trace.y.max() < 2 * size * 1.01


@pytest.mark.parametrize("slope", [0.5, -0.5, 0.002])
def test_a_ramp_is_followed_with_no_lag(slope):
    ramp = slope * PERIOD * np.arange(160)
    trace = planned([*ramp, *[ramp[-1]] * 100])
    assert np.abs(trace.error[60:160]).max() < abs(slope) * PERIOD / 2 + 1e-5
    assert np.abs(trace.error[160:]).max() < abs(slope) * 0.06


def test_friction_is_not_reversed_as_a_smooth_move_ends():
    t = np.linspace(0, 1, 101)
    rate, accel = 15 * (t * (1 - t)) ** 2, 30 * t * (1 - t) * (1 - 2 * t)
    path = 0.5 * t**3 * (10 - 15 * t + 6 * t * t)

    def modelled(friction):
        model = MODEL | {"friction": friction, "plan": False}
        controller = tt.Controller(servo(net=FROZEN, model=model, delay=4 * PERIOD))
        return run(controller, Mass(), path, rate, accel).modelled

    friction = modelled(0.2) - modelled(0.0)
    assert friction.max() > 0.19 and friction.min() > -0.01


def test_a_gentle_start_quickens_as_the_model_proves_right():
    loop = servo(model=MODEL | {"settle": 0.06})
    trace = run(tt.Controller(loop), Mass(), steps(*[0.3, 0.0] * 4))
    assert settling(trace.error[-200:]) < 0.8 * settling(trace.error[:200])


def test_a_ramp_that_comes_in_stairs_is_followed_smoothly():
    ramp = 0.002 * np.arange(400)
    trace = planned(np.repeat(ramp[::5], 5))
    assert abs(trace.error[100:].mean()) < 0.002
    assert np.ptp((trace.y - ramp)[100:]) < 0.002  # a stair is 0.01
    assert np.abs(trace.command[100:]).max() < 2


@pytest.mark.parametrize("kind", [tt.Controller, FloatController])
@pytest.mark.parametrize("ticks", [20, 40])
def test_a_slow_flight_of_stairs_is_not_overshot_one_by_one(kind, ticks):
    stairs = steps(*np.arange(30) * 0.02, ticks=ticks)
    trace = run(kind(servo(net=FROZEN)), Mass(), stairs)
    assert np.diff(trace.y[10 * ticks :]).min() > 0


@pytest.mark.parametrize("ticks", [4, 5, 6, 8])
def test_a_ramp_that_is_over_in_a_few_ticks_is_not_carried_on(ticks):
    setpoints = np.r_[np.zeros(50), np.linspace(0, 0.1, ticks + 1), np.full(200, 0.1)]
    assert planned(setpoints).y.max() < 0.115


def test_a_ramp_gains_from_a_model_that_is_too_rough_to_plan_by():
    ramp = np.r_[np.zeros(5), np.linspace(0, 0.8, 100), np.full(100, 0.8)]
    fed = planned(ramp, model=MODEL | {"plan": False})
    alone = run(tt.Controller(servo(), learn=False), Mass(), ramp)
    assert not fed.planning.any()
    assert summed(fed.error) < 0.85 * summed(alone.error)


def test_with_no_model_a_ramp_is_left_to_the_pid():
    setpoints = np.r_[np.linspace(0, 0.6, 30), np.full(40, 0.6), np.linspace(0.6, -0.4, 20)]
    ours, alone = (
        run(tt.Controller(servo(model=None), learn=learn), Mass(), setpoints)
        for learn in (True, False)
    )
    assert ours.y == pytest.approx(alone.y, abs=0.002)


@pytest.mark.parametrize("kind", [tt.Controller, FloatController])
@pytest.mark.parametrize(("ticks", "late"), [(40, 10), (40, 20), (80, 20)])
def test_a_ramp_ends_gently_on_a_rig_whose_dead_time_nobody_stated(kind, ticks, late):
    ramp = np.r_[np.linspace(-0.5, 0.6, ticks), np.full(400, 0.6)]
    setpoints = np.r_[random_steps(4, ticks=400), np.full(400, -0.5), ramp]
    loop = servo(model=None, pid={"kp": 0.6, "ki": 3.0, "kd": 0.0, "crossover": 2.0})
    ours, alone = (
        run(one, Mass(inertia=0.01, drag=0.3, hold=1.5, late=late), setpoints)
        for one in (kind(loop), tt.Controller(loop, learn=False))
    )
    assert ours.y[-len(ramp) :].max() < 0.65
    assert summed(ours.error[-len(ramp) :]) < 0.6 * summed(alone.error[-len(ramp) :])


def test_a_knob_is_followed_more_closely_than_the_pid_does():
    turned = 0.6 * np.sin(np.arange(1000) / 50) + np.random.default_rng(0).normal(0, 0.002, 1000)
    knob = np.round(turned * 512) / 512
    alone = run(tt.Controller(servo(), learn=False), Mass(), knob)
    assert summed(planned(knob).error) < 0.75 * summed(alone.error)


@pytest.mark.parametrize("late", [0, 3])
def test_a_trajectory_is_followed_more_closely_than_its_bare_setpoint(late):
    angle = 3 * PERIOD * np.arange(600)
    path, rate, accel = 0.4 * (1 - np.cos(angle)), 1.2 * np.sin(angle), 3.6 * np.cos(angle)
    loop = servo(net=FROZEN, delay=(late + 1) * PERIOD)
    bare = run(tt.Controller(loop), Mass(late=late), path)
    given = run(tt.Controller(loop), Mass(late=late), path, rate, accel)
    assert summed(given.error[100:]) < 0.2 * summed(bare.error[100:])


def test_a_setpoint_past_the_range_is_held_at_its_end():
    trace = planned(steps(0.5, 7.0, -1e30))
    assert trace.held.tolist() == [False] * 200 + [True] * 400
    assert trace.y[[399, 599]] == pytest.approx([1, -1], abs=0.002)
    assert np.abs(trace.reference).max() < 1.005


@pytest.mark.parametrize(("late", "stride"), [(1, 1), (16, 1), (17, 2), (48, 3), (101, 7)])
def test_the_reference_waits_for_the_dead_time(late, stride):
    changes = {"pid": SLOW_PID, "move_time": 4.0, "model": MODEL | {"settle": 0.1}}
    controller = tt.Controller(servo(net=FROZEN, delay=(late + 1) * PERIOD, **changes))
    assert controller.control.config.plan.stride == stride
    trace = run(controller, Mass(late=late), steps(0.8, ticks=400))
    prompt = planned(steps(0.8, ticks=400), **changes)
    assert trace.reference[late:] == pytest.approx(prompt.reference[:-late], abs=0.002 * stride)
    assert trace.y.max() < 0.805


def test_the_reference_waits_for_the_sensors_lag():
    trace = planned(steps(0.8), Mass(lag=0.03), model=MODEL | {"lag": 0.03})
    assert np.abs(trace.reference - trace.y).max() < 0.002


def test_a_current_limit_is_kept():
    trace = planned(steps(0.8), model=MODEL | {"most_accel": 5.0})
    assert 4.0 < np.abs(np.diff(trace.y, 2)).max() / PERIOD**2 < 5.05
    assert trace.y.max() < 0.805


CURVE = [[-2.0, -1.5], [0.0, 0.0], [1.0, 0.5], [2.0, 2.5]]
PARTS = {
    "a curve": ({"curve": CURVE}, {"drive": lambda u: np.interp(u, *np.transpose(CURVE))}),
    "a slow mass": ({"slow": {"gain": 1.0, "time": 2.0}}, {"slow": 1.0}),
}


@pytest.mark.parametrize("name", PARTS)
def test_a_part_of_the_model_takes_its_work_off_the_pid(name):
    part, rig = PARTS[name]
    told, untold = (planned(steps(0.7, -0.4), Mass(**rig), model=MODEL | one) for one in (part, {}))
    assert summed(told.reference - told.y) < 0.1 * summed(untold.reference - untold.y)


@pytest.mark.parametrize("mode", ["frozen", "learn"])
def test_a_reverse_acting_rig_gets_the_mirrored_command(mode):
    pid = {name: -PID[name] for name in ("kp", "ki", "kd")}
    model = {name: [-value for value in values] for name, values in MODEL.items()}
    loop, setpoints = servo(net={"mode": mode}), steps(0.7, -0.4, 0.1, 0.5)
    direct = run(tt.Controller(loop), Mass(drag=0.7), setpoints)
    mirror = tt.Controller(loop.replace(pid=pid, model=model))
    reverse = run(mirror, Mass(drag=0.7, drive=lambda u: -u), setpoints)
    assert reverse.y == pytest.approx(direct.y, abs=0.001)
    assert reverse.planning.mean() > 0.9


def loaded(lag, inputs, loads, mode="frozen", prompt=0.0):
    model = MODEL | {"inputs": {"load": {"gain": [1.0], "lag": lag, "prompt": prompt}}}
    loop = servo(net={"mode": mode}, model=model, inputs=[{"name": "load", "range": [-1, 1]}])
    return run(tt.Controller(loop), Mass(), np.zeros(len(loads)), inputs=inputs, loads=loads)


def test_a_measured_input_is_met_through_its_lag():
    inputs = steps(0, 0.8)
    loads = inputs * (1 - (0.3 / 0.31) ** np.maximum(np.arange(400) - 199, 0))
    assert summed(loaded(0.3, inputs, loads).error) < 0.02 * summed(loaded(0, inputs, loads).error)


@pytest.mark.parametrize("prompt", [0.4, 1.5])
def test_a_part_of_an_input_skips_its_lag_and_may_lead_past_its_range(prompt):
    inputs = steps(0, 0.8)
    loads = inputs * (1 - (1 - prompt) * (0.3 / 0.31) ** np.maximum(np.arange(400) - 199, 0))
    met, lagged = (loaded(0.3, inputs, loads, prompt=one).error for one in (prompt, 0.0))
    assert summed(met) < 0.03 * summed(lagged)


@pytest.mark.parametrize("missing", [math.nan, math.inf])
@pytest.mark.parametrize("lag", [0.0, 0.05])
def test_a_missing_input_holds_its_last_value(missing, lag):
    loads = steps(0.5, 0.5, 0.5)
    trace = loaded(lag, steps(0.5, missing, 0.5), loads)
    assert trace.missing.tolist() == [False] * 200 + [True] * 200 + [False] * 200
    assert np.array_equal(trace.command, loaded(lag, loads, loads).command)


def test_an_unreachable_setpoint_winds_up_no_plan():
    controller, rig = tt.Controller(servo()), Mass(hold=4.0)
    run(controller, rig, steps(0.9, ticks=3000))
    assert rig.y == pytest.approx(0.5, abs=0.01)
    trace = run(controller, rig, steps(0.2, ticks=400))
    assert trace.command[:5].min() < 1.5
    assert settling(trace.error, 0.02) < 200


def test_invalid_readings_in_mid_move_leave_the_plan_with_the_rig():
    trace = planned(steps(0.9), Blind(range(10, 22)))
    assert trace.command[10:22].tolist() == [2.0] * 8 + [0.0] * 4
    assert np.abs(trace.reference - trace.y)[22:].max() < 0.04  # the rig moved 0.25 unseen
    assert np.nanmax(trace.y) < 0.91
