"""The numbers that a fit of the physical model moves, and the run of the model over a log.

Here signals are ±1 over the log, time is in samples, and a higher command raises the level.
"""

import math

import numba
import numpy as np
from numba.extending import register_jitable

from trimtab.fitting.lanes import WIDTH, load, rows, store, take
from trimtab.loop.rows import Row
from trimtab.plants import physical
from trimtab.plants.caching import kept
from trimtab.plants.fitted import MOST_EXTRAS
from trimtab.plants.physical import (
    COEFFICIENTS,
    DRAG,
    INERTIA,
    LAG,
    LEAD,
    PITCH,
    REACH,
    SHARE,
    SLOW_GAIN,
    STIFFNESS,
)

# A row of terms is the coefficients of `plants.physical`, and then these.
DELAY, BEND_2, BEND_3, SQUASH, BAND_LOW, BAND_WIDTH, KINK = range(COEFFICIENTS, COEFFICIENTS + 7)
HEAD = KINK + 1  # samples by which a start from cold came before its log
EXTRAS = HEAD + 1
GAIN, GAIN_1, EXTRA_LAG, EXTRA_PROMPT, EXTRA_SHIFT, EACH = range(6)  # of each extra input
# Last comes how a run began: the level, its speed, the slow mass below the level, the earlier
# command above the first, a steady load, and how far the level was ahead of a lagging reading.
LEVEL = EXTRAS + EACH * MOST_EXTRAS
SPEED, MASS, EARLIER, LOAD, AHEAD, TERMS = range(LEVEL + 1, LEVEL + 7)
LEAK = 0.02  # the slope inside a dead band, since a curve has to rise

_shares, _advance = numba.njit(physical.shares), numba.njit(physical.advance, inline="always")


@register_jitable  # type: ignore[untyped-decorator]
def curved(u: Row, bend_2: Row, bend_3: Row, low: Row, width: Row, kink: Row) -> Row:
    """The effect of a command. It takes numbers or arrays."""
    past_low, past_high = u - low, u - low - width
    past_low, past_high = (past_low + abs(past_low)) / 2, (past_high + abs(past_high)) / 2
    flat = (1.0 - LEAK) * (past_low - past_high)
    bent = u - flat + kink * past_high
    return bent + (bent * bent - 1.0) * (bend_2 + bend_3 * bent)


@register_jitable  # type: ignore[untyped-decorator]
def squashed(u: Row, squash: Row) -> Row:
    """Flatter at both ends, as power is against a triac's firing angle. From 1, they are level."""
    turn = np.sqrt(squash + 1e-12)
    quarters = np.minimum(np.maximum(turn * u, -1.0), 1.0)
    wave: Row = np.sin(math.pi / 2 * quarters) / np.sin(math.pi / 2 * np.minimum(turn, 1.0))
    return wave + LEAK * (u - wave)


@register_jitable  # type: ignore[untyped-decorator]
def effect(p: Row, u: Row) -> Row:
    bent = curved(u, p[BEND_2], p[BEND_3], p[BAND_LOW], p[BAND_WIDTH], p[KINK])
    result: Row = squashed(bent, p[SQUASH])
    return result


@kept("contract")
def run(
    terms: Row,
    u: Row,
    y: Row,
    weight: Row,
    first: int,
    lead: int,
    observers: Row,
    drift: Row,
    out: Row,
) -> None:
    """For each row of `terms`, predict each reading from the inputs and the readings before it.

    `observers` has a row of `fastest` and one of `leash`. An observer with its poles near `fastest`
    radians a sample pulls the level, the speed and an unmeasured load towards the readings. `leash`
    pulls the level alone. With neither, the model runs freely. `drift` is a further load at each
    sample, or is empty.
    """
    table, lagged = np.empty((TERMS + 2, WIDTH)), np.empty((len(u), WIDTH))
    readings, commands = np.empty((1, WIDTH)), u[0]
    for top in range(0, len(terms), WIDTH):
        used = min(len(terms) - top, WIDTH)
        for lane in range(WIDTH):
            row = top + lane % used
            for j in range(TERMS + 2):
                table[j, lane] = terms[row, j] if j < TERMS else observers[j - TERMS, row]
        p, fastest, leash = rows(table, TERMS), load(table, TERMS), load(table, TERMS + 1)
        weights, b, c, k = _shares(p, 1.0), p[INERTIA], p[DRAG], p[STIFFNESS]
        # An observer that outran an inverse response or a resonance would pull the wrong way.
        sluggish = 4.0 * abs(p[LEAD]) + 2.0 * abs(p[SHARE]) / (p[PITCH] + 1e-9)
        pace = min(fastest, 1.0 / (sluggish + 1e-9))
        # The least that follows an unstable rig mirrors its pole.
        away = max(-k, 0.0) * min(1e300 * fastest, 1.0)
        falls = 2.0 * away / (c + np.sqrt(c * c + 4.0 * b * away))
        w = (pace + falls) / (1.0 + pace + falls)
        to_load = pace / (1.0 + pace + falls) * (0.5 * max(k, 0.0) + w * (c + w * b))
        to_reading = 2.0 * w + leash
        to_level = to_reading * (1.0 + falls * p[LAG])
        share = b / (b + c + p[SLOW_GAIN] - w * b * p[LEAD])
        to_speed = to_level * (falls + share * pace / (1.0 + pace + falls))
        r, v, bias = p[LEVEL] + p[AHEAD] + p[SPEED] * p[LAG], p[SPEED], p[LOAD]
        state = (r, v, r - p[MASS], p[LEVEL], r, v, r - p[MASS])
        whole = math.floor(p[DELAY])
        part, newer = p[DELAY] - whole, 0.0
        for i in range(len(u)):
            store(lagged, i, u[i, first])
        for n in range(-1, len(y)):
            at = first + n - whole
            command = take(commands, at) + p[EARLIER] * min(max(-at, 0.0), 1.0)
            if lead:
                early = min(max(at + 1.0 + p[HEAD] - lead, 0.0), min(max(lead - at, 0.0), 1.0))
                command += early * (commands[lead] - commands[0])
            older = newer
            newer = curved(command, p[BEND_2], p[BEND_3], p[BAND_LOW], p[BAND_WIDTH], p[KINK])
            if p[SQUASH] != 0.0:
                newer = squashed(newer, p[SQUASH])
            if n < 0:
                continue
            r, v, mass, reading, swing, swinging, far = state
            store(readings, 0, reading)
            for lane in range(used):
                out[top + lane, n] = readings[0, lane]
            force = bias + newer + part * (older - newer) + (drift[n] if len(drift) else 0.0)
            for i in range(1, len(u)):
                j = EXTRAS + EACH * (i - 1)
                when = first + n - max(p[DELAY] + load(table, j + EXTRA_SHIFT), 0.0)
                at = math.floor(when)
                value = take(u[i], at)
                value += (when - at) * (take(u[i], at + 1.0) - value)
                late = load(lagged, i)
                late += (value - late) / (1.0 + load(table, j + EXTRA_LAG))
                store(lagged, i, late)
                x = min(max(r, -p[REACH]), p[REACH])
                acting = late + load(table, j + EXTRA_PROMPT) * (value - late)
                force -= acting * (load(table, j + GAIN) + load(table, j + GAIN_1) * x)
            if to_level != 0.0:
                miss = weight[n] * (y[n] - reading)
                bias, v, pull = bias + to_load * miss, v + to_speed * miss, to_level * miss
                state = (
                    r + pull,
                    v,
                    mass + pull,
                    reading + to_reading * miss,
                    swing + pull,
                    swinging,
                    far + pull,
                )
            state = _advance(p, weights, state, force, 1.0)
