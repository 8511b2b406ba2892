#include "tt_virtual.h"

size_t tt_virtual_size(void) {
    return sizeof(tt_device);
}

void tt_virtual_boot(void *device, const tt_device_setup *setup) {
    tt_device_init(device, setup);
}

size_t tt_virtual_exchange(void *device, const uint8_t *received, size_t count, uint8_t *sent,
                           size_t room, uint32_t now) {
    size_t length = 0;
    size_t taken = 0;
    do {
        if (taken < count) {
            tt_device_receive(device, received[taken++]);
        }
        tt_device_poll(device, now);
        while (length < room && tt_device_transmit(device, &sent[length])) {
            length++;
        }
    } while (taken < count);
    return length;
}

void tt_virtual_tick(void *device, const tt_input *reading, uint32_t now) {
    tt_device_tick(device, reading, now);
}

bool tt_virtual_pins(const void *device, tt_output *pins) {
    for (uint8_t k = 0; k < TT_MAX_COMMANDS; k++) {
        pins->command[k] = tt_device_command(device, k);
    }
    return tt_device_driving(device);
}
