/* Requests and replies. The host sends a request until it is answered; the device acts on each
 * sequence number once, and answers it as often as it is asked. */
#include "tt_device_parts.h"

#define SEQUENCE_MASK ((1U << TT_SEQUENCE_BITS) - 1)

static void get_input(tt_device *device, bool track) {
    const tt_config *config = tt_device_config(device);
    tt_receiver *from = &device->link.receiver;
    tt_input *in = &tt_device_in_hand(device)->last.input;
    uint8_t signal_size = config->policy ? 0 : 4;
    uint8_t motion_size = track ? 2 : 0;
    in->setpoint = (int32_t)tt_frame_get(from, signal_size);
    in->measurement = (int32_t)tt_frame_get(from, signal_size);
    in->rate = (int16_t)tt_frame_get(from, motion_size);
    in->accel = (int16_t)tt_frame_get(from, motion_size);
    for (uint8_t i = 0; i < tt_device_measures(device); i++) {
        in->inputs[i] = (int16_t)tt_frame_get(from, 2);
    }
    const uint8_t flags = (uint8_t)tt_frame_get(from, 1);
    track &= tt_device_count(device) == 1 || (flags & TT_TRAJECTORY); /* some axes may, some not */
    in->flags = (uint8_t)((flags & (TT_INVALID | TT_NO_SETPOINT)) |
                          (track ? TT_WIDE | TT_TRAJECTORY : TT_WIDE));
}

static void put_input(tt_device *device) {
    const tt_config *config = tt_device_config(device);
    const tt_input *in = &tt_device_in_hand(device)->last.input;
    tt_sender *to = &device->link.sender;
    if (!config->policy) {
        tt_frame_put(to, (uint32_t)in->setpoint, 4);
        tt_frame_put(to, (uint32_t)in->measurement, 4);
    }
    for (uint8_t i = 0; i < tt_device_measures(device); i++) {
        tt_frame_put(to, (uint16_t)in->inputs[i], 2);
    }
    tt_frame_put(to, in->flags & TT_INVALID, 1);
}

static void put_output(tt_device *device) {
    tt_sender *to = &device->link.sender;
    const tt_output *out = &tt_device_in_hand(device)->last.output;
    for (uint8_t k = 0; k < tt_device_config(device)->commands; k++) {
        tt_frame_put(to, (uint16_t)out->command[k], 2);
    }
    tt_frame_put(to, (uint16_t)out->share, 2);
    tt_frame_put(to, (uint16_t)out->modelled, 2);
    tt_frame_put(to, (uint8_t)(out->status | out->fault << TT_FAULT_SHIFT), 1);
    tt_frame_put(to, (uint32_t)out->reference, 4);
    tt_frame_put(to, (uint16_t)out->authority, 2);
}

static void open_message(tt_link *link, uint8_t kind, bool leading) {
    tt_frame_open(&link->sender, (uint8_t)(kind << TT_SEQUENCE_BITS | link->sequence), leading);
}

/* A sample is of the latest tick when the line comes free. Its number shows the host any gap. */
static void put_sample(tt_device *device) {
    tt_link *link = &device->link;
    open_message(link, TT_KIND_SAMPLE, false);
    tt_frame_put(&link->sender, device->ticks, 4);
    tt_frame_put(&link->sender, device->state, 1);
    TT_EACH_AXIS(device) {
        put_input(device);
        put_output(device);
    }
}

static void put_reply(tt_device *device) {
    tt_link *link = &device->link;
    const bool whole = link->repeated || link->reply == TT_KIND_ANSWER;
    open_message(link, whole ? link->reply : (uint8_t)TT_KIND_DIGEST, whole);
    if (link->reply == TT_KIND_ANSWER) {
        tt_frame_put(&link->sender, link->call, 1);
        tt_frame_put(&link->sender, link->status, 1);
        if (link->status == TT_STATUS_OK) {
            tt_call_answer(device, link->call);
        }
        return;
    }
    TT_EACH_AXIS(device) {
        put_output(device);
    }
    if (!whole) {
        tt_frame_digest(&link->sender);
    }
    if (device->state == TT_STATE_REALTIME) {
        tt_frame_put(&link->sender, link->ran_on, 4);
        tt_frame_put(&link->sender, link->ran_at, 4);
        tt_frame_put(&link->sender, link->ran_at - link->arrived_at, 4);
    }
}

static void run_step(tt_device *device, bool track) {
    tt_link *link = &device->link;
    if (!tt_device_testing(device)) {
        link->status = TT_STATUS_WRONG_STATE;
        return;
    }
    TT_EACH_AXIS(device) {
        get_input(device, track);
    }
    if (device->state == TT_STATE_REALTIME) {
        link->arrived_at = device->now;
        link->reply = 0;
    } else {
        tt_device_step(device);
        link->reply = TT_KIND_OUTPUT;
    }
}

static void take_request(tt_device *device) {
    tt_link *link = &device->link;
    uint8_t header = (uint8_t)tt_frame_get(&link->receiver, 1);
    uint8_t kind = header >> TT_SEQUENCE_BITS;
    uint8_t sequence = header & SEQUENCE_MASK;
    uint8_t call = kind == TT_KIND_CALL ? (uint8_t)tt_frame_get(&link->receiver, 1) : UINT8_MAX;
    bool hello = call == TT_CALL_HELLO;
    bool known = link->greeted && !hello;
    if (known && call == TT_CALL_REBOOT) {
        tt_device_init(device, tt_device_setup_of(device));
        return;
    }
    bool repeated = known && sequence == link->sequence;
    if (kind > TT_KIND_CALL ||
        (known && !repeated && sequence != ((link->sequence + 1U) & SEQUENCE_MASK))) {
        return;
    }
    link->heard_at = device->now;
    link->repeated = repeated;
    if (!repeated) {
        link->sequence = sequence;
        link->reply = TT_KIND_ANSWER;
        link->call = call;
        link->greeted |= hello;
        if (!link->greeted) {
            link->status = TT_STATUS_STRANGER;
        } else if (kind == TT_KIND_CALL) {
            link->status = tt_call_run(device, call);
        } else {
            run_step(device, kind == TT_KIND_TRACK);
        }
    }
    link->reply_due = link->reply != 0;
    link->damage_due = false;
}

void tt_link_serve(tt_device *device) {
    tt_link *link = &device->link;
    if (link->arrival == TT_ARRIVED_MESSAGE) {
        take_request(device);
    } else {
        /* Until a host has said hello, the line may belong to someone else. */
        link->damage_due = link->greeted && !link->reply_due;
    }
    link->arrival = TT_ARRIVED_NOTHING;
}

void tt_device_receive(tt_device *device, uint8_t byte) {
    device->link.arrival = tt_frame_receive(&device->link.receiver, byte);
}

bool tt_link_waiting(const tt_link *link) {
    return link->sender.busy || link->reply_due || link->sample_due || link->damage_due;
}

bool tt_device_transmit(tt_device *device, uint8_t *byte) {
    tt_link *link = &device->link;
    if (link->sender.busy) {
        /* The frame in hand goes first. */
    } else if (link->reply_due) {
        link->reply_due = false;
        put_reply(device);
    } else if (TT_MAY_DRIVE && link->sample_due) {
        link->sample_due = false;
        put_sample(device);
    } else if (link->damage_due) {
        link->damage_due = false;
        open_message(link, TT_KIND_DAMAGED, true);
    }
    return tt_frame_transmit(&link->sender, byte);
}
