"""A policy's biases, amplitudes and slopes, and the rate and momentum of its teaching."""

import numpy as np
import pytest

import trimtab as tt
from policy_support import cart
from trimtab.core import origin
from trimtab.loop import learning
from trimtab.plants.examples import example
from trimtab.policy import through_time, train
from trimtab.policy.course import Course
from trimtab.policy.search import Found
from trimtab.reference.control import FloatController

FORM = {"bias": False, "amplitude": (1.5, 0.8), "slope": (0.7, 1.2)}
TEACHING = {"rate": (0.05, 0.02), "momentum": (0.5, 0.8)}
RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.uniform(-1, 1, (4, 2)), RANDOM.uniform(-1, 1, (1, 4))
STATES = RANDOM.uniform(-2, 2, (200, 2))


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    return cart(tmp_path_factory.mktemp("cart"), net=FORM | TEACHING)


@pytest.mark.parametrize("kind", [tt.Controller, FloatController])
def test_the_command_is_the_two_layers_equation(loop, kind):
    controller = kind(loop)
    assert controller.act([1, 1]) == pytest.approx([0], abs=1e-3)
    controller.weights = WEIGHTS
    assert all(map(np.allclose, controller.weights, WEIGHTS))
    for state in STATES:
        hidden = 1.5 * np.tanh(0.7 * WEIGHTS[0] @ state / 2)
        expected = 3 * 0.8 * np.tanh(1.2 * WEIGHTS[1] @ hidden)
        assert controller.act(state) == pytest.approx(expected, abs=0.01)


def teach(controller):
    controller.weights = WEIGHTS
    for state in STATES:
        controller.act(state)
        controller.teach([state[0] - state[1] / 2])


@pytest.mark.parametrize("bias", [False, True])
def test_teaching_follows_each_layers_rate_and_momentum(loop, bias):
    start = [np.pad(layer, [(0, 0), (0, int(bias))]) for layer in WEIGHTS]
    controller = tt.Controller(loop.replace(net={"bias": bias}))
    net = tt.FloatNet(2, 4, 1, output="tanh", **FORM | TEACHING | {"bias": bias})
    controller.weights = net.weights = start
    for state in STATES:
        controller.act(state)
        controller.teach([state[0] - state[1] / 2])
    net.learn(STATES / 2, STATES @ [1 / 3, -1 / 6])
    for ours, exact, first in zip(controller.weights, net.weights, start, strict=True):
        assert ours == pytest.approx(exact, abs=0.005) and np.abs(ours - first).max() > 0.2


@pytest.mark.parametrize("target", ["virtual", pytest.param("emu:uno", marks=pytest.mark.slow)])
def test_a_chip_is_taught_to_the_same_bits(loop, target):
    host = tt.Controller(loop)
    teach(host)
    with tt.connect(target, loop) as board:
        teach(board)
        assert board.mismatches == 0 and all(map(np.array_equal, board.weights, host.weights))
        assert board.record().replay().mismatches == 0


def test_weights_know_the_form_that_they_were_trained_in(loop, tmp_path):
    controller = tt.Controller(loop)
    controller.weights = WEIGHTS
    controller.save_weights(tmp_path / "w.json")
    loop = loop.replace(net={"weights": str(tmp_path / "w.json")})
    steeper = tt.Controller(loop.replace(net={"slope": 2}))
    assert steeper.act([1, -1]) == controller.act([1, -1])
    for change, message in ({"bias": True}, "net.bias was false"), ({"amplitude": 1}, "was 0.8"):
        with pytest.raises(tt.Error, match=message):
            tt.Controller(loop.replace(net=change))
    assert origin.read(origin.of(loop)[0], 4).frame == learning.frame(loop)


@pytest.mark.parametrize("how", [{"method": "cma"}, {"teacher": lambda state: -state.sum() / 2}])
def test_it_trains_in_that_form(loop, how):
    training = train(loop, effort=0.02, **how)
    assert [layer.shape for layer in training.weights] == [(4, 2), (1, 4)]
    run = tt.simulate(training.loop.replace(scenario={"score": 5}), training.controller())
    assert run.costs.mean() < 0.3 * run.pid.cost


def test_the_gradient_through_time_allows_for_the_form_and_a_setpoint(loop, monkeypatch):
    monkeypatch.setattr(through_time, "HORIZON", 1e9)
    monkeypatch.setattr(through_time, "CLIP", 1e9)
    policy = {"episode": 1, "setpoint": {"state": "place", "range": (-1, 0.5)}}
    found = Found(Course(loop.replace(policy=policy, plant={"bits": 32}), 0))
    course, nets, chosen = found.course, found.nets, np.arange(8)
    vector = np.round(course.rng.normal(0, 0.4, nets.size) * 64) / 64
    steps = np.eye(nets.size) / 32
    ends = [[course.score(nets.target(vector + way * s), chosen) for s in steps] for way in (1, -1)]
    slopes = np.subtract(*ends) * 16
    gradient = through_time.Descent(found.net, vector, 1.0, False).gradient(vector, chosen)
    assert gradient == pytest.approx(slopes, abs=0.02 * np.abs(slopes).max())


def test_a_form_that_cannot_work_is_refused(loop):
    heater = [{"name": "heat", "range": (0, 1), "safe": 0}]
    with pytest.raises(tt.Error, match=r"heat rests at 0\.5"):
        loop.replace(commands=heater)
    with pytest.raises(tt.Error, match="keeps heat from its safe value"):
        loop.replace(commands=heater, net={"bias": True})
    with pytest.raises(tt.Error, match="only for a policy"):
        example("arm").replace(net={"slope": 2})
    with pytest.raises(tt.Error, match="Scale the weights down"):
        tt.Controller(loop).weights = WEIGHTS[0], np.full((1, 4), 5.0)
