/* A relay on any pin, and perhaps a second for a cooler. tt_relay.h has timed the pulses. */
#ifndef DRIVERS_RELAY_H
#define DRIVERS_RELAY_H

#include "hal.h"

/* A pause lies between any two pulses, so the two pins are never on together. */
static inline void relay_drive(int16_t command) {
    hal_set(BOARD_RELAY_PIN, (command == INT16_MAX) != BOARD_ACTIVE_LOW);
#ifdef BOARD_COOLER_PIN
    hal_set(BOARD_COOLER_PIN, (command == -INT16_MAX) != BOARD_ACTIVE_LOW);
#endif
}

static inline void relay_connect(int16_t safe) {
    hal_output_pin(BOARD_RELAY_PIN, (safe == INT16_MAX) != BOARD_ACTIVE_LOW);
#ifdef BOARD_COOLER_PIN
    hal_output_pin(BOARD_COOLER_PIN, BOARD_ACTIVE_LOW);
#endif
}

#endif
