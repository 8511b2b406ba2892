#include "tt_virtual.h"

enum { SPARE_POLLS = 16 }; /* turns of the main loop after the last byte, for a save to move on */

static const tt_config *config_of(const void *device) {
    return ((const tt_device *)device)->setup->config;
}

size_t tt_virtual_size(void) {
    return sizeof(tt_device);
}

void tt_virtual_boot(void *device, const tt_device_setup *setup) {
    tt_device_init(device, setup);
}

size_t tt_virtual_exchange(void *device, const uint8_t *received, size_t count, uint8_t *sent,
                           size_t room, uint32_t now) {
    size_t length = 0;
    bool working = true;
    for (size_t turn = 0; turn < count || (working && turn < count + SPARE_POLLS); turn++) {
        if (turn < count) {
            tt_device_receive(device, received[turn]);
        }
        working = tt_device_poll(device, now);
        while (length < room && tt_device_transmit(device, &sent[length])) {
            length++;
        }
    }
    return length;
}

void tt_virtual_tick(void *device, const tt_units *units, const double *given, uint32_t now) {
    tt_input reading = {0};
    if (given != NULL) {
        tt_units_encode(units, config_of(device), given, &reading);
    }
    tt_device_tick(device, given != NULL ? &reading : NULL, now);
}

bool tt_virtual_pins(const void *device, const tt_units *units, double *commands) {
    const tt_config *config = config_of(device);
    for (uint8_t k = 0; k < config->commands; k++) {
        commands[k] = tt_units_command(units, config, k, tt_device_command(device, k));
    }
    return tt_device_driving(device);
}
