"""Scenarios that take one word to ask for."""

from typing import Any, get_args

from trimtab.errors import Error
from trimtab.loop import Group, LoopFile
from trimtab.loop.simulation import Fault
from trimtab.plants import resolve, suggestion
from trimtab.runs.job import job_of
from trimtab.sim.rig import Rig

KINDS = ("job", "moves", "steps", "sines", "hold")
LOAD = 0.15  # of half the actuator's range
CHANGE = 1.5  # the factor on the plant's first parameter


def preset(loop: LoopFile, name: str) -> LoopFile:
    """The loop with another kind of scenario, or with a load, a change or a fault added."""
    scenario = loop.scenario
    if name in KINDS:
        if not isinstance(loop, Group):
            loop.assisted(
                f"A policy runs episodes, and not {name}. Choose load, change or a fault."
            )
        return loop.replace(scenario={"kind": name, "file": None})
    if name == "load":
        drives = scenario.drives or [{"size": LOAD * loop.commands[0].half}]
        return loop.replace(scenario={"kind": "hold", "file": None, "drives": drives})
    if name not in ("change", *get_args(Fault)):
        known = [*KINDS, "load", "change", *get_args(Fault)]
        raise Error(f"There is no scenario {name!r}. {suggestion(name, known)}")
    event: dict[str, Any] = {"fault": name}
    if name == "change":
        changed = [
            {key: CHANGE * value} for key, value in resolve(loop).parameters.items() if value
        ]
        event = {"plant": changed[0]} if changed else {"fault": "weak", "size": CHANGE}
    # A policy has it throughout.
    halfway = job_of(loop).script(Rig(loop, compiled=False), 0).learn // 2
    return loop.replace(scenario={"events": [*scenario.events, event | {"move": halfway}]})
