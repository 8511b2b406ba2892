"""A ready group for each built-in plant with several axes. `trimtab tune` found the gains."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trimtab.errors import Error
from trimtab.loop import FORMAT, Group, from_dict
from trimtab.loop.group import Axis
from trimtab.loop.messages import validated
from trimtab.loop.template import loop_text, tables_text
from trimtab.plants import resolve

Span = tuple[float, float]


def _axis(
    times: Span, sensor: tuple[Span, str], actuator: tuple[Span, str], *gains: float
) -> dict[str, Any]:
    """`times` are the period and the delay. Setpoints keep to two thirds of the range."""
    (period, delay), (low, high) = times, sensor[0]
    return {
        **{"format": FORMAT, "period": period, "delay": delay},
        "sensor": {"range": sensor[0], "unit": sensor[1]},
        "actuator": {"range": actuator[0], "unit": actuator[1], "safe": 0.0},
        "scenario": {"range": (low + (high - low) / 6, high - (high - low) / 6)},
        "pid": dict(zip(("kp", "ki", "kd", "filter", "crossover"), gains, strict=True)),
    }


_ANGLE, _ZONE, _LEVEL = ((-1.5, 1.5), "rad"), ((58, 82), "°C"), ((8, 17), "cm")
_DUTY, _PUMP = ((0, 100), "%"), ((0, 10), "V")
_JOINT, _SHAFT, _SPEED = (0.002, 0.008), ((-6, 6), "rad"), ((-20, 20), "rad/s")
_COUNT = 3.835e-4  # radians, of a 14-bit encoder

# fmt: off
GROUP_EXAMPLES: dict[str, dict[str, Any]] = {
    "two_link": {
        "axes": {
            "shoulder": _axis(_JOINT, _ANGLE, ((-12, 12), "N·m"), 83.3, 494, 7.75, 0.0022, 62.8),
            "elbow": _axis(_JOINT, _ANGLE, ((-4, 4), "N·m"), 49.6, 363, 1.43, 0.0006, 39.8),
        },
        "plant": {"resolution": (_COUNT, _COUNT)},
        "scenario": {"kind": "moves", "move_times": (0.9, 1.6)},
    },
    "two_zones": {
        "axes": {
            "left": _axis((0.5, 5), _ZONE, _DUTY, 20.6, 1.3, 149, 1.18, 0.0926),
            "right": _axis((0.5, 5), _ZONE, _DUTY, 24.2, 1.45, 181, 1.53, 0.0926),
        },
        "plant": {"noise": (0.01, 0.01)},
        "scenario": {"kind": "moves", "move_times": (200, 400)},
    },
    "four_tanks": {
        "axes": {
            "left": _axis((1, 4), _LEVEL, _PUMP, 2.0, 0.279, 3.3, 0.016, 0.196),
            "right": _axis((1, 4), _LEVEL, _PUMP, 2.68, 0.345, 4.3, 0.017, 0.188),
        },
        "plant": {"noise": (0.01, 0.01)},
        "scenario": {"kind": "moves", "move_times": (150, 300)},
    },
    "servo": {
        "axes": {
            "position": _axis((0.004, 0.004), _SHAFT, _SPEED, 36.7, 3030, 0.205, 0, 65),
            "speed": _axis((0.001, 0.002), _SPEED, ((-12, 12), "V"), 5.59, 547, 0, 0.0009, 164),
        },
        "cascade": {"position": "speed"},
        "plant": {"noise": (0, 0.05), "resolution": (_COUNT,)},
        "scenario": {"kind": "moves", "move_times": (1.2, 2.4)},
    },
}
# fmt: on


def group_example(name: str) -> Group:
    values = GROUP_EXAMPLES[name]
    axes = [Axis(name=axis, loop=from_dict(one).assisted()) for axis, one in values["axes"].items()]
    plant = {"model": name, **values["plant"]}
    return validated(Group, {"format": FORMAT, **values, "axes": axes, "plant": plant})


def group_texts(
    group: Group, path: Path, heading: str, notes: Sequence[str] = ()
) -> dict[Path, str]:
    """The text of the group's file at `path`, and of a file beside it for each axis."""
    files = [f"{name}.toml" for name in group.names]
    if path.name in files:
        raise Error(f"{path.name} is the file of an axis. Give the group another name.")
    values = group.model_dump(exclude_unset=True, exclude_none=True) | {"axes": files}
    texts = {path: tables_text(values, heading)}
    for file, axis, note in zip(files, group.axes, notes or [""] * len(files), strict=True):
        texts[path.with_name(file)] = loop_text(axis.loop, f"One axis of {path.name}.\n{note}")
    return texts


def group_starter(name: str, path: Path) -> dict[Path, str]:
    group = group_example(name)
    return group_texts(group, path, (resolve(group).function.__doc__ or "").partition("\n")[0])
