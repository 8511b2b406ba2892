"""A group on a board: its link, its store, its pins and the commands that talk to it."""

import csv
import json
import math
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from trimtab._native import ffi

import trimtab as tt
from firmware_support import usable
from hw.link.kit import Memory
from support import need_tools
from trimtab.cli.build import _left_out
from trimtab.cli.prompt import obey
from trimtab.cli.screen import plots, status_line
from trimtab.hw import boards, emulators
from trimtab.hw.build import image, wiring
from trimtab.hw.device import Device, open_device
from trimtab.hw.emulators.virtual import VirtualPort
from trimtab.hw.link.requests import Link
from trimtab.hw.matching import as_built
from trimtab.loop import edit
from trimtab.plants.group_examples import group_example
from trimtab.sim.rig import Rig
from trimtab.targets import cost
from trimtab.targets.live import Live

ZONES, ARM, SERVO = map(group_example, ("two_zones", "two_link", "servo"))
KNOWN = ZONES.each(model={"about": 70.0, "hold": [40.0, 0.9], "drag": [120.0], "inertia": [900.0]})
COUNT = 3.835e-4


def pinned(group, *tables):
    pairs = zip(group.axes, tables, strict=True)
    return group.with_loops([axis.loop.replace(board=table) for axis, table in pairs])


def heater(analog, **actuator):
    return {"sensor": {"analog": analog, "scale": [0.0, 110.0]}, "actuator": actuator}


def motor(a, b, pwm, direction):
    sensor = {"encoder": [a, b], "per_count": COUNT}
    return {"sensor": sensor, "actuator": {"pwm": pwm, "direction": direction}}


SHAFTS = motor("PA6", "PA7", "PB6", "PA8"), motor("PA1", "PA0", "PB7", "PB5")


class Breakable(Rig):
    broken = False

    def read(self):
        return super().read() * [1, math.nan if self.broken else 1]


def boot(group, memory=None):
    rig = Breakable(group, compiled=False)
    port = VirtualPort(group, rig, memory.storage if memory else ffi.NULL)
    return Device(Link(port)), port, rig


def watch(live, seconds):
    clock = live.device.link.port.clock
    end = clock() + seconds
    while clock() < end:
        live.follow(0.25)


def exercise(board, ticks=300):
    """One axis on a trajectory and one not, with changes, a fault and a restart on the way."""
    group, rig = board.loop, Rig(board.loop, compiled=False)
    first, second = board.axes
    aims = [one.sensor.centre + 0.05 * one.sensor.half for one in group.loops]
    for tick in range(ticks):
        readings = rig.read()
        if tick == 40:
            second.retune(kp=0.8 * second.loop.pid.kp)
            first.learned = first.learned
        if 80 <= tick < 160:
            readings[0] = math.nan
        if tick == 162:
            assert board.fault == f"{group.names[0]}: sensor out of range"
            assert second.fault == "another axis failed"
            board.restart()
            second.restart(second.loop.actuator.centre)
        commands = board.step(aims, readings, rate=[0.0 if tick % 100 > 50 else None, None])
        rig.apply([commands[index] for index in group.driving])
    assert board.mismatches == 0, board.first_mismatch
    assert board.record().replay().mismatches == 0
    assert [axis.learned for axis in board.axes] == [axis.learned for axis in board._twin.axes]


@pytest.mark.parametrize("group", [ARM, SERVO], ids=["arm", "cascade"])
def test_the_virtual_device_agrees_with_the_host_over_a_bad_line(group):
    with tt.connect("virtual", group, faults="damage=0.02") as board:
        exercise(board)
        assert board.stats()["retries"] > 0


def test_six_axes_with_all_their_inputs_fit_a_frame():
    inputs = [{"name": f"x{n}", "range": [0.0, 1.0]} for n in range(8)]
    loop = ZONES.axes[0].loop.replace(inputs=inputs)
    six = ZONES.replace(axes=[{"name": f"zone {n}", "loop": loop} for n in range(6)], plant=None)
    draw = np.random.default_rng(0)
    with tt.connect("virtual", six) as board:
        for _ in range(20):
            numbers = draw.uniform(60, 80, (2, 6)).tolist()
            board.step(*numbers, rate=[0.01] * 6, inputs=draw.random((6, 8)).tolist())
        assert board.mismatches == 0

    class Steady:
        read, apply = lambda self: [*range(61, 67), *[0.75] * 48], lambda self, commands: None

    live = Live(Device(Link(VirtualPort(six, Steady()))), six, span=10)
    watch(live, 2)
    assert live.axes[5].window.measurement[-1] == pytest.approx(66)
    assert live.axes[5].window.inputs[-1] == pytest.approx([0.75] * 8, abs=1e-4)


def test_a_mismatch_names_its_axis():
    with tt.connect("virtual", ARM) as board:
        tuning = board.device.axes[1].tuning()
        tuning.high[0] = 100
        board.device.axes[1].tune(tuning)
        board.step([0.0, 0.5], [0.0, 0.0])
        assert (board.mismatches, board.first_mismatch.field) == (1, "elbow.command")


def test_a_fault_on_one_axis_makes_every_pin_safe_on_that_tick():
    device, port, rig = boot(ZONES)
    live = Live(device, ZONES, span=100)
    for line in ("left 80", "right 78", "arm"):
        obey(live, line)
    watch(live, 5)
    assert min(port.pins()[1]) > 0
    rig.broken = True
    while not live.status.fault:
        assert port.pins()[1][0] > 0
        live.follow(0.1)
    assert port.pins()[1] == [0, 0]
    assert "FAULT: right: sensor out of range" in status_line(live)
    assert live.axes[0].status.fault == "another axis failed"
    live.disarm()
    with pytest.raises(tt.Error, match="it has a fault"):
        live.arm()
    rig.broken = False
    for line in ("clear", "arm"):
        obey(live, line)
    watch(live, 2)
    assert min(port.pins()[1]) > 0 and not live.status.fault


def test_each_axis_is_driven_by_hand_until_any_reading_fails():
    device, port, rig = boot(ZONES)
    live = Live(device, ZONES, span=100)
    watch(live, 1)
    live.axes[1].drive(30)
    watch(live, 1)
    assert port.pins() == (True, pytest.approx([0, 30], abs=0.01))
    device.drive([0, -32767])
    watch(live, 1)
    assert port.pins()[1] == pytest.approx([50, 0])
    with pytest.raises(tt.Error, match="takes 2 commands"):
        device.drive(0)
    rig.broken = True
    watch(live, 1)
    assert (port.pins(), live.status.stop) == ((False, [0, 0]), "bounds")


def test_a_cascade_runs_by_itself():
    device, _, _ = boot(SERVO)
    live = Live(device, SERVO, span=1)
    for line in ("position 0.05", "arm"):
        obey(live, line)
    watch(live, 1)
    position, speed = (axis.window for axis in live.axes)
    assert position.measurement[-1] == pytest.approx(0.05, abs=0.005)
    assert speed.setpoint == pytest.approx(position.command, abs=1e-3)
    assert "speed" in plots(live, 80, 24)
    for line, message in ("speed 1", "position gives speed its setpoint"), ("1", "name of an axis"):
        with pytest.raises(tt.Error, match=message):
            obey(live, line)
    with pytest.raises(tt.Error, match="Drive speed in its place"):
        live.axes[0].drive(1)


def test_one_save_keeps_every_axis_and_no_other_loop_takes_it():
    group = ZONES.with_loops(
        [axis.loop.replace(net={"hidden": n}) for axis, n in zip(ZONES.axes, (2, 5), strict=True)]
    )
    device, port, _ = boot(group, memory := Memory("flash", bank=1024))
    live = Live(device, group, span=100)
    for line in ("left 62", "right 66", "right kp 17", "left frozen"):
        obey(live, line)
    learned = [
        axis.words()._replace(net=[n + 7] * len(axis.words().net))
        for n, axis in enumerate(device.axes)
    ]
    for axis, words in zip(device.axes, learned, strict=True):
        axis.keep(words)
    port.reboot()
    again = Live(Device(Link(port)), group, span=100)
    assert [axis.device.words() for axis in again.axes] == learned
    assert [(axis.mode, round(axis.setpoint)) for axis in again.axes] == [
        ("frozen", 62),
        ("learn", 66),
    ]
    assert again.axes[1].gains["kp"] == pytest.approx(17, rel=1e-3)
    lone = VirtualPort(group.axes[0].loop, storage=memory.storage)
    assert Device(Link(lone)).status().memory == "refused"


def test_a_board_refuses_a_file_that_it_was_not_built_from():
    device, left = boot(ZONES)[0], ZONES.axes[0].loop
    stiffer = ZONES.with_loops([left, ZONES.axes[1].loop.replace(pid={"kp": 30.0})])
    for other, message in (
        (left, "built for the axes left, right, and this file is one loop"),
        (ZONES.replace(together=False), "joined in another way"),
        (stiffer, "Axis right: .* its gains"),
    ):
        with pytest.raises(tt.Error, match=message):
            as_built(device, other)
    with pytest.raises(tt.Error, match="built for one loop, and this file lists 2"):
        as_built(Device(Link(VirtualPort(left))), ZONES)


@pytest.mark.slow
def test_an_uno_either_refines_its_models_or_lets_them_see_each_other():
    learning, known = map(boards.find("uno").adapt_axes, (ZONES, KNOWN))
    assert [(len(one.inputs), one.net.refine) for one in learning.loops] == [(0, None)] * 2
    assert [(len(one.inputs), one.net.refine) for one in known.loops] == [(3, False)] * 2
    brief = {"learn": 3, "score": 1}
    for kind in "fixed", "float":
        with tt.connect(kind, known := known.replace(scenario=brief)) as plate:
            before = plate["left"].learned.model
            assert tt.simulate(known, plate).fault is None
            assert plate["left"].learned.model.inertia == pytest.approx(before.inertia)
            assert plate["left"].learned.model.inputs == before.inputs


@pytest.mark.parametrize(
    ("group", "lost", "kept"), [(ZONES, "sees", "refining"), (KNOWN, "refining", "sees")]
)
def test_build_says_what_an_uno_leaves_out(group, lost, kept):
    said = "\n".join(_left_out(boards.find("uno").adapt_axes(group)))
    assert "net of left and right" in said and lost in said and kept not in said


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (heater("A0", pwm="D10"), "right: board.sensor.analog uses A0, and so does .* of left"),
        (heater("A1", pwm="D9"), "right: board.actuator.pwm uses D9, and so does .* of left"),
        (heater("A1", pwm="D10", frequency=2.0), "left runs it at 15625 Hz"),
        ({}, r"Axis right: \[board.actuator\] is missing"),
    ],
)
def test_axes_that_cannot_share_a_board_are_told_why(right, message):
    with pytest.raises(tt.Error, match=message):
        wiring.plan(pinned(ZONES, heater("A0", pwm="D9"), right), boards.find("uno"))


def test_only_a_cascade_has_one_encoder_for_two_sensors():
    board, shaft = boards.find("stm32f4"), motor("PA6", "PA7", "PB6", "PA8")
    with pytest.raises(tt.Error, match=r"encoder uses PA6, and so does .* of shoulder"):
        wiring.plan(pinned(ARM, shaft, motor("PA6", "PA7", "PB7", "PB5")), board)
    speed = shaft | {"sensor": shaft["sensor"] | {"measures": "speed"}}
    assert wiring.plan(pinned(SERVO, {"sensor": shaft["sensor"]}, speed), board)[0].output is None
    with pytest.raises(tt.Error, match=r"is the setpoint of speed\. Remove"):
        wiring.plan(pinned(SERVO, shaft, speed), board)


def test_monitor_and_device_take_a_group(cli, monkeypatch):
    assert cli("new", "two_zones", "-o", "zones.toml").code == 0
    line = [
        "monitor",
        "zones.toml",
        "--port",
        "virtual",
        "--arm",
        "--seconds",
        "3",
        "--json",
        "-o",
        "log.csv",
    ]
    assert "as in --setpoint left=70" in cli(*line, "--setpoint", "70").err
    axes = json.loads(cli(*line, "--setpoint", "left=70", "--setpoint", "right=61").out)["axes"]
    assert [axis["setpoint"] for axis in axes.values()] == pytest.approx([70, 61])
    *_, last = csv.DictReader(Path("log.csv").read_text("utf-8").splitlines())
    assert float(last["right.setpoint (°C)"]) == pytest.approx(61)

    device = boot(tt.load("zones.toml"))[0]
    monkeypatch.setattr("trimtab.cli.device.attach", lambda port: nullcontext(device))
    arm = ["device", "arm", "-p", "x", "--loop", "zones.toml", "--detach", "--setpoint", "right=75"]
    assert cli(*arm).code == 0
    assert "left 70, right 75" in cli("device", "status", "-p", "x", "--loop", "zones.toml").out
    assert "--axis left or right" in cli("device", "pull", "-p", "x", "-o", "w.json").err
    assert cli("device", "disarm", "-p", "x").code == 0
    assert cli("device", "pull", "-p", "x", "-o", "w.json", "--axis", "right").code == 0
    assert cli("device", "push", "w.json", "-p", "x", "--axis", "right").code == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "group"),
    [("stm32f4", SERVO), ("stm32f4", ARM), ("uno", ZONES), ("uno", KNOWN)],
    ids=["cascade", "arm", "learning", "known"],
)
def test_an_emulated_chip_agrees_with_the_host(name, group):
    usable(name)
    with tt.connect(f"emu:{name}", group) as board:
        exercise(board, 1500)


def run_alone(name, group, aims, seconds):
    """The rig's signals at the end, and the board after a save and a power cut."""
    with emulators.launch(f"emu:{name}", group, plant=Rig, speed=0) as emulator:
        live = Live(Device(Link(emulator.port(name))), group, span=1)
        for axis, aim in zip(live.axes, aims, strict=True):
            axis.set_setpoint(aim)
        live.device.arm(None)
        emulator.advance(seconds)
        state = emulator.rig_state()
        assert state["signals"] == pytest.approx(
            aims, abs=0.005 * group.signals[0].half + 0.1 * (name == "uno")
        )
        live.disarm()
        live.device.save()
        status, learned = live.device.status(), [axis.words() for axis in live.device.axes]
        assert (status.fault, status.overruns) == (None, 0)
        assert emulator.rig_state()["commands"] == [0, 0]
        emulator.power_cycle()
        axes = Device(Link(emulator.port(name))).axes
        assert [axis.words() for axis in axes] == learned
        assert all(axis.has_learned() for axis in axes)


@pytest.mark.slow
def test_an_stm32_drives_two_motors_by_itself():
    run_alone("stm32f4", pinned(ARM, *SHAFTS), [0.3, -0.2], 3)


@pytest.mark.slow
def test_an_uno_drives_two_heaters_by_itself():
    usable("uno")
    pins = ("A0", "D9"), ("A1", "D10")
    zones = (heater(analog, pwm=pin, frequency=20.0) for analog, pin in pins)
    run_alone("uno", pinned(ZONES, *zones), [72, 73], 240)


@pytest.mark.slow
def test_two_axes_at_a_kilohertz_take_under_a_quarter_of_an_stm32():
    built = image.build(pinned(ARM.each(period=0.001), *SHAFTS), boards.find("stm32f4"))
    assert cost.check(built).cycles < built.pace.cycles / 4


@pytest.mark.slow
def test_flashing_carries_over_what_each_axis_learned(cli):
    usable("uno")
    need_tools("avrdude")
    assert cli("new", "two_zones").code == 0
    with emulators.launch("emu:uno", tt.load("two_zones.toml")) as emulator:
        with open_device(emulator.url) as device:
            words = device.axes[1].words()
            device.axes[1].keep(words._replace(model=[1 << 20, *words.model[1:]]))
        edit("left.toml", {"sensor": {"range": [50.0, 90.0]}})
        assert "Axis left:" in cli("monitor", "two_zones.toml", "-p", emulator.url).err
        flashed = cli("flash", "two_zones.toml", "--board", "uno", "--port", emulator.url)
        assert "carried over" in flashed.out, flashed.err
        with open_device(emulator.url) as device:
            assert [axis.words().model[0] for axis in device.axes] == [0, 1 << 20]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stm32f4", "uno"])
def test_axes_with_different_stages_share_one_copy_of_the_code(name):
    usable(name)
    left, right = (axis.loop for axis in KNOWN.axes)
    right = right.replace(
        period=1.0,
        sensor={"ramp": 0.5, "dead_band": 0.05},
        actuator={"relay": {"cycle": 10.0}},
        model={"slow": {"gain": 0.2, "time": 100.0}, "curve": [[0, 0], [50, 40], [100, 100]]},
    )
    with tt.connect(f"emu:{name}", KNOWN.with_loops([left, right])) as board:
        exercise(board, 1000)
