/* The main loop of every board. Interrupts only count things; all the work is done here. */
#include <stddef.h>

#include "events.h"
#include "hal.h"
#include "tt_serve.h"

#ifdef BOARD_WIRED
#include "wiring.h"
#endif

#ifdef TT_FIXED_GROUP
#include "tt_loops.h"
#endif

volatile event_counts events;

static tt_device device;
static tt_outbox outbox;

const tt_device_setup tt_board_setup = {
#ifdef TT_FIXED_GROUP
    .group_id = TT_LOOP_GROUP_ID,
    .count = TT_DEVICE_AXES,
#endif
    .storage = &hal_storage,
    .board = BOARD_NAME,
    .image_id = BOARD_IMAGE_ID,
    .period_us = BOARD_BEATS * BOARD_BEAT_MICROS,
#ifdef BOARD_WIRED
    .wired = true,
    .setpoint = BOARD_SETPOINT,
    .arm_at_boot = BOARD_ARM_AT_BOOT,
#endif
};

/* Microseconds, as of the last beat or tick. It wraps three seconds after boot, and not first
 * after 71 minutes, so that any test of some length sees it wrap. */
#define CLOCK_AT_BOOT ((uint32_t)-3000000L)
static uint32_t now = CLOCK_AT_BOOT, beat_time = CLOCK_AT_BOOT;
static uint8_t beats;

static void count_beats(void) {
    if (beats != events.beats) {
        do {
            beat_time += BOARD_BEAT_MICROS;
        } while (++beats != events.beats);
        now = beat_time;
        hal_alive();
    }
}

static void read_clock(void) {
    uint16_t since;
    do {
        count_beats();
        since = hal_since_beat();
    } while (beats != events.beats);
    if ((int32_t)(beat_time + since - now) > 0 && since < BOARD_BEAT_MICROS) {
        now = beat_time + since;
    }
}

static void drive(void) {
#ifdef BOARD_WIRED
    wiring_drive(&device);
#endif
}

/* A function of its own, with this name, so that the build can time it. */
__attribute__((noinline, used)) void timer_tick(void) {
    if (!tt_device_driving(&device)) {
        read_clock(); /* only a real-time test reports when a tick ran */
    }
#ifdef BOARD_WIRED
    wiring_read(&device);
#endif
    tt_device_tick(&device, now);
    drive();
}

static uint8_t ticks;

static bool tick_is_due(void *unused) {
    return ticks != events.ticks;
}

static void tick(void) {
    uint8_t due = (uint8_t)(events.ticks - ticks);
    ticks = (uint8_t)(ticks + due);
    if (due > 1) {
        tt_device_overrun(&device, (uint8_t)(due - 1));
    }
    timer_tick();
}

static int take_byte(void *unused) {
    uint8_t taken = events.taken;
    if (taken == events.received) {
        return -1;
    }
    uint8_t byte = events.ring[taken % EVENTS_RING];
    events.taken = (uint8_t)(taken + 1);
    if (byte == TT_FRAME_FLAG) {
        read_clock(); /* so that the request's arrival is timed finely */
    }
    return byte;
}

static bool give_byte(void *unused, uint8_t byte) {
    const bool room = hal_can_send();
    if (room) {
        hal_send(byte);
    }
    return room;
}

int main(void) {
    hal_init();
#ifdef BOARD_WIRED
    wiring_connect();
#endif
    tt_device_init(&device, &tt_board_setup);
    hal_start();
    for (;;) {
        events.fresh = false;
        count_beats();
        if (tick_is_due(NULL)) {
            tick();
        }
        bool busy = tt_serve_receive(&device, take_byte, tick_is_due, NULL);
        busy |= tt_device_poll(&device, now) && !hal_storage.busy(NULL);
        drive();
        busy |= tt_serve_send(&device, &outbox, give_byte, tick_is_due, NULL);
        if (!busy) {
            hal_sleep();
        }
    }
}
