"""Writes `tt_loop.h`, which fixes one loop's sizes and settings at compile time."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from trimtab._native import ffi
from trimtab.core import origin, settings
from trimtab.core.numbers import Fields
from trimtab.core.version import core_id
from trimtab.loop import Loop

APART = (
    "network",
    "tuning",
    "model",
    "refine",
)  # settings that the core also needs as constants of their own


def loop_header(loop: Loop, weights: Sequence[ArrayLike] | None = None) -> str:
    """It holds numbers only, so nothing that a user wrote reaches the compiler."""
    words, keys = origin.of(loop, weights)
    fields = settings.config(loop) | {"origin": keys}
    rows = (", ".join(map(str, words[at : at + 6])) for at in range(0, len(words), 6))
    config = _members("tt_config", fields)
    units = _members("tt_units", settings.units(loop))
    return "\n".join(
        [
            "/* One loop's sizes and settings. trimtab wrote this from the loop file. */",
            "#ifndef TT_LOOP_H\n#define TT_LOOP_H\n",
            *shape_macros([fields]),
            *(f"#define TT_LOOP_{name.upper()} {config[name]}" for name in APART),
            *(f"#define TT_LOOP_{name} {text}" for name, text in arrays(fields).items()),
            _macro("TT_LOOP_WEIGHTS", rows),
            _macro("TT_LOOP_CONFIG", (f"{text} /* {name} */" for name, text in config.items())),
            _macro("TT_LOOP_UNITS", (f"{text} /* {name} */" for name, text in units.items())),
            "\n#endif\n",
        ]
    )


def shape_macros(loops: Sequence[Fields]) -> list[str]:
    """The sizes and the stages of structs that can hold any of these loops."""
    sizes = [_sizes(fields) for fields in loops]
    return [
        *(f"#define TT_MAX_{name} {max(each[name] for each in sizes)}" for name in sizes[0]),
        *["#define TT_WITHOUT_RELAY"] * all("relay" not in fields for fields in loops),
        *["#define TT_WITHOUT_PROFILE"] * all("profile" not in fields for fields in loops),
        *["#define TT_WITHOUT_CROSS"] * all("cross" not in one.get("model", ()) for one in loops),
        f"#define TT_LOOP_MASK uint{64 if max(each['REFINED'] for each in sizes) > 32 else 32}_t",
        f"#define TT_LOOP_TICKS {max(map(_counter, loops))}",
        f"#define TT_CORE_ID {core_id()}UL",
    ]


def initialiser(struct: str, fields: Fields) -> str:
    """For any other struct of the core's."""
    return "{" + ", ".join(_members(struct, fields).values()) + "}"


def _sizes(fields: Fields) -> dict[str, int]:
    """The length of each array of tt_sizes.h. C has no empty ones."""

    def setting(stage: str, name: str) -> int:
        value = fields.get(stage, {}).get(name, 0)
        return len(value) if isinstance(value, list) else int(value)

    sizes = {
        "INPUTS": fields["inputs"],
        "COMMANDS": fields["commands"],
        "FEATURES": setting("network", "features"),
        "HIDDEN": setting("network", "hidden"),
        "CELL": 1 + any(setting("network", f"{one}_follow") for one in ("hidden", "output")),
        "SLOTS": 0 if fields["netless"] else setting("replay", "slots"),
        "TERMS": setting("model", "terms"),
        "REFINED": setting("refine", "count"),
        "PAIRS": math.comb(setting("refine", "count") + 1, 2),
        "FILTERED": 3 + setting("model", "inputs"),
        "MODELLED": setting("model", "inputs"),
        "LAGGED": setting("sense", "lagged"),
        "SAMPLED": setting("network", "features") + setting("model", "slow"),
        "POINTS": setting("profile", "points"),
        "CYCLES": setting("sense", "cycles"),
        "KNOTS": setting("model", "curve"),
        "DELAY": setting("plan", "slots"),
        "TURNS": setting("schedule", "turns"),
        "RUNAWAY": len(fields["supervisor"].get("runaway", {}).get("theta", ())),
        "LATE": fields["supervisor"].get("runaway", {}).get("slots", 0),
    }
    return {name: max(size, 1) for name, size in sizes.items()}


def _counter(fields: Fields) -> str:
    """A type for the stages' counts of ticks that holds the longest, with a little to spare."""
    limits = {"setpoint": "quiet", "plan": "stride", "pace": "tail", "audit": "window"}
    limits |= {"refine": "every", "replay": "every"}
    longest = max(fields.get(stage, {}).get(name, 0) for stage, name in limits.items())
    watch = fields["supervisor"]
    waits = watch["timeout"] + watch["patience"], watch["memory"], watch["dead"]
    heater = 9 * watch["timeout"] * bool(watch["faded_out"])
    longest = max(longest, heater, 2 * watch["patience"] * ("runaway" in watch))
    return (
        "uint16_t" if max(longest, 4 * fields["schedule"]["pause"], *waits) < 65000 else "uint32_t"
    )


def arrays(fields: Fields) -> dict[str, str]:
    """Arrays that the core indexes. Inside the configuration, they would keep all of it in RAM."""
    arrays = {
        "RIDGE_BITS": fields.get("refine", {}).get("ridge_bits"),
        "LAG_PARTS": fields.get("sense", {}).get("lag_parts"),
        "LAG_SHARES": fields.get("sense", {}).get("lag_shares"),
        "SAFE": fields["safe"],
        "POINTS": fields.get("profile", {}).get("points"),
        "CYCLES": fields.get("sense", {}).get("cycles"),
        "JOBS": fields["schedule"]["jobs"],
        "FITTED": fields["supervisor"].get("runaway", {}).get("theta"),
    }
    return {name: "{" + ", ".join(map(str, items or [0])) + "}" for name, items in arrays.items()}


def _macro(name: str, lines: Iterable[str]) -> str:
    return f"\n#define {name} {{ \\\n" + "".join(f"    {line}, \\\n" for line in lines) + "}"


def _members(struct: str, fields: Fields) -> dict[str, str]:
    """Every member in order and without designators, which is valid C and C++ alike."""
    made = ffi.new(f"{struct} *", fields)
    return {
        name: _value(name, getattr(made, name), fields.get(name))
        for name, _ in ffi.typeof(struct).fields
    }


def _value(name: str, member: Any, given: Any) -> str:
    """An array is as long as the list that was `given` for it, and a pointer is to tt_loop_NAME."""
    if not isinstance(member, ffi.CData):
        return repr(member) + ("U" if isinstance(member, int) and member > 32767 else "")
    kind = ffi.typeof(member)
    if kind.kind == "pointer":
        return f"tt_loop_{name}"
    if kind.kind == "array":
        items = [(name, member[i], each) for i, each in enumerate(given or [None])]
    else:
        parts = given if isinstance(given, dict) else {}
        names = [field for field, _ in kind.fields if field != "cross" or field in parts]
        items = [(field, getattr(member, field), parts.get(field)) for field in names]
    return "{" + ", ".join(_value(*item) for item in items) + "}"
