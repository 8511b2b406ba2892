/* The law of policy mode, in which the net is the whole controller.
 *
 *     commands = limit(net(inputs)) */
#ifndef TT_POLICY_H
#define TT_POLICY_H

#include "tt_control.h"
#include "tt_limit.h"

TT_INLINE void tt_policy_step(tt_control *control, const tt_input *in) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    tt_sense_features(in->inputs, config->inputs, config->phases, run->now.x);
    tt_network_forward(&control->network, &config->network, &run->now);
    for (uint8_t k = 0; k < config->commands; k++) {
        run->command[k] = tt_limit(&control->tuning, k, run->now.y[k]);
        if (control->tuning.mode < TT_MODE_FROZEN) {
            run->command[k] = tt_safe(config, k);
        }
    }
}

TT_INLINE uint8_t tt_policy_supervise(tt_control *control, const tt_input *in) {
    const tt_config *config = tt_control_config(control);
    bool full = false;
    for (uint8_t k = 0; k < config->commands; k++) {
        full |= tt_limit_full(&control->tuning, k, control->run.command[k], tt_safe(config, k));
    }
    uint32_t signature = 0;
    int32_t sum = 0;
    for (uint8_t i = 0; i < config->inputs; i++) {
        signature = (signature << 7 | signature >> 25) ^ (uint16_t)in->inputs[i];
        sum += tt_q24_from_q15(in->inputs[i]);
    }
    return tt_supervisor_policy(&control->run.supervisor, &config->supervisor, signature, sum,
                                full);
}

#endif
