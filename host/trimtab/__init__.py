"""trimtab: a small neural controller that keeps learning on a microcontroller."""

from importlib import import_module
from typing import TYPE_CHECKING

from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.core.controller import Controller
    from trimtab.fitting import fit
    from trimtab.logs import read_log
    from trimtab.net.fixed import Net
    from trimtab.net.table import load_net
    from trimtab.plants.loading import load_any as load
    from trimtab.policy import train
    from trimtab.reference.net import FloatNet
    from trimtab.runs.simulate import simulate
    from trimtab.runs.sweep import sweep
    from trimtab.targets.records import load_record
    from trimtab.targets.session import connect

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
    "Net": "net.fixed",
    "connect": "targets.session",
    "fit": "fitting",
    "load": "plants.loading:load_any",
    "load_net": "net.table",
    "load_record": "targets.records",
    "read_log": "logs",
    "simulate": "runs.simulate",
    "train": "policy",
    "sweep": "runs.sweep",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'trimtab' has no attribute {name!r}")
    home, _, alias = _HOMES[name].partition(":")
    value = globals()[name] = getattr(import_module(f"trimtab.{home}"), alias or name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
