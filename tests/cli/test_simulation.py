import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import trimtab as tt
from trimtab.loop import edit
from trimtab.plants.examples import example


@pytest.fixture
def arm(cli):
    assert cli("new", "arm").code == 0
    edit("arm.toml", {"scenario": {"learn": 20, "score": 5}})
    return Path("arm.toml")


def test_new_never_replaces_a_file(cli, arm):
    before = arm.read_text()
    assert "--force" in cli("new", "heater", "-o", arm).err
    assert arm.read_text() == before
    assert "Did you mean heater" in cli("new", "heatre").err


def test_new_asks_for_the_board_of_fresh_wiring(cli):
    outcome = cli("new", "turret")
    assert outcome.code == 1 and "--board uno or stm32f4" in outcome.err


def test_a_plant_of_ones_own_goes_from_new_to_a_run(cli):
    source = "def motor(x, u, dt, gain=3):\n    x[0] += dt * (gain * u - x[0])\n    return x[0]\n"
    Path("rig.py").write_text(source)
    assert cli("new", "rig.py:motor", "-o", "loops/motor.toml").code == 0
    assert "trimtab tune" in cli("run", "loops/motor.toml").err
    assert cli("tune", "loops/motor.toml", "--json").json["within_limits"]
    result = cli("run", "loops/motor.toml", "--json").json
    assert result["ticks"] >= 10_000 and result["pid_rms_error"] < 0.01


def test_tune_keeps_the_comments_and_the_old_gains(cli, arm):
    before = arm.read_text()
    cli("tune", arm, "--no-write")
    assert arm.read_text() == before
    gains = cli("tune", arm, "--json").json
    assert tt.load(arm).pid.kp == gains["kp"]
    assert "# was 31.26" in arm.read_text() and "# seconds a tick" in arm.read_text()


def test_run_writes_a_report_that_stands_alone_and_keeps_text_as_text(cli, arm):
    edit(arm, {"sensor": {"unit": "<script>$\\oops$"}})
    result = cli("run", arm, "--report", "r.html", "--json").json
    assert result["rms_error"] < 0.6 * result["pid_rms_error"]
    assert list(result["rms_errors"]) == ["pid", "retuned", "model", "net"]
    assert "mismatches" not in result
    page = Path("r.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    for words in "Retuned PID", "Model + net", "Moves 1 to 5", "Learning curve", "Bits":
        assert words in page


def test_an_unmeasured_load_gets_an_honest_verdict(cli, arm):
    result = cli("run", arm, "--scenario", "load", "--json").json
    assert result["ratio"] == pytest.approx(1, abs=0.1)
    assert result["verdict"].startswith(("Just retune", "Keep your PID"))


def test_a_dead_actuator_is_the_verdict(cli, arm):
    result = cli("run", arm, "--scenario", "dead", "--json").json
    assert result["fault"] and result["fault"] in result["verdict"]


@pytest.mark.parametrize(
    ("bounds", "warning"),
    [((-0.1, 0.1), "input load clips"), ((-900, 900), "input load uses 0.1%")],
)
def test_a_signal_that_clips_or_starves_is_reported(arm, bounds, warning):
    loop = tt.load(arm)
    assert tt.simulate(loop).warnings == []
    loop = loop.replace(inputs=[{"name": "load", "range": bounds}], scenario={"drives": [{}]})
    assert warning in " ".join(tt.simulate(loop).warnings)


def test_a_report_never_replaces_the_loop_file(cli, arm):
    assert "Choose another name" in cli("run", arm, "--report", arm).err
    assert tt.load(arm).period == 0.005


def test_a_case_of_a_sweep_runs_again(cli, arm):
    found = cli("sweep", arm, "--cases", 4, "--report", "s.html", "--json").json
    seed = found["worst"][0]
    assert cli("run", arm, "--case", seed, "--json").json["ratio"] == found["cases"][seed]["ratio"]
    assert f"--case {seed}" in Path("s.html").read_text()


def test_the_demo_heats_up_and_holds_under_load_on_an_emulated_chip(cli):
    result = cli("demo", "--json").json
    assert (result["target"], result["mismatches"]) == ("emu:stm32f4", 0)
    figures = {one["part"]: one for one in result["figures"]}
    assert (
        figures["start"]["net"] < 1.06 * figures["start"]["limit"] < 0.8 * figures["start"]["pid"]
    )
    assert figures["hold"]["net"] < 0.4 * figures["hold"]["pid"]
    assert f"differed on 0 of {result['ticks']:,} ticks" in Path(result["report"]).read_text()


@pytest.mark.parametrize("target", ["fixed", "virtual"])
def test_a_record_replays_with_its_changes_of_limits(cli, arm, target):
    events = [{"at": 3.0, "lasts": 2.0, "limits": [-0.5, 0.5]}]
    edit(arm, {"scenario": {"learn": 3, "score": 1, "events": events}})
    ticks = cli("run", arm, "--target", target, "--record", "r.npz", "--json").json["ticks"]
    record = tt.load_record("r.npz")
    assert (len(record), len(record.actions), record.replay().mismatches) == (ticks, 2, 0)


def test_an_unplugged_board_leaves_its_record_and_one_message(cli, arm):
    outcome = cli(
        "run", arm, "--target", "virtual", "--link-faults", "unplug=300", "--record", "r.npz"
    )
    assert outcome.code == 1 and "Record: r.npz" in outcome.err and "error: After" in outcome.err
    assert 200 < len(tt.load_record("r.npz")) <= 300


def test_an_input_that_nothing_gives_is_held_and_named():
    loop = example("arm").replace(inputs=[{"name": "supply", "range": (20, 28)}])
    run = tt.simulate(loop.replace(scenario={"learn": 2, "score": 1}))
    assert set(run.given[:, -1]) == {24.0}
    assert any("'supply'" in warning for warning in run.warnings)


def test_a_console_without_the_degree_sign_still_gets_the_result(cli):
    assert cli("new", "heater").code == 0
    command = [sys.executable, "-m", "trimtab", "run", "heater.toml"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert (done.returncode, b"?C" in done.stdout) == (0, True)
