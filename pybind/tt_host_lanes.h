/* The primitives of tt_lanes.h on the compiler's own vectors, which become NEON, AVX2 or whatever
 * else the processor has. The including file first defines tt_value. If it builds for AVX2 alone it
 * defines TT_LANES_AVX2, and gets the few instructions that a compiler does not find by itself. */
#ifndef TT_HOST_LANES_H
#define TT_HOST_LANES_H

#include <string.h>

#include "tt_tanh.h"

#pragma GCC diagnostic ignored "-Wpsabi" /* no vector crosses from one file to another */

#ifdef __x86_64__
#define TT_LANES 8
#define EACH_LANE(of) of(0), of(1), of(2), of(3), of(4), of(5), of(6), of(7)
#else
#define TT_LANES 4
#define EACH_LANE(of) of(0), of(1), of(2), of(3)
#endif

typedef int32_t tt_lanes32 __attribute__((vector_size(4 * TT_LANES)));
typedef tt_lanes32 tt_lanes16;
typedef tt_value tt_values __attribute__((vector_size(sizeof(tt_value) * TT_LANES)));

TT_INLINE tt_lanes32 tt_lanes_load(const int32_t *words) {
    tt_lanes32 lanes;
    memcpy(&lanes, words, sizeof lanes);
    return lanes;
}

TT_INLINE void tt_lanes_store(int32_t *words, tt_lanes32 lanes) {
    memcpy(words, &lanes, sizeof lanes);
}

TT_INLINE tt_lanes32 tt_lanes_copy(int32_t value) {
    return (tt_lanes32){0} + value;
}

#ifdef TT_LANES_AVX2
#include "tt_host_lanes_avx2.h"
#else
#define tt_lanes_shift_down(value, shift) ((value) >> (shift))
#define tt_lanes_shift_up(value, shift) ((value) * (1 << (shift)))
#define tt_lanes_mul(a, b) ((a) * (b))
#define times_top(words, b) (((words) >> 16) * (b))
#define top_times_one(words, x) times_top(words, tt_lanes_copy(x))
#define early(lanes) (lanes)

TT_INLINE tt_lanes32 lesser(tt_lanes32 a, tt_lanes32 b) {
    return (a & (a < b)) | (b & ~(a < b));
}

TT_INLINE tt_lanes32 greater(tt_lanes32 a, tt_lanes32 b) {
    return (a & (a > b)) | (b & ~(a > b));
}

/* floor(the bottom half of `words` * part / 2^16). */
TT_INLINE tt_lanes32 part_of_bottom(tt_lanes32 words, uint16_t part) {
    typedef uint32_t sizes __attribute__((vector_size(sizeof words)));
    return (tt_lanes32)((sizes)(words & 0xFFFF) * part >> 16);
}

TT_INLINE int32_t table_pair(int32_t index) {
    return tt_tanh_table[index] | tt_tanh_table[index + 1] << 16;
}

/* 2^12 times what lies `part` of the way from the table's entry at `index` to the next. It is
 * negated where `sign` is -1, and `sign` is otherwise 0. */
TT_INLINE tt_lanes32 between_entries(tt_lanes32 index, tt_lanes32 part, tt_lanes32 sign) {
#define PAIR(lane) table_pair(index[lane])
    const tt_lanes32 ends = {EACH_LANE(PAIR)}, low = ends & 0xFFFF;
    return (((low << 12) + ((ends >> 16) - low) * part) ^ sign) - sign;
}

TT_INLINE tt_lanes32 widened(const tt_value *values) {
    tt_values got;
    memcpy(&got, values, sizeof got);
    return __builtin_convertvector(got, tt_lanes32);
}
#endif

TT_INLINE tt_lanes16 tt_lanes_get(const tt_value *values, int lanes) {
    return lanes == 1 ? tt_lanes_copy(*values) : widened(values);
}

TT_INLINE void tt_lanes_put(tt_value *values, int lanes, int count, tt_lanes16 y) {
    const tt_lanes32 lane = {EACH_LANE()};
    if (lanes == 1) {
        *values = (tt_value)y[0];
    } else {
        const tt_values kept =
            __builtin_convertvector(count < TT_LANES ? y & ((lane - count) >> 31) : y, tt_values);
        memcpy(values, &kept, sizeof kept);
    }
}

TT_INLINE tt_lanes16 tt_lanes_top(const int32_t *words) {
    return tt_lanes_load(words) >> 16;
}

TT_INLINE tt_lanes16 tt_lanes_mul_q14_round(tt_lanes16 a, tt_lanes16 b) {
    return (tt_lanes_mul(a, b) + 0x2000) >> 14;
}

TT_INLINE tt_lanes32 tt_lanes_product(tt_lanes32 sum, const int32_t *cell, const tt_value *x) {
    return sum + top_times_one(tt_lanes_load(cell), *x);
}

/* Each lane takes the value of the one whose number differs from its own by these bits. */
#define SWAP1(lane) ((lane) ^ 1)
#define SWAP2(lane) ((lane) ^ 2)
#define SWAP4(lane) (((lane) ^ 4) % TT_LANES)
#ifdef __clang__
#define SWAPPED(lanes, by) __builtin_shufflevector(lanes, lanes, EACH_LANE(by))
#else
#define SWAPPED(lanes, by) __builtin_shuffle(lanes, (tt_lanes32){EACH_LANE(by)})
#endif

/* `sum` plus tt_four_products >> 8 over a row whose lanes run along its inputs, in the first lane.
 */
TT_INLINE tt_lanes32 tt_lanes_fours(tt_lanes32 sum, const int32_t *cell, int words,
                                    const tt_value *x, int inputs) {
    tt_lanes32 total = {0};
    for (int first = 0; first < inputs; first += TT_LANES, cell += words) {
        tt_lanes32 four = times_top(tt_lanes_load(cell), tt_lanes_get(&x[first], TT_LANES));
        four += SWAPPED(four, SWAP1);
        total += (early(four - 1) + SWAPPED(four, SWAP2)) >> 8;
    }
    return TT_LANES == 8 ? early(sum + total) + SWAPPED(total, SWAP4) : sum + total;
}

TT_INLINE tt_lanes32 tt_lanes_saturate(tt_lanes32 value, int bits) {
    const int32_t high = ((int32_t)1 << (bits - 1)) - 1;
    return greater(lesser(value, tt_lanes_copy(high)), tt_lanes_copy(-high - 1));
}

TT_INLINE tt_lanes32 tt_lanes_sat31(tt_lanes32 value) {
#ifdef TT_LANES_AVX2 /* the next step need not wait for a branch */
    if (__builtin_expect(!any_negative(AVX(add_epi32, value, tt_lanes_copy(1 << 30))), 1)) {
        return value;
    }
#endif
    return tt_lanes_saturate(value, 31);
}

TT_INLINE tt_lanes32 times_bottom(tt_lanes32 a, tt_lanes16 b) {
    return ((a & 0xFFFF) * b + 0x8000) >> 16;
}

TT_INLINE tt_lanes32 tt_lanes_mul_q16_round(tt_lanes32 a, tt_lanes16 b) {
    return times_top(a, b) + times_bottom(a, b);
}

TT_INLINE tt_lanes32 tt_lanes_mul_add_q16_round(tt_lanes32 sum, tt_lanes32 a, tt_lanes16 b) {
    return early(sum + times_top(a, b)) + times_bottom(a, b);
}

TT_INLINE tt_lanes32 tt_lanes_approach(tt_lanes32 from, tt_lanes32 to, uint16_t part) {
    const tt_lanes32 gap = to - from;
    if (tt_uq16_shift(part)) {
        return from + (gap >> tt_uq16_shift(part));
    }
    return from + (gap >> 16) * part + part_of_bottom(gap, part);
}

/* The table's last step is flat, so only the index needs holding. A negative value's halves round
 * down. */
TT_INLINE tt_lanes16 tt_lanes_tanh(tt_lanes32 z) {
    const tt_lanes32 sign = z >> 31;
    const tt_lanes32 index = lesser(early(z >> 12) ^ sign, tt_lanes_copy(TT_TANH_STEPS - 1));
    return (between_entries(index, (z ^ sign) & 0xFFF, sign) + early(sign + 0x800)) >> 12;
}

TT_INLINE tt_lanes16 tt_lanes_tanh_slope(tt_lanes16 y) {
    return 32767 - (tt_lanes_mul(y, y) >> 15);
}

#endif
