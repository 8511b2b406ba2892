"""The two checksums under which a board's store of format 1 holds a loop's state.

They cover the first weights and every setting as that format had them, so these are spelt here as
they were then. Nothing else uses them.
"""

import json
import math
import random
import struct
import zlib

from trimtab.core import settings
from trimtab.core.numbers import Fields, fraction, gain
from trimtab.loop import Loop, scaling


def keys(loop: Loop, first: list[int] | None) -> Fields:
    """None for a loop file that is newer. `first` are the net's words, if they are not fresh."""
    if loop.sensor and (loop.model or "move_time" not in loop.model_fields_set):
        return {}
    first = first or _fresh(loop)
    key = zlib.crc32(struct.pack(f"<I{len(first)}i", scaling.weights_id(loop), *first))
    setpoint = 0
    if loop.board.wired and loop.board.setpoint is not None:
        setpoint = round(scaling.level_scale(loop).scaled(loop.board.setpoint) * 2**28)
    return {"format_1_key": key, "format_1_id": (_loop_id(loop) + setpoint) % 2**32}


def _fresh(loop: Loop) -> list[int]:
    first, second = scaling.fresh_layers(loop)
    draw = random.Random(loop.net.seed)
    first.flat[:] = [math.floor(draw.uniform(-1, 1) * 4096) / 4096 for _ in range(first.size)]
    return scaling.packed(loop, (first, second))


def _loop_id(loop: Loop) -> int:
    now = settings.config(loop)
    move, response = 400.0, 4.0
    if loop.sensor:
        move = loop.move_time / loop.period
        response = min(max(0.5 / scaling.crossover(loop), 1.0), move / 4)
    wait = (loop.supervisor.timeout or 0) / loop.period
    timeout = min(
        max(round(wait or max(move / 2, 16 * response, 4 * loop.delay_ticks)), 8), 1 << 28
    )
    turns = 3 if move >= 128 or loop.period < 0.004 else 1
    audit, lag = round(8 * move / turns), max(min(response, move / 16), 1.0)
    fields: Fields = {
        "weights_id": now["weights_id"],
        "pause": math.ceil(move / 4),
        "timeout": timeout,
        "audit": audit,
        "audit_shift": max(audit.bit_length() - 15, 0),
        "per_judgement": fraction(turns / move),
        "per_fade": fraction(4 / move),
        "spread": int(turns > 1),
        "per_response": fraction(2 / lag),
        "per_glance": fraction(8 / timeout),
        "tuning": {key.replace("residue_mask", "grain"): v for key, v in now["tuning"].items()},
        "safe": now["safe"],
        "patience": min(max(round(4 * response), 8), 60000),
        "phases": now["phases"],
        "policy": now["policy"],
        "supervised": int(loop.supervisor.enabled),
        "inputs": now["inputs"],
        "commands": now["commands"],
        "features": now["network"]["features"],
        "hidden": now["network"]["hidden"],
    }
    if loop.sensor:
        quickest, cycle = move / 4, scaling.cycle(loop)
        first = min(max(16 * response, 2 * quickest), 8 * quickest)
        brief = min(max(12 * response, quickest / 64), 8 * quickest)
        fields["shaper"] = {
            "step": min(round(2**32 / quickest), 2**31 - 1),
            "pace": round(4096 * first / quickest),
            "brief": math.ceil(4096 * brief / quickest),
        }
        mean = gain(1 / (cycle.store_at - cycle.sum_from + 1))
        fields["replay"] = vars(cycle) | {"mean": mean, "slots": loop.slots}
        if loop.sensor.limits:  # no file of that time had them
            fields["limits"] = loop.sensor.limits
    else:
        fields["teaching"] = now["network"]["teaching"]
    return zlib.crc32(json.dumps([fields, loop.net.seed]).encode())
