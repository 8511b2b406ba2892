/* The device's states, and which of them may drive the pins. */
#include "tt_device_parts.h"

TT_SHARED void zero_bytes(void *memory, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((uint8_t *)memory)[i] = 0;
    }
}

static void rest_outputs(tt_device *device) {
    TT_EACH_AXIS(device) {
        const tt_config *config = tt_device_config(device);
        tt_device_axis *axis = tt_device_in_hand(device);
        zero_bytes(&axis->last.output, sizeof axis->last.output);
        axis->last.output.fault = axis->control.run.fault;
        for (uint8_t k = 0; k < config->commands; k++) {
            axis->last.output.command[k] = tt_safe(config, k);
        }
    }
}

void tt_device_init(tt_device *device, const tt_device_setup *setup) {
    zero_bytes(device, offsetof(tt_device, axes) + offsetof(tt_device_axis, control));
#ifndef TT_FIXED_BOARD
    device->setup = setup;
#endif
    device->link.timeout = TT_DEFAULT_TIMEOUT;
#ifdef TT_FIXED_LOOP
    tt_control_init(tt_device_control(device), &tt_loop_config);
#else
    TT_EACH_AXIS(device) {
        zero_bytes(device->axis, offsetof(tt_device_axis, control));
        tt_control_init(tt_device_control(device), TT_REFOLDED(&setup->axes[each], axis)->config);
        device->axis->safe = tt_safe(tt_device_config(device), 0);
    }
#endif
    tt_memory_mount(device);
    rest_outputs(device);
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
#ifndef TT_FIXED_LOOP
    if (tt_device_count(device) > 1) {
        index = index < tt_device_count(device) ? index : 0;
        return tt_device_driving(device) ? device->axes[index].last.output.command[0]
                                         : device->axes[index].safe;
    }
#endif
    const tt_config *config = tt_device_config(device);
    uint8_t k = index < config->commands ? index : 0;
    return tt_device_driving(device) ? device->axes[0].last.output.command[k] : tt_safe(config, k);
}

uint8_t tt_device_take_pins(tt_device *device, uint8_t state) {
    TT_EACH_AXIS(device) {
        if (!tt_device_setup_of(device)->wired ||
            (state == TT_STATE_ARMED && tt_device_config(device)->no_gains)) {
            return TT_STATUS_UNSUPPORTED;
        }
    }
    if (device->state == state) {
        return TT_STATUS_OK;
    }
    if (device->state == TT_STATE_MANUAL) {
        TT_EACH_AXIS(device) {
            tt_control *control = tt_device_control(device);
            tt_control_take_over(control, control->run.command[0]);
        }
        tt_device_regroup(device);
        device->state = state;
        return TT_STATUS_OK;
    }
    if (device->state != TT_STATE_DISARMED) {
        return TT_STATUS_WRONG_STATE;
    }
    if (tt_device_faulted(device)) {
        return TT_STATUS_FAULTED;
    }
    if (tt_store_erasing(&device->store)) {
        return TT_STATUS_BUSY;
    }
    TT_EACH_AXIS(device) {
        tt_control_restart(tt_device_control(device));
    }
    tt_device_regroup(device);
    rest_outputs(device);
    TT_EACH_AXIS(device) {
        tt_device_axis *axis = tt_device_in_hand(device);
        axis->manual = axis->last.output.command[0];
    }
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
           tt_control_profile(tt_device_control(device), action);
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
    if (tt_profile_leads(tt_device_control(device)->profile.state)) {
        tt_control_profile(tt_device_control(device), TT_PROFILE_ABORT);
    }
#endif
    device->state = TT_STATE_DISARMED;
    device->leased = false;
    for (uint8_t i = 0; TT_MAY_DRIVE && i < tt_device_count(device); i++) {
        device->axes[i].low = device->axes[i].high = 0;
    }
    rest_outputs(device);
}

void tt_device_lose_host(tt_device *device, uint8_t why) {
    if (device->leased || device->state == TT_STATE_LOADING) {
        tt_device_stop(device, why);
    }
    device->held = false;
    device->link.every = 0;
}

void tt_device_set_setpoint(tt_device *device, uint8_t index, int32_t setpoint) {
    tt_device_axis *axis = &device->axes[index < tt_device_count(device) ? index : 0];
    device->unsaved |= setpoint != axis->setpoint;
    axis->setpoint = setpoint;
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
        tt_device_step(device);
        link->ran_at = now;
        link->ran_on = device->ticks;
        link->reply = TT_KIND_OUTPUT;
        link->reply_due = true;
    }
}

static bool out_of_bounds(const tt_device_axis *axis) {
    const tt_input *in = &axis->last.input;
    return axis->low < axis->high && ((in->flags & TT_INVALID) || in->measurement < axis->low ||
                                      in->measurement > axis->high);
}

/* The command changes only on a sampled tick, so that the samples are a true log of it. A slew or a
 * relay has its own times to keep. */
static void drive_by_hand(tt_device *device, bool sampled) {
    const tt_config *config = tt_device_config(device);
    const tt_limit_config *limit = &config->limit;
    tt_device_axis *axis = tt_device_in_hand(device);
    tt_control *control = &axis->control;
    int16_t *command = &control->run.command[0];
    if ((tt_limit_slews(limit) || config->relay.cycle) && !tt_device_own_tick(device)) {
        return;
    }
    if (tt_limit_slews(limit) && *command != axis->manual) {
        *command = tt_limit_to(
            tt_limit_window(limit, &control->tuning, *command, &control->run.owed), axis->manual);
    } else if (sampled || config->relay.cycle) {
        *command = axis->manual;
    }
    axis->last.output.command[0] = tt_control_output(control, *command);
}

void tt_device_sense(tt_device *device, const tt_input *readings) {
    if (device->state > TT_STATE_MANUAL) {
        return;
    }
    TT_EACH_AXIS(device) {
        tt_input *in = &tt_device_in_hand(device)->last.input;
        const int32_t setpoint = tt_device_setpoint(device);
        in->setpoint = setpoint;
        in->measurement = readings[each].measurement;
        in->rate = in->accel = 0;
        for (uint8_t i = 0; i < tt_device_measures(device); i++) {
            in->inputs[i] = readings[each].inputs[i];
        }
        in->flags = (uint8_t)((readings[each].flags & TT_INVALID) | TT_WIDE);
    }
}

static void tick_wired(tt_device *device) {
    tt_link *link = &device->link;
    const bool sampled = link->every != 0 && --link->countdown == 0;
    bool astray = false;
    for (uint8_t i = 0; i < tt_device_count(device); i++) {
        astray |= out_of_bounds(&device->axes[i]);
    }
    if (astray) {
        tt_device_stop(device, TT_STOP_BOUNDS);
    } else if (device->state == TT_STATE_ARMED) {
        const bool hold = device->held || tt_store_saving(&device->store);
        for (uint8_t i = 0; i < tt_device_count(device); i++) {
            device->axes[i].control.hold = hold;
        }
        device->unsaved |= !hold;
        tt_device_step(device);
        if (tt_control_progress(tt_device_control(device)).state == TT_PROFILE_DONE) {
            tt_device_stop(device, TT_STOP_ASKED);
        }
    } else if (device->state == TT_STATE_MANUAL) {
        TT_EACH_AXIS(device) {
            drive_by_hand(device, sampled || link->every == 0);
        }
    }
    if (sampled) {
        link->countdown = link->every;
        link->sample_due = true;
    }
}

void tt_device_tick(tt_device *device, uint32_t now) {
    device->ticks++;
    if (device->state == TT_STATE_REALTIME) {
        tick_realtime(device, now);
    } else if (tt_device_setup_of(device)->wired && device->state <= TT_STATE_MANUAL) {
        tick_wired(device);
    }
}
