"""What will trip a loop, and how soon, in plain sentences."""

from trimtab.loop import AssistLoop, Loop, scaling, watch


def describe(loop: Loop) -> list[str]:
    """A sentence or two for each of the supervisor's rules that applies to this loop."""
    if not loop.supervisor.enabled:
        return ["The supervisor is off, so nothing trips."]
    rules, lost = watch.of(loop), _time(loop, scaling.timing(loop).patience)
    if not loop.sensor:
        return [
            f"A state that is not a number, or is over twice its range, trips after {lost}.",
            f"Full command trips after {_time(loop, rules.timeout)} if the states hardly move.",
        ]
    if watch.overheats_when_safe(loop):
        return [
            "Nothing trips, because the safe command would leave this rig with no cooling. While "
            "its sensor gives no reading it has none. If full cooling can do no harm, make that "
            "the safe command."
        ]
    return [_readings(loop, lost), _response(loop, rules), *_stuck_on(loop, rules)]


def _readings(loop: AssistLoop, lost: str) -> str:
    sensor = loop.sensor
    if sensor.wraps:
        return f"A reading that is not a number trips after {lost}."
    low, high = (sensor.centre + sensor.half * end for end in watch.bounds(loop).readings)
    beyond = f"A reading below {low:.4g} or above {_level(loop, high)}"
    if sensor.limits:
        return f"{beyond} trips at once. One that is not a number trips after {lost}."
    return f"{beyond}, or one that is not a number, trips after {lost}."


def _response(loop: AssistLoop, rules: watch.Rules) -> str:
    timeout, patience = _time(loop, rules.timeout), _time(loop, rules.patience)
    if not rules.runaway:
        turning = " A rig that runs, but too slowly, keeps its full command."
        return (
            f"If full command gains nothing for {timeout} it is cut back, and it trips "
            f"{patience} later unless the reading recovers.{turning * bool(rules.speeds[1])}"
        )
    sensor, rule = loop.sensor, rules.runaway
    end = watch.side(loop) or 1
    level = (rule.rest + 3 * end) / 4 if abs(rule.rest) <= 1 else end / 2
    setpoint = float(f"{sensor.centre + sensor.half * level:.2g}")
    rise = abs(setpoint - sensor.centre - sensor.half * rule.rest)
    margin = max(rise / 8, sensor.half * rule.least_margin)
    return (
        "If the sensor comes loose or sticks, the command is cut before the model passes the "
        f"setpoint by an eighth of the rise: at {_level(loop, setpoint + end * margin)} for a "
        f"setpoint of {setpoint:g}. It trips {patience} later unless the reading recovers, or "
        f"{_time(loop, watch.dead(loop, rules))} later if it stands quite still."
    )


def _stuck_on(loop: AssistLoop, rules: watch.Rules) -> list[str]:
    sentence = (
        f"A reading that runs on past the setpoint for {_time(loop, 3 * rules.timeout // 2)} under "
        "the safe command trips. That cannot open a stuck switch, so a heater needs a thermal fuse."
    )
    return [sentence] * bool(rules.climb)


def _level(loop: AssistLoop, value: float) -> str:
    return f"{value:.4g} {loop.sensor.unit}".rstrip()


def _time(loop: Loop, ticks: int) -> str:
    seconds = ticks * loop.period
    for size, unit in (86400, "days"), (3600, "hours"), (60, "minutes"):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"
