/* A duty cycle. Its sign may go to a direction pin, or choose between a heater and a cooler. */
#ifndef DRIVERS_PWM_H
#define DRIVERS_PWM_H

#include "hal.h"
#include "tt_device.h"

static inline hal_duty pwm_duty(int16_t command) {
    int32_t duty = BOARD_DUTY_OFFSET + tt_mul_q16_round(BOARD_DUTY_GAIN, command);
    hal_duty output = {.reverse = false};
#if defined(BOARD_DIRECTION_PIN)
    output.reverse = duty < 0;
    duty = output.reverse ? -duty : duty;
#elif defined(BOARD_COOLER_PIN)
    output.reverse = duty < 0;
    duty =
        output.reverse ? BOARD_COOLER_OFFSET + tt_mul_q16_round(BOARD_COOLER_GAIN, command) : duty;
#endif
    output.duty = (uint16_t)tt_clamp(duty, 0, BOARD_PWM_STEPS);
    return output;
}

static inline void pwm_drive(int16_t command) {
    hal_drive(pwm_duty(command));
}

static inline void pwm_connect(int16_t safe) {
    hal_start_pwm(pwm_duty(safe));
#ifdef BOARD_ENABLE_PIN
    hal_output_pin(BOARD_ENABLE_PIN, true);
#endif
}

#endif
