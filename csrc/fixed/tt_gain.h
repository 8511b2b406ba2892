/* Arithmetic on the controller's 32-bit signals. A gain is a 16-bit mantissa and a shift, so any
 * size keeps its precision. Every product saturates, and has the same size for x and -x, so that a
 * loop has no bias. Nothing here divides, and nothing takes INT32_MIN. */
#ifndef TT_GAIN_H
#define TT_GAIN_H

#include "tt_math.h"

#if defined(TT_CPU_AVR_H)
#include "tt_cpu_avr_calls.h"
#elif defined(TT_CPU_THUMB1_H)
#include "tt_cpu_thumb1_q24.h"
#elif defined(TT_CPU_THUMB2_H)
#include "tt_cpu_thumb2_q24.h"
#endif

/* Arm would otherwise move a gain by halves, through the stack. */
#if defined(__arm__) && defined(__GNUC__)
#define TT_GAIN_ALIGNED __attribute__((aligned(4)))
#else
#define TT_GAIN_ALIGNED
#endif

/* cffi: begin */
typedef struct {
    TT_GAIN_ALIGNED uint16_t mantissa; /* the gain is mantissa / 2^16 * 2^shift */
    int16_t shift;
} tt_gain;
/* cffi: end */

/* A small core has room for only one copy of each of the larger functions. */
#if defined(__AVR__) || (defined(__ARM_ARCH_6M__) && defined(__OPTIMIZE_SIZE__))
#define TT_SHARED static __attribute__((noinline, unused))
#else
#define TT_SHARED static inline
#endif

#define TT_UNIT (INT32_C(1) << 28) /* 1 in Q28 */

TT_INLINE tt_gain tt_gain_from(uint16_t mantissa, int shift) {
    const tt_gain gain = {mantissa, (int16_t)shift};
    return gain;
}

/* A gain among the settings. GCC folds a constant's members, but copies a whole struct from memory,
 * which would keep all the settings there. */
TT_INLINE tt_gain tt_setting(const tt_gain *gain) {
    return tt_gain_from(gain->mantissa, gain->shift);
}

TT_INLINE tt_gain tt_shifted(tt_gain gain, int shift) {
    return tt_gain_from(gain.mantissa, gain.shift + shift);
}

#ifndef tt_magnitude
TT_INLINE int32_t tt_magnitude(int32_t x) {
    return x < 0 ? -x : x;
}
#endif

#ifndef tt_signed
/* `size` with the sign of `like`. */
TT_INLINE int32_t tt_signed(int32_t size, int32_t like) {
#ifdef TT_WIDE_PRODUCTS
    return (size ^ (like >> 31)) - (like >> 31);
#else
    return like < 0 ? -size : size;
#endif
}
#endif

/* `limit` is not negative. */
TT_INLINE int32_t tt_within(int32_t x, int32_t limit) {
#ifdef TT_RARELY
    return TT_RARELY((uint32_t)x + (uint32_t)limit > 2 * (uint32_t)limit) ? tt_signed(limit, x) : x;
#else
    return tt_clamp(x, -limit, limit);
#endif
}

#ifndef tt_umul
TT_INLINE uint32_t tt_umul(uint16_t a, uint16_t b) {
    return (uint32_t)a * b;
}
#endif

#ifndef tt_down_round
/* size / 2^count, rounded to nearest with halves up. `count` is at least 1. */
TT_INLINE int32_t tt_down_round(int32_t size, uint8_t count) {
    return count <= 32 ? ((size >> (count - 1)) + 1) >> 1 : 0;
}
#endif

#ifndef tt_up
/* size * 2^count, saturated. */
TT_INLINE int32_t tt_up(int32_t size, uint8_t count) {
#ifdef TT_RARELY
    if (TT_RARELY(count > 30 || size >> (31 - count))) {
        return size ? INT32_MAX : 0;
    }
    return size << count;
#else
    count = count < 31 ? count : 31;
    return size > INT32_MAX >> count ? INT32_MAX : (int32_t)((uint32_t)size << count & INT32_MAX);
#endif
}
#endif

#ifndef tt_part_of
/* tt_mul_uq16_floor of a size, which is not negative. */
#define tt_part_of tt_mul_uq16_floor
#endif

#ifndef tt_mul_gain_sat
/* x * gain. A large gain doubles first, so that a small x keeps its precision; the result then
 * saturates at no less than 2^30. */
TT_SHARED int32_t tt_mul_gain_sat(int32_t x, tt_gain gain) {
    int32_t size = tt_magnitude(x);
    if (gain.shift < 0) {
        size = tt_down_round(tt_part_of(size, gain.mantissa), (uint8_t)-gain.shift);
    } else {
        size = tt_part_of(tt_up(size, (uint8_t)gain.shift), gain.mantissa);
    }
    return tt_signed(size, x);
}
#endif

#ifndef tt_smooth
/* One step of a low-pass filter: `state` moves by `part`, below 1, of the way to `input`, and never
 * past it. The two differ by less than 2^31. Returns the step. */
TT_SHARED int32_t tt_smooth(int32_t *state, int32_t input, tt_gain part) {
    const int32_t step = tt_mul_gain_sat(input - *state, part);
    *state += step;
    return step;
}
#endif

#ifndef tt_mul_shared
/* tt_mul, for where a call matters less than its size. */
TT_SHARED int32_t tt_mul_shared(int16_t a, int16_t b) {
    return tt_mul(a, b);
}
#endif

#ifndef tt_gain_of
/* A positive integer as a gain. */
TT_SHARED tt_gain tt_gain_of(uint32_t x) {
#ifdef TT_COUNTS_ZEROS
    const int zeros = __builtin_clz(x | 1);
    return tt_gain_from((uint16_t)(x << zeros >> 16), 32 - zeros);
#else
    int8_t shift = 32;
    if (x < UINT32_C(1) << 16) {
        x <<= 16;
        shift -= 16;
    }
    if (x < UINT32_C(1) << 24) {
        x <<= 8;
        shift -= 8;
    }
    if (x < UINT32_C(1) << 28) {
        x <<= 4;
        shift -= 4;
    }
    for (; shift > 1 && x < UINT32_C(1) << 31; shift--) {
        x <<= 1;
    }
    return tt_gain_from((uint16_t)(x >> 16), shift);
#endif
}
#endif

/* The product of two gains whose mantissas are at least a half. */
TT_SHARED tt_gain tt_product(tt_gain a, tt_gain b) {
    const uint32_t mantissa = tt_umul(a.mantissa, b.mantissa);
    return mantissa < UINT32_C(1) << 31
               ? tt_gain_from((uint16_t)(mantissa << 1 >> 16), a.shift + b.shift - 1)
               : tt_gain_from((uint16_t)(mantissa >> 16), a.shift + b.shift);
}

/* One over a mantissa of at least a half, Q15: a straight line, then two of Newton's steps. */
TT_SHARED uint16_t tt_reciprocal(uint16_t mantissa) {
    uint16_t x = (uint16_t)(UINT32_C(92521) - (tt_umul(mantissa, 61681U) >> 16));
    for (uint8_t i = 0; i < 2; i++) {
        const uint16_t correction = (uint16_t)(UINT16_MAX - (tt_umul(mantissa, x) >> 16));
        x = (uint16_t)(tt_umul(x, correction) << 1 >> 16);
    }
    return x;
}

/* One over such a gain, within 2^-13. */
TT_INLINE tt_gain tt_inverse(tt_gain gain) {
    return tt_gain_from(tt_reciprocal(gain.mantissa), 1 - gain.shift);
}

#endif
