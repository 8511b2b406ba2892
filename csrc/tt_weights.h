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
    int16_t inputs;     /* 1 to 1,000 */
    int16_t units;      /* 1 to 1,000 */
    uint16_t follow;    /* 1 - momentum in Q16, or 0 for no momentum */
    uint8_t limit_bits; /* 0 to 3 */
    uint8_t activation; /* tt_activation */
    uint8_t bias;       /* 1 if each unit has a bias; it counts as input number `inputs` */
    uint8_t along;      /* 1 if vector lanes run along the inputs, 0 if across the units */
} tt_layer;
/* cffi: end */

#ifdef TT_PACKED_TOPS
#define TT_PACKED_WORDS(inputs) (((inputs) + 1) / 2)
#else
#define TT_PACKED_WORDS(inputs) 0
#endif

/* The length of the int32_t array that holds a layer; `bias` and `momentum` are 0 or 1. */
#define TT_WEIGHT_WORDS(inputs, units, bias, momentum)                                             \
    ((units) * (TT_PACKED_WORDS(inputs) + ((inputs) + (bias)) * (1 + (momentum))))
#define TT_LAYER_WORDS(inputs, units) TT_WEIGHT_WORDS(inputs, units, 1, 0)

#define TT_HALF_TOP INT32_C(0x8000) /* added to a stored weight, so its top half is rounded */

/* A layer of tanh units with biases and no momentum, which takes TT_LAYER_WORDS. */
TT_INLINE tt_layer tt_tanh_layer(int inputs, int units, int limit_bits) {
    const tt_layer layer = {(int16_t)inputs, (int16_t)units, 0, (uint8_t)limit_bits, TT_TANH, 1, 0};
    return layer;
}

TT_INLINE int tt_unit_lanes(tt_layer layer) {
    return layer.along ? 1 : TT_LANES;
}

TT_INLINE int tt_input_lanes(tt_layer layer) {
    return layer.along ? TT_LANES : 1;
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

TT_INLINE int16_t tt_layer_top(tt_layer layer, const int32_t *w, int unit, int input) {
    return (int16_t)(w[tt_layer_index(layer, unit, input)] >> 16);
}

TT_INLINE int32_t tt_layer_get(tt_layer layer, const int32_t *w, int unit, int input) {
    return w[tt_layer_index(layer, unit, input)] - TT_HALF_TOP;
}

TT_INLINE int32_t tt_layer_get_goal(tt_layer layer, const int32_t *w, int unit, int input) {
    return w[tt_layer_index(layer, unit, input) + (layer.follow ? TT_LANES : 0)] - TT_HALF_TOP;
}

TT_INLINE int32_t tt_stored(int32_t weight) {
    return tt_sat31((weight < INT32_C(1) << 30 ? weight : INT32_C(1) << 30) + TT_HALF_TOP);
}

/* Set a weight and its goal. Any value is held to the limit. */
TT_INLINE void tt_layer_set_moving(tt_layer layer, int32_t *w, int unit, int input, int32_t weight,
                                   int32_t goal) {
    int32_t *cell = &w[tt_layer_index(layer, unit, input)];
    cell[0] = tt_stored(weight);
    if (layer.follow) {
        cell[TT_LANES] = tt_stored(goal);
    }
#ifdef TT_PACKED_TOPS
    if (input < layer.inputs) {
        tt_pack_top(&w[tt_row(layer, unit)], input, cell[0]);
    }
#endif
}

/* Set a weight at rest. Set every weight before the first use of a layer. */
TT_INLINE void tt_layer_set(tt_layer layer, int32_t *w, int unit, int input, int32_t weight) {
    tt_layer_set_moving(layer, w, unit, input, weight, weight);
}

#endif
