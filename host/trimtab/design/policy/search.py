"""The plan of a training: the best linear law, several short starts, and a polish of the best."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from trimtab.design.policy.course import Best, Course
from trimtab.design.policy.evolution import Evolution
from trimtab.design.policy.families import Laws, Nets
from trimtab.design.policy.lqr import regulator
from trimtab.rows import Row

RANDOM_STARTS = 3  # and one from the linear law
LINEAR_SHARE, START_SHARE = 0.06, 0.11  # of the ticks; the polish has the rest
THRIFTS = (1.0, 10.0, 100.0, 1000.0)  # LQRs to start from; dearer commands keep clear of limits
FEW, MANY, SIZE, SIGMA = 8, 24, 1.0, 1.0
GUESSES = 16  # a random start is the best of these


class Start(Protocol):
    score: float

    def run(self, ticks: float, episodes: int) -> None: ...


Method = Callable[[Best, Row, float], Start]  # from a vector, with a step of some size


@dataclass
class Found:
    """The best linear law and the best net so far."""

    course: Course

    def __post_init__(self) -> None:
        course = self.course
        self.laws, self.nets = Laws(course.loop, course.calm), Nets(course.loop, course.calm)
        self.law, self.net = Best(course, self.laws), Best(course, self.nets)


def search(found: Found, ticks: float, method: Method = Evolution) -> None:
    course = found.course
    end = course.ticks + ticks
    few, many = (FEW, MANY) if course.batch.compiled else (2, 4)
    gains = search_linear(found, LINEAR_SHARE * ticks, few)
    linear = found.nets.imitating(gains, course.rng)
    found.net.offer(linear)
    starts = [method(found.net, linear, 0.2)]
    starts[0].run(START_SHARE * ticks, few)
    for _ in range(RANDOM_STARTS):
        starts.append(method(found.net, _guess(found.net, SIZE, few), SIGMA))
        starts[-1].run(START_SHARE * ticks, few)
    min(starts, key=lambda start: start.score).run(end - course.ticks, many)


def search_linear(found: Found, ticks: float, episodes: int) -> Row:
    laws, best = found.laws, found.law
    best.offer(_guess(best, 4.0, episodes))
    if lqr := regulator(found.course.loop):
        for thrift in THRIFTS:
            best.offer(laws.vector(lqr.gains(thrift)))
    Evolution(best, best.held, 0.3 * max(1.0, float(np.abs(best.held).mean()))).run(ticks, episodes)
    return laws.gains(best.held)


def _guess(best: Best, size: float, episodes: int) -> Row:
    course, family = best.course, best.family
    chosen = course.draw(episodes // 2)
    guesses = course.rng.normal(0, size, (GUESSES, family.size))
    scores = [course.score(family.target(guess), chosen) for guess in guesses]
    return np.array(guesses[np.argmin(scores)])
