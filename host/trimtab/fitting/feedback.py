"""Telling whether a log was recorded in closed loop, and which way its controller acted.

The inverse of the controller explains such a log as well as the rig does, with the other sign.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trimtab.errors import Error
from trimtab.fitting.signals import begins_moving, held, resolution, roughness
from trimtab.loop.rows import Row
from trimtab.loop.watch import ROOMS

LAGS = 6  # of the command and the reading, that stand in for a controller's state
ONE_SETPOINT = (
    "The command only reacts to the output, as under a controller at one setpoint, so the log "
    "shows the controller and not the rig. If the setpoint did move, log it too. If not, record "
    "again while it moves, or in open loop with `trimtab record`."
)


@dataclass(frozen=True)
class Closure:
    """What is known of the controller that gave a log's commands."""

    sign: float | None = None  # that it took the rig to have; None if there was no controller
    stirred: bool = False  # its setpoint moved
    certain: bool = False  # of the sign
    integral: float | None = None  # with which it began, as a part of its largest command

    @property
    def afresh(self) -> bool:
        """Whether it was just switched on, and kept to one setpoint."""
        return self.integral is not None and abs(self.integral) < 0.2 and not self.certain

    def hides_rig(self, u: Row, y: Row, rested: bool) -> bool:
        """Whether nothing but loads, or a start that was not logged, moved this loop."""
        if self.stirred or not self.sign:
            return False
        # One linear law gives every command, unless the log begins at the actuator's limit.
        linear = self.integral is not None and not rested and np.any(u[:5] != u.max())
        late = linear and (abs(self.integral or 0) > 1 or begins_moving(y))
        return bool(late) or _holds(u, y, self.sign)


def _robustly(terms: Row, target: Row) -> tuple[Row, float]:
    """A regression blind to steps of the setpoint: each weight in standard errors, and its miss."""
    kept = np.ones(len(target), bool)
    for _ in range(4):
        weights = np.linalg.lstsq(terms[kept], target[kept])[0]
        misses = np.abs(target - terms @ weights)
        kept = misses <= np.quantile(misses, 0.9)
    miss = float(np.median(misses))
    spreads = np.linalg.norm(np.linalg.pinv(terms[kept]), axis=1) * (
        1.5 * miss + 1e-12 * target.std()
    )
    return np.asarray(weights / spreads, float), miss


def _turning(y: Row) -> float:
    """At what part of its changes a reading turns back. Noise does at two in three."""
    changes = np.diff(held(y))
    turns = np.diff(changes[changes != 0] > 0)
    return float(turns.mean()) if len(turns) else 1.0


def _is_random(u: Row, y: Row) -> bool:
    """Whether each command is drawn afresh, which no controller's are.

    The draws may be about a level that moves. A controller's noise looks the same, but only on
    readings that turn as noise does.
    """
    u, slack = u - u.mean(), 0.1 + 3 / len(u) ** 0.5
    alike = np.array([u[lag:] @ u[:-lag] for lag in (1, 2, 3)]) / (u @ u + 1e-300)
    smooth = _turning(y) < 0.58 and alike.max() < 0.6 and np.ptp(alike) < 0.1
    return bool(smooth or np.abs(alike).max() < slack)


def sign_in(u: Row, y: Row) -> float | None:
    """The sign of the rig that a controller took it to have, if readings help predict commands."""
    u, y = u[:20_000], y[:20_000]
    levels = u[np.r_[True, np.diff(u) != 0]]  # a random level may be held for several samples
    if min(len(u), len(levels)) < 50:
        return None
    random = _is_random(u, y) or _is_random(levels, np.zeros(1))
    if random and not (_turning(y) > 0.62 and roughness(y) < 0.3 * np.nanstd(y)):
        return None  # or else a strong derivative may be passing on the noise of a slow reading
    commands, readings = sliding_window_view(u, LAGS + 1), sliding_window_view(y, LAGS + 1)
    # A command that stays at either end while the reading moves on is at the actuator's limit.
    limits = [end for end in (u.min(), u.max()) if len(np.unique(y[u == end])) > 1]
    acting = ~np.isin(commands, limits)
    known = acting[:, -2:].all(axis=1) & np.isfinite(readings).all(axis=1)
    known &= commands[:, -1] != commands[:, -2]
    if known.sum() < max(50, len(u) / 20):
        return None
    # A reading that flickers between two counts makes a command that predicts itself.
    changes, moves = np.diff(readings[known, -2:]), np.diff(commands[known, -2:])
    ratios, small = changes / moves, np.median(abs(moves)) < 0.25 * np.ptp(u)
    if small and np.ptp(np.quantile(ratios, [0.05, 0.95])) < 0.03 * abs(np.median(ratios)):
        return -float(np.sign(np.median(ratios)))
    alone = np.column_stack([commands[known, :-1], np.ones(known.sum())])
    weights, miss = _robustly(np.column_stack([readings[known, ::-1], alone]), commands[known, -1])
    unaided = _robustly(alone, commands[known, -1])[1]
    noise = _robustly(np.c_[readings[known, :-1], alone[:, -1]], readings[known, -1])[1]
    # A controller passes some noise on, and a sweep of frequencies has none.
    swept = unaided / np.ptp(u) < 0.01 * noise / np.ptp(readings[known])
    if swept or not miss < (0.3 if random else 0.7) * unaided - 1e-9 * np.ptp(u):
        return None
    answers = weights[: LAGS + 1]
    return -float(np.sign(answers[np.argmax(np.abs(answers) >= min(8, np.abs(answers).max() / 2))]))


def jumps(u: Row, y: Row) -> bool:
    """Whether the command ever leaps by more than a controller's answer to the readings would."""
    changes = sliding_window_view(np.diff(held(y), prepend=held(y)[0]), 3)
    terms, moves = np.c_[changes, np.diff(u)[:-1]], np.diff(u)[1:]
    misses = np.abs(moves - terms @ np.linalg.lstsq(terms, moves)[0])
    least = np.clip(5 * np.quantile(misses, 0.97), 0.1 * np.ptp(u), 0.5 * np.ptp(u))
    return bool(misses.max() > least)


def _holds(u: Row, y: Row, sign: float) -> bool:
    """Whether a PID at one setpoint gives every command, in a log that begins near that setpoint.

    Only loads then move the rig, and a smooth one passes for its response, at any gain.
    """
    y = held(y) - np.nanmedian(y)
    if len(y) < 100 or abs(y[0]) > 0.7 * np.ptp(y):
        return False
    readings = sliding_window_view(y, 2 * LAGS)
    sums = np.c_[np.cumsum(y), np.arange(len(y)), np.ones(len(y))]
    terms, commands = np.c_[readings, sums[-len(readings) :]], u[-len(readings) :]
    weights = np.linalg.lstsq(terms, commands)[0]
    misses = commands - terms @ weights
    exact = misses.std() < 0.05 * u.std() and np.diff(misses).std() < 0.2 * np.diff(u).std()
    return bool(exact and sign * weights[: 2 * LAGS].sum() < 0)


def _pid_in(u: Row, error: Row) -> tuple[float, float] | None:
    """The gains on the error and on its sum, if a PID with them gives nearly every command."""
    terms, moves = np.c_[np.diff(error)[1:], error[2:], np.diff(error, 2)], np.diff(u)[1:]
    kp, ki, _ = weights = np.linalg.lstsq(terms, moves)[0]
    exact = np.linalg.norm(moves - terms @ weights) < 0.2 * np.linalg.norm(moves)
    return (kp, ki) if exact and kp * ki > 0 else None


def first_integral(u: Row, y: Row, setpoint: Row | None) -> tuple[float, float] | None:
    """If one PID gives every command: its sign, and its first integral over the largest command.

    Without a `setpoint`, that is taken to be steady, and near where the reading goes.
    """
    y, ticks = held(y), np.arange(1.0, len(y) + 1)
    error = (y[0] if setpoint is None else held(setpoint)) - y
    terms = np.c_[error, np.cumsum(error), np.diff(y, prepend=y[0]), ticks**0]
    terms = np.c_[terms, ticks] if setpoint is None else terms
    kp, ki, _, total, *rate = weights = np.linalg.lstsq(terms, u)[0]
    if not (kp * ki > 0 and np.std(u - terms @ weights) < 0.02 * np.ptp(u)):
        return None
    if rate:
        rise = rate[0] / ki
        if not 0.6 < rise / (y[np.argmax(np.abs(error))] - y[0]) < 2.5:
            return None
        total -= kp * rise
    return float(np.sign(kp)), float(total / np.abs(u).max())


def sign_by_setpoint(u: Row, y: Row, setpoint: Row) -> float | None:
    """The same, from a setpoint: the command rises and falls with the error."""
    off = (held(setpoint) == 0) & (u == 0)  # as many controllers show it
    error = np.where(off, 0.0, held(setpoint) - held(y))
    if not (np.ptp(error) and np.ptp(u)):
        return None
    if gains := _pid_in(u, error):
        return float(np.sign(gains[0]))
    ranks = np.argsort(np.argsort([u, error], kind="stable"))
    promptly = np.corrcoef(np.diff(u), np.diff(error))[0, 1]
    if abs(promptly) > 0.15:
        return float(np.sign(promptly))
    slowly = np.corrcoef(ranks[0], ranks[1])[0, 1]
    return float(np.sign(slowly)) if abs(slowly) > 0.4 else None


def check_arrives(u: Row, y: Row, setpoint: Row) -> None:
    """A command that only drifts, far short of its setpoint, shows nothing of the rig there."""
    y, half = held(y), len(y) // 2
    drifts = np.abs(np.diff(u)).max() < np.ptp(u) / 2 and np.ptp(u[half:]) > np.ptp(u) / 10
    if drifts and np.abs(held(setpoint) - y)[half:].min() > 4 * np.ptp(y):
        raise Error(
            "The log ends before the output has come a fifth of the way to its setpoint. Record "
            "until it arrives, or in open loop with `trimtab record`."
        )


def starts_from_cold(u: Row, y: Row, closure: Closure) -> bool:
    """Whether a controller's log begins as it was switched on, with the rig at rest and off.

    Such a log is one smooth curve, which a rig that was already on the move could give by itself.
    """
    if not (sign := closure.sign) or abs(closure.integral or 0) > 0.5:
        return False
    y = held(y)
    first, noise = y[0], 4 * roughness(y)
    outermost = np.min(sign * (y - first)) > -0.03 * np.ptp(y) - noise
    answered = abs(y[np.argmax(u < u[0] - np.ptp(u) / 10)] - first) > 0.01 * np.ptp(y)
    falls = answered and 0 <= u.min() <= np.median(u) < u[0] - np.ptp(u) / 3
    if begins_moving(y) and abs(first) > noise + resolution(y):  # only zero is surely at rest
        return False
    return bool(outermost and (falls or closure.afresh) and -1 - noise <= first <= ROOMS[1])
