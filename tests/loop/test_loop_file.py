import pytest
from trimtab._native import lib

import trimtab as tt
from trimtab.loop import edit, rows, scaling

TEXT = """\
format = 1
period = 0.005  # seconds
move_time = 1.5
[sensor]
range = [-2.0, 2.0]
[actuator]
range = [-6, 6]
safe = 0
[pid]
kp = 31.3
ki = 250.0
kd = 2.7
filter = 0.002
crossover = 26.0
[[inputs]]
name = "supply"
range = [20.0, 28.0]
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "arm.toml"
    path.write_text(TEXT)
    return path


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kp =", "Kp =", r"unknown key pid\.Kp\. Did you mean kp\?"),
        ("move_time", "movetime", "Did you mean move_time"),
        ("[sensor]", "[sensors]", "Did you mean sensor"),
        ("name =", "nmae =", r"inputs\[1\]\.nmae\. Did you mean name"),
        ("safe = 0", "", r"actuator\.safe is missing"),
        ("safe = 0", "safe = 7", r"Choose a command in \[-6, 6\]"),
        ("31.3", "nan", r"pid\.kp is nan, but should be a finite number"),
        ("31.3", '"31.3"', "should be a valid number"),
        ("31.3", "31,3", r"not valid TOML.*line 10.*like 0\.5"),
        ("31.3", "-31.3", "both signs"),
        ("31.3", "0", "kp = 0"),
        ("31.3", "1e12", r"pid\.kp = 1e\+12 does not fit.*from .* to"),
        ("250.0", "1e-9", r"pid\.ki = 1e-09 does not fit"),
        ("0.002", "100", r"pid\.filter = 100 does not fit"),
        ("[-2.0, 2.0]", "[2, -2]", "low below high"),
        ("[-2.0, 2.0]", "2", "square brackets"),
        ("[-2.0, 2.0]", "[1, 2, 3]", r"sensor\.range"),
        ("[-2.0, 2.0]", "[1]", r"sensor\.range must be \[low, high\]"),
        ("format = 1", "format = 2", "Upgrade trimtab"),
        ("0.005", "5", "move_time is 0.3 periods"),
        ("crossover = 26.0", "", r"pid\.crossover is missing"),
    ],
)
def test_a_mistake_gets_its_cause_and_cure(path, old, new, message):
    path.write_text(TEXT.replace(old, new))
    with pytest.raises(tt.Error, match=message):
        tt.Controller(tt.load(path))


def test_a_file_from_notepad_reads_the_same(path):
    clean = tt.load(path)
    path.write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert tt.load(path) == clean


def test_editing_keeps_comments_and_refuses_to_break_the_file(path):
    assert edit(path, {"pid": {"kp": 20.0}}).pid.kp == 20
    with pytest.raises(tt.Error):
        edit(path, {"pid": {"kp": 0.0}})
    assert path.read_text() == TEXT.replace("31.3", "20.0")


def test_the_identity_of_weights_is_fixed_for_good(path):
    """Stored weights carry it, so a change here would lock users out of their own files."""
    assert scaling.weights_id(tt.load(path)) == 3625237661


def test_python_and_c_agree_on_what_they_both_name(path):
    for name in "SETPOINT", "MEASUREMENT", "TRACK", "RATE", "ACCEL", "INPUTS":
        assert getattr(rows, name) == getattr(lib, f"TT_GIVEN_{name}")
    for name in "REFERENCE", "SHARE", "AUTHORITY", "FAULT", "COMMANDS":
        assert getattr(rows, name) == getattr(lib, f"TT_RESULT_{name}")
    assert [getattr(lib, f"TT_MODE_{mode.upper()}") for mode in scaling.MODES] == [0, 1, 2, 3, 4]
    assert [getattr(lib, "TT_" + flag.upper().replace(" ", "_")) for flag in rows.FLAGS] == [
        1,
        2,
        4,
        8,
    ]
    assert rows.FAULTS[lib.TT_FAULT_SETPOINT :] == ("setpoint not a number", "another axis failed")
    assert tt.load(path).weight_limits[0] == 2**lib.TT_HIDDEN_LIMIT_BITS
