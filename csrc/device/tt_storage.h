/* What a board supplies so that the device can remember: two equal banks of EEPROM or flash.
 *
 * Addresses count from the start of bank 0, and bank 1 starts at `bank_size`. `write` and `erase`
 * only start their work; nothing else is called until `busy` returns false. */
#ifndef TT_STORAGE_H
#define TT_STORAGE_H

#include <stdbool.h>
#include <stdint.h>

/* cffi: begin */
typedef struct {
    void *context; /* passed to each function */
    bool (*busy)(void *context);
    /* The little-endian word at an address that is a multiple of 4. */
    uint32_t (*read)(void *context, uint32_t address);
    /* Program the low `unit` bytes of `value`. */
    void (*write)(void *context, uint32_t address, uint32_t value);
    /* Set bank 0 or 1 to all ones. NULL for EEPROM, where any byte can be written again. */
    void (*erase)(void *context, uint8_t bank);
    uint32_t bank_size; /* bytes, a multiple of 4 */
    uint8_t unit;       /* bytes in one write: 1 or 4 */
    bool erase_stalls;  /* an erase stops the processor, so none starts while the pins are driven */
    /* Where `write` changes only a copy in RAM: keep that copy, and return whether it worked. It is
     * called as a save ends, and `erase_stalls` then speaks of it too. Otherwise NULL. */
    bool (*commit)(void *context);
} tt_storage;
/* cffi: end */

/* Firmware has one storage, and can let the compiler see which, and drop what it does not need. */
#ifdef TT_FIXED_BOARD
extern const tt_storage hal_storage;
#endif

#endif
