/* The supervisor's rule for a loop with no model of where its level comes from: full command must
 * get somewhere.
 *
 * At full command the reading must gain a set part of its error on the worst that it has been. Low
 * in its range a heater must gain as much as if the error were large, which a loose sensor that
 * feels a little of the heat cannot do. If it has not after `timeout`, the command is cut back. A
 * gain at any time ends the wait, so a load that passes does not latch. Once a heater has gained
 * that much in time, far less will do until its reading falls: walls warm more slowly than air.
 *
 *   - Near the setpoint, the second half of the timeout has 7/8 of the command. A reading that was
 *     steady and now sags is on a rig that has no more to give, which ends the wait too. One that
 *     has topped out sags only if full command could take the rig at most a seventh further.
 *   - A drive that works both ways is cut to what last held the setpoint, and at most to half. A
 *     motor that is turning has not stalled, even if it cannot reach the speed that is asked.
 *   - A one-way drive is switched off, and after `retry` gets one more try at full command. It gets
 *     no other until it has reached a setpoint with a quarter of its command to spare, unless it
 *     may wait for longer than `cycle`.
 *   - A reading that sticks just short of the setpoint, with its noise, lets a heater's command
 *     creep. Once that has lasted, half of it is taken back, and then seven eighths. A sound
 *     reading sags, which ends the test. One that has topped out does not, since the rig still gets
 *     more than it needs. */
#ifndef TT_STALL_H
#define TT_STALL_H

#include <stdbool.h>

#include "tt_setpoint.h"

/* cffi: begin */
typedef struct {
    int32_t gain;   /* the part of its error that the reading must gain, Q24 */
    int32_t creep;  /* the growth of the command under a flat reading that is doubted */
    uint32_t retry; /* ticks of waiting */
    uint32_t cycle; /* a mask of those: a long wait tries again each time that it comes round */
    int32_t rest, spinning; /* a speed this far from its rest is no stall; 0 for a position */
    int8_t side;            /* the way that the actuator drives the reading, or 0 for both */
    uint8_t eases;
    uint8_t slow; /* it is a heater or a cooler */
} tt_stall_config;

typedef struct {
    int32_t mark;       /* the reading that it must gain on, Q24 */
    int32_t holding;    /* the command, from the safe one, that last held the setpoint */
    int32_t held[2];    /* the most of that so far, each way */
    int32_t low, high;  /* the reading, the way of `push`, in the timeout's second quarter */
    uint32_t spared;    /* ticks left before one that sagged is doubted again */
    int32_t calm, flat; /* the level, smoothed again, and one that that has stayed close to */
    int32_t least;      /* the least command meanwhile, from the safe one */
    int32_t crept;      /* fours of timeouts well above that, Q24; negative while it settles */
    int32_t summit;     /* the best reading since it last gained enough */
    int8_t push;
    bool attached; /* it has not fallen from there */
    bool retried;
    bool easing;
} tt_stall;
/* cffi: end */

#define TT_HOLDING (TT_ONE / 32) /* an error within which the setpoint counts as nearly held */
#define TT_HELD (TT_ONE / 256)

/* Whether `level` is the speed of a motor that is turning the way of `push`. */
TT_INLINE bool tt_stall_turning(const tt_stall_config *config, int32_t level, int8_t push) {
    return config->spinning > 0 && tt_signed(tt_q24(level - config->rest), push) > config->spinning;
}

/* Sets `easing`, and returns whether the reading has lately sagged under it, by more than it
 * wandered before. A loose sensor that feels some of the heat sags by little beside its error,
 * `size`. */
TT_INLINE bool tt_stall_sagged(tt_stall *stall, uint32_t timeout, tt_ticks waited, int32_t ahead,
                               int32_t size) {
    if (waited <= timeout / 2) {
        stall->low = waited > timeout / 4 ? tt_q24_min(stall->low, ahead) : ahead;
        stall->high = waited > timeout / 4 ? tt_q24_max(stall->high, ahead) : ahead;
    }
    stall->easing = waited > timeout / 2 && waited <= timeout && size < TT_ONE;
    const int32_t wander = tt_q24_shift(tt_q24(stall->high - stall->low), 1);
    const int32_t least = tt_q24_max(tt_q24_shift(size, -4), 2 * TT_HELD);
    if (stall->easing && tt_q24(stall->low - ahead) - wander > least) {
        stall->spared = 4 * timeout;
    }
    return stall->spared > 0;
}

/* A motor that jams a count or two from its setpoint winds its integral up, and the dither of the
 * reading then takes the command off its limit time after time. It counts as full in between,
 * while it is usually over half of that. A cut unwinds it, so while it is `kept` back from a
 * setpoint that it has not crossed, a quarter will do. No motor eases, so this borrows `spared` and
 * `high`. */
TT_INLINE bool tt_stall_wound(tt_stall *stall, uint32_t timeout, int8_t push, int32_t drive,
                              int32_t usual, bool kept) {
    if (push != 0) {
        stall->spared = timeout / 8;
        stall->high = tt_q24_shift(tt_magnitude(drive), -1);
    } else if (stall->spared > 0) {
        stall->spared -= !kept;
        return tt_magnitude(usual) > stall->high >> kept;
    }
    return false;
}

/* Counts `waited` up while full command gains nothing, and returns whether to cut it back. `push`
 * is the way that it drives the reading, or 0 short of full command. `drive` is the command less
 * the safe one, and `usual` the same without its noise. */
TT_INLINE bool tt_stall_step(tt_stall *stall, const tt_stall_config *config, uint32_t timeout,
                             tt_ticks *waited, int32_t level, int32_t error, int8_t push,
                             int32_t drive, int32_t usual) {
    int32_t size = tt_magnitude(error);
    if (config->eases) { /* away from full command the load may have gone, so trust soon ends */
        stall->easing = false;
        const uint8_t spent = push == 0 ? 8 : size > TT_HELD;
        stall->spared = stall->spared > spent && push != -stall->push ? stall->spared - spent : 0;
    }
    if (config->slow) {
        const int32_t fallen = tt_signed(tt_q24(stall->summit - level), config->side);
        stall->attached = stall->attached && fallen < TT_HOLDING;
        stall->summit = stall->attached && fallen > 0 ? stall->summit : level;
    }
    int32_t *held = &stall->held[drive > 0];
    /* Neither noise nor a plan that gives way to the cut may take the command out of view. */
    const bool strong = tt_magnitude(drive) > TT_ONE / 2 * 3;
    const bool kept = *waited > timeout && tt_signed(error, stall->push) > 0;
    const bool wound = !config->eases && tt_stall_wound(stall, timeout, push, drive, usual, kept);
    if (!wound && push == 0 && tt_signed(error, stall->push) <= TT_HELD) {
        /* A reading that has topped out comes as near, but only under a strong command. */
        stall->retried &= strong;
        *waited = 0;
    } else if (wound || (push == 0 && *waited > (strong ? timeout / 4 : timeout))) {
        push = stall->push;
    }
    if (push == 0 && size < (config->side ? TT_HELD : TT_HOLDING)) {
        stall->holding = tt_setpoint_lesser(usual, drive);
        *held = tt_q24_max(*held, tt_magnitude(stall->holding));
    }
    /* Only new, narrower limits can make full command one that is known to do no harm. */
    if (push == 0 || (*waited == 0 && tt_magnitude(drive) <= *held)) {
        *waited -= *waited > 0;
    } else {
        if (config->side) {
            size = tt_q24_max(size, TT_ONE - tt_signed(tt_q24_shift(level, 1), config->side));
        }
        const int32_t gained = tt_signed(tt_q24(level - stall->mark), push);
        const int32_t most = config->slow && stall->attached ? TT_ONE / 4 : 2 * TT_ONE;
        const int32_t enough = tt_q24_mul(tt_q24_clamp(size, TT_HOLDING, most), config->gain);
        if (config->slow && gained > enough && *waited > 0 && *waited <= timeout) {
            stall->attached = true;
        }
        stall->retried |= gained > enough && *waited > config->retry;
        const bool sagged =
            config->eases && tt_stall_sagged(stall, timeout, *waited, tt_signed(level, push), size);
        *waited = push != stall->push || gained > enough || sagged ? 0 : *waited + 1;
        stall->mark = gained < 0 ? level : stall->mark;
        stall->push = push;
    }
    stall->mark = *waited == 0 ? level : stall->mark;
    const uint32_t phase = *waited & config->cycle;
    const bool retrying = phase > config->retry && phase - config->retry <= timeout;
    return push != 0 && *waited > timeout && (!retrying || (stall->retried && phase == *waited));
}

TT_INLINE bool tt_stall_testing(const tt_stall *stall) {
    return stall->crept > TT_ONE / 2;
}

/* Counts `crept` up by `part` while the command has crept under a flat reading, and returns whether
 * to take that back. `usual` is its size. Noise must not pass for movement in days of
 * holding, so the level is smoothed once more. A reading that is not `live` may be on its way to
 * its next count, so that time does not count towards a test. */
TT_INLINE bool tt_stall_crept(tt_stall *stall, const tt_stall_config *config, int32_t level,
                              int32_t setpoint, int32_t usual, int32_t smoothing, int32_t part,
                              bool live) {
    tt_q24_follow(&stall->calm, level, smoothing / 2);
    if (tt_magnitude(tt_q24(setpoint - stall->calm)) >= TT_HOLDING ||
        tt_magnitude(stall->calm - stall->flat) > 2 * TT_HELD) {
        stall->flat = stall->calm;
        stall->crept = -TT_ONE / 2;
    }
    const bool settling = stall->crept < 0;
    const bool testing = tt_stall_testing(stall);
    stall->least = settling ? usual : tt_q24_min(stall->least, usual);
    const bool counting =
        settling || usual - stall->least > (testing ? config->creep / 2 : config->creep);
    stall->crept = counting ? tt_q24(stall->crept + (live || testing ? part : 0)) : 0;
    return testing;
}

/* What is left of `drive`, Q15, once it is cut back. */
TT_INLINE int32_t tt_stall_cut(const tt_stall *stall, const tt_stall_config *config,
                               int32_t drive) {
    return config->side
               ? 0
               : tt_setpoint_lesser(tt_q24_shift(stall->holding, -9), tt_q24_shift(drive, -1));
}

#endif
