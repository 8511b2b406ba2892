/* A net of two layers: the forward pass, and one step of backpropagation.
 *
 *     h = f(W1 x + b1),  y = g(W2 h + b2)                        tt_net_forward
 *     delta[k] = (target[k] - y[k]) g'(y[k])                     tt_output_gradient
 *     step[j] = hidden rate * f'(h[j]) sum(W2[k][j] delta[k])    tt_hidden_step
 *     W1[j] += step[j] x,  W2[k] += output rate * delta[k] h     tt_net_learn */
#ifndef TT_NET_H
#define TT_NET_H

#include "tt_layer.h"

/* cffi: begin */
typedef struct {
    int16_t mantissa; /* not negative; the factor is mantissa / 2^16 * 2^shift */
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
TT_INLINE int32_t tt_mul_factor_sat(tt_factor factor, int32_t value) {
    const int32_t scaled = tt_mul_q16_round(value, factor.mantissa);
    if (factor.shift < 0) {
        return tt_shift_round(scaled, -factor.shift);
    }
    return factor.shift == 1 ? scaled * 2 : tt_shift_sat(scaled, factor.shift);
}

TT_INLINE int tt_same(tt_factor a, tt_factor b) {
    return a.mantissa == b.mantissa && a.shift == b.shift;
}

/* Take x through the hidden layer to h, and on to y. The outputs are tt_net_output(y[k]). */
TT_INLINE void tt_net_forward(tt_net net, const int32_t *w1, const int32_t *w2, const tt_value *x,
                              tt_value *h, tt_value *y) {
    tt_layer_forward(net.hidden, w1, x, h);
    TT_FORGET(h);
    tt_layer_forward(net.output, w2, h, y);
}

TT_INLINE int16_t tt_net_output(tt_net net, int16_t y) {
    return net.amplitude == TT_UNIT_AMPLITUDE ? y : tt_sat16(tt_mul_q16_round(net.amplitude, y));
}

/* A logistic unit's output, back on the scale of tanh. The rates carry the half in its slope. */
#define TT_AS_TANH(layer, y) ((layer).activation == TT_LOGISTIC ? ((y) - 0x4000) * 2 + 1 : (y))

/* The local gradient of an output, Q30: its error times the slope of its activation. */
TT_INLINE int32_t tt_output_gradient(tt_net net, int16_t y, int16_t target) {
    const int16_t output = tt_net_output(net, y);
    if (net.output.activation == TT_LINEAR) {
        return tt_shift_up((int32_t)target - output, 15);
    }
    const int16_t slope = tt_tanh_slope((int16_t)TT_AS_TANH(net.output, y));
    return tt_mul(target, slope) - tt_mul(output, slope);
}

/* The step of a hidden unit that gave h, from what the outputs send back. */
TT_INLINE tt_lanes32 tt_hidden_step(tt_net net, const int32_t *w2, int unit, tt_lanes16 h,
                                    const int32_t *back) {
    const tt_lanes16 slope = tt_lanes_tanh_slope((tt_lanes16)TT_AS_TANH(net.hidden, h));
    const int shift = net.rates.hidden_shift;
    tt_lanes32 sum = tt_lanes_copy(0);
    TT_UNROLL
    for (int k = 0; k < net.output.units; k++) {
        const tt_lanes16 top = tt_lanes_top(&w2[tt_row(net.output, k) + tt_cell(net.output, unit)]);
        const tt_lanes16 path = tt_lanes_mul_q14_round(top, slope);
        sum = k ? tt_lanes_mul_add_q16_round(sum, tt_lanes_copy(back[k]), path)
                : tt_lanes_mul_q16_round(tt_lanes_copy(back[k]), path);
    }
    /*@ split shift; */
    return shift ? tt_lanes_shift_up(tt_lanes_saturate(sum, 32 - shift), shift) : sum;
}

/* The length of tt_net_learn's scratch. With no momentum, `outputs` is enough. */
#define TT_SCRATCH_WORDS(inputs, hidden, outputs)                                                  \
    ((outputs) + (TT_WIDE_WORDS(inputs, hidden) > TT_WIDE_WORDS(hidden, outputs)                   \
                      ? TT_WIDE_WORDS(inputs, hidden)                                              \
                      : TT_WIDE_WORDS(hidden, outputs)))

/* Learn from a forward pass that took x through h to y. `back` is scratch. */
TT_INLINE void tt_net_learn(tt_net net, int32_t *TT_RESTRICT w1, int32_t *TT_RESTRICT w2,
                            const tt_value *x, const tt_value *h, const tt_value *y,
                            const tt_value *target, int32_t *TT_RESTRICT back) {
    TT_FORGET(h);
    TT_FORGET(w2);
    int32_t gradient = 0;
    for (int k = 0; k < net.output.units; k++) {
        gradient = tt_output_gradient(net, (int16_t)y[k], (int16_t)target[k]);
        back[k] = tt_mul_factor_sat(net.rates.hidden, gradient);
    }
    const int32_t *wide = tt_layer_widen(net.hidden, x, &back[net.output.units]);
    for (int j = 0; j < net.hidden.units; j += TT_LANES) {
        const tt_lanes32 step = tt_hidden_step(net, w2, j, tt_lanes_get(&h[j], TT_LANES), back);
        w1 = tt_row_update(net.hidden, w1, step, step, x, wide);
    }
    wide = tt_layer_widen(net.output, h, &back[net.output.units]);
    for (int k = 0; k < net.output.units; k++) {
        if (net.output.units > 1) {
            gradient = tt_output_gradient(net, (int16_t)y[k], (int16_t)target[k]);
        }
        const int32_t step = tt_mul_factor_sat(net.rates.output, gradient);
        const int32_t bias_step = tt_same(net.bias_rate, net.rates.output)
                                      ? step
                                      : tt_mul_factor_sat(net.bias_rate, gradient);
        w2 = tt_row_update(net.output, w2, tt_lanes_copy(step), tt_lanes_copy(bias_step), h, wide);
    }
}

#endif
