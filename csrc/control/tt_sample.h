/* What the model and the net see of the plan, now and in a sample of the replay buffer.
 *
 * A sample is 16 bits each of [level, rate, accel, direction, measured inputs, y - z]. The net
 * takes all but the last, with the rate and the acceleration through tanh, which magnifies slow
 * moves and does not clip quick ones. */
#ifndef TT_SAMPLE_H
#define TT_SAMPLE_H

#include "tt_control.h"

#define TT_MOTION_FEATURES 4
#define TT_DIRECTION 4096 /* the feature for the sign of the rate: an eighth */
#define TT_ROOMY_BITS 2   /* rate, accel and y - z are Q13, which holds +-4 */

/* The plan, with no acceleration. */
TT_STAGE void tt_sample_plan(const tt_running *run, tt_state *state) {
    const tt_plan *plan = &run->plan;
    TT_NEAR(plan);
    state->motion.level = plan->now.level;
    state->motion.rate = plan->now.rate;
    state->motion.accel = 0;
    state->stored = tt_q24(plan->now.level - plan->slow);
    state->direction = tt_shift_up(plan->direction, 24);
    state->inputs = &run->now.x[TT_MOTION_FEATURES];
}

TT_INLINE int16_t tt_sample_roomy(int32_t x) {
    return tt_q24_to_q15(tt_q24_shift(x, -TT_ROOMY_BITS));
}

TT_INLINE int32_t tt_sample_unroomy(int16_t x) {
    return tt_mul_shared(x, 512 << TT_ROOMY_BITS);
}

TT_SHARED void tt_sample_motion(const tt_plan *plan, int16_t *x) {
    x[0] = tt_q24_to_q15(plan->now.level);
    x[1] = tt_sample_roomy(plan->now.rate);
    x[2] = tt_sample_roomy(plan->now.accel);
    x[3] = (int16_t)(plan->direction * TT_DIRECTION);
}

/* The plan as a sample. False if it does not fit in one. */
TT_INLINE bool tt_sample_take(const tt_config *config, const tt_running *run, int16_t *x) {
    tt_sample_motion(&run->plan, x);
    for (uint8_t i = TT_MOTION_FEATURES; i < config->network.features; i++) {
        x[i] = run->now.x[i];
    }
    if (config->model.slow) {
        x[config->network.features] = tt_sample_roomy(tt_q24(run->plan.now.level - run->plan.slow));
    }
    for (uint8_t i = 0; i < 3; i++) {
        if (x[i] == INT16_MAX || x[i] == -INT16_MAX) {
            return false;
        }
    }
    return true;
}

TT_INLINE tt_state tt_sample_state(const tt_config *config, const int16_t *x) {
    const int32_t stored = config->model.slow ? tt_sample_unroomy(x[config->network.features]) : 0;
    const tt_state state = {
        {tt_q24_from_q15(x[0]), tt_sample_unroomy(x[1]), tt_sample_unroomy(x[2])},
        stored,
        tt_mul_shared(x[3], TT_ONE / TT_DIRECTION),
        &x[TT_MOTION_FEATURES]};
    return state;
}

/* From a sample to the net's inputs, in place. */
TT_STAGE void tt_sample_squash(const tt_config *config, int16_t *x) {
    config = TT_REFOLDED(config, config);
    if (config->sense.wraps) { /* the level would jump once a turn */
        x[0] = 0;
    }
    x[1] = tt_tanh(tt_mul_gain_sat(x[1], tt_setting(&config->rate_input)));
    x[2] = tt_tanh(tt_mul_gain_sat(x[2], tt_setting(&config->accel_input)));
}

#endif
