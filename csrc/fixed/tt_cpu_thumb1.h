/* Primitives for Cortex-M0. Each gives the same bits as the portable one of its name.
 *
 * A product has only 32 bits here, and few instructions reach past register r7. */
#ifndef TT_CPU_THUMB1_H
#define TT_CPU_THUMB1_H

#define TT_UPDATE_RUN 4
#define TT_SATURATE_BY_SHIFTS
#define TT_FORGET(pointer) __asm__("" : "+r"(pointer))

/* A private copy of a few inputs stays in registers. */
#define TT_COPY_INPUTS(count) ((count) <= 4)

TT_INLINE void tt_copy(int16_t *to, const int16_t *from, int count) {
    to[0] = from[0];
    to[1 % count] = from[1 % count];
    to[2 % count] = from[2 % count];
    to[3 % count] = from[3 % count];
}

/* clang-format off */
#define TT_UNIFIED ".syntax unified\n"

TT_INLINE int32_t tt_low_half(int32_t value) {
    __asm__("uxth %0, %1" : "=l"(value) : "l"(value));
    return value;
}

/* A signed half loads only by an offset in a register, and Clang would keep each such offset on the
 * stack. So there it is loaded another way, and gets its sign afterwards. */
#ifdef __clang__
#define tt_top tt_top
TT_INLINE int16_t tt_top(const int32_t *word) {
    int32_t whole = *word;
    __asm__("" : "+l"(whole));
    return tt_fit16(whole >> 16);
}

TT_INLINE int32_t tt_loaded(int16_t half) {
    int32_t whole;
    __asm__("sxth %0, %1" : "=l"(whole) : "l"((uint32_t)(uint16_t)half));
    return whole;
}
#else
#define tt_loaded(half) ((int32_t)(half))
#endif

/* One block, so that the compiler does not move the product through a high register. */
#define tt_mul_add tt_mul_add
TT_INLINE int32_t tt_mul_add(int32_t sum, int16_t a, int16_t b) {
    int32_t product = a;
    if (TT_CONSTANT(sum)) {
        return sum + product * tt_loaded(b);
    }
    __asm__(TT_UNIFIED "muls %1, %2\n adds %0, %1" : "+l"(sum), "+l"(product) : "l"(tt_loaded(b)) : "cc");
    return sum;
}

#define tt_mul_q14_round tt_mul_q14_round
TT_INLINE int16_t tt_mul_q14_round(int16_t a, int16_t b) {
    return tt_fit16((((a * b) >> 13) + 1) >> 1);
}

/* A shift leaves the rounding bit in the carry flag. */
#define tt_mul_q16_round tt_mul_q16_round
TT_INLINE int32_t tt_mul_q16_round(int32_t a, int16_t b) {
    int32_t high = (a >> 16) * b, low = tt_low_half(a) * b;
    __asm__(TT_UNIFIED "asrs %1, %1, #16\n adcs %0, %1" : "+l"(high), "+l"(low) : : "cc");
    return high;
}

/* A value fits in 31 bits if doubling it does not overflow. */
#define TT_SAT31(value, spare) \
    "cmn " value ", " value "\n bvc 1f\n" \
    "sbcs " value ", " value "\n movs " spare ", #3\n lsls " spare ", #30\n eors " value ", " spare "\n" \
    "1:"

#define tt_sat31 tt_sat31
TT_INLINE int32_t tt_sat31(int32_t value) {
    int32_t spare;
    __asm__(TT_UNIFIED TT_SAT31("%0", "%1") : "+l"(value), "=l"(spare) : : "cc");
    return value;
}

/* gap = tt_mul_uq16_floor(gap, part) */
#define TT_PORTION(gap, spare, part) \
    "uxth " spare ", " gap "\n muls " spare ", " part "\n lsrs " spare ", #16\n" \
    "asrs " gap ", #16\n muls " gap ", " part "\n adds " gap ", " spare "\n"

/* `code` moves a goal in r3. The rest of tt_cell_update follows, by a shift if there is one. */
#define TT_SETTLE(code, part) \
    TT_UNIFIED code TT_SAT31("r3", "r2") "ldr %[x], [%[cell]]\n subs r2, r3, %[x]\n" \
    part "adds r2, %[x]\n stm %[cell]!, {r2, r3}"
#define TT_SETTLES(code, use, ...) \
    if (shift) { \
        __asm__ volatile(TT_SETTLE(code, "asrs r2, %[shift]\n") \
                         : [cell] "+l"(*cell), [x] use "l"(x) \
                         : __VA_ARGS__, [shift] "n"(shift) : "r2", "r3", "cc", "memory"); \
    } else { \
        __asm__ volatile(TT_SETTLE(code, TT_PORTION("r2", "%[x]", "%[follow]") "ldr %[x], [%[cell]]\n") \
                         : [cell] "+l"(*cell), [x] "+&l"(x) \
                         : __VA_ARGS__, [follow] "l"(follow) : "r2", "r3", "cc", "memory"); \
    }

#define tt_cell_step tt_cell_step
TT_INLINE void tt_cell_step(int32_t **cell, int32_t step, int32_t x, int shift, unsigned follow) {
    TT_SETTLES("ldr r3, [%[cell], #4]\n"
               "movs r2, %[x]\n muls r2, %[low]\n asrs r2, #16\n adcs r3, r2\n"
               "muls %[x], %[high]\n adds r3, %[x]\n",
               "+&", [high] "l"(step >> 16), [low] "l"(tt_low_half(step)))
}

TT_INLINE void tt_cell_add(int32_t **cell, int32_t change, int shift, unsigned follow) {
    int32_t x = change;
    TT_SETTLES("ldr r3, [%[cell], #4]\n add r3, %[change]\n", "=", [change] "r"(change))
}

/* Each input twice, so that one load feeds both of its multiplies. A few inputs stay in registers
 * anyway, and a row or two would not repay the copy. */
#define TT_WIDE_WORDS(inputs, units) ((inputs) > 4 && (inputs) <= 32 && (units) > 2 ? (inputs) / 2 * 4 : 0)

TT_INLINE void tt_widen_pairs(int32_t *to, const int16_t *from, int pairs) {
#if __GNUC__ >= 8 || defined(__clang__)
#pragma GCC unroll 32
#endif
    for (int i = 0; i < 2 * pairs; i++) {
        to[2 * i] = to[2 * i + 1] = tt_loaded(from[i]);
    }
}

/* This takes all eight low registers. r7 may hold the frame, so it waits in r12. r2 is a second
 * pointer to the cells, or `follow` where that is no shift. */
#define TT_CELL \
    "ldm r0!, {r5, r6}\n muls r5, r3\n muls r6, r4\n asrs r5, #16\n adcs r6, r5\n" \
    ".if %c[shift]\n ldm r2!, {r5, r7}\n .else\n ldr r7, [r1, #4]\n ldr r5, [r1]\n .endif\n" \
    "adds r7, r6\n" TT_SAT31("r7", "r6") "subs r6, r7, r5\n" \
    ".if %c[shift]\n asrs r6, %[shift]\n .else\n" TT_PORTION("r6", "r5", "r2") "ldr r5, [r1]\n .endif\n" \
    "adds r5, r6\n stm r1!, {r5, r7}\n"
#define TT_CELLS(cells) \
    __asm__ volatile(TT_UNIFIED "mov r12, r7\n .if %c[shift]\n movs r2, r1\n .else\n" \
                     "movs r2, %[upper]\n lsls r2, #8\n adds r2, %[lower]\n .endif\n" cells "mov r7, r12" \
                     : "+l"(x), "+l"(to) \
                     : "l"(low), "l"(high), [shift] "n"(shift), [upper] "n"(follow >> 8), [lower] "n"(follow & 255) \
                     : "r2", "r5", "r6", "r12", "cc", "memory")
#define TT_FOUR_CELLS TT_CELL TT_CELL TT_CELL TT_CELL

#define tt_pairs_step tt_pairs_step
TT_INLINE int32_t *tt_pairs_step(int32_t *cell, int32_t step, const int32_t *wide, int pairs, int tops,
                                 uint16_t follow, int shift) {
    const int32_t bottom = tt_low_half(step);
    register const int32_t *x __asm__("r0") = wide;
    register int32_t *to __asm__("r1") = cell;
    register int32_t low __asm__("r3") = bottom;
    register int32_t high __asm__("r4") = step >> 16;
    (void)tops;
    for (int i = 0; i < pairs / 8; i++) {
        TT_CELLS(TT_FOUR_CELLS TT_FOUR_CELLS TT_FOUR_CELLS TT_FOUR_CELLS);
    }
    if (pairs & 4) {
        TT_CELLS(TT_FOUR_CELLS TT_FOUR_CELLS);
    }
    if (pairs & 2) {
        TT_CELLS(TT_FOUR_CELLS);
    }
    if (pairs & 1) {
        TT_CELLS(TT_CELL TT_CELL);
    }
    return to;
}

#ifdef __OPTIMIZE_SIZE__ /* GCC then leaves the high registers alone */
#define TT_HIGH "r"
#else
#define TT_HIGH "h"
#endif

#define tt_interpolate tt_interpolate
TT_INLINE int16_t tt_interpolate(const int16_t *table, int32_t z) {
    int32_t sign, y, rise;
    __asm__(TT_UNIFIED
            "asrs %[sign], %[z], #31\n eors %[z], %[sign]\n"
            "cmp %[z], %[end]\n ble 1f\n mov %[z], %[end]\n"
            "1: lsrs %[rise], %[z], #12\n lsls %[rise], #1\n add %[rise], %[table]\n"
            "ldrh %[y], [%[rise]]\n ldrh %[rise], [%[rise], #2]\n subs %[rise], %[y]\n"
            "lsls %[z], #20\n lsrs %[z], #20\n muls %[z], %[rise]\n asrs %[z], #12\n adcs %[y], %[z]\n"
            "eors %[y], %[sign]\n subs %[y], %[sign]"
            : [sign] "=&l"(sign), [y] "=&l"(y), [rise] "=&l"(rise), [z] "+&l"(z)
            : [end] TT_HIGH(TT_TANH_END), [table] TT_HIGH(table)
            : "cc");
    return tt_fit16(y);
}
/* clang-format on */

#endif
