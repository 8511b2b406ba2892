"""A first, linear look at a log of several commands and readings: which goes with which.

Each command is regressed on every reading's level, rate and acceleration, all smoothed alike. That
gives the inverse of the rig's response at any frequency that the log covers.
"""

import math
from collections.abc import Sequence
from itertools import permutations

import numpy as np
from scipy.ndimage import gaussian_filter1d

from trimtab.errors import Error
from trimtab.fitting import signals
from trimtab.loop.rows import Row

CLEAN = 0.15  # of a rate's or an acceleration's spread: the most noise that it may have
OWN = 0.05  # of a command's variance: the least that the other commands must not explain
ENTANGLED = 25.0  # a relative gain beyond which separate loops cannot hold the readings apart
INERTIAL = 0.15  # of a command's spread: what another's acceleration must take, to count as such
RECORD_NEXT = (
    "Record again while each command steps at its own times, or one at a time with the others "
    "held. `trimtab record GROUP` does that."
)


def derivative(values: Row, order: int, width: float) -> Row:
    """For each sample, along the last axis, after smoothing over about `width` samples."""
    smooth = gaussian_filter1d(values, width, mode="nearest")
    for _ in range(order):
        smooth = np.gradient(smooth, axis=-1)
    return np.asarray(smooth)


def clean_width(reading: Row, order: int) -> float | None:
    """The least smoothing that lifts this derivative out of the noise, if any does."""
    noise = max(signals.roughness(reading), signals.resolution(reading) / 12**0.5)
    width = 0.5
    while width < max(len(reading) / 100, 1):
        pulse = np.eye(1, 2 * (half := math.ceil(4 * width) + 4) + 1, half)[0]
        passed = np.linalg.norm(derivative(pulse, order, width))
        if noise * passed < CLEAN * derivative(reading, order, width).std():
            return width
        width *= 1.4
    return None


def _regressed(readings: Row, targets: Row, width: float, order: int = 0) -> tuple[Row, Row, Row]:
    """The terms, their weights and what they leave of each target, after `order` derivatives."""
    terms = np.vstack([derivative(readings, order + more, width) for more in range(3)])
    edge = min(math.ceil(3 * width), terms.shape[1] // 4)
    terms, targets = (one[:, edge:-edge] for one in (terms, derivative(targets, order, width)))
    terms, targets = (one - one.mean(axis=1, keepdims=True) for one in (terms, targets))
    sizes = terms.std(axis=1, keepdims=True) + 1e-300
    weights = np.linalg.lstsq((terms / sizes).T, targets.T, rcond=1e-6)[0] / sizes
    return terms, weights.T, targets - weights.T @ terms


class Survey:
    """`commands` and `readings` have a row for each, and a list entry for each run of the log."""

    def __init__(self, commands: Sequence[Row], readings: Sequence[Row]) -> None:
        self.commands, self.readings = (
            np.array([signals.held(row) for row in _joined(runs)]) for runs in (commands, readings)
        )
        length = self.readings.shape[1]
        self._width = max(clean_width(row, 2) or length / 100 for row in self.readings)
        self._broad = max(self._width, length / 300)

    def check_apart(self, names: Sequence[str]) -> None:
        """Refuse commands whose effects could be traded for each other's."""
        for name, row in zip(names, self.commands, strict=True):
            if not signals.varies(row):
                raise Error(f"{name} never changes, so its effect is unknown. {RECORD_NEXT}")
        smooth = derivative(self.commands, 0, self._width)
        smooth -= smooth.mean(axis=1, keepdims=True)
        for index, name in enumerate(names):
            others = np.delete(smooth, index, axis=0).T
            left = smooth[index] - others @ np.linalg.lstsq(others, smooth[index])[0]
            if left.var() < OWN * smooth[index].var():
                alike = np.abs(smooth @ smooth[index]) / smooth.std(axis=1)
                alike[index] = 0.0
                raise Error(
                    f"{name} moves with {names[alike.argmax()]} throughout the log, so their "
                    f"effects cannot be told apart. {RECORD_NEXT}"
                )

    def relative_gains(self) -> Row:
        """Bristol's array of readings by commands, at frequencies from the log's slowest up."""
        count, length = self.readings.shape
        weights = _regressed(self.readings, self.commands, self._broad)[1]
        s = 1j * np.geomspace(2 / length, 0.5 / self._broad, 12)[:, None, None]
        inverse = sum(part * s**power for power, part in enumerate(np.hsplit(weights, 3)))
        return np.asarray(np.linalg.pinv(inverse) * np.swapaxes(inverse, 1, 2)).reshape(
            -1, count, count
        )

    def pairing(self, readings: Sequence[str]) -> tuple[tuple[int, ...], Row]:
        """The command for each reading, and the relative gain of each pair on slow changes.

        A pair whose relative gain is negative would reverse when the other loops closed.
        """
        gains, count = self.relative_gains(), len(readings)
        slow, each = gains[0].real, np.arange(count)
        sure = slow > np.abs(gains[0].imag)  # or it may yet turn, on changes slower than the log
        sound = [order for order in permutations(range(count)) if sure[each, order].all()]
        if not sound:
            raise Error(
                "However the commands are paired with the readings, the log leaves it open that "
                "one loop would reverse when the others closed. Record again, and hold a step of "
                "each command in turn until every reading has settled. If this is still so, "
                "separate PIDs cannot control the rig."
            )

        def distance(order: tuple[int, ...]) -> float:
            return float(np.median(np.abs(gains - np.eye(count)[list(order)]).sum(axis=(1, 2))))

        best = min(sound, key=distance)
        if slow[each, best].max() > ENTANGLED:
            raise Error(
                f"{' and '.join(readings)} move almost as one, whichever command drives them, so "
                "separate loops cannot hold them apart. Control one of them, or move the sensors."
            )
        return best, slow[each, best]

    def prompt_delay(self, command: int, reading: int) -> float | None:
        """Samples from a command to its effect, if the other axes' accelerations take much of it.

        A long run, given those, hardly depends on the dead time, and so cannot find it.
        """
        count, own = len(self.readings), self.commands[command]
        terms, weights, _ = _regressed(self.readings, own[None], self._broad)
        others = [2 * count + other for other in range(count) if other != reading]
        pull = weights[0, others] @ terms[others]
        if pull.std() < INERTIAL * derivative(own, 0, self._broad).std():
            return None
        ticks, delays = np.arange(len(own)), np.arange(0, 8 * self._width + 16, 0.25)
        # A command holds from its sample to the next, so it is centred half a sample later.
        late = np.array([np.interp(ticks - delay - 0.5, ticks, own) for delay in delays])
        terms, weights, left = _regressed(self.readings, late, 2 * self._width, order=1)
        return float(delays[(left.std(axis=1) / (weights @ terms).std(axis=1)).argmin()])


def _joined(runs: Sequence[Row]) -> Row:
    """The runs end to end, up to a length that is quick to regress."""
    return np.hstack(sorted(runs, key=lambda run: -run.shape[1]))[:, :100_000]
