"""The plan of a training: the best linear law, several short starts, and a polish of the best.

Every score is that of the integer net under its supervisor, with the drives, noise and delay but no
events. Training, validation and `run` use separate seeds. The linear law gets 4% of the time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from trimtab.loop.rows import Row
from trimtab.policy.course import Best, Course
from trimtab.policy.evolution import Evolution
from trimtab.policy.families import Laws, Nets
from trimtab.policy.lqr import regulator

RANDOM_STARTS, FINALISTS = 4, 2  # there is also a start from the linear law
LINEAR_SHARE, START_SHARE, FINAL_SHARE = 0.04, 0.035, 0.18  # of the ticks; the polish has the rest
LINEAR_SCORES = 400  # the fewest laws that are tried
THRIFTS = (1.0, 10.0, 100.0, 1000.0)  # LQRs to start from; dearer commands keep clear of limits
GAINS = (4.0, 1.0, 16.0)  # sizes of random laws; with an LQR, only the first is tried
SCOUTS = 3
GUESSES = 16  # a random start is the best of these
NEAR, FAR = 0.25, 1.0  # first steps: from the linear law, and from a random start


class Start(Protocol):
    score: float  # the best that it has had in validation
    vector: Row  # and what had it
    step: float

    def run(self, ticks: float) -> None: ...


Method = Callable[[Best, Row, float, bool], Start]  # from a vector, by a step, thorough or hasty


@dataclass
class Found:
    """The best linear law and the best net so far."""

    course: Course

    def __post_init__(self) -> None:
        course = self.course
        self.laws, self.nets = Laws(course.loop, course.prior), Nets(course.loop, course.prior)
        self.law, self.net = Best(course, self.laws), Best(course, self.nets)


def search(
    found: Found, ticks: float, method: Method = Evolution, count: int = RANDOM_STARTS
) -> None:
    course, best = found.course, found.net
    # The linear law is the baseline, so a brief training must not starve it.
    least = LINEAR_SCORES * course.few * course.length * course.batch.compiled
    for_linear = max(LINEAR_SHARE * ticks, least)
    end = course.ticks + ticks + (for_linear - LINEAR_SHARE * ticks)
    linear = found.nets.imitating(search_linear(found, for_linear), course.rng)
    best.offer(linear)
    starts = [method(best, linear, NEAR, False)]
    starts += [method(best, _guess(best, FAR), FAR, False) for _ in range(count)]
    starts = _race(starts, START_SHARE * ticks)
    finalists = [method(best, one.vector, one.step, True) for one in starts[:FINALISTS]]
    winner = _race(finalists, FINAL_SHARE * ticks)[0]
    winner.run(end - course.ticks)


def scout(found: Found, ticks: float) -> None:
    """A few random starts and no more, to see what a fair policy does."""
    best = found.net
    _race([Evolution(best, _guess(best, FAR), FAR, False) for _ in range(SCOUTS)], ticks / SCOUTS)


def _race(starts: list[Start], ticks: float) -> list[Start]:
    for start in starts:
        start.run(ticks)
    return sorted(starts, key=lambda start: start.score)


def search_linear(found: Found, ticks: float) -> Row:
    """The gains of the best linear law, sought from LQRs and from random guesses."""
    laws, best = found.laws, found.law
    best.offer(_guess(best, GAINS[0]))
    if lqr := regulator(found.course.loop):
        for thrift in THRIFTS:
            best.offer(laws.vector(lqr.gains(thrift)))
    else:
        for size in GAINS[1:]:
            best.offer(_guess(best, size))
    step = 0.3 * max(1.0, float(np.abs(best.held).mean()))
    Evolution(best, best.held, step, False).run(ticks)
    return laws.gains(best.held)


def _guess(best: Best, size: float) -> Row:
    course, family = best.course, best.family
    chosen = course.draw(course.few)
    guesses = course.rng.normal(0, size, (GUESSES, family.size))
    scores = [course.score(family.target(guess), chosen) for guess in guesses]
    return np.array(guesses[np.argmin(scores)])
