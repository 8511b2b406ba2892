/* What a device does only where it may hold several axes. */
#include "tt_device_parts.h"

#ifndef TT_FIXED_LOOP
#ifdef TT_AXIS_IN_HAND
uint8_t TT_AXIS_IN_HAND;
#endif

/* A function of its own, with this name, so that the build can time it. */
TT_NOINLINE void tt_device_step(tt_device *device) {
    TT_EACH_AXIS(device) {
        tt_axis_step(&device->axis->last, tt_device_place(device), tt_device_control(device),
                     &device->group);
    }
    TT_EACH_AXIS(device) {
        tt_axis_finish(&device->axis->last, tt_device_place(device), tt_device_control(device),
                       &device->group);
    }
}

void tt_device_regroup(tt_device *device) {
    for (size_t i = 0; i < sizeof device->group; i++) {
        ((uint8_t *)&device->group)[i] = 0;
    }
    TT_EACH_AXIS(device) {
        tt_axis *last = &device->axis->last;
        last->wait = 0;
        if (device->state == TT_STATE_MANUAL) { /* or a take-over would see the others jump */
            device->group.motion[each][0] = tt_q24_to_q15(last->input.measurement);
        }
    }
}

bool tt_device_own_tick(tt_device *device) {
    uint16_t *wait = &device->axis->last.wait;
    const bool own = *wait == 0;
    *wait = (uint16_t)((own ? tt_device_place(device)->every : *wait) - 1);
    return own;
}
#endif
