/* The layers built on eight lanes of AVX2: the primitives of tt_lanes.h, and nothing more. */
#if defined(__x86_64__) && defined(__GNUC__)
#include <float.h>
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#include "tt_tanh.h"

#define TT_LANES 8

typedef int32_t tt_lanes32 __attribute__((vector_size(32)));
typedef tt_lanes32 tt_lanes16;
typedef int32_t tt_value;

#define AVX(operation, a, b) ((tt_lanes32)_mm256_##operation((__m256i)(a), (__m256i)(b)))

TT_INLINE tt_lanes32 tt_lanes_load(const int32_t *words) {
    return (tt_lanes32)_mm256_loadu_si256((const __m256i *)words);
}

TT_INLINE void tt_lanes_store(int32_t *words, tt_lanes32 lanes) {
    _mm256_storeu_si256((__m256i *)words, (__m256i)lanes);
}

TT_INLINE tt_lanes32 tt_lanes_copy(int32_t value) {
    return (tt_lanes32)_mm256_set1_epi32(value);
}

TT_INLINE tt_lanes16 tt_lanes_get(const tt_value *values, int lanes) {
    return lanes == 1 ? tt_lanes_copy(*values) : tt_lanes_load(values);
}

TT_INLINE void tt_lanes_put(tt_value *values, int lanes, int count, tt_lanes16 y) {
    const tt_lanes32 lane = {0, 1, 2, 3, 4, 5, 6, 7};
    if (lanes == 1) {
        *values = y[0];
    } else {
        tt_lanes_store(values, count < TT_LANES ? y & (lane < count) : y);
    }
}

/* The product of a 16-bit value and the low half of each lane of `low`, whose top half is zero. */
TT_INLINE tt_lanes32 multiply(tt_lanes32 low, tt_lanes16 value) {
    return AVX(madd_epi16, low, value);
}

TT_INLINE tt_lanes32 top_half(tt_lanes32 lanes) {
    return (tt_lanes32)_mm256_srli_epi32((__m256i)lanes, 16);
}

TT_INLINE tt_lanes16 tt_lanes_top(const int32_t *words) {
    return tt_lanes_load(words) >> 16;
}

TT_INLINE tt_lanes32 tt_lanes_shift_down(tt_lanes32 value, int shift) {
    return AVX(srav_epi32, value, tt_lanes_copy(shift));
}

TT_INLINE tt_lanes32 tt_lanes_shift_up(tt_lanes32 value, int shift) {
    return AVX(sllv_epi32, value, tt_lanes_copy(shift));
}

TT_INLINE tt_lanes16 tt_lanes_mul_q14(tt_lanes16 a, tt_lanes16 b) {
    return (multiply(a & 0xFFFF, b) + 0x2000) >> 14;
}

TT_INLINE tt_lanes32 tt_lanes_product(tt_lanes32 sum, const int32_t *cell, const tt_value *x) {
    return sum + multiply(top_half(tt_lanes_load(cell)), tt_lanes_copy(*x));
}

TT_INLINE tt_lanes32 tt_lanes_fours(const int32_t *cell, const tt_value *x) {
    tt_lanes32 sum = multiply(top_half(tt_lanes_load(cell)), tt_lanes_load(x));
    sum = AVX(add_epi32, sum, _mm256_shuffle_epi32((__m256i)sum, 0xB1));
    sum = AVX(add_epi32, sum - 1, _mm256_shuffle_epi32((__m256i)sum, 0x4E));
    return sum;
}

TT_INLINE tt_lanes32 tt_lanes_total(tt_lanes32 halves) {
    return halves + (tt_lanes32)_mm256_permute2x128_si256((__m256i)halves, (__m256i)halves, 1);
}

TT_INLINE tt_lanes32 tt_lanes_saturate(tt_lanes32 value, int bits) {
    const int32_t high = ((int32_t)1 << (bits - 1)) - 1;
    return AVX(max_epi32, AVX(min_epi32, value, tt_lanes_copy(high)), tt_lanes_copy(-high - 1));
}

TT_INLINE tt_lanes32 tt_lanes_sat31(tt_lanes32 value) {
    return tt_lanes_saturate(value, 31);
}

TT_INLINE tt_lanes32 tt_lanes_scale(tt_lanes32 a, tt_lanes16 b) {
    return multiply(top_half(a), b) + (((a & 0xFFFF) * b + 0x8000) >> 16);
}

TT_INLINE tt_lanes32 tt_lanes_scale_add(tt_lanes32 sum, tt_lanes32 a, tt_lanes16 b) {
    return sum + tt_lanes_scale(a, b);
}

TT_INLINE tt_lanes32 tt_lanes_approach(tt_lanes32 from, tt_lanes32 to, uint16_t part) {
    const tt_lanes32 gap = to - from;
    return from + (gap >> 16) * part + AVX(mulhi_epu16, gap, tt_lanes_copy(part));
}

TT_INLINE tt_lanes16 tt_lanes_tanh(tt_lanes32 z) {
    const tt_lanes32 size = AVX(min_epi32, z ^ (z >> 31), tt_lanes_copy(TT_TANH_END));
    const tt_lanes32 part = size & 0xFFF;
    const __m256i ends =
        _mm256_i32gather_epi32((const int *)tt_tanh_table, (__m256i)(size >> 12), 2);
    const tt_lanes32 y = (AVX(madd_epi16, ends, (part << 16) + (0x1000 - part)) + 0x800) >> 12;
    return AVX(sign_epi32, y, z);
}

TT_INLINE tt_lanes16 tt_lanes_tanh_slope(tt_lanes16 y) {
    return 32767 - (multiply(y & 0xFFFF, y) >> 15);
}

#include "tt_host_net.h"

static int quantize(const double *values, size_t count, tt_value *q15) {
    const __m256i lane = _mm256_set_epi64x(3, 2, 1, 0);
    const __m256d one = _mm256_set1_pd(1), largest = _mm256_set1_pd(DBL_MAX);
    __m256d beyond = _mm256_setzero_pd(), broken = _mm256_setzero_pd();
    for (size_t i = 0; i < count; i += 4) {
        const __m256d value =
            count - i >= 4
                ? _mm256_loadu_pd(&values[i])
                : _mm256_maskload_pd(
                      &values[i],
                      _mm256_cmpgt_epi64(_mm256_set1_epi64x((long long)(count - i)), lane));
        const __m256d size = _mm256_andnot_pd(_mm256_set1_pd(-0.0), value);
        const __m256d held =
            _mm256_max_pd(_mm256_min_pd(value, _mm256_set1_pd(32767 / 32768.0)), -one);
        beyond = _mm256_or_pd(beyond, _mm256_cmp_pd(size, one, _CMP_GT_OQ));
        broken = _mm256_or_pd(broken, _mm256_cmp_pd(size, largest, _CMP_NLE_UQ));
        _mm_storeu_si128((__m128i *)&q15[i], _mm256_cvtpd_epi32(held * 32768));
    }
    return (_mm256_movemask_pd(beyond) ? TT_SATURATED : 0) |
           (_mm256_movemask_pd(broken) ? TT_NOT_FINITE : 0);
}

#include "tt_host_rows.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

const tt_host_kernel tt_host_avx2 = {words, exchange, save, load, predict, learn};
#else
typedef int tt_host_has_no_avx2; /* C forbids an empty file */
#endif
