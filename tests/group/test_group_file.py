"""A file that lists loop files."""

import pytest

import trimtab as tt
from trimtab.loop import read
from trimtab.plants.examples import example
from trimtab.plants.group_examples import group_example, group_starter


@pytest.fixture
def arm(tmp_path):
    for path, text in group_starter("two_link", tmp_path / "arm.toml").items():
        path.write_text(text, encoding="utf-8")
    return tmp_path / "arm.toml"


def test_a_written_group_reads_back_the_same(arm):
    assert tt.load(arm).model_dump() == group_example("two_link").model_dump()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('axes = ["elbow.toml"]', "at least 2"),
        ('axes = "elbow.toml"', "square brackets"),
        ("axes = [" + '"elbow.toml",' * 7 + "]", "at most 6"),
        ('axes = ["elbow.toml", "wrist.toml"]', "wrist.toml"),
        ('axes = ["elbow.toml", "elbow.toml"]', "two axes named 'elbow'"),
        ('axes = ["elbow.toml", "arm.toml"]', "lists several axes"),
        ('axes = ["shoulder.toml", "elbow.toml"]\ncupled = false', "Did you mean coupled"),
        ('axes = ["shoulder.toml", "elbow.toml"]\ncascade = {elbow = "knee"}', "'knee'"),
        ('axes = ["shoulder.toml", "elbow.toml"]\ncascade = {elbow = "shoulder"}', "List it first"),
        ('axes = ["shoulder.toml", "elbow.toml"]\ncascade = {shoulder = "elbow"}', "Widen that"),
    ],
)
def test_a_mistake_gets_one_message(arm, text, message):
    arm.write_text(f"format = 1\n{text}\n")
    with pytest.raises(tt.Error, match=message):
        tt.load(arm)


def test_periods_must_divide():
    group = group_example("two_link")
    loops = [group.axes[0].loop, group.axes[1].loop.replace(period=0.003)]
    with pytest.raises(tt.Error, match=r"elbow at a period of 0\.003"):
        group.with_loops(loops)


def test_an_axis_with_no_gains_is_named(arm):
    group = tt.load(arm)
    group = group.with_loops([group.axes[0].loop, group.axes[1].loop.replace(pid=None)])
    with pytest.raises(tt.Error, match=r"Axis elbow: .*no \[pid\]"):
        tt.Controller(group)


def test_six_axes_see_all_the_others_and_the_model_gets_what_matters_most():
    group = group_example("two_link")
    loops = [example("arm")] * 5 + [example("heater").replace(period=0.005, move_time=100)]
    group = group.replace(axes=[{"name": f"j{i}", "loop": one} for i, one in enumerate(loops)])
    motor, heater = ([one.name for one in group.loop(index).inputs] for index in (0, 5))
    assert len(motor) == len(heater) == 15
    partners = [f"j{i}.{motion}" for i in (1, 2) for motion in ("level", "rate", "accel")]
    assert motor[:9] == partners + [f"j{i}.accel" for i in range(3, 6)]
    assert heater[:5] == [f"j{i}.level" for i in range(5)]
    assert len(tt.Controller(group).step([0] * 5 + [48], [0] * 5 + [48])) == 6


def test_tune_writes_each_axiss_gains_and_run_reports_on_them(arm, cli):
    elbow = arm.with_name("elbow.toml")
    elbow.write_text(elbow.read_text("utf-8").replace("kp = 49.6", "kp = 20.0"), "utf-8")
    assert cli("tune", "arm.toml").code == 0
    assert read(elbow).pid.kp == pytest.approx(49.6, rel=0.15)
    report = arm.with_name("report.html")
    result = cli("run", "arm.toml", "--report", report.name)
    assert "elbow, once learned, rad" in result.out
    assert report.read_text("utf-8").count("<img") == 3


def test_a_report_cannot_replace_an_axiss_file(arm, cli):
    result = cli("run", "arm.toml", "--force", "--report", "elbow.toml")
    assert result.code and "a file that this run uses" in result.err
