"""A ready loop for each built-in plant that takes a policy."""

from typing import Any

STOREYS = range(1, 6)

POLICY_EXAMPLES: dict[str, dict[str, Any]] = {
    "pendulum": {
        "period": 0.05,
        "states": [
            {"name": "angle", "range": (-3.141593, 3.141593), "unit": "rad", "kind": "phase"},
            {"name": "speed", "range": (-8, 8), "unit": "rad/s"},
        ],
        "commands": [{"name": "torque", "range": (-2, 2), "unit": "N·m", "safe": 0}],
        "net": {"hidden": 8},
        "policy": {
            "episode": 5,
            "spread": (3.141593, 1),
            "cost": {"angle": 1, "speed": 0.1, "torque": 0.001},
        },
        "plant": {},
    },
    "building": {
        "period": 0.01,
        "states": [
            *({"name": f"drift{i}", "range": (-6, 6), "unit": "in"} for i in STOREYS),
            *({"name": f"rate{i}", "range": (-50, 50), "unit": "in/s"} for i in STOREYS),
        ],
        "commands": [{"name": "tendon", "range": (-50, 50), "unit": "kip", "safe": 0}],
        "net": {"hidden": 4},
        "policy": {"episode": 15, "cost": {f"drift{i}": 1 for i in STOREYS} | {"tendon": 0.001}},
        "plant": {},
        "scenario": {"drives": [{"name": "ground", "kind": "quake", "size": 1, "least": 0.05}]},
    },
    "robot": {
        "period": 0.01,
        "delay": 0.02,
        "states": [
            {"name": "position", "range": (-2.5, 2.5), "unit": "m"},
            {"name": "speed", "range": (-2, 2), "unit": "m/s"},
            {"name": "tilt", "range": (-0.8, 0.8), "unit": "rad"},
            {"name": "rate", "range": (-6, 6), "unit": "rad/s"},
        ],
        "commands": [{"name": "volts", "range": (-7.4, 7.4), "unit": "V", "safe": 0}],
        "net": {"hidden": 4, "bias": False},
        "policy": {
            "episode": 16,
            "spread": (0, 0, 0.15, 0.5),
            "setpoint": {"state": "position", "range": (-2, 2)},
            "cost": {"position": 10, "speed": 5, "tilt": 50, "rate": 0.1, "volts": 0.05},
        },
        "plant": {"noise": (0, 0.01, 0.002, 0.01)},
    },
    "ship": {
        "period": 0.1,
        "states": [
            {"name": "roll", "range": (-20, 20), "unit": "°"},
            {"name": "rate", "range": (-20, 20), "unit": "°/s"},
            {"name": "fin", "range": (-25, 25), "unit": "°"},
        ],
        "commands": [{"name": "demand", "range": (-25, 25), "unit": "°", "safe": 0}],
        "net": {"hidden": 8},
        "policy": {"episode": 100, "cost": {"roll": 1, "demand": 0.001}},
        "plant": {"noise": (0.02, 0.02, 0.02)},
        "scenario": {
            "drives": [{"name": "slope", "kind": "sea", "size": 9, "least": 3, "time": 7}]
        },
    },
}
