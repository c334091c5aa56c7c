/* Calls each function once, on a bare Cortex-M and on random bytes, for an emulator to count its
 * instructions. */
#include "kernels.h"

enum { MOST_BYTES = 32 << 10, EXIT = 0x18, FINISHED = 0x20026 };

static uint32_t x[MOST_BYTES / 4], y[MOST_BYTES / 4];

static void driver(void)
{
    uint32_t state = 1;
    for (int i = 0; i < MOST_BYTES / 4; i++) {
        state = state * 1664525 + 1013904223;
        x[i] = state ^ state >> 16;
    }
#ifdef __ARM_FP
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20; /* turns the FPU on */
#endif
#define FUNCTION(name) name((const void *)x, (void *)y);
#include "functions.h"
    register uintptr_t operation __asm__("r0") = EXIT, reason __asm__("r1") = FINISHED;
    __asm__ volatile("bkpt 0xab" : : "r"(operation), "r"(reason));
}

static uint64_t stack[8 << 10];

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))(stack + sizeof stack / sizeof *stack), driver};
