/* The link, arming and the store around one loop's controller. */
#ifndef TRIMTAB_DEVICE_H
#define TRIMTAB_DEVICE_H

#include "trimtab_loop.h"
#include "tt_device.h"

#endif
