/* Supervise, the last stage: it cuts back a command that the rig does not answer, and latches a
 * fault if that goes on. It sees only the signals, so nothing that learns can get round it.
 *
 * tt_runaway.h is its rule where the loop has a fitted model of a rig that comes to rest by itself,
 * and tt_stall.h otherwise. This file has what they share, and three more rules: a reading that
 * has frozen, one that climbs with the drive off, and a loop that oscillates. */
#ifndef TT_SUPERVISOR_H
#define TT_SUPERVISOR_H

#include "tt_limit.h"
#include "tt_runaway.h"
#include "tt_stall.h"

/* cffi: begin */
typedef struct {
    uint32_t timeout;  /* ticks of full command to wait for a response */
    uint32_t patience; /* ticks from cutting back to latching */
    uint32_t dead;     /* the same, for a reading that stands quite still */
    uint32_t doubt;    /* ticks of waiting from which the readings teach nothing */
    uint32_t memory;   /* ticks within which two swings are part of one oscillation */
    int32_t smoothing; /* the part of each reading in the level that the rules see, Q24 */
    int32_t climb;     /* a rise in half a timeout that takes real power; 0 on a quick rig */
    int32_t fade_part; /* of the command, that a still reading loses in a tick */
    int32_t faded_out; /* how far that goes before it latches, past 1; 0 on a quick rig */
    tt_stall_config stall;
    tt_runaway_config runaway;
    uint8_t enabled;
} tt_supervisor_config;

typedef struct {
    uint32_t last, former; /* the last two different readings */
    tt_ticks still;        /* ticks since the reading changed */
    tt_ticks waited;       /* ticks without a response */
    int32_t recent[2];     /* the readings of the last two ticks */
    int32_t level;         /* the reading without its noise, Q24 */
    int32_t drive;         /* the same of the command, less the safe one */
    int32_t crept_from;    /* that, once the reading had stood still for a timeout */
    int32_t coasted_from;  /* the level half a timeout ago, with the drive off */
    uint32_t coasting;     /* ticks since then */
    int32_t swung_at;      /* the setpoint at the last swing from limit to limit */
    int32_t peak, earlier; /* the largest error in the latest swings, and in those before */
    tt_ticks linked;       /* ticks left in which another swing is part of the same oscillation */
    int8_t side;           /* the limit of the last swing */
    uint8_t swings;
    uint8_t climbs;  /* in a row */
    uint8_t ups;     /* a bit for each of the last eight changes that was upwards */
    uint8_t variety; /* rises with each reading that is neither of the last two, except on a ramp */
    bool lively;     /* it was high at the last change */
    bool overshot;   /* that change was in an overshoot */
    bool cut;        /* the command is being cut back */
    union {          /* a chip whose loop has no use for `runaway` keeps no room for it */
        tt_stall stall;
/* cffi: end */
#if TT_MAX_RUNAWAY > 1
        /* cffi: begin */
        tt_runaway runaway;
/* cffi: end */
#endif
        /* cffi: begin */
    } rule;
    int32_t faded; /* the sum of `fade_part` while the reading stands still */
} tt_supervisor;
/* cffi: end */

#define TT_SWING (TT_ONE / 32) /* an error that counts as oscillation */
#define TT_SWINGS 12
#define TT_LEAST_STILL 256 /* ticks; noise never repeats for so long */

/* The way from rest that tt_runaway.h is watching, where that is the rule. */
TT_INLINE int8_t tt_supervisor_side(const tt_supervisor *s) {
#if TT_MAX_RUNAWAY > 1
    return s->rule.runaway.side;
#else
    (void)s;
    return 0;
#endif
}

/* Notes a reading, or anything that changes whenever one does. */
TT_INLINE void tt_supervisor_note(tt_supervisor *s, uint32_t reading) {
    s->still += s->still < (tt_ticks)-1;
    s->variety = (uint8_t)(s->variety - (s->variety > 0));
    if (reading != s->last) {
        s->ups = (uint8_t)(s->ups << 1 | (s->last - reading > INT32_MAX)); /* it rose */
        const uint8_t more = reading != s->former && s->variety < 192 ? 8 : 0;
        s->variety = (uint8_t)(s->ups == 0 || s->ups == UINT8_MAX ? 0 : s->variety + more);
        s->lively = s->variety > 128;
        s->former = s->last;
        s->last = reading;
        s->still = 0;
    }
}

/* A reading that sticks near the setpoint lets the command creep or stand, for hours perhaps, and
 * never answers. It is stuck once the command has crept by a quarter of its range and four timeouts
 * have passed. If it used to be noisy a 32nd is enough, and a slow rig needs no creep at all unless
 * its setpoint is at the end where it rests. Friction does the same to a motor, so this is for
 * one-way drives. */
TT_INLINE bool tt_supervisor_stuck(tt_supervisor *s, const tt_supervisor_config *config,
                                   int32_t setpoint, int32_t error) {
    if (s->still <= config->timeout || tt_magnitude(error) >= TT_HOLDING ||
        (config->faded_out && (s->faded > 0 || s->cut))) {
        s->crept_from = s->drive;
    }
    const bool noisy = s->lively && s->still >= TT_LEAST_STILL;
    const bool quiet = config->climb && s->still > config->timeout &&
                       tt_magnitude(error) < TT_HOLDING &&
                       tt_signed(setpoint, config->stall.side) > TT_HOLDING * 2 - TT_ONE;
    const int32_t crept = tt_magnitude(s->drive - s->crept_from);
    return noisy ? quiet || crept > TT_ONE / 16
                 : crept > TT_ONE / 2 && s->still / 4 > config->timeout;
}

/* A reading that freezes in an overshoot keeps the drive off, much as a warm room does. But a rig
 * that its own drive has just taken several counts past the setpoint has to come back. */
TT_INLINE bool tt_supervisor_stranded(tt_supervisor *s, const tt_supervisor_config *config,
                                      int32_t error) {
    const int32_t past = -tt_signed(error, config->stall.side);
    if (s->still == 0) {
        s->overshot = tt_magnitude(s->drive) > TT_HELD && past >= TT_HOLDING &&
                      past / 4 > tt_magnitude(tt_q24(s->recent[0] - s->recent[1])) &&
                      tt_signed(s->level, config->stall.side) > -TT_ONE / 2;
    }
    return s->overshot && s->still / 8 > config->timeout;
}

/* A quiet reading that sticks on the setpoint itself looks like a perfect hold. So after eight
 * timeouts the command fades, gently at first, until the reading moves. Returns what is left of
 * `drive`, Q15. */
TT_INLINE int32_t tt_supervisor_fade(tt_supervisor *s, const tt_supervisor_config *config,
                                     int32_t drive) {
    const bool off = s->cut || (s->faded == 0 && tt_magnitude(s->drive) < TT_HOLDING);
    if (off || s->still / 8 <= config->timeout) {
        s->faded = 0;
        return drive;
    }
    s->faded = tt_q24(s->faded + config->fade_part);
    return tt_q24_mul(drive, TT_ONE - tt_q24_min(tt_q24_mul(s->faded, s->faded), TT_ONE));
}

/* A switch that has stuck on: with the drive off, and past both the setpoint and the first quarter
 * of its range, the reading climbs three times running. Heat that is on its way dies down sooner.
 */
TT_INLINE bool tt_supervisor_climbing(tt_supervisor *s, const tt_supervisor_config *config,
                                      bool off, int32_t error) {
    const int8_t side = config->stall.side;
    const bool coasting = off && tt_signed(error, side) < 0;
    if (!coasting || ++s->coasting > config->timeout / 2) {
        const bool climbed = coasting && tt_signed(s->level, side) > -TT_ONE / 2 &&
                             tt_signed(s->level - s->coasted_from, side) > config->climb;
        s->climbs = (uint8_t)(climbed ? s->climbs + 1 : 0);
        s->coasted_from = s->level;
        s->coasting = 0;
    }
    return s->climbs >= 3;
}

/* Oscillation: the command swings from limit to limit, time after time, with a large error that
 * does not die away, while the setpoint stands still. `limit` is -1 or 1 at one, else 0. */
TT_INLINE bool tt_supervisor_oscillating(tt_supervisor *s, const tt_supervisor_config *config,
                                         int32_t setpoint, int32_t error, int8_t limit) {
    const bool stirred = tt_magnitude(setpoint - s->swung_at) > TT_SWING;
    s->linked = stirred ? 0 : s->linked - (s->linked > 0);
    error = tt_magnitude(error);
    s->peak = tt_q24_max(s->peak, error);
    if (limit == 0 || limit == s->side || error < TT_SWING) {
        return false;
    }
    s->swings = (uint8_t)(s->linked == 0 ? 0 : s->swings + 1);
    s->side = limit;
    s->swung_at = setpoint;
    s->linked = config->memory;
    if (s->swings % (TT_SWINGS / 2) != 0) {
        return false;
    }
    /* Compare the peak of these six swings with that of the six before. */
    const bool lasting =
        s->swings == TT_SWINGS && s->peak > s->earlier - tt_q24_shift(s->earlier, -3);
    s->swings = (uint8_t)(s->swings == 0 || lasting ? 0 : TT_SWINGS / 2);
    s->earlier = s->peak;
    s->peak = 0;
    return lasting;
}

/* A policy has no setpoint, so only this applies: through a timeout of full command its readings
 * stand still, or nearly. `signature` changes whenever one does, and `sum` is theirs, Q24. */
TT_INLINE uint8_t tt_supervisor_policy(tt_supervisor *s, const tt_supervisor_config *config,
                                       uint32_t signature, int32_t sum, bool full) {
    tt_supervisor_note(s, signature);
    if (tt_magnitude(sum - s->level) > TT_HOLDING) {
        s->level = sum;
        s->waited = 0;
    }
    s->waited = full ? s->waited + 1 : s->waited - (s->waited > 0);
    return s->waited <= config->timeout      ? TT_FAULT_NONE
           : s->still >= config->timeout / 2 ? TT_FAULT_SENSOR_FROZEN
                                             : TT_FAULT_NO_RESPONSE;
}

/* What a loop with a setpoint shows the supervisor of one tick. Levels are Q24. */
typedef struct {
    int32_t reading; /* the last valid one */
    int32_t setpoint, rate;
    const int16_t *inputs;
    int16_t applied; /* the last tick's command */
    int16_t safe;
    bool first;
} tt_observed;

/* Cuts `command` back if need be. Returns the fault that this tick shows, or TT_FAULT_NONE. */
TT_INLINE uint8_t tt_supervisor_step(tt_supervisor *s, const tt_supervisor_config *config,
                                     const tt_model_config *model, const tt_tuning *tuning,
                                     const tt_observed *seen, int16_t *command) {
    config = TT_REFOLDED(config, supervisor);
    model = TT_REFOLDED(model, model);
    TT_NEAR(s);
    const int32_t drive = (int32_t)*command - seen->safe;
    const int8_t way = (int8_t)(drive == 0 ? 0 : (drive > 0) != tuning->reverse ? 1 : -1);
    /* The middle one of three readings, so that a spike is neither an answer nor a swing. */
    const int32_t last = seen->first ? seen->reading : s->recent[0];
    const int32_t reading =
        tt_q24_clamp(seen->reading, tt_q24_min(last, s->recent[1]), tt_q24_max(last, s->recent[1]));
    const int32_t older = s->recent[1];
    s->recent[1] = last;
    s->recent[0] = seen->reading;
    const int32_t error = tt_q24(seen->setpoint - reading);
    tt_supervisor_note(s, (uint32_t)seen->reading);
    /* Nor are two spikes together, where a model says how fast the level can move. */
    const int32_t stray = config->runaway.stray;
    tt_q24_follow(&s->level,
                  config->runaway.enabled && !seen->first
                      ? tt_q24(s->level + tt_q24_within(tt_q24(reading - s->level), stray))
                      : reading,
                  seen->first ? TT_ONE : config->smoothing);
    tt_q24_follow(&s->drive, tt_shift_up(drive, 9), config->smoothing / 4);
    const bool unstable = tt_supervisor_oscillating(s, config, seen->setpoint, error,
                                                    tt_limit_reached(tuning, 0, *command));
    tt_ticks waited = 0; /* since it cut back */
    int32_t left = config->faded_out ? tt_supervisor_fade(s, config, drive) : drive;
    tt_ticks dead_for = s->still;
    bool futile = false;
    if (config->runaway.enabled) {
#if TT_MAX_RUNAWAY > 1
        tt_runaway *runaway = &s->rule.runaway;
        const int32_t effort =
            tt_model_effort_of(model, tuning->reverse, tt_q24_from_q15(seen->applied));
        if (seen->first) {
            tt_runaway_start(runaway, &config->runaway, s->level);
        }
        tt_runaway_leap(runaway, &config->runaway, seen->first ? 0 : reading - older);
        tt_runaway_advance(runaway, &config->runaway, model, seen->inputs, effort);
        tt_runaway_judge(runaway, &config->runaway, &s->waited, s->level, seen->setpoint,
                         seen->rate, way, s->still == 0);
        s->cut = runaway->cut && way == runaway->side;
        left = s->cut && !runaway->propped ? 0 : left;
        waited = s->waited;
        dead_for = runaway->mute;
        /* A sensor that tops out may answer every pulse, but it never comes to the setpoint. */
        futile = runaway->withheld / 2 > config->patience;
#else
        (void)model;
        (void)older;
#endif
    } else {
        tt_stall *stall = &s->rule.stall;
        const bool turning =
            tt_stall_turning(&config->stall, s->level, way) && s->still < config->timeout;
        const bool held_back = config->stall.slow && tt_stall_testing(stall);
        const int8_t push =
            (int8_t)(tt_limit_full(tuning, 0, *command, seen->safe) && !turning && !held_back ? way
                                                                                              : 0);
        s->cut = tt_stall_step(stall, &config->stall, config->timeout, &s->waited, s->level, error,
                               push, tt_shift_up(drive, 9), s->drive);
        waited = s->waited > config->timeout ? s->waited - config->timeout : 0;
        /* A heater that has been cut off may cool to the room, and stand still there. */
        dead_for = config->stall.slow && s->still < waited ? 0 : dead_for;
        const bool crept =
            config->stall.slow &&
            tt_stall_crept(stall, &config->stall, s->level, seen->setpoint, tt_magnitude(s->drive),
                           config->smoothing, config->fade_part, s->still < config->timeout);
        if (s->cut) {
            left = tt_stall_cut(stall, &config->stall, drive);
        } else if (crept) {
            const int32_t tested = stall->crept - TT_ONE / 2; /* in two stages of this length: */
            const int32_t stage = tt_q24_shift(config->faded_out, -2);
            const int32_t kept = tested > stage ? config->stall.creep / 8 : config->stall.creep / 2;
            left = tt_q24_within(left, tt_q24_shift(stall->least + kept, -9));
            s->cut = true;
            futile = tested > 2 * stage;
        } else if (config->stall.eases && stall->easing) {
            left -= tt_q24_shift(left, -3);
        }
    }
    if (s->cut || ((config->faded_out || config->stall.eases) && left != drive)) {
        *command = (int16_t)tt_q24_within(seen->safe + left, INT16_MAX);
    }

    if ((waited > 0 && dead_for >= config->dead) ||
        (config->faded_out && s->faded > config->faded_out && s->still >= config->dead) ||
        (config->climb && tt_supervisor_stranded(s, config, error)) ||
        (config->stall.side && tt_supervisor_stuck(s, config, seen->setpoint, error))) {
        return TT_FAULT_SENSOR_FROZEN;
    }
    const bool climbing = config->climb && tt_supervisor_climbing(s, config, drive == 0, error);
    return waited > config->patience || climbing || futile ? TT_FAULT_NO_RESPONSE
           : unstable                                      ? TT_FAULT_UNSTABLE
                                                           : TT_FAULT_NONE;
}

#endif
