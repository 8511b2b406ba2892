"""PID with conditional integration."""

import math
from typing import Any

from trimtab.reference.stages import FROZEN, clamp, compiled, floats, within

FIELDS = [
    *floats("kp ki kd smoothing sign leak linear slew least most"),
    *floats("error filtered change integral feedback drift"),
]


@compiled
def shift(s: Any, amount: float) -> None:
    s.integral = within(s.integral + amount, 2.0)


@compiled
def step(s: Any, feed: float) -> None:
    """Sets `feedback`. A plan gives way at a limit, so beside one the integral need not."""
    if s.ki == 0:
        home = s.safe[0]
        if s.mode >= FROZEN:
            home = clamp(s.integral, min(home, 0.0), max(home, 0.0))
        s.integral += s.leak * (home - s.integral)
    s.change = s.smoothing * (s.error - s.filtered)
    s.filtered += s.change
    pd, before = within(s.kp * s.filtered + s.kd * s.change, 4.0), s.integral
    under_way = s.planning and s.aim_rate == 0 and abs(s.setpoint - s.followed) > 1 / 256
    error = s.error / (8 if under_way else 1)
    if s.linear and not s.planning:
        halvings = 0
        while halvings < 8 and abs(pd) > s.linear * 4.0**halvings:
            halvings += 1
        gain = 0.5**halvings
        pd, error = gain * pd + math.copysign(s.linear * (1 / gain - 1) / 2, pd), gain**2 * error
    shift(s, s.ki * error)
    if not s.planning or abs(pd) > 1:
        if s.error > 0:
            s.integral = clamp(s.most - feed - pd, before, s.integral)
        else:
            s.integral = clamp(s.least - feed - pd, s.integral, before)
    s.feedback = pd + s.integral
    s.drift = within(s.drift + s.integral - before, 4.0) * (1 - 2 * s.leak * abs(s.direction))
