"""Whether a board runs a given loop file, and with what sizes where the file leaves them open."""

from typing import TYPE_CHECKING

from trimtab.core import group_header, settings
from trimtab.errors import Error
from trimtab.hw import boards
from trimtab.hw.link.protocol import Identity
from trimtab.loop import Group, Loop, LoopFile, gainless, scaling

if TYPE_CHECKING:
    from trimtab.hw.device import Device

_CURE = "Flash this loop with `trimtab flash`, or give the loop file that it was built from."


def as_built(device: "Device", loop: LoopFile) -> LoopFile:
    """A loop or a group as the board runs it, provided that it does."""
    identity, count = device.identity, len(loop.axes) if isinstance(loop, Group) else 1
    board = f"The {identity.board} on {device.name}"
    if count != len(device.axes):
        held = f"the axes {', '.join(device.labels)}" if identity.axes else "one loop"
        given = f"lists {count}" if count > 1 else "is one loop"
        raise Error(f"{board} was built for {held}, and this file {given}. {_CURE}")
    if not isinstance(loop, Group):
        return loop_as_built(identity, loop, device.name)
    # An export may have been sized for any board, or for none.
    whole = gainless.all_runnable(loop)
    sized = {name: boards.find(name).adapt_axes(whole) for name in boards.names()}
    theirs = identity.group_id, [axis.identity.loop_id for axis in device.axes]
    for one in sized.values():
        if theirs == (
            group_header.group_id(one),
            [settings.config(x)["loop_id"] for x in one.loops],
        ):
            return one
    loop = sized.get(identity.board, whole)
    if group_header.group_id(loop) != identity.group_id:
        raise Error(f"{board} has axes that are joined in another way than this file's. {_CURE}")
    axes = iter(device.axes)
    return loop.running(
        loop.for_each(lambda one: loop_as_built(next(axes).identity, one, device.name), loop.loops)
    )


def loop_as_built(identity: Identity, loop: Loop, name: str) -> Loop:
    """`loop` with the sizes that it leaves to the board, provided that the board runs that loop."""
    loop = gainless.runnable(loop)
    sizes = {"hidden": identity.hidden, "replay": identity.slots}
    unset = {key: size for key, size in sizes.items() if size and getattr(loop.net, key) is None}
    loop = loop.replace(net=unset) if unset else loop
    lean = [loop.replace(net={"lean": True})] if loop.net.lean is None else []
    if "model" in loop.modes and "mode" not in loop.net.model_fields_set:
        lean.append((loop, *lean)[-1].replace(net={"mode": "model"}))
    for built in (loop, *lean):
        if identity.loop_id == settings.config(built)["loop_id"]:
            return built
    features = {
        "policy mode": (identity.policy, loop.is_policy),
        "inputs": (identity.inputs, len(loop.measured)),
        "commands": (identity.commands, len(loop.commands)),
        "net.hidden": (identity.hidden, scaling.shape(loop)[1]),
        "net.replay": (identity.slots, loop.slots),
    }
    differences = [
        f"{key} is {theirs} there and {ours} here"
        for key, (theirs, ours) in features.items()
        if theirs != ours
    ]
    if identity.weights_id == scaling.weights_id(loop):
        otherwise = "its gains, limits or other settings differ"
    else:
        otherwise = "its ranges, period or move_time differ"
    raise Error(
        f"The {identity.board} on {name} was built for another loop: "
        f"{', '.join(differences) or otherwise}. {_CURE}"
    )
