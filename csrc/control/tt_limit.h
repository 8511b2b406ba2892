/* Limit: every command that a law asks for passes through here. `low` and `high` are in tt_tuning.
 *
 *     command = min(max(wanted, low, last command - slew), high, last command + slew)
 *
 * The safe command does not pass through here, so it is never slewed. */
#ifndef TT_LIMIT_H
#define TT_LIMIT_H

#include "tt_tuning.h"

/* cffi: begin */
typedef struct {
    uint16_t slew;       /* in a tick, Q15, */
    uint8_t slew_256ths; /* and so much more; both 0 for no limit */
} tt_limit_config;
/* cffi: end */

/* The commands that may be given on this tick. */
typedef struct {
    int16_t low, high;
} tt_window;

TT_INLINE int16_t tt_limit(const tt_tuning *tuning, uint8_t k, int16_t wanted) {
    return (int16_t)(wanted < tuning->low[k]    ? tuning->low[k]
                     : wanted > tuning->high[k] ? tuning->high[k]
                                                : wanted);
}

TT_INLINE bool tt_limit_slews(const tt_limit_config *config) {
    return config->slew != 0 || config->slew_256ths != 0;
}

/* Call it once a tick. `owed` gathers the fractions of a count. */
TT_INLINE tt_window tt_limit_window(const tt_limit_config *config, const tt_tuning *tuning,
                                    int16_t last, uint8_t *owed) {
    tt_window window = {tuning->low[0], tuning->high[0]};
    if (tt_limit_slews(config)) {
        *owed = (uint8_t)(*owed + config->slew_256ths);
        const int32_t step = (int32_t)config->slew + (*owed < config->slew_256ths);
        window.low = tt_limit(tuning, 0, tt_sat16(last - step));
        window.high = tt_limit(tuning, 0, tt_sat16(last + step));
    }
    return window;
}

TT_INLINE int16_t tt_limit_to(tt_window window, int16_t wanted) {
    return (int16_t)(wanted < window.low    ? window.low
                     : wanted > window.high ? window.high
                                            : wanted);
}

/* -1 or 1 where command k is at a limit, else 0. */
TT_INLINE int8_t tt_limit_reached(const tt_tuning *tuning, uint8_t k, int16_t command) {
    return (int8_t)(command >= tuning->high[k] ? 1 : command <= tuning->low[k] ? -1 : 0);
}

TT_INLINE uint16_t tt_limit_gap(int16_t a, int16_t b) {
    return (uint16_t)(a > b ? (uint16_t)a - (uint16_t)b : (uint16_t)b - (uint16_t)a);
}

/* Whether command k is within a sixteenth of the way from the safe command to a limit. */
TT_INLINE bool tt_limit_full(const tt_tuning *tuning, uint8_t k, int16_t command, int16_t safe) {
    const uint16_t reach = tt_limit_gap((command > safe ? tuning->high : tuning->low)[k], safe);
    return command != safe && tt_limit_gap(command, safe) >= reach - (reach >> 4);
}

#endif
