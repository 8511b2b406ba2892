"""Seeded rigs of many kinds, and logs of them as their owners might record them. A tick is 1 s."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import signal

from trimtab.loop.rows import Row
from trimtab.plants.physical import Response

SHAPES = ("lags", "lags", "late", "boiler", "swinging", "integrator", "motor")
TESTS = ("step", "pulse", "few steps", "many steps", "closed loop")
RARER = ("late step", "sweep", "relay")


@dataclass(frozen=True)
class RandomRig:
    """Dead time, a lag that friction may hold, and then a linear system. Commands are 0 to 100."""

    shape: str
    numerator: Row
    denominator: Row
    delay: int
    first_lag: float  # zero for none
    friction: float
    idle: float  # the command under which it rests, at a reading of 20
    scale: float  # seconds in which it answers
    noise: float = 0.0
    count: float = 0.0
    drift: float = 0.0  # of an unmeasured load, in `scale` seconds

    def start(self, seed: int) -> Callable[[float], float]:
        """A function that holds a command for a tick, and gives the next reading."""
        rng = np.random.default_rng(seed)
        a, b, c, *_ = signal.cont2discrete(signal.tf2ss(self.numerator, self.denominator), 1.0)
        pipe, x, speed, load = deque([0.0] * self.delay), np.zeros(len(a)), 0.0, 0.0
        part = -math.expm1(-1 / self.first_lag) if self.first_lag else 1.0

        def step(command: float) -> float:
            nonlocal x, speed, load
            pipe.append(min(max(command, 0.0), 100.0) - self.idle)
            load += self.drift / math.sqrt(self.scale) * rng.normal()
            speed += part * (pipe.popleft() + load - speed)
            speed -= min(max(speed, -part * self.friction), part * self.friction)
            x = a @ x + b[:, 0] * speed
            reading = 20 + float(c[0] @ x) + self.noise * rng.normal()
            return round(reading / self.count) * self.count if self.count else reading

        return step

    def response(self, z: Response) -> Response:
        a, b, c, *_ = signal.cont2discrete(signal.tf2ss(self.numerator, self.denominator), 1.0)
        states = np.linalg.solve(z[:, None, None] * np.eye(len(a)) - a, b)
        kept = math.exp(-1 / self.first_lag) if self.first_lag else 0.0
        return np.asarray(states[..., 0] @ c[0] * (1 - kept) / (1 - kept / z) * z**-self.delay)


@dataclass(frozen=True)
class RandomLog:
    rig: RandomRig
    test: str
    u: Row
    y: Row
    setpoint: Row | None = None
    owners: tuple[float, float] | None = None  # the kp and ki that a closed loop ran under


def _spread(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _clean_rig(rng: np.random.Generator) -> RandomRig:
    shape, slow = SHAPES[rng.integers(len(SHAPES))], _spread(rng, 15, 200)
    gain = _spread(rng, 0.2, 5) * (-1 if rng.random() < 0.15 else 1)
    delay = round(slow * (_spread(rng, 0.3, 2) if shape == "late" else _spread(rng, 0.005, 0.25)))
    lags = [slow * _spread(rng, 0.02, 0.7) for _ in range(rng.integers(3))]
    top, bottom, first, friction, idle = [gain], [slow, 1.0], 0.0, 0.0, 0.0
    if shape == "boiler":  # a shell that heats quickly, around a slow mass
        mass, share = slow * _spread(rng, 0.1, 0.4), _spread(rng, 0.25, 0.7)
        top, bottom = [gain * mass, gain], list(np.polymul(bottom, [mass * share, 1]))
        lags = [lag / 4 for lag in lags]
    elif shape == "swinging":
        bottom = [(slow / 3) ** 2, 2 * rng.uniform(0.1, 0.8) * slow / 3, 1.0]
        lags, delay, idle = [lag / 4 for lag in lags[:1]], delay // 3, 50.0
    elif shape in ("integrator", "motor"):
        top, bottom, idle, lags = [gain / slow], [1.0, 0.0], 50.0, lags[:1]
        if shape == "motor":
            first, friction, lags = slow / 3, rng.uniform(0.5, 4), [lag / 6 for lag in lags]
            delay //= 4
    for lag in lags:
        bottom = list(np.polymul(bottom, [lag, 1.0]))
    scale = slow + sum(lags) + delay
    return RandomRig(shape, np.array(top), np.array(bottom), delay, first, friction, idle, scale)


def _commands(rng: np.random.Generator, rig: RandomRig, test: str) -> Row:
    lead = max(3, round(rig.scale * _spread(rng, 0.05, 0.5)))
    size = rng.uniform(0.3, 1) * (100 - rig.idle)
    levels, holds = [size], [_spread(rng, 1.5, 6)]
    if test == "pulse":
        levels, holds = [size, 0.0], [_spread(rng, 0.4, 2), _spread(rng, 1.5, 4)]
    elif test == "late step":
        lead = round(rig.scale * _spread(rng, 1.5, 6))
    elif test == "sweep":
        times = np.linspace(0, 1, round(rig.scale * _spread(rng, 8, 20)))
        turns = len(times) / rig.scale * times * (0.5 + _spread(rng, 1, 5) * times)
        return rig.idle + size * (np.sin(turns) if rig.idle else np.sin(turns / 2) ** 2)
    elif test not in ("step", "relay"):
        count = rng.integers(3, 6) if test == "few steps" else rng.integers(8, 25)
        levels = [size, *(rng.uniform(0, 100, count - 1) - rig.idle)]
        holds = [_spread(rng, 0.3, 1.5) * (1 + (test == "few steps")) for _ in levels]
    ticks = [lead, *(math.ceil(hold * rig.scale) for hold in holds)]
    return np.repeat(np.array([0.0, *levels]) + rig.idle, ticks)


def _owners_gains(rng: np.random.Generator, rig: RandomRig) -> tuple[float, float]:
    """A PI controller with a sensitivity under 2, and often far gentler than it could be."""
    angles = np.geomspace(1e-4, math.pi, 400)
    z, sign, slack = np.exp(1j * angles), np.sign(rig.numerator[-1]), rng.uniform(0.3, 1)
    response = sign * rig.response(z)

    def reset(kp: float) -> float:
        return 0.6 * rig.scale if rig.denominator[-1] else 8 / abs(kp * rig.numerator[-1])

    kp = 0.05 / abs(response[np.searchsorted(angles, 1 / rig.scale)])
    for _ in range(30):
        if np.abs(1 + 1.2 * kp * (1 + 1 / reset(kp) / (1 - 1 / z)) * response).min() < 0.5:
            break
        kp *= 1.2
    return sign * slack * kp, sign * slack * kp / reset(slack * kp)


def owners_pi(gains: tuple[float, float], total: float) -> Callable[[float, float], float]:
    """From a setpoint and a reading to a command. Its integral starts at `total`."""

    def step(setpoint: float, reading: float) -> float:
        nonlocal total
        total = min(max(total + gains[1] * (setpoint - reading), 0.0), 100.0)
        return round(min(max(total + gains[0] * (setpoint - reading), 0.0), 100.0), 1)

    return step


def _relay_log(
    rig: RandomRig, step: Callable[[float], float], first: float, most: float, rise: float
) -> RandomLog:
    """Of a thermostat, or a PID's autotune."""
    way, on, u, y = np.sign(rig.numerator[-1]), True, list[float](), [first]
    for _ in range(round(10 * rig.scale)):
        on = way * (y[-1] - 20) < rise * (1.1 if on else 0.9)
        u.append(most if on else max(2 * rig.idle - most, 0.0))
        y.append(step(u[-1]))
    return RandomLog(rig, "relay", np.array(u), np.array(y[:-1]))


def random_log(seed: int, tests: tuple[str, ...] = TESTS) -> RandomLog:
    """Every log moves its reading by at least 25 times the noise, so each one is usable."""
    rng = np.random.default_rng([seed, 15])
    rig, test = _clean_rig(rng), tests[rng.integers(len(tests))]
    u = _commands(rng, rig, test)
    swing = float(np.ptp(list(map(rig.start(0), u))))
    if test == "closed loop":
        swing = abs(rig.numerator[-1]) * 50 * (rig.scale if rig.denominator[-1] == 0 else 1)
    noise = swing * _spread(rng, 2e-4, 0.02)
    count = swing * _spread(rng, 5e-4, 0.025) * (rng.random() < 0.6)
    drift = np.ptp(u) * _spread(rng, 0.002, 0.03) * (rng.random() < 0.5)
    rig = replace(rig, noise=noise, count=count, drift=float(drift))
    step, y = rig.start(seed), [20 + noise * rng.normal()]
    y[0] = round(y[0] / count) * count if count else y[0]
    if test == "relay":
        return _relay_log(rig, step, y[0], float(u[-1]), swing / 2)
    if test != "closed loop":
        return RandomLog(rig, test, u, np.array(y + list(map(step, u[:-1]))))
    kp, ki = _owners_gains(rng, rig)
    control, commands = owners_pi((kp, ki), rig.idle), []
    levels = rng.uniform(0.5, 1.5, rng.integers(1, 6)) - (0.0 if rig.idle == 0 else 1.0)
    levels[0] = math.copysign(max(abs(levels[0]), 0.5), levels[0])
    ticks = [math.ceil(rig.scale * hold) for hold in (0.2, *rng.uniform(3, 6, len(levels)))]
    setpoint = 20 + math.copysign(swing, kp) * np.repeat([0.0, *levels], ticks)
    for target in setpoint:
        commands.append(control(target, y[-1]))
        y.append(step(commands[-1]))
    logged = setpoint if rng.random() < 0.6 else None
    return RandomLog(rig, test, np.array(commands), np.array(y[:-1]), logged, (kp, ki))
