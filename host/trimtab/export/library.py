"""The controller as one header and one C file, joined from the core and firmware/library."""

import math
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from trimtab.core import settings
from trimtab.core.header import initialiser, loop_header
from trimtab.core.numbers import Fields
from trimtab.core.sources import CORE_FILES, FIRMWARE, PYBIND
from trimtab.export import joining, naming, saved, templates
from trimtab.loop import Loop, learning, rows, scaling, timetable
from trimtab.loop.control import Actuator
from trimtab.net.source import check_name

FOLDER = FIRMWARE / "library"
RECORD_WORDS = 20  # in a record of the store, beside those that are learned


def core_texts() -> dict[str, str]:
    paths = (*CORE_FILES.values(), PYBIND / "tt_units.h")
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def joined(stems: Iterable[str], texts: Mapping[str, str], name: str) -> dict[str, str]:
    """A header and a C file for each of `stems`, under the export's own name."""
    roots = [f"trimtab_{stem}.{kind}" for stem in stems for kind in "hc"]
    return {
        naming.prefixed(file, name): naming.prefixed(text, name)
        for file, text in joining.join(roots, texts).items()
    }


class Library:
    """One loop's sources. Each method gives the text of some files, by name."""

    def __init__(self, loop: Loop, name: str, axis: Fields | None = None) -> None:
        """`axis` is the loop's place in a group, if it has one."""
        check_name(name)
        self.name = name
        core = core_texts() | {"tt_loop.h": loop_header(loop)}
        core |= {} if axis else {"tt_axis.h": ""}  # a device includes it only for a group
        own = [path.read_text("utf-8") for path in sorted(FOLDER.rglob("*")) if path.is_file()]
        export_id = zlib.crc32(repr((sorted(core.items()), own, axis)).encode())
        self.values = templates.values(loop, name) | {
            "export_id": export_id,
            "axis": axis and initialiser("tt_axis_config", axis),
            "measured": [one for one in loop.measured if one.kind != "axis"],
        }

        # The parts are joined under the default name, and take the loop's own last.
        values = self.values | numbers(loop) | {"name": naming.DEFAULT, "calls": {}}
        parts = templates.render(FOLDER / "loop", values)
        calls = naming.definitions(text for file, text in parts.items() if "device" not in file)
        parts = templates.render(FOLDER / "loop", values | {"calls": calls})
        self._texts = core | parts
        whole = "".join(parts.values())
        used = (file for file in self._texts if file in parts or f'#include "{file}"' in whole)
        c_texts = (self._texts[file] for file in used if file.endswith(".c"))
        functions = {*calls, *naming.definitions(c_texts), "tt_board_setup"}
        self._bare = naming.definitions([core["tt_control.c"]])
        self._texts["trimtab_stamps.h"] = (
            "/* A linker cannot take another export's function for one of these. */\n"
            f"{naming.stamps(functions - set(self._bare), export_id)}"
            f"#ifndef TT_BARE_SYMBOLS\n{naming.stamps(self._bare, export_id)}#endif\n"
        )

    def files(self, device: bool) -> dict[str, str]:
        return joined(("loop", "device") if device else ("loop",), self._texts, self.name)

    def bare(self, alone: bool) -> dict[str, str]:
        """The core's own files, for the default name. `alone` lets them build without the rest."""
        if self.name != naming.DEFAULT:
            return {}
        functions = self._bare if alone else {}
        texts = templates.render(FOLDER / "bare", self.values | {"bare": functions})
        return {file: text for file, text in texts.items() if alone or file.endswith(".h")}


def numbers(loop: Loop) -> dict[str, Any]:
    tuning = settings.tuning(loop)
    limits = zip(loop.commands, tuning["low"], tuning["high"], strict=True)
    factors = scaling.gain_factors(loop) | {"filter": 1 / loop.period}
    parts = {setting: math.frexp(factor) for setting, factor in factors.items()}
    return {
        "units": settings.units(loop),
        "exact": [_exact(*each) for each in limits],
        "modes": loop.modes,
        "faults": rows.FAULTS,
        "saved": saved.constants(loop),
        "factors": {key: (int(part * 2**32), at) for key, (part, at) in parts.items()},
        "bank": 4 * (RECORD_WORDS + len(learning.first_words(loop).row)),
        "arm_at_boot": loop.board.arm_at_boot,
        "first_setpoint": scaling.first_setpoint(loop),
        "profile_ticks": timetable.of(loop).ticks[-1] if loop.profile else 0,
    }


def _exact(actuator: Actuator, low: int, high: int) -> dict[int, float]:
    """The counts whose commands must not be rounded past a bound, and those commands."""
    scale, (least, most) = scaling.command_scale(actuator), actuator.bounds
    values = {n: min(max(scale.centre + scale.half * n / 32768, least), most) for n in (low, high)}
    ends = {-32767: actuator.range[0], 32767: actuator.range[1]}
    return values | ends | {scale.counts(actuator.safe): actuator.safe}
