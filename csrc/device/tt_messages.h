/* The wire protocol, for the device and the host alike. Add to the end of a list; changing
 * anything else needs a new version. tt_frame.h puts a message on the line.
 *
 * A message is a header byte and a body of little-endian fields. A q24 is an i32 in which +-2^24
 * spans sensor.range, and which reaches 64 times as far. A q15 is an i16 that spans its signal's
 * range; beside a PID, an input of -32768 is missing. There are n inputs, or a policy's states,
 * and m commands.
 *
 * The host has one request in flight, and does all the resending. Each is obeyed exactly once:
 *
 *     1. A hello is always obeyed, and sets the sequence number.
 *     2. The device obeys a request whose number is one more than the last, modulo 32.
 *     3. It answers a request with the same number again, without obeying it again.
 *     4. It ignores any other number, and any kind that a device sends, so an echo does nothing.
 *     5. After a reset it answers all but a hello with TT_STATUS_STRANGER. */
#ifndef TT_MESSAGES_H
#define TT_MESSAGES_H

/* cffi: begin */
#define TT_PROTOCOL 2
#define TT_SEQUENCE_BITS 5 /* a header is the kind, then this many bits of sequence number */
#define TT_CHUNK_WEIGHTS 4 /* fully stuffed, such a frame still fits a 63-byte receive buffer */
#define TT_NAME_SIZE 12
#define TT_CALL_BITS 5   /* above a call's number is its axis, from 1; or 0 for the whole device */
#define TT_FAULT_SHIFT 4 /* an output's state flags and its fault share a byte */

/* The body of each kind:
 *
 *     step     setpoint q24, measurement q24, inputs n x q15, invalid u8
 *     track    as step, with rate q15 and acceleration q15 after the measurement
 *     call     tt_call u8, its arguments
 *     digest   u32: the CRC of an output's whole body, without zlib's last inversion
 *     output   commands m x q15, the net's share q15, the model's part q15,
 *              tt_state_flag bits plus 16 times the tt_fault u8, reference q24, authority q15
 *     answer   tt_call u8, tt_status u8, and the results if the status is 0
 *     sample   tick u32, tt_activity u8, the body of a step, the body of an output
 *
 * `invalid` is 1, or 9 if only the setpoint is missing. A policy's step has only its inputs, of
 * which any setpoint is the last. In real time a digest or an output goes on with three u32: the
 * timer's tick, the clock at that tick, and how long the request waited for it, both in
 * microseconds. If the line cannot keep up, samples are left out, and their ticks show it.
 *
 * In a group, a step, a track, an output and a sample have each axis's fields in turn, with only
 * its own inputs. In a track, bit 1 of each axis's flags says that it is on a trajectory. */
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

/* Each call's arguments are beside it, and its results follow an arrow. The two longest are:
 *
 *     hello    TT_PROTOCOL u8, which comes first in every version; the ids of the core, loop,
 *              weights, first weights and image 5 x u32; period in microseconds u32; count of the
 *              net's weights u16; replay slots u16; hidden units, inputs, commands, policy and
 *              wired 5 x u8; the board's name
 *     status   tt_activity, tt_fault, tt_stop, tt_memory, saving and unsaved 6 x u8; ticks u32;
 *              setpoint q24; saves u32; overruns u32; the last tick's flags u8; the profile's
 *              state u8, and its ticks so far and in all 2 x u32
 *
 * The core's id covers the C sources: a test refuses firmware with another, and the bench
 * commands accept it. The loop's covers the whole configuration, and the weights' covers what
 * gives them their meaning: sizes, ranges, period and move time. That of the first weights is
 * the store's key.
 *
 * A group's hello pads the name to TT_NAME_SIZE. It then gives how many inputs are other axes'
 * plans u8, the number of axes u8, and a checksum of how they are joined u32. A hello to an axis
 * only gives that axis's identity and name. Status ends with the fault u8, setpoint q24 and
 * flags u8 of each axis after the first. Arm and manual have a pair of bounds for each axis.
 * Drive has a command for each, or one if it is sent to an axis. Setpoint, tuning, tune, read,
 * load and write go to an axis, which for 0 is the first. Clear restarts the whole group, except
 * in a test. */
enum tt_call {
    TT_CALL_HELLO,
    TT_CALL_STATUS,
    TT_CALL_BEGIN,    /* real time u8. It starts a test. */
    TT_CALL_STOP,     /* It disarms. */
    TT_CALL_ARM,      /* timeout in ms u16, low q24, high q24. 0 ms or equal bounds are none. */
    TT_CALL_CLEAR,    /* from a command u8, which only a test may ask for; that command q15 */
    TT_CALL_SETPOINT, /* q24 */
    TT_CALL_TUNING,   /* -> tt_tuning's bytes, less the limits of commands that the loop lacks */
    TT_CALL_TUNE,     /* those bytes */
    TT_CALL_WATCH,    /* ticks between samples u16, or 0 for no samples */
    TT_CALL_MANUAL,   /* as arm, but it needs a timeout and bounds */
    TT_CALL_DRIVE,    /* command q15. It acts from the next sampled tick, within limits and slew. */
    TT_CALL_HOLD,     /* u8. It pauses learning, so that an armed board can be read. */
    TT_CALL_READ,     /* index u16 -> 4 x i32 of the row in tt_words.h */
    TT_CALL_LOAD,     /* the weights' id u32. It starts an upload. */
    TT_CALL_WRITE,    /* index u16, 4 x i32; in order from 0, up to the model's last word */
    TT_CALL_SAVE,     /* It starts a save, and status shows when that has finished. */
    TT_CALL_FACTORY,  /* It forgets all that was learned or set. */
    TT_CALL_TEACH,    /* targets m x q15, for one training step on a policy's last state */
    TT_CALL_REBOOT,   /* It takes any sequence number, and has no answer. */
    TT_CALL_PROFILE   /* 0 start, 1 pause or 2 abort u8; then as arm, since a start arms the loop */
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

/* The pins are safe in all but armed and manual. A stop ends any of these. So does a hello,
 * unless the board was armed with no timeout. A reading outside the bounds ends armed or manual,
 * and a profile's end or abort ends armed. Silence ends those two after their timeout, and after
 * 2 s it ends loading, samples and a hold. Arming from manual takes over with no bump.
 *
 * A test starts from the image's own weights and tuning, and is never saved. Leaving a test or
 * an unfinished upload restores the last saved state, or the image's own if there is none. */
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
