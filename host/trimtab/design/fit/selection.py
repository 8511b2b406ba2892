"""Choosing a model: the simplest whose error on held-out samples no other clearly beats."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from trimtab.design.fit import committee, data, linear
from trimtab.design.fit.data import FOLDS, Records
from trimtab.design.fit.equations import Equations, from_linear
from trimtab.design.fit.linear import ERROR_2, ERROR_3, FIRST, INTEGRATING, SECOND, Linear
from trimtab.design.fit.net import Net
from trimtab.rows import Row

CLEARLY = 0.9  # a model displaces a simpler one with at most this much of its error
NEGLIGIBLE = 1e-3  # of the output's spread: an error below this is not worth a further term
AUDITION_SAMPLES = 16_000  # that the models are compared on
FINAL_SAMPLES = 100_000  # that the chosen one is fitted to
FEWEST_FOR_NET = 200
DRIFTING = 0.35  # with an error above this part of a guess's, shorter free runs are tried

KINDS = {
    "first-order": (FIRST,),
    "integrating": (INTEGRATING,),
    "second-order": (SECOND,),
    "output-error": (ERROR_2, ERROR_3),
}
NET = "net"


@dataclass(frozen=True)
class Candidate:
    kind: str
    name: str
    error: float  # RMS, on held-out samples; infinite for a model that diverges
    base: Linear
    nets: list[Net]


@dataclass(frozen=True)
class Contest:
    candidates: list[Candidate]
    chosen: Candidate
    blind: float  # the held-out error of a model that is not told the input
    horizon: int | None  # samples after which each free run restarts from the readings

    @property
    def unexplained(self) -> float:
        return self.chosen.error / (self.blind + 1e-12)


def _rms(records: Records, unseen: list[Row]) -> float:
    held = sum(one.weight.sum() for fold in range(FOLDS) for one in data.split(records, fold)[1])
    error = math.sqrt(data.squared_error(records, unseen) / max(held, 1))
    return error if error < 100 else math.inf


def _held_out(model: Linear, records: Records) -> float:
    unseen = [record.y.copy() for record in records]
    for fold in range(FOLDS):
        fitted, held = data.split(records, fold)
        outputs = linear.refine(model.structure, model.point, fitted, steps=10).outputs
        for total, record, output in zip(unseen, held, outputs, strict=True):
            total += record.weight * (output - record.y)
    return _rms(records, unseen)


def _blind_error(models: list[Linear], records: Records) -> float:
    """Drift, or a transient that dies away, can be fitted without any help from the input."""
    blind = [replace(record, u=0 * record.u) for record in records]
    fits = (linear.refine(model.structure, model.point, blind, steps=10) for model in models)
    return min(_held_out(model, blind) for model in fits)


def _simplest(candidates: list[Candidate]) -> Candidate:
    good_enough = max(min(one.error for one in candidates) / CLEARLY, NEGLIGIBLE)
    return next(one for one in candidates if one.error <= good_enough)


def _shows_nonlinearity(records: Records) -> bool:
    """A step or two between a few levels say too little about the levels in between."""
    commands = np.concatenate([record.u[0] for record in records])
    dwells = np.histogram(commands, 20)[0]
    levels = np.flatnonzero(dwells >= max(3, len(commands) / 100))
    moves = np.abs(np.diff(commands)).sum() / np.ptp(commands)
    return data.size(records) >= FEWEST_FOR_NET and (len(levels) >= 4 or moves >= 5)


def _checked_rest(records: Records) -> tuple[Records, dict[linear.Structure, Linear]]:
    """The linear fits. A rig that seemed to begin at rest did not, if the log denies it."""
    models = linear.fit_all(records)
    if any(record.rested for record in records):
        free = [replace(record, rested=False) for record in records]
        best = min(models.values(), key=lambda model: model.cost)
        if linear.refine(best.structure, best.point, free).cost < best.cost / 8:
            return free, linear.fit_all(free)
    return records, models


def _linear_candidates(models: dict[linear.Structure, Linear], records: Records) -> list[Candidate]:
    candidates = [
        Candidate(
            kind, structure.name, _held_out(models[structure], records), models[structure], []
        )
        for kind, structures in KINDS.items()
        for structure in structures
    ]
    # A lag that outlasts the log cannot be told from an integrator, which is the simpler.
    if models[FIRST].time_constants[0] > 2 * max(map(len, records)):
        candidates[:2] = candidates[1::-1]
    return candidates


def _net_candidates(linears: list[Candidate], records: Records, noise: float) -> list[Candidate]:
    integrating = next(one for one in linears if one.base.structure == INTEGRATING)
    settling = _simplest([one for one in linears if one.base.structure.pair])
    bases = (
        {"integrating, with a net": integrating} if integrating.error < 1.5 * settling.error else {}
    )
    candidates = []
    for name, base in (bases | {"two-layer net": settling}).items():
        nets, unseen = committee.audition(base.base, records, noise)
        candidates.append(Candidate(NET, name, _rms(records, unseen), base.base, nets))
    return candidates


def _contest(records: Records, noise: float, kind: str | None, horizon: int | None) -> Contest:
    records, models = _checked_rest(data.excerpt(records, AUDITION_SAMPLES))
    candidates = _linear_candidates(models, records)
    # Where a linear model leaves only noise, a net has nothing to find.
    room = min(one.error for one in candidates) * CLEARLY > max(
        _simplest(candidates).base.noise, NEGLIGIBLE
    )
    if kind == NET or (kind is None and room and _shows_nonlinearity(records)):
        candidates += _net_candidates(candidates, records, noise)
    chosen = _simplest([one for one in candidates if kind in (None, one.kind)])
    blind = _blind_error([models[FIRST], models[SECOND], models[INTEGRATING]], records)
    return Contest(candidates, chosen, blind, horizon)


def choose(
    records: Records, noise: float, kind: str | None, progress: Callable[[float], None]
) -> Contest:
    """Compare the models over whole records or, for a rig that wanders off, over shorter runs."""
    contest = _contest(records, noise, kind, None)
    progress(0.6)
    longest = min(max(map(len, records)), AUDITION_SAMPLES // 4)
    chosen = contest.chosen
    wanders = chosen.error > 2 * chosen.base.noise and longest >= 500
    if wanders and contest.unexplained > DRIFTING:
        horizon = longest // 10
        pieces = data.windows(data.excerpt(records, 40 * horizon), horizon)
        shorter = _contest(pieces, noise, kind, horizon)
        if shorter.unexplained < 0.7 * contest.unexplained:
            return shorter
    return contest


def finish(contest: Contest, records: Records, noise: float) -> tuple[Linear, list[Equations]]:
    """The chosen model, fitted to the held-out samples too."""
    base = contest.chosen.base
    if contest.horizon:
        records = data.windows(data.excerpt(records, 40 * contest.horizon), contest.horizon)
    elif data.size(records) > AUDITION_SAMPLES:
        records = data.excerpt(records, FINAL_SAMPLES)
        if not contest.chosen.nets:
            base = linear.refine(base.structure, base.point, records, steps=10)
    if contest.chosen.nets:
        return base, committee.finish(contest.chosen.nets, base, records, noise)
    return base, [from_linear(base)]
