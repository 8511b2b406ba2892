/* Primitives for AVR. Each gives the same bits as the portable one of its name.
 *
 * The sequences name their registers: .La and .Lb are factors, .Lv the value being built, .Lw a
 * weight and .L0 a zero, and .Lv+1 is the byte above .Lv. Each 8-bit product lands in r1:r0, and
 * the compiler needs r1 left at zero. Signed products take only r16 to r23. */
#ifndef TT_CPU_AVR_H
#define TT_CPU_AVR_H

/* clang-format off */
#define TT_NAME(name, number) ".set .L" #name ", " #number "\n"
#define TT_ZERO [zero] "r"((uint8_t)0)

/* Factors are moved to registers of our choosing: asked to find them, the compiler can fail. */
#define TT_TAKE_B TT_NAME(v, %r0) TT_NAME(0, %r[zero]) TT_NAME(b, 20) "movw .Lb, %[b]\n"
#define TT_TAKE_FACTORS TT_TAKE_B TT_NAME(a, 18) "movw .La, %[a]\n"
#define TT_FACTORS(first, second) [a] "r"(first), [b] "r"(second), TT_ZERO : "r18", "r19", "r20", "r21"

#define TT_EACH_BYTE(first, rest, to, from) \
    first " " to ", " from "\n"     rest " " to "+1, " from "+1\n" \
    rest " " to "+2, " from "+2\n"  rest " " to "+3, " from "+3\n"
#define TT_HALVE(word) "asr " word "+3\n ror " word "+2\n ror " word "+1\n ror " word "\n"
#define TT_DOUBLE(word) "lsl " word "\n rol " word "+1\n rol " word "+2\n rol " word "+3\n"

/* The compiler shifts by whole bytes well, but makes a loop of the bits that are left. */
#define TT_REPEAT(times, code, value) \
    do { \
        if ((times) & 1) { __asm__(code : "+r"(value)); } \
        if ((times) & 2) { __asm__(code code : "+r"(value)); } \
        if ((times) & 4) { __asm__(code code code code : "+r"(value)); } \
    } while (0)

#define tt_shift_down tt_shift_down
TT_INLINE int32_t tt_shift_down(int32_t value, int shift) {
    if (!TT_CONSTANT(shift) || TT_CONSTANT(value)) {
        return value >> shift;
    }
    if (shift / 8 == 1) {
        __asm__("mov %A0, %B0\n mov %B0, %C0\n mov %C0, %D0\n lsl %D0\n sbc %D0, %D0" : "+r"(value));
        TT_REPEAT(shift, "asr %C0\n ror %B0\n ror %A0\n", value);
    } else {
        value >>= shift & ~7;
        TT_REPEAT(shift, TT_HALVE("%r0"), value);
    }
    return value;
}

#define tt_shift_up tt_shift_up
TT_INLINE int32_t tt_shift_up(int32_t value, int shift) {
    if (!TT_CONSTANT(shift) || TT_CONSTANT(value)) {
        return value * ((int32_t)1 << shift);
    }
    if (shift == 15) {
        __asm__("lsr %C0\n ror %B0\n ror %A0\n movw %C0, %A0\n clr %A0\n clr %B0\n ror %B0" : "+r"(value));
    } else {
        value *= (int32_t)1 << (shift & ~7);
        TT_REPEAT(shift, TT_DOUBLE("%r0"), value);
    }
    return value;
}

#define tt_top tt_top
TT_INLINE int16_t tt_top(const int32_t *word) {
    typedef int16_t __attribute__((may_alias)) half;
    return ((const half *)word)[1];
}

/* v = a * b, and v += a * b, for 16-bit factors. */
#define TT_MIDDLE_PRODUCTS \
    "mulsu .La+1, .Lb\n sbc .Lv+3, .L0\n add .Lv+1, r0\n adc .Lv+2, r1\n adc .Lv+3, .L0\n" \
    "mulsu .Lb+1, .La\n sbc .Lv+3, .L0\n add .Lv+1, r0\n adc .Lv+2, r1\n adc .Lv+3, .L0\n"
#define TT_MUL \
    "mul .La, .Lb\n movw .Lv, r0\n" \
    "muls .La+1, .Lb+1\n movw .Lv+2, r0\n" TT_MIDDLE_PRODUCTS
#define TT_MUL_ADD \
    "mul .La, .Lb\n add .Lv, r0\n adc .Lv+1, r1\n adc .Lv+2, .L0\n adc .Lv+3, .L0\n" \
    "muls .La+1, .Lb+1\n add .Lv+2, r0\n adc .Lv+3, r1\n" TT_MIDDLE_PRODUCTS

#define tt_mul tt_mul
TT_INLINE int32_t tt_mul(int16_t a, int16_t b) {
    int32_t product;
    __asm__(TT_TAKE_FACTORS TT_MUL "clr r1" : "=&r"(product) : TT_FACTORS(a, b));
    return product;
}

#define tt_mul_add tt_mul_add
TT_INLINE int32_t tt_mul_add(int32_t sum, int16_t a, int16_t b) {
    __asm__(TT_TAKE_FACTORS TT_MUL_ADD "clr r1" : "+&r"(sum) : TT_FACTORS(a, b));
    return sum;
}

#define tt_umul tt_umul
TT_INLINE uint32_t tt_umul(uint16_t a, uint16_t b) {
    uint32_t product;
    __asm__("mul %A1, %A2\n movw %A0, r0\n mul %B1, %B2\n movw %C0, r0\n"
            "mul %B1, %A2\n add %B0, r0\n adc %C0, r1\n clr r1\n adc %D0, r1\n"
            "mul %A1, %B2\n add %B0, r0\n adc %C0, r1\n clr r1\n adc %D0, r1"
            : "=&r"(product) : "r"(a), "r"(b));
    return product;
}

#define TT_FETCH(cell) \
    "ldd .La, Z+" #cell "*%[stride]+2\n ldd .La+1, Z+" #cell "*%[stride]+3\n ld .Lb, X+\n ld .Lb+1, X+\n"

/* sum + (tt_four_products >> 8), for four cells of `words` each. */
#define tt_add_four tt_add_four
TT_INLINE int32_t tt_add_four(int32_t sum, const int32_t *cells, int words, const int16_t *x) {
    __asm__(TT_NAME(a, 16) TT_NAME(b, 18) TT_NAME(v, 20) TT_NAME(0, 24)
            "clr .L0\n"
            TT_FETCH(0) TT_MUL TT_FETCH(1) TT_MUL_ADD TT_FETCH(2) TT_MUL_ADD TT_FETCH(3) TT_MUL_ADD
            "clr r1\n subi .Lv, 1\n sbci .Lv+1, 0\n sbci .Lv+2, 0\n sbci .Lv+3, 0\n"
            "sbrc .Lv+3, 7\n dec .L0\n"
            "add %A0, .Lv+1\n adc %B0, .Lv+2\n adc %C0, .Lv+3\n adc %D0, .L0"
            : "+r"(sum), "+x"(x)
            : "z"(cells), [stride] "n"(4 * words)
            : "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "r24", "memory");
    return sum;
}

/* The fractional multiplies double their product, and leave its top bit in the carry flag. */
#define tt_mul_q14_round tt_mul_q14_round
TT_INLINE int16_t tt_mul_q14_round(int16_t a, int16_t b) {
    int16_t product;
    uint8_t low;
    __asm__(TT_TAKE_FACTORS
            "lsl .La\n rol .La+1\n"
            "fmuls .La+1, .Lb+1\n movw .Lv, r0\n"
            "fmul .La, .Lb\n adc .Lv, .L0\n mov %1, r1\n"
            "fmulsu .La+1, .Lb\n sbc .Lv+1, .L0\n add %1, r0\n adc .Lv, r1\n adc .Lv+1, .L0\n"
            "fmulsu .Lb+1, .La\n add %1, r0\n adc .Lv, r1\n adc .Lv+1, .L0\n"
            "clr r1\n lsl %1\n adc .Lv, r1\n adc .Lv+1, r1"
            : "=&r"(product), "=&r"(low) : TT_FACTORS(a, b));
    return product;
}

#define tt_tanh_slope tt_tanh_slope
TT_INLINE int16_t tt_tanh_slope(int16_t y) {
    int16_t slope;
    __asm__(TT_NAME(0, %r[zero]) TT_NAME(a, 20) TT_NAME(v, 18) TT_NAME(low, 22)
            "movw .La, %[y]\n"
            "fmuls .La+1, .La+1\n movw .Lv, r0\n"
            "fmul .La, .La\n adc .Lv, .L0\n mov .Llow, r1\n"
            "fmulsu .La+1, .La\n brcc 1f\n subi .Lv+1, 2\n"
            "1: add .Llow, r0\n adc .Lv, r1\n adc .Lv+1, .L0\n"
            "add .Llow, r0\n adc .Lv, r1\n adc .Lv+1, .L0\n"
            "clr r1\n com .Lv\n com .Lv+1\n subi .Lv+1, 0x80\n movw %0, .Lv"
            : "=r"(slope) : [y] "r"(y), TT_ZERO : "r18", "r19", "r20", "r21", "r22");
    return slope;
}

/* v = bytes 2 to 5 of a 32-bit a times b, with the rounding bit in the carry flag; .Ltop is a's top
 * byte and .Llow is scratch. This takes b to have no sign, then takes off what its sign bit added. */
#define TT_SCALE \
    "mul .La, .Lb\n mov .Llow, r1\n" \
    "mul .La+2, .Lb\n movw .Lv, r0\n" \
    "mulsu .Ltop, .Lb+1\n movw .Lv+2, r0\n" \
    "mul .La+1, .Lb\n add .Llow, r0\n adc .Lv, r1\n adc .Lv+1, .L0\n" \
    "mul .La, .Lb+1\n add .Llow, r0\n adc .Lv, r1\n adc .Lv+1, .L0\n" \
    "mul .La+1, .Lb+1\n add .Lv, r0\n adc .Lv+1, r1\n adc .Lv+2, .L0\n adc .Lv+3, .L0\n" \
    "mulsu .Ltop, .Lb\n sbc .Lv+3, .L0\n add .Lv+1, r0\n adc .Lv+2, r1\n adc .Lv+3, .L0\n" \
    "mul .La+2, .Lb+1\n add .Lv+1, r0\n adc .Lv+2, r1\n adc .Lv+3, .L0\n" \
    "sbrs .Lb+1, 7\n rjmp 1f\n" TT_EACH_BYTE("sub", "sbc", ".Lv", ".La") \
    "1: lsl .Llow\n"

#define tt_mul_q16_round tt_mul_q16_round
TT_INLINE int32_t tt_mul_q16_round(int32_t a, int16_t b) {
    int32_t product;
    __asm__(TT_TAKE_B TT_NAME(a, %r[a]) TT_NAME(low, 18) TT_NAME(top, 19)
            "mov .Ltop, .La+3\n" TT_SCALE
            "clr r1\n adc .Lv, r1\n adc .Lv+1, r1\n adc .Lv+2, r1\n adc .Lv+3, r1"
            : "=&r"(product) : TT_FACTORS(a, b));
    return product;
}

/* w += tt_mul_uq16_floor(v, b). .Ltop is scratch. */
#define TT_CARRY_ON "adc .Lw+2, .L0\n adc .Lw+3, .L0\n"
#define TT_ADD_PORTION \
    "mul .Lv, .Lb\n mov .Ltop, r1\n" \
    "mul .Lv+1, .Lb\n add .Ltop, r0\n adc .Lw, r1\n adc .Lw+1, .L0\n" TT_CARRY_ON \
    "mul .Lv, .Lb+1\n add .Ltop, r0\n adc .Lw, r1\n adc .Lw+1, .L0\n" TT_CARRY_ON \
    "mul .Lv+2, .Lb\n add .Lw, r0\n adc .Lw+1, r1\n" TT_CARRY_ON \
    "mul .Lv+1, .Lb+1\n add .Lw, r0\n adc .Lw+1, r1\n" TT_CARRY_ON \
    "mul .Lv+3, .Lb\n add .Lw+1, r0\n adc .Lw+2, r1\n adc .Lw+3, .L0\n" \
    "mul .Lv+2, .Lb+1\n add .Lw+1, r0\n adc .Lw+2, r1\n adc .Lw+3, .L0\n" \
    "mul .Lv+3, .Lb+1\n add .Lw+2, r0\n adc .Lw+3, r1\n" \
    "sbrc .Lv+3, 7\n sub .Lw+2, .Lb\n sbrc .Lv+3, 7\n sbc .Lw+3, .Lb+1\n"

#define tt_mul_uq16_floor tt_mul_uq16_floor
TT_INLINE int32_t tt_mul_uq16_floor(int32_t a, uint16_t part) {
    int32_t sum = 0;
    uint8_t low;
    __asm__(TT_NAME(w, %r0) TT_NAME(top, %r1) TT_NAME(v, %r2) TT_NAME(b, %r3) TT_NAME(0, %r[zero])
            TT_ADD_PORTION "clr r1"
            : "+&r"(sum), "=&r"(low) : "r"(a), "r"(part), TT_ZERO);
    return sum;
}

#define TT_LOAD_BACK "ld .Lw+3, -Z\n ld .Lw+2, -Z\n ld .Lw+1, -Z\n ld .Lw, -Z\n"
#define TT_STORE(word) "st Z, " word "\n std Z+1, " word "+1\n std Z+2, " word "+2\n std Z+3, " word "+3\n"

/* tt_sat31 of a v that does not fit. It lies off the main path, in reach of a branch. */
#define TT_HOLD \
    "5: cpi .Lv+3, 0x80\n sbc .Lv, .Lv\n sbc .Lv+1, .Lv+1\n movw .Lv+2, .Lv\n" \
    "lsr .Lv+3\n subi .Lv+3, 0x40\n rjmp 2b\n"

/* tt_cell_update of `count` inputs' cells, and of a bias, from the end of a row back to its start.
 * `count` is at most 127, so that the low byte of a pointer shows the end. */
#define tt_row_step tt_row_step
TT_INLINE void tt_row_step(int32_t *end, int32_t step, const int16_t *x, int count, int bias,
                           uint16_t follow, int shift) {
    __asm__ volatile(
        TT_NAME(a, %r[step]) TT_NAME(last, 13) TT_NAME(w, 14) TT_NAME(low, 14) TT_NAME(0, 18)
        TT_NAME(top, 19) TT_NAME(b, 20) TT_NAME(v, 22)
        "mov .Ltop, .La+3\n clr .L0\n"
        "mov .Llast, r26\n subi r26, lo8(-%[bytes])\n sbci r27, hi8(-%[bytes])\n"
        ".if %[bias]\n"
        "   movw .Lv, .La\n movw .Lv+2, .La+2\n" TT_HALVE(".Lv") "clc\n rjmp 4f\n"
        ".endif\n"
        "3: ld .Lb+1, -X\n ld .Lb, -X\n" TT_SCALE
        "4:" TT_LOAD_BACK TT_EACH_BYTE("adc", "adc", ".Lv", ".Lw")
        "cpi .Lv+3, 0xC0\n brmi 5f\n" /* a top byte from -0x40 to 0x3F fits */
        "2:" TT_STORE(".Lv")
        ".if %[follow]\n"
            TT_LOAD_BACK TT_EACH_BYTE("sub", "sbc", ".Lv", ".Lw")
        "   .if %[shift]\n"
        "       .rept %[shift]\n" TT_HALVE(".Lv") ".endr\n" TT_EACH_BYTE("add", "adc", ".Lw", ".Lv")
        "   .else\n"
        "       rjmp 6f\n" TT_HOLD
        "       6: ldi .Lb, lo8(%[follow])\n ldi .Lb+1, hi8(%[follow])\n" TT_ADD_PORTION
        "       mov .Ltop, .La+3\n"
        "   .endif\n"
            TT_STORE(".Lw")
        ".endif\n"
        "cpse r26, .Llast\n rjmp 3b\n rjmp 7f\n" TT_HOLD
        "7: clr r1"
        : "+z"(end), "+x"(x)
        : [step] "r"(step), [bytes] "n"(2 * count), [bias] "n"(bias),
          [follow] "n"((uint32_t)follow), [shift] "n"(shift)
        : "r13", "r14", "r15", "r16", "r17", "r18", "r19", "r20", "r21",
          "r22", "r23", "r24", "r25", "memory");
}

#define tt_interpolate tt_interpolate
TT_INLINE int16_t tt_interpolate(const int16_t *table, int32_t z) {
    int16_t y, rise;
    uint8_t spare;
    __asm__("bst %D[z], 7\n brtc 1f\n com %A[z]\n com %B[z]\n com %C[z]\n com %D[z]\n"
            /* Hold the input to the table, and find its entry. */
            "1: cpi %B[z], hi8(%[end] + 1)\n ldi %[spare], hlo8(%[end] + 1)\n"
            "cpc %C[z], %[spare]\n cpc %D[z], r1\n brlo 2f\n"
            "ldi %A[z], lo8(%[end])\n ldi %B[z], hi8(%[end])\n ldi %C[z], hlo8(%[end])\n clr %D[z]\n"
            "2: ldi %[spare], 32\n mul %C[z], %[spare]\n add r30, r0\n adc r31, r1\n"
            "mul %B[z], %[spare]\n ldi %[spare], 0x1E\n and r1, %[spare]\n add r30, r1\n adc r31, %D[z]\n"
            "lpm %A[y], Z+\n lpm %B[y], Z+\n lpm %A[rise], Z+\n lpm %B[rise], Z\n"
            "sub %A[rise], %A[y]\n sbc %B[rise], %B[y]\n"
            /* Bytes 1 and 2 of rise * part + 0x800 go to Z, and then down by four bits. */
            "andi %B[z], 0x0F\n"
            "mul %B[rise], %B[z]\n mov r31, r0\n ldi r30, 8\n"
            "mul %A[rise], %A[z]\n add r30, r1\n adc r31, %D[z]\n"
            "mul %A[rise], %B[z]\n add r30, r0\n adc r31, r1\n"
            "mul %B[rise], %A[z]\n add r30, r0\n adc r31, r1\n"
            "clr r1\n"
            "swap r31\n swap r30\n andi r30, 0x0F\n eor r30, r31\n andi r31, 0x0F\n eor r30, r31\n"
            "add %A[y], r30\n adc %B[y], r31\n"
            "brtc 3f\n neg %B[y]\n neg %A[y]\n sbc %B[y], r1\n"
            "3:"
            : [y] "=&r"(y), [rise] "=&r"(rise), [spare] "=&d"(spare), [z] "+d"(z), "+z"(table)
            : [end] "n"(TT_TANH_END));
    return y;
}
/* clang-format on */

#endif
