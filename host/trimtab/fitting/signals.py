"""What raw samples say: their noise, resolution and glitches, and whether they can be fitted."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from trimtab.errors import Error
from trimtab.loop.rows import Row

FEWEST_SAMPLES, MOST_SAMPLES = 20, 20_000_000
WHAT_TO_RECORD = (
    "Record the rig while the command steps between several levels, holding each until the output "
    "has nearly settled: `trimtab record` does that."
)


def roughness(values: Row) -> float:
    """The standard deviation of white noise on a smooth signal, from its second differences."""
    bends = np.abs(np.diff(values, 2))
    bends = bends[np.isfinite(bends)]
    if not len(bends):
        return 0.0
    # Corners and glitches are cut down to a size that noise could have had.
    return float(np.sqrt(np.mean(np.minimum(bends, 2 * np.quantile(bends, 0.9)) ** 2) / 6))


def resolution(values: Row) -> float:
    """One count of the sensor, or 0 if the readings do not fall on evenly spaced levels."""
    levels = np.unique(values[np.isfinite(values)])
    steps = np.diff(levels)
    steps = steps[steps > 1e-12 * np.abs(levels[1:]) + 1e-12 * steps.max(initial=0)]  # not rounding
    if len(steps) < 3:
        return 0.0
    # Printing rounds the levels, so that a count of 0.322 shows as 0.32 or 0.33.
    count = steps[steps < 1.2 * steps.min()].mean()
    counts = steps[steps < 4.5 * count] / count
    even = len(counts) >= 3 and np.mean(np.abs(counts - np.rint(counts)) < 0.12) > 0.9
    return float(count) if even else 0.0


def held(values: Row) -> Row:
    """Each gap filled with the reading before it, and a gap at the start with the first."""
    known = np.isfinite(values)
    latest = np.maximum.accumulate(np.where(known, np.arange(len(values)), np.argmax(known)))
    return np.asarray(values[latest])


def _around(values: Row, reach: int) -> Row:
    return sliding_window_view(np.pad(values, reach, mode="reflect"), 2 * reach + 1)


def _dropouts(values: Row) -> NDArray[np.bool]:
    """Spells of one value, which the reading leaps to and from as it never does otherwise.

    A sensor that loses contact gives a code, such as -127, 0 or 1023.75, for as long as that lasts.
    """
    steps = np.abs(np.diff(values))
    at = int(np.argmax(steps))
    for code in values[at : at + 2]:
        lost = values == code
        edges = lost[1:] != lost[:-1]
        if edges.sum() >= 2 and lost.mean() < 0.2:
            usual = np.median(_around(values[~lost], 2), axis=1)  # free of other, lone glitches
            moves = max(np.abs(np.diff(usual)).max(), 3 * roughness(values), resolution(usual))
            if steps[edges].min() > 4 * moves:
                return np.asarray(lost)
    return np.zeros(len(values), bool)


def output_glitches(y: Row) -> NDArray[np.bool]:
    """Dropouts, and ones or pairs that lie far outside both the noise and the local movement."""
    known = np.isfinite(y)
    values, glitches = y[known], np.zeros(len(y), bool)
    if len(values) >= 20:
        glitches[known] = _dropouts(values)
        known &= ~glitches
        values = y[known]
    if len(values) >= 10:
        smooth = np.median(_around(values, 2), axis=1)
        # Many sensors give a reading or two of zero as they start.
        smooth[:2], smooth[-2:] = smooth[2], smooth[-3]
        moves = np.abs(np.gradient(smooth))
        floor = max(2 * roughness(values), resolution(values), 0.002 * np.ptp(smooth))
        floor = max(floor, float(np.quantile(moves, 0.9)))
        limit = 4 * np.maximum(_around(moves, 3).max(axis=1), floor)
        glitches[known] = np.abs(values - smooth) > limit
    return glitches


def input_glitches(u: Row) -> NDArray[np.bool]:
    """A command may jump, so only a lone value far outside all the others is a glitch."""
    values = held(u)
    smooth = np.median(_around(values, 1), axis=1)
    span = np.ptp(smooth)
    glitches = (np.abs(values - smooth) > 5 * span) & np.isfinite(u) & (span > 0)
    return np.asarray(glitches & (glitches.sum() <= max(2, len(u) / 200)))


def blank(values: Row, glitches: NDArray[np.bool]) -> int:
    """Turn the glitches into missing readings, and count them."""
    values[glitches] = np.nan
    return int(glitches.sum())


def begins_at_rest(u: Row, y: Row, noise: float) -> bool:
    """Whether the output holds still until the inputs first move."""
    moved = np.any(np.abs(u - u[:, :1]) > 0.01 * np.ptp(u, axis=1, keepdims=True), axis=0)
    lead = y[: np.argmax(moved) + 1]
    lead = lead[np.isfinite(lead)]
    lone = np.count_nonzero(np.diff(u[0])) <= 2
    if len(lead) < 5:  # too brief to tell, but a lone step shows no gain unless it began at rest
        return bool(len(lead) and lone)
    if not lone and u[0, 0] == u[0].max() and len(lead) < len(y) / 100:
        return False  # a controller starts flat out, and the reading waits only for the dead time
    drift = np.polyfit(np.linspace(0, 1, len(lead)), lead, 1)[0]
    return bool(abs(drift) <= noise * max(1.0, 8 / len(lead) ** 0.5))


def begins_moving(y: Row) -> bool:
    """Whether the reading sets off at full speed. From rest it first waits, and so sags."""
    y = held(y)
    noise = max(roughness(y), resolution(y) / 3)
    gone = np.abs(y - y[0])
    for part in (0.02, 0.05, 0.1, 0.2, 0.4):
        last = int(np.argmax(gone > max(part * np.ptp(y), 8 * noise)))
        sag = gone[last] / 2 - np.trapezoid(gone[: last + 1]) / max(last, 1)
        if not last or sag > max(2.5 * noise, gone[last] / last / 4):
            return False
    return True


def is_creeping(u: Row) -> bool:
    """Whether the command grows to the end, as on a ramp or under a sluggish integral."""
    quarters = np.array([part.mean() for part in np.array_split(u, 4)])
    steady = np.max(np.maximum.accumulate(u) - u) < 0.25 * u.max()
    return bool(steady and quarters[0] > 0 and np.all(quarters[1:] > 1.07 * quarters[:-1]))


def varies(values: Row) -> bool:
    """By more than the rounding that resampling leaves."""
    return bool(np.ptp(values) > 1e-9 * np.abs(values).max())


def check_excited(commands: list[Row], outputs: list[Row]) -> None:
    readings = np.concatenate(outputs)
    readings = readings[np.isfinite(readings)]
    if len(readings) < FEWEST_SAMPLES:
        raise Error(
            f"The log is too short: {len(readings)} readings, and a fit needs {FEWEST_SAMPLES}. "
            + WHAT_TO_RECORD
        )
    if not any(varies(u[:-1]) for u in commands):
        raise Error(
            f"The input is constant at {commands[0][0]:g}, so the log cannot show what it does. "
            "If it stepped there as the log began, give its earlier level with --before. Or: "
            + WHAT_TO_RECORD
        )
    if not varies(readings):
        raise Error(
            f"The output is constant at {readings[0]:g}. Check the column and the sensor, or "
            "record again with larger steps (`trimtab record`)."
        )


def check_apart(rows: Row, extras: list[str]) -> None:
    """An extra input that only repeats the command could take any share of its effect."""
    command, *others = rows - rows.mean(axis=1, keepdims=True)
    for name, row in zip(extras, others, strict=True):
        if (command @ row) ** 2 > 0.998 * (command @ command) * (row @ row) > 0:
            raise Error(
                f"{name} moves with the command, so the log cannot tell their effects apart. "
                "Leave it out, or record again while it changes at its own times."
            )


def averaged(values: Row, stride: int, centred: bool) -> Row:
    """Means over blocks of samples, which start at every `stride`th or are centred on it."""
    if stride == 1:
        return values
    blocks = (np.arange(len(values)) + centred * (stride // 2)) // stride
    known = np.isfinite(values)
    count = -(-len(values) // stride)
    sums, counts = (
        np.bincount(blocks, part)[:count] for part in (np.where(known, values, 0), known)
    )
    return np.asarray(np.where(counts > 0, sums / np.maximum(counts, 1), np.nan))


def _detail(y: Row, length: int) -> float:
    """The RMS of what means over `length` samples leave out."""
    coarse = averaged(y, length, centred=True)
    return float(np.std(y - np.interp(np.arange(len(y)) / length, np.arange(len(coarse)), coarse)))


def _rings(y: Row, length: int) -> bool:
    """Whether the spectrum has a peak that means of `length` would blur, as noise has not."""
    size = 20 * length
    pieces = sliding_window_view(np.diff(y), size)[:: size // 2] * np.hanning(size)
    power = np.mean(np.abs(np.fft.rfft(pieces)[:, 2:14]) ** 2, axis=0) / np.arange(2, 14) ** 2
    return bool(np.any(power > 2.5 * np.minimum.accumulate(power)))


def is_differenced(y: Row) -> bool:
    """Whether each error undoes the last, as in a speed from an encoder's counts.

    A mean of four such readings has a quarter of the noise, where others have half.
    """
    return len(y) > 100 and roughness(averaged(y, 4, centred=False)) < 0.38 * roughness(y)


def is_smoothed(y: Row) -> bool:
    """Whether each reading keeps much of the noise of the last, as behind a running average.

    Third differences over four samples are then a few times those over one. White noise gives
    the same size for both, and a signal without noise gives up to 64 times.
    """
    if len(y) < 100:
        return False
    near, far = (
        np.abs(y[3 * k :] - 3 * y[2 * k : -k] + 3 * y[k : -2 * k] - y[: -3 * k]) for k in (1, 4)
    )
    near, far = (np.minimum(one, np.quantile(one, 0.9)).mean() for one in (near, far))
    return bool(1.2 * near < far < 8 * near)


def _noise_length(y: Row) -> int:
    """The samples over which noise stays alike, as behind a filter or a slow sensor's hold.

    A fit would take such noise for a load. Means over that many samples have white noise, which
    falls as the means grow longer.
    """
    for length in (1, 2, 5, 10, 20, 50):
        if len(y) < 200 * length:
            break
        here, further = (roughness(averaged(y, n, centred=False)) for n in (length, 2 * length))
        if further < 0.85 * here:
            slight = length > 1 and _detail(y, 4 * length) < min(2 * here, 0.1 * y.std())
            return length if slight and not _rings(y, length) else 1
    return 1


def oversampling(outputs: list[Row], samples: int) -> int:
    """How many samples to average into one, to come near `samples` and lose nothing but noise."""
    logs = [held(y) for y in outputs]
    allowed = [np.hypot(1.1 * roughness(y), 0.02 * y.std()) for y in logs]
    stride = 1
    for wider in (2, 5, 10, 20, 50, 100, 200, 500, 1000):
        lost = any(_detail(y, 8 * wider) > most for y, most in zip(logs, allowed, strict=True))
        if sum(map(len, outputs)) / stride <= samples or lost:
            break
        stride = wider
    return max(stride, min(map(_noise_length, logs)))
