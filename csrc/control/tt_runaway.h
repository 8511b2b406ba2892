/* The supervisor's rule for a loop with a fitted model: whatever the sensor says, the heat that has
 * gone in must not be able to take the rig far past the setpoint.
 *
 * `heat` is the level that the commands so far would lead to, by the model as it was fitted, and
 * `shown` is that as the sensor would show it, after a dead time and a lag:
 *
 *     heat += (effort - holding effort at heat - load) / drag        gap = shown - reading
 *
 * The sensor is believed, and the gap closed, whenever it does what a loose or stuck one cannot:
 *
 *   - It has risen past the setpoint by more than its noise. Merely to stand there proves nothing,
 *     and nor does a setpoint that drops below it.
 *   - It stood at the setpoint in a cut, and has dipped while the gap is still wide.
 *   - It has risen by half the margin, and by a third as much as `shown` has.
 *   - Over half way from rest to the setpoint, a cut has made it fall twice as fast as before.
 *   - It is rising, that far up. This closes only eight times its rise.
 *   - It is following the setpoint down. This closes only as much as it falls.
 *
 * Far below the setpoint, a rise counts only beyond what the latest spikes could have made.
 *
 * What closes the gap also teaches the load. The margin is an eighth of the rise from rest, and
 * `blind` is the heat that the sensor has yet to confirm, of which the model may have missed a
 * quarter. The command is cut while
 *
 *     gap > margin / 4    and    heat + blind / 4 > setpoint + 5/4 margin
 *
 * With no gap, an overshoot is the PID's own and is let alone. On the way to a new setpoint the
 * load is less well known, so 5/4 is 3/4. A load would pull the reading down, so while that stands
 * at the setpoint with a wide gap, 5/4 is 1.
 *
 * While the heat falls and the reading is well above the setpoint, as when that is 0, the rig may
 * cool faster than its model does. So the gap is kept from growing, but neither it nor the wait is
 * forgotten.
 *
 * The command is let through again once `shown` has lost a quarter of the margin, or after `deeper`
 * the whole of it. Those pulses test the sensor. Under a heavy load it answers them, and gets all
 * the power that it needs. If it has come loose it does not, and `waited` counts up. A late rig
 * would go cold before `shown` had moved, so for the first half of the wait its heat is propped up.
 *
 * "Heat", "rise" and "lowest" are for a heater. `side` turns them round for a rig that is driven
 * down from where it rests. */
#ifndef TT_RUNAWAY_H
#define TT_RUNAWAY_H

#include "tt_model.h"

/* cffi: begin */
typedef struct {
    int32_t theta[TT_MAX_RUNAWAY]; /* as fitted; nothing that learns changes these */
    int32_t rest;                  /* the level under the safe command */
    int32_t slack;                 /* heat this near to rest may be the room's, and is never cut */
    uint32_t deeper;  /* ticks of waiting from which a cut lasts until the whole margin has gone */
    uint32_t shallow; /* and until which the heat is propped up */
    int32_t least_margin;
    int32_t noise;      /* a rise that may be nothing */
    int32_t leap;       /* the most that a true reading can move in a tick */
    int32_t stray;      /* the furthest that a reading is believed to be from the smoothed one */
    int32_t lag;        /* from heat to the smoothed reading, in the model's unit of time */
    int32_t lag_part;   /* the same, as the part of the way in a tick; at most a half */
    int32_t shown_part; /* the same, for what is left of the lag beside the dead time */
    uint32_t stride;    /* ticks from one slot of the dead time to the next */
    tt_gain per_drag;   /* the change of level in a tick for each unit of effort */
    tt_gain learning;   /* from a gap to a change of `brief`, */
    tt_gain lasting;    /* and of `load` */
    int8_t side;        /* 1 or -1, or 0 if the actuator drives both ways */
    uint8_t slots;
    uint8_t enabled;
} tt_runaway_config;

typedef struct {       /* the small fields come first, where an AVR reaches them cheaply */
    tt_ticks since;    /* the latest stride */
    tt_ticks mute;     /* ticks for which the reading has stood still since a cut */
    tt_ticks withheld; /* ticks of cut since it passed the setpoint, or dipped */
    int8_t side;
    bool cut;
    bool propped; /* the heat is as low as this cut needs, so the command may pass */
    bool tried;   /* there has been a cut since the sensor was last believed */
    bool above;   /* the reading is well past the setpoint */
    bool past;    /* the reading is beyond `highest` by more than its noise */
    bool probing; /* a cut found the reading at the setpoint, and has yet to move it */
    int32_t heat, shown, slow;
    int32_t step;        /* of `heat`, in the last tick */
    int32_t load, brief; /* what is learned slowly, and quickly as it comes to the setpoint */
    int32_t chill;       /* how much colder than `rest` the room has proved to be */
    int32_t confirmed;   /* `shown`, when the sensor was last believed */
    int32_t lowest, shown_then; /* the reading's since then, and `shown` there */
    int32_t proven;             /* the reading, when it was last at the setpoint */
    int32_t kept;               /* the gap that is not forgiven while it cools */
    int32_t highest;            /* the setpoint's most beyond rest, since it was last passed */
    int32_t trail;              /* the reading, half a lag ago */
    int32_t gentlest;           /* its least fall in that time, since it was first cut */
    int32_t spikes;             /* the rise that spikes may lately have made */
    int32_t late[TT_MAX_LATE];  /* `heat` at each of the last few strides */
} tt_runaway;
/* cffi: end */

#ifdef TT_FIXED_LOOP
static const int32_t tt_loop_fitted[TT_MAX_RUNAWAY] TT_FLASH = TT_LOOP_FITTED;
#endif

/* A reading on the far side of rest may be a cold room, or a short. */
TT_INLINE void tt_runaway_start(tt_runaway *s, const tt_runaway_config *config, int32_t level) {
    const bool cold = config->side != 0 && (level < config->rest) == (config->side > 0);
    s->heat = s->shown = s->slow = s->confirmed = s->shown_then = cold ? config->rest : level;
    s->lowest = s->trail = s->proven = level;
    s->side = config->side;
    for (uint8_t i = 0; i < config->slots; i++) {
        s->late[i] = s->heat;
    }
}

/* The heat, as it was one dead time ago. */
TT_INLINE int32_t tt_runaway_arrived(const tt_runaway *s, const tt_runaway_config *config) {
    return config->slots > 0 ? s->late[config->slots - 1] : s->heat;
}

/* One tick of the model under the effort that was last applied. */
TT_INLINE void tt_runaway_advance(tt_runaway *s, const tt_runaway_config *config,
                                  const tt_model_config *model, const int16_t *inputs,
                                  int32_t effort) {
    TT_NEAR(s);
    const int32_t level = tt_q24(s->heat + tt_signed(s->chill, s->side));
    const tt_state state = {{level, 0, 0}, tt_q24(s->heat - s->slow), 0, inputs};
    const int32_t *theta = *TT_FOLDED(&config->theta, tt_loop_fitted);
    int32_t term[TT_MAX_TERMS], holding = 0;
    tt_model_terms(model, &state, term);
    for (uint8_t i = 0; i < model->terms; i++) { /* as tt_model_sum, from program memory */
        holding = term[i] ? tt_q24_mul_add(holding, TT_READ_FLASH32(&theta[i]), term[i]) : holding;
    }
    /* A load that helps may only be a drive that is stronger than its log, which a cut ends. */
    int32_t load = tt_q24(s->load + s->brief);
    load = s->cut && tt_signed(load, s->side) < 0 ? tt_q24_shift(load, -2) : load;
    const int32_t spare = tt_q24(effort - load) - holding;
    s->step = tt_q24_amplify(spare, tt_setting(&config->per_drag));
    s->heat = tt_q24(s->heat + s->step);
    if (config->slots > 0 && ++s->since >= config->stride) {
        s->since = 0;
        for (uint8_t i = (uint8_t)(config->slots - 1); i > 0; i--) {
            s->late[i] = s->late[i - 1];
        }
        s->late[0] = s->heat;
    }
    tt_q24_follow(&s->shown, tt_runaway_arrived(s, config), config->shown_part);
    if (model->slow) {
        tt_q24_follow(&s->slow, s->heat, model->slow_part);
    }
}

TT_SHARED int32_t tt_runaway_less(int32_t a, int32_t b) {
    return tt_q24(a - b);
}

/* How far a is beyond b, on the side that the actuator drives towards. */
TT_INLINE int32_t tt_runaway_beyond(int8_t side, int32_t a, int32_t b) {
    return side < 0 ? tt_runaway_less(b, a) : tt_runaway_less(a, b);
}

/* Notes a spike, which must not pass for an answer. `leap` is the reading's change in a tick. */
TT_INLINE void tt_runaway_leap(tt_runaway *s, const tt_runaway_config *config, int32_t leap) {
    tt_q24_follow(&s->spikes, 0, config->lag_part / 64);
    if (leap > config->leap || leap < -config->leap) {
        s->spikes = tt_q24_min(2 * config->leap, TT_Q24_MAX);
    }
}

/* Where the rig stands on one tick. Distances count the way of `side`. */
typedef struct {
    int32_t level;
    int32_t aim;   /* the setpoint beyond rest, */
    int32_t rise;  /* the same from the room as it has proved to be, */
    int32_t below; /* and beyond the reading */
    int32_t margin, half, quarter, gap;
    int32_t raised; /* the reading beyond its lowest, */
    int32_t fall;   /* and short of its trail */
    int32_t spikes; /* the rise that they may account for */
    int8_t side;
    bool near;    /* the reading is at the setpoint, or past it */
    bool cooling; /* it is well past, and the heat is falling */
    bool passed;  /* it has risen past, */
    bool reached; /* or a cut has made it dip from there: either proves the sensor */
} tt_standing;

/* `way` is that in which the loop wants to drive. */
TT_INLINE void tt_runaway_stand(tt_standing *now, tt_runaway *s, const tt_runaway_config *config,
                                int32_t level, int32_t setpoint, int8_t way) {
    const int8_t side = (int8_t)(config->side ? config->side : setpoint < config->rest ? -1 : 1);
    const bool turned = side != s->side;
    now->side = s->side = side;
    now->level = level;
    now->aim = tt_runaway_beyond(side, setpoint, config->rest);
    now->rise = tt_q24(now->aim + s->chill);
    now->margin = tt_q24_max(tt_q24_shift(now->rise, -3), config->least_margin);
    now->half = tt_q24_shift(now->margin, -1);
    now->quarter = tt_q24_shift(now->margin, -2);
    now->raised = tt_runaway_beyond(side, level, s->lowest);
    now->fall =
        tt_runaway_beyond(side, tt_q24_follow(&s->trail, level, 2 * config->lag_part), level);
    now->below = tt_runaway_beyond(side, setpoint, level);
    now->gap = tt_runaway_beyond(side, s->shown, level);
    now->near = now->below <= tt_q24_shift(now->margin, -4);
    /* On the tick when the setpoint drops, `step` still answers the old one. */
    const bool falling = !s->above || tt_signed(s->step, side) < 0;
    s->above = now->below < -now->quarter;
    now->cooling = s->above && (way != side || (!s->cut && falling));

    const bool risen = !now->cooling && now->raised > config->noise;
    s->highest = s->past || risen ? now->aim : tt_q24_max(s->highest, now->aim);
    const bool far = now->below + now->raised > 2 * now->margin;
    now->spikes = far ? s->spikes : 0;
    const int32_t doubt = tt_q24((config->noise >> 1) + now->spikes);
    s->past = tt_runaway_beyond(side, level, config->rest) - doubt > s->highest;
    now->passed = turned || s->past;
    now->reached = now->passed || (s->probing && !now->cooling &&
                                   tt_runaway_beyond(side, s->proven, level) > config->noise);
    s->proven = (now->near && !s->probing) || turned ? level : s->proven;
}

/* Takes `error` off the model's heat, and learns the load from it. */
TT_INLINE void tt_runaway_correct(tt_runaway *s, const tt_runaway_config *config,
                                  const tt_standing *now, int32_t error, bool arriving) {
    s->kept = tt_q24_max(tt_q24(now->gap - tt_signed(error, now->side)), 0);
    s->heat = tt_q24(s->heat - error);
    s->shown = tt_q24(s->shown - error);
    for (uint8_t i = 0; i < config->slots; i++) {
        s->late[i] = tt_q24(s->late[i] - error);
    }

    if (!s->above) {
        const int32_t change =
            tt_q24_within(tt_q24_amplify(error, tt_setting(&config->learning)), TT_ONE);
        const int32_t lasting = tt_q24_amplify(error, tt_setting(&config->lasting));
        s->load = tt_q24(s->load + tt_q24_within(lasting, TT_ONE / 4));
        tt_q24_follow(&s->brief, 0, config->lag_part / 16);
        if (arriving) {
            s->brief = tt_q24(s->brief + change);
        }
    }
    if (!now->near && tt_signed(s->brief, now->side) > 0) {
        s->brief = 0;
    }
}

/* Whether the reading's fall has steepened just when a cut should make it. That of a loose sensor
 * only grows gentler. */
TT_INLINE bool tt_runaway_sagged(tt_runaway *s, const tt_runaway_config *config,
                                 const tt_standing *now) {
    const int32_t fall = now->fall;
    const int32_t due = tt_runaway_beyond(now->side, s->shown, tt_runaway_arrived(s, config));
    const int32_t least =
        tt_q24_max(tt_q24(config->noise - (config->noise >> 2)), now->margin >> 3);
    s->gentlest = tt_q24_max(s->tried ? tt_q24_min(s->gentlest, fall) : fall, 0);
    return due > fall >> 2 && fall - tt_q24(least + s->spikes) > 2 * s->gentlest;
}

/* Believes the sensor as far as it has earned, and returns whether it has done so wholly. */
TT_INLINE bool tt_runaway_believe(tt_runaway *s, const tt_runaway_config *config,
                                  const tt_standing *now, bool fresh) {
    const int8_t side = now->side;
    const bool cooling = now->cooling;
    const int32_t half = now->half, raised = now->raised;
    const int32_t risen = tt_q24(raised - now->spikes);
    const int32_t expected = tt_runaway_beyond(side, s->shown, s->shown_then);
    const int32_t gained = risen - config->noise;
    fresh = fresh && !cooling;
    const bool high = fresh && now->below < tt_q24_shift(now->rise, -1);
    const bool rising = high && gained > 0;
    const bool answered =
        fresh && risen > half && 3 * (uint32_t)risen > (uint32_t)tt_q24_max(expected, 0);
    const bool sagged = tt_runaway_sagged(s, config, now) && high && now->gap > half;
    const bool sure = now->reached || answered || sagged;
    s->tried = (s->tried || s->cut) && !sure && !cooling && now->gap > now->quarter;
    int32_t error = tt_signed(now->gap, side);
    if (now->gap < 0) { /* `shown` is late on purpose, so do not hurry */
        error = tt_q24_mul(error, config->lag_part);
    } else if (cooling && !sure) {
        error = tt_signed(tt_q24_max(tt_q24(now->gap - s->kept), 0), side);
    } else if (!sure) {
        const bool following = raised < 0 && now->near && !s->above && s->highest > now->aim;
        error = tt_q24_within(error, rising ? tt_q24_shift(gained, 3) : following ? -raised : 0);
    }
    tt_runaway_correct(s, config, now, error, now->passed || (rising && now->near));

    if (answered && config->side) {
        s->chill = tt_q24_max(s->chill, tt_runaway_beyond(side, config->rest, s->lowest));
    }
    if (sure || rising || cooling) {
        s->confirmed = cooling ? now->level : s->shown;
    }
    if (sure || rising || cooling || raised < 0) {
        s->lowest = rising ? tt_q24(now->level - tt_signed(config->noise, side)) : now->level;
        s->shown_then = s->shown;
    }
    return sure || ((rising || cooling) && now->gap < half);
}

/* Sets `cut`, `propped` and `probing`. `rate` is the setpoint's. */
TT_INLINE void tt_runaway_cut(tt_runaway *s, const tt_runaway_config *config,
                              const tt_standing *now, int32_t setpoint, int32_t rate,
                              tt_ticks waited) {
    const bool deep = waited >= config->deeper;
    const int8_t side = now->side;
    const int32_t margin = now->margin, half = now->half, quarter = now->quarter;

    /* The heat may stand at rest whatever the setpoint, and on a ramp it has to lead the reading.
     * A reading that is still dipping near the setpoint is not stuck, and gets a little more. */
    const bool dipping = !deep && !s->probing && now->below < half && now->fall > config->noise / 4;
    const int32_t untried = tt_q24_clamp(tt_runaway_beyond(side, setpoint, s->proven), 0, half);
    const int32_t spare = now->near && now->gap > half ? 0 : quarter;
    int32_t allowed = tt_q24(margin + spare + (dipping ? tt_q24_shift(margin, -3) : 0) - untried);
    allowed = tt_q24_mul_add(tt_q24(allowed - tt_q24_min(now->rise, 0)),
                             tt_q24_max(tt_signed(rate, side), 0), config->lag);

    const int32_t next = tt_q24(s->heat + (tt_signed(s->step, side) > 0 ? s->step : 0));
    const int32_t blind = tt_q24_max(tt_runaway_beyond(side, next, s->confirmed), 0);
    const int32_t over =
        tt_q24(tt_runaway_beyond(side, next, setpoint) + tt_q24_shift(blind, -2)) - allowed;
    const int32_t lagging = tt_q24_max(tt_runaway_beyond(side, s->shown, s->heat), 0);
    const int32_t dent = deep ? tt_q24_max(margin, tt_q24_shift(config->noise, 2)) : quarter;
    const bool unproven = !now->reached && !now->cooling;
    s->cut = unproven && tt_runaway_beyond(side, s->shown, now->level) > quarter &&
             tt_runaway_beyond(side, next, config->rest) > config->slack &&
             (over > 0 || (s->cut && !dipping && over > -tt_q24(lagging + dent)));
    s->propped = waited < config->shallow && over < (deep ? -2 * dent : -margin);
    s->probing = ((s->cut && now->near) || s->probing) && unproven && now->gap > half;
}

/* Counts the ticks for which the sensor has not answered. One that tops out rises now and then, so
 * only the setpoint clears all doubt at once. */
TT_INLINE void tt_runaway_wait(tt_runaway *s, const tt_runaway_config *config,
                               const tt_standing *now, tt_ticks *waited, bool believed,
                               bool fresh) {
    const int32_t half = now->half;
    const bool doubted = (!now->cooling && tt_q24_shift(now->gap, -2) > now->margin) ||
                         (now->gap > half && (s->cut || (*waited > 0 && now->below > half)));
    /* At a setpoint where the rig rests, a cut has nothing to show. */
    const bool clear = now->reached || (now->near && !now->cooling && now->aim < config->slack);
    s->withheld = clear ? 0 : s->withheld + (s->cut ? 1U : 0U);
    s->mute = fresh || s->probing || now->cooling ? 0 : s->mute + (s->cut || s->mute > 0 ? 1U : 0U);
    *waited = clear ? 0 : believed ? *waited - (*waited + 7U) / 8 : *waited + (doubted ? 1U : 0U);
}

/* One tick of the rule. `fresh` says that the reading has changed. */
TT_STAGE void tt_runaway_judge(tt_runaway *s, const tt_runaway_config *config, tt_ticks *waited,
                               int32_t level, int32_t setpoint, int32_t rate, int8_t way,
                               bool fresh) {
    config = TT_REFOLDED(config, supervisor_runaway);
    TT_NEAR(s);
    tt_standing now;
    tt_runaway_stand(&now, s, config, level, setpoint, way);
    const bool believed = tt_runaway_believe(s, config, &now, fresh);
    tt_runaway_cut(s, config, &now, setpoint, rate, *waited);
    tt_runaway_wait(s, config, &now, waited, believed, fresh);
}

#endif
