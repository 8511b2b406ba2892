"""An angle that wraps, on a turret whose reading is always from 0 to 360."""

import numpy as np
import pytest

import trimtab as tt
from law_support import PERIOD, Mass, run, servo, steps
from trimtab.reference.control import FloatController

MODEL = {"hold": [0.0], "drag": [0.5 / 180], "inertia": [0.1 / 180], "lag": 0.01}
WAYS = {
    "planned": {},
    "late": {"delay": 0.03, "model": MODEL | {"slow": {"gain": 1e-4, "time": 2.0}}},
    "held back": {"sensor": {"ramp": 200.0, "dead_band": 0.1}, "actuator": {"slew": 50.0}},
    "no model": {"model": None},
    "off": {"net": {"mode": "off"}},
}


def turret(**changes):
    gains = {"kp": 11 / 180, "ki": 25 / 180, "kd": 1 / 180}
    sensor = {"range": [0, 360], "wraps": True}
    loop = servo(model=None).replace(model=MODEL, pid=gains, sensor=sensor)
    return loop.replace(supervisor={"enabled": True}).replace(**changes)


class Turret:
    def __init__(self, angle):
        self.mass, self.load, self.angles = Mass(0.11, 0.45, hold=0, lag=0.01), 0.0, [angle]
        self.mass.y = self.mass.reading = angle / 180

    @property
    def reading(self):
        return self.mass.reading * 180 % 360

    def apply(self, command):
        self.mass.apply(command)
        self.angles.append(self.mass.y * 180)


@pytest.mark.parametrize("kind", [tt.Controller, FloatController])
@pytest.mark.parametrize("way", WAYS)
def test_it_goes_the_short_way_and_the_seam_changes_nothing(kind, way):
    moves = steps(0, 20, -30, 40, 0, 25, -15, ticks=250)
    rigs = {start: Turret(start) for start in (350.0, 170.0)}
    for start, rig in rigs.items():
        ran = run(kind(turret(**WAYS[way])), rig, (start + moves) % 360)
        assert not ran.fault.any()
        assert ((ran.reference >= 0) & (ran.reference <= 360)).all()
    across, inside = (np.array(rig.angles[1:]) - start for start, rig in rigs.items())
    assert across[249::250] == pytest.approx(moves[::250], abs=0.5)
    assert across == pytest.approx(inside, abs=0.3)


@pytest.mark.parametrize("way", ["planned", "no model", "off"])
@pytest.mark.parametrize("speed", [450.0, -450.0])
def test_it_turns_one_way_for_longer_than_any_number_could_count(way, speed):
    rig, angles = Turret(0.0), speed * PERIOD * np.arange(8000)  # 100 turns
    ran = run(tt.Controller(turret(**WAYS[way])), rig, angles + 360e6)
    assert rig.angles[4000:-1] == pytest.approx(angles[4000:] + speed * 0.01, abs=0.2)  # its lag
    assert not ran.fault.any()


@pytest.mark.parametrize("way", ["planned", "off"])
def test_noise_does_not_choose_the_way_to_half_a_turn(way):
    controller = tt.Controller(turret(**WAYS[way]))
    assert {controller.step(180.0, noise % 360) for noise in [0.1, -0.1] * 5} == {2.0}


def test_a_jam_is_still_cut_back():
    controller = tt.Controller(turret())
    for k in range(2000):
        controller.step(90.0, (0.01 * (-1) ** k) % 360)
    assert controller.fault == "no response"
