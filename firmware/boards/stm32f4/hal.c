/* STM32F401, F405, F411 and F446 at 84 MHz, the most that all of them allow. The clock comes from
 * the internal oscillator, since crystals differ from board to board. */
#include "hal.h"

#include "events.h"
#include "registers.h"

#define BAUD 115200U

enum { PA2 = 2, PA3 = 3, PA9 = 9, PA10 = 10 };
enum pin_mode { OUTPUT = 1, ALTERNATE = 2, ANALOG = 3 };
enum pin_pull { NO_PULL, PULL_UP };
enum pin_function { TIMERS_3_TO_5 = 2, USARTS_1_TO_3 = 7 };

/* A Nucleo's USB leads to USART2, and the ROM loader of a Black Pill to USART1. Both listen, and
 * replies go to the one that last heard something. */
static volatile uint32_t usart;

static void set_field(volatile uint32_t *word, unsigned place, unsigned bits, uint32_t value) {
    *word = (*word & ~(((1U << bits) - 1) << (place * bits))) | value << (place * bits);
}

static void set_mode(unsigned pin, enum pin_mode mode) {
    set_field(&GPIO_MODER(pin), pin % 16, 2, mode);
}

static void set_function(unsigned pin, enum pin_function function, enum pin_pull pull) {
    set_field(&GPIO_PUPDR(pin), pin % 16, 2, pull);
    set_field(&GPIO_AFR(pin), pin % 8, 4, function);
    set_mode(pin, ALTERNATE);
}

static void start_clocks(void) {
    /* A loader may have left the PLL running, and it can only be set up while it is off. */
    RCC_CFGR = 0;
    cortex_await(&RCC_CFGR, RCC_CFGR_SWS, 0);
    RCC_CR &= ~RCC_CR_PLLON;
    cortex_await(&RCC_CR, RCC_CR_PLLRDY, 0);

    /* 16 MHz / 8 * 168 / 4. The top four bits are reserved, or the F446's PLLR: keep them. */
    RCC_PLLCFGR = (RCC_PLLCFGR & 0xF0000000U) | 8U | 168U << RCC_PLLCFGR_PLLN_Pos |
                  1U << RCC_PLLCFGR_PLLP_Pos | 7U << RCC_PLLCFGR_PLLQ_Pos;
    RCC_CR |= RCC_CR_PLLON;
    FLASH_ACR = FLASH_ACR_LATENCY_2WS; /* no cache, which would hide a fresh save */
    /* APB1 may run at 42 MHz; its timers get twice that. The divider takes 16 cycles to act. */
    RCC_CFGR = RCC_CFGR_PPRE1_DIV2;
    cortex_await(&RCC_CR, RCC_CR_PLLRDY, RCC_CR_PLLRDY);
    RCC_CFGR = RCC_CFGR_PPRE1_DIV2 | RCC_CFGR_SW_PLL;
    cortex_await(&RCC_CFGR, RCC_CFGR_SWS, RCC_CFGR_SWS_PLL);

    RCC_AHB1ENR |= RCC_AHB1ENR_GPIOAEN | RCC_AHB1ENR_GPIOBEN;
    RCC_APB1ENR |= RCC_APB1ENR_TIM3EN | RCC_APB1ENR_TIM4EN | RCC_APB1ENR_USART2EN;
    RCC_APB2ENR |= RCC_APB2ENR_USART1EN | RCC_APB2ENR_ADC1EN;
    (void)RCC_APB2ENR; /* a peripheral wakes two cycles after its clock */
}

static void start_usart(uint32_t base, uint32_t clock, unsigned rx) {
    set_function(rx, USARTS_1_TO_3, PULL_UP);
    USART_BRR(base) = (clock + BAUD / 2) / BAUD;
    USART_CR1(base) = USART_CR1_UE | USART_CR1_TE | USART_CR1_RE | USART_CR1_RXNEIE;
}

/* A port's TX pin is driven only once it has heard a whole byte: some boards wire PA9 to USB power.
 */
static inline void receive(uint32_t base, unsigned tx) {
    uint32_t status;
    while ((status = USART_SR(base)) & (USART_SR_RXNE | USART_SR_ORE)) {
        uint8_t byte = (uint8_t)USART_DR(base);
        if (status & USART_SR_FE) {
            continue;
        }
        if (usart != base) {
            set_function(tx, USARTS_1_TO_3, NO_PULL);
            usart = base;
        }
        events_byte(byte);
    }
}

static void on_usart1(void) {
    receive(USART1_BASE, PA9);
}

static void on_usart2(void) {
    receive(USART2_BASE, PA2);
}

static void on_systick(void) {
    if (events_beat()) {
        events_tick();
    }
}

VECTORS = {
    CORE_VECTORS,
    [SYSTICK] = on_systick,
    [FIRST_IRQ + USART1_IRQn] = on_usart1,
    [FIRST_IRQ + USART2_IRQn] = on_usart2,
};

void hal_init(void) {
    VECTOR_TABLE = (uint32_t)vectors;
    start_clocks();
    usart = USART2_BASE;
    start_usart(USART1_BASE, BOARD_CLOCK, PA10);
    start_usart(USART2_BASE, BOARD_CLOCK / 2, PA3);
    set_function(PA2, USARTS_1_TO_3, NO_PULL);
}

void hal_start(void) {
#ifdef BOARD_WIRED
    IWDG_KR = 0xCCCC;             /* start */
    IWDG_KR = 0x5555;             /* unlock */
    IWDG_PR = 0;                  /* 32 kHz / 4 */
    IWDG_RLR = 511;               /* 64 ms */
    cortex_await(&IWDG_SR, 3, 0); /* until both have reached the watchdog's own clock */
    hal_alive();
#endif
    SYSTICK_RELOAD = BOARD_BEAT_COUNTS - 1;
    SYSTICK_VALUE = 0;
    SYSTICK_CONTROL = 7; /* on, with its interrupt, at the processor's clock */
    cortex_enable_irq(USART1_IRQn);
    cortex_enable_irq(USART2_IRQn);
    __asm__ volatile("cpsie i" ::: "memory");
}

void hal_alive(void) {
#ifdef BOARD_WIRED
    IWDG_KR = 0xAAAA;
#endif
}

uint16_t hal_since_beat(void) {
    return (uint16_t)((BOARD_BEAT_COUNTS - 1 - SYSTICK_VALUE) / (BOARD_CLOCK / 1000000));
}

bool hal_can_send(void) {
    return USART_SR(usart) & USART_SR_TXE;
}

void hal_send(uint8_t byte) {
    USART_DR(usart) = byte;
}

static bool flash_unlocked;

static void begin_flash(uint32_t operation) {
    if (FLASH_CR & FLASH_CR_LOCK) {
        FLASH_KEYR = 0x45670123;
        FLASH_KEYR = 0xCDEF89AB;
    }
    flash_unlocked = true;
    FLASH_SR = 0xF3; /* clear old errors, which would block the operation */
    FLASH_CR = FLASH_CR_PSIZE_1 | operation;
}

static bool store_busy(void *context) {
    if (flash_unlocked && !(FLASH_SR & FLASH_SR_BSY)) {
        FLASH_CR = FLASH_CR_LOCK;
        flash_unlocked = false;
    }
    return flash_unlocked;
}

static uint32_t store_read(void *context, uint32_t address) {
    return REGISTER(BOARD_STORE_ORIGIN + address);
}

static void store_write(void *context, uint32_t address, uint32_t value) {
    begin_flash(FLASH_CR_PG);
    REGISTER(BOARD_STORE_ORIGIN + address) = value;
    __asm__ volatile("dsb" ::: "memory");
}

static void store_erase(void *context, uint8_t bank) {
    begin_flash(FLASH_CR_SER | (BOARD_STORE_SECTOR + bank) << FLASH_CR_SNB_Pos);
    FLASH_CR |= FLASH_CR_STRT;
    __asm__ volatile("dsb" ::: "memory");
}

const tt_storage hal_storage = {
    .busy = store_busy,
    .read = store_read,
    .write = store_write,
    .erase = store_erase,
    .bank_size = BOARD_STORE_BANK,
    .unit = 4,
    .erase_stalls = false, /* see link.ld */
};

#ifdef BOARD_WIRED
static const uint8_t analog_pins[] = {BOARD_ANALOG_PINS 0};
static const uint8_t analog_channels[] = {BOARD_ANALOG_CHANNELS 0};
static const uint8_t encoder_pins[] = {BOARD_ENCODER_PINS 0}; /* two of each */

/* In the order of board.toml. */
static inline uint32_t encoder_timer(int index) {
    static const uint8_t units[] = {BOARD_ENCODER_UNITS 0};
    return units[index] == 0 ? TIM3_BASE : TIM5_BASE;
}

void hal_set(uint8_t pin, bool high) {
    GPIO_BSRR(pin) = 1U << (pin % 16 + (high ? 0 : 16));
}

bool hal_get(uint8_t pin) {
    return GPIO_IDR(pin) >> pin % 16 & 1U;
}

void hal_output_pin(uint8_t pin, bool high) {
    hal_set(pin, high);
    set_mode(pin, OUTPUT);
}

void hal_input_pin(uint8_t pin) {
    set_field(&GPIO_PUPDR(pin), pin % 16, 2, PULL_UP);
}

void hal_pause(void) {
    for (unsigned i = 0; i < BOARD_CLOCK / 3000000; i++) { /* a turn takes three cycles or more */
        __asm__ volatile("nop");
    }
}

void hal_connect(void) {
    for (int i = 0; i < BOARD_ANALOG_COUNT; i++) {
        set_mode(analog_pins[i], ANALOG);
        set_field(&ADC_SMPR2, analog_channels[i], 3, 4); /* 84 cycles, enough for a 10 kΩ source */
    }
    ADC_CCR = ADC_CCR_ADCPRE_0; /* 21 MHz */
    ADC_CR2 = ADC_CR2_ADON;
    for (int i = 0; i < BOARD_ENCODER_COUNT; i++) {
        const uint32_t timer = encoder_timer(i);
        if (timer == TIM5_BASE) {
            RCC_APB1ENR |= RCC_APB1ENR_TIM5EN;
        }
        set_function(encoder_pins[2 * i], TIMERS_3_TO_5, PULL_UP);
        set_function(encoder_pins[2 * i + 1], TIMERS_3_TO_5, PULL_UP);
        const uint32_t filtered = TIM_CCMR1_CC1S_0 | 3U << TIM_CCMR1_IC1F_Pos; /* 8 samples agree */
        TIM_CCMR(timer, 0) = filtered | filtered << 8;
        TIM_SMCR(timer) = 3; /* count every edge of both inputs */
        TIM_ARR(timer) = 0xFFFF;
        TIM_CR1(timer) = TIM_CR1_CEN;
    }
}

void hal_read(hal_readings *readings) {
    for (int i = 0; i < BOARD_ENCODER_COUNT; i++) {
        readings->encoder[i] = (uint16_t)TIM_CNT(encoder_timer(i));
    }
    for (int i = 0; i < BOARD_ANALOG_COUNT; i++) {
        uint32_t sum = 0;
        ADC_SQR3 = analog_channels[i];
        for (int sample = 0; sample < BOARD_ANALOG_SAMPLES; sample++) {
            ADC_CR2 = ADC_CR2_ADON | ADC_CR2_SWSTART;
            for (int tries = 0; tries < 200 && !(ADC_SR & ADC_SR_EOC); tries++) { /* takes 5 µs */
            }
            sum += ADC_DR;
        }
        readings->analog[i] = (uint16_t)sum;
    }
}
#endif

#ifdef BOARD_PWMS
/* With no preload: a new duty must not wait for the end of a cycle, which may take seconds. */
#define PWM_MODE(channel) (6U << TIM_CCMR1_OC1M_Pos << ((channel) % 2 * 8))

static inline void start_channel(unsigned pin, unsigned channel) {
    TIM_CCMR(TIM4_BASE, channel) |= PWM_MODE(channel);
    TIM_CCER(TIM4_BASE) |= TIM_CCER_CC1E << (4 * channel);
    set_function(pin, TIMERS_3_TO_5, NO_PULL);
}

void hal_start_pwm(uint8_t index, hal_duty safe) {
    const hal_pwm *pwm = hal_pwm_at(index);
    TIM_PSC(TIM4_BASE) = BOARD_PWM_PRESCALER - 1;
    TIM_ARR(TIM4_BASE) = BOARD_PWM_STEPS - 1;
    hal_drive(index, safe);
    TIM_EGR(TIM4_BASE) = TIM_EGR_UG; /* load the prescaler now */
    TIM_CR1(TIM4_BASE) = TIM_CR1_CEN;
    if (pwm->directed) {
        set_mode(pwm->direction_pin, OUTPUT);
    }
    if (pwm->cooled) {
        start_channel(pwm->cooler_pin, pwm->cooler_channel);
    }
    start_channel(pwm->pin, pwm->channel);
}

void hal_drive(uint8_t index, hal_duty output) {
    const hal_pwm *pwm = hal_pwm_at(index);
    const bool cooling = pwm->cooled && output.reverse;
    if (pwm->directed) {
        hal_set(pwm->direction_pin, output.reverse);
    }
    if (pwm->cooled) { /* one goes off before the other comes on */
        TIM_CCR(TIM4_BASE, cooling ? pwm->channel : pwm->cooler_channel) = 0;
    }
    TIM_CCR(TIM4_BASE, cooling ? pwm->cooler_channel : pwm->channel) = output.duty;
}
#endif
