/* One inductive step of the controller: any settings that the host can write, any state within the
 * invariant, any call with any arguments, and the invariant again. A reset establishes it.
 *
 * The sizes come from a real tt_loop.h. With TT_FIXED_LOOP this is the build that ships, with its
 * exact arrays, and without it the host's. ranges.py writes ranges.h. */
#include "common.h"

/* Eva takes a volatile read for any value, but program memory stays as it is. */
#undef TT_READ_FLASH32
#define TT_READ_FLASH32(address) (*(address))

/* Only here can the compiled-in settings be written, so that one proof covers them all. */
#include "tt_net.h"
#include "tt_q24.h"
#define const
#include "tt_config.h"
#undef const

#include "tt_control.c"

#ifndef TT_FIXED_LOOP
#include "loop.h"
static int32_t tt_loop_weights[] = TT_LOOP_WEIGHTS;
static tt_config tt_loop_config = TT_LOOP_CONFIG;
#endif

static tt_control control;

#define config tt_loop_config
#define COUNT(array) (int)(sizeof(array) / sizeof(array)[0])
#define COPY(to, from) EACH(i, COUNT(to))(to)[i] = (from)[i]
#include "ranges.h"
#undef config

static void any_start(void) {
    const tt_config own = tt_loop_config;
    Frama_C_make_unknown((char *)tt_loop_weights, sizeof tt_loop_weights);
    Frama_C_make_unknown((char *)&tt_loop_config, sizeof tt_loop_config);
    Frama_C_make_unknown((char *)&control, sizeof control);
    settings(&own);
    invariant();
#ifdef TT_FIXED_LOOP
    tt_loop_tuning = tt_loop_config.tuning;
    tt_loop_network = tt_loop_config.network;
    tt_loop_model = tt_loop_config.model;
    tt_loop_refine = tt_loop_config.refine;
    COPY(tt_loop_jobs, tt_loop_config.schedule.jobs);
    COPY(tt_loop_ridge_bits, tt_loop_config.refine.ridge_bits);
    COPY(tt_loop_lag_parts, tt_loop_config.sense.lag_parts);
    COPY(tt_loop_lag_shares, tt_loop_config.sense.lag_shares);
    COPY(tt_loop_cycles, tt_loop_config.sense.cycles);
    COPY(tt_loop_points, tt_loop_config.profile.points);
    COPY(tt_loop_fitted, tt_loop_config.supervisor.runaway.theta);
#else
    control.config = &tt_loop_config;
#endif
}

static void any_call(int which) {
    union {
        tt_input input;
        tt_tuning tuning;
        int16_t targets[TT_MAX_COMMANDS];
        int32_t word;
    } any;
    tt_output output;
    const uint16_t index = (uint16_t)Frama_C_long_long_interval(0, UINT16_MAX);
    Frama_C_make_unknown((char *)&any, sizeof any);
    if (which == 0) {
        tt_control_step(&control, &any.input, &output);
    } else if (which == 1) {
        tt_control_retune(&control, &any.tuning);
    } else if (which == 2) {
        tt_control_teach(&control, any.targets);
    } else if (which == 3) {
        tt_control_weight(&control, index);
        tt_control_set_weight(&control, index, any.word);
    } else if (which == 4) {
        tt_control_model(&control, (uint8_t)index);
        tt_control_set_model(&control, (uint8_t)index, any.word);
    } else if (which == 5) {
        tt_control_restart(&control);
    } else if (which == 6) {
        tt_control_take_over(&control, any.targets[0]);
#ifndef TT_WITHOUT_PROFILE
    } else if (which == 7) {
        tt_control_profile(&control, (uint8_t)index);
#endif
    } else {
        tt_control_reset(&control);
    }
}

int main(void) {
    any_start();
    any_call(Frama_C_interval(0, 8));
    checking = 1;
    invariant();
    return 0;
}
