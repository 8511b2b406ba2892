"""Axes that see each other, stop together, and give each other setpoints."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import trimtab as tt
from trimtab.bench import axes
from trimtab.plants.examples import example
from trimtab.plants.group_examples import group_example
from trimtab.sim.rig import Rig
from trimtab.targets import open_any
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


def test_uncoupled_axes_give_the_commands_of_separate_loops():
    group = group_example("two_link").replace(coupled=False)
    whole, apart = tt.Controller(group), [tt.Controller(axis.loop) for axis in group.axes]
    rig = Rig(group)
    for tick in range(1500):
        readings, rates = rig.read(), [math.cos(tick / 200), None]
        setpoints = [0.4 * math.sin(tick / 200), 0.2 * (tick // 500)]
        commands = whole.step(setpoints, readings, rate=rates)
        assert commands == [
            one.step(r, y, rate=v)
            for one, r, y, v in zip(apart, setpoints, readings, rates, strict=True)
        ]
        rig.apply(commands)


def test_unrelated_axes_lose_nothing():
    group = group_example("two_zones").replace(plant={"contact": 0.0}, scenario=SHORT)
    for errors in tt.simulate(group).errors().values():
        assert errors["net"] <= 1.1 * errors["apart"]


@pytest.mark.parametrize("kind", ["fixed", "float"])
@pytest.mark.parametrize("together", [True, False])
def test_a_fault_stops_every_axis_on_the_same_tick(kind, together):
    arm = open_any(kind, group_example("two_link").replace(together=together))
    while not arm.fault:
        commands = arm.step([0.01, 0.0], [0.0, math.nan])
    assert arm.fault == "elbow: sensor out of range"
    assert (commands == [0.0, 0.0]) == together
    assert arm.faults.get("shoulder") == ("another axis failed" if together else None)
    arm.restart()
    assert arm.step([0.01, 0.01], [0.0, 0.0])[0] > 0 and arm.fault is None


def test_the_outer_axis_of_a_cascade_runs_at_its_own_period():
    servo, rig = tt.Controller(group := group_example("servo")), Rig(group)
    outer = []
    for _ in range(400):
        speed, volts = servo.step([0.05, None], rig.read())
        rig.apply([volts])
        outer.append(speed)
    changes = np.flatnonzero(np.diff(outer)) + 1
    assert len(changes) > 20 and not (changes % 4).any()
    assert rig.truth[0] == pytest.approx(0.05, abs=0.002)


def test_a_cascade_does_not_wind_up_while_the_inner_axis_is_flat_out():
    """With a quarter of its volts, the speed loop cannot give the speed that is asked."""
    group = group_example("servo").each(net={"mode": "off"}, supervisor={"enabled": False})
    position, speed = (axis.loop for axis in group.axes)
    position = position.replace(pid={"kp": 5.0, "ki": 10.0, "kd": 0.0})
    speed = speed.replace(actuator={"limits": (-3, 3)})
    group = group.with_loops([position, speed])

    def overshoot(step):
        rig, peak = Rig(group), 0.0
        for tick in range(3000):
            rig.apply([step(tick, *rig.read())])
            peak = max(peak, rig.truth[0] - 3.0)
        return peak

    joined, outer, inner = map(tt.Controller, (group, position, speed))
    asked = [0.0]

    def by_hand(tick, angle, rate):
        asked[0] = asked[0] if tick % 4 else outer.step(3.0, angle)
        return inner.step(asked[0], rate)

    together = overshoot(lambda _, *readings: joined.step([3.0, None], readings)[1])
    assert together < 0.4 * overshoot(by_hand)


def test_each_axis_has_its_own_inputs_and_weights(tmp_path):
    group = group_example("two_zones")
    left = group.axes[0].loop.replace(inputs=[{"name": "power", "range": (0.5, 1.5)}])
    group = group.with_loops([left, group.axes[1].loop]).replace(scenario=SHORT)
    plate = tt.Controller(group)
    run = tt.simulate(group, plate)
    assert set(run["left"].inputs.ravel()) == {1.0} and run["right"].inputs.size == 0
    with pytest.raises(tt.Error, match="each axis's own"):
        plate.step([70, 70], [70, 70])
    paths = iter(plate.save_weights(tmp_path))
    saved = group.for_each(lambda loop: loop.replace(net={"weights": str(next(paths))}))
    again = tt.Controller(group.with_loops(saved))
    assert again["right"].words == plate["right"].words != tt.Controller(group)["right"].words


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
