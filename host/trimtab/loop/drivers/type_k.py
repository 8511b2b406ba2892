"""The voltage of a type K thermocouple, by NIST's reference function for ITS-90."""

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike, NDArray

SPAN = (-200.0, 1372.0)  # °C; below this it hardly changes
# Of each power of °C, from the lowest.
_COLD = (
    0.0,
    0.394501280250e-01,
    0.236223735980e-04,
    -0.328589067840e-06,
    -0.499048287770e-08,
    -0.675090591730e-10,
    -0.574103274280e-12,
    -0.310888728940e-14,
    -0.104516093650e-16,
    -0.198892668780e-19,
    -0.163226974860e-22,
)
_HOT = (
    -0.176004136860e-01,
    0.389212049750e-01,
    0.185587700320e-04,
    -0.994575928740e-07,
    0.318409457190e-09,
    -0.560728448890e-12,
    0.560750590590e-15,
    -0.320207200030e-18,
    0.971511471520e-22,
    -0.121047212750e-25,
)


def millivolts(celsius: ArrayLike) -> NDArray[np.float64]:
    """With the other junction at 0 °C."""
    heat = np.asarray(celsius, float)
    bump = 0.1185976 * np.exp(-0.1183432e-3 * (heat - 126.9686) ** 2)
    return np.asarray(np.where(heat < 0, polyval(heat, _COLD), polyval(heat, _HOT) + bump), float)
