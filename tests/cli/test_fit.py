import json
from pathlib import Path

import numpy as np
import pytest

import trimtab as tt
from support import ROOT, shared
from trimtab.bench.fit import made_up
from trimtab.loop import edit
from trimtab.loop.drivers.pwm import PwmKeys
from trimtab.plants import fitted, resolve

COLUMNS = ("--input", "power", "--output", "temp")
TIME = 2.0 * np.arange(200)
POWER = np.repeat([0.0, 60, 20, 80, 40], 40)


def oven(power=POWER, gain=0.5, ambient=21.0):
    """A lag of 40 s behind 6 s of dead time, which starts at rest."""
    temp, level = [], gain * power[0]
    for command in np.r_[[power[0]] * 3, power][: len(power)]:
        temp.append(ambient + level)
        level += (gain * command - level) * (1 - np.exp(-2 / 40))
    return np.round((temp + np.random.default_rng(0).normal(0, 0.05, len(temp))) * 16) / 16


def save(*columns, header="time,power,temp", name="oven.csv"):
    np.savetxt(name, np.transpose(columns), "%.10g", ",", header=header, comments="")
    return name


def assert_is_the_oven(result):
    assert result["gain"] == pytest.approx(0.5, rel=0.05)
    assert result["time_constant"] == pytest.approx(40, rel=0.05)
    assert result["dead_time"] == pytest.approx(6, abs=2)


def test_a_log_becomes_a_loop_that_runs(cli):
    outcome = cli("fit", save(TIME, POWER, oven(), header="time,power (%),temp (<C>)"), *COLUMNS)
    assert 'column 3 "temp" (<C>)' in outcome.out
    loop = tt.load("oven.toml")
    assert (loop.period, loop.actuator.range, loop.actuator.safe) == (2, (0, 80), 0)
    assert loop.plant.resolution == (0.0625,)
    assert loop.plant.noise[0] == pytest.approx(0.05, rel=0.25)
    assert 21 < loop.scenario.range[0] < loop.scenario.range[1] < oven().max()
    assert loop.sensor.range[0] - loop.sensor.half < 21  # a cold oven does not trip
    run = tt.simulate(loop)
    assert run.fault is None
    assert tt.simulate(loop.replace(scenario={"kind": "moves"})).ratio < 0.5
    page = Path("oven.fit.html").read_text()
    assert "data:image/png" in page and "&lt;C&gt;" in page and "<C>" not in page


@pytest.mark.parametrize(
    ("heading", "factor", "full"),
    [("power (%)", 1, 100), ("power", 2.5, 255), ("power (V)", 0.15, 12)],
)
def test_a_log_at_part_power_is_not_stretched_over_a_pins_whole_duty(cli, heading, factor, full):
    cli("fit", save(TIME, factor * POWER, oven(), header=f"time,{heading},temp"), *COLUMNS)
    assert PwmKeys(pwm="D9").ends(tt.load("oven.toml").actuator) == (0, full)


@pytest.mark.parametrize(("asked", "kind"), [("physical", "nonlinear"), ("net", "net")])
def test_the_stored_plant_is_the_fitted_model(cli, asked, kind):
    u, y = made_up("Draining tank", 1, 700)
    log = save(u + 1, y, header="power,temp")
    assert (
        cli("fit", log, *COLUMNS, "--period", 1, "--model", asked, "--json").json["model"] == kind
    )
    loop = tt.load("oven.toml")
    process = resolve(loop).start(loop)
    late = np.r_[[u[0]] * round(loop.plant.delay or loop.delay), u][: len(u)] + 1
    replayed = np.array([process.call(process.x, np.array([command]))[0] for command in late])
    assert np.abs(replayed - y)[400:].max() < 0.02 * np.ptp(y)


def test_a_stored_model_keeps_its_meaning_and_its_pace_at_any_period(tmp_path):
    signal = {"name": "a", "centre": 10.0, "scale": 2.0, "range": [0, 20]}
    member = {"linear": [[0.99, 0.03, 0]], "inner": [], "outer": [[]], "bounds": [[-9, 9]]}
    stored = {
        **{"trimtab": "model", "format": 1, "period": 1.0, "resting": 10.0, "integrates": False},
        **{"output": signal, "inputs": [signal | {"delay": 1, "taps": 1}]},
        "members": [member | {"rest": [0.0]}],
    }
    path = tmp_path / "model.json"
    path.write_text(json.dumps(stored))
    for period in (1.0, 0.25, 5.0):
        plant, x = fitted.load(path), np.zeros(1)
        outputs = [plant.function(x, 12.0, period, 1.0, 1.0) for _ in range(round(100 / period))]
        assert outputs[-1] == pytest.approx(10 + 6 * (1 - 0.99**100), abs=0.02)
    for change, message in [
        ({"format": 3}, "Upgrade"),
        ({"trimtab": "weights"}, "not a fitted model"),
        ({"members": [member | {"rest": []}]}, "sizes do not match"),
    ]:
        path.write_text(json.dumps(stored | change))
        with pytest.raises(tt.Error, match=message):
            fitted.load(path)


def test_a_weaker_rig_that_cannot_hold_the_setpoint_does_not_decide_the_verdict(cli):
    assert cli("fit", save(TIME, POWER, oven()), *COLUMNS).code == 0
    loop = tt.load("oven.toml")
    near, far = (tt.simulate(loop.replace(scenario={"setpoints": [to]})) for to in (45, 54))
    assert "could not hold" not in near.verdict and "could not hold" in far.verdict
    assert far.verdict.startswith("The model is worth it")


def test_nothing_is_replaced_unasked(cli):
    log = save(TIME, POWER, oven())
    Path("oven.toml").write_text("mine")
    Path("oven.model.json").write_text("mine")
    assert "already exists" in cli("fit", log, *COLUMNS).err
    assert "named twice" in cli("fit", log, *COLUMNS, "-o", log, "--force").err
    Path("oven.toml").unlink()
    assert cli("fit", log, *COLUMNS, "--json").json["model_file"] == "oven-2.model.json"
    assert Path("oven.model.json").read_text() == "mine"
    assert tt.load("oven.toml").plant.model == "oven-2.model.json"


def test_uneven_time_gaps_and_glitches(cli):
    times = 1000 * TIME + np.random.default_rng(0).integers(0, 300, len(TIME))
    temp, kept = oven(), np.r_[0:50, 56:200]
    temp[100], times[140] = -127, 80
    log = save(times[kept], POWER[kept], temp[kept], header="millis,power,temp")
    result = cli("fit", log, *COLUMNS, "--json").json
    assert_is_the_oven(result)
    assert result["period"] == 2
    for note in ("glitch in temp on line 96", "out of step on line 136", "bridged", "even"):
        assert note in " ".join(result["notes"])


def test_several_logs_and_an_extra_input(cli):
    draught = np.repeat([0.0, 5, 1, 8, 2, 6, 0, 4], 25)
    table = np.array([TIME, POWER, oven(POWER - 2 * draught), draught])
    logs = [
        save(*part, header="time,power,temp,speed", name=name)
        for name, part in (("a.csv", table[:, :110]), ("b.csv", table[:, 110:]))
    ]
    assert_is_the_oven(cli("fit", *logs, *COLUMNS, "--extra", "speed", "--json").json)
    loop = tt.load("a.toml")
    assert [(one.name, one.range) for one in loop.inputs] == [("measured speed", (0, 8))]
    assert tt.simulate(loop).fault is None


def test_the_job_of_a_completed_file_moves_its_measured_input(cli):
    fan = np.repeat([0.0, 5, 1, 8, 2, 6, 0, 4], 25)
    log = save(TIME, POWER, oven(POWER - 2 * fan), fan, header="time,power,temp,fan")
    Path("rig.toml").write_text(
        "format = 1\nperiod = 2.0\nsensor = { range = [20, 60] }\n"
        'actuator = { range = [0, 100], safe = 0 }\ninputs = [{ name = "fan", range = [0, 8] }]\n'
    )
    assert cli("fit", log, *COLUMNS, "--extra", "fan", "-o", "rig.toml").code == 0
    assert np.ptp(tt.simulate(tt.load("rig.toml"))["fan"]) == pytest.approx(8, abs=0.1)


@pytest.mark.parametrize(
    ("power", "gain", "ambient", "safe", "bounds"),
    [
        (40 + POWER / 4, 0.5, 21, 0, (0, 60)),  # a heater that was never off in its log
        (255 - POWER, -0.5, 150, 255, (175, 255)),  # one that is off at full scale
        (1500 + 8 * (POWER - 40), 0.5, -750, 1500, (1180, 1820)),  # a two-way servo drive
    ],
)
def test_the_safe_command_switches_the_actuator_off(cli, power, gain, ambient, safe, bounds):
    assert cli("fit", save(TIME, power, oven(power, gain, ambient)), *COLUMNS).code == 0
    actuator = tt.load("oven.toml").actuator
    assert actuator.safe == safe
    assert actuator.bounds == pytest.approx(bounds, abs=0.5)


def test_a_setpoint_of_zero_is_off_after_a_log_that_was_always_hot(cli):
    power = 40 + POWER / 4
    assert cli("fit", save(TIME, power, oven(power)), *COLUMNS).code == 0
    controller = tt.Controller(tt.load("oven.toml"))
    assert max(controller.step(0, 45 - tick / 10) for tick in range(200)) == 0


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (TIME % 30, (), "time runs backwards at line 17"),
        (0 * TIME, (), "does not increase"),
        (50 * TIME, (), "--time-unit ms"),
        (TIME, ("--time", "temp", "--time-unit", "furlong"), "not a unit of time"),
        (TIME, ("--extra", "tmep"), "Choose from: column 1"),
        (TIME, ("--extra", "temp"), "two roles"),
        (TIME, ("--model", "cubic"), "Choose from first-order"),
        (TIME, ("--range", 0, 100, "--safe", 200), "outside the actuator's range"),
    ],
)
def test_refusals_write_nothing(cli, times, options, message):
    outcome = cli("fit", save(times, POWER, oven()), *COLUMNS, *options)
    assert outcome.code == 1
    assert message in outcome.err
    assert [path.name for path in Path().iterdir()] == ["oven.csv"]


@pytest.mark.parametrize("name", ["spreadsheet.csv", "serial_monitor.txt", "millis_with_noise.txt"])
def test_saved_logs_give_their_plant(cli, name):
    assert_is_the_oven(
        cli("fit", shared(f"logs/{name}"), "--input", 2, "--output", 3, "--json").json
    )


@pytest.mark.parametrize(
    "times",
    [46093.5 + TIME / 86400, 1.773358e12 + 1e3 * TIME, TIME // 16 * 16 + TIME % 16 / 1000],
    ids=["a spreadsheet's days", "milliseconds since 1970", "stamped in bursts"],
)
def test_time_with_no_unit(cli, times):
    rows = np.c_[times, POWER, oven()]
    np.savetxt("oven.csv", rows, "%.15g", ",", header="time,power,temp", comments="")
    assert_is_the_oven(cli("fit", "oven.csv", *COLUMNS, "--json").json)


def test_a_header_out_of_step_names_the_column_that_rises(cli):
    outcome = cli("fit", shared("logs/servo_header_mismatch.csv"), "--input", 4, "--output", 3)
    assert 'The one that increases is column 2 "enconder"' in outcome.err


@pytest.mark.parametrize(
    ("name", "options", "ratio"),
    [
        ("data/heater_step.csv", "--time 1 --input 2 --output 3", 0.5),
        ("data/cascaded_tanks.csv", "--period 4 --input uEst --output yEst", 1.0),
        ("logs/tclab_multistep.txt", "--input 2 --output 4", 1.0),
    ],
)
def test_recorded_rigs_run_with_no_edits(cli, name, options, ratio):
    assert cli("fit", shared(name), *options.split(), "-o", "rig.toml", "--json").json["gain"] > 0
    run = tt.simulate(tt.load("rig.toml"))
    assert run.fault is None
    assert tt.simulate(run.loop.replace(scenario={"kind": "moves"})).ratio <= ratio


def test_the_loop_has_the_model_and_limits_of_the_oven(cli):
    assert cli("fit", save(TIME, POWER, oven()), *COLUMNS).code == 0
    loop = tt.load("oven.toml")
    model, (low, high) = loop.model, loop.sensor.range
    assert (model.hold[1], model.drag[0], loop.delay) == pytest.approx((2, 80, 8), rel=0.03)
    assert model.plan and low <= 21 and high >= oven().max()
    assert loop.sensor.limits[0] < 0  # a cold room
    assert loop.sensor.limits[1] == pytest.approx(high + (high - 21) / 6, abs=0.5)
    assert resolve(loop).start(loop).y[0] == pytest.approx(21, abs=0.2)  # a cold start


def test_the_plan_does_not_depend_on_the_unit_of_time(cli):
    models = []
    for scale in (1, 0.001):
        assert cli("fit", save(scale * TIME, POWER, oven()), *COLUMNS, "--force").code == 0
        models.append(tt.load("oven.toml").model)
    assert [(one.plan, one.settle) for one in models] == [(True, None)] * 2


def test_a_step_before_the_log(cli):
    power = np.r_[0, np.full(199, 60.0)]
    log = save(TIME[1:], power[1:], oven(power)[1:])
    assert "--before" in cli("fit", log, *COLUMNS).err
    assert_is_the_oven(cli("fit", log, *COLUMNS, "--before", 0, "--json").json)


def test_a_thermostats_log_is_read_with_its_setpoint(cli):
    target, power, temp = np.repeat([35.0, 45, 0], [80, 80, 40]), np.zeros(200), np.zeros(200)
    for k in range(200):
        temp[k] = oven(np.r_[0, power])[k + 1]
        power[k] = np.clip(10 * (target[k] - temp[k]), 0, 100)
    log = save(TIME, power, temp, target, header="time,power,temp,target")
    result = cli("fit", log, *COLUMNS, "--json").json
    assert_is_the_oven(result)
    assert "closed loop" in " ".join(result["notes"]) and "target" in result["columns"][-1]
    low, high = tt.load("oven.toml").sensor.range
    assert 15 < low <= 21 and high >= 45


def test_a_log_that_does_not_show_what_is_off_needs_safe(cli):
    power = 255 - np.repeat([128.0, 0, 200, 60, 255], 40)
    log = save(TIME, power, oven(power, -0.5, 150))
    assert "--safe" in cli("fit", log, *COLUMNS).err
    assert cli("fit", log, *COLUMNS, "--safe", 255).code == 0
    assert tt.load("oven.toml").actuator.safe == 255


def test_a_steady_start_at_full_power_is_not_taken_for_off(cli):
    """The heater is on when its pin is low, so it starts hot under the command 0."""
    power = np.repeat([0.0, 128, 50, 255, 200], 40)
    outcome = cli("fit", save(TIME, power, oven(power, -0.5, 150)), *COLUMNS)
    assert outcome.code == 1
    assert "--safe" in outcome.err


def test_the_verdict_states_an_error_only_if_the_log_bounds_it(cli):
    assert (
        "On fresh data in its range, expect" in cli("fit", save(TIME, POWER, oven()), *COLUMNS).out
    )
    step = np.repeat([0.0, 60], [40, 160])
    outcome = cli("fit", save(TIME, step, oven(step), name="step.csv"), *COLUMNS)
    assert "too few moves to tell, so on fresh data it may be from" in outcome.out


def test_a_levitator_is_fitted_as_unstable_and_held(cli):
    def levitate(control, setpoints):
        gap, speed, rows, noise = 14.0, 0.0, [], np.random.default_rng(0)
        for setpoint in setpoints:
            reading = round(gap + noise.normal(0, 0.01), 2)
            rows.append((control(setpoint, reading), reading))
            for _ in range(5):
                speed += 0.001 * (900 * (gap - 14) - 1000 * (rows[-1][0] - 3.5))
                gap += 0.001 * speed
        return np.transpose(rows)

    readings = [14.0]

    def owner(setpoint, reading):
        readings.append(reading)
        return 3.5 + 2.5 * (reading - setpoint) + 12 * (reading - readings[-2])

    log = save(0.005 * np.arange(1500), *levitate(owner, np.repeat([14, 13.5, 14, 14.5, 14], 300)))
    assert "unstable: no steady command" in cli("fit", log, *COLUMNS).err
    assert "Fitted as unstable" in cli("fit", log, *COLUMNS, "--safe", "0").out
    controller = tt.Controller(tt.load("oven.toml"))
    gaps = levitate(controller.step, np.full(400, 14.3))[1]
    assert controller.fault is None and gaps[200:] == pytest.approx(14.3, abs=0.06)


def test_tune_writes_the_model_of_a_plant(cli):
    cli("new", "heater", "-o", "h.toml")
    edit("h.toml", {"model": {"hold": [1.0], "drag": [1.0], "friction": 3.0}}, afresh=["model"])
    assert cli("tune", "h.toml").code == 0
    model = tt.load("h.toml").model  # a gain of 0.5, and lags of 100 s and 20 s
    terms = model.hold[1], model.drag[0], model.inertia[0], model.friction
    assert terms == pytest.approx((2, 240, 4000, 0), rel=0.05)
    assert tt.load("h.toml").net.weights is None


def test_an_arm_that_turns_gets_friction_and_first_weights_for_its_gravity(cli):
    def turning(control, ticks, gravity=0.15):
        angle, speed, rows = 0.0, 0.0, []
        for tick, noise in enumerate(np.random.default_rng(0).normal(0, 0.001, ticks)):
            rows.append((control(tick, angle + noise), angle + noise))
            speed += (0.2 * (rows[-1][0] - gravity * np.sin(angle)) - speed) / 10
            speed -= np.clip(speed, -0.001, 0.001)
            angle += speed
        return np.transpose(rows)

    def first_run(loop):
        controller, path = tt.Controller(loop), 4 * np.sin(np.arange(300) / 100) ** 3
        angles = turning(lambda tick, angle: controller.step(path[tick], angle), 300, 0.17)[1]
        return np.std(angles - path)

    levels = np.repeat(np.random.default_rng(0).uniform(-1, 1, 75), 40)
    log = turning(lambda k, y: -np.sign(y) * abs(levels[k]) if abs(y) > 5 else levels[k], 3000)
    outcome = cli("fit", save(0.01 * np.arange(3000), *log), *COLUMNS, "--model", "physical")
    assert "oven.first-weights.json" in outcome.out
    loop, ripple = tt.load("oven.toml"), fitted.read("oven.model.json").model.ripple
    assert loop.model.friction == pytest.approx(0.05, rel=0.2)
    size = np.hypot(ripple.sine, ripple.cosine)
    assert (size, ripple.wave) == pytest.approx((0.15, 1), rel=0.1)
    assert first_run(loop) < 0.9 * first_run(loop.replace(net={"weights": None}))

    assert "first-weights" not in cli("tune", "oven.toml").out  # it keeps those that are named
    edit("oven.toml", {"net": {}}, afresh=["net"])
    assert cli("tune", "oven.toml").code == 0
    assert tt.load("oven.toml").net.weights == "oven-2.first-weights.json"


def test_a_stored_model_is_one_function_until_its_file_changes(tmp_path):
    """A new function means a new compilation, for every case of a sweep."""
    path = tmp_path / "rig.model.json"
    text = (ROOT / "tests/promises/format_1/rig.model.json").read_text()
    path.write_text(text)
    first = fitted.load(path).function
    assert fitted.load(path).function is first
    path.write_text(json.dumps(json.loads(text) | {"period": 123.0}))
    assert fitted.load(path).function is not first


def test_with_no_columns_named_it_lists_them(cli):
    Path("bare.csv").write_text("t,power,temp\n0,0,20\n1,50,21\n")
    outcome = cli("fit", "bare.csv")
    assert outcome.code == 1 and "--input" in outcome.err and 'column 3 "temp"' in outcome.err
