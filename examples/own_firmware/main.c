/* Firmware of your own, made a trimtab device. This is for an Arduino Mega with no Arduino core: a
 * sensor on A0, a heater on pin 9, and the host on the USB port.
 *
 *     trimtab export heater.toml --device -o control
 *     avr-gcc -mmcu=atmega2560 -std=c99 -Os -Icontrol main.c control/trimtab_*.c -o heater.elf */
#include <avr/eeprom.h>
#include <avr/interrupt.h>
#include <avr/io.h>

#include "trimtab_device.h"

static volatile uint32_t wraps;
static volatile uint8_t ring[256], received;
static uint8_t taken;

ISR(TIMER1_OVF_vect) {
    wraps++;
}

ISR(USART0_RX_vect) {
    ring[received++] = UDR0;
}

static uint32_t micros(void *context) {
    cli();
    const uint16_t halves = TCNT1;
    const uint32_t whole = wraps + ((TIFR1 & _BV(TOV1)) && halves < 0x8000);
    sei();
    return whole << 15 | halves >> 1;
}

static int receive(void *context) {
    return taken == received ? -1 : ring[taken++];
}

static bool send(void *context, uint8_t byte) {
    const bool room = UCSR0A & _BV(UDRE0);
    if (room) {
        UDR0 = byte;
    }
    return room;
}

static void read_sensor(void *context, float *readings) {
    ADCSRA |= _BV(ADSC);
    loop_until_bit_is_clear(ADCSRA, ADSC);
    readings[0] = ADC * (100.0F / 1024); /* 0 to 100 degrees */
}

static void drive_heater(void *context, const float *commands) {
    OCR2B = (uint8_t)(commands[0] * 255 + 0.5F);
}

static bool eeprom_busy(void *context) {
    return !eeprom_is_ready();
}

static uint32_t eeprom_word(void *context, uint32_t address) {
    return eeprom_read_dword((const uint32_t *)(uint16_t)address);
}

static void eeprom_put(void *context, uint32_t address, uint32_t value) {
    eeprom_write_byte((uint8_t *)(uint16_t)address, (uint8_t)value);
}

static const tt_storage eeprom = {
    .busy = eeprom_busy,
    .read = eeprom_word,
    .write = eeprom_put,
    .bank_size = TRIMTAB_BANK_SIZE,
    .unit = 1,
};

static const trimtab_board board = {
    .micros = micros,
    .receive = receive,
    .send = send,
    .read = read_sensor,
    .drive = drive_heater,
    .storage = &eeprom,
    .name = "heater",
};

static trimtab_device device;

int main(void) {
    TCCR1B = _BV(CS11); /* the clock counts half microseconds */
    TIMSK1 = _BV(TOIE1);
    UCSR0A = _BV(U2X0);
    UBRR0 = 16; /* 115,200 baud */
    UCSR0B = _BV(RXCIE0) | _BV(RXEN0) | _BV(TXEN0);
    ADMUX = _BV(REFS0);
    ADCSRA = _BV(ADEN) | 7;
    TCCR2A = _BV(COM2B1) | _BV(WGM20); /* phase-correct PWM, in which 0 is fully off */
    TCCR2B = _BV(CS22);
    DDRH = _BV(PH6);
    sei();

    trimtab_device_init(&device, &board);
    for (;;) {
        trimtab_device_run(&device);
    }
}
