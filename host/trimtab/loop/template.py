"""Writes a loop as a commented TOML file."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from trimtab.loop.schema import Loop

COMMENTS = {
    "period": "seconds a tick",
    "axes": "each learns from the others' references too",
    "cascade": "outer = inner: the one's command is the other's setpoint",
    "cross": "the command that an axis needs for another's level, rate and acceleration",
    "move_time": "seconds that a full-range move typically takes",
    "delay": "seconds from a command to its first effect",
    "sensor.range": "where setpoints lie",
    "sensor.entity": "in Home Assistant, for an export to ESPHome",
    "actuator.range": "the lowest and highest command",
    "actuator.safe": "the command at boot and after a fault",
    "sensor.wraps": "the range is one turn, and the loop goes the short way",
    "actuator.relay": "seconds",
    "profile": "ramps and soaks, in seconds; `trimtab device start` runs them",
    "board.setpoint": "at power-on",
    "board.sensor.thermistor": "ohms",
    "board.sensor.per_count": "a line of the encoder is four counts",
    "board.actuator.frequency": "Hz",
    "pid": "u = kp·e + ki·∫e + kd·de/dt; `trimtab tune` finds these",
    "pid.filter": "seconds; low-passes e for P and D",
    "pid.crossover": "rad/s; after changing the gains, run `trimtab tune --keep-gains`",
    "sensor.limits": "a reading past these trips at once",
    "model": "the command that a motion needs; `trimtab fit` and `tune` write it",
    "model.about": "hold, drag, inertia and gain are polynomials in the level less this",
    "model.hold": "the command that holds a level",
    "model.drag": "the command for each unit of rate",
    "model.inertia": "the command for each unit of acceleration",
    "model.friction": "the command that it takes to keep moving at all",
    "model.lag": "seconds; the sensor's time constant",
    "model.noise": "of the reading: one standard deviation",
    "model.most_accel": "the most that the rig can give, as with a current limit",
    "model.curve": "points of [command, its effect]",
    "model.settle": "seconds of a move's last approach; more is gentler",
    "model.plan": "false: too rough to plan by, so the PID gets the bare setpoint",
    "model.slow": "a mass that trails the level, such as the water in a boiler",
    "model.slow.gain": "the command for each unit by which the level is above it",
    "model.slow.time": "seconds; its time constant",
    "actuator.full_scale": "the command at which the output is fully on; check it",
    "states.range": "what the net sees; at twice this, the supervisor trips",
    "states.kind": "an angle that wraps over its range",
    "commands.safe": "the command at boot and after a fault",
    "net.hidden": "neurons; `trimtab train` adds the weights",
    "policy.episode": "seconds",
    "policy.spread": "how far each state may start from plant.state",
    "policy.cost": "a tick costs the sum of weight·signal²",
    "policy.setpoint": "act(state, setpoint=...) drives this state there",
    "policy.plant_cost": "the plant gives the cost: minus the reward",
    "scenario.drives.least": "each episode draws a size from here up",
    "plant": "needed only to simulate and tune",
    "plant.model": 'built in, a fitted model, or "my_plant.py:function"',
    "plant.state": "where the plant starts",
    "plant.noise": "of the sensor: one standard deviation",
    "plant.resolution": "of the sensor: one count",
    "scenario": "what `trimtab run` asks of the loop",
    "scenario.kind": "job, moves, steps, sines, hold or file",
    "scenario.setpoints": "a job starts from rest, visits these, and holds the last",
    "scenario.dwell": "seconds at each setpoint",
    "scenario.band": "a step has settled once it stays this near",
    "scenario.drives.range": "in a job, it moves only during the hold",
    "scenario.move_times": "seconds: the quickest and the slowest move",
}
FIRST = ("format", "period", "move_time", "delay")
TABLES = ("sensor", "actuator", "states", "commands", "pid", "inputs", "model", "net", "policy")
COMMENT_COLUMN = 26
ONE_LINE = ("actuator.", "board.sensor.", "board.actuator.", "profile.")  # their tables
OPTIONAL = {  # shown as comments in an assist loop that lacks them
    "net": """
# [net]                   # optional
# hidden = 16
# replay = 256            # slots in the replay buffer; an Uno gets fewer of both
# mode = "learn"          # or model (no net), frozen, shadow (learns but does not act), off
""",
    "inputs": """
# [[inputs]]              # optional: something else that you measure
# name = "supply"
# range = [20.0, 28.0]
# kind = "level"          # or "phase": an angle that wraps over its range
""",
    "board": """
# [board]                 # needed only for a board that runs by itself
# name = "uno"
# sensor = { analog = "A0", scale = [0.0, 500.0] }  # the readings at 0 V and at full scale
# actuator = { pwm = "D9" }
""",
}


def loop_text(loop: Loop, heading: str = "") -> str:
    """Every key that was set in `loop`, under `heading` as a comment."""
    values = loop.model_dump(exclude_unset=True, exclude_none=True)
    absent = [hint for table, hint in OPTIONAL.items() if table not in values]
    return tables_text(values, heading) + "".join(absent if loop.sensor else ())


def tables_text(values: Mapping[str, Any], heading: str) -> str:
    ordered = {key: values[key] for key in (*FIRST, *TABLES, *values) if key in values}
    printable = ("".join(filter(str.isprintable, line)) for line in heading.splitlines())
    return "\n".join([*(f"# {line}".rstrip() for line in printable), *_table(ordered, "")]) + "\n"


def _table(values: Mapping[str, Any], prefix: str) -> Iterator[str]:
    one_line = prefix in ONE_LINE or (prefix.startswith("cross.") and prefix != "cross.")
    tables = {key: value for key, value in values.items() if _is_table(value) and not one_line}
    for key, value in sorted(values.items(), key=lambda item: item[0] != "name"):
        if key not in tables:
            lone = prefix + key in ("plant.noise", "plant.resolution") and len(value) == 1
            yield _commented(f"{_key(key)} = {_value(value[0] if lone else value)}", prefix + key)
    for key, value in tables.items():
        name, single = prefix + _key(key), isinstance(value, Mapping)
        for table in [value] if single else value:
            yield ""
            yield _commented(f"[{name}]" if single else f"[[{name}]]", name)
            yield from _table(table, f"{name}.")


def _is_table(value: object) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, Mapping)


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else _value(key)


def _value(value: object) -> str:
    """TOML spells numbers, text, booleans and lists as JSON does, but for DEL."""
    if isinstance(value, list | tuple) and _is_table(value):
        return "[\n" + "".join(f"    {_value(one)},\n" for one in value) + "]"
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_value(one)}" for key, one in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _commented(line: str, key: str) -> str:
    return f"{line:<{COMMENT_COLUMN - 1}} # {COMMENTS[key]}" if key in COMMENTS else line
