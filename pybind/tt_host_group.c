#include "tt_host_group.h"

void tt_host_group_tick(void *group, const double *given, double *result) {
    tt_host_group *self = group;
    for (uint8_t i = 0; i < self->count; i++) {
        tt_host *host = self->hosts[i];
        tt_axis *axis = &self->axes[i];
        double own[TT_GIVEN_INPUTS + TT_MAX_INPUTS] = {0};
        for (size_t column = 0; column < self->given_width; column++) {
            own[column] = given[i * self->given_width + column];
        }
        if (self->configs[i].outer >= 0) { /* whatever was given for these is not used */
            own[TT_GIVEN_SETPOINT] = own[TT_GIVEN_TRACK] = 0;
        }
        tt_units_encode(&host->units, &host->config, own, &axis->input);
        tt_axis_step(axis, &self->configs[i], &host->control, &self->shared);
    }
    for (uint8_t i = 0; i < self->count; i++) {
        tt_host *host = self->hosts[i];
        tt_axis_finish(&self->axes[i], &self->configs[i], &host->control, &self->shared);
        host->output = self->axes[i].output;
        tt_host_decode(host, &host->output, result + i * self->result_width);
    }
}
