"""`actuator.relay` in ticks."""

import math
from dataclasses import dataclass

from trimtab.errors import Error
from trimtab.loop import AssistLoop

CYCLES = (4, 16000)  # ticks


@dataclass(frozen=True)
class Switching:
    """On is away from the safe command, and off is at it. With no relay, all are 0."""

    cycle: int = 0
    min_on: int = 0
    min_off: int = 0


def of(loop: AssistLoop) -> Switching:
    actuator, period = loop.actuator, loop.period
    if (relay := actuator.relay) is None:
        return Switching()
    if not CYCLES[0] <= round(relay.cycle / period, 6) <= CYCLES[1]:
        raise Error(
            f"actuator.relay.cycle is {relay.cycle / period:.4g} periods, but must be from "
            f"{CYCLES[0]} to {CYCLES[1]:,}. Give it in seconds, or choose a period from "
            f"{relay.cycle / CYCLES[1]:.3g} to {relay.cycle / CYCLES[0]:.3g}."
        )
    cycle, on, off = (
        max(math.ceil(seconds / period - 1e-6), 1)
        for seconds in (relay.cycle, relay.min_on, relay.min_off)
    )
    on_is_safe = actuator.safe == actuator.range[1]
    return Switching(cycle, off, on) if on_is_safe else Switching(cycle, on, off)
