"""A logged angle that wraps, as the smooth one that a model can be fitted to."""

import math

import numpy as np

from trimtab.errors import Error
from trimtab.logs import Log

TURNS = (360.0, 2 * math.pi)  # those that a log is checked for, when the user has named none


def unwrap(log: Log, output: str, setpoint: list[str], wraps: tuple[float, float] | None) -> None:
    """In place. `wraps` is the range of one turn; with None, a log that needs one is refused."""
    if wraps is None:
        _refuse_seams(log, output)
        return
    turn, known = wraps[1] - wraps[0], np.isfinite(log[output])
    if not 0 < turn < 1e30:
        raise Error("Give --wraps the two ends of one turn, the lower first, such as 0 360.")
    angles = log[output] = log[output].copy()
    angles[known] = np.unwrap(angles[known], period=turn)
    if np.count_nonzero(np.abs(np.diff(angles[known])) > turn / 3) > max(known.sum() / 100, 4):
        raise Error(
            f"{log.source}: {output} often moves by over a third of a turn between rows, so its "
            "direction is unknown. Check --wraps, or log more often."
        )
    for name in setpoint:
        log[name] = log[name] - turn * np.rint((log[name] - angles) / turn)


def _refuse_seams(log: Log, output: str) -> None:
    known = np.isfinite(log[output])
    angles = log[output][known]
    steps = np.abs(np.diff(angles))
    runs = np.searchsorted(log.runs, np.flatnonzero(known), "right")
    steps[np.diff(runs) > 0] = 0.0  # one run may begin far from where the last ended
    for turn in TURNS if len(steps) else ():
        seams = np.flatnonzero(np.abs(steps / turn - 0.95) < 0.055)
        gaps = np.diff(np.r_[-9, seams, len(steps) + 9]) > 3
        lone = (gaps[:-1] & gaps[1:]).any()  # a glitch goes out and comes straight back
        if lone and np.ptp(angles) < 1.005 * turn and np.delete(steps, seams).max() < turn / 8:
            low = 0.0 if angles.min() > -turn / 4 else -turn / 2
            raise Error(
                f"{log.source}: {output} jumps by a whole turn, so it is an angle that wraps. "
                f"Add --wraps {low:.7g} {low + turn:.7g}."
            )
