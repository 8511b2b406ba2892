"""The Uno's pins on simavr's ATmega328P.

simavr applies a new compare value at once. On the chip, in a PWM mode, it waits for the timer's
next cycle, and an output that is taken off its pin keeps its level until it is put back.
"""

import math
from dataclasses import dataclass

from trimtab.hw.boards import Board
from trimtab.hw.build.elf import Program
from trimtab.hw.emulators.avr import AvrMachine

DDRB, PORTB, DDRD, PORTD = 0x24, 0x25, 0x2A, 0x2B
TCCR1A, TCCR1B, TCCR1C, ICR1, OCR1A, OCR1B = 0x80, 0x81, 0x82, 0x86, 0x88, 0x8A
PRESCALERS = (0, 1, 8, 64, 256, 1024, 0, 0)
FAST_PWM = 14  # the timer's mode, counting up to ICR1
OFF, CLEAR, SET = 0, 2, 3  # what a match does to an output


@dataclass
class PwmChannel:
    register: int  # that holds its compare value
    shift: int  # of its mode in TCCR1A
    force: int  # its bit in TCCR1C
    compare: int = 0  # the value in force
    high: bool = False  # its level when it last followed the timer, or was forced
    stale: bool = False  # it has been off its pin, and holds that level


class Model(AvrMachine):
    mcu = "atmega328p"
    encoder_pins = ("D", 2, 3)
    outputs = (DDRB, PORTB, DDRD, PORTD, TCCR1A, TCCR1B, TCCR1C, OCR1A, OCR1B)

    def __init__(self, board: Board, program: Program, storage: bytes | None = None) -> None:
        self._channels = {9: PwmChannel(OCR1A, 6, 0x80), 10: PwmChannel(OCR1B, 4, 0x40)}
        super().__init__(board, program, storage)

    def update_outputs(self, cycle: int) -> None:
        data, length, buffered = self.data, self._length, self._buffered
        began, waiting = cycle >= self.outputs_due, False
        for channel in self._channels.values():
            mode, written = data[TCCR1A] >> channel.shift & 3, self._word(channel.register)
            if began or not buffered:
                channel.compare = written
            if data[TCCR1C] & channel.force and not buffered and mode in (CLEAR, SET):
                channel.high, channel.stale = mode == SET, False
            elif mode == OFF:
                channel.stale = True
            elif length and (began or not channel.stale):
                channel.high, channel.stale = cycle % length < self._duty(channel) * length, False
            waiting |= channel.compare != written or (channel.stale and mode != OFF)
        data[TCCR1C] = 0
        self.outputs_due = cycle - cycle % length + length if waiting and length else math.inf

    def level(self, pin: int) -> float | None:
        data, channel = self.data, self._channels.get(pin)
        direction, port = (DDRD, PORTD) if pin < 8 else (DDRB, PORTB)
        if not data[direction] >> pin % 8 & 1:
            return None
        if not channel or (mode := data[TCCR1A] >> channel.shift & 3) == OFF:
            return data[port] >> pin % 8 & 1
        if channel.stale or not self._length:
            return float(channel.high)
        return self._duty(channel) if (self._buffered, mode) == (True, CLEAR) else None

    @property
    def _buffered(self) -> bool:
        return (self.data[TCCR1B] >> 1 & 12 | self.data[TCCR1A] & 3) == FAST_PWM

    @property
    def _length(self) -> int:
        """Of the timer's cycle, in the processor's; 0 while it is stopped."""
        return PRESCALERS[self.data[TCCR1B] & 7] * (self._word(ICR1) + 1)

    def _duty(self, channel: PwmChannel) -> float:
        return (channel.compare + 1) / (self._word(ICR1) + 1)

    def _word(self, address: int) -> int:
        return self.data[address] | self.data[address + 1] << 8
