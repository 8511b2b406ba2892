/* A libFuzzer target: mounts any memory, saves to it, and cuts the power at any write or erase. */
#include "fuzz.h"
#include "tt_store.h"

enum { KEY = 7, MOST_WORDS = 12 };

typedef struct {
    uint32_t found, words[MOST_WORDS];
} state;

static tt_store store;
static uint16_t words;
static bool may_stall, damaged;

static bool may_erase(void) {
    return may_stall || !chip.erase_stalls;
}

static state read_state(tt_store *from) {
    state read = {from->found};
    for (uint16_t i = 0; from->found && i < words; i++) {
        read.words[i] = tt_store_read(from, i);
    }
    return read;
}

static state reboot(tt_store *into) {
    power = -1;
    tt_store_mount(into, &chip, KEY, words);
    return read_state(into);
}

static bool same(state a, state b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

static void finish(const state *content) {
    for (int steps = 0; tt_store_busy(&store) && power != 0; steps++) {
        uint16_t index;
        REQUIRE(steps < 20 * BANK);
        tt_store_work(&store, tt_store_wants(&store, &index) ? content->words[index] : 0);
    }
}

static void save(bool cut, bool wipe) {
    tt_store rebooted;
    uint32_t sequence = store.sequence;
    state old = read_state(&store), new = {true};
    for (uint16_t i = 0; i < words; i++) {
        new.words[i] = next() * UINT32_C(0x01010101);
    }
    may_stall = wipe || next() % 4 != 0;
    power = cut ? 1 + next() : -1;
    bool started = tt_store_save(&store, may_stall, wipe) == TT_STATUS_OK;
    REQUIRE(started || !may_stall || store.storage == NULL);
    finish(&new);
    if (power == 0) {
        /* Half a save can mend a damaged record that was newer than the old state. */
        state after = reboot(&store);
        REQUIRE(same(after, old) || same(after, new) || (damaged && store.sequence > sequence));
    } else {
        REQUIRE(same(read_state(&store), started ? new : old));
        REQUIRE(same(reboot(&rebooted), started ? new : old));
    }
}

/* A whole record in any slot: ours or another loop's, old or new. */
static void plant_record(void) {
    uint32_t size = 4 * (words + 4U), slots = chip.bank_size / size;
    uint8_t place = next();
    uint32_t head[] = {STORE_MAGIC, KEY + (next() == 0), (uint32_t)next() << (next() % 24)};
    if (slots > 0) {
        forge(memory + place % 2 * chip.bank_size + place / 2 % slots * size, size - 4, head,
              sizeof head);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    start(data, size, BANK);
    chip.bank_size = 4U * (1 + next() % 64);
    chip.erase_stalls &= next() % 2;
    words = 1 + next() % MOST_WORDS;
    damaged = false;
    bool decays = next() % 2;
    reboot(&store);
    while (input < input_end) {
        uint8_t choice = next();
        if (choice < 200) {
            save(choice % 2, choice % 16 < 2);
        } else if (choice < 220 && store.storage && tt_store_cramped(&store)) {
            state old = read_state(&store);
            may_stall = true;
            power = choice % 2 ? 1 : -1;
            tt_store_make_room(&store);
            finish(&old);
            REQUIRE(same(power == 0 ? reboot(&store) : read_state(&store), old));
        } else {
            if (choice % 2 || !decays) {
                plant_record();
            } else {
                uint32_t at = (next() * 2U + choice / 2 % 2) % (2 * chip.bank_size);
                memory[at] = next();
                damaged = true;
            }
            reboot(&store);
        }
    }
    return 0;
}
