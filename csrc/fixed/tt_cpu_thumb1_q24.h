/* The controller's primitives for Cortex-M0. Each gives the same bits as the portable one of its
 * name in tt_gain.h or tt_q24.h. A shift by a register takes any count up to 255. */
#ifndef TT_CPU_THUMB1_Q24_H
#define TT_CPU_THUMB1_Q24_H

/* clang-format off */
/* A value is in range if neither it nor its negative overflows when doubled. */
#define tt_q24 tt_q24
TT_INLINE int32_t tt_q24(int32_t x) {
    int32_t spare;
    __asm__(TT_UNIFIED "adds %1, %0, %0\n bvs 1f\n negs %1, %1\n bvc 2f\n"
            "1: asrs %1, %0, #31\n movs %0, #0\n mvns %0, %0\n lsrs %0, #2\n eors %0, %1\n subs %0, %1\n"
            "2:"
            : "+l"(x), "=&l"(spare) : : "cc");
    return x;
}

/* (high 2^32 + middle 2^16 + the bottom half of low) / 2^24, rounded towards zero. */
TT_INLINE int32_t tt_join_q24(int32_t high, int32_t middle, int32_t low) {
    int32_t spare;
    __asm__(TT_UNIFIED "lsls %0, #8\n asrs %3, %1, #8\n adds %0, %3\n bpl 1f\n"
            "lsls %1, #24\n bne 2f\n lsls %2, #16\n beq 1f\n 2: adds %0, #1\n 1:"
            : "+l"(high), "+l"(middle), "+l"(low), "=&l"(spare) : : "cc");
    return high;
}

/* By halves of 16 bits. */
#define tt_q24_product tt_q24_product
static __attribute__((noinline, unused)) int32_t tt_q24_product(int32_t a, int32_t b) {
    int32_t x, middle, low;
    __asm__(TT_UNIFIED
            "uxth %[x], %[high]\n asrs %[high], #16\n uxth %[middle], %[b]\n asrs %[b], #16\n"
            "movs %[low], %[x]\n muls %[low], %[middle]\n"
            "muls %[middle], %[high]\n muls %[x], %[b]\n muls %[high], %[b]\n"
            "lsrs %[b], %[low], #16\n adds %[middle], %[b]\n adds %[middle], %[x]\n bvc 1f\n"
            /* middle wrapped, so high takes what it lost */
            "asrs %[b], %[middle], #31\n lsls %[b], #1\n adds %[b], #1\n lsls %[b], #16\n subs %[high], %[b]\n"
            "1:"
            : [high] "+l"(a), [b] "+l"(b), [x] "=&l"(x), [middle] "=&l"(middle), [low] "=&l"(low)
            : : "cc");
    uint32_t beyond = (uint32_t)(a >> 21) + 1;
    __asm__("" : "+l"(beyond)); /* or Clang turns the test round, and has to build a constant */
    if (__builtin_expect(beyond > 1, 0)) {
        return tt_q24(tt_join_q24(tt_clamp(a, -(3 << 21), 3 << 21), middle, low));
    }
    return tt_join_q24(a, middle, low);
}

#define tt_down_round tt_down_round
TT_INLINE int32_t tt_down_round(int32_t size, uint8_t count) {
    __asm__(TT_UNIFIED "lsrs %0, %1\n adcs %0, %2" : "+&l"(size) : "l"((int32_t)count), "l"(0) : "cc");
    return size;
}
/* clang-format on */

#endif
