/* What differs between compilers and cores.
 *
 * A core's header may supply a faster form of a primitive, and says so by defining the primitive's
 * name as a macro. The portable form defines the result. TT_PORTABLE turns all the others off. */
#ifndef TT_CPU_H
#define TT_CPU_H

#include <stdint.h>

#if defined(__GNUC__) && !defined(__FRAMAC__)
#define TT_INLINE static inline __attribute__((always_inline))
#define TT_NOINLINE __attribute__((noinline))
#define TT_RESTRICT __restrict__
#else
#define TT_INLINE static inline
#define TT_NOINLINE
#define TT_RESTRICT
#define TT_PORTABLE 1
#endif

#ifdef __AVR__
#include <avr/pgmspace.h>
#define TT_FLASH PROGMEM
#define TT_READ_FLASH16(address) ((int16_t)pgm_read_word(address))
#define TT_READ_FLASH32(address) ((int32_t)pgm_read_dword(address))
#else
#define TT_FLASH
#define TT_READ_FLASH16(address) (*(address))
#define TT_READ_FLASH32(address) (*(address))
#endif

#if defined(TT_PORTABLE)
#elif defined(__AVR_HAVE_MUL__)
#include "tt_cpu_avr.h"
#elif defined(__thumb__) && defined(__ARMEL__)
#include "tt_cpu_arm.h"
#elif defined(__riscv_mul)
#include "tt_cpu_riscv.h"
#endif

/* GCC unrolls at -O2 only on request, while Clang needs none. */
#if defined(TT_UNROLL_BY) && __GNUC__ >= 8 && !defined(__clang__) && !defined(__OPTIMIZE_SIZE__)
#define TT_PRAGMA(text) _Pragma(#text)
#define TT_UNROLL_UP_TO(count) TT_PRAGMA(GCC unroll count)
#define TT_UNROLL TT_UNROLL_UP_TO(TT_UNROLL_BY)
#else
#define TT_UNROLL
#endif

#endif
