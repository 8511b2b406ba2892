"""Relay: pulses that have the command's mean."""

from typing import Any

from trimtab.loop import AssistLoop, relay
from trimtab.reference.stages import Settings, compiled, floats, integers

END = 32767 / 32768  # of the actuator's range
FIELDS = [
    *floats("relay_owed"),
    *integers("relay_cycle min_on min_off relay_held relay_wait relay_side relay_on"),
]


def settings(loop: AssistLoop) -> Settings:
    ticks = relay.of(loop)
    return {"relay_cycle": ticks.cycle, "min_on": ticks.min_on, "min_off": ticks.min_off}


@compiled
def step(s: Any, command: float, urgent: bool) -> float:
    safe: float = s.safe[0]
    drive = command - safe
    side = s.relay_side if s.relay_on or drive == 0 else 1 if drive > 0 else -1
    way = 1.0 if side > 0 else -1.0
    reach, size = END - way * safe, max(way * drive, 0.0)
    rest = max(reach - size, 0.0)
    cycle = s.relay_cycle * size * rest / reach if size > 0 else 0.0
    band = max(cycle, s.min_on * rest, s.min_off * size) * (1 if side == -s.relay_side else 0.5)
    owed = way * s.relay_owed
    over = urgent or (rest > 0 and owed <= -band and s.relay_held >= s.min_on)
    due = size > 0 and owed >= band and s.relay_held >= s.min_off and s.relay_wait == 0
    if over if s.relay_on else due:
        s.relay_on, s.relay_side, s.relay_held = 1 - s.relay_on, side, 0
        s.relay_wait = s.relay_cycle if s.relay_on else s.relay_wait
    s.relay_held += 1
    s.relay_wait = max(s.relay_wait - 1, 0)
    output = way * END if s.relay_on else safe
    s.relay_owed *= 1 - 1 / s.relay_cycle if output == command else 1.0
    s.relay_owed = 0.0 if urgent else s.relay_owed + command - output
    return output
