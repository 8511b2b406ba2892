"""Numba's disk cache, for code that calls code in other files.

Numba looks only at a function's own file, so after an upgrade it could run the old equations.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def edition(*beside: Path) -> int:
    """Changes whenever a file does among the plants, or in these further folders."""
    folders = (Path(__file__).parent, *beside)
    sources = (source for folder in folders for source in sorted(folder.glob("*.py")))
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))


def kept(*fastmath: str) -> Callable[[Function], Function]:
    """Compile a function, and keep it until its own folder or the plants' changes."""

    def compiled(function: Function) -> Function:
        function.__qualname__ += f"_{edition(Path(function.__code__.co_filename).parent):x}"
        options = {"cache": True, "error_model": "numpy", "fastmath": set(fastmath)}
        return cast(Function, numba.njit(**options)(function))

    return compiled
