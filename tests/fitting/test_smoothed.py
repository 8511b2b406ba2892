"""Closed loops whose firmware smooths the reading, so that its noise looks like motion."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from fit_support import designed, lags
from trimtab.bench.random_rigs import owners_pi
from trimtab.bench.trust import true_peak
from trimtab.fitting.signals import is_smoothed


def logged(rig, gains, setpoints, samples, idle=0, kd=0.0):
    """Readings and commands of a PID behind a running average, after `idle` ticks of off."""
    step, control, u, y = rig.start(0), owners_pi(gains, 0.0), [0.0] * idle, [20.0] * (idle + 1)
    for setpoint in setpoints:
        u.append(control(setpoint, y[-1]) - kd * (y[-1] - y[-2:][0]))
        y.append(y[-1] + (step(u[-1]) - y[-1]) / samples)
    return y[:-1], u


@pytest.mark.parametrize("drift", [0.0, 1.0])
@pytest.mark.parametrize("samples", [4, 15])
def test_an_oven_behind_a_running_average(samples, drift):
    oven = replace(lags(1.2, 350, 40, delay=8, noise=0.15), drift=drift)
    y, u = logged(oven, (2.5, 0.008), np.repeat([20.0, 72, 52], [20, 1500, 1500]), samples)
    project = designed(np.round(y, 2), u)
    assert project.model.gain == pytest.approx(1.2, rel=0.1)
    assert 1.5 < true_peak(project.loop, lags(1.2, 350, 40, samples - 1, delay=8)) < 2.1


def test_only_noise_that_lingers_counts_as_smoothed():
    wave, noise = np.sin(np.arange(2000) / 200), np.random.default_rng(0).normal(0, 0.01, 2000)
    assert is_smoothed(lfilter([0.2], [1, -0.8], wave + noise))
    assert not is_smoothed(wave + noise) and not is_smoothed(wave)


@pytest.mark.parametrize("setpoint", [None, 91.0])
def test_coarse_counts_behind_a_running_average(setpoint):
    heater = replace(lags(1.1, 230, 23, delay=6, noise=0.005), count=2.0)
    y, u = logged(heater, (1.3, 0.006), np.full(2200, 91.0), 5, idle=80)
    project = designed(y, u, setpoint and np.repeat([20, setpoint], [80, 2200]))
    assert project.model.gain == pytest.approx(1.1, rel=0.1)
    assert true_peak(project.loop, lags(1.1, 230, 23, 4, delay=6)) < 2.1


@pytest.mark.parametrize("count", [0.8, 1.0, 1.25])
def test_the_rhythm_of_the_counts_is_no_resonance(count):
    heater = replace(lags(0.54, 40, 23, delay=1, noise=0.005), count=count)
    y, u = logged(heater, (0.44, 0.009), np.full(520, 50.0), 2.6, idle=30, kd=1.4)
    project = designed(y, u, np.repeat([20.0, 50], [30, 520]))
    assert true_peak(project.loop, lags(0.54, 40, 23, 1.6, delay=1)) < 2.1
