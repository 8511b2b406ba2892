"""Between a log's own units and those that a fit works in."""

from dataclasses import dataclass

import numpy as np

from trimtab.fitting import signals
from trimtab.fitting import terms as t
from trimtab.fitting.data import Stretch
from trimtab.fitting.estimate import Estimate
from trimtab.loop.rows import Row
from trimtab.plants import physical as c
from trimtab.plants.fitted import Channel
from trimtab.plants.physical import Physical

CURVE_POINTS = 13


@dataclass(frozen=True)
class Units:
    channels: tuple[Channel, ...]  # the output, the command, then the extras
    period: float
    stride: int  # samples of the log in one step of a model

    @property
    def step(self) -> float:
        return self.period * self.stride

    def spanned(self) -> "Units":
        """As the physical model sees signals: ±1 over the log, and extras from 0 to 1."""
        channels = []
        for index, one in enumerate(self.channels):
            low, high = one.range
            part = 0.5 if index < 2 else 0.0
            centre, scale = low + part * (high - low), (1 - part) * (high - low)
            channels.append(one.replace(centre=centre, scale=scale))
        return Units(tuple(channels), self.period, self.stride)

    def record(self, u: Row, y: Row, rested: bool = False, moving: bool = False) -> Stretch:
        """`u` has a row for each input. `y` may end early, or have gaps."""
        y = np.pad(y, (0, u.shape[1] - len(y)), constant_values=np.nan)
        rows = [
            (signals.averaged(row, self.stride, centred=not index) - one.centre) / one.scale
            for index, (one, row) in enumerate(zip(self.channels, [y, *u], strict=True))
        ]
        known = 1.0 * np.isfinite(rows[0])
        return Stretch(
            np.array(rows[1:]), np.nan_to_num(rows[0]), known, rested=rested, moving=moving
        )

    def readings(self, output: Row, length: int) -> Row:
        """A model's output at each sample of the log."""
        fine = np.interp(np.arange(length) / self.stride, np.arange(len(output)), output)
        return np.asarray(self.channels[0].centre + self.channels[0].scale * fine)

    def physical(self, now: Estimate) -> Physical:
        output, command, *extras = self.channels
        h, half, sign = self.step, output.scale, now.problem.sign
        force, powers = sign * command.scale, half ** -np.arange(4.0)
        hold = force * now.terms[0, c.HOLD : c.HOLD_3 + 1] * powers
        hold[0] += command.centre
        drag = np.r_[1, now[c.DRAG_1], now[c.DRAG_2]] * powers[:3] * now[c.DRAG]
        inertia = np.r_[1, now[c.INERTIA_1]] * powers[:2] * now[c.INERTIA]
        # The mean of an even number of readings lies half a sample before the one it stands for.
        dead_time = max(now[t.DELAY] * h - self.period / 2 * (self.stride % 2 == 0), 0.0)
        inputs = {}
        for index, one in enumerate(extras):
            gain, gain_1, lag, prompt, shift = now.terms[0, t.EXTRAS + t.EACH * index :][: t.EACH]
            gains = force / one.scale * np.array([gain, gain_1 / half])
            hold[:2] -= gains * one.centre
            # A simulation has no dead time for an extra input, so its lag stands in.
            late = max(dead_time + shift * h, 0.0)
            mean = lag * h * (1 - prompt) + late
            lag = max(lag * h, mean)
            timing = {"lag": lag, "prompt": float(np.clip(1 - mean / (lag or 1), 0, prompt))}
            inputs[one.name] = {"gain": _trimmed(gains)} | timing
        values = {
            "about": output.centre,
            "reach": now[c.REACH] * half,
            "hold": _trimmed(hold),
            "drag": _trimmed(force * h / half * drag),
            "inertia": _trimmed(force * h * h / half * inertia),
            "friction": force * now[c.FRICTION] + 0.0,
            "lag": now[c.LAG] * h,
            "dead_time": dead_time,
            "lead": now[c.LEAD] * h,
            "curve": self._curve(now),
            "inputs": inputs,
        }
        masses = sorted((now[time], now[gain]) for gain, time in c.MASSES if now[gain])
        for key, (time, gain) in zip(("slow", "far"), masses, strict=False):
            values[key] = {"gain": force / half * gain, "time": time * h}
        if c.MOST_ACCEL in now.free:
            values["most_accel"] = now[c.MOST_ACCEL] * half / h / h
        if now[c.SHARE]:
            swing = now[c.SHARE], now[c.PITCH] / h, now[c.DAMPING]
            values["resonance"] = dict(zip(("share", "frequency", "damping"), swing, strict=True))
        if now[c.WAVE]:
            waves = force * now[c.SINE], force * now[c.COSINE], now[c.WAVE] / half
            values["ripple"] = dict(zip(("sine", "cosine", "wave"), waves, strict=True))
        return Physical.model_validate(values)

    def _curve(self, now: Estimate) -> list[list[float]]:
        terms, command, sign = now.terms[0], self.channels[1], now.problem.sign
        bent, cornered = terms[t.BEND_2 : t.BAND_LOW].any(), terms[[t.BAND_WIDTH, t.KINK]].any()
        if not (bent or cornered):
            return []
        corners = (now[t.BAND_LOW] + np.array([0, now[t.BAND_WIDTH]]))[: 2 * cornered]
        points = np.r_[np.linspace(-1, 1, CURVE_POINTS if bent else 2), corners.clip(-1, 1)]
        points = np.unique(points.round(3))
        rises = np.maximum(np.diff(t.effect(terms, points)), t.LEAK * np.diff(points))
        effects = t.effect(terms, points[:1]) + np.r_[0, np.cumsum(rises)]
        pairs = command.centre + sign * command.scale * np.column_stack([points, effects])
        return list(pairs[:: int(sign)].tolist())


def _trimmed(terms: Row) -> list[float]:
    return [float(term) for term in np.trim_zeros(terms, "b")] or [0.0]
