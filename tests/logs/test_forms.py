"""The forms in which other tools save a log, as far as the samples that a fit is given."""

import json
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

import trimtab as tt
from support import shared
from trimtab.fitting.experiment import Columns, prepare

T = 2.0 * np.arange(60)
U = np.repeat([0.0, 60.0, 20.0, 80.0], 15)
Y = np.round(20 + 0.37 * T + np.sin(T), 2)
ROWS = np.c_[T, U, Y].tolist()
START = datetime(2026, 2, 1, 9)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log"


@pytest.fixture
def read(path):
    def run(content):
        path.write_text(content, encoding="utf-8")
        return tt.read_log(path, quiet=True)

    return run


def lines(form, rows=ROWS):
    return "".join(
        form.format(t=t, u=u, y=y, ms=int(1000 * t), at=START + timedelta(seconds=t)) + "\n"
        for t, u, y in rows
    )


def mixed(steady, change):
    """A line for every reading, after another line wherever the command changes."""
    return "".join(
        lines(change, [row]) * (index % 15 == 0) + lines(steady, [row])
        for index, row in enumerate(ROWS)
    )


def labview(x_column):
    block = "Channels\t2\t\nSamples\t30\t30\nY_Unit_Label\t%\tC\nX0\t0,0E+0\t0,0E+0\n"
    block += "Delta_X\t2,000\t2,000\n***End_of_Header***\t\t\nX_Value\tu\ty\tComment\n"
    parts = [block + lines(x_column + "\t{u}\t{y}", half) for half in (ROWS[:30], ROWS[30:])]
    text = "LabVIEW Measurement\t\nWriter_Version\t2\n***End_of_Header***\t\n\n" + "\n".join(parts)
    return text.replace(".", ",").replace("20,0\n", "20,0\tnote 1\n")


CHANGES = ROWS[::15]
STATS = "Stats {t}: gcodein=0 mcu: srtt=0.001 bed: target=0 temp=20.5 pwm=0.000 "
EXTRUDER = "print_time=9.0 extruder: target=50 temp={y} pwm={u}"
RECORDS = [{"time": t, "u": u, "y": y} for t, u, y in ROWS]
FORMS = {
    "home assistant": (
        "entity_id,state,last_changed\n"
        + lines("climate.oven,heat,{at:%FT%T}.000Z")
        + lines("number.u,{u},{at:%FT%T}.000Z", CHANGES)
        + lines("sensor.y,{y},{at:%FT%T}.000Z")
    ),
    "attributes": "entity_id,state,last_changed,y\n"
    + lines("climate.oven,heat,{at},{y}")
    + lines("number.u,{u},{at}", CHANGES),
    "newest first": "Time;Tag;Value\n" + lines("{at};u;{u}\n{at};y;{y}", ROWS[::-1]),
    "names with numbers for time": "Wert;Zeit (s);Stelle\n"
    + lines("{u};{t};u")
    + lines("{y};{t};y"),
    "several stamps": "_start,_time,_value,_field\n"
    + lines("2026-01-01 00:00:00,{at},{u},u\n2026-01-01 00:00:00,{at},{y},y"),
    "a table, newest first": "time,u,y\n" + lines("{at},{u},{y}", ROWS[::-1]),
    "json lists of records": json.dumps(
        [
            [{"entity_id": name, "state": row[i], "ts": row[0]} for row in ROWS]
            for i, name in enumerate("uy", 1)
        ]
    ),
    "names with no header": lines("{at},u,{u}\n{at},y,{y}"),
    "esphome": mixed(
        "[{at:%T}][D][sensor:094]: 'y': Sending state {y} °C with 1 decimals of accuracy\n"
        "[{at:%T}][D][climate:408]:   Target Temperature: 24.00°C",
        "[{at:%T}][D][sensor:094]: 'u': Sending state {u}  with 0 decimals of accuracy",
    ),
    "newer esphome": lines("[{at:%T}.120][S][sensor]: 'y' >> {y} °C\n[{at:%T}.120][S]: 'u' >> {u}"),
    "teleplot": mixed(">y:{ms}:{y}§°C|g\n>path:1:2|xy", ">u:{ms}:{u}"),
    "mqtt": mixed("{at} oven/y {y}", "{at} oven/u {u}").replace("/", "."),
    "heat test": lines("u: {t} {u}", CHANGES) + lines("{t} {y}"),
    "klipper": "[extruder]\npid_kp = 20.0\n"
    + lines(STATS + EXTRUDER, ROWS[:20])
    + lines(STATS + "sd_pos=7 " + EXTRUDER, ROWS[20:]),
    "marlin": lines("{at},120 - Send: M105\n{at},120 - Recv: ok T:{y} /50.0 B:20 /0 @:{u} B@:0"),
    "labview": labview("{t}"),
    "labview with no x": labview(""),
    "R's row numbers": '"time" "u" "y"\n'
    + "".join(f'"{n}" {t} {u} {y}\n' for n, (t, u, y) in enumerate(ROWS, 1)),
    "pandas durations": "time,u,y\n"
    + "".join(
        f"{int(t >= 60)} days {'00:00' if t >= 60 else '23:59'}:{t % 60:02.0f},{u},{y}\n"
        for t, u, y in ROWS
    ),
    "json rows": json.dumps([["time", "u", "y"], *ROWS]),
    "json records": json.dumps({"rig": "oven", "samples": RECORDS}, indent=1),
    "json columns": json.dumps({"time": list(T), "u": list(U), "y": list(Y), "pid": [1, 2, 3]}),
    "sysid": json.dumps({"sysid": True, "fast-forward": np.c_[T, U, T, Y].tolist()}),
}
NAMES = {
    "heat test": ("u", "value"),
    "klipper": ("extruder.pwm", "extruder.temp"),
    "marlin": ("@", "T"),
    "sysid": ("voltage", "velocity"),
}


def assert_samples(log, names=("u", "y"), runs=1):
    experiment = prepare([log], Columns(*names))
    assert experiment.period == 2
    np.testing.assert_allclose(experiment.runs, [[Y, U]] * runs)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_samples(read, form):
    assert_samples(read(FORMS[form]), NAMES.get(form, ("u", "y")))


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("t,u,y\n", "{},{},{} {}"),
        ("t u y\n", "{} {} {} {}"),
        ("t,u,y,unit\n", "{},{},{},{}"),
        ("", "t: {}, u: {}, a: 1, y: {} {}"),
        ("", "t={} u={} y={}{}"),
        ("", '{{"t": {}, "u": {}, "y": "{} {}"}}'),
        ("", '{{"t": {0}, "y": "{2} {3}", "u": {1}}}'),
    ],
)
def test_a_unit_whose_prefix_changes_with_the_size(read, header, form):
    shown = ((t, u, round(1000 * y), "mV") if y < 30 else (t, u, y, "V") for t, u, y in ROWS)
    log = read(header + "".join(form.format(*row) + "\n" for row in shown))
    np.testing.assert_allclose(log["y"], Y * {"V": 1, "mV": 1000}[log.units["y"]])


def test_a_flag_that_looks_like_a_unit_changes_nothing(read):
    text = "".join(f"{t},A,{u},{y},{'Y' if t == 50 else 'N'}\n" for t, u, y in ROWS)
    assert_samples(read("time,channel,u,y,door\n" + text))


def test_labels_take_their_group_only_where_they_need_it(read):
    assert list(read(FORMS["marlin"])) == ["time", "T", "T.target", "B", "B.target", "@", "B@"]
    assert {"bed.temp", "print_time", "sd_pos"} < set(read(FORMS["klipper"]))
    assert list(read(lines("Heater 1:{u:02.0f} @0:{u:02.0f} t={t}"))) == ["Heater 1", "@0", "t"]


def test_esphome_without_stamps(read):
    log = read(lines("[D][sensor:094]: 'Oven 1': Sending state {y} °C with 1 decimals of accuracy"))
    assert log.units == {"Oven 1": "°C"}
    np.testing.assert_array_equal(log["Oven 1"], Y)


def test_the_phases_of_a_test_are_not_signals(read):
    text = "time,phase,y\n" + lines("{t},heat,{y}", ROWS[:30]) + lines("{t},cool,{y}", ROWS[30:])
    assert list(read(text)) == ["time", "y"]


def test_a_workbook_is_read_with_a_sheet_for_each_run(path):
    book = openpyxl.Workbook()
    book.active.append(["Kp", 2])
    for name in ("cold", "warm"):
        sheet = book.create_sheet(name)
        for row in [["Oven"], [], ["Time", "u (%)", "y"]]:
            sheet.append(row)
        for t, u, y in ROWS:
            sheet.append([START + timedelta(seconds=t), u, y])
    book.save(path)
    log = tt.read_log(path, quiet=True)
    assert "read as 2 runs: 'cold', 'warm'" in log.notes
    assert_samples(log, runs=2)


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return tt.read_log(path, quiet=True)


@pytest.mark.parametrize("row", [0, 30, 59])
@pytest.mark.parametrize("apart", [False, True])
def test_a_workbook_keeps_the_row_at_midnight(path, row, apart):
    stamps = [datetime(2026, 2, 1) + timedelta(seconds=t - T[row]) for t in T]
    header = ["Date", "Time"] if apart else ["Time"]
    cells = [[at.date(), at.time()] if apart else [at] for at in stamps]
    rows = [[*at, u, y] for at, u, y in zip(cells, U, Y, strict=True)]
    log = workbook(path, [[START, "Oven"], [*header, "u", "y"], *rows])
    assert list(log) == ["Time", "u", "y"]
    np.testing.assert_array_equal(list(log.values()), [T, U, Y])


@pytest.mark.parametrize(
    ("variables", "runs"),
    [
        ({"t": T, "u": U[:, None], "y": Y, "Ts": 2.0, "A": np.eye(3), "note": "oven"}, 1),
        ({"out": {"t": T, "signals": {"u": U, "y": Y}}}, 1),
        ({"cold": {"t": T, "u": U, "y": Y}, "warm": {"t": T, "u": U, "y": Y}}, 2),
    ],
)
def test_matlab_files(path, variables, runs):
    savemat(path, variables, appendmat=False)
    log = tt.read_log(path, quiet=True)
    assert_samples(log, runs=runs)


def test_matlab_variables_of_two_runs_are_named(path):
    savemat(path, {"u1": U, "y1": Y, "u2": U[:50], "y2": Y[:50]}, appendmat=False)
    with pytest.raises(tt.Error, match=r"several runs.*'u1, y1' and 'u2, y2'"):
        tt.read_log(path)


def test_time_that_starts_again_is_another_run(read):
    log = read(2 * ("time,u,y\n" + lines("{t},{u},{y}")))
    assert log.runs == [0, 60]
    assert "read as 2 runs: time starts again at line 63" in log.notes
    assert_samples(log, runs=2)


def test_a_step_that_is_written_as_two_rows_at_one_time_keeps_its_size(read):
    log = read("time,u,y\n0,0,20\n" + lines("{t},50,{y}"))
    assert list(prepare([log], Columns("u", "y")).runs[0][1, :3]) == [0, 50, 50]


def test_other_columns_in_units_of_time_are_not_runs(read):
    log = read("T,pulse1 (us),a,pulse2 (us),b\n" + lines("{u},{u},1,{y},2", ROWS[::-1]))
    assert log.runs == [0]


def test_side_notes_are_not_samples(read):
    notes = ["Record Length,6.0e+01", "Source,CH1", "Vertical Units,V"] + [","] * 57
    log = read("".join(f"{note},,{t},{y},\n" for note, t, y in zip(notes, T, Y, strict=True)))
    assert list(log) == ["4", "5"]
    np.testing.assert_array_equal(log["5"], Y)


def test_a_heading_may_be_a_word_for_a_missing_reading(read):
    assert list(read("Time;Error\n" + lines("{t};{y}"))) == ["Time", "Error"]


def test_two_fields_that_could_be_a_time_of_day_need_an_answer(read):
    table = "".join(f"09:{minute:02},1\n" for minute in range(15, 50))
    with pytest.raises(tt.Error, match="--time-unit min for hours and minutes"):
        read("time,u\n" + table).seconds("time")
    assert read("time,u\n" + table).seconds("time", "min")[1] == 60
    assert read("time (hh:mm),u\n" + table).seconds("time")[1] == 60
    assert read("time,u\n" + table.replace("09:", "2/1/2026 9:")).seconds("time")[1] == 60


@pytest.mark.parametrize(
    ("actions", "levels"),
    [
        ("idle heating idle heating", [0, 1, 0, 1]),
        ("off off Heating off", [0, 0, 1, 0]),
        ("idle cooling off cooling", [0, 1, 0, 1]),
        ("idle heating idle cooling", [0, 1, 0, -1]),
        ("idle humidifying drying idle", [0, 1, -1, 0]),
        ("idle heating defrosting heating", [0, 1, np.nan, 1]),
    ],
)
@pytest.mark.parametrize("others", ["", lines("sensor.outside,{y},{at},,")], ids=bool)
def test_what_a_thermostat_is_doing_is_a_switch(read, actions, levels, others):
    rows = zip(T, np.repeat(actions.split(), 15), Y, strict=True)
    header = "entity_id,state,last_changed,current_temperature,hvac_action\n"
    log = read(header + lines("climate.room,heat,{at},{y},{u}", rows) + others)
    np.testing.assert_array_equal(log[log.find("hvac_action")], np.repeat(levels, 15))
    np.testing.assert_array_equal(log[log.find("current_temperature")], Y)


def test_an_action_may_be_the_state_of_an_entity(read):
    changes = [(0, "idle", 0), (30, "heating", 0)]
    text = lines("sensor.y,{y},{at}") + lines("sensor.u,{u},{at}", changes)
    (run,) = prepare([read("entity_id,state,last_changed\n" + text)], Columns("u", "y")).runs
    np.testing.assert_array_equal(run, [Y, T >= 30])


@pytest.mark.parametrize(
    ("header", "form", "names"),
    [
        (
            "",
            "Stats {t}: bed: target=40 temp=39.5 pwm=0.2 extruder: target=SP temp={y} pwm={u}",
            ("extruder.pwm", "extruder.temp"),
        ),
        ("", "{at} T:{y} /SP B:39.5 /40.0 T0:{y} /SP @:{u} B@:0", ("@", "T")),
        ("t,u,Top temp,base_sp,top_sp\n", "{t},{u},{y},40,SP", ("u", "Top temp")),
    ],
)
@pytest.mark.parametrize("target", [50, 0])
def test_the_setpoint_is_the_outputs_own_and_no_other(read, header, form, names, target):
    log = read(header + lines(form.replace("SP", f"{target:.1f}")))
    setpoints = prepare([log], Columns(*names)).setpoints
    assert [set(run) for run in setpoints] == ([{target}] if target else [])


@pytest.mark.parametrize(("output", "roles"), [("2", "output and input"), ("1", "output and time")])
def test_a_column_with_two_roles_is_named_with_the_choices(read, output, roles):
    message = f'column {output} ".*" is given two roles, {roles}.*column 3 "value"'
    with pytest.raises(tt.Error, match=message):
        prepare([read(FORMS["heat test"])], Columns("u", output))


def history(output):
    """Home Assistant saves a state when it changes, and each entity's after the last's."""
    rows = [(2 * index, 0, value) for index, value in enumerate(output)]
    changes = [row for i, row in enumerate(rows) if not i or row[2] != rows[i - 1][2]]
    text = "entity_id,state,last_changed\n" + lines("sensor.y,{y},{at}", changes)
    return text + lines("switch.u,{u},{at}", [(0, "off", 0), (401, "on", 0)])


def test_a_reading_that_does_not_change_is_held_and_is_no_gap(read):
    output = np.r_[np.full(200, 20.0), 20 + 0.5 * np.arange(1, 61)]
    (run,) = prepare([read(history(output))], Columns("u", "y")).runs
    np.testing.assert_allclose(run, [output, np.r_[np.zeros(200), 0.5, np.ones(59)]])


def test_a_reading_is_not_held_while_its_sensor_is_unavailable(read):
    output = [*Y, *["unavailable"] * 100, *Y[::-1], *Y]
    runs = prepare([read(history(output))], Columns("u", "y")).runs
    assert [run.shape[1] for run in runs] == [60, 120]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines("{at:%T};{y};;10:{at:%M:%S};{y}"), "several runs side by side.*columns 1 and 4"),
        ("t,y,t,y\n" + lines("{t},{y},{t},{u}"), "several runs side by side"),
        (2 * FORMS["teleplot"], "several runs: the time of 'u' goes back at line 125"),
        ("name,value\n" + lines("u,{u}\ny,{y}"), "no column gives the time"),
        (FORMS["json records"][:-9], "JSON is damaged"),
        ("PK\3\4 and no more", "cannot open it as a workbook"),
        ("MATLAB 7.3 MAT-file".ljust(124) + "\0\2IM", "save -v7"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(tt.Error, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "command", "output"),
    [
        ("home_assistant_history.csv", "sensor.oven_power", "oven_temp"),
        ("esphome.log", "Oven Heat", "Oven Temp"),
        ("labview_no_x.lvm", "Power", "Temp"),
        ("marlin_m105.log", "@", "T"),
        ("matlab.mat", "u", "y"),
        ("teleplot.txt", "power", "temp"),
    ],
)
def test_saved_forms_match_the_plain_file(name, command, output):
    plain, log = (tt.read_log(shared(f"logs/forms/{file}")) for file in ("plain.csv", name))
    (run,) = prepare([log], Columns(command, output)).runs
    np.testing.assert_allclose(run, [plain["temp"], plain["power"]])
