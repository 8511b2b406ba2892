/* A duty cycle. Its sign may go to a direction pin, or choose between a heater and a cooler. */
#ifndef DRIVERS_PWM_H
#define DRIVERS_PWM_H

#include "hal.h"
#include "tt_device.h"

/* duty = offset + gain * command / 2^16. */
typedef struct {
    int32_t duty_offset, duty_gain, cooler_offset, cooler_gain;
    int32_t resting; /* the duty at the safe command */
    uint8_t slot;    /* which of BOARD_PWMS */
    bool enabled;    /* it has a pin for that */
    uint8_t enable_pin;
} pwm_settings;

TT_INLINE hal_duty pwm_duty(pwm_settings settings, int16_t command) {
    const hal_pwm *pins = hal_pwm_at(settings.slot);
    int32_t duty = settings.duty_offset + tt_mul_q16_round(settings.duty_gain, command);
    hal_duty output = {.reverse = (pins->directed || pins->cooled) && duty < 0};
    if (output.reverse && pins->directed) {
        duty = -duty;
    } else if (output.reverse) {
        duty = settings.cooler_offset + tt_mul_q16_round(settings.cooler_gain, command);
    }
    output.duty = (uint16_t)tt_clamp(duty, 0, BOARD_PWM_STEPS);
    return output;
}

TT_INLINE void pwm_drive(pwm_settings settings, int16_t command) {
    hal_drive(settings.slot, pwm_duty(settings, command));
}

TT_INLINE void pwm_connect(pwm_settings settings, int16_t safe) {
    const bool reverse = settings.resting < 0;
    const hal_duty duty = {(uint16_t)(reverse ? -settings.resting : settings.resting), reverse};
    hal_start_pwm(settings.slot, duty);
    if (settings.enabled) {
        hal_output_pin(settings.enable_pin, true);
    }
}

#endif
