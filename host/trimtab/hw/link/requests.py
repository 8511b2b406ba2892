"""The host's end of the link: send each request until it is answered.

The device acts on a sequence number once, so sending again is always safe.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from trimtab.errors import Error
from trimtab.hw.link import protocol
from trimtab.hw.link.ports import LinkError, Port, SerialPort
from trimtab.hw.link.protocol import FLAG, SEQUENCES, Call, Identity

__all__ = ["Link", "LinkError", "Refused", "open_link"]

PATIENCE = 5.0  # seconds without an answer before the board counts as lost
BUSY_PATIENCE = 30.0  # seconds that the store may be at work: a factory reset of EEPROM is slowest
SHORTEST_WAIT, FIRST_WAIT, LONGEST_WAIT = 0.002, 0.1, 0.5
QUICK_RETRIES = 3  # for one request, on signs of damage; more would feed on a noisy line
SAMPLES_KEPT = 100_000

_REFUSALS = {
    "busy": "its memory is still being written. Try again.",
    "wrong state": "it cannot do that in its present state. See `trimtab device status`.",
    "bad value": "a value is out of range. Check it against the loop file.",
    "unsupported": "its firmware lacks that. Check [board] in the loop file, and flash it again.",
    "faulted": "it has a fault. Find the cause, then run `trimtab device clear`.",
    "other loop": "the weights were learned for another loop. Use that loop, or learn new ones.",
    "full": "making room in flash would stall the loop. Disarm it, then save.",
}


class Refused(Error):
    """The board understood a request and turned it down."""

    def __init__(self, name: str, what: str, status: str) -> None:
        super().__init__(f"{name} refused to {what}: {_REFUSALS.get(status, status)}")
        self.status = status


@dataclass
class Counts:
    requests: int = 0
    retries: int = 0
    damaged: int = 0  # frames that either end found damaged
    bytes_sent: int = 0
    bytes_received: int = 0


class Link:
    """Owns `port`, and closes it if the greeting fails. `oldest` is a protocol's version."""

    def __init__(self, port: Port, patience: float = PATIENCE, oldest: int | None = None) -> None:
        self.port = port
        self.opened_at = port.clock()
        self._oldest = oldest or protocol.VERSION
        self.patience = patience
        self.counts = Counts()
        self.round_trip = 0.0  # seconds, smoothed
        self.samples: deque[bytes] = deque(maxlen=SAMPLES_KEPT)
        self.before_waiting: Callable[[], None] | None = None  # may raise, to break off long work
        self._spread = 0.0
        self._wait = FIRST_WAIT
        self._sequence = 0
        self._partial = b""
        self._greeted = False
        try:
            self.identity = self.greet()
        except BaseException:
            port.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.port.close()

    def greet(self) -> Identity:
        """Start afresh. This ends any test, upload or lease that an earlier host left."""
        self._greeted = False
        identity = Identity.parse(self.call(Call.HELLO))
        if not self._oldest <= identity.protocol <= protocol.VERSION:
            raise LinkError(
                f"The firmware on {self.port.name} speaks protocol {identity.protocol}, and this "
                f"trimtab speaks {protocol.VERSION}. Flash it again with `trimtab flash`."
            )
        self._greeted = True
        self._wait = min(self._wait, FIRST_WAIT)
        self.samples.clear()
        return identity

    def call(self, call: Call, arguments: bytes = b"", axis: int | None = None) -> bytes:
        """The answer's body. A board whose store is at work is asked until it has finished."""
        addressed = call if axis is None else call | (axis + 1) << protocol.CALL_BITS
        give_up = self.port.clock() + BUSY_PATIENCE
        while True:
            reply = self._exchange(protocol.CALL, bytes((addressed,)) + arguments)
            status = self._status(reply)
            if status == "ok":
                return reply[3:]
            if status != "busy" or self.port.clock() > give_up:
                raise Refused(self.port.name, call.name.lower(), status)
            self.listen(0.02)

    def step(
        self, kind: int, body: bytes, expected: bytes, allowance: float = 0.0
    ) -> tuple[bytes, bytes]:
        """One tick's output, and what follows it in real time.

        The device sends only a checksum, and is asked again if that is not of `expected`.
        `allowance` is how long it may wait for its timer.
        """
        reply = self._exchange(kind, body, allowance)
        for _ in range(SEQUENCES):
            if reply[0] // SEQUENCES != protocol.DIGEST:
                break
            if reply[1:5].ljust(4, b"\0") == protocol.digest(expected):
                return expected, reply[5:]
            self._sequence -= 1
            reply = self._exchange(kind, body, allowance)
        if reply[0] // SEQUENCES != protocol.OUTPUT:
            self._status(reply)
            raise LinkError(
                f"The test on {self.port.name} was ended by another program. Close that program."
            )
        size = len(expected)
        return reply[1 : 1 + size].ljust(size, b"\0"), reply[1 + size :]

    def listen(self, seconds: float) -> None:
        """Gather samples for a while."""
        if self.before_waiting:
            self.before_waiting()
        end = self.port.clock() + seconds
        while (left := end - self.port.clock()) > 0:
            self._receive(left)

    def _status(self, reply: bytes) -> str:
        status = protocol.word("status", protocol.unpack("3B", reply)[2])
        if status == "stranger":
            raise LinkError(
                f"The board on {self.port.name} was reset, and lost its state. Check its power "
                "supply and its reset line, then start again."
            )
        return status

    def _receive(self, timeout: float) -> tuple[bytes | None, bool]:
        """One read: the reply to the request in hand if it came, and whether there was damage."""
        data = self.port.read(timeout)
        self.counts.bytes_received += len(data)
        *frames, partial = (self._partial + data).split(FLAG)
        self._partial = partial[-protocol.LONGEST_FRAME :]
        reply, damage = None, False
        for stuffed in filter(None, frames):
            message = protocol.unframe(stuffed) or bytes((protocol.DAMAGED * SEQUENCES,))
            kind, sequence = divmod(message[0], SEQUENCES)
            if kind == protocol.DAMAGED:
                self.counts.damaged += 1
                damage = True
            elif kind == protocol.SAMPLE:
                self.samples.append(message[1:])
            elif kind >= protocol.DIGEST and sequence == self._sequence and self._fits(message):
                reply = message
        return reply, damage

    def _fits(self, reply: bytes) -> bool:
        """Until the greeting is answered, a reply to an earlier host may still be on its way."""
        if self._greeted:
            return True
        header, call, status = protocol.unpack("3B", reply)
        return bool(header // SEQUENCES == protocol.ANSWER and call == Call.HELLO and not status)

    def _exchange(self, kind: int, body: bytes, allowance: float = 0.0) -> bytes:
        port, counts = self.port, self.counts
        self._sequence = (self._sequence + 1) % SEQUENCES
        request = protocol.frame(kind, self._sequence, body)
        counts.requests += 1
        start = now = port.clock()
        sent = 0
        while sent < 3 or now - start < self.patience + allowance:
            # A flag in front ends whatever the device has gathered from a damaged frame.
            data = FLAG + request if sent or kind == protocol.CALL else request
            port.write(data)
            counts.bytes_sent += len(data)
            counts.retries += sent > 0
            sent += 1
            deadline = now + self._wait + allowance
            while now < deadline:
                reply, damage = self._receive(deadline - now)
                now = port.clock()
                if reply is not None:
                    if sent == 1 and not allowance:  # else it is not known which one was answered
                        self._measure(now - start)
                    return reply
                if damage and sent <= QUICK_RETRIES:
                    break
            else:
                self._back_off(allowance)
        raise self._silence()

    def _measure(self, seconds: float) -> None:
        """TCP's estimate (RFC 6298) of how long an answer can take."""
        error = seconds - self.round_trip
        if self.round_trip:
            self._spread += (abs(error) - self._spread) / 4
            self.round_trip += error / 8
        else:
            self.round_trip, self._spread = seconds, seconds / 2
        wait = self.round_trip + max(4 * self._spread, self.round_trip / 2)
        self._wait = min(max(wait, SHORTEST_WAIT), LONGEST_WAIT)

    def _back_off(self, allowance: float) -> None:
        # A wait for the timer is never measured, so nothing would bring a longer wait back down.
        if self._greeted and not allowance:
            self._wait = min(2 * self._wait, LONGEST_WAIT)

    def _silence(self) -> LinkError:
        name = self.port.name
        if self._greeted:
            return LinkError(
                f"The board on {name} stopped answering. Check the cable and the board's power."
            )
        if self.counts.bytes_received:
            return LinkError(
                f"What answers on {name} is not trimtab firmware at 115,200 baud. "
                "Check the port, or put an image on the board with `trimtab flash`."
            )
        return LinkError(
            f"Nothing answers on {name}. Check the port and the cable, or put an image on the "
            "board with `trimtab flash`."
        )


def open_link(name: str, patience: float = PATIENCE) -> Link:
    """Greet the device on a port or a pyserial URL. A loop that runs by itself runs on."""
    return Link(SerialPort(name), patience)
