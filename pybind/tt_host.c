#include "tt_host.h"

static void run(tt_host *host, const double *given) {
    tt_units_encode(&host->units, &host->config, given, &host->input);
    tt_control_step(&host->control, &host->input, &host->output);
}

void tt_host_tick(void *host, const double *given, double *result) {
    tt_host *self = host;
    run(self, given);
    tt_host_decode(self, &self->output, result);
}

double tt_host_step(tt_host *host, double setpoint, double measurement, bool track, double rate,
                    double accel, const double *inputs) {
    double given[TT_GIVEN_INPUTS + TT_MAX_INPUTS]; /* to clear the rest would take a while */
    given[TT_GIVEN_SETPOINT] = setpoint;
    given[TT_GIVEN_MEASUREMENT] = measurement;
    given[TT_GIVEN_TRACK] = track;
    given[TT_GIVEN_RATE] = rate;
    given[TT_GIVEN_ACCEL] = accel;
    for (uint8_t i = 0; i < host->config.inputs; i++) {
        given[TT_GIVEN_INPUTS + i] = inputs[i];
    }
    run(host, given);
    if (host->output.status & host->watched) {
        return NAN;
    }
    return tt_units_command(&host->units, &host->config, 0, host->output.command[0]);
}

double tt_host_bare_step(tt_host *host, double setpoint, double measurement) {
    static const double none[TT_MAX_INPUTS];
    return tt_host_step(host, setpoint, measurement, false, 0, 0, none);
}

void tt_host_decode(const tt_host *host, const tt_output *output, double *result) {
    tt_units_decode(&host->units, &host->config, output, result);
}

void tt_play(tt_play_tick tick, void *context, size_t ticks, const double *given,
             size_t given_width, double *result, size_t result_width) {
    for (size_t k = 0; k < ticks; k++) {
        tick(context, given + k * given_width, result + k * result_width);
    }
}
