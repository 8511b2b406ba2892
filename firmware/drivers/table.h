/* A voltage on an analog pin, through a curve. A thermistor is one of these. */
#ifndef DRIVERS_TABLE_H
#define DRIVERS_TABLE_H

#include "curve.h"
#include "hal.h"

typedef struct {
    curve_scale curve; /* of the counts less 2^15 */
    uint8_t slot;      /* which of the analog readings */
} table_settings;

typedef uint8_t table_state; /* never used, so it takes no RAM */

/* A count beyond the curve is not valid. That is how a break or a short shows. */
TT_INLINE bool table_read(table_settings settings, table_state *state, const hal_readings *readings,
                          int32_t *signal) {
    const int16_t counts = (int16_t)((int32_t)readings->analog[settings.slot] - 32768);
    return curve_signal(settings.curve, counts, signal);
}

#endif
