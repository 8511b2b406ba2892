/* What a board's interrupts tell the main loop. Each count has one writer and is one byte wide, so
 * no access needs interrupts off, and each may wrap. */
#ifndef EVENTS_H
#define EVENTS_H

#include <stdbool.h>
#include <stdint.h>

#include "board.h"

#define EVENTS_RING BOARD_RING /* a power of two */

typedef struct {
    uint8_t ring[EVENTS_RING];
    uint8_t received; /* bytes put in the ring */
    uint8_t taken;    /* bytes that the main loop has taken out */
    uint8_t beats;    /* timer interrupts; BOARD_BEATS of them make a period */
    uint8_t ticks;    /* periods */
    bool fresh;       /* something has happened since the main loop last looked */
} event_counts;

extern volatile event_counts events;

/* A full ring drops the byte. The frame's checksum then fails, and the host sends it again. */
static inline void events_byte(uint8_t byte) {
    uint8_t received = events.received;
    if ((uint8_t)(received - events.taken) < EVENTS_RING) {
        events.ring[received % EVENTS_RING] = byte;
        events.received = (uint8_t)(received + 1);
    }
    events.fresh = true;
}

/* True if this beat ends a period. The board then calls events_tick, once it has its readings. */
static inline bool events_beat(void) {
#if BOARD_BEATS <= UINT16_MAX
    static uint16_t since_tick;
#else
    static uint32_t since_tick;
#endif
    events.beats++;
    events.fresh = true;
    if (BOARD_BEATS > 1 && ++since_tick < BOARD_BEATS) {
        return false;
    }
    if (BOARD_BEATS > 1) {
        since_tick = 0;
    }
    return true;
}

static inline void events_tick(void) {
    events.ticks++;
    events.fresh = true;
}

#endif
