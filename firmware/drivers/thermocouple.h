/* A MAX6675 or a MAX31855. Each shifts out one word while CS is low, and converts while it is high.
 *
 *     MAX6675,  16 bits:  0, 12 of temperature, open, 0, undriven
 *     MAX31855, 32 bits:  14 of temperature, 0, fault, 12 of its own, 0, to VCC, to ground, open
 *
 * A temperature is in quarters of a degree. Both take the probe's voltage for a straight line, and
 * the curve undoes that. */
#ifndef DRIVERS_THERMOCOUPLE_H
#define DRIVERS_THERMOCOUPLE_H

#include "curve.h"
#include "hal.h"

typedef struct {
    curve_scale curve;
    uint16_t first, every; /* ticks to wait for the first conversion, and for each one after it */
    uint8_t cs, sck, so;
    uint8_t bits;
} thermocouple_settings;

typedef struct {
    uint16_t wait; /* 0 only before the first tick */
    int16_t quarters;
    bool valid;
} thermocouple_state;

TT_INLINE uint32_t thermocouple_word(thermocouple_settings settings) {
    uint32_t word = 0;
    hal_set(settings.cs, false);
    for (uint8_t i = 0; i < settings.bits; i++) {
        hal_pause();
        hal_set(settings.sck, true);
        hal_pause();
        word = word << 1 | hal_get(settings.so);
        hal_set(settings.sck, false);
    }
    hal_set(settings.cs, true);
    return word;
}

/* With no chip, SO is pulled up and every fault bit is set. A chip with no power gives zeros. So
 * does a MAX6675 below 0 °C, and at its top it no longer says how hot the probe is. */
TT_INLINE bool thermocouple_decode(uint8_t bits, uint32_t word, int16_t *quarters) {
    if (bits == 16) {
        *quarters = (int16_t)((uint16_t)word >> 3);
        return !(word & 0x6U) && *quarters > 0 && *quarters < 4095;
    }
    *quarters = (int16_t)((int16_t)(word >> 16) >> 2);
    return !(word & 0x3000FUL) && word != 0;
}

/* Reading too soon would stop a conversion, so until it is done the last reading holds. */
TT_INLINE bool thermocouple_read(thermocouple_settings settings, thermocouple_state *state,
                                 const hal_readings *readings, int32_t *signal) {
    if (state->wait == 0) {
        hal_output_pin(settings.cs, true);
        hal_output_pin(settings.sck, false);
        hal_input_pin(settings.so);
        state->wait = settings.first;
    } else if (--state->wait == 0) {
        const uint32_t word = thermocouple_word(settings);
        state->valid = thermocouple_decode(settings.bits, word, &state->quarters);
        state->wait = settings.every;
    }
    return curve_signal(settings.curve, state->quarters, signal) && state->valid;
}

#endif
