"""The setpoint's ramp and the actuator's slew, over half ranges and with time in ticks."""

import math
from dataclasses import dataclass

from trimtab.errors import Error
from trimtab.loop import AssistLoop, scaling, terms

COUNT = 2.0**-15  # of a command
SLOWEST_RAMP = 2.0**-20  # in the model's unit of time: 16 counts of Q24


@dataclass(frozen=True)
class Fastest:
    """Each is 0 where the loop has no such limit."""

    ramp: float
    taper: float  # the part of the way that a ramp for the PID alone goes in a tick, at either end
    slew: float
    slewing: float  # the plan's settling time for each unit of effort that it asks for
    linear: float  # the largest correction that the PID alone can take back in time


def of(loop: AssistLoop) -> Fastest:
    crossover, ramp, slew = scaling.crossover(loop), _ramp(loop), _slew(loop)
    # A taper at the integral's own pace cancels the overshoot that the integral would cause.
    taper = min(max(0.6 * scaling.gains(loop).reset, crossover / 8), 1.0)
    return Fastest(
        ramp=ramp,
        taper=taper if ramp else 0.0,
        slew=slew,
        slewing=slew and 0.65 / slew,
        linear=min(0.35 * slew / crossover, 4.0),
    )


def _ramp(loop: AssistLoop) -> float:
    if loop.sensor.ramp is None:
        return 0.0
    scale = loop.period / loop.sensor.half
    _check("sensor.ramp", loop.sensor.ramp, SLOWEST_RAMP / 2 ** terms.of(loop).unit / scale)
    return min(loop.sensor.ramp * scale, 4.0)


def _slew(loop: AssistLoop) -> float:
    """Whole counts where that loses little, so that no single tick is over the limit."""
    scale = loop.period / scaling.command_scale(loop.actuator).half
    if loop.actuator.slew is None or loop.actuator.slew * scale >= 2:
        return 0.0
    _check("actuator.slew", loop.actuator.slew, COUNT / 16 / scale)
    counts = loop.actuator.slew * scale / COUNT
    return COUNT * (math.floor(counts) if counts >= 16 else math.floor(256 * counts) / 256)


def _check(name: str, rate: float, least: float) -> None:
    if rate < least:
        raise Error(
            f"{name} = {rate:g} is too slow for the chip's number format. Give it in units a "
            f"second, and keep it over {least:.3g} or use a longer period."
        )
