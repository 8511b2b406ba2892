/* What goes into one control tick, and what comes out. */
#ifndef TT_SIGNALS_H
#define TT_SIGNALS_H

#include <stdint.h>

#include "tt_fault.h"
#include "tt_sizes.h"

/* cffi: begin */
#define TT_SIGNAL_BITS 28 /* the sensor's range is -2^28 to 2^28 */

#define TT_WIDE_BITS 24            /* or, with TT_WIDE, -2^24 to 2^24 */
enum { TT_NO_INPUT = -32767 - 1 }; /* a measured extra that is missing; its last value holds */

enum tt_input_flag {
    TT_INVALID = 1,    /* a reading is missing or not a number */
    TT_TRAJECTORY = 2, /* rate and accel are the setpoint's own */
    TT_WIDE = 4,       /* setpoint and measurement are Q24, which reaches far beyond the range */
    TT_NO_SETPOINT = 8 /* with TT_INVALID: the reading is a number, but the setpoint is not */
};

typedef struct {
    int32_t setpoint;              /* Q28 of the sensor's half range, about its centre */
    int32_t measurement;           /* the same */
    int16_t rate;                  /* Q15 of the loop's rate scale; only with TT_TRAJECTORY */
    int16_t accel;                 /* Q15 of the loop's acceleration scale; the same */
    int16_t inputs[TT_MAX_INPUTS]; /* Q15 of each one's range; a policy reads nothing else */
    uint8_t flags;                 /* tt_input_flag */
} tt_input;

typedef struct {
    int32_t reference;                /* what the PID was given to follow, Q24 */
    int16_t command[TT_MAX_COMMANDS]; /* Q15 of the actuator's half range, about its centre */
    int16_t share;                    /* the net's part of command[0], Q15 */
    int16_t authority;                /* how far the guard trusts the net, Q15 */
    uint8_t fault;                    /* tt_fault, latched */
    uint8_t status;                   /* tt_state_flag */
    int16_t modelled;                 /* the model's part of command[0], Q15 */
} tt_output;
/* cffi: end */

#endif
