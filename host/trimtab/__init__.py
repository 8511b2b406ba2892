"""trimtab: a small neural controller that keeps learning on a microcontroller."""

from importlib import import_module

from trimtab.errors import Error

# Each name loads on first use, so that importing trimtab costs almost nothing.
_HOMES = {
    "Controller": "core.controller",
    "FloatNet": "reference.net",
    "Net": "core.net",
    "connect": "hw.connect",
    "fit": "design.fit",
    "load": "loading",
    "read_log": "logs",
    "simulate": "run",
}

__all__ = ["Error"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'trimtab' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"trimtab.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
