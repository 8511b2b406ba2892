"""The settings of the stages that only a loop with a setpoint has, as the core's fields."""

from trimtab.core.numbers import Fields, gain, q24
from trimtab.loop import (
    AssistLoop,
    Loop,
    cross,
    jobs,
    planning,
    rates,
    relay,
    scaling,
    terms,
    timetable,
    watch,
)


def schedule(loop: Loop) -> Fields:
    ticks = scaling.timing(loop)
    return {
        "pause": ticks.pause,
        "jobs": jobs.ROUNDS[ticks.turns],
        "turns": ticks.turns,
        "strict": int(ticks.turns >= jobs.CROSSED),
    }


def supervisor(loop: Loop) -> Fields:
    rules = watch.of(loop)
    fields: Fields = {
        "timeout": rules.timeout,
        "patience": rules.patience,
        "dead": watch.dead(loop, rules),
        "doubt": 1 if rules.runaway else rules.timeout // 2,
        # Under a relay's ripple a sound loop swings from limit to limit too, so no swings add up.
        "memory": 0
        if loop.commands[0].relay
        else round(max(2 * rules.timeout, scaling.timing(loop).move)),
        "smoothing": q24(rules.smoothing),
        "climb": q24(rules.climb),
        "fade_part": q24(1 / (4 * rules.timeout)),
        "faded_out": q24(rules.faded_out),
        "stall": {
            "cycle": rules.cycle - 1,
            "rest": q24(rules.speeds[0]),
            "spinning": q24(rules.speeds[1]),
            "gain": q24(rules.gain),
            # An eighth of the range, or a half if the command also answers measured inputs.
            "creep": q24(1 if loop.inputs else 1 / 4),
            "side": watch.side(loop),
            "retry": rules.retry,
            "eases": int(rules.eases),
            "slow": int(rules.faded_out > 0),
        },
        "enabled": int(watch.latches(loop)),
    }
    if loop.model and (rule := rules.runaway):
        model = terms.of(loop)
        fields["runaway"] = {
            "theta": [*map(q24, rule.theta)],
            "rest": q24(rule.rest),
            "slack": q24(min(rule.slack, 16)),
            "deeper": rules.patience // 8,
            "shallow": rules.patience // 2,
            "least_margin": q24(min(rule.least_margin, 16)),
            "noise": q24(rule.noise),
            "leap": q24(rule.leap),
            "stray": q24(rule.stray),
            "lag": q24(rule.lag / 2**model.unit),
            "lag_part": q24(1 / (1 + rule.lag)),
            "shown_part": q24(1 / (1 + rule.lag - rule.late)),
            "stride": rule.stride,
            "slots": rule.slots,
            "per_drag": gain(1 / rule.drag),
            "learning": gain(rule.drag / (4 * rule.lag)),
            # A steady gap stands for a load of drag / cooling, and it learns a quarter or more.
            "lasting": gain(rule.drag / min(16 * rule.lag, 4 * rule.cooling)),
            "side": watch.side(loop),
            "enabled": 1,
        }
    return fields


def profile(loop: AssistLoop) -> Fields:
    table, scale = timetable.of(loop), scaling.sensor_scale(loop.sensor)
    points = zip(table.ticks, map(scale.counts, table.levels), strict=True)
    seconds = table.preview * loop.period
    return {
        "points": [word for point in points for word in point],
        "ticks": table.ticks[-1],
        "preview": table.preview,
        "rate": gain(loop.sensor.half / seconds / scaling.motion_scales(loop)[0]),
        "count": len(table.ticks),
        "hold": int(table.hold),
    }


def assist(loop: AssistLoop) -> Fields:
    model, plan, bounds = terms.of(loop), planning.of(loop), watch.bounds(loop)
    unit, late = 2**model.unit, loop.delay_ticks - 1
    seconds = unit * loop.period
    rate, accel = scaling.motion_scales(loop)
    rate, accel = rate * seconds / loop.sensor.half, accel * seconds**2 / loop.sensor.half
    most = rates.of(loop)
    ramp = q24(most.ramp * unit)
    slew, fraction = divmod(round(most.slew * 2**23), 256)
    lag_part, cycle = q24(1 / (1 + plan.lag)), scaling.cycle(loop)
    return {
        # The net takes tanh(2 rate) and tanh(4 accel). From Q13 to Q18 is 32.
        "rate_input": gain(2 * 32 / rate),
        "accel_input": gain(4 * 32 / accel),
        "sense": {
            "low": q24(bounds.readings[0]),
            "high": q24(bounds.readings[1]),
            "jump": q24(bounds.jump),
            "band": q24(loop.sensor.dead_band / loop.sensor.half),
            "wraps": int(loop.sensor.wraps),
            "lag_parts": [*map(q24, plan.input_parts)],
            "lag_shares": [*map(q24, plan.input_shares)],
            "cycles": [one.cycles for one in loop.inputs]
            * any(one.cycles > 1 for one in loop.inputs),
            "geared": sum((one.cycles > 1) << i for i, one in enumerate(loop.inputs)),
            "lagged": len(plan.input_parts),
            "strict": int(bool(loop.sensor.limits)),
        },
        "setpoint": {
            "low": q24(bounds.setpoints[0]),
            "high": q24(bounds.setpoints[1]),
            "lead": q24(min(plan.lead / unit, 32)),
            "bend": q24(plan.bend / unit**2),
            "rate": gain(rate),
            "accel": gain(accel),
            "belief": q24(plan.belief),
            "catch_up": q24(plan.tracking * (2 - plan.tracking)),
            "tracking": gain(plan.tracking**2 * unit),
            "ramp": ramp,
            "taper": q24(most.taper * unit),
            "taper_part": q24(most.taper),
            "quiet": plan.quiet,
            "brisk": plan.brisk,
        },
        "model": {
            "slow_part": q24(plan.slow_part),
            "least_inertia": max(q24(plan.least_inertia / unit**2), 16),
            "curve": [*map(q24, model.curve)],
            "unit": model.unit,
            "terms": len(model.theta),
            "slow": int(model.slow),
            "inputs": model.inputs,
            "bent": int(model.bent),
            "products": int(model.products),
            "curved": int(bool(model.curve)),
            **_cross(loop, model),
        },
        "plan": {
            "settle": q24(min(plan.settle / unit, 16)),
            "most_accel": q24(plan.most_accel * unit**2),
            "most_rate": ramp,
            "slewing": q24(most.slewing / unit),
            "absorb_part": q24(plan.absorbing),
            "retract_part": q24(plan.retracting),
            "arrived": q24(plan.arrived),
            "stiff": q24(plan.stiff),
            "lag_part": lag_part,
            "late_by": q24(late % plan.stride / plan.stride),
            "per_tick": q24(1 / plan.stride),
            "stride": plan.stride,
            "slots": plan.slots,
        },
        "pid": {"linear": q24(most.linear)},
        "limit": {"slew": slew, "slew_256ths": fraction},
        "pace": {
            "most_ease": q24(plan.most_ease),
            "per_kick": gain(unit / plan.most_kick / plan.settle),
            "tail": plan.quiet,
        },
        "refine": _refine(loop, model) | {"lag_part": lag_part},
        "replay": vars(cycle)
        | {"mean": gain(1 / (cycle.store_at - cycle.sum_from + 1)), "slots": loop.slots},
        **({"relay": _relay(loop)} if loop.actuator.relay else {}),
    }


def _cross(loop: AssistLoop, model: terms.Terms) -> Fields:
    told = cross.told(loop, model.unit)
    sizes = [gain(size) for _, size in told[model.cross.first :][: 3 * model.cross.partners]]
    fields = vars(model.cross) | {"rate": sizes[1::3], "accel": sizes[2::3]}
    fields |= {"input": [gain(1 / size) for _, size in told], "told": [part for part, _ in told]}
    fields["theirs"] = sum(one << i for i, one in enumerate(terms.theirs(loop)))
    fields["known"] = int(cross.is_known(loop))
    return {"cross": fields} if told else {}


def _relay(loop: AssistLoop) -> Fields:
    ticks, safe = relay.of(loop), scaling.command_scale(loop.actuator).counts(loop.actuator.safe)
    return vars(ticks) | {
        "per_reach": [reach and 2**34 // max(reach, 32) for reach in (32767 + safe, 32767 - safe)],
        "keep_part": q24(1 - 1 / ticks.cycle),
    }


def _refine(loop: AssistLoop, model: terms.Terms) -> Fields:
    rule, refines = planning.refining(loop), loop.net.refine is not False
    return {
        "every": rule.every,
        "latch_at": rule.every - loop.delay_ticks,
        "by_moves": sum(tells << i for i, tells in enumerate(model.by_moves)),
        "by_inputs": sum(1 << i for i, kind in enumerate(model.kinds) if kind in ("level", "axis")),
        "mean_part": q24(rule.mean_part),
        "load_part": q24(rule.load_part),
        "ridge_bits": [bits - 2 for bits in model.ridge_bits] * refines,  # the sums are Q22
        "filter_bits": rule.filter_bits,
        "warm_up": rule.warm_up,
        "count": len(model.doubts) * refines,
        **({"further": rule.further} if rule.further else {}),
    }
