"""What a loop runs on, and what a run leaves behind."""

from typing import TYPE_CHECKING, Any

from trimtab.core.controller import Controller
from trimtab.core.group import GroupController, GroupTarget
from trimtab.core.target import Target
from trimtab.errors import Error
from trimtab.loop import Group, LoopFile

if TYPE_CHECKING:
    from trimtab.hw.link.faults import Faults
    from trimtab.hw.link.ports import Port


AnyTarget = Target | GroupTarget[Any]


def is_port(target: str) -> bool:
    """Whether this name is one device, and not a kind of which each opening makes another."""
    if target in ("fixed", "float", "virtual"):
        return False
    from trimtab.hw.emulators import is_emulator

    return not is_emulator(target)


def open_any(
    target: "str | Port | AnyTarget",
    loop: LoopFile,
    learn: bool = True,
    faults: "Faults | str | None" = None,
    realtime: bool = False,
) -> AnyTarget:
    """The one way from a target's name to the target. `connect` lists the names."""
    if not isinstance(target, Target | GroupTarget) and target not in ("fixed", "float"):
        from trimtab.targets.chip import open_chip

        return open_chip(target, loop, learn, faults, realtime)
    if faults or realtime:
        raise Error(
            "Link faults and real time need a link, and this target has no link or timer. "
            "Choose virtual, an emulator such as emu:stm32f4, or a port."
        )
    if isinstance(target, Target | GroupTarget):
        if isinstance(target, GroupTarget) != isinstance(loop, Group):
            raise Error("A group needs a group's controller, and one loop needs a loop's.")
        return target
    if target == "fixed":
        return GroupController(loop, learn) if isinstance(loop, Group) else Controller(loop, learn)
    from trimtab.reference.control import FloatController
    from trimtab.reference.group import FloatGroup

    return FloatGroup(loop, learn) if isinstance(loop, Group) else FloatController(loop, learn)
