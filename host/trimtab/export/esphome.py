"""The controller as an external component of ESPHome, with a device's YAML file that uses it."""

import math
import re
from typing import Any

from trimtab.core.sources import FIRMWARE
from trimtab.errors import Error
from trimtab.export import library, naming, templates
from trimtab.loop import AssistLoop, Loop, scaling, watch
from trimtab.loop.control import ENTITY
from trimtab.net.source import check_name

FOLDER = FIRMWARE / "esphome"
SHORTEST_PERIOD = 0.02  # seconds; ESPHome's other components may each take about this long
PLUG_CYCLES = (30, 900)  # seconds
HOST_NAME = 24  # letters, at most
DEGREES = re.compile(r"(?:[°º]|deg(?:rees?)?)? ?(?:(c(?:elsius)?)|(f(?:ahrenheit)?))|(℃)|(℉)", re.I)


def sources(any_loop: Loop, name: str) -> dict[str, str]:
    check_name(name)
    loop = any_loop.assisted("ESPHome takes a loop with a PID. Export a policy as C.")
    if loop.period < SHORTEST_PERIOD:
        raise Error(
            f"ESPHome cannot keep a period under {SHORTEST_PERIOD} s. Lengthen it, or export this "
            "loop for Arduino or as C."
        )
    # These prefixes keep clear of ESPHome's own components, and of the ids in a user's YAML.
    component = name if name == naming.DEFAULT else f"trimtab_{name}"
    prefix = f"loop_{name}"
    values = templates.values(loop, prefix) | _numbers(loop) | _device(loop, name)
    values["component"] = component
    texts = library.Library(loop, prefix).files(device=False)
    texts |= templates.render(FOLDER / "component", values)
    (device,) = templates.render(FOLDER / "device", values).values()
    placed = {f"components/{component}/{file}": text for file, text in texts.items()}
    return {f"{name}.yaml": device, **placed}


def next_step(any_loop: Loop, name: str) -> str:
    loop = any_loop.assisted()
    back = f", and {reverse_full_scale(loop):g} fully on in reverse" * _both_ways(loop)
    return (
        f"Put your board, sensor and output in {name}.yaml, then `esphome run {name}.yaml`. "
        f"It takes a command of {full_scale(loop):g} to mean fully on{back}: see full_scale."
    )


def full_scale(loop: AssistLoop) -> float:
    """The command at which the output is fully on."""
    return loop.actuator.range[1] if _to_its_ends(loop) else loop.actuator.fully_on


def reverse_full_scale(loop: AssistLoop) -> float:
    return loop.actuator.range[0] if _to_its_ends(loop) else -full_scale(loop)


def _to_its_ends(loop: AssistLoop) -> bool:
    """Whether each output is fully on at its own end of the range, as a heater and a cooler are."""
    (low, high), outlet = loop.actuator.range, loop.board.actuator
    uneven = low < 0 < high and low != -high and not _fitted(loop)
    return bool(loop.actuator.relay or (outlet.cooler if outlet else uneven))


def _fitted(loop: AssistLoop) -> bool:
    return bool(loop.plant and loop.plant.model.endswith(".json"))


def _zero(loop: AssistLoop) -> float:
    """The command at which every output is off."""
    actuator, outlet = loop.actuator, loop.board.actuator
    if not (actuator.relay or (outlet and outlet.cooler)):
        return 0.0
    low, high = actuator.range
    return low if actuator.safe == high and high > 0 else actuator.safe


def _both_ways(loop: AssistLoop) -> bool:
    return loop.actuator.range[0] < _zero(loop)


def _numbers(loop: AssistLoop) -> dict[str, Any]:
    return {
        "actuator": loop.actuator,
        "millis": round(1000 * loop.period),
        # A loop cannot work on readings that come more slowly than its own response.
        "timeout": float(f"{max(3, 1 / scaling.crossover(loop)) * loop.period:.3g}"),
        "cycle": _plug_cycle(loop),
        "first": _resting(loop, *loop.sensor.range),
        "step": 10.0 ** math.floor(math.log10(loop.sensor.half / 100)),
        "raises": scaling.pid_of(loop).kp > 0,
        "full_scale": full_scale(loop),
        "reverse_full_scale": reverse_full_scale(loop),
        "zero": _zero(loop),
    }


def _plug_cycle(loop: AssistLoop) -> int:
    """Seconds. A plug's relay wears, so it is switched as seldom as costs about 9° of phase."""
    longest = 0.3 * loop.period / scaling.crossover(loop)
    return math.ceil(max(min(longest, PLUG_CYCLES[1]), PLUG_CYCLES[0], loop.period))


def _resting(loop: AssistLoop, low: float, high: float) -> float:
    """The first setpoint is the one that is nearest to where the safe command leaves the rig."""
    return {1: low, -1: high, 0: (low + high) / 2}[watch.side(loop)]


def _device(loop: AssistLoop, name: str) -> dict[str, Any]:
    sensor, both_ways = loop.sensor, _both_ways(loop)
    sensors = {f"{name}_reading": sensor.entity} | {
        f"{name}_input_{number}": signal.name if re.fullmatch(ENTITY, signal.name) else None
        for number, signal in enumerate(loop.inputs, 1)
    }
    outputs = ("output", "reverse_output")[: 1 + both_ways]
    asks_unit = not sensor.unit and "temp" in (sensor.entity or "")
    return {
        "stem": name,
        "host_name": name.lower().replace("_", "-")[:HOST_NAME].rstrip("-"),
        "title": name.replace("_", " ").capitalize(),
        "sensors": sensors,
        "outputs": {key: f"{name}_{key}" for key in outputs},
        "domain": "" if both_ways else (loop.actuator.entity or "").partition(".")[0],
        "asks_unit": asks_unit,
        "climate": _climate(loop, asks_unit),
    }


def _climate(loop: AssistLoop, either: bool) -> dict[str, Any] | None:
    """Its figures in °C, if the loop holds a temperature. With `either`, they suit °C and °F."""
    unit = DEGREES.fullmatch(loop.sensor.unit.strip())
    if not unit and not either:
        return None
    fahrenheit = bool(unit and (unit[2] or unit[4]))
    converted = [(end - 32) / 1.8 for end in loop.sensor.range]
    ends = converted if fahrenheit else [*loop.sensor.range, *converted * either]
    low, high = round(min(ends), 2), round(max(ends), 2)
    return {"fahrenheit": fahrenheit, "low": low, "high": high, "first": _resting(loop, low, high)}
