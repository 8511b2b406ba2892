/* Records of a fixed number of words in EEPROM or flash. The newest whole record is the state.
 *
 * Saves fill one bank slot by slot and then move to the other. Nothing ever writes or erases the
 * newest record, so a power cut leaves the old state or the new one.
 *
 * A bank holds as many records as fit, end to end. A record is 32-bit words:
 *
 *     0         "TTS2"
 *     1         key: the CRC-32 of the image's first words and of the text that describes them
 *     2         sequence number, from 1
 *     3         settings id: a checksum of the image's tuning, plus its own setpoint, plus 1 if it
 *               arms at boot
 *     4         setpoint, Q24
 *     5 to 18   tt_tuning, padded with zeros
 *     19 on     the net's weights and the model
 *     last      the CRC-32 of all the words before
 *
 * Its content starts at word 3. A group has each axis's content in turn, and gathers their keys
 * as k = 31 k + key. A record of format 1, "TTS1", has a Q28 setpoint and no model. An image
 * with no record of its own takes one up, if its loop has no [model] and the same sizes, ranges,
 * period, move time and first weights.
 *
 * A save moves on by one byte or word between ticks, and learning pauses until it ends. Where an
 * erase would stall the processor, it is done in advance and only while disarmed, and an armed
 * board saves ever more rarely so that the free slots last. */
#ifndef TT_STORE_H
#define TT_STORE_H

#include <stdbool.h>
#include <stdint.h>

#include "tt_messages.h"
#include "tt_storage.h"

#ifdef __AVR__
typedef uint16_t tt_address;
#else
typedef uint32_t tt_address;
#endif

typedef struct {
    const tt_storage *storage; /* unless the board is fixed; NULL if none can hold a record */
    uint32_t key;              /* records under any other key are refused */
    uint32_t sequence;         /* of the newest record; it counts the saves */
    tt_address newest;         /* its address */
    tt_address address;        /* of the byte being written */
    uint32_t word;             /* the word that holds that byte */
    uint32_t crc;
    uint16_t words;   /* of a record's content */
    uint16_t index;   /* of the word being written, from the start of the record */
    uint16_t free;    /* slots left in the home bank */
    uint8_t home;     /* the bank of the newest record */
    uint8_t phase;    /* of the work in hand */
    uint8_t memory;   /* tt_memory */
    bool found;       /* there is a newest record */
    bool older;       /* and it is of an earlier format */
    bool spare_ready; /* the other bank can be written without an erase */
    bool wiping;      /* once this save is whole, clear all else */
} tt_store;

/* Find the newest record. This reads all of the storage, so do it before the loop runs. */
void tt_store_mount(tt_store *store, const tt_storage *storage, uint32_t key, uint16_t words);

/* If mounting found none, look for a record of an earlier format, with this key and length. It is
 * then the newest until the next save, which goes to the other bank. */
void tt_store_fall_back(tt_store *store, uint32_t key, uint16_t words);

/* A word of the newest record's content. Only if `found`, and while not busy. */
uint32_t tt_store_read(const tt_store *store, uint16_t index);

bool tt_store_busy(const tt_store *store);
bool tt_store_saving(const tt_store *store);

/* Whether an erase is under way or still to come in the work in hand. */
bool tt_store_erasing(const tt_store *store);

/* Whether no save can follow those in the home bank without stalling the processor. */
bool tt_store_cramped(const tt_store *store);

/* Start erasing the spare bank of a cramped store. Only while not busy. */
void tt_store_make_room(tt_store *store);

/* Start a save, and return a tt_status. With `wipe`, every other record is then cleared. */
uint8_t tt_store_save(tt_store *store, bool may_stall, bool wipe);

/* Whether the next tt_store_work needs a word of the content, and which. */
bool tt_store_wants(const tt_store *store, uint16_t *index);

/* Do one short step of the work in hand. `content` is the word that tt_store_wants asked for. */
void tt_store_work(tt_store *store, uint32_t content);

#endif
