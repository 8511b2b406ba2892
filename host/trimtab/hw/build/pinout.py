"""What a board lends to its drivers: pins, the converter, the encoder's counter and a timer."""

from collections.abc import Collection, Sequence

from trimtab.errors import Error
from trimtab.hw.boards import Board, Pins
from trimtab.hw.build import timing

SLOW = 0.02  # seconds; a loop with this period or more has time to read each analog pin often


class Pinout:
    """Each `key` is a place under [board], for messages."""

    def __init__(self, board: Board, pins: Pins, period: float, analog: int) -> None:
        """`analog` is how many analog pins will be claimed."""
        self.board, self.pins, self.period = board, pins, period
        # Conversions of each pin in a tick: as many as 16 bits and an eighth of the period hold.
        most = min(65536 / pins.analog.counts, period / 8 / pins.analog.next / max(analog, 1))
        self.samples = 1 << max(int(most).bit_length() - 1, 0) if period >= SLOW else 1
        self.analog: list[str] = []  # the pins that are converted each tick, in order
        self.encoder: list[str] = []  # in the board's order, whichever the loop file's was
        self._users: dict[str, tuple[str, str]] = {}

    def claim(self, key: str, pin: str, choices: Collection[str], shared_as: str = "") -> None:
        """Those that give the same `shared_as` may share a pin."""
        if pin not in choices:
            name = self.board.name
            raise Error(f"board.{key} is {pin!r}. On {name} choose {', '.join(choices)}.")
        other, use = self._users.setdefault(pin, (key, shared_as))
        if other != key and not (use and use == shared_as):
            raise Error(f"board.{key} and board.{other} both use {pin}. Move one of them.")

    def convert(self, key: str, pin: str) -> int:
        """Claim an analog pin, and give its place in `hal_readings.analog`."""
        self.claim(key, pin, self.pins.analog.channels)
        seconds = self.pins.analog.first + self.pins.analog.next * len(self.analog)
        if seconds >= self.period:
            raise Error(
                f"With board.{key}, {self.board.name} takes {seconds * 1e3:.3g} ms to read its "
                f"analog pins, and the period is {self.period * 1e3:g} ms. Lengthen the period."
            )
        self.analog.append(pin)
        return len(self.analog) - 1

    def count(self, key: str, pair: Sequence[str]) -> None:
        """Claim the encoder's pins, or share them."""
        choices = [self.encoder] if self.encoder else self.pins.encoders
        if sorted(pair) not in choices:
            raise Error(
                f"board.{key} is {list(pair)}. {self.board.name} counts one encoder, "
                f"on {' or '.join(map(str, choices))}."
            )
        if not self.encoder:
            self.encoder = sorted(pair)
            for pin in self.encoder:
                self.claim(key, pin, pair)

    def pwm_timer(self, frequency: float) -> timing.Division | None:
        return timing.divide(self.pins.pwm, self.board.clock / frequency)

    def macros(self) -> dict[str, object]:
        """What the board's hal.c sets up and reads."""
        pins = self.pins
        return {
            "ANALOG_FULL": pins.analog.counts,
            "ANALOG_SAMPLES": self.samples,
            "ANALOG_COUNT": len(self.analog),
            "ANALOG_CHANNELS": "".join(f"{pins.analog.channels[pin]}, " for pin in self.analog),
            "ANALOG_PINS": "".join(f"{pins.numbers.get(pin, 0)}, " for pin in self.analog),
            **{f"ENCODER_{'AB'[i]}": pins.numbers[pin] for i, pin in enumerate(self.encoder)},
        }
