"""The wire protocol, free of I/O. Its numbers come from the device's own header."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

from trimtab._native import ffi, lib
from trimtab.loop import rows

VERSION: int = lib.TT_PROTOCOL
SEQUENCES: int = 1 << lib.TT_SEQUENCE_BITS
CHUNK: int = lib.TT_CHUNK_WEIGHTS
FLAG = b"\x7e"
OVERHEAD = 6  # bytes a frame: header, CRC and flag
CALL_BITS: int = lib.TT_CALL_BITS
LONGEST_FRAME = 512  # bytes on the line; anything longer is noise
_FAULT_SHIFT: int = lib.TT_FAULT_SHIFT
_SAMPLE_HEAD = 5  # bytes: the tick and the state
_RESIDUE = 0x2144DF1C  # the CRC of any message followed by its own CRC

STEP: int = lib.TT_KIND_STEP
TRACK: int = lib.TT_KIND_TRACK
CALL: int = lib.TT_KIND_CALL
DIGEST: int = lib.TT_KIND_DIGEST
OUTPUT: int = lib.TT_KIND_OUTPUT
ANSWER: int = lib.TT_KIND_ANSWER
SAMPLE: int = lib.TT_KIND_SAMPLE
DAMAGED: int = lib.TT_KIND_DAMAGED


class Call(IntEnum):
    HELLO = lib.TT_CALL_HELLO
    STATUS = lib.TT_CALL_STATUS
    BEGIN = lib.TT_CALL_BEGIN
    STOP = lib.TT_CALL_STOP
    ARM = lib.TT_CALL_ARM
    CLEAR = lib.TT_CALL_CLEAR
    SETPOINT = lib.TT_CALL_SETPOINT
    TUNING = lib.TT_CALL_TUNING
    TUNE = lib.TT_CALL_TUNE
    WATCH = lib.TT_CALL_WATCH
    MANUAL = lib.TT_CALL_MANUAL
    DRIVE = lib.TT_CALL_DRIVE
    HOLD = lib.TT_CALL_HOLD
    READ = lib.TT_CALL_READ
    LOAD = lib.TT_CALL_LOAD
    WRITE = lib.TT_CALL_WRITE
    SAVE = lib.TT_CALL_SAVE
    FACTORY = lib.TT_CALL_FACTORY
    TEACH = lib.TT_CALL_TEACH
    REBOOT = lib.TT_CALL_REBOOT
    PROFILE = lib.TT_CALL_PROFILE


def word(enum: str, value: int) -> str:
    """A value of one of the device's enums in plain words: TT_STATE_ARMED is "armed"."""
    name: str = ffi.typeof(f"enum tt_{enum}").elements.get(value, f"TT_{enum}_unknown_{value}")
    return name.split("_", 2)[2].lower().replace("_", " ")


def frame(kind: int, sequence: int, body: bytes = b"") -> bytes:
    """A message as it goes on the line. Trailing zeros are left for the receiver to supply."""
    message = bytes((kind * SEQUENCES + sequence % SEQUENCES,)) + body.rstrip(b"\0")
    message += zlib.crc32(message).to_bytes(4, "little")
    return message.replace(b"\x7d", b"\x7d\x5d").replace(FLAG, b"\x7d\x5e") + FLAG


def call_frame(sequence: int, call: Call, arguments: bytes = b"") -> bytes:
    return frame(CALL, sequence, bytes((call,)) + arguments)


def unframe(stuffed: bytes) -> bytes | None:
    """The header and body of what came between two flags, or None if it is damaged."""
    message = stuffed.replace(b"\x7d\x5e", FLAG).replace(b"\x7d\x5d", b"\x7d")
    return message[:-4] if len(message) > 4 and zlib.crc32(message) == _RESIDUE else None


def digest(output: bytes) -> bytes:
    return (zlib.crc32(output) ^ 0xFFFFFFFF).to_bytes(4, "little")


def unpack(layout: str, body: bytes) -> tuple[Any, ...]:
    """Missing bytes are zeros, and fields that a later device adds at the end are ignored."""
    return struct.unpack_from("<" + layout, body.ljust(LONGEST_FRAME, b"\0"))


@dataclass(frozen=True)
class Identity:
    """How a device describes itself."""

    protocol: int
    core_id: int  # of the C sources that it was built from
    loop_id: int
    weights_id: int
    origin_id: int  # of the words that it was built with
    image_id: int
    period_us: int
    weight_count: int  # of the net
    slots: int
    hidden: int
    inputs: int
    commands: int
    policy: bool
    wired: bool
    board: str  # in the answer of an axis, that axis's name
    watched: int = 0  # how many of the inputs are other axes' plans
    axes: int = 0  # of a group, whose first axis the fields above describe
    group_id: int = 0

    @classmethod
    def parse(cls, body: bytes) -> Self:
        *fields, name, watched, axes, group = unpack(f"B6I2H3B2?{lib.TT_NAME_SIZE}sBBI", body)
        fields.append("".join(chr(byte) for byte in name if 32 <= byte < 127))
        fields += watched, axes, group
        return cls(*fields)


def fault_name(code: int) -> str | None:
    return rows.FAULTS[code] if code < len(rows.FAULTS) else f"fault {code}"


@dataclass(frozen=True)
class Status:
    state: str  # disarmed, armed, manual, lockstep, realtime or loading
    fault: str | None
    stop: str  # why the pins were last released: never, asked, silence or bounds
    memory: str  # none, empty, saved, refused or failed
    saving: bool
    unsaved: bool
    ticks: int
    setpoint: int  # Q24
    saves: int
    overruns: int
    flags: tuple[str, ...]  # those of `rows.FLAGS` that are so
    profile: str  # one of `timetable.STATES`
    profile_tick: int
    profile_ticks: int  # 0 if the loop has no profile

    @classmethod
    def parse(cls, body: bytes) -> Self:
        state, fault, stop, memory, *rest, flags, profile, tick, ticks = unpack(
            "4B2?IiIIBBII", body
        )
        named = (
            word("activity", state),
            fault_name(fault),
            word("stop", stop),
            word("memory", memory),
        )
        ends = rows.flags(flags), word("profile_state", profile), tick, ticks
        return cls(*named, *rest, *ends)  # type: ignore[call-arg]


def statuses(body: bytes, count: int) -> list[Status]:
    """One for each axis. They differ only in their fault, setpoint and flags."""
    first, tail = Status.parse(body), unpack("32x" + "BiB" * (count - 1), body)
    others = zip(tail[::3], tail[1::3], tail[2::3], strict=True)
    return [first] + [
        replace(first, fault=fault_name(fault), setpoint=setpoint, flags=rows.flags(flags))
        for fault, setpoint, flags in others
    ]


class Sample(NamedTuple):
    """One tick of telemetry, in the core's integers."""

    tick: int
    state: str
    setpoint: int
    measurement: int
    inputs: tuple[int, ...]
    valid: bool
    output: Any  # a tt_output


class Layout:
    """The bodies whose fields depend on the loop. `inputs` leaves out those that it watches."""

    def __init__(self, inputs: int, commands: int, policy: bool) -> None:
        self._inputs, self._commands, self._policy = inputs, commands, policy
        self._input = f"{'' if policy else 'ii'}{inputs}hB"
        self._output = f"{commands}hhhBih"
        self._pack_step = struct.Struct("<" + self._input).pack
        self._pack_track = struct.Struct(f"<iihh{inputs}hB").pack
        self._pack_output = struct.Struct("<" + self._output).pack
        self.output_size = struct.calcsize("<" + self._output)
        self.signals_size = struct.calcsize("<" + self._input) + self.output_size

    def request(self, given: Any) -> tuple[int, bytes]:
        """The kind and body of the request for one `tt_input`."""
        rest = (
            *given.inputs[0 : self._inputs],
            given.flags & (lib.TT_INVALID | lib.TT_NO_SETPOINT),
        )
        if self._policy:
            return STEP, self._pack_step(*rest)
        if given.flags & lib.TT_TRAJECTORY:
            motion = given.setpoint, given.measurement, given.rate, given.accel
            return TRACK, self._pack_track(*motion, *rest)
        return STEP, self._pack_step(given.setpoint, given.measurement, *rest)

    def part(self, given: Any, track: bool) -> bytes:
        """An axis's part of a group's request, in which some axis does or does not `track`."""
        flags = given.flags & (lib.TT_INVALID | lib.TT_NO_SETPOINT | lib.TT_TRAJECTORY)
        pack, motion = (
            (self._pack_track, (given.rate, given.accel)) if track else (self._pack_step, ())
        )
        inputs = given.inputs[0 : self._inputs]
        return pack(given.setpoint, given.measurement, *motion, *inputs, flags)

    def reply(self, output: Any) -> bytes:
        """The body in which a device sends this `tt_output`, with its trailing zeros."""
        commands = output.command[0 : self._commands]
        return self._pack_output(
            *commands,
            output.share,
            output.modelled,
            output.status | output.fault << _FAULT_SHIFT,
            output.reference,
            output.authority,
        )

    def output(self, body: bytes) -> Any:
        """The inverse of `reply`."""
        *commands, share, modelled, state, reference, authority = unpack(self._output, body)
        fault, status = divmod(state, 1 << _FAULT_SHIFT)
        fields = {"command": commands, "share": share, "modelled": modelled}
        fields |= {"reference": reference, "authority": authority}
        return ffi.new("tt_output *", fields | {"status": status, "fault": fault})

    def sample(self, body: bytes) -> Sample:
        head = "IB" + self._input
        tick, state, *signals, flags = unpack(head, body)
        setpoint, measurement, *inputs = (0, 0, *signals) if self._policy else signals
        output = self.output(body[struct.calcsize("<" + head) :])
        name = word("activity", state)
        return Sample(tick, name, setpoint, measurement, tuple(inputs), not flags, output)

    def _tuning_bytes(self) -> list[int]:
        """Where each byte of a tuning on the line lies in a `tt_tuning`."""
        unused = {
            ffi.offsetof("tt_tuning", limits) + offset
            for limits in ("low", "high")
            for offset in range(2 * self._commands, 2 * lib.TT_MAX_COMMANDS)
        }
        return [at for at in range(ffi.sizeof("tt_tuning")) if at not in unused]

    def pack_tuning(self, tuning: Any) -> bytes:
        memory = bytes(ffi.buffer(tuning))
        return bytes(memory[at] for at in self._tuning_bytes())

    def unpack_tuning(self, body: bytes) -> Any:
        tuning = ffi.new("tt_tuning *")
        memory = memoryview(ffi.buffer(tuning))
        for at, byte in zip(self._tuning_bytes(), body, strict=False):
            memory[at] = byte
        return tuning


def sample_size(layouts: Sequence[Layout]) -> int:
    """Bytes on the line."""
    return OVERHEAD + _SAMPLE_HEAD + sum(layout.signals_size for layout in layouts)


def samples(layouts: Sequence[Layout], body: bytes) -> list[Sample]:
    """One for each axis, from one message."""
    head, rest, found = body[:_SAMPLE_HEAD], body[_SAMPLE_HEAD:], []
    for layout in layouts:
        found.append(layout.sample(head + rest))
        rest = rest[layout.signals_size :]
    return found
