/* The layers built on vectors: AVX2 on x86-64, and NEON on 64-bit ARM. */
#if defined(__GNUC__) && (defined(__x86_64__) || defined(__aarch64__))
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#define TT_LANES_AVX2
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif
#else
#include <arm_neon.h>
#endif

typedef int32_t tt_value;
#include "tt_host_lanes.h"

#include "tt_host_net.h"

#ifdef __x86_64__
/* Rounds TT_LANES values to Q15 and stores them, if all lie within +-1. */
TT_INLINE int quantize_lanes(const void *values, int single, tt_value *q15) {
    tt_lanes32 rounded;
    if (single) {
        const __m256 value = _mm256_loadu_ps(values);
        const __m256 size = _mm256_andnot_ps(_mm256_set1_ps(-0.0F), value);
        if (_mm256_movemask_ps(_mm256_cmp_ps(size, _mm256_set1_ps(1), _CMP_NLE_UQ))) {
            return 0;
        }
        rounded = (tt_lanes32)_mm256_cvtps_epi32(value * 32768);
    } else {
        const __m256d low = _mm256_loadu_pd(values),
                      high = _mm256_loadu_pd((const double *)values + 4);
        const __m256d sign = _mm256_set1_pd(-0.0), one = _mm256_set1_pd(1);
        if (_mm256_movemask_pd(
                _mm256_or_pd(_mm256_cmp_pd(_mm256_andnot_pd(sign, low), one, _CMP_NLE_UQ),
                             _mm256_cmp_pd(_mm256_andnot_pd(sign, high), one, _CMP_NLE_UQ)))) {
            return 0;
        }
        rounded = (tt_lanes32)_mm256_set_m128i(_mm256_cvtpd_epi32(high * 32768),
                                               _mm256_cvtpd_epi32(low * 32768));
    }
    tt_lanes_store(q15, lesser(rounded, tt_lanes_copy(32767)));
    return 1;
}
#else
TT_INLINE int quantize_lanes(const void *values, int single, tt_value *q15) {
    int32x4_t rounded;
    if (single) {
        const float32x4_t value = vld1q_f32(values);
        if (!vminvq_u32(vcaleq_f32(value, vdupq_n_f32(1)))) {
            return 0;
        }
        rounded = vcvtnq_s32_f32(value * 32768.0F);
    } else {
        const float64x2_t low = vld1q_f64(values), high = vld1q_f64((const double *)values + 2),
                          one = vdupq_n_f64(1);
        if (!vminvq_u32(vreinterpretq_u32_u64(vcaleq_f64(low, one) & vcaleq_f64(high, one)))) {
            return 0;
        }
        rounded = vcombine_s32(vmovn_s64(vcvtnq_s64_f64(low * 32768.0)),
                               vmovn_s64(vcvtnq_s64_f64(high * 32768.0)));
    }
    tt_lanes_store(q15, lesser((tt_lanes32)rounded, tt_lanes_copy(32767)));
    return 1;
}
#endif

#include "tt_host_rows.h"

#if defined(__x86_64__) && defined(__clang__)
#pragma clang attribute pop
#endif

const tt_host_kernel tt_host_vector = {words, exchange, save, load, predict, learn};
#else
typedef int tt_host_has_no_vectors; /* C forbids an empty file */
#endif
