/* Recorded rows through a controller, with no call into Python between ticks. */
#ifndef TT_PLAY_H
#define TT_PLAY_H

#include <stddef.h>

/* cffi: begin */
typedef void (*tt_play_tick)(void *context, const double *given, double *result);

void tt_play(tt_play_tick tick, void *context, size_t ticks, const double *given,
             size_t given_width, double *result, size_t result_width);
/* cffi: end */

#endif
