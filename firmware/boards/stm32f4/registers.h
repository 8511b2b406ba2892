/* The registers in use. Each address and bit is the same on the F401, F405, F411 and F446. */
#ifndef REGISTERS_H
#define REGISTERS_H

#include "cortex/cortex.h"

#define RCC_CR REGISTER(0x40023800)
#define RCC_PLLCFGR REGISTER(0x40023804)
#define RCC_CFGR REGISTER(0x40023808)
#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB1ENR REGISTER(0x40023840)
#define RCC_APB2ENR REGISTER(0x40023844)
#define RCC_CR_PLLON 0x01000000U
#define RCC_CR_PLLRDY 0x02000000U
#define RCC_PLLCFGR_PLLN_Pos 6
#define RCC_PLLCFGR_PLLP_Pos 16
#define RCC_PLLCFGR_PLLQ_Pos 24
#define RCC_CFGR_SW_PLL 0x2U
#define RCC_CFGR_SWS 0xCU
#define RCC_CFGR_SWS_PLL 0x8U
#define RCC_CFGR_PPRE1_DIV2 0x1000U
#define RCC_AHB1ENR_GPIOAEN 0x1U
#define RCC_AHB1ENR_GPIOBEN 0x2U
#define RCC_APB1ENR_TIM3EN 0x2U
#define RCC_APB1ENR_TIM4EN 0x4U
#define RCC_APB1ENR_TIM5EN 0x8U
#define RCC_APB1ENR_USART2EN 0x20000U
#define RCC_APB2ENR_USART1EN 0x10U
#define RCC_APB2ENR_ADC1EN 0x100U

#define FLASH_ACR REGISTER(0x40023C00)
#define FLASH_KEYR REGISTER(0x40023C04)
#define FLASH_SR REGISTER(0x40023C0C)
#define FLASH_CR REGISTER(0x40023C10)
#define FLASH_ACR_LATENCY_2WS 0x2U
#define FLASH_SR_BSY 0x10000U
#define FLASH_CR_PG 0x1U
#define FLASH_CR_SER 0x2U
#define FLASH_CR_SNB_Pos 3
#define FLASH_CR_PSIZE_1 0x200U /* 32 bits at a time, which needs 2.7 V or more */
#define FLASH_CR_STRT 0x10000U
#define FLASH_CR_LOCK 0x80000000U

/* A pin's number is 16 times its port, counting from A, plus its place. */
#define GPIO(pin) (0x40020000U + 0x400U * ((pin) / 16))
#define GPIO_MODER(pin) REGISTER(GPIO(pin) + 0x00)
#define GPIO_PUPDR(pin) REGISTER(GPIO(pin) + 0x0C)
#define GPIO_IDR(pin) REGISTER(GPIO(pin) + 0x10)
#define GPIO_BSRR(pin) REGISTER(GPIO(pin) + 0x18)
#define GPIO_AFR(pin) REGISTER(GPIO(pin) + 0x20 + 4 * ((pin) % 16 / 8))

#define USART1_BASE 0x40011000U
#define USART2_BASE 0x40004400U
#define USART1_IRQn 37
#define USART2_IRQn 38
#define USART_SR(base) REGISTER((base) + 0x00)
#define USART_DR(base) REGISTER((base) + 0x04)
#define USART_BRR(base) REGISTER((base) + 0x08)
#define USART_CR1(base) REGISTER((base) + 0x0C)
#define USART_SR_FE 0x2U
#define USART_SR_ORE 0x8U
#define USART_SR_RXNE 0x20U
#define USART_SR_TXE 0x80U
#define USART_CR1_RE 0x4U
#define USART_CR1_TE 0x8U
#define USART_CR1_RXNEIE 0x20U
#define USART_CR1_UE 0x2000U

#define TIM3_BASE 0x40000400U
#define TIM4_BASE 0x40000800U
#define TIM5_BASE 0x40000C00U
#define TIM_CR1(base) REGISTER((base) + 0x00)
#define TIM_SMCR(base) REGISTER((base) + 0x08)
#define TIM_EGR(base) REGISTER((base) + 0x14)
#define TIM_CCMR(base, channel) REGISTER((base) + 0x18 + 4 * ((channel) / 2))
#define TIM_CCER(base) REGISTER((base) + 0x20)
#define TIM_CNT(base) REGISTER((base) + 0x24)
#define TIM_PSC(base) REGISTER((base) + 0x28)
#define TIM_ARR(base) REGISTER((base) + 0x2C)
#define TIM_CCR(base, channel) REGISTER((base) + 0x34 + 4 * (channel))
#define TIM_CR1_CEN 0x1U
#define TIM_EGR_UG 0x1U
#define TIM_CCMR1_CC1S_0 0x1U
#define TIM_CCMR1_IC1F_Pos 4
#define TIM_CCMR1_OC1M_Pos 4
#define TIM_CCER_CC1E 0x1U

#define ADC_SR REGISTER(0x40012000)
#define ADC_CR2 REGISTER(0x40012008)
#define ADC_SMPR2 REGISTER(0x40012010)
#define ADC_SQR3 REGISTER(0x40012034)
#define ADC_DR REGISTER(0x4001204C)
#define ADC_CCR REGISTER(0x40012304)
#define ADC_SR_EOC 0x2U
#define ADC_CR2_ADON 0x1U
#define ADC_CR2_SWSTART 0x40000000U
#define ADC_CCR_ADCPRE_0 0x10000U

#define IWDG_KR REGISTER(0x40003000)
#define IWDG_PR REGISTER(0x40003004)
#define IWDG_RLR REGISTER(0x40003008)
#define IWDG_SR REGISTER(0x4000300C)

#endif
