"""Tests of one loop that run unchanged on the host, an emulator or a board. Copy this folder.

pytest
pytest --trimtab-target emu:stm32f4 --trimtab-faults damage=0.02
pytest --trimtab-target COM3    # after `trimtab flash arm.toml`

On a chip, every test also fails if any tick differs from the host's twin.
"""

import math

from trimtab.testing import (
    assert_agrees,
    assert_no_fault,
    assert_overshoot,
    assert_rms_error,
    assert_settles,
    assert_within,
)


def test_learning_beats_the_pid(hil):
    run = hil.run("arm.toml", scenario={"learn": 25, "score": 5})
    assert_rms_error(run, at_most=0.004, of_pid=0.6)
    assert_within(run, "command", -6.0, 6.0)
    assert_no_fault(run)
    assert_agrees(run)


def test_steps_settle_without_overshoot(hil):
    run = hil.run("arm.toml", scenario={"kind": "steps", "learn": 5, "score": 5})
    assert_settles(run, within=1.5)
    assert_overshoot(run, at_most=0.03)


def test_a_weak_motor_is_no_fault(hil):
    weak = {"move": 2, "fault": "weak", "size": 0.7}
    run = hil.run("arm.toml", scenario={"learn": 2, "score": 4, "events": [weak]})
    assert_no_fault(run)
    assert_within(run, "measurement", -2.1, 2.1)


def test_a_lost_sensor_gives_the_safe_command(hil):
    board = hil.connect("arm.toml")
    for _ in range(20):
        command = board.step(0.2, 0.0)
    assert command > 0
    for _ in range(100):
        command = board.step(0.2, math.nan)
    assert board.fault == "sensor out of range"
    assert command == board.loop.actuator.safe
