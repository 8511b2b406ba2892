"""Two readings that each follow one command at first, and the other in the end.

They have to be paired by where they end. Neither then has a stable model in the other's motion, so
each is fitted to its quick command, with its own as an input that lags.
"""

import math
from dataclasses import replace

import numpy as np

from trimtab.fitting import signals
from trimtab.fitting.axis import AxisFit
from trimtab.fitting.coupling import derivative
from trimtab.fitting.experiment import Recordings
from trimtab.fitting.model import Model
from trimtab.fitting.project import fitted
from trimtab.loop.rows import Row
from trimtab.plants.physical import Physical

FAIR = 0.25  # of a reading's spread: the most error that such a model may have


def fit_quickly(
    experiment: Recordings, at: int, kind: str | None, before: float | None
) -> AxisFit | None:
    """The experiment's command is the other axis's, and its last row is that of axis `at`.

    The fitter seldom finds so long a lag, so it is given that row with the lag already in it.
    """
    longest = max(experiment.runs, key=lambda run: run.shape[1])
    lags = np.geomspace(1, longest.shape[1] / 8, 60)
    lag = min(lags, key=lambda one: _lagged(longest, one)[1])
    runs = [np.vstack([run[:-1], _lagged(run, lag)[0]]) for run in experiment.runs]
    model = fitted(replace(experiment, runs=runs), kind or "physical", before)
    *channels, own = model.units.channels
    if model.accuracy.measured > FAIR * model.output.scale:
        return None

    def lagging(one: Physical) -> Physical:
        effect = one.inputs[own.name]
        seconds = float(lag * experiment.period + effect.lag * max(1 - effect.prompt, 0.0))
        return one.replace(inputs=one.inputs | {own.name: effect.replace(lag=seconds, prompt=0.0)})

    commands = np.concatenate([run[-1] for run in experiment.runs])
    own = own.replace(range=(float(np.nanmin(commands)), float(np.nanmax(commands))))
    model = replace(
        model,
        units=replace(model.units, channels=(*channels, own)),
        physical=lagging(model.physical),
        rivals=[lagging(one) for one in model.rivals if one.inputs[own.name].gain[0]],
    )
    acts = model.physical.inputs[own.name].gain[0]
    return AxisFit(experiment, model, {own.name: (at, "command")}) if acts else None


def _lagged(run: Row, lag: float) -> tuple[Row, float]:
    """The last row behind a lag of so many samples, and what a regression on it leaves unexplained.

    The lag starts from whatever suits the reading best.
    """
    from scipy.signal import lfilter  # which takes most of a second to load

    reading, *inputs, own = map(signals.held, run)
    kept = math.exp(-1 / lag)
    lagged = own[0] + lfilter([1 - kept], [1, -kept], own - own[0])
    fading, width = kept ** np.arange(len(own)), max(len(own) / 300, 1.0)
    terms = np.array([lagged, fading, *inputs, reading, reading**2, np.ones(len(own))])
    inner = slice(edge := math.ceil(3 * width), -edge)
    terms = np.vstack([derivative(terms, 0, width), derivative(reading, 2, width)])[:, inner].T
    rate = derivative(reading, 1, width)[inner]
    weights = np.linalg.lstsq(terms, rate)[0]
    start = np.clip(weights[1] / (weights[0] or 1.0), -2 * np.ptp(own), 2 * np.ptp(own))
    return lagged + start * fading, float(np.std(rate - terms @ weights))


def turned(fit: AxisFit) -> tuple[Recordings, Model]:
    """From the axis's own command, while the other stands in the middle of its range."""
    model, experiment = fit.model, fit.experiment
    output, quick, *extras, own = model.units.channels

    def from_own(one: Physical) -> Physical:
        effect = one.inputs[own.name]
        per = -1 / effect.gain[0]
        hold = np.r_[one.hold[0] - one.effect(quick.centre), one.hold[1:]]
        scaled = {"hold": hold, "drag": one.drag, "inertia": one.inertia}
        return one.replace(
            **{key: np.multiply(terms, per).tolist() for key, terms in scaled.items()},
            friction=one.friction * per,
            slow=one.slow and one.slow.replace(gain=one.slow.gain * per),
            far=one.far and one.far.replace(gain=one.far.gain * per),
            lag=one.lag + effect.lag * max(1 - effect.prompt, 0.0),
            inputs={
                name: each.replace(gain=np.multiply(each.gain, per).tolist())
                for name, each in one.inputs.items()
                if name != own.name
            },
            curve=(),
            ripple=None,
        )

    rows = [0, len(experiment.names) - 1, *range(2, len(experiment.names) - 1)]
    experiment = replace(
        experiment,
        names=[experiment.names[row] for row in rows],
        units=[experiment.units[row] for row in rows],
        runs=[run[rows] for run in experiment.runs],
    )
    return experiment, replace(
        model,
        units=replace(model.units, channels=(output, own, *extras)),
        physical=from_own(model.physical),
        rivals=[*map(from_own, model.rivals)],
    )
