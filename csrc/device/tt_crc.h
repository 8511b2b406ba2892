/* The CRC-32 of zlib: start from TT_CRC_START, and invert at the end. */
#ifndef TT_CRC_H
#define TT_CRC_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TT_CRC_START UINT32_C(0xFFFFFFFF)

uint32_t tt_crc_byte(uint32_t crc, uint8_t byte);
uint32_t tt_crc_word(uint32_t crc, uint32_t word);

#ifdef __cplusplus
}
#endif

#endif
