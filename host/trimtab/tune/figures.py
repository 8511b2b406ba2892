"""What each contender achieved on each part of a scenario, on the first run and later."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, geometric_mean
from typing import Any

from trimtab.sim.closed_loop import Trial
from trimtab.sim.limit import quickest
from trimtab.sim.metrics import band_of, response
from trimtab.sim.rig import Rig
from trimtab.sim.script import Tracking, sensor_noise

FIRST, LATER = "first", "later"
START, STEPS, OVERSHOOT, HOLD, ERROR = "start", "steps", "overshoot", "hold", "error"


def time_unit(seconds: float) -> tuple[float, str]:
    """The seconds in the unit that suits, and its name."""
    return (1.0, "s") if seconds < 60 else (60.0, "min") if seconds < 7200 else (3600.0, "h")


def duration(seconds: float) -> str:
    size, name = time_unit(seconds)
    return f"{seconds / size:.3g} {name}"


@dataclass(frozen=True)
class Figure:
    """One row of the comparison. Less is better."""

    when: str  # FIRST or LATER
    part: str
    label: str
    unit: str
    values: dict[str, float]  # by contender; times are in seconds
    # The same as the verdict weighs it, free of jumps and of what noise hides. Empty: not judged.
    judged: dict[str, float] = field(default_factory=dict)
    unsettled: frozenset[str] = field(default_factory=frozenset)  # whose time is only a lower bound

    def ratio(self, name: str, to: str = "pid") -> float:
        ours, theirs = self.judged[name], self.judged[to]
        return 1.0 if ours == theirs else ours / theirs if theirs else math.inf

    def doubting(self, other: "Figure") -> "Figure":
        """Each contender is judged by the worse of its two shares of your PID's figure."""
        worst = {name: max(self.ratio(name), other.ratio(name)) for name in self.judged}
        return replace(self, judged=worst)

    def shown(self, name: str) -> str:
        value = self.values.get(name, math.nan)
        if math.isnan(value):
            return ""
        if self.part in (START, STEPS):
            return "over " * (name in self.unsettled) + duration(value)
        return f"{value:.3g} {self.unit}".rstrip()

    def as_json(self) -> dict[str, Any]:
        shares = {"shares": {name: self.ratio(name) for name in self.judged}} if self.judged else {}
        return {"when": self.when, "part": self.part, "unit": self.unit, **self.values} | shares


def score(judged: Sequence[Figure], name: str) -> float:
    """A contender's times and errors over your PID's, as a geometric mean."""
    return geometric_mean([max(one.ratio(name), 1e-12) for one in judged])


def stretches(script: Tracking) -> dict[str, range]:
    """The moves of the first run, and the scored ones that come after it."""
    count = len(script.starts) - 1
    first = min(script.first_run, count)
    return {FIRST: range(first), LATER: range(max(first, script.learn), count)}


def figures(traces: Mapping[str, Trial], with_limit: bool = True) -> list[Figure]:
    script = traces["net"].script
    assert isinstance(script, Tracking)
    found: list[Figure] = []
    for when, stretch in stretches(script).items():
        moves = [move for move in stretch if script.starts[move + 1] <= traces["net"].ticks]
        limited = with_limit and when == FIRST
        if script.kind == "job":
            starts = [move for move in moves if script.starts_afresh(move)]
            holds = [move for move in moves if script.is_loaded(move)]
            steps = sorted({*moves} - {*starts, *holds})
            found += _settling(traces, script, when, START, starts, limited)
            found += _settling(traces, script, when, STEPS, steps, limited)
            found += _error(traces, when, HOLD, holds)
        else:
            found += _settling(
                traces, script, when, STEPS, moves * (script.kind == "steps"), limited
            )
            found += _error(traces, when, ERROR, moves)
    return found


def _settling(
    traces: Mapping[str, Trial],
    script: Tracking,
    when: str,
    part: str,
    moves: list[int],
    limited: bool,
) -> list[Figure]:
    net, unit = traces["net"], script.loop.signals[0].unit
    moves = [move for move in moves if response(net, move)]
    if not moves:
        return []
    times, astray, overshoots, unsettled = {}, {}, {}, set()
    for name, trace in traces.items():
        met = [one for move in moves if (one := response(trace, move))]
        if len(met) < len(moves):  # its plant blew up
            times[name] = astray[name] = overshoots[name] = math.inf
            continue
        times[name] = fmean(one.settling for one in met)
        astray[name] = fmean(one.astray for one in met) + script.loop.period
        overshoots[name] = max(one.overshoot for one in met)
        unsettled |= {name for one in met if not one.settled}
    if limited:
        times["limit"] = fmean(limit(net, script, move) for move in moves)
    band = f"± {script.band:g} {unit}".rstrip() if script.band else "2%"
    if part == START:
        label = f"From rest to {script.step(moves[0])[1]:g} {band}"
    else:
        label = f"A step, to within {band.removeprefix('± ')}"
    return [
        Figure(when, part, label, "s", times, astray, frozenset(unsettled)),
        Figure(when, f"{part} {OVERSHOOT}", "  its overshoot", unit, overshoots),
    ]


def limit(trace: Trial, script: Tracking, move: int) -> float:
    """The least time for a move of the first run, from where `trace` had left the plant."""
    ticks = int(script.starts[move + 1] - script.starts[move])
    goal, band = script.step(move)[1], band_of(script, move)
    return quickest(Rig(trace.loop), trace.states[move], goal, band, ticks)


def _error(traces: Mapping[str, Trial], when: str, part: str, moves: list[int]) -> list[Figure]:
    if not moves:
        return []
    loop = traces["net"].loop
    errors = {
        name: math.sqrt(trace.squares[moves].sum() / traces["net"].move_ticks[moves].sum())
        for name, trace in traces.items()
    }
    loaded = bool(loop.scenario.drives)
    label = "RMS error" if part == ERROR else f"Holding{' under load' * loaded}, RMS error"
    judged = {name: math.hypot(error, sensor_noise(loop)) for name, error in errors.items()}
    # With no load, a hold shows little but the sensor's noise.
    return [
        Figure(
            when,
            part,
            label,
            loop.signals[0].unit,
            errors,
            judged if part == ERROR or loaded else {},
        )
    ]
