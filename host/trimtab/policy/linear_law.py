"""A linear state feedback as a target, so that it meets the same rig as a policy does."""

from typing import Any

import numba
import numpy as np
from numba import types

from trimtab.core.target import Compiled
from trimtab.errors import Error
from trimtab.loop import PolicyLoop, rows
from trimtab.loop.rows import Row
from trimtab.policy.cost import Cost

_LAW = np.dtype(
    [
        *(("states", "i8"), ("commands", "i8"), ("followed", "i8")),
        *(("goal", "f8", 16), ("turn", "f8", 16)),
        *(("low", "f8", 4), ("high", "f8", 4), ("gains", "f8", (4, 17))),
    ]
)


@numba.cfunc(types.void(types.voidptr, types.voidptr, types.voidptr), cache=True)  # type: ignore[untyped-decorator]
def _tick(context: Any, given: Any, result: Any) -> None:
    law = numba.carray(context, 1, _LAW)[0]
    states = numba.carray(given, rows.INPUTS + law.states, types.float64)[rows.INPUTS :]
    out = numba.carray(result, rows.COMMANDS + law.commands, types.float64)
    out[: rows.COMMANDS] = 0.0
    for k in range(law.commands):
        command = law.gains[k, law.states]
        for i in range(law.states):
            deviation = states[i] - (states[law.states - 1] if i == law.followed else law.goal[i])
            if law.turn[i]:
                deviation -= law.turn[i] * np.rint(deviation / law.turn[i])
            command += law.gains[k, i] * deviation
        if np.isfinite(command):  # through a lost reading, the last command holds
            out[rows.COMMANDS + k] = min(max(command, law.low[k]), law.high[k])


class LinearLaw(Compiled):
    """commands = gains · (states − goal) + offset, within the limits, in floating point.

    `gains` is the live array: a row a command, with the offset last.
    """

    name = "LinearLaw"

    def __init__(self, loop: PolicyLoop, gains: Any) -> None:
        cost, states, commands = Cost.of(loop), len(loop.measured), len(loop.commands)
        if [len(row) for row in gains] != [states + 1] * commands:
            raise Error("policy.linear does not fit the states. Delete it, or train again.")
        super().__init__(loop, _tick.address, np.zeros(1, _LAW))
        law = self._memory[0]
        law["states"], law["commands"] = states, commands
        law["followed"] = -1 if cost.followed is None else cost.followed
        law["goal"][:states], law["turn"][:states] = cost.goal, cost.turn
        bounds = np.transpose([command.bounds for command in loop.commands])
        law["low"][:commands], law["high"][:commands] = bounds
        self.gains: Row = law["gains"][:commands, : states + 1]
        self.gains[:] = gains
