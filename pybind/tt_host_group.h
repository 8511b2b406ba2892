/* A group of controllers as Python drives it. */
#ifndef TT_HOST_GROUP_H
#define TT_HOST_GROUP_H

#include "tt_axis.h"
#include "tt_host.h"

/* cffi: begin */
typedef struct {
    tt_host *hosts[TT_MAX_AXES];
    tt_axis_config configs[TT_MAX_AXES];
    tt_axis axes[TT_MAX_AXES];
    tt_group shared;
    size_t given_width, result_width; /* of each axis's part of a row */
    uint8_t count;
} tt_host_group;

/* One tick, on rows that have a part for each axis. The simulator calls this by address. */
void tt_host_group_tick(void *group, const double *given, double *result);
/* cffi: end */

#endif
