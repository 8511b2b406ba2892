/* A net of two layers: the forward pass, and one step of backpropagation. */
#ifndef TT_NET_H
#define TT_NET_H

#include "tt_layer.h"

/* cffi: begin */
typedef struct {
    int16_t mantissa; /* the factor is mantissa / 2^16 * 2^shift */
    int8_t shift;     /* -31 to 30 */
} tt_factor;

typedef struct {
    tt_factor output;     /* from an output's local gradient, Q30, to its step */
    tt_factor hidden;     /* from the same to what it sends back to the hidden layer */
    uint8_t hidden_shift; /* the part of the hidden rate that would overflow if applied sooner */
} tt_rates;
/* cffi: end */

TT_INLINE int32_t tt_apply(tt_factor factor, int32_t value) {
    const int32_t scaled = tt_scale(value, factor.mantissa);
    return factor.shift < 0 ? tt_shift_round(scaled, -factor.shift)
                            : tt_shift_sat(scaled, factor.shift);
}

/* The local gradient of an output that gave y and should have given target, Q30. */
TT_INLINE int32_t tt_output_gradient(int16_t y, int16_t target) {
    return ((int32_t)target - y) * tt_tanh_slope(y);
}

/* Learn from a forward pass that took x through h to y. `back` is scratch, one for each output. */
TT_INLINE void tt_backpropagate(tt_layer hidden, tt_layer output, tt_rates rates, int32_t *w1,
                                int32_t *w2, const int16_t *x, const int16_t *h, const int16_t *y,
                                const int16_t *target, int32_t *back) {
    for (int k = 0; k < output.units; k++) {
        back[k] = tt_apply(rates.hidden, tt_output_gradient(y[k], target[k]));
    }
    for (int j = 0; j < hidden.units; j++) {
        int32_t sum = 0;
        for (int k = 0; k < output.units; k++) {
            sum += tt_scale(back[k], tt_layer_top(output, w2, k, j));
        }
        const int32_t step = tt_scale(sum, tt_tanh_slope(h[j]));
        tt_unit_update(hidden, w1, j, tt_shift_sat(step, rates.hidden_shift), x);
    }
    for (int k = 0; k < output.units; k++) {
        const int32_t step = tt_apply(rates.output, tt_output_gradient(y[k], target[k]));
        tt_unit_update(output, w2, k, step, h);
    }
}

#endif
