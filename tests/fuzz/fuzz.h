/* What the C fuzz targets share: their input, and a memory chip that checks how it is used. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tt_frame.h"
#include "tt_storage.h"

#define REQUIRE(holds) require(holds, __LINE__, #holds)

enum { BANK = 512, STORE_MAGIC = 0x32535454 };

static const uint8_t *input, *input_end;
static uint8_t memory[2 * BANK];
static tt_storage chip;
static uint8_t busy;
static int32_t power; /* this many changes to go, the last of them torn; negative for no end */

static void require(bool holds, int line, const char *text) {
    if (!holds) {
        fprintf(stderr, "line %d: %s\n", line, text);
        abort();
    }
}

static uint8_t next(void) {
    return input < input_end ? *input++ : 0;
}

static bool is_busy(void *context) {
    return busy > 0 && --busy > 0;
}

static uint32_t read_word(void *context, uint32_t address) {
    uint32_t word;
    REQUIRE(!busy && address % 4 == 0 && address < 2 * chip.bank_size);
    memcpy(&word, memory + address, 4);
    return word;
}

/* In a power cut each bit of flash is old or new, and a byte of EEPROM may be anything. */
static void change(uint32_t address, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size && power != 0; i++) {
        uint8_t flipped = power == 1 ? next() : 0;
        flipped &= chip.erase ? memory[address + i] ^ bytes[i] : 0xFF;
        memory[address + i] = bytes[i] ^ flipped;
    }
    power -= power > 0;
}

static void write_unit(void *context, uint32_t address, uint32_t value) {
    REQUIRE(!busy && address % chip.unit == 0 && address < 2 * chip.bank_size);
    REQUIRE(!chip.erase || read_word(context, address) == UINT32_MAX);
    change(address, (const uint8_t *)&value, chip.unit);
    busy = 2;
}

static bool may_erase(void);

static void erase(void *context, uint8_t bank) {
    uint8_t ones[BANK];
    REQUIRE(!busy && bank < 2 && may_erase());
    change(bank * chip.bank_size, memset(ones, 0xFF, BANK), chip.bank_size);
    busy = 9;
}

/* Take up an input, whose first byte chooses EEPROM or flash, blank or all zeros. */
static void start(const uint8_t *data, size_t size, uint32_t bank_size) {
    input = data;
    input_end = data + size;
    uint8_t choice = next();
    bool flash = choice & 1;
    chip = (tt_storage){NULL,      is_busy,       read_word, write_unit, flash ? erase : NULL,
                        bank_size, flash ? 4 : 1, flash,     NULL};
    memset(memory, choice & 2 ? 0xFF : 0, sizeof memory);
    busy = 0;
    power = -1;
}

/* A record of `size` bytes and a valid checksum: `head`, and then anything. */
static void forge(uint8_t *record, size_t size, const uint32_t *head, size_t head_size) {
    uint32_t crc = TT_CRC_START;
    memcpy(record, head, head_size);
    for (size_t i = 0; i < size; i++) {
        record[i] = i < head_size ? record[i] : next();
        crc = tt_crc_byte(crc, record[i]);
    }
    crc = ~crc;
    memcpy(record + size, &crc, 4);
}

#endif
