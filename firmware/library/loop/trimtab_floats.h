/* Floats to counts and back, at the cost of one sum and one product each. Nothing here divides or
 * calls the C library. Tests are made on the bits, which is quick with no FPU, and still finds a
 * NaN under -ffast-math. */

#define TRIMTAB_POWER_BITS(power) ((uint32_t)(127 + (power)) << 23) /* of the float 2^power */
#define TRIMTAB_NOT_FINITE (-2147483647L - 1)

TT_INLINE uint32_t trimtab_bits(float value) {
    union {
        float value;
        uint32_t bits;
    } both;
    both.value = value;
    return both.bits;
}

/* Whether its size is below 2^power. Below 2^128 means finite. */
TT_INLINE bool trimtab_below(float value, int power) {
    return (trimtab_bits(value) & UINT32_C(0x7FFFFFFF)) < TRIMTAB_POWER_BITS(power);
}

/* Q24, saturated. */
TT_SHARED int32_t trimtab_level(float value, float centre, float counts_per_unit) {
    const float counts = (value - centre) * counts_per_unit;
    if (trimtab_below(counts, 30)) {
        return (int32_t)counts;
    }
    if (!trimtab_below(value, 128)) {
        return TRIMTAB_NOT_FINITE;
    }
    return trimtab_bits(counts) >> 31 ? -TT_Q24_MAX : TT_Q24_MAX;
}

/* Q15. False if it is not a number, or is twice as far out as the end of its range. */
TT_SHARED bool trimtab_input(float value, float centre, float counts_per_unit, int16_t *counts) {
    const int32_t level = trimtab_level(value, centre, counts_per_unit);
    if (level == TRIMTAB_NOT_FINITE) {
        *counts = TT_NO_INPUT;
        return false;
    }
    *counts = (int16_t)tt_within(tt_shift_round(level, TT_WIDE_BITS - 15), INT16_MAX);
    return tt_magnitude(level) <= (int32_t)2 << TT_WIDE_BITS;
}

/* An angle within a turn either way, as Q24 of half a turn. */
TT_SHARED int32_t trimtab_wrapped(float value, float centre, float turns_per_unit) {
    const float turns = (value - centre) * turns_per_unit;
    if (!trimtab_below(turns, 23)) {
        return trimtab_below(value, 128) ? 0 : TRIMTAB_NOT_FINITE;
    }
    return (int32_t)((turns - (float)(int32_t)turns) * 33554432.0F);
}

/* Q15 of half a turn. */
TT_SHARED bool trimtab_angle(float value, float centre, float turns_per_unit, int16_t *counts) {
    const int32_t level = trimtab_wrapped(value, centre, turns_per_unit);
    const uint16_t angle = (uint16_t)tt_shift_round(level, TT_WIDE_BITS - 15);
    const bool finite = level != TRIMTAB_NOT_FINITE;
    /* Beside a PID, half a turn would read as missing. */
    *counts = (int16_t)(finite ? angle + (unsigned)(!TRIMTAB_POLICY && angle == 0x8000U) : 0x8000U);
    return finite;
}

#include "trimtab_scales.h"
