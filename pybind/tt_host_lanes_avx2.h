/* What tt_host_lanes.h takes from AVX2. One instruction there multiplies the 16-bit halves of two
 * lanes, and adds the two products. */
#ifndef TT_HOST_LANES_AVX2_H
#define TT_HOST_LANES_AVX2_H

#include <immintrin.h>

#define AVX(operation, a, b) ((tt_lanes32)_mm256_##operation((__m256i)(a), (__m256i)(b)))

#define tt_lanes_shift_down(value, shift)                                                          \
    (TT_CONSTANT(shift) ? (value) >> (shift) : AVX(srav_epi32, value, tt_lanes_copy(shift)))
#define tt_lanes_shift_up(value, shift) AVX(sllv_epi32, value, tt_lanes_copy(shift))
#define tt_lanes_mul(a, b) AVX(madd_epi16, (a) & 0xFFFF, b)
#define times_top(words, b) AVX(madd_epi16, _mm256_srli_epi32((__m256i)(words), 16), b)
#define any_negative(lanes) _mm256_movemask_ps((__m256)(lanes))
#define lesser(a, b) AVX(min_epi32, a, b)
#define greater(a, b) AVX(max_epi32, a, b)
#define part_of_bottom(words, part) AVX(mulhi_epu16, words, tt_lanes_copy(part))
#define widened(values)                                                                            \
    ((tt_lanes32)(sizeof *(values) == 2                                                            \
                      ? _mm256_cvtepi16_epi32(_mm_loadu_si128((const void *)(values)))             \
                      : _mm256_loadu_si256((const void *)(values))))

/* A tick waits for its input, which is 16 bits wide, and a batch of rows for its weights. */
TT_INLINE tt_lanes32 top_times_one(tt_lanes32 words, tt_value x) {
    return sizeof x == 2 ? times_top(words, _mm256_set1_epi16((int16_t)x))
                         : AVX(madd_epi16, words, tt_lanes_copy(x * 0x10000));
}

/* Keeps a sum in the order written, in which the term that takes longest comes last. */
TT_INLINE tt_lanes32 early(tt_lanes32 lanes) {
    __asm__("" : "+x"(lanes));
    return lanes;
}

TT_INLINE tt_lanes32 between_entries(tt_lanes32 index, tt_lanes32 part, tt_lanes32 sign) {
    const __m256i ends = _mm256_i32gather_epi32((const int *)tt_tanh_table, (__m256i)index, 2);
    return AVX(madd_epi16, ends, AVX(sub_epi16, ((part << 16) + (0x1000 - part)) ^ sign, sign));
}

#endif
