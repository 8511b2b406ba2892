"""Axes that see each other, stop together, and give each other setpoints."""

import math

import numpy as np
import pytest

import trimtab as tt
from trimtab.plants.group_examples import group_example
from trimtab.sim.rig import Rig
from trimtab.targets import open_any

SHORT = {"learn": 15, "score": 10}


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


@pytest.mark.parametrize("goal", [3.0, -3.0])
def test_a_cascade_does_not_wind_up_while_the_inner_axis_is_flat_out(goal):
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
            peak = max(peak, rig.truth[0] / goal - 1)
        return peak

    joined, outer, inner = map(tt.Controller, (group, position, speed))
    asked = [0.0]

    def by_hand(tick, angle, rate):
        asked[0] = asked[0] if tick % 4 else outer.step(goal, angle)
        return inner.step(asked[0], rate)

    together = overshoot(lambda _, *readings: joined.step([goal, None], readings)[1])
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
