/* Learn: what follows the command in assist mode, and changes only later ones. It runs five parts,
 * each with its own state and settings. tt_refine.h refines the model. For the net, tt_replay.h
 * remembers, tt_gradient.h moves the weights, and tt_guard.h and tt_audit.h set the authority.
 * Whatever they change,
 *
 *     model at rest + authority * y + integral
 *
 * stays as it was, so the command has no bump. */
#ifndef TT_LEARN_H
#define TT_LEARN_H

#include "tt_sample.h"

TT_INLINE bool tt_mode_learns(uint8_t mode) {
    return mode == TT_MODE_LEARN || mode == TT_MODE_SHADOW;
}

#ifndef TT_WITHOUT_NET
/* The integral gives up what the net gains, so that neither learning nor the guard bumps the
 * command. `amount` is Q30, and the integral Q28. */
TT_INLINE void tt_learn_hand_over(tt_running *run, int32_t amount) {
    tt_pid_shift(&run->pid, -(amount >> 2));
    run->steady = tt_q24(run->steady + tt_q24_shift(amount, -6));
}

/* The guard's and the audit's turn. A net that has done worse than the PID alone learned from a rig
 * that is gone, so it starts the replay buffer afresh. */
TT_STAGE void tt_learn_authority(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    tt_guard *guard = &run->guard;
    const int16_t before = run->authority;
    const bool moving = control->replay.unmoved <= 1;
    const int16_t effect = tt_narrow(guard->effect);
    const int16_t push =
        tt_narrow(tt_pid_boost(tt_mul_gain_sat(run->error, control->tuning.p), &control->tuning));

    const int32_t other = run->audit.disengaged ? -effect : tt_guard_share(before, effect);
    if (moving && tt_audit_add(&run->audit, &config->audit, push, push + other) &&
        control->tuning.mode == TT_MODE_LEARN) {
        control->replay.filled = 0;
    }
    if (run->audit.disengaged) {
        tt_guard_withdraw(guard, &config->guard);
    } else {
        tt_guard_update(guard, &config->guard, push, effect, moving);
    }
    run->authority = tt_narrow(guard->authority);
    tt_learn_hand_over(run,
                       tt_mul_shared((int16_t)(run->authority - before), tt_narrow(guard->held)));
}

/* Hands over what a change of one layer's weights adds to the present output. */
TT_STAGE void tt_learn_settle(tt_control *control, bool hidden, bool acting) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    const int16_t before = run->now.y[0];
    if (hidden) {
        tt_network_forward(&control->network, &config->network, &run->now);
    } else {
        tt_network_finish(&control->network, &config->network, &run->now);
    }
    const int16_t gained = tt_sat16((int32_t)run->now.y[0] - before);
    run->guard.held = tt_q24_within(run->guard.held + tt_widen(gained), TT_UNIT);
    tt_learn_hand_over(run, acting ? tt_mul_shared(run->authority, gained) : 0);
}

/* What the model gives for a sample of the replay buffer, Q15. */
TT_INLINE int32_t tt_learn_modelled(const tt_control *control, const int16_t *x) {
    const tt_config *config = tt_control_config(control);
    const tt_state state = tt_sample_state(config, x);
    const int32_t effort = tt_model_effort(&config->model, control->model.theta, &state);
    return tt_q24_shift(tt_model_command_for(&config->model, control->tuning.reverse, effort), -9);
}

/* A sample's target is the whole command, so that it stays true while the model changes. The net
 * learns what the model now leaves of it. */
TT_INLINE void tt_learn_draw(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    tt_replay *replay = &control->replay;
    tt_gradient *gradient = &control->run.gradient;
    const tt_sample *sample = &replay->samples[tt_replay_draw(replay, replay->filled)];
    for (uint8_t i = 0; i < config->network.features; i++) {
        gradient->pass.x[i] = sample->x[i];
    }
    tt_sample_squash(config, gradient->pass.x);
    gradient->target = sample->target - tt_learn_modelled(control, sample->x);
}

/* One tick of the replay buffer's cycle. True if that was work enough for one tick. */
TT_INLINE bool tt_learn_remember(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    tt_replay *replay = &control->replay;
    const bool latch = replay->phase == config->replay.latch_at;
    if (run->schedule.pause > 0 || (latch && !tt_sample_take(config, run, replay->next))) {
        replay->phase = 0;
        return false;
    }
    const int32_t fed = tt_q24_shift(run->modelled, -9) + run->share;
    if (latch) {
        replay->fed = fed;
    }
    const uint8_t width = (uint8_t)(config->network.features + config->model.slow);
    return tt_replay_observe(replay, &config->replay, width, tt_sat16(run->command[0] - fed));
}

/* The parts of a step of the net that fall on this tick. */
TT_STAGE void tt_learn_descend(tt_control *control, bool acting) {
    const tt_network_config *shape = &tt_control_config(control)->network;
    tt_gradient *gradient = &control->run.gradient;
    const uint16_t jobs = control->run.schedule.jobs;
    if (jobs & TT_JOB_DRAW) {
        tt_learn_draw(control);
    }
    if (jobs & TT_JOB_PASS) {
        tt_gradient_pass(gradient, &control->network, shape);
    }
    if (jobs & TT_JOB_NORMS) {
        tt_gradient_size(gradient, shape);
    }
    if (jobs & TT_JOB_HIDDEN) {
        tt_gradient_apply_hidden(gradient, &control->network, shape);
    }
    if (jobs & TT_JOB_SETTLE) {
        tt_learn_settle(control, true, acting);
    }
    if (jobs & TT_JOB_OUTPUT) {
        tt_gradient_apply_output(gradient, &control->network, shape);
        tt_learn_settle(control, false, acting);
    }
}

TT_INLINE void tt_learn_network(tt_control *control, uint8_t mode, bool saturated) {
    tt_schedule *schedule = &control->run.schedule;
    const tt_replay *replay = &control->replay;
    const bool acting = mode >= TT_MODE_FROZEN;
    const bool learning = tt_mode_learns(mode) && schedule->pause == 0 && replay->filled > 0 &&
                          !tt_replay_idle(replay) && !control->hold;
    /* Weights that moved on the last turn are settled, even if learning has stopped since. */
    if ((schedule->jobs & (TT_JOB_HIDDEN | TT_JOB_SETTLE)) != TT_JOB_SETTLE) {
        schedule->prepared = learning && (schedule->prepared || (schedule->jobs & TT_JOB_DRAW));
    }
    if (schedule->prepared && schedule->jobs >= TT_JOB_DRAW) {
        tt_learn_descend(control, acting);
    }
    if ((schedule->jobs & TT_JOB_OUTPUT) && acting && !saturated) {
        tt_learn_authority(control);
    }
}
#endif

/* The part of a steady effort that reaches the command. With no plan that is no more than the
 * actuator has, so that the integral can overrule a model that is wrong. */
TT_INLINE int32_t tt_learn_held(const tt_running *run, int32_t effort) {
    return run->planning ? effort : tt_q24_within(effort, TT_ONE);
}

TT_SHARED void tt_learn_constant(tt_control *control, int32_t change) {
    int32_t *constant = &control->model.theta[TT_TERM_CONSTANT];
    *constant = tt_q24(*constant + change);
}

#ifdef TT_WITHOUT_REFINE /* it comes only with TT_WITHOUT_NET, so nothing is left to learn */
#define tt_learn_busy(control) false

TT_INLINE void tt_learn_step(tt_control *control, uint8_t mode, bool saturated) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    (void)mode, (void)saturated;
    tt_refine_filter(run->refine.lags[TT_FILTERED_LEVEL], &config->refine, run->sense.reading,
                     false, !run->refine.started);
    run->refine.started = true;
    tt_schedule_next(&run->schedule, &config->schedule);
}
#else
/* What a sample tells of the steady effort, which the means keep out of the normal equations.
 * Returns what the model's constant gains. */
TT_INLINE int32_t tt_learn_load(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    const bool reverse = control->tuning.reverse;
    /* An integral that is slower than a move is drawn to the load that the model sees. */
    if (config->refine.load_part > 0 &&
        control->sums.miss < tt_q24_shift(control->sums.swing, -1)) {
        const int32_t load = tt_refine_load(&run->refine, &control->model, &config->model);
        const int32_t held = tt_q24_from_q15(run->share) + tt_pid_coarse(run->pid.integral);
        const int32_t change =
            tt_q24_mul((reverse ? -load : load) - held, config->refine.load_part);
        tt_pid_shift(&run->pid, tt_q24_shift(change, 4));
    }
    /* The constant takes over from the PID, slowly, so that it is known at the next start. */
    const int32_t gained =
        tt_q24_shift(tt_q24_within(reverse ? -run->feedback : run->feedback, TT_ONE), -8);
    tt_learn_constant(control, gained);
    return gained;
}

/* One step of adding the sample that was weighed to the sums. True once it is in. */
TT_INLINE bool tt_learn_add(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    tt_refine *refine = &control->run.refine;
#ifndef TT_WITHOUT_CROSS
    if (config->model.cross.theirs != 0 && refine->weighed > config->refine.further) {
        tt_coupling_take(&control->coupling, refine, &control->sums, &config->refine,
                         &config->model, control->model.trusted);
    }
#endif
    return tt_refine_add(refine, &control->sums, &config->refine);
}

/* Returns the change of the next term's theta. When an axis of a group changes to its other model,
 * its inputs change too, so what the net remembers is no longer true. */
TT_INLINE int32_t tt_learn_solve(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    tt_sums *sums = &control->sums;
#ifndef TT_WITHOUT_CROSS
    if (tt_coupling_in_doubt(&config->model) &&
        tt_coupling_judge(&control->coupling, sums, &control->model, &config->refine)) {
        control->run.rebase = true;
#ifndef TT_WITHOUT_NET
        control->replay.filled = 0;
#endif
        return 0;
    }
    if (config->model.cross.theirs != 0) {
        return tt_coupling_solve(&control->coupling, sums, &control->model, &config->refine,
                                 &config->model);
    }
#endif
    return tt_refine_solve(sums, &control->model, &config->refine);
}

/* Solves for one term. Returns how much of the change the integral had already made up for. */
TT_STAGE int32_t tt_learn_term(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    const tt_running *run = &control->run;
    const uint8_t index = (uint8_t)(TT_TERM_LEVEL + control->sums.next);
    const int32_t change = tt_learn_solve(control);
    int32_t term[TT_MAX_TERMS];
    tt_state state;
    tt_sample_plan(run, &state);
    state.motion.level = run->absorbed;
    state.motion.accel = run->plan.now.accel;
    tt_model_terms(&config->model, &state, term);
    return tt_q24_mul(change, term[index]);
}

/* Adds a sample to the model's normal equations if there is one, or else solves for one term. */
TT_STAGE void tt_learn_model(tt_control *control, uint8_t mode) {
    const tt_config *config = tt_control_config(control);
    const tt_model_config *model = &config->model;
    tt_running *run = &control->run;
    const bool acting = mode >= TT_MODE_FROZEN;
    const bool learning = mode != TT_MODE_FROZEN && !control->hold && config->refine.count != 0 &&
                          run->supervisor.waited < config->supervisor.doubt;
    int32_t gained = 0;
    if (run->refine.pending || run->refine.weighed) {
        const bool weighed = run->refine.weighed;
        if (!weighed) {
            tt_refine_take(&run->refine, &control->sums, &control->model, &config->refine, model,
                           learning);
        }
        if (run->refine.weighed && (weighed || (run->schedule.jobs & TT_JOB_WHOLE)) &&
            tt_learn_add(control)) {
            gained = run->refine.moving && learning && acting && run->feeding
                         ? tt_learn_load(control)
                         : 0;
        }
    } else if (learning && run->refine.active > 0 && control->sums.seen >= TT_FEWEST) {
        gained = tt_learn_term(control);
    }
    if (acting && gained != 0) {
        const bool reverse = control->tuning.reverse;
        const int32_t before =
            tt_model_command_for(model, reverse, tt_learn_held(run, run->plan.coasting));
        const int32_t after = tt_model_command_for(
            model, reverse, tt_learn_held(run, tt_q24(run->plan.coasting + gained)));
        gained = tt_q24(after - before);
        run->steady = tt_q24(run->steady + gained);
        tt_pid_shift(&run->pid, tt_q24_shift(-gained, 4));
    }
}

/* Whether this tick takes a sample for the model, or stores one for the net. */
TT_INLINE bool tt_learn_busy(const tt_control *control) {
    const tt_config *config = tt_control_config(control);
    const uint8_t mode = tt_control_mode(control);
    return (mode != TT_MODE_OFF && control->run.refine.phase == config->refine.every - 1)
#ifndef TT_WITHOUT_NET
           || (mode != TT_MODE_OFF && mode != TT_MODE_MODEL &&
               control->replay.phase == config->replay.store_at)
#endif
        ;
}

TT_INLINE void tt_learn_step(tt_control *control, uint8_t mode, bool saturated) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    const tt_state state = {{run->plan.now.level, 0, 0},
                            0,
                            tt_shift_up(run->plan.direction, 24),
                            &run->now.x[TT_MOTION_FEATURES]};
    const int32_t effort = tt_model_effort_of(&config->model, control->tuning.reverse,
                                              tt_q24_from_q15(run->command[0]));
    tt_refine_observe(&run->refine, &config->refine, &config->model, run->sense.reading, effort,
                      run->planning && !run->manual ? run->plan.coasting : effort, &state,
                      saturated, run->setpoint.change != 0 || run->setpoint.aim.rate != 0);
#ifndef TT_WITHOUT_CROSS
    if (tt_coupling_in_doubt(&config->model) && run->refine.phase == 0) {
        tt_coupling_predict(&control->coupling, &run->refine, &config->model);
    }
#endif
#ifndef TT_WITHOUT_NET
    if (!config->netless && mode != TT_MODE_MODEL) {
        tt_guard_follow(&run->guard, &config->guard, &control->tuning, run->now.y[0]);
        if (tt_learn_remember(control) && config->schedule.turns > 1) {
            return;
        }
        tt_learn_network(control, mode, saturated);
    }
#endif
    if (run->schedule.jobs & TT_JOB_REFINE) {
        tt_learn_model(control, mode);
    }
    tt_schedule_next(&run->schedule, &config->schedule);
}
#endif

#endif
