/* One loop's controller. trimtab wrote this, and trimtab_loop.h describes each call. */
#include "trimtab_loop.h"

/* Some of the core's functions serve only other loops, and a policy has no model for them. */
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-function"
#if TRIMTAB_POLICY
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wtype-limits"
#endif
#endif

#include "tt_control.c"

#ifndef TRIMTAB_BARE
#include "tt_crc.c"

/* The calls, in an order in which each part uses only those above it. */
#include "trimtab_tick.h"

#include "trimtab_tuning.h"

#include "trimtab_saving.h"

#include "trimtab_reals.h"

#include "trimtab_symbols.h"
#endif
