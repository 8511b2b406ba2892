/* The forward pass with a row of data in each lane, and every weight in all of them. The including
 * file supplies ROWS, tt_lanes32, VECTOR, gather and table_pairs. */
#ifndef TT_HOST_BATCH_LAYERS_H
#define TT_HOST_BATCH_LAYERS_H

#define TT_LANES 1 /* of weights */
#define TT_PACKED_TOPS
#undef TT_UNROLL
#define TT_UNROLL _Pragma("GCC unroll 4")
#define MAX_UNITS 1000

typedef tt_lanes32 tt_lanes16;

/* Two of these make one vector, in which each lane holds that row's pair of values. */
typedef struct {
    int16_t half[ROWS];
} tt_value;

#define tt_lanes_copy(value) ((tt_lanes32){0} + (value))
#define tt_lanes_load(words) tt_lanes_copy(*(words))
#define tt_lanes_shift_down(value, shift) ((value) >> (shift))
#define TO_TOP(lanes) VECTOR(sllv_epi32, lanes, tt_lanes_copy(16))

TT_INLINE int32_t tt_pack_tops(int32_t first, int32_t second) {
    return (second >> 16) * 0x10000 + (int32_t)((uint32_t)first >> 16);
}

/* sum, plus the products of the low halves and of the high halves of a and b. */
TT_INLINE tt_lanes32 pair_add(tt_lanes32 sum, tt_lanes32 a, tt_lanes32 b) {
    return sum + VECTOR(madd_epi16, a, b);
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
    *pair = is_second ? *pair | TO_TOP(y) : y & 0xFFFF;
    (void)lanes, (void)count;
}

TT_INLINE tt_lanes32 tt_lanes_saturate(tt_lanes32 value, int bits) {
    const int32_t high = ((int32_t)1 << (bits - 1)) - 1;
    return VECTOR(max_epi32, VECTOR(min_epi32, value, tt_lanes_copy(high)),
                  tt_lanes_copy(-high - 1));
}

TT_INLINE tt_lanes16 tt_lanes_tanh(tt_lanes32 z) {
    const tt_lanes32 sign = z >> 31;
    const tt_lanes32 size = VECTOR(min_epi32, z ^ sign, tt_lanes_copy((383 << 12) - 1));
    const tt_lanes32 part = size & 0xFFF;
    const tt_lanes32 y =
        pair_add(tt_lanes_copy(0x800), table_pairs(size >> 12), (part << 16) | (0x1000 - part)) >>
        12;
    return (y ^ sign) - sign;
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

static tt_batch *make(const void *hidden, const void *output, const int32_t *weights) {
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

static void forward(const tt_batch *batch, const int32_t *x, size_t rows, int32_t *y) {
    const tt_layer hidden = batch->hidden, output = batch->output;
    tt_lanes32 starts, in[TT_BATCH_WIDEST / 2], h[MAX_UNITS / 2], out[TT_BATCH_WIDEST / 2];
    int16_t narrow[TT_BATCH_VALUES + 2];
    for (int row = 0; row < ROWS; row++) {
        starts[row] = row * hidden.inputs;
    }
    const size_t values = rows * (size_t)hidden.inputs;
    for (size_t i = 0; i < values; i++) {
        narrow[i] = (int16_t)x[i];
    }
    narrow[values] = 0;
    for (size_t done = 0; done < rows; done += ROWS) {
        for (int i = 0; i < hidden.inputs; i += 2) { /* past the last input, the top is zero */
            in[i / 2] = gather(&narrow[done * (size_t)hidden.inputs + (size_t)i], starts);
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
            const tt_lanes32 lanes = (k % 2 ? out[k / 2] : TO_TOP(out[k / 2])) >> 16;
            if (output.units == 1) {
                memcpy(y, &lanes, sizeof lanes);
                continue;
            }
            for (int row = 0; row < ROWS; row++) {
                y[row * output.units + k] = lanes[row];
            }
        }
        y += ROWS * output.units;
    }
}

#endif
