"""What the supervisor watches for in one loop, and how long it waits.

Levels are over the sensor's half range, about its centre, and time is in ticks.
"""

import math
from dataclasses import dataclass

import numpy as np

from trimtab.loop import AssistLoop, Loop, relay, scaling, terms
from trimtab.loop.terms import LARGEST

COLDEST = -40.0  # in the sensor's units: no room is colder, and an open thermistor reads less
JAM = 2.5  # seconds of full command, at most, before a motor that does not move is cut back
DOOR = 150.0  # seconds for which a slow rig rides out a load that it cannot match
SLOW = 30.0  # seconds; a rig whose moves take longer is no motor
ROOMS = (0.0, 40.0)  # in the sensor's units
SPEEDS = ("/s", "/min", "rpm", "hz")  # how the unit of a speed ends
PRESSURES = ("bar", "pa", "psi")
LATE_SLOTS = 8  # TT_MAX_LATE
CAUTION = 1.25  # the rig may answer this much later than its model
LONGEST = 1 << 28  # ticks


@dataclass(frozen=True)
class Bounds:
    """Where setpoints and readings may lie."""

    side: int  # 1 if the actuator only drives the reading up from rest, -1 if down, else 0
    setpoints: tuple[float, float]
    readings: tuple[float, float]
    jump: float  # towards rest, with its sign; 0 for no check


@dataclass(frozen=True)
class Runaway:
    """The settings of tt_runaway.h."""

    theta: tuple[float, ...]
    rest: float
    slack: float
    least_margin: float
    noise: float
    drag: float  # effort for each unit of level a tick
    lag: float
    smoothing: float
    cooling: float  # the time constant with which the heat goes
    slots: int  # of the dead time
    stride: int

    @property
    def stray(self) -> float:
        """How far the smoothed reading trails one that moves twice as fast as full drive would."""
        return min(2 * 2 / self.drag / self.smoothing + self.noise, LARGEST)

    @property
    def leap(self) -> float:
        """A rise in one tick that is twice what full drive gives, beyond the noise."""
        return min(2 * 2 / self.drag + 2 * self.noise, LARGEST)

    @property
    def late(self) -> float:
        """The part of `lag` that is dead time: the mean age of the last slot."""
        return self.slots * self.stride - (self.stride + 1) / 2


@dataclass(frozen=True)
class Rules:
    timeout: int
    patience: int
    retry: int  # of waiting, after which full command gets a last try
    smoothing: float
    gain: float = 0.0  # the part of its error that full command must gain in a timeout
    climb: float = 0.0  # in half a timeout with the drive off, a rise that shows a stuck switch
    runaway: Runaway | None = None
    cycle: int = 1 << 32  # of waiting, from one try to the next; a power of two
    speeds: tuple[float, float] = (0.0, 0.0)  # at rest, and from there to one that is no stall
    eases: bool = False  # whether full command is eased, to see if the reading follows
    faded_out: float = 0.0  # fades of the command, after which a still reading is frozen


def dead(loop: Loop, rules: Rules) -> int:
    """The ticks of a cut after which a reading that stands quite still is frozen.

    A large, slow rig can take long to move by one count.
    """
    if loop.supervisor.patience:
        return rules.patience
    return max(rules.timeout, rules.patience // 5 * bool(rules.runaway))


def side(loop: Loop) -> int:
    """As in `Bounds`."""
    if loop.wraps or not loop.one_way:
        return 0
    actuator = loop.commands[0]
    return terms.sign(loop.assisted()) * (1 if actuator.safe < actuator.centre else -1)


def is_slow(loop: AssistLoop) -> bool:
    return loop.move_time >= SLOW


def _is_speed(loop: AssistLoop) -> bool:
    return loop.sensor.unit.lower().endswith(SPEEDS)


def overheats_when_safe(loop: Loop) -> bool:
    """Whether it is a cooler that its safe command switches off, with a load that may be hot.

    Only a model can show that such a rig would merely warm up to the room.
    """
    if side(loop) >= 0 or not is_slow(cooler := loop.assisted()):
        return False
    rest = _rest(cooler)
    return rest is None or cooler.sensor.centre + cooler.sensor.half * rest > ROOMS[1]


def latches(loop: Loop) -> bool:
    return loop.supervisor.enabled and not overheats_when_safe(loop)


def bounds(loop: AssistLoop) -> Bounds:
    if loop.sensor.wraps:
        return Bounds(0, (-LARGEST, LARGEST), (-LARGEST, LARGEST), 0.0)
    sensor, way = scaling.sensor_scale(loop.sensor), side(loop)
    lowest, highest = -LARGEST if way > 0 else -1.0, LARGEST if way < 0 else 1.0
    if not way and (rest := _idle(loop)) is not None:
        lowest, highest = min(lowest, rest), max(highest, rest)
    low, high = (-2.0, 2.0) if way else (lowest - 1, highest + 1)
    if way:
        low = min(low, sensor.scaled(COLDEST))
        high = high if way > 0 else LARGEST
    if way > 0 and is_slow(loop):
        # A sixth of the way from zero to the top of the range, past that top.
        high = 1 + min(max(1 - sensor.scaled(0), 2) / 6, 4)
    elif is_slow(loop):
        low, high = min(low, sensor.scaled(ROOMS[0])), max(high, sensor.scaled(ROOMS[1]))
    if loop.sensor.limits:
        low, high = map(sensor.scaled, loop.sensor.limits)
    if overheats_when_safe(loop):
        high = LARGEST
    low, high = max(low, -LARGEST), min(high, LARGEST)
    # A quarter of all that may be read, and twice what the whole actuator can do at the crossover.
    jump = max((min(high, 2.0) - low) / 4, 4 / loop.loop_gain)
    return Bounds(
        side=way,
        setpoints=(max(lowest, -LARGEST), min(highest, LARGEST)),
        readings=(low, high),
        jump=-way * min(jump, LARGEST) * latches(loop),
    )


def unfollowed(loop: AssistLoop, setpoint: float) -> str | None:
    """What to choose instead of a setpoint that would be held at the end of the range."""
    (low, high), way = loop.sensor.range, side(loop)
    if math.isfinite(setpoint) and loop.sensor.wraps:
        return None
    if math.isfinite(setpoint) and (way > 0 or setpoint >= low) and (way < 0 or setpoint <= high):
        return None
    choices = {0: f"from {low:g} to {high:g}", 1: f"{high:g} or less", -1: f"{low:g} or more"}
    return f"Choose {choices[way]}."


def of(loop: Loop) -> Rules:
    ticks, stated = scaling.timing(loop), (loop.supervisor.timeout or 0) / loop.period
    asked = (loop.supervisor.patience or 0) / loop.period

    def whole(count: float) -> int:
        return min(max(round(count), 8), LONGEST)

    if not loop.sensor:
        wait = JAM / loop.period if loop.period <= 0.05 else ticks.move / 2
        return Rules(whole(stated or wait), 0, 0, 1.0)
    way, door = side(loop), min(2 * ticks.move, DOOR / loop.period)
    smoothing = 1 / max(ticks.response / 2, 1)
    if rule := _runaway(loop, ticks.response):
        patience = whole(asked or 4 * rule.lag + max(door, rule.cooling / 6))
        timeout = whole(stated or 2 * rule.lag)
        climb = _climb(loop, timeout / rule.drag, 2 * rule.noise)
        faded_out = _faded_out(loop, timeout / rule.drag)
        return Rules(timeout, patience, 0, rule.smoothing, 0, climb, rule, faded_out=faded_out)
    settling = max((8 if way else 16) * ticks.response, (3 if way else 4) * loop.delay_ticks)
    motor = not is_slow(loop) and (not way or _is_speed(loop))
    timeout = whole(stated or max(JAM / loop.period if motor else ticks.move / 16, settling))
    patience = whole(asked or (door + settling + timeout if way else max(door, 2 * settling)))
    # At the crossover the rig's gain is one over the PID's. That gives the time in which the whole
    # actuator takes it across the range.
    if way:
        crossing = max(scaling.gains(loop).kp, loop.loop_gain / 2, 2) / scaling.crossover(loop)
        crossing = max(crossing, ticks.move / 2 * ("move_time" in loop.model_fields_set))
        gain, retry = timeout / crossing / 6, max(patience - timeout, timeout + patience // 4)
    else:
        crossing = max(2 * loop.loop_gain / scaling.crossover(loop), ticks.move / 2)
        gain, retry = timeout / crossing / 4, LONGEST
    climb = _climb(loop, timeout / crossing, 1 / 64)
    cycle, speeds = Rules.cycle, Rules.speeds
    if way and patience > (short := 1 << (8 * timeout + round(door)).bit_length()):
        cycle, retry = short, short - timeout - 1
    if motor and _is_speed(loop):
        zero = scaling.sensor_scale(loop.sensor).scaled(0.0)
        speeds = zero, (1 + abs(zero)) / 4
    return Rules(
        *(timeout, patience, retry, smoothing, min(gain, 1 / 2), climb, None, cycle, speeds),
        # A stalled motor gives way too, to a spring or a weight. No loop this slow could hold one.
        eases=not loop.sensor.wraps and (not motor or timeout * loop.period > 4 * JAM),
        faded_out=_faded_out(loop, timeout / crossing),
    )


def _climb(loop: AssistLoop, full: float, least: float) -> float:
    """`full` is what the whole actuator does in half a timeout. A quarter of it is real power."""
    return min(max(full / 4, least), LARGEST) if side(loop) and is_slow(loop) else 0.0


def _faded_out(loop: AssistLoop, full: float) -> float:
    """Time for the loss of a 64th of the actuator to move the reading by a 16th of its range.

    A fade takes four timeouts, and `full` is as in `_climb`.
    """
    return min(max(1 + 1 / full, 2), 48) if side(loop) and is_slow(loop) else 0.0


def _rest(loop: AssistLoop) -> float | None:
    """Where the model comes to rest under the safe command, if it does."""
    if loop.model is None:
        return None
    model, way = terms.of(loop), side(loop)
    if model.hold(1) - model.hold(-1) <= (0.02 if way else 1 / 4):
        return None
    safe = terms.sign(loop) * scaling.command_scale(loop.actuator).scaled(loop.actuator.safe)
    # A log says little of a level far from its own, and nothing rests below zero unless it has.
    lowest = max(min(scaling.sensor_scale(loop.sensor).scaled(0.0), -1.0), -LARGEST)
    levels = np.linspace(lowest, 1 if way > 0 else LARGEST / 4 if way else -lowest, 2001)
    misses = np.abs(np.array([*map(model.hold, levels.tolist())]) - model.effort(safe))
    return float(levels[misses.argmin()])


def _idle(loop: AssistLoop) -> float | None:
    """Where a rig that is driven both ways rests. A speed rests at zero; a position, anywhere."""
    zero, rest = scaling.sensor_scale(loop.sensor).scaled(0.0), _rest(loop)
    speed = _is_speed(loop)
    return zero if speed or (rest is not None and abs(rest - zero) < 1 / 2) else rest


def _gathering(loop: AssistLoop, model: terms.Terms) -> tuple[float, list[float]] | None:
    """The drag, in ticks, and the theta of a level that gathers its drive. None if it swings.

    A heater with several like lags can be fitted as if it swung, or with a quick slow mass in place
    of its drag. It must be watched all the same.
    """
    theta, ticks, at = list(model.theta), 2**model.unit, terms.DIRECTION + 1
    drag = max(min(map(model.drag, (-0.5, 0, 0.5, 1))), model.drag(0) / 4) * ticks
    inertia = max(theta[terms.ACCEL], 0) * ticks**2
    spring = max((model.hold(1) - model.hold(-1)) / 2 + (theta[at] if model.slow else 0), 0)
    if not (side(loop) and is_slow(loop)):
        return (drag, theta) if drag > 0 and drag * drag >= 2 * inertia * spring else None
    time = loop.model.slow.time / loop.period if loop.model and loop.model.slow else math.inf
    if time * time * spring < 4 * inertia:
        drag, spring, theta[at] = drag + theta[at] * time, max(spring - theta[at], 0), 0.0
    drag = max(drag, math.sqrt(inertia * spring) / 2)
    return (drag, theta) if drag > 0 else None


def _runaway(loop: AssistLoop, response: float) -> Runaway | None:
    """None unless the model is of a rig that gathers its drive as a heater does."""
    if loop.model is None or loop.sensor.wraps:
        return None
    # A load may take most of the power of a motor or a pump.
    if loop.sensor.unit.lower().endswith(SPEEDS + PRESSURES) and not is_slow(loop):
        return None
    model, way, rest = terms.of(loop), side(loop), _rest(loop)
    ticks = 2**model.unit
    inertia = max(model.theta[terms.ACCEL], 0) * ticks**2
    slope = (model.hold(1) - model.hold(-1)) / 2
    if slope < -0.01 or not (gathering := _gathering(loop, model)):
        return None
    drag, theta = gathering
    if not way and (rest is None or loop.model.friction or not is_slow(loop)):
        return None
    rest = -float(way) if rest is None else rest
    lag = inertia / drag + loop.model.lag / loop.period + loop.delay_ticks
    smooth = max(min(response / 2, max(lag / 8, 4)), 1)
    # Skogestad's half rule: the longest lag and half of the next stay, and the rest is dead time.
    second, first = sorted((inertia / drag, loop.model.lag / loop.period, smooth))[1:]
    late = CAUTION * (lag + smooth - first - second / 2)
    stride = max(math.ceil(late / (LATE_SLOTS - 1)), round(lag / 16), 1)
    noise = 4 * loop.model.noise / loop.sensor.half
    pulses = relay.of(loop)  # their ripple is in the reading, and not in the model
    coldest = min(rest, -1.0) if way > 0 and not model.inputs else rest
    margin = max(1 / 32, 2 * noise, 2 * max(pulses.cycle / 4, pulses.min_on) / drag)
    return Runaway(
        theta=(*theta,),
        rest=coldest,
        slack=min(rest - coldest, 1 / 8) + 2 * margin,
        least_margin=margin,
        noise=max(noise, 1 / 256),
        drag=drag + max(slope, 0),  # so that no tick steps past where the heat would settle
        lag=CAUTION * (lag + smooth + 1),
        smoothing=1 / smooth,
        cooling=drag / max(slope, 0.01) + 1,
        slots=round(late / stride + 0.5),
        stride=stride,
    )
