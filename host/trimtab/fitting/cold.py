"""What a rig could be at its setpoint, if its log shows only one start from off.

Its quick response then showed only at rest, where a tank is quicker and a pump is weaker.
"""

import numpy as np

from trimtab.errors import Error
from trimtab.fitting import terms as t
from trimtab.fitting.data import is_one_move
from trimtab.fitting.estimate import refine
from trimtab.fitting.feedback import ONE_SETPOINT
from trimtab.fitting.model import Model
from trimtab.fitting.rivals import CURVES, RULED_OUT
from trimtab.fitting.signals import held, roughness
from trimtab.loop.rows import Row
from trimtab.plants import physical as c
from trimtab.plants.physical import Physical

STEEPER = 1.6  # times the mean slope: what an actuator may have within a step from off
SQUARE = 2.0  # the same for a flow, a speed or a level, which may go as the command's square
LATER = 0.3  # of the time that a start takes to rise: the dead time that it could hide


def steepness(model: Model) -> float:
    return SQUARE if model.reads_nothing else STEEPER


def steeper(model: Model, off: float, on: float) -> Physical:
    """The same step from `off` to `on`, if its first part was lost in a dead band."""
    corner = on + (off - on) / steepness(model)
    points = (off, off), (corner, off + t.LEAK * (corner - off)), (on, on)
    return model.physical.replace(curve=sorted(points))


def stuck(model: Model) -> list[Physical]:
    """With as much of the command lost to friction as a speed's one start from zero allows.

    A controller's command rises as smoothly as the speed does, so that loss passes for a slow lag.
    """
    best, (off, on) = model.estimate, sorted(model.inputs[0].range, key=abs)
    record, *others = best.problem.records
    first = record.u[0, 0]
    begun = abs(off) < 0.05 * abs(on) and abs(first) > 0.9 and not others
    if model.lone_step or not (begun and model.reads_nothing and is_one_move([record])):
        return []
    free, tried = [index for index in best.free if index not in CURVES], []
    edge = t.BAND_WIDTH if (up := first < 0) else t.BAND_LOW  # the one that is away from off
    for lost in (0.4, 0.3, 0.2, 0.13, 0.07):
        band = {t.BAND_LOW: first, t.BAND_WIDTH: 1.0} | {edge: 2 * lost if up else 1 - 2 * lost}
        lighter = {index: best[index] * (1 - lost) for index in (c.STIFFNESS, c.DRAG, c.INERTIA)}
        one = best.having(dict.fromkeys(CURVES, 0.0) | band | lighter, free)
        hold = float(t.effect(one.terms[0], first)) - one[c.STIFFNESS] * one[t.LEVEL]
        starts = (one.having({c.HOLD: hold, t.DELAY: part * one[t.DELAY]}) for part in (1, 0.3))
        tried.append(min((refine(start, 12) for start in starts), key=lambda it: it.variance))
    nearest = sorted(tried, key=lambda one: one.variance)[:2]
    between = (refine(one.having({}, [*free, edge]), 15) for one in nearest)
    likeliest = min(between, key=lambda one: one.variance)
    allowed = [one for one in tried if likeliest.evidence(one) < 2 * RULED_OUT]
    late = max(one.dead_time for one in (model.physical, *model.rivals))
    ends = [likeliest, *allowed[:1], *allowed[1:][-1:]]
    return [model.units.spanned().physical(one).replace(dead_time=late) for one in ends]


def rising(y: Row, part: float) -> int:
    """The samples that the reading takes to cover this part of its range."""
    return int(np.argmax(np.abs(held(y) - held(y)[0]) > part * np.ptp(held(y))))


def stood_still(runs: list[tuple[Row, Row]]) -> bool:
    """Whether these are a motor's tests from zero, and some begin with their step already made."""
    if not any(u[0] and not np.ptp(u) for u, _ in runs):
        return False
    commands, reach = np.concatenate([u for u, _ in runs]), max(np.ptp(held(y)) for _, y in runs)
    still = all(abs(held(y)[0]) < 0.02 * reach + 4 * roughness(y) for _, y in runs)
    return still and bool(np.abs(commands).min() < 0.02 * np.ptp(commands))


def warmed_up(model: Model, u: Row, y: Row) -> list[Physical]:
    """Rivals from a controller's gentle start. A swing may be its own, so that is refused."""
    physical = model.physical
    risen, flat_out = np.abs(held(y) - held(y)[0]) / np.ptp(held(y)), u == u.max()
    if flat_out.sum() > 5 and risen[flat_out].max() > 0.6:
        return []  # the command left its limit near the setpoint, which tried the rig there
    if physical.drag[0] ** 2 < physical.inertia[0] * sum(physical.hold[1:2]):  # a damping under ½
        raise Error(ONE_SETPOINT)
    late = max(physical.dead_time, LATER * model.period * rising(y, 0.63))
    return [physical.replace(dead_time=late), steeper(model, 0.0, float(u.max()))]
