/* The device's states, and which of them may drive the pins. */
#include "tt_device_parts.h"

TT_SHARED void zero_bytes(void *memory, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((uint8_t *)memory)[i] = 0;
    }
}

static void rest_output(tt_device *device) {
    const tt_config *config = tt_device_config(device);
    zero_bytes(&device->output, sizeof device->output);
    device->output.fault = device->control.run.fault;
    for (uint8_t k = 0; k < config->commands; k++) {
        device->output.command[k] = tt_safe(config, k);
    }
}

void tt_device_init(tt_device *device, const tt_device_setup *setup) {
    zero_bytes(device, offsetof(tt_device, control));
#ifndef TT_FIXED_BOARD
    device->setup = setup;
#endif
    device->link.timeout = TT_DEFAULT_TIMEOUT;
#ifdef TT_FIXED_LOOP
    tt_control_init(&device->control, &tt_loop_config);
#else
    tt_control_init(&device->control, setup->config);
#endif
    tt_memory_mount(device);
    rest_output(device);
    if (setup->arm_at_boot) {
        tt_device_arm(device);
#ifndef TT_WITHOUT_PROFILE
        tt_device_profile(device, TT_PROFILE_START);
#endif
    }
}

bool tt_device_driving(const tt_device *device) {
    return TT_MAY_DRIVE && (device->state == TT_STATE_ARMED || device->state == TT_STATE_MANUAL);
}

int16_t tt_device_command(const tt_device *device, uint8_t index) {
    const tt_config *config = tt_device_config(device);
    uint8_t k = index < config->commands ? index : 0;
    return tt_device_driving(device) ? device->output.command[k] : tt_safe(config, k);
}

uint8_t tt_device_take_pins(tt_device *device, uint8_t state) {
    if (!tt_device_setup_of(device)->wired ||
        (state == TT_STATE_ARMED && tt_device_config(device)->no_gains)) {
        return TT_STATUS_UNSUPPORTED;
    }
    if (device->state == state) {
        return TT_STATUS_OK;
    }
    if (device->state == TT_STATE_MANUAL) {
        tt_control_take_over(&device->control, device->control.run.command[0]);
        device->state = state;
        return TT_STATUS_OK;
    }
    if (device->state != TT_STATE_DISARMED) {
        return TT_STATUS_WRONG_STATE;
    }
    if (device->control.run.fault != TT_FAULT_NONE) {
        return TT_STATUS_FAULTED;
    }
    if (tt_store_erasing(&device->store)) {
        return TT_STATUS_BUSY;
    }
    tt_control_restart(&device->control);
    rest_output(device);
    device->manual = device->output.command[0];
    device->state = state;
    return TT_STATUS_OK;
}

bool tt_device_arm(tt_device *device) {
    return tt_device_take_pins(device, TT_STATE_ARMED) == TT_STATUS_OK;
}

#ifndef TT_WITHOUT_PROFILE
bool tt_device_profile(tt_device *device, uint8_t action) {
    if (tt_device_config(device)->profile.count == 0) {
        return false;
    }
    if (action == TT_PROFILE_ABORT) {
        tt_device_stop(device, TT_STOP_ASKED);
        return true;
    }
    return (action != TT_PROFILE_START || tt_device_arm(device)) &&
           tt_control_profile(&device->control, action);
}
#endif

/* Whatever a test or half an upload left in the controller is thrown away. */
void tt_device_stop(tt_device *device, uint8_t why) {
    if (tt_device_driving(device)) {
        device->stop = why;
    } else if (device->state != TT_STATE_DISARMED) {
        tt_memory_restore(device);
    }
#ifndef TT_WITHOUT_PROFILE
    if (tt_profile_leads(device->control.profile.state)) {
        tt_control_profile(&device->control, TT_PROFILE_ABORT);
    }
#endif
    device->state = TT_STATE_DISARMED;
    device->leased = false;
    if (TT_MAY_DRIVE) {
        device->low = device->high = 0;
    }
    rest_output(device);
}

void tt_device_lose_host(tt_device *device, uint8_t why) {
    if (device->leased || device->state == TT_STATE_LOADING) {
        tt_device_stop(device, why);
    }
    device->held = false;
    device->link.every = 0;
}

void tt_device_set_setpoint(tt_device *device, int32_t setpoint) {
    device->unsaved |= setpoint != device->setpoint;
    device->setpoint = setpoint;
}

void tt_device_overrun(tt_device *device, uint32_t lost) {
    device->overruns += lost;
    device->ticks += lost;
}

bool tt_device_poll(tt_device *device, uint32_t now) {
    tt_link *link = &device->link;
    device->now = now;
    if (link->arrival != TT_ARRIVED_NOTHING) {
        tt_link_serve(device);
        return true;
    }
    if (now - link->heard_at > link->timeout) {
        tt_device_lose_host(device, TT_STOP_SILENCE);
    }
    return tt_memory_work(device) || tt_link_waiting(link);
}

static void tick_realtime(tt_device *device, uint32_t now) {
    tt_link *link = &device->link;
    if (link->reply == 0) {
        tt_control_step(&device->control, &device->input, &device->output);
        link->ran_at = now;
        link->ran_on = device->ticks;
        link->reply = TT_KIND_OUTPUT;
        link->reply_due = true;
    }
}

static bool out_of_bounds(const tt_device *device) {
    const tt_input *in = &device->input;
    return device->low < device->high &&
           ((in->flags & TT_INVALID) || in->measurement < device->low ||
            in->measurement > device->high);
}

/* The command changes only on a sampled tick, so that the samples are a true log of it. A slew or a
 * relay has its own times to keep. */
static void drive_by_hand(tt_device *device, bool sampled) {
    const tt_limit_config *limit = &tt_device_config(device)->limit;
    tt_control *control = &device->control;
    int16_t *command = &control->run.command[0];
    if (tt_limit_slews(limit) && *command != device->manual) {
        *command = tt_limit_to(
            tt_limit_window(limit, &control->tuning, *command, &control->run.owed), device->manual);
    } else if (sampled || tt_device_config(device)->relay.cycle) {
        *command = device->manual;
    }
    device->output.command[0] = tt_control_output(control, *command);
}

static void tick_wired(tt_device *device, const tt_input *reading) {
    tt_link *link = &device->link;
    bool sampled = link->every != 0 && --link->countdown == 0;
    device->input = *reading;
    device->input.setpoint = tt_device_setpoint(device);
    device->input.flags = (uint8_t)((reading->flags & TT_INVALID) | TT_WIDE);
    if (out_of_bounds(device)) {
        tt_device_stop(device, TT_STOP_BOUNDS);
    } else if (device->state == TT_STATE_ARMED) {
        device->control.hold = device->held || tt_store_saving(&device->store);
        tt_control_step(&device->control, &device->input, &device->output);
        device->unsaved |= !device->control.hold;
        if (tt_control_progress(&device->control).state == TT_PROFILE_DONE) {
            tt_device_stop(device, TT_STOP_ASKED);
        }
    } else if (device->state == TT_STATE_MANUAL) {
        drive_by_hand(device, sampled || link->every == 0);
    }
    if (sampled) {
        link->countdown = link->every;
        link->sample_due = true;
    }
}

void tt_device_tick(tt_device *device, const tt_input *reading, uint32_t now) {
    device->ticks++;
    if (device->state == TT_STATE_REALTIME) {
        tick_realtime(device, now);
    } else if (reading != NULL && device->state <= TT_STATE_MANUAL) {
        tick_wired(device, reading);
    }
}
