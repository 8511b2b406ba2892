/* The forward pass of many rows, sixteen at a time on AVX-512. */
#include "tt_host_batch.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512bw"))), apply_to = function)
#else
#pragma GCC target("avx512bw")
#pragma GCC optimize("unroll-loops")
#endif

#define TT_TANH_STEPS 512 /* whole vectors of the table can then be read */
#include "tt_tanh.h"

#define ROWS 16
typedef int32_t tt_lanes32 __attribute__((vector_size(64)));
#define VECTOR(operation, a, b) ((tt_lanes32)_mm512_##operation((__m512i)(a), (__m512i)(b)))

/* In each lane, the value at its index and the next. */
TT_INLINE tt_lanes32 gather(const int16_t *values, tt_lanes32 index) {
    return (tt_lanes32)_mm512_i32gather_epi32((__m512i)index, values, 2);
}

/* For each 16-bit index, `set` if it has this bit and otherwise `clear`. */
TT_INLINE __m512i choose(__m512i index, int16_t bit, __m512i clear, __m512i set) {
    return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, _mm512_set1_epi16(bit)), clear,
                                   set);
}

/* The table's entries at 16-bit indices, where they lie among the 128 from `first`. */
TT_INLINE __m512i look_up(int first, __m512i index) {
    const __m512i *entries = (const __m512i *)&tt_tanh_table[first];
    return choose(index, 64,
                  _mm512_permutex2var_epi16(_mm512_loadu_si512(&entries[0]), index,
                                            _mm512_loadu_si512(&entries[1])),
                  _mm512_permutex2var_epi16(_mm512_loadu_si512(&entries[2]), index,
                                            _mm512_loadu_si512(&entries[3])));
}

/* `gather` from the table, which is quicker from registers. */
TT_INLINE tt_lanes32 table_pairs(tt_lanes32 first) {
    const __m512i index = (__m512i)((first << 16 | first) + 0x10000);
    return (tt_lanes32)choose(index, 256,
                              choose(index, 128, look_up(0, index), look_up(128, index)),
                              look_up(256, index));
}

#include "tt_host_batch_layers.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

const tt_batch_kernel tt_batch_avx512 = {make, forward};
#endif
