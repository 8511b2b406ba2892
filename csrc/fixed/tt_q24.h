/* Arithmetic for the model and the planner, whose values have no natural bound.
 *
 * A value is Q24 within +-64. Every operation saturates there, so the sum or difference of any two
 * values fits in 32 bits, and gives the same size for x and -x. */
#ifndef TT_Q24_H
#define TT_Q24_H

#include "tt_gain.h"

#define TT_ONE (INT32_C(1) << 24)
#define TT_Q24_MAX ((INT32_C(1) << 30) - 1)

#ifndef tt_q24
/* Any integer, held to a value's range. */
TT_SHARED int32_t tt_q24(int32_t x) {
    return tt_within(x, TT_Q24_MAX);
}
#endif

/* tt_q24 of what lies between two values, and so needs no holding. The proof cannot see that. */
TT_INLINE int32_t tt_q24_between(int32_t x) {
#ifdef TT_PORTABLE
    x = tt_q24(x);
#endif
    return x;
}

#ifndef tt_q24_max
TT_INLINE int32_t tt_q24_max(int32_t a, int32_t b) {
    return a > b ? a : b;
}

TT_INLINE int32_t tt_q24_min(int32_t a, int32_t b) {
    return a < b ? a : b;
}

TT_INLINE int32_t tt_q24_within(int32_t x, int32_t limit) {
    return tt_within(x, limit);
}
#endif

/* `low` is no more than `high`. */
TT_INLINE int32_t tt_q24_clamp(int32_t x, int32_t low, int32_t high) {
    return tt_q24_min(tt_q24_max(x, low), high);
}

#ifndef tt_q24_product
/* tt_q24_mul, for any two factors. */
TT_SHARED int32_t tt_q24_product(int32_t a, int32_t b) {
#ifdef TT_WIDE_PRODUCTS
    /* GCC would really divide, wherever it guesses that this seldom runs. */
    const int64_t exact = (int64_t)a * b;
    int64_t product = exact < 0 ? exact + (TT_ONE - 1) : exact;
    __asm__("" : "+r"(product)); /* and would shift both choices */
    product >>= 24;
    return TT_RARELY((uint64_t)(product + TT_Q24_MAX) > 2 * TT_Q24_MAX)
               ? tt_signed(TT_Q24_MAX, (int32_t)(product >> 32))
               : (int32_t)product;
#elif defined(TT_LONG_MULTIPLY)
    const int64_t product = (int64_t)a * b / TT_ONE;
    return product > TT_Q24_MAX    ? TT_Q24_MAX
           : product < -TT_Q24_MAX ? -TT_Q24_MAX
                                   : (int32_t)product;
#else
    const uint32_t x = (uint32_t)tt_magnitude(a), y = (uint32_t)tt_magnitude(b);
    /* With halves of 16 bits, x y / 2^24 = high 2^8 + middle / 2^8. */
    const uint32_t high = tt_umul((uint16_t)(x >> 16), (uint16_t)(y >> 16));
    const uint32_t middle = tt_umul((uint16_t)(x >> 16), (uint16_t)y) +
                            tt_umul((uint16_t)x, (uint16_t)(y >> 16)) +
                            (tt_umul((uint16_t)x, (uint16_t)y) >> 16);
    const uint32_t whole = (high << 8) + (middle >> 8);
    const int32_t size = high >> 22 || whole > TT_Q24_MAX ? TT_Q24_MAX : (int32_t)whole;
    return (a ^ b) < 0 ? -size : size;
#endif
}
#endif

/* x * gain. */
TT_INLINE int32_t tt_q24_amplify(int32_t x, tt_gain gain) {
    return tt_q24(tt_mul_gain_sat(x, gain));
}

/* A value / 2^count, rounded towards zero, for a count up to 30. */
#ifdef TT_RARELY
TT_INLINE int32_t tt_q24_down(int32_t x, uint8_t count) {
    const uint32_t below = TT_CONSTANT(count) && count
                               ? (uint32_t)(x >> 31) >> (32 - count)
                               : (uint32_t)(x >> 31) & ~(UINT32_MAX << count);
    return (x + (int32_t)below) >> count;
}
#else
#define tt_q24_down(x, count) tt_q24_shift(x, (int8_t)-(count))
#endif

#ifndef tt_q24_shift
/* x * 2^shift, for a shift of either sign, rounded towards zero. */
TT_INLINE int32_t tt_q24_shift(int32_t x, int8_t shift) {
#ifdef TT_RARELY
    if (shift < 0) {
        return TT_RARELY(shift < -30) ? 0 : tt_q24_down(x, (uint8_t)-shift);
    }
    if (TT_RARELY(shift > 29)) {
        return x ? tt_signed(TT_Q24_MAX, x) : 0;
    }
    const uint32_t most = TT_Q24_MAX >> shift;
    return TT_RARELY((uint32_t)x + most > 2 * most) ? tt_signed(TT_Q24_MAX, x)
                                                    : (int32_t)((uint32_t)x << shift);
#else
    if (shift < 0 && shift > -31) {
        /* Rounding a negative x up takes it towards zero. */
        return (x + (x < 0 ? (INT32_C(1) << -shift) - 1 : 0)) >> -shift;
    }
    return shift < 0 ? 0
                     : tt_signed(tt_q24_min(tt_up(tt_magnitude(x), (uint8_t)shift), TT_Q24_MAX), x);
#endif
}
#endif

/* a * b, rounded towards zero. Either may be a sum or difference of two values. A constant b that
 * is below a half cannot saturate. */
TT_INLINE int32_t tt_q24_mul(int32_t a, int32_t b) {
#ifndef TT_PORTABLE
    if (TT_CONSTANT(b) && b >= 0 && b < TT_ONE / 2) {
        if ((b & (b - 1)) == 0) {
            return b ? tt_q24_shift(a, (int8_t)(__builtin_ctzl((uint32_t)b) - 24)) : 0;
        }
#if defined(TT_LONG_MULTIPLY) || defined(TT_CPU_THUMB2_H)
        return (int32_t)(((int64_t)a * (int32_t)(b * 256) + (uint32_t)(a >> 31)) >> 32);
#endif
    }
#endif
    return tt_q24_product(a, b);
}

/* sum + a * b. */
TT_INLINE int32_t tt_q24_mul_add(int32_t sum, int32_t a, int32_t b) {
    return tt_q24(sum + tt_q24_mul(a, b));
}

/* One over a positive value, within 2^-13 of itself. */
TT_SHARED tt_gain tt_q24_inverse(int32_t x) {
    return tt_shifted(tt_inverse(tt_gain_of((uint32_t)x)), 24);
}

#ifndef tt_q24_follow
/* One step of a low-pass filter: `state` moves by `part`, at most 1, of the way to `input`. */
TT_SHARED int32_t tt_q24_follow(int32_t *state, int32_t input, int32_t part) {
    return *state = tt_q24_between(*state + tt_q24_mul(input - *state, part));
}
#endif

/* A running sum that keeps what each addition rounds off, so that small ones still add up. */
TT_SHARED int32_t tt_q24_integrate(int32_t *sum, int32_t *residue, int32_t x, uint8_t shift) {
    const int32_t total = tt_q24(x + *residue);
    const int32_t step = tt_q24_down(total, shift);
#ifdef TT_RARELY
    *residue = total - tt_shift_up(step, shift);
#else /* the same, where a shift is dear or has to be proved */
    const int32_t mask = (INT32_C(1) << shift) - 1;
    *residue = total < 0 ? -(-total & mask) : total & mask;
#endif
    return *sum = tt_q24(*sum + step);
}

#ifndef tt_q24_from_q15
/* Q15 to Q24, and back with rounding and saturation. */
TT_INLINE int32_t tt_q24_from_q15(int16_t x) {
    return tt_mul(x, 512);
}
#endif

#ifndef tt_q24_to_q15
TT_SHARED int16_t tt_q24_to_q15(int32_t x) {
    /* Taking one off a negative x makes its halves round away from zero too. */
    return (int16_t)tt_within((((x + (x >> 31)) >> 8) + 1) >> 1, INT16_MAX);
}
#endif

/* Q15 to Q28, and back likewise. */
TT_SHARED int32_t tt_widen(int16_t x) {
    return tt_shift_up(tt_q24_from_q15(x), 4);
}

TT_INLINE int16_t tt_narrow(int32_t x) {
    return tt_q24_to_q15(tt_q24_shift(x, -4));
}

#endif
