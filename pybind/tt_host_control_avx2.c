/* The tick once more, for an x86-64 processor with AVX2. */
#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,bmi,bmi2,lzcnt"))), apply_to = function)
#else
#pragma GCC target("avx2,bmi,bmi2,lzcnt")
#endif

#define TT_LANES_AVX2
typedef int16_t tt_value;
#include "tt_host_lanes.h"

#define TT_STEP_ONLY
#define tt_control_step tt_control_step_avx2
#include "tt_control.c" /* NOLINT(bugprone-suspicious-include) */

#ifdef __clang__
#pragma clang attribute pop
#endif
#else
typedef int tt_host_has_no_avx2; /* C forbids an empty file */
#endif
