/* What all Cortex-M boards share. */
#ifndef CORTEX_H
#define CORTEX_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_VALUE REGISTER(0xE000E018)
#define VECTOR_TABLE REGISTER(0xE000ED08)

/* Places in the vector table. */
enum { STACK_TOP, RESET, NMI, HARD_FAULT, SYSTICK = 15, FIRST_IRQ };

typedef void (*handler)(void);

/* A board defines its table with this, and starts it with CORE_VECTORS. */
#define VECTORS __attribute__((section(".vectors"), used)) const handler vectors[]
#define CORE_VECTORS                                                                               \
    [STACK_TOP] = (handler)BOARD_RAM_END, [RESET] = cortex_reset, [NMI] = cortex_halt,             \
    [HARD_FAULT] = cortex_halt

void cortex_reset(void);

/* Waits for the watchdog. */
void cortex_halt(void);

static inline void cortex_enable_irq(unsigned irq) {
    REGISTER(0xE000E100 + 4 * (irq / 32)) = 1U << (irq % 32);
}

/* Gives up in the end: some emulators leave a ready flag at 0 for ever. */
static inline void cortex_await(const volatile uint32_t *flags, uint32_t mask, uint32_t wanted) {
    for (unsigned tries = 0; tries < 20000 && (*flags & mask) != wanted; tries++) {
    }
}

#endif
