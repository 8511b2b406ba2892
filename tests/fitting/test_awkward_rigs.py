"""Rigs and logs that lead a plain search astray. A tick is one second."""

import numpy as np
import pytest
from scipy import signal

import trimtab as tt
from trimtab.bench.random_rigs import RandomRig, owners_pi
from trimtab.bench.trust import LIMIT, true_peak
from trimtab.fitting import signals
from trimtab.fitting.experiment import Recordings
from trimtab.fitting.project import design


def lags(gain, *times, delay=0, noise=0.15):
    bottom = np.poly([-1 / time for time in times]) * np.prod(times)
    return RandomRig("lags", np.array([gain]), bottom, delay, 0.0, 0.0, 0.0, sum(times), noise)


def started_up(step, gains, setpoint, first, ticks):
    control, u, y = owners_pi(gains, 0.0), [], [first]
    for _ in range(ticks):
        u.append(control(setpoint, y[-1]))
        y.append(step(u[-1]))
    log = Recordings(1.0, ["y", "u"], ["", ""], 0.0, [np.array([y[:-1], u])])
    log.setpoints = [np.full(ticks, setpoint)]
    return design(log, actuator=(0.0, 100.0), safe=0.0)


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


def test_two_tanks_that_start_empty_get_gains_that_suit_them_when_full():
    rng, levels = np.random.default_rng(0), np.zeros(2)

    def step(u):
        for _ in range(4):
            flows = 10 * np.sqrt(levels)
            levels[:] = np.maximum(levels + np.array([u - flows[0], flows[0] - flows[1]]) / 100, 0)
        return levels[1] + rng.normal(0, 0.15)

    project = started_up(step, (2.2, 0.035), 42.0, 0.0, 700)
    time = 25 * 42**0.5 / 5
    assert true_peak(project.loop, lags(42**0.5 / 5, time, time)) < LIMIT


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
