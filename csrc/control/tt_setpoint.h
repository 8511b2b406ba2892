/* Setpoint: where the plan should be now, so that the reading meets the setpoint a lead L later.
 *
 *     level = setpoint + L q + bend accel        rate = q + L accel
 *
 * A caller with a trajectory gives q and accel. For a bare setpoint accel is 0, and q comes from
 * how the setpoint has been changing:
 *
 *   - A clean ramp has each tick's change within a quarter of the last. Jitter does that by chance,
 *     so while the filter below is at work it has to last longer. q is the smaller change, but
 *     rises to it only gradually, since a ramp that has just begun may end as soon.
 *   - A jump passes as it is, with no rate. So do the first two changes after a quiet spell.
 *   - Any other change, as from a knob or a ramp that comes in stairs, goes through a tracking
 *     filter, which smooths it and has no lag on a ramp:
 *
 *         behind += change - q        q += k^2 behind        behind *= (1 - k)^2
 *
 *     It would overshoot each stair of a slow flight, so k halves for each doubling of the time
 *     between stairs past `brisk`. It does so once a stair at most, and not after
 *     a turn, since a knob pauses too.
 *
 * Where the loop has a `ramp`, `value` starts at the reading and moves no faster than that. While
 * it is behind, the aim is the setpoint itself, and the plan keeps to the ramp and brakes in time.
 * The PID alone would overshoot a ramp that started or stopped dead, so for it both ends taper. */
#ifndef TT_SETPOINT_H
#define TT_SETPOINT_H

#include <stdbool.h>

#include "tt_q24.h"
#include "tt_signals.h"

/* cffi: begin */
typedef struct {
    int32_t low, high;   /* setpoints are held to these */
    int32_t lead, bend;  /* in the model's unit of time, and its square */
    tt_gain rate, accel; /* from tt_input's scales to the model's */
    int32_t catch_up;    /* 1 - (1 - k)^2 */
    tt_gain tracking;    /* k^2, and from ticks to the unit of time */
    int32_t belief;      /* the part of a clean ramp's rate that q may gain in a tick */
    int32_t ramp;        /* the fastest rate; 0 for any */
    int32_t taper;       /* the rate, for each unit that is left, of a ramp for the PID alone */
    int32_t taper_part;  /* the same a tick */
    uint32_t quiet;      /* ticks in a quiet spell */
    uint32_t brisk;      /* ticks between stairs from which the filter slows down; 0 for never */
} tt_setpoint_config;

/* A level, and its rate and acceleration in the model's unit of time. */
typedef struct {
    int32_t level, rate, accel;
} tt_motion;

typedef struct {
    tt_motion aim;
    int32_t value;   /* the setpoint, held to its bounds and its ramp */
    int32_t change;  /* since the last tick */
    int32_t behind;  /* how far the tracking filter is behind it, or what a ramp rounded off */
    int32_t rate;    /* q, or the size of a ramp's rate */
    int32_t accel;   /* as given on the last tick */
    tt_ticks left;   /* ticks until the spell counts as quiet */
    uint8_t changes; /* since the last one, up to 2 */
    uint8_t halved;  /* how many times k is */
    int8_t steady;   /* rises with each change that is like the last */
    bool held;       /* the setpoint that was given is beyond the bounds */
    int8_t ramping;  /* the way that `value` has yet to go */
} tt_setpoint;
/* cffi: end */

#define TT_STEADY 3
#define TT_JUMP (TT_ONE / 32) /* a 64th of the range */

/* The one that is nearer to zero, or zero if they differ in sign. */
TT_SHARED int32_t tt_setpoint_lesser(int32_t a, int32_t b) {
    return a < 0 ? (b < 0 ? tt_q24_max(a, b) : 0) : b < 0 ? 0 : tt_q24_min(a, b);
}

/* Sets `rate` and `behind` for a bare setpoint. A unit of time is 2^unit ticks. */
TT_INLINE void tt_setpoint_estimate(tt_setpoint *s, const tt_setpoint_config *config,
                                    int32_t change, uint8_t unit) {
    TT_NEAR(s);
    if (change == 0 && s->steady == 0 && s->left == 0) { /* it is at rest, and stays so */
        return;
    }
    const int32_t size = tt_magnitude(change);
    const bool alike = tt_magnitude(tt_q24(change - s->change)) < tt_q24_shift(size, -2);
    const int8_t least = (int8_t)(s->changes < 2 ? 0 : -8);
    const int8_t steady = (int8_t)(s->steady + (alike ? 1 : -4));
    const bool clean = s->steady >= TT_STEADY || steady >= TT_STEADY; /* it may be ending */
    s->steady = (int8_t)(steady < least ? least : steady > 8 ? 8 : steady);
    if (clean) {
        const int32_t rate = tt_q24_shift(tt_setpoint_lesser(change, s->change), (int8_t)unit);
        s->rate = tt_setpoint_lesser(rate, tt_q24_mul_add(s->rate, rate, config->belief));
        s->behind = 0;
        return;
    }
    if (size != 0 && size < TT_JUMP) {
        s->behind = tt_q24(s->behind + (s->changes < 2 ? 0 : change));
        s->changes = (uint8_t)(s->changes + (s->changes < 2));
        if (config->brisk) {
            const bool stair = (change < 0) == (s->rate < 0);
            const uint8_t most = (uint8_t)tt_q24_min(s->halved + 1, 4);
            tt_ticks since = stair ? (tt_ticks)(config->quiet - s->left) : 0;
            for (s->halved = 0; s->halved < most && since > config->brisk; since >>= 1) {
                s->halved++;
            }
        }
        s->left = config->quiet;
    }
    s->left -= s->left > 0;
    if (s->left == 0 || size >= TT_JUMP) {
        s->behind = s->rate = s->changes = 0;
        return;
    }
    s->behind = tt_q24(s->behind - tt_q24_shift(s->rate, (int8_t)-unit));
    const uint8_t halved = config->brisk ? s->halved : 0;
    const tt_gain tracking = tt_shifted(tt_setting(&config->tracking), (int8_t)(-2 * halved));
    s->rate = tt_q24(s->rate + tt_q24_amplify(s->behind, tracking));
    tt_q24_follow(&s->behind, 0, config->catch_up >> halved);
}

/* One tick along the ramp. False if `goal` is within reach, and so needs none. */
TT_INLINE bool tt_setpoint_ramp(tt_setpoint *s, const tt_setpoint_config *config, int32_t goal,
                                uint8_t unit, bool planning) {
    const int32_t from = s->value, left = tt_q24(goal - from), size = tt_magnitude(left);
    const int32_t most = tt_q24_shift(s->ramping ? s->rate : config->ramp, (int8_t)-unit);
    const int8_t way = (int8_t)(size - 1 <= most ? 0 : left > 0 ? 1 : -1);
    if (way != s->ramping) {
        s->behind = s->rate = 0;
    }
    s->ramping = way;
    if (way == 0) {
        return false;
    }
    const int32_t least = config->ramp / 32 + 1;
    tt_q24_follow(&s->rate, tt_q24(config->ramp + least), config->taper_part);
    s->rate = tt_q24_min(s->rate + 1, tt_q24_mul_add(least, size, config->taper));
    s->rate = planning ? config->ramp : tt_q24_clamp(s->rate, least, config->ramp);
    tt_q24_integrate(&s->value, &s->behind, tt_signed(s->rate, left), unit);
    s->value = tt_q24(from + tt_setpoint_lesser(tt_q24(s->value - from), left));
    s->change = tt_q24(s->value - from);
    s->aim.level = goal;
    s->aim.rate = s->aim.accel = s->accel = 0;
    s->left = s->changes = 0;
    s->steady = 0;
    return true;
}

/* `given` is the setpoint, Q24. On the first tick `value` is the reading. */
TT_INLINE void tt_setpoint_step(tt_setpoint *s, const tt_setpoint_config *config, int32_t given,
                                const tt_input *in, uint8_t unit, bool first, bool planning) {
    config = TT_REFOLDED(config, setpoint);
    TT_NEAR(s);
    const int32_t value = tt_q24_clamp(given, config->low, config->high);
    s->held = value != given;
    if (config->ramp && tt_setpoint_ramp(s, config, value, unit, planning)) {
        return;
    }
    const int32_t change = first ? 0 : tt_q24(value - s->value);
    s->value = value;
    tt_motion *aim = &s->aim;
    int32_t level = value, rate = 0, accel = 0;
    const int32_t last_rate = aim->rate;
    aim->rate = aim->accel = 0;
    if (!(in->flags & TT_TRAJECTORY)) {
        tt_setpoint_estimate(s, config, change, unit);
        aim->rate = rate = s->rate;
        level = tt_q24(level - s->behind);
    } else if (!s->held) {
        rate = tt_q24_amplify(tt_q24_from_q15(in->rate), tt_setting(&config->rate));
        accel = tt_q24_amplify(tt_q24_from_q15(in->accel), tt_setting(&config->accel));
        const int32_t jerk = tt_q24_shift(tt_q24(accel - s->accel), (int8_t)unit);
        level = tt_q24_mul_add(level, accel, config->bend);
        aim->rate = tt_q24_mul_add(rate, accel, config->lead);
        /* The lead would carry a move that ends into a false reversal. A true one gathers accel. */
        if (tt_magnitude(accel) <= tt_magnitude(s->accel) &&
            tt_setpoint_lesser(aim->rate, rate) == 0 &&
            tt_setpoint_lesser(aim->rate, last_rate) == 0) {
            aim->rate = 0;
        }
        /* It is held through the coming tick, so it leads by another half of one. */
        aim->accel = tt_q24_mul_add(accel, jerk, config->lead + (TT_ONE >> unit) / 2);
    }
    s->change = change;
    s->accel = accel;
    level = rate ? tt_q24_mul_add(level, rate, config->lead) : level;
    aim->level = tt_q24_clamp(level, config->low, config->high);
    if (aim->level != level) {
        aim->rate = aim->accel = 0;
    }
}

#endif
