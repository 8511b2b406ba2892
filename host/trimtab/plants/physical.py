"""The physical model of `loop.model`, as the fitter, the simulator and the tuner compute it."""

import math
from typing import Annotated

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import NDArray
from pydantic import Field

from trimtab.loop.model import InputEffect, ModelSettings, SlowMass
from trimtab.loop.rows import Row
from trimtab.loop.section import NonNegative, Number, Positive, Section

Response = NDArray[np.complex128]
State = tuple[float, float, float, float, float, float, float]  # see `advance`
Weights = tuple[float, float, float, float, float, float]  # see `shares`

# Places in a row of coefficients. The command's sign is turned so that drag and inertia are
# positive, and the terms that follow each of those two are relative to it.
HOLD, STIFFNESS, HOLD_2, HOLD_3, DRAG, DRAG_1, DRAG_2, INERTIA, INERTIA_1 = range(9)
FRICTION, MOST_ACCEL, SLOW_GAIN, SLOW_TIME, LAG, LEAD, SHARE, PITCH, DAMPING = range(9, 18)
REACH, SINE, COSINE, WAVE, FAR_GAIN, FAR_TIME, COEFFICIENTS = range(18, 25)
MASSES = (SLOW_GAIN, SLOW_TIME), (FAR_GAIN, FAR_TIME)
UNLIMITED = 1e30


class Resonance(Section):
    """A part of the reading that swings on a spring behind the level."""

    share: Number
    frequency: Positive  # rad/s
    damping: NonNegative


class Ripple(Section):
    """A part of the hold that repeats along the level, as gravity's does on an arm that turns."""

    sine: Number
    cosine: Number
    wave: Positive  # radians for each unit of x


class Physical(ModelSettings):
    """A `[model]`, with what a rig may have and a chip does not model."""

    dead_time: NonNegative = 0.0
    lead: Number = 0.0  # seconds of y′ in the reading; below zero, it starts the wrong way
    far: SlowMass | None = None  # a second slow mass, such as a boiler's frame beside its water
    resonance: Resonance | None = None
    ripple: Ripple | None = None
    reach: Positive = UNLIMITED  # the nonlinear terms hold x within this
    inputs: Annotated[dict[str, InputEffect], Field(max_length=8)] = Field(default_factory=dict)

    @property
    def sign(self) -> float:
        return math.copysign(1.0, self.drag[0] or self.inertia[0])

    @property
    def masses(self) -> list[SlowMass]:
        return [one for one in (self.slow, self.far) if one]

    @property
    def coefficients(self) -> Row:
        p, sign = np.zeros(COEFFICIENTS), self.sign
        p[HOLD : HOLD + len(self.hold)] = sign * np.array(self.hold)
        for first, terms in ((DRAG, self.drag), (INERTIA, self.inertia)):
            p[first : first + len(terms)] = np.divide(terms, terms[0] or 1.0)
            p[first] = abs(terms[0])
        p[[FRICTION, MOST_ACCEL]] = sign * self.friction, self.most_accel or UNLIMITED
        p[[LAG, LEAD, REACH, SLOW_TIME, FAR_TIME]] = self.lag, self.lead, self.reach, 1.0, 1.0
        for (gain, time), mass in zip(MASSES, self.masses, strict=False):
            p[[gain, time]] = sign * mass.gain, mass.time
        if swing := self.resonance:
            p[[SHARE, PITCH, DAMPING]] = swing.share, swing.frequency, swing.damping
        if ripple := self.ripple:
            p[[SINE, COSINE, WAVE]] = sign * ripple.sine, sign * ripple.cosine, ripple.wave
        return p

    def effect(self, command: Row | float) -> Row:
        return _through(command, np.array(self.curve or ((0, 0), (1, 1))))

    def command(self, effect: Row | float) -> Row:
        return _through(effect, np.array(self.curve or ((0, 0), (1, 1)))[:, ::-1])

    def holding(self, level: Row | float, inputs: dict[str, float]) -> Row:
        """The effect that keeps the rig still at `level`, but for any ripple."""
        x = np.subtract(level, self.about)
        near, hold = np.clip(x, -self.reach, self.reach), np.pad(self.hold, (0, 3))
        total = hold[0] + hold[1] * x + near * near * (hold[2] + hold[3] * near)
        for name, one in self.inputs.items():
            total = total + inputs[name] * polynomial.polyval(near, one.gain)
        return np.asarray(total)

    def linear(
        self, level: float, inputs: dict[str, float], slope: float, z: Response, period: float
    ) -> tuple[Response, int]:
        """The response near `level`, where the curve has `slope`, and its unstable poles."""
        p, h = self.coefficients, period
        x = min(max(level - self.about, -self.reach), self.reach)
        step = 1e-6 * (abs(level) + min(self.reach, 1e3))
        stiff = self.sign * np.diff(self.holding(level + np.array([-step, step]), inputs))[0]
        k = stiff / 2 / step
        turn = p[WAVE] * (level - self.about)
        k += p[WAVE] * (p[SINE] * math.cos(turn) - p[COSINE] * math.sin(turn))
        c = p[DRAG] * max(1 + x * (p[DRAG_1] + x * p[DRAG_2]), 0.1)
        b = p[INERTIA] * max(1 + x * p[INERTIA_1], 0.1)
        late, firm, follow, ramp, *trailing = shares(p, h)
        # Each line is `advance`, for a speed of zᵏ.
        r = h * (1 + late * (z - 1)) / (z - 1)
        needed = (b + late * h * (c + firm)) * (z - 1) / h + c + k * (r + h / 2)
        for (gain, _), slow in zip(MASSES, trailing, strict=True):
            mass = slow * r * (z + 1) / 2 / (z - 1 + slow)
            needed += p[gain] * (1 - slow / 2) * (r + h / 2 - mass)
        seen = r + p[LEAD]
        if self.resonance:
            s = 2 / h * (z - 1) / (z + 1) / p[PITCH]
            seen += p[SHARE] * r * (1 / (1 + s * (2 * p[DAMPING] + s)) - 1)
        seen *= (follow + ramp * (z - 1)) / (z - 1 + follow)
        whole, part = divmod(self.dead_time / h, 1.0)
        delayed = z**-whole * (1 - part + part / z)
        poles = np.roots(self.with_masses(self.sign * np.array([b, c, k])))
        unstable = int(np.sum(poles.real * h > math.log(abs(z[0]))))
        return self.sign * slope * seen * delayed / needed, unstable

    def with_masses(self, terms: Row) -> Row:
        """The polynomial whose roots are the poles, from the inertia, drag and stiffness."""
        lags = [1.0]
        for mass in self.masses:
            drawn = np.polymul([mass.gain * mass.time, 0], lags)
            terms = np.polyadd(np.polymul(terms, [mass.time, 1]), drawn)
            lags = np.polymul(lags, [mass.time, 1]).tolist()
        return terms


def _through(values: Row | float, points: Row) -> Row:
    """Straight lines between the points, which go on past the ends."""
    at = np.clip(np.searchsorted(points[:, 0], values), 1, len(points) - 1)
    (x0, y0), (x1, y1) = points[at - 1].T, points[at].T
    return np.asarray(y0 + (values - x0) * (y1 - y0) / (x1 - x0))


def reordered(b: float, drag: float, k: float, lag: float) -> tuple[float, float, float] | None:
    """The inertia, drag and lag that give the same poles with the quickest as the sensor's lag.

    A plan brakes by the other two. None if they are in that order already.
    """
    if drag * drag <= 4 * b * k:
        return None
    rest = (drag + math.sqrt(drag * drag - 4 * b * k)) / 2  # the slow pole is k / rest
    return (lag * rest, rest + lag * k, b / rest) if lag > 1.05 * b / rest else None


def shares(p: Row, h: float) -> Weights:
    """The weights that make a step of `h` seconds true for lags of any length."""
    b, c = p[INERTIA], p[DRAG] * h
    # How much of a step's change of speed shows in its distance: from ½ to 1 as drag takes over.
    late = (c * c + 3 * b * c + 6 * b * b) / (c * c + 4 * b * c + 12 * b * b)
    firm = h / 2 * (max(p[STIFFNESS], 0.0) + p[SLOW_GAIN] + p[FAR_GAIN])
    follow = 1.0 - math.exp(-h / (p[LAG] + 1e-9 * h))
    slow, slower = 1.0 - math.exp(-h / p[SLOW_TIME]), 1.0 - math.exp(-h / p[FAR_TIME])
    return late, firm, follow, 1.0 - follow * p[LAG] / h, slow, slower


def advance(p: Row, weights: Weights, state: State, force: float, h: float) -> State:
    """One step under a steady force.

    The state is x, its speed, the slow mass, the reading, a resonance's place and speed, and the
    second slow mass.
    """
    late, firm, follow, ramp, slow, slower = weights
    r, v, mass, reading, swing, pace, far = state
    middle = r + 0.5 * h * v
    x = min(max(middle, -p[REACH]), p[REACH])
    drag = p[DRAG] * max(1.0 + x * (p[DRAG_1] + x * p[DRAG_2]), 0.1)
    inertia = p[INERTIA] * max(1.0 + x * p[INERTIA_1], 0.1)
    force -= p[HOLD] + p[STIFFNESS] * middle + x * x * (p[HOLD_2] + x * p[HOLD_3])
    ripple = 0.0
    if p[WAVE] != 0.0:
        ripple = p[SINE] * math.sin(p[WAVE] * middle) + p[COSINE] * math.cos(p[WAVE] * middle)
    if p[FAR_GAIN] != 0.0:
        force -= p[FAR_GAIN] * (1.0 - 0.5 * slower) * (middle - far)
    force -= ripple + drag * v + p[SLOW_GAIN] * (1.0 - 0.5 * slow) * (middle - mass)
    ease = h / (inertia + late * h * (drag + firm))
    free, grip = v + ease * force, ease * p[FRICTION]
    change = free - min(max(free, -grip), grip) - v
    # A limit on current holds the motor's own force, and gravity adds to that.
    change = min(max(change + ease * ripple, -h * p[MOST_ACCEL]), h * p[MOST_ACCEL]) - ease * ripple
    moved = h * (v + late * change)
    before, shift = r + p[LEAD] * v, moved + p[LEAD] * change
    if p[SHARE] != 0.0:
        w = h * p[PITCH]
        pull = w * w * (r + 0.5 * moved - swing - 0.5 * h * pace) - 2.0 * p[DAMPING] * w * h * pace
        pull /= 1.0 + p[DAMPING] * w + 0.25 * w * w
        before += p[SHARE] * (swing - r)
        shift += p[SHARE] * (h * pace + 0.5 * pull - moved)
        swing, pace = swing + h * pace + 0.5 * pull, pace + pull / h
    reading += follow * (before - reading) + ramp * shift
    mass, far = mass + slow * (r + 0.5 * moved - mass), far + slower * (r + 0.5 * moved - far)
    return r + moved, v + change, mass, reading, swing, pace, far
