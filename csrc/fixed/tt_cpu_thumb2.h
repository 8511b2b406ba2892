/* Primitives for Cortex-M3 and up. Each gives the same bits as the portable one of its name. */
#ifndef TT_CPU_THUMB2_H
#define TT_CPU_THUMB2_H

#define TT_UPDATE_RUN 32
#define TT_COUNTS_ZEROS

#define tt_sat31 tt_sat31
TT_INLINE int32_t tt_sat31(int32_t value) {
    __asm__("ssat %0, #31, %1" : "=r"(value) : "r"(value));
    return value;
}

#define tt_mul_add_q16_round tt_mul_add_q16_round
TT_INLINE int32_t tt_mul_add_q16_round(int32_t sum, int32_t a, int16_t b) {
#ifdef __ARM_FEATURE_DSP
    __asm__("smmlar %0, %1, %2, %3" : "=r"(sum) : "r"(a), "r"(b * 0x10000), "r"(sum));
#else
    uint32_t low;
    __asm__("mov %1, #0x80000000\n smlal %1, %0, %2, %3"
            : "+r"(sum), "=&r"(low)
            : "r"(a), "r"(b * 0x10000));
#endif
    return sum;
}

#define tt_mul_q16_round tt_mul_q16_round
TT_INLINE int32_t tt_mul_q16_round(int32_t a, int16_t b) {
#ifdef __ARM_FEATURE_DSP
    __asm__("smmulr %0, %1, %2" : "=r"(a) : "r"(a), "r"(b * 0x10000));
    return a;
#else
    const int64_t product = (int64_t)a * (b * 0x10000);
    return (int32_t)(product >> 32) + (int32_t)((uint32_t)product >> 31);
#endif
}

#define tt_mul_uq16_floor tt_mul_uq16_floor
TT_INLINE int32_t tt_mul_uq16_floor(int32_t a, uint16_t part) {
    if (part < 0x8000) {
        return (int32_t)((int64_t)a * (part * 0x10000) >> 32);
    }
    return (int32_t)((int64_t)a * part >> 16);
}

/* From a half up, `part` has the sign bit, so the way is taken back from the other end. */
#define tt_approach_by tt_approach_by
TT_INLINE int32_t tt_approach_by(int32_t from, int32_t to, uint16_t part) {
    const int32_t start = part < 0x8000 ? from : to, wide = (int16_t)part * 0x10000;
#ifdef __ARM_FEATURE_DSP
    __asm__("smmla %0, %1, %2, %3" : "=r"(from) : "r"(to - from), "r"(wide), "r"(start));
    return from;
#else
    return start + (int32_t)((int64_t)(to - from) * wide >> 32);
#endif
}

/* A constant in a register can be added by the multiply itself. */
#define tt_mul_q14_round tt_mul_q14_round
TT_INLINE int16_t tt_mul_q14_round(int16_t a, int16_t b) {
    int32_t half = 0x2000;
    __asm__("" : "+r"(half));
    return tt_fit16((a * b + half) >> 14);
}

#if defined(__OPTIMIZE__) && !defined(__clang__) /* Clang finds these by itself */
#define TT_LOADS_TWO_WORDS
#if __GNUC__ >= 11
#define tt_saturate_to(value, bits) ((int32_t)__builtin_arm_ssat(value, bits))
#else /* several Arduino cores keep a GCC that lacks the built-in */
#define tt_saturate_to(value, bits)                                                                \
    __extension__({                                                                                \
        int32_t saturated;                                                                         \
        __asm__("ssat %0, %1, %2" : "=r"(saturated) : "n"(bits), "r"(value));                      \
        saturated;                                                                                 \
    })
#endif

#define tt_load_pair tt_load_pair
TT_INLINE void tt_load_pair(const int32_t *words, int32_t *first, int32_t *second) {
    __asm__("ldrd %0, %1, %2" : "=&r"(*first), "=r"(*second) : "Uv"(words[0]), "m"(words[1]));
}

TT_INLINE void tt_store_pair(int32_t *words, int32_t first, int32_t second) {
    __asm__("strd %2, %3, %0" : "=Uv"(words[0]), "=m"(words[1]) : "r"(first), "r"(second));
}
#endif

TT_INLINE int32_t tt_pair(const int16_t *values) {
    typedef struct __attribute__((packed, may_alias, aligned(2))) {
        int32_t pair;
    } unaligned;
    return ((const unaligned *)(const void *)values)->pair;
}

#ifdef __OPTIMIZE__
#define TT_WIDE_WORDS(inputs, units) ((inputs) <= 32 && (units) > 1 ? (inputs) / 2 * 2 : 0)

/* Each value in the top half of a word, which is how a multiply that rounds takes it. */
TT_INLINE void tt_widen_pairs(int32_t *to, const int16_t *from, int pairs) {
#if __GNUC__ >= 8 || defined(__clang__)
#pragma GCC unroll 16
#endif
    for (int i = 0; i < 2 * pairs; i += 2) {
        const uint32_t pair = (uint32_t)tt_pair(&from[i]);
        to[i] = (int32_t)(pair << 16);
        to[i + 1] = (int32_t)(pair & 0xFFFF0000U);
    }
}

/* clang-format off */
#ifdef __ARM_FEATURE_DSP
#define TT_ADD_STEP(goal, x) "smmlar " goal ", %[step], " x ", " goal "\n"
#define TT_ADD_PART(weight, gap, start) "smmla " weight ", " gap ", %[part], " start "\n"
#define TT_KEEP_TOPS "pkhtb %[x], r4, r2, asr #16\n str %[x], [%[cell], #-(4 * %c[tops] + 12 * .Lpair)]\n"
#define TT_CLOBBERED "r2", "r3", "r4", "r5"
#else
#define TT_ADD_STEP(goal, x) "mov r6, #0x80000000\n smlal r6, " goal ", %[step], " x "\n"
#define TT_ADD_PART(weight, gap, start) "smull r6, " gap ", " gap ", %[part]\n add " weight ", " start ", " gap "\n"
#define TT_KEEP_TOPS
#define TT_CLOBBERED "r2", "r3", "r4", "r5", "r6"
#endif
#define TT_CELL(weight, goal, x) \
    TT_ADD_STEP(goal, x) "ssat " goal ", #31, " goal "\n sub " x ", " goal ", " weight "\n" \
    ".if %c[shift]\n add " weight ", " weight ", " x ", asr %[shift]\n" \
    ".elseif %c[follow] < 0x8000\n" TT_ADD_PART(weight, x, weight) \
    ".else\n" TT_ADD_PART(weight, x, goal) ".endif\n"
#define TT_PAIRS(part_operand) \
    __asm__ volatile(".set .Lpair, 0\n .rept %c[pairs]\n" \
                     "ldrd %[x], %[y], [%[wide], #8 * .Lpair]\n ldm %[cell], {r2, r3, r4, r5}\n" \
                     TT_CELL("r2", "r3", "%[x]") TT_CELL("r4", "r5", "%[y]") TT_KEEP_TOPS \
                     "stm %[cell]!, {r2, r3, r4, r5}\n .set .Lpair, .Lpair + 1\n .endr" \
                     : [cell] "+&r"(cell), [x] "=&r"(x), [y] "=&r"(y) \
                     : [step] "r"(step), [wide] "r"(wide), [pairs] "n"(pairs), [tops] "n"(tops), \
                       [follow] "n"((int32_t)follow), [shift] "n"(shift), [part] part_operand \
                     : TT_CLOBBERED, "memory")

/* tt_cell_update and tt_keep_tops for the first pairs of a row, whose `tops` words lie before `cell`.
 * One instruction moves a pair's four words, which no compiler arranges. Gives the next cell. */
#define tt_pairs_step tt_pairs_step
TT_INLINE int32_t *tt_pairs_step(int32_t *cell, int32_t step, const int32_t *wide, int pairs, int tops,
                                 uint16_t follow, int shift) {
    int32_t x, y;
    if (shift) {
        TT_PAIRS("n"(0));
    } else {
        TT_PAIRS("r"((int16_t)follow * 0x10000));
    }
    return cell;
}
/* clang-format on */
#endif

#ifdef __ARM_FEATURE_DSP /* Cortex-M4 and up: two 16-bit products in one instruction */
#define TT_PACKED_TOPS
#define TT_ALIGNED __attribute__((aligned(4)))

typedef int32_t __attribute__((may_alias)) tt_aligned_pair;

TT_INLINE int32_t tt_pair_add(int32_t sum, int32_t a, int32_t b) {
    __asm__("smlad %0, %1, %2, %3" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
    return sum;
}

/* The top halves of two weights, as one word. */
TT_INLINE int32_t tt_pack_tops(int32_t first, int32_t second) {
    __asm__("pkhtb %0, %1, %2, asr #16" : "=r"(first) : "r"(second), "r"(first));
    return first;
}

/* An aligned copy of the inputs loads four at a time. */
#define TT_COPY_INPUTS(count) ((count) > 8 && (count) <= 32)

TT_INLINE void tt_copy(int16_t *to, const int16_t *from, int count) {
#if __GNUC__ >= 8
#pragma GCC unroll 16
#endif
    for (int i = 0; i < count - 1; i += 2) {
        int32_t pair = tt_pair(&from[i]);
        __asm__("" : "+r"(pair)); /* never a call to the C library */
        *(tt_aligned_pair *)(void *)&to[i] = pair;
    }
    if (count % 2) {
        to[count - 1] = from[count - 1];
    }
}

/* tt_four_products of packed tops, of which there are `count` if that is less than four. */
TT_INLINE int32_t tt_packed_products(const int32_t *tops, const int16_t *x, int count) {
#ifdef TT_LOADS_TWO_WORDS
    if (count >= 4 && TT_CONSTANT((uintptr_t)x % 4) && (uintptr_t)x % 4 == 0) {
        const tt_aligned_pair *pairs = (const tt_aligned_pair *)(const void *)x;
        int32_t sum, tops2, x1, x2;
        __asm__("ldrd %0, %1, %4\n ldrd %2, %3, %5\n smlad %0, %0, %2, %8\n smlad %0, %1, %3, %0"
                : "=&r"(sum), "=&r"(tops2), "=&r"(x1), "=&r"(x2)
                : "Uv"(tops[0]), "Uv"(pairs[0]), "m"(tops[1]), "m"(pairs[1]), "r"(-1));
        return sum;
    }
#endif
    const int32_t two = tt_pair_add(-1, tops[0], count > 1 ? tt_pair(x) : (uint16_t)x[0]);
    return count > 2 ? tt_pair_add(two, tops[1], count > 3 ? tt_pair(&x[2]) : (uint16_t)x[2]) : two;
}
#endif

#define tt_interpolate tt_interpolate
TT_INLINE int16_t tt_interpolate(const int16_t *table, int32_t z) {
    const int32_t sign = z >> 31;
    uint32_t size;
    __asm__("usat %0, #21, %1" : "=r"(size) : "r"(z ^ sign));
    __asm__("" : "+r"(table)); /* or it is reached from another array, at one instruction more */
    const int16_t *ends = &table[size >> 12];
    const int32_t part = (int32_t)(size & 0xFFF);
#ifdef __ARM_FEATURE_DSP
    const int32_t y = tt_pair_add(0x800, tt_pair(ends), (part << 16) - part + 0x1000) >> 12;
#else
    int32_t half = 0x800;
    __asm__("" : "+r"(half));
    const int32_t pair = tt_pair(ends), low = pair & 0xFFFF;
    const int32_t y = low + ((((pair >> 16) - low) * part + half) >> 12);
#endif
    return (int16_t)((y ^ sign) - sign);
}

#endif
