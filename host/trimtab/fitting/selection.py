"""Choosing the physical model of a log, and refusing a log that shows none."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from trimtab.errors import Error
from trimtab.fitting import pruning, search, signals, starts
from trimtab.fitting import terms as t
from trimtab.fitting.accuracy import centred, measure
from trimtab.fitting.data import Records, is_gradual, spread, travel, undriven
from trimtab.fitting.estimate import FASTEST, Estimate, free_error, paced, refine
from trimtab.fitting.feedback import ONE_SETPOINT, Closure
from trimtab.plants import physical as c

PLAINEST = ("first-order", "integrating", "second-order")
LINEAR = (*PLAINEST, "output-error", "linear")
CONVINCING = 30.0  # the chi-square by which a model has to beat one that ignores the command


@dataclass(frozen=True)
class Choice:
    best: Estimate
    simplest: Estimate  # the best before any group of terms was added
    horizon: int | None  # samples of each free run, if the rig wanders from a long one


def _horizon(now: Estimate) -> int | None:
    drag, k, n = now[c.DRAG], now[c.STIFFNESS], now.problem.longest
    if k < 0:
        return int(min(max(2 * now.fall_time, 5), max(n / 30, 5)))
    wanders = free_error(now) > 0.15 * spread(now.problem.records)
    return max(n // 30, 5) if wanders and k * n < 10 * drag and n >= 100 else None


def _check_follows(now: Estimate, error: float, stirred: bool) -> None:
    """Drift, or a transient that dies away, can be fitted without any help from the command."""
    problem = now.problem
    if problem.feedback and not stirred and error > 0.7 * spread(problem.records):
        raise Error(ONE_SETPOINT)
    blind = replace(problem, records=undriven(problem.records))
    free = [index for index in now.free if index in starts.LINEAR or index >= t.EXTRAS]
    # With no drag at all, a push too small to seem odd would move a rig that began at rest.
    free = [index for index in free if index not in (t.DELAY, c.DRAG)]
    tried = []
    for start in (starts.blank(blind), replace(now, problem=blind)):
        one = start.having({t.DELAY: 0.0}, free)
        tried.append(refine(paced(one, search.fastest_pace(now)), 10))
    if not min(now.evidence(paced(one, search.fastest_pace(now))) for one in tried) > CONVINCING:
        raise Error(
            "The output does not follow the input: the best model predicts it little better than "
            "one that ignores the input. Check the columns, and give --before if the command "
            "changed as the log began. " + signals.WHAT_TO_RECORD
        )


def _error(now: Estimate, horizon: int | None) -> float:
    return measure(now, horizon) if horizon else free_error(now)


def _linear(records: Records, closure: Closure) -> Estimate:
    if closure.sign is None:
        return search.linear(records, (1.0, -1.0), False)
    closed = search.linear(records, (closure.sign,), True)
    if closure.certain or closed.problem.fastest < FASTEST:  # its long run has vouched for it
        return closed
    if closure.stirred:  # the controller's inverse cannot explain a leap of the command
        other = search.linear(records, (-closure.sign,), True)
        followed = 10 * free_error(other) < min(free_error(closed), spread(records))
        return other if other.variance < closed.variance / (1 if followed else 2) else closed
    if _error(closed, _horizon(closed)) < 0.5 * spread(records):
        return closed
    # A smooth command that is not held between samples shows in the readings early, and so looks
    # like feedback. The inverse of a PID, unlike such a rig, has no inertia.
    other = search.linear(records, (-closure.sign,), False)
    sound = other[c.INERTIA] > other[c.DRAG] and free_error(other) < 0.25 * spread(records)
    return other if sound and other.variance < closed.variance / 4 else closed


def _finished(
    linear: Estimate, zero: float, kind: str | None, progress: Callable[[float], None]
) -> Estimate:
    if kind in PLAINEST:
        return pruning.insisted(linear, kind)
    best = search.confirmed(search.enriched(linear, zero, kind not in LINEAR, progress))
    return pruning.delayed(pruning.pruned(best))


def _strain(now: Estimate) -> float:
    """The chi-square that a model must earn for its terms, a long wait and unlogged commands."""
    waited = now[t.DELAY] / now.problem.answering
    earned = search.PLAIN * (len(now.free) + 2 * waited)
    return earned + CONVINCING * (now.sudden + 3 * (waited > 0.7))


def choose(
    records: Records,
    zero: float,
    closure: Closure,
    kind: str | None,
    progress: Callable[[float], None],
) -> Choice:
    """`zero` is the command 0."""
    simplest = _linear(records, closure)
    progress(0.2)
    best = _finished(simplest, zero, kind, lambda part: progress(0.2 + 0.7 * part))
    # An earlier move of the command, the other way and much later, can mimic the true response.
    late = best[t.DELAY] > best.problem.longest / 10
    mimicked = (late or best.sudden) and travel(records) < 4.5
    # So can half a swing of a smooth command, though poorly.
    mimicked |= is_gradual(records) and free_error(best) > 0.25 * spread(records)
    if mimicked and not (closure.certain if late else best.problem.feedback):
        plain = search.linear(records, (-best.problem.sign,), best.problem.feedback)
        other = _finished(plain, zero, kind, lambda part: None)
        if other.evidence(best) > _strain(other) - _strain(best):
            simplest, best = plain, other
    final = centred(best)
    horizon = _horizon(final)
    _check_follows(best, _error(final, horizon), closure.stirred)
    return Choice(final, simplest, horizon)
