/* The forward pass built on AVX-512, with a row of data in each lane and every weight in all. */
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

#define TT_LANES 1 /* of weights */
#define TT_PACKED_TOPS
#undef TT_UNROLL
#define TT_UNROLL _Pragma("GCC unroll 4")
#define MAX_UNITS 1000

typedef int32_t tt_lanes32 __attribute__((vector_size(64)));
typedef tt_lanes32 tt_lanes16;

/* Two of these make one vector, in which each lane holds that row's pair of values. */
typedef struct {
    int16_t half[TT_BATCH_ROWS];
} tt_value;

#define AVX(operation, a, b) ((tt_lanes32)_mm512_##operation((__m512i)(a), (__m512i)(b)))
#define tt_lanes_copy(value) ((tt_lanes32)_mm512_set1_epi32(value))
#define tt_lanes_load(words) tt_lanes_copy(*(words))

#define tt_lanes_shift_down(value, shift) ((value) >> (shift))

TT_INLINE int32_t tt_pack_tops(int32_t first, int32_t second) {
    return (second >> 16) * 0x10000 + (int32_t)((uint32_t)first >> 16);
}

/* sum, plus the products of the low halves and of the high halves of a and b. */
TT_INLINE tt_lanes32 pair_add(tt_lanes32 sum, tt_lanes32 a, tt_lanes32 b) {
    return sum + AVX(madd_epi16, a, b);
}

/* From memory, because GCC makes a vector of -1 with an instruction that waits for whatever its
 * register held last, which chains each unit to the one before. */
static const volatile int32_t minus_one = -1;

TT_INLINE tt_lanes32 tt_packed_products(const int32_t *tops, const tt_value *x, int count) {
    const tt_lanes32 *pairs = (const tt_lanes32 *)x;
    const tt_lanes32 two = pair_add(tt_lanes_copy(minus_one), pairs[0], tt_lanes_load(&tops[0]));
    return count > 2 ? pair_add(two, pairs[1], tt_lanes_load(&tops[1])) : two;
}

/* Values come in order, so the first of a pair clears the second. */
TT_INLINE void tt_lanes_put(tt_value *value, int lanes, int count, tt_lanes16 y) {
    const uintptr_t is_second = (uintptr_t)value / sizeof *value % 2;
    tt_lanes32 *pair = (tt_lanes32 *)(value - is_second);
    *pair = is_second ? *pair | AVX(sllv_epi32, y, tt_lanes_copy(16)) : y & 0xFFFF;
    (void)lanes, (void)count;
}

TT_INLINE tt_lanes32 tt_lanes_saturate(tt_lanes32 value, int bits) {
    const int32_t high = ((int32_t)1 << (bits - 1)) - 1;
    return AVX(max_epi32, AVX(min_epi32, value, tt_lanes_copy(high)), tt_lanes_copy(-high - 1));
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

TT_INLINE tt_lanes16 tt_lanes_tanh(tt_lanes32 z) {
    const tt_lanes32 size = AVX(min_epi32, z ^ (z >> 31), tt_lanes_copy((383 << 12) - 1));
    const tt_lanes32 part = size & 0xFFF;
    const __m512i index = (__m512i)((((size << 4) & ~0xFFFF) | (size >> 12)) + 0x10000);
    const __m512i ends =
        choose(index, 256, choose(index, 128, look_up(0, index), look_up(128, index)),
               look_up(256, index));
    const __m512i y = (__m512i)(pair_add(tt_lanes_copy(0x800), (tt_lanes32)ends,
                                         (part << 16) | (0x1000 - part)) >>
                                12);
    const __m512i zero = _mm512_setzero_si512();
    return (tt_lanes32)_mm512_mask_sub_epi32(y, _mm512_cmplt_epi32_mask((__m512i)z, zero), zero, y);
}

#include "tt_forward.h"

struct tt_batch {
    tt_layer hidden, output;
    int32_t weights[];
};

static const int32_t *fill(tt_layer layer, int32_t *w, const int32_t *weights) {
    for (int unit = 0; unit < layer.units; unit++) {
        for (int input = 0; input < layer.inputs + layer.bias; input++) {
            tt_layer_set(layer, w, unit, input, *weights++);
        }
    }
    return weights;
}

tt_batch *tt_batch_new(const void *hidden, const void *output, const int32_t *weights) {
    tt_layer first = *(const tt_layer *)hidden, second = *(const tt_layer *)output;
    first.follow = second.follow = 0;
    const size_t words = (size_t)tt_row(first, first.units) + (size_t)tt_row(second, second.units);
    tt_batch *batch = calloc(1, sizeof *batch + words * sizeof(int32_t));
    if (batch) {
        batch->hidden = first;
        batch->output = second;
        fill(second, &batch->weights[tt_row(first, first.units)],
             fill(first, batch->weights, weights));
    }
    return batch;
}

void tt_batch_forward(const tt_batch *batch, const int32_t *x, size_t rows, int32_t *y) {
    const tt_layer hidden = batch->hidden, output = batch->output;
    const tt_lanes32 row = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const __m512i starts = (__m512i)(row * hidden.inputs);
    tt_lanes32 in[TT_BATCH_WIDEST / 2], h[MAX_UNITS / 2], out[TT_BATCH_WIDEST / 2];
    int16_t narrow[TT_BATCH_ROWS * (TT_BATCH_WIDEST + 1)] = {0};
    for (size_t done = 0; done < rows; done += TT_BATCH_ROWS) {
        for (int i = 0; i < hidden.inputs; i++, x += TT_BATCH_ROWS) {
            const __m256i values = _mm512_cvtepi32_epi16(_mm512_loadu_si512(x));
            memcpy(&narrow[i * TT_BATCH_ROWS], &values, sizeof values);
        }
        for (int i = 0; i < hidden.inputs; i += 2) { /* past the last input, the top is zero */
            in[i / 2] = (tt_lanes32)_mm512_i32gather_epi32(starts, &narrow[i], 2);
        }
        /* The usual layer goes by itself, so that its constants fold. */
        if (hidden.bias && hidden.activation == TT_TANH && hidden.limit_bits == 3) {
            tt_layer_forward(tt_tanh_layer(hidden.inputs, hidden.units, 3), batch->weights,
                             (const tt_value *)in, (tt_value *)h);
        } else {
            tt_layer_forward(hidden, batch->weights, (const tt_value *)in, (tt_value *)h);
        }
        tt_layer_forward(output, &batch->weights[tt_row(hidden, hidden.units)], (const tt_value *)h,
                         (tt_value *)out);
        for (int k = 0; k < output.units; k++) {
            const tt_lanes32 values =
                (k % 2 ? out[k / 2] : AVX(sllv_epi32, out[k / 2], tt_lanes_copy(16))) >> 16;
            if (output.units == 1) {
                memcpy(y, &values, sizeof values);
            } else {
                _mm512_i32scatter_epi32(&y[k], (__m512i)(row * output.units), (__m512i)values, 4);
            }
        }
        y += TT_BATCH_ROWS * output.units;
    }
}

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
