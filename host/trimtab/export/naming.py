"""What lets any number of exported loops share a program, a source file and a folder.

A loop's sizes and settings are compiled into its copy of the core, so no two copies may share a
type, a macro, a file or a symbol.
"""

import re
from collections.abc import Iterable

from trimtab.core.sources import CORE_FILES

DEFAULT = "trimtab"

# Fault codes, state flags, what axes tell each other and the switch for portable arithmetic mean
# the same for every loop.
_COMMON = "".join(CORE_FILES[file].read_text("utf-8") for file in ("tt_fault.h", "tt_group.h"))
_SHARED = {*re.findall(r"\b(?:tt|TT)_\w+", _COMMON), "TT_PORTABLE"}
_OURS = re.compile(r"(?<![A-Za-z0-9])(?=(\w+))(tt_|trimtab_|TRIMTAB_|Trimtab|TT_)")
_DEFINITION = re.compile(
    r"^(?!static|TT_|typedef)(\w[\w *]*?)\b((?:tt|trimtab)_\w+)\(([^)]*)\) \{", re.MULTILINE
)


def arduino_class(name: str) -> str:
    return "Trimtab" if name == DEFAULT else f"Trimtab{name[0].upper()}{name[1:]}"


def prefixed(text: str, name: str) -> str:
    """For "elbow", trimtab_step becomes elbow_step, and tt_control becomes elbow_tt_control."""
    if name == DEFAULT:
        return text
    new = {
        "tt_": f"{name}_tt_",
        "TT_": f"{name.upper()}_TT_",
        "trimtab_": f"{name}_",
        "TRIMTAB_": f"{name.upper()}_",
        "Trimtab": arduino_class(name),
    }
    return _OURS.sub(lambda found: found[2] if found[1] in _SHARED else new[found[2]], text)


def definitions(c_texts: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The result's type and the parameters of each function that a linker will see."""
    found = (each for text in c_texts for each in _DEFINITION.findall(text))
    return {function: (result, " ".join(given.split())) for result, function, given in found}


def stamps(functions: Iterable[str], export_id: int) -> str:
    """Macros that end each function's symbol with the export's checksum."""
    return "".join(f"#define {name} {name}_{export_id:08x}\n" for name in sorted(functions))
