/* One layer of neurons: its forward pass, and the update of its weights.
 *
 * Inputs and outputs are Q15. Pass a constant shape and it folds into the code. */
#ifndef TT_LAYER_H
#define TT_LAYER_H

#include "tt_weights.h"

/* The sum of top * x over the four inputs from `first`, less one, in Q29 of the limit.
 * Tops have 15 bits, so the sum lies in (-2^31, 2^31], and taking one off makes it fit. */
TT_INLINE tt_lanes32 tt_four_products(tt_layer layer, const int32_t *row, int first,
                                      const tt_value *x) {
    const int count = layer.inputs - first;
#if defined(TT_PACKED_TOPS)
    return tt_packed_products(&row[first / 2], &x[first], count);
#else
    const int32_t *cell = &row[tt_cell(layer, first)];
    const int words = tt_cell_words(layer);
    tt_lanes32 sum = tt_lanes_copy(-1);
    if (TT_LANES > 1 && layer.along) {
        return tt_lanes_fours(cell, &x[first]);
    }
    sum = tt_lanes_product(sum, cell, &x[first]);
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
    const int stride = TT_LANES > 1 && layer.along ? TT_LANES : 4;
    tt_lanes32 sum = tt_lanes_copy(0);
    TT_UNROLL
    for (int first = 0; first < layer.inputs; first += stride) {
        sum += (tt_four_products(layer, row, first, x) >> 8) + 1;
    }
    if (layer.along) {
        sum = tt_lanes_total(sum);
    }
    return layer.bias ? sum + (tt_lanes_load(&row[tt_bias_cell(layer)]) >> 9) - (TT_HALF_TOP >> 9)
                      : sum;
}

/* A logistic unit gives (1 + tanh) / 2, so its weights are half of those in the textbooks. */
TT_INLINE tt_lanes16 tt_activate(tt_layer layer, tt_lanes32 sum) {
    if (layer.activation == TT_LINEAR) {
        const int shift = 6 - layer.limit_bits;
        return (tt_lanes16)tt_lanes_saturate((sum + (1 << (shift - 1))) >> shift, 16);
    }
    const tt_lanes16 y = tt_lanes_tanh(sum >> (3 - layer.limit_bits));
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

/* Give a cell its new goal, and return its weight.
 *
 * A step moves the goal, and the weight closes the part `follow` of its gap to the goal. That is
 * the textbook's momentum, but only the goal needs a limit, and no rounding can pile up: the weight
 * never passes the goal, and the goal moves only with a step. */
TT_INLINE tt_lanes32 tt_cell_move(tt_layer layer, int32_t *cell, tt_lanes32 unlimited) {
    const tt_lanes32 goal = tt_lanes_sat31(unlimited);
    tt_lanes32 weight = goal;
    if (layer.follow) {
        weight = tt_lanes_load(cell);
        weight += tt_lanes_portion(goal - weight, layer.follow);
        tt_lanes_store(&cell[TT_LANES], goal);
    }
    tt_lanes_store(cell, weight);
    return weight;
}

TT_INLINE tt_lanes32 tt_cell_goal(tt_layer layer, const int32_t *cell) {
    return tt_lanes_load(&cell[layer.follow ? TT_LANES : 0]);
}

/* Move each weight of a row by step * x, rounded, and its bias by bias_step. */
TT_INLINE void tt_row_update(tt_layer layer, int32_t *TT_RESTRICT row, tt_lanes32 step,
                             tt_lanes32 bias_step, const tt_value *TT_RESTRICT x) {
    TT_UNROLL
    for (int i = 0; i < layer.inputs; i += tt_input_lanes(layer)) {
        int32_t *cell = &row[tt_cell(layer, i)];
        const tt_lanes16 input = tt_lanes_get(&x[i], tt_input_lanes(layer));
        const tt_lanes32 weight =
            tt_cell_move(layer, cell, tt_lanes_scale_add(tt_cell_goal(layer, cell), step, input));
#ifdef TT_PACKED_TOPS
        tt_pack_top(row, i, weight);
#endif
        (void)weight;
    }
    if (layer.bias) {
        int32_t *cell = &row[tt_bias_cell(layer)];
        tt_cell_move(layer, cell, tt_cell_goal(layer, cell) + (bias_step >> 1));
    }
}

/* weight[unit][i] += step * x[i] and bias[unit] += step, held to the limit. Any step is safe. */
TT_INLINE void tt_unit_update(tt_layer layer, int32_t *w, int unit, tt_lanes32 step,
                              const tt_value *x) {
    tt_row_update(layer, &w[tt_row(layer, unit)], step, step, x);
}

#endif
