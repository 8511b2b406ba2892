/* The law of policy mode, in which the net is the whole controller.
 *
 *     commands = limit(amplitude * net(inputs))
 *
 * A setpoint is one more input. */
#ifndef TT_POLICY_H
#define TT_POLICY_H

#include "tt_control.h"
#include "tt_limit.h"

#ifdef TT_WITHOUT_NET /* and so there is no policy */
#define tt_policy_step(control, in) ((void)0)
#define tt_policy_teach(control, targets) ((void)0)
#else
TT_INLINE void tt_policy_step(tt_control *control, const tt_input *in) {
    const tt_config *config = tt_control_config(control);
    const tt_net net = tt_network_whole(&config->network);
    tt_running *run = &control->run;
    tt_sense_features(in->inputs, config->inputs, config->phases, run->now.x);
    if (net.hidden.follow || net.output.follow || !net.hidden.bias) {
        tt_net_forward(net, control->network.w1, control->network.w2, run->now.x, run->now.h,
                       run->now.y);
    } else { /* the same, with a layout that is known when it is compiled */
        tt_network_forward(&control->network, &config->network, &run->now);
    }
    for (uint8_t k = 0; k < config->commands; k++) {
        run->command[k] = tt_limit(&control->tuning, k, tt_net_output(net, run->now.y[k]));
        if (control->tuning.mode < TT_MODE_FROZEN) {
            run->command[k] = tt_safe(config, k);
        }
    }
}

/* One step of backpropagation towards `targets`, from the last tick's pass. */
TT_INLINE void tt_policy_teach(tt_control *control, const int16_t *targets) {
    const tt_pass *now = &control->run.now;
    /* NOLINTNEXTLINE(bugprone-branch-clone): on the host, neither layer is copied */
    int32_t back[TT_SCRATCH_WORDS(TT_MAX_FEATURES, TT_MAX_HIDDEN, TT_MAX_COMMANDS)];
    tt_net_learn(tt_network_whole(&tt_control_config(control)->network), control->network.w1,
                 control->network.w2, now->x, now->h, now->y, targets, back);
}
#endif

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
