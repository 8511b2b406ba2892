/* The forward pass of many rows, eight at a time on AVX2. */
#include "tt_host_batch.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#pragma GCC optimize("unroll-loops")
#endif

#define TT_TANH_STEPS 512
#include "tt_tanh.h"

#define ROWS 8
typedef int32_t tt_lanes32 __attribute__((vector_size(32)));
#define VECTOR(operation, a, b) ((tt_lanes32)_mm256_##operation((__m256i)(a), (__m256i)(b)))

/* In each lane, the value at its index and the next. */
TT_INLINE tt_lanes32 gather(const int16_t *values, tt_lanes32 index) {
    return (tt_lanes32)_mm256_i32gather_epi32((const int *)values, (__m256i)index, 2);
}

#define table_pairs(index) gather(tt_tanh_table, index)

#include "tt_host_batch_layers.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

const tt_batch_kernel tt_batch_avx2 = {make, forward};
#endif
