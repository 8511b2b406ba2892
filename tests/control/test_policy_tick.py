import math

import numpy as np
import pytest

import trimtab as tt
from control_support import policy
from trimtab.reference.control import FloatController

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.uniform(-1, 1, (16, 4)), RANDOM.uniform(-0.4, 0.4, (2, 17))
STATES = RANDOM.uniform([-20, -8], [20, 8], (300, 2))


def test_the_commands_are_the_net_of_the_scaled_state():
    fixed, twin = tt.Controller(policy()), FloatController(policy())
    fixed.weights = WEIGHTS
    twin.weights[0][:], twin.weights[1][:] = WEIGHTS
    for angle, speed in STATES:
        hidden = np.tanh(WEIGHTS[0] @ [math.sin(angle), math.cos(angle), speed / 8, 1])
        expected = [0, 5] + np.tanh(WEIGHTS[1] @ [*hidden, 1]) * [2, 5]
        assert fixed.act([angle, speed]) == pytest.approx(expected, abs=0.015)
        assert twin.act([angle, speed]) == pytest.approx(expected, abs=2e-4)


def test_an_untrained_or_switched_off_policy_gives_the_safe_commands():
    assert tt.Controller(policy()).act([1, 2]) == pytest.approx([0, 2.5], abs=1e-3)
    controller = tt.Controller(policy(net={"mode": "off"}))
    controller.weights = WEIGHTS
    assert controller.act([1, 2]) == [0, 2.5]


@pytest.mark.parametrize(
    ("state", "fault"),
    [
        ([0, math.nan], "sensor out of range"),
        ([0, 17], "sensor out of range"),
        ([1, 1], "sensor frozen"),
    ],
)
def test_the_supervisor_watches_a_policy(state, fault):
    controller = tt.Controller(policy())
    controller.weights = WEIGHTS[0], np.full((2, 17), 0.0) + np.eye(17)[-1] * 8
    assert controller.act([0, 0]) == [2, 10]
    assert [controller.act(state) for _ in range(300)][-1] == [0, 2.5]
    assert controller.fault == fault


@pytest.mark.parametrize("learn", [True, False])
def test_teaching(learn):
    controller, misses = tt.Controller(policy(), learn), []
    for angle, speed in np.tile(STATES, (20, 1)):
        wanted = [math.sin(angle), 5 + speed / 4]
        misses.append(np.subtract(controller.act([angle, speed]), wanted))
        controller.teach(wanted)
    assert (np.abs(misses[-300:]).mean() < 0.1) == learn
    with pytest.raises(tt.Error, match="torque, brake"):
        controller.teach([0, math.nan])
