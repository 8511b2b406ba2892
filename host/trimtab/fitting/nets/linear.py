"""The linear models that a net starts from, fitted on their free-run error.

Only poles and dead times are searched for. Given those, the output is linear in the gains, the
offset and each record's starting state, so one least-squares solve finds them.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.linalg.lapack import dtbtrs
from scipy.optimize import least_squares

from trimtab.fitting.data import Records, Stretch
from trimtab.fitting.signals import roughness
from trimtab.loop.rows import Row

QUICKEST = 0.1  # time constant, in samples
SLOWEST = 30  # time constant, in lengths of the longest record
DAMPING = (0.002, 100.0)


@dataclass(frozen=True)
class Structure:
    """Its poles are an oscillator's pair and a lag, where it has them."""

    name: str
    pair: bool = False
    lag: bool = False
    zeros: int = 0

    @property
    def order(self) -> int:
        return 2 * self.pair + self.lag

    def rates(self, shape: Row) -> list[complex]:
        """The poles in continuous time.

        `shape` holds logarithms: of the pair's 1/ω and ζ, then of the lag's time constant.
        """
        values = np.exp(shape)
        rates = [-1 / values[-1]] * self.lag
        if self.pair:
            fast = values[1] + np.emath.sqrt(values[1] ** 2 - 1)
            rates += [-fast / values[0], -1 / fast / values[0]]
        return rates

    def denominator(self, shape: Row) -> Row:
        return np.asarray(np.poly(np.exp(self.rates(shape))).real)


FIRST = Structure("first order", lag=True)
SECOND = Structure("second order", pair=True)
ERROR_2 = Structure("output-error, order 2", pair=True, zeros=1)
ERROR_3 = Structure("output-error, order 3", pair=True, lag=True, zeros=2)
STRUCTURES = (FIRST, SECOND, ERROR_2, ERROR_3)


@dataclass(frozen=True)
class Linear:
    """Σ denominator[i]·y[k−i] = offset + Σ numerator[i]·u[k−delay−i], summed over the inputs."""

    structure: Structure
    point: Row  # what is searched for: the shape, then each input's dead time in samples
    denominator: Row
    numerators: list[Row]
    delays: list[int]
    offset: float
    outputs: list[Row]  # the free run over each record
    misfit: Row  # the weighted errors of all records

    @property
    def cost(self) -> float:
        return float(self.misfit @ self.misfit)

    @property
    def shape(self) -> Row:
        return self.point[: self.structure.order]

    @property
    def dead_times(self) -> Row:
        return self.point[self.structure.order :]

    @property
    def time_constants(self) -> Row:
        """In samples, slowest first."""
        return np.sort(-1 / np.real(self.structure.rates(self.shape)))[::-1]

    @property
    def noise(self) -> float:
        """The white part of the error."""
        return roughness(self.misfit)


Fits = dict[Structure, Linear]


def _filtered(denominator: Row, signals: Row) -> Row:
    """Each row through 1/denominator, from rest: a banded triangular solve."""
    band = np.empty((signals.shape[1], len(denominator)))
    band[:] = denominator
    return np.asarray(dtbtrs(band.T, signals.T, uplo="L", diag="U", overwrite_b=True)[0].T)


@cache
def _differences(count: int) -> Row:
    """Taps of a signal and of its first differences, which are far from parallel."""
    return np.array(
        [np.pad(np.atleast_1d(np.poly([1] * i)), (0, count - 1 - i)) for i in range(count)]
    )


def _bases(structure: Structure, denominator: Row, dead_time: float) -> tuple[int, Row]:
    """The whole delay, and the rows of taps that a numerator is a mixture of."""
    whole = math.floor(dead_time)
    between = np.array([1 - (dead_time - whole), dead_time - whole])
    if structure.order == 2 and not structure.zeros:
        # A held input reaches a second-order plant's output over two samples.
        early = 1 / (1 + abs(denominator[2]) ** (1 / 3))
        between = np.convolve(between, [early, 1 - early])
    return whole + 1, np.array([np.convolve(between, d) for d in _differences(structure.zeros + 1)])


def _solve(gram: Row, right: Row) -> Row:
    """Normal equations, with a trace of ridge for columns that say the same thing."""
    norms = np.sqrt(np.diag(gram))[:, None] + 1e-150
    scaled = gram / norms / norms.T + 1e-11 * np.eye(len(gram))
    return np.asarray(np.linalg.solve(scaled, right / norms) / norms)


def _mixture(terms: Row, targets: Row) -> Row:
    """For each row of `targets`, the weights on the rows of `terms` that come closest to it."""
    return _solve(terms @ terms.T, terms @ targets.T).T


def _responses(record: Stretch, denominator: Row, bases: list[tuple[int, Row]]) -> tuple[Row, Row]:
    """The responses that all records weigh alike, and those to this record's own start."""
    shared = [np.ones((1, len(record)))]
    for index, (delay, basis) in enumerate(bases):
        shared.append(basis @ [record.delayed(index, delay + i) for i in range(basis.shape[1])])
    if record.rested:
        inputs = np.vstack(shared)
        moved = _filtered(denominator, inputs - inputs[:, :1])
        return moved + inputs[:, :1] / denominator.sum(), np.empty((0, len(record)))
    order = len(denominator) - 1
    own = np.zeros((order + 1, len(record)))
    own[:order, :order] = _differences(order)
    # The command before the log began is unknown, and acts until the dead time is over.
    delay, basis = bases[0]
    for tap, share in enumerate(basis[0]):
        own[order, : max(0, delay + tap - record.start)] += share
    responses = _filtered(denominator, np.vstack([*shared, own]))
    responses[np.abs(responses) < 1e-100] = 0.0  # subnormal numbers are slow
    return responses[: -len(own)], responses[-len(own) :]


def evaluate(structure: Structure, point: Row, records: Records) -> Linear:
    """The best model with these poles and dead times."""
    denominator = structure.denominator(point[: structure.order])
    bases = [_bases(structure, denominator, time) for time in point[structure.order :]]
    rests, scored, gram = [], [], np.zeros(())
    for record in records:
        shared, own = _responses(record, denominator, bases)
        both = np.vstack([shared, record.y])
        seen, seen_own = both * record.weight, own * record.weight
        starts = _mixture(seen_own, seen)
        rests.append(both - starts @ own)
        scored.append(seen - starts @ seen_own)
        gram = gram + scored[-1] @ scored[-1].T
    gains = _solve(gram[:-1, :-1], gram[:-1, -1:])[:, 0]
    misfit = np.concatenate([gains @ rest[:-1] - rest[-1] for rest in scored])
    errors = [gains @ rest[:-1] - rest[-1] for rest in rests]
    mixtures = gains[1:].reshape(len(bases), -1)
    return Linear(
        *(structure, point, denominator),
        numerators=[mixture @ basis for mixture, (_, basis) in zip(mixtures, bases, strict=True)],
        delays=[delay for delay, _ in bases],
        offset=float(gains[0]),
        outputs=[record.y + error for record, error in zip(records, errors, strict=True)],
        misfit=misfit,
    )


def _longest_dead_time(records: Records) -> float:
    return max(len(record.u[0]) for record in records) / 4


def refine(structure: Structure, point: Row, records: Records, steps: int = 30) -> Linear:
    """The nearest minimum of the free-run error."""
    length = max(len(record.u[0]) for record in records)
    slowest = SLOWEST * length
    limits = [(1 / math.pi, slowest), DAMPING] * structure.pair
    limits += [(QUICKEST, slowest)] * structure.lag
    # Where the input is not held between samples, it shows in the reading of its own sample.
    soonest = -1.0 if structure.zeros else 0.0
    times = [(soonest, _longest_dead_time(records))] * (len(point) - structure.order)
    low, high = np.vstack([np.log(limits), times]).T
    start = np.clip(point, low + 1e-3, high - 1e-3)
    scale = np.r_[np.ones(structure.order), 2 + np.abs(start[structure.order :]) / 2]
    # The first step is as long as the starting point, so that is put at one in every direction.
    found = least_squares(
        lambda x: evaluate(structure, start + (x - 1) * scale, records).misfit,
        np.ones(len(start)),
        bounds=(1 + (low - start) / scale, 1 + (high - start) / scale),
        **{"max_nfev": steps, "ftol": 1e-4, "xtol": 1e-5, "gtol": 1e-14, "diff_step": 1e-5},
    )
    return evaluate(structure, start + (found.x - 1) * scale, records)


def _likely_delays(denominator: Row, record: Stretch, longest: float) -> Row:
    """For each input, the delay at which its changes, filtered, best match the output's."""
    changes = np.diff(record.u[:, record.start : record.start + len(record)])
    padded = 1 << (2 * len(record)).bit_length()
    moves = np.diff(record.y) * record.weight[1:] * record.weight[:-1]
    spectrum = np.fft.rfft(moves - moves.mean(), padded)
    responses = np.fft.rfft(_filtered(denominator, changes), padded)
    match = np.abs(np.fft.irfft(spectrum * responses.conj())[:, 1 : int(longest) + 2])
    return np.asarray(match.argmax(axis=1), float)


def _scan(structure: Structure, shapes: list[list[float]], records: Records) -> list[Row]:
    """Each shape with no dead time, and with its likeliest."""
    record = max(records, key=len)
    longest = min(_longest_dead_time(records), len(record) / 2)
    guesses = []
    for shape in np.log(shapes):
        delays = _likely_delays(structure.denominator(shape), record, longest)
        guesses += [np.r_[shape, delays], np.r_[shape, 0 * delays]][: 1 + delays.any()]
    return guesses


def _guesses(structure: Structure, records: Records, simpler: Fits) -> list[Row]:
    samples = max(map(len, records))
    lags, swings = np.geomspace(0.5, samples / 2, 10), np.geomspace(0.5, samples / 10, 24)
    if not structure.pair:
        return _scan(structure, [[lag] for lag in lags], records)
    lag, dead_times = simpler[FIRST].time_constants[0], simpler[FIRST].dead_times
    if structure == SECOND:
        shapes = [[time, 0.7] for time in lags] + [[time, 0.12] for time in swings]
        guesses = _scan(structure, shapes, records)
        # Trade some of the first-order model's dead time for a second lag.
        for part, floor in product([0.3, 0.7], [0.2, lag / 10]):
            short = part * dead_times[0] + floor
            mean = math.sqrt(lag * short)
            guesses.append(np.r_[np.log([mean, (lag + short) / 2 / mean]), dead_times * (1 - part)])
        return guesses
    if structure == ERROR_2:
        shape, times = simpler[SECOND].shape, simpler[SECOND].dead_times
        pairs = [shape, *(np.r_[shape[0] + shift, 0.5] for shift in (-1, 0, 1, 2))]
        delays = [0 * times, times + 0.5, times - 0.5]
        return [np.r_[pair, delay] for pair, delay in product(pairs, delays)]
    shape, times = simpler[ERROR_2].shape, simpler[ERROR_2].dead_times
    thirds = product(shape[0] + np.array([-3.0, -1.5, 0.0, 2.0, 4.0]), (0, 0.5, 1))
    guesses = [np.r_[shape, third, np.maximum(times * part, -1)] for third, part in thirds]
    resonant = product(swings[swings < 2 * lag], (0, 1))
    return guesses + [
        np.r_[np.log([time, 0.12, lag]), dead_times * part] for time, part in resonant
    ]


def search(structure: Structure, records: Records, simpler: Fits) -> Linear:
    """The better end of two descents, from the best of many guesses."""
    guesses = _guesses(structure, records, simpler)
    guesses.sort(key=lambda point: evaluate(structure, point, records).cost)
    models = [refine(structure, point, records) for point in guesses[:2]]
    return min(models, key=lambda model: model.cost)


def fit_all(records: Records) -> Fits:
    found: Fits = {}
    for structure in STRUCTURES:
        found[structure] = search(structure, records, found)
    return found
