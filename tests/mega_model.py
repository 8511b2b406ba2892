"""An Arduino Mega on simavr, for a whole device that is built from C. It drives pin 9."""

from dataclasses import replace
from pathlib import Path

from trimtab.hw.boards import Board, Memory
from trimtab.hw.emulators.avr import AvrMachine

TCCR2A, OCR2B, PORTH = 0xB0, 0xB4, 0x102
FQBN = "mega:cpu=atmega2560"


class Mega(Board):
    @property
    def folder(self) -> Path:
        return Path(__file__).parent


def like(uno: Board) -> Board:
    flash, ram = Memory(0, 253_952), Memory(0x80_0200, 8192)
    return replace(Mega(**vars(uno)), name="mega", flash=flash, ram=ram, pins=None)


class Model(AvrMachine):
    mcu = "atmega2560"
    encoder_pins = ("E", 4, 5)
    outputs = (TCCR2A, OCR2B, PORTH)

    def level(self, pin: int) -> float:
        data = self.data
        return data[OCR2B] / 255 if data[TCCR2A] & 0x20 else data[PORTH] >> 6 & 1
