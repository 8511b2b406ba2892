/* What the device's source files share. Nothing else includes this. */
#ifndef TT_DEVICE_PARTS_H
#define TT_DEVICE_PARTS_H

#include <stddef.h>

#include "tt_device.h"
#include "tt_words.h"

#define TT_DEFAULT_TIMEOUT UINT32_C(2000000) /* microseconds */

TT_INLINE const tt_config *tt_device_config(const tt_device *device) {
    return tt_control_config(&device->control);
}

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
    return tt_words_learned(&device->control);
}

/* The one that is in force. */
TT_INLINE int32_t tt_device_setpoint(const tt_device *device) {
    const tt_profile profile = tt_control_progress(&device->control);
    return tt_profile_leads(profile.state) ? profile.level : device->setpoint;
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

/* tt_device_calls.c */
uint8_t tt_call_run(tt_device *device, uint8_t call);
void tt_call_answer(tt_device *device, uint8_t call);

#endif
