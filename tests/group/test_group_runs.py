"""What a group gains in whole runs, and its tuning and sweeps."""

from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean

import pytest

import trimtab as tt
from trimtab.bench import axes
from trimtab.plants.examples import example
from trimtab.plants.group_examples import group_example
from trimtab.tune.group import assess_group

SHORT = {"learn": 15, "score": 10}


def test_an_arms_joints_gain_from_seeing_each_other():
    found = axes.figures("two_link", seed=0)
    for soon, together, no_net, apart in found.values():
        assert soon <= 0.15 and together <= 0.08
        assert together < 1.1 * no_net and together < 0.2 * apart


def test_an_arm_at_a_kilohertz_learns_as_well_with_its_work_spread():
    group = group_example("two_link").each(period=0.001)
    assert tt.simulate(group.replace(scenario={"learn": 10, "score": 5})).ratio <= 0.15


def test_an_arm_learns_its_models_from_bare_setpoints():
    run = tt.simulate(group_example("two_link").replace(scenario={"kind": "job"}))
    assert run.fault is None and run.ratio < 0.95
    assert "time to settle" in run.verdict
    rows = {label: cells for label, *cells in run.table()}
    pid, *_, together = map(float, rows["shoulder, once learned: mean time to settle, s"])
    assert together < pid
    assert all(axis.learned.model.trusted for axis in run.trace.target.axes)


def test_cross_terms_are_saved_and_outlast_a_change_of_ranges(tmp_path):
    arm = tt.Controller(group := group_example("two_link").replace(scenario=SHORT))
    tt.simulate(group, arm)
    paths = iter(arm.save_weights(tmp_path))
    saved = group.with_loops(
        group.for_each(lambda one: one.replace(net={"weights": str(next(paths))}))
    )
    assert tt.Controller(saved)["elbow"].words == arm["elbow"].words
    wider = saved.each(sensor={"range": (-2.0, 2.0)}).replace(scenario={"learn": 0, "score": 3})
    assert tt.simulate(wider).ratio < 0.15


def test_heating_zones_gain_from_seeing_each_other():
    run = tt.simulate(group_example("two_zones").replace(scenario=SHORT))
    assert run.fault is None and run.ratio <= 0.08
    assert all(errors["net"] < 0.5 * errors["apart"] for errors in run.errors().values())


@pytest.mark.parametrize("name", ["two_link", "servo"])
def test_fixed_point_is_as_good_as_float(name):
    group = group_example(name).replace(scenario={"learn": 6, "score": 3})
    fixed, floating = (tt.simulate(group, target).ratios for target in ("fixed", "float"))
    assert fixed == pytest.approx(floating, rel=0.25)


def test_unrelated_axes_lose_nothing():
    group = group_example("two_zones").replace(plant={"contact": 0.0}, scenario=SHORT)
    for errors in tt.simulate(group).errors().values():
        assert errors["net"] <= 1.1 * errors["apart"]


@pytest.fixture(scope="module")
def motors(tmp_path_factory):
    (file := tmp_path_factory.mktemp("motors") / "two.py").write_text(
        "from trimtab.plants.mechanical import arm\n"
        "def two(x, u, dt):\n    return arm(x[:2], u[0], dt), arm(x[2:], u[1], dt)\n"
    )
    loop = example("arm")
    plant = {"model": f"{file}:two", "state": [0.0] * 4}
    plant |= {key: getattr(loop.plant, key) * 2 for key in ("noise", "resolution")}
    group = group_example("two_link").with_loops([loop, loop]).replace(plant=None)
    return group.replace(plant=plant, scenario={"move_times": None, "learn": 30, "score": 30})


def test_unrelated_motors_lose_nothing_even_on_their_first_moves(motors):
    for seed in range(3):
        run = tt.simulate(motors, seed=seed)
        for moves in (0, 5), (5, 10), (10, 15), ():
            assert all(one["net"] <= 1.1 * one["apart"] for one in run.errors(*moves).values())


def test_unrelated_motors_lose_little_with_their_work_spread(motors):
    group = motors.each(period=0.001).replace(scenario={"learn": 5, "score": 10})
    errors = [one for seed in range(4) for one in tt.simulate(group, seed=seed).errors().values()]
    assert geometric_mean(one["net"] / one["apart"] for one in errors) <= 1.1


def test_zones_unlearn_each_other_when_they_stop_touching():
    group = group_example("two_zones").replace(scenario=SHORT)
    tt.simulate(group, plate := tt.Controller(group))
    assert plate["left"].learned.model.inputs["right.level"][0][0] == pytest.approx(-1, abs=0.1)
    parted = tt.simulate(group.replace(plant={"contact": 0.0}, scenario={"learn": 40}), plate)
    assert all(one["net"] <= 1.1 * one["apart"] for one in parted.errors().values())


def test_a_loop_keeps_what_it_learned_alone_when_it_joins_a_group(tmp_path):
    alone = tt.Controller(loop := example("arm").replace(scenario=SHORT))
    tt.simulate(loop, alone)
    alone.save_weights(tmp_path / "arm.json")
    loop = loop.replace(net={"weights": str(tmp_path / "arm.json")})
    joined = tt.Controller(group_example("two_link").with_loops([loop, loop]))["elbow"]
    assert joined.weights[1] == pytest.approx(alone.weights[1], abs=1e-4)
    assert joined.learned.model.inertia == pytest.approx(alone.learned.model.inertia)


@pytest.mark.parametrize("name", ["two_link", "four_tanks", "servo"])
def test_the_ready_gains_are_robust_with_the_other_loops_closed(name):
    assert all(one.stable and 1.5 < one.ms < 1.9 for one in assess_group(group_example(name)))


def test_gains_that_fight_are_found_unstable_as_they_are_in_a_run():
    """Most of each pump's flow now goes to the other tank, so this pairing cannot work."""
    group = group_example("four_tanks").replace(plant={"left": 0.3, "right": 0.3}, scenario=SHORT)
    assert not any(one.stable for one in assess_group(group))
    assert tt.simulate(group)["left"].pid_rms_error > 1


def test_a_sweep_judges_each_case_by_its_worst_axis():
    group = group_example("two_zones").replace(scenario=SHORT, sweep={"fault_chance": 0.0})
    with ThreadPoolExecutor(1) as pool:
        sweep = tt.sweep(group, 3, executor=pool)
    assert "worst axis beat its PID in 3 of 3" in sweep.verdict
