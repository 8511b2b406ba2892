"""The Uno's pins on simavr's ATmega328P."""

from trimtab.hw.emulators.avr import AvrMachine

DDRB, PORTB, DDRD, PORTD = 0x24, 0x25, 0x2A, 0x2B
TCCR1A, TCCR1B, ICR1, OCR1A, OCR1B = 0x80, 0x81, 0x86, 0x88, 0x8A
PWM = {9: (OCR1A, 6), 10: (OCR1B, 4)}  # the compare register, and where its mode is in TCCR1A


class Model(AvrMachine):
    mcu = "atmega328p"
    encoder_pins = ("D", 2, 3)
    outputs = (DDRB, PORTB, DDRD, PORTD, TCCR1A, OCR1A, OCR1B)

    def level(self, pin: int) -> float | None:
        data = self.data
        direction, port = (DDRD, PORTD) if pin < 8 else (DDRB, PORTB)
        if not data[direction] >> pin % 8 & 1:
            return None
        if pin in PWM and data[TCCR1A] >> PWM[pin][1] & 3 == 2:
            is_fast_pwm = data[TCCR1A] & 3 == 2 and data[TCCR1B] >> 3 == 3 and data[TCCR1B] & 7
            return (self._word(PWM[pin][0]) + 1) / (self._word(ICR1) + 1) if is_fast_pwm else None
        return data[port] >> pin % 8 & 1

    def _word(self, address: int) -> int:
        return self.data[address] | self.data[address + 1] << 8
