/* What the device remembers, and when it saves. */
#include "tt_device_parts.h"

/* A record has for each axis these words, and then what was learned. Format 1 has no model. */
enum { SETTINGS_ID_WORD, SETPOINT_WORD, TUNING_WORD, WEIGHTS_WORD = 16 };

typedef char tuning_fits_a_record[sizeof(tt_tuning) <= 4 * (WEIGHTS_WORD - TUNING_WORD) ? 1 : -1];

/* Learning is quickest at first, so autosaves start a minute apart and slow to about hourly. */
#define FIRST_AUTOSAVE 60
#define SLOWEST_AUTOSAVE 3840
#define SECOND UINT32_C(1000000)

/* An image with other gains or another setpoint keeps the weights, and uses its own settings. So
 * does one with another kind of tt_tuning, since the id covers every field of it. What was tried
 * on a board that waited to be armed must not run on one that arms itself. */
static uint32_t settings_id(const tt_device *device, bool format_1) {
    const tt_origin *origin = &tt_device_config(device)->origin;
    const tt_device_setup *setup = tt_device_setup_of(device);
    const uint32_t setpoint = (uint32_t)tt_device_first_setpoint(device);
    return (format_1 ? origin->format_1_id : origin->settings_id + setpoint) + setup->arm_at_boot;
}

int32_t tt_memory_word(const tt_device *device, uint16_t index) {
    return tt_words_get(tt_device_control(device), index);
}

void tt_memory_set_word(tt_device *device, uint16_t index, int32_t word) {
    tt_words_set(tt_device_control(device), index, word);
}

/* Where the setup is a constant with no storage, this lets the compiler drop the store. */
static bool remembers(const tt_device *device) {
    return tt_device_setup_of(device)->storage != NULL;
}

/* An erase that stalls is done in advance, while the pins are not driven. */
static void make_room(tt_device *device) {
    if (device->state == TT_STATE_DISARMED && tt_device_setup_of(device)->wired &&
        tt_store_cramped(&device->store) && !tt_store_busy(&device->store)) {
        tt_store_make_room(&device->store);
    }
}

/* The words of a record that are one axis's. */
TT_INLINE uint16_t share(const tt_device *device) {
    return (uint16_t)(WEIGHTS_WORD + tt_device_learned(device));
}

/* No group was ever saved in format 1. */
TT_INLINE uint32_t format_1_key(const tt_device *device) {
    return tt_device_count(device) > 1 ? 0 : tt_device_config(device)->origin.format_1_key;
}

void tt_memory_mount(tt_device *device) {
    uint32_t key = 0;
    uint16_t words = 0;
    TT_EACH_AXIS(device) {
        key = 31 * key + tt_device_config(device)->origin.key;
        words = (uint16_t)(words + share(device));
    }
    if (!remembers(device)) {
        device->store.key = key;
        tt_memory_forget(device);
        return;
    }
    tt_store_mount(&device->store, tt_device_setup_of(device)->storage, key, words);
    if (format_1_key(device) != 0) {
        tt_store_fall_back(
            &device->store, format_1_key(device),
            (uint16_t)(WEIGHTS_WORD + tt_control_weight_count(tt_device_control(device))));
    }
    device->autosave_wait = FIRST_AUTOSAVE;
    tt_memory_restore(device);
    make_room(device);
    while (tt_store_busy(&device->store)) {
        tt_store_work(&device->store, 0);
    }
}

void tt_memory_forget(tt_device *device) {
    TT_EACH_AXIS(device) {
        tt_device_axis *axis = tt_device_in_hand(device);
        tt_control_reset(&axis->control);
        axis->control.hold = false;
        axis->setpoint = tt_device_first_setpoint(device);
    }
    tt_device_regroup(device);
    device->unsaved = false;
}

/* `first` is where the axis's words start in the record. */
static void restore_settings(tt_device *device, uint16_t first, bool format_1) {
    const tt_store *store = &device->store;
    tt_tuning tuning;
    for (uint8_t i = 0; i < (uint8_t)sizeof tuning; i++) {
        uint32_t word = tt_store_read(store, (uint16_t)(first + TUNING_WORD + i / 4));
        ((uint8_t *)&tuning)[i] = (uint8_t)(word >> 8 * (i % 4));
    }
    tt_control_retune(tt_device_control(device), &tuning);
    const int32_t setpoint = (int32_t)tt_store_read(store, (uint16_t)(first + SETPOINT_WORD));
    tt_device_in_hand(device)->setpoint =
        format_1 ? setpoint >> (TT_SIGNAL_BITS - TT_WIDE_BITS) : setpoint;
}

void tt_memory_restore(tt_device *device) {
    const tt_store *store = &device->store;
    tt_memory_forget(device);
    if (!remembers(device) || !store->found) {
        return;
    }
    const bool format_1 = format_1_key(device) != 0 && store->older;
    uint16_t first = 0;
    TT_EACH_AXIS(device) {
        const uint32_t id = tt_store_read(store, (uint16_t)(first + SETTINGS_ID_WORD));
        if (id == settings_id(device, format_1)) {
            restore_settings(device, first, format_1);
        }
        const uint16_t count = format_1 ? tt_control_weight_count(tt_device_control(device))
                                        : tt_device_learned(device);
        for (uint16_t i = 0; i < count; i++) {
            uint32_t word = tt_store_read(store, (uint16_t)(first + WEIGHTS_WORD + i));
            tt_memory_set_word(device, i, (int32_t)word);
        }
        first = (uint16_t)(first + share(device));
    }
}

static uint32_t tuning_word(const tt_device *device, uint8_t first) {
    const uint8_t *bytes = (const uint8_t *)&tt_device_control(device)->tuning;
    uint32_t word = 0;
    for (uint8_t i = (uint8_t)(first + 4); i-- > first;) {
        word = word << 8 | (i < sizeof(tt_tuning) ? bytes[i] : 0U);
    }
    return word;
}

static uint32_t content_word(tt_device *device, uint16_t index) {
    tt_device_choose(device, 0);
    for (uint8_t next = 1; next < tt_device_count(device) && index >= share(device); next++) {
        index = (uint16_t)(index - share(device));
        tt_device_choose(device, next);
    }
    if (index >= WEIGHTS_WORD) {
        return (uint32_t)tt_memory_word(device, (uint16_t)(index - WEIGHTS_WORD));
    }
    if (index >= TUNING_WORD) {
        return tuning_word(device, (uint8_t)(4 * (index - TUNING_WORD)));
    }
    return index == SETPOINT_WORD ? (uint32_t)tt_device_in_hand(device)->setpoint
                                  : settings_id(device, false);
}

/* There is no RAM for a snapshot: the weights and the tuning stand still until the save ends. */
uint8_t tt_memory_save(tt_device *device, bool wipe) {
    if (device->state > TT_STATE_MANUAL) {
        return TT_STATUS_WRONG_STATE;
    }
    if (!remembers(device)) {
        return TT_STATUS_UNSUPPORTED;
    }
    uint8_t status = tt_store_save(&device->store, !tt_device_driving(device), wipe);
    if (status == TT_STATUS_OK) {
        device->unsaved = false;
        device->unsaved_for = 0;
    }
    return status;
}

/* What was learned on the way to a fault is not kept unless the user asks. */
static void autosave(tt_device *device) {
    if (!device->unsaved || tt_device_faulted(device) ||
        ++device->unsaved_for < device->autosave_wait ||
        tt_memory_save(device, false) != TT_STATUS_OK) {
        return;
    }
    /* With no erase to be had, doubling the wait makes the slots that are left last. */
    bool rationed = tt_store_cramped(&device->store) && device->autosave_wait < UINT32_MAX / 2;
    if (device->autosave_wait < SLOWEST_AUTOSAVE || rationed) {
        device->autosave_wait *= 2;
    } else {
        device->autosave_wait = SLOWEST_AUTOSAVE;
    }
}

bool tt_memory_work(tt_device *device) {
    tt_store *store = &device->store;
    if (!remembers(device)) {
        return false;
    }
    if (tt_store_busy(store)) {
        uint16_t index;
        tt_store_work(store, tt_store_wants(store, &index) ? content_word(device, index) : 0);
        device->unsaved |= store->memory == TT_MEMORY_FAILED;
    } else if (device->now - device->second_at >= SECOND) {
        uint32_t behind = device->now - device->second_at;
        device->second_at += behind < 2 * SECOND ? SECOND : behind;
        autosave(device);
    } else {
        make_room(device);
    }
    return tt_store_busy(store);
}
