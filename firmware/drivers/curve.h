/* Counts to a signal, along a curve of straight pieces. */
#ifndef DRIVERS_CURVE_H
#define DRIVERS_CURVE_H

#include "tt_device.h"

/* signal = offset + gain * level, in Q24. */
typedef struct {
    const int16_t *knots; /* in program memory: rising counts, each with its level */
    int32_t offset, gain;
    uint16_t pieces;
} curve_scale;

/* False for a count beyond the curve. */
TT_INLINE bool curve_signal(curve_scale curve, int16_t counts, int32_t *signal) {
    const int16_t *knot = curve.knots, *last = knot + 2 * curve.pieces;
    if (counts < TT_READ_FLASH16(knot) || counts > TT_READ_FLASH16(last)) {
        return false;
    }
    while (counts > TT_READ_FLASH16(knot + 2)) {
        knot += 2;
    }
    const uint16_t from = (uint16_t)TT_READ_FLASH16(knot);
    const uint16_t along = (uint16_t)((uint16_t)counts - from);
    const uint16_t width = (uint16_t)((uint16_t)TT_READ_FLASH16(knot + 2) - from);
    *signal = curve.offset + tt_approach(curve.gain * TT_READ_FLASH16(knot + 1),
                                         curve.gain * TT_READ_FLASH16(knot + 3),
                                         (uint16_t)((uint32_t)along * UINT16_MAX / width));
    return true;
}

#endif
