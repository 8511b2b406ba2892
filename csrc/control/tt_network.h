/* Net: two tanh layers, each with a bias.
 *
 *     h = tanh(W1 x + b1)        y = tanh(W2 h + b2)
 *
 * A policy's may have no biases, and momentum. The host folds its slopes into its weights. */
#ifndef TT_NETWORK_H
#define TT_NETWORK_H

#include <stdbool.h>

#include "tt_gain.h"
#include "tt_net.h"
#include "tt_sizes.h"

/* cffi: begin */
#define TT_HIDDEN_LIMIT_BITS 3 /* weights lie within 2^bits */

typedef struct {
    tt_rates teaching; /* these five are a policy's, as in tt_net and tt_layer; otherwise 0 */
    tt_factor bias_rate;
    int32_t amplitude;
    uint16_t hidden_follow, output_follow;
    uint8_t unbiased;
    uint8_t features, hidden, outputs;
    uint8_t output_limit_bits;
} tt_network_config;

typedef struct {
    int32_t w1[TT_WEIGHT_WORDS(TT_MAX_FEATURES, TT_MAX_HIDDEN, 1, TT_MAX_CELL - 1)];
    int32_t
        w2[TT_WEIGHT_WORDS(TT_MAX_HIDDEN + TT_SPARE_LANES, TT_MAX_COMMANDS, 1, TT_MAX_CELL - 1)];
} tt_network;

/* One pass through the net, Q15. */
typedef struct {
    int16_t x[TT_MAX_FEATURES];
    int16_t h[TT_MAX_HIDDEN];
    int16_t y[TT_MAX_COMMANDS];
} tt_pass;
/* cffi: end */

#ifdef TT_FIXED_LOOP
static const tt_network_config tt_loop_network = TT_LOOP_NETWORK;
#endif

TT_INLINE tt_layer tt_network_hidden(const tt_network_config *config) {
    return tt_tanh_layer(config->features, config->hidden, TT_HIDDEN_LIMIT_BITS);
}

TT_INLINE tt_layer tt_network_output(const tt_network_config *config) {
    tt_layer layer = tt_tanh_layer(config->hidden, config->outputs, config->output_limit_bits);
    layer.along = 1;
    return layer;
}

/* As tt_setting, so that the settings take no memory. */
TT_INLINE tt_factor tt_network_rate(const tt_factor *rate) {
    const tt_factor copy = {rate->mantissa, rate->shift};
    return copy;
}

/* Both layers, with what only a policy has. */
TT_INLINE tt_net tt_network_whole(const tt_network_config *config) {
    config = TT_FOLDED(config, tt_loop_network);
    const tt_rates *rates = &config->teaching;
    tt_net net = {
        tt_network_hidden(config),
        tt_network_output(config),
        {tt_network_rate(&rates->output), tt_network_rate(&rates->hidden), rates->hidden_shift},
        tt_network_rate(&config->bias_rate),
        config->amplitude};
    net.hidden.follow = config->hidden_follow;
    net.output.follow = config->output_follow;
    net.hidden.bias = net.output.bias = !config->unbiased;
    return net;
}

/* The second half of a pass: from pass->h to pass->y. */
TT_SHARED void tt_network_finish(const tt_network *network, const tt_network_config *config,
                                 tt_pass *pass) {
    tt_layer_forward(tt_network_output(TT_FOLDED(config, tt_loop_network)), network->w2, pass->h,
                     pass->y);
}

TT_SHARED void tt_network_forward(const tt_network *network, const tt_network_config *config,
                                  tt_pass *pass) {
    tt_layer_forward(tt_network_hidden(TT_FOLDED(config, tt_loop_network)), network->w1, pass->x,
                     pass->h);
    tt_network_finish(network, config, pass);
}

typedef struct {
    tt_layer layer;
    int unit, input;
    bool later;  /* it is in the output layer */
    bool absent; /* it is a bias, and there are none */
} tt_place;

/* Weights by one index: the hidden layer first, and a neuron at a time with its bias last. */
TT_INLINE tt_place tt_network_place(const tt_network_config *config, unsigned index) {
    config = TT_FOLDED(config, tt_loop_network);
    const unsigned first = config->hidden * (config->features + 1U);
    const bool later = index >= first;
    const tt_net net = tt_network_whole(config);
    const tt_layer layer = later ? net.output : net.hidden;
    const unsigned row = (unsigned)layer.inputs + 1;
    index -= later ? first : 0;
    const int input = (int)(index % row);
    const tt_place place = {layer, (int)(index / row), input, later,
                            !layer.bias && input == layer.inputs};
    return place;
}

static inline int32_t tt_network_get(const tt_network *network, const tt_network_config *config,
                                     unsigned index) {
    const tt_place at = tt_network_place(config, index);
    const int32_t *words = at.later ? network->w2 : network->w1;
    return at.absent ? 0 : tt_layer_get(at.layer, words, at.unit, at.input);
}

static inline void tt_network_set(tt_network *network, const tt_network_config *config,
                                  unsigned index, int32_t weight) {
    const tt_place at = tt_network_place(config, index);
    if (!at.absent) {
        tt_layer_set(at.layer, at.later ? network->w2 : network->w1, at.unit, at.input, weight);
    }
}

#endif
