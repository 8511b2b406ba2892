"""The range of every field of the core's settings and state, which is all that the proof assumes.

A field that is not named here may hold any value of its type, except that an int32_t is a Q24 value
and a gain has a shift within SHIFT. test_eva.py proves that the state stays in these ranges, and
test_settings.py that the host keeps the settings in them.
"""

from fnmatch import fnmatch

from trimtab._native import ffi, lib

ONE, UNIT, Q24_MAX, INT32_MAX = 1 << 24, 1 << 28, 2**30 - 1, 2**31 - 1
SHIFT = 64


def size(limit):
    return -limit, limit


PART, Q15 = (0, ONE), size(32767)

# These set the lengths of arrays and loops, so each proof takes them from its loop.
SIZES = [
    *("weights", "inputs", "commands", "phases", "policy", "sense.lagged", "refine.count"),
    *(f"model.{name}" for name in ("terms", "slow", "inputs", "bent", "products", "curved")),
    *(f"network.{name}" for name in ("features", "hidden", "outputs", "output_limit_bits")),
    *("plan.slots", "plan.stride", "plan.per_tick", "replay.slots", "supervisor.runaway.enabled"),
    *("network.teaching.hidden_shift", "schedule.turns", "sense.geared", "profile.count"),
    *("network.amplitude", "network.unbiased", "supervisor.runaway.slots"),
    *("network.hidden_follow", "network.output_follow", "netless", "refine.further"),
]
CROSS_SIZES = ["model.cross.partners", "model.cross.first"]
TUNING = {
    "tuning.residue_mask": (0, 2 * UNIT - 1),
    "tuning.[di].shift": (-50, 21),
    "tuning.*.shift": (-50, 0),
    "tuning.low": Q15,
    "tuning.high": Q15,
    "tuning.boost": (0, 21),
    "tuning.reverse": (0, 1),
    "tuning.mode": (0, lib.TT_MODE_MODEL),
}
SETTINGS = TUNING | {
    "*_part": PART,
    "safe": Q15,
    "sense.lag_parts": PART,
    "sense.lag_shares": (-ONE // 2, ONE),
    "setpoint.lead": (0, 32 * ONE),
    "setpoint.catch_up": PART,
    "setpoint.ramp": (0, Q24_MAX),
    "sense.band": (0, ONE),
    "plan.most_rate": (0, Q24_MAX),
    "pid.linear": (0, 4 * ONE),
    "model.unit": (0, 20),
    "plan.settle": (0, 16 * ONE),
    "plan.stiff": (0, Q24_MAX),
    "plan.most_accel": (0, Q24_MAX),
    "plan.late_by": PART,
    "network.teaching.*.mantissa": (0, 32767),
    "network.teaching.output.shift": (-31, 30),
    "network.teaching.hidden.shift": (-31, -1),
    "network.bias_rate.mantissa": (0, 32767),
    "network.bias_rate.shift": (-31, 30),
    "pid.leak.shift": (-24, -1),
    "refine.filter_bits": (0, 20),
    "refine.ridge_bits": size(16),
    "replay.mean.shift": (-16, 1),
    "guard.*.shift": (-24, 0),
    "audit.shift": (0, 16),
    "supervisor.smoothing": PART,
    "supervisor.runaway.least_margin": (0, 16 * ONE),
    "supervisor.runaway.leap": (0, Q24_MAX),
    "supervisor.runaway.stray": (0, Q24_MAX),
    "supervisor.*.side": size(1),
    "relay.min_o*": (0, 16000),
    "relay.cycle": (0, 16000),
}


def state(config):
    return TUNING | {
        "run.fault": (0, lib.TT_FAULT_OTHER_AXIS),
        "run.authority": (0, 32767),
        "run.share": Q15,
        "run.command": Q15,
        "run.error": size(3 * UNIT),
        "run.feedback": size(6 * ONE),
        "run.schedule.turn": (0, config.schedule.turns - 1),
        "run.setpoint.steady": (-8, 8),
        "run.setpoint.halved": (0, 4),
        "run.setpoint.ramping": size(1),
        "run.plan.settle": (-Q24_MAX, 16 * ONE),
        "run.plan.since": (0, max(config.plan.stride - 1, 0)),
        "run.plan.direction": size(1),
        "run.pid.filtered": size(3 * UNIT),
        "run.pid.change": size(6 * UNIT),
        "run.pid.integral": size(2 * UNIT),
        "run.pid.residue": size(2 * UNIT),
        "run.guard.authority": (0, UNIT),
        "run.guard.held": size(UNIT),
        "run.guard.lagged": size(2 * UNIT),
        "run.guard.effect": size(2 * UNIT),
        "run.guard.power": (0, 2**30),
        "run.now.[hy]": Q15,
        "run.gradient.pass.[hy]": Q15,
        "run.gradient.target": size(2**22),
        "run.refine.[ef]": size(16383),
        "run.refine.weighed": (0, config.refine.further + 1),
        "run.refine.last_half": size(2**29),
        "run.gradient.*_step": size(INT32_MAX),
        "run.supervisor.*side": size(1),
        "run.supervisor.*push": size(1),
        "run.relay.side": size(1),
        "profile.state": (0, lib.TT_PROFILE_STOPPED if config.profile.count else 0),
        "profile.line": (0, max(config.profile.count - 2, 0)),
        "profile.ahead": (0, max(config.profile.count - 2, 0)),
        "network.w?": (-(2**30), Q24_MAX),
        "sums.per_seen": PART,
        "sums.next": (0, max(config.refine.count - 1, 0)),
        "coupling.next": (0, max(config.refine.count - 1, 0)),
        "coupling.caution": (0, 7 * 64),
        "replay.total": size(UNIT),
        "replay.fed": size(2**22),
        "replay.filled": (0, config.replay.slots),
    }


def leaves(kind, path=()):
    """The path and the type of each number in a struct. None in a path stands for every index."""
    if kind.kind == "array":
        yield from leaves(kind.item, (*path, None))
    elif kind.kind in ("struct", "union"):
        for name, field in kind.fields:
            yield from leaves(field.type, (*path, name))
    elif kind.kind == "primitive":
        yield path, kind.cname


def name_of(path):
    return ".".join(filter(None, path))


def ranges(struct, table):
    """For each number that cannot take every value of its type, its path and its ends."""
    found, unused = {}, set(table)
    for path, kind in leaves(ffi.typeof(struct)):
        name = name_of(path)
        if patterns := [pattern for pattern in table if fnmatch(name, pattern)]:
            found[path] = table[patterns[0]]
            unused.discard(patterns[0])
        elif kind in ("int32_t", "_Bool") or (path[-1], kind) == ("shift", "int16_t"):
            found[path] = {"int32_t": size(Q24_MAX), "_Bool": (0, 1), "int16_t": size(SHIFT)}[kind]
    assert not unused, f"{struct} has no such fields: {unused}"
    return found


def values(member, path):
    """Every number at `path` in a struct that cffi made."""
    if not path:
        return [member]
    inner = member if path[0] is None else [getattr(member, path[0])]
    return [value for each in inner for value in values(each, path[1:])]


def c_source(config, fixed=True):
    """The bodies of the two functions that tick.c asks for."""

    def statements(place, found):
        for path, (low, high) in found.items():
            field, loops = place, ""
            for depth, step in enumerate(path):
                count = "config.commands" if "tuning" in path else f"COUNT({field})"
                loops += "" if step else f"EACH(i{depth}, {count}) "
                field += f".{step}" if step else f"[i{depth}]"
            yield f"    {loops}RANGE({field}, {low}LL, {high}LL);"

    crossed = not fixed or config.model.cross.input[0].mantissa
    sizes = SIZES + CROSS_SIZES * bool(crossed)
    settings = {
        path: ends
        for path, ends in ranges("tt_config", SETTINGS).items()
        if name_of(path) not in sizes and (crossed or "cross" not in path)
    }
    idle = "stall" if config.supervisor.runaway.enabled else "runaway"  # they share their memory
    absent = {idle, *["relay"] * (not config.relay.cycle)}
    absent |= {"profile"} if fixed and not config.profile.count else set()
    absent |= set() if crossed else {"others", "coupling"}
    running = {
        path: ends
        for path, ends in ranges("tt_control", state(config)).items()
        if absent.isdisjoint(path)
    }
    return "\n".join(
        [
            "static void settings(const tt_config *own) {",
            *(f"    config.{name} = own->{name};" for name in sizes),
            *statements("config", settings),
            "}\nstatic void invariant(void) {",
            *statements("control", running),
            "}\n",
        ]
    )
