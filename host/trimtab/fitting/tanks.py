"""Tanks that drain through a hole, as another reading of a log that starts once from zero.

They fill almost as one lag would. But a low level needs more command than that lag says, and a
high one answers twice as strongly and far later.
"""

import math

import numpy as np
from numpy.polynomial import polynomial

from trimtab.fitting import terms as t
from trimtab.fitting.data import is_one_move, travel
from trimtab.fitting.estimate import memory_of, predicted
from trimtab.fitting.model import Model
from trimtab.fitting.rivals import RULED_OUT
from trimtab.fitting.signals import is_creeping
from trimtab.loop.rows import Row
from trimtab.plants import physical as c
from trimtab.plants.physical import Physical

QUICKEST = 3.0  # seconds: the time constant of a tank, where a pump's or a motor's is less
POINTS = 400  # in a run


def _filling(inflows: Row, upper: float, lower: float) -> Row:
    """The level of a tank that another drains into. Times are in steps, and a flow of 1 holds 1."""
    a, b, first, second, levels = 1 / upper, 1 / lower, 0.0, 0.0, [0.0]
    for inflow in inflows[:-1].tolist():  # implicit steps of each outflow, the root of its level
        first = math.sqrt(a * a / 4 + first * first + a * inflow) - a / 2
        second = math.sqrt(b * b / 4 + second * second + b * first) - b / 2
        levels.append(second * second)
    return np.array(levels)


def _physical(full: float, flow: float, upper: float, lower: float, late: float) -> Physical:
    """The tanks near the level `full`, which the command `flow` holds. Times are in seconds."""
    parts = np.linspace(0.03, 1.4, 30)
    hold = polynomial.polyfit(full * (parts - 0.5), flow * np.sqrt(parts), 3)
    inertia = 2 * upper * lower * flow / full * np.array([0.5**0.5, 0.6 / full])
    drag = (upper + lower) * flow / full
    terms = {"hold": hold.tolist(), "drag": [drag], "inertia": inertia.tolist()}
    return Physical(about=full / 2, reach=abs(full), dead_time=late, **terms)


def tanks(model: Model) -> Physical | None:
    """One or two tanks that began empty and off, unless the log rules them out."""
    from scipy.optimize import least_squares

    best, (output, command, *extras) = model.estimate, model.units.spanned().channels
    record, *others = best.problem.records
    u = command.centre + command.scale * best.problem.sign * record.delayed(0, 0)
    read = record.weight > 0
    y, ticks = (output.centre + output.scale * record.y)[read], np.flatnonzero(read)
    once = travel([record]) < 1.5 or is_one_move([record])
    # Under a command that is still creeping up, a tank can pass for an integrator or a quick rig.
    creeps = is_creeping(u[read])
    stepped = once and abs(u[0]) < 0.05 * u[-1] and model.time_constant >= QUICKEST
    empty = abs(y[0]) < 0.1 * y[-1] + 3 * model.noise * creeps and model.reads_nothing
    if extras or others or not (empty and (stepped or creeps)):
        return None
    grid, step = np.linspace(0, len(u), POINTS, retstep=True)
    poured = np.r_[0, np.cumsum(np.maximum(u, 0) / u[-1])]

    def fitted(logs: Row) -> tuple[Row, Row]:
        upper, lower, late = np.exp(logs)
        totals = np.interp(np.r_[grid, len(u) + step] - late, np.arange(len(poured)), poured)
        levels = _filling(np.diff(totals) / step, upper / step, lower / step)
        terms = np.c_[np.interp(ticks, grid, levels), np.ones(len(y))]
        sizes = np.linalg.lstsq(terms, y)[0]
        return (terms @ sizes - y) / output.scale, np.asarray(sizes, float)

    span, latest = math.log(len(u)), math.log(1.5 * (max(best[t.DELAY], 0) + best[c.LAG] + 2))
    bounds = [-3.0] * 3, [span + 3, span + 3, latest]
    start = [span - 2.5, span - 3, latest - 1]
    found = least_squares(lambda logs: fitted(logs)[0], start, bounds=bounds, max_nfev=30)
    misses, (full, _) = fitted(found.x)
    plain = (predicted(best.terms[:1], record, 0.0)[0] - record.y)[read]
    against = len(y) / memory_of(plain) * math.log(misses @ misses / (plain @ plain + 1e-30))
    upper, lower, late = (np.exp(found.x) * model.step).tolist()
    slow = upper + lower > (QUICKEST if creeps else late)
    if not (full > 0 and against < 1.5 * RULED_OUT and slow):
        return None
    # Drift misleads a free run about the dead time, and a ramp shows only its sum with the lags.
    late = max(late, model.dead_time - min(upper, lower)) + creeps * min(upper, lower) / 2
    return _physical(float(full), float(u[-1]), upper, lower, late)
