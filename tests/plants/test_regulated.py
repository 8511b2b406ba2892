import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import trimtab as tt
from support import shared
from trimtab.loop.simulation import Drive
from trimtab.plants import regulated
from trimtab.plants.examples import example
from trimtab.sim import excitations


def test_the_pendulum_is_gymnasiums():
    env = pytest.importorskip("gymnasium").make("Pendulum-v1")
    env.reset(seed=3)
    x = np.array(env.unwrapped.state)
    for torque in 2 * np.sign(np.sin(np.arange(150) / 6)):
        seen = env.step(np.array([torque]))[0]
        angle, speed = regulated.pendulum(x, torque, 0.05)
        assert [math.cos(angle), math.sin(angle), speed] == pytest.approx(seen, abs=1e-5)
        assert abs(angle) <= math.pi


def test_the_building_sways_as_the_textbook_says_in_el_centro():
    """Chopra, Dynamics of Structures: a peak roof displacement of 6.85 in."""
    times, ground = tt.read_log(shared("data/elcentro_chopra.csv")).values()
    x = np.zeros(10)
    shaking = np.interp(np.arange(0.005, 15, 0.01), times, ground)
    roof = [regulated.building(x, 0.0, 0.01, ground=g)[:5].sum() for g in shaking]
    assert np.abs(roof).max() == pytest.approx(6.85, rel=0.02)


def test_a_steady_tendon_bends_only_the_first_storey():
    x = np.zeros(10)
    for _ in range(3000):
        regulated.building(x, 31.54, 0.01, damping=0.3)
    assert x == pytest.approx([1] + [0] * 9, abs=1e-6)


def test_the_ship_follows_its_equation():
    def motion(t, y):
        roll, rate = y
        moment = -(0.53 * 2.45e6 + 6.24e5) * rate - 4.16e5 * rate * abs(rate)
        return rate, (moment - 3.98e6 * roll - 1.15e6 * roll**3 + 3.91e6 * math.radians(9)) / 3.15e6

    x = np.zeros(3)
    ours = [regulated.ship(x, 0.0, 0.1, slope=9.0)[0] for _ in range(100)]
    exact = solve_ivp(motion, (0, 10), [0, 0], t_eval=np.arange(1, 101) / 10, rtol=1e-9).y[0]
    assert ours == pytest.approx(np.degrees(exact), abs=0.02)


def test_the_fin_is_limited_in_angle_and_rate():
    x = np.zeros(3)
    fins = [0.0] + [regulated.ship(x, 90.0, 0.1)[2] for _ in range(40)]
    assert np.diff(fins).max() == pytest.approx(2.5)
    assert max(fins) == pytest.approx(25, abs=1e-3)


def test_quakes_differ_and_span_their_sizes():
    drive, times = Drive(kind="quake", size=1.0, least=0.05), np.arange(0, 50, 0.005)
    draws = [np.random.default_rng(seed) for seed in range(40)]
    quakes = [excitations.quake(example("building"), drive, 1, rng)(times) for rng in draws]
    peaks = np.abs(quakes).max(axis=1)
    assert 0.04 < peaks.min() < 0.08 and 0.7 < peaks.max() <= 1
    assert all(quake[0] == quake[-1] == 0 for quake in quakes)


def test_a_sea_has_its_size_and_period():
    times, rng = np.arange(0, 800, 0.1), np.random.default_rng(0)
    slope = excitations.sea(example("ship"), Drive(kind="sea", size=6.0), 7.0, rng)(times)
    assert slope.std() == pytest.approx(6, rel=0.1)
    assert 5 < 800 / np.abs(np.fft.rfft(slope)).argmax() < 9
