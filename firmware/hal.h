/* What main.c needs of a board. Each boards/NAME/hal.c supplies it.
 *
 * board.h is generated from the loop file and the board's board.toml. It gives the timer's
 * settings and the pins, and defines BOARD_WIRED if the board runs a loop by itself. */
#ifndef HAL_H
#define HAL_H

#include <stdbool.h>
#include <stdint.h>

#include "board.h"
#include "tt_storage.h"

/* Starts the clocks and the serial port, at 115,200 baud. Drives no pin of the loop's. */
void hal_init(void);

/* Starts the timer, the watchdog if the board is wired, and interrupts. */
void hal_start(void);

/* Tells the watchdog that the timer and the main loop are both alive. */
void hal_alive(void);

/* Microseconds since the last beat. */
uint16_t hal_since_beat(void);

/* Sleeps until the next interrupt, unless events.fresh says that one has already come. */
void hal_sleep(void);

bool hal_can_send(void);
void hal_send(uint8_t byte);

extern const tt_storage hal_storage;

#ifdef BOARD_WIRED
typedef struct {
    /* Each is the sum of BOARD_ANALOG_SAMPLES conversions. One is spare: C has no empty array. */
    uint16_t analog[BOARD_ANALOG_COUNT + 1];
    uint16_t encoder[BOARD_ENCODER_COUNT + !BOARD_ENCODER_COUNT]; /* each wraps */
} hal_readings;

/* Sets up the analog pins and the encoders. */
void hal_connect(void);

/* The readings for the tick that has come due. */
void hal_read(hal_readings *readings);

/* Plain pins, by their numbers in board.toml. An input is pulled up. */
void hal_output_pin(uint8_t pin, bool high);
void hal_input_pin(uint8_t pin);
void hal_set(uint8_t pin, bool high);
bool hal_get(uint8_t pin);

/* Waits for a microsecond or a little more. */
void hal_pause(void);
#endif

#ifdef BOARD_PWMS
/* BOARD_PWMS lists BOARD_PWM_COUNT of these. They share one timer. */
typedef struct {
    uint8_t pin, channel;
    bool directed, cooled;
    uint8_t direction_pin, cooler_pin, cooler_channel;
} hal_pwm;

typedef struct {
    uint16_t duty; /* 0 to BOARD_PWM_STEPS */
    bool reverse;  /* the direction pin is high, or the cooler has the duty and the other is off */
} hal_duty;

/* They are started in order. */
void hal_start_pwm(uint8_t index, hal_duty safe);
void hal_drive(uint8_t index, hal_duty output);

/* With only one, the compiler knows its pins. */
static inline const hal_pwm *hal_pwm_at(uint8_t index) {
    static const hal_pwm pwms[] = {BOARD_PWMS};
    return &pwms[BOARD_PWM_COUNT > 1 ? index : 0];
}
#endif

#endif
