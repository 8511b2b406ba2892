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
    const int across_lanes = tt_input_lanes(layer) > 1;
    const int stride = across_lanes ? TT_LANES : 4;
    const tt_lanes32 bias = layer.bias
                                ? tt_lanes_shift_down(tt_lanes_load(&row[tt_bias_cell(layer)]), 9)
                                : tt_lanes_copy(tt_fours(layer));
    tt_lanes32 sum = across_lanes ? tt_lanes_copy(0) : bias;
    TT_UNROLL
    for (int first = 0; first < layer.inputs; first += stride) {
#ifdef tt_add_four
        if (TT_CONSTANT(layer.follow) && layer.inputs - first >= 4) {
            sum = tt_add_four(sum, &row[tt_cell(layer, first)], tt_cell_words(layer), &x[first]);
            continue;
        }
#endif
        sum += tt_four_products(layer, row, first, x) >> 8;
    }
    /* Eight lanes hold two fours. If the last of them is empty, it still took one off. */
    return across_lanes ? bias + tt_lanes_total(sum) + tt_fours(layer) % 2 : sum;
}

/* A logistic unit gives (1 + tanh) / 2, so its weights are half of those in the textbooks. */
TT_INLINE tt_lanes16 tt_activate(tt_layer layer, tt_lanes32 sum) {
    if (layer.activation == TT_LINEAR) {
        const int shift = 6 - layer.limit_bits;
        return (tt_lanes16)tt_lanes_saturate(tt_lanes_shift_down(sum + (1 << (shift - 1)), shift),
                                             16);
    }
    const tt_lanes16 y = tt_lanes_tanh(tt_lanes_shift_down(sum, 3 - layer.limit_bits));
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

/* Move a cell by step * x, or by step for a bias; go on to the next cell; and give the new weight.
 *
 * With momentum the step moves the goal, and the weight closes the part `follow` of its gap to the
 * goal. That is the textbook's rule, but only the goal needs a limit, and no rounding can pile up:
 * the weight never passes the goal, and the goal moves only with a step. */
TT_INLINE tt_lanes32 tt_cell_update(tt_layer layer, int32_t **cell, tt_lanes32 step, tt_lanes16 x,
                                    int is_bias) {
#ifdef tt_cell_step
    const int shift = tt_portion_shift((uint16_t)layer.follow);
    if (shift) {
        is_bias ? tt_cell_add(cell, step >> 1, shift) : tt_cell_step(cell, step, x, shift);
        return 0; /* only packed tops need the weight */
    }
#endif
    tt_lanes32 weight, goal;
    if (layer.follow) {
        tt_load_pair(*cell, &weight, &goal);
    } else {
        goal = tt_lanes_load(*cell);
    }
    goal = tt_lanes_sat31(is_bias ? goal + (step >> 1) : tt_lanes_scale_add(goal, step, x));
    if (layer.follow) {
        weight = tt_lanes_approach(weight, goal, (uint16_t)layer.follow);
        tt_store_pair(*cell, weight, goal);
    } else {
        weight = goal;
        tt_lanes_store(*cell, weight);
    }
    *cell += tt_cell_words(layer);
    return weight;
}

/* Update the cells of the inputs from `first` on, `count` of them, and give the next cell. */
TT_INLINE int32_t *tt_cells_update(tt_layer layer, int32_t *row, int32_t *cell, tt_lanes32 step,
                                   const tt_value *TT_RESTRICT x, int first, int count) {
    const int lanes = tt_input_lanes(layer);
    int i = first;
    TT_UNROLL
    for (; i + lanes < first + count; i += 2 * lanes) {
        const tt_lanes32 even = tt_cell_update(layer, &cell, step, tt_lanes_get(&x[i], lanes), 0);
        const tt_lanes32 odd =
            tt_cell_update(layer, &cell, step, tt_lanes_get(&x[i + lanes], lanes), 0);
        tt_keep_tops(&row[i / 2], even, odd);
    }
    if (i < first + count) {
        const tt_lanes32 last = tt_cell_update(layer, &cell, step, tt_lanes_get(&x[i], lanes), 0);
        tt_keep_tops(&row[i / 2], last, last);
    }
    return cell;
}

/* Move each weight of a row by step * x, rounded, and its bias by bias_step. Gives the next row. */
TT_INLINE int32_t *tt_row_update(tt_layer layer, int32_t *row, tt_lanes32 step,
                                 tt_lanes32 bias_step, const tt_value *TT_RESTRICT x) {
    int32_t *cell = &row[tt_cell(layer, 0)];
    int first = 0;
#ifdef tt_row_step
    if (TT_CONSTANT(layer.follow) && TT_CONSTANT(layer.bias) && TT_CONSTANT(layer.inputs) &&
        layer.inputs < 128 && TT_CONSTANT(step == bias_step) && step == bias_step) {
        int32_t *end = &row[tt_row(layer, 1)];
        tt_row_step(end, step, x, layer.inputs, layer.bias, (uint16_t)layer.follow,
                    tt_portion_shift((uint16_t)layer.follow));
        return end;
    }
#endif
#ifdef TT_UPDATE_RUN /* unrolled runs of this many cells */
    for (; first + TT_UPDATE_RUN <= layer.inputs; first += TT_UPDATE_RUN) {
        cell = tt_cells_update(layer, row, cell, step, x, first, TT_UPDATE_RUN);
    }
#endif
    cell = tt_cells_update(layer, row, cell, step, x, first, layer.inputs - first);
    if (layer.bias) {
        tt_cell_update(layer, &cell, bias_step, tt_lanes_copy(0), 1);
    }
    return cell;
}

/* weight[unit][i] += step * x[i] and bias[unit] += step, held to the limit. Any step is safe. */
TT_INLINE void tt_unit_update(tt_layer layer, int32_t *w, int unit, tt_lanes32 step,
                              const tt_value *x) {
    tt_row_update(layer, &w[tt_row(layer, unit)], step, step, x);
}

#endif
