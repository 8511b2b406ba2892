/* The controller's primitives for Cortex-M3 and up. Each gives the same bits as the portable one of
 * its name in tt_gain.h or tt_q24.h. A shift by a register takes any count up to 255. */
#ifndef TT_CPU_THUMB2_Q24_H
#define TT_CPU_THUMB2_Q24_H

/* clang-format off */
#define tt_signed tt_signed
TT_INLINE int32_t tt_signed(int32_t size, int32_t like) {
    return (size ^ (like >> 31)) - (like >> 31);
}

/* ssat reaches -2^30, which is one too far. qdsub gives 1 - 2 x, and saturates at both steps. */
#define tt_q24 tt_q24
TT_INLINE int32_t tt_q24(int32_t x) {
#if defined(__ARM_FEATURE_DSP)
    __asm__("qdsub %0, %1, %2" : "=r"(x) : "r"(1), "r"(x));
    return -(x >> 1);
#else
    __asm__("ssat %0, #31, %1\n cmp %0, #0xC0000000\n it eq\n addeq %0, #1" : "=l"(x) : "r"(x) : "cc");
    return x;
#endif
}

/* A negative product is worked on as one less, which both rounds it towards zero and holds it to
 * the same size as a positive one. */
#define tt_q24_product tt_q24_product
TT_INLINE int32_t tt_q24_product(int32_t a, int32_t b) {
    int32_t low, high;
    __asm__("smull %0, %1, %2, %3\n adds %0, %0, %1, asr #31\n adc %1, %1, %1, asr #31\n"
            "ssat %1, #24, %1\n lsrs %0, %0, #24\n orr %0, %0, %1, lsl #8\n"
            "ssat %0, #31, %0\n sub %0, %0, %0, asr #31"
            : "=r"(low), "=r"(high) : "r"(a), "r"(b) : "cc");
    return low;
}

#define tt_part_of tt_part_of
TT_INLINE int32_t tt_part_of(int32_t size, uint16_t part) {
    uint32_t low; /* GCC would allow for a sign that is not there */
    __asm__("umull %0, %1, %2, %3" : "=r"(low), "=r"(size) : "r"(size), "r"((uint32_t)part << 16));
    return size;
}

#define tt_down_round tt_down_round
TT_INLINE int32_t tt_down_round(int32_t size, uint8_t count) {
    __asm__("lsrs %0, %1, %2\n adc %0, %0, #0" : "=r"(size) : "r"(size), "r"((int32_t)count) : "cc");
    return size;
}
/* clang-format on */

#endif
