"""`record` and `fit` with several commands and readings."""

import re
import shlex

import numpy as np
import pytest
from scipy.signal import lfilter

import trimtab as tt
from trimtab.fitting.coupling import Survey
from trimtab.hw.device import Device
from trimtab.hw.emulators.virtual import VirtualPort
from trimtab.hw.link.requests import Link
from trimtab.loop import from_dict, gainless, terms
from trimtab.loop.simulation import Event
from trimtab.plants.fitted import CoupledFile
from trimtab.plants.group_examples import group_example, group_texts
from trimtab.sim.rig import Rig
from trimtab.targets.experiment import Experiment
from trimtab.tune.group import assess_group

COLUMNS = ["--input", "a", "--input", "b", "--output", "x", "--output", "y"]


def steps(length, hold, seed=0):
    """Two commands from -1 to 1, which change at times of their own."""
    random = np.random.default_rng(seed)
    changes = np.cumsum(random.random((2, length)) < 1 / hold, axis=1)
    return np.take_along_axis(random.uniform(-1, 1, (2, length)), changes, axis=1)


def lagging(gains, commands):
    noise = np.random.default_rng(1).normal(0, 0.002, commands.shape)
    return lfilter([0, 0.05], [1, -0.95], np.array(gains) @ commands) + noise


def logged(group, commands):
    rig, readings = Rig(group, compiled=False), []
    for command in commands.T:
        readings.append(rig.read())
        rig.apply(command)
    return np.transpose(readings)


def written(path, commands, readings, period=1.0):
    rows = np.c_[np.arange(commands.shape[1]) * period, commands.T, readings.T]
    np.savetxt(path, rows, delimiter=",", header="time (s),a,b,x,y", comments="")
    return path


def untuned(group):
    bare = (axis.loop.model_dump(exclude_unset=True, exclude={"pid"}) for axis in group.axes)
    return group.with_loops([*map(from_dict, bare)])


def cold_zones():
    group = group_example("two_zones").each(sensor={"range": (20, 90)})
    return group.replace(plant={"state": [22.0] * 4})


@pytest.mark.parametrize(
    ("gains", "order"), [([[2, 1], [1, 3]], (0, 1)), ([[1, 200], [-0.3, 10]], (1, 0))]
)
def test_commands_are_paired_by_relative_gain_whatever_their_units(gains, order):
    commands = steps(2000, 60)
    found, relative = Survey([commands], [lagging(gains, commands)]).pairing(["x", "y"])
    expected = (np.array(gains) * np.linalg.inv(gains).T)[[0, 1], order]
    assert found == order and relative == pytest.approx(expected, rel=0.1)


def test_tanks_that_answer_the_wrong_pump_first_are_paired_by_where_they_end():
    tanks = group_example("four_tanks").replace(plant={"left": 0.43, "right": 0.34})
    commands = 3 + steps(4000, 200)
    assert Survey([commands], [logged(tanks, commands)]).pairing(["x", "y"])[0] == (1, 0)


def test_the_dead_time_of_an_arm_is_found_and_zones_need_no_such_search():
    arm, zones = group_example("two_link").each(delay=0.012), group_example("two_zones")
    torques, powers = steps(5000, 150) * [[1.5], [0.5]], 45 + 40 * steps(4000, 300)
    survey = Survey([torques], [logged(arm, torques)])
    assert [survey.prompt_delay(at, at) for at in (0, 1)] == pytest.approx([5, 5], abs=1)
    assert Survey([powers], [logged(zones, powers)]).prompt_delay(0, 0) is None


@pytest.mark.parametrize(
    ("mixing", "gains", "message"),
    [
        ([[1, 0], [2, 0.05]], [[2, 1], [1, 3]], "a moves with b.*steps at its own times"),
        ([[1, 0], [0, 0]], [[2, 1], [1, 3]], "b never changes.*trimtab record GROUP"),
        ([[1, 0], [0, 1]], [[2, 1], [2, 1.01]], "x and y move almost as one"),
    ],
)
def test_a_log_that_cannot_give_a_group_is_refused(tmp_path, cli, mixing, gains, message):
    commands = np.array(mixing) @ steps(2000, 60)
    log = written(tmp_path / "log.csv", commands, lagging(gains, commands))
    done = cli("fit", log, *COLUMNS, "-o", tmp_path / "rig.toml")
    assert done.code and re.search(message, done.err)
    assert [*tmp_path.iterdir()] == [log]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (COLUMNS[:6], "an --input for each --output"),
        ([*COLUMNS[:3], "x", *COLUMNS[4:]], "Give the outer axis first"),
        ([*COLUMNS, "--safe", "c=0"], "Choose an --input: a, b"),
        ([*COLUMNS, "--range-of", "a=5"], "like a=-12,12"),
        ([*COLUMNS, "--range", "0", "1", "--safe", "b=7"], "outside the actuator's range"),
        ([*COLUMNS, "-o", "x.toml"], "named twice"),
        ([*COLUMNS, "-o", "kept/rig.toml"], "y.toml"),
    ],
)
def test_bad_options_are_refused_and_no_file_is_replaced(tmp_path, cli, options, message):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/y.toml").write_text("mine")
    written("log.csv", commands := steps(500, 60), lagging([[2, 1], [1, 3]], commands))
    done = cli("fit", "log.csv", *options)
    assert done.code and message in done.err
    assert (tmp_path / "kept/y.toml").read_text() == "mine"


def test_a_coupled_plant_solves_for_both_accelerations_at_once(tmp_path):
    def axis(inertia):
        model = {"hold": [0], "drag": [0], "inertia": [inertia], "inputs": {"b": {"gain": [0.12]}}}
        return {"level": 0, "resting": 0, "inputs": {"b": 0}, "model": model}

    links = [{"b": (other, "accel")} for other in (1, 0)]
    (tmp_path / "m.json").write_text(CoupledFile(axes=[axis(0.36), axis(0.07)], links=links).text())
    group = group_example("two_link").each(delay=0.0).replace(plant=None)
    rig = Rig(group.replace(plant={"model": str(tmp_path / "m.json"), "bits": 30}), compiled=False)
    for _ in range(50):
        rig.apply([1.0, 0.0])
    expected = np.linalg.solve([[0.36, 0.12], [0.12, 0.07]], [1, 0]) * 0.1**2 / 2
    assert rig.truth == pytest.approx(expected, rel=1e-4)
    with pytest.raises(ValueError, match="do not link up"):
        CoupledFile(axes=[axis(1), axis(1)], links=[{"b": (2, "accel")}, {}])


def test_cross_adds_another_axis_to_a_model():
    model = {"about": 70.0, "hold": [40.0, 1.8], "drag": [200.0], "inertia": [1200.0]}
    group = group_example("two_zones").each(model=model)
    pulled = group.replace(cross={"left": {"right": {"about": 60.0, "level": -1.0}}})
    before, after = (terms.of(one.loop(0)) for one in (group, pulled))
    assert (after.hold(0) - before.hold(0)) * 50 == pytest.approx(-10, rel=1e-3)
    assert pulled.loop(1) == group.loop(1)
    assert pulled.replace(coupled=False).loop(0) == group.axes[0].loop
    with pytest.raises(tt.Error, match="'middle' in"):
        group.replace(cross={"left": {"middle": {"about": 0.0}}})


@pytest.mark.slow
def test_a_fitted_arm_meets_its_first_steps_with_no_overshoot(tmp_path, cli):
    true, torques = group_example("two_link"), steps(10_000, 200) * [[1.5], [0.5]]
    log = written(tmp_path / "log.csv", torques, logged(true, torques), true.period)
    done = cli("fit", log, *COLUMNS, "--range-of", "a=-12,12", "--range-of", "b=-4,4")
    assert done.code == 0, done.err
    group = tt.load("log.toml").replace(plant=None).replace(plant=true.plant.replace(delay=0.008))
    assert group.cross["y"]["x"].accel == pytest.approx(0.12, rel=0.15)
    assert all(one.stable and one.ms < 2.6 for one in assess_group(group.each(delay=0.008)))
    job = {"dwell": 1.5, "learn": 0, "score": 1}
    run = tt.simulate(group.each(scenario={"setpoints": [0.4]}).replace(scenario=job))
    assert run.fault is None
    for name in group.names:
        assert run[name].measurement.max() < 0.42 < run.pid.axes[name].measurement.max()
        assert np.abs(run[name].measurement[300:] - 0.4).max() < 0.01


def recorded(group, rig=None, **options):
    port = VirtualPort(gainless.all_runnable(group), rig or Rig(group, compiled=False))
    experiment, device = Experiment(group, **options), Device(Link(port))
    try:
        experiment.run(device)
    finally:
        assert device.status().state == "disarmed"
    return experiment.readings.axes


@pytest.mark.parametrize("closed", [False, True])
def test_recorded_axes_keep_their_limits_and_can_be_told_apart(closed):
    group = cold_zones().each(actuator={"limits": (0, 80)})
    axes = recorded(group if closed else untuned(group), closed=closed, seconds=1200)
    commands = np.array([one.commands[:, 0] for one in axes])
    readings = np.array([one.measurement for one in axes])
    assert commands.min() >= 0 and commands.max() <= 80 and readings.max() < 90
    survey = Survey([commands], [readings])
    survey.check_apart(group.names)
    assert survey.pairing(group.names)[0] == (0, 1)


def test_one_dead_heater_stops_the_recording_of_all():
    group = untuned(cold_zones().replace(plant={"contact": 0.0}))
    rig = Rig(group, compiled=False)
    rig.suffer([Event(at=0.0, fault="dead")])
    with pytest.raises(tt.Error, match=r"safe command.*on left, the reading hardly moved"):
        recorded(group, rig)


@pytest.mark.parametrize("closed", [False, True])
def test_a_cascade_is_recorded_within_the_bounds_of_both_readings(closed):
    servo = group_example("servo").each(move_time=0.5)
    position, speed = recorded(servo if closed else untuned(servo), closed=closed, seconds=4)
    assert 0.3 < np.abs(position.measurement).max() < 6
    assert 1 < np.abs(speed.measurement).max() < (25 if closed else 20)


@pytest.mark.slow
def test_a_cascade_is_fitted_from_one_log(tmp_path, cli):
    true, volts = group_example("servo"), 8 * steps(4000, 60)[:1]
    angle, _ = readings = logged(true, volts)
    log = written(tmp_path / "log.csv", np.r_[volts, 0 * volts], readings, true.period)
    columns = "--input", "y", "--output", "x", "--input", "a", "--output", "y"
    done = cli("fit", log, *columns, "--range-of", "a=-12,12")
    assert "x gives y its setpoint" in done.out, done.err
    group = tt.load("log.toml")
    assert group.axes[0].loop.model.drag[0] == pytest.approx(1, abs=0.05)
    assert tt.simulate(group).fault is None

    group = group.replace(plant=None).replace(plant=true.plant)
    assert all(one.stable and one.ms < 2.2 for one in assess_group(group))
    goal, job = 0.6 * angle[np.abs(angle).argmax()], {"dwell": 1.0, "learn": 0, "score": 1}
    run = tt.simulate(group.each(scenario={"setpoints": [goal]}).replace(scenario=job))
    assert run.fault is None and (run["x"].measurement / goal).max() < 1.05
    assert run["x"].measurement[-100:] == pytest.approx(goal, rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("again", [False, True], ids=["fitted", "tuned again"])
def test_tanks_that_answer_the_wrong_pump_first_get_gains_that_hold_them(tmp_path, cli, again):
    tanks = group_example("four_tanks").replace(plant={"left": 0.43, "right": 0.34})
    pumps = 3 + steps(4000, 200)
    log = written(tmp_path / "log.csv", pumps, logged(tanks, pumps))
    done = cli("fit", log, *COLUMNS, "--range", "0", "10")
    assert "b controls x" in done.out and "first follows the other" in done.out, done.err
    if again:
        assert all(
            one["ms"] < 1.5 for one in cli("tune", "log.toml", "--json").json["axes"].values()
        )
    (tmp_path / "true.py").write_text(
        "from trimtab.plants.coupled import four_tanks\n"
        "def tanks(x, u, dt):\n    return four_tanks(x, u[::-1], dt, 0.43, 0.34)\n"
    )
    plant = {"model": f"{tmp_path / 'true.py'}:tanks", "state": [12.4, 13.2, 4.7, 5.0], "delay": 4}
    group = tt.load("log.toml").each(scenario={"setpoints": [13.0]}).replace(plant=None)
    job = {"dwell": 5000, "learn": 0, "score": 1}
    run = tt.simulate(group.replace(plant=plant, scenario=job))
    assert run.fault is None
    assert all(run[name].measurement[-500:] == pytest.approx(13, abs=0.1) for name in "xy")


@pytest.mark.slow
def test_zones_with_no_gains_are_recorded_fitted_and_right_at_once(tmp_path, cli):
    true, path = cold_zones(), tmp_path / "plate.toml"
    for file, text in group_texts(untuned(true), path, "Mine.").items():
        file.write_text(text, "utf-8")
    said = cli("record", path, "--port", "virtual", "-o", tmp_path / "log.csv").out
    done = cli(*shlex.split(said.partition("Next: trimtab ")[2]), "--json")
    assert done.json["axes"]["left"]["relative_gain"] == pytest.approx(1.42, abs=0.2)
    group = tt.load(path)
    assert path.read_text("utf-8").startswith("# Mine.")
    assert group.cross["left"]["right"].level == pytest.approx(-1, abs=0.05)
    assert tt.simulate(group).ratio < 0.2

    group = group.replace(plant=None).replace(plant=true.plant.replace(delay=5.0))
    assert all(one.stable and one.ms < 2 for one in assess_group(group))
    job = {"kind": "job", "move_times": None, "dwell": 600, "learn": 0, "score": 1}
    run = tt.simulate(group.each(scenario={"setpoints": [70.0]}).replace(scenario=job))
    for name in group.names:
        assert run[name].measurement.max() < 70.3 < 71 < run.pid.axes[name].measurement.max()
        assert np.abs(run[name].measurement[360:] - 70).max() < 0.3


@pytest.mark.slow
def test_unrelated_axes_get_no_cross_terms_and_swapped_columns_are_paired(tmp_path, cli):
    commands = steps(1500, 60)
    log = written(tmp_path / "log.csv", commands, lagging([[0, 2], [3, 0]], commands))
    done = cli("fit", log, *COLUMNS, "--range-of", "a=-2,2", "-o", tmp_path / "rig.toml")
    assert "b controls x" in done.out
    group = tt.load(tmp_path / "rig.toml")
    assert not group.cross and group.axes[1].loop.actuator.range == (-2, 2)
    assert tt.simulate(group).fault is None
