"""Format 2 of what holds a loop's learning. Once it is released, never write these files again."""

from pathlib import Path

import numpy as np
import pytest

import trimtab as tt
from export.kit import LOADED, Exported, compiled
from hw.link.kit import Memory, boot
from trimtab.export import saved
from trimtab.loop import scaling, weights
from trimtab.plants import fitted

FOLDER = Path(__file__).with_name("format_2")
LOOP = tt.load(FOLDER / "rig.toml")


def holds_what_was_learned(stored):
    model = stored.model
    values = getattr(stored, "values", None) or scaling.words(LOOP, stored.weights)
    assert values == weights.load_loop(FOLDER / "rig.weights.json").values
    assert values[-1] == 6998274
    found = model.hold[1], model.drag[0], model.friction
    assert found == pytest.approx((1.087719, 0.190108, 0.026777), abs=1e-5)
    assert model.trusted


def test_a_weights_file():
    holds_what_was_learned(tt.Controller(LOOP.replace(net={"weights": "rig.weights.json"})).learned)


def test_a_run_record():
    record = tt.load_record(FOLDER / "run.npz")
    holds_what_was_learned(record)
    assert (len(record), record["modelled"][-1]) == (21, pytest.approx(3.932676))
    assert record.flagged("setpoint held").tolist() == [False] * 20 + [True]
    assert [(action.tick, action.value) for action in record.actions] == [(20, {"mode": "model"})]
    assert len(record.replay().result) == 21


def test_a_groups_run_record():
    record = tt.load_record(FOLDER / "group.npz")
    assert (len(record), record.group.cascade) == (12, {"position": "speed"})
    assert record["speed.measurement"].tolist() == [*range(12)]
    assert record["position"].inputs.ravel().tolist() == [0.5] * 12
    assert [(one.tick, one.axis) for one in record.actions] == [(4, "speed"), (8, None)]
    assert [one.values[-1] for one in record.learned] == [0, 1 << 22]
    assert len(record.replay().result) == 12


def test_a_boards_memory():
    content = bytes.fromhex((FOLDER / "store.hex").read_text()).ljust(1024, b"\xff")
    device, _, _ = boot(Memory("eeprom", 512, content), LOOP)
    holds_what_was_learned(device.pull())
    assert (device.status().setpoint, device.tuning().high[0]) == (-3 << 24, 20000)


def test_the_bytes_that_an_export_saved(tmp_path):
    """They came with format 2 of the rest, and are at their own version 1."""
    content = bytes.fromhex((FOLDER / "saved.hex").read_text())
    holds_what_was_learned(saved.unpack(content))
    chip = Exported(compiled(LOOP, tmp_path))
    assert chip.loads(content) == LOADED
    holds_what_was_learned(saved.unpack(chip.saved()))


def test_a_fitted_model():
    plant = fitted.load(FOLDER / "boiler.model.json")
    state = np.array(plant.state)
    outputs = [plant.function(state, 100.0, 0.5, 1.0, 1.0, 0.0) for _ in range(100)]
    assert outputs[-1] == pytest.approx(69.0125, abs=1e-3)
    assert plant.file.rivals
