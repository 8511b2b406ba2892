"""Several small nets whose outputs are averaged. One alone is at the mercy of its random start."""

from dataclasses import replace

import numpy as np

from trimtab.design.fit import net
from trimtab.design.fit.data import FOLDS, Records, size, split, squared_error
from trimtab.design.fit.equations import Equations, from_linear
from trimtab.design.fit.linear import Linear
from trimtab.design.fit.net import Net
from trimtab.rows import Row

STEPS = 60
MEMBERS = 6
LEVELS = np.linspace(0.05, 0.95, 10)  # quantiles of the command
MANY_SAMPLES = 20_000  # above this, nets agree, and few are needed
FEW_SAMPLES = 3000  # below this, nets are quick to train and differ more, so more are tried


def _error(one: Net, records: Records) -> float:
    return squared_error(records, net.outputs(one, records))


def _mean_outputs(nets: list[Net], records: Records) -> list[Row]:
    runs = [net.outputs(one, records) for one in nets]
    return [np.mean(outputs, axis=0) for outputs in zip(*runs, strict=True)]


def _sound(nets: list[Net], records: Records) -> list[Net]:
    """The nets, best first, without any whose training stuck far from the others'."""
    errors = np.array([_error(one, records) for one in nets])
    limit = 6 * np.sort(errors)[(len(nets) - 1) // 2]
    return [nets[index] for index in np.argsort(errors) if errors[index] <= limit]


def _with_delay(one: Net, delay: int) -> Net:
    delays = (delay, *one.equations.delays[1:])
    return replace(one, equations=replace(one.equations, delays=delays))


def _best_delay(blank: Net, records: Records) -> int:
    """A linear model passes off some nonlinearity as dead time, so look again with a net."""
    best = net.train(net.seeded(blank, 0), records, STEPS)
    for direction in (1, -1):
        for _ in range(8):
            delay = best.equations.delays[0]
            moved = delay + direction * max(1, delay // 3)
            if min(moved, delay) < 1:
                break
            staying, moving = (net.train(_with_delay(best, d), records, 8) for d in (delay, moved))
            if _error(moving, records) > 0.97 * _error(staying, records):
                break
            best = moving
    return best.equations.delays[0]


def audition(base: Linear, records: Records, noise: float) -> tuple[list[Net], list[Row]]:
    """Nets that were each kept from one fold, and their joint output on the samples they missed."""
    blank = net.untrained(from_linear(base), records, noise, base.structure.integrates)
    blank = _with_delay(blank, _best_delay(blank, records))
    tries = 4 if size(records) < FEW_SAMPLES else 3
    nets, unseen = [], [record.y.copy() for record in records]
    for fold in range(FOLDS):
        fitted, held = split(records, fold)
        seeds = range(fold * tries, (fold + 1) * tries)
        team = _sound([net.train(net.seeded(blank, seed), fitted, STEPS) for seed in seeds], fitted)
        for total, record, output in zip(unseen, held, _mean_outputs(team, records), strict=True):
            total += record.weight * (output - record.y)
        nets += team
    return nets, unseen


def _restlessness(one: Net, base: Linear, records: Records) -> int:
    """At how many steady commands the net goes on swinging. Few rigs do, but nets often will."""
    commands = np.concatenate([record.u[0] for record in records])
    levels = np.r_[np.linspace(commands.min(), commands.max(), 9), np.quantile(commands, LEVELS)]
    runs = (one.equations.hold(level, base.time_constants[0]) for level in levels)
    return sum(float(np.ptp(run[:, int(base.structure.integrates)])) > 0.1 for run in runs)


def finish(nets: list[Net], base: Linear, records: Records, noise: float) -> list[Equations]:
    """The best of the nets, trained on every sample."""
    nets = _sound([net.restarted(one, records, noise) for one in nets], records)
    count = len(nets) if size(records) < MANY_SAMPLES else 3
    nets = _sound([net.train(one, records, STEPS // 2) for one in nets[:count]], records)
    swings = [_restlessness(one, base, records) for one in nets]
    calm = [one.equations for one, n in zip(nets, swings, strict=True) if n == min(swings)]
    # Integrators under one command would drift apart for ever, so one of them works alone.
    return calm[:1] if base.structure.integrates else calm[:MEMBERS]
