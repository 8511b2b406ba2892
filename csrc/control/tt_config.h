/* One loop's settings in the core's own units: signals over their half ranges, time in ticks.
 * The host works them out from a loop file. Each stage declares its own. */
#ifndef TT_CONFIG_H
#define TT_CONFIG_H

#include "tt_audit.h"
#include "tt_coupling.h"
#include "tt_gradient.h"
#include "tt_guard.h"
#include "tt_pace.h"
#include "tt_pid.h"
#include "tt_plan.h"
#include "tt_profile.h"
#include "tt_refine.h"
#include "tt_relay.h"
#include "tt_replay.h"
#include "tt_schedule.h"
#include "tt_sense.h"
#include "tt_supervisor.h"

/* cffi: begin */
/* What a device needs in order to keep what is learned. The controller uses none of it. */
typedef struct {
    uint32_t key;          /* checksum of all the words at `weights` */
    uint32_t settings_id;  /* checksum of the tuning to start from */
    uint32_t format_1_key; /* of a record in the store's format 1; 0 if there can be none */
    uint32_t format_1_id;  /* of the settings in such a record */
    uint16_t words;        /* how many are at `weights`: the last tell a host what the rest mean */
} tt_origin;

typedef struct {
    uint32_t loop_id;       /* checksum of everything here */
    uint32_t weights_id;    /* checksum of what gives the weights their meaning */
    const int32_t *weights; /* to start from, in program memory, in tt_control_weight's order, and
                             * then the model's words */
    tt_tuning tuning;       /* to start from */
    tt_gain rate_input, accel_input; /* from a sample's Q13 to the Q18 that the net squashes */
    int16_t safe[TT_MAX_COMMANDS];
    uint16_t phases; /* a bit for each input that is an angle */
    uint8_t inputs, commands;
    uint8_t netless;  /* 1: only the modes with no net can be had, so a chip leaves out its code */
    uint8_t policy;   /* 1: the net is the whole controller */
    uint8_t no_gains; /* 1: the tuning only stands in, so a device must not close the loop */

    tt_sense_config sense;
    tt_setpoint_config setpoint;
    tt_model_config model;
    tt_plan_config plan;
    tt_pace_config pace;
    tt_network_config network;
    tt_pid_config pid;
    tt_limit_config limit;
    tt_schedule_config schedule;
    tt_refine_config refine;
    tt_replay_config replay;
    tt_guard_config guard;
    tt_audit_config audit;
    tt_supervisor_config supervisor;
    tt_relay_config relay;
    tt_profile_config profile;
    tt_origin origin;
} tt_config;
/* cffi: end */

#ifdef TT_FIXED_LOOP
static const int32_t tt_loop_weights[] TT_FLASH = TT_LOOP_WEIGHTS;
/* Copying from this one leaves the whole configuration to fold away, and take no memory. */
static const tt_tuning tt_loop_tuning TT_FLASH = TT_LOOP_TUNING;
#ifdef __AVR__ /* or the Arduino tools keep it in RAM, even with no use of it left */
__attribute__((section(".rodata.tt_loop_config")))
#endif
static const tt_config tt_loop_config = TT_LOOP_CONFIG;
static const int16_t tt_loop_safe[TT_MAX_COMMANDS] = TT_LOOP_SAFE;
#endif

/* safe[k], where a k that is not constant would keep the whole configuration in an AVR's RAM. */
TT_INLINE int16_t tt_safe(const tt_config *config, uint8_t k) {
    return (*TT_FOLDED(&config->safe, tt_loop_safe))[k];
}

#endif
