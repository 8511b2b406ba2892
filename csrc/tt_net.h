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

typedef struct {
    tt_layer hidden, output;
    tt_rates rates;
    tt_factor bias_rate; /* takes the place of rates.output for the output layer's biases */
    int32_t amplitude;   /* Q16; multiplies the outputs */
} tt_net;
/* cffi: end */

#define TT_UNIT_AMPLITUDE INT32_C(0x10000)

/* factor * value, rounded and saturated. */
TT_INLINE int32_t tt_apply(tt_factor factor, int32_t value) {
    const int32_t scaled = tt_scale(value, factor.mantissa);
    return factor.shift < 0 ? tt_shift_round(scaled, -factor.shift)
                            : tt_shift_sat(scaled, factor.shift);
}

/* Take x through the hidden layer to h, and on to y. The outputs are tt_net_output(y[k]). */
TT_INLINE void tt_net_forward(tt_net net, const int32_t *w1, const int32_t *w2, const tt_value *x,
                              tt_value *h, tt_value *y) {
    tt_layer_forward(net.hidden, w1, x, h);
    tt_layer_forward(net.output, w2, h, y);
}

TT_INLINE int16_t tt_net_output(tt_net net, int16_t y) {
    return net.amplitude == TT_UNIT_AMPLITUDE ? y : tt_sat16(tt_scale(net.amplitude, y));
}

/* A logistic unit's output, back on the scale of tanh. The rates carry the half in its slope. */
#define TT_AS_TANH(layer, y) ((layer).activation == TT_LOGISTIC ? ((y) - 0x4000) * 2 + 1 : (y))

/* The local gradient of an output, Q30: its error times the slope of its activation. */
TT_INLINE int32_t tt_output_gradient(tt_net net, int16_t y, int16_t target) {
    const int32_t error = (int32_t)target - tt_net_output(net, y);
    if (net.output.activation == TT_LINEAR) {
        return error * INT32_C(0x8000);
    }
    return error * tt_tanh_slope((int16_t)TT_AS_TANH(net.output, y));
}

/* The step of a hidden unit that gave h, from what the outputs send back. */
TT_INLINE tt_lanes32 tt_hidden_step(tt_net net, const int32_t *w2, int unit, tt_lanes16 h,
                                    const int32_t *back) {
    const int shift = net.rates.hidden_shift;
    tt_lanes32 sum = tt_lanes_copy(0);
    TT_UNROLL
    for (int k = 0; k < net.output.units; k++) {
        const tt_lanes32 weight =
            tt_lanes_load(&w2[tt_row(net.output, k) + tt_cell(net.output, unit)]);
        sum += tt_lanes_scale(tt_lanes_copy(back[k]), (tt_lanes16)(weight >> 16));
    }
    const tt_lanes32 step =
        tt_lanes_scale(sum, tt_lanes_tanh_slope((tt_lanes16)TT_AS_TANH(net.hidden, h)));
    return shift ? tt_lanes_saturate(step, 32 - shift) * ((int32_t)1 << shift) : step;
}

/* Learn from a forward pass that took x through h to y. `back` is scratch, one for each output. */
TT_INLINE void tt_net_learn(tt_net net, int32_t *TT_RESTRICT w1, int32_t *TT_RESTRICT w2,
                            const tt_value *x, const tt_value *h, const tt_value *y,
                            const tt_value *target, int32_t *TT_RESTRICT back) {
    for (int k = 0; k < net.output.units; k++) {
        back[k] =
            tt_apply(net.rates.hidden, tt_output_gradient(net, (int16_t)y[k], (int16_t)target[k]));
    }
    for (int j = 0; j < net.hidden.units; j += TT_LANES) {
        const tt_lanes32 step = tt_hidden_step(net, w2, j, tt_lanes_get(&h[j], TT_LANES), back);
        tt_unit_update(net.hidden, w1, j, step, x);
    }
    for (int k = 0; k < net.output.units; k++) {
        const int32_t gradient = tt_output_gradient(net, (int16_t)y[k], (int16_t)target[k]);
        tt_row_update(net.output, &w2[tt_row(net.output, k)],
                      tt_lanes_copy(tt_apply(net.rates.output, gradient)),
                      tt_lanes_copy(tt_apply(net.bias_rate, gradient)), h);
    }
}

/* tt_net_learn for two layers with no amplitudes. */
TT_INLINE void tt_backpropagate(tt_layer hidden, tt_layer output, tt_rates rates, int32_t *w1,
                                int32_t *w2, const tt_value *x, const tt_value *h,
                                const tt_value *y, const tt_value *target, int32_t *back) {
    const tt_net net = {hidden, output, rates, rates.output, TT_UNIT_AMPLITUDE};
    tt_net_learn(net, w1, w2, x, h, y, target, back);
}

/* A net's state is its weights in order, a unit at a time and the bias last, each followed by its
 * goal if its layer has momentum. These copy one layer's part, and return where the next begins. */
TT_INLINE int32_t *tt_layer_save(tt_layer layer, const int32_t *w, int32_t *state) {
    for (int unit = 0; unit < layer.units; unit++) {
        for (int input = 0; input < layer.inputs + layer.bias; input++) {
            *state++ = tt_layer_get(layer, w, unit, input);
            if (layer.follow) {
                *state++ = tt_layer_get_goal(layer, w, unit, input);
            }
        }
    }
    return state;
}

TT_INLINE const int32_t *tt_layer_load(tt_layer layer, int32_t *w, const int32_t *state,
                                       int in_flash) {
    for (int unit = 0; unit < layer.units; unit++) {
        for (int input = 0; input < layer.inputs + layer.bias; input++) {
            const int32_t *goal = layer.follow ? state + 1 : state;
            tt_layer_set_moving(layer, w, unit, input, in_flash ? TT_READ_FLASH32(state) : *state,
                                in_flash ? TT_READ_FLASH32(goal) : *goal);
            state = goal + 1;
        }
    }
    return state;
}

#endif
