/* The controller as Python drives it: engineering units in and out, one call a tick. */
#ifndef TT_HOST_H
#define TT_HOST_H

#include <stddef.h>

#include "tt_control.h"
#include "tt_units.h"

/* cffi: begin */
typedef struct {
    tt_config config;
    tt_units units;
    tt_input input; /* of the last tick */
    tt_output output;
    tt_control control;
    uint8_t watched; /* tt_state_flag */
} tt_host;

/* One tick on rows laid out by tt_given and tt_result. The simulator calls this by address. */
void tt_host_tick(void *host, const double *given, double *result);

/* One tick in assist mode. Returns the command, or NaN if the output has a watched flag, which
 * spares Python a look at them on every tick. */
double tt_host_step(tt_host *host, double setpoint, double measurement, bool track, double rate,
                    double accel, const double *inputs);

/* The same for a bare setpoint and no inputs. Each argument costs Python as much as a stage. */
double tt_host_bare_step(tt_host *host, double setpoint, double measurement);

void tt_host_decode(const tt_host *host, const tt_output *output, double *result);

/* Recorded rows through any compiled tick, with no call into Python between ticks. */
typedef void (*tt_play_tick)(void *context, const double *given, double *result);
void tt_play(tt_play_tick tick, void *context, size_t ticks, const double *given,
             size_t given_width, double *result, size_t result_width);
/* cffi: end */

#endif
