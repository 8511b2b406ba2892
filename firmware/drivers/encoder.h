/* A quadrature encoder. It may serve several signals. */
#ifndef DRIVERS_ENCODER_H
#define DRIVERS_ENCODER_H

#include "hal.h"
#include "linear.h"

enum encoder_measure { ENCODER_POSITION, ENCODER_SPEED, ENCODER_ANGLE };

typedef struct {
    uint8_t slot;     /* which of the encoders' readings */
    uint8_t measures; /* encoder_measure */
    linear_scale line;
} encoder_settings;

typedef int32_t encoder_state; /* the running count */

TT_INLINE bool encoder_read(encoder_settings settings, encoder_state *position,
                            const hal_readings *readings, int32_t *signal) {
    int16_t moved = (int16_t)readings->encoder[settings.slot];
    int32_t counts = moved;
    if (settings.measures == ENCODER_POSITION) {
        counts = *position = tt_add_sat(*position, moved);
    } else if (settings.measures == ENCODER_ANGLE) {
        counts = *position = (*position + moved) % settings.line.reach;
    }
    *signal = linear_signal(settings.line, counts);
    if (settings.measures == ENCODER_ANGLE) { /* into its range */
        *signal = (int32_t)((uint32_t)(*signal + TT_ONE) % (2 * TT_ONE)) - TT_ONE;
    }
    return true;
}

#endif
