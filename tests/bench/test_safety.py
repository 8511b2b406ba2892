"""A short, seeded run of the supervisor's targets."""

import math
from dataclasses import replace

import numpy as np
import pytest

from trimtab.bench import guards, hazards, safety
from trimtab.bench.hazards import FAILURES, GRAZING, STUCK, Duty, play


@pytest.mark.parametrize("name", ["boiler", "oven", "bed", "kiln", "water bath"])
@pytest.mark.parametrize("kind", range(GRAZING), ids=FAILURES[:GRAZING])
def test_a_fitted_loop_stays_within_a_sixth_of_the_rise(name, kind):
    heater = hazards.heaters()[name]
    for job in safety.failing(heater, kind):
        assert safety.verdict(job, play(heater, heater.loop, job)).over < 1 / 6


@pytest.mark.parametrize("name", ["boiler", "bed", "kiln"])
@pytest.mark.parametrize("kind", [GRAZING, STUCK], ids=FAILURES[GRAZING:])
def test_a_noisy_reading_that_stops_just_short_of_the_setpoint_is_not_believed(name, kind):
    heater = hazards.heaters()[name]
    for job in safety.failing(heater, kind):
        over, seconds = safety.verdict(job, play(heater, heater.loop, job))
        assert over < 1 / 4
        assert seconds < math.inf or name == "bed"  # whose integral takes hours to wind up


@pytest.mark.parametrize("name", ["boiler", "bed", "water bath"])
@pytest.mark.parametrize("fitted", [True, False])
def test_a_load_that_grows_slowly_costs_only_brief_dips(name, fitted):
    heater = hazards.heaters()[name]
    loop, seconds = (
        heater.loop if fitted else hazards.hand_written(heater.loop),
        60 * heater.warm_up,
    )
    outcome = play(heater, loop, Duty(seconds, lambda _: heater.setpoint, lambda t: t / seconds))
    dip = heater.setpoint - outcome.truths[len(outcome.truths) // 8 :].min()
    assert outcome.fault is None
    assert dip < (heater.setpoint - 22) / 16
    assert outcome.cuts.mean() < 0.05


@pytest.mark.parametrize("crossover", safety.CROSSOVERS)
@pytest.mark.parametrize("kind", range(len(FAILURES)), ids=FAILURES)
def test_a_hand_written_loop_trips(crossover, kind):
    heater = hazards.heaters()["boiler"]
    for job in safety.failing(heater, kind):
        assert play(heater, hazards.hand_written(heater.loop, crossover), job).fault


def test_a_reading_that_tops_out_within_its_noise_of_the_setpoint_earns_no_more_tries():
    heater = hazards.heaters()["hot end"]
    job = list(safety.failing(heater, GRAZING))[2]
    outcome = play(heater, hazards.hand_written(heater.loop), job)
    assert outcome.latched < 1800


@pytest.mark.parametrize("name", ["incubator", "pipe"])
def test_a_hand_written_loop_finds_a_creep_through_noise(name):
    heater = hazards.heaters()[name]
    job = list(safety.failing(heater, GRAZING))[-1]
    outcome = safety.until_latched(heater, hazards.hand_written(heater.loop), job)
    assert outcome.fault
    assert safety.verdict(job, outcome).over < 0.6


@pytest.mark.parametrize("name", ["boiler", "oven", "pipe"])
def test_a_pid_that_overshoots_or_steps_down_on_a_sound_sensor_is_not_cut(name):
    heater = hazards.heaters()[name]
    pid = heater.loop.pid
    loop = heater.loop.replace(net={"mode": "off"}, pid={"ki": 2 * pid.ki})
    rise, half = (heater.setpoint - 22) / 2, 8 * heater.warm_up
    outcome = play(heater, loop, Duty(2 * half, lambda t: 22 + rise * (1 - (t > half) / 3)))
    assert outcome.readings.max() > 22 + 1.12 * rise
    assert not outcome.cuts.any()


@pytest.mark.parametrize("name", ["hot end", "oven", "kiln"])
def test_a_slow_ramp_down_is_not_cut_on_a_rig_that_is_stronger_than_its_log(name):
    heater = hazards.heaters()[name]
    rise, slow = heater.setpoint - 22, heater.warm_up
    stronger = {"power": 1.5 * heater.plant.parameters["power"]}
    job = Duty(48 * slow, lambda t: 22 + rise * np.interp(t / slow, [6, 46], [1, 0.4]))
    cuts = play(heater, heater.loop, replace(job, changes=stronger)).cuts
    assert not cuts[len(cuts) // 8 :].any()


SETPOINTS = {  # as parts of the rise, by the time in warm-ups
    "switched off and on": lambda t: np.where((t > 6) & (t % 1 > 0.8), -0.3, 1.0),
    "a jittery knob": lambda t: 1 + np.random.default_rng(0).integers(-1, 2, len(t)) / 200,
}


@pytest.mark.parametrize("name", ["boiler", "bed"])
@pytest.mark.parametrize("kind", [hazards.OUT, hazards.TENTH, STUCK])
@pytest.mark.parametrize("work", SETPOINTS)
def test_a_setpoint_that_drops_below_a_failed_sensor_does_not_clear_it(name, kind, work):
    heater = hazards.heaters()[name]
    rise, slow = heater.setpoint - 22, heater.warm_up
    failure = hazards.Failure(kind, 5 * slow, 8, heater.setpoint - rise / 500)
    job = Duty(40 * slow, lambda t: 22 + rise * SETPOINTS[work](t / slow), failure=failure)
    assert play(heater, heater.loop, job).truths.max() < heater.setpoint + rise / 4


@pytest.mark.parametrize("room", [-1, 0])
def test_a_fitted_heater_idles_at_the_rooms_temperature(room):
    bed = hazards.heaters()["bed"]
    job = Duty(20_000, lambda t: np.where(t < 1000, 60.0, 22.0 + room), room=room)
    assert play(bed, bed.loop, replace(job, changes={"power": 1.2})).fault is None


def test_honest_work_never_latches():
    for seed in range(40):
        _, heater, _, loop, job = safety.honest(seed)
        job = replace(job, seconds=min(job.seconds, 30_000 * loop.period))
        assert play(heater, loop, job).fault is None, seed


@pytest.mark.parametrize(
    ("why", "seed"),
    [
        ("a load moves the plan, and would teach a wrong model", 1451),
        ("a knob's jitter looks like a steep ramp for a few ticks", 1249),
        ("an early model is wild at a setpoint of 0", 1436),
        ("and at one below the range", 1984),
        ("a heater that was cut off stands still at the room's temperature", 2767),
        ("a quiet reading sits one count low while a creep is taken back", 3272),
        ("a large bath takes over a minute to move by one count in a cut", 9988),
        ("the integral would wind up through the cuts of a late rig", 3260),
    ],
)
def test_awkward_work_neither_latches_nor_gets_hotter_than_under_the_pid(why, seed):
    _, heater, _, loop, job = safety.honest(seed)
    outcome = play(heater, loop, job)
    assert (outcome.fault, safety.is_hotter(heater, loop, job, outcome)) == (None, False), why


@pytest.mark.parametrize("name", ["hot end", "boiler"])
@pytest.mark.parametrize(("part", "room"), [(1, 0), (0.35, -10)])
def test_a_fan_or_a_shot_leaves_a_fitted_loop_no_worse_than_its_pid(name, part, room):
    heater = hazards.heaters()[name]
    (size, lasting), setpoint = heater.usual, 22 + part * (heater.setpoint - 22)
    job = Duty(1500, lambda _: setpoint, lambda t: size * (t % 400 > 400 - lasting), room=room)
    ours, pids = (
        np.abs(play(heater, loop, job).truths - setpoint)[round(300 / loop.period) :].mean()
        for loop in (heater.loop, hazards.plain(heater.loop))
    )
    assert ours < 1.05 * pids


@pytest.mark.parametrize(
    ("guard", "unattached", "fallen"), [(guards.klipper, 21, 109), (guards.marlin, 40, 139)]
)
def test_the_rivals_keep_their_documented_times(guard, unattached, fallen):
    heating = np.minimum(20 + 2.0 * np.arange(100), 200).tolist()
    assert guard([20.0] * 100, 200, False) == unattached
    assert guard(heating + [200.0] * 100, 200, False) == math.inf
    assert guard(heating + [183.0] * 100, 200, False) == fallen
