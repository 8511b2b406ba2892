"""`trimtab flash` carries a board's learning over, or says first what it cannot."""

import contextlib
from pathlib import Path

import pytest

import loaders
from firmware_support import ASSIST, loop_file, usable
from support import need_tools
from trimtab.hw.device import open_device
from trimtab.hw.emulators.child import Child
from trimtab.loop import weights


@pytest.mark.slow
def test_flash_carries_learning_over_an_edit_and_keeps_what_it_cannot_carry(cli, tmp_path):
    need_tools("objcopy")
    (tmp_path / "drive").mkdir()
    child = Child(loaders.BoardWithDrive, usable("microbit"), tmp_path / "drive")
    with contextlib.closing(child):
        url = child.call("url")

        def flash(edit, *options):
            way = "--board", "microbit", "--port", url, "--drive", "drive", "--json"
            outcome = cli("flash", loop_file(ASSIST | edit), *way, *options)
            with open_device(url) as device:
                return outcome, device.pull()

        _, fresh = flash({})
        model = fresh.model.model_copy(update={"friction": 0.125, "trusted": True})
        with open_device(url) as device:
            device.push(fresh.model_copy(update={"model": model}))

        outcome, edited = flash({"period": ASSIST["period"] * 2})
        assert outcome.json["carried"] and edited.model.trusted
        assert edited.model.friction == pytest.approx(0.125)

        outcome, other = flash({"sensor": {"range": [500.0, 600.0]}})
        assert "sensor.range was" in outcome.err and not other.model.trusted
        assert weights.load_loop(Path(outcome.json["kept_in"])) == edited
