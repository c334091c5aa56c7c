/* Calls one ahead-of-time function for relay.c: under an OS, on a bare Cortex-M or RISC-V, or as WebAssembly.
 * With THROUGH_TABLE defined, the runtime finds it by its key. */
#include "exchange.h"
#include "kernels.h"

#include <stdbool.h>
#include <stddef.h>

__attribute__((aligned(64))) char exchange[EXCHANGE_BYTES];

#ifdef THROUGH_TABLE
#include <poolc.h>

bool serve(void)
{
    const struct exchange *call = (const struct exchange *)exchange;
    void *tensors[3] = {0};
    for (uint32_t i = 0; i < call->tensors; i++)
        tensors[i] = exchange + call->offsets[i];
    struct poolc_runtime *runtime = poolc_open(NULL, NULL);
    return poolc_register(runtime, &kernels_table, NULL) == POOLC_OK &&
           poolc_run(poolc_find_key(runtime, call->key, NULL), call->x_shape[0], (const void *const *)tensors,
                     tensors + call->inputs, NULL, NULL) == POOLC_OK;
}

#else
static const struct function {
    const char *name;
    void (*address)(void);
    int (*output)(const int64_t *input, int64_t *output); /* if it has open sizes */
} functions[] = {
#define FUNCTION(name) {#name, (void (*)(void))name, NULL},
#define OPEN_FUNCTION(name) {#name, (void (*)(void))name, name##_output},
#include "functions.h"
    {NULL, NULL, NULL},
};

static bool same(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static int call_open(const struct function *function, const struct exchange *call, const int64_t *input)
{
    void *a = exchange + call->offsets[0];
    void *b = exchange + call->offsets[1];
    if (call->tensors == 2)
        return ((int (*)(void *, void *, const int64_t *))function->address)(a, b, input);
    return ((int (*)(void *, void *, void *, const int64_t *))function->address)(
        a, b, exchange + call->offsets[2], input);
}

/* The last batch looks like the right one to code that reads only 32 bits of it. */
static bool serve_open(const struct function *function, const struct exchange *call)
{
    static int64_t shape[5];
    bool right = function->output(call->x_shape, shape) == 0;
    for (int i = 0; i < 5; i++) {
        right = right && shape[i] == call->y_shape[i];
        shape[i] = call->x_shape[i];
    }
    const int64_t batches[] = {0, -1, INT64_MAX, shape[0] + ((int64_t)1 << 32)};
    for (int i = 0; i < 4; i++) {
        shape[0] = batches[i];
        right = right && call_open(function, call, shape) == (i > 0);
    }
    return right && call_open(function, call, call->x_shape) == 0;
}

bool serve(void)
{
    const struct exchange *call = (const struct exchange *)exchange;
    const struct function *function = functions;
    while (function->name && !same(function->name, call->function))
        function++;
    if (!function->name)
        return false;
    if (function->output)
        return serve_open(function, call);
    void *a = exchange + call->offsets[0];
    void *b = exchange + call->offsets[1];
    if (call->tensors == 2)
        ((void (*)(void *, void *))function->address)(a, b);
    else
        ((void (*)(void *, void *, void *))function->address)(a, b, exchange + call->offsets[2]);
    return true;
}
#endif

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

static uint64_t stack[16 << 10];

/* The top of the stack, then the handlers of reset, NMI and hard faults. */
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))(stack + sizeof stack / sizeof *stack), reset, fault, fault};

#elif defined(__riscv)
/* With no C library, under an emulator that answers Linux's system calls. */
enum { OPEN_AT = 56, READ = 63, WRITE = 64, EXIT = 93, HERE = -100, FOR_READING = 0, FOR_WRITING = 1 };

static long ask_host(long operation, long a, long b, long c)
{
    register long a0 __asm__("a0") = a, a1 __asm__("a1") = b, a2 __asm__("a2") = c;
    register long a7 __asm__("a7") = operation;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
    return a0;
}

void start(void)
{
    long request = ask_host(OPEN_AT, HERE, (long)EXCHANGE_FILE, FOR_READING);
    long size = ask_host(READ, request, (long)exchange, sizeof exchange);
    long reply = ask_host(OPEN_AT, HERE, (long)EXCHANGE_FILE, FOR_WRITING);
    ask_host(EXIT, !(serve() && ask_host(WRITE, reply, (long)exchange, size) == size), 0, 0);
}
#endif
