/* Integer arithmetic that gives the same bits on every core, and never wraps.
 *
 * Qn is an integer that stands for itself / 2^n. Nothing here assumes that int has 32 bits. */
#ifndef TT_MATH_H
#define TT_MATH_H

#include "tt_cpu.h"

/* C leaves this to the compiler, and everything here relies on it. */
typedef char tt_right_shift_must_keep_the_sign[(-3 >> 1) == -2 ? 1 : -1];

TT_INLINE int32_t tt_clamp(int32_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : value;
}

/* The nearest value that fits in `bits` bits, sign included; `bits` is 2 to 31. */
TT_INLINE int32_t tt_saturate(int32_t value, int bits) {
    const int32_t high = ((int32_t)1 << (bits - 1)) - 1;
#if defined(tt_saturate_to)
    if (TT_CONSTANT(bits) && !TT_CONSTANT(value)) {
        return tt_saturate_to(value, bits);
    }
#elif defined(TT_SATURATE_BY_SHIFTS)
    const int32_t kept =
        bits == 16 ? (int16_t)value : (int32_t)((uint32_t)value << (32 - bits)) >> (32 - bits);
    return __builtin_expect(kept == value, 1) ? kept : (value >> 31) ^ high;
#elif defined(TT_WIDE_PRODUCTS)
    if (bits < 31) { /* a branch in the loops over weights would keep them from vectors */
        const uint32_t from_lowest = (uint32_t)value + (uint32_t)high + 1;
        return TT_RARELY(from_lowest >> bits != 0) ? (value >> 31) ^ high : value;
    }
#endif
    return tt_clamp(value, -high - 1, high);
}

TT_INLINE int16_t tt_sat16(int32_t value) {
    return (int16_t)tt_saturate(value, 16);
}

TT_INLINE int32_t tt_add_sat(int32_t a, int32_t b) {
    if (b < 0) {
        return a < INT32_MIN - b ? INT32_MIN : a + b;
    }
    return a > INT32_MAX - b ? INT32_MAX : a + b;
}

/* value / 2^shift, rounded down. */
#ifndef tt_shift_down
TT_INLINE int32_t tt_shift_down(int32_t value, int shift) {
    return value >> shift;
}
#endif

/* value * 2^shift, which the caller knows to fit. */
#ifndef tt_shift_up
TT_INLINE int32_t tt_shift_up(int32_t value, int shift) {
    return value * ((int32_t)1 << shift);
}
#endif

/* value * 2^shift, held to the multiples of 2^shift that fit; `shift` is 0 to 30. */
TT_INLINE int32_t tt_shift_sat(int32_t value, int shift) {
    /*@ split shift; */
    return shift == 0 ? value : tt_shift_up(tt_saturate(value, 32 - shift), shift);
}

/* value / 2^shift, rounded to nearest with halves up; `shift` is 1 to 31. */
TT_INLINE int32_t tt_shift_round(int32_t value, int shift) {
    const int32_t halves = tt_shift_down(value, shift - 1);
    return (halves >> 1) + (halves & 1);
}

/* The top half of a word in memory. */
#ifndef tt_top
TT_INLINE int16_t tt_top(const int32_t *word) {
    return (int16_t)(*word >> 16);
}
#endif

/* a * b, exactly. */
#ifndef tt_mul
TT_INLINE int32_t tt_mul(int16_t a, int16_t b) {
    return (int32_t)a * b;
}
#endif

/* sum + a * b, which the caller knows to fit. */
#ifndef tt_mul_add
TT_INLINE int32_t tt_mul_add(int32_t sum, int16_t a, int16_t b) {
    return sum + tt_mul(a, b);
}
#endif

/* a * b / 2^16, rounded to nearest with halves up. The result is within 2^30 of zero. */
#ifndef tt_mul_q16_round
TT_INLINE int32_t tt_mul_q16_round(int32_t a, int16_t b) {
#ifdef TT_WIDE_PRODUCTS
    return (int32_t)(((int64_t)a * b + 0x8000) >> 16);
#else
    return (a >> 16) * b + (((a & 0xFFFF) * b + 0x8000) >> 16);
#endif
}
#endif

/* sum + tt_mul_q16_round(a, b), which the caller knows to fit. */
#ifndef tt_mul_add_q16_round
TT_INLINE int32_t tt_mul_add_q16_round(int32_t sum, int32_t a, int16_t b) {
    return sum + tt_mul_q16_round(a, b);
}
#endif

/* tt_saturate(value, 31), on the path that every weight takes. */
#ifndef tt_sat31
TT_INLINE int32_t tt_sat31(int32_t value) {
    return tt_saturate(value, 31);
}
#endif

/* a * part / 2^16, rounded down. */
#ifndef tt_mul_uq16_floor
TT_INLINE int32_t tt_mul_uq16_floor(int32_t a, uint16_t part) {
#ifdef TT_WIDE_PRODUCTS
    return (int32_t)((int64_t)a * part >> 16);
#else
    return (a >> 16) * part + (int32_t)(((uint32_t)a & 0xFFFF) * part >> 16);
#endif
}
#endif

/* The shift that does the same as tt_mul_uq16_floor, if the compiler can see one, or else 0. */
TT_INLINE int tt_uq16_shift(uint16_t part) {
    if (!TT_CONSTANT(part)) {
        return 0;
    }
    return part == 0x8000   ? 1
           : part == 0x4000 ? 2
           : part == 0x2000 ? 3
           : part == 0x1000 ? 4
           : part == 0x800  ? 5
                            : 0;
}

/* from + tt_mul_uq16_floor(to - from, part), for ends within 2^30 of zero. It lies between the two.
 */
TT_INLINE int32_t tt_approach(int32_t from, int32_t to, uint16_t part) {
    const int shift = tt_uq16_shift(part);
#ifdef tt_approach_by
    if (!shift) {
        return tt_approach_by(from, to, part);
    }
#endif
    return from + (shift ? (to - from) >> shift : tt_mul_uq16_floor(to - from, part));
}

/* a * b / 2^14, rounded to nearest with halves up, for `a` of 15 bits and `b` not negative. */
#ifndef tt_mul_q14_round
TT_INLINE int16_t tt_mul_q14_round(int16_t a, int16_t b) {
    return tt_fit16((tt_mul(a, b) + 0x2000) >> 14);
}
#endif

/* The sum of floor(a[i] * b[i] / 2^8): Q22 for Q15 vectors. `count` is at most 511. */
TT_INLINE int32_t tt_dot(const int16_t *a, const int16_t *b, int count) {
    int32_t sum = 0;
    for (int i = 0; i < count; i++) {
        sum += tt_mul(a[i], b[i]) >> 8;
    }
    return sum;
}

#endif
