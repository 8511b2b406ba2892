"""Figures of merit for one trace, and how well each signal uses its range."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from trimtab.loop import rows, scaling
from trimtab.loop.control import Input
from trimtab.loop.rows import Row
from trimtab.plants import settings_of
from trimtab.sim.closed_loop import Trial
from trimtab.sim.kernel import RESOLUTION
from trimtab.sim.script import Tracking

SETTLED = 0.02  # of the step
SMALLEST_STEP = 0.2  # of the scenario's range; in smaller ones the band drowns in noise
FEWEST_BITS, LEAST_SHARE, MOST_CLIPPED = 5, 1 / 32, 0.02


@dataclass(frozen=True)
class Metrics:
    """Over the scored moves. A figure that the scenario does not define is NaN."""

    rms_error: float
    peak_error: float = math.nan
    settling_time: float = math.nan  # mean seconds from a new setpoint until it has settled
    overshoot: float = math.nan  # mean, as a share of the step
    worst_overshoot: float = math.nan
    chatter: float = math.nan  # RMS change of the command from one tick to the next


def measure(trace: Trial) -> Metrics:
    scored = slice(max(0, trace.script.scored_from - trace.first), None)
    errors, commands = trace.error[scored], trace.command[scored]
    if len(errors) < 2:
        return Metrics(trace.rms())
    settling, overshoot = np.transpose(step_responses(trace) or [(math.nan, math.nan)])
    return Metrics(
        rms_error=trace.rms(),
        peak_error=float(np.abs(errors).max()),
        settling_time=float(settling.mean()),
        overshoot=float(overshoot.mean()),
        worst_overshoot=float(overshoot.max()),
        chatter=float(np.sqrt(np.mean(np.diff(commands) ** 2))),
    )


class Response(NamedTuple):
    """How the output met one new setpoint."""

    settling: float  # seconds until it was within the band for good; if never, the whole move
    overshoot: float  # in the sensor's units
    settled: bool
    astray: float  # seconds outside the band, with a soft edge, so that a near miss counts little


def band_of(script: Tracking, move: int) -> float:
    before, goal = script.step(move)
    return script.band or SETTLED * abs(goal - before)


def response(trace: Trial, move: int) -> Response | None:
    """None if the move is too small to judge, or its ticks are not all there."""
    script = trace.script
    assert isinstance(script, Tracking)
    start, stop = script.starts[move : move + 2] - trace.first
    before, goal = script.step(move)
    least = 2 * script.band if script.band else SMALLEST_STEP * float(np.ptp(script.bounds))
    if abs(goal - before) < least or start < 0 or stop > len(trace):
        return None
    beyond = (trace.truth[start:stop, 0] - goal) * math.copysign(1, goal - before)
    bands, period = np.abs(beyond) / band_of(script, move), trace.loop.period
    ticks = int(np.flatnonzero(bands > 1).max(initial=-1)) + 1
    astray = float(np.clip(bands - 0.5, 0, 1).sum()) * period
    return Response(ticks * period, max(0.0, float(beyond.max())), ticks < len(beyond), astray)


def step_responses(trace: Trial) -> list[tuple[float, float]]:
    """Settling time, and overshoot as a share of the step, of each large scored move."""
    script, found = trace.script, []
    if not isinstance(script, Tracking) or script.kind not in ("job", "steps", "moves"):
        return []
    for move in range(script.learn, len(script.starts) - 1):
        if one := response(trace, move):
            before, goal = script.step(move)
            found.append((one.settling, one.overshoot / abs(goal - before)))
    return found


def window_ratios(trace: Trial, baseline: Trial, moves: int = 10) -> Row:
    """RMS error over the baseline's, for every run of `moves` moves in a row."""
    done = int(np.count_nonzero(trace.move_ticks))
    window = np.ones(min(moves, done))
    ours, theirs = (np.convolve(t.squares[:done], window, "valid") for t in (trace, baseline))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(np.where(ours == theirs, 1.0, ours / theirs))


@dataclass(frozen=True)
class Usage:
    """How one signal used the range that the chip gives it."""

    name: str
    range: tuple[float, float]
    seen: tuple[float, float]
    clipped: float  # the share of ticks
    bits: float
    if_clipped: str  # the cures
    if_starved: str
    headroom: float = 1.0  # the range over what a well-chosen loop fills

    @property
    def warning(self) -> str | None:
        share = (self.seen[1] - self.seen[0]) / (self.range[1] - self.range[0])
        if self.clipped > MOST_CLIPPED:
            return f"The {self.name} clips on {self.clipped:.0%} of ticks. {self.if_clipped}"
        starved = share * self.headroom < LEAST_SHARE
        if share and (starved or self.bits < FEWEST_BITS):
            cure = self.if_starved if starved else "Its counts are coarse."
            return (
                f"The {self.name} uses {share:.1%} of its range, and {self.bits:.0f} bits. {cure}"
            )
        return None


def _usage(
    name: str,
    values: Row,
    bounds: tuple[float, float],
    count: float,
    clipped: np.ndarray,
    cures: tuple[str, str],
) -> Usage:
    values = values[np.isfinite(values)]
    seen = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    bits = math.log2(1 + (seen[1] - seen[0]) / count)
    return Usage(name, bounds, seen, float(clipped.mean()), bits, *cures)


def usages(trace: Trial) -> list[Usage]:
    """Every signal that enters or leaves the controller, over the ticks kept."""
    loop, found = trace.loop, []
    counts = trace.rig.parts.sensors[:, RESOLUTION]
    for signal, column, count in zip(loop.signals, trace.rig.columns, counts, strict=True):
        values, extra = trace.given[:, column], column >= rows.INPUTS
        name = f"input {signal.name}" if isinstance(signal, Input) else "measurement"
        count = max(count, signal.half / 2 ** (15 if extra else 28))
        clipped = (np.abs(values - signal.centre) > signal.half) & (extra and not signal.is_phase)
        key = "its range" if extra else "sensor.range"
        cures = f"Widen {key}.", f"Narrow {key}."
        found.append(_usage(name, values, signal.range, count, clipped, cures))
    if loop.sensor and not trace.script.shaped:
        motions = ("setpoint's rate", rows.RATE, 1), ("setpoint's acceleration", rows.ACCEL, 2)
        for (name, index, order), top in zip(motions, scaling.motion_scales(loop), strict=True):
            values = trace.given[:, index]
            clipped = np.abs(values) > top
            cures = "Shorten move_time.", "Lengthen move_time."
            usage = _usage(name, values, (-top, top), top / 2**15, clipped, cures)
            found.append(replace(usage, headroom=scaling.HURRY**order))
    for i, actuator in enumerate(loop.commands):
        values, (low, high) = trace.commands[:, i], actuator.bounds
        count = 2 * actuator.half / 2 ** min(16, settings_of(loop).bits)
        clipped = (values <= low + count) | (values >= high - count)
        # A policy is trained to use its limits, and a relay has nothing else.
        clipped &= loop.sensor is not None and not actuator.relay
        if trace.script.shaped:  # flat out is the quickest way to a new setpoint
            starts = trace.script.starts
            done = np.interp(trace.first + np.arange(len(values)), starts, np.arange(len(starts)))
            clipped &= done % 1 > 0.75
        cures = "No controller can help there: ask for less.", "Narrow its range."
        found.append(_usage(actuator.name, values, actuator.range, count, clipped, cures))
    return found
