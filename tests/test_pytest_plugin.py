"""The plugin as a user meets it, and the assertions that go with it."""

import shutil
import subprocess
import sys

import pytest

import trimtab as tt
from support import ROOT
from trimtab import testing
from trimtab.pytest_plugin import Hil
from trimtab.targets.records import load_record

EXAMPLE = ROOT / "examples" / "hil"

MORE_TESTS = """
def test_target(trimtab_target):
    assert trimtab_target == "virtual"

def test_too_strict(hil):
    assert_rms_error(hil.run("arm.toml", scenario={"learn": 0, "score": 1}), at_most=1e-9)

def test_a_chip_that_differs(hil):
    board = hil.connect("arm.toml")
    board.step(0.1, 0.0)
    board.device.clear()
    board.step(0.1, 0.01)
"""


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_the_example_passes_on_a_bad_link_and_failures_keep_their_evidence(tmp_path):
    suite = shutil.copytree(EXAMPLE, tmp_path / "suite") / "test_arm.py"
    suite.write_text(suite.read_text() + MORE_TESTS)
    out = run_pytest(tmp_path, "--trimtab-target=virtual", "--trimtab-faults=damage=0.02")
    assert "2 failed, 5 passed" in out, out
    assert "first at tick 1, command" in out
    kept = sorted((tmp_path / "trimtab-failures").iterdir())
    assert [path.suffix for path in kept] == [".npz", ".png"] * 2
    assert all(str(path) in out for path in kept)
    assert load_record(kept[0]).replay().first_mismatch.tick == 1


def test_the_host_is_the_default_and_the_plugin_loads_nothing_heavy(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys\n"
        "def test_it(hil):\n"
        "    assert hil.target == 'fixed'\n"
        "    assert not {'numpy', 'pydantic', 'serial'} & set(sys.modules)\n"
    )
    assert "1 passed" in run_pytest(tmp_path)


@pytest.mark.parametrize("target", ["fixed", "virtual"])
def test_a_second_connection_leaves_the_first_open(target):
    hil = Hil(target, EXAMPLE, None, False)
    first, second = hil.connect("arm.toml"), hil.connect("arm.toml")
    hil.run("arm.toml", scenario={"learn": 0, "score": 1})
    assert first.step(0.1, 0.0) == second.step(0.1, 0.0)
    hil.target = "COM3"  # a real board is refused before its port is touched
    with pytest.raises(tt.Error, match="still connected"):
        hil.connect("arm.toml")
    hil.close()
    assert not (first.is_open or second.is_open)


def test_a_test_that_counts_its_own_moves_gets_smooth_ones_from_a_fitted_file():
    hil, counts = Hil("fixed", EXAMPLE, None, False), {"learn": 30, "score": 10}
    fitted = hil.load("arm.toml", scenario={"kind": "job"})
    assert hil.load(fitted, scenario=counts).scenario.kind == "moves"
    for scenario in {}, {"learn": 0}, counts | {"kind": "job"}:
        assert hil.load(fitted, scenario=scenario).scenario.kind == "job"
    own = fitted.replace(scenario={"setpoints": [0.5]})
    assert hil.load(own, scenario=counts).scenario.kind == "job"


@pytest.fixture(scope="module")
def run():
    steps = {"kind": "steps", "learn": 0, "score": 5}
    return tt.simulate(tt.load(EXAMPLE / "arm.toml").replace(scenario=steps))


@pytest.mark.parametrize(
    ("name", "holds", "fails", "message"),
    [
        ("settles", {"within": 3}, {"within": 0.01}, "to settle"),
        ("overshoot", {"at_most": 0.5}, {"at_most": 0}, "overshot"),
        ("rms_error", {"at_most": 1}, {"at_most": 1e-9}, "RMS error is"),
        ("rms_error", {"of_pid": 5}, {"of_pid": 1e-3}, "of the PID's.*are steps"),
        ("within", {"signal": "command", "high": 6}, {"signal": "command", "low": 0}, "at tick"),
    ],
)
def test_each_assertion_can_hold_and_can_fail(run, name, holds, fails, message):
    assertion = getattr(testing, f"assert_{name}")
    assertion(run, **holds)
    with pytest.raises(AssertionError, match=message):
        assertion(run, **fails)


def test_a_dead_actuator_never_settles_however_long_is_allowed(run):
    dead = tt.simulate(run.loop.replace(scenario={"events": [{"at": 0, "fault": "dead"}]}))
    with pytest.raises(AssertionError, match="had not settled"):
        testing.assert_settles(dead, within=1e6)
    with pytest.raises(AssertionError, match="tripped at tick"):
        testing.assert_no_fault(dead)
    testing.assert_agrees(dead)


def test_an_assertion_with_nothing_to_check_is_an_error(run):
    with pytest.raises(tt.Error, match="limit"):
        testing.assert_rms_error(run)
    with pytest.raises(tt.Error, match="Choose from"):
        testing.assert_within(run, "comand", 0, 1)
    sines = tt.simulate(run.loop.replace(scenario={"kind": "sines", "score": 1}))
    with pytest.raises(tt.Error, match="no large"):
        testing.assert_overshoot(sines, 1)
