/* Wrap: an angle whose range is one turn, which is 2 in the core's levels.
 *
 * The reading always lies within the range. When it crosses the seam, every level that a stage
 * remembers moves by a turn with it, so no stage sees a jump and no count of turns can overflow.
 * The host leaves out the model's terms that depend on the level itself. */
#ifndef TT_WRAP_H
#define TT_WRAP_H

#include "tt_control.h"

#define TT_TURN (2 * TT_ONE)

TT_SHARED void tt_wrap_move(int32_t *level, int32_t by) {
    *level = tt_q24(*level + by);
}

/* Call it after tt_sense_step, with the reading from before. */
TT_INLINE void tt_wrap_follow(tt_running *run, const tt_config *config, int32_t last) {
    const int32_t jump = run->sense.reading - last;
    if (tt_magnitude(jump) <= TT_ONE) {
        return;
    }
    const int32_t turn = tt_signed(TT_TURN, jump);
    tt_wrap_move(&run->setpoint.value, turn);
    tt_wrap_move(&run->absorbed, turn);
    tt_wrap_move(&run->plan.now.level, turn);
    tt_wrap_move(&run->plan.slow, turn);
    tt_wrap_move(&run->plan.reference, turn);
    for (uint8_t i = 0; i < config->plan.slots; i++) {
        tt_wrap_move(&run->plan.line[i], turn);
    }
#ifndef TT_WITHOUT_REFINE
    tt_wrap_move(&run->refine.slow, turn);
    tt_wrap_move(&run->refine.anchor, turn);
#endif
    for (uint8_t i = 0; i < 4; i++) {
        tt_wrap_move(&run->refine.lags[TT_FILTERED_LEVEL][i], turn * (1 << TT_FILTER_BITS));
    }
    tt_wrap_move(&run->supervisor.recent[0], turn);
    tt_wrap_move(&run->supervisor.recent[1], turn);
    tt_wrap_move(&run->supervisor.level, turn);
    tt_wrap_move(&run->supervisor.swung_at, turn);
    if (!config->supervisor.runaway.enabled) { /* the two rules share their memory */
        tt_wrap_move(&run->supervisor.rule.stall.mark, turn);
    }
}

/* The setpoint, the short way from the reading. Near half a turn away it keeps to the side of the
 * `last` one, or noise would choose the way. */
TT_INLINE int32_t tt_wrap_setpoint(int32_t setpoint, int32_t last, int32_t reading) {
    const int32_t along = tt_q24(last + tt_sense_angle(setpoint - last));
    return tt_magnitude(along - reading) <= TT_ONE + TT_ONE / 64
               ? along
               : tt_q24(reading + tt_sense_angle(setpoint - reading));
}

#endif
