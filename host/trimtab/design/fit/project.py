"""From logs to a tuned loop and the model that it names."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from trimtab import files
from trimtab.design.fit import fit, operating, signals
from trimtab.design.fit.experiment import Experiment
from trimtab.design.fit.model import Model
from trimtab.design.fit.operating import Curve, Span, tidy
from trimtab.design.tune import Tuning, tune
from trimtab.errors import Error
from trimtab.loop import FORMAT, AssistLoop, from_dict
from trimtab.loop.template import loop_text
from trimtab.plants.fitted import FittedModel

MOST_TICKS = 1000  # in a move; a log that is sampled faster gets a slower loop
DISTURBANCE = 0.06  # of the actuator's reach, that the extras may use up in the scenario


@dataclass(frozen=True)
class Project:
    experiment: Experiment
    model: Model
    stored: FittedModel
    curve: Curve
    loop: AssistLoop
    tuning: Tuning
    setpoints: Span
    why_safe: str

    @property
    def verdict(self) -> str:
        """How far to trust the model, in a sentence."""
        model = self.model
        part = model.error / model.output.scale
        if part < 0.1 or model.error < 1.3 * model.noise:
            advice = "A close fit"
        elif part < 0.25:
            advice = "A fair fit, good for a first tuning"
        else:
            advice = "A rough fit: expect to lower the gains on the rig"
        runs = f", in runs of {model.horizon:.3g} s" if model.horizon else ""
        return (
            f"{advice}. On held-out data the free-run error is {self._output(model.error, 3)} RMS"
            f"{runs}: {part:.1%} of the output's spread."
        )

    @property
    def scope(self) -> str:
        command = self.model.inputs[0]
        return (
            f"Trust it for commands of {command.range[0]:.4g} to {command.range[1]:.4g}"
            f"{' ' * bool(command.unit)}{command.unit} and setpoints of {self.setpoints[0]:g} to "
            f"{self._output(self.setpoints[1])}, in moves of about {self.loop.move_time:g} s."
        )

    @property
    def cautions(self) -> list[str]:
        model, cautions = self.model, []
        longest = max(run.shape[1] for run in self.experiment.runs) * model.period
        if not model.integrates and longest < 2 * model.time_constant:
            cautions.append(
                "The log ends long before the output settles, so the gain is uncertain."
            )
        if model.horizon:
            cautions.append(
                "The rig wanders from any long free run: something unmeasured moves it."
            )
        if not self.tuning.within():
            cautions.append("No PID is within the robustness limits on this model.")
        return cautions

    def _output(self, value: float, digits: int = 6) -> str:
        return f"{value:.{digits}g} {self.model.output.unit}".rstrip()

    def save(self, loop_path: Path, model_path: Path) -> None:
        """The model goes first, so that no loop file ever names one that is not there."""
        loop = self.loop.replace(plant={"model": model_path.name})
        heading = f"Fitted as {self.model.description}.\n{self.verdict}\n{self.scope}"
        heading += f"\nCheck actuator.safe: {self.why_safe}."
        files.write(model_path, self.stored.text())
        files.write(loop_path, loop_text(loop, heading))


def design(
    experiment: Experiment,
    kind: str | None = None,
    actuator: Span | None = None,
    safe: float | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Project:
    """Fit a model and tune a loop on it. `actuator` and `safe` default to what the log shows."""
    if actuator and not -1e30 < actuator[0] < actuator[1] < 1e30:
        raise Error("Give the actuator's range as two numbers, the lower first.")
    if (
        safe is not None
        and not (actuator or (-1e30, 1e30))[0] <= safe <= (actuator or (0, 1e30))[1]
    ):
        raise Error(
            f"The safe command, {safe:g}, is outside the actuator's range. Choose one in it."
        )
    model = _fitted(experiment, kind, progress)
    try:
        return _around(model, experiment, actuator, safe)
    except Error:
        if kind or model.kind != "net":
            raise
    # A net can fit a log well, and yet settle nowhere or defeat every PID.
    model = _fitted(experiment, "integrating" if model.integrates else "second-order", progress)
    model.notes.append("a net fitted better, but no loop could be tuned on it")
    return _around(model, experiment, actuator, safe)


def _around(
    model: Model, experiment: Experiment, actuator: Span | None, safe: float | None
) -> Project:
    logged = tidy(*model.inputs[0].range)
    commands = (max(logged[0], actuator[0]), min(logged[1], actuator[1])) if actuator else logged
    if commands[0] >= commands[1]:
        raise Error(
            f"The log's commands, {logged[0]:g} to {logged[1]:g}, are outside --range. Check it."
        )
    curve = operating.steady_curve(model, commands)
    span = operating.setpoints(model, curve)
    why = "you chose it"
    if safe is None:
        safe, why = operating.safe_command(model, curve, _idle_command(experiment, model))
        if actuator and not actuator[0] <= safe <= actuator[1]:
            safe, why = (
                min(max(safe, actuator[0]), actuator[1]),
                "the end of the range nearest zero",
            )
    stored = _at_rest(model, curve, span)
    values = _loop_values(experiment, model, curve, span)

    # The gains are tuned where the model is trusted; the ranges then widen to what the rig needs.
    sensor, drive = {"unit": model.output.unit}, {"unit": model.inputs[0].unit}
    trusted = {"sensor": {"range": span}, "actuator": {"range": commands, "safe": stored.resting}}
    with tempfile.TemporaryDirectory() as folder:
        files.write(Path(folder, values["plant"]["model"]), stored.text())
        tuning = tune(from_dict(values | trusted, Path(folder, "loop.toml")))
    values["pid"] = tuning.pid
    values["sensor"] = {"range": _sensor_range(model, curve, span, safe)} | _given(sensor)
    values["actuator"] = _actuator_range(actuator, logged, safe) | {"safe": safe} | _given(drive)
    loop = from_dict(values)
    assert isinstance(loop, AssistLoop)
    return Project(experiment, model, stored, curve, loop, tuning, span, why)


def _given(values: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if value}


def _fitted(experiment: Experiment, kind: str | None, progress: Callable[[float], None]) -> Model:
    """The model, with the log's names and units."""
    y, u, *extras = ([run[i] for run in experiment.runs] for i in range(len(experiment.names)))
    names = [
        f"column {name}"
        if name.isdigit()
        else f"measured {name}"
        if name in ("gain", "speed") and i > 1
        else name
        for i, name in enumerate(experiment.names)
    ]
    inputs = dict(zip(names[2:], extras, strict=True))
    model = fit(u, y, experiment.period, inputs=inputs, kind=kind, progress=progress)
    channels = zip((model.output, *model.inputs), names, experiment.units, strict=True)
    output, *drivers = (one.replace(name=name, unit=unit) for one, name, unit in channels)
    return replace(model, output=output, inputs=tuple(drivers))


def _idle_command(experiment: Experiment, model: Model) -> float | None:
    run = experiment.runs[0]
    drive = np.array([signals.held(row) for row in run[1:]])
    noise = max(model.noise, experiment.resolution, 1e-4 * model.output.scale)
    return float(drive[0, 0]) if signals.begins_at_rest(drive, run[0], noise) else None


def _at_rest(model: Model, curve: Curve, span: Span) -> FittedModel:
    """The model, starting in the middle of the setpoints."""
    middle = sum(span) / 2
    command = float(curve.command_for(0.0 if model.integrates else middle))
    states = operating.settled(model, command)[2]
    if model.integrates:
        states[:, 0] = (middle - model.output.centre) / model.output.scale
    return model.stored(command, states)


def _loop_values(experiment: Experiment, model: Model, curve: Curve, span: Span) -> dict[str, Any]:
    move = operating.move_time(model, curve, span)
    multiples = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
    period = model.step * next(n for n in multiples if move / (n * model.step) <= MOST_TICKS)
    delay = period * max(1, round(model.members[0].delays[0] * model.step / period))
    noise = math.sqrt(max(model.noise**2 - experiment.resolution**2 / 12, 0.0))
    sensor = {"noise": float(f"{noise:.2g}"), "resolution": float(f"{experiment.resolution:.3g}")}
    values: dict[str, Any] = {
        "format": FORMAT,
        "period": float(f"{period:.6g}"),
        "move_time": move,
        "delay": float(f"{delay:.6g}"),
        "plant": {"model": "model.json"} | {key: value for key, value in sensor.items() if value},
        "scenario": {"kind": "moves", "range": span},
    }
    extras = model.inputs[1:]
    for extra, gain in zip(extras, model.gains[1:], strict=True):
        low, high = extra.range
        allowed = DISTURBANCE * float(np.ptp(curve.reach)) / len(extras) / (abs(gain) + 1e-30)
        size = float(f"{0.9 * min(allowed, extra.centre - low, high - extra.centre):.2g}")
        signal = {"name": extra.name, "range": tidy(low, high)} | _given({"unit": extra.unit})
        values.setdefault("inputs", []).append(signal)
        values["scenario"].setdefault("drives", []).append({"name": extra.name, "size": size})
    return values


def _sensor_range(model: Model, curve: Curve, span: Span, safe: float) -> Span:
    """The setpoints, widened until no logged reading, nor the rig switched off, would trip."""
    low, high = span
    seen = list(model.output.range)
    if not model.integrates:
        slope = (curve.outputs[-1] - curve.outputs[0]) / (curve.commands[-1] - curve.commands[0])
        beyond = safe - np.clip(safe, curve.commands[0], curve.commands[-1])
        seen.append(float(np.interp(safe, curve.commands, curve.outputs) + slope * beyond))
    # Readings may overshoot by half the span. Use no more than 0.3 of it.
    low = min(low, (min(seen) + 0.3 * high) / 1.3)
    high = max(high, (max(seen) + 0.3 * low) / 1.3)
    rounded = tidy(low, high)
    return min(rounded[0], span[0]), max(rounded[1], span[1])


def _actuator_range(stated: Span | None, logged: Span, safe: float) -> dict[str, Any]:
    """A safe command far from the logged ones widens the range, but not what the loop may use."""
    if stated:
        return {"range": stated}
    whole = min(logged[0], safe), max(logged[1], safe)
    near = whole[1] - whole[0] <= 1.25 * (logged[1] - logged[0])
    return {"range": whole} if near else {"range": whole, "limits": logged}
