/* Profile: a setpoint that the loop knows in advance, as straight lines between points. While it
 * is under way it takes the place of the caller's, and looks ahead to give the plan its rate:
 *
 *     setpoint = level(tick)        rate = (level(tick + preview) - level(tick)) / preview */
#ifndef TT_PROFILE_H
#define TT_PROFILE_H

#include <stdbool.h>

#include "tt_q24.h"
#include "tt_signals.h"

/* cffi: begin */
typedef struct {
    int32_t points[TT_MAX_POINTS]; /* a tick and a Q24 level for each; the ticks rise from 0 */
    int32_t ticks;                 /* of the last point; 0 if the loop has no profile */
    int32_t preview;               /* ticks */
    tt_gain rate;                  /* from a rise over those to tt_input's rate */
    uint8_t count;                 /* of points */
    uint8_t hold;                  /* 1 to hold the last level */
} tt_profile_config;

typedef struct {
    int32_t tick, level; /* of the coming tick */
    uint8_t state;       /* tt_profile_state */
    uint8_t line, ahead; /* the points at which the lines for it, and for its preview, begin */
} tt_profile;
/* cffi: end */

#ifdef TT_FIXED_LOOP
static const int32_t tt_loop_points[TT_MAX_POINTS] TT_FLASH = TT_LOOP_POINTS;
#endif

TT_INLINE bool tt_profile_leads(uint8_t state) {
    return state != TT_PROFILE_IDLE && state < TT_PROFILE_DONE;
}

#ifndef TT_WITHOUT_PROFILE
/* `line` is where to start looking, and is left at the line that `tick` is on. */
TT_SHARED int32_t tt_profile_level(const int32_t *points, uint8_t count, int32_t tick,
                                   uint8_t *line) {
    unsigned at = 2U * *line;
    while (at + 4 < 2U * count && tick >= TT_READ_FLASH32(&points[at + 2])) {
        at += 2;
    }
    *line = (uint8_t)(at / 2);
    const int32_t start = TT_READ_FLASH32(&points[at]), end = TT_READ_FLASH32(&points[at + 2]);
    const int32_t from = TT_READ_FLASH32(&points[at + 1]), to = TT_READ_FLASH32(&points[at + 3]);
    const tt_gain per_tick = tt_q24_inverse(tt_q24_max(tt_q24(end - start), 1));
    const int32_t part = tt_q24_clamp(tt_q24_amplify(tt_q24(tick - start), per_tick), 0, TT_ONE);
    return tick >= end ? to : tt_q24_mul_add(from, to - from, part);
}

TT_INLINE int32_t tt_profile_at(const tt_profile_config *config, int32_t tick, uint8_t *line) {
    return tt_profile_level(*TT_FOLDED(&config->points, tt_loop_points), config->count, tick, line);
}

TT_INLINE void tt_profile_start(tt_profile *profile, const tt_profile_config *config) {
    if (profile->state != TT_PROFILE_RUNNING && profile->state != TT_PROFILE_PAUSED) {
        profile->tick = profile->line = profile->ahead = 0;
        profile->level = tt_profile_at(config, 0, &profile->line);
    }
    profile->state = TT_PROFILE_RUNNING;
}

/* Puts this tick's setpoint and rate in `in`. */
TT_INLINE void tt_profile_give(tt_profile *profile, const tt_profile_config *config, tt_input *in) {
    in->measurement = in->flags & TT_WIDE ? in->measurement : in->measurement >> 4;
    in->flags = (uint8_t)((in->flags & TT_NO_SETPOINT ? 0 : in->flags) | TT_WIDE | TT_TRAJECTORY);
    in->setpoint = profile->level;
    in->rate = in->accel = 0;
    if (profile->state == TT_PROFILE_RUNNING) {
        const int32_t later =
            tt_profile_at(config, tt_q24(profile->tick + config->preview), &profile->ahead);
        const int32_t rise = tt_q24(later - profile->level);
        in->rate = tt_q24_to_q15(tt_q24_amplify(rise, tt_setting(&config->rate)));
    }
}

TT_INLINE void tt_profile_advance(tt_profile *profile, const tt_profile_config *config) {
    if (profile->state == TT_PROFILE_RUNNING) {
        profile->tick = tt_q24(profile->tick + 1);
        profile->level = tt_profile_at(config, profile->tick, &profile->line);
        if (profile->tick >= config->ticks) {
            profile->state = config->hold ? TT_PROFILE_HOLDING : TT_PROFILE_DONE;
        }
    }
}
#endif

#endif
