/* PID with conditional integration. Errors and commands are Q28 of their half ranges.
 *
 *     change = smoothing (error - filtered)        filtered += change
 *     integral += ki error, but only as far as takes the command to a limit
 *     command = feed + kp filtered + kd change + integral
 *
 * An actuator that slews cannot take a large correction back as fast as the error shrinks. So past
 * `linear`, the PID alone gives about sqrt(2 linear pd) for pd = kp filtered + kd change, which it
 * can take back in time, and its integral slows by the square of the gain that is left. */
#ifndef TT_PID_H
#define TT_PID_H

#include "tt_limit.h"
#include "tt_q24.h"

/* cffi: begin */
/* The gains are in tt_tuning. */
typedef struct {
    tt_gain leak;   /* what an integral that has no gain loses each tick */
    int32_t linear; /* Q24; 0 where the actuator does not slew */
} tt_pid_config;

typedef struct {
    int32_t filtered; /* the error after its low-pass, within +-3 */
    int32_t change;   /* its last increment */
    int32_t integral; /* within +-2, so that it can overrule any share of the net */
    int32_t residue;  /* error that was too small to move the integral yet */
} tt_pid;
/* cffi: end */

#define TT_ERROR_LIMIT (3 * TT_UNIT)
#define TT_INTEGRAL_LIMIT (2 * TT_UNIT)

/* Moves the integral by `amount`, within +-5, when something else has moved by the opposite. */
TT_SHARED void tt_pid_shift(tt_pid *pid, int32_t amount) {
    pid->integral = tt_q24_within(pid->integral + amount, TT_INTEGRAL_LIMIT);
}

/* x * 2^boost, within +-4. */
TT_SHARED int32_t tt_pid_boost(int32_t x, const tt_tuning *tuning) {
    return tt_signed(tt_q24_min(tt_up(tt_magnitude(x), tuning->boost), 4 * TT_UNIT), x);
}

/* kp * filtered + kd * change, within +-4. The terms meet before the boost, so that two large ones
 * of opposite sign cancel before either saturates. */
TT_SHARED int32_t tt_pid_pd(const tt_pid *pid, const tt_tuning *tuning) {
    const int32_t p = tt_q24_within(tt_mul_gain_sat(pid->filtered, tuning->p), TT_ERROR_LIMIT);
    const int32_t d = tt_q24_within(tt_mul_gain_sat(pid->change, tuning->d), 4 * TT_UNIT);
    return tt_pid_boost(p + d, tuning);
}

/* What `error` adds to the integral. The part below one step waits in the residue. */
TT_INLINE int32_t tt_pid_increment(tt_pid *pid, const tt_tuning *tuning, int32_t error) {
    const int32_t total = error + pid->residue;
    pid->residue = tt_signed(tt_magnitude(total) & tuning->residue_mask, total);
    return tt_q24_within(tt_mul_gain_sat(total - pid->residue, tuning->i), TT_INTEGRAL_LIMIT);
}

/* Q28 to Q24. */
TT_INLINE int32_t tt_pid_coarse(int32_t x) {
    return tt_q24_shift(x, -4);
}

/* The integral that takes the command to `limit`, beside the Q24 `rest` of it. */
TT_SHARED int32_t tt_pid_room(int16_t limit, int32_t rest) {
    return tt_q24_shift(tt_q24_from_q15(limit) - rest, 4);
}

/* The square root as the lowest of its tangents, whose slopes halve. Slows `error` to match. */
TT_INLINE int32_t tt_pid_soften(int32_t pd, int32_t linear, int32_t *error) {
    int32_t size = tt_magnitude(pd), base = 0;
    for (uint8_t i = 0; i < 8 && size > linear; i++) {
        base += tt_q24_shift(linear, -1);
        size = tt_q24_shift(size, -1);
        linear = tt_q24_min(2 * linear, 4 * TT_ONE);
        *error = tt_q24_shift(*error, -2);
    }
    return tt_signed(tt_q24_min(base + size, 4 * TT_ONE), pd);
}

/* The PID's part of the command, Q24 like `feed`. `alone`, with no plan to give way, the integral
 * may carry the command to the window's edge, and never beyond it. With `slowed`, it gathers an
 * eighth as much. */
TT_INLINE int32_t tt_pid_step(tt_pid *pid, const tt_pid_config *config, const tt_tuning *tuning,
                              tt_window window, int32_t error, int32_t feed, bool alone,
                              bool slowed) {
    TT_NEAR(pid);
    pid->change = tt_smooth(&pid->filtered, error, tuning->smoothing);
    int32_t pd = tt_pid_coarse(tt_pid_pd(pid, tuning));
    if (config->linear && alone) {
        pd = tt_pid_soften(pd, config->linear, &error);
    }
    const int32_t increment =
        tt_pid_increment(pid, tuning, slowed ? tt_q24_shift(error, -3) : error);
    const int32_t before = pid->integral;
    tt_pid_shift(pid, increment);
    const bool bounded = alone || tt_magnitude(pd) > TT_ONE;
    if (bounded && increment > 0) {
        pid->integral = tt_q24_clamp(tt_pid_room(window.high, feed + pd), before, pid->integral);
    } else if (bounded) {
        pid->integral = tt_q24_clamp(tt_pid_room(window.low, feed + pd), pid->integral, before);
    }
    return pd + tt_pid_coarse(pid->integral);
}

/* With no integral action, what the integral holds leaks back to the safe command. An acting net
 * takes that over bit by bit, so then anything between it and zero may stay. */
TT_INLINE void tt_pid_leak(tt_pid *pid, int32_t safe, bool acting, tt_gain rate) {
    const int32_t home =
        acting ? tt_q24_clamp(pid->integral, safe < 0 ? safe : 0, safe > 0 ? safe : 0) : safe;
    tt_smooth(&pid->integral, home, rate);
}

/* Moves the integral so that new gains give the same command as the old. A saturated command hides
 * the change anyway, and there the integral would only wind up. What the integral holds beyond the
 * new limits goes, or it would stick there. */
TT_INLINE void tt_pid_retune(tt_pid *pid, const tt_tuning *old, const tt_tuning *tuning,
                             int32_t feed, bool saturated) {
    const int32_t before = tt_pid_pd(pid, old);
    if (old->reverse != tuning->reverse) {
        pid->filtered = -pid->filtered;
        pid->change = -pid->change;
    }
    if (!saturated) {
        tt_pid_shift(pid, tt_q24_within(before, TT_ERROR_LIMIT) -
                              tt_q24_within(tt_pid_pd(pid, tuning), TT_INTEGRAL_LIMIT));
    }
    pid->residue = 0;
    if (tuning->high[0] < old->high[0]) {
        pid->integral =
            tt_q24_clamp(tt_pid_room(tuning->high[0], feed), -TT_INTEGRAL_LIMIT, pid->integral);
    }
    if (tuning->low[0] > old->low[0]) {
        pid->integral =
            tt_q24_clamp(tt_pid_room(tuning->low[0], feed), pid->integral, TT_INTEGRAL_LIMIT);
    }
}

#endif
