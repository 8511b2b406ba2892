/* One controller, whose tick is a row of stages, a file each:
 *
 *     sense -> setpoint -> plan -> model -> network -> pid -> limit -> supervisor   (tt_assist.h)
 *     sense --------------------------------> network --------> limit -> supervisor   (tt_policy.h)
 *
 * Beside a PID, tt_relay.h may switch the command on and off, and tt_learn.h uses what time is
 * left. */
#ifndef TT_CONTROL_H
#define TT_CONTROL_H

#include "tt_config.h"

#ifdef __cplusplus
extern "C" {
#endif

/* cffi: begin */
/* A group's image may leave out the memory of the net, or of refining too, where no axis uses it.
 *
 * What a restart clears: the signals that the stages share, then the state of each. */
typedef struct {
    uint8_t fault;
    bool started;
    bool manual;   /* the first tick takes over from the command that is in `command` */
    uint8_t owed;  /* of tt_limit_window */
    bool rebase;   /* `steady` is about to jump, and the integral must take up the jump */
    bool planning; /* the plan is the model's own, and not just the setpoint */
    bool feeding;  /* the model and the net are told of the plan's motion */
    int16_t authority, share, command[TT_MAX_COMMANDS];
    int32_t error;    /* Q28, with the sign of the command that would lessen it */
    int32_t steady;   /* what the model and the net give with no acceleration; Q24, as are these: */
    int32_t modelled; /* the model's part of the command */
    int32_t feedback; /* and the PID's */
    int32_t wanted;   /* the command before its limits */
    int32_t absorbed; /* the plan's level, as far as the integral has had time to allow for it */
    int32_t drift;    /* how far the integral has wandered while friction held the rig, Q28 */
    tt_schedule schedule;
    tt_sense sense;
    tt_pid pid;
    tt_plan plan;
    tt_setpoint setpoint;
    tt_pace pace;
#ifndef TT_WITHOUT_NET
    tt_guard guard;
    tt_audit audit;
#endif
    tt_pass now;
    tt_supervisor supervisor;
#ifndef TT_WITHOUT_REFINE
    tt_refine refine;
/* cffi: end */
#else
    tt_smoothed refine;
/* cffi: begin */
#endif
#ifndef TT_WITHOUT_NET
    tt_gradient gradient;
#endif
#ifndef TT_WITHOUT_RELAY
    tt_relay relay;
#endif
} tt_running;

typedef struct {
    tt_running run;
    tt_tuning tuning;
#ifndef TT_FIXED_LOOP
    const tt_config *config;
#endif
    tt_model model;
#ifndef TT_WITHOUT_REFINE
    tt_sums sums;
#ifndef TT_WITHOUT_CROSS
    tt_coupling coupling;
#endif
#endif
#ifndef TT_WITHOUT_NET
    tt_network network;
    tt_replay replay;
#endif
#ifndef TT_WITHOUT_PROFILE
    tt_profile profile;
#endif
    bool hold; /* set it to keep the weights still while they are read; all else runs on */
} tt_control;

/* Back to the configuration's own weights and tuning, with nothing remembered. */
void tt_control_reset(tt_control *control);

/* Clears the fault, the PID and the plan. What was learned and the tuning stay, and so does a
 * profile that is under way. One that has ended or been stopped goes back to idle. */
void tt_control_restart(tt_control *control);

/* The same, for a rig that has been running under `command`, Q15: the next tick carries on from
 * it with no bump, unless the setpoint is so far away that kp asks for over half of the range. */
void tt_control_take_over(tt_control *control, int16_t command);

/* One tick. Any input is safe, and the commands are within the limits or are the safe ones. */
void tt_control_step(tt_control *control, const tt_input *in, tt_output *out);

/* Takes a tt_profile_action. Starting carries on from a pause, and otherwise begins afresh. False
 * if the loop has no profile, or there is none running to pause. */
bool tt_control_profile(tt_control *control, uint8_t action);

/* Changes gains, limits and mode with no bump. False, and no change, if `tuning` is not sound. */
bool tt_control_retune(tt_control *control, const tt_tuning *tuning);

/* One step of a policy towards `targets`, a Q15 command each, for the state of its last tick. */
void tt_control_teach(tt_control *control, const int16_t *targets);

/* Weights are numbered hidden layer first, a neuron at a time with its bias last. Each is Q30 of
 * its layer's limit. An index past the end reads 0 and sets nothing. */
uint16_t tt_control_weight_count(const tt_control *control);
int32_t tt_control_weight(const tt_control *control, uint16_t index);
void tt_control_set_weight(tt_control *control, uint16_t index, int32_t weight);

/* The same for the model: a word for each term, Q24, then its ease, and 1 if it is trusted. */
uint8_t tt_control_model_count(const tt_control *control);
int32_t tt_control_model(const tt_control *control, uint8_t index);
void tt_control_set_model(tt_control *control, uint8_t index, int32_t word);

/* A word of the configuration's `weights`. */
int32_t tt_control_first_word(const tt_control *control, uint16_t index);

#ifndef TT_FIXED_LOOP
/* `config` must outlive `control`. */
static inline void tt_control_init(tt_control *control, const tt_config *config);
#endif
/* cffi: end */

#ifdef TT_FIXED_LOOP
/* This build has one loop's sizes and settings compiled in, and could honour no others. So any
 * argument but &tt_loop_config pastes into a name that does not exist, and does not compile. To
 * change gains or limits, call tt_control_retune. For another loop, export it with --name. */
#define tt_control_init(control, config)                                                           \
    ((void)(config##_is_tt_loop_config), tt_control_reset(control))
#define tt_loop_config_is_tt_loop_config tt_loop_config
#define tt_control_config(control) ((void)(control), &tt_loop_config)
#else
static inline void tt_control_init(tt_control *control, const tt_config *config) {
    control->config = config;
    tt_control_reset(control);
}
#ifndef tt_control_config
#define tt_control_config(control) ((control)->config)
#endif
#endif

/* How far the profile has got. */
TT_INLINE tt_profile tt_control_progress(const tt_control *control) {
#ifdef TT_WITHOUT_PROFILE
    const tt_profile none = {0, 0, TT_PROFILE_IDLE, 0, 0};
    (void)control;
    return none;
#else
    return control->profile;
#endif
}

/* After the loop has oscillated with the net acting, the PID carries on alone. */
TT_INLINE uint8_t tt_control_mode(const tt_control *control) {
    return control->run.fault == TT_FAULT_NONE ? control->tuning.mode : (uint8_t)TT_MODE_OFF;
}

/* For a loop with a relay: what it gives on a tick whose command is `command`. */
int16_t tt_control_switch(tt_control *control, int16_t command);

/* The output stage. */
TT_INLINE int16_t tt_control_output(tt_control *control, int16_t command) {
    return tt_control_config(control)->relay.cycle ? tt_control_switch(control, command) : command;
}

#ifdef __cplusplus
}
#endif

#endif
