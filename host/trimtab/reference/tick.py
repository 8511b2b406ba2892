"""The control tick in float64, written from the equations in docs/method.md.

It checks the core's arithmetic. Of the supervisor, which only compares thresholds, it has the
handling of invalid readings.
"""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numba import carray, cfunc, types

from trimtab.loop import rows
from trimtab.loop.rows import COMMANDS, INPUTS, Row
from trimtab.reference.stages import (
    FROZEN,
    assist,
    clamp,
    compiled,
    coupling,
    floats,
    gradient,
    guard,
    integers,
    learn,
    model,
    network,
    pace,
    pid,
    plan,
    profile,
    refine,
    relay,
    replay,
    sense,
    setpoint,
    vectors,
    within,
    wrap,
)

OUT_OF_RANGE = rows.FAULTS.index("sensor out of range")
NO_SETPOINT = rows.FAULTS.index("setpoint not a number")
PLANNING, SETPOINT_HELD, INPUT_MISSING = 1, 2, 8  # the bits of a result's status
# The stages that have settings of their own in a loop with a setpoint.
ASSISTING = (
    *(sense, setpoint, model, plan, pace, refine, coupling),
    *(replay, guard, learn, assist, relay, profile),
)
STATE = np.dtype(
    [
        *floats("out_centre out_half low high safe last", 4),
        *vectors("given"),
        *floats("amplitude"),
        *integers("policy supervised mode started fault"),
        *(field for stage in (*ASSISTING, network, pid, gradient) for field in stage.FIELDS),
    ],
    align=True,
)


@compiled
def tick(s: Any, row: Row, result: Row) -> None:
    last = s.reading
    for i in range(INPUTS + s.inputs):
        s.given[i] = row[i]
    given = s.given
    if profile.IDLE < s.profile_state < profile.DONE and not s.fault:
        given[rows.SETPOINT], given[rows.RATE] = s.profile_level, profile.rate(s)
        given[rows.TRACK], given[rows.ACCEL] = 1.0, 0.0
        profile.advance(s)
    ended = s.profile_state >= profile.DONE
    verdict = sense.TRIP if s.fault or ended else sense.verdict(s, given)
    if s.wraps and s.started:
        wrap.follow(s, last)
    if not s.policy:
        learn.begin(s)
    if verdict == sense.USE:
        sense.gather(s, given)
        if s.policy:
            network.forward(s, s.now, s.h_now)
            for k in range(s.commands):
                s.last[k] = clamp(s.amplitude * s.outputs[k], s.low[k], s.high[k])
        else:
            assist.step(s, given)
        s.started = 1
    if verdict >= sense.GO_SAFE or (s.policy and s.mode < FROZEN):
        for k in range(s.commands):
            s.last[k] = s.safe[k]
    if ended:
        s.share, s.modelled, s.planning = 0.0, 0.0, 0
    elif verdict == sense.TRIP and s.supervised:
        blame = NO_SETPOINT if sense.lacks_setpoint(s, given) else OUT_OF_RANGE
        s.fault, s.share, s.modelled, s.planning = s.fault or blame, 0.0, 0.0, 0
    elif s.started and not s.policy:
        assist.follow(s)
    for k in range(s.commands):
        result[COMMANDS + k] = s.out_centre[k] + s.out_half[k] * s.last[k]
    if s.relay_cycle:
        urgent = (ended or s.fault != 0 or s.invalid != 0) and s.last[0] == s.safe[0]
        result[COMMANDS] = s.out_centre[0] + s.out_half[0] * relay.step(s, s.last[0], urgent)
    followed = sense.angle(s.followed) if s.wraps else s.followed
    result[rows.REFERENCE] = s.centre + s.half * followed
    result[rows.SHARE] = s.out_half[0] * s.share
    result[rows.AUTHORITY] = s.authority
    result[rows.FAULT] = s.fault
    result[rows.MODELLED] = s.out_half[0] * within(s.modelled, 1.0)
    result[rows.STATUS] = (
        PLANNING * s.planning + SETPOINT_HELD * s.setpoint_held + INPUT_MISSING * s.missing
    )


def _native(stages_id: int) -> Any:
    """Numba's cache watches only this file and the closure, so that holds the stages' checksum."""

    def tick_by_address(context: Any, given: Any, result: Any) -> None:
        _ = stages_id
        s = carray(context, 1, STATE)[0]
        tick(s, carray(given, INPUTS + s.inputs), carray(result, COMMANDS + s.commands))

    doubles = types.CPointer(types.float64)
    return cfunc(types.void(types.voidptr, doubles, doubles), cache=True)(tick_by_address)


_STAGES = sorted(Path(__file__).with_name("stages").glob("*.py"))
native_tick = _native(zlib.crc32(b"".join(path.read_bytes() for path in _STAGES)))
