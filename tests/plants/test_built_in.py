import math
import re

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import trimtab as tt
from trimtab.loop import parse
from trimtab.loop.template import loop_text
from trimtab.plants import mechanical, process, resolve
from trimtab.plants.examples import EXAMPLES, example

# Each plant's equation, written apart from its integrator: (function, state, u, dt, dx/dt).
EQUATIONS = {
    "arm": (
        *(mechanical.arm, [0.3, 1.0], 1.5, 0.005),
        lambda x: [x[1], (1.5 - 1.4715 * math.sin(x[0]) - 0.05 * x[1] - 0.1) / 0.055],
    ),
    "emps": (
        *(mechanical.emps, [0.0, 0.01], 2.0, 0.001),
        lambda x: [x[1], (70.3 - 203.5 * x[1] - 20.39 + 3.165) / 95.11],
    ),
    "duffing": (
        *(mechanical.duffing, [0.5, 0.0], 0.3, 0.002),
        lambda x: [x[1], 180 - 4 * x[1] - 100 * x[0] - 300 * x[0] ** 3],
    ),
    "tank": (
        *(process.tank, [0.3], 80.0, 1.0),
        lambda x: [0.04 * 30**-0.2 - 0.02 * math.sqrt(x[0])],
    ),
    "fan": (
        *(process.fan, [0.1, 30.0], 0.55, 0.005),
        lambda x: [(0.5 - x[0]) / 0.02, (400 * x[0] - 0.3 * x[1] - 0.01 * x[1] ** 2) / 0.5],
    ),
    "heater": (
        *(process.heater, [23.0, 23.0], 60.0, 1.0),
        lambda x: [
            (0.6 - 0.012 * (x[0] - 23) - 6.12e-11 * ((x[0] + 273.15) ** 4 - 296.15**4)) / 2,
            (x[0] - x[1]) / 20,
        ],
    ),
}


@pytest.mark.parametrize("name", EQUATIONS)
def test_a_plant_follows_its_equation(name):
    function, start, u, dt, slope = EQUATIONS[name]
    x = np.array(start)
    for _ in range(50):
        function(x, u, dt)
    exact = solve_ivp(lambda t, x: slope(x), (0, 50 * dt), start, rtol=1e-9, atol=1e-12).y[:, -1]
    assert x - start == pytest.approx(exact - start, rel=0.01)


def test_friction_holds_an_axis_until_the_push_exceeds_it():
    held, freed = np.zeros(2), np.zeros(2)
    for _ in range(100):
        mechanical.emps(held, 0.4, 0.001)
        mechanical.emps(freed, 0.6, 0.001)
    assert held[0] == 0 < freed[0]


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_ready_loop_survives_being_written(name):
    loop = example(name)
    again = parse(loop_text(loop, "a heading\nof two lines"))
    assert again.model_dump() == loop.model_dump()
    assert np.isfinite(resolve(again).start(again).y).all()


def test_awkward_text_and_nested_tables_survive_being_written():
    name = 'a "b"\n\\ \x7f é 🙂'
    events = [{"move": 3, "plant": {"mass": 2.0}, "pid": {"kp": 1.0}}, {"at": 1, "fault": "dead"}]
    loop = example("arm").replace(
        inputs=[{"name": name, "range": (0, 1)}], scenario={"events": events}
    )
    assert parse(loop_text(loop, "x\r\x00\nformat = 2")).model_dump() == loop.model_dump()


def test_load_works_out_the_crossover(tmp_path):
    text = loop_text(example("arm"))
    path = tmp_path / "arm.toml"
    path.write_text(text.replace("crossover", "# crossover"))
    assert tt.load(path).pid.crossover == pytest.approx(2.682 / 0.055, rel=0.1)  # kd / inertia


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mas = 2", "unknown key plant.mas. Did you mean mass"),
        ('mass = "heavy"', "plant.mass is 'heavy'"),
        ("mass = nan", "plant.mass is nan"),
        ("state = [1]", "arm has 2 states"),
    ],
)
def test_a_mistake_under_plant_is_named(tmp_path, line, message):
    path = tmp_path / "arm.toml"
    path.write_text(loop_text(example("arm")).replace("noise =", f"{line}\nnoise ="))
    with pytest.raises(tt.Error, match=message):
        tt.load(path)


def test_the_commented_tables_work_once_uncommented():
    loop = parse(re.sub(r"(?m)^# ", "", loop_text(example("heater"))))
    assert (loop.net.hidden, loop.inputs[0].name, loop.board.name) == (16, "supply", "uno")
