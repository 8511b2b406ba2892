"""A first log, from a loop that has no gains."""

import math
from pathlib import Path

import numpy as np
import pytest

import trimtab as tt
from trimtab.hw.device import Device
from trimtab.hw.emulators.virtual import VirtualPort
from trimtab.hw.link.requests import Link
from trimtab.loop import read
from trimtab.loop.simulation import Event
from trimtab.loop.starters import starter
from trimtab.plants.examples import example
from trimtab.sim.rig import Rig
from trimtab.targets.experiment import Experiment

HOTEND = starter("hotend", "uno").replace(plant={"noise": 0.05})


class Wired:
    """A rig whose reading may be spoilt from some time on. `peak` is of its first state."""

    def __init__(self, loop, spoil=lambda reading: reading, at=0.0):
        self.rig, self.spoil, self.at = Rig(loop, compiled=False), spoil, at / loop.period
        self.peak = -math.inf

    def read(self):
        return self.spoil(self.rig.read()) if self.rig.ticks >= self.at else self.rig.read()

    def apply(self, commands):
        self.rig.apply(commands)
        self.peak = max(self.peak, self.rig.process.x[0])


def recorded(loop, wired=None, **options):
    port, experiment = VirtualPort(loop, wired or Wired(loop)), Experiment(loop, **options)
    try:
        experiment.run(Device(Link(port)))
    finally:
        assert port.pins() == (False, [loop.actuator.safe])
    return experiment


def without_gains(name, **changes):
    values = example(name).model_dump(exclude_unset=True, exclude={"pid", "model", "move_time"})
    return type(HOTEND).model_validate(values).replace(**changes)


@pytest.mark.parametrize(
    ("loop", "rising", "minutes"),
    [
        (HOTEND, True, 10),
        (HOTEND.replace(plant={"state": [200.0] * 3}), True, 12),
        (HOTEND.replace(period=1.0), True, 12),
        (starter("oven", "uno"), True, 25),
        (without_gains("heater"), True, 60),  # it starts warm, and rests below its range
        (without_gains("cooler"), False, 30),
        (without_gains("tank"), True, 45),  # half open, its valve gives a seventh of the range
    ],
    ids=["hot end", "still hot", "a long period", "oven", "heater", "cooler", "tank"],
)
def test_a_slow_rig_is_taken_through_its_range_and_no_further(loop, rising, minutes):
    experiment = recorded(loop)
    readings, (low, high) = experiment.readings.measurement, loop.sensor.range
    assert (experiment.axes[0].loop.pid.kp > 0) == rising
    assert 0.7 < (readings.max() - low) / (high - low) < 0.97
    assert experiment.elapsed < 60 * minutes


def test_it_keeps_to_the_limits_and_the_time_that_it_is_given():
    experiment = recorded(HOTEND.replace(actuator={"limits": [0, 60]}), seconds=300)
    assert experiment.readings.commands.max() == pytest.approx(60, abs=0.01)
    assert experiment.elapsed == pytest.approx(300, abs=1)


def test_a_motor_that_is_wired_backwards_stays_in_its_range():
    loop = without_gains("arm")
    experiment = recorded(loop, Wired(loop, np.negative), seconds=12)
    assert experiment.axes[0].loop.pid.kp < 0 and 1 < np.ptp(experiment.readings.measurement) < 4


def test_an_angle_is_logged_without_its_wraps():
    angles = recorded(starter("turret", "uno"), seconds=15).readings.measurement
    assert np.ptp(angles) > 20 and np.abs(np.diff(angles)).max() < 0.2


@pytest.mark.parametrize(
    ("spoil", "at", "hottest"),
    [
        (lambda y: 0 * y + 22, 0, 80),
        (lambda y: 22 + (y - 22) / 10, 0, 200),
        (lambda y: 0 * y + 22, 250, 200),
        (lambda y: np.minimum(y, 120), 0, 260),
        (lambda y: y * math.nan, 20, 60),
    ],
    ids=["dead", "loose", "shorts later", "tops out", "breaks"],
)
def test_a_faulty_sensor_stops_it(spoil, at, hottest):
    wired = Wired(HOTEND, spoil, at)
    with pytest.raises(tt.Error, match="sensor"):
        recorded(HOTEND, wired)
    assert wired.peak < hottest


def test_a_sensor_that_falls_out_stops_it():
    wired = Wired(
        HOTEND, lambda y: (wired.rig.suffer([Event(at=0, plant={"loose": 1})]), y)[1], 250
    )
    with pytest.raises(tt.Error, match="sensor"):
        recorded(HOTEND, wired)
    assert wired.peak < 320


def test_nothing_closes_the_loop_without_gains(cli):
    device = Device(Link(VirtualPort(HOTEND, Wired(HOTEND), arm_at_boot=True)))
    assert device.status().state == "disarmed"
    with pytest.raises(tt.Error, match=r"flashed with no \[pid\].* `trimtab record`"):
        device.arm()
    for close in tt.Controller, tt.simulate, lambda loop: tt.connect("virtual", loop):
        with pytest.raises(tt.Error, match=r"no \[pid\], so it cannot be closed"):
            close(HOTEND)
    cli("new", "--board", "uno")
    for words in (
        ("export", "-o", "c"),
        ("export", "--format", "esphome", "-o", "c"),
        ("record", "--closed-loop", "-p", "virtual", "-o", "log.csv"),
    ):
        outcome = cli(*words, "hotend.toml")
        assert outcome.code == 1 and "[pid]" in outcome.err


def test_fit_completes_the_file_and_keeps_the_rest(cli):
    cli("new", "--board", "stm32f4", "-o", "rig.toml")
    path = Path("rig.toml")
    text = path.read_text("utf-8").replace("[board]\n", "[board]  # mine\n")
    text += '[profile]\nfile = "melt.csv"\n'
    Path("melt.csv").write_text("time,level\n0,25\n100,200\n")
    path.write_text(text.replace('"hotend"', '"hotend"\nnoise = 0.05'), "utf-8")
    before = read(path)
    advice = cli("record", path, "-p", "virtual", "-o", "log.csv").out.rpartition("trimtab ")[2]
    assert "--safe" in cli(*advice.split(), "--safe", 5, "--model", "linear").err
    assert cli(*advice.split(), "--model", "linear").code == 0
    after = read(path)
    for key in "period", "sensor", "actuator", "board", "profile":
        assert getattr(after, key) == getattr(before, key)
    assert after.pid and after.model and "[board]  # mine" in path.read_text("utf-8")
    assert "--force" in cli(*advice.split()).err  # now it has gains to lose
