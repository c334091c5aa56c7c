#include "verify/cuda_host.h"

#include "problem/cuda_launch.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    WARP = 32,
    MOST_THREADS = 1024,
    MOST_SHARED = 48 * 1024,
    SHARED_ROOM = 64 * 1024, /* whole pages of any size */
    GUARD_BYTES = 1 << 20,
    STACK_BYTES = 1 << 20, /* unoptimised code keeps every value */
    POISON = 0x7f,
};

enum state { IDLE, AT_BARRIER, AT_EXCHANGE };

/* A fibre runs one thread after another until one of them has to wait, so most kernels need only one. */
struct fibre {
    ucontext_t context;
    enum state state;
    unsigned thread;
    uint32_t offered, received;
    int distance;
};

struct cuda_host {
    struct cuda_host_link link;
    const struct cuda_host_launch *launch;
    struct poolc_error *error;
    bool failed, clean; /* clean: the last launch ended, so every fibre is idle */
    unsigned started;   /* threads of the block */
    int made;           /* fibres */
    char *memory;       /* shared memory between guards, then the stacks */
    ucontext_t scheduler;
    struct fibre *running;
    struct fibre *waiting[MOST_THREADS]; /* by thread */
    struct fibre fibres[MOST_THREADS];
};

static const size_t memory_bytes = 2 * GUARD_BYTES + SHARED_ROOM + (size_t)MOST_THREADS * STACK_BYTES;

/* makecontext passes no pointer. */
static _Thread_local struct cuda_host *starting;

/* In a fibre */

static void wait_as(struct cuda_host *host, enum state state)
{
    struct fibre *self = host->running;
    self->state = state;
    if (state != IDLE)
        host->waiting[self->thread] = self;
    swapcontext(&self->context, &host->scheduler);
}

/* As in templates/cuda_prelude.cu.in. */
struct open_sizes {
    int64_t at[POOLC_CUDA_ENTRIES];
};

#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
static void
call_kernel(const struct cuda_host_launch *launch)
{
    void *tensors[POOLC_MAX_TENSORS] = {0};
    for (int i = 0; i < launch->tensor_count; i++)
        tensors[i] = *(void **)launch->parameters[i];
    int64_t units = *(int64_t *)launch->parameters[launch->tensor_count];
    const struct open_sizes *sizes =
        launch->takes_sizes ? launch->parameters[launch->tensor_count + 1] : NULL;
    if (sizes && launch->tensor_count == 2)
        ((void (*)(void *, void *, int64_t, struct open_sizes))launch->kernel)(tensors[0], tensors[1], units,
                                                                               *sizes);
    else if (sizes)
        ((void (*)(void *, void *, void *, int64_t, struct open_sizes))launch->kernel)(
            tensors[0], tensors[1], tensors[2], units, *sizes);
    else if (launch->tensor_count == 2)
        ((void (*)(void *, void *, int64_t))launch->kernel)(tensors[0], tensors[1], units);
    else
        ((void (*)(void *, void *, void *, int64_t))launch->kernel)(tensors[0], tensors[1], tensors[2],
                                                                    units);
}

static unsigned in_order(const struct cuda_host *host, unsigned turn, unsigned count)
{
    return host->launch->backwards ? count - 1 - turn : turn;
}

static void run_fibre(void)
{
    struct cuda_host *host = starting;
    struct fibre *self = host->running;
    for (;;) {
        while (host->started < host->launch->threads) {
            host->link.thread = self->thread = in_order(host, host->started++, host->launch->threads);
            call_kernel(host->launch);
        }
        wait_as(host, IDLE);
    }
}

static void barrier(struct cuda_host_link *link)
{
    wait_as((struct cuda_host *)link, AT_BARRIER);
}

static uint32_t exchange(struct cuda_host_link *link, uint32_t word, int distance)
{
    struct cuda_host *host = (struct cuda_host *)link;
    struct fibre *self = host->running;
    self->offered = word;
    self->distance = distance;
    wait_as(host, AT_EXCHANGE);
    return self->received;
}

/* Ends the launch, as on a GPU. */
static void fail(struct cuda_host *host, const char *what, unsigned bytes)
{
    error_set(host->error, POOLC_FAILED, NULL, "thread %u of block %u makes an access of %u bytes that %s",
              host->link.thread, host->link.block, bytes, what);
    host->failed = true;
    wait_as(host, IDLE);
}

static void check_access(struct cuda_host_link *link, const void *address, unsigned bytes)
{
    struct cuda_host *host = (struct cuda_host *)link;
    if ((uintptr_t)address % bytes)
        fail(host, "is misaligned", bytes);
    for (int i = 0; i < host->launch->tensor_count; i++)
        if ((uintptr_t)host->launch->ends[i] - (uintptr_t)address - 1 < bytes - 1)
            fail(host, "runs past the end of its tensor", bytes);
}

static float widen_f16(uint16_t bits)
{
    return (float)half_to_double(POOLC_F16, bits);
}

static uint16_t round_f16(float number)
{
    const uint16_t gpu_nan = 0x7fff; /* the one NaN that a GPU converts to */
    return number != number ? gpu_nan : half_from_double(POOLC_F16, number);
}

/* In the scheduler */

static void resume(struct cuda_host *host, struct fibre *fibre)
{
    host->running = fibre;
    host->link.thread = fibre->thread;
    starting = host;
    if (!host->failed)
        swapcontext(&host->scheduler, &fibre->context);
}

static void make_fibre(struct cuda_host *host)
{
    ucontext_t *context = &host->fibres[host->made].context;
    getcontext(context);
    context->uc_stack.ss_sp =
        host->memory + 2 * GUARD_BYTES + SHARED_ROOM + (size_t)host->made++ * STACK_BYTES;
    context->uc_stack.ss_size = STACK_BYTES;
    makecontext(context, run_fibre, 0);
}

static unsigned count_waiting(const struct cuda_host *host, unsigned first, unsigned count, enum state state)
{
    unsigned found = 0;
    for (unsigned thread = first; thread < first + count; thread++)
        found += host->waiting[thread] && host->waiting[thread]->state == state;
    return found;
}

/* Lets `count` threads from `first` on go further, if all of them wait in this state. */
static bool release(struct cuda_host *host, unsigned first, unsigned count, enum state state)
{
    if (count_waiting(host, first, count, state) < count)
        return false;
    struct fibre **group = &host->waiting[first];
    for (unsigned lane = 0; state == AT_EXCHANGE && lane < count; lane++)
        group[lane]->received = group[(lane ^ group[lane]->distance) % WARP]->offered;
    for (unsigned turn = 0; turn < count; turn++) {
        unsigned member = in_order(host, turn, count);
        struct fibre *fibre = group[member];
        group[member] = NULL;
        resume(host, fibre);
    }
    return true;
}

static void run_block(struct cuda_host *host)
{
    unsigned threads = host->launch->threads;
    memset(host->link.shared, POISON, host->launch->shared_bytes);
    host->started = 0;
    for (int i = 0; host->started < threads && !host->failed; i++) {
        if (i == host->made)
            make_fibre(host);
        resume(host, &host->fibres[i]);
    }
    do {
        for (unsigned turn = 0; turn < threads / WARP; turn++)
            while (release(host, WARP * in_order(host, turn, threads / WARP), WARP, AT_EXCHANGE))
                continue;
    } while (release(host, 0, threads, AT_BARRIER));

    unsigned at_barrier = count_waiting(host, 0, threads, AT_BARRIER);
    if (!host->failed && (at_barrier || count_waiting(host, 0, threads, AT_EXCHANGE))) {
        error_set(host->error, POOLC_FAILED, NULL, "only some threads of block %u reach a %s",
                  host->link.block, at_barrier ? "barrier" : "shuffle");
        host->failed = true;
    }
}

enum poolc_status cuda_host_run(struct cuda_host *host, const struct cuda_host_launch *launch,
                                struct poolc_error *error)
{
    struct cuda_host_link **link = dlsym(launch->library, "poolc_host");
    if (!link || !launch->kernel)
        return error_set(error, POOLC_FAILED, NULL, "the compiled library does not export the kernel");
    if (launch->blocks - 1 >= INT32_MAX || launch->threads - 1 >= MOST_THREADS || launch->threads % WARP ||
        launch->shared_bytes > MOST_SHARED)
        return error_set(error, POOLC_FAILED, NULL,
                         "no GPU launches %u blocks of %u threads with %u shared bytes", launch->blocks,
                         launch->threads, launch->shared_bytes);
    if (!host->clean) {
        host->made = 0;
        memset(host->waiting, 0, sizeof host->waiting);
    }
    *link = &host->link;
    host->link.threads = launch->threads;
    host->launch = launch;
    host->error = error;
    host->failed = host->clean = false;
    host->link.shared =
        host->memory + GUARD_BYTES + (launch->backwards ? 0 : SHARED_ROOM - launch->shared_bytes);
    for (unsigned turn = 0; turn < launch->blocks && !host->failed; turn++) {
        host->link.block = in_order(host, turn, launch->blocks);
        run_block(host);
    }
    host->clean = !host->failed;
    return host->failed ? POOLC_FAILED : POOLC_OK;
}

struct cuda_host *cuda_host_create(void)
{
    struct cuda_host *host = calloc(1, sizeof *host);
    if (!host)
        return NULL;
    host->link = (struct cuda_host_link){.barrier = barrier,
                                         .exchange = exchange,
                                         .access = check_access,
                                         .widen_f16 = widen_f16,
                                         .round_f16 = round_f16};
    host->memory =
        mmap(NULL, memory_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (host->memory != MAP_FAILED && mprotect(host->memory, GUARD_BYTES, PROT_NONE) == 0 &&
        mprotect(host->memory + GUARD_BYTES + SHARED_ROOM, GUARD_BYTES, PROT_NONE) == 0)
        return host;
    cuda_host_free(host);
    return NULL;
}

void cuda_host_free(struct cuda_host *host)
{
    if (host && host->memory != MAP_FAILED)
        munmap(host->memory, memory_bytes);
    free(host);
}
