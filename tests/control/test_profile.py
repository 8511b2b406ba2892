"""A profile of ramps and soaks: from its file, on the host, and on a board with no host."""

import numpy as np
import pytest

import trimtab as tt
from hw.link.kit import PLAIN, boot
from law_support import PERIOD, Mass, servo
from trimtab.cli.prompt import obey
from trimtab.cli.screen import status_line
from trimtab.hw import boards
from trimtab.hw.matching import loop_as_built
from trimtab.loop import from_dict
from trimtab.loop.template import loop_text
from trimtab.plants.examples import example
from trimtab.targets.live import Live

STEPS = [{"to": 0.5, "time": 1}, {"hold": 0.5}, {"to": -0.3, "rate": 0.8}, {"to": 0}, {"hold": 1}]
PROFILE = {"start": 0.0, "steps": STEPS}
TIMES, LEVELS = (0, 1, 1.5, 2.5, 2.51, 3.5), (0, 0.5, 0.5, -0.3, 0, 0)
REFLOW = [[0, 25], [150, 150], [240, 180], [335, 240], [360, 240]]
ON_BOARD = PLAIN.replace(profile=PROFILE)


def follow(controller, rig, ticks):
    """Columns of the setpoint, the reading and the command."""
    found = []
    for _ in range(ticks):
        found.append([controller.progress.setpoint, rig.reading, controller.follow(rig.reading)])
        rig.apply(found[-1][2])
    return np.transpose(found)


@pytest.mark.parametrize("target", ["fixed", "float", "virtual"])
@pytest.mark.parametrize("changes", [{}, {"model": None}, {"net": {"mode": "off"}}])
def test_it_is_followed_from_start_to_end_and_is_safe_outside(target, changes):
    rig = Mass(0.12, 0.45)
    with tt.connect(target, servo(profile=PROFILE, **changes)) as controller:
        assert not follow(controller, rig, 5)[2].any()
        controller.start()
        setpoint, reading, command = follow(controller, rig, 360)
        assert controller.progress == pytest.approx(("done", 3.5, 3.5, 0))
    assert setpoint == pytest.approx(np.interp(np.arange(360) * PERIOD, TIMES, LEVELS), abs=2e-4)
    assert np.abs(setpoint - reading)[:240].max() < (0.08 if changes else 0.02)
    assert not command[349:].any()
    assert controller.mismatches == controller.record().replay().mismatches == 0


@pytest.mark.parametrize("target", ["fixed", "float", "virtual"])
def test_pausing_aborting_and_holding(target):
    rig, profile = Mass(0.12, 0.45), PROFILE | {"steps": STEPS[:1], "end": "hold"}
    with tt.connect(target, servo(profile=profile)) as controller:
        assert controller.step(0.3, 0.0) > 0  # until it is started, the setpoint is the caller's
        controller.start()
        follow(controller, rig, 40)
        controller.pause()
        follow(controller, rig, 200)
        assert controller.progress == pytest.approx(("paused", 0.4, 1, 0.2), abs=1e-4)
        assert rig.y == pytest.approx(0.2, abs=0.002)
        controller.start()
        follow(controller, rig, 300)
        assert (controller.progress.state, rig.y) == ("holding", pytest.approx(0.5, abs=0.002))
        controller.abort()
        assert controller.step(0.9, 0.5) == 0
        with pytest.raises(tt.Error, match="stopped, so there is nothing to pause"):
            controller.pause()
        controller.restart()
        assert controller.step(0.9, 0.5) > 0
    assert controller.mismatches == 0


@pytest.mark.parametrize("target", ["fixed", "float", "virtual"])
def test_a_setpoint_that_is_no_number_has_its_own_fault_unless_the_profile_leads(target):
    with tt.connect(target, servo(profile=PROFILE, supervisor={"enabled": True})) as controller:
        for reading, fault in (0, "setpoint not a number"), (np.nan, "sensor out of range"):
            assert [controller.step(np.nan, reading) for _ in range(400)][-1] == 0
            assert controller.fault == fault
            controller.restart()
        controller.start()
        rig = Mass()
        for _ in range(100):
            rig.apply(controller.step(np.nan, rig.reading))
        assert controller.fault is None and rig.reading == pytest.approx(0.5, abs=0.05)


def test_a_fault_stops_the_clock_and_a_restart_carries_on():
    controller = tt.Controller(servo(profile=PROFILE, supervisor={"enabled": True}))
    controller.start()
    follow(controller, rig := Mass(), 50)
    assert [controller.follow(np.nan) for _ in range(400)][-1] == 0
    assert controller.fault
    assert (stood := controller.progress.seconds) < 1
    controller.restart()
    follow(controller, rig, 10)
    assert controller.progress[:2] == ("running", pytest.approx(stood + 0.1))


def test_a_firing_of_days_keeps_its_line():
    controller = tt.Controller(servo(profile={"points": [[0, -1], [4e5, 1]]}))
    controller.start()
    controller.control.profile.tick = 29_999_999
    controller.follow(0.5)
    assert controller.progress == pytest.approx(("running", 3e5, 4e5, 0.5), abs=2e-4)


def test_a_run_gives_what_the_controller_does_by_itself_and_beats_the_pid():
    loop = example("oven").replace(profile={"points": REFLOW})
    run = tt.simulate(loop)
    assert run.trace.rms(0, 1) < 5.4
    assert run.ratio < 0.5
    assert not run.fault
    controller = tt.Controller(loop)
    controller.start()
    commands = [controller.follow(reading) for reading in run.measurement[:719]]
    assert np.abs(commands - run.command[:719]).mean() < 0.2


def test_a_board_runs_it_with_no_host_and_then_disarms():
    device, port, motor = boot(loop=ON_BOARD)
    device.start(None)
    port.wait(1.4)
    assert motor.speed == pytest.approx(0.5, abs=0.02)
    assert device.progress(loop=ON_BOARD) == pytest.approx(("running", 1.4, 3.5, 0.5), abs=0.02)
    device.pause()
    port.wait(10)
    assert device.progress()[:2] == pytest.approx(("paused", 1.4), abs=0.03)
    device.start()  # it was running by itself, and still does
    port.wait(2.2)
    assert (device.status().state, str(device.progress())) == ("disarmed", "done at 0:04 of 0:04")
    assert port.pins() == (False, [0.5])


def test_a_board_that_arms_at_boot_starts_it():
    device, port, motor = boot(loop=ON_BOARD, arm_at_boot=True)
    port.wait(1.4)
    assert motor.speed == pytest.approx(0.5, abs=0.02)
    device.abort()
    assert (port.pins()[0], device.progress().state) == (False, "stopped")
    device.arm(None)
    assert device.progress().state == "idle"


def test_a_silent_host_stops_the_profile_that_it_started():
    device, port, _ = boot(loop=ON_BOARD)
    device.start(0.25)
    port.wait(0.5)
    assert (port.pins()[0], device.progress().state) == (False, "stopped")


def test_an_uno_makes_room_for_it_by_leaving_out_the_net():
    loop = boards.find("uno").adapt(ON_BOARD)
    controller = tt.Controller(loop)
    controller.retune(mode="off")
    controller.retune(mode="model")
    with pytest.raises(tt.Error, match="has no net"):
        controller.retune(mode="learn")
    assert loop_as_built(boot(loop=loop)[0].identity, ON_BOARD, "uno").net.mode == "model"


def test_the_monitor_starts_pauses_and_aborts_it():
    device, port, _ = boot(loop=ON_BOARD)
    live = Live(device, ON_BOARD, 5.0)
    for line, state in ("start", "running"), ("pause", "paused"), ("abort", "stopped"):
        obey(live, line)
        live.follow(0.2)
        assert f"profile {state} at 0:00 of 0:04" in status_line(live)
    assert live.window.setpoint.max() == pytest.approx(0.11, abs=0.02)  # where it was paused
    obey(live, "start")
    live.close()
    assert not port.pins()[0]


def test_slow_ramps_soaks_and_jumps_both_ways_trouble_no_supervisor():
    steps = [{"to": 95, "rate": 0.05}, {"hold": 1800}, {"to": 200}, {"hold": 900}]
    steps += [{"to": 120, "rate": 0.05}, {"to": 60}, {"hold": 1800}]
    loop = example("oven").replace(profile={"start": 25, "steps": steps}, scenario={"learn": 0})
    run = tt.simulate(loop)
    assert not run.fault
    assert not run.trace.flag_notes
    assert np.median(np.abs(run.error)) < 0.2
    assert run.output.max() < 203


def test_a_loop_with_none_says_so():
    for thing in tt.Controller(PLAIN), boot()[0]:
        with pytest.raises(tt.Error, match=r"\[profile\]"):
            thing.start()


def loaded(folder, text):
    (folder / "reflow.csv").write_text(text, encoding="utf-8")
    (folder / "oven.toml").write_text(
        loop_text(example("oven").replace(profile={"file": "reflow.csv"})), encoding="utf-8"
    )
    return tt.load(folder / "oven.toml")


def test_a_file_gives_its_points_in_seconds(tmp_path):
    loop = loaded(tmp_path, "time (min);temperature (°C)\n0;25\n2,5;150\n4;180\n")
    assert loop.profile.corners == [(0, 25), (150, 150), (240, 180)]
    assert from_dict(loop.model_dump(exclude_unset=True)).profile == loop.profile


def test_a_file_with_a_row_a_second_is_cut_down_to_its_corners(tmp_path):
    rows = [f"{t},{np.interp(t, *np.transpose(REFLOW)):.1f}" for t in range(361)]
    corners = loaded(tmp_path, "\n".join(["time,temp", *rows, "360,100.0"])).profile.corners
    assert len(corners) < 10
    assert corners[-2:] == [(360, 240), (360, 100)]
    for time, level in REFLOW[:-1]:
        assert np.interp(time, *np.transpose(corners)) == pytest.approx(level, abs=0.5)


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("time,temp (°F)\n0,77\n60,300\n", "Convert the file"),
        ("time,temp\n0,25\n60,x1\n90,100\n120,100\n", "line 3"),
        ("time,temp\n0,25\n60,90\n90,100\n120,1o0\n", "line 5"),
        ("time,temp\nabout 0,25\n60,90\n90,100\n120,100\n", "line 2"),
        ("\n".join(f"{t},{100 + t % 2 * 9}" for t in range(300)), "over 128 corners"),
    ],
)
def test_a_bad_file_names_its_cure(tmp_path, text, cure):
    with pytest.raises(tt.Error, match=cure):
        loaded(tmp_path, text)


@pytest.mark.parametrize(
    ("profile", "cure"),
    [
        ({}, "one of steps, points and file"),
        ({"steps": STEPS}, "needs start"),
        ({"start": 0, "steps": [{"to": 1, "time": 1, "rate": 1}]}, "hold = SECONDS"),
        ({"start": 0, "steps": [{"to": 1}]}, "takes no time"),
        ({"points": [[2, 0], [1, 0]]}, "in order"),
        ({"points": [[0, 0], [1, 2]]}, "goes to 2, outside sensor.range"),
        ({"points": [[0, 0], [1e12, 1]]}, "in seconds"),
        ({"file": "a.csv"}, "trimtab.load"),
    ],
)
def test_a_bad_profile_names_its_cure(profile, cure):
    with pytest.raises(tt.Error, match=cure):
        tt.Controller(servo(profile=profile))
