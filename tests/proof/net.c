/* One inductive step of the net: any activations, limits, momentum, rates and amplitude that the
 * host can write, any weights within their limit, any row, and the weights within their limit
 * again. The sizes come from the command line. */
#include "common.h"

#include "tt_net.h"

static int32_t w1[TT_WEIGHT_WORDS(INPUTS, HIDDEN, BIAS, MOMENTUM)];
static int32_t w2[TT_WEIGHT_WORDS(HIDDEN, OUTPUTS, BIAS, MOMENTUM)];
static tt_net net = {.hidden = {.inputs = INPUTS, .units = HIDDEN, .bias = BIAS},
                     .output = {.inputs = HIDDEN, .units = OUTPUTS, .bias = BIAS}};

static void any_layer(tt_layer *layer, int last_activation) {
    ANY(layer->follow, MOMENTUM, MOMENTUM * UINT16_MAX);
    ANY(layer->limit_bits, 0, 3);
    ANY(layer->activation, TT_TANH, last_activation);
}

static void any_factor(tt_factor *factor, int largest_mantissa, int largest_shift) {
    ANY(factor->mantissa, 0, largest_mantissa);
    ANY(factor->shift, -31, largest_shift);
}

static void invariant(void) {
    weights(w1, sizeof w1 / sizeof *w1);
    weights(w2, sizeof w2 / sizeof *w2);
}

int main(void) {
    int16_t x[INPUTS], h[HIDDEN], y[OUTPUTS], target[OUTPUTS];
    int32_t back[OUTPUTS];
    Frama_C_make_unknown((char *)x, sizeof x);
    Frama_C_make_unknown((char *)target, sizeof target);
    any_layer(&net.hidden, TT_LOGISTIC);
    any_layer(&net.output, TT_LINEAR);
    any_factor(&net.rates.output, INT16_MAX, 30);
    any_factor(&net.bias_rate, INT16_MAX, 30);
    any_factor(&net.rates.hidden, BACK_MANTISSA, BACK_SHIFT);
    ANY(net.rates.hidden_shift, 0, 30);
    ANY(net.amplitude, 1, INT32_MAX);
    invariant();
    /*@ split net.hidden.activation; */
    /*@ split net.output.activation; */
    tt_net_forward(net, w1, w2, x, h, y);
    tt_net_learn(net, w1, w2, x, h, y, target, back);
    checking = 1;
    invariant();
    return 0;
}
