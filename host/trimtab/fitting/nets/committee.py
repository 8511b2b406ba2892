"""Several small nets whose outputs are averaged. One alone is at the mercy of its random start.

They are tried when the physical model leaves over 6% of the output's spread (0.5% in `tt.fit`), on
200 samples or more with four levels of command or five full swings, and with few extra inputs.
Each has six hidden units and two or three states: x⁺ = Ax + Bu + c + W₂·tanh(W₁·[x, u, 1]).
They must beat the physical model by a factor of 1.3 on the held-out thirds, and again when started
from the log's first readings.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from trimtab.fitting.data import FOLDS, START, Records, Stretch, excerpt, size, split, squared_error
from trimtab.fitting.nets import linear, net
from trimtab.fitting.nets.equations import Equations, from_linear
from trimtab.fitting.nets.linear import Linear
from trimtab.fitting.nets.net import NetFit
from trimtab.loop.rows import Row

STEPS = 60
MEMBERS = 12
LEVELS = np.linspace(0.05, 0.95, 10)  # quantiles of the command
AUDITION_SAMPLES, FINAL_SAMPLES = 6000, 20_000
FEW_SAMPLES = 3000  # below this, nets are quick to train and differ more, so more are tried


@dataclass(frozen=True)
class Committee:
    members: list[Equations]
    error: float  # RMS, of free runs over parts of the log that the nets were kept from
    whole: float  # the same, over all of the log
    time_constant: float  # the slowest, in samples
    discord: float  # the RMS by which the members differ on steps, which the log may have lacked


def _share(records: Records) -> float:
    """Of the usual counts of samples, since each extra input or run makes a sample dearer."""
    return 3 / (2 + len(records[0].u) + (len(records) - 1) / 3)


def _error(one: NetFit, records: Records) -> float:
    return squared_error(records, net.outputs(one, records))


def _mean_outputs(nets: list[NetFit], records: Records) -> list[Row]:
    runs = [net.outputs(one, records) for one in nets]
    return [np.mean(outputs, axis=0) for outputs in zip(*runs, strict=True)]


def _sound(nets: list[NetFit], records: Records) -> list[NetFit]:
    """The nets, best first, without any whose training stuck far from the others'."""
    errors = np.array([_error(one, records) for one in nets])
    limit = 6 * np.sort(errors)[(len(nets) - 1) // 2]
    return [nets[index] for index in np.argsort(errors) if errors[index] <= limit]


def _with_delay(one: NetFit, delay: int) -> NetFit:
    delays = (delay, *one.equations.delays[1:])
    return replace(one, equations=replace(one.equations, delays=delays))


def _best_delay(blank: NetFit, records: Records, latest: int) -> int:
    """Nonlinearity skews a linear model's dead time, so look again with a net.

    A net can pass dead time off as a lag, which a PID would then try to cancel. So a shorter delay
    must fit clearly better, and a longer one only a little.
    """
    blank = _with_delay(blank, min(blank.equations.delays[0], latest))
    best = net.train(net.seeded(blank, 0), records, STEPS)
    for direction, needed in ((1, 0.99), (-1, 0.9)):
        for _ in range(8):
            delay = best.equations.delays[0]
            moved = min(delay + direction * max(1, delay // 4), latest)
            if min(moved, delay) < 1 or moved == delay:
                break
            staying, moving = (net.train(_with_delay(best, d), records, 12) for d in (delay, moved))
            if _error(moving, records) > needed * _error(staying, records):
                break
            best = moving
    return best.equations.delays[0]


def _base(records: Records) -> Linear:
    """The simplest linear model of two or three states that no other clearly beats."""
    longest = max(map(len, records))
    models = [
        one
        for one in linear.fit_all(records).values()
        # A zero beside a very slow pole fits any drift, with a gain of any size and either sign.
        if one.structure.pair and not (one.structure.zeros and one.time_constants[0] > longest / 3)
    ]
    return next(one for one in models if one.cost < 1.2 * min(other.cost for other in models))


def _audition(
    blank: NetFit, records: Records, to_beat: float, progress: Callable[[float], None]
) -> tuple[list[NetFit], float]:
    """Nets that were each kept from one fold, and the median of their errors there.

    One fold may hold all that the log shows of some state. It stops once the nets have lost.
    """
    tries = 4 if size(records) < _share(records) * FEW_SAMPLES else 2
    nets, errors = [], []
    for fold in range(FOLDS):
        fitted, held = split(records, fold)
        team = [net.seeded(blank, fold * tries + seed) for seed in range(tries)]
        team = _sound([net.train(one, fitted, STEPS) for one in team], fitted)
        nets += team
        count = max(sum(one.weight.sum() for one in held), 1)
        errors.append(math.sqrt(squared_error(held, _mean_outputs(team, records)) / count))
        progress((fold + 1) / (FOLDS + 1))
        if sum(not error < to_beat for error in errors) > FOLDS // 2:
            break
    return nets, float(np.median(errors))


def _restlessness(one: NetFit, base: Linear, records: Records) -> int:
    """At how many steady commands the net goes on swinging. Few rigs do, but nets often will."""
    commands = np.concatenate([record.u[0] for record in records])
    levels = np.r_[np.linspace(commands.min(), commands.max(), 9), np.quantile(commands, LEVELS)]
    runs = (one.equations.hold(level, base.time_constants[0]) for level in levels)
    return sum(float(np.ptp(run[:, 0])) > 0.1 for run in runs)


def _discord(nets: list[NetFit], record: Stretch) -> float:
    """On steps between the log's commands, while they stay among its readings."""
    levels = np.quantile(record.u[0], np.random.default_rng(0).permutation(LEVELS))
    u = record.u.copy()
    u[0, record.start :][: len(record)] = levels[
        np.arange(len(record)) * len(levels) // len(record)
    ]
    runs = np.array([one.equations.output(replace(record, u=u), one.starts[0]) for one in nets])
    middle = runs.mean(axis=0)
    inside = (record.y.min() <= middle) & (middle <= record.y.max())
    return math.sqrt(runs.var(axis=0) @ inside / max(inside.sum(), 1))


def contender(
    records: Records, noise: float, to_beat: float, latest: int, progress: Callable[[float], None]
) -> Committee | None:
    """The best nets, trained on the whole log, if their held-out error is below `to_beat`.

    A free run hardly sees dead time, so their delay is held within `latest` samples.
    """
    share = _share(records)
    sample = excerpt(records, int(share * AUDITION_SAMPLES))
    base = _base(sample)
    blank = net.untrained(from_linear(base), sample, noise)
    nets, error = _audition(
        _with_delay(blank, _best_delay(blank, sample, latest)), sample, to_beat, progress
    )
    if not error < to_beat:
        return None
    records = excerpt(records, int(share * FINAL_SAMPLES))
    nets = _sound([net.restarted(one, records, noise) for one in nets], records)
    count = len(nets) if size(records) <= share * AUDITION_SAMPLES else 3
    nets = _sound([net.train(one, records, STEPS // 2) for one in nets[:count]], records)
    # A net can use a slow state as a clock, and then fails from any start but the one it learned.
    runs = {
        id(one): [one.equations.free_run(record, START, error) for record in records]
        for one in nets
    }

    def replayed(team: list[NetFit]) -> float:
        means = [
            np.mean(each, axis=0) for each in zip(*(runs[id(one)] for one in team), strict=True)
        ]
        return math.sqrt(squared_error(records, means) / sum(one.weight.sum() for one in records))

    if not (nets := [one for one in nets if replayed([one]) < to_beat]):
        return None
    swings = [_restlessness(one, base, records) for one in nets]
    calm = [one for one, n in zip(nets, swings, strict=True) if n == min(swings)][:MEMBERS]
    members = [one.equations for one in calm]
    return Committee(
        members, error, replayed(calm), float(base.time_constants[0]), _discord(calm, records[0])
    )
