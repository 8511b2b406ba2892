"""The STM32F4's peripherals, as far as the firmware uses them. The host is on USART2.

As on the chip, nothing works until its clock runs and its pins are set up.
"""

import math
import random
from functools import partial

from trimtab.hw.emulators.cortex import CortexMachine
from trimtab.hw.emulators.machine import NOISE

RCC, FLASH, GPIOA, GPIOB = 0x40023800, 0x40023C00, 0x40020000, 0x40020400
USART1, USART2, TIM3, TIM4, TIM5 = 0x40011000, 0x40004400, 0x40000400, 0x40000800, 0x40000C00
ADC, IWDG, SYSTICK = 0x40012000, 0x40003000, 0xE000E010
RCC_CR, PLLCFGR, CFGR = RCC, RCC + 0x04, RCC + 0x08
AHB1ENR, APB1ENR, APB2ENR = RCC + 0x30, RCC + 0x40, RCC + 0x44
FLASH_ACR, FLASH_KEYR, FLASH_SR, FLASH_CR = FLASH, FLASH + 0x04, FLASH + 0x0C, FLASH + 0x10
MODER, IDR, ODR, BSRR, AFR = 0x00, 0x10, 0x14, 0x18, 0x20
SR, DR, BRR, CR1 = 0x00, 0x04, 0x08, 0x0C
SMCR, EGR, CCMR, CCER, CNT, PSC, ARR, CCR = 0x08, 0x14, 0x18, 0x20, 0x24, 0x28, 0x2C, 0x34

LOCK = 1 << 31
SECTORS = [0x08000000 + 1024 * start for start in (0, 16, 32, 48, 64, 128, 256)]
ERASE_TIMES = {16 << 10: 0.25, 64 << 10: 0.55, 128 << 10: 1.0}  # seconds by size, typical
WRITE_TIME = 16e-6
PA0, PA2, PA3, PA6, PB6 = 0, 2, 3, 6, 22
ENCODERS = ((TIM3, 1, PA6), (TIM5, 3, PA0))  # a timer, its bit of APB1ENR, and its first pin


class Model(CortexMachine):
    core = "M4"
    uart_irq = 38

    def add_peripherals(self) -> None:
        for base in (RCC, FLASH, GPIOA, GPIOB, USART1, USART2, TIM3, TIM4, TIM5, ADC, IWDG):
            self.map_registers(base)
        self.map_store(self.board.store["origin"], self._start_write)
        self._analog: dict[int, tuple[float, float]] = {}  # counts, and their noise
        self._noise = random.Random(0)
        self._inputs = 0  # a bit for each pin that is held high
        self._shafts = [0] * len(ENCODERS)
        incoming = self.incoming
        self.readers |= {
            RCC_CR: lambda: self._get(RCC_CR) & ~(1 << 25) | self._field(RCC_CR, 24, 1) << 25,
            CFGR: lambda: self._get(CFGR) & ~0xC | self._field(CFGR, 0, 2) << 2,
            USART2 + SR: lambda: 0xE0 if incoming else 0xC0,
            USART2 + DR: lambda: incoming.pop(0),
            FLASH_SR: lambda: (self.time < self.flash_ready_at) << 16,
            SYSTICK + 8: lambda: max(
                self._get(SYSTICK + 4) - int(self.since_beat * self._clock), 0
            ),
            GPIOA + IDR: lambda: self._inputs & 0xFFFF,
            GPIOB + IDR: lambda: self._inputs >> 16,
            TIM3 + CNT: partial(self._count, 0),
            TIM5 + CNT: partial(self._count, 1),
            ADC + 0x00: lambda: 2 * (self._get(ADC + 0x08) == 0x40000001),
            ADC + 0x4C: self._convert,
            IWDG + 0x0C: self._watchdog_status,
        }
        self.writers |= {
            USART2 + DR: self.sent.append,
            FLASH_KEYR: self._unlock,
            FLASH_CR: self._control_flash,
            SYSTICK: self._control_systick,
            PLLCFGR: self._set_pll,
            CFGR: self._set_clocks,
            IWDG: self._feed_watchdog,
            IWDG + 4: partial(self._set_watchdog, IWDG + 4),
            IWDG + 8: partial(self._set_watchdog, IWDG + 8),
            TIM4 + EGR: lambda _: self.on_outputs_due(),
            GPIOA + BSRR: lambda bits: self._set_outputs(GPIOA, bits),
            GPIOB + BSRR: lambda bits: self._set_outputs(GPIOB, bits),
        }
        for channel in range(4):
            self.writers[TIM4 + CCR + 4 * channel] = partial(self._set_compare, channel)
        self._watch(GPIOA + MODER)
        self._watch(GPIOB + MODER)

    def reset_peripherals(self) -> None:
        self.registers |= {PLLCFGR: 0x24003010, FLASH_CR: LOCK, IWDG + 8: 0xFFF}
        self._shafts_at_reset = self._shafts.copy()
        self._listening = False
        self._compares, self._pwm_prescaler = [0] * 4, 1  # those in force
        self._watchdog_pending: dict[int, int] = {}

    def _get(self, address: int) -> int:
        return self.registers.get(address, 0)

    def _field(self, address: int, shift: int, bits: int) -> int:
        return self._get(address) >> shift & ((1 << bits) - 1)

    def _watch(self, address: int) -> None:
        def write(value: int) -> None:
            self.registers[address] = value
            self.outputs_changed()

        self.writers[address] = write

    @property
    def _clock(self) -> float:
        if self._field(CFGR, 0, 2) != 2 or not self._field(RCC_CR, 24, 1):
            return 16e6
        m, n, p = (
            self._field(PLLCFGR, 0, 6),
            self._field(PLLCFGR, 6, 9),
            self._field(PLLCFGR, 16, 2),
        )
        return 16e6 / m * n / (2 * p + 2)

    @property
    def _apb1_clock(self) -> float:
        return self._clock / (1 << max(self._field(CFGR, 10, 3) - 3, 0))

    def _set_pll(self, value: int) -> None:
        self.require(not self._field(RCC_CR, 24, 1), "set up the PLL while it ran")
        self.registers[PLLCFGR] = value

    def _set_clocks(self, value: int) -> None:
        """The limits are the F401's, which are the lowest."""
        self.registers[CFGR] = value
        self.require(self._clock <= 84e6 and self._apb1_clock <= 42e6, "ran a clock too fast")
        self.require(self._clock <= 30e6 * (1 + self._field(FLASH_ACR, 0, 4)), "outran the flash")

    def _mode(self, pin: int) -> int:
        powered = self._field(AHB1ENR, pin // 16, 1)
        return powered * self._field((GPIOA, GPIOB)[pin // 16] + MODER, 2 * (pin % 16), 2)

    def _function(self, pin: int) -> int | None:
        select = (GPIOA, GPIOB)[pin // 16] + AFR + 4 * (pin % 16 // 8)
        return self._field(select, 4 * (pin % 8), 4) if self._mode(pin) == 2 else None

    def listening(self) -> bool:
        if not self._listening and self._get(USART2 + BRR):
            baud = self._apb1_clock / self._get(USART2 + BRR)
            self._listening = (
                self._field(APB1ENR, 17, 1) == 1
                and self._get(USART2 + CR1) == 0x202C
                and self._function(PA2) == self._function(PA3) == 7
                and math.isclose(baud, 115200, rel_tol=0.02)
            )
        return self._listening

    def _control_systick(self, value: int) -> None:
        self.registers[SYSTICK] = value
        self.start_timer((self._get(SYSTICK + 4) + 1) / self._clock if value == 7 else math.inf)

    def on_beat(self) -> None:
        self.interrupt(15)

    def _set_watchdog(self, address: int, value: int) -> None:
        if self._get(IWDG) == 0x5555:
            self._watchdog_pending[address] = value

    def _watchdog_status(self) -> int:
        """A new setting has to cross to the watchdog's slow clock. Here that takes one look."""
        pending, self._watchdog_pending = self._watchdog_pending, {}
        self.registers |= pending
        return 3 * bool(pending)

    def _feed_watchdog(self, key: int) -> None:
        self.registers[IWDG] = key
        if key == 0xCCCC or (key == 0xAAAA and self.watchdog_at < math.inf):
            divider = 4 << self._get(IWDG + 4)
            self.watchdog_at = self.time + (self._get(IWDG + 8) + 1) * divider / 32000

    def _unlock(self, key: int) -> None:
        self.require(self._get(FLASH_CR) & LOCK, "unlocked the flash twice")
        if (self._get(FLASH_KEYR), key) == (0x45670123, 0xCDEF89AB):
            self.registers[FLASH_CR] &= ~LOCK
        self.registers[FLASH_KEYR] = key

    def _control_flash(self, value: int) -> None:
        self.require(self.time >= self.flash_ready_at, "disturbed the flash while it was busy")
        if not self._get(FLASH_CR) & LOCK:
            self.registers[FLASH_CR] = value & ~(1 << 16)
            if value & 0x10007 == 0x10002:  # start a sector erase
                start, end = SECTORS[self._field(FLASH_CR, 3, 4) :][:2]
                self.require(start >= self.board.flash.addresses.stop, "erased its own image")
                first, last = (at - self.board.store["origin"] for at in (start, end))
                self.erase(max(first, 0), min(last, len(self.store)) - max(first, 0))
                self.flash_ready_at = self.time + ERASE_TIMES[end - start]

    def _start_write(self) -> bool:
        self.flash_ready_at = self.time + WRITE_TIME
        return self._get(FLASH_CR) == 0x201  # program, 32 bits at a time

    def _convert(self) -> int:
        channel = self._get(ADC + 0x34)
        pin = channel if channel < 8 else channel + 8
        divider = 2 + 2 * self._field(ADC + 0x304, 16, 2)
        self.require(self._clock / divider <= 36e6, "ran the converter too fast")
        ready = self._field(APB2ENR, 8, 1) and self._mode(pin) == 3
        counts = round(self._noise.gauss(*self._analog.get(channel, (0, 0))))
        return min(max(counts, 0), 4095) if ready else 0

    def _count(self, unit: int) -> int:
        timer, clock, pin = ENCODERS[unit]
        counting = (
            self._field(APB1ENR, clock, 1)
            and (self._get(timer) & 1, self._get(timer + SMCR)) == (1, 3)
            and self._get(timer + CCMR) & 0x303 == 0x101
            and self._function(pin) == self._function(pin + 1) == 2
        )
        turned = self._shafts[unit] - self._shafts_at_reset[unit]
        return turned % (self._get(timer + ARR) + 1) if counting else 0

    def _set_outputs(self, port: int, bits: int) -> None:
        self.registers[port + ODR] = self._get(port + ODR) & ~(bits >> 16) | bits & 0xFFFF
        self.outputs_changed()

    def _pwm_mode(self, channel: int) -> int:
        """Bit 0 is the preload, and the rest say what a match does."""
        return self._field(TIM4 + CCMR + 4 * (channel // 2), 8 * (channel % 2) + 3, 4)

    def _set_compare(self, channel: int, value: int) -> None:
        """With the preload on, the value waits for the timer's next cycle."""
        self.registers[TIM4 + CCR + 4 * channel] = value
        if self._pwm_mode(channel) & 1:
            length = self._pwm_prescaler * (self._get(TIM4 + ARR) + 1) / self._clock
            self.outputs_due = (self.time // length + 1) * length
        else:
            self._compares[channel] = value
            self.outputs_changed()

    def on_outputs_due(self) -> None:
        self._compares = [self._get(TIM4 + CCR + 4 * channel) for channel in range(4)]
        self._pwm_prescaler = self._get(TIM4 + PSC) + 1
        self.outputs_changed()

    def set_analog(self, channel: int, counts: float, noisy: bool = False) -> None:
        self._analog[channel] = counts, NOISE * noisy

    def set_level(self, pin: int, high: bool) -> None:
        self._inputs = self._inputs & ~(1 << pin) | high << pin

    def turn_encoder(self, count: int, seconds: float, unit: int = 0) -> None:
        self._shafts[unit] = count

    def level(self, pin: int) -> float | None:
        if self._mode(pin) == 1:
            return self._field((GPIOA, GPIOB)[pin // 16] + ODR, pin % 16, 1)
        channel = pin - PB6
        if (
            0 <= channel < 4
            and self._function(pin) == 2
            and self._field(APB1ENR, 2, 1) == self._get(TIM4) & 1 == 1
            and self._field(TIM4 + CCER, 4 * channel, 2) == 1
            and self._pwm_mode(channel) >> 1 == 6
        ):
            return min(self._compares[channel] / (self._get(TIM4 + ARR) + 1), 1.0)
        return None
