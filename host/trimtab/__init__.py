"""trimtab: a small neural controller that keeps learning on a microcontroller."""

from importlib import import_module
from typing import TYPE_CHECKING

from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.core.controller import Controller
    from trimtab.core.net import Net
    from trimtab.core.table_net import load_net
    from trimtab.design.fit import fit
    from trimtab.design.policy import train
    from trimtab.hw.connect import connect
    from trimtab.loading import load
    from trimtab.logs import read_log
    from trimtab.records import load_record
    from trimtab.reference.net import FloatNet
    from trimtab.run import simulate
    from trimtab.sim.sweep import sweep

__all__ = [
    "Controller",
    "Error",
    "FloatNet",
    "Net",
    "connect",
    "fit",
    "load",
    "load_net",
    "load_record",
    "read_log",
    "simulate",
    "sweep",
    "train",
]

# Each name loads on first use, so that importing trimtab costs almost nothing.
_HOMES = {
    "Controller": "core.controller",
    "FloatNet": "reference.net",
    "Net": "core.net",
    "connect": "hw.connect",
    "fit": "design.fit",
    "load": "loading",
    "load_net": "core.table_net",
    "load_record": "records",
    "read_log": "logs",
    "simulate": "run",
    "train": "design.policy",
    "sweep": "sim.sweep",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'trimtab' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"trimtab.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
