"""One tick's signals as rows of float64 in engineering units: what every target takes and gives."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from trimtab.loop import Group, Loop, LoopFile

Row = NDArray[np.float64]

# Going in. TRACK is 1 where SETPOINT, RATE and ACCEL are the caller's own trajectory, and 0 where
# SETPOINT is bare. The measured extras, or a policy's states, start at INPUTS.
GIVEN = ("setpoint", "measurement", "track", "rate", "accel")
SETPOINT, MEASUREMENT, TRACK, RATE, ACCEL, INPUTS = range(len(GIVEN) + 1)

# Coming out, in the order of tt_result in tt_units.h. A name added at the end is a column of every
# trace, record and table. FAULT is an index into FAULTS, and the commands start at COMMANDS.
RESULT = ("reference", "share", "authority", "fault", "modelled", "status")
REFERENCE, SHARE, AUTHORITY, FAULT, MODELLED, STATUS, COMMANDS = range(len(RESULT) + 1)

FAULTS = (
    None,
    "diverged",
    "sensor out of range",
    "sensor frozen",
    "no response",
    "unstable",
    "setpoint not a number",
    "another axis failed",
)

# STATUS has a bit for each of these, in the order of tt_state_flag in tt_fault.h.
FLAGS = ("planning", "setpoint held", "cut back", "input missing")
NOTES = {  # for those that a user should hear of
    "setpoint held": "The setpoint was beyond sensor.range, and was held at its end. "
    "Widen the range to go further.",
    "cut back": "The supervisor cut the command back, since the reading did not answer it. "
    "Check the sensor and the load.",
    "input missing": "A measured input was not a number, so its last value was used.",
}
NOTED = sum(1 << FLAGS.index(name) for name in NOTES)


def flags(status: int) -> tuple[str, ...]:
    return tuple(name for bit, name in enumerate(FLAGS) if status >> bit & 1)


def first_fault(faults: Mapping[str, str]) -> str | None:
    """Of the faults of a group's axes, the gravest that is an axis's own, with its name."""
    own = [name for name in faults if faults[name] != FAULTS[-1]] or list(faults)
    name = max(own, key=lambda one: FAULTS.index(faults[one]), default=None)
    return None if name is None else f"{name}: {faults[name]}".removeprefix(": ")


def units(loop: Loop) -> dict[str, str]:
    """Those of GIVEN and RESULT that this kind of loop has, each with any unit."""
    if not loop.sensor:
        return {"fault": ""}
    levels = dict.fromkeys(("setpoint", "measurement", "reference"), loop.sensor.unit)
    parts = dict.fromkeys(("share", "modelled"), loop.actuator.unit)
    return dict.fromkeys(GIVEN + RESULT, "") | levels | parts


def blank(loop: LoopFile, *size: int) -> tuple[Row, Row]:
    """Zeros going in and coming out: one row of each, or so many.

    A group's row has a part for each axis, and all its parts are as wide as the widest.
    """
    loops = [axis.loop for axis in loop.axes] if isinstance(loop, Group) else [loop]
    given = INPUTS + max(len(one.measured) for one in loops)
    result = COMMANDS + len(loops[0].commands)
    return np.zeros((*size, len(loops) * given)), np.zeros((*size, len(loops) * result))


def parts(group: Group, table: Row) -> Row:
    """A view of a group's rows, in which the last index but one is the axis."""
    return table.reshape(*table.shape[:-1], len(group.axes), table.shape[-1] // len(group.axes))


def of_axis(group: Group, index: int, given: Row, result: Row) -> tuple[Row, Row]:
    """One axis's part of a group's tables. An inner axis's setpoint is its outer's command."""
    result = parts(group, result)
    own = parts(group, given)[:, index, : INPUTS + len(group.axes[index].loop.inputs)].copy()
    if (outer := group.outer(index)) is not None:
        own[:, SETPOINT] = result[:, outer, COMMANDS]
    return own, result[:, index]


def wiring(loop: LoopFile) -> tuple[list[int], list[int]]:
    """The columns of `loop.signals` going in, and those of `loop.commands` coming out."""
    given, result = (np.arange(len(row), dtype=float) for row in blank(loop))
    if not isinstance(loop, Group):
        read = [MEASUREMENT, *range(INPUTS, len(given))][-len(loop.signals) :]
        return read, list(range(COMMANDS, len(result)))
    given, result = parts(loop, given), parts(loop, result)
    extras = (
        given[index, INPUTS : INPUTS + len(axis.loop.inputs)]
        for index, axis in enumerate(loop.axes)
    )
    read = [*map(int, np.concatenate([given[:, MEASUREMENT], *extras]))]
    return read, [*map(int, result[loop.driving, COMMANDS])]
