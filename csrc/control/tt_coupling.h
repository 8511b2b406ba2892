/* Coupling: whether the other axes of a group matter to this one, and how it learns their terms.
 *
 * Axes often move together, so over a few moves the terms of an unrelated axis can mimic whatever
 * the model lacks. An axis therefore refines two models from the sums of tt_refine.h. One is
 * *apart*, and has only the axis's own terms. The other is *joined*, and has them all. One of them
 * acts, and the other is its rival. Each predicts a sample before it learns from it. The rival's
 * lead then gains 8 if its mean error is under half of the acting one's, gains 1 if it is under
 * 3/4, and otherwise loses 1. At 128 they change places. Mimicry wins only briefly, and by little.
 *
 * An axis starts apart. While it is, tt_axis.h shows it no other axis, so it acts as it does alone.
 *
 * A mechanism has few of the terms that it might have. So with d for how far one of the others'
 * terms has moved from its prior, over how far it may well be from it, its ridge is
 *
 *     p * 16 / (1 + 48 d^2)
 *
 * which holds the small ones back, and lets the large ones go.
 *
 * A model that was fitted or saved starts joined, but with empty sums, and a few moves cannot tell
 * its many terms apart. So its ridges start 2^7 times as large, and halve with each move. A fitted
 * model with no partners has few terms, and needs none of this. */
#ifndef TT_COUPLING_H
#define TT_COUPLING_H

#include "tt_refine.h"

#ifndef TT_WITHOUT_CROSS
/* cffi: begin */
typedef struct {
    int32_t error;
    int32_t theta[TT_MAX_TERMS]; /* the rival's, whose constant is 0, */
    int32_t c[TT_MAX_REFINED];   /* with its own of these three from tt_sums */
    int32_t miss;
    uint8_t next;
    uint16_t caution; /* samples that are left of it */
    uint8_t lead;     /* up to TT_PROVEN */
    bool joined;      /* the model that acts is */
} tt_coupling;
/* cffi: end */

#define TT_PROVEN 128
#define TT_PER_MOVE 64 /* samples */
#define TT_CAUTION 7   /* moves */

/* Whether refined term i has another axis in it. */
TT_INLINE bool tt_coupling_is_theirs(const tt_model_config *model, tt_index i) {
    return model->cross.theirs >> i & 1U;
}

TT_INLINE bool tt_coupling_in_doubt(const tt_model_config *model) {
    return model->cross.theirs != 0 && !model->cross.known;
}

/* A model that has any of the others' terms starts joined. */
TT_INLINE void tt_coupling_start(tt_coupling *coupling, const tt_model *learned,
                                 const tt_refine_config *config, const tt_model_config *model) {
    coupling->miss = 0;
    coupling->next = coupling->lead = 0;
    coupling->joined = !tt_coupling_in_doubt(model);
    coupling->theta[TT_TERM_CONSTANT] = 0;
    for (tt_index i = 0; i + TT_TERM_LEVEL < model->terms; i++) {
        const int32_t theta = learned->theta[TT_TERM_LEVEL + i];
        const bool theirs = tt_coupling_is_theirs(model, i);
        coupling->joined |= theirs && theta != 0;
        coupling->theta[TT_TERM_LEVEL + i] = theirs ? 0 : theta;
    }
    for (tt_index i = 0; i < config->count; i++) {
        coupling->c[i] = 0;
    }
    coupling->caution = coupling->joined && (model->cross.partners || tt_coupling_in_doubt(model))
                            ? TT_CAUTION * TT_PER_MOVE
                            : 0;
}

/* Another axis's reading, for input i. There was none on the first tick, so its filter starts again
 * from each one until the first sample. */
TT_INLINE void tt_coupling_see(tt_refine *refine, const tt_refine_config *config, tt_index i,
                               int32_t reading) {
    refine->others[i] = reading;
    if (refine->warm == 0) {
        tt_refine_filter(refine->lags[TT_FILTERED_INPUTS + i], config, reading, false, true);
    }
}

/* The rival's error on a sample, which is found on the sample's own tick to spread the work. */
TT_INLINE void tt_coupling_predict(tt_coupling *coupling, const tt_refine *refine,
                                   const tt_model_config *model) {
    const int32_t *f = refine->sample;
    coupling->error = tt_q24(f[TT_TERM_CONSTANT] - tt_model_sum(model, coupling->theta, f));
}

/* The rival's part in the sample that tt_refine_take has just weighed. */
TT_INLINE void tt_coupling_take(tt_coupling *coupling, const tt_refine *refine, const tt_sums *sums,
                                const tt_refine_config *config, const tt_model_config *model,
                                bool trusted) {
    coupling->caution = (uint16_t)tt_q24_max((int32_t)coupling->caution - 1, 0);
    if (!tt_coupling_in_doubt(model)) {
        return;
    }
    const int32_t error = coupling->error;
    tt_q24_follow(&coupling->miss, tt_magnitude(error), 2 * sums->per_seen);
    const int32_t quarter = tt_q24_shift(sums->miss, -2);
    const int gained = coupling->miss < 2 * quarter ? 8 : coupling->miss < 3 * quarter ? 1 : -1;
    coupling->lead = (uint8_t)tt_q24_clamp(coupling->lead + gained, 0, TT_PROVEN);
    const int16_t e = tt_refine_q11(tt_refine_tame(error, coupling->miss, trusted));
    for (tt_index i = 0; i < config->count; i++) {
        coupling->c[i] = tt_refine_gather(coupling->c[i], refine->f[i], e, refine->halve);
    }
}

TT_INLINE void tt_coupling_exchange(int32_t *a, int32_t *b) {
    const int32_t was = *a;
    *a = *b;
    *b = was;
}

/* Lets the rival act, if it has earned that. True if it has. */
TT_INLINE bool tt_coupling_judge(tt_coupling *coupling, tt_sums *sums, tt_model *learned,
                                 const tt_refine_config *config) {
    if (sums->seen < TT_SETTLED || coupling->lead < TT_PROVEN) {
        return false;
    }
    for (tt_index i = 0; i < config->count; i++) {
        tt_coupling_exchange(&coupling->theta[TT_TERM_LEVEL + i],
                             &learned->theta[TT_TERM_LEVEL + i]);
        tt_coupling_exchange(&coupling->c[i], &sums->c[i]);
    }
    tt_coupling_exchange(&coupling->miss, &sums->miss);
    coupling->next = sums->next = coupling->lead = 0;
    coupling->joined = !coupling->joined;
    return true;
}

/* One step on term `*next` of either model. Returns the change of its theta. */
TT_SHARED int32_t tt_coupling_step(const tt_sums *sums, int32_t *theta, int32_t *c, uint8_t *next,
                                   int32_t miss, bool joined, uint16_t caution,
                                   const tt_refine_config *config, const tt_model_config *model) {
    config = TT_FOLDED(config, tt_loop_refine);
    model = TT_FOLDED(model, tt_loop_model);
    const uint8_t i = *next;
    uint8_t after = (uint8_t)(i + 1);
    while (!joined && after < config->count && tt_coupling_is_theirs(model, after)) {
        after++;
    }
    *next = (uint8_t)(after < config->count ? after : 0);
    int32_t ridge = tt_refine_ridge(sums, config, miss, i);
    ridge = tt_q24_shift(ridge, (int8_t)((caution + TT_PER_MOVE - 1) / TT_PER_MOVE));
    if (tt_coupling_is_theirs(model, i)) {
        const int bits = tt_refine_ridge_bits(config, i) + 5; /* 2^bits is 48 over the doubt^2 */
        const int32_t moved = tt_magnitude(tt_q24(theta[TT_TERM_LEVEL + i] - sums->prior[i]));
        const int32_t square = tt_q24_mul(tt_q24_shift(moved, (int8_t)(bits / 2)),
                                          tt_q24_shift(moved, (int8_t)(bits - bits / 2)));
        const tt_gain part = tt_q24_inverse(tt_q24(TT_ONE + tt_q24_max(square, 0)));
        ridge = tt_q24_amplify(ridge, tt_shifted(part, 4));
    }
    const tt_index count = (tt_index)(config->count - (joined ? 0 : tt_cross_count(&model->cross)));
    const int32_t change =
        tt_refine_move(sums, &theta[TT_TERM_LEVEL + i], c[i], i, tt_q24_max(ridge, 1));
    for (tt_index j = 0; j < count; j++) { /* apart, it never solves for the cross terms */
        c[j] = tt_q24_mul_add(c[j], tt_refine_r(sums, i, j), -change);
    }
    return change;
}

/* One step of each model. Returns the change of the theta that acts. */
TT_INLINE int32_t tt_coupling_solve(tt_coupling *coupling, tt_sums *sums, tt_model *learned,
                                    const tt_refine_config *config, const tt_model_config *model) {
    if (tt_coupling_in_doubt(model)) {
        tt_coupling_step(sums, coupling->theta, coupling->c, &coupling->next, coupling->miss,
                         !coupling->joined, 0, config, model);
    }
    return tt_coupling_step(sums, learned->theta, sums->c, &sums->next, sums->miss,
                            coupling->joined, coupling->caution, config, model);
}
#endif

#endif
