from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

import trimtab as tt
from support import shared
from trimtab.bench.fit import made_up, tables
from trimtab.bench.random_rigs import random_log
from trimtab.fitting import feedback, signals


def steps(samples, hold, seed=0):
    return np.repeat(np.random.default_rng(seed).uniform(-1, 1, samples), hold)[:samples]


def respond(numerator, denominator, u, delay=0):
    b, a, _ = signal.cont2discrete((numerator, denominator), 1)
    return signal.lfilter(b[0], a, np.r_[np.zeros(delay), u][: len(u)])


def noisy(y, size=0.01):
    return y + np.random.default_rng(9).normal(0, size, len(y))


def miss(model, u, y, **options):
    return np.sqrt(np.mean((model.simulate(u, y[:50], **options) - y)[50:] ** 2))


def closed_loop(denominator, setpoints, load, kp=1.0, ki=0.03):
    """A PI controller around 2/denominator, five samples late, with a slow unmeasured load."""
    rng = np.random.default_rng(1)
    loads = load * respond([14], [100, 1], rng.normal(size=len(setpoints)))
    b, a, _ = signal.cont2discrete(([2], denominator), 1)
    u, y, total, output = [0.0] * 5, [], 0.0, 0.0
    for setpoint, push in zip(setpoints, loads, strict=True):
        y.append(output + rng.normal(0, 0.01))
        total += setpoint - y[-1]
        u.append(kp * (setpoint - y[-1]) + ki * total)
        output = -a[1] * output + b[0][1] * (u[-6] + push)
    return u[5:], y


U = steps(600, 50)
Y = noisy(20 + respond([2], [30, 1], U, delay=5))


def assert_is_the_lag(model, period=1.0, within=0.03):
    assert model.kind == "first-order"
    assert model.gain == pytest.approx(2, rel=within)
    assert model.time_constant == pytest.approx(30 * period, rel=within)
    assert model.dead_time == pytest.approx(5 * period, abs=0.5 * period)


def test_first_order_in_the_users_units():
    model = tt.fit(U, Y, 0.1)
    assert_is_the_lag(model, 0.1)
    assert model.error == pytest.approx(0.01, rel=0.2)
    assert model.noise == pytest.approx(0.01, rel=0.2)
    assert miss(model, U[222:], Y[222:]) < 0.012  # from mid-move, with no history


@pytest.mark.parametrize(
    ("kind", "numerator", "denominator", "delay"),
    [
        ("first-order", [-1], [5, 1], 60),
        ("integrating", [0.05], [10, 1, 0], 2),
        ("second-order", [1], [100, 2, 1], 2),
        ("second-order", [1], [800, 60, 1], 3),
        ("output-error", [-15, 1], [200, 30, 1], 0),
        ("output-error", [1], np.polymul([40, 1], [16, 0.8, 1]), 0),
    ],
)
def test_the_simplest_right_model_is_chosen(kind, numerator, denominator, delay):
    u, v = steps(1200, 25), steps(600, 25, seed=1)
    model = tt.fit(u, noisy(respond(numerator, denominator, u, delay), 0.003), 1)
    assert model.kind == kind
    assert miss(model, v, respond(numerator, denominator, v, delay)) < 0.01


@pytest.mark.parametrize("rig", ["Draining tank", "Pendulum", "Motor with a dead band"])
def test_a_nonlinear_rig_gets_a_nonlinear_model(rig):
    (u, y), (v, w) = made_up(rig, 1, 1200), made_up(rig, 2, 600)
    y = noisy(y, 0.003 * y.std())
    model, linear = tt.fit(u, y, 1), tt.fit(u, y, 1, kind="linear")
    assert model.kind in ("nonlinear", "net")
    assert miss(model, v, w) < 0.5 * miss(linear, v, w)


@pytest.mark.parametrize("at", [1, 20])
def test_one_step_is_enough(at):
    u = 1.0 * (np.arange(300) >= at)
    assert_is_the_lag(tt.fit(u, noisy(respond([2], [30, 1], u, 5)), 1))


@pytest.mark.parametrize(
    ("drift", "samples", "delay"), [(1, 700, 10), (-1, 350, 10), (0, 900, 200)]
)
def test_one_step_after_drift_or_unfinished_or_late(drift, samples, delay):
    u = 40.0 * (np.arange(samples) >= 30)
    y = respond([5], [16_000, 280, 1], u, delay) + drift * np.minimum(np.arange(samples) / 30, 1)
    model = tt.fit(u, np.round(4 * noisy(y, 0.15)) / 4, 1)
    assert model.gain == pytest.approx(5, rel=0.15)
    assert model.dead_time == pytest.approx(delay, abs=10)


def test_noise_that_is_held_for_many_samples():
    u = 10.0 * (np.arange(2400) >= 20)
    y = respond([2], [440, 1], u, 130) + np.repeat(noisy(np.zeros(240), 0.3), 10)
    model = tt.fit(u, y, 1)
    assert (model.gain, model.dead_time) == pytest.approx((2, 130), rel=0.1)


def test_ramps_and_steps_with_friction():
    commands = [np.r_[0, np.full(300, 7.0)], -np.linspace(0, 5, 1000), np.linspace(0, 5, 1000)]
    speeds = [noisy(respond([9], [10, 1], u - np.clip(u, -1, 1), 20)) for u in commands]
    assert tt.fit(commands, speeds, 1).dead_time == pytest.approx(20, abs=1)


def test_a_command_that_shows_in_its_own_row_is_not_feedback():
    u = steps(800, 1)
    model = tt.fit(u, noisy(signal.lfilter([-0.25], [1, -0.75], u)), 1)
    assert (model.gain, model.time_constant) == pytest.approx((-1, 3.5), rel=0.05)
    assert not model.notes


def test_random_levels_that_are_held_are_not_feedback():
    u = steps(2000, 7)
    y = signal.lfilter([0.02], [1, -1.8, 0.85], np.tanh(2 * u))
    assert feedback.sign_in(u, noisy(y + 2 * y * abs(y), 0.002)) is None


def test_random_commands_about_a_level_that_moves_are_not_feedback():
    u = steps(1600, 1) + np.repeat([0.5, -0.5], 800)
    model = tt.fit(u, noisy(signal.lfilter([-0.25], [1, -0.75], u)), 1, kind="linear")
    assert model.gain == pytest.approx(-1, rel=0.05) and not model.notes


def test_one_step_does_not_bound_the_error_and_allows_for_drift():
    u = 1.0 * (np.arange(300) >= 20)
    drift = np.cumsum(np.random.default_rng(2).normal(0, 0.01, 300))
    step = tt.fit(u, noisy(respond([2], [30, 1], u + drift, 5)), 1)
    assert not step.bounded and "a guess" in repr(step)
    assert step.error > 1.5 * step.accuracy.measured
    assert tt.fit(U, Y, 1).bounded


def test_the_range_of_the_error_covers_fresh_logs_under_drift():
    def log(seed):
        u, drift = steps(600, 50, seed), np.random.default_rng(seed).normal(0, 0.004, 600)
        return u, noisy(respond([2], [30, 1], u + np.cumsum(drift), 5))

    model = tt.fit(*log(0), 1, kind="physical")
    (low, high), fresh = model.error_range, [miss(model, *log(seed)) for seed in range(1, 41)]
    assert not model.bounded and max(fresh) > 4 * min(fresh)
    assert sum(low < one < high for one in fresh) >= 36 and high < 30 * low
    assert 0.5 < np.median(fresh) / model.error < 2


def test_a_net_does_not_learn_drift_by_heart():
    log = random_log(154)
    assert not tt.fit(log.u, log.y, 1).net


def test_a_run_resumes_from_a_motor_at_speed_under_a_load():
    u = steps(1200, 40)
    y = noisy(respond([0.05], [200, 50, 1, 0], u, 2), 0.003)
    model = replace(tt.fit(u, y, 1), horizon=50.0)
    v = np.ones(300)
    assert miss(model, v[200:], noisy(respond([0.05], [200, 50, 1, 0], v + 0.2))[200:]) < 0.1


def test_gaps_and_glitches_are_ignored():
    u, y = U.copy(), Y.copy()
    y[[0, 100, 400, 401]], y[200:230], u[310], u[333] = [85, -127, 0, 0], np.nan, np.nan, 999
    model = tt.fit(u, y, 1)
    assert_is_the_lag(model)
    assert model.notes == ["ignored 5 glitches"]
    assert y[100] == -127  # the caller's array is left alone


@pytest.mark.parametrize(("code", "length"), [(-127, 3), (0, 30), (1023.75, 5)])
def test_a_sensor_that_drops_out_for_a_spell(code, length):
    y = Y.copy()
    y[130 : 130 + length] = y[400 : 400 + length] = code
    model = tt.fit(U, y, 1)
    assert_is_the_lag(model)
    assert model.notes == [f"ignored {2 * length} glitches"]
    assert model.output.range == pytest.approx((Y.min(), Y.max()), abs=0.05)


def test_a_quick_rig_that_rests_at_zero_has_no_dropouts():
    u = np.repeat([5.0, 0, 3, 8, 2, 0, 6], [40, 10, 40, 40, 40, 10, 40])
    assert not signals.output_glitches(np.round(respond([10], [0.3, 1], u)[1:])).any()


def test_a_dead_time_longer_than_the_period_of_a_square_wave():
    u = 20 + 50.0 * (np.arange(1200) % 100 < 50)
    model = tt.fit(u, noisy(respond([1], [6, 1], u, 120), 0.2), 1)
    assert (model.gain, model.dead_time) == pytest.approx((1, 120), rel=0.02)


def test_a_hold_under_a_smooth_load_is_refused():
    u, y, level, total = [], [], 0.0, 0.0
    for tick, noise in enumerate(noisy(np.zeros(3000))):
        y.append(level + noise)
        total -= 0.1 * y[-1]
        u.append(total - 8 * y[-1])
        level += (u[-1] + np.sin(tick / 160) - level) / 300
    with pytest.raises(tt.Error, match="one setpoint"):
        tt.fit(u, y, 1, setpoint=np.zeros(3000))


def test_a_staircase_shows_the_curve_of_a_propeller():
    u = np.repeat([0.0, 35, 50, 40, 55], 500)
    model = tt.fit(u, noisy(respond([2.2e-4], [156, 2.8, 1], u**2, 3), 0.004), 1, kind="physical")
    assert model.physical.curve and not model.integrates
    assert model.accuracy.measured < 0.01


def test_drift_under_random_commands_does_not_make_an_integrator():
    log = tt.read_log(shared("logs/forms/random_input_same_row.csv"))
    model = tt.fit(log["flow"], log["temp"], 1, kind="physical")
    assert (model.gain, model.time_constant) == pytest.approx((-19, 3.5), rel=0.05)


def test_what_the_model_of_an_oven_lacks_is_not_stated_as_drift():
    log = tt.read_log(shared("rigs/reflow.csv"))
    model = tt.fit(log["power"], log["temp"], 0.5, kind="physical")
    assert model.error < 2 * model.accuracy.measured < 6


def test_an_extra_input_that_repeats_the_command_is_refused():
    with pytest.raises(tt.Error, match="fan moves with the command"):
        tt.fit(U, Y, 1, inputs={"fan": 5 + 2 * U})


def test_several_logs():
    assert_is_the_lag(tt.fit([U[:220], U[330:]], [Y[:220], Y[330:]], 1))


def test_an_extra_input():
    supply = steps(600, 35, seed=3)
    y = Y + respond([-0.5], [30, 1], supply)
    model = tt.fit(U, y, 1, inputs={"supply": supply})
    assert_is_the_lag(model)
    assert model.gains[1] == pytest.approx(-0.5, rel=0.03)
    assert miss(model, U, y, inputs={"supply": supply}) < 0.012
    with pytest.raises(tt.Error, match="extra inputs are"):
        model.simulate(U, y[:50])


def test_a_load_that_skips_the_actuators_lag_is_seen_to_lead():
    u, fan = steps(1500, 70), steps(1500, 45, seed=3)
    y = respond([2], np.polymul([1000, 110, 1], [4, 1]), u) + respond([-1], [1000, 110, 1], fan)
    effect = tt.fit(u, noisy(y, 0.001), 1, inputs={"fan": fan}).physical
    lead = effect.dead_time + effect.inputs["fan"].lag * (effect.inputs["fan"].prompt - 1)
    assert lead == pytest.approx(4, abs=1)


def test_a_load_that_comes_late_does_not_hide_the_dead_time():
    log = tt.read_log(shared("logs/forms/one_step_long_dead_time.csv"))
    model = tt.fit(log["power"], log["temp"], 2)
    assert 5 < model.dead_time < 20 and 4.2 < model.gain < 4.9


def test_a_fan_that_starts_with_the_print_is_not_friction():
    setpoints = np.repeat([0.0, 0.6, 1.0], [50, 250, 600])
    u, y, total, output = [], [], 0.0, 0.0
    for setpoint, noise in zip(setpoints, noisy(0 * setpoints, 0.001), strict=True):
        y.append(output + noise)
        u.append(np.clip(total + 6 * (setpoint - y[-1]), 0, 1))
        total += 0.2 * (setpoint - y[-1]) * (0 < u[-1] < 1)
        output += (1.7 * u[-1] - output * (1.15 if len(u) > 450 else 1)) / 100
    assert not tt.fit(u, y, 1, setpoint=setpoints, kind="physical").physical.friction


def test_a_sensor_that_starts_with_two_zeros():
    model = tt.fit(U, np.r_[0, 0, Y[2:]], 1)
    assert_is_the_lag(model)
    assert model.notes == ["ignored 2 glitches"]


def test_feedback_does_not_bias_the_fit():
    model = tt.fit(*closed_loop([30, 1], steps(2000, 150), load=0.06), 1)
    assert_is_the_lag(model, within=0.08)
    assert "closed loop" in model.notes[0]


def test_a_log_sampled_far_too_fast_is_averaged():
    u = steps(60_000, 5000)
    y = noisy(respond([2], [3000, 1], u, 500))
    model = tt.fit(u, y, 0.01)
    assert_is_the_lag(model)
    assert model.step > 0.01
    assert miss(model, u, y) < 0.012


@pytest.mark.parametrize(
    ("u", "y", "period", "message"),
    [
        (0 * U, Y, 1, "input is constant.*trimtab record"),
        (U, 0 * Y, 1, "output is constant"),
        (U[45:60], Y[45:60], 1, "too short"),
        (U, Y[1:], 1, "600 samples and y has 599"),
        (U, np.nan * Y, 1, "no finite numbers"),
        (U, np.c_[Y, Y], 1, "shape"),
        ("fast", Y, 1, "not a sequence of numbers"),
        (U, Y, 0, "period"),
        (U, noisy(0 * Y), 1, "does not follow the input"),
        (U, noisy(1 - np.exp(-np.arange(600) / 200)), 1, "does not follow the input"),
        (*closed_loop([30, 1], np.zeros(1000), load=0.3), 1, "setpoint did move"),
    ],
)
def test_refusals(u, y, period, message):
    with pytest.raises(tt.Error, match=message):
        tt.fit(u, y, period)


def test_an_unstable_rig_is_fitted_as_one():
    model = tt.fit(*closed_loop([60, -1], steps(480, 80), load=0, kp=2.5, ki=0.02), 1)
    assert model.kind == "unstable"
    assert (model.gain, model.time_constant) == pytest.approx((-2, 60), rel=0.05)
    assert model.dead_time == pytest.approx(5, abs=0.5)


def test_the_quick_benchmark_meets_the_heater_and_tank_targets():
    _, recordings, _ = tables(True, lambda fraction: None, shared("data"))
    heater, tanks = (row[3] for row in recordings.rows)
    assert heater <= 0.5
    assert tanks <= 0.40


def test_quarter_drone():
    fitted, scored = (
        tt.read_log(shared(f"data/quarter_drone_{name}.csv")) for name in ("multisine", "steps")
    )
    model = tt.fit(fitted["Controle_u"], fitted["Saida_y"], 0.01)
    fresh = miss(model, scored["Controle_u"], scored["Saida_y"])
    assert fresh <= 5.5 and model.bounded and 0.5 < fresh / model.error < 2


@pytest.mark.slow
def test_silverbox():
    u, y = tt.read_log(shared("data/silverbox.csv")).values()
    model = tt.fit(u[40650:105712], y[40650:105712], 1 / 610.35)
    assert miss(model, u[105712:127400], y[105712:127400]) <= 0.30e-3
    assert miss(model, u[100:40575], y[100:40575]) <= 1.0e-3


def test_one_warm_up_in_closed_loop_shows_a_slow_mass_and_bounds_nothing():
    """Air that heats in a minute, within walls that take ten, as a PI controller warms them."""

    def incubator(command):
        element = air = walls = seen = total = 0.0
        u, y = [], []
        for tick, noise in enumerate(np.random.default_rng(2).normal(0, 0.02, 1500)):
            y.append(round(21 + seen + noise, 1))
            wanted = 30 * (37.5 - y[-1]) + total
            total += 0.3 * (37.5 - y[-1]) * (0 < wanted < 255)
            u.append((command or min(max(wanted, 0), 255)) * (tick >= 15))
            given, lost = 1.5 * (element - air), 2.5 * (air - walls)
            element += (u[-1] / 6.4 - given) / 22
            air += (given - lost - 0.4 * air) / 75
            walls += (lost - 0.7 * walls) / 600
            seen += (air - seen) / 6
        return np.array(u), np.array(y)

    model = tt.fit(*incubator(None), period=2.0, setpoint=np.full(1500, 37.5))
    assert model.physical.slow and not model.net and not model.bounded
    assert miss(model, *incubator(100.0)) < 0.15


def test_a_boiler_with_water_and_a_frame_runs_freely_for_its_whole_log():
    log = tt.read_log(shared("rigs/espresso.csv"))
    model = tt.fit(log["power"], log["temp"], 0.5)
    assert len(model.physical.masses) == 2 and not model.horizon
    assert miss(model, log["power"], log["temp"]) < 0.15


def test_the_count_of_an_unwrapped_angle_is_not_its_rounding():
    angles = np.unwrap(np.r_[0:700, 700:0:-1] % 100 * 0.0628, period=6.28)
    assert signals.resolution(angles) == pytest.approx(0.0628)


@pytest.mark.parametrize("sign", [1, -1], ids=["a heater", "a chiller"])
def test_a_warm_up_that_is_logged_from_its_first_command(sign):
    b, a, _ = signal.cont2discrete(([0.2 * sign], np.polymul([400, 1], [15, 1])), 1)
    noise, u, x, total = np.random.default_rng(0).normal(0, 0.02, 1200), [0.0] * 4, [0.0] * 2, 0.0
    for one in noise:
        x.append(b[0][1] * u[-3] + b[0][2] * u[-4] - a[1] * x[-1] - a[2] * x[-2])
        error = 8 - sign * (x[-1] + one)
        total += 0.2 * error * (40 * error + total < 100)
        u.append(np.clip(40 * error + total, 0, 100))
    model = tt.fit(u[4:], 22 + np.array(x[2:]) + noise, 1.0)
    assert model.gain == pytest.approx(0.2 * sign, rel=0.1)
    assert model.time_constant == pytest.approx(400, rel=0.15)
    assert "starts from cold" in model.notes[0]
