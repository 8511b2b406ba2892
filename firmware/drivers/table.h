/* A voltage on an analog pin, through a curve of straight pieces. A thermistor is one of these. */
#ifndef DRIVERS_TABLE_H
#define DRIVERS_TABLE_H

#include "hal.h"
#include "tt_device.h"

/* signal = offset + gain * level, in Q24. */
typedef struct {
    const int16_t *knots; /* in program memory: rising counts less 2^15, each with its level */
    int32_t offset, gain;
    uint16_t pieces;
    uint8_t slot; /* which of the analog readings */
} table_settings;

typedef uint8_t table_state; /* never used, so it takes no RAM */

/* A count beyond the curve is not valid. That is how a break or a short shows. */
TT_INLINE bool table_read(table_settings settings, table_state *state, const hal_readings *readings,
                          int32_t *signal) {
    const int16_t counts = (int16_t)((int32_t)readings->analog[settings.slot] - 32768);
    const int16_t *knot = settings.knots, *last = knot + 2 * settings.pieces;
    if (counts < TT_READ_FLASH16(knot) || counts > TT_READ_FLASH16(last)) {
        return false;
    }
    while (counts > TT_READ_FLASH16(knot + 2)) {
        knot += 2;
    }
    const uint16_t from = (uint16_t)TT_READ_FLASH16(knot);
    const uint16_t along = (uint16_t)((uint16_t)counts - from);
    const uint16_t width = (uint16_t)((uint16_t)TT_READ_FLASH16(knot + 2) - from);
    *signal = settings.offset + tt_approach(settings.gain * TT_READ_FLASH16(knot + 1),
                                            settings.gain * TT_READ_FLASH16(knot + 3),
                                            (uint16_t)((uint32_t)along * UINT16_MAX / width));
    return true;
}

#endif
