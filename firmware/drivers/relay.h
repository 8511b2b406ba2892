/* A relay on any pin, and perhaps a second for a cooler. tt_relay.h has timed the pulses. */
#ifndef DRIVERS_RELAY_H
#define DRIVERS_RELAY_H

#include "hal.h"
#include "tt_device.h"

typedef struct {
    uint8_t relay_pin, cooler_pin;
    bool cooled, active_low;
} relay_settings;

/* A pause lies between any two pulses, so the two pins are never on together. */
TT_INLINE void relay_drive(relay_settings settings, int16_t command) {
    hal_set(settings.relay_pin, (command == INT16_MAX) != settings.active_low);
    if (settings.cooled) {
        hal_set(settings.cooler_pin, (command == -INT16_MAX) != settings.active_low);
    }
}

TT_INLINE void relay_connect(relay_settings settings, int16_t safe) {
    hal_output_pin(settings.relay_pin, (safe == INT16_MAX) != settings.active_low);
    if (settings.cooled) {
        hal_output_pin(settings.cooler_pin, settings.active_low);
    }
}

#endif
