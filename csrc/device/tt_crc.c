#include "tt_crc.h"

#include <stdbool.h>

#define POLYNOMIAL UINT32_C(0xEDB88320)

uint32_t tt_crc_byte(uint32_t crc, uint8_t byte) {
    crc ^= byte;
    for (uint8_t bit = 0; bit < 8; bit++) {
        bool odd = (crc & 1U) != 0;
        crc >>= 1;
        if (odd) {
            crc ^= POLYNOMIAL;
        }
    }
    return crc;
}

uint32_t tt_crc_word(uint32_t crc, uint32_t word) {
    for (uint8_t i = 0; i < 4; i++) {
        crc = tt_crc_byte(crc, (uint8_t)word);
        word >>= 8;
    }
    return crc;
}
