"""Taking terms out of a model. A lag becomes dead time, which is the safe way to be wrong."""

from dataclasses import replace

from trimtab.fitting import terms as t
from trimtab.fitting.estimate import Estimate, refine
from trimtab.fitting.search import PLAIN
from trimtab.plants import physical as c

MASS = (c.SLOW_GAIN, c.SLOW_TIME)


def without(now: Estimate, *indices: int) -> Estimate:
    """The best model in which these terms are zero."""
    values = dict.fromkeys(indices, 0.0)
    if c.STIFFNESS in indices:
        values |= {c.HOLD_2: 0.0, c.HOLD_3: 0.0}
    free = [index for index in now.free if index not in values]
    if c.INERTIA in indices:
        values[t.DELAY] = now[t.DELAY] + (now.fast_time - 1 - max(now[t.DELAY], 0)) / 2
    return refine(now.having(values, free), 25)


def delayed(now: Estimate) -> Estimate:
    """With all the dead time that the next readings show.

    A long run cannot see dead time, and would trade it away to follow an unmeasured load.
    """
    prompt = refine(replace(now, problem=replace(now.problem, anchor=0.0)), 10)
    if not now.problem.anchor or prompt[t.DELAY] < now[t.DELAY] + 1:
        return now
    others = [index for index in now.free if index != t.DELAY]
    later = refine(now.having({t.DELAY: prompt[t.DELAY]}, others), 15)
    return replace(later, free=now.free) if now.evidence(later) < 1.5 * PLAIN else now


def insisted(now: Estimate, kind: str) -> Estimate:
    """A linear model cut down to one of the plainest kinds."""
    if kind == "first-order":
        return without(now, c.INERTIA, c.LAG)
    return without(now, c.LAG, *[c.STIFFNESS] * (kind == "integrating"))


def _is_lag(now: Estimate) -> bool:
    """Whether a mass is as slow as the log is long, and so makes a lag seem an integrator."""
    slow = now[c.SLOW_TIME] > 0.45 * now.problem.answering
    return slow and now[c.SLOW_GAIN] > 3 * now[c.STIFFNESS]


def _dragging(now: Estimate) -> Estimate:
    """With a drag again, where a mass has taken its place.

    That mass was only the drag, unless the log shows the quick shell of a boiler.
    """
    drag, lag = now[c.SLOW_GAIN] * now[c.SLOW_TIME], now[c.LAG] - now[c.SLOW_TIME]
    plain = without(now.having({c.DRAG: drag, c.LAG: lag}), *MASS)
    part = max(now.fast_time / 4, 0.5)
    shell = {c.DRAG: part * (now[c.SLOW_GAIN] + now[c.STIFFNESS]), t.DELAY: now[t.DELAY] - part}
    shelled = refine(now.having(shell, [i for i in now.free if i != c.DRAG]), 15)
    return replace(shelled, free=now.free) if shelled.evidence(plain) > 3 * PLAIN else plain


def pruned(now: Estimate) -> Estimate:
    """Without the lags that the log does not show. Dead time stands in for them, which is safe."""
    if now[c.SLOW_GAIN] > 20 * (now[c.DRAG] + now[c.INERTIA]):
        now = _dragging(now)
    if _is_lag(now):
        folded = now.having({c.STIFFNESS: now[c.STIFFNESS] + now[c.SLOW_GAIN], c.SLOW_GAIN: 0.0})
        folded = folded.having({c.HOLD: now[c.HOLD] - now[c.SLOW_GAIN] * now[t.LEVEL]})
        now = refine(folded.having({}, [i for i in now.free if i not in MASS]), 25)
    for indices in ((c.STIFFNESS,), (c.LAG,), (c.INERTIA, c.LAG, c.INERTIA_1)):
        if c.INERTIA in indices and c.STIFFNESS not in now.free:
            continue
        simpler = without(now, *indices)
        slight = c.STIFFNESS in indices and simpler.adrift.variance < 2 * now.adrift.variance
        slight &= simpler.variance < 1.02 * now.variance and now.evidence(simpler) < 3 * PLAIN
        if (now.evidence(simpler) < 1.5 * PLAIN or slight) and _is_lag(simpler) <= _is_lag(now):
            now = simpler
    traces = {c.INERTIA: 0.02 * now[c.DRAG], c.LAG: 0.02}
    return now.having({index: 0.0 for index, least in traces.items() if now[index] < least})
