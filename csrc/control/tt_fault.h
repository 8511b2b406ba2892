/* Faults, flags and a profile's states. Every exported loop in a program shares this one file. */
#ifndef TT_FAULT_H
#define TT_FAULT_H

/* cffi: begin */
enum tt_fault {
    TT_FAULT_NONE,
    TT_FAULT_DIVERGED,      /* the loop oscillated with the net acting: the PID carries on alone */
    TT_FAULT_SENSOR_RANGE,  /* this one and those below hold the safe command */
    TT_FAULT_SENSOR_FROZEN, /* the reading stood still at full command */
    TT_FAULT_NO_RESPONSE,   /* the measurement did not follow the command */
    TT_FAULT_UNSTABLE,      /* the loop oscillated under the PID alone */
    TT_FAULT_SETPOINT,      /* the setpoint, or its rate or acceleration, was not a number */
    TT_FAULT_OTHER_AXIS     /* another axis of its group stopped */
};

/* What is so on this tick. None of these latches. */
enum tt_state_flag {
    TT_PLANNING = 1,      /* the model is trusted, and plans the way to the setpoint */
    TT_SETPOINT_HELD = 2, /* the setpoint that was given is out of range, and is held at its end */
    TT_CUT_BACK = 4,      /* the supervisor is cutting the command back */
    TT_INPUT_MISSING = 8  /* a measured extra is missing */
};

enum tt_profile_action { TT_PROFILE_START, TT_PROFILE_PAUSE, TT_PROFILE_ABORT };

enum tt_profile_state {
    TT_PROFILE_IDLE, /* the loop follows the caller's setpoint */
    TT_PROFILE_RUNNING,
    TT_PROFILE_PAUSED,  /* its clock stands, and its setpoint is held */
    TT_PROFILE_HOLDING, /* it has ended, and its last setpoint is held */
    TT_PROFILE_DONE,    /* it has ended. This and the next give the safe command */
    TT_PROFILE_STOPPED
};
/* cffi: end */

#endif
