/* The forward pass of one layer, to be read from tt_layer_forward at the end upwards.
 *
 *     sum[unit] = bias[unit] + weight[unit] . x        tt_unit_sum
 *     y[unit] = activation(sum[unit])                  tt_activate
 *
 * Inputs and outputs are Q15. Pass a constant shape and it folds into the code. */
#ifndef TT_FORWARD_H
#define TT_FORWARD_H

#include "tt_weights.h"

#define TT_PRODUCT_BITS (14 + 15) /* a top times an input, as a fraction of the limit */
#define TT_SUM_BITS 21            /* which leaves 10 bits of room for 1,000 of them and the bias */

/* The sum of top * x over `count` inputs from `first`, at most four, less one: Q29 of the limit.
 * Tops have 15 bits, so the sum lies in (-2^31, 2^31], and taking one off makes it fit. */
TT_INLINE tt_lanes32 tt_four_products(tt_layer layer, const int32_t *row, const tt_value *x,
                                      int first, int count) {
#ifdef TT_PACKED_TOPS
    (void)layer;
    return tt_packed_products(&row[(unsigned)first / 2], &x[first], count);
#else
    const int32_t *cell = &row[tt_cell(layer, first)];
    const int words = tt_cell_words(layer);
    tt_lanes32 sum = tt_lanes_product(tt_lanes_copy(-1), cell, &x[first]);
    if (count > 1) {
        sum = tt_lanes_product(sum, &cell[words], &x[first + 1]);
    }
    if (count > 2) {
        sum = tt_lanes_product(sum, &cell[2 * words], &x[first + 2]);
    }
    if (count > 3) {
        sum = tt_lanes_product(sum, &cell[3 * words], &x[first + 3]);
    }
    return sum;
#endif
}

/* A unit's weighted sum, in Q21 of the limit: its bias, and each four products rounded up. */
TT_INLINE tt_lanes32 tt_unit_sum(tt_layer layer, const int32_t *row, const tt_value *x) {
    tt_lanes32 sum =
        layer.bias ? tt_lanes_shift_down(tt_lanes_load(&row[tt_bias_cell(layer)]), 30 - TT_SUM_BITS)
                   : tt_lanes_copy(tt_fours(layer));
    int first = 0;
#if TT_LANES > 1
    if (layer.along) { /* where a vector holds two fours, an empty last one still takes one off */
        return tt_lanes_fours(sum + tt_fours(layer) % (TT_LANES / 4), row, tt_cell_words(layer), x,
                              layer.inputs);
    }
#endif
    TT_UNROLL
    for (; first + 4 <= layer.inputs; first += 4) {
#ifdef tt_add_four
        if (TT_CONSTANT(layer.follow)) {
            sum = tt_add_four(sum, &row[tt_cell(layer, first)], tt_cell_words(layer), &x[first]);
            continue;
        }
#endif
        sum += tt_four_products(layer, row, x, first, 4) >> (TT_PRODUCT_BITS - TT_SUM_BITS);
    }
    if (first < layer.inputs) {
        sum += tt_four_products(layer, row, x, first, layer.inputs - first) >>
               (TT_PRODUCT_BITS - TT_SUM_BITS);
    }
    return sum;
}

/* Q21 of the limit is plain Q(21 - limit_bits), and goes from there to Q15 or to tanh's Q18.
 * A logistic unit gives (1 + tanh) / 2, so its weights are half of those in the textbooks. */
TT_INLINE tt_lanes16 tt_activate(tt_layer layer, tt_lanes32 sum) {
    if (layer.activation == TT_LINEAR) {
        const int shift = TT_SUM_BITS - layer.limit_bits - 15;
#if TT_LANES > 1
        if (layer.along) { /* the sum is in the first lane */
            return tt_lanes_copy(tt_sat16((sum[0] + (1 << (shift - 1))) >> shift));
        }
#endif
        return (tt_lanes16)tt_lanes_saturate(tt_lanes_shift_down(sum + (1 << (shift - 1)), shift),
                                             16);
    }
    const tt_lanes32 z = tt_lanes_shift_down(sum, TT_SUM_BITS - layer.limit_bits - TT_TANH_BITS);
#if TT_LANES > 1
    const tt_lanes16 y = layer.along ? tt_lanes_copy(tt_tanh(z[0])) : tt_lanes_tanh(z);
#else
    const tt_lanes16 y = tt_lanes_tanh(z);
#endif
    return layer.activation == TT_LOGISTIC ? (tt_lanes16)((y >> 1) + 0x4000) : y;
}

TT_INLINE void tt_layer_forward(tt_layer layer, const int32_t *TT_RESTRICT w,
                                const tt_value *TT_RESTRICT x, tt_value *TT_RESTRICT y) {
    for (int unit = 0; unit < layer.units; unit += tt_unit_lanes(layer)) {
        const tt_lanes16 output =
            tt_activate(layer, tt_unit_sum(layer, &w[tt_row(layer, unit)], x));
        tt_lanes_put(&y[unit], tt_unit_lanes(layer), layer.units - unit, output);
    }
}

#endif
