"""Files that a release wrote, which every later one must read. Never write these files again."""

from pathlib import Path

import numpy as np
import pytest

import trimtab as tt
from hw.link.kit import Memory, boot
from trimtab.plants import fitted

FOLDER = Path(__file__).with_name("format_1")


def test_a_loop_file():
    loop = tt.load(FOLDER / "rig.toml")
    assert (loop.delay_ticks, loop.actuator.bounds, loop.board.name) == (2, (-5, 5), "uno")
    command = tt.Controller(loop).step(0.1, 0.0, rate=0.0, inputs=[24.0])
    assert command == pytest.approx(0.5 + 3 * 0.1 + 20 * 0.01 * 0.1, abs=1e-3)
    assert tt.simulate(loop).fault is None


def test_a_policy_and_its_weights():
    policy = tt.Controller(tt.load(FOLDER / "policy.toml"))
    assert policy.act([1.0, 2.0]) == pytest.approx([1.2892], abs=1e-3)


def test_a_fitted_model():
    plant = fitted.load(FOLDER / "rig.model.json")
    process, state = plant.start(tt.load(FOLDER / "rig.toml")), np.array(plant.state)
    outputs = [process.call(state, np.ones(1))[0] for _ in range(3)]
    assert outputs == pytest.approx([0.135, 0.18272548, 0.22735466])


def test_a_run_record():
    record = tt.load_record(FOLDER / "run.npz")
    assert (len(record), record.target) == (30, "virtual")
    assert (record["drive"][-1], record["measurement"][-1]) == pytest.approx((1.546556, 0.6549385))
    assert [(action.tick, action.name) for action in record.actions] == [(20, "retune")]
    assert len(record.replay().result) == 30


def test_a_boards_memory():
    content = bytes.fromhex((FOLDER / "store.hex").read_text()).ljust(400, b"\xff")
    device, _, _ = boot(Memory("eeprom", 200, content), tt.load(FOLDER / "rig.toml"))
    assert device.pull().values == list(range(-7000, 15000, 1000))
    assert (device.status().setpoint, device.tuning().high[0]) == (12345, 20000)
