/* How large the control structs are. A chip build defines TT_FIXED_LOOP and supplies tt_loop.h,
 * which gives one loop's exact sizes; the host takes the largest that it supports. With
 * TT_FIXED_GROUP, tt_loop.h gives the largest that any axis needs, and each has its own settings.
 */
#ifndef TT_SIZES_H
#define TT_SIZES_H

#include <stdint.h>

#if defined(TT_FIXED_LOOP) || defined(TT_FIXED_GROUP)
#include "tt_loop.h"
#ifdef TT_FIXED_LOOP
/* Settings by address, or the same as a constant that the compiler folds into the code. */
#define TT_FOLDED(settings, constant) ((void)(settings), &(constant))
#endif
#define TT_SPARE_LANES 0
typedef TT_LOOP_TICKS tt_ticks;
typedef TT_LOOP_MASK tt_mask;
#else
#define TT_SPARE_LANES 7   /* an output's bias may take a whole vector */
/* cffi: begin */
typedef uint32_t tt_ticks; /* a stage's count of ticks, as wide as its settings need */
typedef uint64_t tt_mask;  /* a bit for each term that is refined */
#define TT_MAX_INPUTS 16   /* measured extras, or a policy's states */
#define TT_MAX_COMMANDS 4  /* assist mode has one */
#define TT_MAX_FEATURES 20 /* inputs of the net */
#define TT_MAX_HIDDEN 64
#define TT_MAX_CELL 2      /* words that a weight takes: 2 with momentum */
#define TT_MAX_SLOTS 1024  /* of the replay buffer */
#define TT_MAX_TERMS 54    /* of the model */
#define TT_MAX_REFINED 53  /* the terms that the chip refines */
#define TT_MAX_PAIRS 1431  /* of those */
#define TT_MAX_FILTERED 11 /* the signals that it refines them from */
#define TT_MAX_MODELLED 8  /* the measured inputs among those */
#define TT_MAX_LAGGED 8    /* inputs of the net that pass through a lag */
#define TT_MAX_CYCLES 16   /* inputs, where a phase has several cycles a turn */
#define TT_MAX_SAMPLED 21  /* values in a sample of the replay buffer */
#define TT_MAX_KNOTS 17    /* of the actuator's curve */
#define TT_MAX_DELAY 18    /* slots in the plan's dead time */
#define TT_MAX_TURNS 18    /* of the schedule */
#define TT_MAX_RUNAWAY 54  /* terms of the supervisor's model */
#define TT_MAX_POINTS 256  /* words of the profile's points, two each */
#define TT_MAX_LATE 8      /* slots in its dead time */
/* cffi: end */
#endif

#ifndef TT_FOLDED
#define TT_FOLDED(settings, constant) (settings)
#endif

/* For a stage that is not inlined. On a board, a group's tt_loop.h gives its settings again:
 * as constants where the axes agree, and otherwise as those of the axis in hand. */
#ifndef TT_REFOLDED
#define TT_REFOLDED(settings, member) (settings)
#endif

/* The same, for settings whose arrays are about to be indexed. Those must come from a table. */
#ifndef TT_INDEXED
#define TT_INDEXED(settings, member) (settings)
#endif

#endif
