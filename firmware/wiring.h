/* Between the drivers and the device. The generated drivers.h includes those that the loop uses.
 *
 * A sensor's drivers/NAME.h declares NAME_settings, NAME_state (which starts at zero) and
 *     bool NAME_read(NAME_settings, NAME_state *, const hal_readings *, int32_t *signal)
 * which runs once a tick. It sets a Q24 signal, and returns false if the reading is not valid. The
 * readings' `encoder` is by then the change since the last tick.
 *
 * An output's declares
 *     void NAME_connect(int16_t safe)
 *     void NAME_drive(int16_t command)
 * The first sets up its pins, which give the safe command from the moment that they are driven. */
#ifndef WIRING_H
#define WIRING_H

#include "drivers.h"
#include "hal.h"
#include "tt_device.h"

/* Source `index` is the sensor, if the loop has one, and then each input. Beside a PID, an
 * input that is not valid is only missing, and the reading still counts. */
TT_INLINE void deliver(tt_input *in, uint8_t index, int32_t signal, bool valid) {
    if (!tt_loop_config.policy && index-- == 0) {
        in->measurement = signal;
        in->flags = valid ? 0 : TT_INVALID;
        return;
    }
    int32_t level = tt_shift_round(signal, TT_WIDE_BITS - 15);
    bool is_angle = tt_loop_config.phases >> index & 1U;
    in->inputs[index] = is_angle ? (int16_t)(uint16_t)level : tt_sat16(level);
    if (!tt_loop_config.policy) {
        /* Half a turn would read as missing. */
        in->inputs[index] =
            valid ? in->inputs[index] + (in->inputs[index] == TT_NO_INPUT) : TT_NO_INPUT;
    } else if (!valid || (!is_angle && (level > 65536 || level < -65536))) {
        in->flags = TT_INVALID;
    }
}

#ifdef BOARD_KNOB
/* The knob sets the setpoint at boot, and whenever it turns by more than noise could explain. */
static inline void follow_knob(tt_device *device, int16_t counts) {
    static int16_t taken = -BOARD_ANALOG_FULL;
    const int16_t noise = BOARD_ANALOG_FULL / 256;
    if (counts > taken + noise || counts < taken - noise) {
        const int32_t per_count = ((int32_t)2 << TT_WIDE_BITS) / BOARD_ANALOG_FULL;
        taken = counts;
        tt_device_set_setpoint(device, (counts - BOARD_ANALOG_FULL / 2) * per_count);
    }
}
#endif

static inline void wiring_read(tt_device *device, tt_input *in) {
    hal_readings readings = {0};
    hal_read(&readings);
#ifdef BOARD_ENCODER_A
    static uint16_t encoder;
    uint16_t moved = (uint16_t)(readings.encoder - encoder);
    encoder = readings.encoder;
    readings.encoder = moved;
#endif
    in->flags = 0;
    /* Written out a source at a time, so that the constants fold and take no RAM. */
#define READ(index, driver, ...)                                                                   \
    {                                                                                              \
        static driver##_state state;                                                               \
        int32_t signal = 0;                                                                        \
        bool valid = driver##_read((driver##_settings){__VA_ARGS__}, &state, &readings, &signal);  \
        deliver(in, index, signal, valid);                                                         \
    }
    BOARD_SOURCES(READ)
#ifdef BOARD_KNOB
    follow_knob(device, (int16_t)(readings.analog[BOARD_KNOB] / BOARD_ANALOG_SAMPLES));
#endif
}

static inline void wiring_connect(int16_t safe) {
    hal_connect();
    BOARD_CONNECT(safe);
}

#define wiring_drive BOARD_DRIVE

#endif
