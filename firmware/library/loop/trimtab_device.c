/* trimtab wrote this, and trimtab_device.h describes each call. */
#include "trimtab_device.h"

#include "tt_device.c"
#include "tt_device_calls.c"
#include "tt_device_link.c"
#include "tt_device_memory.c"
#include "tt_frame.c"
#include "tt_store.c"
