"""Episodes to practise on, others to choose among policies, and the best policy so far."""

import math
from collections.abc import Callable

import numpy as np

from trimtab.core.controller import Controller
from trimtab.core.target import Target
from trimtab.errors import Error
from trimtab.loop import PolicyLoop
from trimtab.loop.rows import Row
from trimtab.plants.plant import Plant, PlantError
from trimtab.policy.batch import Batch, Indices
from trimtab.policy.episodes import TRAINING_SEEDS
from trimtab.policy.families import Family, Prior
from trimtab.sim.baselines import unaided

LONGEST_EPISODE = 50_000  # ticks
DRAWN_TICKS = 200_000  # about this many are drawn ahead, for practice and again for validation
FEWEST_DRAWN, MOST_DRAWN = 32, 512
PROBE_TICKS = 5
SLOW_TICKS, SLOW_CHECKS, FEWEST_CHECKS = 60_000, 100, 4  # bound validation on a plant in Python


class Course:
    """A score is a mean cost over episodes, so lower is better.

    A plant that starts at rest and is shaken is `calm`. There each episode's cost counts relative
    to its cost with no control, so that a weak excitation matters as much as a strong one.
    """

    def __init__(self, loop: PolicyLoop, seed: int, plant: Plant | None = None) -> None:
        self.loop, self.seed = loop, seed
        self.rng = rng = np.random.default_rng(seed)
        self.length = length = loop.episode_ticks
        if length > LONGEST_EPISODE:
            raise Error(
                f"policy.episode is {length:,} ticks, and training's limit is {LONGEST_EPISODE:,}. "
                "Shorten it, and check that it and the period are in seconds."
            )
        self._count = count = min(max(DRAWN_TICKS // length, FEWEST_DRAWN), MOST_DRAWN)
        seeds = TRAINING_SEEDS + rng.choice(TRAINING_SEEDS, 2 * count, replace=False)
        self.batch = Batch(loop, seeds.tolist(), plant)
        slow = max(round(loop.policy.effort * min(SLOW_TICKS / length, SLOW_CHECKS)), FEWEST_CHECKS)
        checks = count if self.batch.compiled else min(count, slow)
        self.validation = np.arange(count, count + checks)
        self.few, self.many = (5, 16) if self.batch.compiled else (2, 4)  # episodes in a score
        self._tell: Callable[[], None] = lambda: None
        self._idle = Controller(unaided(loop))
        self._idle_costs = np.full(2 * count, np.nan)
        self.calm = self._is_calm()
        self.prior = Prior(self.calm) if loop.followed is None else self._prior_for_setpoints()

    def _is_calm(self) -> bool:
        loop, judge = self.loop, self.batch.judge
        if not loop.scenario.drives or any(loop.policy.spread) or judge.own or loop.policy.setpoint:
            return False
        rig = self.batch.rig
        start = judge.deviations(rig.process.y[rig.parts.sources.clip(0)])[rig.parts.sources >= 0]
        idle = self.idle_costs(self.validation[:4])
        return bool(np.abs(start).max(initial=0) < 1e-9 and np.isfinite(idle).all() and idle.all())

    def _prior_for_setpoints(self) -> Prior:
        """Relative, if the plant is the same wherever the followed state is, as a cart is."""
        loop, rig, judge = self.loop, self.batch.rig, self.batch.judge
        start, given = np.array(rig.process.plant.state), rig.parts.sources >= 0
        others = (np.arange(len(given)) != judge.followed)[given]

        def after(x: Row, push: float) -> Row:
            commands = np.array(
                [one.safe + push * (one.centre + one.half - one.safe) for one in loop.commands]
            )
            return np.array([rig.process.call(x, commands) for _ in range(PROBE_TICKS)])[
                :, : len(others)
            ]

        def only_shifts(shift: Row) -> bool:
            change = after(start + shift, 0.5) - after(start.copy(), 0.5)
            return bool(change[0, ~others].any()) and np.allclose(
                change, change[0] * ~others, 0, 1e-9
            )

        try:
            if not any(map(only_shifts, np.eye(len(start)))):
                return Prior()
            still = after(start.copy(), 0.0)
        except (PlantError, ValueError):  # it cannot go there
            return Prior()
        return Prior(
            np.allclose(still, np.where(others, judge.goal[given], still[0]), 0, 1e-9), True
        )

    @property
    def ticks(self) -> int:
        return self.batch.ticks

    def watch(
        self, ticks: float, progress: Callable[[float], None], done: float = 0, share: float = 1
    ) -> None:
        """Report the next `ticks` as this share of the work."""
        start = self.ticks
        self._tell = lambda: progress(done + share * min((self.ticks - start) / ticks, 1.0))

    def idle_score(self) -> float:
        """That of no control, in validation."""
        return float(self.idle_costs(self.validation) @ self.shares(self.validation))

    def idle_costs(self, chosen: Indices) -> Row:
        if len(missing := chosen[np.isnan(self._idle_costs[chosen])]):
            self._idle_costs[missing] = self.batch.costs(self._idle, missing)
        return self._idle_costs[chosen]

    def draw(self, count: int) -> Indices:
        """Some episodes to practise on."""
        return self.rng.choice(self._count, min(count, self._count), replace=False)

    def shares(self, chosen: Indices) -> Row:
        """What each episode's cost is multiplied by in a score."""
        scale = np.maximum(self.idle_costs(chosen), 1e-100) if self.calm else np.ones(len(chosen))
        return 1 / (scale * len(chosen))

    def score(self, target: Target, chosen: Indices) -> float:
        costs = self.batch.costs(target, chosen)
        self._tell()
        return math.inf if np.isinf(costs).any() else float(costs @ self.shares(chosen))


class Best:
    """The best of a family that has been offered, by its score on the validation episodes."""

    def __init__(self, course: Course, family: Family) -> None:
        self.course, self.family = course, family
        self.offers = 0
        self.ticks = 0  # that the last offer took
        self._held = math.inf, np.zeros(family.size)  # one name, so that Ctrl-C cannot split it

    @property
    def score(self) -> float:
        return self._held[0]

    @property
    def held(self) -> Row:
        return self._held[1]

    def offer(self, vector: Row) -> float:
        vector = vector.clip(-self.family.limit, self.family.limit)
        before = self.course.ticks
        score = self.course.score(self.family.target(vector), self.course.validation)
        self.ticks = self.course.ticks - before
        if not self.offers or score < self.score:
            self._held = score, vector
        self.offers += 1
        return score
