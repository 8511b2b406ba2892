"""Synthetic earthquakes and seas: filtered noise, different for every seed."""

import math
from collections.abc import Callable

import numpy as np

from trimtab.loop import LoopFile
from trimtab.loop.rows import Row
from trimtab.loop.simulation import Drive

SAMPLES = 4096
QUAKE_SECONDS = 10.0  # of shaking, unless the drive has a `time`


def _size(drive: Drive, rng: np.random.Generator) -> float:
    """From `least` to `size`, evenly on a log scale."""
    return float(drive.size * ((drive.least or drive.size) / drive.size) ** rng.random())


def _noise(gain: Callable[[Row], Row], step: float, rng: np.random.Generator) -> Row:
    """Gaussian noise of RMS 1, whose amplitude at each frequency in hertz follows `gain`."""
    spectrum = np.fft.rfft(rng.standard_normal(SAMPLES))
    spectrum[0] = 0
    spectrum[1:] *= gain(np.fft.rfftfreq(SAMPLES, step)[1:].astype(float))
    values: Row = np.fft.irfft(spectrum)
    return values / float(values.std())


def quake(
    loop: LoopFile, drive: Drive, time: float, rng: np.random.Generator
) -> Callable[[Row], Row]:
    """A Kanai-Tajimi spectrum on soft to firm ground, which swells and dies. `size` is the peak."""
    seconds = (drive.time or QUAKE_SECONDS) * rng.uniform(0.5, 1.5)
    soil, damping = math.exp(rng.uniform(0, math.log(4))), rng.uniform(0.3, 0.7)

    def gain(hertz: Row) -> Row:
        ground, slow = 1j * hertz / soil, 1j * hertz / (0.1 * soil)
        passed = (1 + 2 * damping * ground) / (1 + 2 * damping * ground + ground**2)
        return np.array(np.abs(passed * slow**2 / (1 + 1.2 * slow + slow**2)) * (hertz < 25))

    knots = np.linspace(0, 3 * seconds, SAMPLES)
    swell = 4 * knots / seconds
    values = _noise(gain, knots[1], rng) * swell**2 * np.exp(-2 * swell)
    values *= _size(drive, rng) / np.abs(values).max()
    return lambda times: np.interp(times, knots, values, right=0.0)


def sea(
    loop: LoopFile, drive: Drive, time: float, rng: np.random.Generator
) -> Callable[[Row], Row]:
    """A JONSWAP spectrum, with its peak within 20% of the period `time`. `size` is the RMS."""
    period = time * rng.uniform(0.8, 1.2)

    def gain(hertz: Row) -> Row:
        f = hertz * period
        peak = 3.3 ** np.exp(-0.5 * ((f - 1) / np.where(f < 1, 0.07, 0.09)) ** 2)
        return np.array(np.sqrt(f**-5 * np.exp(-1.25 * f**-4) * peak))

    step = period / 32
    values = _size(drive, rng) * _noise(gain, step, rng)
    return lambda times: np.interp(times / step, np.arange(SAMPLES), values, period=SAMPLES)
