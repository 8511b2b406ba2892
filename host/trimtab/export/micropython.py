"""The controller as a native MicroPython module, or as the sources of one."""

import keyword
import sys

from trimtab.core.sources import FIRMWARE
from trimtab.errors import Error
from trimtab.export import library, mpy, naming, templates
from trimtab.loop import Loop, rows, scaling, timetable
from trimtab.loop.gainless import lacks_gains
from trimtab.net.source import check_name

FOLDER = FIRMWARE / "micropython"
AS_SOURCES = "xtensawin"  # zig has no compiler for it
TAKEN = {"boot", "main", "machine", "micropython", "network", "esp", "esp32", "pyb", "rp2"}


def sources(loop: Loop, name: str, arch: str | None) -> dict[str, str | bytes]:
    check_name(name)
    if keyword.iskeyword(name) or name in TAKEN | sys.stdlib_module_names:
        raise Error(f"MicroPython has its own use for the name {name!r}. Choose another.")
    if arch not in (known := (*mpy.PROCESSORS, AS_SOURCES)):
        raise Error(
            "Give --arch: armv6m for a Pico, armv7emsp for a Pico 2 or another Cortex-M4, rv32imc "
            f"for an ESP32-C3 or C6, or xtensawin for an ESP32 or S3. All are: {', '.join(known)}."
        )
    # The module keeps its symbols to itself, so its C needs no prefix.
    values = templates.values(loop, naming.DEFAULT) | {
        "module": name,
        "arch": arch,
        "pid": scaling.pid_of(loop) if lacks_gains(loop) else loop.pid,
        "modes": scaling.MODES,
        "faults": rows.FAULTS,
        "flags": rows.FLAGS,
        "states": timetable.STATES,
        "actions": timetable.ACTIONS,
    }
    texts = library.Library(loop, naming.DEFAULT).files(device=False)
    texts |= templates.render(FOLDER / "module", values)
    if arch == AS_SOURCES:
        return {**texts, **templates.render(FOLDER / "make", values)}
    python = texts.pop("wrapper.py")
    return {
        f"{name}.mpy": mpy.build(arch, texts | templates.render(FOLDER / "zig", values), python)
    }


def next_step(name: str, arch: str | None) -> str:
    use = f"Copy {name}.mpy to the board. There, `import {name}` and call `{name}.Loop()`."
    if arch == AS_SOURCES:
        return f"trimtab has no Xtensa compiler. Build these as their Makefile says. {use}"
    return use
