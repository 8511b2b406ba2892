/* A whole trimtab device, free of I/O: bytes and ticks go in, bytes and a command come out.
 *
 *     tt_device_init(&device, &setup);
 *     for (;;) {
 *         if (the timer is due) {
 *             tt_device_sense(&device, &reading);
 *             tt_device_tick(&device, micros());
 *         } else if (a byte came) {
 *             tt_device_receive(&device, byte);
 *         } else if (the UART has room && tt_device_transmit(&device, &byte)) {
 *             send(byte);
 *         }
 *         tt_device_poll(&device, micros());
 *         drive(tt_device_driving(&device), tt_device_command(&device, 0));
 *     }
 *
 * It holds one loop, or the axes of a group. They are armed, stopped, tested and saved together.
 *
 * Call all of these from one context, never from an interrupt. None waits for anything. While the
 * pins are driven, every call but the tick is short, so neither the link nor a save holds one up.
 * `now` is a free-running count of microseconds, which may start anywhere and wraps at 2^32. */
#ifndef TT_DEVICE_H
#define TT_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

#include "tt_control.h"
#include "tt_frame.h"
#include "tt_store.h"

#ifdef TT_FIXED_LOOP
#define TT_DEVICE_AXES 1
#else
#include "tt_axis.h"
#endif
#ifndef TT_DEVICE_AXES
#define TT_DEVICE_AXES TT_MAX_AXES
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* cffi: begin */
#ifndef TT_FIXED_LOOP
typedef struct {
    const tt_config *config;
    const char *name; /* the host sees the first 12 characters */
    tt_axis_config place;
    int32_t setpoint; /* in place of the device's */
} tt_axis_setup;
#endif

typedef struct {
#ifndef TT_FIXED_LOOP
    const tt_axis_setup *axes;
    uint32_t group_id; /* checksum of their places */
    uint8_t count;
#endif
    const tt_storage *storage; /* NULL if the board cannot remember */
    const char *board;         /* its name; the host sees the first 12 characters */
    uint32_t image_id;         /* identifies the build, so that a flash can be confirmed */
    uint32_t period_us;        /* of the timer that calls tt_device_tick; 0 if there is none */
    int32_t setpoint;          /* Q24; holds until a host or a saved state gives another */
    bool wired;                /* a sensor and an actuator are attached, so it can be armed */
    bool arm_at_boot;
} tt_device_setup;
/* cffi: end */

#ifdef TT_FIXED_BOARD
extern const tt_device_setup tt_board_setup;
#define tt_device_setup_of(device) ((void)(device), &tt_board_setup)
#else
#define tt_device_setup_of(device) ((device)->setup)
#endif

/* The device's end of the link. Only the sender holds a message; a reply is put together when the
 * sender is free, and again if the host asks again. */
typedef struct {
    tt_receiver receiver;
    tt_sender sender;
    uint32_t heard_at;   /* when the last good frame came */
    uint32_t arrived_at; /* when the request for a real-time tick came */
    uint32_t ran_at;     /* when that tick ran, */
    uint32_t ran_on;     /* and on which tick of the timer */
    uint32_t timeout;    /* the silence after which the host counts as gone */
    uint16_t every;      /* ticks from one sample to the next; 0 for none */
    uint16_t countdown;
    uint16_t cursor; /* the weight being read or written */
    uint8_t arrival; /* tt_arrival, not yet acted on */
    uint8_t sequence;
    uint8_t reply; /* the tt_kind that answers the last request; 0 until the timer runs its tick */
    uint8_t call, status;
    bool greeted;
    bool repeated;
    bool reply_due, sample_due, damage_due;
} tt_link;

typedef struct {
#ifdef TT_FIXED_LOOP
    struct {
        tt_input input;
        tt_output output;
    } last;
#else
    tt_axis last; /* the signals of the last tick */
#endif
    int32_t setpoint;
    int32_t low, high; /* a reading outside these releases the pins; equal for no bounds */
    int16_t manual;    /* the host's command */
#ifndef TT_FIXED_LOOP
    int16_t safe; /* as in its settings */
#endif
    tt_control control;
} tt_device_axis;

typedef struct {
    tt_link link;
    tt_store store;
#ifndef TT_FIXED_BOARD
    const tt_device_setup *setup;
#endif
#ifndef TT_FIXED_LOOP
    tt_device_axis *axis; /* the one in hand, */
    uint8_t chosen;       /* and its index */
    uint8_t loading;      /* the one whose weights are arriving */
    tt_group group;
#endif
    uint32_t now;
    uint32_t ticks; /* of the timer since boot, lost ones included */
    uint32_t overruns;
    uint32_t second_at;     /* when `unsaved_for` last counted */
    uint32_t unsaved_for;   /* seconds */
    uint32_t autosave_wait; /* seconds */
    uint8_t state;          /* tt_activity */
    uint8_t resume;         /* the state that follows an upload */
    uint8_t stop;           /* tt_stop */
    bool leased;            /* the pins are driven only while the host is heard */
    bool held;              /* the host is reading the weights */
    bool unsaved;
    tt_device_axis axes[TT_DEVICE_AXES];
} tt_device;

/* Start disarmed unless `arm_at_boot`, from the newest state saved for this loop. `setup` and what
 * it points to must outlive the device. */
void tt_device_init(tt_device *device, const tt_device_setup *setup);

/* Take one received byte. After a TT_FRAME_FLAG, call tt_device_poll before passing the next. */
void tt_device_receive(tt_device *device, uint8_t byte);

/* The next byte to send, if there is one. Call it only when the UART has room. */
bool tt_device_transmit(tt_device *device, uint8_t *byte);

/* Answer a finished request (a lock-step tick runs here), notice a silent host, and move a save on
 * by one step. Returns false if nothing is left to do until the next byte or tick. */
bool tt_device_poll(tt_device *device, uint32_t now);

/* Give a wired board's readings for the coming tick, one for each axis. Only the measurement, which
 * is Q24, the axis's own inputs and TT_INVALID are used. */
void tt_device_sense(tt_device *device, const tt_input *readings);

/* The timer's tick: call it every period, armed or not. */
void tt_device_tick(tt_device *device, uint32_t now);

/* Count timer ticks that were lost because an earlier one ran late. */
void tt_device_overrun(tt_device *device, uint32_t lost);

/* Whether the loop is armed. If not, the pins must rest in their safe state. */
bool tt_device_driving(const tt_device *device);

/* The command for the pins, in Q15: the safe one unless the loop is armed. `index` is that of a
 * group's axis, or of a policy's command. */
int16_t tt_device_command(const tt_device *device, uint8_t index);

/* For a program that needs no host. Arming returns false if it cannot start now. The setpoint is
 * Q24, and the controller decides how far beyond the sensor's range to follow it. */
bool tt_device_arm(tt_device *device);
void tt_device_set_setpoint(tt_device *device, uint8_t index, int32_t setpoint);

/* For a loop with a profile, a tt_profile_action. Starting also arms, and the end of the profile or
 * an abort disarms. False if it cannot be done now. With `arm_at_boot`, it starts at boot. */
bool tt_device_profile(tt_device *device, uint8_t action);

#ifdef __cplusplus
}
#endif

#endif
