/* Sense, the first stage: is the reading fit to use, and what do the model and the net see of the
 * measured inputs?
 *
 *     invalid += 1 on an invalid reading, and -= 1 on a valid one, within 0 and max_invalid
 *
 * A reading is invalid if it is not a number, is beyond its bounds, or has jumped further than the
 * rig can move, to the side that asks for more drive. The last command then holds for a while. */
#ifndef TT_SENSE_H
#define TT_SENSE_H

#include <stdbool.h>

#include "tt_q24.h"
#include "tt_signals.h"

/* cffi: begin */
typedef struct {
    int32_t low, high; /* the reading's bounds, Q24 */
    int32_t jump;      /* the least jump that is invalid, with its sign; 0 for none */
    int32_t band;      /* an error within this counts as none */
    int32_t lag_parts[TT_MAX_LAGGED];  /* the part of the way that each input moves in a tick */
    int32_t lag_shares[TT_MAX_LAGGED]; /* the lag's share of each, from -1/2 to 1 */
    uint16_t cycles[TT_MAX_CYCLES];    /* of each input in a turn, */
    uint16_t geared;                   /* and a bit for each that has more than one */
    uint16_t max_held;                 /* invalid readings through which the command holds */
    uint16_t max_invalid;
    uint8_t lagged; /* how many inputs have a lag */
    uint8_t strict; /* 1: the bounds are the user's limits, and one reading beyond them trips */
    uint8_t wraps;  /* 1: the reading is an angle, and the range is one turn */
} tt_sense_config;

typedef struct {
    int32_t reading; /* the last valid one, Q24 */
    int32_t lags[TT_MAX_LAGGED];
    uint16_t invalid;
    bool missing; /* an input is */
} tt_sense;
/* cffi: end */

#ifdef TT_FIXED_LOOP
static const int32_t tt_loop_lag_parts[TT_MAX_LAGGED] = TT_LOOP_LAG_PARTS;
static const int32_t tt_loop_lag_shares[TT_MAX_LAGGED] = TT_LOOP_LAG_SHARES;
static const uint16_t tt_loop_cycles[TT_MAX_CYCLES] = TT_LOOP_CYCLES;
#endif

enum tt_verdict {
    TT_USE_READING,
    TT_HOLD_COMMAND,
    TT_GO_SAFE, /* for as long as such readings last */
    TT_TRIP
};

/* A setpoint or a measurement as Q24. */
TT_SHARED int32_t tt_sense_level(int32_t given, uint8_t flags) {
    return flags & TT_WIDE ? tt_q24(given) : tt_q24_shift(given, -4);
}

/* The same angle, from -1 to just under 1. */
TT_INLINE int32_t tt_sense_angle(int32_t level) {
    return (int32_t)(((uint32_t)level + TT_ONE) & (2 * TT_ONE - 1)) - TT_ONE;
}

/* What is left of an error outside the dead band. */
TT_INLINE int32_t tt_sense_outside(const tt_sense_config *config, int32_t error) {
    return config->band ? tt_q24(error - tt_q24_within(error, config->band)) : error;
}

/* A tt_verdict. `measured` says whether the loop has a measurement at all. */
TT_INLINE uint8_t tt_sense_step(tt_sense *sense, const tt_sense_config *config, const tt_input *in,
                                bool measured, bool started) {
    const int32_t reading = measured ? tt_sense_level(in->measurement, in->flags) : 0;
    const bool number = !(in->flags & TT_INVALID);
    const bool beyond = number && (reading < config->low || reading > config->high);
    const bool jumped =
        config->jump != 0 && started &&
        tt_signed(reading - sense->reading, config->jump) > tt_magnitude(config->jump);
    if (number && !beyond && !jumped) {
        sense->invalid = (uint16_t)(sense->invalid - (sense->invalid > 0));
        sense->reading = config->wraps ? tt_sense_angle(reading) : reading;
        return TT_USE_READING;
    }
    sense->invalid = (uint16_t)(sense->invalid + (sense->invalid < config->max_invalid));
    if (sense->invalid == config->max_invalid || (beyond && config->strict)) {
        return TT_TRIP;
    }
    /* A loop with a side that it rests on can go there at once, and at no risk. */
    return sense->invalid > config->max_held || (number && config->jump != 0) ? TT_GO_SAFE
                                                                              : TT_HOLD_COMMAND;
}

/* sin(pi * angle / 2^15) in Q15, within 8 LSB: an odd quintic over a quarter turn. */
static inline int16_t tt_sine(uint16_t angle) {
    uint16_t half = angle & 0x7FFFU;
    uint16_t x = (uint16_t)(2U * (half > 16384U ? 32768U - half : half)); /* Q15 of the quarter */
    uint16_t square = (uint16_t)(tt_umul(x, x) >> 15);
    uint16_t inner = (uint16_t)(21042U - (tt_umul(2355U, square) >> 15));
    uint16_t outer = (uint16_t)(51456U - (tt_umul(inner, square) >> 15));
    int16_t size = tt_sat16((int32_t)(tt_umul(outer, x) >> 15));
    return (int16_t)(angle & 0x8000U ? -size : size);
}

TT_INLINE void tt_sense_phase(uint16_t angle, int16_t *x) {
    x[0] = tt_sine(angle);
    x[1] = tt_sine((uint16_t)(angle + 16384U));
}

/* The measured inputs as features: a level as it is, and a phase as its sine and cosine. */
TT_INLINE void tt_sense_features(const int16_t *inputs, uint8_t count, uint16_t phases,
                                 int16_t *x) {
    for (uint8_t i = 0; i < count; i++) {
        if (phases >> i & 1U) {
            tt_sense_phase((uint16_t)inputs[i], x);
            x += 2;
        } else {
            *x++ = inputs[i];
        }
    }
}

/* The same beside a PID, where `x` holds the last tick's. A missing input leaves its features as
 * they were. A level is mixed with its lag, and leads if the lag's share is below zero:
 *
 *     x = share * lag + (1 - |share|) * level */
TT_INLINE void tt_sense_extras(tt_sense *sense, const tt_sense_config *config,
                               const int16_t *inputs, uint8_t count, uint16_t phases, bool first,
                               int16_t *x) {
    sense->missing = false;
    for (uint8_t i = 0; i < count; i++) {
        const uint16_t phase = phases >> i & 1U;
        if (inputs[i] == TT_NO_INPUT) {
            sense->missing = true;
        } else if (i < config->lagged && !phase) {
            const int32_t part =
                first ? TT_ONE : (*TT_FOLDED(&config->lag_parts, tt_loop_lag_parts))[i];
            const int32_t share = (*TT_FOLDED(&config->lag_shares, tt_loop_lag_shares))[i];
            const int32_t level = tt_q24_from_q15(inputs[i]);
            const int32_t prompt = tt_q24_mul(level, TT_ONE - tt_magnitude(share));
            const int32_t lag = tt_q24_follow(&sense->lags[i], level, part);
            *x = tt_q24_to_q15(tt_q24_mul_add(prompt, lag, share));
        } else if (config->geared >> i & 1U) {
            const uint16_t cycles = (*TT_FOLDED(&config->cycles, tt_loop_cycles))[i];
            tt_sense_phase((uint16_t)tt_umul((uint16_t)inputs[i], cycles), x);
        } else {
            tt_sense_features(&inputs[i], 1, phase, x);
        }
        x += 1 + phase;
    }
}

#endif
