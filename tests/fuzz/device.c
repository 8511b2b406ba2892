/* A libFuzzer target: drives the device with any bytes, frames, ticks, reboots and stored data. */
#include "fuzz.h"
#include "tt_device.h"

/* Command k is that of axis k in a group, and otherwise one of the loop's own. */
#ifdef TT_FIXED_GROUP
#include "tt_loops.h"
#define GROUP .axes = tt_loop_axes, .count = TT_DEVICE_AXES
#define COMMANDS TT_DEVICE_AXES
#define AXIS(k) (k)
#define OWN(k) 0
#define CONFIG(k) (*tt_loop_axes[k].config)
#else
#define GROUP
#define COMMANDS TT_MAX_COMMANDS
#define AXIS(k) 0
#define OWN(k) (k)
#define CONFIG(k) tt_loop_config
#endif

static tt_device device;
static tt_device_setup setup = {.board = "fuzz", .period_us = 1000, .wired = true, GROUP};
static tt_receiver host;
static uint32_t now;

static bool may_erase(void) {
    return !tt_device_driving(&device);
}

static void boot(void) {
    tt_device_init(&device, &setup);
    host = (tt_receiver){0};
    REQUIRE(setup.arm_at_boot || !tt_device_driving(&device));
}

static void turn(void) {
    uint8_t byte;
    tt_device_poll(&device, now);
    if (!device.link.sender.busy) {
        host = (tt_receiver){0}; /* a reboot cuts a frame short */
    }
    if (tt_device_transmit(&device, &byte)) {
        REQUIRE(tt_frame_receive(&host, byte) != TT_ARRIVED_DAMAGED);
    }
    bool sound = true;
    for (uint8_t k = 0; k < TT_DEVICE_AXES; k++) {
        sound &= device.axes[k].last.output.fault <= TT_FAULT_DIVERGED;
    }
    for (uint8_t k = 0; k < COMMANDS; k++) {
        bool safe = tt_device_command(&device, k) == CONFIG(k).safe[OWN(k)];
        REQUIRE(safe || (tt_device_driving(&device) && sound));
    }
}

static void send(tt_sender sender) {
    uint8_t byte;
    while (tt_frame_transmit(&sender, &byte)) {
        tt_device_receive(&device, byte);
        turn();
    }
}

/* The start of a call that the device is likely to accept. */
static void put_plausible(tt_sender *sender, uint8_t call, uint8_t axis) {
    if (call == TT_CALL_LOAD) {
        tt_frame_put(sender, CONFIG(axis).weights_id, 4);
    } else if (call == TT_CALL_WRITE) {
        tt_frame_put(sender, device.link.cursor, 2);
    } else if (call == TT_CALL_ARM || call == TT_CALL_MANUAL) {
        tt_frame_put(sender, next() * 257U, 2);
        for (uint8_t k = 0; k < TT_DEVICE_AXES; k++) {
            tt_frame_put(sender, (uint32_t)-TT_ONE * 3, 4);
            tt_frame_put(sender, TT_ONE * 3, 4);
        }
    } else if (call == TT_CALL_TUNE) {
        tt_tuning tuning = device.axes[axis].control.tuning;
        uint8_t changes = next();
        if (changes >= 128) {
            tuning.low[0] = (int16_t)((int8_t)next() * 256);
            tuning.high[0] = (int16_t)tt_clamp(tuning.low[0] + next() * 64, INT16_MIN, INT16_MAX);
        }
        for (; changes < 128 && changes % 8 > 0; changes--) {
            uint8_t at = next() % sizeof tuning;
            ((uint8_t *)&tuning)[at] = next();
        }
        for (size_t i = 0; i < sizeof tuning; i++) {
            tt_frame_put(sender, ((uint8_t *)&tuning)[i], 1);
        }
    }
}

/* A frame that passes its CRC, so that what lies behind the decoder is reached. */
static void request(uint8_t kind, uint8_t call) {
    static tt_control before;
    tt_sender sender = {0};
    uint8_t choice = next();
    uint8_t sequence = (uint8_t)(device.link.sequence + (choice < 248 ? 1 : next()));
    tt_frame_open(&sender, (uint8_t)(kind << TT_SEQUENCE_BITS | sequence % 32), true);
    const uint8_t address = TT_DEVICE_AXES > 1 && call ? next() % (TT_DEVICE_AXES + 1) : 0;
    tt_frame_put(&sender, (uint8_t)(call | address << TT_CALL_BITS), 1);
    if (choice % 4 != 0) {
        put_plausible(&sender, call, (uint8_t)(address - (address > 0)));
    }
    for (uint8_t size = choice % 4 ? 4 : next() % 80; size > 0; size--) {
        tt_frame_put(&sender, next(), 1);
    }
    send(sender);
    if (choice % 8 == 7 && kind != TT_KIND_CALL) {
        memcpy(&before, &device.axes[0].control, sizeof before);
        send(sender);
        REQUIRE(memcmp(&before, &device.axes[0].control, sizeof before) == 0);
    }
}

static void ticks(uint8_t count) {
    tt_input readings[TT_DEVICE_AXES] = {0};
    for (tt_input *reading = readings; reading < readings + TT_DEVICE_AXES; reading++) {
        uint8_t trouble = next();
        reading->measurement = (int8_t)next() * (trouble > 240 ? 1 << 24 : 1 << 17);
        reading->flags = trouble == 240;
        reading->inputs[0] = (int16_t)((int8_t)next() * 256);
    }
    uint8_t pause = next();
    now += pause < 240 ? 1000 : UINT32_C(1) << 2 * (pause - 240);
    turn();
    REQUIRE(!device.leased || now - device.link.heard_at <= device.link.timeout);
    while (count-- > 0) {
        tt_device_sense(&device, readings);
        tt_device_tick(&device, now);
        for (uint8_t k = 0; k < COMMANDS; k++) {
            const tt_tuning *tuning = &device.axes[AXIS(k)].control.tuning;
            int16_t command = tt_device_command(&device, k);
            REQUIRE(command == CONFIG(k).safe[OWN(k)] ||
                    (command >= tuning->low[OWN(k)] && command <= tuning->high[OWN(k)]));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    start(data, size, BANK);
    now = 0;
    setup.storage = &chip;
    setup.arm_at_boot = next() % 4 == 0;
    /* Each input leaves out some calls, so that the states which those would end last longer. */
    uint32_t left_out = 0;
    for (int i = 0; i < 3; i++) {
        left_out = left_out << 8 | next();
    }
    boot();
    request(TT_KIND_CALL, TT_CALL_HELLO);
    while (input < input_end) {
        uint8_t choice = next();
        if (choice < 140) {
            uint8_t call = choice % (TT_CALL_REBOOT + 2);
            request(TT_KIND_CALL, left_out >> call & 1 ? TT_CALL_STATUS : call);
            ticks(choice < 100);
        } else if (choice < 170) {
            request(choice < 166 ? choice % 2 : 3 + choice % 5, next());
        } else if (choice < 220) {
            ticks(choice < 210 ? 1 : next());
        } else if (choice < 240) {
            for (uint8_t count = choice < 238 ? 1 : next(); count > 0; count--) {
                tt_device_receive(&device, next());
                turn();
            }
        } else if (choice < 254) {
            for (int i = 0; i < 400; i++) {
                turn();
            }
        } else {
            uint32_t head[] = {STORE_MAGIC, device.store.key, next(), CONFIG(0).origin.settings_id};
            uint8_t change = next() % 3;
            if (change == 1) {
                forge(memory, 4 * ((size_t)device.store.words + 3), head, sizeof head);
            } else if (change == 2) {
                memory[head[2] * 4] = next();
            }
            boot();
            request(TT_KIND_CALL, next() % 4 ? TT_CALL_HELLO : TT_CALL_STATUS);
        }
        turn();
    }
    return 0;
}
