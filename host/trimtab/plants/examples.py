"""A ready loop for each built-in plant."""

import os
from pathlib import Path
from typing import Any

from trimtab.errors import Error
from trimtab.loop import FORMAT, Loop, from_dict
from trimtab.loop.template import loop_text
from trimtab.plants import gym, resolve, suggestion
from trimtab.plants.plant import PlantError
from trimtab.plants.policy_examples import POLICY_EXAMPLES
from trimtab.plants.rig_examples import RIG_EXAMPLES

Span = tuple[float, float]


def _assist(
    *,
    period: float,
    delay: float,
    moves: Span,
    sensor: tuple[Span, str],
    actuator: tuple[Span, str],
    noise: Span,
    pid: tuple[float, float, float, float, float],
) -> dict[str, Any]:
    return {
        "period": period,
        "move_time": 1.25 * moves[0],
        "delay": delay,
        "sensor": {"range": sensor[0], "unit": sensor[1]},
        "actuator": {"range": actuator[0], "unit": actuator[1], "safe": 0.0},
        "pid": dict(zip(("kp", "ki", "kd", "filter", "crossover"), pid, strict=True)),
        "plant": {"noise": noise[0], "resolution": noise[1]},
        "scenario": {"kind": "moves", "move_times": moves},
    }


# fmt: off
EXAMPLES: dict[str, dict[str, Any]] = {
    "arm": _assist(
        period=0.005, delay=0.01, moves=(1.2, 2.5), noise=(2e-4, 3.835e-4),
        sensor=((-2, 2), "rad"), actuator=((-6, 6), "N·m"),
        pid=(31.26, 250.2, 2.682, 0.0018, 47.7),
    ),
    "emps": _assist(
        period=0.001, delay=0.002, moves=(1, 2), noise=(5e-8, 5e-8),
        sensor=((-0.05, 0.05), "m"), actuator=((-10, 10), "V"),
        pid=(63460, 4532410, 653, 5e-5, 240),
    ),
    "lugre": _assist(
        period=0.001, delay=0.002, moves=(0.25, 0.6), noise=(5e-7, 1e-6),
        sensor=((-0.02, 0.02), "m"), actuator=((-10, 10), "N"),
        pid=(22500, 1751770, 248, 6e-5, 237),
    ),
    "wing": _assist(
        period=0.05, delay=0.1, moves=(3, 6), noise=(0.002, 0.001),
        sensor=((-1, 1), "rad"), actuator=((-1, 1), ""),
        pid=(0.732, 0.0345, 0.738, 0.042, 3.31),
    ),
    "heater": _assist(
        period=1, delay=11, moves=(200, 500), noise=(0.1, 0.32),
        sensor=((36, 60), "°C"), actuator=((0, 100), "%"),
        pid=(5.95, 0.063, 7.1, 0.84, 0.0264),
    ),
    "tank": _assist(
        period=1, delay=6, moves=(150, 400), noise=(0.002, 0.001),
        sensor=((0.2, 1.0), "m"), actuator=((0, 100), "%"),
        pid=(139, 11.7, 725, 2.39, 0.0921),
    ),
    "fan": _assist(
        period=0.005, delay=0.01, moves=(0.8, 2), noise=(0.1, 0.25),
        sensor=((20, 160), "rad/s"), actuator=((-1, 1), ""),
        pid=(0.0545, 1.25, 0.0011, 0.0044, 43.5),
    ),
    "duffing": _assist(
        period=0.002, delay=0.004, moves=(0.4, 1), noise=(2e-4, 2**-12),
        sensor=((-1, 1), ""), actuator=((-1, 1), ""),
        pid=(6.39, 304, 0.197, 8e-4, 110),
    ),
    "np_cubic": _assist(
        period=1, delay=2, moves=(20, 50), noise=(0.005, 0.001),
        sensor=((-2, 2), ""), actuator=((-1, 1), ""),
        pid=(0.257, 0.0686, 2.29, 29.4, 0.271),
    ),
    "np_2nd": _assist(
        period=1, delay=2, moves=(20, 50), noise=(0.005, 0.001),
        sensor=((-1, 0.25), ""), actuator=((-1, 1), ""),
        pid=(0.151, 0.0062, 0.0156, 0.71, 0.0164),
    ),
    "levitator": _assist(
        period=0.001, delay=0.001, moves=(0.4, 0.9), noise=(0.001, 0.002),
        sensor=((7, 13), "mm"), actuator=((0, 2.5), "A"),
        pid=(-0.2383, -2.458, -0.006334, 3e-5, 104),
    ),
    "cooler": _assist(
        period=0.5, delay=2, moves=(100, 220), noise=(0.03, 0.0625),
        sensor=((44, 66), "°C"), actuator=((0, 100), "%"),
        pid=(-6.503, -0.7883, -35.29, 0.9504, 0.114),
    ) | {
        # Safe is the fan at full speed. Its load may idle for a week before that counts as a fault.
        "actuator": {"range": (0, 100), "unit": "%", "safe": 100.0},
        "supervisor": {"patience": 604800.0},
    },
    **RIG_EXAMPLES,
}
# fmt: on


def example(name: str) -> Loop:
    if name.startswith(gym.PREFIX):
        return from_dict({"format": FORMAT, **gym.loop_values(name)})
    known = EXAMPLES | POLICY_EXAMPLES
    if name not in known:
        raise Error(f"There is no plant {name!r}. {suggestion(name, list(known))}")
    values = known[name]
    return from_dict({"format": FORMAT, **values, "plant": {"model": name, **values["plant"]}})


def starter(plant: str, path: Path, policy: bool = False) -> tuple[str, str]:
    """The text of a new loop file at `path`, and what to do with it next."""
    file, _, function = plant.rpartition(":")
    if not file.endswith(".py"):
        loop = example(plant)
        about = (resolve(loop).function.__doc__ or "").strip().partition("\n")[0]
        if loop.untrained:
            return loop_text(loop, about), f"Next: trimtab train {path}"
        if policy:
            raise Error(f"{plant} has a PID. For a policy, choose {', '.join(POLICY_EXAMPLES)}.")
        return loop_text(loop, about), f"Next: trimtab run {path} --report report.html"
    model = f"{Path(os.path.relpath(file, path.parent)).as_posix()}:{function}"
    if policy:
        advice = f"Set period, the ranges and [policy] for your rig, then: trimtab train {path}"
        return loop_text(_own_policy(plant, model), advice), advice
    signal = {"range": (-1, 1), "unit": ""}
    values: dict[str, Any] = {
        **{"format": FORMAT, "period": 0.01, "move_time": 2.0, "delay": 0.01},
        **{"sensor": signal, "actuator": signal | {"safe": 0}},
    }
    found = resolve(from_dict(values | {"plant": {"model": plant}}))
    values["plant"] = {"model": model, "state": found.state, "noise": 0, "resolution": 0}
    values["plant"] |= found.parameters
    advice = f"Set period, move_time and both ranges for your rig, then: trimtab tune {path}"
    return loop_text(from_dict(values), advice), advice


def _own_policy(plant: str, model: str) -> Loop:
    """A state for each number that the user's function returns, and as few commands as it takes."""

    def loop(states: int, commands: int, **tables: Any) -> Loop:
        signal = {"range": (-1, 1), "unit": ""}
        return from_dict(
            {
                **{"format": FORMAT, "period": 0.01, "net": {"hidden": 8}, **tables},
                "states": [{"name": f"state{i + 1}", **signal} for i in range(states)],
                "commands": [
                    {"name": f"command{i + 1}", **signal, "safe": 0} for i in range(commands)
                ],
            }
        )

    errors = []
    for commands in range(1, gym.MOST_COMMANDS + 1):
        try:
            found = resolve(trial := loop(1, commands, plant={"model": plant}))
        except PlantError as error:
            errors.append(error)
            continue
        states = len(found.start(trial).y)
        cost = {f"state{i + 1}": 1.0 for i in range(states)}
        cost |= {f"command{i + 1}": 0.01 for i in range(commands)}
        policy = {"episode": 5, "spread": [0.5] * len(found.state), "cost": cost}
        table = {"model": model, "state": found.state, **found.parameters}
        return loop(states, commands, policy=policy, plant=table)
    raise errors[0]
