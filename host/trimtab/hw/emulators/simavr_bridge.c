/* What avr.py needs of libsimavr: a run loop, a serial line, and the signals on the pins. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <simavr/avr_adc.h>
#include <simavr/avr_eeprom.h>
#include <simavr/avr_extint.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>

enum { QUEUE = 4096, MOST_TIMED = 4, PORTS = 12, CHANNELS = 16 };
enum { EECR = 0x3F, EEPE = 2, EEPROM_WRITE_MICROS = 3400 };
enum { ADCSRA = 0x7A, ADEN = 0x80, ADSC = 0x40 };
enum { TIME_UP, IDLE, OUTPUT_CHANGED, CALL_RETURNED, RESET, CRASHED };

typedef struct {
    uint32_t entry, back; /* addresses in flash; `back` is 0 between calls */
    avr_cycle_count_t entered;
} timed_function;

typedef struct {
    avr_t *avr;
    uint8_t in[QUEUE], out[QUEUE];
    unsigned in_first, in_last, out_count;
    avr_cycle_count_t eeprom_ready;
    char encoder_port;
    int encoder_pins[2];
    avr_ioport_external_t wires[PORTS];
    double analog[CHANNELS], noise[CHANNELS]; /* in counts */
    unsigned seed;
    int64_t count, wanted_count;
    avr_cycle_count_t edge_gap;
    timed_function timed[MOST_TIMED];
    unsigned timed_count, returned;
    avr_cycle_count_t returned_after;
    int stop;
    avr_uart_t *uart;
} bridge;

static void never_wait(avr_t *avr, avr_cycle_count_t cycles) {}

static void stay_quiet(avr_t *avr, int level, const char *format, va_list arguments) {}

static avr_cycle_count_t wake(avr_t *avr, avr_cycle_count_t when, void *param) {
    return 0;
}

static void on_sent(avr_irq_t *irq, uint32_t byte, void *param) {
    bridge *b = param;
    b->out[b->out_count++ % QUEUE] = (uint8_t)byte;
}

static void on_output(avr_irq_t *irq, uint32_t value, void *param) {
    ((bridge *)param)->stop = OUTPUT_CHANGED;
}

/* simavr finishes an EEPROM write at once. These two keep it busy for as long as the real one. */
static void on_eeprom_control(avr_t *avr, avr_io_addr_t address, uint8_t value, void *param) {
    if (value & EEPE) {
        ((bridge *)param)->eeprom_ready =
            avr->cycle + avr->frequency / 1000000 * EEPROM_WRITE_MICROS;
    }
}

static uint8_t read_eeprom_control(avr_t *avr, avr_io_addr_t address, void *param) {
    bool busy = avr->cycle < ((bridge *)param)->eeprom_ready;
    return (uint8_t)((avr->data[address] & ~EEPE) | (busy ? EEPE : 0));
}

/* On the chip, going to sleep starts a conversion if the converter is on. simavr leaves that out.
 */
static void convert_on_sleep(avr_t *avr) {
    const uint8_t control = avr->data[ADCSRA];
    if ((control & (ADEN | ADSC)) == ADEN) {
        const avr_io_addr_t io = AVR_DATA_TO_IO(ADCSRA);
        avr->io[io].w.c(avr, ADCSRA, control | ADSC, avr->io[io].w.param);
    }
}

/* Without the "external" levels, a write to the port would let its pull-ups overrule the wires. */
void bridge_set_level(bridge *b, char port, int pin, bool high) {
    avr_ioport_external_t *wires = &b->wires[port - 'A'];
    wires->name = port;
    wires->mask |= 1U << pin;
    wires->value = (wires->value & ~(1U << pin)) | high << pin;
    avr_raise_irq(avr_io_getirq(b->avr, AVR_IOCTL_IOPORT_GETIRQ(port), pin), high);
    avr_ioctl(b->avr, AVR_IOCTL_IOPORT_SET_EXTERNAL(port), wires);
}

static void show_encoder(bridge *b) {
    bridge_set_level(b, b->encoder_port, b->encoder_pins[0], (b->count + 1) & 2);
    bridge_set_level(b, b->encoder_port, b->encoder_pins[1], b->count & 2);
}

/* The sum of three even draws is near enough to a normal one. */
static void on_conversion(avr_irq_t *irq, uint32_t value, void *param) {
    bridge *b = param;
    avr_adc_mux_t mux = {0};
    memcpy(&mux, &value, sizeof value);
    const unsigned channel = mux.src % CHANNELS;
    double counts = b->analog[channel] + 0.5;
    for (int i = 0; i < 3; i++) {
        counts += b->noise[channel] * (2.0 * rand_r(&b->seed) / RAND_MAX - 1);
    }
    const uint32_t whole = counts < 0 ? 0 : counts > 1023 ? 1023 : (uint32_t)counts;
    avr_raise_irq(irq - ADC_IRQ_OUT_TRIGGER + ADC_IRQ_ADC0 + channel, whole);
}

static avr_cycle_count_t step_encoder(avr_t *avr, avr_cycle_count_t when, void *param) {
    bridge *b = param;
    b->count += b->wanted_count > b->count ? 1 : -1;
    show_encoder(b);
    return b->count == b->wanted_count ? 0 : when + b->edge_gap;
}

static bool line_is_quiet(const bridge *b) {
    return b->in_first == b->in_last && b->uart->input.read == b->uart->input.write;
}

/* Keeps a few bytes in simavr's own queue, which it delivers at the baud rate. */
static void feed(bridge *b) {
    const uart_fifo_t *fifo = &b->uart->input;
    while (b->in_first != b->in_last && (fifo->write - fifo->read + 64) % 64 < 8) {
        avr_raise_irq(b->uart->io.irq + UART_IRQ_INPUT, b->in[b->in_first++ % QUEUE]);
    }
}

static void note_calls(bridge *b) {
    const avr_t *avr = b->avr;
    for (unsigned i = 0; i < b->timed_count; i++) {
        timed_function *function = &b->timed[i];
        if (avr->pc == function->entry && !function->back) {
            const uint8_t *top = &avr->data[avr->data[R_SPL] | avr->data[R_SPH] << 8];
            function->back = 2U * (top[1] << 8 | top[2]);
            function->entered = avr->cycle;
        } else if (avr->pc == function->back && function->back) {
            function->back = 0;
            b->returned = i;
            b->returned_after = avr->cycle - function->entered;
            b->stop = CALL_RETURNED;
        }
    }
}

bridge *bridge_open(const char *mcu, uint32_t frequency) {
    avr_global_logger_set(stay_quiet);
    bridge *b = calloc(1, sizeof *b);
    avr_t *avr = b->avr = avr_make_mcu_by_name(mcu);
    avr_init(avr);
    avr->frequency = frequency;
    avr->avcc = 1023; /* so that a millivolt is a count */
    avr->sleep = never_wait;
    avr->codeend = avr->flashend;
    for (avr_io_t *io = avr->io_port; io; io = io->next) {
        if (io->irq_ioctl_get == AVR_IOCTL_UART_GETIRQ('0')) {
            b->uart = (avr_uart_t *)io;
        }
    }
    b->uart->flags = 0; /* no pauses while polling, and no copy on the console */
    avr_irq_register_notify(b->uart->io.irq + UART_IRQ_OUTPUT, on_sent, b);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_OUT_TRIGGER),
                            on_conversion, b);
    avr_register_io_write(avr, EECR, on_eeprom_control, b);
    avr_register_io_read(avr, EECR, read_eeprom_control, b);
    return b;
}

uint8_t *bridge_flash(bridge *b) {
    return b->avr->flash;
}

uint8_t *bridge_data(bridge *b) {
    return b->avr->data;
}

uint8_t *bridge_eeprom(bridge *b) {
    avr_eeprom_desc_t all = {0};
    avr_ioctl(b->avr, AVR_IOCTL_EEPROM_GET, &all);
    return all.ee;
}

uint64_t bridge_cycle(bridge *b) {
    return b->avr->cycle;
}

/* The reset pin. From now on every reset starts at `address`. */
void bridge_reset(bridge *b, uint32_t address) {
    b->avr->reset_pc = address;
    avr_reset(b->avr);
    avr_regbit_set(b->avr, b->avr->reset_flags.extrf);
}

void bridge_watch(bridge *b, uint16_t address) {
    avr_irq_t *irq = avr_iomem_getirq(b->avr, address, NULL, AVR_IOMEM_IRQ_ALL);
    avr_irq_register_notify(irq, on_output, b);
}

void bridge_time_calls(bridge *b, uint32_t entry) {
    b->timed[b->timed_count++ % MOST_TIMED].entry = entry;
}

/* Which function has just returned, and after how many cycles. */
unsigned bridge_returned(bridge *b, uint64_t *cycles) {
    *cycles = b->returned_after;
    return b->returned;
}

/* Returns how many of the bytes there was room for. */
unsigned bridge_receive(bridge *b, const uint8_t *bytes, unsigned count) {
    unsigned taken = 0;
    while (taken < count && b->in_last - b->in_first < QUEUE) {
        b->in[b->in_last++ % QUEUE] = bytes[taken++];
    }
    return taken;
}

/* `bytes` has room for QUEUE. */
unsigned bridge_take_sent(bridge *b, uint8_t *bytes) {
    unsigned count = b->out_count < QUEUE ? b->out_count : QUEUE;
    memcpy(bytes, b->out, count);
    b->out_count = 0;
    return count;
}

void bridge_set_analog(bridge *b, int channel, double counts, double noise) {
    b->analog[channel] = counts;
    b->noise[channel] = noise;
}

void bridge_wire_encoder(bridge *b, char port, int pin_a, int pin_b) {
    b->encoder_pins[0] = pin_a;
    b->encoder_pins[1] = pin_b;
    /* simavr would otherwise look at a low pin on every cycle, in case it is a level interrupt. */
    avr_extint_set_strict_lvl_trig(b->avr, 0, false);
    avr_extint_set_strict_lvl_trig(b->avr, 1, false);
    b->encoder_port = port;
    show_encoder(b);
}

void bridge_turn_encoder(bridge *b, int64_t count, uint64_t cycles) {
    avr_cycle_timer_cancel(b->avr, step_encoder, b);
    b->wanted_count = count;
    if (count != b->count) {
        b->edge_gap = cycles / (uint64_t)llabs(count - b->count) + 1;
        avr_cycle_timer_register(b->avr, b->edge_gap / 2 + 1, step_encoder, b);
    }
}

/* Runs to cycle `until`, or with `until_idle` until the chip sleeps with nothing to receive. */
int bridge_run(bridge *b, uint64_t until, bool until_idle) {
    avr_t *avr = b->avr;
    if (avr->cycle < until) {
        avr_cycle_timer_register(avr, until - avr->cycle, wake, b);
    }
    for (b->stop = TIME_UP; b->stop == TIME_UP && avr->cycle < until;) {
        feed(b);
        int state = avr_run(avr);
        note_calls(b);
        if (state == cpu_Done || state == cpu_Crashed) {
            return CRASHED;
        }
        if (avr->pc == avr->reset_pc) {
            return RESET;
        }
        bool about_to_sleep = avr->flash[avr->pc] == 0x88 && avr->flash[avr->pc + 1] == 0x95;
        if (about_to_sleep) {
            convert_on_sleep(avr);
        }
        if (until_idle && about_to_sleep && !avr_has_pending_interrupts(avr) && line_is_quiet(b)) {
            return IDLE;
        }
    }
    return b->stop;
}
