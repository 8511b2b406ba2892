"""The bytes of an export's `save` and `load`, to and from a weights file.

They are little-endian: HEAD, a row of 32-bit words, and the CRC-32 of all that. The row is what was
learned, and then the words of `origin.describe`.
"""

import struct
import zlib

from trimtab.core import origin
from trimtab.errors import Error
from trimtab.loop import Loop, learning
from trimtab.loop.weights import LoopWeights

MAGIC = b"TTL1"  # the last character is the format's version
HEAD = struct.Struct("<4sIHHI")  # MAGIC, id, words in the row, those that are learned, hidden units
CRC = struct.Struct("<I")


def constants(loop: Loop) -> dict[str, int]:
    """For the export. The id of its own bytes covers its first weights, so new ones win."""
    words, keys = origin.of(loop)
    return {
        "magic": int.from_bytes(MAGIC, "little"),
        "size": HEAD.size + 4 * len(words) + CRC.size,
        "id": keys["key"],
        "hosts_id": _hosts_id(learning.frame(loop)),
    }


def _hosts_id(frame: learning.Frame) -> int:
    return origin.key([frame.meaning.hidden, *origin.describe(frame)])


def pack(loop: Loop, weights: LoopWeights, source: str = "The weights") -> bytes:
    """Bytes for any export of `loop`, whatever weights that started from."""
    frame = learning.frame(loop)
    learned = frame.take(weights, learning.first_model(loop), source).row
    row = [*learned, *origin.describe(frame)]
    content = HEAD.pack(MAGIC, _hosts_id(frame), len(row), len(learned), frame.meaning.hidden)
    content += struct.pack(f"<{len(row)}i", *row)
    return content + CRC.pack(zlib.crc32(content))


def holds(content: bytes) -> bool:
    """Whether these are saved bytes, of any version."""
    return content.startswith(MAGIC[:3])


def unpack(content: bytes, source: str = "The bytes") -> LoopWeights:
    """Whatever follows them, such as the rest of a page of flash, is ignored."""
    damaged = Error(f"{source} is damaged or cut short. Copy every byte that `save` gave.")
    if not holds(content) or len(content) < HEAD.size:
        raise damaged
    magic, _, count, learned, hidden = HEAD.unpack_from(content)
    if magic != MAGIC:
        raise Error(f"{source} is in a format that this trimtab does not know. Upgrade it.")
    end = HEAD.size + 4 * count
    if content[end : end + CRC.size] != CRC.pack(zlib.crc32(content[:end])):
        raise damaged
    row = [*struct.unpack_from(f"<{count}i", content, HEAD.size)]
    try:
        described = origin.read(row[learned:], hidden)
        if described:
            frame, weights = described.frame, described.frame.meaning.weight_count
            if weights + frame.model_count == learned:
                return frame.stored(learning.Words(row[:weights], row[weights:learned]))
    except (Error, ValueError, TypeError, ArithmeticError):
        pass
    raise damaged
