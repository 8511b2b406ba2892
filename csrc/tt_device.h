/* A whole trimtab device, free of I/O: bytes and ticks go in, bytes and a command come out.
 *
 *     tt_device_init(&device, &setup);
 *     for (;;) {
 *         if (the timer is due) {
 *             tt_device_tick(&device, &reading, micros());
 *         } else if (a byte came) {
 *             tt_device_receive(&device, byte);
 *         } else if (the UART has room && tt_device_transmit(&device, &byte)) {
 *             send(byte);
 *         }
 *         tt_device_poll(&device, micros());
 *         drive(tt_device_driving(&device), tt_device_command(&device, 0));
 *     }
 *
 * Call all of these from one context, never from an interrupt. None waits for anything. While the
 * pins are driven, every call but the tick is short, so neither the link nor a save holds one up.
 * `now` is a free-running count of microseconds, which may start anywhere and wraps at 2^32. */
#ifndef TT_DEVICE_H
#define TT_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

#include "tt_control.h"
#include "tt_storage.h"

typedef struct {
    const tt_config *config;
    const tt_storage *storage; /* NULL if the board cannot remember */
    const char *board;         /* its name; the host sees the first 12 characters */
    uint32_t image_id;         /* identifies the build, so that a flash can be confirmed */
    uint32_t period_us;        /* of the timer that calls tt_device_tick; 0 if there is none */
    int32_t setpoint;          /* Q28; holds until a host or a saved state gives another */
    bool wired;                /* a sensor and an actuator are attached, so it can be armed */
    bool arm_at_boot;
} tt_device_setup;

typedef struct {
    tt_control control;
    const tt_device_setup *setup;
} tt_device;

/* Start disarmed unless `arm_at_boot`, from the newest state saved for this loop. `setup` and what
 * it points to must outlive the device. */
void tt_device_init(tt_device *device, const tt_device_setup *setup);

/* Take one received byte. Call tt_device_poll before passing the next. */
void tt_device_receive(tt_device *device, uint8_t byte);

/* The next byte to send, if there is one. Call it only when the UART has room. */
bool tt_device_transmit(tt_device *device, uint8_t *byte);

/* Answer a finished request (a lock-step tick runs here), notice a silent host, and move a save on
 * by one step. Returns false if nothing is left to do until the next byte or tick. */
bool tt_device_poll(tt_device *device, uint32_t now);

/* The timer's tick: call it every period, armed or not. Of `reading`, only the measurement, the
 * inputs and TT_INVALID are used. It is NULL on a board that is not wired. */
void tt_device_tick(tt_device *device, const tt_input *reading, uint32_t now);

/* Count timer ticks that were lost because an earlier one ran late. */
void tt_device_overrun(tt_device *device, uint8_t lost);

/* Whether the loop is armed. If not, the pins must rest in their safe state. */
bool tt_device_driving(const tt_device *device);

/* The command for the pins, in Q15: the safe one unless the loop is armed. */
int16_t tt_device_command(const tt_device *device, uint8_t index);

/* For a program that needs no host. Arming and saving return false if they cannot start now. */
bool tt_device_arm(tt_device *device);
void tt_device_disarm(tt_device *device);
void tt_device_set_setpoint(tt_device *device, int32_t setpoint);
bool tt_device_save(tt_device *device);

#endif
