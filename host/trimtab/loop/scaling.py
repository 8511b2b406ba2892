"""From a loop's engineering units to the controller's: signals over half ranges, time in ticks.

Both the C core and its float twin take their settings from here.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimtab.errors import Error
from trimtab.loop import AssistLoop, Loop, cross, jobs
from trimtab.loop.control import MODES as MODES
from trimtab.loop.control import Pid, Signal
from trimtab.loop.drivers.base import UNIT
from trimtab.loop.ranged import Ranged
from trimtab.loop.weights import MOTION_FEATURES as MOTION_FEATURES
from trimtab.loop.weights import load_loop

HIDDEN = 16
TEACHING_RATE = 0.03
MOVE_TICKS = (8, 1 << 20)
HURRY = 4.0  # a caller's rate and acceleration reach those of a move that takes move_time / HURRY

AnyLoop = TypeVar("AnyLoop", bound=Loop)
Weights = tuple[NDArray[np.float64], NDArray[np.float64]]


@dataclass(frozen=True)
class Scale:
    """value = centre + half · scaled. The core holds `scaled` as a whole number of counts."""

    FULL: ClassVar[int] = 1 << 15  # counts in a half range
    MOST: ClassVar[float] = 4  # half ranges
    centre: float
    half: float

    def scaled(self, value: float) -> float:
        return (value - self.centre) / self.half

    def counts(self, value: float) -> int:
        return round(min(max(self.scaled(value), -self.MOST), self.MOST) * self.FULL)

    def value(self, counts: int) -> float:
        return self.centre + self.half * counts / self.FULL


class SensorScale(Scale):
    FULL = UNIT
    MOST = 64 - 1 / UNIT


def sensor_scale(sensor: Signal) -> Scale:
    """Of a setpoint or a reading."""
    return SensorScale(sensor.centre, sensor.half)


class _NoScale(Scale):
    def scaled(self, value: float) -> float:
        return 0.0

    def value(self, counts: int) -> float:
        return math.nan


def level_scale(loop: Loop) -> Scale:
    """The sensor's. A policy has none, so to the core its level is 0, and to a user NaN."""
    return sensor_scale(loop.sensor) if loop.sensor else _NoScale(0.0, 1.0)


def first_setpoint(loop: Loop) -> int:
    """A board's at power-on, in the core's integers."""
    return 0 if loop.board.setpoint is None else level_scale(loop).counts(loop.board.setpoint)


def command_scale(actuator: Ranged) -> Scale:
    """The ends of the range fall on ±32767/32768, so that Q15 reaches both."""
    return Scale(actuator.centre, actuator.half * 32768 / 32767)


@dataclass(frozen=True)
class Gains:
    """The PID a tick. All are positive; `reverse` carries the sign."""

    kp: float
    ki: float
    kd: float
    smoothing: float
    reverse: bool

    @property
    def reset(self) -> float:
        """The share of a steady error's command that the integral takes over a tick."""
        return self.ki / (self.kp + self.ki)

    @property
    def lag(self) -> float:
        """The smoothing of a low-pass whose time constant is the derivative time."""
        return self.kp / (self.kp + self.kd)


@dataclass(frozen=True)
class Timing:
    """Durations in ticks."""

    move: float  # a typical move
    response: float  # half of the closed loop's time constant
    lag: float  # the same, but no more than the net can learn across in a move
    bandwidth: float  # one over the crossover, but short enough to see a move's shape
    pause: int  # no learning after saturation
    turns: int  # from one step of learning, or of the guard, to the next
    held: int  # invalid readings through which the command holds,
    patience: int  # and at which they trip

    @property
    def audit(self) -> int:
        """The guard's steps in eight moves."""
        return round(8 * self.move / self.turns)


@dataclass(frozen=True)
class Cycle:
    """When the replay buffer takes each sample, in ticks from the start of a cycle."""

    latch_at: int
    sum_from: int
    store_at: int
    every: int


def pid_of(loop: AssistLoop) -> Pid:
    if loop.pid is None:
        raise Error(
            "The loop has no [pid], so it cannot be closed. Add your gains, or get some: from the "
            "rig with `trimtab record` and `trimtab fit`, or from a [plant] with `trimtab tune`."
        )
    return loop.pid


def netless(loop: Loop) -> bool:
    """Whether the net is left out altogether, which frees a small chip's flash."""
    return bool(loop.net.lean) and loop.net.mode == "model"


def check_mode(built: Loop, mode: str | None) -> None:
    if netless(built) and mode in ("learn", "frozen", "shadow"):
        raise Error(
            'A lean loop that starts with mode = "model" has no net, so its mode can only be model '
            "or off. Change mode under [net] in the loop file."
        )


def gain_factors(loop: Loop) -> dict[str, float]:
    """From each gain in the loop file's units to the same in half ranges and ticks."""
    ratio = level_scale(loop).half / command_scale(loop.commands[0]).half
    return {"kp": ratio, "ki": ratio * loop.period, "kd": ratio / loop.period}


def gains(loop: AssistLoop) -> Gains:
    pid = pid_of(loop)
    scaled = {}
    for name, factor in gain_factors(loop).items():
        gain = getattr(pid, name)
        scaled[name] = abs(gain) * factor
        low, high = 2.0**-26, 2.0**20
        if gain and not low <= scaled[name] <= high:
            raise Error(
                f"pid.{name} = {gain:g} does not fit the chip's number format: with these ranges "
                f"and this period its size must be from {low / factor:.3g} to {high / factor:.3g}. "
                "Check its units, and sensor.range and actuator.range."
            )
    if pid.filter > 4096 * loop.period:
        raise Error(
            f"pid.filter = {pid.filter:g} does not fit the chip's number format. Keep it within "
            f"{4096 * loop.period:g} s, or use a longer period."
        )
    return Gains(**scaled, smoothing=loop.period / (loop.period + pid.filter), reverse=pid.kp < 0)


def crossover(loop: AssistLoop) -> float:
    """In radians a tick."""
    if (stated := pid_of(loop).crossover) is None:
        raise Error(
            "pid.crossover is missing. Give the loop's bandwidth in rad/s (about 2 over its "
            "rise time), or add a [plant] and run `trimtab tune LOOP --keep-gains`."
        )
    return stated * loop.period


def _check_times(loop: AssistLoop) -> None:
    if not 1e-9 <= loop.period <= 1e9:
        raise Error(f"period is {loop.period:g}, but must be from 1e-9 to 1e9. Give it in seconds.")
    if not 1e-9 <= crossover(loop) <= 1e9:
        raise Error("pid.crossover is out of all proportion to the period. Give it in rad/s.")
    times = {"delay": loop.delay}
    if loop.model:
        times |= {"model.lag": loop.model.lag, "model.settle": loop.model.settle}
    for name, seconds in times.items():
        if (seconds or 0) > MOVE_TICKS[1] * loop.period:
            raise Error(f"{name} is over {MOVE_TICKS[1]:,} periods. Give both in seconds.")


def timing(loop: Loop) -> Timing:
    move, response = 400.0, 4.0  # a policy has neither; these only pace its supervisor
    if loop.sensor:
        move = loop.move_time / loop.period
        if not MOVE_TICKS[0] <= move <= MOVE_TICKS[1]:
            raise Error(
                f"move_time is {move:.3g} periods, but must be from {MOVE_TICKS[0]} to "
                f"{MOVE_TICKS[1]:,}. Give both in seconds, or change the period."
            )
        _check_times(loop)
        response = min(max(0.5 / crossover(loop), 1.0), move / 4)
    turns = 1 if move < 128 and loop.period >= 0.004 else 3
    if loop.net.lean and loop.period < 0.004:
        turns = jobs.SPREAD
    elif loop.period < 0.002 and cross.of(loop).partners:
        turns = jobs.CROSSED
    patience = min(max(round(4 * response), 8), 60000)
    return Timing(
        move=move,
        response=response,
        lag=max(min(response, move / 16), 1.0),
        bandwidth=max(min(2 * response, move / 8), 2.0),
        pause=math.ceil(move / 4),
        turns=turns,
        held=max(patience // 4, 8),
        patience=patience,
    )


def motion_scales(loop: AssistLoop) -> tuple[float, float]:
    """The peak rate and acceleration of the quickest full-range move, in engineering units."""
    seconds = loop.move_time / HURRY
    return 3.75 * loop.sensor.half / seconds, 11.547 * loop.sensor.half / seconds**2


def cycle(loop: AssistLoop) -> Cycle:
    """The buffer spans some 32 moves with 256 slots, and 11 with 64."""
    ticks = timing(loop)
    reach = round(min(2 * ticks.lag, 1000))
    periodic = any(signal.is_phase for signal in loop.inputs)
    lead = round(1.5 * ticks.response + loop.delay_ticks if periodic else 1.5 * ticks.lag)
    latch_at = max(reach - lead, 0)
    store_at = latch_at + lead + reach
    spacing = ticks.move * 32 / 256 * (256 / loop.slots) ** 0.25
    return Cycle(latch_at, store_at - 2 * reach, store_at, max(round(spacing), store_at + 1))


def shape(loop: Loop) -> tuple[int, int, int]:
    """The net's inputs, hidden units and outputs. A phase enters as its sine and cosine."""
    features = loop.motion_features + sum(1 + signal.is_phase for signal in loop.measured)
    if features > 20:
        raise Error(f"The net would have {features} inputs; the limit is 20. Measure fewer things.")
    return features, loop.net.hidden or HIDDEN, len(loop.commands)


def net_arguments(loop: Loop, rate: float = TEACHING_RATE) -> dict[str, Any]:
    """Those of the `tt.Net` that a policy is. `rate` is for a loop file that gives none."""
    net = loop.net.model_dump(include={"bias", "amplitude", "slope", "momentum"})
    net |= dict(zip(("inputs", "units", "outputs"), shape(loop), strict=True))
    rates = {"rate": loop.net.rate or (rate, rate), "limit": loop.weight_limits}
    return net | rates | {"hidden": "tanh", "output": "tanh"}


def fresh_layers(loop: Loop) -> Weights:
    """A random hidden layer, and outputs that add nothing to a PID or give the safe command."""
    features, hidden, _ = shape(loop)
    draw = random.Random(loop.net.seed)
    watched = sum(one.kind == "axis" for one in loop.inputs)
    first = [
        [math.floor(draw.uniform(-1, 1) * 4096) / 4096 for _ in range(features - watched + 1)]
        for _ in range(hidden)
    ]
    for unit in first:  # an axis of a group starts with the net that it would have alone
        unit[-1:-1] = [0.0] * watched
    if loop.sensor:
        # Half the units start as steps along the level, which is what cogging and gravity need.
        steps = np.linspace(-1, 1, hidden // 2 * 2 + 1)[1::2]
        for unit, at in zip(first, steps.tolist(), strict=False):
            unit[:] = [4.0, *(weight / 4 for weight in unit[1:-1]), round(4 * at * 4096) / 4096]
        return np.array(first), np.zeros((1, hidden + 1))
    rest = [
        math.atanh(command_scale(a).scaled(a.safe) / loop.net.amplitude[1]) for a in loop.commands
    ]
    return np.array(first) * [*[1] * features, loop.net.bias], np.array(
        [[0.0] * hidden + [bias] for bias in rest]
    )


def checked_weights(loop: Loop, weights: Sequence[ArrayLike]) -> Weights:
    features, hidden, commands = shape(loop)
    shapes = (hidden, features + loop.net.bias), (commands, hidden + loop.net.bias)
    try:
        first, second = (np.array(layer, dtype=float) for layer in weights)
        fits = (first.shape, second.shape) == shapes
    except (TypeError, ValueError):
        fits = False
    if not fits or not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise Error(
            f"This loop's weights are two arrays of finite numbers, {shapes[0]} and {shapes[1]} in "
            "shape: a row a neuron, with any bias last. Check them, and hidden under [net]."
        )
    return first, second


def _folds(loop: Loop) -> tuple[float | NDArray[np.float64], ...]:
    """What the core multiplies each layer's columns by, so that it needs no slope."""
    net = loop.net
    return net.slope[0], net.slope[1] * np.append(np.full(shape(loop)[1], net.amplitude[0]), 1)


def folded(loop: Loop, weights: Sequence[ArrayLike]) -> Weights:
    """(W1, W2) as the core's layers, which are plain tanh and always have a column of biases."""
    layers = []
    each = zip(checked_weights(loop, weights), _folds(loop), loop.weight_limits, strict=True)
    for given, fold, limit in each:
        layers.append(np.pad(given, [(0, 0), (0, int(not loop.net.bias))]) * fold)
        if np.any(fold != 1) and np.abs(layers[-1]).max() > 1.001 * limit:
            raise Error(
                f"A weight times its slope and amplitude is {np.abs(layers[-1]).max():g}, and the "
                f"number format holds ±{limit}. Scale the weights down."
            )
    return layers[0], layers[1]


def unfolded(loop: Loop, layers: Weights) -> Weights:
    """The inverse of `folded`."""
    columns = slice(None if loop.net.bias else -1)
    first, second = (layer / fold for layer, fold in zip(layers, _folds(loop), strict=True))
    return first[:, columns], second[:, columns]


def words(loop: Loop, weights: Sequence[ArrayLike]) -> list[int]:
    """(W1, W2) as the core and the weights file hold them."""
    return packed(loop, folded(loop, weights))


def packed(loop: Loop, layers: Weights) -> list[int]:
    """Folded layers in a row, each weight as Q30 of its limit."""
    limits = zip(layers, loop.weight_limits, strict=True)
    parts = np.concatenate([layer.ravel() / limit for layer, limit in limits])
    return [round(part * 2**30) for part in parts.clip(-1, 1).tolist()]


def matrices(loop: Loop, values: Sequence[int]) -> Weights:
    """The inverse of `words`."""
    features, hidden, commands = shape(loop)
    first, second = np.split(np.array(values) / 2**30, [hidden * (features + 1)])
    limits = loop.weight_limits
    layers = first.reshape(hidden, -1) * limits[0], second.reshape(commands, -1) * limits[1]
    return unfolded(loop, layers)


def sized_for_weights(loop: AnyLoop) -> AnyLoop:
    """If the loop names a weights file and no size for the net, the file gives the size."""
    if loop.net.weights is None or loop.net.hidden is not None:
        return loop
    features, _, commands = shape(loop)
    stored = load_loop(loop.beside(loop.net.weights))
    hidden = (len(stored.values) - commands) // (features + 1 + commands)
    hidden = stored.meaning.hidden if stored.meaning else hidden
    if loop.sensor and stored.meaning and hidden == HIDDEN:
        return loop  # the usual size, which a small board may still lower
    return loop.replace(net={"hidden": min(max(hidden, 1), 64)})  # type: ignore[return-value]


def first_weights(loop: Loop) -> Weights:
    """(W1, W2) to start from: a row a neuron, with the bias last."""
    from trimtab.loop.learning import first_words

    return matrices(loop, first_words(loop).net)


def weights_id(loop: Loop) -> int:
    """A checksum of what gives the net's weights their meaning, which gains and limits do not."""
    from trimtab.loop.learning import meaning_of

    return meaning_of(loop).checksum
