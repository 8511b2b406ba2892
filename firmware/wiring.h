/* From converter counts to the core's signals, and from its command to a duty cycle. */
#ifndef WIRING_H
#define WIRING_H

#include "hal.h"
#include "tt_device.h"

enum source_kind { FROM_ANALOG, FROM_POSITION, FROM_SPEED, FROM_ANGLE };

/* signal = offset + (counts - centre) * (gain + fraction / 2^16), in Q28. */
typedef struct {
    uint8_t kind;   /* source_kind */
    uint8_t analog; /* which of the analog readings */
    int32_t centre;
    int32_t reach; /* counts from the centre to well out of range; for an angle, counts a turn */
    int32_t offset;
    int32_t gain;
    int16_t fraction;
} source;

/* `position` is this source's own running count. `moved` is the encoder's since the last tick. */
TT_INLINE int32_t sense(source from, const hal_readings *readings, int32_t *position,
                        int16_t moved) {
    int32_t counts = moved;
    if (from.kind == FROM_ANALOG) {
        counts = readings->analog[from.analog];
    } else if (from.kind == FROM_POSITION) {
        counts = *position = tt_add_sat(*position, moved);
    } else if (from.kind == FROM_ANGLE) {
        counts = *position = (*position + moved) % from.reach;
    }
    counts = tt_clamp(counts, from.centre - from.reach, from.centre + from.reach) - from.centre;
    if (from.reach <= 4096) {
        /* An 8-bit chip is much quicker so, and the fraction is worth under 1/50 of a count. */
        return from.offset + (int16_t)counts * from.gain;
    }
    return from.offset + counts * from.gain + tt_scale(counts, from.fraction);
}

/* Source `index` is the sensor, if the loop has one, and then each input. */
TT_INLINE void deliver(tt_input *in, uint8_t index, int32_t signal) {
    if (!tt_loop_config.policy && index-- == 0) {
        in->measurement = signal;
        return;
    }
    int32_t level = tt_shift_round(signal, TT_SIGNAL_BITS - 15);
    bool is_angle = tt_loop_config.phases >> index & 1U;
    in->inputs[index] = is_angle ? (int16_t)(uint16_t)level : tt_sat16(level);
    if (tt_loop_config.policy && !is_angle && (level > 65536 || level < -65536)) {
        in->flags = TT_INVALID;
    }
}

#ifdef BOARD_KNOB
/* The knob sets the setpoint at boot, and whenever it turns by more than noise could explain. */
static inline void follow_knob(tt_device *device, int16_t counts) {
    static int16_t taken = -BOARD_ANALOG_FULL;
    const int16_t noise = BOARD_ANALOG_FULL / 256;
    if (counts > taken + noise || counts < taken - noise) {
        const int32_t per_count = ((int32_t)2 << TT_SIGNAL_BITS) / BOARD_ANALOG_FULL;
        taken = counts;
        tt_device_set_setpoint(device, (counts - BOARD_ANALOG_FULL / 2) * per_count);
    }
}
#endif

static inline void wiring_read(tt_device *device, tt_input *in) {
    static int32_t positions[BOARD_SOURCE_COUNT];
    static uint16_t encoder;
    hal_readings readings = {0};
    hal_read(&readings);
    int16_t moved = (int16_t)(uint16_t)(readings.encoder - encoder);
    encoder = readings.encoder;
    in->flags = 0;
    /* Written out a source at a time, so that the constants fold and take no RAM. */
#define READ(index, ...)                                                                           \
    deliver(in, index, sense((source){__VA_ARGS__}, &readings, &positions[index], moved));
    BOARD_SOURCES(READ)
#ifdef BOARD_KNOB
    follow_knob(device, (int16_t)readings.analog[BOARD_KNOB]);
#endif
}

static inline hal_output wiring_output(int16_t command) {
    int32_t duty = BOARD_DUTY_OFFSET + tt_scale(BOARD_DUTY_GAIN, command);
    hal_output output = {.reverse = false};
#ifdef BOARD_DIRECTION_PIN
    output.reverse = duty < 0;
    duty = output.reverse ? -duty : duty;
#endif
    output.duty = (uint16_t)tt_clamp(duty, 0, BOARD_PWM_STEPS);
    return output;
}

#endif
