/* Drives the device with arbitrary bytes, frames, ticks, reboots and stored data, and aborts if the
 * pins are ever unsafe or the storage is misused. With -fsanitize=fuzzer it is a libFuzzer target;
 * with -DSEEDED_RUNS=N it makes up N inputs of its own. */
#include <stdlib.h>
#include <string.h>

#include "tt_device.h"

enum { BANK = 512 };

static tt_device device;
static uint8_t memory[2 * BANK];
static uint8_t busy, sequence;
static uint32_t now;
static const uint8_t *input, *input_end;

static void require(bool holds) {
    if (!holds) {
        abort();
    }
}

static bool is_busy(void *context) {
    return busy > 0 && --busy > 0;
}

static uint32_t read_word(void *context, uint32_t address) {
    uint32_t word;
    require(!busy && address % 4 == 0 && address < sizeof memory);
    memcpy(&word, memory + address, 4);
    return word;
}

static void write_unit(void *context, uint32_t address, uint32_t value) {
    uint8_t unit = device.setup->storage->unit;
    require(!busy && address < sizeof memory);
    require(unit == 1 || read_word(context, address) == UINT32_MAX);
    memcpy(memory + address, &value, unit);
    busy = 2;
}

static void erase(void *context, uint8_t bank) {
    require(!busy && bank < 2 && !tt_device_driving(&device));
    memset(memory + bank * BANK, 0xFF, BANK);
    busy = 9;
}

static const tt_storage eeprom = {NULL, is_busy, read_word, write_unit, NULL, BANK, 1, false};
static const tt_storage flash = {NULL, is_busy, read_word, write_unit, erase, BANK, 4, true};

static uint8_t next(void) {
    return input < input_end ? *input++ : 0;
}

static void turn(void) {
    uint8_t byte;
    tt_device_poll(&device, now);
    tt_device_transmit(&device, &byte);
    for (uint8_t k = 0; k < TT_MAX_COMMANDS; k++) {
        int16_t command = tt_device_command(&device, k);
        require(command == tt_loop_config.safe[k] ||
                (tt_device_driving(&device) && command != INT16_MIN));
    }
}

/* A frame that passes its CRC, so that what lies behind the decoder is reached. */
static void send_frame(uint8_t kind, uint8_t call) {
    tt_sender sender = {0};
    uint8_t byte;
    sequence = (uint8_t)(sequence + (next() % 16 != 0));
    tt_frame_open(&sender, (uint8_t)(kind << TT_SEQUENCE_BITS | sequence % 32), true);
    tt_frame_put(&sender, call, 1);
    if (call == TT_CALL_LOAD) {
        tt_frame_put(&sender, tt_loop_config.weights_id, 4);
    } else if (call == TT_CALL_WRITE) {
        tt_frame_put(&sender, device.link.cursor, 2);
    }
    for (uint8_t size = next() % 48; size > 0; size--) {
        tt_frame_put(&sender, next(), 1);
    }
    while (tt_frame_transmit(&sender, &byte)) {
        tt_device_receive(&device, byte);
        turn();
    }
}

static void tick(void) {
    tt_input reading = {.measurement = (int8_t)next() * (1 << 23), .flags = next() == 0};
    reading.inputs[0] = (int16_t)((int8_t)next() * 256);
    now += (uint32_t)next() << (next() % 25);
    tt_device_tick(&device, &reading, now);
}

/* Any content behind a valid checksum, in the first slot. */
static void forge_record(void) {
    size_t size = 4 * ((size_t)device.store.words + 3);
    uint32_t head[] = {0x31535454, device.store.key, (uint32_t)(int8_t)next(),
                       tt_loop_config.loop_id};
    uint32_t crc = TT_CRC_START;
    memcpy(memory, head, sizeof head);
    for (size_t i = 0; i < size; i++) {
        memory[i] = i < sizeof head ? memory[i] : next();
        crc = tt_crc_byte(crc, memory[i]);
    }
    crc = ~crc;
    memcpy(memory + size, &crc, 4);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static tt_device_setup setup = {.board = "fuzz", .period_us = 1000, .wired = true};
    input = data;
    input_end = data + size;
    busy = sequence = 0;
    now = 0;
    setup.storage = next() % 2 ? &flash : &eeprom;
    setup.arm_at_boot = next() % 2;
    memset(memory, next() % 2 ? 0xFF : 0, sizeof memory);
    tt_device_init(&device, &setup);
    send_frame(TT_KIND_CALL, TT_CALL_HELLO);
    while (input < input_end) {
        uint8_t choice = next();
        if (choice < 140) {
            send_frame(TT_KIND_CALL, choice % (TT_CALL_REBOOT + 2));
        } else if (choice < 170) {
            send_frame(choice % 2, next());
        } else if (choice < 220) {
            tick();
        } else if (choice < 240) {
            tt_device_receive(&device, next());
        } else if (choice < 252) {
            for (int i = 0; i < 400; i++) {
                turn();
            }
        } else {
            if (choice == 255) {
                forge_record();
            } else if (choice == 254) {
                memory[next() * 4U] = next();
            }
            tt_device_init(&device, &setup);
        }
        turn();
    }
    return 0;
}

#ifdef SEEDED_RUNS
int main(void) {
    static uint8_t data[3000];
    uint32_t state = 1;
    for (int run = 0; run < SEEDED_RUNS; run++) {
        for (size_t i = 0; i < sizeof data; i++) {
            state = state * 1664525U + 1013904223U;
            data[i] = (uint8_t)(state >> 24);
        }
        LLVMFuzzerTestOneInput(data, sizeof data);
    }
    return 0;
}
#endif
