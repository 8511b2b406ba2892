"""`ports`, `device`, `monitor` and `record`, against the hardware simulator."""

from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from serial.tools import list_ports

import trimtab as tt
from firmware_support import usable
from hw.link.kit import MOTOR, PLAIN, POLICY, Memory, boot
from trimtab.cli import screen
from trimtab.cli.prompt import obey
from trimtab.hw import emulators
from trimtab.hw.device import Device
from trimtab.hw.emulators.virtual import VirtualPort
from trimtab.hw.link.faults import Faults, FaultyPort
from trimtab.hw.link.requests import Link
from trimtab.loop import weights
from trimtab.plants.examples import example
from trimtab.sim.rig import Rig
from trimtab.targets.experiment import Experiment
from trimtab.targets.live import Live

LOOP = """
format = 1
period = 0.01
move_time = 0.5
sensor = { range = [-2.0, 2.0], unit = "rad/s" }
actuator = { range = [-6.0, 6.0], safe = 0.0, unit = "V" }
pid = { kp = 3.0, ki = 20.0, crossover = 20.0 }
plant = { model = "lag.py:lag", state = [0.0], noise = 0.001 }
"""
PLANT = "def lag(x, u, dt):\n    x[0] += dt * (0.5 * u - x[0]) / 0.2\n    return x[0]\n"


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    (folder / "lag.py").write_text(PLANT)
    (folder / "loop.toml").write_text(LOOP)
    return folder / "loop.toml"


@pytest.fixture(scope="module", params=["stm32f4", "uno"])
def rig(request, loop):
    usable(request.param)
    with emulators.launch(f"emu:{request.param}", tt.load(loop), plant=Rig) as emulator:
        yield emulator


def test_a_session_with_device(cli, rig, loop):
    def device(*arguments):
        return cli("device", *arguments, "--port", rig.url, "--json").json

    assert device("reset", "--yes")["state"] == "disarmed"
    device("pull", "-o", "fresh.json")
    assert device("arm", "--detach", "--loop", loop, "--setpoint", 1)["setpoint"] == 1
    rig.advance(1.5)
    assert rig.rig_state()["signals"][0] == pytest.approx(1, abs=0.05)
    assert "disarm" in cli("device", "push", "fresh.json", "-p", rig.url).err
    assert device("save")["state"] == "armed"
    device("disarm")
    device("save")
    device("pull", "-o", "learned.json")
    assert weights.load_loop("learned.json") != weights.load_loop("fresh.json")

    rig.power_cycle()
    assert "disarmed" in cli("device", "status", "-p", rig.url).out
    for step, expected in (
        (["clear"], "learned"),
        (["reset", "--yes"], "fresh"),
        (["push", "learned.json"], "learned"),
    ):
        device(*step)
        rig.power_cycle()
        device("pull", "-o", "now.json", "--force")
        assert weights.load_loop("now.json") == weights.load_loop(f"{expected}.json")


def test_arming_without_detach_ends_with_the_command(cli, rig):
    arguments = "--seconds", 0.1, "--timeout", 60, "--json"
    status = cli("device", "arm", "-p", rig.url, *arguments).json
    assert (status["state"], status["stop"]) == ("disarmed", "asked")


def test_monitor_arms_logs_and_disarms(cli, rig, loop):
    arguments = "--arm", "--setpoint", -1, "--seconds", 0.5, "--timeout", 60, "-o", "log.csv"
    result = cli("monitor", loop, "-p", rig.url, *arguments, "--json").json
    log = tt.read_log("log.csv")
    assert (result["state"], result["setpoint"]) == ("disarmed", -1)
    assert result["kp"] == pytest.approx(3, rel=1e-4)
    assert len(log["time"]) == result["samples"] > 0
    assert log["setpoint"][-1] == -1


def test_record_writes_a_true_log(cli, rig, loop):
    arguments = "--seconds", 2, "--timeout", 60, "--levels", -1, 1, "-o", "log.csv", "--json"
    assert cli("record", loop, "-p", rig.url, *arguments).json["period"] == 0.01
    log = tt.read_log("log.csv")
    assert 0.05 < np.abs(log["command"]).max() <= 1.001
    assert log["time"][-1] >= 2
    assert cli("device", "status", "-p", rig.url, "--json").json["state"] == "disarmed"


def test_ports_opens_only_what_it_is_asked_to(cli, rig, monkeypatch, tmp_path):
    listed = [
        SimpleNamespace(device=rig.url, description="Board", vid=0x2341, pid=0x43),
        SimpleNamespace(device=str(tmp_path / "ttyS0"), description="n/a", vid=None, pid=None),
    ]
    monkeypatch.setattr(list_ports, "comports", lambda: listed)
    assert not any(port["identity"] for port in cli("ports", "--json").json["ports"])
    other, board = cli("ports", "--probe", "--json").json["ports"]
    assert (board["usb"], board["identity"]["image_id"]) == ("2341:0043", rig.image.id)
    assert other["problem"] is None
    out = cli("ports", rig.url, tmp_path / "gone").out
    assert f"trimtab on {rig.image.board.name}" in out
    assert "no such port" in out


@pytest.mark.parametrize("options", [(), ("--closed-loop",)])
def test_fit_finds_the_plant_in_a_recorded_log(cli, loop, options):
    assert cli("record", loop, "-p", "virtual", "-o", "log.csv", *options).code == 0
    log = tt.read_log("log.csv")
    u, y = log["command"], log["measurement"]
    assert np.ptp(y) > 1
    assert np.std(tt.fit(u, y, 0.01).simulate(u, y[:5]) - y) < 0.01


def test_a_reading_out_of_bounds_stops_the_rig_and_keeps_the_log(cli, loop):
    arguments = "--levels", 4, 5, "--bounds", -1, 1, "-o", "log.csv"
    outcome = cli("record", loop, "-p", "virtual", *arguments)
    assert (outcome.code, "left -1 to 1" in outcome.err) == (1, True)
    assert tt.read_log("log.csv")["command"][-1] == 0


def test_unplugging_in_an_experiment_keeps_its_readings_and_the_rig_goes_safe():
    _, port, _ = boot()
    experiment = Experiment(PLAIN)
    with pytest.raises(tt.Error, match="unplugged"):
        experiment.run(Device(Link(FaultyPort(port, Faults(unplug=100)))))
    assert len(experiment.readings) > 30
    assert port.pins()[0]
    port.wait(1.1)
    assert port.pins() == (False, [PLAIN.actuator.safe])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("record", "--levels", 0, 9, "-o", "x.csv"), "from -6 to 6"),
        (("record", "--seconds", 1e9, "-o", "x.csv"), "at most"),
        (("record", "--bounds", 1, 2, "-o", "x.csv"), "already outside"),
        (("record", "--timeout", 0, "-o", "x.csv"), "timeout"),
        (("record", "-o", ".", "--force"), "folder"),
        (("monitor", "--setpoint", "nan"), "sensor.range"),
        (("monitor", "--window", 0), "--window"),
        (("monitor", "--timeout", "nan"), "timeout"),
    ],
)
def test_mistakes_are_explained(cli, loop, arguments, message):
    outcome = cli(*arguments, loop, "-p", "virtual")
    assert (outcome.code, message in outcome.err) == (1, True), outcome.err
    assert not Path("x.csv").exists()


def test_typed_lines_change_a_running_loop():
    device, port, motor = boot(Memory("eeprom"))
    live = Live(device, PLAIN, span=2)
    for line in ("arm", "1.2", "KP = 2", "ki 15", "model", "frozen", "save"):
        assert obey(live, line)
    for _ in range(20):
        live.follow(0.1)
    assert motor.speed == pytest.approx(1.2, abs=0.02)
    again = Live(Device(Link(VirtualPort(PLAIN, motor, port.memory.storage))), PLAIN, span=2)
    assert again.axes[0].gains == pytest.approx({"kp": 2, "ki": 15, "kd": 0.01}, rel=1e-4)
    assert (again.axes[0].mode, again.axes[0].setpoint) == ("frozen", pytest.approx(1.2))
    for line in ("9", "kp -1", "kp 1e30", "kp x", "what now then"):
        with pytest.raises(tt.Error):
            obey(live, line)
    picture = screen.plots(live, 80, 20)
    assert all(name in picture for name in ("setpoint", "command", "model's part", "net's share"))
    assert len(picture.splitlines()) == 20
    live.close()
    assert not port.pins()[0]


def test_a_held_setpoint_and_a_missing_input_are_shown(cli, monkeypatch):
    device, port, motor = boot(loop=MOTOR)
    monkeypatch.setattr("trimtab.cli.device.attach", lambda port: nullcontext(device))
    device.set_setpoint(3 << 24)
    motor.extras = [np.nan]
    live = Live(device, MOTOR, span=2)
    live.arm()
    live.follow(0.2)
    assert "SETPOINT HELD, INPUT MISSING" in screen.status_line(live)
    assert np.isnan(live.window.inputs).all() and np.isfinite(live.window.measurement).all()
    assert port.pins()[1][0] > 1
    assert "held at its end" in cli("device", "status", "-p", "board").out


def test_save_says_when_opening_the_port_has_reset_the_board(cli, monkeypatch):
    _, port, _ = boot(Memory("eeprom"))

    def save(resets):
        port.wait(30)
        link = Link(port)
        if resets:
            port.wait(1)  # in the bootloader
            port.reboot()
            link.greet()
        monkeypatch.setattr("trimtab.cli.device.attach", lambda _: nullcontext(Device(link)))
        return cli("device", "save", "-p", "board")

    assert "Saved" in save(resets=False).out
    outcome = save(resets=True)
    assert (outcome.code, outcome.out, "restarted" in outcome.err) == (1, "", True)


def test_monitor_leaves_a_loop_that_runs_by_itself_and_recovers_from_a_pause():
    device, port, _ = boot(arm_at_boot=True)
    live = Live(device, PLAIN, span=2)
    obey(live, "arm")
    port.wait(5)
    for _ in range(3):
        before = live.samples
        live.follow(0.1)
    assert live.samples > before
    live.close()
    assert port.pins()[0]


def test_a_policy_can_be_watched():
    wiring = SimpleNamespace(read=lambda: np.array([1.0, -2.0]), apply=lambda commands: None)
    live = Live(Device(Link(VirtualPort(POLICY, wiring))), POLICY, span=2)
    obey(live, "arm")
    live.follow(0.2)
    assert live.window.inputs[-1] == pytest.approx([1, -2], abs=1e-3)
    assert "right" in screen.plots(live, 80, 20)


def test_the_monitor_draws_before_its_first_sample_and_after():
    loop = example("heater")
    live = Live(Device(Link(VirtualPort(loop, Rig(loop)))), loop, span=60)
    assert "measurement" in screen.plots(live, 80, 24)
    while len(live.window) < 3:
        live.follow(0.25)
    assert "measurement" in screen.plots(live, 80, 24)
    assert live.window.ages[-3:].tolist() == [2, 1, 0]
