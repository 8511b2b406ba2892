"""A fitted model, in the user's units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from trimtab.errors import Error
from trimtab.fitting import data, signals
from trimtab.fitting import terms as t
from trimtab.fitting.accuracy import Accuracy
from trimtab.fitting.estimate import Estimate
from trimtab.fitting.resuming import resumed
from trimtab.fitting.units import Units
from trimtab.loop.rows import Row
from trimtab.plants.fitted import Channel
from trimtab.plants.physical import Physical

if TYPE_CHECKING:
    from trimtab.fitting.nets.committee import Committee

LARGEST = 1e30
LINEAR = {"a slow mass", "two slow masses", "an inverse response", "a resonance"}


def series(values: ArrayLike, name: str) -> Row:
    """`values` as one row of floats, with NaN for whatever is not a finite number."""
    try:
        row = np.array(values, float)
    except (TypeError, ValueError):
        raise Error(f"{name} is not a sequence of numbers. Give one number a sample.") from None
    if row.ndim > 1 and row.size not in row.shape:
        raise Error(f"{name} has the shape {row.shape}. Give one number a sample.")
    row = np.where(np.abs(row) < LARGEST, row, np.nan).ravel()
    if not np.isfinite(row).any():
        raise Error(f"{name} holds no finite numbers. Give one number a sample.")
    return row


def features(model: Physical) -> list[str]:
    """What the model has beyond three poles and a dead time. All but LINEAR make it nonlinear."""
    present = {
        "a slow mass": model.slow and not model.far,
        "two slow masses": model.far,
        "an inverse response": model.lead,
        "a resonance": model.resonance,
        "a gain that varies with the level": len(model.hold) > 2,
        "a load that repeats along the level": model.ripple,
        "lags that vary with the level": len(model.drag) + len(model.inertia) > 2,
        "friction": model.friction,
        "a limit on acceleration": model.most_accel,
        "an actuator curve": model.curve,
        "an input whose effect varies with the level": any(
            len(one.gain) > 1 for one in model.inputs.values()
        ),
    }
    return [name for name, there in present.items() if there]


@dataclass(frozen=True, repr=False)
class Model:
    """What `trimtab.fit` gives. Times are in seconds."""

    units: Units
    estimate: Estimate
    physical: Physical  # which a net may replace in `simulate`
    rivals: list[Physical]  # models that the log cannot rule out
    physical_accuracy: Accuracy
    candidates: dict[str, float]  # the measured error of each model, simplest first
    horizon: float | None  # how long the free runs were, if shorter than the log
    noise: float  # of the sensor, quantisation included
    tanks: Physical | None = None  # the rival that a chip is given instead; see `fitting.tanks`
    net: "Committee | None" = None
    net_accuracy: Accuracy | None = None
    net_stride: int = 1  # samples of the log in one step of the net
    notes: list[str] = field(default_factory=list)

    @property
    def accuracy(self) -> Accuracy:
        return self.net_accuracy or self.physical_accuracy

    @property
    def error(self) -> float:
        """The RMS error to expect of a free run on fresh data."""
        return self.accuracy.expected

    @property
    def bounded(self) -> bool:
        """Whether fresh data will be within a factor of two of `error`. If not, it is a guess."""
        return self.accuracy.bounded

    @property
    def error_range(self) -> tuple[float, float]:
        """The least and the most RMS error that fresh data is likely to give."""
        return self.accuracy.low, self.accuracy.high

    @property
    def period(self) -> float:
        """Of the log."""
        return self.units.period

    @property
    def step(self) -> float:
        return self.units.step

    @property
    def output(self) -> Channel:
        return self.units.channels[0]

    @property
    def inputs(self) -> tuple[Channel, ...]:
        """The command, then the extras."""
        return self.units.channels[1:]

    @property
    def usual(self) -> dict[str, float]:
        """The mean of each extra input."""
        return {one.name: one.centre for one in self.inputs[1:]}

    @property
    def idle(self) -> float | None:
        """The command under which the rig had settled when the log began, if it had."""
        fitted, command = self.estimate, self.units.spanned().channels[1]
        record, start = fitted.problem.records[0], fitted.terms[0]
        if abs(start[t.EARLIER]) < 0.1:
            first = command.centre + command.scale * fitted.problem.sign * record.u[0, 0]
            return round(float(first), 9) + 0.0 if record.rested else None
        return None

    @property
    def lone_step(self) -> tuple[float, float] | None:
        """The commands of a log that has only one step or pulse, between off and another."""
        records, (off, on) = self.estimate.problem.records, sorted(self.inputs[0].range, key=abs)
        lone = data.travel(records) < 2.2 and data.levels(records, 0.02) <= 2
        return (off, on) if lone and abs(off) < 0.05 * abs(on) and not self.physical.curve else None

    @property
    def reads_nothing(self) -> bool:
        """Whether the log has zero at one end, as a temperature seldom does."""
        near, far = sorted(np.abs(self.output.range))
        return bool(near < 0.05 * far + 4 * self.noise)

    @property
    def stiffness(self) -> float:
        """The further effect that holds the output one unit higher, in the middle of the log."""
        if self.integrates:
            return 0.0
        levels = self.physical.about + np.array([-0.01, 0.01]) * self.output.scale
        return float(np.diff(self.physical.holding(levels, self.usual))[0] / np.diff(levels)[0])

    @property
    def integrates(self) -> bool:
        return not any(self.physical.hold[1:2])

    @property
    def unstable(self) -> bool:
        return self.stiffness * self.physical.sign < 0

    @property
    def kind(self) -> str:
        model, added = self.physical, set(features(self.physical))
        if self.net or self.unstable:
            return "net" if self.net else "unstable"
        if added - LINEAR:
            return "nonlinear"
        poles = 1 + bool(model.inertia[0]) + bool(model.lag)
        if added or poles == 3:
            return "output-error"
        return "integrating" if self.integrates else ("first-order", "second-order")[poles - 1]

    @property
    def gains(self) -> list[float]:
        """Output for each unit of each input, in mid-range; a second, if it integrates."""
        model, commands = self.physical, np.array(self.inputs[0].range)
        slope = float(np.diff(model.effect(commands))[0] / np.diff(commands)[0])
        stored = sum(mass.gain * mass.time for mass in model.masses)
        resistance = self.stiffness or model.drag[0] + stored
        return [
            push / resistance for push in (slope, *(-one.gain[0] for one in model.inputs.values()))
        ]

    @property
    def gain(self) -> float:
        return self.gains[0]

    @property
    def poles(self) -> Row:
        """In rad/s, slowest first, and without an integrator's."""
        model = self.physical
        terms = model.with_masses(np.array([model.inertia[0], model.drag[0], self.stiffness]))
        poles = np.roots(np.polymul(terms, [model.lag, 1]))
        return np.array(sorted(poles[poles != 0], key=abs))

    @property
    def time_constant(self) -> float:
        """The slowest. For an unstable rig, the time in which a departure grows e-fold."""
        return float(abs(1 / self.poles.real.max())) if len(self.poles) else 0.0

    @property
    def dead_time(self) -> float:
        return float(f"{self.physical.dead_time:.4g}")

    @property
    def name(self) -> str:
        return self.kind.replace("-", " ").replace("output error", "linear")

    @property
    def description(self) -> str:
        units = self.output.unit, self.inputs[0].unit
        per = f" {units[0]} per {units[1]}" if all(units) else ""
        parts = [f"gain {self.gain:.3g}{per}" + " a second" * self.integrates]
        for pole in self.poles[self.poles.imag > 0]:
            parts.append(
                f"natural frequency {abs(pole):.3g} rad/s, damping {-pole.real / abs(pole):.2g}"
            )
        shown = [pole.real for pole in self.poles if not pole.imag and abs(pole) < 50 / self.period]
        if times := [f"{-1 / pole:.3g} s" for pole in shown]:
            parts.append(f"time constant{'s' * (len(times) > 1)} {_listed(times)}")
        parts.append(f"dead time {self.dead_time:.3g} s")
        added = features(self.physical)
        closest = " near to" if self.net else ""
        return f"{self.name}:{closest} {', '.join(parts)}" + f"; with {_listed(added)}" * bool(
            added
        )

    def __repr__(self) -> str:
        doubt = (
            "" if self.bounded else ", a guess between {:.2g} and {:.2g}".format(*self.error_range)
        )
        return f"<Model {self.description}; error {self.error:.3g}{doubt}>"

    def simulate(
        self, u: ArrayLike, y_start: ArrayLike, inputs: Mapping[str, ArrayLike] | None = None
    ) -> Row:
        """A free run over all of `u`, from the state that the first readings `y_start` show."""
        names = list(self.usual)
        if sorted(inputs or {}) != sorted(names):
            raise Error(f"This model's extra inputs are {names}. Give just those, in `inputs`.")
        rows = [series(u, "u"), *(series((inputs or {})[name], name) for name in names)]
        y, length = series(y_start, "y_start"), len(rows[0])
        if len(y) > length or any(len(row) != length for row in rows):
            raise Error("Give every input for the whole run, and no more readings than commands.")
        units = replace(self.units, stride=self.net_stride) if self.net else self.units.spanned()
        record = units.record(np.array([signals.held(row) for row in rows]), y)
        known = math.ceil(len(y) / units.stride)
        if self.net:
            runs = [one.free_run(record, known, self.net.error) for one in self.net.members]
            return units.readings(np.mean(runs, axis=0), length)
        record.u[0] *= self.estimate.problem.sign
        with np.errstate(all="ignore"):
            return units.readings(resumed(self.estimate, record, known, bool(self.horizon)), length)


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
