/* Arithmetic on the controller's 32-bit signals. A gain is a 16-bit mantissa and a shift, so any
 * size keeps its precision. Every product saturates, and is the same size for x and -x, so that a
 * loop has no bias. Nothing here divides. */
#ifndef TT_GAIN_H
#define TT_GAIN_H

#include <stdint.h>

#include "tt_math.h"

/* cffi: begin */
typedef struct {
    uint16_t mantissa; /* the gain is mantissa / 2^16 * 2^shift */
    int16_t shift;
} tt_gain;
/* cffi: end */

/* An 8-bit core has room for only one copy of each of the larger functions. */
#if defined(__AVR__) || defined(__ARM_ARCH_6M__)
#define TT_SHARED static __attribute__((noinline, unused))
#else
#define TT_SHARED static inline
#endif

#define TT_UNIT ((int32_t)1 << 28) /* 1 in Q28 */

/* A constant gain: `fraction`, in [0.5, 1), times 2^shift. The compiler does the arithmetic. */
#define TT_GAIN(fraction, shift) ((tt_gain){(uint16_t)((fraction) * 65536.0), (shift)})

static inline uint32_t tt_magnitude(int32_t x) {
    return x < 0 ? 0U - (uint32_t)x : (uint32_t)x;
}

/* `size`, saturated, with the sign of `like`. */
static inline int32_t tt_signed(uint32_t size, int32_t like) {
    int32_t value = size > INT32_MAX ? INT32_MAX : (int32_t)size;
    return like < 0 ? -value : value;
}

static inline int32_t tt_within(int32_t x, int32_t limit) {
    return tt_clamp(x, -limit, limit);
}

/* Q15 to Q28, and back with rounding. */
static inline int32_t tt_widen(int16_t x) {
    return (int32_t)x * 8192;
}

TT_SHARED int16_t tt_narrow(int32_t x) {
    return (int16_t)tt_signed(((tt_magnitude(tt_within(x, tt_widen(32767))) + 4096U) << 3) >> 16,
                              x);
}

static inline uint32_t tt_umul(uint16_t a, uint16_t b) {
    return (uint32_t)a * b;
}

/* size * m / 2^16, rounded. */
static inline uint32_t tt_part(uint32_t size, uint16_t m) {
#if defined(__AVR__) || defined(__ARM_ARCH_6M__)
    return tt_umul((uint16_t)(size >> 16), m) + ((tt_umul((uint16_t)size, m) + 32768U) >> 16);
#else
    return (uint32_t)(((uint64_t)size * m + 32768U) >> 16);
#endif
}

/* size / 2^count, rounded down. AVR shifts a bit at a time, so whole bytes go first. */
static inline uint32_t tt_down(uint32_t size, uint8_t count) {
#ifdef __AVR__
    for (; count >= 8; count -= 8) {
        size >>= 8;
    }
#endif
    return count < 32 ? size >> count : 0;
}

/* size * 2^count, saturated. */
TT_SHARED uint32_t tt_up(uint32_t size, uint8_t count) {
    return count < 31 && size <= tt_down(INT32_MAX, count) ? size << count : size ? INT32_MAX : 0;
}

static inline int32_t tt_double(int32_t x, uint8_t times) {
    return tt_signed(tt_up(tt_magnitude(x), times), x);
}

/* x * m / 2^16. */
TT_SHARED int32_t tt_times(int32_t x, uint16_t m) {
    return tt_signed(tt_part(tt_magnitude(x), m), x);
}

/* x * f / 2^32, within 2 LSB. */
TT_SHARED int32_t tt_fraction(int32_t x, uint32_t f) {
    uint32_t size = tt_magnitude(x);
    uint32_t fine = tt_umul((uint16_t)(size >> 16), (uint16_t)f) >> 16;
    return tt_signed(tt_part(size, (uint16_t)(f >> 16)) + fine, x);
}

/* x * gain. Small values keep their precision under a large gain. */
TT_SHARED int32_t tt_amplify(int32_t x, tt_gain gain) {
    uint32_t size = tt_magnitude(x);
    if (gain.shift < 0) {
        size = (tt_down(tt_part(size, gain.mantissa), (uint8_t)(-1 - gain.shift)) + 1) >> 1;
    } else if (gain.shift < 16 && size <= UINT16_MAX) {
        size = tt_down(tt_umul((uint16_t)size, gain.mantissa), (uint8_t)(15 - gain.shift));
        size = (size >> 1) + (size & 1U);
    } else {
        size = tt_up(tt_part(size, gain.mantissa), (uint8_t)gain.shift);
    }
    return tt_signed(size, x);
}

static inline tt_gain tt_shifted(tt_gain gain, int16_t shift) {
    gain.shift = (int16_t)(gain.shift + shift);
    return gain;
}

/* A positive integer as a gain. Zero counts as one. */
TT_SHARED tt_gain tt_gain_of(uint32_t x) {
    int16_t shift = 32;
    x |= x == 0;
    if (x < (uint32_t)1 << 16) {
        x <<= 16;
        shift -= 16;
    }
    if (x < (uint32_t)1 << 24) {
        x <<= 8;
        shift -= 8;
    }
    if (x < (uint32_t)1 << 28) {
        x <<= 4;
        shift -= 4;
    }
    for (uint8_t i = 0; i < 3 && x < (uint32_t)1 << 31; i++) {
        x <<= 1;
        shift--;
    }
    return (tt_gain){(uint16_t)(x >> 16), shift};
}

/* x * y / 2^shift, to 15 bits. */
TT_SHARED int32_t tt_multiply(int32_t x, int32_t y, int16_t shift) {
    int32_t product = tt_amplify(x, tt_shifted(tt_gain_of(tt_magnitude(y)), (int16_t)-shift));
    return y < 0 ? -product : y > 0 ? product : 0;
}

/* Gains whose mantissas have their top bit set give another. */
TT_SHARED tt_gain tt_product(tt_gain a, tt_gain b) {
    uint32_t mantissa = tt_umul(a.mantissa, b.mantissa);
    int16_t shift = (int16_t)(a.shift + b.shift);
    if (mantissa < (uint32_t)1 << 31) {
        mantissa <<= 1;
        shift--;
    }
    return (tt_gain){(uint16_t)(mantissa >> 16), shift};
}

/* One over a gain whose mantissa has its top bit set, within 2^-13: a straight line, then two of
 * Newton's steps, which always land just below the answer. */
TT_SHARED tt_gain tt_inverse(tt_gain gain) {
    uint16_t x = (uint16_t)(92521U - (tt_umul(gain.mantissa, 61681U) >> 16)); /* Q15 */
    for (uint8_t i = 0; i < 2; i++) {
        uint16_t correction = (uint16_t)~(uint16_t)(tt_umul(gain.mantissa, x) >> 16);
        x = (uint16_t)((tt_umul(x, correction) << 1) >> 16);
    }
    return (tt_gain){x, (int16_t)(1 - gain.shift)};
}

/* The square root, to its top eight bits. */
static inline uint16_t tt_root(uint32_t x) {
    uint16_t top = (uint16_t)(x >> 16);
    uint16_t root = 0;
    for (uint16_t bit = 128; bit != 0; bit >>= 1) {
        uint16_t trial = root | bit;
        root = (uint16_t)(trial * trial) <= top ? trial : root;
    }
    return (uint16_t)(root << 8);
}

#endif
