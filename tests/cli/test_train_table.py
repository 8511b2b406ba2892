import subprocess
from pathlib import Path

import numpy as np
import pytest

import trimtab as tt
from support import need_tools, shared

XOR = "4 2 1\n0 0\n0\n0 1\n1\n1 0\n1\n1 1\n0\n"


def motor(header="volts,load,rpm"):
    volts, load = np.random.default_rng(0).uniform([6, 0], [24, 0.5], (400, 2)).T
    rows = np.column_stack([volts, load, 300 * volts * np.cos(2 * load)])
    np.savetxt("motor.csv", rows, delimiter=",", header=header, comments="")
    return rows


def test_building_is_as_good_as_libfann_and_close_to_float(cli):
    data, test = (shared(f"data/building.{part}") for part in ("train", "test"))
    result = cli("train", data, "--test", test, "--json").json
    assert result["fixed_mse"] <= 0.0070
    assert result["fixed_mse"] == pytest.approx(result["float_mse"], rel=0.05)
    rows = np.array(test.read_text().split()[3:], float).reshape(-1, 17)
    error = tt.load_net(result["weights"]).predict(rows[:, :14]) - rows[:, 14:]
    assert np.mean(error**2) == pytest.approx(result["fixed_mse"])


def test_a_table_net_predicts_and_learns_in_the_tables_units(cli):
    rows = motor()
    with Path("motor.csv").open("a") as file:
        file.write("12,,3000\n")
    result = cli("train", "motor.csv", "--json").json
    assert (result["rows"], result["held_out"], result["dropped"]) == (320, 80, 1)
    assert result["fixed_mse"] < 1e-3 * result["mean_mse"]
    model = tt.load_net("motor.weights.json")
    assert model.predict([12, 0.25]) == pytest.approx([3600 * np.cos(0.5)], rel=0.01)
    model.learn(rows[:, :2], rows[:, 2])
    model.save("again.json")
    assert np.array_equal(tt.load_net("again.json").net.state, model.net.state)


def test_a_function_with_many_turns_is_learned(cli):
    x = np.linspace(0, 18, 300)
    np.savetxt("wave.csv", np.column_stack([x, np.sin(x)]), delimiter=",")
    assert cli("train", "wave.csv", "--json").json["fixed_mse"] < 0.002


def test_noise_is_not_learned_and_the_user_is_told(cli):
    np.savetxt("noise.csv", np.random.default_rng(0).normal(size=(150, 8)), delimiter=",")
    assert "little better" in cli("train", "noise.csv").out
    result = cli("train", "noise.csv", "--force", "--json").json
    assert result["fixed_mse"] < 1.5 * result["mean_mse"]


@pytest.mark.parametrize("options", [(), ("--logistic",)])
@pytest.mark.parametrize(
    "text", [XOR, XOR.replace("\n", " \r\n\r\n"), "a b c\n0 0 0\n0 1 1\n1 0 1\n1 1 0"]
)
def test_a_truth_table_is_learned_whole(cli, text, options):
    Path("xor.data").write_text(text)
    assert "too few to hold any out" in cli("train", "xor.data", *options).out
    answers = tt.load_net("xor.weights.json").predict([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert answers[:, 0] == pytest.approx([0, 1, 1, 0], abs=0.02)


def test_column_names_stay_text_in_the_exported_header(cli):
    need_tools("gcc")
    motor('"a""*/ \\??/",é%s,rpm')
    cli("train", "motor.csv", "--predict", "rpm", "--export", "c")
    Path("main.c").write_text(
        '#include <stdio.h>\n#include "model.h"\nconst char *names[] = MODEL_INPUT_NAMES;\n'
        "int main(void) { puts(names[0]); puts(names[1]); }"
    )
    subprocess.run(
        ["gcc", "-std=c99", "-Wall", "-Werror", "-Ic", "main.c", "c/model.c"], check=True
    )
    names = [column.name for column in tt.load_net("motor.weights.json").inputs]
    assert subprocess.check_output(["./a.out"], encoding="utf-8").splitlines() == names


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "Cannot read"),
        (["motor.csv", "--predict", "speed"], "no column"),
        (["motor.csv", "--predict", "rpm", "--input", "rpm"], "used twice"),
        (["motor.csv", "--target", "rpm"], "use --predict"),
        (["motor.csv", "--hidden", "0"], "whole number"),
        (["motor.csv", "-o", "motor.csv", "--force"], "the table itself"),
        (["motor.csv", "-o", "short.data"], "already exists"),
        (["motor.csv", "--test", "xor.data"], "no column"),
        (["short.data"], "declares 4 rows"),
        (["word.data"], "oops"),
        (["loop.toml", "--predict", "rpm"], "is for a table"),
    ],
)
def test_mistakes_get_one_message(cli, arguments, message):
    motor()
    for name, text in {"xor": XOR, "short": XOR[:-6], "word": XOR[:-2] + "oops"}.items():
        Path(f"{name}.data").write_text(text)
    outcome = cli("train", *arguments)
    assert outcome.code == 1
    assert message in outcome.err
