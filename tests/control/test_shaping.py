"""Taking over, the ramp, the dead band, the slew and preview, on rigs unlike the model."""

import math

import numpy as np
import pytest

import trimtab as tt
from hw.link.kit import PLAIN, boot
from law_support import Mass, run, servo, steps
from trimtab.bench.first_runs import REFLOW, Streamed
from trimtab.loop import rows
from trimtab.loop.simulation import ScenarioSettings
from trimtab.plants.examples import example
from trimtab.reference.control import FloatController
from trimtab.sim.closed_loop import Trial, play

WAYS = {"planned": {}, "no model": {"model": None}, "off": {"net": {"mode": "off"}}}


def trial(name, setpoints, rates=None, **changes):
    loop = example(name).replace(scenario=ScenarioSettings(), **changes)
    trace = Trial(loop, tt.Controller(loop))
    assert not play({name: trace}, Streamed(loop, setpoints, rates))
    return trace


def troubled(trace):
    cut = trace.result[:, rows.STATUS].astype(int) >> rows.FLAGS.index("cut back") & 1
    return trace.fault or cut.any()


def settled(command):
    """A rig with a load that the model does not know, at rest under this command."""
    rig = Mass()
    rig.load = 0.6
    rig.y = rig.reading = (command - rig.load) / rig.hold
    return rig


@pytest.mark.parametrize("kind", [tt.Controller, FloatController])
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("error", [0.0, 0.03])
def test_taking_over_has_no_bump(kind, way, error):
    controller, rig = kind(servo(**WAYS[way])), settled(0.8)
    run(controller, Mass(), steps(-0.3, ticks=20))
    controller.restart(command=0.8)
    ran = run(controller, rig, steps(0.4 + error, ticks=400))
    assert ran.command[0] == pytest.approx(0.8, abs=0.01)
    assert np.abs(np.diff(ran.command)).max() < 0.02
    assert ran.y.min() > 0.399
    assert abs(ran.error[-1]) < 0.002


def test_a_far_setpoint_is_met_at_once():
    controller = tt.Controller(servo())
    controller.restart(command=0.8)
    assert controller.step(-0.5, 0.4) == -2


@pytest.mark.parametrize("command", [math.nan, 2.5, "1", [1.0]])
def test_a_bad_manual_command_is_refused(command):
    with pytest.raises(tt.Error, match="from -2 to 2"):
        tt.Controller(servo()).restart(command=command)


def test_a_chip_takes_over_and_its_record_replays():
    with tt.connect("virtual", servo(actuator={"slew": 9.0}, sensor={"ramp": 0.5})) as chip:
        chip.restart(command=0.8)
        ran = run(chip, settled(0.8), steps(0.4, 0.0, ticks=50))
    assert ran.command[0] == pytest.approx(0.8, abs=0.01)
    assert chip.mismatches == chip.record().replay().mismatches == 0


def test_a_board_slews_a_manual_command_and_takes_over_from_it():
    device, port, motor = boot(loop=PLAIN.replace(actuator={"slew": 10.0}))
    device.take_over(-(2**24), 2**24, 5.0)
    device.drive(32767 // 4)  # 1.5 V
    port.wait(2)
    assert np.abs(np.diff(motor.commands)).max() == pytest.approx(0.1, rel=0.01)
    device.set_setpoint(round(motor.speed * 2**23))
    device.arm(None)
    port.wait(1)
    assert device.status().state == "armed"
    assert motor.commands[100:] == pytest.approx([1.5] * len(motor.commands[100:]), abs=0.05)
    device.disarm()
    assert port.pins() == (False, [0.5])


@pytest.mark.parametrize(
    "changes", [{"sensor": {"ramp": 1.0, "dead_band": 1.0}}, {"actuator": {"slew": 5.0}}]
)
@pytest.mark.parametrize("setpoint", [190.0, 170.0])
def test_a_sensor_that_falls_out_is_still_caught(changes, setpoint):
    controller = tt.Controller(example("hotend").replace(**changes))
    block = reading = 190.0
    hottest = block
    controller.restart(command=28.0)
    for tick in range(6000):
        command = controller.step(setpoint if tick > 500 else 190.0, round(reading, 1))
        block += (command - 0.17 * (block - 25)) / 430
        reading += (block - reading) / 20 if tick < 500 else (25 - reading) / 150
        hottest = max(hottest, block)
    assert controller.fault
    assert hottest < 225


@pytest.mark.parametrize("way", WAYS)
def test_a_ramp_is_kept_to_both_ways_with_no_overshoot(way):
    trace = trial("hotend", steps(190, 150, ticks=4000), sensor={"ramp": 0.7}, **WAYS[way])
    y = trace.truth[:, 0]
    assert 0.68 < np.abs(y[50:] - y[:-50]).max() / 5 < 0.8
    assert y.max() < 190.7
    assert y[4000:].min() > 149
    assert y[[3100, -1]] == pytest.approx([190, 150], abs=0.5)
    assert not troubled(trace)


def test_a_ramp_below_a_count_a_tick_adds_up():
    controller = tt.Controller(servo(sensor={"ramp": 1e-5}, net={"mode": "off"}))
    ran = run(controller, Mass(), steps(0.5, ticks=3000))
    assert ran.reference[-1] - ran.reference[999] == pytest.approx(2e-4, rel=0.03)


@pytest.mark.parametrize(
    ("name", "slew", "levels", "ticks", "band"),
    [
        ("hotend", 5.0, (190, 200, 120), 3000, 0.5),
        ("hotend", 1.0, (190, 200, 120), 4000, 0.5),
        ("oven", 1.0, (150, 160, 100), 2000, 1.0),
        ("gearmotor", 40.0, (1.5, 1.3, -1.5), 2000, 0.02),
    ],
)
def test_a_slew_is_planned_for(name, slew, levels, ticks, band):
    trace = trial(name, steps(*levels, ticks=ticks), actuator={"slew": slew})
    commands = np.r_[0, trace.result[:, rows.COMMANDS]]
    assert 0.97 < np.abs(np.diff(commands)).max() / trace.loop.period / slew <= 1
    errors = trace.error.reshape(3, -1) * np.sign(np.diff(np.r_[0, levels]))[:, None]
    assert errors.min() > -band
    assert np.abs(errors[:, -1]).max() < band
    assert not troubled(trace)


@pytest.mark.parametrize(("name", "slew", "level"), [("hotend", 1, 190), ("gearmotor", 40, 1.5)])
def test_a_slew_adds_no_overshoot_to_the_pid_alone(name, slew, level):
    free, slewed = (
        trial(name, steps(level, ticks=7000), net={"mode": "off"}, actuator={"slew": most})
        for most in (None, slew)
    )
    assert slewed.error.min() > free.error.min()
    assert abs(slewed.error[-1]) < level / 200


def test_a_slew_below_a_count_a_tick_adds_up():
    controller = tt.Controller(servo(actuator={"slew": 0.002}, net={"mode": "off"}))
    commands = [controller.step(0.5, 0.0) for _ in range(1000)]
    assert commands[-1] == pytest.approx(0.02, rel=0.02)


def test_going_safe_is_not_slewed_and_coming_back_is():
    controller = tt.Controller(example("hotend").replace(actuator={"slew": 5.0}))
    controller.restart(command=80.0)
    assert controller.step(200, 200) == pytest.approx(80, abs=0.5)
    assert controller.step(200, -200) == 0
    assert 0 <= controller.step(200, 199) <= 0.5


@pytest.mark.parametrize("way", WAYS)
def test_within_the_dead_band_nothing_moves(way):
    setpoints = np.r_[steps(190, ticks=6000), steps(190.2, 189.9, 190.1, ticks=20)]
    loop = example("hotend").replace(sensor={"dead_band": 0.5}, **WAYS[way])
    controller, noise = tt.Controller(loop), np.random.default_rng(0).uniform(-0.25, 0.25, 6060)
    controller.restart(command=30.0)
    commands = [controller.step(r, 190 + n) for r, n in zip(setpoints, noise, strict=True)]
    assert commands == pytest.approx([30.0] * 6060, abs=0.02)


@pytest.mark.parametrize("way", WAYS)
def test_a_wide_dead_band_is_held_and_is_no_fault(way):
    trace = trial("hotend", steps(60, 190, ticks=12000), sensor={"dead_band": 3.0}, **WAYS[way])
    assert np.abs(trace.error.reshape(2, -1)[:, 4000:]).max() < 3.6
    assert not trace.fault
    assert way != "planned" or not troubled(trace)


def test_preview_follows_a_reflow_profile_more_closely():
    times, ahead = np.arange(720) / 2, tt.Controller(example("oven")).preview
    profile = np.interp(times, *REFLOW)
    bare, rated, previewed = (
        trial("oven", profile, span and (np.interp(times + span, *REFLOW) - profile) / span).rms()
        for span in (None, 0.5, ahead)
    )
    assert previewed < 0.96 * rated < 0.96 * bare


@pytest.mark.parametrize(
    ("changes", "cure"),
    [
        ({"sensor": {"ramp": 1e-12}}, "a second"),
        ({"sensor": {"ramp": 0}}, "sensor.ramp"),
        ({"sensor": {"dead_band": 0.3}}, "Keep it within 0.25"),
        ({"actuator": {"slew": 1e-9}}, "longer period"),
        ({"sensor": {"wraps": True}}, "first number of hold"),
        ({"sensor": {"wraps": True, "limits": [-2, 2]}}, "no ends"),
    ],
)
def test_a_bad_setting_names_its_cure(changes, cure):
    with pytest.raises(tt.Error, match=cure):
        tt.Controller(servo(**changes))
