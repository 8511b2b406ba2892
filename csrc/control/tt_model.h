/* Model: the effort that a motion needs. With level y, rate v, acceleration a and direction s,
 *
 *     effort = theta . [1, y, v, a, s,  y - z,  x,  y^2, y^3, y v, y a, y^2 v,  x y,  cross]
 *
 * z is a slow mass that follows y, such as the water behind a boiler's shell, and x are the
 * measured inputs. An axis of a group may end with the terms of tt_cross.h. A loop has the groups
 * after the first five only if its settings say so.
 *
 * Effort is the command, with its sign turned where a higher command lowers the reading, and then
 * put through the actuator's curve if it has one. A unit of time is 2^unit ticks, which the host
 * chooses so that full effort gives a rate and an acceleration near 1. All values are Q24. */
#ifndef TT_MODEL_H
#define TT_MODEL_H

#include "tt_cross.h"

/* cffi: begin */
enum tt_term {
    TT_TERM_CONSTANT,
    TT_TERM_LEVEL,
    TT_TERM_RATE,
    TT_TERM_ACCEL,
    TT_TERM_DIRECTION,
    TT_TERM_FIRST_OPTIONAL
};

typedef struct {
    int32_t slow_part;           /* the part of the way to y that z moves in a tick */
    int32_t least_inertia;       /* what keeps a division by the inertia sound */
    int32_t curve[TT_MAX_KNOTS]; /* the effort at even steps of command from -1 to 1, rising */
    uint8_t unit;
    uint8_t terms;    /* how many there are in all */
    uint8_t slow;     /* 1 with the term y - z */
    uint8_t inputs;   /* how many x */
    uint8_t bent;     /* 1 with the five powers and products of y */
    uint8_t products; /* 1 with x y */
    uint8_t curved;   /* 1 with a curve */
#ifndef TT_WITHOUT_CROSS
    tt_cross_config cross; /* it has partners only with `bent` */
#endif
} tt_model_config;

/* What the terms are made from. */
typedef struct {
    tt_motion motion;
    int32_t stored;        /* y - z */
    int32_t direction;     /* s */
    const int16_t *inputs; /* x, Q15 */
} tt_state;
/* cffi: end */

#ifdef TT_FIXED_LOOP
static const tt_model_config tt_loop_model = TT_LOOP_MODEL;
#endif

#define TT_CURVE_BITS 21 /* 16 steps from -1 to 1 are each 2^21 in Q24 */

/* A polynomial says nothing far from where it was fitted. */
TT_INLINE int32_t tt_model_near(int32_t level) {
    return tt_q24_within(level, TT_ONE / 2 * 3);
}

TT_INLINE uint8_t tt_model_bent_at(const tt_model_config *config) {
    return (uint8_t)(TT_TERM_FIRST_OPTIONAL + config->slow + config->inputs);
}

TT_SHARED void tt_model_terms(const tt_model_config *config, const tt_state *state, int32_t *term) {
    config = TT_FOLDED(config, tt_loop_model);
    *term++ = TT_ONE;
    *term++ = state->motion.level;
    *term++ = state->motion.rate;
    *term++ = state->motion.accel;
    *term++ = state->direction;
    if (config->slow) {
        *term++ = state->stored;
    }
    for (tt_index i = 0; i < config->inputs; i++) {
        *term++ = tt_q24_from_q15(state->inputs[i]);
    }
    const int32_t y = config->bent || config->products ? tt_model_near(state->motion.level) : 0;
    if (config->bent) {
        term[0] = tt_q24_mul(y, y);
        term[1] = tt_q24_mul(y, term[0]);
        term[2] = tt_q24_mul(y, state->motion.rate);
        term[3] = state->motion.accel ? tt_q24_mul(y, state->motion.accel) : 0; /* mostly 0 */
        term[4] = tt_q24_mul(y, term[2]);
        term += 5;
    }
    for (tt_index i = 0; config->products && i < config->inputs; i++) {
        *term++ = tt_q24_mul(y, tt_q24_from_q15(state->inputs[i]));
    }
#ifndef TT_WITHOUT_CROSS
    tt_cross_terms(&config->cross, y, &state->motion, state->inputs, term);
#endif
}

/* theta . term, where the constant term is 1 or 0. */
TT_SHARED int32_t tt_model_sum(const tt_model_config *config, const int32_t *theta,
                               const int32_t *term) {
    config = TT_FOLDED(config, tt_loop_model);
    int32_t sum = term[TT_TERM_CONSTANT] ? theta[TT_TERM_CONSTANT] : 0;
    TT_UNROLL
    for (tt_index i = TT_TERM_LEVEL; i < config->terms; i++) {
        sum = term[i] ? tt_q24_mul_add(sum, theta[i], term[i]) : sum;
    }
    return sum;
}

TT_SHARED int32_t tt_model_effort(const tt_model_config *config, const int32_t *theta,
                                  const tt_state *state) {
    int32_t term[TT_MAX_TERMS];
    tt_model_terms(config, state, term);
    return tt_model_sum(config, theta, term);
}

/* The effort for each unit of rate at a level. */
TT_INLINE int32_t tt_model_drag(const tt_model_config *config, const int32_t *theta,
                                int32_t level) {
    if (!config->bent) {
        return theta[TT_TERM_RATE];
    }
    const int32_t *bent = &theta[tt_model_bent_at(config)];
    const int32_t y = tt_model_near(level);
    return tt_q24_mul_add(theta[TT_TERM_RATE], tt_q24_mul_add(bent[2], bent[4], y), y);
}

/* The effort for each unit of acceleration at a level. It is always positive. */
TT_INLINE int32_t tt_model_inertia(const tt_model_config *config, const int32_t *theta,
                                   int32_t level, const int16_t *inputs) {
    int32_t inertia = theta[TT_TERM_ACCEL];
    (void)inputs;
    if (config->bent) {
        const int32_t slope = theta[tt_model_bent_at(config) + 3];
        int32_t here = tt_q24_mul_add(inertia, slope, tt_model_near(level));
#ifndef TT_WITHOUT_CROSS
        const int32_t *cross = &theta[config->terms - tt_cross_count(&config->cross)];
        here = tt_q24(here + tt_cross_inertia(&config->cross, cross, inputs));
#endif
        inertia = tt_q24_max(here, tt_q24_shift(inertia, -2));
    }
    return tt_q24_max(inertia, config->least_inertia);
}

/* The effort that a command gives. Past the ends, the curve goes straight on. */
TT_SHARED int32_t tt_model_curve(const tt_model_config *config, int32_t command) {
    config = TT_FOLDED(config, tt_loop_model);
    const int32_t from_end = tt_q24(command + TT_ONE);
    const int32_t step = tt_q24_clamp(from_end >> TT_CURVE_BITS, 0, TT_MAX_KNOTS - 2);
    const int32_t *knot = &config->curve[step];
    const int32_t along =
        tt_q24_shift(tt_q24(from_end - (step << TT_CURVE_BITS)), 24 - TT_CURVE_BITS);
    return tt_q24_mul_add(knot[0], knot[1] - knot[0], along);
}

/* The command that gives an effort. */
TT_SHARED int32_t tt_model_uncurve(const tt_model_config *config, int32_t effort) {
    config = TT_FOLDED(config, tt_loop_model);
    int32_t step = 0;
    while (step < TT_MAX_KNOTS - 2 && effort > config->curve[step + 1]) {
        step++;
    }
    const int32_t *knot = &config->curve[step];
    const tt_gain slope = tt_shifted(tt_q24_inverse(knot[1] - knot[0]), TT_CURVE_BITS - 24);
    return tt_q24(tt_q24_amplify(effort - knot[0], slope) + (step << TT_CURVE_BITS) - TT_ONE);
}

/* From a command to its effort, and back. */
TT_INLINE int32_t tt_model_effort_of(const tt_model_config *config, bool reverse, int32_t command) {
    command = reverse ? -command : command;
    return config->curved ? tt_model_curve(config, command) : command;
}

TT_INLINE int32_t tt_model_command_for(const tt_model_config *config, bool reverse,
                                       int32_t effort) {
    effort = config->curved ? tt_model_uncurve(config, effort) : effort;
    return reverse ? -effort : effort;
}

#endif
