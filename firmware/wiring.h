/* Between the drivers and the device. The generated drivers.h includes those that the loop uses.
 *
 * A sensor's drivers/NAME.h declares NAME_settings, NAME_state (which starts at zero) and
 *     bool NAME_read(NAME_settings, NAME_state *, const hal_readings *, int32_t *signal)
 * which runs once a tick. It sets a Q24 signal, and returns false if the reading is not valid. The
 * readings' encoders are by then the changes since the last tick.
 *
 * An output's declares NAME_settings and
 *     void NAME_connect(NAME_settings, int16_t safe)
 *     void NAME_drive(NAME_settings, int16_t command)
 * The first sets up its pins, which give the safe command from the moment that they are driven. */
#ifndef WIRING_H
#define WIRING_H

#include "drivers.h"
#include "hal.h"
#include "tt_device.h"

/* Source `index` is an axis's sensor, if it has one, and then each input. Beside a PID, an input
 * that is not valid is only missing, and the reading still counts. */
TT_INLINE void deliver(tt_input *in, uint8_t index, bool is_angle, int32_t signal, bool valid) {
    if (!BOARD_POLICY && index-- == 0) {
        in->measurement = signal;
        in->flags = valid ? 0 : TT_INVALID;
        return;
    }
    int32_t level = tt_shift_round(signal, TT_WIDE_BITS - 15);
    in->inputs[index] = is_angle ? (int16_t)(uint16_t)level : tt_sat16(level);
    if (!BOARD_POLICY) {
        /* Half a turn would read as missing. */
        in->inputs[index] =
            valid ? in->inputs[index] + (in->inputs[index] == TT_NO_INPUT) : TT_NO_INPUT;
    } else if (!valid || (!is_angle && (level > 65536 || level < -65536))) {
        in->flags = TT_INVALID;
    }
}

/* A knob sets the setpoint at boot, and whenever it turns by more than noise could explain. */
TT_INLINE void follow_knob(tt_device *device, uint8_t axis, int16_t *taken, int16_t counts) {
    const int16_t noise = BOARD_ANALOG_FULL / 256;
    if (counts > *taken + noise || counts < *taken - noise) {
        const int32_t per_count = ((int32_t)2 << TT_WIDE_BITS) / BOARD_ANALOG_FULL;
        *taken = counts;
        tt_device_set_setpoint(device, axis, (counts - BOARD_ANALOG_FULL / 2) * per_count);
    }
}

/* What follows is written out a driver at a time, so that the constants fold and take no RAM. */

#ifdef TT_FIXED_GROUP /* on the stack, but gone before the step, they take no RAM of their own */
static TT_NOINLINE void wiring_read(tt_device *device) {
    tt_input reading[TT_DEVICE_AXES];
#else
static inline void wiring_read(tt_device *device) {
    static tt_input reading[1];
#endif
    hal_readings readings = {0};
    hal_read(&readings);
    for (int i = 0; i < BOARD_ENCODER_COUNT; i++) {
        static uint16_t encoders[BOARD_ENCODER_COUNT + !BOARD_ENCODER_COUNT];
        const uint16_t moved = (uint16_t)(readings.encoder[i] - encoders[i]);
        encoders[i] = readings.encoder[i];
        readings.encoder[i] = moved;
    }
    reading->flags = 0;
#define READ(axis, index, is_angle, driver, ...)                                                   \
    {                                                                                              \
        static driver##_state state;                                                               \
        int32_t signal = 0;                                                                        \
        bool valid = driver##_read((driver##_settings){__VA_ARGS__}, &state, &readings, &signal);  \
        deliver(&reading[axis], index, is_angle, signal, valid);                                   \
    }
    BOARD_SOURCES(READ)
#define TURN(axis, slot)                                                                           \
    {                                                                                              \
        static int16_t taken = -BOARD_ANALOG_FULL;                                                 \
        follow_knob(device, axis, &taken,                                                          \
                    (int16_t)(readings.analog[slot] / BOARD_ANALOG_SAMPLES));                      \
    }
    BOARD_KNOBS(TURN)
    tt_device_sense(device, reading);
}

static int16_t driven[TT_DEVICE_AXES];

static inline void wiring_connect(void) {
    hal_connect();
#define CONNECT(axis, safe, driver, ...)                                                           \
    driven[axis] = safe;                                                                           \
    driver##_connect((driver##_settings){__VA_ARGS__}, safe);
    BOARD_OUTPUTS(CONNECT)
}

static void wiring_drive(const tt_device *device) {
#define DRIVE(axis, safe, driver, ...)                                                             \
    {                                                                                              \
        const int16_t command = tt_device_command(device, axis);                                   \
        if (command != driven[axis]) {                                                             \
            driven[axis] = command;                                                                \
            driver##_drive((driver##_settings){__VA_ARGS__}, command);                             \
        }                                                                                          \
    }
    BOARD_OUTPUTS(DRIVE)
}

#endif
