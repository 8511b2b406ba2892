"""`actuator.relay`: the output stage."""

from itertools import groupby

import numpy as np
import pytest

import trimtab as tt
from trimtab.hw.device import Device
from trimtab.hw.emulators.virtual import VirtualPort
from trimtab.hw.link.requests import Link
from trimtab.loop import from_dict, rows
from trimtab.loop.simulation import Event
from trimtab.plants.examples import example
from trimtab.reference.control import FloatController
from trimtab.sim.rig import Rig
from trimtab.tune.pid import tune

RELAY = {"cycle": 30.0, "min_on": 5.0, "min_off": 10.0}


def switched(ends=(0, 100), safe=0, **relay):
    """Its command is the safe one, and 1 more for each degree of error."""
    return from_dict(
        {
            **{"format": 1, "period": 1.0, "sensor": {"range": [-200, 200]}},
            "actuator": {"range": ends, "safe": safe, "relay": RELAY | relay},
            "pid": {"kp": 1.0, "crossover": 0.01},
            **{"net": {"mode": "off"}, "supervisor": {"enabled": False}},
        }
    )


def outputs(loop, errors, kind=tt.Controller):
    controller = kind(loop)
    return np.array([controller.step(error, 0.0) for error in errors])


def spells(values, level):
    """The lengths of the runs at `level`, but for one that the end cuts short."""
    return [
        length
        for value, length in [(v, len([*run])) for v, run in groupby(values)][:-1]
        if value == level
    ]


@pytest.mark.parametrize(
    ("duty", "on", "off"), [(50, 15, 15), (20, 6, 24), (2, 5, 245), (90, 90, 10), (100, 0, 10)]
)
def test_a_steady_command_gives_pulses_of_its_mean(duty, on, off):
    given = outputs(switched(), [duty] * 3000)
    assert set(given) == {0, 100} and given.mean() == pytest.approx(duty, abs=0.35)
    assert np.median(spells(given, 0)) == pytest.approx(off, rel=0.2)
    assert np.median(spells(given, 100) or [0]) == pytest.approx(on, rel=0.2)


def test_the_pulses_are_not_late():
    duty = 40 + 25 * np.sin(np.arange(6000) / 100)
    owed = np.cumsum(duty - outputs(switched(), duty))
    assert abs(np.polyfit(duty, owed, 1)[0]) < 1  # ticks; a fixed clock is some 10 late


@pytest.mark.parametrize(("ends", "safe"), [((0, 100), 0), ((0, 100), 100), ((-40, 100), 0)])
def test_no_command_breaks_the_shortest_times(ends, safe):
    rng = np.random.default_rng(1)
    errors = np.repeat(rng.uniform(-130, 130, 3000), rng.integers(1, 12, 3000))
    given = outputs(switched(ends, safe), errors)
    assert set(given) == {*ends, safe}
    for level in set(given):
        assert min(spells(given, level)) >= (10 if level == 0 else 5)
    starts = np.flatnonzero((given[1:] != given[:-1]) & (given[1:] != safe))
    assert np.diff(starts).min() >= 30
    assert (given[starts] == safe).all()  # so a cooler never follows a heater at once
    assert given.mean() == pytest.approx((errors + safe).clip(*ends).mean(), abs=1.5)


def test_a_command_that_hovers_about_zero_runs_neither_side():
    assert not outputs(switched((-40, 100)), np.resize([3, -3], 2000)).any()


def test_limits_are_on_the_mean():
    given = outputs(switched().replace(actuator={"limits": [0, 60]}), [100] * 3000)
    assert set(given) == {0, 100} and given.mean() == pytest.approx(60, abs=0.5)


@pytest.mark.parametrize("ends", [(0, 100), (-40, 100)])
def test_fixed_point_follows_float(ends):
    errors = np.repeat(np.random.default_rng(2).uniform(-60, 120, 40), 97)
    fixed, exact = (outputs(switched(ends), errors, k) for k in (tt.Controller, FloatController))
    assert np.isclose(fixed, exact, atol=0.01).mean() > 0.97


def test_going_safe_does_not_wait_and_starting_again_does():
    loop = switched().replace(sensor={"limits": [-200, 200]}, supervisor={"enabled": True})
    controller = tt.Controller(loop)
    assert [controller.step(100, 0) for _ in range(11)] == [0] * 10 + [100]
    assert controller.step(100, 201) == 0 and controller.fault
    controller.restart()
    assert [controller.step(100, 0) for _ in range(11)] == [0] * 10 + [100]


def test_taking_over_keeps_a_pulse_going_on_a_chip_too():
    with tt.connect("virtual", switched()) as chip:
        assert [chip.step(90, 0) for _ in range(20)][-1] == 100
        chip.restart(command=90)
        assert (chip.step(90, 0), chip.mismatches) == (100, 0)


def test_a_manual_command_is_switched_too_and_released_at_once():
    loop = example("oven").replace(actuator={"relay": RELAY})
    port = VirtualPort(loop, Rig(loop, compiled=False))
    device = Device(Link(port))
    device.take_over(-(2**26), 2**26, timeout=10)
    seen = []
    while len(seen) < 600 or not seen[-1] or seen[-2]:
        device.drive(-16384)
        port.wait(0.5)
        seen.append(port.pins()[1][0])
    assert set(seen) == {0, 100} and np.mean(seen) == pytest.approx(25, abs=1.5)
    device.disarm()
    assert port.pins() == (False, [0])


def test_the_law_copes_with_the_ripple():
    """The oven's gains were tuned with no relay."""
    smooth = example("oven").replace(scenario={"dwell": 1200})
    plain, run = (tt.simulate(one) for one in (smooth, smooth.replace(actuator={"relay": RELAY})))
    assert set(run.command) == {0, 100} and run.fault is None
    assert np.abs(run.error).mean() < np.abs(plain.error).mean() + 1
    assert np.abs(run.error).mean() < 0.9 * np.abs(run.pid.error).mean()
    assert abs(run.error[-1200:].mean()) < 0.1 and np.ptp(run.error[-1200:]) < 2.5


def fridge(x, u, dt):
    x[0] += dt * (22.0 - 0.4 * u - x[0]) / 3600
    x[1] += dt * (x[0] - x[1]) / 120
    return x[1]


def test_a_compressor_is_tuned_for_its_cycle_and_its_ripple_trips_nothing():
    compressor = {"cycle": 600, "min_on": 120, "min_off": 300}
    loop = switched(**compressor).replace(
        period=5,
        sensor={"range": [0, 20]},
        pid={"kp": -78.0, "ki": -0.12, "crossover": 0.0065},  # these suit a smooth command
        model={"about": 22, "hold": [0, -2.5], "drag": [-9000], "lag": 120},
        plant={"model": f"{__file__}:fridge", "state": [22, 22], "noise": 0.02},
        scenario={"kind": "job", "setpoints": [4, 10, 18], "dwell": 30000},
        net={"mode": "learn"},
        supervisor={"enabled": True},
    )
    hard, tuned = (tt.simulate(one) for one in (loop, loop.replace(pid=tune(loop).pid)))
    assert hard.fault is None and tuned.fault is None
    cut = tuned.result[:, rows.STATUS].astype(int) >> rows.FLAGS.index("cut back") & 1
    assert not cut.reshape(-1, 6000)[:, 1500:].any()  # once it holds
    assert min(spells(tuned.command[:24000], 100)) >= 24
    assert np.abs(tuned.error).mean() < 0.8 * np.abs(hard.error).mean()
    assert abs(tuned.error[-3000:].mean()) < 0.1


def test_a_loose_sensor_still_trips():
    loop = example("hotend").replace(actuator={"relay": {"cycle": 5.0, "min_on": 1.0}})
    controller, rig, hottest = tt.Controller(loop), Rig(loop, compiled=False), 0
    for tick in range(9000):
        rig.suffer([Event(at=0.0, plant={"loose": 1.0})] * (tick > 2000))
        rig.apply([controller.step(200, rig.read()[0])])
        hottest = max(hottest, rig.process.x[1])
        if controller.fault:
            break
    assert tick > 2000 and controller.fault and hottest < 240


@pytest.mark.parametrize(
    ("relay", "message"),
    [
        ({"min_on": 25.0}, "take 35 s together, which a cycle of 30 s cannot hold. Raise cycle"),
        ({"cycle": 2.0, "min_on": 0, "min_off": 0}, "2 periods, .* choose a period from"),
        ({"cycle": 30000.0}, "choose a period from 1.88"),
    ],
)
def test_times_that_cannot_be_kept_are_refused(relay, message):
    with pytest.raises(tt.Error, match=message):
        tt.Controller(switched(**relay))
