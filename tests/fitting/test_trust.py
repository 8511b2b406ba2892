from dataclasses import replace

import numpy as np
import pytest

from trimtab.bench.random_rigs import RARER, RandomRig, owners_pi, random_log
from trimtab.bench.trust import CASES, LIMIT, judge, retuned, true_peak
from trimtab.fitting import feedback, fit
from trimtab.fitting.experiment import Recordings
from trimtab.fitting.project import design
from trimtab.loop import read
from trimtab.runs.simulate import simulate


@pytest.mark.parametrize(("seed", "tests"), [*CASES[:12], *CASES[-3:]])
def test_a_fitted_loop_is_robust_on_the_true_rig(seed, tests):
    verdict = judge(seed, tests)
    assert verdict.project and verdict.fault is None
    assert verdict.ms < LIMIT and verdict.retuned_ms < LIMIT
    assert verdict.error < 1.1
    assert verdict.log.owners is None or verdict.over_owners < 1


def test_a_slow_pole_is_not_planned_by_as_the_sensors_lag():
    verdict = judge(220)  # under feedback, this log is predicted best with its poles out of order
    assert verdict.project.loop.model.lag < 3 and verdict.over_owners < 1


def test_a_boilers_quick_shell_is_not_taken_for_its_sensor():
    verdict = judge(529, RARER)
    assert verdict.project.loop.model.lag < 3 and verdict.fault is None


def test_a_boiler_whose_late_step_is_unfinished_still_loses_heat():
    verdict = judge(579, RARER)
    assert not verdict.project.model.integrates and verdict.fault is None


def test_a_net_does_not_vouch_for_drift_that_noise_hides():
    verdict = judge(644, RARER)
    low, high = verdict.project.model.error_range
    assert low < verdict.fresh < high


def test_a_loop_that_waits_at_rest_for_its_setpoint_is_no_gentle_start():
    assert judge(6109, ("closed loop",)).over_owners < 1


def test_a_command_that_falls_before_the_reading_is_no_coolers_start():
    verdict = judge(6101, ("closed loop",))
    assert verdict.project is None or verdict.ms < LIMIT


def logged_without_setpoint(seed, setpoints, kp, ki, **changes):
    rig = replace(random_log(seed).rig, **changes)
    step, total, u, y = rig.start(0), rig.idle, [], [20.0]
    for setpoint in setpoints:
        total += ki * (setpoint - y[-1])
        u.append(np.clip(total + kp * (setpoint - y[-1]), 0, 100))
        y.append(step(u[-1]))
    log = Recordings(1.0, ["y", "u"], ["", ""], 0.0, [np.array([y[:-1], u])])
    return true_peak(design(log, actuator=(0.0, 100.0), safe=rig.idle).loop, rig)


def test_steps_of_a_setpoint_that_was_not_logged_show_in_the_command():
    setpoints = np.repeat([20, 45, 20, 45], 350)
    assert logged_without_setpoint(41, setpoints, -0.6, -0.002, drift=2) < LIMIT


def test_a_slow_sine_does_not_vouch_for_quick_gains():
    setpoints = 20 + 30 * np.sin(np.arange(1500) / 120) ** 2
    rig = {"numerator": np.ones(1), "denominator": np.array([2300, 1400, 30, 1]), "delay": 2}
    assert logged_without_setpoint(3, setpoints, 0.05, 0.003, noise=1, count=0, **rig) < LIMIT


def test_a_reading_that_flickers_under_a_proportional_controller():
    rig = {"numerator": np.array([2.4]), "denominator": np.array([65, 1]), "delay": 0, "drift": 0}
    assert logged_without_setpoint(4, np.full(1200, 81), 3, 0, noise=0.1, count=1.4, **rig) < LIMIT


@pytest.mark.parametrize("kind", [None, "net"])
def test_a_triac_heater_keeps_sound_gains_when_it_is_tuned_again(kind):
    """Its power is an S against the command, and the loop has to bear the steepest part."""
    lags = np.polymul([35, 1], [8, 1])
    rig = RandomRig("lags", np.array([3.0]), lags, 9, 0.0, 0.0, 0.0, 50.0, noise=0.3)
    u = np.repeat([0.0, 60, 30, 100, 10, 80, 45, 20, 70, 90, 0], 130)
    step, power = rig.start(0), 100 * (u / 100 - np.sin(u * np.pi / 50) / 2 / np.pi)
    y = np.array([20, *map(step, power[:-1])])
    project = design(Recordings(1.0, ["y", "u"], ["", ""], 0.0, [np.array([y, u])]), kind)
    steepest = replace(rig, numerator=2 * rig.numerator)
    assert true_peak(project.loop, steepest) < 2 and true_peak(retuned(project), steepest) < 2
    assert project.model.candidates["nonlinear"] < 0.5
    assert project.model.kind == (kind or "nonlinear")
    assert not kind or project.net.delay <= 11


def test_two_slow_masses_are_simulated_and_tuned_on_as_the_rig_has_them(tmp_path):
    top, bottom = np.polymul([12, 1], [150, 2]), np.poly([-1 / 5, -1 / 45, -1 / 400]) * 9e4
    rig = RandomRig("boiler", top, bottom, 2, 0.0, 0.0, 0.0, 400.0, noise=0.02)
    u = np.repeat([0.0, 100, 30, 0, 80, 20], [20, 150, 700, 400, 100, 800])
    project = fitted_to(rig, u)
    physical, z = project.model.physical, np.exp(1e-9 + 1j * np.geomspace(1e-3, 0.5, 20))
    assert len(physical.masses) == 2 and true_peak(project.loop, rig) < 2
    found = physical.linear(physical.about, {}, 1.0, z, 1.0)[0]
    np.testing.assert_allclose(found, rig.response(z), rtol=0.05)
    path = project.save(*(tmp_path / name for name in ("rig.toml", "rig.json", "net.json")))[0]
    run = simulate(read(path)).comparison
    assert run.scores["net"] < 1


def oven_log(command, air, load, samples=3000):
    """An element heats the air, and that a heavy load. `command` takes a tick and a reading."""
    rng, element, seen, u, y = np.random.default_rng(0), air, air, [], []
    element += 0.4 * (air - 21) * (air == load)  # it has settled, or else it was off
    for tick in range(samples):
        y.append(round(4 * (seen + rng.normal(0, 0.15))) / 4)
        u.append(command(tick, y[-1]))
        given, lost = 8 * (element - air), 6 * (air - load)
        element += (18 * u[max(tick - 2, 0)] - given) / 75
        air += (given - lost - 3.2 * (air - 21)) / 450
        load, seen = load + lost / 2000, seen + (air - seen) / 6
    return Recordings(2.0, ["y", "u"], ["", ""], 0.25, [np.array([y, u])])


@pytest.mark.parametrize("lead", [45, 60])
def test_one_step_after_a_brief_warm_hold_has_the_right_sign(lead):
    log = oven_log(lambda tick, _: 20.0 if tick < lead else 33.0, air=133.5, load=133.5)
    assert design(log, safe=0.0).model.gain == pytest.approx(18 / 3.2, rel=0.05)


def test_a_log_that_starts_warm_shows_its_slow_mass_and_allows_a_cold_start():
    setpoints, total = np.repeat([150.0, 180, 135, 165], 750), [0.0]

    def pi(tick, reading):
        wanted = 5 * (setpoints[tick] - reading) + total[0]
        total[0] += 0.06 * (setpoints[tick] - reading) * (0 < wanted < 100)
        return min(max(wanted, 0), 100)

    log = oven_log(pi, air=104.0, load=150.0)
    log.setpoints = [setpoints]
    project = design(log)
    assert project.model.gain == pytest.approx(18 / 3.2, rel=0.1)
    assert project.loop.sensor.limits[0] < 0


def test_a_fridge_that_was_logged_cold_may_start_in_a_warm_room():
    u, rig = (
        np.repeat([60.0, 70, 55, 65], 300),
        RandomRig("lags", [-0.27], [60, 1], 2, 0, 0, 60, 60),
    )
    y = np.array([20, *map(replace(rig, noise=0.02).start(0), u[:-1])]) - 16
    log = Recordings(1.0, ["y", "u"], ["", ""], 0.0, [np.array([y, u])])
    assert design(log, actuator=(0.0, 100.0), safe=0.0).loop.sensor.limits[1] > 35


def fitted_to(rig, u, effect=None):
    y = np.array([20, *map(rig.start(0), (u if effect is None else effect)[:-1])])
    log = Recordings(1.0, ["y", "u"], ["", ""], rig.count, [np.array([y, u])])
    return design(log, actuator=(0.0, 100.0), safe=rig.idle)


@pytest.mark.parametrize("pitch", [0.2, 0.35, 0.8])
def test_a_belt_that_rings_far_below_the_travel_of_one_step(pitch):
    lags = np.polymul([40, 1, 0], [pitch**-2, 0.15 / pitch, 1])
    rig = RandomRig("motor", np.array([0.003]), lags, 1, 0.0, 0.0, 50.0, 40.0, count=0.001)
    project = fitted_to(rig, np.repeat([50.0, 90], [50, 325]))
    assert project.model.physical.resonance.frequency == pytest.approx(pitch, rel=0.1)
    assert true_peak(project.loop, rig) < LIMIT


def test_one_step_shows_an_inverse_response():
    rig = RandomRig("lags", np.array([-16, 0.8]), np.array([320, 48, 1]), 1, 0, 0, 0, 50, noise=0.1)
    project = fitted_to(rig, np.repeat([0.0, 40], [20, 280]))
    assert project.model.physical.lead == pytest.approx(-20, rel=0.1)
    assert true_peak(project.loop, rig) < 2


def test_one_step_through_a_dead_band_says_what_it_cannot_show():
    rig = RandomRig("lags", np.array([1.5]), np.array([1000, 110, 1]), 3, 0, 0, 0, 110, noise=0.02)
    u = np.repeat([0.0, 60], [30, 570])
    project = fitted_to(rig, u, np.maximum(u - 22, 0))  # which is as steep as it allows for
    assert true_peak(project.loop, rig) < 2.1 and true_peak(retuned(project), rig) < 2.1
    assert "dead band" in project.cautions[0]


@pytest.mark.parametrize(("friction", "top", "ticks"), [(20.0, 31.0, 15), (10.0, 82.0, 40)])
def test_one_pulse_of_a_speed_that_friction_brakes_to_a_stop(friction, top, ticks):
    rig = RandomRig("speed", np.array([4.0]), np.array([3, 1]), 1, 28, friction, 0, 32, noise=0.1)
    project = fitted_to(rig, np.repeat([0.0, top, 0], [5, ticks, 70]))
    assert true_peak(project.loop, rig) < LIMIT and project.model.gain < 2 * 4.0


def test_a_sluggish_loop_that_hides_its_controllers_sign(monkeypatch):
    monkeypatch.setattr(feedback, "sign_in", lambda u, y: -1.0)
    rig = RandomRig("swinging", np.array([0.66]), np.array([394, 10.5, 1]), 1, 0, 0, 50, 60, 0.015)
    u = 50 + np.r_[np.zeros(12), np.linspace(-1.3, -7.8, 205), np.linspace(-5.2, 2.5, 215)]
    assert fitted_to(rig, u).model.gain == pytest.approx(0.66, rel=0.05)


@pytest.mark.parametrize(
    ("slow", "mass", "shell", "noise", "rising"),
    [(127, 32, 3, 0.05, 1.0), (128, 21, 7, 0.05, 2.6), (53, 20, 5, 0.52, 1.2)],
)
def test_a_sweep_on_a_boiler_keeps_its_sign_and_its_shell(slow, mass, shell, noise, rising):
    bottom, times = np.polymul([slow, 1], [shell, 1]), np.arange(12 * slow) / slow
    rig = RandomRig("boiler", np.array([mass, 1.0]), bottom, 2, 0, 0, 0, slow, noise)
    project = fitted_to(rig, 60 * np.sin(times * (0.5 + rising * times / 12) / 2) ** 2)
    assert true_peak(project.loop, rig) < LIMIT


def test_the_measure_sees_a_bad_loop():
    verdict = judge(0)
    loop, rig = verdict.project.loop, random_log(0).rig
    for factor in (-1, 1000):
        gains = {key: factor * getattr(loop.pid, key) for key in ("kp", "ki", "kd")}
        assert true_peak(loop.replace(pid=gains), rig) == np.inf


def test_a_poor_log_gives_gentler_gains_and_says_what_to_record():
    def project(noise, samples):
        time = np.arange(samples)
        y = 40 * -np.expm1(-np.maximum(time - 24, 0) / 100)
        y += np.random.default_rng(0).normal(0, noise, samples)
        return design(
            Recordings(1.0, ["y", "u"], ["", ""], 0.0, [np.array([y, 50 * (time >= 20)])])
        )

    good, poor = project(0.01, 600), project(0.6, 150)
    assert poor.loop.pid.crossover < 0.5 * good.loop.pid.crossover
    assert "record" in " ".join(poor.cautions).lower() and len(good.cautions) == 1


@pytest.mark.parametrize(("levels", "planned"), [([30.0, 45], False), ([10.0, 80], True)])
def test_a_quick_rig_that_was_only_nudged_is_not_driven_flat_out(levels, planned):
    u, noise = np.repeat(levels, [200, 400]), np.random.default_rng(0).normal(0, 0.05, 600)
    y = np.convolve(u - u[0], np.r_[0, 0, 0.02 * 0.95 ** np.arange(600)])[:600] + 5 + noise
    log = Recordings(0.1, ["y", "u"], ["", ""], 0.0, [np.array([y, u])])
    assert design(log, actuator=(0.0, 100.0), safe=0.0).loop.model.plan == planned


@pytest.mark.parametrize("thermostat", [False, True])
def test_a_heater_that_radiates_shows_its_curve_in_closed_loop(thermostat):
    def logged(levels, seed):
        rng, heat, sensed, u, rows = np.random.default_rng(seed), 20.0, 20.0, 0.0, []
        control, setpoints = owners_pi((4, 0.08), 0.0), np.repeat(levels, 400)
        for setpoint in setpoints:
            power = 5 * rows[-2][0] if len(rows) > 1 else 0.0
            heat += (power - 0.25 * (heat - 20) - 1e-9 * ((heat + 273) ** 4 - 293**4)) / 220
            sensed += (heat - sensed) / 4
            y = sensed + rng.normal(0, 0.4)
            switched = 100.0 * (y < setpoint + (3 if u else -3))
            u = switched if thermostat else control(setpoint, y)
            rows.append((u, y, setpoint))
        return np.transpose(rows)

    (u, y, setpoints), (v, fresh, _) = logged([290, 360, 250, 320], 0), logged([340, 220, 300], 1)
    model = fit(u, y, 2.0, setpoint=setpoints)
    error = np.sqrt(np.mean((model.simulate(v, fresh[:20]) - fresh) ** 2))
    assert model.horizon is None and error < min(2.0, model.error_range[1])
