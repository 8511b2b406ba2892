"""The models that a log cannot rule out, and that a PID would find hardest.

The dead time, the drag and the inertia are pushed in turn, and the rest refitted, until the log
speaks against them. The PID keeps Ms and Mt within 1.8 on the model and within 2.0 on every rival,
and the model file keeps the rivals for `trimtab tune`.
"""

import math
from dataclasses import replace

import numpy as np

from trimtab.fitting import terms as t
from trimtab.fitting.additions import foreign_groups, rubbing
from trimtab.fitting.data import is_gradual, travel, undriven
from trimtab.fitting.estimate import STARTS, Estimate, covariance, paced, refine
from trimtab.fitting.feedback import jumps
from trimtab.fitting.pruning import MASS, without
from trimtab.plants import physical as c

RULED_OUT = 12.0  # the chi-square at which a model stops being plausible
LAGS = (c.STIFFNESS, c.INERTIA, c.LAG)
CURVES = (c.HOLD_2, c.HOLD_3, c.DRAG_1, c.DRAG_2, c.INERTIA_1, *range(t.BEND_2, t.KINK + 1))
CURVES += (c.SINE, c.COSINE, c.WAVE)


def _pushed(base: Estimate, term: int, direction: float, unit: float) -> Estimate | None:
    """The plausible model in which one term is furthest from the best, with the others refitted.

    Drag and inertia move by factors, and the rest by multiples of `unit`.
    """
    place = base.free.index(term)
    along = covariance(base, base.variance * base.memory)[0][place]
    spread = math.sqrt(RULED_OUT * along[place]) / unit
    if not spread > 0.01:
        return None
    others = [index for index in base.free if index != term]
    distance, found, latest = min(spread, 0.4), None, base
    for _ in range(6):
        value = base[term] + direction * distance * unit
        if term in (c.DRAG, c.INERTIA):
            value = base[term] * math.exp(direction * distance)
        # The other terms start either where they were, or where a straight line leads.
        change = along / along[place] * (value - latest[term])
        terms = latest.terms.copy()
        terms[:, base.free] += change[: len(base.free)]
        terms[:, STARTS] += change[len(base.free) :].reshape(len(terms), -1)
        starts = (
            one.having({term: value}, others) for one in (latest, replace(latest, terms=terms))
        )
        trial = refine(min(starts, key=lambda one: one.variance), 10, like=base)
        against = base.evidence(trial)
        if against < 1.5 * RULED_OUT:
            found = latest = trial
            if against > 0.6 * RULED_OUT or distance > 2 or trial[term] != value:
                break
        distance *= min(max(math.sqrt(RULED_OUT / max(against, 1e-9)), 0.5), 2.0)
    return found


def _shown(now: Estimate) -> float:
    """The highest frequency at which the command's effect stands well above the errors."""
    blind = replace(now, problem=replace(now.problem, records=undriven(now.problem.records)))
    count = len(now.errors)
    taper = np.sin(np.minimum(np.linspace(5, 0, count), 1) * math.pi / 2) ** 2
    powers = np.abs(np.fft.rfft(np.array([blind.errors - now.errors, now.errors]) * taper)) ** 2
    edges = np.unique(2 * np.geomspace(0.5, count / 4, 2 * count.bit_length()).astype(int))
    effect, error = np.add.reduceat(powers, edges, axis=1)[:, :-1]
    return 2 * math.pi / count * float(edges[1:][effect > 4 * error].max(initial=2))


def _leaps(now: Estimate) -> bool:
    records = now.problem.records
    return any(jumps(one.delayed(0, 0), np.where(one.weight, one.y, np.nan)) for one in records)


def _blunt(now: Estimate, shown: float) -> list[Estimate]:
    """With dead time for most of each lag that is too quick for a smooth command to try.

    Such a log shows only the sum of those lags, and drift can pass for their shape.
    """
    if not is_gradual(now.problem.records) or now.adrift.variance < 3 * now.variance:
        return []
    b, drag, k = now[c.INERTIA], now[c.DRAG], max(now[c.STIFFNESS], 1e-30)
    quick = min(b / (drag + math.sqrt(b * k)), drag / k / 2)
    lags = np.array([drag / k - quick, quick, now[c.LAG]])
    lost = lags * (1 - np.minimum(lags * shown / 3, 1) ** 2)
    slow, quick, lag = lags - lost
    late = max(now[t.DELAY], 0.0) + lost.sum()
    terms = {c.INERTIA: k * slow * quick, c.DRAG: k * (slow + quick), c.LAG: lag, t.DELAY: late}
    return [now.having(terms)]


def _shelled(base: Estimate) -> list[Estimate]:
    """With the lightest shell that the log allows around a slow mass, and dead time for its lags.

    A smooth command hardly shows the shell, whose gain stays high far above the crossover.
    """
    bare = without(base, c.INERTIA, c.LAG)
    if base.evidence(bare) > 3 * RULED_OUT:
        return []
    return [_pushed(bare, c.DRAG, -1, bare[c.DRAG]) or bare]


def _unseen(best: Estimate, shown: float, leaps: bool) -> list[Estimate]:
    """With dead time for lags that are too quick to show, which no nearby model would reveal.

    A leap of the command tries every frequency, so it does show the lags that the model has.
    """
    hidden = 0.7 / shown - leaps * best.fast_time
    if best[t.DELAY] < -0.9:  # the command was logged late, so the true dead time is unknown
        hidden = max(hidden, 2.0)
    return [best.having({t.DELAY: best[t.DELAY] + hidden})] if hidden > 0.5 else []


def _foreign(base: Estimate, leaps: bool) -> list[Estimate]:
    """With an inverse response or a resonance that the log shows, though too little to keep.

    Also without a resonance that was kept, which may only mimic a command that is logged late.
    """
    found = []
    if base[c.SHARE]:
        found += [rigid := without(base, c.SHARE), *_unseen(rigid, _shown(rigid), leaps)]
    for guesses in foreign_groups(base):
        if not set(guesses[0]) <= set(base.free):
            tried = (refine(base.having(one, [*base.free, *one]), 5) for one in guesses)
            richer = refine(min(tried, key=lambda one: one.variance), 10)
            found += [richer] * (richer.evidence(base) > 5 * RULED_OUT)
    return found


def _sprung(base: Estimate) -> list[Estimate]:
    """With the sensor beyond a spring in place of the quick lags, if the log speaks for that.

    A gentle command hardly rings a belt. So its pitch has to be searched for, and is then known
    too roughly for a PID to rely on.
    """
    b, k = base[c.INERTIA], max(base[c.STIFFNESS], 1e-30)
    drag = base[c.DRAG] + k * base[c.LAG] + base[c.SLOW_GAIN] * base[c.SLOW_TIME]
    gone = dict.fromkeys((c.INERTIA, c.LAG, c.LEAD, c.SLOW_GAIN, c.FAR_GAIN), 0.0)
    free = [index for index in base.free if index not in (*gone, *MASS, c.SHARE, c.DAMPING)]
    plain = base.having(gone | {c.DRAG: drag, c.SHARE: 1.0, c.DAMPING: 0.08}, [*free, c.PITCH])
    quick = min(base.fast_time, 1 + max(base[t.DELAY], 0.0) + 2 * math.sqrt(b / k))
    pitches = np.geomspace(1 / quick, min(5 / quick, 2.5), 7)
    guesses = ({c.PITCH: one, t.DELAY: max(quick - 1 - 1.5 / one, 0.0)} for one in pitches)
    tried = min((refine(plain.having(one), 4) for one in guesses), key=lambda one: one.variance)
    found = refine(tried.having({}, [*tried.free, c.DAMPING]), 10)
    # Three poles can mimic a belt, with a swing that is far quicker than the rig.
    pull = k + base[c.SLOW_GAIN]
    swings = base[c.DRAG] ** 2 < 1.5 * b * pull and drag / k > 3 * math.sqrt(b / pull)
    if found.evidence(base) < (-10 * RULED_OUT if swings else RULED_OUT * 2 / 3):
        return []
    sharper = found.having({c.DAMPING: max(found[c.DAMPING] / 2, 0.03)})
    return [sharper.having({c.PITCH: part * found[c.PITCH]}) for part in (0.88, 1.0, 1.12)]


def _curved(base: Estimate, simplest: Estimate) -> list[Estimate]:
    """With a gain or lags that vary in another way, if next readings show that as well.

    Under drift or feedback, an actuator's curve and a tank's lags look much alike.
    """
    if travel(base.problem.records) < 2.2:  # one step cannot tell a curve from drift
        return []
    bent = any(base[index] for index in CURVES)
    straight = refine(replace(simplest, problem=base.problem), 5) if bent else base
    groups = (t.BEND_2,), (c.HOLD_2, c.DRAG_1, c.INERTIA_1)
    found = (refine(straight.having({}, [*straight.free, *group]), 10) for group in groups)
    return [one for one in found if one.evidence(straight) > RULED_OUT > base.evidence(one) / 2]


def _rubbing(base: Estimate) -> list[Estimate]:
    """With all the friction that the log allows. It hides a motor's gain, and how far it coasts."""
    for friction in (0.4, 0.2, 0.1):
        found = refine(base.having(rubbing(base, friction)), 10)
        if base.evidence(found) < RULED_OUT:
            return [found]
    return []


def _rising(base: Estimate) -> list[Estimate]:
    """From the first half of a pulse alone, if that shows another rig than the whole.

    Friction brakes a motor to a dead stop, so that its speed seems to settle far sooner.
    """
    record, *others = base.problem.records
    moved = np.flatnonzero(np.diff(record.delayed(0, 0)))
    if others or len(moved) != 2 or record.weight[moved[0] : moved[1]].sum() < 5:
        return []
    half = record.piece(0, moved[1] + 2 + int(base[t.DELAY]))
    whole = replace(base, problem=replace(base.problem, records=[half]))
    found = refine(whole, 20)
    return [found] * (found.evidence(whole) > RULED_OUT)


def rivals(best: Estimate, simplest: Estimate) -> list[Estimate]:
    """Later, quicker, slower and stronger models than `best`, as far as the log allows.

    Lags that `best` does without are put back, and its curves stay as they are.
    """
    free = [index for index in best.free if index not in CURVES] + list(LAGS)
    loose = replace(best, problem=replace(best.problem, anchor=0.0))
    part = min(max(best[t.DELAY], 0.0) / 4, 0.5) * (c.INERTIA not in best.free)
    seeded = {c.INERTIA: best[c.INERTIA] + part * best[c.DRAG], t.DELAY: best[t.DELAY] - part}
    base = refine(loose.having(seeded, free), 15)
    shown, leaps = _shown(base), _leaps(base)
    found = [base, *_unseen(best, shown, leaps), *_foreign(base, leaps), *_curved(base, simplest)]
    found += _rising(base) if leaps else _blunt(base, shown)
    if best.problem.feedback or not leaps:
        found += _sprung(base)
    if not best[c.FRICTION] and (best.integrates or base.integrates):
        found += _rubbing(base)
    # Only a fast observer makes a fit heed what happens above the crossover.
    quick = paced(base, base.problem.fastest)
    if quick.variance < 0.8 * base.variance:
        found.append(refine(quick, 10))
    if c.SLOW_GAIN not in free:
        times = np.geomspace(2 * base.fast_time, max(base.problem.longest / 8, 2), 2)
        masses = [{c.SLOW_GAIN: 0.3 * base[c.DRAG] / time, c.SLOW_TIME: time} for time in times]
        tried = [refine(base.having(one, [*free, *one]), 10) for one in masses]
        if (massive := min(tried, key=lambda one: one.variance)).evidence(base) > 4:
            found.append(base := massive)
    if base[c.SLOW_GAIN] and not leaps:
        found += _shelled(base)
    pushes = [(t.DELAY, 1, base.fast_time), (c.DRAG, -1, base[c.DRAG]), (c.DRAG, 1, base[c.DRAG])]
    if base[c.INERTIA] > base[c.DRAG]:
        pushes += [(c.INERTIA, -1, base[c.INERTIA]), (c.INERTIA, 1, base[c.INERTIA])]
    if base[c.STIFFNESS] < 0:
        pushes.append((c.STIFFNESS, -1, -base[c.STIFFNESS]))
    return found + [one for push in pushes if (one := _pushed(base, *push))]
