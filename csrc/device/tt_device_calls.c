/* What each call does, and what its answer holds. An answer only reads, so it can be repeated. */
#include "tt_device_parts.h"

#ifndef TT_CORE_ID
#define TT_CORE_ID 0 /* the host's own copy of the core cannot differ from the host */
#endif

typedef char tuning_fits_a_message[3 + sizeof(tt_tuning) <= TT_MESSAGE_SIZE ? 1 : -1];

static uint32_t get(tt_device *device, uint8_t size) {
    return tt_frame_get(&device->link.receiver, size);
}

/* On an AVR, passing four bytes and a size would take more code than all else in an answer. */
TT_SHARED void put_byte(tt_device *device, uint8_t value) {
    tt_frame_put(&device->link.sender, value, 1);
}

TT_INLINE void put(tt_device *device, uint32_t value, uint8_t size) {
    if (TT_CONSTANT(size) && size == 1) {
        put_byte(device, (uint8_t)value);
    } else {
        tt_frame_put(&device->link.sender, value, size);
    }
}

/* A new host means that the last one has gone. A loop that runs by itself runs on. */
static uint8_t hello(tt_device *device) {
    tt_device_lose_host(device, TT_STOP_ASKED);
    if (tt_device_testing(device)) {
        tt_device_stop(device, TT_STOP_ASKED);
    }
    device->link.timeout = TT_DEFAULT_TIMEOUT;
    return TT_STATUS_OK;
}

/* Tests, uploads and factory resets replace the controller's state, so nothing may be using it. */
static uint8_t at_rest(const tt_device *device) {
    if (device->state != TT_STATE_DISARMED && !tt_device_testing(device)) {
        return TT_STATUS_WRONG_STATE;
    }
    return tt_store_busy(&device->store) ? TT_STATUS_BUSY : TT_STATUS_OK;
}

static uint8_t begin(tt_device *device) {
    bool realtime = get(device, 1) != 0;
    if (realtime && tt_device_setup_of(device)->period_us == 0) {
        return TT_STATUS_UNSUPPORTED;
    }
    uint8_t status = at_rest(device);
    if (status == TT_STATUS_OK) {
        tt_memory_forget(device);
        device->state = realtime ? TT_STATE_REALTIME : TT_STATE_LOCKSTEP;
    }
    return status;
}

static uint8_t take_pins(tt_device *device, uint8_t state) {
    if (!TT_MAY_DRIVE) {
        return TT_STATUS_UNSUPPORTED;
    }
    uint16_t timeout_ms = (uint16_t)get(device, 2);
    int32_t low[TT_DEVICE_AXES] = {0}, high[TT_DEVICE_AXES] = {0};
    TT_EACH_AXIS(device) {
        low[each] = (int32_t)get(device, 4);
        high[each] = (int32_t)get(device, 4);
        bool bounded =
            timeout_ms != 0 && low[each] < high[each] && !tt_device_config(device)->policy;
        if (state == TT_STATE_MANUAL && !bounded) {
            return TT_STATUS_BAD_VALUE;
        }
    }
    uint8_t status = tt_device_take_pins(device, state);
    if (status == TT_STATUS_OK) {
        device->leased = timeout_ms != 0;
        device->link.timeout = timeout_ms ? timeout_ms * UINT32_C(1000) : TT_DEFAULT_TIMEOUT;
        for (uint8_t i = 0; i < tt_device_count(device); i++) {
            device->axes[i].low = low[i];
            device->axes[i].high = high[i];
        }
    }
    return status;
}

#ifndef TT_WITHOUT_PROFILE
/* A start that has to arm the loop takes the same arguments as arming does. */
static uint8_t profile(tt_device *device) {
    const uint8_t action = (uint8_t)get(device, 1);
    if (tt_device_config(device)->profile.count == 0 || action > TT_PROFILE_ABORT) {
        return TT_STATUS_UNSUPPORTED;
    }
    if (tt_device_testing(device)) {
        return tt_control_profile(tt_device_control(device), action) ? TT_STATUS_OK
                                                                     : TT_STATUS_WRONG_STATE;
    }
    if (action == TT_PROFILE_START && device->state != TT_STATE_ARMED) {
        const uint8_t status = take_pins(device, TT_STATE_ARMED);
        if (status != TT_STATUS_OK) {
            return status;
        }
    }
    return tt_device_profile(device, action) ? TT_STATUS_OK : TT_STATUS_WRONG_STATE;
}
#endif

static int16_t limited(const tt_device *device, int16_t command) {
    const tt_tuning *tuning = &tt_device_control(device)->tuning;
    return (int16_t)tt_clamp(command, tuning->low[0], tuning->high[0]);
}

static uint8_t drive(tt_device *device, bool whole) {
    if (!TT_MAY_DRIVE || device->state != TT_STATE_MANUAL) {
        return TT_STATUS_WRONG_STATE;
    }
    const uint8_t addressee = tt_device_chosen(device);
    TT_EACH_AXIS(device) {
        if (whole || each == addressee) {
            tt_device_in_hand(device)->manual = limited(device, (int16_t)get(device, 2));
        }
    }
    return TT_STATUS_OK;
}

/* A tuning travels as its bytes, less the limits of commands that the loop lacks. */
static bool travels(const tt_config *config, uint8_t offset) {
    size_t in_low = offset - offsetof(tt_tuning, low);
    size_t size = sizeof config->tuning.low;
    return in_low >= 2 * size || in_low % size < 2 * (size_t)config->commands;
}

/* The controller keeps to new limits by itself. A command of the host's must be made to. */
static void keep_to_limits(const tt_device *device, int16_t *command) {
    if (TT_MAY_DRIVE && device->state == TT_STATE_MANUAL &&
        *command != tt_device_config(device)->safe[0]) {
        *command = limited(device, *command);
    }
}

static uint8_t tune(tt_device *device) {
    const tt_config *config = tt_device_config(device);
    tt_tuning tuning;
    if (tt_store_saving(&device->store)) {
        return TT_STATUS_BUSY;
    }
    for (uint8_t i = 0; i < (uint8_t)sizeof tuning; i++) {
        ((uint8_t *)&tuning)[i] = (uint8_t)get(device, travels(config, i));
    }
    if (!tt_control_retune(tt_device_control(device), &tuning)) {
        return TT_STATUS_BAD_VALUE;
    }
    keep_to_limits(device, &tt_device_in_hand(device)->manual);
    if (!config->relay.cycle) {
        keep_to_limits(device, &tt_device_in_hand(device)->last.output.command[0]);
    }
    device->unsaved = true;
    return TT_STATUS_OK;
}

static uint8_t read_weights(tt_device *device) {
    if (device->state == TT_STATE_LOADING || (device->state == TT_STATE_ARMED && !device->held)) {
        return TT_STATUS_WRONG_STATE;
    }
    device->link.cursor = (uint16_t)get(device, 2);
    bool known = device->link.cursor < tt_device_config(device)->origin.words;
    return known ? TT_STATUS_OK : TT_STATUS_BAD_VALUE;
}

static uint8_t load(tt_device *device) {
    if (get(device, 4) != tt_device_config(device)->weights_id) {
        return TT_STATUS_OTHER_LOOP;
    }
    uint8_t status = at_rest(device);
    if (status == TT_STATUS_OK) {
        device->resume = device->state;
        device->state = TT_STATE_LOADING;
        device->link.cursor = 0;
#ifndef TT_FIXED_LOOP
        device->loading = device->chosen;
#endif
    }
    return status;
}

static uint8_t write_weights(tt_device *device) {
    uint16_t *cursor = &device->link.cursor;
    uint16_t count = tt_device_learned(device);
    if (device->state != TT_STATE_LOADING) {
        return TT_STATUS_WRONG_STATE;
    }
#ifndef TT_FIXED_LOOP
    if (device->loading != device->chosen) {
        return TT_STATUS_WRONG_STATE;
    }
#endif
    if (get(device, 2) != *cursor) {
        return TT_STATUS_BAD_VALUE;
    }
    for (uint8_t i = 0; i < TT_CHUNK_WEIGHTS && *cursor < count; i++) {
        tt_memory_set_word(device, (*cursor)++, (int32_t)get(device, 4));
    }
    if (*cursor == count) {
        device->state = device->resume;
        device->unsaved = true;
    }
    return TT_STATUS_OK;
}

/* Saving the fresh state first makes the reset as safe from a power cut as any save. */
static uint8_t factory(tt_device *device) {
    uint8_t status = at_rest(device);
    if (status == TT_STATUS_OK) {
        tt_memory_forget(device);
        device->state = TT_STATE_DISARMED;
        tt_device_stop(device, TT_STOP_ASKED);
        tt_memory_save(device, true);
    }
    return status;
}

static uint8_t teach(tt_device *device) {
    const tt_config *config = tt_device_config(device);
    int16_t targets[TT_MAX_COMMANDS] = {0};
    if (!config->policy) {
        return TT_STATUS_UNSUPPORTED;
    }
    if (device->state != TT_STATE_ARMED && !tt_device_testing(device)) {
        return TT_STATUS_WRONG_STATE;
    }
    if (device->held || tt_store_saving(&device->store)) {
        return TT_STATUS_BUSY;
    }
    for (uint8_t k = 0; k < config->commands; k++) {
        targets[k] = (int16_t)get(device, 2);
    }
    tt_device_control(device)->hold = false;
    tt_control_teach(tt_device_control(device), targets);
    device->unsaved = true;
    return TT_STATUS_OK;
}

/* Only a test restarts one axis by itself. */
static void clear_fault(tt_device *device, bool whole) {
    if (get(device, 1) && tt_device_testing(device)) { /* a restart would forget a relay's times */
        tt_control_take_over(tt_device_control(device), (int16_t)get(device, 2));
    } else if (whole || !tt_device_testing(device)) {
        tt_device_restart(device);
    } else {
        tt_control_restart(tt_device_control(device));
    }
}

/* Puts a call's axis in hand, or the first, and gives the call alone. A lone loop has no axes, so
 * to it such a call is one that it does not know. */
TT_INLINE uint8_t address(tt_device *device, uint8_t addressed) {
    const uint8_t axis = addressed >> TT_CALL_BITS;
    const bool known = tt_device_count(device) > 1 && axis > 0 && axis <= tt_device_count(device);
    tt_device_choose(device, known ? (uint8_t)(axis - 1) : 0);
    return known ? addressed & ((1U << TT_CALL_BITS) - 1) : addressed;
}

uint8_t tt_call_run(tt_device *device, uint8_t addressed) {
    const uint8_t call = address(device, addressed);
    switch (call) {
    case TT_CALL_HELLO: /* to an axis, it only asks who that is */
        return call == addressed ? hello(device) : (uint8_t)TT_STATUS_OK;
    case TT_CALL_BEGIN:
        return begin(device);
    case TT_CALL_ARM:
        return take_pins(device, TT_STATE_ARMED);
    case TT_CALL_MANUAL:
        return take_pins(device, TT_STATE_MANUAL);
    case TT_CALL_DRIVE:
        return drive(device, call == addressed);
    case TT_CALL_TUNE:
        return tune(device);
    case TT_CALL_READ:
        return read_weights(device);
    case TT_CALL_LOAD:
        return load(device);
    case TT_CALL_WRITE:
        return write_weights(device);
    case TT_CALL_SAVE:
        return tt_memory_save(device, false);
    case TT_CALL_FACTORY:
        return factory(device);
    case TT_CALL_TEACH:
        return teach(device);
#ifndef TT_WITHOUT_PROFILE
    case TT_CALL_PROFILE:
        return profile(device);
#endif
    case TT_CALL_STOP:
        tt_device_stop(device, TT_STOP_ASKED);
        break;
    case TT_CALL_CLEAR:
        clear_fault(device, call == addressed);
        break;
    case TT_CALL_SETPOINT:
        tt_device_set_setpoint(device, tt_device_chosen(device), (int32_t)get(device, 4));
        break;
    case TT_CALL_WATCH:
        device->link.every = (uint16_t)get(device, 2);
        device->link.countdown = 1;
        break;
    case TT_CALL_HOLD:
        device->held = get(device, 1) != 0;
        break;
    case TT_CALL_STATUS:
    case TT_CALL_TUNING:
        break;
    default:
        return TT_STATUS_UNSUPPORTED;
    }
    return TT_STATUS_OK;
}

/* A whole group gives that of its first axis, under the board's name, and then its own. */
static void put_identity(tt_device *device, bool whole) {
    const tt_config *config = tt_device_config(device);
    const tt_device_setup *setup = tt_device_setup_of(device);
    put(device, TT_PROTOCOL, 1);
    put(device, TT_CORE_ID, 4);
    put(device, config->loop_id, 4);
    put(device, config->weights_id, 4);
    put(device, tt_device_count(device) > 1 ? config->origin.key : device->store.key, 4);
    put(device, setup->image_id, 4);
    put(device, setup->period_us, 4);
    put(device, tt_control_weight_count(tt_device_control(device)), 2);
    put(device, config->replay.slots, 2);
    put(device, config->network.hidden, 1);
    put(device, config->inputs, 1);
    put(device, config->commands, 1);
    put(device, config->policy, 1);
    put(device, setup->wired, 1);
#ifdef TT_FIXED_LOOP
    for (uint8_t i = 0; whole && i < TT_NAME_SIZE && setup->board[i] != 0; i++) {
        put(device, (uint8_t)setup->board[i], 1);
    }
#else
    const char *name = whole ? setup->board : TT_REFOLDED(tt_device_own_setup(device), axis)->name;
    for (uint8_t i = 0; i < TT_NAME_SIZE; i++) {
        put(device, (uint8_t)*name, 1);
        name += *name != 0;
    }
    put(device, tt_device_place(device)->watched, 1);
    put(device, whole && tt_device_count(device) > 1 ? tt_device_count(device) : 0, 1);
    put(device, setup->group_id, 4);
#endif
}

/* With the first axis's fault, setpoint and flags, and the others' at the end. */
static void put_status(tt_device *device) {
    tt_device_choose(device, 0);
    put(device, device->state, 1);
    put(device, tt_device_control(device)->run.fault, 1);
    put(device, device->stop, 1);
    put(device, device->store.memory, 1);
    put(device, tt_store_busy(&device->store), 1);
    put(device, device->unsaved, 1);
    put(device, device->ticks, 4);
    put(device, (uint32_t)tt_device_setpoint(device), 4);
    put(device, device->store.sequence, 4);
    put(device, device->overruns, 4);
    put(device, tt_device_in_hand(device)->last.output.status, 1);
#ifndef TT_WITHOUT_PROFILE
    put(device, tt_device_control(device)->profile.state, 1);
    put(device, (uint32_t)tt_device_control(device)->profile.tick, 4);
    put(device, (uint32_t)tt_device_config(device)->profile.ticks, 4);
#else
    for (uint8_t i = 0; tt_device_count(device) > 1 && i < 9; i++) {
        put(device, 0, 1);
    }
#endif
    for (uint8_t i = 1; i < tt_device_count(device); i++) {
        tt_device_choose(device, i);
        put(device, tt_device_control(device)->run.fault, 1);
        put(device, (uint32_t)tt_device_setpoint(device), 4);
        put(device, tt_device_in_hand(device)->last.output.status, 1);
    }
}

void tt_call_answer(tt_device *device, uint8_t addressed) {
    const uint8_t call = address(device, addressed);
    const tt_config *config = tt_device_config(device);
    const tt_control *control = tt_device_control(device);
    if (call == TT_CALL_HELLO) {
        put_identity(device, call == addressed);
    } else if (call == TT_CALL_STATUS) {
        put_status(device);
    } else if (call == TT_CALL_TUNING) {
        for (uint8_t i = 0; i < (uint8_t)sizeof(tt_tuning); i++) {
            put(device, ((const uint8_t *)&control->tuning)[i], travels(config, i));
        }
    } else if (call == TT_CALL_READ) {
        for (uint8_t i = 0; i < TT_CHUNK_WEIGHTS; i++) {
            uint16_t index = (uint16_t)(device->link.cursor + i);
            put(device, (uint32_t)tt_memory_word(device, index), 4);
        }
    }
}
