/* Plan: the model's own way to the setpoint, as fast as the actuator allows.
 *
 * The plan is a level r and a rate v. With X and V for how far they are from the setpoint's aim,
 * and T for the time that it would take to brake,
 *
 *     T = |V| inertia / room                   room: the effort that there is to brake with
 *     S = X - V (T / 2 + settle)               how far short of the aim it would then stop
 *     a = aim's accel + (gain S - V) / (T + settle + tick / 2)
 *
 * Far from the aim that asks for more than the actuator has, so the command is at its limit until
 * S is 0, and then brakes. Close to it, it is a well-damped approach in about four times `settle`.
 *
 * An actuator that slews takes time to give what the plan asks, so `settle` is then at least in
 * proportion to that time. It shrinks as the plan arrives, and asks for less:
 *
 *     speed = |X| / settle + |V|               push = speed inertia / settle
 *     settle >= slewing max(min(push + speed drag, 1), min(2 push, 3/2))
 *
 * A push counts twice because it has to be turned round to brake.
 *
 * The plan then moves as the model would under the command that was really applied, less the
 * PID's and the net's parts of it. So nothing winds up. The PID's reference is the plan as the
 * sensor will show it: after the dead time and the sensor's lag. */
#ifndef TT_PLAN_H
#define TT_PLAN_H

#include "tt_model.h"

/* cffi: begin */
typedef struct {
    int32_t settle;       /* in the model's unit of time */
    int32_t most_accel;   /* what a current limit allows */
    int32_t most_rate;    /* and the setpoint's ramp; 0 for any */
    int32_t slewing;      /* `settle` for each unit of effort that must be slewed; 0 for none */
    int32_t arrived;      /* nearer to the aim than this, friction has no direction */
    int32_t stiff;        /* a hold from which the PID overshoots no ramp; 0 if there is none */
    int32_t absorb_part;  /* how much of a new load the integral takes up in a tick */
    int32_t retract_part; /* how much of an overshooting move is taken back in one; 0 for none */
    int32_t lag_part;     /* the part of the way that the sensor's lag moves in a tick */
    int32_t late_by;      /* the dead time in strides: past `slots` - 2 of them, this much more, */
    int32_t per_tick;     /* and this much less for each tick since the line last moved */
    uint32_t stride;      /* ticks from one slot of the line to the next */
    uint8_t slots;        /* 0 with no dead time */
} tt_plan_config;

typedef struct {
    tt_motion now;
    int32_t level_residue, rate_residue;
    int32_t slow;      /* z */
    int32_t reference; /* the plan as the sensor will show it */
    int32_t given;     /* what the PID was given to follow: that, or the setpoint */
    int32_t coasting;  /* the effort for this tick with no acceleration */
    int32_t inertia;   /* over one tick, with the drag that builds up in it */
    tt_gain per_inertia;
    int32_t settle;  /* with its ease */
    tt_gain gain;    /* 2 / settle, but no more than a half a tick */
    int32_t braking; /* inertia / room */
    int32_t easing;  /* the factor on T for the drag that fades as it brakes */
    tt_ticks since;  /* ticks since the line last moved */
    int8_t direction;
    int32_t line[TT_MAX_DELAY]; /* past levels, newest first */
} tt_plan;
/* cffi: end */

#define TT_BRAKING (TT_ONE / 100 * 85) /* the part of the spare effort that the plan counts on */
#define TT_LIMITED (TT_ONE / 100 * 72) /* and of a current limit, which the PID cannot see */
#define TT_LEAST_ROOM (TT_ONE / 50)
#define TT_RUN_ON (TT_ONE / 16) /* past the end of a bare ramp: a 32nd of the range */

/* At rest at `level`, and for a long time past. */
TT_STAGE void tt_plan_start(tt_plan *plan, const tt_plan_config *config, int32_t level) {
    config = TT_REFOLDED(config, plan);
    TT_NEAR(plan);
    plan->now.level = plan->slow = plan->reference = level;
    plan->now.rate = plan->now.accel = 0;
    plan->direction = 0;
    for (uint8_t i = 0; i < config->slots; i++) {
        plan->line[i] = level;
    }
}

/* A quarter of the way from the last `settle` to the one that the slew needs. */
TT_INLINE int32_t tt_plan_slewed(const tt_plan *plan, const tt_plan_config *config,
                                 const tt_motion *aim, int32_t drag) {
    const tt_gain per_settle = tt_q24_inverse(tt_q24_max(plan->settle, 1));
    const int32_t distance = tt_magnitude(tt_q24(aim->level - plan->now.level));
    const int32_t speed = tt_q24(tt_q24_amplify(distance, per_settle) +
                                 tt_magnitude(tt_q24(plan->now.rate - aim->rate)));
    const int32_t pushing = tt_q24_mul(speed, tt_q24_amplify(plan->inertia, per_settle));
    const int32_t effort = tt_q24_max(tt_q24_min(tt_q24_mul_add(pushing, speed, drag), TT_ONE),
                                      tt_q24_clamp(pushing, 0, TT_ONE / 4 * 3) * 2);
    const int32_t needed = tt_q24_mul(effort, config->slewing);
    return tt_q24_mul_add(plan->settle, needed - plan->settle, TT_ONE / 4);
}

/* What changes slowly, and takes divisions. `reach` is the effort that the model has at the
 * limit that it would brake with, and `state` is the plan's. */
TT_INLINE void tt_plan_refresh(tt_plan *plan, const tt_plan_config *config,
                               const tt_model_config *model, const int32_t *theta, tt_state *state,
                               const tt_motion *aim, int32_t reach, int32_t ease) {
    TT_NEAR(plan);
    int32_t settle = tt_q24_mul(config->settle, ease);
    if (config->slewing) {
        const int32_t drag = tt_q24_max(tt_model_drag(model, theta, plan->now.level), 0);
        settle = tt_q24_max(settle, tt_plan_slewed(plan, config, aim, drag));
    }
    plan->settle = tt_q24_min(settle, 16 * TT_ONE);
    plan->gain =
        tt_q24_inverse(tt_q24_max(tt_q24_shift(plan->settle, -1), 2 * TT_ONE >> model->unit));
    const int32_t in_tick = tt_q24_shift(
        tt_q24_max(tt_model_drag(model, theta, plan->now.level), 0), (int8_t)(-1 - model->unit));
    const int32_t inertia =
        tt_q24_max(tt_model_inertia(model, theta, plan->now.level, state->inputs), in_tick);
    plan->inertia = tt_q24(inertia + in_tick);
    plan->per_inertia = tt_q24_inverse(plan->inertia);

    /* Braking is judged half way there, at half the speed. */
    const int32_t speed = tt_q24(plan->now.rate - aim->rate);
    const tt_motion midway = {tt_q24_shift(plan->now.level, -1) + tt_q24_shift(aim->level, -1),
                              aim->rate, 0};
    state->motion = midway;
    const int32_t steady = tt_model_effort(model, theta, state);
    const int32_t spare = tt_q24(speed > 0 ? steady - reach : reach - steady);
    int32_t drag = tt_q24_mul(tt_model_drag(model, theta, state->motion.level),
                              tt_q24_shift(tt_magnitude(speed), -1));
    int32_t room = tt_q24_max(tt_q24_mul_add(drag, spare, TT_BRAKING), TT_LEAST_ROOM);
    if (config->most_accel < TT_Q24_MAX) {
        const int32_t most = tt_q24_mul(tt_q24_mul(inertia, config->most_accel), TT_LIMITED);
        drag = room > most ? 0 : drag;
        room = tt_q24_clamp(most, TT_LEAST_ROOM, room);
    }
    const tt_gain per_room = tt_q24_inverse(room);
    plan->braking = tt_q24_amplify(inertia, per_room);
    plan->easing =
        TT_ONE - tt_q24_shift(tt_q24_clamp(tt_q24_amplify(drag, per_room), 0, TT_ONE), -1);
}

/* Whether much of the effort at the crossover only holds the level. The PID of such a rig is mostly
 * its integral, because of a dead time or a resonance perhaps, and overshoots little. */
TT_INLINE bool tt_plan_stiff(const tt_plan_config *config, const int32_t *theta) {
    return config->stiff && theta[TT_TERM_LEVEL] > config->stiff;
}

/* A bare setpoint may stop at any moment. Where the PID would not overshoot it, the aim hangs back
 * so that the plan could still stop near it. It hangs further back while the plan is eased, since
 * the model may then lack a dead time. */
TT_INLINE void tt_plan_hang_back(const tt_plan *plan, const tt_plan_config *config, tt_motion *aim,
                                 int32_t setpoint) {
    const int32_t eased = tt_q24_shift(tt_q24(plan->settle - config->settle), 1);
    const int32_t speed = tt_magnitude(tt_setpoint_lesser(plan->now.rate, aim->rate));
    const int32_t time =
        tt_q24_mul_add(tt_q24(tt_q24_shift(plan->settle, -1) + eased), speed, plan->braking);
    const int32_t ahead = tt_signed(tt_q24(aim->level - setpoint), aim->rate);
    const int32_t run_on = tt_q24_mul_add(ahead, tt_q24_shift(speed, -1), time);
    aim->level = tt_q24(aim->level - tt_signed(tt_q24_max(run_on - TT_RUN_ON, 0), aim->rate));
}

/* The rate of a bare setpoint is a guess, so a plan that is already past it waits for it. */
TT_INLINE void tt_plan_doubt(const tt_plan *plan, tt_motion *aim) {
    const int32_t distance = tt_q24(aim->level - plan->now.level);
    const int32_t closing = tt_q24_amplify(distance, tt_shifted(plan->gain, -2));
    aim->rate = tt_setpoint_lesser(aim->rate, tt_q24(aim->rate + closing));
}

/* Sets the acceleration that the plan asks for, and the way that friction acts. */
TT_INLINE void tt_plan_steer(tt_plan *plan, const tt_plan_config *config, const tt_motion *aim,
                             uint8_t unit) {
    TT_NEAR(plan);
    const int32_t distance = tt_q24(aim->level - plan->now.level);
    const int32_t speed = tt_q24(plan->now.rate - aim->rate);
    const int32_t time = tt_q24_mul(plan->braking, tt_magnitude(speed));
    const int32_t short_by =
        tt_q24_mul_add(distance, -speed, tt_q24_shift(time, -1) + plan->settle);
    const int32_t wanted = tt_q24(tt_q24_amplify(short_by, plan->gain) - speed);
    const int32_t over = tt_q24_mul_add(plan->settle + (TT_ONE >> unit) / 2, time, plan->easing);
    int32_t accel = tt_q24(aim->accel + tt_q24_amplify(wanted, tt_q24_inverse(over)));
    if (config->most_rate) {
        const tt_gain gain = tt_shifted(plan->gain, -1);
        accel = tt_q24_clamp(accel, tt_q24_amplify(-config->most_rate - plan->now.rate, gain),
                             tt_q24_amplify(config->most_rate - plan->now.rate, gain));
    }
    plan->now.accel = tt_q24_within(accel, config->most_accel);

    const bool arrived = aim->rate == 0 && tt_magnitude(distance) < config->arrived &&
                         tt_magnitude(short_by) < config->arrived;
    const int32_t way = plan->now.rate != 0 ? plan->now.rate : distance;
    plan->direction = (int8_t)(arrived ? 0 : way > 0 ? 1 : -1);
}

/* With no model to trust, the plan is the aim itself. */
TT_INLINE void tt_plan_place(tt_plan *plan, const tt_motion *aim) {
    plan->now = *aim;
    plan->direction = (int8_t)((aim->rate > 0) - (aim->rate < 0));
}

/* Moves `reference` on to the next tick. */
TT_INLINE void tt_plan_reference(tt_plan *plan, const tt_plan_config *config) {
    TT_NEAR(plan);
    int32_t late = plan->now.level;
    if (config->slots > 0) {
        if (config->stride == 1 || ++plan->since >= config->stride) {
            plan->since = 0;
            for (uint8_t i = (uint8_t)(config->slots - 1); i > 0; i--) {
                plan->line[i] = plan->line[i - 1];
            }
            plan->line[0] = late;
        }
        const int32_t *end = &plan->line[config->slots - 1];
        late = end[0];
        if (config->stride > 1) {
            const int32_t part = config->late_by - (int32_t)plan->since * config->per_tick;
            end -= part < 0;
            late = tt_q24_mul_add(end[-1], end[0] - end[-1], part < 0 ? part + TT_ONE : part);
        }
    }
    plan->reference =
        config->lag_part < TT_ONE ? tt_q24_follow(&plan->reference, late, config->lag_part) : late;
}

/* The actuator gave the model only `effort`, so the plan gets the acceleration that goes with it.
 */
TT_INLINE void tt_plan_yield(tt_plan *plan, int32_t effort) {
    plan->now.accel = tt_q24_amplify(effort - plan->coasting, plan->per_inertia);
}

/* The plan's mean rate over the coming tick. */
TT_INLINE int32_t tt_plan_mean_rate(const tt_plan *plan, uint8_t unit) {
    return tt_q24(plan->now.rate + tt_q24_down(plan->now.accel, (uint8_t)(unit + 1)));
}

TT_INLINE void tt_plan_advance(tt_plan *plan, const tt_model_config *model) {
    TT_NEAR(plan);
    tt_motion *now = &plan->now;
    tt_q24_integrate(&now->level, &plan->level_residue, tt_plan_mean_rate(plan, model->unit),
                     model->unit);
    tt_q24_integrate(&now->rate, &plan->rate_residue, now->accel, model->unit);
    if (model->slow) {
        tt_q24_follow(&plan->slow, now->level, model->slow_part);
    }
}

#endif
