"""An image's first words, the text after them that says what they mean, and their keys.

A board gives that text to a host, which so needs no loop file to pull or push what was learned.

The row has the net's weights in the order of a weights file. Beside a PID the model follows: a Q24
word for each term of tt_model.h, the plan's ease, and 1 if the model is trusted. Then come MARK and
a JSON list that ends with a zero byte:

    0, 1   the period and the move time, in seconds
    2      the model's unit of time, as a power of two of ticks
    3      bits: 1 a sensor, 2 reverse action, 4 a slow mass, 8 powers of the level, 16 products
           with the inputs, and above those the cross terms' partners
    4, 5   checksums of the loop's [model] and of its weights file, or 0
    6 on   the sensor, each command and each input, as [low, high, unit, name, is a phase],
           without any empty items at the end
"""

import json
import struct
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from trimtab.core import settings, store_format_1
from trimtab.core.numbers import Fields
from trimtab.errors import Error
from trimtab.loop import Loop, learning, scaling
from trimtab.loop.cross import Cross
from trimtab.loop.weights import Meaning, Span, load_loop

MARK = int.from_bytes(b"MEAN", "little")  # too large to be one of a model's words


class Described(NamedTuple):
    frame: learning.Frame
    weights_file: int  # its `file_id`
    words: list[int]  # that said so


def key(words: Sequence[int]) -> int:
    return zlib.crc32(struct.pack(f"<{len(words)}I", *(word % 2**32 for word in words)))


def of(loop: Loop, weights: Sequence[ArrayLike] | None = None) -> tuple[list[int], Fields]:
    """The `weights` and the `origin` of `tt_config`."""
    first = learning.first_words(loop)
    if weights is not None:
        first = first._replace(net=scaling.words(loop, weights))
    words = [*first.row, *describe(learning.frame(loop), file_id(loop))]
    given = first.net if weights is not None or loop.net.weights else None
    settings_id = zlib.crc32(json.dumps(settings.tuning(loop)).encode())
    fields = {"key": key(words), "settings_id": settings_id, "words": len(words)}
    return words, fields | store_format_1.keys(loop, given)


def describe(frame: learning.Frame, weights_file: int = 0) -> list[int]:
    """The words that `read` takes."""
    text = _text(frame, weights_file).encode()
    count = len(text) // 4 + 1  # at least one zero ends it
    return [MARK, *struct.unpack(f"<{count}i", text.ljust(4 * count, b"\0"))]


def file_id(loop: Loop) -> int:
    """A checksum of the weights file that the loop names; 0 for none."""
    if loop.net.weights is None:
        return 0
    return zlib.crc32(load_loop(loop.beside(loop.net.weights)).model_dump_json().encode())


def _text(frame: learning.Frame, weights_file: int) -> str:
    """JSON that is as short as it can be, since it takes flash."""
    meaning = frame.meaning

    def span(one: Span) -> list[object]:
        parts = [*(int(end) if end == int(end) else end for end in one.range), one.unit]
        parts += [one.name, int(one.phase)]
        while len(parts) > 2 and not parts[-1]:
            parts.pop()
        return list(parts)

    bits = meaning.sensor, meaning.reverse, frame.slow, frame.bent, frame.products
    tail = [] if meaning.is_plain else [{"bias": meaning.bias, "amplitude": meaning.amplitude}]
    flags = sum(bool(bit) << at for at, bit in enumerate(bits))
    flags |= frame.cross.partners << 5 | frame.cross.first << 7
    spans = [*([meaning.sensor] if meaning.sensor else []), *meaning.commands, *meaning.inputs]
    head = [meaning.period, meaning.move_time, frame.unit, flags, frame.origin, weights_file]
    return json.dumps([*head, *map(span, spans), *tail], separators=(",", ":"), ensure_ascii=False)


def read(words: list[int], hidden: int) -> Described | None:
    """From the words after the net's, or None if more must follow."""
    after = words[words.index(MARK) + 1 :] if MARK in words else []
    text, end, _ = struct.pack(f"<{len(after)}i", *after).partition(b"\0")
    if not end:
        return None
    try:
        period, move_time, unit, flags, origin, weights_file, *listed = json.loads(text)
        assisted, reverse, slow, bent, products = (bool(flags >> at & 1) for at in range(5))
        form = listed.pop() if isinstance(listed[-1], dict) else {}
        spans = [_span(*parts) for parts in listed]
        meaning = Meaning(
            period=period,
            move_time=move_time,
            hidden=hidden,
            reverse=reverse,
            sensor=spans.pop(0) if assisted else None,
            commands=tuple(one for one in spans if not one.name),
            inputs=tuple(one for one in spans if one.name),
            **form,
        )
    except (ValueError, TypeError, IndexError):
        raise Error("The board's image is damaged. Flash it again with `trimtab flash`.") from None
    cross = Cross(flags >> 5 & 3, flags >> 7)
    kind = learning.ModelFrame if assisted else learning.Frame
    frame = kind(meaning, unit, slow, bent, products, origin, cross)
    return Described(frame, weights_file, [MARK, *after[: len(text) // 4 + 1]])


def _span(low: float, high: float, unit: str = "", name: str = "", phase: Any = False) -> Span:
    return Span(range=(low, high), unit=unit, name=name, phase=phase)
