import logging

import numpy as np
import pytest

import trimtab as tt
from support import shared
from trimtab.logs import units

T = 2.0 * np.arange(40)
U = np.repeat([0.0, 60.0, 20.0, 80.0], 10)
Y = np.round(-3 + 0.37 * T + np.sin(T), 2)
NAMES = ["time", "power", "temp"]


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "log.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tt.read_log(path, **options)

    return run


def clock(seconds):
    seconds = int(seconds + 86370) % 86400
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def rows(form, end="\n"):
    return "".join(
        form.format(
            t=f"{t:.0f}",
            u=f"{u:.0f}",
            y=f"{y:.2f}",
            comma=f"{y:.2f}".replace(".", ","),
            clock=clock(t),
            mm_ss=f"{t // 60:02.0f}:{t % 60:02.0f}",
            day=1 + (t >= 30),
            half=("11" if t < 30 else "12") + clock(t)[2:] + (" PM" if t < 30 else " AM"),
            state=("idle", "heating")[int(t) % 3 == 0],
        )
        + end
        for t, u, y in zip(T, U, Y, strict=True)
    )


PLAIN = rows("{t},{u},{y}")
KINDS = {
    "plain": "time,power,temp\n" + PLAIN,
    "old mac": "time,power,temp\r" + rows("{t},{u},{y}", "\r"),
    "bom, crlf": "\ufefftime,power,temp\r\n" + rows("{t},{u},{y}", "\r\n"),
    "tabs": "time\tpower\ttemp\n" + rows("{t}\t{u}\t{y}"),
    "spaces": "time (s)  power (%) temp [C]\n" + rows("  {t}   {u} {y} "),
    "markdown": "|time|power|temp|\n|--|--|--|\n" + rows("| {t} | {u} | {y} |"),
    "decimal commas": "Run 3;;\n;;\ntime;power;temp\n" + rows("{t};{u};{comma}") + ";;\n",
    "spaces and decimal commas": "time power temp\n" + rows("{t} {u} {comma}"),
    "quoted commas": '"time","power","temp"\n' + rows('"{t}","{u}","{comma}"'),
    "unit row": "time,power,temp\ns,%,°C\n" + PLAIN,
    "metadata": "Model,X,1\nPoints,40\nRig,,\ntime,power,temp\n" + PLAIN + "Mean,40,11.2\n",
    "comments": "# run 1, 2, 3\n# time,power,temp\n" + rows("{t},{u},{y} # 1 ok") + "# 1,2,3\n",
    "units in cells": "time,power,temp\n" + rows("{t} s,{u}%,{y}°C"),
    "text column": "time,state,power,temp,\n" + rows("{t},{state},{u},{y},"),
    "header with commas, rows with tabs": "time, power, temp\n" + rows("{t}\t{u}\t{y}"),
    "boot noise": b"\xff\x00\xe3rl\x9c\ntime,power,temp\n" + PLAIN.encode(),
    "noise and degrees": b"\x81\xff\n" + rows("time: {t}s, power: {u}%, temp: {y}°C").encode(),
    "powershell": ("time,power,temp (°C)\r\n" + rows("{t},{u},{y}", "\r\n")).encode("utf-16"),
    "excel on windows": ("time;power;temp\n" + rows("{t};{u};{comma}°C")).encode("cp1252"),
    "stray quote": 'time,power,temp\n"oops\n' + PLAIN,
    "torn end": "time,power,temp\n" + PLAIN + "80,80,2",
    "labels": "C, temp: 2C\n" + rows("time: {t}s, power: {u}%, temp: {y} C") + "time: 80s, po",
    "torn label": rows("time={t} power={u} temp={y}") + "time=80 power=80 temp=2",
    "bare labels": rows("time {t} s power {u} temp {y} C"),
    "labels and states": rows("time={t} mode={state} power={u} temp={y} {state}"),
    "labels and decimal commas": rows("time: {t}; power: {u}; temp: {comma}"),
    "json": rows('{{"time": {t}, "power": {u}, "temp": {y}}}'),
    "a value a line": rows(">time:{t}\n>power:{u}\n>temp:{y}"),
    "colour": rows("\x1b[0;32mtime:{t},power:{u},temp:{y}\x1b[0m"),
    "serial monitor": rows("{clock}.125 -> power:{u},temp:{y}"),
    "stamped table": "23:59:29.000 -> power,temp\n" + rows("{clock}.000 -> {u},{y}"),
    "bracketed stamps": rows("[2026-03-0{day} {clock},500] INFO power={u} temp={y}"),
    "clock column": "time,power,temp\n" + rows("{clock},{u},{y}"),
    "iso column": "time,power,temp\n" + rows("2026-03-0{day}T{clock}+01:00,{u},{y}"),
    "date and time": "date time power temp\n" + rows("0{day}.03.2026 {clock} {u} {y}"),
    "twelve hours": "time,power,temp\n" + rows("3/{day}/2026 {half},{u},{y}"),
    "month names": "time,power,temp\n" + rows("0{day}-Mar-2026 {clock},{u},{y}"),
    "syslog": rows("Mar  {day} {clock} power={u} temp={y}"),
    "minutes and seconds": "time\tpower\ttemp\n" + rows("{mm_ss}\t{u}\t{y}"),
    "labelled minutes": rows("time: {mm_ss}, power: {u}, temp: {y}"),
    "labelled clock": rows("time: {clock}, power: {u}, temp: {y}"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_same_numbers(read, kind):
    log = read(KINDS[kind])
    assert list(log) == NAMES
    np.testing.assert_array_equal(list(log.values()), [T, U, Y])


@pytest.mark.parametrize("banner", ["", "booting\n", "5,3.1\n"])
def test_unnamed_columns_are_numbered(read, banner):
    log = read(banner + PLAIN)
    assert list(log) == ["1", "2", "3"]
    np.testing.assert_array_equal(log["3"], Y)


def test_units_come_from_headings_unit_rows_and_cells(read):
    for kind in ("unit row", "units in cells"):
        assert read(KINDS[kind]).units == {"time": "s", "power": "%", "temp": "°C"}
    log = read("time_ms,Power [W],Temp (K)\n" + PLAIN)
    assert log.units == {"time_ms": "ms", "Power": "W", "Temp": "K"}
    np.testing.assert_allclose(log.seconds("time_ms"), T / 1000)
    assert log["Temp (K)"] is log["Temp"]
    with pytest.raises(tt.Error, match="not a unit of time"):
        log.seconds("Temp")


@pytest.mark.parametrize(
    ("name", "after", "unit"),
    [
        ("Temp", "°C", "°C"),
        ("Oven temp", "deg C", "deg C"),
        ("Level", "%", "%"),
        ("Pressure", "kPa", "kPa"),
        ("Speed", "m/s", "m/s"),
        ("Power", "W", ""),
        ("Flow", "in", ""),
    ],
)
def test_a_unit_after_a_space_may_be_given_or_left_off(read, name, after, unit):
    heading = f"{name} {after}"
    log = read(f"time,u,{heading}\n" + PLAIN)
    assert log.find(name) == log.find(heading) == log.find(heading.lower()) == heading
    assert log.units[heading] == unit
    assert not log.is_time(heading)
    np.testing.assert_array_equal(log[heading], Y)


@pytest.mark.parametrize("headings", ["Temp °C,Temp °F", "Temp A,Temp B", "u,Temp outside"])
def test_a_name_that_is_short_of_more_than_a_unit_is_not_guessed(read, headings):
    with pytest.raises(tt.Error, match="Choose from"):
        read(f"time,{headings}\n" + PLAIN).find("Temp")


def test_a_heading_is_found_beside_a_longer_one(read):
    assert read("time,Temp target °C,Temp °C\n" + PLAIN).find("Temp") == "Temp °C"
    assert read("time,Temp °F,Temp\n" + PLAIN).find("Temp") == "Temp"


def test_a_slash_still_parts_a_name_from_its_unit(read):
    log = read("Time t/s,Force F/N,Temp / °C\n" + PLAIN)
    assert log.units == {"Time t": "s", "Force F": "N", "Temp": "°C"}


def test_units_of_temperature():
    signs = ("°C", "ºF", "° C", "℃", "℉", "*C", "C", "k", "°")
    for unit in (*signs, "deg", "degC", "Deg C", "deg. F", "degrees C", "Celsius", "kelvin"):
        assert units.is_temperature(unit) and units.is_unit(unit), unit
    for unit in ("", "%", "cm", "kPa", "counts", "ft", "deg/s", "°C/min"):
        assert not units.is_temperature(unit), unit


def test_a_star_for_degrees_is_no_part_of_the_next_label(read):
    assert list(read(rows("temp = {y} *C\tpower = {u}"))) == ["temp", "power"]


def test_columns_are_found_by_name_or_by_place_in_the_file(read):
    log = read(KINDS["text column"])
    assert log.find("TEMP") == log.find(4) == "temp"
    with pytest.raises(tt.Error, match='Choose from: column 1 "time", column 3 "power"'):
        log.find("state")


def test_a_heading_that_is_another_columns_number_is_not_guessed(read):
    log = read("x-axis,1,2\nsecond,Volt,Volt\n" + PLAIN)
    with pytest.raises(tt.Error, match="'#2' for the first, or '#3' for the second"):
        log.find("2")
    assert log.find("#3") == log.find("3") == "2"


@pytest.mark.parametrize("cell", ["nan", "inf", "", "ovf", "#DIV/0!", "about 3", "1.2.3", "3 kPa"])
@pytest.mark.parametrize("row", [0, 7])
def test_a_missing_reading_is_nan_and_is_reported(read, caplog, cell, row):
    lines = PLAIN.splitlines()
    lines[row] = f"{T[row]},0,{cell}"
    with caplog.at_level(logging.WARNING):
        log = read("time,power,temp\n" + "\n".join(lines))
    np.testing.assert_array_equal(log["temp"], np.where(T[row] == T, np.nan, Y))
    assert f"line {row + 2}: no reading of temp" in caplog.text


def test_chatter_is_skipped_and_reported(read):
    log = read(rows("{t} {u} {y}").replace("\n10 ", "\nretry 3 failed\n10 "))
    np.testing.assert_array_equal(log["1"], T)
    assert log.notes == ["line 6 skipped: 'retry 3 failed'"]
    assert log.lines[5] == 7


def test_zero_bytes_among_labels_do_not_stall_the_reader(read):
    log = read(rows("\0" * 8 + " time={t} power={u} temp={y}") + "x" * 200)
    np.testing.assert_array_equal(log["temp"], Y)


def test_a_long_list_among_labelled_lines_does_not_stall_the_reader(read):
    log = read(rows("a: " + "1.5, " * 30 + "temp: {y}") + "a: " + "1," * 70)
    np.testing.assert_array_equal(log["temp"], Y)


def test_switches_are_ones_and_zeros(read):
    assert list(read("t,relay\n0,ON\n1,off\n2,True\n")["relay"]) == [1, 0, 1]


@pytest.mark.parametrize(
    "text", ["a;b\n1.234,5;998\n2,5;1.002\n", 'a,b\n"1,234.5",998\n2.5,"1,002"\n']
)
def test_thousands_separators(read, text):
    assert [list(column) for column in read(text).values()] == [[1234.5, 2.5], [998, 1002]]


def test_an_ambiguous_comma_needs_an_answer(read):
    text = "a\tb\n1\t1,234\n2\t998\n"
    with pytest.raises(tt.Error, match="decimals or thousands"):
        read(text)
    assert read(text, decimal=",")["b"][0] == 1.234
    assert read(text, decimal=".")["b"][0] == 1234


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("time,power,temp\n", "no rows of numbers"),
        (bytes(100), "not text"),
        ("time,power,temp\n" + rows("{t},{u},{comma}"), "both separators and decimal marks"),
        (PLAIN + rows("{t},{u}"), "40 rows of numbers do not"),
        (KINDS["plain"] + "time,temp,power\n" + PLAIN, "line 42 starts a second table"),
        ("a\nb\nc\nNPTS= 3, DT= .01 SEC\n .1E-02 .2E-02\n", "promises 3 points"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(tt.Error, match=message):
        read(content)


def test_peer_record(read):
    log = read(
        "PEER\nA quake\nACCELERATION TIME SERIES IN UNITS OF G\n"
        "NPTS= 3, DT= .02 SEC\n .1E-02-.2E-02\n .3\n"
    )
    assert list(log["time"]) == [0, 0.02, 0.04]
    assert list(log["acceleration"]) == [0.001, -0.002, 0.3]


@pytest.mark.parametrize("name", ["spreadsheet.csv", "terminal_labels.log", "serial_monitor.txt"])
def test_saved_logs_match_the_clean_one(name):
    clean, saved = (tt.read_log(shared(f"logs/{file}")) for file in ("clean.csv", name))
    np.testing.assert_array_equal(list(saved.values()), list(clean.values()))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("logs/tclab_multistep.txt", (5, 201)),
        ("logs/scope_two_headers.csv", (3, 2000)),
        ("data/RSN6_IMPVALL.I_I-ELC180-hor1.AT2", (2, 5372)),
    ],
)
def test_real_logs(name, shape):
    assert np.shape(list(tt.read_log(shared(name)).values())) == shape
