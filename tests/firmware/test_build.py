from pathlib import Path

import pytest

import trimtab as tt
from firmware_support import ASSIST, POLICY, loop_file, usable
from trimtab.hw import boards
from trimtab.hw.build import image, wiring
from trimtab.hw.emulators import avr
from trimtab.loop import from_dict
from trimtab.plants.examples import example
from trimtab.targets import cost


@pytest.mark.parametrize("name", boards.names())
@pytest.mark.parametrize("values", [ASSIST, POLICY], ids=["assist", "policy"])
def test_build_reports_and_writes_an_image(cli, name, values):
    usable(name)
    report = cli("build", loop_file(values | {"board": {"name": name}}), "--json").json
    assert 5000 < report["flash"] <= report["flash_limit"]
    assert 50 < report["stack"] < report["ram"] <= report["ram_limit"]
    assert report["worst_tick_cycles"] > 500 and report["worst_tick"] < report["period"] == 0.01
    assert report["worst_tick_is_exact"] == (name == "uno")
    assert Path(report["image"]).read_text().endswith(":00000001FF\n")


@pytest.mark.parametrize("extras", [0, 2])
def test_the_default_net_leaves_an_uno_150_bytes(extras):
    uno = usable("uno")
    inputs = [{"name": f"x{i}", "range": [0, 1]} for i in range(extras)]
    loop = wiring.with_default_pins(from_dict(ASSIST | {"inputs": inputs}), uno)
    assert cost.check(image.build(loop, uno)).ram <= 2048 - 150


@pytest.mark.parametrize("plant", ["arm", "heater", "emps", "cooler"])
def test_the_timed_ticks_include_learning(plant):
    with tt.connect("fixed", example(plant)) as target:
        cost._follow_knobs(target)
        assert target.fault is None and abs(target.weights[1]).max() > 0
        assert any(target.learned.model.drag) or any(target.learned.model.inertia)


@pytest.mark.slow
def test_an_image_that_cannot_keep_up_is_refused(cli):
    usable("uno")
    outcome = cli("build", loop_file(ASSIST | {"period": 2e-4}), "--board", "uno", "-o", "a.bin")
    assert outcome.code == 1 and "the period is 0.2 ms" in outcome.err and "hidden" in outcome.err
    assert not Path("a.bin").exists()


def test_a_net_that_an_uno_could_not_save_is_refused():
    uno = usable("uno")
    loop = from_dict(ASSIST | {"net": {"hidden": 17, "replay": 16}})
    with pytest.raises(tt.Error, match="lost at power-off"):
        cost.check(image.build(wiring.with_default_pins(loop, uno), uno))


def test_without_simavr_the_tick_is_said_to_be_untimed(cli, monkeypatch):
    def missing():
        raise avr.SimavrMissing("Install libsimavr-dev.")

    usable("uno")
    monkeypatch.setattr(avr, "compile_bridge", missing)
    assert "not timed. Install" in cli("build", loop_file(ASSIST), "--board", "uno").out


def test_build_names_a_missing_board_and_a_wrong_suffix(cli):
    assert "--board" in cli("build", loop_file(ASSIST)).err
    assert (
        ".hex, .bin or .elf" in cli("build", "loop.toml", "--board", "uno", "-o", "loop.toml").err
    )
