/* One normalised gradient step of the assist net on a sample from the replay buffer. Normalising
 * makes each step take the same part of the error, so one pair of rates serves every plant. With
 * the bias's 1 counted in x and h,
 *
 *     delta = (target - y) (1 - y^2)               g[j] = W2[j] (1 - h[j]^2)
 *     W2 += delta h / (4 h.h)                      W1[j] += delta g[j] x / (x.x (g.g + 1/64))
 *
 * A step has several parts, which may fall on different ticks. */
#ifndef TT_GRADIENT_H
#define TT_GRADIENT_H

#include "tt_network.h"
#include "tt_q24.h"

/* cffi: begin */
typedef struct {
    tt_pass pass;             /* of the sample */
    int16_t g[TT_MAX_HIDDEN]; /* how the output's sum changes with each hidden unit's, Q14 */
    int32_t target;           /* Q15 */
    int32_t hidden_step, output_step; /* Q30 */
} tt_gradient;
/* cffi: end */

#define TT_LARGEST_ERROR 2048                /* 1/16 in Q15: an outlier counts for no more */
#define TT_LARGEST_STEP INT32_C(0x3F000000)  /* 63/64 in Q30 */
#define TT_NORM_BITS (15 + 15 - 8)           /* tt_dot drops 8 bits, so x.x and h.h are Q22 */
#define TT_G_NORM_BITS (14 + 14 - 8)         /* and g.g is Q20 */
#define TT_OUTPUT_RATE_BITS 2                /* the output layer takes a quarter of the error */
#define TT_BIAS (INT32_C(1) << TT_NORM_BITS) /* the bias's input times itself */
#define TT_DAMPING 16384U                    /* 1/64 in Q20: it bounds the step while g is small */

#if TT_LANES == 1
#define tt_lanes_mul tt_mul
#endif

TT_SHARED tt_gain tt_gradient_norm(const int16_t *values, uint8_t count, uint32_t least) {
    return tt_gain_of((uint32_t)tt_dot(values, values, count) + least);
}

/* The caller has put the sample in gradient->pass.x. */
TT_INLINE void tt_gradient_pass(tt_gradient *gradient, const tt_network *network,
                                const tt_network_config *config) {
    tt_pass *pass = &gradient->pass;
    tt_network_forward(network, config, pass);
    for (uint8_t j = 0; j < config->hidden; j += TT_LANES) {
        const tt_lanes16 weight = tt_lanes_top(&network->w2[tt_cell(tt_network_output(config), j)]);
        const tt_lanes16 slope = tt_lanes_tanh_slope(tt_lanes_get(&pass->h[j], TT_LANES));
        /* Q14 of the limit, which is 2, times Q15 is Q28: 14 bits down is Q14. */
        const tt_lanes16 g = (tt_lanes16)(tt_lanes_shift_up(tt_lanes_mul(weight, slope), 2) >> 16);
        tt_lanes_put(&gradient->g[j], TT_LANES, config->hidden - j, g);
    }
}

/* The size of each layer's step. */
TT_INLINE void tt_gradient_size(tt_gradient *gradient, const tt_network_config *config) {
    const tt_pass *pass = &gradient->pass;
    const int16_t error = (int16_t)tt_q24_within(gradient->target - pass->y[0], TT_LARGEST_ERROR);
    const int32_t delta = tt_mul_shared(error, tt_tanh_slope(pass->y[0]));

    /* delta is Q30, so a step is too once its divisor's own scale is undone. Of the layer's limit,
     * 2, that is the Q31 that tt_unit_update takes. For the hidden layer, whose limit is 8, a step
     * times g is Q30 + Q14 - 16 = Q28, which is again Q31 of the limit. */
    const tt_gain hh = tt_gradient_norm(pass->h, config->hidden, TT_BIAS);
    const tt_gain xx = tt_gradient_norm(pass->x, config->features, TT_BIAS);
    const tt_gain gg = tt_gradient_norm(gradient->g, config->hidden, TT_DAMPING);
    gradient->output_step =
        tt_mul_gain_sat(delta, tt_shifted(tt_inverse(hh), TT_NORM_BITS - TT_OUTPUT_RATE_BITS));
    const int32_t step = tt_mul_gain_sat(
        delta, tt_shifted(tt_inverse(tt_product(xx, gg)), TT_NORM_BITS + TT_G_NORM_BITS));
    gradient->hidden_step = tt_q24_within(step, TT_LARGEST_STEP);
}

TT_INLINE void tt_gradient_apply_output(const tt_gradient *gradient, tt_network *network,
                                        const tt_network_config *config) {
    tt_unit_update(tt_network_output(config), network->w2, 0, tt_lanes_copy(gradient->output_step),
                   gradient->pass.h);
}

TT_INLINE void tt_gradient_apply_hidden(const tt_gradient *gradient, tt_network *network,
                                        const tt_network_config *config) {
    for (uint8_t j = 0; j < config->hidden; j += TT_LANES) {
        const tt_lanes32 step = tt_lanes_mul_q16_round(tt_lanes_copy(gradient->hidden_step),
                                                       tt_lanes_get(&gradient->g[j], TT_LANES));
        tt_unit_update(tt_network_hidden(config), network->w1, j, step, gradient->pass.x);
    }
}

#endif
