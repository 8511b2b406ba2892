"""The jobs of the makers' rigs: one log, `fit` with no edits, and the first run on the true rig.

Each job takes the fitted loop and a seed. It gives figures, each for every contender that has one.

The print and the shot have logs of their own, which include the fan and the feed, or the flow. The
reflow profile rises to 240 °C in six minutes, and starts faster than a cold oven can follow. The
gearmotor makes five steps of 0.3 to 2.7 rad, each to within 0.02 rad. A summed error adds up the
size of the error over a cold start and four steps.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from trimtab.bench import jobs
from trimtab.bench.rigs import RECIPES, Schedule, on_true_rig, shuffled
from trimtab.bench.rivals import HotEndMpc, MakersPid, relay_tuned
from trimtab.loop import AssistLoop, planning, rows
from trimtab.loop.rows import Row
from trimtab.loop.simulation import ScenarioSettings
from trimtab.runs.simulate import simulate
from trimtab.sim import baselines
from trimtab.sim.closed_loop import Trial, play, script_for
from trimtab.sim.metrics import Response, response
from trimtab.sim.script import Script, Tracking
from trimtab.tune.figures import limit

OURS, SAME, RELAY, MPC, LIMIT = "trimtab", "Its PID alone", "Relay PID", "MPC", "Limit"
REFLOW = ((0, 150, 240, 335, 360), (25, 150, 180, 240, 240))  # seconds, and °C
MOTOR_STEPS = (1.5, -1.0, -0.7, 2.0, 0.0)
# Where each rig works: its lowest and highest setpoint, and the seconds of a ramp between them.
WORK = {
    "hotend": (170, 220, 100),
    "boiler": (90, 105, 400),
    "oven": (120, 170, 400),
    "gearmotor": (-1.5, 1.5, 1),
}

Figures = dict[str, dict[str, float]]  # {figure: {contender: value}}


class Streamed(Script):
    """Setpoints that are given tick by tick, with their rates or bare."""

    def __init__(self, loop: AssistLoop, setpoints: Row, rates: Row | None) -> None:
        super().__init__(loop, np.array([len(setpoints)]), learn=0)
        self.setpoints, self.rates = setpoints, rates

    def given(self, start: int, stop: int) -> Row:
        given = super().given(start, stop)
        given[:, rows.SETPOINT] = self.setpoints[start:stop]
        if self.rates is not None:
            given[:, rows.TRACK], given[:, rows.RATE] = 1.0, self.rates[start:stop]
        return given


def _contest(
    loop: AssistLoop, seed: int, script: Script | None = None, tuned_at: float | None = None
) -> dict[str, Trial]:
    """With `tuned_at`, a heater's usual controllers take part, and the relay test is there."""
    traces = {OURS: baselines.fixed(loop, seed), SAME: baselines.plain_pid(loop, seed)}
    if tuned_at is not None:
        gains = relay_tuned(loop.replace(scenario=ScenarioSettings()), tuned_at, seed=seed)
        traces[RELAY] = Trial(loop, MakersPid(loop, gains), seed)
        if traces[OURS].rig.process.plant.name == "hotend":
            traces[MPC] = Trial(loop, HotEndMpc(loop), seed)
    if stopped := play(traces, script or script_for(traces[OURS].rig, seed)):
        raise stopped
    return traces


def _asking(name: str, loop: AssistLoop, **scenario: Any) -> AssistLoop:
    """The loop on its true rig, with this scenario and nothing of the one that `fit` wrote."""
    return on_true_rig(name, loop).replace(scenario=ScenarioSettings(**scenario))


def _stepping(
    name: str,
    loop: AssistLoop,
    setpoints: Sequence[float],
    band: float,
    dwell: float,
    runs: int = 1,
) -> AssistLoop:
    moves = runs * (len(setpoints) + 1) - 1  # the last hold is left out
    job = {"setpoints": setpoints, "band": band, "dwell": dwell, "learn": 0, "score": moves}
    return _asking(name, loop, kind="job", **job)


def _met(trace: Trial, move: int) -> Response:
    found = response(trace, move)
    assert found
    return found


def _limit(traces: Mapping[str, Trial], move: int) -> float:
    script = traces[OURS].script
    assert isinstance(script, Tracking)
    return limit(traces[OURS], script, move)


def _times(traces: Mapping[str, Trial], move: int) -> dict[str, float]:
    times = {name: _met(trace, move).settling for name, trace in traces.items()}
    return times | {LIMIT: _limit(traces, move)}


def _errors(traces: Mapping[str, Trial], start: float, stop: float = math.inf) -> dict[str, float]:
    """RMS errors between two times."""
    time = traces[OURS].time
    part = (time >= start) & (time < stop)
    return {name: float(np.sqrt(np.mean(t.error[part] ** 2))) for name, t in traces.items()}


def _over(values: Mapping[str, float], whose: str) -> dict[str, float]:
    return {name: value / values[whose] for name, value in values.items()}


def _summed(traces: Mapping[str, Trial], moves: int) -> dict[str, float]:
    stop = traces[OURS].script.starts[moves]
    return _over({name: float(np.abs(t.error[:stop]).sum()) for name, t in traces.items()}, SAME)


def _heating(traces: Mapping[str, Trial]) -> Figures:
    return {
        "start": _times(traces, 0),
        "overshoot": {name: _met(trace, 0).overshoot for name, trace in traces.items()},
        "summed": _summed(traces, len(traces[OURS].squares)),
    }


def _holding(
    name: str, loop: AssistLoop, seed: int, level: float, end: float, loads: Mapping[str, Schedule]
) -> dict[str, Trial]:
    """A cold start, and then these loads."""
    events = [{"at": at, "plant": {key: value}} for key in loads for at, value in loads[key]]
    loop = _asking(name, loop, events=events)
    return _contest(
        loop, seed, Streamed(loop, np.full(round(end / loop.period), level), None), level
    )


def hotend(loop: AssistLoop, seed: int) -> Figures:
    loop = _stepping("hotend", loop, (190, 200, 210, 180, 230), band=1, dwell=300)
    traces = _contest(loop, seed, tuned_at=200)
    return _heating(traces) | {"step": _times(traces, 2)}


def printing(loop: AssistLoop, seed: int) -> Figures:
    """Ten minutes at 200 °C, from four minutes after power-on."""
    loads = {
        "fan": shuffled((0, 0.5, 1), (20, 90), 240, 839, 100 + seed),
        "feed": shuffled((0, 2, 5), (5, 30), 240, 839, 200 + seed),
    }
    errors = _errors(_holding("hotend, printing", loop, seed, 200.0, 840, loads), 240)
    return {"error": errors, "share": _over(errors, MPC)}


def boiler(loop: AssistLoop, seed: int) -> Figures:
    loop = _stepping("boiler", loop, (95, 100, 93, 110, 105), band=1, dwell=900)
    return _heating(_contest(loop, seed, tuned_at=95))


def shot(loop: AssistLoop, seed: int) -> Figures:
    """Three minutes from the start of a 30 s shot, a quarter of an hour after power-on."""
    traces = _holding(
        "boiler, with shots", loop, seed, 95.0, 1080, {"flow": [(900, 2.0), (930, 0.0)]}
    )
    return {"error": (errors := _errors(traces, 900)), "share": _over(errors, RELAY)}


def oven(loop: AssistLoop, seed: int) -> Figures:
    stepping = _stepping("oven", loop, (150, 180, 120, 220, 170), band=2, dwell=900)
    loop = _asking("oven", loop)
    times = np.arange(round(REFLOW[0][-1] / loop.period)) * loop.period
    ahead = planning.preview(loop)
    profile, after = np.interp(times, *REFLOW), np.interp(times + ahead, *REFLOW)
    bare, rated = (
        Streamed(loop, profile, None),
        Streamed(loop, profile, (after - profile) / ahead),
    )
    return _heating(_contest(stepping, seed, tuned_at=150)) | {
        "streamed": _errors(_contest(loop, seed, bare, tuned_at=150), 0),
        "with rates": _errors(_contest(loop, seed, rated), 0),
    }


def gearmotor(loop: AssistLoop, seed: int) -> Figures:
    """Five steps, on the first run and on the seventh. Then smooth moves against its load."""
    count = len(MOTOR_STEPS)
    traces = _contest(_stepping("gearmotor", loop, MOTOR_STEPS, band=0.02, dwell=1, runs=7), seed)
    limits = [_limit(traces, move) for move in range(count)]

    def over_limit(run: int) -> dict[str, float]:
        return {
            name: fmean(_met(t, run * (count + 1) + i).settling / limits[i] for i in range(count))
            for name, t in traces.items()
        }

    swinging = _asking("gearmotor", loop, range=(-6, 6), move_times=(1.5, 3))  # within its speed
    return {
        "first": over_limit(0),
        "learned": over_limit(6),
        "summed": _summed(traces, count),
        "over model": {OURS: jobs.over_model(swinging, seed)},
    }


def streams(name: str, loop: AssistLoop, seed: int) -> Figures:
    """Bare setpoints that ramp, and that come from a knob with 256 counts."""
    (low, high, seconds), loop = WORK[name], _asking(name, loop)
    ticks = round(seconds / loop.period)
    along = np.arange(8 * ticks) / ticks
    ramps = np.interp(along, range(9), [0, 1, 1, 0, 0, 0.5, 1, 0, 0])
    turns = np.clip(0.4 + np.random.default_rng(seed).normal(0, 0.3, 16).cumsum(), 0, 1)
    hand = np.ones(ticks // 8) / (ticks // 8)
    knob = np.convolve(np.interp(2 * along, range(17), np.r_[0, turns]), hand)[: len(along)]
    found = {}
    for figure, path in {"ramps": ramps, "knob": np.rint(256 * knob) / 256}.items():
        script = Streamed(loop, low + (high - low) * np.r_[np.zeros(3 * ticks), path], None)
        found[figure] = _over(_errors(_contest(loop, seed, script), 3 * seconds), SAME)
    return found


def verdict(name: str, loop: AssistLoop, seed: int) -> Figures:
    """The widest factor between a share that `trimtab run` expects and that on the true rig."""
    expected, true = (
        simulate(one, seed=seed).comparison for one in (loop, on_true_rig(name, loop))
    )
    pairs = zip(expected.judged, true.judged, strict=True)
    factors = [said.ratio("net") / found.ratio("net") for said, found in pairs]
    return {"verdict": {OURS: max(max(factors), 1 / min(factors))}}


JOBS: dict[str, Callable[[AssistLoop, int], Figures]] = dict(
    zip(RECIPES, (hotend, printing, boiler, shot, oven, gearmotor), strict=True)
)


def everything(name: str, loop: AssistLoop, seed: int) -> Figures:
    """All the figures of the loop that was fitted to this log."""
    streamed = streams(name, loop, seed) if name in WORK else {}
    return JOBS[name](loop, seed) | streamed | verdict(name, loop, seed)
