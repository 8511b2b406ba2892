"""A held setpoint and a missing input show in Python, and a board reaches beyond its range."""

import math

import pytest

import trimtab as tt
from hw.link.kit import MOTOR, PLAIN, boot
from trimtab.targets.live import Live


@pytest.mark.parametrize("target", [None, "float", "virtual"])
def test_each_flag_is_shown_while_it_holds_and_warned_of_once(target, caplog):
    controller = tt.connect(target, MOTOR) if target else tt.Controller(MOTOR)
    for _ in range(2):
        assert controller.step(9.0, 0.0, inputs=[math.nan]) == 6
        assert controller.status == ("setpoint held", "input missing")
    controller.step(1.0, 0.0, inputs=[24.0])
    assert controller.status == ()
    assert len(caplog.records) == 2
    if target:
        record = controller.record()
        assert record.flagged("setpoint held").tolist() == [True, True, False]
        assert "2 ticks" in record.flag_notes[0]


def test_a_board_starts_far_below_its_range_and_follows_a_setpoint_there():
    heater = PLAIN.replace(
        sensor={"range": [1.9, 2.1]}, actuator={"range": [0.0, 6.0], "safe": 0.0}
    )
    device, _, motor = boot(loop=heater)
    live = Live(device, heater, span=1)
    live.arm()
    for setpoint in (2.0, 1.0):
        live.axes[0].set_setpoint(setpoint)
        for _ in range(20):
            live.follow(0.2)
        assert (motor.speed, live.axes[0].setpoint) == pytest.approx((setpoint, setpoint), abs=0.03)
    with pytest.raises(tt.Error, match=r"2\.1 or less"):
        live.axes[0].set_setpoint(3.0)
