/* The setpoint shaper. On a change of setpoint it fits a quintic from the present reference, rate
 * and acceleration to the setpoint at rest. With s the part of the move still to come,
 *
 *     reference = setpoint + s^3 (c3 + c4 s + c5 s^2).
 *
 * Rate and acceleration are 1 at the peaks of the quickest full-range move. */
#ifndef TT_SHAPER_H
#define TT_SHAPER_H

#include "tt_config.h"

/* cffi: begin */
typedef struct {
    int32_t reference;   /* Q28, within +-2 */
    int32_t rate, accel; /* Q15 */
    int32_t setpoint;    /* Q28, where the present move ends */
    int32_t path[3];     /* c3 to c5, Q24 */
    int32_t rates[3];    /* the same for the rate, Q15 */
    int32_t accels[3];
    uint32_t left, step; /* s and its change a tick, Q32 */
    uint16_t pace;       /* a full-range move over the quickest, Q12 */
    bool telling;        /* the move is large enough to say whether the pace is right */
    bool strained;       /* the command has saturated during it */
} tt_shaper;
/* cffi: end */

#define TT_QUICKEST_PACE 4096U
#define TT_SLOWEST_PACE 32768U

/* Puts the reference where the caller says, with no move under way. */
static inline void tt_shaper_place(tt_shaper *shaper, int32_t reference, int16_t rate,
                                   int16_t accel) {
    shaper->reference = shaper->setpoint = reference;
    shaper->rate = rate;
    shaper->accel = accel;
    shaper->left = 0;
}

/* The move's duration over the quickest full-range one, Q12. It grows with the root of the
 * distance, and leaves time to stop from the present rate. */
static inline uint16_t tt_shaper_duration(const tt_shaper *shaper, const tt_shaper_config *config,
                                          int32_t distance) {
    uint32_t size = tt_root(tt_magnitude(distance) << 1); /* Q15 */
    uint32_t speed = tt_magnitude(tt_within(shaper->rate, 32767));
    uint32_t braking = speed * shaper->pace >> 12;
    uint32_t part = braking > size ? braking : size;
    uint32_t duration = (part < 49152U ? part : 49152U) * shaper->pace >> 15;
    return duration > config->brief ? (uint16_t)duration : config->brief;
}

static inline void tt_shaper_plan(tt_shaper *shaper, const tt_shaper_config *config,
                                  int32_t setpoint) {
    int32_t distance = shaper->reference - setpoint;
    uint16_t duration = tt_shaper_duration(shaper, config, distance);
    tt_gain slow = tt_shifted(tt_gain_of(duration), -12);
    tt_gain quick = tt_inverse(slow);

    /* The quickest move peaks at a rate of 3.75 and an acceleration of 11.547, in moves. */
    tt_gain to_speed = tt_product(slow, TT_GAIN(3.75 / 4, 2 + 9));
    tt_gain to_bend = tt_product(tt_product(slow, slow), TT_GAIN(11.547 / 16, 4 + 9 - 1));
    int32_t d = distance / 16;
    int32_t v = tt_within(tt_amplify(shaper->rate, to_speed), (int32_t)8 << 24);
    int32_t half_a = tt_within(tt_amplify(shaper->accel, to_bend), (int32_t)8 << 24);
    shaper->path[0] = 10 * d + 4 * v + half_a;
    shaper->path[1] = -15 * d - 7 * v - 2 * half_a;
    shaper->path[2] = 6 * d + 3 * v + half_a;

    tt_gain to_rate = tt_product(quick, TT_GAIN(2 / 3.75, -1 - 4));
    tt_gain to_accel = tt_product(tt_product(quick, quick), TT_GAIN(8 / 11.547, -3 - 4));
    for (int8_t i = 0; i < 3; i++) {
        int32_t slope = shaper->path[i] / 32 * (i + 3); /* Q19 */
        shaper->rates[i] = -tt_within(tt_amplify(slope, to_rate), TT_UNIT);
        shaper->accels[i] = tt_within(tt_amplify(slope * (i + 2), to_accel), TT_UNIT);
    }
    shaper->setpoint = setpoint;
    shaper->left = UINT32_MAX;
    shaper->step = (uint32_t)tt_amplify(config->step, quick);
    shaper->telling = tt_magnitude(distance) > TT_UNIT / 8;
    shaper->strained = false;
}

/* s (c[0] + c[1] s + c[2] s^2), with s in Q16. */
static inline int32_t tt_shaper_cubic(const int32_t *c, uint16_t s) {
    return tt_times(c[0] + tt_times(c[1] + tt_times(c[2], s), s), s);
}

/* Slower after a move that saturated, and a little quicker after one that did not. */
static inline void tt_shaper_adapt(tt_shaper *shaper) {
    uint32_t pace = (uint32_t)shaper->pace * (shaper->strained ? 1126U : 993U) >> 10;
    shaper->pace = (uint16_t)tt_clamp((int32_t)pace, TT_QUICKEST_PACE, TT_SLOWEST_PACE);
}

static inline void tt_shaper_advance(tt_shaper *shaper) {
    if (shaper->left <= shaper->step) {
        if (shaper->left != 0 && shaper->telling) {
            tt_shaper_adapt(shaper);
        }
        tt_shaper_place(shaper, shaper->setpoint, 0, 0);
        return;
    }
    uint32_t s = shaper->left -= shaper->step;
    int32_t offset = shaper->path[2];
    for (int8_t i = 1; i >= -3; i--) {
        offset = tt_add_sat(tt_fraction(offset, s), i >= 0 ? shaper->path[i] : 0);
    }
    /* A change of setpoint in mid-move can overshoot, but never out of the sensor's range. */
    int32_t reach = (int32_t)tt_magnitude(shaper->reference);
    shaper->reference = tt_within(shaper->setpoint + tt_within(offset, (int32_t)4 << 24) * 16,
                                  reach > TT_UNIT ? reach : TT_UNIT);
    uint16_t coarse = (uint16_t)(s >> 16);
    shaper->rate = tt_times(tt_shaper_cubic(shaper->rates, coarse), coarse);
    shaper->accel = tt_shaper_cubic(shaper->accels, coarse);
}

#endif
