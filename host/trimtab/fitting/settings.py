"""The keys of the loop file that goes with a fitted model."""

import math
import re
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from trimtab.fitting.experiment import Recordings
from trimtab.fitting.model import Model, features
from trimtab.fitting.operating import FULL_SCALES, Operating, Span, tidy
from trimtab.fitting.planning import feeding
from trimtab.fitting.priors import OUTSIDE
from trimtab.loop import FORMAT, AssistLoop, scaling
from trimtab.loop.control import ENTITY
from trimtab.loop.model import ModelSettings
from trimtab.loop.rows import Row
from trimtab.plants.physical import DRAG, INERTIA, STIFFNESS, Physical, reordered

BEYOND = 0.08  # of the log's range, by which setpoints may pass it
UNTRIED = 0.3  # the same, for a heater that was logged at part power
COLD_ROOM = 30.0  # degrees by which a heater's room may be colder than in its log
HOT_ROOM = 45.0  # degrees from which a cooler may have to start


def _given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value}


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(one) for key, one in value.items()}
    if isinstance(value, tuple):
        return [_rounded(one) for one in value]
    return float(f"{value:.6g}") + 0.0 if isinstance(value, float) else value


def on_ticks(model: Physical, period: float, ticks: int | None = None) -> Physical:
    """The model with a dead time of whole ticks. Its lag makes up the difference."""
    if ticks is None:
        ticks = round(model.dead_time / period)
        ticks -= ticks * period - model.dead_time > model.lag + 0.1 * period
    lag = max(model.lag + model.dead_time - ticks * period, 0.0)
    return model.replace(dead_time=ticks * period, lag=lag if lag > 0.02 * period else 0.0)


def _smoothed(model: Physical) -> Physical:
    """With its ripple as a part of the hold, if a cubic serves. If not, the net has to learn it."""
    if not (ripple := model.ripple):
        return model
    x = np.linspace(-1, 1, 41) * model.reach / OUTSIDE
    load = ripple.sine * np.sin(ripple.wave * x) + ripple.cosine * np.cos(ripple.wave * x)
    cubic = polynomial.polyfit(x, load, 3)
    if np.std(load - polynomial.polyval(x, cubic)) > np.std(load) / 2:
        return model
    return model.replace(hold=polynomial.polyadd(model.hold, cubic).tolist())


def _merged(model: Physical, move: float) -> Physical:
    """With one slow mass, as a chip has, which draws what two do in a move of `move` seconds."""
    if not model.far:
        return model
    gains, times = np.transpose([(mass.gain, mass.time) for mass in model.masses])
    felt = 1 / (1 / times + 1 / move)  # a mass adds gain * felt to the drag
    first, second = gains @ felt, gains @ felt**2
    slow = {"gain": first * first / second, "time": 1 / (first / second - 1 / move)}
    return model.replace(slow=slow, far=None)


def _ordered(model: Physical) -> Physical:
    """Three plain poles act alike in any order, but a slow sensor would hide a quick, hot rig."""
    if set(features(model)) - {"an actuator curve"}:
        return model
    p, sign = model.coefficients, model.sign
    if not (swapped := reordered(p[INERTIA], p[DRAG], p[STIFFNESS], model.lag)):
        return model
    return model.replace(inertia=[sign * swapped[0]], drag=[sign * swapped[1]], lag=swapped[2])


def model_table(
    loop: AssistLoop, model: Physical, inputs: dict[str, float], noise: float
) -> dict[str, Any]:
    """The `[model]` for this loop's delay and PID."""
    model = on_ticks(_ordered(model), loop.period, loop.delay_ticks - 1)
    kept = _smoothed(_merged(model, 4 * loop.period / scaling.crossover(loop)))
    values = kept.model_dump(include=set(ModelSettings.model_fields), exclude_defaults=True)
    for name, timing in feeding(loop, model, inputs).items():
        values["inputs"][name] = {"gain": model.inputs[name].gain} | timing
    if not model.inputs:
        values.pop("inputs", None)
    return dict(_rounded(values | {"noise": float(f"{noise:.2g}")}))


def trusted_loop(
    experiment: Recordings, model: Model, period: float, commands: Span, span: Span
) -> dict[str, Any]:
    """A loop file's values, but for the PID, with no more range than the model is trusted over."""
    noise = math.sqrt(max(model.noise**2 - experiment.resolution**2 / 12, 0.0))
    sensor = {"noise": float(f"{noise:.2g}"), "resolution": float(f"{experiment.resolution:.3g}")}
    values: dict[str, Any] = {
        "format": FORMAT,
        "period": float(f"{period:.6g}"),
        "delay": float(f"{on_ticks(model.physical, period).dead_time + period:.6g}"),
        "sensor": {"range": span} | _given(unit=model.output.unit),
        "actuator": {"range": commands, "safe": commands[0]} | _given(unit=model.inputs[0].unit),
        "plant": {"model": "model.json"} | _given(**sensor),
        "scenario": {"kind": "job", "range": span},
    }
    for table, column in (("sensor", model.output.name), ("actuator", model.inputs[0].name)):
        values[table] |= _given(entity=re.fullmatch(ENTITY, column) and column)
    for extra in model.inputs[1:]:
        signal = {"name": extra.name, "range": tidy(*extra.range, outwards=True)}
        values.setdefault("inputs", []).append(signal | _given(unit=extra.unit))
        drive = {"name": extra.name, "kind": "steps", "range": signal["range"]}
        values["scenario"].setdefault("drives", []).append(drive)
    return values


def commands(model: Model, safe: float) -> dict[str, object]:
    """Those of the log, which may never have reached full power.

    A board must not stretch them over its whole duty. Where they have no unit, full power is taken
    to be the next usual scale, unless that is far off.
    """
    low, high = tidy(*model.inputs[0].range)
    most = max(-low, high) * (safe == 0 and not model.inputs[0].unit)
    full = next((scale for scale in FULL_SCALES if most <= scale), most)
    found: dict[str, object] = {"range": (min(low, safe), max(high, safe))}
    return found | _given(full_scale=most < full < 4 * most and float(full))


def sensor(operating: Operating, targets: Row, commands: Span, safe: float) -> dict[str, Span]:
    """The setpoints that are allowed, and the readings that trip.

    Both reach past the log. A rig that is driven one way from rest, as a heater is, trips a sixth
    of its rise above the highest setpoint, and far enough below its rest for a cold room.
    """
    model, rest = operating.model, operating.rest(safe)
    low, high = model.output.range
    length, logged = high - low, model.inputs[0].range
    # Many logs show a setpoint of 0 while the loop is off.
    targets = targets[np.isfinite(targets) & ((targets != 0) | (low <= 0 <= high))]
    seen = np.r_[low, high, targets, [rest] * (rest is not None)]
    ends = np.array([seen.min(), seen.max()])
    margin = 0.05 * (commands[1] - commands[0])
    if commands[0] + margin < safe < commands[1] - margin or model.unstable:
        ends += np.array([-1, 1]) * BEYOND * length
        allowed = tidy(*ends, outwards=True)
        slack = np.ptp(ends) * (1.0 if model.integrates else 0.5)
        return {"range": allowed, "limits": tidy(ends[0] - slack, ends[1] + slack, outwards=True)}
    full = max(commands, key=lambda command: abs(command - safe))
    up = model.physical.sign * (full - safe) > 0
    way, near, far = (1, *ends) if up else (-1, *ends[::-1])
    tried = logged[0] <= full <= logged[1] and abs(full - safe) in FULL_SCALES
    most = way * (float(operating.level_for(full)) - far) if operating.settles else math.inf
    further = BEYOND * length if tried else min(max(most, BEYOND * length), UNTRIED * length)
    far += way * further
    rise = abs(far - near)
    room = max(0.25 * rise, COLD_ROOM * (5 < abs(near) < 330)) if up else 0.5 * rise
    if (
        model.idle is None or abs(model.idle - safe) > margin / 20
    ):  # logged at work, but it starts idle
        start = -min(COLD_ROOM / 3, rise) if up else min(HOT_ROOM, near + 10 * rise)
        room = max(room, way * (near - start) + 6 * model.noise)
    allowed = tidy(*sorted((near, far)), outwards=True)
    limits = sorted((near - way * room, far + way * rise / 6))
    return {"range": allowed, "limits": tidy(*limits, outwards=True)}
