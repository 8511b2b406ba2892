/* What the device's source files share. Nothing else includes this. */
#ifndef TT_DEVICE_PARTS_H
#define TT_DEVICE_PARTS_H

#include <stddef.h>

#include "tt_device_axes.h"
#include "tt_words.h"

#define TT_DEFAULT_TIMEOUT UINT32_C(2000000) /* microseconds */

/* False where the compiler can know that there are no pins, so that it drops all that serves them.
 */
#ifdef TT_FIXED_BOARD
#define TT_MAY_DRIVE tt_board_setup.wired
#else
#define TT_MAY_DRIVE true
#endif

TT_INLINE bool tt_device_testing(const tt_device *device) {
    return device->state == TT_STATE_LOCKSTEP || device->state == TT_STATE_REALTIME;
}

TT_INLINE uint16_t tt_device_learned(const tt_device *device) {
    return tt_words_learned(tt_device_control(device));
}

/* The one that is in force. */
TT_INLINE int32_t tt_device_setpoint(const tt_device *device) {
    const tt_device_axis *axis = tt_device_in_hand(device);
    const tt_profile profile = tt_control_progress(&axis->control);
    return tt_device_is_led(device)          ? axis->last.input.setpoint
           : tt_profile_leads(profile.state) ? profile.level
                                             : axis->setpoint;
}

/* tt_device_group.c: a tick of every axis; a fresh start for what they tell each other; and, while
 * the host drives, whether this tick of the group is one of the axis's own. */
#ifdef TT_FIXED_LOOP
#define tt_device_step(device)                                                                     \
    tt_control_step(tt_device_control(device), &(device)->axes[0].last.input,                      \
                    &(device)->axes[0].last.output)
#define tt_device_regroup(device) ((void)(device))
#define tt_device_own_tick(device) true
#else
void tt_device_step(tt_device *device);
void tt_device_regroup(tt_device *device);
bool tt_device_own_tick(tt_device *device);
#endif

/* A fault of any axis's. */
TT_INLINE bool tt_device_faulted(tt_device *device) {
    bool faulted = false;
    TT_EACH_AXIS(device) {
        faulted |= tt_device_control(device)->run.fault != TT_FAULT_NONE;
    }
    return faulted;
}

/* Clears every axis's fault, PID and plan. */
TT_INLINE void tt_device_restart(tt_device *device) {
    TT_EACH_AXIS(device) {
        tt_control_restart(tt_device_control(device));
        tt_device_in_hand(device)->last.output.fault = TT_FAULT_NONE;
    }
    tt_device_regroup(device);
}

/* tt_device.c. Those that can refuse return a tt_status. */
uint8_t tt_device_take_pins(tt_device *device, uint8_t state);
void tt_device_stop(tt_device *device, uint8_t why);
void tt_device_lose_host(tt_device *device, uint8_t why);

/* tt_device_memory.c */
int32_t tt_memory_word(const tt_device *device, uint16_t index);
void tt_memory_set_word(tt_device *device, uint16_t index, int32_t word);
void tt_memory_mount(tt_device *device);
void tt_memory_forget(tt_device *device);
void tt_memory_restore(tt_device *device);
uint8_t tt_memory_save(tt_device *device, bool wipe);
bool tt_memory_work(tt_device *device);

/* tt_device_link.c */
void tt_link_serve(tt_device *device);
bool tt_link_waiting(const tt_link *link);

/* tt_device_calls.c. `addressed` is a call with its axis. */
uint8_t tt_call_run(tt_device *device, uint8_t addressed);
void tt_call_answer(tt_device *device, uint8_t addressed);

#endif
