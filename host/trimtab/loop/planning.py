"""The settings of the planner and of the model's refinement, with time in ticks."""

import math
from dataclasses import dataclass

from trimtab.loop import AssistLoop, jobs, relay, scaling

MOST_EASE = 40.0  # the most by which a plan may be gentler than its briskest
DELAY_SLOTS = 16  # a longer dead time is kept in strides of several ticks


@dataclass(frozen=True)
class Planning:
    lag: float  # the sensor's
    lead: float  # from the plan to the reading
    bend: float  # half of the square of that, less the spread that the lag adds
    tracking: float  # the part of the way that the filter on a knob moves in a tick
    belief: float  # the part of a clean ramp's rate that is believed with each tick of it
    quiet: int  # with no change, after which the setpoint is at rest
    brisk: int  # between stairs, from which the filter on a knob slows down; 0 for never
    settle: float
    most_accel: float
    arrived: float
    stiff: float  # the hold from which the PID overshoots no ramp; 0 for a rig that has far less
    least_inertia: float
    slow_part: float
    stride: int
    slots: int
    absorbing: float  # the part of a new load that the integral takes up in a tick
    retracting: float
    most_ease: float  # 0 where the model is too rough to plan by
    first_ease: float
    most_kick: float
    input_parts: tuple[float, ...]  # of each input's lag, as far as the last that has one
    input_shares: tuple[float, ...]  # of those lags in what the model sees, as in tt_sense.h


@dataclass(frozen=True)
class Refining:
    filter_bits: int
    every: int  # from one sample to the next
    warm_up: int  # samples
    mean_part: float
    load_part: float
    further: int  # steps after the first that it takes to add a sample


def _absorbing(loop: AssistLoop) -> float:
    return min(scaling.gains(loop).reset, scaling.crossover(loop))


def _stiff(loop: AssistLoop) -> float:
    """At the crossover the whole effort is the loop gain. This much of it is no integrator's."""
    stiff, hold = loop.loop_gain / 5, loop.model.hold[1:2] if loop.model else ()
    fitted = abs(hold[0]) * loop.sensor.half / loop.actuator.half if hold else 0.0
    return 0.0 if loop.sensor.wraps or (loop.model and fitted < stiff / 2) else stiff


def refining(loop: AssistLoop) -> Refining:
    ticks = scaling.timing(loop)
    least = 16 if ticks.turns >= jobs.CROSSED else ticks.turns + 1
    every = max(round(max(ticks.bandwidth / 2, ticks.move / 64)), loop.delay_ticks, least)
    bits = max(round(math.log2(ticks.bandwidth)), 1)
    return Refining(
        filter_bits=bits,
        every=every,
        warm_up=math.ceil(6 * 2**bits / every),
        mean_part=min(8 * every / ticks.move, 0.25),
        load_part=min(max(6 / ticks.move - _absorbing(loop), 0) * every, 0.25),
        further=2 * (ticks.turns == jobs.CROSSED),
    )


def preview(loop: AssistLoop) -> float:
    """Seconds. A setpoint's mean rate over so long ahead makes the plan cut its corners evenly."""
    plan, model = of(loop), loop.model
    coasting = abs(model.inertia[0]) / (abs(model.drag[0]) or 1e-30) / loop.period if model else 0.0
    ticks = plan.lead + min(max(0.3 * coasting, plan.settle), 4 * plan.settle)
    return max(round(ticks), 1) * loop.period


def of(loop: AssistLoop) -> Planning:
    ticks, gains, model, period = scaling.timing(loop), scaling.gains(loop), loop.model, loop.period
    lag, late = (model.lag / period if model else 0.0), loop.delay_ticks - 1
    stride = max(math.ceil(late / DELAY_SLOTS), 1)
    effects = [model.inputs.get(signal.name) for signal in loop.inputs] if model else []
    parts = [period / (period + effect.lag) if effect else 1.0 for effect in effects]
    while parts and parts[-1] == 1:
        parts.pop()
    shares = [(1 - one.prompt) / one.room if one and one.lag else 1.0 for one in effects]
    most = (
        model.most_accel * period**2 / loop.sensor.half if model and model.most_accel else math.inf
    )
    first = model.settle / period if model and model.settle else ticks.bandwidth / 4
    settle = max(min(first, ticks.bandwidth / 4), first / MOST_EASE, 0.5)
    settle = max(settle, relay.of(loop).cycle / 2)  # pulses cannot shape a quicker approach
    first_ease = max(first / settle, 1.0)
    # A jump is trailed for 1.5 settling times on average, and by the PID for about 1 / crossover.
    most_ease = min(max(0.6 / scaling.crossover(loop) / settle, 2.5, first_ease), MOST_EASE)
    quiet = round(8 * ticks.bandwidth)
    return Planning(
        lag=lag,
        lead=late + lag,
        bend=((late + lag) ** 2 - lag * (1 + lag)) / 2,
        tracking=1 / (1 + ticks.bandwidth / 3),
        belief=1 / (1 + (late + lag + ticks.bandwidth) / 2),
        quiet=quiet,
        brisk=0 if loop.net.lean else quiet // 16 + quiet // 64 + 1,
        settle=settle,
        most_accel=most,
        arrived=min(1 / 64 / loop.loop_gain, 1 / 256),
        stiff=_stiff(loop),
        least_inertia=loop.loop_gain / 2,
        slow_part=period / (period + model.slow.time) if model and model.slow else 0.0,
        stride=stride,
        slots=late and (late + 1 if stride == 1 else late // stride + 2),
        absorbing=_absorbing(loop),
        retracting=1 / (2 + late) if refining(loop).load_part else 0.0,
        most_ease=most_ease if not model or model.plan else 0.0,
        first_ease=first_ease,
        most_kick=1.5 * max(gains.smoothing * (gains.kp + gains.kd), loop.loop_gain),
        input_parts=(*parts,),
        input_shares=(*shares[: len(parts)],),
    )
