#include "tt_control.h"

#include <stddef.h>

#include "tt_assist.h"
#include "tt_policy.h"

static bool stopped(const tt_control *control) {
    return control->run.fault > TT_FAULT_DIVERGED ||
           tt_control_progress(control).state >= TT_PROFILE_DONE;
}

TT_SHARED void clear(void *memory, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((unsigned char *)memory)[i] = 0;
    }
}

static void latch(tt_control *control, uint8_t fault) {
    tt_running *run = &control->run;
    if (fault != TT_FAULT_NONE) {
        /* An oscillation may be the model's or the net's doing, so the PID gets a chance alone. */
        const bool diverged =
            fault == TT_FAULT_UNSTABLE && tt_control_mode(control) >= TT_MODE_FROZEN;
        run->fault = diverged ? (uint8_t)TT_FAULT_DIVERGED : fault;
        run->rebase = true;
    }
}

static void go_safe(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    for (uint8_t k = 0; k < config->commands; k++) {
        control->run.command[k] = tt_safe(config, k);
    }
}

static void tick(tt_control *control, const tt_input *in) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    const int16_t applied = run->command[0];
    const int32_t last = run->sense.reading;
    const uint8_t verdict =
        tt_sense_step(&run->sense, &config->sense, in, !config->policy, run->started);
    const bool valid = verdict == TT_USE_READING;
    if (config->sense.wraps && run->started) {
        tt_wrap_follow(run, config, last);
    }
    if (!config->policy) {
        tt_schedule_begin(&run->schedule, &config->schedule, tt_learn_busy(control));
    }
    if (valid) {
        config->policy ? tt_policy_step(control, in) : tt_assist_step(control, in);
    } else if (verdict != TT_HOLD_COMMAND) {
        go_safe(control);
    }
    if (config->supervisor.enabled && verdict == TT_TRIP) {
        latch(control, in->flags & TT_NO_SETPOINT ? TT_FAULT_SETPOINT : TT_FAULT_SENSOR_RANGE);
    } else if (config->supervisor.enabled && (valid || run->started)) {
        latch(control, config->policy ? tt_policy_supervise(control, in)
                                      : tt_assist_supervise(control, applied));
    }
    if (!config->policy && (valid || run->started)) {
        tt_assist_follow(control);
    }
    run->started |= valid;
}

void tt_control_step(tt_control *control, const tt_input *in, tt_output *out) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
#ifndef TT_WITHOUT_PROFILE
    tt_input led;
    if (config->profile.count != 0) {
        led = *in;
        in = &led;
        if (tt_profile_leads(control->profile.state) && !stopped(control)) {
            tt_profile_give(&control->profile, &config->profile, &led);
            tt_profile_advance(&control->profile, &config->profile);
        }
    }
#endif
    if (!stopped(control)) {
        tick(control, in);
    }
    if (stopped(control)) {
        go_safe(control);
        run->modelled = run->share = 0;
        run->planning = run->supervisor.cut = false;
    }
    for (uint8_t k = 1; k < config->commands; k++) {
        out->command[k] = run->command[k];
    }
    out->command[0] = tt_control_output(control, run->command[0]);
    out->reference = config->sense.wraps ? tt_sense_angle(run->plan.given) : run->plan.given;
    out->share = run->share;
    out->authority = run->authority;
    out->fault = run->fault;
    out->modelled = tt_q24_to_q15(run->modelled);
    out->status =
        (uint8_t)((run->planning ? TT_PLANNING : 0) | (run->setpoint.held ? TT_SETPOINT_HELD : 0) |
                  (run->supervisor.cut ? TT_CUT_BACK : 0) |
                  (run->sense.missing ? TT_INPUT_MISSING : 0));
}

/* The host builds the tick twice, so every other public function belongs below. */
#ifndef TT_STEP_ONLY
int16_t tt_control_switch(tt_control *control, int16_t command) {
#ifdef TT_WITHOUT_RELAY
    (void)control;
    return command;
#else
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    const bool trouble = stopped(control) || run->sense.invalid;
    return tt_relay_step(&run->relay, &config->relay, command, config->safe[0],
                         trouble && command == config->safe[0]);
#endif
}

void tt_control_teach(tt_control *control, const int16_t *targets) {
    const tt_config *config = tt_control_config(control);
    const tt_running *run = &control->run;
    if (config->policy && run->started && run->sense.invalid == 0 && !control->hold &&
        tt_mode_learns(tt_control_mode(control))) {
        tt_policy_teach(control, targets);
    }
}

static bool sound_gain(const tt_gain *gain, int16_t highest_shift) {
    return gain->shift >= -50 && gain->shift <= highest_shift;
}

static bool sound(const tt_config *config, const tt_tuning *tuning) {
    for (uint8_t k = 0; k < config->commands; k++) {
        if (tuning->low[k] == INT16_MIN || tuning->low[k] >= tuning->high[k]) {
            return false;
        }
    }
    return tuning->mode <= (config->policy ? TT_MODE_LEARN : TT_MODE_MODEL) &&
           tuning->reverse <= 1 && tuning->boost <= 21 && sound_gain(&tuning->p, 0) &&
           sound_gain(&tuning->d, 21) && sound_gain(&tuning->i, 21) && tuning->residue_mask >= 0 &&
           tuning->residue_mask < 2 * TT_UNIT && sound_gain(&tuning->smoothing, 0) &&
           sound_gain(&tuning->reset, 0) && sound_gain(&tuning->lag, 0) &&
           !(config->netless && tuning->mode >= TT_MODE_SHADOW && tuning->mode <= TT_MODE_LEARN);
}

bool tt_control_retune(tt_control *control, const tt_tuning *tuning) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    if (!sound(config, tuning)) {
        return false;
    }
    if (!config->policy && run->started) {
        tt_pid_retune(&run->pid, &control->tuning, tuning, run->steady,
                      tt_limit_reached(&control->tuning, 0, run->command[0]) != 0);
    }
    run->rebase |=
        tuning->mode != control->tuning.mode || tuning->reverse != control->tuning.reverse;
    /* The model was of a rig that went the other way. */
    control->model.trusted &= tuning->reverse == control->tuning.reverse;
    control->tuning = *tuning;
    for (uint8_t k = 0; k < config->commands; k++) {
        if (run->command[k] != tt_safe(config, k)) {
            run->command[k] = tt_limit(tuning, k, run->command[k]);
        }
    }
    return true;
}

uint16_t tt_control_weight_count(const tt_control *control) {
    const tt_network_config *shape = &tt_control_config(control)->network;
    return (uint16_t)(shape->hidden * (shape->features + 1) + shape->outputs * (shape->hidden + 1));
}

int32_t tt_control_weight(const tt_control *control, uint16_t index) {
    if (index >= tt_control_weight_count(control)) {
        return 0;
    }
#ifdef TT_WITHOUT_NET
    return tt_control_first_word(control, index);
#else
    return tt_network_get(&control->network, &tt_control_config(control)->network, index);
#endif
}

void tt_control_set_weight(tt_control *control, uint16_t index, int32_t weight) {
    if (index < tt_control_weight_count(control)) {
#ifndef TT_WITHOUT_NET
        tt_network_set(&control->network, &tt_control_config(control)->network, index, weight);
#endif
        control->run.rebase = true;
    }
}

uint8_t tt_control_model_count(const tt_control *control) {
    const tt_config *config = tt_control_config(control);
    return (uint8_t)(config->policy ? 0 : config->model.terms + 2);
}

int32_t tt_control_model(const tt_control *control, uint8_t index) {
    const uint8_t terms = tt_control_config(control)->model.terms;
    return index < terms    ? control->model.theta[index]
           : index == terms ? control->model.ease
                            : index == terms + 1 && control->model.trusted;
}

/* Refining starts afresh from a word that is set. */
void tt_control_set_model(tt_control *control, uint8_t index, int32_t word) {
    const tt_config *config = tt_control_config(control);
    if (index < config->model.terms) {
        control->model.theta[index] = tt_q24(word);
    } else if (index == config->model.terms) {
        control->model.ease = tt_signed(tt_q24_max(tt_magnitude(tt_q24(word)), TT_ONE), word);
    } else if (index == config->model.terms + 1) {
        control->model.trusted = word != 0;
    }
#ifndef TT_WITHOUT_REFINE
    clear(&control->sums, sizeof control->sums);
    for (uint8_t i = 0; i < config->refine.count; i++) {
        control->sums.prior[i] = control->model.theta[TT_TERM_LEVEL + i];
    }
#ifndef TT_WITHOUT_CROSS
    tt_coupling_start(&control->coupling, &control->model, &config->refine, &config->model);
#endif
#endif
    control->run.rebase = true;
}

void tt_control_restart(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    clear(&control->run, sizeof control->run);
    go_safe(control);
    control->run.pid.integral = tt_widen(config->safe[0]);
    control->run.authority = INT16_MAX;
    control->run.rebase = true;
#ifndef TT_WITHOUT_NET
    control->run.guard.authority = TT_UNIT;
    control->replay.phase = 0;
#endif
#ifndef TT_WITHOUT_PROFILE
    if (!tt_profile_leads(control->profile.state)) {
        clear(&control->profile, sizeof control->profile);
    }
#endif
}

#ifndef TT_WITHOUT_PROFILE
bool tt_control_profile(tt_control *control, uint8_t action) {
    const tt_profile_config *config = &tt_control_config(control)->profile;
    tt_profile *profile = &control->profile;
    if (config->count == 0) {
        return false;
    }
    if (action == TT_PROFILE_START) {
        if (profile->state >= TT_PROFILE_DONE && control->run.fault == TT_FAULT_NONE) {
            tt_control_restart(control); /* the rig has moved on since the last tick */
        }
        tt_profile_start(profile, config);
    } else if (action == TT_PROFILE_ABORT) {
        profile->state = profile->state == TT_PROFILE_DONE ? TT_PROFILE_DONE : TT_PROFILE_STOPPED;
    } else if (profile->state == TT_PROFILE_RUNNING) {
        profile->state = TT_PROFILE_PAUSED;
    }
    return action != TT_PROFILE_PAUSE || profile->state == TT_PROFILE_PAUSED;
}
#endif

void tt_control_take_over(tt_control *control, int16_t command) {
    tt_running *run = &control->run;
#ifndef TT_WITHOUT_RELAY
    const tt_relay relay = run->relay; /* it has its shortest times to keep */
#endif
    tt_control_restart(control);
#ifndef TT_WITHOUT_RELAY
    run->relay = relay;
#endif
    if (!tt_control_config(control)->policy) {
        run->command[0] = tt_limit(&control->tuning, 0, command);
        run->pid.integral = tt_widen(run->command[0]);
        run->manual = true;
    }
}

int32_t tt_control_first_word(const tt_control *control, uint16_t index) {
    return TT_READ_FLASH32(&tt_control_config(control)->weights[index]);
}

void tt_control_reset(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    uint16_t word = 0;
    clear(&control->model, sizeof control->model);
    for (uint16_t index = 0; index < tt_control_weight_count(control); index++) {
        tt_control_set_weight(control, index, tt_control_first_word(control, word++));
    }
    for (uint8_t index = 0; index < tt_control_model_count(control); index++) {
        tt_control_set_model(control, index, tt_control_first_word(control, word++));
    }
    TT_COPY_FLASH(&control->tuning, TT_FOLDED(&config->tuning, tt_loop_tuning));
    control->hold = false;
#ifndef TT_WITHOUT_NET
    clear(&control->replay, sizeof control->replay);
#endif
#ifndef TT_WITHOUT_PROFILE
    control->profile.state = TT_PROFILE_IDLE;
#endif
    tt_control_restart(control);
}
#endif
