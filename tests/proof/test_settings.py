"""However wild a loop file is, it is refused in words or its settings are ones that are proved."""

import random

import pytest
from trimtab._native import ffi

import trimtab as tt
from firmware_support import POLICY
from proof import ranges
from trimtab.core import settings
from trimtab.loop import from_dict, learning

RANGES = ranges.ranges("tt_config", ranges.SETTINGS)


def wild_loop(draw):
    """A plausible loop, in which each number may be out by a few powers of ten or by hundreds."""
    wildness = draw.choice([0.03, 0.1, 0.3])

    def near(usual):
        powers = draw.choice([3, 8, 30, 300]) if draw.random() < wildness else 0.5
        return usual * 10 ** draw.uniform(-powers, powers)

    def span():
        low = draw.choice([0, -1, 1]) * near(1)
        return [low, low + near(2)]

    def some(table):
        return {key: value for key, value in table.items() if draw.random() < 0.5}

    def polynomial(first, most):
        rest = [draw.choice([-1, 1]) * near(abs(first) / 20) for _ in range(draw.randrange(most))]
        return [first, *rest]

    tick, sign, sensor, actuator = near(0.02), draw.choice([1, -1]), span(), span()
    names = "abcdefgh"[: draw.choice([0, 0, 1, 3, 8])]
    kinds = {name: draw.choice(["level", "level", "phase"]) for name in names}
    effects = {
        name: {"gain": polynomial(near(0.1), 2)} | some({"lag": near(9 * tick)})
        for name in names[:4]
        if kinds[name] == "level"
    }
    model = {"hold": polynomial(near(0.5), 4), "drag": polynomial(sign * near(50 * tick), 3)}
    model |= some(
        {
            "about": near(1),
            "inertia": polynomial(sign * near(300 * tick * tick), 2),
            "friction": sign * near(0.02),
            "slow": {"gain": sign * near(0.3), "time": near(300 * tick)},
            "lag": near(3 * tick),
            "most_accel": near(0.01) / tick / tick,
            "curve": [[0, 0], [near(0.1), near(0.1)], [near(2), near(2)]],
            "inputs": effects,
            "noise": near(0.001),
            "plan": False,
            "settle": near(5 * tick),
        }
    )
    ends = {"limits": [sensor[0] - near(1), sensor[1] + near(1)]}
    ends = {"wraps": True} if draw.random() < 0.15 else ends
    pid = {"kp": sign * near(4), "crossover": near(0.08) / tick}
    pid |= some({"ki": sign * near(0.1) / tick, "kd": sign * near(tick), "filter": near(tick)})
    return {
        "format": 1,
        "period": tick,
        "sensor": {"range": sensor} | some(ends | {"ramp": near(1), "dead_band": near(0.01)}),
        "actuator": {"range": actuator, "safe": draw.choice([*actuator, sum(actuator) / 2])}
        | some({"slew": near(0.1) / tick}),
        "pid": pid,
        "inputs": [{"name": name, "range": span(), "kind": kinds[name]} for name in names],
        "net": {"hidden": 2} | some({"lean": True, "replay": draw.choice([16, 1024])}),
    } | some(
        {
            "model": model,
            "delay": near(9 * tick),
            "move_time": near(300 * tick),
            "supervisor": {"timeout": near(99 * tick)},
        }
    )


def check(values):
    """False if the loop is refused."""
    try:
        loop = from_dict(values)
        config = ffi.new("tt_config *", settings.config(loop))
        learning.first_words(loop)
    except tt.Error:
        return False
    for path, (low, high) in RANGES.items():
        found = ranges.values(config, path) if config.policy or "teaching" not in path else []
        assert all(low <= value <= high for value in found), (path, values)
    plan = config.plan  # the proof takes these from its own loops
    assert plan.stride <= 1 or (plan.slots >= 3 and plan.stride * plan.per_tick <= 2 * ranges.ONE)
    return True


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_a_loop_is_refused_or_within_the_proofs_ranges(seed):
    draw = random.Random(seed)
    assert 40 < sum(check(wild_loop(draw)) for _ in range(150)) < 140


@pytest.mark.parametrize("commands", [1, 2, 4])
def test_so_is_a_policy(commands):
    table = [{"name": f"u{k}", "range": [0, 10.0**k], "safe": 0} for k in range(commands)]
    assert check(POLICY | {"commands": table})
