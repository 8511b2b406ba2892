"""Logs that miss the moment at which the rig was switched on."""

from dataclasses import replace

import numpy as np
import pytest

import trimtab as tt
from fit_support import designed, lags, warm_up
from trimtab.bench.random_rigs import RandomRig, owners_pi
from trimtab.bench.trust import LIMIT, retuned, steps_on, true_peak
from trimtab.core.controller import Controller
from trimtab.fitting.signals import begins_moving

BATH = replace(lags(1.5, 900, 14, 5, delay=6, noise=0.01), count=0.0625, scale=100)


@pytest.mark.parametrize("missed", [0, 5, 12, 25, 80, 200])
def test_a_warm_up_whose_first_seconds_were_missed_keeps_its_lags(missed):
    y, u = warm_up(BATH, np.full(1200, 60.0), 15, 0.08)
    project = designed(y[missed:], u[missed:], 60.0, "°C")
    model = project.model
    assert 1.5 < true_peak(project.loop, BATH) < 2.1
    assert model.dead_time - np.sum(1 / model.poles[1:].real) == pytest.approx(25, rel=0.15)
    control = Controller(project.loop)
    steps_on(project, BATH, control.step, round(project.loop.period))
    assert control.fault is None  # on a start from cold


def test_only_a_reading_that_waits_is_taken_to_start_from_cold():
    y, u = warm_up(BATH, np.full(1200, 60.0), 15, 0.08)
    assert not begins_moving(y) and begins_moving(y[80:])
    said = [" ".join(tt.fit(u[at:], y[at:], 1).notes) for at in (0, 80)]
    assert ["from cold" in notes for notes in said] == [True, False]


def test_the_tail_of_a_gentle_warm_up_shows_only_the_controller():
    y, u = warm_up(lags(2.0, 100, 10, delay=3, noise=0.02), np.full(900, 80.0), 0.8, 0.012)
    with pytest.raises(tt.Error, match="shows the controller and not the rig"):
        designed(y[60:], u[60:], 80.0)


def test_a_motors_steps_from_its_first_rows_do_not_pass_friction_off_as_dead_time():
    motor = lags(0.4, 40, delay=2, noise=0.01)
    ramp, runs = np.arange(900) / 100, []
    for seed, u in enumerate((np.full(200, 7.0), np.full(200, -7.0), ramp, -ramp)):
        step = replace(motor, idle=50.0).start(seed)
        pushes = u - u.clip(-0.8, 0.8)
        runs.append((u, np.array([20, *map(step, 50 + pushes[:-1])]) - 20))
    model = tt.fit(*map(list, zip(*runs, strict=True)), 0.01)
    assert model.dead_time < 0.04 and "standstill" in model.notes[0]


def test_a_heater_that_idles_at_a_low_command_may_still_start_cold():
    boiler = lags(15.0, 1500, 8, delay=3, noise=0.05)
    y, u = warm_up(boiler, np.repeat([70.0, 70, 66, 76], 700), 3, 0.03)
    assert designed(y[1000:], u[1000:]).loop.sensor.limits[0] < 10


@pytest.mark.parametrize(("friction", "kp"), [(6.0, 0.022), (12.0, 0.034)])
def test_a_speed_that_a_gentle_pi_starts_does_not_pass_friction_off_as_lag(friction, kp):
    motor = RandomRig("speed", [12.0], [3, 1], 6, 40, friction, 0, 50, noise=0.2)
    step = motor.start(0)
    y, u = np.zeros(41), np.zeros(40)
    control = owners_pi((kp, kp / 45), 0.0)
    for _ in range(700):
        u = np.append(u, control(400.0, y[-1]))
        y = np.append(y, step(u[-1]) - 20)
    project = designed(y[:-1], u)
    assert true_peak(project.loop, motor) < LIMIT and true_peak(retuned(project), motor) < LIMIT


def test_a_position_that_moves_once_is_tuned_beyond_its_friction():
    motor = RandomRig("motor", [0.45], [1, 1, 0], 1, 12, 15, 0, 14, noise=0.5)
    u = np.r_[np.zeros(10), 41 - 6 * np.linspace(-1, 1, 170) ** 2]
    y = np.array([20, *map(motor.start(0), u[:-1])]) - 20
    assert true_peak(designed(y, u).loop, motor) < LIMIT


def test_a_step_that_climbs_by_a_dozen_clean_counts_is_not_refused():
    boiler = replace(lags(1.6, 250, 10, delay=1, noise=0.0), count=0.5)
    u = np.repeat([8.0, 15], [20, 225])
    y = np.array([20, *map(boiler.start(0), u[:-1] - 8)])
    assert true_peak(designed(y, u).loop, boiler) < LIMIT
