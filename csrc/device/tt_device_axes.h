/* Going through a device's axes. One is in hand at a time, and the device's other files work on
 * that one. Where one loop is compiled in, none of this takes any code. */
#ifndef TT_DEVICE_AXES_H
#define TT_DEVICE_AXES_H

#include "tt_device.h"

#ifdef TT_FIXED_LOOP
#define tt_device_count(device) ((void)(device), 1)
#define tt_device_chosen(device) ((void)(device), 0)
#define tt_device_in_hand(device) (&(device)->axes[0])
#define tt_device_choose(device, index) ((void)(device), (void)(index))
#define tt_device_measures(device) (tt_device_config(device)->inputs)
#define tt_device_is_led(device) false
#define tt_device_first_setpoint(device) (tt_device_setup_of(device)->setpoint)
#else
#ifdef TT_FIXED_GROUP
#define tt_device_count(device) ((void)(device), TT_DEVICE_AXES)
#else
#define tt_device_count(device) (tt_device_setup_of(device)->count)
#endif
#define tt_device_chosen(device) ((device)->chosen)
#define tt_device_in_hand(device) ((device)->axis)
#define tt_device_own_setup(device) (&tt_device_setup_of(device)->axes[(device)->chosen])
#define tt_device_place(device) TT_INDEXED(&tt_device_own_setup(device)->place, place)
#define tt_device_first_setpoint(device) (TT_REFOLDED(tt_device_own_setup(device), axis)->setpoint)

TT_SHARED void tt_device_choose(tt_device *device, uint8_t index) {
#ifdef TT_AXIS_IN_HAND
    TT_AXIS_IN_HAND = index;
#endif
    device->chosen = index;
    device->axis = &device->axes[index];
}

/* How many of its inputs are its own, and not the others' plans. */
#define tt_device_measures(device)                                                                 \
    (tt_device_config(device)->inputs - tt_device_place(device)->watched)

/* Whether its setpoint is another's command. */
#define tt_device_is_led(device) (tt_device_place(device)->outer >= 0)
#endif

#define tt_device_control(device) (&tt_device_in_hand(device)->control)
#define tt_device_config(device) tt_control_config(tt_device_control(device))

/* Runs the statement that follows with each axis in hand. It must not call another of these. */
#define TT_EACH_AXIS(device)                                                                       \
    for (uint8_t each = 0;                                                                         \
         each < tt_device_count(device) && (tt_device_choose(device, each), true); each++)

#endif
