"""The component, in ESPHome's own host program and through Home Assistant's own client."""

import ast
import contextlib
import re
import subprocess
from datetime import datetime, timedelta
from itertools import groupby

import numpy as np
import pytest
from aioesphomeapi import ClimateAction, ClimateMode

import guides
import trimtab as tt
from firmware_support import ASSIST, POLICY
from ports import drive
from support import need_tools
from trimtab import export
from trimtab.bench.esphome_host import SILENT, Node, build
from trimtab.loop import from_dict
from trimtab.plants.examples import example
from trimtab.sim.rig import Rig

OVEN = example("oven")
TEXT = '"${1/0}" <% x %> \\ */\n#error'
PUMP = from_dict(
    drive.LOOP
    | {
        "sensor": {"range": [20.0, 80.0], "unit": TEXT},
        "actuator": {"range": [-0.5, 1.0], "safe": 0.0, "slew": 4.0},
        "inputs": [{"name": TEXT, "range": [20.0, 28.0]}],
    }
)
KILN = OVEN.replace(actuator={"relay": {"cycle": 20, "min_on": 5, "min_off": 10}})
KILN = KILN.replace(profile={"points": [[0, 25], [200, 100], [260, 100]]})
TICK = OVEN.period
GUIDE = guides.DOCS / "esphome.md"


class Bath:
    """A water bath in °F, with a heater on a smart plug and a sensor that steps by 0.2."""

    def __init__(self):
        self.water = self.sensor = 68.0

    def run(self, seconds, on):
        for _ in range(round(seconds)):
            self.water += (68 + 110 * on - self.water) / 2400
            self.sensor += (self.water - self.sensor) / 60
        return f"{round(5 * self.sensor) / 5:.1f}"


def history():
    """As Home Assistant downloads it: each entity in turn, and only its changes."""
    bath, series = Bath(), {"sensor.bath_temperature": [], "switch.bath_plug": []}
    for time in range(0, 16000, 10):
        on = 600 <= time < 3000 or 5000 <= time < 6200 or 8000 <= time < 11000
        states = bath.run(0, on), "on" if on else "off"
        for rows, state in zip(series.values(), states, strict=True):
            if not rows or rows[-1][0] != state:
                rows.append((state, datetime(2026, 2, 1) + timedelta(seconds=time)))
        bath.run(10, on)
    lines = (f"{name},{s},{at:%FT%T}.000Z\n" for name, rows in series.items() for s, at in rows)
    return "entity_id,state,last_changed\n" + "".join(lines)


# The pump's export once more, as the docs say to repeat it.
SECOND_PUMP = """
trimtab_pump:
  - sensor: pump_reading
    inputs: [pump_input_1]
    output: second_output
    reverse_output: second_back
    full_scale: 1
    reverse_full_scale: -0.5
    enabled: {name: Second}
    setpoint: {name: Second setpoint}
    status: {name: Second status}
    clear_fault: {name: Second clear fault}
api:
  actions:
    - {action: take_over, then: [lambda: id(pump_controller).take_over(0.25);]}
output:
  - {platform: template, id: second_output, type: float, write_action: []}
  - {platform: template, id: second_back, type: float, write_action: []}
"""


def built(folder):
    """One device with two climates, two plain controllers, and a loop fitted to a history."""
    need_tools("esphome", "g++")
    export.write(OVEN, "esphome", folder, name="oven")
    export.write(PUMP, "esphome", folder, name="pump")
    export.write(KILN, "esphome", folder, name="kiln")
    (folder / "history.csv").write_text(history())
    (commands,) = guides.blocks(GUIDE, "sh", "history")
    guides.run(["bash", "-ec", commands.replace("-o config", "-o .")], folder)
    return build(
        folder,
        ["oven.yaml", "pump.yaml", "trimtab.yaml", "kiln.yaml"],
        ["oven_reading", "pump_reading", "pump_input_1", "kiln_reading"],
        ["oven_output", "pump_output", "pump_reverse_output", "second_output", "kiln_output"],
        SECOND_PUMP,
    )


def heating(node, target=150):
    node.command("climate", "Oven", mode=ClimateMode.HEAT, target_temperature=target)
    return node


def run(node, rig, seconds, heard=lambda reading: reading):
    """The oven's true temperature on each tick."""
    truth = []
    for _ in range(round(seconds / TICK)):
        node.advance(TICK, heard(rig.read()[0]))
        rig.apply([100 * node["oven_output"].state])
        truth.append(rig.truth[0])
    return np.array(truth)


def oven(node):
    return node["Oven status"].state, node["Oven problem"].state, node["oven_output"].state


class Pump:
    """The plain controller, with the calls of a Controller."""

    def __init__(self, node):
        self.node = node
        node.command("switch", "Pump", True)

    def step(self, setpoint, reading, inputs):
        self.node.command("number", "Pump setpoint", setpoint)
        self.node.advance(PUMP.period, SILENT, reading, *inputs)
        forward, back = self.node["pump_output"].state, self.node["pump_reverse_output"].state
        assert min(forward, back) == 0
        return forward - back / 2


def pumping(controller):
    level, commands = 50.0, []
    for tick in range(1500):
        setpoint = 70 - 40 * (tick // 300 % 2)
        command = controller.step(setpoint, round(64 * level) / 64, inputs=[22 + tick % 4])
        commands.append(float(np.float32(command)))
        level += (50 + 50 * commands[-1] - level) / 32
    return commands


# These checks share one build, and so must be one test for one process to run them all.
@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_device_with_five_loops(tmp_path):
    program = built(tmp_path)
    for check in (
        it_gives_the_hosts_bits_and_keeps_what_it_learns,
        it_takes_over_with_no_bump,
        it_starts_off_and_goes_off_at_once,
        it_holds_on_irregular_readings,
        it_is_safe_while_the_sensor_is_silent,
        a_fault_shows_and_outlasts_a_reboot,
        a_relay_keeps_its_shortest_times,
        a_profile_runs_and_a_power_cut_leaves_it_off,
        a_history_becomes_a_thermostat,
    ):
        with contextlib.ExitStack() as stack:
            home = tmp_path / check.__name__
            check(lambda stack=stack, home=home: stack.enter_context(Node(program, home)))


def it_gives_the_hosts_bits_and_keeps_what_it_learns(boot):
    node, host = boot(), tt.Controller(PUMP)
    first = pumping(host)
    assert pumping(Pump(node)) == first
    assert min(first) < 0 < max(first) and np.abs(host.weights[1]).max() > 0.001
    node.close()

    node, again = boot(), tt.Controller(PUMP)
    assert (node["Pump"].state, node["Pump setpoint"].state) == (True, 70)
    again.words = host.words
    assert pumping(Pump(node)) == pumping(again) != first

    node.command("switch", "Second", True)
    node.command("number", "Second setpoint", 60)
    node.advance(PUMP.period, SILENT, 50, 24)
    assert node["second_output"].state == np.float32(tt.Controller(PUMP).step(60, 50, inputs=[24]))


def it_takes_over_with_no_bump(boot):
    node = boot()
    node.command("number", "Pump setpoint", 52)
    node.call("take_over")
    node.advance(PUMP.period, SILENT, 50, 24)
    assert node["Pump"].state and node["pump_output"].state == pytest.approx(0.25, abs=0.005)


def it_starts_off_and_goes_off_at_once(boot):
    node, rig = boot(), Rig(OVEN)
    run(node, rig, 5)
    assert oven(node) == ("off", False, 0)
    run(heating(node), rig, 5)
    assert oven(node) == ("running", False, 1)
    assert node["Oven"].action == ClimateAction.HEATING
    assert node["Oven"].current_temperature == pytest.approx(rig.truth[0], abs=1)
    assert (node["Oven command"].state, node["pump_output"].state) == (100, 0)
    node.command("climate", "Oven", mode=ClimateMode.OFF)
    node.advance(0.001)
    assert (node["oven_output"].state, node["Oven"].action) == (0, ClimateAction.OFF)


def it_holds_on_irregular_readings(boot):
    """Three in four are missing, and one in twenty is not a number."""
    node, random = heating(boot()), np.random.default_rng(0)

    def heard(reading):
        return random.choice([SILENT, np.nan, reading], p=[0.75, 0.05, 0.2])

    truth = run(node, Rig(OVEN), 600, heard)
    assert truth.max() < 153 and np.abs(truth[-400:] - 150).max() < 2
    assert node["Oven status"].state == "running"


def it_is_safe_while_the_sensor_is_silent(boot):
    node, rig = heating(boot(), 240), Rig(OVEN)
    run(node, rig, 5, lambda _: SILENT)
    assert oven(node) == ("no reading", True, 0)
    for outage in range(4):
        run(node, rig, 20)
        assert oven(node) == ("running", False, 1)
        run(node, rig, 29, lambda _, outage=outage: np.nan if outage else SILENT)
        assert oven(node) == ("no reading", True, 0)
        assert np.isnan(node["Oven"].current_temperature)
        run(node, rig, 90, lambda _: SILENT)
    run(node, rig, 5)
    assert oven(node) == ("sensor out of range", True, 0)


def a_fault_shows_and_outlasts_a_reboot(boot):
    node, rig = heating(boot()), Rig(OVEN)
    cold = rig.truth[0]
    assert run(node, rig, 600, lambda _: cold).max() < 171
    latched = oven(node)
    assert latched in {("sensor frozen", True, 0), ("no response", True, 0)}
    node.close(power_cut=True)

    node, rig = boot(), Rig(OVEN)
    run(node, rig, 5)
    assert (oven(node), node["Oven"].target_temperature) == (latched, 150)
    node.command("button", "Oven clear fault")
    run(node, rig, 5)
    assert oven(node) == ("running", False, 1)


def a_relay_keeps_its_shortest_times(boot):
    """Even when a reading comes just after the last has gone stale."""
    node, rig, levels = boot(), Rig(KILN), []
    node.command("climate", "Kiln", mode=ClimateMode.HEAT, target_temperature=150)
    for tick in range(1600):
        node.advance(TICK, SILENT, SILENT, SILENT, SILENT if 30 < tick < 89 else rig.read()[0])
        levels.append(node["kiln_output"].state)
        rig.apply([100 * levels[-1]])
        assert (node["Kiln status"].state == "no reading") == (86 <= tick < 89)
    runs = [(on, TICK * len(list(ticks))) for on, ticks in groupby(levels)][1:-1]
    assert set(levels) == {0, 1} and len(runs) > 10
    assert all(seconds >= (5 if on else 10) for on, seconds in runs)
    assert rig.truth[0] == pytest.approx(150, abs=4)


def a_profile_runs_and_a_power_cut_leaves_it_off(boot):
    node, rig, host = boot(), Rig(KILN), tt.Controller(KILN)

    def fire(action, seconds):
        node.command("button", f"Kiln {action}")
        getattr(host, action)()
        for _ in range(round(seconds / TICK)):
            reading = float(np.float32(rig.read()[0]))
            node.advance(TICK, SILENT, SILENT, SILENT, reading)
            rig.apply([command := host.follow(reading)])
            assert node["kiln_output"].state == round(command / 100)
        assert node["Kiln profile"].state == host.progress.state
        return node["Kiln profile"].state, node["Kiln"].mode

    node.advance(TICK, SILENT, SILENT, SILENT, 25)
    assert fire("start", 100) == ("running", ClimateMode.HEAT)
    assert fire("pause", 20) == ("paused", ClimateMode.HEAT)
    assert node["Kiln profile setpoint"].state == pytest.approx(62.5, abs=0.01)
    assert node["Kiln progress"].state == pytest.approx(38.4)
    assert fire("start", 159) == ("running", ClimateMode.HEAT)
    assert rig.truth[0] == pytest.approx(100, abs=5)
    assert fire("start", 5) == ("done", ClimateMode.OFF)
    assert fire("start", 30) == ("running", ClimateMode.HEAT)
    assert fire("abort", 5) == ("stopped", ClimateMode.OFF)
    node.command("climate", "Kiln", target_temperature=200)
    fire("start", 5)
    node.close()

    for _ in range(2):
        node = boot()
        node.advance(TICK, SILENT, SILENT, SILENT, 25)
        assert (node["Kiln"].mode, node["Kiln profile"].state) == (ClimateMode.OFF, "idle")
        node.close()
    node = boot()
    node.command("climate", "Kiln", mode=ClimateMode.HEAT)
    node.advance(TICK)
    node.close()
    assert boot()["Kiln"].mode == ClimateMode.HEAT


def a_history_becomes_a_thermostat(boot):
    """The test plays Home Assistant, which sends only changes and switches the plug when asked."""
    node, bath, calls, asked = boot(), Bath(), [], []
    node.client.subscribe_service_calls(calls.append)
    node.client.subscribe_home_assistant_states(lambda *what: asked.append(what))
    node.advance(1)
    node.client.send_home_assistant_state("sensor.bath_temperature", "unit_of_measurement", "°F")
    node.command("climate", "Trimtab", mode=ClimateMode.HEAT, target_temperature=50)
    sent, water = None, []
    for time in range(0, 6000, 2):
        state = bath.run(2, bool(calls) and calls[-1].service == "switch.turn_on")
        state = "unavailable" if time > 5600 else state
        if state != sent:
            node.client.send_home_assistant_state("sensor.bath_temperature", "", sent := state)
        node.advance(2)
        water.append(bath.water)
    assert {entity for entity, _ in asked} == {"sensor.bath_temperature"}
    assert {call.data["entity_id"] for call in calls} == {"switch.bath_plug"}
    assert max(water) < 124 and np.abs(np.array(water[1800:2800]) - 122).max() < 1
    assert (node["Trimtab status"].state, calls[-1].service) == ("no reading", "switch.turn_off")


def esphome(folder, *arguments):
    need_tools("esphome")
    done = subprocess.run(["esphome", *arguments], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


BOARD = """esp32: {board: esp32dev}
wifi: {ssid: home, password: something}
ota: {platform: esphome}"""


@pytest.mark.slow
def test_the_guides_esp32_is_configured_unless_its_sensor_is_too_slow(tmp_path):
    need_tools("esphome")
    guides.follow(GUIDE.name, tmp_path)
    path = tmp_path / "config/oven.yaml"
    text = path.read_text(encoding="utf-8").replace("\nhost:", f"\n{BOARD}")
    templates = text[text.index("\nsensor:") + 1 : text.index("\nclimate:")]
    text = text.replace(templates, *guides.blocks(GUIDE, "yaml"))
    path.write_text(text.replace("update_interval: 1s", ""), encoding="utf-8")
    code, said = esphome(tmp_path, "config", path)
    assert code and "read every 60 s" in said
    path.write_text(text, encoding="utf-8")
    code, said = esphome(tmp_path, "config", path)
    assert code == 0, said


@pytest.mark.parametrize(("crossover", "cycle"), [(0.1, 30), (0.0011, 273), (0.0002, 900)])
def test_a_slow_rig_switches_its_smart_plug_seldom(crossover, cycle):
    loop = OVEN.replace(pid={"crossover": crossover}, actuator={"entity": "switch.plug"})
    assert f"cycle: {cycle}s" in export.sources(loop, "esphome")["trimtab.yaml"]


def test_users_text_stays_text():
    texts = export.sources(PUMP, "esphome", "pump")
    assert not any(mark in texts["pump.yaml"] for mark in ("${", "<%", "\\", "\n#error"))
    values = ast.parse(texts["components/trimtab_pump/loop.py"]).body[-1].value
    assert ast.literal_eval(values) == (TEXT,)
    with pytest.raises(tt.Error, match="entity"):
        PUMP.replace(sensor={"entity": "sensor.x\nhost:"})


@pytest.mark.parametrize(
    ("changes", "scale"),
    [
        ({"actuator": {"range": (0, 60), "unit": "%"}}, 100),
        ({"actuator": {"range": (0, 200), "unit": "", "full_scale": 255}}, 255),
        ({"actuator": {"range": (0, 12), "unit": "V"}}, 12),
    ],
)
def test_a_log_at_part_power_does_not_scale_the_output_up(changes, scale):
    assert export.esphome.full_scale(OVEN.replace(**changes)) == scale


@pytest.mark.parametrize(
    ("actuator", "outlet", "scales"),
    [
        ({"range": (-40, 100)}, None, (0, 100, -40)),
        ({"range": (-60, 60)}, None, (0, 100, -100)),
        ({"range": (-40, 100)}, {"pwm": "D9", "direction": "D8"}, (0, 100, -100)),
        ({"range": (0, 80), "safe": 30}, {"pwm": "D9", "cooler": "D10"}, (30, 80, 0)),
        ({"range": (20, 80), "safe": 20, "relay": {"cycle": 10}}, None, (20, 80)),
        ({"range": (20, 80), "safe": 80, "relay": {"cycle": 10}}, None, (20, 80)),
        ({"range": (0, 80), "safe": 30, "relay": {"cycle": 10}}, None, (30, 80, 0)),
    ],
)
def test_outputs_are_off_and_fully_on_where_a_boards_are(actuator, outlet, scales):
    wires = {"sensor": {"analog": "A0", "scale": (0, 500)}, "actuator": outlet} if outlet else {}
    texts = export.sources(OVEN.replace(actuator=actuator | {"unit": "%"}, board=wires), "esphome")
    found = re.findall(
        r"(?:ZERO =|full_scale:) (\S+)", texts["components/trimtab/loop.py"] + texts["trimtab.yaml"]
    )
    assert tuple(map(float, found)) == scales


@pytest.mark.parametrize(("values", "message"), [(ASSIST, "period under"), (POLICY, "with a PID")])
def test_a_loop_that_esphome_cannot_run_is_refused(values, message):
    with pytest.raises(tt.Error, match=message):
        export.sources(from_dict(values), "esphome")
