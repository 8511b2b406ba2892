"""Rigs and logs that lead a plain search astray. A tick is one second."""

import numpy as np
import pytest
from scipy import signal

import trimtab as tt
from fit_support import designed, lags, started_up, warm_up
from trimtab.bench.random_rigs import RandomRig, owners_pi
from trimtab.bench.trust import LIMIT, true_peak
from trimtab.fitting import feedback, signals
from trimtab.fitting.accuracy import Accuracy


def test_a_levitator_whose_force_is_the_square_of_its_current_is_unstable():
    rng, gap, speed, total, before, rows = np.random.default_rng(0), 20.0, 0.0, 50.0, 0.0, []
    current = 50.0
    for setpoint in np.repeat(20 + np.array([0, 0.5, -0.5, 0.25, -0.3, 0]), 240):
        y = gap + rng.normal(0, 0.004)
        error, total = y - setpoint, total + 0.045 * (y - setpoint)
        u, before = np.clip(total + 7 * error + 80 * (error - before), 0, 100), error
        rows.append((u, y, setpoint))
        for _ in range(4):
            gap, speed = gap + speed / 4, speed + 0.01 * (1 - (0.4 * current / gap) ** 2)
            current += (u - current) / 4
    u, y, setpoints = np.transpose(rows)
    assert tt.fit(u, y, 1.0, setpoint=setpoints, kind="physical").kind == "unstable"


@pytest.mark.parametrize("delay", [40, 160])
def test_an_unfinished_step_that_is_mostly_dead_time(delay):
    u = np.r_[np.zeros(delay // 8), np.full(delay * 3 // 2, 60.0)]
    model = tt.fit(u, list(map(lags(0.6, delay / 5, 2, delay=delay).start(0), u)), 1.0)
    assert (model.gain, model.dead_time) == pytest.approx((0.6, delay), rel=0.1)


def test_a_start_up_that_the_integral_leads():
    rig = lags(2.0, 6, delay=3)
    project = started_up(rig.start(0), (0.15, 0.04), 140.0, 20.0, 60)
    assert project.model.gain == pytest.approx(2.0, rel=0.1)
    assert true_peak(project.loop, rig) < LIMIT


def test_ringing_is_not_averaged_away_as_a_slow_sensors_hold_is():
    rng, ticks = np.random.default_rng(0), np.arange(1000)
    steps = signal.lfilter([0.02], [1, -0.98], np.repeat([120, 156, 84, 134, 98], 200))
    ringing = 2 * np.sin(0.5 * ticks) * np.exp(-(ticks % 200) / 60) + rng.normal(0, 0.4, 1000)
    assert signals.oversampling([steps + ringing], 10_000) == 1
    assert signals.oversampling([np.repeat(steps + rng.normal(0, 1, 1000), 5)], 10_000) == 5


def test_loads_that_act_long_before_a_command_that_is_delayed():
    rng = np.random.default_rng(0)
    u, a, b = np.repeat(rng.uniform(0, 100, (3, 40)), 45, axis=1)
    u[:45] = 0.0
    loads = signal.lfilter([0, 0.065], [1, -0.935], 0.05 * (a - a[0] - b + b[0]))
    y = np.array(list(map(lags(0.6, 15, 2, delay=60, noise=0.1).start(0), u))) + loads
    assert tt.fit(u, y, 1.0, inputs={"a": a, "b": b}, kind="physical").error < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_a_step_halfway_through_a_drifting_log_is_not_blamed_on_an_earlier_one(seed):
    rig, u = lags(0.05, 14, 4, delay=4, noise=0.02), np.repeat([0.0, 20.0], 78)
    drift = 0.05 * np.sin(np.arange(156) / 30)
    model = tt.fit(u + 40, np.array(list(map(rig.start(seed), u))) + drift, 1.0)
    assert model.gain == pytest.approx(0.05, rel=0.2) and model.dead_time < 10


def test_a_motor_that_is_stepped_as_its_log_begins():
    rig = RandomRig("motor", np.array([0.014]), np.array([1.0, 0]), 0, 47, 0, 0, 141, noise=0.08)
    y = [20.0, *map(rig.start(0), np.full(435, 42.0))]
    assert tt.fit(np.full(436, 42.0), y, 1.0, before=0).gain == pytest.approx(0.014, rel=0.05)


def test_a_relay_at_one_setpoint_under_a_drifting_load():
    rig, u, y = lags(0.7, 88, 10, delay=2, noise=0.005), [], [20.0]
    step = rig.start(0)
    for tick in range(2000):
        u.append(60.0 * (y[-1] < 40))
        y.append(step(u[-1] + 4 * np.sin(tick / 250)))
    assert true_peak(designed(y[200:-1], u[200:], 40.0).loop, rig) < LIMIT


def test_a_sweep_under_drift_does_not_pass_dead_time_off_as_lags():
    rig, ticks = lags(0.37, 118, delay=29, noise=0.02), np.arange(1772)
    u = 35 + 12 * np.sin(ticks / 147 * (0.5 + ticks / 1000))
    step = rig.start(0)
    y = [step(one) for one in np.r_[np.full(1500, 35.0), u + 3 * np.sin(ticks / 200)]][1499:-1]
    assert true_peak(designed(y, u, kind="physical").loop, rig) < LIMIT


@pytest.mark.parametrize("logged", [True, False])
def test_a_gentle_pi_that_starts_with_the_log(logged):
    rig, control, u, y = lags(0.75, 32, 25, 19, 16, delay=13), owners_pi((0.17, 0.003), 0), [], [20]
    step = rig.start(0)
    for _ in range(700):
        u.append(control(62.0, y[-1]))
        y.append(step(u[-1]))
    project = designed(y[:-1], u, 62.0 if logged else None)
    assert project.model.gain == pytest.approx(0.75, rel=0.05)
    assert true_peak(project.loop, rig) < LIMIT


def test_a_coolers_setpoint_that_reads_zero_while_it_is_off():
    step, control = lags(-0.23, 290, 7, noise=0.02).start(0), owners_pi((-40, -0.4), 0)
    u, y = [], [20]
    setpoints = np.repeat([0.0, 6, 8], [20, 500, 500])
    for setpoint in setpoints:
        u.append(control(setpoint, y[-1]) if setpoint else 0.0)
        y.append(step(u[-1]))
    assert tt.fit(u, y[:-1], 1.0, setpoint=setpoints).gain == pytest.approx(-0.23, rel=0.05)


def test_a_command_that_is_mostly_a_derivatives_noise_is_feedback():
    rng = np.random.default_rng(0)
    y = signal.lfilter([0.02], [1, -0.98], np.repeat([0, 0.5], 1000)) + rng.normal(0, 0.013, 2000)
    assert feedback.sign_in(50 - 200 * np.diff(y, prepend=0) - 5 * y, y) == 1


@pytest.mark.parametrize("pitch", [0.2, 0.45])
def test_a_belt_that_a_gentle_controller_hardly_rings(pitch):
    bottom = np.polymul([35, 1], [pitch**-2, 0.16 / pitch, 1])
    belt = RandomRig("lags", np.array([3.0]), bottom, 1, 0.0, 0.0, 0.0, 40.0, noise=1.0)
    setpoints = np.repeat([20.0, 170, 240, 130, 200], [30, 400, 400, 400, 400])
    y, u = warm_up(belt, setpoints, 0.12, 0.004)
    assert true_peak(designed(y, u, setpoints).loop, belt) < LIMIT


def test_two_levels_cannot_vouch_for_the_commands_between_them():
    rig, rng = lags(1.0, 40, delay=3, noise=0.1), np.random.default_rng(0)
    u, between = np.repeat(rng.choice([0.0, 100.0], 40), 30), np.repeat([0.0, 50, 35, 70], 300)
    y, fresh = (
        np.array([20, *map(rig.start(seed), (one * (1.3 - 0.003 * one))[:-1])])
        for seed, one in enumerate((u, between))
    )
    model = tt.fit(u, y, 1)
    missed = np.std(model.simulate(between, fresh[:20]) - fresh)
    assert not model.bounded and 10 * model.error < missed < model.error_range[1]


def test_nets_that_differ_on_steps_state_only_a_range():
    assert Accuracy.of_folds(0.1, 0.08, discord=0.05).bounded
    doubtful = Accuracy.of_folds(0.1, 0.08, discord=0.3)
    assert not doubtful.bounded and doubtful.high > 0.6


@pytest.mark.parametrize("count", [3.0, 5.0])
def test_a_speed_loop_that_passes_its_encoders_counts_on(count):
    motor = lags(3.0, 120, 4, delay=1, noise=0.0)
    step, control, turned, u, y = motor.start(0), owners_pi((4.0, 0.08), 0.0), 0.0, [], [0.0]
    for setpoint in np.repeat([130.0, 130, 150, 175, 195], 1500):
        u.append(control(setpoint, y[-1]))
        counts, turned = divmod(turned + step(u[-1]) - 20, count)
        y.append(counts * count)
    project = designed(y[1500:-1], u[1500:])
    assert project.model.time_constant == pytest.approx(120, rel=0.1)
    assert true_peak(project.loop, motor) < LIMIT
