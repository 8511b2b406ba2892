"""How soon any controller could reach a setpoint: flat out, then flat out the other way."""

import math
from bisect import bisect_left

from trimtab.loop.rows import Row
from trimtab.sim.rig import Rig


def quickest(rig: Rig, state: Row, goal: float, band: float, longest: int) -> float:
    """Seconds from `state` until the output is within `band` of `goal`, and does not run past that.

    The brake comes on at the last tick that will do. Nothing has to hold the plant afterwards, so
    this is a lower bound. It is NaN if `longest` ticks are too few. It moves the plant of `rig`.
    """
    process, period = rig.process, rig.loop.period
    x, u, y = process.x, process.u, process.y
    step = rig.step or process.interpreted
    at = x.ctypes.data, u.ctypes.data, process.parameters.ctypes.data, y.ctypes.data

    def tick(command: float) -> float:
        u[0] = command
        return float(y[0]) if step(at[0], at[1], at[2], at[3], period) else math.nan

    def after(command: float, ticks: int) -> float:
        x[:] = state
        return [tick(command) for _ in range(ticks)][-1]

    low, high = rig.loop.commands[0].bounds
    start = after((low + high) / 2, 1)
    goal = rig.loop.signals[0].near(goal, start)
    side = math.copysign(1, goal - start)
    trial = max(1, longest // 50)
    push, brake = sorted((low, high), key=lambda command: -side * after(command, trial))

    x[:] = state
    states = [state]  # after each tick flat out
    while not side * (tick(push) - goal) >= -band:
        states.append(x.copy())
        if len(states) > longest:
            return math.nan
    states.append(x.copy())

    def braking(since: int) -> tuple[float, int]:
        """How far past the goal it gets, and the tick on which it enters the band."""
        x[:] = states[since]
        peak, entered = -math.inf, len(states) - 1 if since == len(states) - 1 else longest
        for k in range(since + 1, longest):
            past = side * (tick(brake) - goal)
            peak, entered = max(peak, past), min(entered, k if past >= -band else longest)
            if not peak - band / 4 < past <= band:
                break
        return peak, entered

    too_late = bisect_left(range(len(states)), True, key=lambda since: braking(since)[0] > band)
    entered = braking(max(too_late - 1, 0))[1]
    if entered == longest:  # a tick is too coarse to stop within the band
        entered = braking(min(too_late, len(states) - 1))[1]
    return (entered + len(rig.parts.queue) - 1) * period
