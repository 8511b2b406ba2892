"""A group through `connect`, records and the pytest plugin."""

import csv
import math

import numpy as np
import pytest

import trimtab as tt
from trimtab import testing
from trimtab.plants.group_examples import group_example, group_starter
from trimtab.sim.rig import Rig

BRIEF = {"learn": 1, "score": 1}


@pytest.mark.parametrize("kind", ["fixed", "float"])
def test_a_connected_group_replays_all_that_was_done_to_it(kind, tmp_path):
    group, path = group_example("servo"), tmp_path / "run.npz"
    rig, plain = Rig(group), tt.Controller(group)
    with tt.connect(kind, group, record=path) as servo:
        for tick in range(300):
            readings = [math.nan, 0.0] if 100 <= tick < 200 else rig.read()
            if tick == 50:
                servo["speed"].retune(kp=3.0)
                plain["speed"].retune(kp=3.0)
            if tick == 202:
                assert servo.fault == "position: sensor out of range"
                assert servo["speed"].fault == "another axis failed"
                for one in servo, plain:
                    one.restart()
                    one["speed"].restart(1.5)
            commands = servo.step([0.05, None], readings)
            assert kind == "float" or commands == plain.step([0.05, None], readings)
            rig.apply(commands[1:])
    record = tt.load_record(path)
    assert (len(record), record.target, record.replay().mismatches) == (300, kind, 0)
    assert record["speed.command"][-1] == record["speed"].command[-1] == commands[1]
    assert (record["speed.setpoint"] == record["position.command"]).all()
    assert record["position"].time[-1] == 0.299
    with pytest.raises(AssertionError, match=r"tick 1\d\d: position: sensor out of range"):
        testing.assert_no_fault(record)
    record.result[250, -1] += 1
    with pytest.raises(AssertionError, match=r"tick 250, speed\.command"):
        testing.assert_agrees(record)
    with pytest.raises(tt.Error, match="was closed"):
        servo["speed"].retune(kp=2.0)


def test_a_runs_record_needs_no_other_file(tmp_path):
    events = [{"at": 30.0, "pid": {"kp": 15.0}}]
    group = group_example("two_zones").replace(scenario=BRIEF | {"events": events})
    tt.simulate(group, plate := tt.Controller(group))
    paths = iter(saved := plate.save_weights(tmp_path))
    group = group.with_loops(
        group.for_each(lambda one: one.replace(net={"weights": str(next(paths))}))
    )
    alone = group.axes[0].loop.replace(
        plant={"model": "heater"}, scenario={"kind": "moves"} | BRIEF
    )
    kept = [tt.simulate(one).save(tmp_path / f"{i}.npz") for i, one in enumerate([group, alone])]
    for path in saved:
        path.unlink()
    records = [*map(tt.load_record, kept)]
    assert [record.replay().mismatches for record in records] == [0, 0]
    assert [action.axis for action in records[0].actions] == ["left", "right"]


def test_run_records_a_group_and_replay_draws_it(cli, tmp_path):
    for path, text in group_starter("four_tanks", tmp_path / "tanks.toml").items():
        path.write_text(text, encoding="utf-8")
    assert cli("run", "tanks.toml", "--scenario", "job", "--record", "run.npz").code == 0
    result = cli("replay", "run.npz", "--csv", "run.csv", "--plot", "run.png")
    assert result.code == 0 and " 0 mismatches" in result.out
    with (tmp_path / "run.csv").open() as file:
        table = [float(row["right.measurement"]) for row in csv.DictReader(file)]
    assert np.array_equal(table, tt.load_record(tmp_path / "run.npz")["right"].measurement)
    assert (tmp_path / "run.png").stat().st_size > 20_000


def test_the_plugin_and_the_assertions_take_a_group(hil, tmp_path):
    run = hil.run(group_example("two_zones"), scenario=BRIEF, net={"mode": "model"})
    assert not run["right"].share.any()
    testing.assert_rms_error(run, of_pid=1.0)
    testing.assert_within(run, "left.command", 0, 100)
    testing.assert_within(run["right"], "measurement", 58, 82)
    testing.assert_no_fault(run)
    testing.assert_agrees(run.record())
    with pytest.raises(AssertionError, match="left: The RMS error is"):
        testing.assert_rms_error(run, at_most=1e-9)
    assert [path.suffix for path in hil.keep(tmp_path / "failed")] == [".npz", ".png"]


def test_what_needs_the_whole_group_or_one_axis_says_so(tmp_path):
    arm = tt.connect("fixed", group_example("two_link"))
    arm.step([0, 0], [0, 0])
    for mistake, message in [
        (lambda: arm["elbow"].step(0, 0, inputs=[0] * 3), "the group's step"),
        (lambda: arm["elbow"].record().save(tmp_path / "elbow.npz"), "whole group's record"),
        (lambda: arm.record().command, "Each axis has its own"),
        (lambda: testing.assert_within(arm, "elbow"), r"elbow\.measurement"),
    ]:
        with pytest.raises(tt.Error, match=message):
            mistake()
