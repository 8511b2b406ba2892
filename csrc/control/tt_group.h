/* What the axes of a group tell each other. It is the same for every loop, so axes that were each
 * compiled with their own sizes and settings can share one. All zeros is how it starts. */
#ifndef TT_GROUP_H
#define TT_GROUP_H

#include <stdbool.h>
#include <stdint.h>

/* cffi: begin */
#ifndef TT_MAX_AXES /* a board's image has room for just its own */
#define TT_MAX_AXES 6
#endif
#define TT_SHOWN 3 /* a level, a rate and an acceleration */

typedef struct {
    int32_t reading[TT_MAX_AXES];          /* the last valid one of each, Q24 */
    int16_t motion[TT_MAX_AXES][TT_SHOWN]; /* of each plan for the coming tick, Q15 */
    int16_t command[TT_MAX_AXES];          /* the last of each */
    int8_t strain[TT_MAX_AXES]; /* 1 or -1 while it is flat out to raise or lower its reading */
    bool stopped;               /* one has a fault that holds its safe command */
} tt_group;
/* cffi: end */

#endif
