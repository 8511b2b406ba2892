"""What a board lends to its drivers: pins, the converter, encoders' counters and a timer."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from trimtab.errors import Error
from trimtab.hw.boards import Board, Pins
from trimtab.hw.build import timing

SLOW = 0.02  # seconds; a loop with this period or more has time to read each analog pin often


class _User(NamedTuple):
    key: str
    shared_as: str
    axis: str
    cascade: str


class Pinout:
    """Each `key` is a place under [board], for messages. The axes of a group share one pinout."""

    def __init__(self, board: Board, pins: Pins, period: float, analog: int) -> None:
        """`analog` is how many analog pins will be claimed."""
        self.board, self.pins, self.period = board, pins, period
        # Conversions of each pin in a tick: as many as 16 bits and an eighth of the period hold.
        most = min(65536 / pins.analog.counts, period / 8 / pins.analog.next / max(analog, 1))
        self.samples = 1 << max(int(most).bit_length() - 1, 0) if period >= SLOW else 1
        self.analog: list[str] = []  # the pins that are converted each tick, in order
        self.encoders: list[list[str]] = []  # each pair in the board's order
        self.pwms: list[dict[str, int]] = []  # the fields of each `hal_pwm`
        self.axis = self.cascade = ""  # whose pins are being claimed, and its outermost axis
        self._timer: tuple[timing.Division, str] | None = None  # with the axis that set it
        self._users: dict[str, _User] = {}

    def claim(self, key: str, pin: str, choices: Collection[str], shared_as: str = "") -> None:
        """Those that give the same `shared_as` may share a pin."""
        if pin not in choices:
            name = self.board.name
            raise Error(f"board.{key} is {pin!r}. On {name} choose {', '.join(choices)}.")
        user = _User(key, shared_as, self.axis, self.cascade)
        other = self._users.setdefault(pin, user)
        if other != user and not (shared_as and shared_as == other.shared_as):
            raise self._clash(key, pin)

    def _clash(self, key: str, pin: str) -> Error:
        other = self._users[pin]
        if other.axis == self.axis:
            return Error(f"board.{key} and board.{other.key} both use {pin}. Move one of them.")
        return Error(
            f"board.{key} uses {pin}, and so does board.{other.key} of {other.axis}. "
            "Give each axis its own pins."
        )

    def _read_again(self, key: str, pin: str) -> None:
        """Axes may share a knob or an input. Two with one sensor are a slip, but in a cascade."""
        other = self._users[pin]
        kinds = {one.partition(".")[0] for one in (key, other.key)}
        if kinds == {"sensor"} and other.cascade == self.cascade:
            return
        if kinds not in ({"knob"}, {"inputs"}, {"inputs", "sensor"}):
            raise self._clash(key, pin)

    def convert(self, key: str, pin: str) -> int:
        """Claim an analog pin, and give its place in `hal_readings.analog`."""
        if pin in self.analog and self._users[pin].axis != self.axis:
            self._read_again(key, pin)
            return self.analog.index(pin)
        self.claim(key, pin, self.pins.analog.channels)
        seconds = self.pins.analog.first + self.pins.analog.next * len(self.analog)
        if seconds >= self.period:
            raise Error(
                f"With board.{key}, {self.board.name} takes {seconds * 1e3:.3g} ms to read its "
                f"analog pins, and the period is {self.period * 1e3:g} ms. Lengthen the period."
            )
        self.analog.append(pin)
        return len(self.analog) - 1

    def count(self, key: str, given: Sequence[str]) -> int:
        """Claim an encoder's pins or share them, and give its place in `hal_readings.encoder`."""
        pair, choices = sorted(given), self.pins.encoders
        if pair not in choices:
            counts = "one encoder" if len(choices) == 1 else "encoders"
            raise Error(
                f"board.{key} is {list(given)}. {self.board.name} counts {counts}, "
                f"on {' or '.join(map(str, choices))}."
            )
        if pair in self.encoders:
            self._read_again(key, pair[0])
        else:
            for pin in pair:
                self.claim(key, pin, pair)
            self.encoders.append(pair)
        return self.encoders.index(pair)

    def pwm_timer(self, frequency: float) -> timing.Division | None:
        return timing.divide(self.pins.pwm, self.board.clock / frequency)

    def modulate(self, timer: timing.Division, pins: dict[str, int]) -> int:
        """Add the fields of a `hal_pwm`, and give its place among them."""
        first, axis = self._timer = self._timer or (timer, self.axis)
        if timer != first:
            raise Error(
                f"{self.board.name} has one timer for PWM, and {axis} runs it at "
                f"{self.board.clock / first.cycles:.5g} Hz. Give every axis the same "
                "board.actuator.frequency."
            )
        self.pwms.append(pins)
        return len(self.pwms) - 1

    def macros(self) -> dict[str, object]:
        """What the board's hal.c sets up, reads and drives."""
        pins = self.pins
        macros: dict[str, object] = {
            "ANALOG_FULL": pins.analog.counts,
            "ANALOG_SAMPLES": self.samples,
            "ANALOG_COUNT": len(self.analog),
            "ANALOG_CHANNELS": "".join(f"{pins.analog.channels[pin]}, " for pin in self.analog),
            "ANALOG_PINS": "".join(f"{pins.numbers.get(pin, 0)}, " for pin in self.analog),
            "ENCODER_COUNT": len(self.encoders),
            "ENCODER_UNITS": "".join(f"{pins.encoders.index(pair)}, " for pair in self.encoders),
            "ENCODER_PINS": "".join(f"{pins.numbers[p]}, " for pair in self.encoders for p in pair),
        }
        if self._timer:
            timer, _ = self._timer
            members = (", ".join(f".{key} = {n}" for key, n in pwm.items()) for pwm in self.pwms)
            macros |= {
                "PWMS": ", ".join(f"{{{one}}}" for one in members),
                "PWM_COUNT": len(self.pwms),
                "PWM_STEPS": timer.counts,
                "PWM_PRESCALER": timer.prescaler,
                "PWM_PRESCALER_INDEX": timer.index,
            }
        return macros
