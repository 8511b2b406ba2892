/* What differs between compilers and cores.
 *
 * A core's header may supply a faster form of a primitive, and says so by defining the primitive's
 * name as a macro. The portable form defines the result. TT_PORTABLE turns all the others off. */
#ifndef TT_CPU_H
#define TT_CPU_H

#include <stdint.h>

#if defined(__GNUC__) && !defined(__FRAMAC__)
#define TT_NOINLINE __attribute__((noinline))
#define TT_RESTRICT __restrict__
#else
#define TT_NOINLINE
#define TT_RESTRICT
#undef TT_PORTABLE
#define TT_PORTABLE
#endif

#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__FRAMAC__)
#define TT_INLINE static inline __attribute__((always_inline))
#define TT_CONSTANT(value) __builtin_constant_p(value)
#else
#define TT_INLINE static inline
#define TT_CONSTANT(value) 0
#endif

/* For code with several callers: one copy where flash is scarce, and otherwise one in each. */
#if defined(__AVR__) || (defined(__thumb__) && !defined(__thumb2__)) || defined(__OPTIMIZE_SIZE__)
#define TT_ONCE_IF_SMALL static TT_NOINLINE
#else
#define TT_ONCE_IF_SMALL TT_INLINE
#endif

#ifdef __AVR__
#include <avr/pgmspace.h>
#define TT_FLASH PROGMEM
#define TT_READ_FLASH16(address) ((int16_t)pgm_read_word(address))
#define TT_READ_FLASH32(address) ((int32_t)pgm_read_dword(address))
#define TT_COPY_FLASH(to, from) memcpy_P(to, from, sizeof *(to))
#else
#define TT_FLASH
#define TT_READ_FLASH16(address) (*(address))
#define TT_COPY_FLASH(to, from) (*(to) = *(from))
/* volatile keeps a loop of these from becoming a call to the C library. */
#define TT_READ_FLASH32(address) (*(const volatile int32_t *)(address))
#endif

/* The tanh table is flat from step 344 on. Thumb-2 can hold a value to 512 in one instruction. */
#if defined(TT_TANH_STEPS)
#elif defined(__thumb2__)
#define TT_TANH_STEPS 512
#else
#define TT_TANH_STEPS 344
#endif
#define TT_TANH_END (((int32_t)TT_TANH_STEPS << 12) - 1)

/* A value that the caller knows to fit in 16 bits. Saying so saves extending its sign again. */
TT_INLINE int16_t tt_fit16(int32_t value) {
#ifndef TT_PORTABLE
    if (value < INT16_MIN || value > INT16_MAX) {
        __builtin_unreachable();
    }
#endif
    return (int16_t)value;
}

#if defined(TT_PORTABLE)
#elif defined(__LP64__)
#define TT_WIDE_PRODUCTS
#define TT_COUNTS_ZEROS
#elif defined(__thumb2__) && defined(__ARMEL__)
#include "tt_cpu_thumb2.h"
#elif !defined(__OPTIMIZE__) /* the others need constants to be folded */
#elif defined(__thumb__) && __ARM_ARCH >= 6
#include "tt_cpu_thumb1.h"
#elif defined(__riscv_mul)
#include "tt_cpu_riscv.h"
#elif defined(__AVR_HAVE_MUL__) && !defined(__clang__)
#include "tt_cpu_avr.h"
#endif

/* A core that sets TT_UPDATE_RUN wants loops unrolled, which at -O2 takes a request. */
#if defined(TT_UPDATE_RUN) && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) &&              \
    (__GNUC__ >= 8 || defined(__clang__))
#ifdef __clang__
#define TT_UNROLL _Pragma("unroll 16")
#else
#define TT_UNROLL _Pragma("GCC unroll 16")
#endif
#else
#define TT_UNROLL
#undef TT_UPDATE_RUN
#endif

/* A test that seldom passes, such as for saturation. It stays a branch, which costs less than
 * working out both answers. */
#if defined(TT_WIDE_PRODUCTS) || defined(TT_CPU_THUMB1_H) || defined(TT_CPU_THUMB2_H)
#define TT_RARELY(condition)                                                                       \
    (__builtin_expect(condition, 0) && __extension__({                                             \
         __asm__ volatile("");                                                                     \
         1;                                                                                        \
     }))
#endif

/* Counts up to 255, in the width that is quickest. */
#ifdef __AVR__
typedef uint8_t tt_index;
#else
typedef unsigned tt_index;
#endif

/* Hide from the compiler where a pointer points, when reading again is cheaper than remembering. */
#ifndef TT_FORGET
#define TT_FORGET(pointer) ((void)0)
#endif

/* AVR reaches the 64 bytes after a pointer with half the code that a fixed address takes. So there
 * a stage is a function of its own, and hides from the compiler where its state is. */
#if defined(__AVR__) && !defined(TT_PORTABLE)
#define TT_STAGE static __attribute__((noinline, unused))
#define TT_NEAR(pointer) __asm__("" : "+r"(pointer))
#else
#define TT_STAGE static inline
#define TT_NEAR(pointer) ((void)0)
#endif

/* Whether a net of so many inputs is faster on its own copy of them, made by tt_copy. */
#ifndef TT_COPY_INPUTS
#define TT_COPY_INPUTS(count) 0
#endif

/* The words in tt_widen_pairs's copy of a layer's inputs, or 0 if the core makes none. */
#ifndef TT_WIDE_WORDS
#define TT_WIDE_WORDS(inputs, units) 0
#endif

/* For an array of Q15 values that a core could load in pairs. */
#ifndef TT_ALIGNED
#define TT_ALIGNED
#endif

#endif
