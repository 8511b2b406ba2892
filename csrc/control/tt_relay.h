/* Relay, the output stage: it turns a command into pulses that have the same mean. All the stages
 * before it see only the command.
 *
 * The drive is the command less the safe one. A pulse is the end of the range on the drive's side,
 * `reach` from the safe command, and between pulses the output is the safe command.
 *
 *     owed += drive - output                                     in Q15 times ticks
 *     on    = max(cycle * duty, min_on, min_off * duty / (1 - duty)),  with duty = |drive| / reach
 *     band  = on * (reach - |drive|) / 2
 *
 * A pulse starts when `band` is owed, and ends when as much is overpaid. So a steady command gives
 * pulses of `on` ticks, and what is owed is zero on average: the pulses are not late, as they would
 * be on a fixed clock. Whatever the command does, no pulse or pause is shorter than its minimum,
 * and pulses start at least a cycle apart. Only going safe cuts one short. */
#ifndef TT_RELAY_H
#define TT_RELAY_H

#include <stdbool.h>

#include "tt_q24.h"

/* cffi: begin */
typedef struct {
    int32_t per_reach[2]; /* 2^34 over the reach, downwards and upwards; 0 where there is none */
    int32_t keep_part;    /* of what is owed, over a tick in which the output is just as asked */
    uint16_t cycle;       /* 0 for no relay; it and these are ticks, at most 16,000: */
    uint16_t min_on, min_off;
} tt_relay_config;

typedef struct {
    int32_t owed;
    uint16_t held; /* ticks for which the output has been as it is */
    uint16_t wait; /* ticks until another pulse may start */
    int8_t side;   /* of this pulse or the last: 1 upwards, -1 downwards */
    bool on;
} tt_relay;
/* cffi: end */

/* Twice the band, for a drive of `size` and a reach that is `rest` more. */
TT_INLINE int32_t tt_relay_width(const tt_relay_config *config, bool up, uint16_t size,
                                 uint16_t rest) {
    const int32_t per_reach = up ? config->per_reach[1] : config->per_reach[0];
    const int32_t duty = tt_q24_mul(tt_shift_up(size, 14), per_reach); /* Q14 times Q34 is Q24 */
    const int32_t cycle = tt_q24_mul(duty, (int32_t)config->cycle * rest);
    return tt_q24_max(cycle,
                      tt_q24_max((int32_t)config->min_on * rest, (int32_t)config->min_off * size));
}

/* The output for this tick. If `urgent`, the command is the safe one, and is given at once. */
TT_INLINE int16_t tt_relay_step(tt_relay *relay, const tt_relay_config *config, int16_t command,
                                int16_t safe, bool urgent) {
    const int32_t drive = (int32_t)command - safe;
    const int8_t side = (int8_t)(relay->on || drive == 0 ? relay->side : drive > 0 ? 1 : -1);
    const int32_t reach = side > 0 ? (int32_t)INT16_MAX - safe : (int32_t)INT16_MAX + safe;
    const uint16_t size = (uint16_t)tt_q24_max(side > 0 ? drive : -drive, 0);
    const uint16_t rest = (uint16_t)tt_q24_max(reach - size, 0);
    const int32_t width = tt_relay_width(config, side > 0, size, rest);
    const int32_t owed = side > 0 ? relay->owed : -relay->owed;
    /* The end of one pulse leaves a band owed to the other side, which must not answer it. */
    const int32_t band = side == -relay->side ? width : tt_q24_shift(width, -1);
    const bool over = urgent || (rest > 0 && owed <= -band && relay->held >= config->min_on);
    const bool due = size > 0 && owed >= band && relay->held >= config->min_off && !relay->wait;
    if (relay->on ? over : due) {
        relay->on = !relay->on;
        relay->side = side;
        relay->held = 0;
        relay->wait = relay->on ? config->cycle : relay->wait;
    }
    relay->held = (uint16_t)(relay->held + (relay->held < UINT16_MAX));
    relay->wait = (uint16_t)(relay->wait - (relay->wait > 0));
    const int16_t output = (int16_t)(!relay->on ? safe : side > 0 ? INT16_MAX : -INT16_MAX);
    /* A debt from before a long spell at an end is one that the law has long made up for. */
    relay->owed = urgent              ? 0
                  : output == command ? tt_q24_mul(relay->owed, config->keep_part)
                                      : tt_q24(relay->owed + ((int32_t)command - output));
    return output;
}

#endif
