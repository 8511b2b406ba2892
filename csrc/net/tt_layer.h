/* The update of one unit's weights. tt_cell_update is the arithmetic, and the rest walks a row.
 *
 *     goal += step * x                          Q31 * Q15 / 2^16 is Q30; a bias takes step / 2
 *     weight += follow * (goal - weight)        without momentum, the weight is the goal
 *
 * A core's header may run a cell (tt_cell_step), pairs of them (tt_pairs_step) or a row
 * (tt_row_step) in assembly, to the same bits. */
#ifndef TT_LAYER_H
#define TT_LAYER_H

#include "tt_forward.h"

/* A cell's weight and goal. */
#ifndef tt_load_pair
TT_INLINE void tt_load_pair(const int32_t *words, tt_lanes32 *first, tt_lanes32 *second) {
    *first = tt_lanes_load(words);
    *second = tt_lanes_load(&words[TT_LANES]);
}

TT_INLINE void tt_store_pair(int32_t *words, tt_lanes32 first, tt_lanes32 second) {
    tt_lanes_store(&words[TT_LANES], second);
    tt_lanes_store(words, first);
}
#endif

/* Move a cell by step * x, or by step for a bias; go on to the next cell; and give the new weight.
 *
 * With momentum the step moves the goal, and the weight closes the part `follow` of its gap to the
 * goal. That is the textbook's rule, but only the goal needs a limit, and no rounding can pile up:
 * the weight never passes the goal, and the goal moves only with a step. */
TT_INLINE tt_lanes32 tt_cell_update(tt_layer layer, int32_t **cell, tt_lanes32 step, tt_lanes16 x,
                                    int is_bias) {
#ifdef tt_cell_step
    if (TT_CONSTANT(layer.follow) && layer.follow) {
        const int shift = tt_uq16_shift((uint16_t)layer.follow);
        is_bias ? tt_cell_add(cell, step >> 1, shift, layer.follow)
                : tt_cell_step(cell, step, x, shift, layer.follow);
        return 0; /* only packed tops need the weight */
    }
#endif
    tt_lanes32 weight, goal;
    if (layer.follow) {
        tt_load_pair(*cell, &weight, &goal);
    } else {
        goal = tt_lanes_load(*cell);
    }
    goal = tt_lanes_sat31(is_bias ? goal + (step >> 1) : tt_lanes_mul_add_q16_round(goal, step, x));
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

/* A copy of a layer's inputs in `scratch`, for a core whose tt_pairs_step takes one, or else null.
 */
TT_INLINE const int32_t *tt_layer_widen(tt_layer layer, const tt_value *x, int32_t *scratch) {
#ifdef tt_pairs_step
    if (TT_CONSTANT(layer.follow) && layer.follow && TT_CONSTANT(layer.inputs) &&
        TT_WIDE_WORDS(layer.inputs, layer.units)) {
        tt_widen_pairs(scratch, x, layer.inputs / 2);
        return scratch;
    }
#endif
    (void)layer, (void)x, (void)scratch;
    return 0;
}

/* Move each weight of a row by step * x, rounded, and its bias by bias_step. Gives the next row.
 * `wide` is from tt_layer_widen, or null. */
TT_INLINE int32_t *tt_row_update(tt_layer layer, int32_t *row, tt_lanes32 step,
                                 tt_lanes32 bias_step, const tt_value *TT_RESTRICT x,
                                 const int32_t *wide) {
    int32_t *cell = &row[tt_cell(layer, 0)];
    int first = 0;
#ifdef tt_row_step
    if (TT_CONSTANT(layer.follow) && TT_CONSTANT(layer.bias) && TT_CONSTANT(layer.inputs) &&
        layer.inputs < 128 && TT_CONSTANT(step == bias_step) && step == bias_step) {
        int32_t *end = &row[tt_row(layer, 1)];
        tt_row_step(end, step, x, layer.inputs, layer.bias, (uint16_t)layer.follow,
                    tt_uq16_shift((uint16_t)layer.follow));
        return end;
    }
#endif
#ifdef tt_pairs_step
    if (TT_CONSTANT(layer.follow) && layer.follow && TT_CONSTANT(layer.inputs) && wide) {
        cell = tt_pairs_step(cell, step, wide, layer.inputs / 2, TT_PACKED_WORDS(layer.inputs),
                             (uint16_t)layer.follow, tt_uq16_shift((uint16_t)layer.follow));
        first = layer.inputs / 2 * 2;
    }
#endif
    (void)wide;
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
    tt_row_update(layer, &w[tt_row(layer, unit)], step, step, x, 0);
}

#endif
