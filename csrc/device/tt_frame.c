#include "tt_frame.h"

#define RESIDUE UINT32_C(0xDEBB20E3) /* the register after any message and its own CRC */

static uint8_t end_frame(tt_receiver *receiver) {
    uint8_t count = receiver->count;
    bool escaped = receiver->escaped;
    receiver->count = 0;
    receiver->escaped = false;
    if (count == 0) {
        return TT_ARRIVED_NOTHING;
    }
    if (escaped || count <= TT_CRC_SIZE || count > sizeof receiver->bytes ||
        receiver->crc != RESIDUE) {
        return TT_ARRIVED_DAMAGED;
    }
    receiver->length = (uint8_t)(count - TT_CRC_SIZE);
    receiver->cursor = 0;
    return TT_ARRIVED_MESSAGE;
}

uint8_t tt_frame_receive(tt_receiver *receiver, uint8_t byte) {
    if (byte == TT_FRAME_FLAG) {
        return end_frame(receiver);
    }
    if (receiver->escaped) {
        receiver->escaped = false;
        byte ^= TT_FRAME_FLIP;
    } else if (byte == TT_FRAME_ESCAPE) {
        receiver->escaped = true;
        return TT_ARRIVED_NOTHING;
    }
    if (receiver->count < sizeof receiver->bytes) {
        receiver->crc = tt_crc_byte(receiver->count ? receiver->crc : TT_CRC_START, byte);
        receiver->bytes[receiver->count++] = byte;
    } else {
        receiver->count = sizeof receiver->bytes + 1;
    }
    return TT_ARRIVED_NOTHING;
}

uint32_t tt_frame_get(tt_receiver *receiver, uint8_t size) {
    uint32_t value = 0;
    for (uint8_t i = size; i > 0; i--) {
        uint8_t at = (uint8_t)(receiver->cursor + i - 1);
        value = (value << 8) | (at < receiver->length ? receiver->bytes[at] : 0U);
    }
    receiver->cursor = (uint8_t)(receiver->cursor + size);
    return value;
}

void tt_frame_open(tt_sender *sender, uint8_t header, bool leading) {
    sender->crc = TT_CRC_START;
    sender->bytes[0] = header;
    sender->length = 1;
    sender->kept = 1;
    sender->cursor = 0;
    sender->leading = leading;
    sender->busy = true;
}

void tt_frame_put(tt_sender *sender, uint32_t value, uint8_t size) {
    for (; size > 0 && sender->length < sizeof sender->bytes; size--) {
        uint8_t byte = (uint8_t)value;
        sender->bytes[sender->length++] = byte;
        if (byte != 0) {
            sender->kept = sender->length;
        }
        value >>= 8;
    }
}

void tt_frame_digest(tt_sender *sender) {
    uint32_t crc = TT_CRC_START;
    for (uint8_t i = 1; i < sender->length; i++) {
        crc = tt_crc_byte(crc, sender->bytes[i]);
    }
    sender->length = sender->kept = 1;
    tt_frame_put(sender, crc, TT_CRC_SIZE);
}

/* The next byte of the message or of its CRC, before stuffing. */
static uint8_t next_byte(tt_sender *sender) {
    uint8_t byte;
    if (sender->cursor < sender->kept) {
        byte = sender->bytes[sender->cursor];
        sender->crc = tt_crc_byte(sender->crc, byte);
    } else {
        byte = (uint8_t)~sender->crc;
        sender->crc >>= 8;
    }
    sender->cursor++;
    return byte;
}

bool tt_frame_transmit(tt_sender *sender, uint8_t *byte) {
    if (!sender->busy) {
        return false;
    }
    if (sender->leading) {
        sender->leading = false;
        *byte = TT_FRAME_FLAG;
    } else if (sender->stuffed != 0) {
        *byte = sender->stuffed;
        sender->stuffed = 0;
    } else if (sender->cursor >= sender->kept + TT_CRC_SIZE) {
        sender->busy = false;
        *byte = TT_FRAME_FLAG;
    } else {
        *byte = next_byte(sender);
        if (*byte == TT_FRAME_FLAG || *byte == TT_FRAME_ESCAPE) {
            sender->stuffed = (uint8_t)(*byte ^ TT_FRAME_FLIP);
            *byte = TT_FRAME_ESCAPE;
        }
    }
    return true;
}
