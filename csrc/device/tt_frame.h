/* Frames on a byte stream: the message and its CRC-32, byte-stuffed, then a flag byte.
 * Both directions work a byte at a time, so that no call is long.
 *
 * The line runs at 115,200 baud, 8N1, with no flow control. Zeros at the end of a message are
 * not sent, and the CRC is of what is. The receiver supplies them, and ignores any bytes beyond
 * the fields that it knows. A flag or an escape among the bytes is sent as an escape, and then
 * itself with TT_FRAME_FLIP inverted. An empty frame means nothing, so calls, answers and
 * repeats start with an extra flag. A hello with sequence number 1 is 41 8B 9E D9 D3 7E. */
#ifndef TT_FRAME_H
#define TT_FRAME_H

#include <stdbool.h>
#include <stdint.h>

#include "tt_crc.h"
#include "tt_sizes.h"

#define TT_FRAME_FLAG 0x7E
#define TT_FRAME_ESCAPE 0x7D
#define TT_FRAME_FLIP 0x20 /* an escaped byte has this bit inverted */
#define TT_CRC_SIZE 4

/* It holds every message. A group's longest is a sample, with each axis's own inputs. */
#if defined(TT_FIXED_LOOP)
#define TT_MESSAGE_SIZE (48 + 2 * (TT_MAX_INPUTS + TT_MAX_COMMANDS))
#elif defined(TT_FIXED_GROUP)
#define TT_MESSAGE_SIZE (12 + 22 * TT_DEVICE_AXES + 2 * TT_LOOP_MEASURED)
#else
#define TT_MESSAGE_SIZE 240 /* six axes with eight each */
#endif

enum tt_arrival { TT_ARRIVED_NOTHING, TT_ARRIVED_MESSAGE, TT_ARRIVED_DAMAGED };

/* All zeros is an empty receiver. */
typedef struct {
    uint32_t crc;
    uint8_t bytes[TT_MESSAGE_SIZE + TT_CRC_SIZE];
    uint8_t count;  /* bytes of the frame so far; one more than fit marks an overlong frame */
    uint8_t length; /* of the message that arrived */
    uint8_t cursor;
    bool escaped;
} tt_receiver;

/* All zeros is an idle sender. */
typedef struct {
    uint32_t crc;
    uint8_t bytes[TT_MESSAGE_SIZE];
    uint8_t length;
    uint8_t kept; /* the length without trailing zeros, which are not sent */
    uint8_t cursor;
    uint8_t stuffed; /* the second byte of an escape, or 0 */
    bool leading;    /* a flag goes first, to end any noise on the line */
    bool busy;
} tt_sender;

/* Take a byte, and return a tt_arrival. A message can be read until the next byte. */
uint8_t tt_frame_receive(tt_receiver *receiver, uint8_t byte);

/* The message's next little-endian field of 1 to 4 bytes. Past its end, every byte is zero. */
uint32_t tt_frame_get(tt_receiver *receiver, uint8_t size);

/* Start a message on an idle sender. Add all of its fields before the next tt_frame_transmit. */
void tt_frame_open(tt_sender *sender, uint8_t header, bool leading);
void tt_frame_put(tt_sender *sender, uint32_t value, uint8_t size);

/* Replace the fields so far by their CRC-32, not inverted. */
void tt_frame_digest(tt_sender *sender);

/* The next byte for the line, if there is one. */
bool tt_frame_transmit(tt_sender *sender, uint8_t *byte);

#endif
