"""PID gains for any plant: the best rejection of loads, within limits on robustness and noise.

The plant is made linear at six levels, and the limits hold at every one. With no noise under
[plant], a 12-bit sensor is assumed.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trimtab import files
from trimtab.errors import Error
from trimtab.loop import SIZE_LIMIT, AssistLoop, Loop, edit, read, relay, scaling
from trimtab.loop.control import Pid
from trimtab.loop.rows import Row
from trimtab.plants import settings_of
from trimtab.plants.linear import Linearised, linearise
from trimtab.plants.physical import Response

PEAK = 1.8  # of the sensitivity, Ms, and of its complement, Mt
DOUBT = 1.12  # a factor on the peak, for models that a log cannot rule out
NOISE = 0.02  # RMS command that sensor noise may cause, over half the actuator's range
ASSUMED_BITS = 12  # of a sensor whose noise and resolution are not given
LOAD = 0.1  # of half the actuator's range
UNSTABLE, OVER = 1e6, 1e3  # costs that rank below every design within the limits


@dataclass(frozen=True)
class Tuning:
    """A PID, and its worst figures over the plant's range."""

    pid: Pid
    stable: bool
    ms: float
    mt: float
    noise: float
    doubt: float  # the worst Ms or Mt on the plant's rivals

    def within(self, peak: float = PEAK, noise: float = NOISE) -> bool:
        slack = 1.005  # for rounding the gains
        worst = max(self.ms, self.mt, self.doubt / DOUBT)
        return self.stable and worst <= peak * slack and self.noise <= noise * slack


def _half_turns(curves: Response) -> Row:
    """About zero, along the last axis: from the ends, and each crossing of the negative reals."""
    crossed = np.diff(np.signbit(curves.imag))
    *which, at = np.unravel_index(np.flatnonzero(crossed), crossed.shape)
    before, after = curves[*which, at], curves[*which, at + 1]
    total = np.angle(curves[..., -1]) - np.angle(curves[..., 0])
    np.add.at(
        total, tuple(which), np.angle(after * before.conj()) - np.angle(after) + np.angle(before)
    )
    return np.asarray(np.rint(total / math.pi))


class _Judge:
    """Scores many controllers at once against the linearised plant."""

    def __init__(self, loop: AssistLoop, plant: Linearised) -> None:
        settings = settings_of(loop)
        spread = math.hypot(*settings.noise[:1], *(r / 12**0.5 for r in settings.resolution[:1]))
        spread = spread or 2 * loop.sensor.half / 2**ASSUMED_BITS / 12**0.5
        self.plant = plant
        # A relay's pulses are not late, but this caution keeps the PID from chasing the ripple.
        late = plant.z ** -(relay.of(loop).cycle // 2)
        self.responses = (plant.responses * late).astype(np.complex64)
        self.share = np.gradient(plant.frequencies) * loop.period / math.pi  # of white noise
        self.noise_power = self.share * (spread / loop.actuator.half) ** 2
        # A plan takes the setpoint, so the PID is left with loads: say a step of one each move.
        steps = self.share / loop.period / loop.move_time / np.square(plant.frequencies.clip(1e-9))
        loads = np.square(LOAD * loop.actuator.half * np.abs(plant.likeliest))
        self.error_power = np.r_[0, steps[1:]] * loads
        self.sensor_power = self.share * spread**2

    def figures(self, controllers: Response) -> tuple[np.ndarray, Row, Row, Row, Row, Row]:
        """Stability, Ms, Mt, noise, the rivals' peak and RMS error, for each of `controllers`."""
        single = controllers.astype(np.complex64)[:, None]
        gain = single * self.responses
        distance = 1 + gain
        stable = np.all(_half_turns(distance) == self.plant.unstable, axis=1)  # Nyquist's criterion
        s2 = 1 / (np.square(distance.real) + np.square(distance.imag))
        t2 = (np.square(gain.real) + np.square(gain.imag)) * s2
        own = len(self.error_power)
        doubt = np.sqrt(np.maximum(s2[:, own:], t2[:, own:]).max(axis=(1, 2), initial=0))
        s2, t2 = s2[:, :own], t2[:, :own]
        noise = (np.square(np.abs(single)) * s2 @ self.noise_power).max(axis=1)
        error = ((s2 * self.error_power).sum(axis=2) + t2 @ self.sensor_power).mean(axis=1)
        ms, mt = np.sqrt(s2.max(axis=(1, 2))), np.sqrt(t2.max(axis=(1, 2)))
        return stable, ms, mt, np.sqrt(noise), doubt, np.sqrt(error)

    def tuning(self, pid: Pid) -> Tuning:
        controller = self.plant.controller(pid.kp, pid.ki, pid.kd, pid.filter)
        stable, *figures, _ = (value.item() for value in self.figures(controller[None]))
        pid = pid.replace(crossover=self.plant.crossover(pid))
        return Tuning(pid, bool(stable), *figures)


def _assist(loop: Loop) -> AssistLoop:
    return loop.assisted("This loop is a policy, and has no PID to tune. Use `trimtab train`.")


def assess(loop: Loop, pid: Pid, plant: Linearised | None = None) -> Tuning:
    """How robust `pid` is on the loop's plant."""
    loop = _assist(loop)
    return _Judge(loop, plant or linearise(loop)).tuning(pid)


def tune(
    loop: Loop, peak: float = PEAK, noise: float = NOISE, plant: Linearised | None = None
) -> Tuning:
    """The best PID within the limits or, where none is within them, the one that comes closest."""
    from scipy.optimize import differential_evolution

    loop = _assist(loop)
    if not (1 < peak < 100 and 0 < noise < 100):
        raise Error(f"Give a peak above 1 and a noise limit above 0, such as {PEAK} and {NOISE}.")
    plant = plant or linearise(loop)
    judge = _Judge(loop, plant)
    typical = np.median(np.abs(plant.likeliest), axis=0)
    slowest, fastest = 0.05 / max(loop.move_time, loop.delay or 0), 0.5 * math.pi / loop.period

    def gains(genes: Row) -> Row:
        """A crossover, and three times over it, give columns of kp, ki, kd and the filter."""
        crossover, reset, lead, lag = np.exp(genes[:4, :, None])
        shape = np.array([crossover**0, crossover / reset, lead / crossover, lag / crossover])
        shape[3] = np.minimum(shape[3], 4000 * loop.period)
        at = np.searchsorted(plant.frequencies, crossover)
        size = np.abs(np.take_along_axis(plant.controller(*shape), at, axis=1)) * typical[at]
        shape[:3] *= np.copysign(crossover / plant.frequencies[at] / size, genes[4, :, None])
        return shape

    def cost(genes: Row) -> Row:
        stable, ms, mt, effort, doubt, error = judge.figures(plant.controller(*gains(genes)))
        loud = (effort / noise) ** 0.25  # where the limits clash, noise gives way the most
        excess = np.max([ms / peak, mt / peak, doubt / DOUBT / peak, loud], axis=0)
        ranked = np.where(excess > 1, OVER + np.log(excess), np.log(error))
        return np.nan_to_num(np.where(stable, ranked, UNSTABLE), nan=UNSTABLE)

    bounds = [*np.log([(slowest, fastest), (0.01, 100), (0.01, 10), (0.003, 1)]), (-1, 1)]
    with np.errstate(all="ignore"):
        low, high = np.transpose(bounds)
        draws = np.random.default_rng(0).uniform(low, high, (8, 64, 5))
        costs = np.concatenate([cost(batch.T) for batch in draws])
        best = differential_evolution(
            cost,
            bounds,
            init=draws.reshape(-1, 5)[np.argsort(costs)[:32]],
            **{"maxiter": 70, "tol": 0, "atol": 2e-3, "seed": 0, "polish": False},
            **{"vectorized": True, "updating": "deferred", "recombination": 0.9},
        )
    if best.fun >= UNSTABLE:
        raise Error(
            "No PID keeps this plant stable across sensor.range. Narrow the range, or shorten the "
            "period or the delay."
        )
    kp, ki, kd, lag = (float(f"{gain:.4g}") for gain in gains(best.x[:, None]).ravel())
    return judge.tuning(Pid(kp=kp, ki=ki, kd=kd, filter=lag))


def save(path: files.PathLike, pid: Pid, model: Mapping[str, Any] | None = None) -> None:
    """Put gains, and a whole `[model]`, in a loop file. Old gains stay as comments."""
    import tomlkit
    from tomlkit.items import Table

    loop = _assist(read(path))
    scaling.gains(loop.replace(pid=pid))  # refuses what the chip cannot hold
    old = loop.pid.model_dump(exclude_unset=True) if loop.pid else {}
    changes = {key: value for key, value in pid if value != old.get(key)}
    items = {key: tomlkit.item(value) for key, value in changes.items()}
    if isinstance(tomlkit.parse(files.read_toml(path, SIZE_LIMIT)).get("pid"), Table):
        for key in changes.keys() & old.keys():
            items[key].comment(f"was {old[key]}")
    edit(path, {"pid": items} | ({"model": model} if model else {}), afresh=["model"])
