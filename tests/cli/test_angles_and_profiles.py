"""An angle that wraps and a profile, from the command line."""

import json
from pathlib import Path

import numpy as np
import pytest

import trimtab as tt
from firmware_support import usable
from trimtab.hw import emulators
from trimtab.loop.template import loop_text
from trimtab.plants.examples import example
from trimtab.sim.rig import Rig


class Turret:
    angle, speed = 350.0, 0.0

    def step(self, command):
        self.speed += (600 * command - self.speed) / 8
        self.angle += self.speed / 100
        return round(self.angle, 1) % 360


def test_a_log_that_wraps_gives_a_loop_that_goes_the_short_way(cli):
    commands = np.repeat([0, 0.5, 1, 0.2, -0.6, 0, 0.8, -1, -0.3, 0.4, 1, 0], 60)
    turret = Turret()
    angles = [350.0, *map(turret.step, commands[:-1])]
    table = np.column_stack([np.arange(len(angles)) / 100, commands, angles])
    np.savetxt("log.csv", table, "%.2f", ",", header="time,u,angle", comments="")
    fit = "fit", "log.csv", "--input", "u", "--output", "angle"
    assert "Add --wraps 0 360." in " ".join(cli(*fit).err.split())
    assert cli(*fit, "--wraps", "0", "360").code == 0

    controller, turret, reading, path = tt.Controller(tt.load("log.toml")), Turret(), 350.0, []
    for _ in range(100):
        reading = turret.step(controller.step(10.0, reading))
        path.append(turret.angle)
    assert 350 <= min(path) < max(path) < 371
    assert path[40:] == pytest.approx([370] * 60, abs=0.3)

    job = {"kind": "job", "setpoints": [350, 10, 200, 340], "band": 1, "learn": 0}
    run = tt.simulate(tt.load("log.toml").replace(scenario=job))
    assert run.metrics.peak_error <= 180
    assert run.metrics.settling_time < 0.5
    assert run.metrics.worst_overshoot < 0.05


def test_the_drop_from_one_run_to_the_next_is_no_wrap(cli):
    time = np.arange(300)
    oven = 20 - 340 * np.expm1(-np.maximum(time - 23, 0) / 50)
    run = np.c_[time, 80 * (time >= 20), oven + np.random.default_rng(0).normal(0, 0.2, 300)]
    np.savetxt("log.csv", np.r_[run, run], "%.2f", ",", header="time,u,temp", comments="")
    assert cli("fit", "log.csv", "--input", "u", "--output", "temp").code == 0


def test_a_board_runs_its_profile_from_the_command_line(cli):
    usable("uno")
    pins = {"sensor": {"analog": "A0", "scale": [0, 300]}, "actuator": {"pwm": "D9"}}
    profile = {"start": 22, "steps": [{"to": 40, "time": 15}, {"hold": 15}]}
    Path("a.toml").write_text(
        loop_text(example("hotend").replace(board=pins, profile=profile)), encoding="utf-8"
    )
    expected = tt.simulate("a.toml").output[250]
    with emulators.launch("emu:uno", tt.load("a.toml"), plant=Rig, speed=0) as board:

        def device(*words):
            return cli("device", *words, "--port", board.url)

        assert "nothing to pause" in device("pause").err
        assert "running at 0:00 of 0:30" in device("start", "--detach").out
        board.advance(25)
        assert board.rig_state()["signals"][0] == pytest.approx(expected, abs=0.3)
        assert "paused at 0:25" in device("pause").out
        assert "Abort it first" in device("arm", "--loop", "a.toml", "--setpoint", "50").err
        assert device("start").code == 0
        board.advance(6)
        status = json.loads(device("status", "--json").out)
    assert (status["state"], status["profile"], status["overruns"]) == ("disarmed", "done", 0)
