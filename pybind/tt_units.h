/* The one conversion between engineering units and the core's integers. It needs floating point, so
 * it stays out of the core and of our firmware; the host and exported sketches use it. */
#ifndef TT_UNITS_H
#define TT_UNITS_H

#include <math.h>

#include "tt_config.h"
#include "tt_signals.h"

/* cffi: begin */
enum tt_given {
    TT_GIVEN_SETPOINT,
    TT_GIVEN_MEASUREMENT,
    TT_GIVEN_TRACK,
    TT_GIVEN_RATE,
    TT_GIVEN_ACCEL,
    TT_GIVEN_INPUTS
};

enum tt_result {
    TT_RESULT_REFERENCE,
    TT_RESULT_SHARE,
    TT_RESULT_AUTHORITY,
    TT_RESULT_FAULT,
    TT_RESULT_MODELLED,
    TT_RESULT_STATUS,
    TT_RESULT_COMMANDS
};

typedef struct {
    double centre, half; /* value = centre + half * scaled */
} tt_span;

typedef struct {
    tt_span sensor;
    double rate, accel; /* what 1 stands for */
    tt_span inputs[TT_MAX_INPUTS];
    tt_span commands[TT_MAX_COMMANDS];
    double safe[TT_MAX_COMMANDS], low[TT_MAX_COMMANDS], high[TT_MAX_COMMANDS];
} tt_units;
/* cffi: end */

#define TT_UNITS_LEVEL 16777216.0 /* Q24 */
#define TT_UNITS_Q15 32768.0

static inline double tt_units_scaled(tt_span span, double value) {
    return (value - span.centre) / span.half;
}

/* The nearest integer within +-limit, with halves away from zero. A NaN gives -limit. */
static inline int32_t tt_units_round(double value, double limit) {
    value = value > -limit ? value : -limit;
    value = value < limit ? value : limit;
    return (int32_t)(value + copysign(0.5, value));
}

static inline int16_t tt_units_q15(double value) {
    return (int16_t)tt_units_round(value * TT_UNITS_Q15, 32767);
}

static inline int16_t tt_units_angle(double value) {
    int32_t turn = tt_units_round(fmod(value, 2) * TT_UNITS_Q15, 65536);
    return (int16_t)(((turn + 98304) & 65535) - 32768);
}

/* `given` is laid out by tt_given. What is not a number is flagged, never converted. */
static inline void tt_units_encode(const tt_units *units, const tt_config *config,
                                   const double *given, tt_input *in) {
    bool valid = true, asked = true;
    bool track = !config->policy && given[TT_GIVEN_TRACK] != 0;
    in->setpoint = in->measurement = 0;
    in->rate = in->accel = 0;
    if (!config->policy) {
        double setpoint = tt_units_scaled(units->sensor, given[TT_GIVEN_SETPOINT]);
        double measurement = tt_units_scaled(units->sensor, given[TT_GIVEN_MEASUREMENT]);
        valid = isfinite(measurement);
        asked = isfinite(setpoint);
        if (config->sense.wraps) {
            setpoint = fmod(setpoint, 2);
            measurement = fmod(measurement, 2);
        }
        in->setpoint = tt_units_round(setpoint * TT_UNITS_LEVEL, TT_Q24_MAX);
        in->measurement = tt_units_round(measurement * TT_UNITS_LEVEL, TT_Q24_MAX);
    }
    if (track) {
        asked = asked && isfinite(given[TT_GIVEN_RATE]) && isfinite(given[TT_GIVEN_ACCEL]);
        in->rate = tt_units_q15(given[TT_GIVEN_RATE] / units->rate);
        in->accel = tt_units_q15(given[TT_GIVEN_ACCEL] / units->accel);
    }
    for (uint8_t i = 0; i < config->inputs; i++) {
        double value = tt_units_scaled(units->inputs[i], given[TT_GIVEN_INPUTS + i]);
        bool angle = config->phases >> i & 1U;
        in->inputs[i] = (int16_t)(angle ? tt_units_angle(value) : tt_units_q15(value));
        if (config->policy) {
            valid = valid && isfinite(value) && (angle || fabs(value) <= 2);
        } else { /* half a turn would read as missing */
            in->inputs[i] =
                (int16_t)(isfinite(value) ? in->inputs[i] + (in->inputs[i] == TT_NO_INPUT)
                                          : TT_NO_INPUT);
        }
    }
    const int lack = !valid ? TT_INVALID : asked ? 0 : TT_INVALID | TT_NO_SETPOINT;
    in->flags = (uint8_t)(TT_WIDE | lack | (track ? TT_TRAJECTORY : 0));
}

/* A command for tt_control_take_over. What is not a number counts as the safe one. */
static inline int16_t tt_units_manual(const tt_units *units, double command) {
    return tt_units_q15(
        tt_units_scaled(units->commands[0], isfinite(command) ? command : units->safe[0]));
}

/* The safe command and the limits come back exactly as the loop file gives them. */
static inline double tt_units_command(const tt_units *units, const tt_config *config, uint8_t k,
                                      int16_t command) {
    double value = units->commands[k].centre + units->commands[k].half * command / TT_UNITS_Q15;
    value = value > units->low[k] ? value : units->low[k];
    value = value < units->high[k] ? value : units->high[k];
    return command == config->safe[k] ? units->safe[k] : value;
}

/* `result` is laid out by tt_result. */
static inline void tt_units_decode(const tt_units *units, const tt_config *config,
                                   const tt_output *out, double *result) {
    result[TT_RESULT_REFERENCE] =
        units->sensor.centre + units->sensor.half * out->reference / TT_UNITS_LEVEL;
    result[TT_RESULT_SHARE] = units->commands[0].half * out->share / TT_UNITS_Q15;
    result[TT_RESULT_AUTHORITY] = out->authority / TT_UNITS_Q15;
    result[TT_RESULT_FAULT] = out->fault;
    result[TT_RESULT_MODELLED] = units->commands[0].half * out->modelled / TT_UNITS_Q15;
    result[TT_RESULT_STATUS] = out->status;
    for (uint8_t k = 0; k < config->commands; k++) {
        result[TT_RESULT_COMMANDS + k] = tt_units_command(units, config, k, out->command[k]);
    }
}

#endif
