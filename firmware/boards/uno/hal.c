/* The ATmega328P at 16 MHz. Timer 2 beats, and Timer 1 makes the PWM. */
#include "hal.h"

#include <avr/eeprom.h>
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/atomic.h>

#include "events.h"

/* D0 to D7 are port D, and D8 to D13 are port B. */
#define PORT_OF(pin) (*((pin) < 8 ? &PORTD : &PORTB))
#define DDR_OF(pin) (*((pin) < 8 ? &DDRD : &DDRB))
#define BIT_OF(pin) _BV((pin) % 8)

/* After its own reset the watchdog stays on, with 16 ms to run. */
__attribute__((naked, used, section(".init3"))) static void stop_watchdog(void) {
    MCUSR = 0;
    wdt_disable();
}

void hal_init(void) {
    UCSR0A = _BV(U2X0);
    UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
    UBRR0 = 16; /* 117,647 baud: the nearest, and what the Uno's USB chip really sends */
    UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0);
}

void hal_start(void) {
#ifdef BOARD_WIRED
    wdt_enable(WDTO_60MS);
#endif
    TCCR2A = _BV(WGM21); /* clear on compare */
    OCR2A = BOARD_BEAT_COUNTS - 1;
    TIMSK2 = _BV(OCIE2A);
    TCCR2B = BOARD_BEAT_PRESCALER_INDEX + 1;
    sleep_enable(); /* in idle mode, where timers and the serial port keep running */
    sei();
}

void hal_alive(void) {
    wdt_reset();
}

uint16_t hal_since_beat(void) {
    uint16_t count = TCNT2;
    return BOARD_BEAT_PRESCALER >= 16 ? count * (BOARD_BEAT_PRESCALER / 16)
                                      : count * BOARD_BEAT_PRESCALER / 16;
}

/* The instruction after SEI always runs before any interrupt, so none can slip in after the test.
 */
void hal_sleep(void) {
    cli();
#if BOARD_ANALOG_COUNT > 1
    if (ADCSRA & _BV(ADEN)) { /* sleep between two conversions would start one on the wrong pin */
        events.fresh = true;
    }
#endif
    if (!events.fresh) {
        sei();
        sleep_cpu();
    }
    sei();
}

ISR(USART_RX_vect) {
    events_byte(UDR0);
}

bool hal_can_send(void) {
    return UCSR0A & _BV(UDRE0);
}

void hal_send(uint8_t byte) {
    UDR0 = byte;
}

static bool store_busy(void *context) {
    return !eeprom_is_ready();
}

static uint32_t store_read(void *context, uint32_t address) {
    return eeprom_read_dword((const uint32_t *)(uint16_t)address);
}

/* A byte that is already right gets no wear. */
static void store_write(void *context, uint32_t address, uint32_t value) {
    eeprom_update_byte((uint8_t *)(uint16_t)address, (uint8_t)value);
}

const tt_storage hal_storage = {
    .busy = store_busy,
    .read = store_read,
    .write = store_write,
    .bank_size = BOARD_STORE_BANK,
    .unit = 1,
};

#ifndef BOARD_WIRED
ISR(TIMER2_COMPA_vect) {
    if (events_beat()) {
        events_tick();
    }
}
#else
static const uint8_t analog_channels[] = {BOARD_ANALOG_CHANNELS 0};
static volatile hal_readings latest;
static uint8_t converting;

#if BOARD_ENCODER_COUNT
static uint16_t position;
static uint8_t phase;

/* 0 to 3, rising while A (D2) leads B (D3). */
static inline uint8_t encoder_phase(void) {
    uint8_t pins = PIND;
    uint8_t a = pins & _BV(PD2) ? 1 : 0;
    return pins & _BV(PD3) ? 3 - a : a;
}

/* A jump of two phases has no direction, and is not counted. */
ISR(INT0_vect) {
    uint8_t now = encoder_phase();
    uint8_t turn = (now - phase) & 3;
    phase = now;
    if (turn == 1) {
        position++;
    } else if (turn == 3) {
        position--;
    }
}
ISR(INT1_vect, ISR_ALIASOF(INT0_vect));
#endif

/* The first conversion takes 200 µs and each other 104, so the readings are gathered in the
 * background, and the tick comes due after the last. The converter is then switched off: while it
 * is on, going to sleep starts a conversion. */
static inline __attribute__((always_inline)) void convert(uint8_t index) {
    if (index == BOARD_ANALOG_COUNT) {
        if (BOARD_ANALOG_COUNT) {
            ADCSRA = 0;
        }
        events_tick();
        return;
    }
    converting = index;
    ADMUX = _BV(REFS0) | analog_channels[index]; /* against AVCC */
    ADCSRA = _BV(ADEN) | _BV(ADSC) | _BV(ADIE) | _BV(ADPS2) | _BV(ADPS1) | _BV(ADPS0);
}

ISR(TIMER2_COMPA_vect) {
    if (events_beat()) {
#if BOARD_ENCODER_COUNT
        latest.encoder[0] = position;
#endif
        convert(0);
    }
}

ISR(ADC_vect) {
    const uint8_t index = BOARD_ANALOG_COUNT > 1 ? converting : 0;
#if BOARD_ANALOG_SAMPLES > 1
    static uint16_t sum;
    static uint8_t samples;
    sum += ADC;
    if (++samples % BOARD_ANALOG_SAMPLES) {
        ADCSRA |= _BV(ADSC);
        return;
    }
    latest.analog[index] = sum;
    sum = 0;
#else
    latest.analog[index] = ADC;
#endif
    convert(index + 1);
}

void hal_connect(void) {
#if BOARD_ENCODER_COUNT
    PORTD |= _BV(PD2) | _BV(PD3);    /* pulled up */
    EICRA = _BV(ISC00) | _BV(ISC10); /* any change */
    EIMSK = _BV(INT0) | _BV(INT1);
    __builtin_avr_delay_cycles(160); /* for the pull-ups to charge the wires */
    phase = encoder_phase();
#endif
}

void hal_read(hal_readings *readings) {
    ATOMIC_BLOCK(ATOMIC_FORCEON) {
        *readings = latest;
    }
}

/* With a constant pin, each of these is an instruction or two. */
#define FOLDED inline __attribute__((always_inline))

FOLDED void hal_set(uint8_t pin, bool high) {
    if (high) {
        PORT_OF(pin) |= BIT_OF(pin);
    } else {
        PORT_OF(pin) &= (uint8_t)~BIT_OF(pin);
    }
}

FOLDED bool hal_get(uint8_t pin) {
    return (pin < 8 ? PIND : PINB) & BIT_OF(pin);
}

FOLDED void hal_output_pin(uint8_t pin, bool high) {
    hal_set(pin, high);
    DDR_OF(pin) |= BIT_OF(pin);
}

FOLDED void hal_input_pin(uint8_t pin) {
    hal_set(pin, true);
}

FOLDED void hal_pause(void) {
    __builtin_avr_delay_cycles(16);
}
#endif

#ifdef BOARD_PWMS
#define ON_A(pwm, output)                                                                          \
    (((pwm)->cooled && (output).reverse ? (pwm)->cooler_channel : (pwm)->channel) == 0)
#define PWM_COMPARE(on_a) (*((on_a) ? &OCR1A : &OCR1B))
#define PWM_CLEARS(on_a) ((on_a) ? _BV(COM1A1) : _BV(COM1B1)) /* the pin, at a match */
#define PWM_SETS(on_a) (PWM_CLEARS(on_a) | PWM_CLEARS(on_a) >> 1)
#define PWM_OTHERS(on_a)                                                                           \
    (BOARD_PWM_COUNT > 1 ? TCCR1A & PWM_SETS(!(on_a)) : 0) /* its mode stays                       \
                                                            */
#define PWM_STOPPED (_BV(WGM13) | _BV(WGM12))

/* Under 10 kHz. A faster one's next cycle is within 0.1 ms, and is worth waiting for. */
#define PWM_IS_SLOW ((uint32_t)BOARD_PWM_STEPS * BOARD_PWM_PRESCALER > BOARD_CLOCK / 10000)

/* A pulse lasts one count more than the compare value, so 0% means taking the timer off the pin.
 * The timer is never on both a heater's pin and its cooler's. */
static FOLDED void drive_from_next_cycle(const hal_pwm *pwm, hal_duty output) {
    const bool on_a = ON_A(pwm, output);
    if (pwm->directed) {
        hal_set(pwm->direction_pin, output.reverse);
    }
    TCCR1A = PWM_OTHERS(on_a) |
             (output.duty ? _BV(WGM11) | PWM_CLEARS(on_a) : _BV(WGM11)); /* fast PWM up to ICR1 */
    PWM_COMPARE(on_a) = output.duty ? output.duty - 1 : 0;
}

/* Starts the timer, which stands at `count`, as if it had had this duty all through its cycle. Only
 * outside the PWM modes can the pin be forced, and the compare value be written with no wait. */
static FOLDED void drive_at_once(const hal_pwm *pwm, hal_duty output, uint16_t count) {
    const bool on_a = ON_A(pwm, output);
    TCCR1A = PWM_OTHERS(on_a) | (count < output.duty ? PWM_SETS(on_a) : PWM_CLEARS(on_a));
    TCCR1C = on_a ? _BV(FOC1A) : _BV(FOC1B);
    PWM_COMPARE(on_a) = output.duty ? output.duty - 1 : 0;
    drive_from_next_cycle(pwm, output);
    TCCR1B = PWM_STOPPED | (BOARD_PWM_PRESCALER_INDEX + 1);
}

#if BOARD_PWM_COUNT > 1 /* so that their pins are constants, and take no RAM */
#define PWM_FOLDED FOLDED
#else
#define PWM_FOLDED
#endif

PWM_FOLDED void hal_start_pwm(uint8_t index, hal_duty safe) {
    const hal_pwm *pwm = hal_pwm_at(index);
    TCCR1B = PWM_STOPPED;
    if (index == 0) {
        ICR1 = BOARD_PWM_STEPS - 1;
    }
    TCNT1 = 0;
    drive_at_once(pwm, safe, 0);
    if (pwm->directed) {
        DDR_OF(pwm->direction_pin) |= BIT_OF(pwm->direction_pin);
    }
    if (pwm->cooled) {
        DDR_OF(pwm->cooler_pin) |= BIT_OF(pwm->cooler_pin);
    }
    DDR_OF(pwm->pin) |= BIT_OF(pwm->pin);
}

PWM_FOLDED void hal_drive(uint8_t index, hal_duty output) {
    if (PWM_IS_SLOW) {
        TCCR1B = PWM_STOPPED;
        drive_at_once(hal_pwm_at(index), output, TCNT1);
    } else {
        drive_from_next_cycle(hal_pwm_at(index), output);
    }
}
#endif
