/* One layer of neurons, on weights that the caller owns.
 *
 * A layer's weights lie within its limit, 2^limit_bits, and every format is a fraction of that:
 *
 *     weight   32 bits, Q30 of the limit   what learning adds to
 *     top      16 bits, Q14 of the limit   the weight, rounded: what the forward pass multiplies
 *     step     32 bits, Q31 of the limit   what a weight moves by when its input is 1
 *
 * Inputs and outputs are Q15. Pass a constant shape and it folds into the code. */
#ifndef TT_LAYER_H
#define TT_LAYER_H

#include "tt_tanh.h"

/* cffi: begin */
enum tt_activation { TT_TANH, TT_LOGISTIC, TT_LINEAR };

typedef struct {
    uint16_t inputs;    /* at most 1,000 */
    uint16_t units;     /* neurons */
    uint16_t follow;    /* 1 - momentum in Q16, or 0 for no momentum */
    uint8_t limit_bits; /* 0 to 3 */
    uint8_t activation; /* tt_activation */
    uint8_t bias;       /* 1 if each unit has a bias; it counts as input number `inputs` */
} tt_layer;
/* cffi: end */

/* The length of the int32_t array that holds a layer with biases and no momentum. */
#define TT_LAYER_WORDS(inputs, units) ((units) * ((inputs) + 1))

#define TT_HALF_TOP 0x8000 /* added to each stored weight, so that its top half is rounded */

TT_INLINE tt_layer tt_tanh_layer(int inputs, int units, int limit_bits) {
    const tt_layer layer = {(uint16_t)inputs, (uint16_t)units, 0, (uint8_t)limit_bits, TT_TANH, 1};
    return layer;
}

TT_INLINE int tt_layer_index(tt_layer layer, int unit, int input) {
    return unit * (layer.inputs + layer.bias) + input;
}

TT_INLINE int16_t tt_layer_top(tt_layer layer, const int32_t *w, int unit, int input) {
    return (int16_t)(w[tt_layer_index(layer, unit, input)] >> 16);
}

TT_INLINE int32_t tt_layer_get(tt_layer layer, const int32_t *w, int unit, int input) {
    return w[tt_layer_index(layer, unit, input)] - TT_HALF_TOP;
}

/* Any value is held to the limit. Set every weight before the first use of a layer. */
TT_INLINE void tt_layer_set(tt_layer layer, int32_t *w, int unit, int input, int32_t weight) {
    w[tt_layer_index(layer, unit, input)] = tt_saturate(tt_add_sat(weight, TT_HALF_TOP), 31);
}

TT_INLINE void tt_layer_forward(tt_layer layer, const int32_t *w, const int16_t *x, int16_t *y) {
    for (int unit = 0; unit < layer.units; unit++) {
        int32_t sum = layer.bias ? tt_layer_get(layer, w, unit, layer.inputs) >> 9 : 0;
        for (int first = 0; first < layer.inputs; first += 4) {
            int32_t four = -1;
            for (int i = first; i < first + 4 && i < layer.inputs; i++) {
                four += tt_mul(tt_layer_top(layer, w, unit, i), x[i]);
            }
            sum += (four >> 8) + 1;
        }
        y[unit] = tt_tanh(sum >> (3 - layer.limit_bits));
    }
}

/* weight[unit][i] += step * x[i], rounded and held to the limit; the bias moves by step. */
TT_INLINE void tt_unit_update(tt_layer layer, int32_t *w, int unit, int32_t step,
                              const int16_t *x) {
    int32_t *row = &w[tt_layer_index(layer, unit, 0)];
    for (int i = 0; i < layer.inputs; i++) {
        row[i] = tt_saturate(row[i] + tt_scale(step, x[i]), 31);
    }
    if (layer.bias) {
        row[layer.inputs] = tt_saturate(row[layer.inputs] + (step >> 1), 31);
    }
}

#endif
