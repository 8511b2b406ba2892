"""CMA-ES on a course. Each generation meets fresh episodes, the same for all its members."""

import math
import warnings

import numpy as np

from trimtab.design.policy.course import Best
from trimtab.rows import Row

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import cma

VALIDATION_SHARE = 0.12  # of the ticks
WORST = 1e100
POP = None


class Evolution:
    """One start. It can be run on in stages."""

    def __init__(self, best: Best, start: Row, sigma: float, population: int | None = None) -> None:
        self.best = best
        self.score = math.inf  # the best that this start has had in validation
        rng = best.course.rng
        options = {
            "randn": lambda *shape: rng.standard_normal(shape),
            "seed": math.nan,
            "verbose": -9,
            **({"popsize": POP} if POP else {}),
        }
        # CMA-ES needs two dimensions at least; a spare one does no harm.
        self._strategy = cma.CMAEvolutionStrategy(
            np.resize(start, max(len(start), 2)), sigma, options
        )

    def run(self, ticks: float, episodes: int) -> None:
        """Practise for about this many ticks, with each member meeting this many episodes."""
        course = self.best.course
        end = course.ticks + ticks
        between = len(course.validation) * course.length / VALIDATION_SHARE
        checked = course.ticks
        while True:
            self._generation(episodes)
            settled = self._strategy.sigma * self._strategy.D.max() < 1e-4
            if (over := settled or course.ticks >= end) or course.ticks - checked >= between:
                mean = self._strategy.mean[: self.best.family.size]
                self.score, checked = min(self.score, self.best.offer(mean)), course.ticks
            if over:
                return

    def _generation(self, episodes: int) -> None:
        course, family = self.best.course, self.best.family
        members = self._strategy.ask()
        chosen = course.draw(episodes)
        vectors = np.array(members)[:, : family.size]
        held = vectors.clip(-family.limit, family.limit)
        scores = np.minimum([course.score(family.target(one), chosen) for one in held], WORST)
        # Past the limit a number changes nothing, so a penalty keeps the search from drifting off.
        spread = np.subtract(*np.percentile(scores, [50, 10])) or 1.0
        penalties = 0.1 * spread * np.square(vectors - held).sum(axis=1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._strategy.tell(members, (scores + penalties).tolist())
