"""Plants from python-control and MuJoCo."""

import importlib.util
import shutil

import numpy as np
import pytest

import trimtab as tt
from support import ROOT, need
from trimtab.plants.examples import example
from trimtab.plants.group_examples import group_example
from trimtab.sim.rig import Rig

SYSTEMS = """
import control
lag = control.tf([2], [0.5, 1])
sampled = lag.sample(0.005)
other_step = lag.sample(0.01)
improper = control.tf([1, 0, 0], [1, 1])
bent = control.nlsys(lambda t, x, u, p: (2 * u - x) / 0.5, None, states=1, inputs=1)
crossed = control.ss([[-0.02, 0.01], [0.01, -0.02]], [[0.01, 0], [0, 0.02]], [[1, 0], [0, 1]], 0)
"""
SLIDER = """<mujoco><option timestep="0.002" integrator="RK4"/>
<worldbody><body><joint name="j" type="slide" axis="1 0 0"/><geom size="0.1" mass="2"/></body>
</worldbody><actuator><motor joint="j"/></actuator>{}</mujoco>"""


def installed(package):
    need(importlib.util.find_spec(package), f"{package} is not installed")


def on(model, **plant):
    return example("arm").replace(delay=0.0, plant={"model": str(model), "bits": 30, **plant})


def pushed(rig, commands, ticks):
    for _ in range(ticks):
        rig.apply(commands)
    return rig.truth


@pytest.fixture
def systems(tmp_path):
    installed("control")
    (tmp_path / "systems.py").write_text(SYSTEMS)
    return tmp_path / "systems.py"


@pytest.mark.parametrize("name", ["lag", "sampled", "bent"])
def test_a_system_gives_its_step_response(systems, name):
    rig = Rig(on(f"{systems}:{name}"), compiled=name != "sampled")
    assert not rig.process.note
    assert pushed(rig, [1.0], 100) == pytest.approx([2 * (1 - np.exp(-1))], rel=1e-6)


def test_a_system_with_two_inputs_serves_a_group(systems):
    group = group_example("two_zones").each(delay=0.0)
    group = group.replace(plant={"model": f"{systems}:crossed", "bits": 30, "state": [55, 60]})
    rig = Rig(group, compiled=False)
    assert pushed(rig, [20, 40], 1500) == pytest.approx([40, 60], abs=0.05)


@pytest.mark.parametrize(
    ("name", "message"),
    [("other_step", "time step of 0.01"), ("crossed", "has 2 inputs"), ("improper", "state space")],
)
def test_a_system_that_does_not_suit_is_refused(systems, name, message):
    with pytest.raises(tt.Error, match=message):
        Rig(on(f"{systems}:{name}"))


@pytest.mark.parametrize(
    ("sensor", "mass", "expected"),
    [("", 1.0, 0.25), ("", 2.0, 0.125), ('<sensor><jointvel joint="j"/></sensor>', 1.0, 1.0)],
)
def test_a_mujoco_body_obeys_newton(tmp_path, sensor, mass, expected):
    installed("mujoco")
    (tmp_path / "slider.xml").write_text(SLIDER.format(sensor))
    rig = Rig(on(tmp_path / "slider.xml", mass=mass))
    assert pushed(rig, [4.0], 100) == pytest.approx([expected], rel=1e-6)


@pytest.mark.parametrize(("text", "message"), [("<mujoco", "cannot load"), ("<mujoco/>", "0 act")])
def test_a_mujoco_model_that_does_not_suit_is_refused(tmp_path, text, message):
    installed("mujoco")
    (tmp_path / "bad.xml").write_text(text)
    with pytest.raises(tt.Error, match=message):
        Rig(on(tmp_path / "bad.xml"))


@pytest.mark.slow
def test_three_joints_in_mujoco_beat_their_pids(tmp_path):
    installed("mujoco")
    folder = shutil.copytree(ROOT / "examples/three_joints", tmp_path / "arm")
    run = tt.simulate(tt.load(folder / "arm.toml").replace(scenario={"learn": 30, "score": 15}))
    assert run.fault is None and not run.warnings
    assert run.ratio <= 0.25
