/* The replay buffer: past inputs of the net, each with the command that it turned out to need. */
#ifndef TT_REPLAY_H
#define TT_REPLAY_H

#include <stdbool.h>

#include "tt_q24.h"
#include "tt_sizes.h"

/* cffi: begin */
/* The replay buffer gains one sample a cycle. These are ticks from the start of a cycle. */
typedef struct {
    uint32_t latch_at; /* note the net's inputs and its share */
    uint32_t sum_from; /* start to average what the PID adds */
    uint32_t store_at; /* the last tick of that average */
    uint32_t every;    /* the length of a cycle */
    tt_gain mean;      /* one over the ticks in the average */
    uint16_t slots;
} tt_replay_config;

typedef struct {
    int16_t x[TT_MAX_SAMPLED];
    int16_t target;
} tt_sample;

typedef struct {
    int16_t next[TT_MAX_SAMPLED];  /* the sample that is being built, */
    int32_t fed;                   /* and what the model and the net gave for it, Q15 */
    int16_t moved[TT_MAX_SAMPLED]; /* the last inputs that differed from those before */
    int32_t total;                 /* of what the PID has added, Q15 */
    tt_ticks phase;                /* ticks into the cycle */
    uint16_t filled;
    uint16_t random;
    uint8_t unmoved; /* samples in a row with the same inputs */
    tt_sample samples[TT_MAX_SLOTS];
} tt_replay;
/* cffi: end */

#define TT_MOVED 512 /* 1/64 in Q15 */
#define TT_IDLE_SAMPLES 4

/* A number below `count`, from a full-period 16-bit generator. */
static inline uint16_t tt_replay_draw(tt_replay *replay, uint16_t count) {
    replay->random = (uint16_t)((uint16_t)(replay->random * 25173U) + 13849U);
    return (uint16_t)(tt_umul(replay->random, count) >> 16);
}

/* While nothing moves there is nothing to learn, and the buffer keeps what it has. */
static inline bool tt_replay_idle(const tt_replay *replay) {
    return replay->unmoved >= TT_IDLE_SAMPLES;
}

static inline void tt_replay_store(tt_replay *replay, const tt_replay_config *config,
                                   uint8_t width) {
    config = TT_REFOLDED(config, replay);
    const int16_t *next = replay->next;
    bool moved = false;
    for (uint8_t i = 0; i < width; i++) {
        moved |= tt_magnitude((int32_t)next[i] - replay->moved[i]) >= TT_MOVED;
    }
    for (uint8_t i = 0; moved && i < width; i++) {
        replay->moved[i] = next[i];
    }
    replay->unmoved = (uint8_t)(moved ? 0 : replay->unmoved + !tt_replay_idle(replay));
    if (!tt_replay_idle(replay)) {
        uint16_t slots = config->slots;
        uint16_t slot = replay->filled < slots ? replay->filled++ : tt_replay_draw(replay, slots);
        for (uint8_t i = 0; i < width; i++) {
            replay->samples[slot].x[i] = next[i];
        }
        const int32_t added =
            tt_q24_within(tt_mul_gain_sat(replay->total, tt_setting(&config->mean)), 65535);
        replay->samples[slot].target = tt_sat16(replay->fed + added);
    }
}

/* One tick of a cycle. The target is what was fed forward at `latch_at`, which the caller has put
 * in `next` and `fed`, plus the mean of what the PID `added` around then. True if it stores that.
 */
TT_INLINE bool tt_replay_observe(tt_replay *replay, const tt_replay_config *config, uint8_t width,
                                 int16_t added) {
    TT_NEAR(replay);
    if (replay->phase == config->sum_from) {
        replay->total = 0;
    }
    replay->total = tt_q24_within(replay->total + added, TT_UNIT);
    const bool store = replay->phase == config->store_at;
    if (store) {
        tt_replay_store(replay, config, width);
    }
    replay->phase = replay->phase < config->every - 1 ? replay->phase + 1 : 0;
    return store;
}

#endif
