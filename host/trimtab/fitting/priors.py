"""What is expected of a rig before its log is seen."""

import math

import numpy as np
from numba.extending import register_jitable

from trimtab.fitting import terms as t
from trimtab.fitting.data import Stretch
from trimtab.loop.rows import Row
from trimtab.plants import physical as c
from trimtab.plants.caching import kept

OUTSIDE = 2.2  # halves of the log's range, out to which the model has to make sense
WAVES = (4.0, 14.0)  # radians of a ripple over half the log; a cubic serves for a longer one
LEVELS = (-OUTSIDE, -1.0, 1.0, OUTSIDE)
SHAPES = (c.DRAG_1, c.DRAG_2, c.INERTIA_1, t.BEND_2, t.BEND_3, t.KINK)
OF_START = 5  # doubts; those of the model follow
OF_BOTH = OF_START + len(SHAPES) + 2 * len(LEVELS) + 4


@register_jitable  # type: ignore[untyped-decorator]
def holding(p: Row, u: Row) -> float:
    """The effect that would keep the rig where it begins, under the first of the inputs `u`."""
    x = p[t.LEVEL]
    held = p[c.HOLD] + x * (p[c.STIFFNESS] + x * (p[c.HOLD_2] + x * p[c.HOLD_3]))
    held = held + p[c.SINE] * math.sin(p[c.WAVE] * x) + p[c.COSINE] * math.cos(p[c.WAVE] * x)
    for i in range(1, len(u)):
        first = t.EXTRAS + t.EACH * (i - 1)
        held += u[i, 0] * (p[first + t.GAIN] + x * p[first + t.GAIN_1])
    return float(held)


@kept()
def _doubts(
    terms: Row, u: Row, samples: int, midway: bool, rested: bool, moving: bool, lead: int, out: Row
) -> None:
    for row in range(len(terms)):
        p, misses = terms[row], out[row]
        push = t.effect(p, u[0, 0] + p[t.EARLIER]) + p[t.LOAD] - holding(p, u)
        push -= min(max(push, -p[c.FRICTION]), p[c.FRICTION])
        time = p[c.DRAG] + math.sqrt(p[c.INERTIA]) + (0.0 if midway or moving else samples / 10)
        # Most logs begin at rest, but one that does not may begin anywhere.
        for i, miss in enumerate((push, p[t.SPEED] * time, p[t.MASS], p[t.EARLIER])):
            weight = 2.5 if rested else 0.7 if i == 3 else 1.0
            misses[i] = weight * math.asinh(miss / (0.1 if midway else 0.01))
        if moving:
            misses[0], misses[1], misses[2] = push, p[t.SPEED] * time, 2 * p[t.MASS]
            misses[3] = math.asinh(p[t.EARLIER] / 0.03)
        misses[4] = math.asinh(p[t.LOAD] / 0.01)
        if len(misses) == OF_START:
            continue
        misses[4] = p[t.LOAD] / 1e-5  # the first run's load is a part of the hold
        for i, term in enumerate(SHAPES):
            misses[OF_START + i] = p[term] / 0.3
        misses[-1] = 0.7 * math.asinh(50 * p[t.HEAD] / (lead + 1))
        # Between two commands, ever more friction and gain give much the same log.
        misses[-2] = 1.5 * math.log(1.01 - p[c.FRICTION])
        # The command that holds a level may flatten outside the log, but should not turn back.
        turns, k = misses[OF_START + len(SHAPES) : -2], p[c.STIFFNESS]
        for i, x in enumerate(LEVELS):
            bend = x * (2 * p[c.HOLD_2] + 3 * x * p[c.HOLD_3])
            turns[2 * i] = 1 + bend / (k + 1e-3) if k > 0 else 0.0
            turns[2 * i + 1] = 1 + x * (p[c.DRAG_1] + x * p[c.DRAG_2]) - 0.15
        turns[-2] = 1 + 2 * p[t.BEND_3] - 2 * abs(p[t.BEND_2]) - 0.05
        turns[-1] = p[c.WAVE] - WAVES[0] if p[c.WAVE] else 0.0
        for i in range(len(turns)):
            turns[i] = min(turns[i], 0.0) / 0.02


def doubts(terms: Row, record: Stretch, leading: bool) -> Row:
    """Misses in standard deviations, for each row of `terms`. The model's count if `leading`."""
    out = np.empty((len(terms), OF_BOTH if leading else OF_START))
    _doubts(
        terms,
        record.u,
        len(record),
        record.start > 0,
        bool(record.rested),
        record.moving,
        record.lead,
        out,
    )
    return out
