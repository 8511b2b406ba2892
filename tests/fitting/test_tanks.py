"""Slow rigs that start from zero, and may be tanks. A tick is one second."""

import numpy as np
import pytest

import trimtab as tt
from fit_support import designed, lags, started_up
from trimtab.bench.trust import LIMIT, retuned, true_peak
from trimtab.fitting.identify import identify

STEP = np.r_[np.zeros(20), np.full(400, 60.0)]


def two_tanks():
    rng, levels = np.random.default_rng(0), np.zeros(2)

    def step(u):
        for _ in range(4):
            flows = 10 * np.sqrt(levels)
            levels[:] = np.maximum(levels + np.array([u - flows[0], flows[0] - flows[1]]) / 100, 0)
        return levels[1] + rng.normal(0, 0.15)

    return step


def near(level):
    return lags(level**0.5 / 5, 5 * level**0.5, 5 * level**0.5)


def stepped(step, unit=""):
    return designed(list(map(step, np.r_[0, STEP[:-1]])), STEP, unit=unit)


@pytest.fixture(scope="module")
def project():
    return stepped(two_tanks())


def test_one_step_gives_gains_that_suit_them_when_full(project):
    assert true_peak(project.loop, near(36)) < LIMIT
    assert true_peak(retuned(project), near(36)) < LIMIT


def test_a_controllers_start_up_does_too():
    assert true_peak(started_up(two_tanks(), (2.2, 0.035), 42.0, 0.0, 700).loop, near(42)) < LIMIT


def test_a_low_level_is_held_and_not_taken_for_a_loose_sensor(project):
    controller, step, y = tt.Controller(project.loop), two_tanks(), [0.0]
    for _ in range(1500):
        y.append(step(controller.step(15.0, y[-1])))
    assert controller.fault is None and y[300:] == pytest.approx([15.0] * 1201, abs=1.0)


def test_tune_keeps_their_model(project, tmp_path):
    paths = project.save(*(tmp_path / name for name in ("a.toml", "a.json", "weights.json")))
    assert identify(tt.load(paths[0]))[0]["hold"] == list(project.loop.model.hold)


def test_a_temperature_keeps_the_straight_model_that_lets_less_heat_in():
    assert len(stepped(two_tanks(), "°C").loop.model.hold) == 2


def test_a_clean_step_of_plain_lags_rules_them_out():
    step = lags(0.6, 40, 30, delay=10, noise=0.05).start(0)
    assert stepped(lambda u: step(u) - 20).model.tanks is None


@pytest.mark.parametrize("lead", [0, 20])
def test_a_command_that_still_creeps_up_does_not_hide_them(lead):
    u = np.r_[np.zeros(lead), np.linspace(10, 35, 600)]
    project = designed(list(map(two_tanks(), np.r_[0, u[:-1]])), u)
    assert true_peak(project.loop, near(project.setpoints[1])) < LIMIT


def test_a_log_that_ends_far_short_of_its_setpoint_is_refused():
    with pytest.raises(tt.Error, match="a fifth of the way to its setpoint"):
        started_up(two_tanks(), (0.2, 0.001), 42.0, 0.0, 350)
