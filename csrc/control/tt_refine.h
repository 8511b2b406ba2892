/* Refine: least squares on the model's theta, from the reading and the effort that was applied.
 *
 * Both pass through the same three lags, at about the crossover, whose states also give the rate
 * and the acceleration. The effort is read a dead time earlier. While the loop is being moved, a
 * sample of the terms f and the effort w, each less its recent mean, joins the normal equations:
 *
 *     e = w - theta . f        R += f f'        c += f e
 *
 * Taking the means off keeps a steady load out. Each step then solves for one term,
 *
 *     d = (c[i] - p (theta[i] - prior[i])) / (R[i][i] + p)        theta[i] += d        c -= R[i] d
 *
 * where the ridge p is in proportion to e^2, so that data that the model cannot explain move it
 * little. R and c halve every so often, which forgets a rig that has changed.
 *
 * Where an input is another axis's plan, the samples take that axis's reading in its place, through
 * the same lags. They are then true even while its PID meets a bare setpoint.
 *
 * The planner trusts the model while e is small beside w. */
#ifndef TT_REFINE_H
#define TT_REFINE_H

#include "tt_model.h"

/* cffi: begin */
enum tt_filtered {
    TT_FILTERED_LEVEL,
    TT_FILTERED_EFFORT,
    TT_FILTERED_DIRECTION,
    TT_FILTERED_INPUTS
};

typedef struct {
    uint32_t every;    /* ticks from one sample to the next */
    uint32_t latch_at; /* the tick of that cycle on which the effort is read */
    tt_mask by_moves;  /* a bit for each term that a sample tells of while the setpoint moves, */
    tt_mask by_inputs; /* and while only the inputs do: the rest would then show only the PID */
    int32_t mean_part; /* the part of each sample in the recent mean */
    int32_t load_part; /* and in the integral, where that is too slow to find a load itself */
    int32_t lag_part;  /* as the plan's */
    int8_t ridge_bits[TT_MAX_REFINED]; /* p = e^2 2^bits, from Q24 to Q22 */
    uint8_t filter_bits;               /* each lag moves 2^-bits of the way in a tick */
    uint8_t warm_up; /* samples until the filters have forgotten how they started */
    uint8_t count;   /* the terms that are refined, from TT_TERM_LEVEL on */
    uint8_t further; /* steps after the first that it takes to add a sample to the sums */
} tt_refine_config;

/* What is learned and kept: the model, and whether the planner trusts it. */
typedef struct {
    int32_t theta[TT_MAX_TERMS];
    int32_t ease; /* of tt_pace.h; negative until the first one is found */
    bool trusted;
} tt_model;

/* The normal equations, which a restart keeps. f and e are Q11, so their products are Q22. */
typedef struct {
    int32_t miss, swing; /* the mean sizes of e and w, Q24 */
    int32_t mark;        /* the miss that the sums are weighted for */
    int32_t per_seen;    /* about one over `seen` */
    uint16_t age;        /* since the sums last halved */
    uint8_t seen;        /* samples so far, up to TT_SETTLED */
    uint8_t next;        /* the term of the next step */
    int32_t c[TT_MAX_REFINED];
    int32_t prior[TT_MAX_REFINED];
    int32_t r[TT_MAX_PAIRS]; /* R is symmetric, so this is its lower half, a row at a time */
} tt_sums;

typedef struct {
    int32_t last_half; /* of the effort */
    int32_t slow;
    int32_t anchor; /* the level at which the plan last counted as moving */
    int16_t inputs[TT_MAX_MODELLED];
    int32_t effort, direction; /* latched */
    tt_ticks phase;
    uint8_t moved;  /* samples left before the setpoint counts as still, */
    uint8_t active; /* and the inputs too */
    uint8_t warm;   /* samples since the filters started */
    bool started;
    bool pending;                     /* there is a new sample */
    uint8_t weighed;                  /* steps that it has left to join the sums, once weighed: */
    bool moving, halve;               /* whether the setpoint was, and they should first, */
    int16_t e, f[TT_MAX_REFINED];     /* and itself, Q11 */
    int32_t lags[TT_MAX_FILTERED][4]; /* the sensor's lag, then the three; Q27 */
    int32_t sample[TT_MAX_TERMS];     /* with the effort in the constant's place */
    int32_t mean[TT_MAX_TERMS];
#ifndef TT_WITHOUT_CROSS
    int32_t others[TT_MAX_MODELLED]; /* the reading of the axis that each input tells of */
#endif
} tt_refine;
/* cffi: end */

/* What is left of that where the model is not refined: the reading's own filter. */
typedef struct {
    int32_t lags[TT_FILTERED_LEVEL + 1][4];
    bool started;
} tt_smoothed;

#ifdef TT_FIXED_LOOP
static const tt_refine_config tt_loop_refine = TT_LOOP_REFINE;
static const int8_t tt_loop_ridge_bits[TT_MAX_REFINED] = TT_LOOP_RIDGE_BITS;
#endif

#define TT_FILTER_BITS                                                                             \
    3                  /* from Q24 to the filters' Q27, which holds +-4 with room for differences */
#define TT_ACTIVE 32   /* samples */
#define TT_FEWEST 4    /* samples to solve from */
#define TT_ENOUGH 32   /* samples to trust a model on */
#define TT_SETTLED 128 /* samples; the means of e and w are over half as many */
#define TT_MEMORY 4096 /* samples from one halving of the sums to the next */
#define TT_STIR (TT_ONE / 64)

/* R[i][j]. */
TT_SHARED int32_t tt_refine_r(const tt_sums *sums, tt_index i, tt_index j) {
    const tt_index row = i > j ? i : j, column = i > j ? j : i;
    return sums->r[row * (row + 1U) / 2 + column];
}

/* One tick of one signal's filter. */
TT_SHARED void tt_refine_filter(int32_t *lags, const tt_refine_config *config, int32_t x,
                                bool lagged, bool first) {
    config = TT_FOLDED(config, tt_loop_refine);
    x = tt_shift_up(tt_q24_within(x, 3 * TT_ONE), TT_FILTER_BITS);
    for (tt_index i = 0; first && i < 4; i++) {
        lags[i] = x;
    }
    lags[0] = lagged && config->lag_part < TT_ONE ? tt_q24_follow(lags, x, config->lag_part) : x;
    TT_UNROLL
    for (tt_index i = 3; i > 0; i--) {
        lags[i] = tt_q24_between(lags[i] + tt_q24_down(lags[i - 1] - lags[i], config->filter_bits));
    }
}

/* The filter's output one tick on, Q24: there the differences below are central. */
TT_SHARED int32_t tt_refine_output(const int32_t *lags, uint8_t bits) {
    return tt_q24_shift(lags[3] + tt_q24_down(lags[2] - lags[3], bits), -TT_FILTER_BITS);
}

/* With k = 2^-bits, the output's next difference is k (l2 - l3), and its second k^2 (l1 - 2 l2 +
 * l3). */
TT_INLINE tt_motion tt_refine_motion(const int32_t *lags, uint8_t bits, uint8_t unit) {
    const int8_t ratio = (int8_t)(unit - bits);
    const int32_t first = tt_q24(lags[2] - lags[3]);
    const int32_t second = tt_q24(tt_q24(lags[1] - lags[2]) - first);
    const int32_t central = first + tt_q24_down(second, (uint8_t)(bits + 1));
    const tt_motion motion = {tt_refine_output(lags, bits),
                              tt_q24_shift(central, (int8_t)(ratio - TT_FILTER_BITS)),
                              tt_q24_shift(second, (int8_t)(2 * ratio - TT_FILTER_BITS))};
    return motion;
}

/* What the filter of an input takes in. True if that is another axis's reading. */
TT_INLINE bool tt_refine_input(const tt_refine *refine, const tt_model_config *model,
                               const int16_t *inputs, tt_index i, int32_t *x) {
#ifndef TT_WITHOUT_CROSS
    if (TT_INDEXED(&model->cross, model_cross)->told[i]) {
        *x = refine->others[i];
        return true;
    }
#endif
    (void)refine, (void)model;
    *x = tt_q24_from_q15(inputs[i]);
    return false;
}

/* The inputs that tell of other axes, as their readings show them now. */
TT_INLINE void tt_refine_others(tt_refine *refine, const tt_model_config *model, uint8_t bits) {
#ifndef TT_WITHOUT_CROSS
    for (tt_index i = 0; i < model->inputs; i++) {
        const uint8_t told = TT_INDEXED(&model->cross, model_cross)->told[i];
        if (told) {
            const tt_motion seen =
                tt_refine_motion(refine->lags[TT_FILTERED_INPUTS + i], bits, model->unit);
            const int32_t part = told == TT_TOLD_LEVEL  ? seen.level
                                 : told == TT_TOLD_RATE ? seen.rate
                                                        : seen.accel;
            refine->inputs[i] = tt_q24_to_q15(
                tt_q24_amplify(part, TT_INDEXED(&model->cross, model_cross)->input[i]));
        }
    }
#endif
    (void)refine, (void)model, (void)bits;
}

/* Every tick. `state` is the plan's, and `straining` says that the command is at a limit. A plan
 * also moves when it gives way to a load, which would teach a wrong model, so a move begins only
 * when it is `asked` for, and ends at its first pause. The filters start as if the rig had been at
 * rest, under the effort `resting`. */
TT_INLINE void tt_refine_observe(tt_refine *refine, const tt_refine_config *config,
                                 const tt_model_config *model, int32_t reading, int32_t effort,
                                 int32_t resting, const tt_state *state, bool straining,
                                 bool asked) {
    TT_NEAR(refine);
    const bool first = !refine->started;
    refine->started = true;
    const uint8_t bits = config->filter_bits;
    int32_t (*lags)[4] = refine->lags;
    /* A reading's central differences span this tick's command and the last. */
    const int32_t half = tt_q24_shift(effort, -1);
    const int32_t spanning = first ? resting : half + refine->last_half;
    refine->last_half = half;
    tt_refine_filter(lags[TT_FILTERED_LEVEL], config, reading, false, first);
    tt_refine_filter(lags[TT_FILTERED_EFFORT], config, spanning, true, first);
    tt_refine_filter(lags[TT_FILTERED_DIRECTION], config, state->direction, true, first);
    const bool moving =
        state->direction != 0 || tt_magnitude(state->motion.level - refine->anchor) > TT_STIR;
    if (refine->moved >= TT_ACTIVE - 2 ? moving || straining : moving && (asked || first)) {
        refine->anchor = state->motion.level;
        refine->moved = refine->active = TT_ACTIVE;
    }
    for (tt_index i = 0; i < model->inputs; i++) {
        int32_t x;
        const bool read = tt_refine_input(refine, model, state->inputs, i, &x);
        int32_t *lag = lags[TT_FILTERED_INPUTS + i];
        tt_refine_filter(lag, config, x, !read, first);
        refine->active =
            tt_magnitude(x - tt_refine_output(lag, bits)) > TT_STIR ? TT_ACTIVE : refine->active;
    }
    if (model->slow) {
        refine->slow = first ? reading : refine->slow;
        tt_q24_follow(&refine->slow, tt_refine_output(lags[TT_FILTERED_LEVEL], bits),
                      model->slow_part);
    }

    if (refine->phase == config->latch_at) {
        refine->effort = tt_refine_output(lags[TT_FILTERED_EFFORT], bits);
        refine->direction = tt_refine_output(lags[TT_FILTERED_DIRECTION], bits);
        for (tt_index i = 0; i < model->inputs; i++) {
            refine->inputs[i] = tt_q24_to_q15(tt_refine_output(lags[TT_FILTERED_INPUTS + i], bits));
        }
    }
    if (++refine->phase >= config->every) {
        tt_refine_others(refine, model, bits);
        tt_state seen = {tt_refine_motion(lags[TT_FILTERED_LEVEL], bits, model->unit), 0,
                         refine->direction, refine->inputs};
        seen.stored = model->slow ? tt_q24(seen.motion.level - refine->slow) : 0;
        tt_model_terms(model, &seen, refine->sample);
        refine->sample[TT_TERM_CONSTANT] = refine->effort;
        refine->warm = (uint8_t)(tt_magnitude(reading) < 3 * TT_ONE
                                     ? refine->warm + (refine->warm <= config->warm_up)
                                     : 0);
        for (tt_index i = 0; i < model->terms; i++) {
            int32_t *f = &refine->sample[i], *mean = &refine->mean[i];
            *mean = refine->warm > config->warm_up ? *mean : *f;
            *f = tt_q24(*f - *mean);
            *mean = tt_q24_between(*mean + tt_q24_mul(*f, config->mean_part));
        }
        refine->pending = true;
        refine->phase = 0;
    }
}

TT_SHARED int16_t tt_refine_q11(int32_t x) {
    return (int16_t)tt_q24_within(tt_q24_shift(x, 11 - 24), 16383);
}

/* Keeps the mean sizes of e and w. True if the sums should halve: they are old, or the model now
 * misses by far less than it did in them. If it misses by more, the rig has changed, and they age
 * quickly. */
TT_INLINE bool tt_refine_weigh(tt_sums *sums, int32_t error, int32_t effort) {
    TT_NEAR(sums);
    if (sums->seen < TT_SETTLED) {
        sums->per_seen = tt_q24_amplify(TT_ONE, tt_inverse(tt_gain_of(++sums->seen + 2U)));
    }
    tt_q24_follow(&sums->miss, tt_magnitude(error), 2 * sums->per_seen);
    tt_q24_follow(&sums->swing, tt_magnitude(effort), 2 * sums->per_seen);
    if (sums->miss < tt_q24_shift(sums->mark, -3) * 3) {
        sums->mark = sums->miss;
        return true;
    }
    sums->age = (uint16_t)(sums->age + (tt_q24_shift(sums->miss, -1) > sums->mark ? 32 : 1));
    tt_q24_follow(&sums->mark, tt_q24_max(sums->miss, sums->mark),
                  sums->seen < TT_ENOUGH ? TT_ONE : TT_ONE / 512);
    return sums->age >= TT_MEMORY;
}

/* Once a model is trusted, an outlier, such as a sudden load, counts for no more than four misses.
 */
TT_INLINE int32_t tt_refine_tame(int32_t error, int32_t miss, bool trusted) {
    return trusted ? tt_q24_within(error, tt_q24_shift(miss, 2)) : error;
}

/* Weighs the pending sample for the normal equations, if `learning` and anything is on the move. */
TT_INLINE void tt_refine_take(tt_refine *refine, tt_sums *sums, tt_model *learned,
                              const tt_refine_config *config, const tt_model_config *model,
                              bool learning) {
    int32_t *f = refine->sample;
    const bool warm = refine->warm > config->warm_up;
    const bool moved = refine->moved > 0, active = refine->active > 0;
    refine->moved = (uint8_t)(refine->moved - moved);
    refine->active = (uint8_t)(refine->active - active);
    refine->pending = false;
    if (!(learning && warm && active)) {
        return;
    }
    const int32_t effort = f[TT_TERM_CONSTANT];
    /* While the effort stands still, as at a limit, a model of all zeros would fit best. */
    if (tt_magnitude(effort) < TT_ONE / 1024) {
        return;
    }
    f[TT_TERM_CONSTANT] = 0;
    int32_t error = tt_q24(effort - tt_model_sum(model, learned->theta, f));
    bool halve = tt_refine_weigh(sums, error, effort);
    if (moved && sums->seen >= TT_ENOUGH) {
        const int32_t quarter = tt_q24_shift(sums->swing, -2);
        learned->trusted =
            sums->miss < (learned->trusted ? sums->swing - tt_q24_shift(quarter, -1) : quarter);
    }
    error = tt_refine_tame(error, sums->miss, learned->trusted);
    TT_UNROLL
    for (tt_index i = 0; i < config->count; i++) {
        halve |= tt_refine_r(sums, i, i) > TT_Q24_MAX / 2;
    }
    if (halve) {
        sums->age = 0;
        learned->ease = learned->ease == TT_Q24_MAX ? -TT_Q24_MAX : learned->ease;
    }

    tt_mask telling = moved ? config->by_moves : config->by_inputs;
    for (tt_index i = 0; i < config->count; i++, telling >>= 1) {
        refine->f[i] = (int16_t)(telling & 1U ? tt_refine_q11(f[TT_TERM_LEVEL + i]) : 0);
    }
    refine->e = tt_refine_q11(error);
    refine->halve = halve;
    refine->moving = moved;
    refine->weighed = (uint8_t)(config->further + 1);
}

TT_SHARED int32_t tt_refine_gather(int32_t sum, int16_t a, int16_t b, bool halve) {
    return tt_q24(tt_mul_shared(a, b) + (halve ? tt_q24_shift(sum, -1) : sum));
}

/* Row i of R. Returns where the next starts. No entry is larger than the diagonal's largest, and
 * the sums halve once that passes half of the range. So only a row that may be added without the
 * others, `apart` from them, can saturate. */
TT_INLINE int32_t *tt_refine_row(int32_t *r, const int16_t *f, tt_index i, bool halve, bool apart) {
    const int16_t own = f[i];
    for (tt_index j = 0; j <= i; j++, r++) {
        const int32_t sum = tt_mul_shared(own, f[j]) + (halve ? tt_q24_shift(*r, -1) : *r);
        *r = apart && !halve ? tt_q24(sum) : tt_q24_between(sum);
    }
    return r;
}

/* Adds the sample that was weighed to the sums, or to a share of their rows. True once it is in. */
TT_INLINE bool tt_refine_add(tt_refine *refine, tt_sums *sums, const tt_refine_config *config) {
    const int16_t *f = refine->f;
    const bool apart = config->further != 0;
    int32_t *r = sums->r;
    refine->weighed = (uint8_t)(apart ? refine->weighed - 1 : 0);
    for (tt_index i = refine->weighed; i < config->count; i += config->further + 1) {
        r = apart ? &sums->r[i * (i + 1U) / 2] : r;
        sums->c[i] = tt_refine_gather(sums->c[i], f[i], refine->e, refine->halve);
        r = refine->halve ? tt_refine_row(r, f, i, true, apart)
                          : tt_refine_row(r, f, i, false, apart);
    }
    return !apart || !refine->weighed;
}

/* The recent effort that the model does not account for. */
TT_INLINE int32_t tt_refine_load(tt_refine *refine, const tt_model *learned,
                                 const tt_model_config *model) {
    const int32_t effort = refine->mean[TT_TERM_CONSTANT];
    refine->mean[TT_TERM_CONSTANT] = TT_ONE;
    const int32_t load = tt_q24(effort - tt_model_sum(model, learned->theta, refine->mean));
    refine->mean[TT_TERM_CONSTANT] = effort;
    return load;
}

TT_INLINE int8_t tt_refine_ridge_bits(const tt_refine_config *config, uint8_t i) {
    return (*TT_FOLDED(&config->ridge_bits, tt_loop_ridge_bits))[i];
}

/* p, for term i of a model whose mean error is `miss`. */
TT_INLINE int32_t tt_refine_ridge(const tt_sums *sums, const tt_refine_config *config, int32_t miss,
                                  uint8_t i) {
    /* A few samples can be fitted closely by a wrong model, so they count as missing by more. */
    miss = tt_q24_mul_add(tt_q24(miss + TT_ONE / 2048), sums->swing, sums->per_seen);
    const int8_t bits = tt_refine_ridge_bits(config, i);
    return tt_q24_mul(tt_q24_shift(miss, bits), miss);
}

/* Moves refined term i's theta, given its c. Returns the change. */
TT_INLINE int32_t tt_refine_move(const tt_sums *sums, int32_t *theta, int32_t c, uint8_t i,
                                 int32_t ridge) {
    const int32_t pull = tt_q24_mul_add(c, sums->prior[i] - *theta, ridge);
    const int32_t weight = tt_q24(tt_q24_max(tt_refine_r(sums, i, i), 0) + ridge);
    int32_t change = tt_q24_amplify(pull, tt_q24_inverse(weight));
    if (TT_TERM_LEVEL + i == TT_TERM_ACCEL) { /* no rig has less than no inertia */
        change = tt_q24_max(change, -*theta);
    }
    *theta = tt_q24(*theta + change);
    return change;
}

/* One step on the next term. Returns the change of its theta. */
TT_INLINE int32_t tt_refine_solve(tt_sums *sums, tt_model *learned,
                                  const tt_refine_config *config) {
    TT_NEAR(sums);
    const uint8_t i = sums->next;
    sums->next = (uint8_t)(i + 1 < config->count ? i + 1 : 0);
    int32_t *theta = &learned->theta[TT_TERM_LEVEL + i];
    const int32_t ridge = tt_q24_max(tt_refine_ridge(sums, config, sums->miss, i), 1);
    const int32_t change = tt_refine_move(sums, theta, sums->c[i], i, ridge);
    for (tt_index j = 0; j < config->count; j++) {
        sums->c[j] = tt_q24_mul_add(sums->c[j], tt_refine_r(sums, i, j), -change);
    }
    return change;
}

#endif
