"""Write the source of the cffi extension, taking its declarations from the real headers.

A header shares whatever lies between `/* cffi: begin */` and `/* cffi: end */`. Keep inline
bodies, attributes and any `#if` but `#ifndef TT_...` outside those regions.
"""

import re
import sys
from collections.abc import Iterable
from graphlib import TopologicalSorter
from pathlib import Path

from cffi import FFI

ROOT = Path(__file__).resolve().parent.parent
REGION = re.compile(r"/\* cffi: begin \*/(.*?)/\* cffi: end \*/", re.DOTALL)
MACRO_LENGTH = re.compile(r"\[\w+\([^]]*\)\]")  # cffi asks the compiler for these
FOR_CHIPS = re.compile(r"TT_\w*ALIGNED|#ifndef TT_\w+|#endif")
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


def shared_headers(paths: Iterable[Path]) -> dict[str, str]:
    """The text of each header that has a shared region, included headers first."""
    texts = {path.name: path.read_text(encoding="utf-8") for path in sorted(paths)}
    order = TopologicalSorter({name: INCLUDE.findall(text) for name, text in texts.items()})
    return {
        name: texts[name] for name in order.static_order() if REGION.search(texts.get(name, ""))
    }


def main(output: str) -> None:
    headers = shared_headers([*ROOT.glob("csrc/*/*.h"), *ROOT.glob("pybind/*.h")])
    ffi = FFI()
    regions = (region for text in headers.values() for region in REGION.findall(text))
    ffi.cdef(MACRO_LENGTH.sub("[...]", FOR_CHIPS.sub("", "\n".join(regions))))
    ffi.set_source("trimtab._native", "\n".join(f'#include "{name}"' for name in headers))
    ffi.emit_c_code(output)


if __name__ == "__main__":
    main(sys.argv[1])
