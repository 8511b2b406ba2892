/* The larger primitives for AVR, of which there is room for one copy. Each gives the same bits as
 * the portable one of its name in tt_gain.h or tt_q24.h.
 *
 * A call from C would make the compiler save twelve registers' worth of values, so each routine
 * is called from assembly that names only the registers that it changes. x is r22 to r25, and is
 * also the result, and y is r18 to r21. A routine that works on sizes keeps the sign in T. */
#ifndef TT_CPU_AVR_CALLS_H
#define TT_CPU_AVR_CALLS_H

/* clang-format off */
#define TT_ROUTINE static __attribute__((naked, noinline, noclone, unused)) void
#define TT_IN(type, name, where, value) register type name __asm__(where) = (value)
/* Works a value out now. GCC could wait until x is filled, and a 32-bit multiply would spoil x. */
#define TT_READY(value) if (!TT_CONSTANT(value)) __asm__("" : "+r"(value))
#define TT_CALL "%~call %x[to]\n"
#define TT_JUMP_TO "%~jmp %x[to]\n"

#define TT_NEGATE(a, b, c, d) \
    "com " d "\n com " c "\n com " b "\n neg " a "\n sbci " b ", -1\n sbci " c ", -1\n sbci " d ", -1\n"
#define TT_NEGATE_X TT_NEGATE("r22", "r23", "r24", "r25")
#define TT_TAKE_SIGN "bst r25, 7\n brtc 8f\n" TT_NEGATE_X "8:"
#define TT_RETURN_SIGNED "brtc 9f\n" TT_NEGATE_X "9: ret\n"
#define TT_FILL(top) "ldi r22, 0xFF\n ldi r23, 0xFF\n ldi r24, 0xFF\n ldi r25, " top "\n"

/* r26:x = x * factor, for a factor that is a power of two, so that no two products overlap. */
#define TT_SPREAD(factor) \
    "mul r25, " factor "\n mov r25, r0\n mov r26, r1\n mul r24, " factor "\n mov r24, r0\n or r25, r1\n" \
    "mul r23, " factor "\n mov r23, r0\n or r24, r1\n mul r22, " factor "\n mov r22, r0\n or r23, r1\n" \
    "clr r1\n"

/* A top byte from -0x3F to 0x3F fits, and so does -0x40 unless the other bytes are 0. */
TT_ROUTINE tt_avr_hold(void) {
    __asm__("cpi r25, 0xC0\n brmi 3f\n breq 2f\n 1: ret\n"
            "2: mov r0, r22\n or r0, r23\n or r0, r24\n brne 1b\n"
            "3: tst r25\n brpl 5f\n"
            "ldi r22, 1\n ldi r23, 0\n ldi r24, 0\n ldi r25, 0xC0\n ret\n"
            "5:" TT_FILL("0x3F") "ret");
}

#define tt_q24 tt_q24
TT_INLINE int32_t tt_q24(int32_t value) {
    TT_IN(int32_t, x, "r22", value);
    __asm__(TT_CALL : "+r"(x) : [to] "i"(tt_avr_hold));
    return x;
}

/* x = r19:r18 * r21:r20. */
TT_ROUTINE tt_avr_mul16(void) {
    __asm__(TT_NAME(a, 18) TT_NAME(b, 20) TT_NAME(v, 22) TT_NAME(0, 26) "clr .L0\n" TT_MUL "clr r1\n ret");
}

#define tt_mul_shared tt_mul_shared
TT_INLINE int32_t tt_mul_shared(int16_t first, int16_t second) {
    TT_READY(second);
    TT_IN(int16_t, a, "r18", first);
    TT_IN(int16_t, b, "r20", second);
    register int32_t x __asm__("r22");
    __asm__(TT_CALL : "=r"(x) : "r"(a), "r"(b), [to] "i"(tt_avr_mul16) : "r26");
    return x;
}

/* Most values are below 1, and so have no top byte. The sizes are ordered to make y such a one, so
 * that r21 is 0. The product is summed a row at a time, with r26 for a byte that has no place yet. */
#define TT_TERM(a, b, low, high) "mul " #a ", " #b "\n add " #low ", r0\n adc " #high ", r1\n"
#define TT_CARRY_OUT "clr r26\n adc r26, r21\n"
TT_ROUTINE tt_avr_mul(void) {
    __asm__("mov r0, r25\n eor r0, r21\n bst r0, 7\n"
            "tst r25\n brpl 1f\n" TT_NEGATE_X
            "1: tst r21\n breq 3f\n brpl 2f\n" TT_NEGATE("r18", "r19", "r20", "r21") "tst r21\n breq 3f\n"
            "2: cpse r25, r1\n rjmp 7f\n"
            "movw r26, r22\n movw r22, r18\n movw r18, r26\n movw r26, r24\n movw r24, r20\n movw r20, r26\n"
            "3: mul r22, r18\n mov r26, r1\n clr r27\n" TT_TERM(r22, r19, r26, r27)
            "mul r22, r20\n clr r22\n add r27, r0\n adc r22, r1\n"
            TT_TERM(r23, r18, r26, r27) "adc r22, r21\n" TT_TERM(r23, r19, r27, r22) TT_CARRY_OUT
            "mul r23, r20\n mov r23, r26\n add r22, r0\n adc r23, r1\n"
            TT_TERM(r24, r18, r27, r22) "adc r23, r21\n" TT_CARRY_OUT
            TT_TERM(r24, r19, r22, r23) "adc r26, r21\n"
            "mul r24, r20\n mov r24, r26\n add r23, r0\n adc r24, r1\n"
            "tst r25\n breq 5f\n"
            TT_TERM(r25, r18, r22, r23) "adc r24, r21\n" TT_CARRY_OUT
            TT_TERM(r25, r19, r23, r24) "adc r26, r21\n"
            "mul r25, r20\n mov r25, r26\n add r24, r0\n adc r25, r1\n"
            "4: cpi r25, 0x40\n brsh 6f\n"
            "5: clr r1\n" TT_RETURN_SIGNED
            "6:" TT_FILL("0x3F") "rjmp 5b\n"
            /* Both have a top byte. x times y's waits on the stack, and so does the sign. */
            "7: mul r25, r21\n movw r26, r0\n cpi r26, 0x40\n sbci r27, 0\n brsh 6b\n"
            "mul r22, r21\n push r0\n mov r27, r1\n"
            "mul r23, r21\n add r0, r27\n push r0\n clr r27\n adc r27, r1\n"
            "mul r24, r21\n add r0, r27\n push r0\n adc r26, r1\n bld r26, 7\n push r26\n"
            "clr r21\n clt\n rcall 3b\n"
            "pop r21\n pop r20\n pop r19\n pop r18\n bst r21, 7\n andi r21, 0x7F\n"
            "add r22, r18\n adc r23, r19\n adc r24, r20\n adc r25, r21\n rjmp 4b");
}

#define tt_q24_product tt_q24_product
TT_INLINE int32_t tt_q24_product(int32_t a, int32_t b) {
    TT_READY(b);
    TT_IN(int32_t, x, "r22", a);
    TT_IN(int32_t, y, "r18", b);
    __asm__(TT_CALL : "+r"(x), "+r"(y) : [to] "i"(tt_avr_mul) : "r26", "r27");
    return x;
}

/* A size x times 2^r18, saturated or rounded down. A multiply moves it up by the odd bits, and whole
 * bytes move after that. r18 keeps its sign if that is positive. */
TT_ROUTINE tt_avr_scale(void) {
    __asm__("ldi r19, 1\n sbrc r18, 1\n ldi r19, 4\n sbrc r18, 0\n lsl r19\n sbrc r18, 2\n swap r19\n"
            TT_SPREAD("r19") "andi r18, 0xF8\n brpl 3f\n"
            "1: mov r22, r23\n mov r23, r24\n mov r24, r25\n mov r25, r26\n clr r26\n"
            "subi r18, -8\n brne 1b\n ret\n"
            "2: or r26, r25\n mov r25, r24\n mov r24, r23\n mov r23, r22\n clr r22\n subi r18, 8\n"
            "3: brne 2b\n cpi r25, 0x80\n cpc r26, r1\n brlo 4f\n" TT_FILL("0x7F") "4: ret");
}

#define tt_up tt_up
TT_INLINE int32_t tt_up(int32_t size, uint8_t shift) {
    TT_READY(shift);
    TT_IN(int32_t, x, "r22", size);
    TT_IN(uint8_t, count, "r18", shift);
    __asm__(TT_CALL : "+r"(x), "+r"(count) : [to] "i"(tt_avr_scale) : "r19", "r26");
    return x;
}

TT_ROUTINE tt_avr_shift(void) {
    __asm__(TT_TAKE_SIGN TT_CALL "cpi r25, 0x40\n brlo 1f\n" TT_FILL("0x3F") "1:" TT_RETURN_SIGNED
            : : [to] "i"(tt_avr_scale));
}

/* x * r18 / 2^8 towards zero, for a power of two. */
TT_ROUTINE tt_avr_down(void) {
    __asm__("mul r22, r18\n mov r19, r0\n mov r22, r1\n mul r23, r18\n or r22, r0\n mov r23, r1\n"
            "mul r24, r18\n or r23, r0\n mov r24, r1\n mul r25, r18\n or r24, r0\n"
            "tst r25\n mov r25, r1\n brmi 1f\n clr r1\n ret\n"
            "1: sub r25, r18\n clr r1\n cp r1, r19\n adc r22, r1\n adc r23, r1\n adc r24, r1\n adc r25, r1\n"
            "ret");
}

TT_ROUTINE tt_avr_halve(void) {
    __asm__("asr r25\n ror r24\n ror r23\n ror r22\n sbrs r25, 7\n ret\n"
            "adc r22, r1\n adc r23, r1\n adc r24, r1\n adc r25, r1\n ret");
}

/* x * 2^r18, a bit at a time. One that overflows leaves its sign in the carry flag. */
TT_ROUTINE tt_avr_double(void) {
    __asm__("1: lsl r22\n rol r23\n rol r24\n rol r25\n brvs 2f\n dec r18\n brne 1b\n" TT_JUMP_TO
            "2: ldi r25, 0x7F\n adc r25, r1\n" TT_JUMP_TO
            : : [to] "i"(tt_avr_hold));
}

#define tt_q24_shift tt_q24_shift
TT_INLINE int32_t tt_q24_shift(int32_t value, int8_t shift) {
    if (TT_CONSTANT(shift) && !TT_CONSTANT(value) && shift == -1) {
        TT_IN(int32_t, x, "r22", value);
        __asm__(TT_CALL : "+r"(x) : [to] "i"(tt_avr_halve));
        return x;
    }
    if (TT_CONSTANT(shift) && shift > 0 && shift <= 5) {
        TT_IN(int32_t, x, "r22", value);
        TT_IN(int8_t, count, "r18", shift);
        __asm__(TT_CALL : "+r"(x), "+r"(count) : [to] "i"(tt_avr_double));
        return x;
    }
    if (TT_CONSTANT(shift) && shift < 0 && shift >= -8) {
        if (TT_CONSTANT(value)) {
            return value / (1 << -shift);
        }
        TT_IN(int32_t, x, "r22", value);
        TT_IN(uint8_t, factor, "r18", (uint8_t)(1 << (8 + shift)));
        __asm__(TT_CALL : "+r"(x) : "r"(factor), [to] "i"(tt_avr_down) : "r19");
        return x;
    }
    TT_READY(shift);
    TT_IN(int32_t, x, "r22", value);
    TT_IN(int8_t, count, "r18", shift);
    __asm__(TT_CALL : "+r"(x), "+r"(count) : [to] "i"(tt_avr_shift) : "r19", "r26");
    return x;
}

/* x * r21:r20 / 2^16 * 2^r18. The product takes the place of x a row at a time, with r19 for a byte
 * that has no place. It then moves down by the nearest count of bytes, and up or down by bits. */
#define TT_ROW(byte, low, high) \
    TT_TERM(byte, r20, low, high) "clr r19\n rol r19\n mul " #byte ", r21\n mov " #byte ", r19\n" \
    "add " #high ", r0\n adc " #byte ", r1\n"
TT_ROUTINE tt_avr_gain(void) {
    __asm__(TT_TAKE_SIGN "cp r1, r18\n brge 1f\n" TT_CALL
            "1: mul r22, r20\n mov r19, r1\n mul r22, r21\n clr r22\n add r19, r0\n adc r22, r1\n"
            TT_ROW(r23, r19, r22) TT_ROW(r24, r22, r23) TT_ROW(r25, r23, r24)
            "clr r1\n tst r18\n brpl 4f\n"
            "2: cpi r18, -4\n brge 3f\n"
            "mov r19, r22\n mov r22, r23\n mov r23, r24\n mov r24, r25\n clr r25\n subi r18, -8\n brmi 2b\n"
            "5: lsl r19\n dec r18\n brmi 6f\n rol r22\n rol r23\n rol r24\n rol r25\n rjmp 5b\n"
            "3: lsr r25\n ror r24\n ror r23\n ror r22\n inc r18\n brne 3b\n"
            "6: adc r22, r1\n adc r23, r1\n adc r24, r1\n adc r25, r1\n"
            "4:" TT_RETURN_SIGNED
            : : [to] "i"(tt_avr_scale));
}

TT_INLINE int32_t tt_avr_mul_gain(int32_t value, uint16_t mantissa, int8_t shift) {
    TT_READY(mantissa);
    TT_READY(shift);
    TT_IN(int32_t, x, "r22", value);
    TT_IN(uint16_t, factor, "r20", mantissa);
    TT_IN(int8_t, count, "r18", shift);
    __asm__(TT_CALL : "+r"(x), "+r"(count) : "r"(factor), [to] "i"(tt_avr_gain) : "r19", "r26");
    return x;
}
#define tt_mul_gain_sat(x, gain) \
    __extension__({ \
        const tt_gain tt_by = (gain); \
        tt_avr_mul_gain((x), tt_by.mantissa, (int8_t)tt_by.shift); \
    })

/* x - *Z, and x + *Z. */
#define TT_WITH_STATE(first, rest) \
    "ld r0, Z\n" first " r22, r0\n ldd r0, Z+1\n" rest " r23, r0\n" \
    "ldd r0, Z+2\n" rest " r24, r0\n ldd r0, Z+3\n" rest " r25, r0\n"

TT_ROUTINE tt_avr_follow(void) {
    __asm__(TT_WITH_STATE("sub", "sbc") TT_CALL TT_WITH_STATE("add", "adc")
            "st Z, r22\n std Z+1, r23\n std Z+2, r24\n std Z+3, r25\n ret"
            : : [to] "i"(tt_avr_mul));
}

#define tt_q24_follow tt_q24_follow
TT_INLINE int32_t tt_q24_follow(int32_t *state, int32_t input, int32_t part) {
    TT_READY(part);
    TT_IN(int32_t, x, "r22", input);
    TT_IN(int32_t, y, "r18", part);
    __asm__ volatile(TT_CALL : "+r"(x), "+r"(y) : "z"(state), [to] "i"(tt_avr_follow)
                     : "r26", "r27", "memory");
    return x;
}

#define TT_STEP_STATE(add, byte, from) "ldd r0, Z+" #byte "\n" add " r0, " from "\n std Z+" #byte ", r0\n"
TT_ROUTINE tt_avr_smooth(void) {
    __asm__(TT_WITH_STATE("sub", "sbc") TT_CALL TT_STEP_STATE("add", 0, "r22")
            TT_STEP_STATE("adc", 1, "r23") TT_STEP_STATE("adc", 2, "r24") TT_STEP_STATE("adc", 3, "r25") "ret"
            : : [to] "i"(tt_avr_gain));
}

TT_INLINE int32_t tt_avr_smooth_by(int32_t *state, int32_t input, uint16_t mantissa, int8_t shift) {
    TT_READY(mantissa);
    TT_READY(shift);
    TT_IN(int32_t, x, "r22", input);
    TT_IN(uint16_t, factor, "r20", mantissa);
    TT_IN(int8_t, count, "r18", shift);
    __asm__ volatile(TT_CALL : "+r"(x), "+r"(count) : "r"(factor), "z"(state), [to] "i"(tt_avr_smooth)
                     : "r19", "r26", "memory");
    return x;
}
#define tt_smooth(state, input, gain) \
    __extension__({ \
        const tt_gain tt_by = (gain); \
        tt_avr_smooth_by((state), (input), tt_by.mantissa, (int8_t)tt_by.shift); \
    })

#define TT_COMPARE "cp r22, r18\n cpc r23, r19\n cpc r24, r20\n cpc r25, r21\n"
#define TT_TAKE_Y "movw r22, r18\n movw r24, r20\n"
TT_ROUTINE tt_avr_max(void) {
    __asm__(TT_COMPARE "brge 1f\n" TT_TAKE_Y "1: ret");
}

TT_ROUTINE tt_avr_min(void) {
    __asm__(TT_COMPARE "brlt 1f\n" TT_TAKE_Y "1: ret");
}

/* For a negative x, a sum with the limit that is still negative shows it to be beyond that. */
TT_ROUTINE tt_avr_within(void) {
    __asm__("bst r25, 7\n brts 1f\n" TT_COMPARE "brge 2f\n ret\n"
            "1: mov r0, r22\n add r0, r18\n mov r0, r23\n adc r0, r19\n mov r0, r24\n adc r0, r20\n"
            "mov r0, r25\n adc r0, r21\n brpl 9f\n"
            "2:" TT_TAKE_Y TT_RETURN_SIGNED);
}

TT_ROUTINE tt_avr_negate(void) {
    __asm__(TT_NEGATE_X "ret");
}

#define TT_OF_TWO(name, routine) \
    TT_INLINE int32_t name(int32_t a, int32_t b) { \
        TT_READY(b); \
        TT_IN(int32_t, x, "r22", a); \
        TT_IN(int32_t, y, "r18", b); \
        __asm__(TT_CALL : "+r"(x) : "r"(y), [to] "i"(routine)); \
        return x; \
    }
#define tt_q24_max tt_q24_max
TT_OF_TWO(tt_q24_max, tt_avr_max)
TT_OF_TWO(tt_q24_min, tt_avr_min)
TT_OF_TWO(tt_q24_within, tt_avr_within)

#define tt_magnitude tt_magnitude
TT_INLINE int32_t tt_magnitude(int32_t value) {
    if (TT_CONSTANT(value)) {
        return value < 0 ? -value : value;
    }
    TT_IN(int32_t, x, "r22", value);
    __asm__("sbrc r25, 7\n" TT_CALL : "+r"(x) : [to] "i"(tt_avr_negate));
    return x;
}

#define tt_signed tt_signed
TT_INLINE int32_t tt_signed(int32_t size, int32_t like) {
    if (TT_CONSTANT(like < 0)) {
        return like < 0 ? -size : size;
    }
    const uint8_t top = (uint8_t)((uint32_t)like >> 24);
    TT_IN(int32_t, x, "r22", size);
    __asm__("sbrc %[top], 7\n" TT_CALL : "+r"(x) : [top] "r"(top), [to] "i"(tt_avr_negate));
    return x;
}

/* x moved up until its top bit is set, or 31 times. r18 counts down from 32. */
TT_ROUTINE tt_avr_normalise(void) {
    __asm__("ldi r18, 32\n rjmp 2f\n"
            "1: mov r25, r24\n mov r24, r23\n mov r23, r22\n clr r22\n subi r18, 8\n cpi r18, 8\n breq 4f\n"
            "2: tst r25\n breq 1b\n rjmp 4f\n"
            "3: lsl r23\n rol r24\n rol r25\n dec r18\n"
            "4: cpi r18, 1\n sbrs r25, 7\n brne 3b\n ret");
}

#define tt_gain_of(value) \
    __extension__({ \
        TT_IN(uint32_t, tt_x, "r22", (value)); \
        register uint8_t tt_bits __asm__("r18"); \
        __asm__(TT_CALL : "+r"(tt_x), "=r"(tt_bits) : [to] "i"(tt_avr_normalise)); \
        tt_gain_from((uint16_t)(tt_x >> 16), tt_bits); \
    })

/* x / 2^9 to nearest, held to +-32767. */
TT_ROUTINE tt_avr_to_q15(void) {
    __asm__(TT_TAKE_SIGN "subi r23, -1\n sbci r24, -1\n sbci r25, -1\n"
            "tst r25\n breq 1f\n ldi r23, 0xFF\n ldi r24, 0xFF\n"
            "1: lsr r24\n ror r23\n mov r25, r24\n mov r24, r23\n"
            "brtc 2f\n neg r25\n neg r24\n sbc r25, r1\n 2: ret");
}

#define tt_q24_to_q15 tt_q24_to_q15
TT_INLINE int16_t tt_q24_to_q15(int32_t value) {
    TT_IN(int32_t, x, "r22", value);
    __asm__(TT_CALL : "+r"(x) : [to] "i"(tt_avr_to_q15));
    return (int16_t)(x >> 16);
}

#define tt_q24_from_q15 tt_q24_from_q15
TT_INLINE int32_t tt_q24_from_q15(int16_t value) {
    if (TT_CONSTANT(value)) {
        return (int32_t)value * 512;
    }
    int32_t x;
    __asm__("mov %B0, %A1\n mov %C0, %B1\n clr %A0\n lsl %B0\n rol %C0\n sbc %D0, %D0"
            : "=&r"(x) : "r"(value));
    return x;
}
/* clang-format on */

#endif
