/* A device inside the host's own process: the chip's program, with no chip around it. */
#ifndef TT_VIRTUAL_H
#define TT_VIRTUAL_H

#include <stddef.h>

#include "tt_device.h"
#include "tt_units.h"

/* cffi: begin */
/* `device` is this many bytes, aligned as malloc would. */
size_t tt_virtual_size(void);
void tt_virtual_boot(void *device, const tt_device_setup *setup);

/* Deliver `count` bytes, and return how many the device sent into `sent`. */
size_t tt_virtual_exchange(void *device, const uint8_t *received, size_t count, uint8_t *sent,
                           size_t room, uint32_t now);

/* The timer's tick. Each axis has one of `units`, and `width` numbers of `given`, laid out by
 * tt_given. That is NULL if nothing is wired. */
void tt_virtual_tick(void *device, const tt_units *units, const double *given, size_t width,
                     uint32_t now);

/* Fills in each axis's commands as the pins have them, and returns whether they are driven. */
bool tt_virtual_pins(const void *device, const tt_units *units, double *commands);
/* cffi: end */

#endif
