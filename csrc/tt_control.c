#include "tt_control.h"

#include <stddef.h>

#ifdef __AVR__
#define READ_WEIGHT(address) ((int32_t)pgm_read_dword(address))
#else
#define READ_WEIGHT(address) (*(address))
#endif

enum { MOTION_FEATURES = 4 };

static bool stopped(const tt_running *run) {
    return run->fault > TT_FAULT_DIVERGED;
}

static uint8_t mode_of(const tt_control *control) {
    return control->run.fault == TT_FAULT_NONE ? control->tuning.mode : (uint8_t)TT_MODE_OFF;
}

static int16_t limited(const tt_tuning *tuning, uint8_t k, int16_t command) {
    return (int16_t)tt_clamp(command, tuning->low[k], tuning->high[k]);
}

/* -1 or 1 where command k is at a limit, else 0. */
static int8_t limit_reached(const tt_control *control, uint8_t k) {
    int16_t command = control->run.command[k];
    return (int8_t)((command >= control->tuning.high[k]) - (command <= control->tuning.low[k]));
}

/* The same, but a limit that is no further than the safe command is rest and not full command. */
static int8_t full_command(const tt_control *control, uint8_t k) {
    int8_t limit = limit_reached(control, k);
    int32_t beyond = (int32_t)control->run.command[k] - tt_control_config(control)->safe[k];
    return (int8_t)(beyond * limit > 0 ? limit : 0);
}

static void follow(tt_control *control, const tt_input *in) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    tt_shaper *shaper = &run->shaper;
    int32_t setpoint = tt_within(in->setpoint, TT_UNIT);
    if (!run->started) {
        tt_shaper_place(shaper, in->measurement, 0, 0);
        shaper->pace = config->shaper.pace;
    }
    if (in->flags & TT_TRAJECTORY) {
        tt_shaper_place(shaper, setpoint, in->rate, in->accel);
    } else {
        if (setpoint != shaper->setpoint) {
            const tt_shaper_config settings = config->shaper;
            tt_shaper_plan(shaper, &settings, setpoint);
        }
        tt_shaper_advance(shaper);
    }
    run->now.x[0] = tt_narrow(shaper->reference);
    run->now.x[1] = tt_sat16(shaper->rate);
    run->now.x[2] = tt_sat16(shaper->accel);
    run->now.x[3] = (int16_t)(shaper->rate > 0 ? 32767 : shaper->rate < 0 ? -32767 : 0);
}

static void learn(tt_control *control, bool acting) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    tt_replay *replay = &control->replay;
    tt_replay_observe(replay, config, run->now.x, run->share, run->command[0]);
    if (replay->filled > 0 && !tt_replay_idle(replay) && !control->hold) {
        const tt_sample *sample = &replay->samples[tt_replay_draw(replay, replay->filled)];
        int32_t gained = tt_learner_step(&control->model, config, sample, &run->now);
        tt_pid_shift(&run->pid, acting ? -gained : 0);
    }
}

static void supervise(tt_control *control, int32_t measurement) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    tt_supervisor *s = &run->supervisor;
    int32_t reference = run->shaper.reference;
    int32_t error = reference - measurement;
    int8_t push = full_command(control, 0);
    push = (int8_t)(control->tuning.reverse ? -push : push);
    if (tt_supervisor_oscillating(s, config, reference, error, limit_reached(control, 0))) {
        run->fault = mode_of(control) >= TT_MODE_FROZEN ? TT_FAULT_DIVERGED : TT_FAULT_UNSTABLE;
        run->rebase = true;
    }
    if (tt_supervisor_unresponsive(s, config, measurement, error, push)) {
        run->fault = TT_FAULT_NO_RESPONSE;
    }
    if (tt_supervisor_frozen(s, config, (uint32_t)measurement, push != 0)) {
        run->fault = TT_FAULT_SENSOR_FROZEN;
    }
}

static void assist(tt_control *control, const tt_input *in) {
    const tt_config *config = tt_control_config(control);
    const tt_tuning *tuning = &control->tuning;
    tt_running *run = &control->run;
    const uint8_t mode = mode_of(control);
    const bool acting = mode >= TT_MODE_FROZEN;

    follow(control, in);
    int32_t error = tt_within(run->shaper.reference - in->measurement, 3 * TT_UNIT);
    error = tuning->reverse ? -error : error;
    if (mode != TT_MODE_OFF) {
        tt_model_gather(config, in->inputs, &run->now.x[MOTION_FEATURES]);
        tt_model_forward(&control->model, config, &run->now);
    }
    int16_t share = (int16_t)(acting ? run->now.y[0] : 0);
    if (!run->started) {
        run->pid.filtered = error;
        run->pid.integral = tt_widen(config->safe[0]) - tt_widen(share);
        run->supervisor.smooth = run->supervisor.mark = in->measurement;
    } else if (run->rebase) {
        tt_pid_shift(&run->pid, tt_widen(run->share) - tt_widen(share));
    }
    run->started = true;
    run->rebase = false;
    run->share = share;

    if (tuning->i.mantissa == 0) {
        tt_pid_fade(&run->pid, tt_widen(config->safe[0]), acting, tt_shifted(config->per_move, 2));
    }
    int32_t wanted = tt_pid_step(&run->pid, tuning, error, tt_widen(share));
    run->command[0] = limited(tuning, 0, tt_narrow(wanted));

    if (limit_reached(control, 0) != 0) {
        run->shaper.strained = true;
        run->pause = config->move / 4;
    }
    if (run->pause > 0) {
        run->pause--;
        control->replay.phase = 0;
    } else if (mode == TT_MODE_LEARN || mode == TT_MODE_SHADOW) {
        learn(control, acting);
    }
    if (config->supervised) {
        supervise(control, in->measurement);
    }
}

static void act(tt_control *control, const tt_input *in) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    tt_model_gather(config, in->inputs, run->now.x);
    tt_model_forward(&control->model, config, &run->now);
    run->started = true;

    bool pushing = false;
    for (uint8_t k = 0; k < config->commands; k++) {
        run->command[k] = limited(&control->tuning, k, run->now.y[k]);
        if (control->tuning.mode < TT_MODE_FROZEN) {
            run->command[k] = config->safe[k];
        }
        pushing |= full_command(control, k) != 0;
    }
    uint32_t signature = 0;
    for (uint8_t i = 0; i < config->inputs; i++) {
        signature = (signature << 7 | signature >> 25) ^ (uint16_t)in->inputs[i];
    }
    if (config->supervised && tt_supervisor_frozen(&run->supervisor, config, signature, pushing)) {
        run->fault = TT_FAULT_SENSOR_FROZEN;
    }
}

void tt_control_step(tt_control *control, const tt_input *in, tt_output *out) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    if ((in->flags & TT_INVALID) ||
        (!config->policy && tt_magnitude(in->measurement) > 2 * TT_UNIT)) {
        /* Nothing but this count changes, and the last command holds for a while. */
        run->invalid = (uint16_t)(run->invalid + (run->invalid < config->patience));
        if (run->invalid == config->patience && config->supervised && !stopped(run)) {
            run->fault = TT_FAULT_SENSOR_RANGE;
        }
    } else if (!stopped(run)) {
        run->invalid = (uint16_t)(run->invalid - (run->invalid > 0));
        if (config->policy) {
            act(control, in);
        } else {
            assist(control, in);
        }
    }
    const bool safe = stopped(run) || run->invalid == config->patience;
    for (uint8_t k = 0; k < config->commands; k++) {
        out->command[k] = run->command[k] = (int16_t)(safe ? config->safe[k] : run->command[k]);
    }
    out->reference = run->shaper.reference;
    out->share = (int16_t)(safe ? 0 : run->share);
    out->authority = 32767;
    out->fault = run->fault;
}

void tt_control_teach(tt_control *control, const int16_t *targets) {
    const tt_config *config = tt_control_config(control);
    const tt_running *run = &control->run;
    const uint8_t mode = mode_of(control);
    if (config->policy && run->started && run->invalid == 0 && !control->hold &&
        (mode == TT_MODE_LEARN || mode == TT_MODE_SHADOW)) {
        int32_t back[TT_MAX_COMMANDS];
        tt_backpropagate(tt_model_hidden(config), tt_model_output(config), config->teaching,
                         control->model.w1, control->model.w2, run->now.x, run->now.h, run->now.y,
                         targets, back);
    }
}

static bool sound_gain(tt_gain gain, int16_t highest_shift) {
    return gain.shift >= -50 && gain.shift <= highest_shift;
}

static bool sound(const tt_config *config, const tt_tuning *tuning) {
    bool ordered = true;
    for (uint8_t k = 0; k < config->commands; k++) {
        ordered &= tuning->low[k] < tuning->high[k] && tuning->low[k] > INT16_MIN;
    }
    return ordered && tuning->mode <= TT_MODE_LEARN && tuning->reverse <= 1 &&
           tuning->boost <= 20 && sound_gain(tuning->p, 1) && sound_gain(tuning->d, 21) &&
           sound_gain(tuning->i, 21) && tuning->i.shift >= -25 &&
           sound_gain(tuning->smoothing, 0) && sound_gain(tuning->reset, 0) &&
           sound_gain(tuning->lag, 0);
}

bool tt_control_retune(tt_control *control, const tt_tuning *tuning) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    if (!sound(config, tuning)) {
        return false;
    }
    if (!config->policy && run->started) {
        tt_pid_retune(&run->pid, &control->tuning, tuning, tt_widen(run->share),
                      limit_reached(control, 0) != 0);
    }
    run->rebase |= tuning->mode != control->tuning.mode;
    control->tuning = *tuning;
    for (uint8_t k = 0; k < config->commands; k++) {
        if (run->command[k] != config->safe[k]) {
            run->command[k] = limited(tuning, k, run->command[k]);
        }
    }
    return true;
}

uint16_t tt_control_weight_count(const tt_control *control) {
    const tt_config *config = tt_control_config(control);
    return (uint16_t)(config->hidden * (config->features + 1) +
                      config->commands * (config->hidden + 1));
}

int32_t tt_control_weight(const tt_control *control, uint16_t index) {
    if (index >= tt_control_weight_count(control)) {
        return 0;
    }
    return tt_model_get(&control->model, tt_control_config(control), index);
}

void tt_control_set_weight(tt_control *control, uint16_t index, int32_t weight) {
    if (index < tt_control_weight_count(control)) {
        tt_model_set(&control->model, tt_control_config(control), index, weight);
        control->run.rebase = true;
    }
}

static void clear(void *memory, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((unsigned char *)memory)[i] = 0;
    }
}

void tt_control_restart(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    clear(&control->run, sizeof control->run);
    for (uint8_t k = 0; k < config->commands; k++) {
        control->run.command[k] = config->safe[k];
    }
    control->replay.phase = 0;
}

void tt_control_reset(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    for (uint16_t index = 0; index < tt_control_weight_count(control); index++) {
        tt_control_set_weight(control, index, READ_WEIGHT(&config->weights[index]));
    }
    control->tuning = config->tuning;
    control->hold = false;
    clear(&control->replay, sizeof control->replay);
    tt_control_restart(control);
}
