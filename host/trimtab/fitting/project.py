"""From logs to a tuned loop and the model that it names."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trimtab import files
from trimtab.core.controller import Controller
from trimtab.errors import Error
from trimtab.fitting import fit, settings, signals, stored
from trimtab.fitting.cold import steepness
from trimtab.fitting.experiment import Recordings
from trimtab.fitting.model import LARGEST, Model
from trimtab.fitting.operating import Operating, Span, tidy
from trimtab.fitting.planning import is_glimpse, planning
from trimtab.logs.units import is_temperature
from trimtab.loop import AssistLoop, completing, from_dict
from trimtab.loop.control import Sensor
from trimtab.loop.simulation import ScenarioSettings
from trimtab.loop.template import loop_text
from trimtab.plants.fitted import KNOBS, FittedModel, ModelFile, PhysicalFile
from trimtab.plants.linear import of_models
from trimtab.plants.loading import with_profile
from trimtab.tune.pid import NOISE, PEAK, Tuning, tune
from trimtab.tune.priming import primed

NET_BELOW = 0.06  # of the output's spread: a physical model with less error is the plant too
PLANT_NETS = 6  # with more, a tuning takes seconds longer to find where the plant rests
FINEST = 0.004  # radians of the crossover in a tick; a finer log gets a slower loop


@dataclass(frozen=True)
class Project:
    experiment: Recordings
    model: Model
    physical: PhysicalFile
    net: FittedModel | None  # the plant, if there is one
    operating: Operating
    loop: AssistLoop
    tuning: Tuning
    setpoints: Span
    why_safe: str
    own: AssistLoop | None = None  # the user's loop, which `loop` completes

    @property
    def stored(self) -> ModelFile:
        return self.net or self.physical

    @property
    def verdict(self) -> str:
        """How far to trust the model, in a sentence or two."""
        model, found = self.model, self.model.accuracy
        error = found.expected if found.bounded else found.measured
        part = error / model.output.scale
        if part < 0.1 or error < 1.3 * model.noise:
            advice = "A close fit"
        elif part < 0.25:
            advice = "A fair fit, good for a first tuning"
        else:
            advice = "A rough fit: expect to lower the gains on the rig"
        runs = f", in runs of {model.horizon:.3g} s" if model.horizon else ""
        figure = f"{self._output(error, 3)} RMS{runs}: {part:.1%} of the output's spread"
        if found.bounded:
            return f"{advice}. On fresh data in its range, expect a free-run error of {figure}."
        why = (
            "Drift or a curve may hide in it"
            if found.varied
            else "The log has too few moves to tell"
        )
        where = "held-out parts of this log" if found.held_out else "this log"
        return (
            f"{advice}. On {where} the free-run error is {figure}. {why}, so on fresh data it "
            f"may be from {found.low:.2g} to {self._output(found.high, 2)}."
        )

    @property
    def scope(self) -> str:
        command = self.model.inputs[0]
        levels = f"setpoints of {self.setpoints[0]:g} to {self._output(self.setpoints[1])}"
        return (
            f"Trust it for commands of {command.range[0]:z.4g} to {command.range[1]:z.4g}"
            f"{' ' * bool(command.unit)}{command.unit} and "
            f"{'any angle' if self.loop.sensor.wraps else levels}."
        )

    @property
    def cautions(self) -> list[str]:
        model, cautions = self.model, []
        longest = max(run.shape[1] for run in self.experiment.runs) * model.period
        if self.operating.settles and longest < 2 * model.time_constant:
            cautions.append(
                "The log ends long before the output settles, so the gain is uncertain. "
                "Record for longer."
            )
        if model.horizon and not model.unstable:
            cautions.append(
                "The rig wanders from any long free run, so the error is that of short ones."
            )
        if model.lone_step:
            cautions.append(
                "One step cannot show a dead band or a curve, so the gains are gentle: they allow "
                f"for an actuator {steepness(model):g} times as steep. A wide dead band or a triac "
                "is steeper still, and then hunts. Record steps between several levels to be sure."
            )
        elif self.tuning.doubt > 1.1 * max(self.tuning.ms, self.tuning.mt):
            cautions.append(
                "The log leaves the rig's quickest response in doubt, so the gains are gentle. For "
                "better ones, record several large steps of the command, both up and down."
            )
        if model.tanks:
            cautions.append(
                "Tanks that drain through a hole would give the same log, so [model] is theirs. "
                "A log of several levels would tell."
            )
        if self.loop.model and not self.loop.model.plan:
            cautions.append("Moves are not planned by this model: the PID gets the bare setpoint.")
        if not self.tuning.within():
            found = self.tuning
            cautions.append(
                "These gains miss the tuner's aims: the loop amplifies a disturbance by up to "
                f"{max(found.ms, found.mt, found.doubt):.2f} (the aim is {PEAK}), and noise takes "
                f"{found.noise:.1%} of the command ({NOISE:.0%}). Lower them if it rings."
                if found.stable
                else "These gains may be unstable. Try them with `trimtab run` before the rig."
            )
        return cautions

    @property
    def heading(self) -> str:
        """Of the loop file."""
        fitted = f"Fitted as {self.model.description}."
        return f"{fitted}\n{self.verdict}\n{self.scope}\nCheck actuator.safe: {self.why_safe}."

    def _output(self, value: float, digits: int = 6) -> str:
        return f"{value:.{digits}g} {self.model.output.unit}".rstrip()

    def save(self, loop_path: Path, model_path: Path, weights_path: Path) -> list[Path]:
        """Gives the files written. The loop goes last, so it never names one that is not there."""
        files.write(model_path, self.stored.text())
        values = self.loop.replace(plant={"model": model_path.name}).model_dump(exclude_unset=True)
        bare = from_dict(values, loop_path).assisted()
        loop = primed(bare, weights_path)
        if self.own:
            completing.save(loop_path, loop)
        else:
            files.write(loop_path, loop_text(loop, self.heading))
        return [loop_path, model_path, *[weights_path] * (loop is not bare)]


def design(
    experiment: Recordings,
    kind: str | None = None,
    actuator: Span | None = None,
    safe: float | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
    before: float | None = None,
    own: AssistLoop | None = None,
) -> Project:
    """Fit a model and tune a loop on it. `actuator` and `safe` default to what the log shows."""
    actuator, safe = checked(actuator, safe, own)
    model = fitted(experiment, kind, before, lambda part: progress(0.85 * part))
    return around(model, experiment, actuator, safe, own)


def checked(
    actuator: Span | None, safe: float | None, own: AssistLoop | None
) -> tuple[Span | None, float | None]:
    """The actuator's range and safe command, as far as the user or their loop file gives them."""
    if own:
        actuator, safe = completing.actuator(own, actuator, safe)
    low, high = actuator or (-LARGEST, LARGEST)
    if not -LARGEST <= low < high <= LARGEST:
        raise Error("Give the actuator's range as two numbers, the lower first.")
    if safe is not None and not low <= safe <= high:
        raise Error(f"The safe command, {safe:g}, is outside the actuator's range. Change one.")
    return actuator, safe


def fitted(
    experiment: Recordings,
    kind: str | None = None,
    before: float | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Model:
    """The model, with the log's names and units."""
    y, u, *extras = ([run[i] for run in experiment.runs] for i in range(len(experiment.names)))
    names = [f"column {name}" if name.isdigit() else name for name in experiment.names]
    names[2:] = [f"measured {name}" if name in KNOBS else name for name in names[2:]]
    inputs = dict(zip(names[2:], extras, strict=True))
    model = fit(
        *(u, y, experiment.period),
        inputs=inputs,
        setpoint=experiment.setpoints or None,
        before=before,
        kind=kind,
        enough=NET_BELOW,
        progress=progress,
    )
    if model.net:
        model = replace(model, net=replace(model.net, members=model.net.members[:PLANT_NETS]))
    if is_temperature(experiment.units[0]):  # a tank's model would let more heat in
        model = replace(model, tanks=None)
    channels = zip(model.units.channels, names, experiment.units, strict=True)
    named = tuple(one.replace(name=name, unit=unit) for one, name, unit in channels)
    return replace(model, units=replace(model.units, channels=named))


def around(
    model: Model,
    experiment: Recordings,
    stated: Span | None,
    safe: float | None,
    own: AssistLoop | None = None,
    period: float | None = None,
) -> Project:
    """The loop for a model. Unless `own` or `period` says, its period is the log's or longer."""
    period = own.period if own else period
    logged = tidy(*model.inputs[0].range)
    low, high = stated or logged
    if max(logged[0], low) >= min(logged[1], high):
        raise Error(f"The log's commands, {logged[0]:g} to {logged[1]:g}, are outside --range.")
    firsts = (float(signals.held(row)[0]) for row in experiment.runs[0][2:])
    operating = Operating(model, dict(zip(model.usual, firsts, strict=True)))
    why = "the loop file says so" if own else "you chose it"
    if safe is None:
        safe, why = operating.safe_command(model.idle)
        if stated and not low <= safe <= high:
            safe, why = min(max(safe, low), high), "the end of the range that is nearest to off"

    # The gains are tuned where the model is trusted; the ranges then widen to what the rig needs.
    span = operating.setpoints((low, high))
    loop, tuning = _tuned(experiment, model, period or model.period, (low, high), span, own)
    if not period and (coarser := FINEST / (tuning.pid.crossover or 1e30) / model.period) > 1:
        multiples = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
        period = model.period * next(n for n in multiples if n >= 2 * coarser)
        loop, tuning = _tuned(experiment, model, period, (low, high), span)

    targets = np.concatenate([[], *experiment.setpoints])
    sensor = settings.sensor(operating, targets, (low, high), safe)
    rest = operating.rest(safe)
    level = sum(span) / 2 if rest is None else rest
    physical = stored.physical_file(operating, loop.period, level)
    net = None
    if model.net:
        command = float(np.clip(operating.command_for(level), *logged))
        net = stored.net_file(model, command, physical)
        late = max(net.delay, loop.period)
        if suited := _suited(loop, net):
            tuning, loop = suited, loop.replace(plant={"delay": float(f"{late:.6g}")})
        else:
            note = "a net fitted better, but no loop could be tuned on it"
            net = None
            model = replace(model, net=None, net_accuracy=None, notes=[*model.notes, note])
    loop = from_dict(loop.model_dump(exclude_unset=True, exclude={"move_time"})).assisted()
    loop = loop.replace(
        pid=tuning.pid,
        sensor=sensor,
        actuator={"safe": safe} | ({"range": stated} if stated else settings.commands(model, safe)),
    )
    given = model.tanks or model.physical
    loop = loop.replace(model=settings.model_table(loop, given, model.usual, model.noise))
    if experiment.wraps and not own:
        turn = Sensor(range=experiment.wraps, unit=loop.sensor.unit, wraps=True)
        bare = loop.replace(sensor=turn, model=None, scenario=ScenarioSettings(kind="job"))
        loop = completing.completed(bare, loop)
    loop = completing.completed(with_profile(own).assisted(), loop) if own else loop
    Controller(loop)  # refuses gains that a chip cannot hold
    loop = loop.replace(model=planning(loop, [given, model.physical, *model.rivals], model.usual))
    if is_glimpse(loop, *model.inputs[0].range):
        loop = loop.replace(model={"plan": False})
    return Project(experiment, model, physical, net, operating, loop, tuning, span, why, own)


def _tuned(
    experiment: Recordings,
    model: Model,
    period: float,
    commands: Span,
    span: Span,
    own: AssistLoop | None = None,
) -> tuple[AssistLoop, Tuning]:
    """Gains that suit the model, and every other that the log cannot rule out."""
    values = settings.trusted_loop(experiment, model, period, commands, span)
    values["actuator"]["relay"] = own.actuator.relay if own else None
    values["move_time"] = max(400 * period, 30 * model.estimate.fast_time * model.step)
    loop = from_dict(values).assisted()
    try:
        plant = of_models(loop, [model.physical, *model.rivals], model.usual)
        return loop, tune(loop, plant=plant)
    except Error:
        raise Error(
            "The log allows models so unlike each other that no PID suits them all. "
            + signals.WHAT_TO_RECORD
        ) from None


def _suited(loop: AssistLoop, net: FittedModel) -> Tuning | None:
    """Gains that suit the net as well, if there are any."""
    with tempfile.TemporaryDirectory() as folder:
        files.write(Path(folder, "model.json"), net.text())
        loop = from_dict(loop.model_dump(exclude_unset=True), Path(folder, "loop.toml")).assisted()
        try:
            tuning = tune(loop)
        except Error:
            return None
    return tuning if tuning.within() else None
