"""Training on a plant that cannot be compiled, where each of its steps is dear.

A net is fitted to some of its steps, the policy is trained on that net, and the plant itself is
the judge. Where such a model cannot serve, the search runs on the plant.
"""

from collections.abc import Callable

import numpy as np

from trimtab.core.target import Target
from trimtab.loop import rows
from trimtab.loop.rows import Row
from trimtab.policy.batch import Batch, Rollouts
from trimtab.policy.course import Course
from trimtab.policy.evolution import Evolution
from trimtab.policy.model import fit_model
from trimtab.policy.search import FAR, Found, scout, search
from trimtab.policy.training import Progress

# Of the ticks, on each model: a scout that finds where a good policy goes, the search itself, and a
# polish if the second model misjudged its policy.
SHARES = 0.2, 1.25, 1.0
DONE = 0.0, 0.2, 0.9, 1.0  # the progress that is shown between them
SETTLED = 0.002  # a policy has settled when this share of its cost above the hold's is left
ROUND_TICKS, FEWEST_EPISODES = 20_000, 8  # of the plant, before each fit
DITHER = 0.3  # of half a command's range
CLOSE, TRUSTED = 0.01, 0.1  # how far a model misjudges a policy, as a share of its gain


class Dithered(Target):
    """A target with noise on its commands, so that the steps show what a command does."""

    def __init__(self, target: Target, course: Course, size: float) -> None:
        super().__init__(course.loop)
        self.target, self.rng = target, course.rng
        self.sizes = [size * command.half for command in course.loop.commands]
        self.low, self.high = np.transpose([command.bounds for command in course.loop.commands])

    def tick(self, given: Row, result: Row) -> None:
        self.target.tick(given, result)
        noisy = self.rng.normal(result[rows.COMMANDS :], self.sizes)
        result[rows.COMMANDS :] = noisy.clip(self.low, self.high)


def _gather(course: Course, targets: Callable[[], Target], ticks: float) -> list[Rollouts]:
    """An episode from each of some targets."""
    end, episodes = course.ticks + ticks, list[Rollouts]()
    while course.ticks < end or len(episodes) < FEWEST_EPISODES:
        target = Dithered(targets(), course, DITHER * course.rng.random())
        episodes.append(course.batch.run(target, course.draw(1)))
    return episodes


def _settling(course: Course, target: Target) -> int:
    """How long an episode must be to tell policies like this one apart. The rest is a hold."""
    out = course.batch.run(target, course.validation)
    each = course.batch.judge.each_tick(out.truth, out.result, out.spent).mean(axis=0)
    left = np.cumsum(np.abs(each - each[-1])[::-1])
    ticks = int(np.count_nonzero(left > SETTLED * left[-1]))
    return min(max(ticks, course.length // 4, 2), course.length)


def search_by_model(found: Found, ticks: float, progress: Progress) -> bool:
    """Spend `ticks` on each of several models. False if they cannot stand in for this plant."""
    course, nets, loop = found.course, found.nets, found.course.loop
    parts = course.batch.rig.parts
    if len(parts.queue) > 1 or loop.scenario.drives or (parts.sources < 0).any():
        return False  # the next state depends on more than this state and this command
    effort = min(loop.policy.effort, 1.0)
    lot = effort * ROUND_TICKS
    seen = _gather(course, lambda: nets.target(course.rng.normal(0, FAR, nets.size)), lot)
    length = course.length
    for turn, share in enumerate(SHARES):
        if turn:
            seen += _gather(course, lambda: nets.target(found.net.held), lot)
        if any(one.lengths[0] < course.length or one.failed[0] for one in seen):
            return False  # a model does not know when an episode ends
        model = fit_model(course, seen, effort, large=turn == 2)
        brief = loop.replace(policy={"episode": length * loop.period})
        trial = Found(Course(brief, course.seed, model))
        trial.course.watch(share * ticks, progress, DONE[turn], DONE[turn + 1] - DONE[turn])
        if turn == 0:
            scout(trial, share * ticks)
        elif turn == 1:
            if length < course.length / 2:  # short episodes are cheap, and more give a surer score
                trial.course.many *= 2
            search(trial, share * ticks)
            found.law.offer(trial.law.held)
        else:
            Evolution(trial.net, found.net.held, FAR / 2, thorough=True).run(share * ticks)
        real = found.net.offer(trial.net.held)
        if not turn:
            length = _settling(trial.course, nets.target(trial.net.held))
            continue
        whole = Batch(loop, np.take(course.batch.seeds, course.validation).tolist(), model)
        promised = whole.costs(nets.target(trial.net.held), np.arange(len(whole.seeds))).mean()
        miss, gain = abs(promised - real), course.idle_score() - found.net.score
        if miss < CLOSE * gain:
            break
        length = course.length
    return bool(miss < TRUSTED * gain)
