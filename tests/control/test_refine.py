"""The model on the chip: learning it, trusting it, and doing no harm where it does not fit."""

import numpy as np
import pytest

import trimtab as tt
from law_support import MODEL, PERIOD, Blind, Mass, random_steps, run, servo, steps, summed, theta
from trimtab.loop import terms
from trimtab.reference.control import FloatController

BELIEFS = {"no model": None, "a wrong model": {"hold": [0, 0.6], "drag": [0.4], "inertia": [0.08]}}


def beside_the_pid(loop, rig, setpoints):
    controller = tt.Controller(loop)
    alone = run(tt.Controller(loop, learn=False), rig(), setpoints)
    return controller, run(controller, rig(), setpoints), alone


@pytest.mark.parametrize("mode", ["learn", "model"])
def test_with_no_model_the_pid_is_alone_until_one_is_trusted(mode):
    loop = servo(model=None, net={"mode": mode})
    _, trace, alone = beside_the_pid(loop, Mass, random_steps(12))
    trusted = trace.planning.argmax()
    assert 50 < trusted < 800
    assert trace.command[:trusted] == pytest.approx(alone.command[:trusted], abs=0.002)
    told = run(tt.Controller(servo()), Mass(), random_steps(12))
    assert summed(trace.error[-800:]) < min(
        summed(alone.error[-800:]), 1.01 * summed(told.error[-800:])
    )


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("belief", BELIEFS)
def test_the_model_finds_the_rig(belief, lean):
    loop = servo(model=BELIEFS[belief], net={"mode": "model", "lean": lean})
    controller = tt.Controller(loop)
    trace = run(controller, Mass(), random_steps(16))
    seconds = PERIOD * 2 ** terms.of(loop).unit
    found = 2 * theta(controller)[1:4] * [1, seconds, seconds**2]
    assert found == pytest.approx([0.5, 0.5, 0.1], rel=0.1)
    assert not trace.share.any()


def test_a_steady_load_does_not_bend_the_model():
    controller, rig = tt.Controller(servo(net={"mode": "model"})), Mass()
    first, rig.load = theta(controller), 0.5
    run(controller, rig, random_steps(16))
    assert theta(controller)[1:4] == pytest.approx(first[1:4], rel=0.05)
    assert theta(controller)[0] > 0.1  # the constant is taking it over: 0.5 is 0.25 of half


@pytest.mark.parametrize("kind", [tt.Controller, FloatController])
@pytest.mark.parametrize("lost", [1, 6, 14])
def test_readings_that_are_lost_in_mid_move_do_not_bend_the_model(kind, lost):
    controller = kind(servo(net={"mode": "model"}))
    rig = Blind(tick for tick in range(2000) if 20 <= tick % 200 < 20 + lost)
    assert run(controller, rig, random_steps(10)).planning.all()
    after = run(controller, rig, steps(0.5, -0.5))
    assert np.abs(after.reference - after.y).max() < 0.015


def test_the_model_follows_a_rig_that_changes():
    controller, rig = tt.Controller(servo(net={"mode": "model"})), Mass()
    run(controller, rig, random_steps(10))
    before, rig.inertia = theta(controller)[terms.ACCEL], 0.2
    run(controller, rig, random_steps(40))
    assert theta(controller)[terms.ACCEL] == pytest.approx(2 * before, rel=0.15)


@pytest.mark.parametrize("kind", [tt.Controller, FloatController])
def test_a_plan_that_has_lost_the_rig_hands_over_to_the_pid(kind):
    unstable = {"hold": [0, -3.0], "drag": [0.01], "inertia": [0.02]}
    loop = servo(model=unstable, net={"mode": "frozen"}, pid={"kp": 2.0, "ki": 4.0, "kd": 0.2})
    blow = np.repeat([0, 8, 0], [50, 20, 730])
    trace = run(kind(loop), Mass(), np.zeros(800), loads=blow)
    assert trace.planning[[0, -1]].tolist() == [True, False]
    assert trace.y[-1] == pytest.approx(0, abs=0.01)


def test_a_restart_finds_the_command_that_a_learned_model_holds_with():
    controller, rig = tt.Controller(servo(model=None)), Mass()
    rig.load = 0.8
    assert run(controller, rig, np.r_[random_steps(4), np.zeros(200)]).planning[-1]
    controller.restart()
    assert run(controller, rig, np.zeros(5)).command[0] == pytest.approx(0.8, abs=0.15)


def test_a_long_hold_leaves_the_model_as_it_is():
    controller, rig, noise = tt.Controller(servo()), Mass(), np.random.default_rng(0)
    run(controller, rig, steps(0.5, -0.3, 0.3, 0.3, 0.3))
    before = theta(controller)
    trace = run(controller, rig, [0.3] * 5000, loads=noise.normal(0, 0.2, 5000))
    assert np.array_equal(theta(controller), before)
    assert trace.planning.all()


def test_a_frozen_model_stays_and_a_restart_keeps_a_learned_one():
    controller = tt.Controller(servo(model=None))
    run(controller, Mass(), random_steps(8))
    learned = theta(controller)
    controller.restart()
    controller.retune(mode="frozen")
    assert run(controller, Mass(drag=0.7), random_steps(4)).planning.all()
    assert np.array_equal(theta(controller), learned)


def test_a_model_that_is_too_rough_to_plan_by_leaves_the_setpoint_to_the_pid():
    loop = servo(model=MODEL | {"plan": False}, net={"mode": "model"})
    _, trace, alone = beside_the_pid(loop, Mass, random_steps(6))
    assert not trace.planning.any()
    assert trace.y == pytest.approx(alone.y, abs=0.005)


class Inverse(Mass):
    """The reading first goes the wrong way."""

    def apply(self, command):
        super().apply(command)
        self.reading = self.y - 0.2 * self.rate


class Ringing(Mass):
    """The sensor is on the end of a spring."""

    swing = tip = 0.0

    def apply(self, command):
        super().apply(command)
        self.swing += (15**2 * (self.y - self.tip) - 2 * 0.05 * 15 * self.swing) * PERIOD
        self.reading = self.tip = self.tip + self.swing * PERIOD


@pytest.mark.parametrize("model", [None, MODEL], ids=["no model", "a model without it"])
@pytest.mark.parametrize(
    "rig", [Inverse, Ringing, lambda: Mass(late=25)], ids=["inverse", "ringing", "late"]
)
def test_a_rig_that_the_model_cannot_describe_ends_no_worse_than_under_the_pid(rig, model):
    pid = {"kp": 0.5, "ki": 0.5, "kd": 0.05, "filter": 0.05, "crossover": 1.1}
    loop = servo(model=model, pid=pid, move_time=8.0)
    _, trace, alone = beside_the_pid(loop, rig, random_steps(20, ticks=800))
    assert summed(trace.error[-4800:]) < 1.05 * summed(alone.error[-4800:])


MODES = ["off", "shadow", "frozen", "learn", "model"]


@pytest.fixture
def settled():
    """At rest under a load, with the model, the net and the integral each holding a part."""

    def start(mode):
        controller, rig = tt.Controller(servo(model=BELIEFS["a wrong model"])), Mass()
        rig.load = 0.4
        run(controller, rig, random_steps(4))
        controller.retune(mode=mode)
        return controller, rig, run(controller, rig, steps(0.6, ticks=400)).command[-1]

    return start


@pytest.mark.parametrize("before", MODES)
def test_a_change_of_mode_causes_no_bump(settled, before):
    controller, rig, command = settled(before)
    for mode in MODES:
        for each in mode, before:
            controller.retune(mode=each)
            assert run(controller, rig, [0.6] * 20).command == pytest.approx(command, abs=0.01)


@pytest.mark.parametrize("mode", ["learn", "model"])
@pytest.mark.parametrize("change", [{"kp": 20.0}, {"ki": 0.0}, {"kd": 0.3}, {"limits": (-1, 1)}])
def test_a_retune_beside_a_plan_causes_no_bump(settled, mode, change):
    controller, rig, command = settled(mode)
    controller.retune(**change)
    trace = run(controller, rig, [0.6] * 3)
    assert trace.planning.all()
    assert trace.command == pytest.approx(command, abs=0.02)


def test_reversed_gains_end_the_trust_in_a_model(settled):
    controller, rig, command = settled("frozen")
    controller.retune(kp=-11.0, ki=-25.0, kd=-1.0)
    trace = run(controller, rig, [0.6] * 2)
    assert not trace.planning.any()
    assert trace.command == pytest.approx(command, abs=0.02)


def test_a_long_move_at_full_command_leaves_the_model_trusted():
    """The rig is a tenth stronger than its model, and takes 40 times the loop's own time."""
    model = {"hold": [0.0, 0.1], "drag": [7.0], "inertia": [0.5]}
    gains = {"kp": 80.0, "ki": 160.0, "kd": 6.0, "filter": 0.01, "crossover": 12.0}
    controller = tt.Controller(servo(model=model, pid=gains))
    rig = Mass(inertia=0.5, drag=7.0, hold=0.1, drive=lambda command: 1.1 * command)
    trace = run(controller, rig, np.full(800, 0.95))
    assert trace.planning.all() and trace.y.max() < 0.952
    assert trace.y[-1] == pytest.approx(0.95, abs=1e-3)
