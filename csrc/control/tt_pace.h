/* Pace: how gently the plan ends a move. A model can be right at the crossover and wrong above it,
 * as with a resonance or a dead time that nobody stated, and a brisk plan would show that up.
 *
 * `ease` multiplies the plan's settling time. A model that was learned with no log starts at the
 * ease at which a step in the setpoint kicks the command at most half again as hard as the PID
 * does:
 *
 *     2 inertia / settle^2 + drag / settle  <=  most_kick
 *
 * A stiff one (tt_plan_stiff) starts at `most_ease`, since its PID would not overshoot at all.
 *
 * After each large jump, or any jump until ease is back at 1, the reading's summed miss of the plan
 * is held against the plan's own summed distance from the setpoint. If the miss is larger, ease
 * grows by half, and if it is under a third, ease shrinks by as much. Past `most_ease` the PID
 * alone is as quick, so no plan starts gentler, and planning stops there. It is tried again, at
 * that ease, when the model has had time to change. */
#ifndef TT_PACE_H
#define TT_PACE_H

#include "tt_model.h"

/* cffi: begin */
typedef struct {
    int32_t most_ease;
    tt_gain per_kick; /* one over most_kick, and over the settling time at an ease of 1 */
    uint32_t tail;    /* ticks of a move after the plan has arrived */
} tt_pace_config;

typedef struct {
    int32_t missed, planned; /* the two sums, in the model's unit of time */
    tt_ticks left;           /* ticks of the move; 0 if there is none to judge */
} tt_pace;
/* cffi: end */

#define TT_LARGE_JUMP (TT_ONE / 8)
#define TT_EASIER (TT_ONE / 2 * 3)
#define TT_BRISKER (TT_ONE / 3 * 2)

/* Whether a plan that settles in `settle`, at `ease`, would kick too hard. */
TT_INLINE bool tt_pace_too_brisk(const tt_pace_config *config, const int32_t *theta, int32_t settle,
                                 int32_t ease) {
    const int32_t inertia = tt_q24_amplify(theta[TT_TERM_ACCEL], tt_setting(&config->per_kick));
    const int32_t drag = tt_q24_amplify(theta[TT_TERM_RATE], tt_setting(&config->per_kick));
    return inertia > tt_q24_shift(tt_q24_mul(tt_q24(ease - drag), settle), -1);
}

/* One tick. `jump` is the setpoint's change. Returns the new ease. */
TT_INLINE int32_t tt_pace_judge(tt_pace *pace, const tt_pace_config *config, int32_t ease,
                                int32_t jump, int32_t miss, int32_t distance, uint8_t unit) {
    TT_NEAR(pace);
    jump = tt_magnitude(jump);
    distance = tt_magnitude(distance);
    if (pace->left > 0) {
        pace->left = distance > TT_LARGE_JUMP / 4 ? config->tail : pace->left - 1U;
        if (pace->left == 0 || jump >= TT_JUMP) {
            pace->left = 0;
            if (3 * (uint32_t)pace->missed + 3 <= (uint32_t)pace->planned) {
                ease = tt_q24_max(tt_q24_mul(ease, TT_BRISKER), TT_ONE);
            } else {
                ease = pace->missed > pace->planned ? tt_q24_mul(ease, TT_EASIER) : ease;
                ease = ease > config->most_ease ? TT_Q24_MAX : ease;
            }
        }
        pace->missed = tt_q24(pace->missed + tt_q24_shift(tt_magnitude(miss), (int8_t)-unit));
        pace->planned = tt_q24(pace->planned + tt_q24_shift(distance, (int8_t)-unit));
    }
    if (jump >= (ease > TT_ONE ? TT_JUMP : TT_LARGE_JUMP)) {
        pace->missed = pace->planned = 0;
        pace->left = config->tail;
    }
    return ease;
}

#endif
