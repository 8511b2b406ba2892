#include "tt_virtual.h"

enum { SPARE_POLLS = 16 }; /* turns of the main loop after the last byte, for a save to move on */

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

void tt_virtual_tick(void *device, const tt_units *units, const double *given, size_t width,
                     uint32_t now) {
    const tt_device_setup *setup = ((const tt_device *)device)->setup;
    tt_input readings[TT_DEVICE_AXES] = {0};
    for (uint8_t i = 0; given != NULL && i < setup->count; i++) {
        double own[TT_GIVEN_INPUTS + TT_MAX_INPUTS] = {0};
        for (size_t column = 0; column < width; column++) {
            own[column] = given[i * width + column];
        }
        tt_units_encode(&units[i], setup->axes[i].config, own, &readings[i]);
    }
    if (given != NULL) {
        tt_device_sense(device, readings);
    }
    tt_device_tick(device, now);
}

bool tt_virtual_pins(const void *device, const tt_units *units, double *commands) {
    const tt_device_setup *setup = ((const tt_device *)device)->setup;
    uint8_t index = 0;
    for (uint8_t i = 0; i < setup->count; i++) {
        const tt_config *config = setup->axes[i].config;
        for (uint8_t k = 0; k < config->commands; k++, index++) {
            commands[index] =
                tt_units_command(&units[i], config, k, tt_device_command(device, index));
        }
    }
    return tt_device_driving(device);
}
