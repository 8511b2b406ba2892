/* PID with conditional integration. Errors and commands are Q28 of their half ranges. */
#ifndef TT_PID_H
#define TT_PID_H

#include "tt_config.h"

/* cffi: begin */
typedef struct {
    int32_t filtered; /* the error after its low-pass, within +-3 */
    int32_t change;   /* its last increment */
    int32_t integral; /* within +-2, so that it can overrule any share of the net */
    int32_t residue;  /* error that was too small to move the integral yet */
} tt_pid;
/* cffi: end */

#define TT_INTEGRAL_LIMIT (2 * TT_UNIT)

/* Moves the integral by `amount`, for something else that has just moved by the opposite. */
static inline void tt_pid_shift(tt_pid *pid, int32_t amount) {
    pid->integral = tt_within(tt_add_sat(pid->integral, amount), TT_INTEGRAL_LIMIT);
}

/* kp * filtered + kd * change, within +-4. The terms meet before the boost, so that two large ones
 * of opposite sign cancel before either saturates. */
static inline int32_t tt_pid_pd(const tt_pid *pid, const tt_tuning *tuning) {
    int32_t sum =
        tt_add_sat(tt_amplify(pid->filtered, tuning->p), tt_amplify(pid->change, tuning->d));
    return tt_within(tt_double(sum, tuning->boost), 4 * TT_UNIT);
}

/* What `error` adds to the integral. The part below one step waits in the residue. */
static inline int32_t tt_pid_increment(tt_pid *pid, tt_gain gain, int32_t error) {
    if (gain.mantissa == 0) {
        return 0;
    }
    int32_t total = error + pid->residue;
    uint32_t grain = gain.shift < 0 ? (uint32_t)1 << (4 - gain.shift) : 1;
    int32_t rest = (int32_t)(tt_magnitude(total) & (grain - 1));
    pid->residue = total < 0 ? -rest : rest;
    return tt_amplify(total - pid->residue, gain);
}

/* The command before limits. `error` is within +-3 and `feed` within +-1. */
static inline int32_t tt_pid_step(tt_pid *pid, const tt_tuning *tuning, int32_t error,
                                  int32_t feed) {
    pid->change = tt_amplify(error - pid->filtered, tuning->smoothing);
    pid->filtered += pid->change;
    int32_t rest = feed + tt_pid_pd(pid, tuning);
    int32_t increment = tt_within(tt_pid_increment(pid, tuning->i, error), TT_INTEGRAL_LIMIT);

    /* The integral may carry the command as far as a limit, and never beyond it. */
    int32_t moved = tt_within(pid->integral + increment, TT_INTEGRAL_LIMIT);
    if (increment > 0) {
        pid->integral = tt_clamp(tt_widen(tuning->high[0]) - rest, pid->integral, moved);
    } else {
        pid->integral = tt_clamp(tt_widen(tuning->low[0]) - rest, moved, pid->integral);
    }
    return rest + pid->integral;
}

/* With no integral action, what the integral holds fades back to the safe command. An acting net
 * takes that over bit by bit, so then anything between it and zero may stay. */
static inline void tt_pid_fade(tt_pid *pid, int32_t safe, bool acting, tt_gain rate) {
    int32_t rest =
        acting ? tt_clamp(pid->integral, safe < 0 ? safe : 0, safe > 0 ? safe : 0) : safe;
    tt_pid_shift(pid, tt_amplify(rest - pid->integral, rate));
}

/* Moves the integral so that new gains give the same command as the old. A saturated command hides
 * the change anyway, and there the integral would only wind up. What the integral holds beyond the
 * new limits goes, or it would stick there. */
static inline void tt_pid_retune(tt_pid *pid, const tt_tuning *old, const tt_tuning *tuning,
                                 int32_t feed, bool saturated) {
    int32_t before = tt_pid_pd(pid, old);
    if (old->reverse != tuning->reverse) {
        pid->filtered = -pid->filtered;
        pid->change = -pid->change;
    }
    if (!saturated) {
        tt_pid_shift(pid, tt_sub_sat(before, tt_pid_pd(pid, tuning)));
    }
    pid->residue = 0;
    if (tuning->high[0] < old->high[0]) {
        pid->integral = tt_clamp(tt_widen(tuning->high[0]) - feed, INT32_MIN, pid->integral);
    }
    if (tuning->low[0] > old->low[0]) {
        pid->integral = tt_clamp(tt_widen(tuning->low[0]) - feed, pid->integral, INT32_MAX);
    }
}

#endif
