/* Cross: the terms of a model that mix its own motion with a partner's, which is another axis.
 *
 * Any mechanism has a kinetic energy that is quadratic in its rates, with factors that depend on
 * its levels, and a potential energy. Take those as polynomials. With y, v and a for this axis's
 * level, rate and acceleration, and q, w and b for the partner's, each part of the energy asks for
 * an effort with one coefficient:
 *
 *     q v^2, q^2 v^2      (q v)', (q^2 v)'       the partner changes this axis's inertia
 *     y w^2, y^2 w^2      w^2, y w^2             it swings this axis outwards
 *     y v w, y^2 v w      y b, y^2 b             it pushes by a lever that depends on this level,
 *     q v w, q^2 v w      (q w)', (q^2 w)'       or on its own
 *     potential           q^2, q y, q^3, q y^2, q^2 y
 *
 * Two partners have one more, (q1 q2 v)'. All values are Q24, in the model's unit of time. */
#ifndef TT_CROSS_H
#define TT_CROSS_H

#include "tt_setpoint.h"
#include "tt_sizes.h"

/* cffi: begin */
#define TT_MAX_PARTNERS 2
#define TT_CROSS_TERMS 13 /* for each */

enum tt_told { TT_TOLD_NOTHING, TT_TOLD_LEVEL, TT_TOLD_RATE, TT_TOLD_ACCEL };

typedef struct {
    tt_mask theirs; /* a bit for each refined term that has another axis in it */
    tt_gain rate[TT_MAX_PARTNERS], accel[TT_MAX_PARTNERS]; /* from an input to w, and to b */
    tt_gain input[TT_MAX_MODELLED]; /* back to each input, from the part of another axis's motion */
    uint8_t told[TT_MAX_MODELLED];  /* that this says it is: a tt_told */
    uint8_t known;                  /* 1: a fit has shown that those terms matter */
    uint8_t partners;
    uint8_t first; /* of the inputs, which from there are each partner's q, w and b */
} tt_cross_config;
/* cffi: end */

TT_INLINE uint8_t tt_cross_count(const tt_cross_config *config) {
    return (uint8_t)(config->partners * TT_CROSS_TERMS + (config->partners > 1));
}

TT_INLINE int32_t tt_cross_level(const tt_cross_config *config, const int16_t *inputs, tt_index i) {
    return tt_q24_from_q15(inputs[config->first + 3 * i]);
}

TT_INLINE void tt_cross_terms(const tt_cross_config *config, int32_t y, const tt_motion *own,
                              const int16_t *inputs, int32_t *term) {
    int32_t last_q = 0, last_w = 0;
    for (tt_index i = 0; i < config->partners; i++, term += TT_CROSS_TERMS) {
        const int16_t *x = &inputs[config->first + 3 * i];
        const int32_t q = tt_q24_from_q15(x[0]);
        const int32_t w =
            tt_q24_amplify(tt_q24_from_q15(x[1]), TT_INDEXED(config, model_cross)->rate[i]);
        const int32_t b =
            tt_q24_amplify(tt_q24_from_q15(x[2]), TT_INDEXED(config, model_cross)->accel[i]);
        const int32_t both = tt_q24_mul(w, own->rate);
        term[0] = tt_q24_mul_add(both, q, own->accel);
        term[1] = tt_q24_mul(q, term[0] + both);
        term[2] = tt_q24_mul(w, w);
        term[3] = tt_q24_mul(y, term[2]);
        term[4] = tt_q24_mul(y, b);
        term[5] = tt_q24_mul(y, term[4]);
        term[6] = tt_q24_mul_add(term[2], q, b);
        term[7] = tt_q24_mul(q, term[6] + term[2]);
        term[8] = tt_q24_mul(q, q);
        term[9] = tt_q24_mul(q, y);
        term[10] = tt_q24_mul(q, term[8]);
        term[11] = tt_q24_mul(y, term[9]);
        term[12] = tt_q24_mul(y, term[8]);
        if (i > 0) {
            term[TT_CROSS_TERMS] =
                tt_q24_mul_add(tt_q24_mul(last_q, term[0]), q, tt_q24_mul(last_w, own->rate));
        }
        last_q = q;
        last_w = w;
    }
}

/* The inputs as if the other axes stood still, in `calm`. A plan judges its braking by these. If it
 * went by the others' accelerations, which depend on its own, they would all chatter. */
TT_INLINE const int16_t *tt_cross_calm(const tt_cross_config *config, const int16_t *inputs,
                                       uint8_t count, int16_t *calm) {
    for (tt_index i = 0; i < count; i++) {
        calm[i] =
            (int16_t)(TT_INDEXED(config, model_cross)->told[i] > TT_TOLD_LEVEL ? 0 : inputs[i]);
    }
    return calm;
}

/* What the partners' levels add to the inertia. `theta` is that of the first cross term. */
TT_INLINE int32_t tt_cross_inertia(const tt_cross_config *config, const int32_t *theta,
                                   const int16_t *inputs) {
    int32_t sum = 0;
    for (tt_index i = 0; i < config->partners; i++, theta += TT_CROSS_TERMS) {
        const int32_t q = tt_cross_level(config, inputs, i);
        int32_t slope = tt_q24_mul_add(theta[0], theta[1], q);
        if (i > 0) {
            slope = tt_q24_mul_add(slope, theta[TT_CROSS_TERMS], tt_cross_level(config, inputs, 0));
        }
        sum = tt_q24_mul_add(sum, slope, q);
    }
    return sum;
}

#endif
