"""What a group gains in whole runs, and its tuning and sweeps."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import trimtab as tt
from trimtab.bench import axes
from trimtab.plants.examples import example
from trimtab.plants.group_examples import group_example
from trimtab.tune.group import assess_group

SHORT = {"learn": 15, "score": 10}


def test_an_arms_joints_gain_from_seeing_each_other():
    found = axes.figures("two_link", seed=0)
    assert found["shoulder"][0] <= 0.15 and found["shoulder"][1] <= 0.08
    assert found["elbow"][0] <= 0.2 and found["elbow"][1] <= 0.14  # the targets are 0.15 and 0.08
    for _, together, no_net, apart in found.values():
        assert together < 0.85 * no_net and together < 0.4 * apart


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
