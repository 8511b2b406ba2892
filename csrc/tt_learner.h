/* One normalised gradient step of the assist net on a sample from the replay buffer. Normalising
 * makes each step take the same part of the miss, so one pair of rates serves every plant. */
#ifndef TT_LEARNER_H
#define TT_LEARNER_H

#include "tt_model.h"
#include "tt_replay.h"

#define TT_LARGEST_MISS 983        /* 0.03 in Q15: an outlier counts for no more */
#define TT_BIAS ((int32_t)1 << 22) /* the bias's input times itself, in tt_dot's Q22 */

/* How the output's sum changes with each hidden unit's, Q14. */
static inline void tt_learner_sensitivity(const tt_model *model, const tt_config *config,
                                          const int16_t *h, int16_t *g) {
    config = TT_FOLDED(config);
    for (uint8_t j = 0; j < config->hidden; j++) {
        int16_t weight = tt_layer_top(tt_model_output(config), model->w2, 0, j);
        g[j] = (int16_t)(tt_mul(weight, tt_tanh_slope(h[j])) >> 14);
    }
}

/* Returns what the step adds to the output of the pass `now`, to first order, Q28. */
static inline int32_t tt_learner_step(tt_model *model, const tt_config *config,
                                      const tt_sample *sample, const tt_pass *now) {
    config = TT_FOLDED(config);
    const int inputs = config->features;
    const int units = config->hidden;
    tt_pass then;
    int16_t g[TT_MAX_HIDDEN];
    int16_t g_now[TT_MAX_HIDDEN];
    for (int i = 0; i < inputs; i++) {
        then.x[i] = sample->x[i];
    }
    tt_model_forward(model, config, &then);
    tt_learner_sensitivity(model, config, then.h, g);
    tt_learner_sensitivity(model, config, now->h, g_now);
    int16_t gap = (int16_t)tt_within((int32_t)sample->target - then.y[0], TT_LARGEST_MISS);
    int32_t miss = tt_mul(gap, tt_tanh_slope(then.y[0])); /* Q30, as are both steps */

    tt_gain hh = tt_gain_of((uint32_t)(tt_dot(then.h, then.h, units) + TT_BIAS));
    tt_gain xx = tt_gain_of((uint32_t)(tt_dot(then.x, then.x, inputs) + TT_BIAS));
    tt_gain gg = tt_gain_of((uint32_t)tt_dot(g, g, units) + 10486U); /* 0.01 in Q20 */
    int32_t step2 = tt_amplify(miss, tt_product(tt_inverse(hh), TT_GAIN(0.1 * 8, 22 - 3)));
    int32_t step1 =
        tt_amplify(miss, tt_product(tt_inverse(tt_product(xx, gg)), TT_GAIN(0.3 * 2, 42 - 1)));

    tt_unit_update(tt_model_output(config), model->w2, 0, step2, then.h);
    for (int j = 0; j < units; j++) {
        tt_unit_update(tt_model_hidden(config), model->w1, j, tt_scale(step1, g[j]), then.x);
    }

    int32_t via_output = tt_multiply(step2, tt_dot(then.h, now->h, units) + TT_BIAS, 22 + 1);
    int32_t via_hidden = tt_multiply(tt_multiply(step1, tt_dot(g, g_now, units), 20 + 1),
                                     tt_dot(then.x, now->x, inputs) + TT_BIAS, 22);
    return tt_scale(tt_add_sat(via_output, via_hidden), tt_tanh_slope(now->y[0]));
}

#endif
