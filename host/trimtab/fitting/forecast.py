"""The free-run errors that fresh logs could have, given all that this log leaves open.

Three things are open: the fitted terms, terms that the fit did without, and an unmeasured load
that drifts. A fit passes some drift off as dynamics, so its own error shows too little of either.
Near the fit a free run is linear in all three, so Gaussian priors have a Gaussian posterior. The
priors' widths are not known either, and each guess at them is weighed by the log's likelihood.
"""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import linalg

from trimtab.fitting import data
from trimtab.fitting import terms as t
from trimtab.fitting.data import Stretch
from trimtab.fitting.estimate import FLOOR, STARTS, Estimate, memory_of, nudged, predicted
from trimtab.fitting.priors import doubts
from trimtab.loop.rows import Row
from trimtab.plants import physical as c

BLOCKS = 48  # parts of a log, in each of which the load is steady
PROBES, STEPS, DRAWS = 4, 8, 500  # fresh logs, the steps in each, and the rigs that each is run on
REACH = 1.5  # halves of the log's range from its middle, within which a fresh log is taken to stay
# Terms that a fit may have done without: an actuator's curve, friction, and two of the level.
UNSEEN = {t.BEND_2: 0, t.BEND_3: 0, c.FRICTION: 1, c.HOLD_2: 2, c.STIFFNESS: 2}
# The guesses, each with its chance before the log is seen: how far the load moves in a log, in
# halves of the command's range; for how many logs it remembers; and the sizes of the unseen terms.
DRIFTS = {1e-6: 0.2} | dict.fromkeys(np.geomspace(2e-3, 1.0, 14).tolist(), 0.8 / 14)
MEMORIES = {30.0: 0.91, 0.2: 0.03, 0.05: 0.03, 0.01: 0.03}
SIZES = {(0.0, 0.0, 0.0): 0.55, (0.03, 0.03, 0.0): 0.1, (0.05, 0.05, 0.1): 0.15}
SIZES |= {(0.15, 0.0, 0.0): 0.08, (0.0, 0.2, 0.0): 0.12}


@dataclass(frozen=True)
class Evidence:
    """Normal equations over the free terms, each record's start, and then each block's load."""

    gram: Row
    slope: Row
    loads: int  # the place of the first block
    floor: float  # the variance that none of them can explain


def _slopes(terms: Row, free: list[int], record: Stretch, blocks: int) -> tuple[Row, Row]:
    """A free run, and its slopes against the free terms, the starts and each block's load."""
    trials, steps = nudged(terms, free)
    if not terms[c.FRICTION]:  # a trace of friction would not hold a rig that is at rest
        at = free.index(c.FRICTION)
        trials[at + 1, c.FRICTION] = steps[at] = 0.05
    pushes = 1e-6 * (np.arange(len(record)) * blocks // len(record) == np.c_[:blocks])
    pushed = (predicted(trials[:1], record, 0.0, drift=push) for push in pushes)
    runs = np.vstack([predicted(trials, record, 0.0), *pushed])
    return runs[0], (runs[1:] - runs[0]) / np.r_[steps, np.full(blocks, 1e-6)][:, None]


def _evidence(now: Estimate, free: list[int]) -> Evidence:
    records, count = now.problem.records, now.problem.count
    blocks = [
        max(1, min(BLOCKS * len(one) // data.size(records), len(one) // 3)) for one in records
    ]
    edges = len(free) + len(STARTS) * len(records) + np.r_[0, np.cumsum(blocks)]
    prior, parts, misses = np.zeros((edges[-1],) * 2), [], []
    for index, (row, record) in enumerate(zip(now.terms, records, strict=True)):
        own = np.r_[: len(free), len(free) + len(STARTS) * index + np.arange(len(STARTS))]
        run, slopes = _slopes(row, free, record, blocks[index])
        if data.levels(records, 0.02) <= 2:  # a command between the two is only a mean of both
            slopes[[free.index(t.BEND_2), free.index(t.BEND_3)]] = 0.0
        parts.append(np.zeros((len(prior), len(record))))
        parts[-1][np.r_[own, edges[index] : edges[index + 1]]] = slopes * record.weight
        misses.append((record.y - run) * record.weight)
        trials, steps = nudged(row, free)
        odd = doubts(trials, record, not index)
        odd = (odd[1:] - odd[0]) / steps[:, None]
        # No term is out by more than about twice its own size.
        prior[np.ix_(own, own)] += odd @ odd.T + np.diag((0.5e-6 / steps) ** 2)
    slopes, miss = np.hstack(parts), np.concatenate(misses)
    gram = slopes @ slopes.T
    norms = np.sqrt(np.diag(gram)) + 1e-30
    scaled = gram / norms / norms[:, None] + 1e-11 * np.eye(len(gram))
    left = miss - np.linalg.solve(scaled, slopes @ miss / norms) / norms @ slopes
    floor = float(left @ left) / max(count - len(gram), count / 3) + FLOOR**2
    noise = floor * memory_of(left)
    return Evidence(gram / noise + prior, slopes @ miss / noise, edges[0], floor)


def _wandering(times: Row, drift: float, memory: float) -> Row:
    """The covariance of a load that forgets. With a long memory it is a random walk."""
    return np.asarray(drift**2 * max(memory, 1) / 2 * np.exp(-abs(times - times[:, None]) / memory))


def _rigs(now: Estimate, free: list[int], log: Evidence, rng: np.random.Generator) -> Row:
    """A column for each of `DRAWS`: how its terms differ from the fit's, and then a fresh load."""
    span = data.size(now.problem.records) / now.problem.longest
    times, unseen = (
        np.linspace(0, span, len(log.gram) - log.loads),
        np.r_[len(now.free) : len(free)],
    )
    guesses, odds = [], []
    for drift, memory in product(DRIFTS, MEMORIES):
        steadiness = np.linalg.inv(_wandering(times, drift, memory))
        narrowness = np.linalg.slogdet(steadiness)[1] / 2
        for guess, chance in SIZES.items():
            sizes = 1e-4 + np.array(guess)[[UNSEEN[free[place]] for place in unseen]]
            sharpness = log.gram * (1 + 1e-12 * np.eye(len(log.gram)))
            sharpness[log.loads :, log.loads :] += steadiness
            sharpness[unseen, unseen] += sizes**-2
            root = linalg.cholesky(sharpness, lower=True)
            whitened = linalg.solve_triangular(root, log.slope, lower=True)
            before = math.log(DRIFTS[drift] * MEMORIES[memory] * chance / sizes.prod())
            odds.append(before + narrowness + whitened @ whitened / 2 - np.log(np.diag(root)).sum())
            guesses.append((drift, memory, root, whitened))
    chances, rigs = np.exp(np.array(odds) - max(odds)), []
    counts, later = rng.multinomial(DRAWS, chances / chances.sum()), np.r_[0, 0.5:BLOCKS] / BLOCKS
    for index in np.flatnonzero(counts):
        (drift, memory, root, whitened), count = guesses[index], counts[index]
        noises = rng.normal(size=(len(root) + BLOCKS + 1, count))
        drawn = linalg.solve_triangular(root.T, whitened[:, None] + noises[: len(root)])
        # The next log's load starts where this one's did.
        walk = np.linalg.cholesky(_wandering(later, drift, memory))
        noises[len(root)] = drawn[log.loads] / walk[0, 0]
        loads = (walk @ noises[len(root) :])[1:]
        rigs.append(np.vstack([drawn[: len(free)], np.zeros((len(STARTS), count)), loads]))
    return np.hstack(rigs)


def errors(now: Estimate) -> Row:
    """RMS errors on logs as long as this one, of random steps within its commands and its reach."""
    rng, record = np.random.default_rng(0), now.problem.records[0]
    free = list(dict.fromkeys([*now.free, *UNSEEN]))
    log = _evidence(now, free)
    rigs, squares, lead = _rigs(now, free, log, rng), [], len(record) // 20
    for _ in range(PROBES):
        u = np.array([record.delayed(index, 0) for index in range(len(record.u))])
        steps = np.repeat(rng.uniform(-1, 1, STEPS), len(record) // STEPS + 1)
        probe, usual = replace(record, u=u, start=0), u[0].mean()
        for part in 0.75 ** np.arange(8):  # brief pulses may be all that a rig can bear
            u[0, lead:] = usual + part * (steps[: len(record) - lead] - usual)
            reach = np.abs(predicted(now.terms[:1], probe, 0.0)).max()
            if reach < REACH or not now[c.STIFFNESS] > 0:
                break
        slopes = _slopes(now.terms[0], free, probe, BLOCKS)[1]
        squares.append(np.sum(rigs * (slopes @ slopes.T @ rigs), axis=0) / slopes.shape[1])
    return np.asarray(np.sqrt(np.abs(np.concatenate(squares)) + log.floor))
