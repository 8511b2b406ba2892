"""The model of one axis of a group: the single-loop fit, with the other axes as its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trimtab.errors import Error
from trimtab.fitting import signals
from trimtab.fitting.coupling import clean_width, derivative
from trimtab.fitting.experiment import Recordings
from trimtab.fitting.model import Model
from trimtab.fitting.project import fitted
from trimtab.loop.cross import MOTIONS
from trimtab.loop.group import Pull
from trimtab.loop.rows import Row
from trimtab.plants.fitted import MOST_EXTRAS
from trimtab.plants.physical import Physical

MARGIN = 0.7  # of the error: what a model with the others has to come under
# Of the command's spread: what takes less is left out.
SLIGHT = {"level": 0.005, "rate": 0.002, "accel": 0.02}

Link = tuple[int, str]  # another axis, and one of MOTIONS


@dataclass(frozen=True)
class AxisFit:
    """The last of the model's inputs, and of the rows of `experiment`, are the `links`."""

    experiment: Recordings
    model: Model
    links: dict[str, Link]

    def alone(self) -> tuple[Recordings, Model]:
        """Both without the links, as if the other axes stood at their usual levels."""
        model, keep = self.model, len(self.experiment.names) - len(self.links)
        usual = {
            name: model.usual[name] * (part == "level") for name, (_, part) in self.links.items()
        }
        return _rows(self.experiment, keep), replace(
            model,
            units=replace(model.units, channels=model.units.channels[:keep]),
            physical=_without(model.physical, usual),
            rivals=[_without(one, usual) for one in model.rivals],
        )

    def pull(self, other: int, theirs: Physical, crossover: float) -> Pull | None:
        """What `other`'s plan adds to the command, to match the model up to the `crossover`.

        The model goes by that axis's reading, which trails its plan.
        """
        model, s = self.model.physical, 1j * crossover * np.geomspace(0.003, 0.3, 16)
        names = {
            MOTIONS.index(part): name
            for name, (axis, part) in self.links.items()
            if axis == other and model.inputs[name].gain[0]
        }
        if not names:
            return None
        wanted = np.zeros_like(s)
        for power, name in names.items():
            one = model.inputs[name]
            wanted += one.gain[0] * s**power * (one.prompt + (1 - one.prompt) / (1 + one.lag * s))
        wanted *= np.exp(s * (model.dead_time - theirs.dead_time)) / (1 + theirs.lag * s)
        powers = np.arange(min(names), max(*names, 1) + 1)
        terms, wanted = s[:, None] ** powers / np.abs(wanted)[:, None], wanted / np.abs(wanted)
        gains = np.linalg.lstsq(np.r_[terms.real, terms.imag], np.r_[wanted.real, wanted.imag])[0]
        values = {
            MOTIONS[power]: float(f"{gain:.4g}") for power, gain in zip(powers, gains, strict=True)
        }
        about = self.model.usual[names[0]] if 0 in names else 0.0
        return Pull(about=float(f"{about:.6g}"), **values)


def _rows(experiment: Recordings, count: int) -> Recordings:
    names, units = experiment.names[:count], experiment.units[:count]
    return replace(
        experiment, names=names, units=units, runs=[run[:count] for run in experiment.runs]
    )


def _without(model: Physical, values: dict[str, float]) -> Physical:
    """With these inputs held at these values."""
    hold = np.pad(model.hold, (0, max(2 - len(model.hold), 0)))
    for name, value in values.items():
        gain = model.inputs[name].gain
        hold[: len(gain)] += value * np.array(gain)
    kept = {name: one for name, one in model.inputs.items() if name not in values}
    return model.replace(hold=hold.tolist(), inputs=kept)


@dataclass(frozen=True)
class Other:
    """Another axis, and the row of its reading in the runs."""

    index: int
    name: str
    reading: int
    wraps: bool


def fit_axis(
    whole: Recordings,
    others: Sequence[Other],
    delay: float | None,
    kind: str | None,
    before: float | None,
) -> AxisFit:
    """`whole` ends with the rows of the others. `delay` is from `Survey.prompt_delay`.

    The others' motion is tried if the axis alone leaves more error than its noise.
    """
    own = _rows(whole, len(whole.names) - 2 * len(others))
    motions = [(one, part) for part in ("level", "accel", "rate") for one in others]
    best, refusal = None, None
    for parts in [[], motions] if delay is None else [motions]:
        experiment, links = _linked(own, whole, parts, delay or 0.0)
        try:
            model = fitted(experiment, kind or "physical", before)
        except Error as error:
            refusal = error
            continue
        if best is None or model.accuracy.measured < MARGIN * best.model.accuracy.measured:
            best = AxisFit(experiment, _tidied(model, links, delay), links)
        if best.model.accuracy.measured < 1.5 * best.model.noise:
            break
    if best is None:
        assert refusal
        raise refusal
    return best


def _linked(
    own: Recordings, whole: Recordings, parts: Sequence[tuple[Other, str]], ahead: float
) -> tuple[Recordings, dict[str, Link]]:
    """With a row for each of `parts` that the log shows, read so many samples `ahead`.

    The fitter delays its inputs as it does the command, but one axis's motion acts at once.
    """
    links, units, rows = dict[str, Link](), list[str](), list[list[Row]]()
    for other, part in parts:
        source = other.reading
        runs = [signals.held(run[source]) for run in whole.runs]
        order = MOTIONS.index(part)
        width = clean_width(max(runs, key=len), order) if order else 1e-3
        if (
            width
            and len(own.names) + len(links) < 2 + MOST_EXTRAS
            and not (other.wraps and part == "level")
        ):
            links[f"{other.name}.{part}"] = other.index, part
            units.append(whole.units[source] and whole.units[source] + ("", "/s", "/s²")[order])
            runs = [derivative(run, order, width) / whole.period**order for run in runs]
            rows.append(
                [np.interp(np.arange(len(run)) + ahead, np.arange(len(run)), run) for run in runs]
            )
    runs = [np.vstack(each) for each in zip(own.runs, *rows, strict=True)]
    return replace(own, names=[*own.names, *links], units=own.units + units, runs=runs), links


def _tidied(model: Model, links: dict[str, Link], delay: float | None) -> Model:
    """With slight links at no gain, and no less dead time than the `delay` that is known."""
    seconds, (command, *extras) = (delay or 0.0) * model.period, model.inputs

    def tidy(one: Physical) -> Physical:
        inputs = dict(one.inputs)
        for channel in extras[len(extras) - len(links) :]:
            effect = inputs[channel.name]
            part = links[channel.name][1]
            share = abs(effect.gain[0]) * channel.scale / command.scale
            # With no inertia of its own, an axis would answer an acceleration without bound.
            if share < SLIGHT[part] or (part == "accel" and not one.inertia[0]):
                hold = _without(one, {channel.name: channel.centre}).hold
                one, effect = one.replace(hold=hold), effect.replace(gain=(0.0,))
            inputs[channel.name] = effect.replace(lag=max(effect.lag - seconds, 0.0))
        return one.replace(inputs=inputs, dead_time=max(one.dead_time, seconds - one.lag))

    return replace(model, physical=tidy(model.physical), rivals=[*map(tidy, model.rivals)])
