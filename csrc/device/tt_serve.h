/* Moving bytes between a device and its serial port, for a main loop that also has ticks to run.
 *
 * Both give way once `due` says that a tick is waiting, but move at least one byte first, so that a
 * board that cannot keep up still answers. Each returns false if it has nothing more to do. */
#ifndef TT_SERVE_H
#define TT_SERVE_H

#include "tt_device.h"

/* A byte that the port has no room for waits here, and the loop goes on. */
typedef struct {
    uint8_t byte;
    bool waiting;
} tt_outbox;

/* `take` gives the next byte, or -1. Call tt_device_poll next, since a request may have ended. */
TT_INLINE bool tt_serve_receive(tt_device *device, int (*take)(void *), bool (*due)(void *),
                                void *context) {
    int byte;
    do {
        byte = take(context);
        if (byte < 0) {
            return false;
        }
        tt_device_receive(device, (uint8_t)byte);
    } while (byte != TT_FRAME_FLAG && !due(context));
    return true;
}

/* `give` returns false if the port has no room. */
TT_INLINE bool tt_serve_send(tt_device *device, tt_outbox *outbox, bool (*give)(void *, uint8_t),
                             bool (*due)(void *), void *context) {
    do {
        if (!outbox->waiting && !tt_device_transmit(device, &outbox->byte)) {
            return false;
        }
        outbox->waiting = !give(context, outbox->byte);
    } while (!outbox->waiting && !due(context));
    return true;
}

#endif
