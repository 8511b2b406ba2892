/* The shape of a layer, and where its weights lie in the array that the caller owns.
 *
 * A layer's weights lie within its limit, 2^limit_bits, and every format is a fraction of that:
 *
 *     weight   32 bits, Q30 of the limit   what learning adds to
 *     top      16 bits, Q14 of the limit   the weight, rounded: what the forward pass multiplies
 *     step     32 bits, Q31 of the limit   what a weight moves by when its input is 1
 *
 * With momentum each weight also has a goal: where it would coast to if no more steps came.
 * A unit's row is a cell for each input and then one for the bias; a cell is a weight and its goal.
 * A core that multiplies two pairs at once keeps a packed copy of the tops in front of the row. */
#ifndef TT_WEIGHTS_H
#define TT_WEIGHTS_H

#include "tt_lanes.h"

/* cffi: begin */
enum tt_activation { TT_TANH, TT_LOGISTIC, TT_LINEAR };

typedef struct {
    int inputs;      /* 1 to 1,000 */
    int units;       /* 1 to 1,000 */
    unsigned follow; /* 1 - momentum in Q16, or 0 for no momentum */
    int limit_bits;  /* 0 to 3 */
    int activation;  /* tt_activation */
    int bias;        /* 1 if each unit has a bias; it counts as input number `inputs` */
    int along;       /* 1 if vector lanes run along the inputs, 0 if across the units */
} tt_layer;
/* cffi: end */

#ifdef TT_PACKED_TOPS
#define TT_PACKED_WORDS(inputs) (((inputs) + 1) / 2)
#define tt_keep_tops(word, even, odd) (*(word) = tt_pack_tops(even, odd))
#else
#define TT_PACKED_WORDS(inputs) 0
#define tt_keep_tops(word, even, odd) ((void)(word), (void)(even), (void)(odd))
#endif

/* The length of the int32_t array that holds a layer; `bias` and `momentum` are 0 or 1. */
#define TT_WEIGHT_WORDS(inputs, units, bias, momentum)                                             \
    ((units) * (TT_PACKED_WORDS(inputs) + ((inputs) + (bias)) * (1 + (momentum))))

/* A layer of tanh units with biases and no momentum. */
TT_INLINE tt_layer tt_tanh_layer(int inputs, int units, int limit_bits) {
    const tt_layer layer = {inputs, units, 0, limit_bits, TT_TANH, 1, 0};
    return layer;
}

TT_INLINE int tt_unit_lanes(tt_layer layer) {
    return 1 + !layer.along * (TT_LANES - 1);
}

TT_INLINE int tt_input_lanes(tt_layer layer) {
    return TT_LANES / tt_unit_lanes(layer);
}

TT_INLINE int tt_cell_words(tt_layer layer) {
    return layer.follow ? 2 * TT_LANES : TT_LANES;
}

/* Where in a row the cell of an input starts. */
TT_INLINE int tt_cell(tt_layer layer, int input) {
    const int column = (int)((unsigned)input / (unsigned)tt_input_lanes(layer));
    return TT_PACKED_WORDS(layer.inputs) + column * tt_cell_words(layer);
}

TT_INLINE int tt_bias_cell(tt_layer layer) {
    return tt_cell(layer, layer.inputs + tt_input_lanes(layer) - 1);
}

/* Where the row of a unit starts. */
TT_INLINE int tt_row(tt_layer layer, int unit) {
    const int row = (int)((unsigned)unit / (unsigned)tt_unit_lanes(layer));
    return row * (tt_bias_cell(layer) + layer.bias * tt_cell_words(layer));
}

TT_INLINE int tt_layer_index(tt_layer layer, int unit, int input) {
    const int row = tt_row(layer, unit) + unit % tt_unit_lanes(layer);
    if (TT_LANES > 1 && input == layer.inputs) {
        return row + tt_bias_cell(layer);
    }
    return row + tt_cell(layer, input) + input % tt_input_lanes(layer);
}

/* The groups of four in which a unit sums its products. */
TT_INLINE int tt_fours(tt_layer layer) {
    return (layer.inputs + 3) / 4;
}

/* What is added to a weight to store it, so that the forward pass has no rounding to do: half of
 * a top's last bit, or for a bias the one that tt_four_products takes off each four. */
TT_INLINE int32_t tt_offset(tt_layer layer, int input) {
    return input == layer.inputs ? tt_fours(layer) * INT32_C(512) : INT32_C(0x8000);
}

TT_INLINE int32_t tt_layer_get(tt_layer layer, const int32_t *w, int unit, int input) {
    return w[tt_layer_index(layer, unit, input)] - tt_offset(layer, input);
}

/* Fill a cell with words as they are stored, held to the limit.  */
TT_INLINE void tt_cell_fill(tt_layer layer, int32_t *w, int unit, int input, int32_t weight,
                            int32_t goal) {
    int32_t *cell = &w[tt_layer_index(layer, unit, input)];
    cell[0] = tt_sat31(weight);
    if (layer.follow) {
        cell[TT_LANES] = tt_sat31(goal);
    }
#ifdef TT_PACKED_TOPS
    if (input < layer.inputs) {
        int32_t *pair = &w[tt_row(layer, unit) + input / 2];
        *pair = input % 2 ? tt_pack_tops((int16_t)*pair * 0x10000, cell[0])
                          : tt_pack_tops(cell[0], *pair);
    }
#endif
}

/* Set a weight at rest; any value is held to the limit. Set every weight before using a layer. */
TT_INLINE void tt_layer_set(tt_layer layer, int32_t *w, int unit, int input, int32_t weight) {
    const int32_t stored =
        (weight < INT32_C(1) << 30 ? weight : INT32_C(1) << 30) + tt_offset(layer, input);
    tt_cell_fill(layer, w, unit, input, stored, stored);
}

/* A layer's state is the words of its cells, a unit at a time: the same on every core. These give
 * the end of the state that they copied. */
TT_INLINE int32_t *tt_layer_save(tt_layer layer, const int32_t *w, int32_t *state) {
    for (int unit = 0; unit < layer.units; unit++) {
        for (int input = 0; input < layer.inputs + layer.bias; input++) {
            const int32_t *cell = &w[tt_layer_index(layer, unit, input)];
            *state++ = cell[0];
            if (layer.follow) {
                *state++ = cell[TT_LANES];
            }
        }
    }
    return state;
}

TT_INLINE const int32_t *tt_layer_load(tt_layer layer, int32_t *w, const int32_t *state) {
    for (int unit = 0; unit < layer.units; unit++) {
        for (int input = 0; input < layer.inputs + layer.bias; input++) {
            const int32_t *goal = layer.follow ? state + 1 : state;
            tt_cell_fill(layer, w, unit, input, *state, *goal);
            state = goal + 1;
        }
    }
    return state;
}

/* The same, for a constant in TT_FLASH that tt_layer_save gave. */
TT_INLINE const int32_t *tt_layer_start(tt_layer layer, int32_t *w, const int32_t *state) {
#if defined(TT_PACKED_TOPS) || TT_LANES > 1
    return tt_layer_load(layer, w, state);
#else
    for (int i = 0; i < tt_row(layer, layer.units); i++) {
        w[i] = TT_READ_FLASH32(&state[i]);
    }
    return &state[tt_row(layer, layer.units)];
#endif
}

#endif
