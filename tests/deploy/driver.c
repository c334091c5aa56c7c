/* Calls one ahead-of-time function for relay.c: under an OS, on a bare Cortex-M, or as WebAssembly. */
#include "exchange.h"
#include "kernels.h"

#include <stdbool.h>
#include <stddef.h>

static const struct function {
    const char *name;
    void (*address)(void);
} functions[] = {
#define FUNCTION(name) {#name, (void (*)(void))name},
#include "functions.h"
    {NULL, NULL},
};

__attribute__((aligned(64))) char exchange[EXCHANGE_BYTES];

static bool same(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

bool serve(void)
{
    const struct exchange *call = (const struct exchange *)exchange;
    const struct function *function = functions;
    while (function->name && !same(function->name, call->function))
        function++;
    if (!function->name)
        return false;
    void *a = exchange + call->offsets[0];
    void *b = exchange + call->offsets[1];
    if (call->tensors == 2)
        ((void (*)(void *, void *))function->address)(a, b);
    else
        ((void (*)(void *, void *, void *))function->address)(a, b, exchange + call->offsets[2]);
    return true;
}

#if __STDC_HOSTED__
#include <stdio.h>

int main(void)
{
    FILE *file = fopen(EXCHANGE_FILE, "r+b");
    if (!file)
        return 1;
    size_t size = fread(exchange, 1, sizeof exchange, file);
    rewind(file);
    return !(serve() && fwrite(exchange, 1, size, file) == size && fclose(file) == 0);
}

#elif defined(__arm__)
/* Files and exit go through semihosting. */
enum { OPEN = 0x01, WRITE = 0x05, READ = 0x06, SEEK = 0x0a, EXIT = 0x18 };
enum { FOR_UPDATE = 3, FINISHED = 0x20026, FAULTED = 0x20023 };

static uintptr_t ask_host(uintptr_t operation, uintptr_t argument)
{
    register uintptr_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static uintptr_t ask_with_block(uintptr_t operation, uintptr_t a, uintptr_t b, uintptr_t c)
{
    uintptr_t block[] = {a, b, c};
    return ask_host(operation, (uintptr_t)block);
}

static void fault(void)
{
    ask_host(EXIT, FAULTED);
}

static void reset(void)
{
#ifdef __ARM_FP
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20; /* turns the FPU on */
#endif
    uintptr_t file = ask_with_block(OPEN, (uintptr_t)EXCHANGE_FILE, FOR_UPDATE, sizeof EXCHANGE_FILE - 1);
    size_t size = sizeof exchange - ask_with_block(READ, file, (uintptr_t)exchange, sizeof exchange);
    ask_with_block(SEEK, file, 0, 0);
    bool done = serve() && ask_with_block(WRITE, file, (uintptr_t)exchange, size) == 0;
    ask_host(EXIT, done ? FINISHED : FAULTED);
}

/* The top of the stack, then the handlers of reset, NMI and hard faults. */
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))0x20400000,
                                                                                   reset, fault, fault};
#endif
