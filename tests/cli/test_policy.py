from pathlib import Path

import numpy as np
import pytest

import trimtab as tt
from firmware_support import usable
from policy_support import CART, trained
from trimtab.bench.policy import PENDULUM, in_gymnasium
from trimtab.loop import edit
from trimtab.runs.sweep import sweep


def ready(cli, name, effort):
    """A loop file with weights, as `new` and `train` leave it."""
    cli("new", name)
    training = trained(name, effort)
    training.controller().save_weights("weights.json")
    changes = {"net": {"weights": "weights.json"}, "scenario": {"score": 3}}
    edit(f"{name}.toml", changes | {"policy": {"linear": training.loop.policy.linear}})
    return f"{name}.toml"


def test_an_untrained_policy_is_told_to_train(cli, caplog):
    cli("new", "ship")
    for command in "run", "sweep":
        outcome = cli(command, "ship.toml")
        assert outcome.code == 1 and "trimtab train ship.toml" in outcome.err
    assert not caplog.text
    assert cli("export", "ship.toml", "--format", "c", "-o", "c").code == 0
    assert "trimtab train ship.toml" in caplog.text
    with pytest.raises(tt.Error, match="Train it first"):
        tt.simulate(loop := tt.load("ship.toml"), tt.Controller(loop))


def test_training_names_its_weights_and_keeps_the_earlier_ones(cli):
    cli("new", "ship")
    first = cli("train", "ship.toml", "--effort", 0.01, "--json").json
    assert first["rms_error"] < 0.3 * first["pid_rms_error"]
    assert tt.load("ship.toml").net.weights == "ship.weights.json"
    assert "# seconds a tick" in Path("ship.toml").read_text()
    before = Path("ship.weights.json").read_bytes()

    again = cli("train", "ship.toml", "--effort", 0.002, "--hidden", 3)
    assert "still in ship.weights.json" in again.out
    assert tt.load("ship.toml").net.weights == "ship-2.weights.json"
    assert len(tt.Controller(tt.load("ship.toml")).weights[0]) == 3
    assert "--force" in cli("train", "ship.toml", "-o", "ship.weights.json").err
    assert cli("train", "ship.toml", "-o", "ship.toml", "--force").code == 1
    assert Path("ship.weights.json").read_bytes() == before


def test_a_plant_of_ones_own_gets_a_loop_file_and_a_teacher(cli):
    Path("cart.py").write_text(CART)
    cli("new", "cart.py:cart", "--policy")
    assert len(tt.load("cart.toml").states) == 2
    outcome = cli("train", "cart.toml", "--teacher", "cart.py:law", "--effort", 0.05)
    assert outcome.code == 0 and "misses the teacher by" in outcome.out


def test_a_loop_with_a_pid_is_not_trained(cli):
    cli("new", "arm")
    assert "learns as it runs" in cli("train", "arm.toml").err


def test_a_run_has_a_report_and_a_record_that_replays(cli):
    loop = ready(cli, "ship", 0.02)
    result = cli("run", loop, "--report", "r.html", "--record", "r.npz", "--json").json
    assert result["ticks"] == 3000 and result["warnings"] == []
    assert {"none", "lqr", "linear", "net", "float"} <= set(result["costs"])
    assert result["costs"]["float"] == pytest.approx(result["cost"], rel=0.05)
    assert "Best linear law found" in Path("r.html").read_text()
    assert cli("replay", "r.npz").code == 0
    assert cli("run", loop, "--target", "virtual", "--json").json["cost"] == result["cost"]
    assert cli("run", loop, "--scenario", "dead", "--json").json["ratio"] == 1


def test_a_sweep_varies_the_plant_and_its_cases_repeat(cli):
    loop = ready(cli, "ship", 0.02)
    found = cli("sweep", loop, "--cases", 3, "--report", "s.html", "--json").json
    assert found["verdict"].startswith("The policy beat no control in 3 of 3")
    assert cli("run", loop, "--case", 2, "--json").json["cost"] == found["cases"][2]["costs"][0]
    assert sweep(loop, 1).cases[0].ratio == found["cases"][0]["ratio"]


def test_a_record_gives_one_result_in_any_stated_unit(cli):
    loop = ready(cli, "building", 0.04)
    times = np.arange(300) * 0.02

    def excited(header, factor):
        table = np.column_stack([times, factor * 0.1 * np.sin(5 * times)])
        np.savetxt("quake.csv", table, delimiter=",", header=header, comments="")
        return cli("run", loop, "--excite", "quake.csv", "--json")

    plain = excited("", 1).json
    assert plain["ticks"] == 599
    assert excited("t (s),a (cm/s^2)", 980.665).json["cost"] == pytest.approx(plain["cost"])
    assert "'counts'" in excited("t (s),a (counts)", 1).err


@pytest.mark.slow
def test_the_uno_gives_the_hosts_return_in_gymnasium():
    pytest.importorskip("gymnasium")
    usable("uno")
    training = trained("pendulum", 0.4)
    with tt.connect("emu:uno", training.loop) as board:
        board.weights = training.weights
        assert in_gymnasium(board, PENDULUM, 2) == in_gymnasium(training.controller(), PENDULUM, 2)
        assert board.mismatches == 0
