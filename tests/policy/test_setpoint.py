"""A policy that drives one of its states to a setpoint."""

import math

import numpy as np
import pytest

import trimtab as tt
from policy_support import CART, cart
from trimtab.plants.examples import example
from trimtab.policy import train
from trimtab.policy.course import Course
from trimtab.policy.families import Prior
from trimtab.policy.lqr import regulator
from trimtab.sim.rig import Rig

SETPOINT = {"episode": 8, "setpoint": {"state": "place", "range": (-1, 1.5)}}
SPRING = CART.replace("dt * u / mass", "dt * (u - x[0])")


def ends(training, setpoints, ticks):
    """Where the plant is after so many ticks at each setpoint."""
    policy, rig, found = training.controller(), Rig(training.loop), []
    for setpoint in setpoints:
        for _ in range(ticks):
            rig.apply(policy.act(rig.read()[:-1], setpoint=setpoint))
        found.append(rig.truth[0])
    assert policy.fault is None
    return found


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    return train(cart(tmp_path_factory.mktemp("cart"), policy=SETPOINT), effort=0.03)


def test_a_cart_goes_where_it_is_sent_as_well_as_under_an_lqr(training):
    assert Course(training.loop, 0).prior == Prior(anchored=True, relative=True)
    assert ends(training, [1.5, -1, 0.3], 150) == pytest.approx([1.5, -1, 0.3], abs=0.01)
    costs = tt.simulate(training.loop, training.controller()).comparison.costs
    assert costs["net"] < 1.05 * costs["lqr"] and costs["net"] < 0.2 * costs["none"]
    assert costs["float"] == pytest.approx(costs["net"], rel=0.01)


def test_against_a_spring_the_net_sees_the_setpoint_itself(tmp_path):
    loop = cart(tmp_path, SPRING, policy=SETPOINT | {"cost": {"place": 1, "push": 0.001}})
    assert Course(loop, 0).prior == Prior()
    assert regulator(loop).gains()[0, -2:] == pytest.approx([1, 0], abs=1e-3)  # the spring's force
    training = train(loop, effort=0.03)
    costs = tt.simulate(training.loop, training.controller()).comparison.costs
    assert costs["net"] < 1.05 * costs["lqr"]
    assert training.controller().act([1, 0], setpoint=1)[0] > 0.5


def test_a_setpoint_is_held_to_its_range_and_must_be_a_number(training, caplog):
    policy = training.controller()
    assert policy.act([1.4, 0], setpoint=99) == policy.act([1.4, 0, 1.5])
    assert "held at its end" in caplog.text
    with pytest.raises(tt.Error, match=r"\[place, speed, setpoint\]"):
        policy.act([0, 0])
    assert [policy.act([0, 0], math.nan) for _ in range(50)][-1] == [0]
    with pytest.raises(tt.Error, match="has no setpoint"):
        tt.Controller(example("pendulum")).act([0, 0], setpoint=1)


def test_a_drive_can_give_the_setpoints_of_a_run(training):
    drive = {"name": "setpoint", "kind": "periodic", "size": 0.5, "time": 4}
    run = tt.simulate(training.loop.replace(scenario={"drives": [drive]}), training.controller())
    assert np.abs(run.trace.truth[:, -1]).max() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"setpoint": {"state": "plaice", "range": (0, 1)}}, "place, speed"),
        ({"setpoint": {"state": "place", "range": (-2, 2)}}, r"\[-1.8, 1.8\]"),
        ({"goal": {"place": 1}}, "both a setpoint and a goal"),
        ({"cost": {"speed": 1}}, "Give it a weight"),
    ],
)
def test_a_mistake_is_explained(training, policy, message):
    with pytest.raises(tt.Error, match=message):
        train(training.loop.replace(policy=policy))


@pytest.mark.slow
def test_the_robot_stays_up_and_drives_there():
    training = train(example("robot"), effort=0.2)
    assert ends(training, [1, -1], 1000) == pytest.approx([1, -1], abs=0.15)
