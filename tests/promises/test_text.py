"""Names and units from a user's file stay text wherever they come out."""

import csv
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import trimtab as tt
from firmware_support import usable
from support import need_tools
from trimtab.loop import edit
from trimtab.loop.template import loop_text

MARKUP = "<evil evil=1>\" evil='[/bold]{{ 1/0 }}$\\evil$"
NASTY = f"=1+1;=2{MARKUP}*/ evil /*\r=3\n#error evil\x1b]0;evil\x07\x9b2J??/\\"

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # a warning reaches the terminal too


class Tags(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert "evil" not in (tag, *dict(attributes))


def run(cli, *arguments, code=0):
    outcome = cli(*arguments)
    assert outcome.code == code, outcome.err
    assert (outcome.out + outcome.err).replace("\n", "").isprintable()
    return outcome.out + outcome.err


def check_page(name):
    page = Path(name).read_text()
    Tags().feed(page)
    assert "&lt;evil" in page


def check_table(name):
    """Spreadsheets in many countries split cells at semicolons."""
    for separator in ",;":
        with Path(name).open(newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert any("evil" in cell for cell in cells)
        assert not any(cell.lstrip().startswith("=") for cell in cells)


def check_sources(folder):
    need_tools("gcc")
    sources = [path for path in Path(folder).rglob("*.*") if "evil" in path.read_text()]
    assert sources
    for path in sources:
        text = re.sub("#include.*", "", path.read_text())
        command = ["gcc", "-xc", "-std=c99", "-E", "-dD", "-"]
        code = subprocess.run(command, input=text, text=True, capture_output=True, check=True)
        assert "evil" not in re.sub(r'"[^"]*"', "", code.stdout)


@pytest.fixture
def assist(cli):
    cli("new", "arm", "-o", "loop.toml")
    changes = {"sensor": {"unit": NASTY}, "actuator": {"unit": NASTY, "name": NASTY + "u"}}
    loop = edit("loop.toml", {"scenario": {"learn": 3, "score": 2}}).replace(
        **changes,
        inputs=[{"name": NASTY, "unit": NASTY, "range": [-0.1, 0.1]}],
        scenario={"drives": [{"name": NASTY}]},
    )
    Path("loop.toml").write_text(loop_text(loop, heading=NASTY))
    assert tt.load("loop.toml").inputs[0].name == NASTY
    return "loop.toml"


def test_a_run_and_its_record(cli, assist):
    assert MARKUP in run(cli, "run", assist, "--report", "run.html", "--record", "run.npz")
    check_page("run.html")
    run(cli, "replay", "run.npz", "--csv", "run.csv", "--plot", "run.png")
    check_table("run.csv")


@pytest.mark.parametrize("kind", ["c", "arduino"])
def test_an_export(cli, assist, kind):
    run(cli, "export", assist, "--format", kind, "-o", "out")
    check_sources("out")


def test_an_image(cli, assist):
    usable("uno")
    pins = {"sensor": {"analog": "A0", "scale": [-4, 4]}}
    pins["actuator"] = {"pwm": "D9", "direction": "D8"}
    edit(assist, {"board": pins | {"inputs": {NASTY: {"analog": "A1", "scale": [-0.1, 0.1]}}}})
    assert MARKUP in run(cli, "build", assist, "--board", "uno")


def test_a_message(cli, assist):
    edit(assist, {"plant": {NASTY: 1.0}})
    assert MARKUP in run(cli, "run", assist, code=1)


def test_a_policy_and_its_sweep(cli):
    cli("new", "ship", "-o", "loop.toml")
    loop = tt.load("loop.toml")
    renamed = {one.name: NASTY + one.name for one in (*loop.states, *loop.commands)}
    loop = loop.replace(
        states=[one.replace(name=renamed[one.name], unit=NASTY) for one in loop.states],
        commands=[one.replace(name=renamed[one.name], unit=NASTY) for one in loop.commands],
        policy={"cost": {renamed[k]: v for k, v in loop.policy.cost.items()}, "effort": 0.001},
    )
    Path("loop.toml").write_text(loop_text(loop))
    run(cli, "train", "loop.toml")
    run(cli, "run", "loop.toml", "--report", "run.html", "--record", "run.csv")
    check_page("run.html")
    check_table("run.csv")
    run(cli, "sweep", "loop.toml", "--cases", 2, "--report", "sweep.html")
    Tags().feed(Path("sweep.html").read_text())


@pytest.fixture
def log(cli):
    u = np.repeat(np.random.default_rng(0).uniform(0, 1, 10), 30)
    y = np.convolve(u, 0.2 * 0.8 ** np.arange(40))[: len(u)]
    name = re.sub(r"[\r\n;]", " ", NASTY)
    with Path("log.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([f"u{name} (<evil>*/)", f"{name} (<evil>\x1b)"])
        writer.writerows([["chatter\x1b[2J\x07"], *np.c_[u, np.roll(y, 1)].round(4)])
    return "log.csv"


def test_a_fitted_log(cli, log):
    options = "--input", 1, "--output", 2, "--period", 1, "--model", "first-order"
    assert MARKUP in run(cli, "fit", log, *options)
    check_page("log.fit.html")
    assert tt.load("log.toml").sensor.unit == "<evil>"


def test_a_net_trained_on_a_log(cli, log):
    assert MARKUP in run(cli, "train", log, "--hidden", 2, "--export", "out")
    check_sources("out")
