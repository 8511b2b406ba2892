#include "tt_play.h"

void tt_play(tt_play_tick tick, void *context, size_t ticks, const double *given,
             size_t given_width, double *result, size_t result_width) {
    for (size_t k = 0; k < ticks; k++) {
        tick(context, given + k * given_width, result + k * result_width);
    }
}
