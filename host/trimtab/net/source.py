"""A net as C source: two generated files, beside copies of the core's headers."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from trimtab import files
from trimtab.core.sources import CORE_FILES
from trimtab.errors import Error
from trimtab.loop.weights import Column
from trimtab.net import formats
from trimtab.net.spec import NetSpec

_HEADERS = (
    *("tt_cpu.h", "tt_cpu_avr.h", "tt_cpu_riscv.h", "tt_cpu_thumb1.h", "tt_cpu_thumb2.h"),
    *(
        "tt_math.h",
        "tt_tanh.h",
        "tt_lanes.h",
        "tt_weights.h",
        "tt_forward.h",
        "tt_layer.h",
        "tt_net.h",
    ),
)
# The export's folder goes on the include path, where these names would hide the system's headers.
_TAKEN = r"tt|tt_.*|std(int|def|io|lib|bool|arg)|inttypes|features|limits|math|string|time"


def check_name(name: str) -> None:
    """Refuse a name that cannot prefix C files and functions."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,47}", name):
        raise Error(f"{name!r} cannot name C functions. Use a letter, then letters, digits or _.")
    if re.fullmatch(_TAKEN, name.lower()):
        raise Error(f"The name {name!r} belongs to trimtab or to the C library. Choose another.")


def net_sources(
    spec: NetSpec,
    state: NDArray[np.int32],
    name: str,
    columns: Mapping[str, Sequence[Column]] | None = None,
) -> dict[str, str]:
    """The text of each file, by name. `columns` holds a table's "INPUT" and "OUTPUT" scaling."""
    check_name(name)
    templates = Environment(
        loader=PackageLoader("trimtab.net"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(c_value=c_value, c_string=_c_string)
    values = {
        "name": name,
        "NAME": name.upper(),
        "spec": spec,
        "constants": formats.constants(spec),
        "state": state.tolist(),
        "columns": columns,
    }
    return {
        **{
            f"{name}.{kind}": templates.get_template(f"net.{kind}.j2").render(values)
            for kind in "ch"
        },
        **{header: CORE_FILES[header].read_text(encoding="utf-8") for header in _HEADERS},
    }


def write_sources(folder: files.PathLike, sources: Mapping[str, str]) -> list[Path]:
    return [files.write(Path(folder, name), text) for name, text in sources.items()]


def c_value(value: object) -> str:
    return "{" + ", ".join(map(c_value, value)) + "}" if isinstance(value, tuple) else str(value)


def _c_string(text: str) -> str:
    """A literal in which only letters, digits and a few safe marks stand for themselves."""
    escaped = re.sub(
        rb"[^\w .,()\[\]%+-]", lambda m: b"\\%03o" % m[0][0], text.encode(errors="replace")
    )
    return f'"{escaped.decode()}"'
