#include "tt_store.h"

#include <stddef.h>

#include "tt_crc.h"

#define MAGIC UINT32_C(0x32535454) /* "TTS2": the last character is the format's version */
#define BLANK UINT32_C(0xFFFFFFFF)

/* A record is these words, its content, and the CRC-32 of all that. */
enum { MAGIC_WORD, KEY_WORD, SEQUENCE_WORD, HEAD_WORDS };

enum phase {
    RESTING,
    ERASING,   /* the spare bank, with no save waiting */
    WIPING,    /* EEPROM outside the newest record */
    PREPARING, /* erasing the spare bank for a save; this phase and those below are a save */
    FETCHING,
    WRITING,
    VERIFYING
};

static const tt_storage *storage_of(const tt_store *store) {
#ifdef TT_FIXED_BOARD
    return &hal_storage;
#else
    return store->storage;
#endif
}

static uint32_t word_at(const tt_store *store, tt_address address) {
    return storage_of(store)->read(storage_of(store)->context, address);
}

static tt_address slot_size(const tt_store *store) {
    return 4 * ((tt_address)store->words + HEAD_WORDS + 1);
}

static uint16_t bank_slots(const tt_store *store) {
    return (uint16_t)((tt_address)storage_of(store)->bank_size / slot_size(store));
}

static tt_address bank_start(const tt_store *store, uint8_t bank) {
    return bank ? storage_of(store)->bank_size : 0;
}

static tt_address slot_start(const tt_store *store, uint8_t bank, uint16_t slot) {
    return bank_start(store, bank) + slot * slot_size(store);
}

static bool blank(const tt_store *store, tt_address start, tt_address size) {
    for (tt_address offset = 0; offset < size; offset += 4) {
        if (word_at(store, start + offset) != BLANK) {
            return false;
        }
    }
    return true;
}

static bool whole(const tt_store *store, tt_address start) {
    tt_address last = start + slot_size(store) - 4;
    uint32_t crc = TT_CRC_START;
    for (tt_address address = start; address < last; address += 4) {
        crc = tt_crc_word(crc, word_at(store, address));
    }
    return word_at(store, last) == ~crc;
}

/* Note what a slot holds: another loop's record, or ours and newer than any so far. */
static void inspect(tt_store *store, uint8_t bank, uint16_t slot) {
    tt_address start = slot_start(store, bank, slot);
    if (word_at(store, start) << 8 != MAGIC << 8) { /* each version has its own keys */
        return;
    }
    uint32_t sequence = word_at(store, start + 4 * SEQUENCE_WORD);
    if (word_at(store, start + 4 * KEY_WORD) != store->key) {
        store->memory = TT_MEMORY_REFUSED;
    } else if (sequence > store->sequence && whole(store, start)) {
        store->found = true;
        store->sequence = sequence;
        store->newest = start;
        store->home = bank;
        store->free = (uint16_t)(bank_slots(store) - slot - 1);
    }
}

/* Flash takes a record only where nothing was written, not even by a save that was cut short. */
static void find_blank_flash(tt_store *store) {
    uint16_t free = 0;
    while (free < store->free &&
           blank(store, slot_start(store, store->home, (uint16_t)(bank_slots(store) - free - 1)),
                 slot_size(store))) {
        free++;
    }
    store->free = free;
    store->spare_ready =
        blank(store, bank_start(store, !store->home), storage_of(store)->bank_size);
}

void tt_store_mount(tt_store *store, const tt_storage *storage, uint32_t key, uint16_t words) {
    for (size_t i = 0; i < sizeof *store; i++) {
        ((uint8_t *)store)[i] = 0;
    }
    store->key = key;
    store->words = words;
    store->home = 1;
    store->spare_ready = true;
    if (storage == NULL || storage->bank_size < slot_size(store)) {
        return;
    }
#ifndef TT_FIXED_BOARD /* there the pointer would keep hal_storage in RAM, on an AVR */
    store->storage = storage;
#endif
    storage = storage_of(store);
    store->memory = TT_MEMORY_EMPTY;
    while (storage->busy(storage->context)) {
        /* A write may have outlived a reset. */
    }
    for (uint8_t bank = 0; bank < 2; bank++) {
        for (uint16_t slot = 0; slot < bank_slots(store); slot++) {
            inspect(store, bank, slot);
        }
    }
    if (store->found) {
        store->memory = TT_MEMORY_SAVED;
    }
    if (storage->erase != NULL) {
        find_blank_flash(store);
    }
}

void tt_store_fall_back(tt_store *store, uint32_t key, uint16_t words) {
    const uint32_t own_key = store->key;
    const uint16_t own_words = store->words;
    if (!store->found) {
        if (store->memory != TT_MEMORY_NONE) {
            tt_store_mount(store, storage_of(store), key, words);
        }
        store->key = own_key;
        store->words = own_words;
        store->free = 0;
        store->older = true;
    }
}

uint32_t tt_store_read(const tt_store *store, uint16_t index) {
    return word_at(store, store->newest + 4 * ((tt_address)index + HEAD_WORDS));
}

bool tt_store_busy(const tt_store *store) {
    return store->phase != RESTING;
}

bool tt_store_saving(const tt_store *store) {
    return store->phase >= PREPARING;
}

bool tt_store_erasing(const tt_store *store) {
    return store->phase > PREPARING ? store->wiping : tt_store_busy(store);
}

bool tt_store_cramped(const tt_store *store) {
    return !store->spare_ready && storage_of(store)->erase_stalls;
}

static void erase_spare(tt_store *store, uint8_t phase) {
    storage_of(store)->erase(storage_of(store)->context, !store->home);
    store->phase = phase;
}

void tt_store_make_room(tt_store *store) {
    erase_spare(store, ERASING);
    store->spare_ready = true;
}

uint8_t tt_store_save(tt_store *store, bool may_stall, bool wipe) {
    if (store->memory == TT_MEMORY_NONE) {
        return TT_STATUS_UNSUPPORTED;
    }
    if (tt_store_busy(store)) {
        return TT_STATUS_BUSY;
    }
    bool moving = store->free == 0 || wipe;
    const bool stalls = storage_of(store)->commit != NULL ? storage_of(store)->erase_stalls
                                                          : moving && tt_store_cramped(store);
    if (stalls && !may_stall) {
        return TT_STATUS_FULL;
    }
    store->phase = FETCHING;
    store->index = 0;
    store->crc = TT_CRC_START;
    store->wiping = wipe;
    if (!moving) {
        store->address =
            slot_start(store, store->home, (uint16_t)(bank_slots(store) - store->free));
        store->free--;
        return TT_STATUS_OK;
    }
    store->address = bank_start(store, !store->home);
    if (!store->spare_ready && storage_of(store)->erase != NULL) {
        erase_spare(store, PREPARING);
    }
    store->spare_ready = storage_of(store)->erase == NULL;
    return TT_STATUS_OK;
}

bool tt_store_wants(const tt_store *store, uint16_t *index) {
    *index = (uint16_t)(store->index - HEAD_WORDS);
    return store->phase == FETCHING && store->index >= HEAD_WORDS && *index < store->words;
}

static void fetch(tt_store *store, uint32_t content) {
    if (store->index == MAGIC_WORD) {
        content = MAGIC;
    } else if (store->index == KEY_WORD) {
        content = store->key;
    } else if (store->index == SEQUENCE_WORD) {
        content = store->sequence + 1;
    } else if (store->index == HEAD_WORDS + store->words) {
        content = ~store->crc;
    }
    store->word = content;
    store->crc = tt_crc_word(store->crc, content);
    store->index++;
    store->phase = WRITING;
}

/* Write one unit of `word`, unless it is there already. Returns true at the end of the word. */
static bool write_unit(tt_store *store) {
    const tt_storage *storage = storage_of(store);
    uint32_t wanted = store->word;
    uint32_t changes = wanted ^ word_at(store, store->address & ~(tt_address)3);
    for (uint8_t i = (uint8_t)(store->address & 3U); i > 0; i--) {
        wanted >>= 8;
        changes >>= 8;
    }
    if ((storage->unit == 1 ? changes & 0xFFU : changes) != 0) {
        storage->write(storage->context, store->address, wanted);
    }
    store->address += storage->unit;
    return (store->address & 3U) == 0;
}

/* The record just written becomes the state. */
static void adopt(tt_store *store) {
    store->newest = store->address - slot_size(store);
    store->sequence++;
    store->older = false;
    store->found = true;
    store->memory = TT_MEMORY_SAVED;
    store->phase = RESTING;
    if (store->newest == bank_start(store, !store->home)) {
        store->home = !store->home;
        store->free = (uint16_t)(bank_slots(store) - 1);
    }
    if (store->wiping && storage_of(store)->erase != NULL) {
        tt_store_make_room(store);
    } else if (store->wiping) {
        store->phase = WIPING;
        store->address = 0;
        store->word = BLANK;
    }
}

static void verify(tt_store *store) {
    if (word_at(store, store->address - 4) != store->word) {
        store->memory = TT_MEMORY_FAILED;
        store->phase = RESTING;
    } else if (store->index > HEAD_WORDS + store->words) {
        adopt(store);
    } else {
        store->phase = FETCHING;
    }
}

static void wipe_unit(tt_store *store) {
    if (store->address == store->newest) {
        store->address += slot_size(store);
    } else if (store->address < 2 * storage_of(store)->bank_size) {
        write_unit(store);
    } else {
        store->phase = RESTING;
    }
}

void tt_store_work(tt_store *store, uint32_t content) {
    if (store->phase == RESTING || storage_of(store)->busy(storage_of(store)->context)) {
        return;
    }
    switch (store->phase) {
    case PREPARING:
        store->phase = FETCHING;
        break;
    case FETCHING:
        fetch(store, content);
        break;
    case WRITING:
        store->phase = write_unit(store) ? VERIFYING : WRITING;
        break;
    case VERIFYING:
        verify(store);
        break;
    case WIPING:
        wipe_unit(store);
        break;
    default:
        store->phase = RESTING;
    }
    const tt_storage *storage = storage_of(store);
    if (storage->commit != NULL && store->phase == RESTING && !storage->commit(storage->context)) {
        store->memory = TT_MEMORY_FAILED;
    }
}
