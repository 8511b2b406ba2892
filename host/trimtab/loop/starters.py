"""Loops for fresh wiring: pins, ranges and limits, and no gains."""

import math
from pathlib import Path
from typing import Any

from trimtab.errors import Error
from trimtab.loop import FORMAT, Loop, from_dict
from trimtab.loop.template import loop_text

ABOUT = {
    "hotend": "A 3D printer's hot end: a 100 kΩ thermistor, and a MOSFET that switches the heater.",
    "oven": "A reflow oven: a thermocouple on a MAX31855, and a solid-state relay.",
    "turret": "A turret that turns without end: a gearmotor with an encoder, and an H-bridge.",
}
PINS = {  # an analog pin, a PWM, the encoder's two, and four others
    "uno": ("A0", "D9", "D2", "D3", "D4", "D5", "D6", "D8"),
    "stm32f4": ("PA0", "PB6", "PA6", "PA7", "PA4", "PA5", "PB0", "PA8"),
}
_HEATER = {"range": (0, 100), "unit": "%", "safe": 0}
_TURN = round(2 * math.pi, 6)


def text(kind: str, board: str, path: Path) -> tuple[str, str]:
    """The text of a new loop file at `path`, and what to do with it next."""
    loop, name = starter(kind, board), path.name
    heading = f"""{ABOUT[kind]}
Set the pins, ranges and limits for your rig. Then, with your port in place of PORT:
  trimtab flash {name} --port PORT
  trimtab record {name} --port PORT -o log.csv
  trimtab fit log.csv --input 2 --output 3 -o {name}
  trimtab flash {name} --port PORT
To try it with no hardware, record from --port emu:{board}, which is wired to [plant]."""
    advice = f"Set its pins, ranges and limits, then: trimtab flash {path} --port PORT"
    return loop_text(loop, heading), advice


def starter(kind: str, board: str) -> Loop:
    if board not in PINS:
        raise Error(f"There are no pins for {board!r}. Choose {' or '.join(PINS)}; a Nano is uno.")
    analog, pwm, a, b, cs, sck, so, plain = PINS[board]
    thermistor = {"r25": 100e3, "beta": 3950, "pullup": 4700}
    kinds: dict[str, dict[str, Any]] = {
        "hotend": {
            "period": 0.1,
            "sensor": {"range": (20, 260), "unit": "°C", "limits": (-10, 285)},
            "actuator": _HEATER,
            "board": {
                "setpoint": 200,
                "sensor": {"analog": analog, "thermistor": thermistor},
                "actuator": {"pwm": pwm, "frequency": 100},
            },
            "plant": {"model": "hotend", "delay": 0},
        },
        "oven": {
            "period": 0.25,
            "sensor": {"range": (20, 250), "unit": "°C", "limits": (-10, 280)},
            "actuator": _HEATER | {"relay": {"cycle": 4, "min_on": 0.5, "min_off": 0.5}},
            "board": {
                "sensor": {"max31855": {"cs": cs, "sck": sck, "so": so}},
                "actuator": {"relay": plain},
            },
            "profile": {  # for solder of tin and lead
                "start": 25,
                "steps": [
                    {"to": 150, "time": 180},
                    {"to": 175, "time": 60},
                    {"to": 215, "time": 65},
                    {"hold": 15},
                ],
            },
            "plant": {"model": "oven", "noise": 0.12, "delay": 0},
        },
        "turret": {
            "period": 0.005,
            "sensor": {"range": (0, _TURN), "unit": "rad", "wraps": True},
            "actuator": {"range": (-12, 12), "unit": "V", "safe": 0},
            "board": {
                "setpoint": 0,
                "sensor": {"encoder": (a, b), "per_count": round(_TURN / 3200, 11)},
                "actuator": {"pwm": pwm, "direction": plain},
            },
            "plant": {"model": "gearmotor", "gravity": 0, "delay": 0},
        },
    }
    if kind not in kinds:
        raise Error(
            f"There is no wiring for {kind!r} to start from. With --board, choose the nearest of "
            f"{', '.join(kinds)}, and change its pins and ranges."
        )
    values = kinds[kind]
    return from_dict({"format": FORMAT, **values, "board": {"name": board, **values["board"]}})
