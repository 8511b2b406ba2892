/* The numbers of the wire protocol, for the device and the host alike. docs/protocol.md gives each
 * message's fields. Add to the end of a list; changing anything else needs a new version. */
#ifndef TT_MESSAGES_H
#define TT_MESSAGES_H

/* cffi: begin */
#define TT_PROTOCOL 2
#define TT_SEQUENCE_BITS 5 /* a header is the kind, then this many bits of sequence number */
#define TT_CHUNK_WEIGHTS 4 /* fully stuffed, such a frame still fits a 63-byte receive buffer */
#define TT_NAME_SIZE 12
#define TT_CALL_BITS 5   /* above a call's number is its axis, from 1; or 0 for the whole device */
#define TT_FAULT_SHIFT 4 /* an output's state flags and its fault share a byte */

enum tt_kind {
    TT_KIND_STEP,   /* host: one tick */
    TT_KIND_TRACK,  /* host: one tick on the caller's own trajectory */
    TT_KIND_CALL,   /* host: anything else */
    TT_KIND_DIGEST, /* the checksum of a tick's output, which is sent whole if asked for again */
    TT_KIND_OUTPUT,
    TT_KIND_ANSWER,
    TT_KIND_SAMPLE,
    TT_KIND_DAMAGED /* the device saw a bad frame, so the host need not wait to send again */
};

enum tt_call {
    TT_CALL_HELLO,
    TT_CALL_STATUS,
    TT_CALL_BEGIN,
    TT_CALL_STOP,
    TT_CALL_ARM,
    TT_CALL_CLEAR,
    TT_CALL_SETPOINT,
    TT_CALL_TUNING,
    TT_CALL_TUNE,
    TT_CALL_WATCH,
    TT_CALL_MANUAL,
    TT_CALL_DRIVE,
    TT_CALL_HOLD,
    TT_CALL_READ,
    TT_CALL_LOAD,
    TT_CALL_WRITE,
    TT_CALL_SAVE,
    TT_CALL_FACTORY,
    TT_CALL_TEACH,
    TT_CALL_REBOOT,
    TT_CALL_PROFILE
};

enum tt_status {
    TT_STATUS_OK,
    TT_STATUS_STRANGER, /* no hello since the last reset */
    TT_STATUS_BUSY,     /* the store is at work: ask again */
    TT_STATUS_WRONG_STATE,
    TT_STATUS_BAD_VALUE,
    TT_STATUS_UNSUPPORTED,
    TT_STATUS_FAULTED,
    TT_STATUS_OTHER_LOOP,
    TT_STATUS_FULL /* a save needs an erase, which would stall the loop */
};

enum tt_activity {
    TT_STATE_DISARMED,
    TT_STATE_ARMED,    /* the controller drives the pins */
    TT_STATE_MANUAL,   /* the host drives the pins, within bounds */
    TT_STATE_LOCKSTEP, /* a test: each request is a tick */
    TT_STATE_REALTIME, /* a test: each request waits for the timer */
    TT_STATE_LOADING   /* weights are arriving, and nothing can use them yet */
};

/* Why the pins were last released. */
enum tt_stop { TT_STOP_NEVER, TT_STOP_ASKED, TT_STOP_SILENCE, TT_STOP_BOUNDS };

enum tt_memory {
    TT_MEMORY_NONE, /* the board cannot remember */
    TT_MEMORY_EMPTY,
    TT_MEMORY_SAVED,
    TT_MEMORY_REFUSED, /* it holds only the state of another loop */
    TT_MEMORY_FAILED   /* the last save did not read back */
};
/* cffi: end */

#endif
