/* One loop as an axis of a group. A tick of the group is tt_axis_step for each axis in order, and
 * then tt_axis_finish for each.
 *
 *   - The last of an axis's measured inputs are the other axes' plans, so its model and its net
 *     learn what their motion costs it. They are zero until tt_coupling.h finds that they matter.
 *   - In a cascade, the inner axis has setpoint = centre + half * the outer's command. While it is
 *     flat out, the outer's command and integral go no further that way, so nothing winds up.
 *   - When one axis stops on a fault, the others stop on the same tick. */
#ifndef TT_AXIS_H
#define TT_AXIS_H

#include "tt_group.h"
#include "tt_limit.h"
#include "tt_sample.h"

/* cffi: begin */
typedef struct {
    int32_t centre, half;          /* of the outer's commands, in this axis's Q24 */
    uint16_t every;                /* ticks of the group in one of its own */
    uint8_t index;                 /* of this axis */
    int8_t outer, inner;           /* the axes above and below it in a cascade, or -1 */
    uint8_t together;              /* 1: it stops when another does */
    uint8_t watched;               /* how many of its inputs are others' plans, */
    uint8_t from[TT_MAX_INPUTS];   /* and for each, the axis */
    uint8_t motion[TT_MAX_INPUTS]; /* and the part of its motion */
} tt_axis_config;

/* All zeros is how it starts. */
typedef struct {
    tt_input input;   /* the caller puts in the setpoint, the reading and the axis's own inputs */
    tt_output output; /* holds from one of its own ticks to the next */
    uint16_t wait;    /* ticks of the group until then */
} tt_axis;
/* cffi: end */

static inline void tt_axis_step(tt_axis *axis, const tt_axis_config *config, tt_control *control,
                                tt_group *group) {
    if (axis->wait > 0) {
        axis->wait--;
        return;
    }
    axis->wait = (uint16_t)(config->every - 1);
    tt_input *in = &axis->input;
    int16_t *watched = &in->inputs[tt_control_config(control)->inputs - config->watched];
    for (uint8_t i = 0; i < config->watched; i++) {
        watched[i] = group->motion[config->from[i]][config->motion[i]];
    }
#if !defined(TT_WITHOUT_CROSS) && !defined(TT_WITHOUT_REFINE)
    const tt_config *own = tt_control_config(control);
    const int first = own->network.features - TT_MOTION_FEATURES - config->watched;
    for (int i = first; config->watched && i < own->model.inputs; i++) {
        if (TT_INDEXED(&own->model.cross, model_cross)->told[i]) {
            tt_coupling_see(&control->run.refine, &own->refine, (tt_index)i,
                            tt_q24(group->reading[config->from[i - first]]));
            watched[i - first] = (int16_t)(control->coupling.joined ? watched[i - first] : 0);
        }
    }
#endif
    if (config->outer >= 0) {
        const int32_t command = tt_q24_from_q15(group->command[config->outer]);
        in->setpoint = tt_q24_mul_add(config->centre, config->half, command);
        in->flags &= (uint8_t)~TT_TRAJECTORY;
    }

    tt_tuning *tuning = &control->tuning;
    const int16_t low = tuning->low[0], high = tuning->high[0], last = control->run.command[0];
    const int below = config->inner >= 0 ? group->strain[config->inner] : 0;
    if (below > 0) {
        tuning->high[0] = (int16_t)tt_q24_clamp(last, (int32_t)low + 1, high);
    } else if (below < 0) {
        tuning->low[0] = (int16_t)tt_q24_max(tt_q24_min(last, (int32_t)high - 1), low);
    }
    int32_t *integral = &control->run.pid.integral;
    const int32_t before = *integral;
    tt_control_step(control, in, &axis->output);
    *integral =
        (below > 0 && *integral > before) || (below < 0 && *integral < before) ? before : *integral;
    const int8_t reached = tt_limit_reached(tuning, 0, control->run.command[0]);
    tuning->low[0] = low;
    tuning->high[0] = high;

    group->command[config->index] = control->run.command[0];
    group->strain[config->index] = (int8_t)(tuning->reverse ? -reached : reached);
    group->stopped |= control->run.fault > TT_FAULT_DIVERGED;
}

/* A rate or an acceleration as the net takes it before tanh, which is Q18, in Q15. */
TT_INLINE int16_t tt_axis_shown(int16_t roomy, tt_gain input) {
    return (int16_t)tt_q24_within(tt_shift_down(tt_mul_gain_sat(roomy, input), 3), INT16_MAX);
}

static inline void tt_axis_finish(tt_axis *axis, const tt_axis_config *config, tt_control *control,
                                  tt_group *group) {
    if (config->together && group->stopped && control->run.fault <= TT_FAULT_DIVERGED) {
        control->run.fault = TT_FAULT_OTHER_AXIS;
        tt_control_step(control, &axis->input, &axis->output);
    }
    int16_t x[TT_MOTION_FEATURES], *shown = group->motion[config->index];
    tt_sample_motion(&control->run.plan, x);
    const bool moving = control->run.fault <= TT_FAULT_DIVERGED;
    group->reading[config->index] = control->run.sense.reading;
    shown[0] = x[0];
    shown[1] =
        tt_axis_shown(moving ? x[1] : 0, tt_setting(&tt_control_config(control)->rate_input));
    shown[2] =
        tt_axis_shown(moving ? x[2] : 0, tt_setting(&tt_control_config(control)->accel_input));
}

#endif
