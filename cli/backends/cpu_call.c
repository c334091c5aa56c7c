/* Calls a CPU kernel that is on trial, and outlives its crash. */
#include "cli/backends/backend.h"
#include "runtime/kernel.h"
#include "verify/guard.h"
#include "verify/random.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { MOST_RANGES = 256 };

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
enum { FATAL_SIGNAL_COUNT = sizeof fatal_signals / sizeof *fatal_signals };

static struct sigaction earlier_actions[FATAL_SIGNAL_COUNT];
static char last_words[4096];
static _Thread_local sigjmp_buf *volatile way_out; /* set while a kernel on trial runs */
static const char *volatile fault_address;

static void restore_actions(void)
{
    for (int i = 0; i < FATAL_SIGNAL_COUNT; i++)
        sigaction(fatal_signals[i], &earlier_actions[i], NULL);
}

static void on_fatal_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    if (way_out) {
        fault_address = info->si_addr;
        siglongjmp(*way_out, signal);
    }
    ssize_t written = write(STDERR_FILENO, last_words, strlen(last_words));
    (void)written;
    restore_actions();
    raise(signal);
}

static void catch_fatal_signals(void)
{
    static char stack[1 << 16]; /* a kernel may have overrun the usual one */
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (int i = 0; i < FATAL_SIGNAL_COUNT; i++)
        sigaction(fatal_signals[i], &action, &earlier_actions[i]);
}

void blame_crashes_on(const struct job *job)
{
    if (job && !last_words[0])
        catch_fatal_signals();
    if (!job && last_words[0])
        restore_actions();
    last_words[0] = '\0';
    if (!job)
        return;
    char *line = spec_line(job->spec);
    snprintf(last_words, sizeof last_words, "\npoolc: %.512s: spec \"%s\": crashed%s%s\n  %s\n",
             job->spec->path, job->spec->name, job->schedule[0] ? " with the schedule " : "", job->schedule,
             line ? line : "");
    free(line);
}

struct trial {
    const struct runner *runner;
    guarded_call *whole;
    const struct operands *operands;
};

/* Each range starts at a random unit of its own stretch. With few units, every stretch is a single one. */
CALLS_GENERATED_CODE static void run_shuffled(const struct trial *trial, void *const *tensors, int64_t ranges)
{
    const struct cpu_kernel *kernel = (const struct cpu_kernel *)trial->runner->kernel;
    int64_t units = trial->operands->batch * kernel->units_per_sample;
    int64_t starts[MOST_RANGES + 1] = {0}, order[MOST_RANGES] = {0};
    struct random random = random_stream(units, ranges);
    ranges = MIN(ranges, units);
    for (int64_t i = 1; i < ranges; i++) {
        starts[i] = random_between(&random, units * i / ranges, units * (i + 1) / ranges - 1);
        int64_t other = random_between(&random, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    starts[ranges] = units;
    for (int64_t i = 0; i < ranges; i++)
        kernel->function(tensors, starts[order[i]], starts[order[i] + 1]);
}

/* Whole and in order, a unit's stray store is mended by the next. Shuffled, it stays and shows. */
static enum poolc_status run_round(void *context, void *const *tensors, int round, struct poolc_error *error)
{
    const struct trial *trial = context;
    static const int64_t ranges[GUARDED_ROUNDS] = {1, MOST_RANGES, 5};
    if (round == 0 && trial->whole)
        return trial->whole((void *)trial->runner, tensors, round, error);
    run_shuffled(trial, tensors, ranges[round]);
    return POOLC_OK;
}

static enum poolc_status describe_crash(const struct operands *operands, void *const *tensors, int signal,
                                        struct poolc_error *error)
{
    enum { NEAR = 1 << 19 };
    if (!operands)
        return error_set(error, POOLC_FAILED, NULL, "the kernel touched a tensor, or crashed (%s)",
                         strsignal(signal));
    for (int i = 0; i < operands->count; i++) {
        const struct tensor *tensor = &operands->signature.tensors[i];
        long long bytes = tensor_bytes(operands->problem, tensor, operands->batch);
        long long offset = (intptr_t)fault_address - (intptr_t)tensors[i];
        if (offset > -NEAR && offset < bytes + NEAR)
            return error_set(error, POOLC_FAILED, NULL,
                             "the kernel crashed (%s) at byte %lld of %s, which has %lld", strsignal(signal),
                             offset, tensor->name, bytes);
    }
    return error_set(error, POOLC_FAILED, NULL, "the kernel crashed (%s)", strsignal(signal));
}

struct risky_call {
    guarded_call *call;
    void *context;
    const struct operands *operands; /* NULL if there are none to touch */
};

static enum poolc_status call_kernel(void *context, void *const *tensors, int round,
                                     struct poolc_error *error)
{
    const struct risky_call *risky = context;
    sigjmp_buf landing;
    int signal = sigsetjmp(landing, true);
    way_out = signal ? NULL : &landing;
    if (signal)
        return describe_crash(risky->operands, tensors, signal, error);
    enum poolc_status status = risky->call(risky->context, tensors, round, error);
    way_out = NULL;
    return status;
}

enum outcome run_outliving_crashes(struct operands *operands, guarded_call *call, void *context,
                                   struct poolc_error *error)
{
    struct risky_call risky = {call, context, operands};
    return guarded_run(operands, call_kernel, &risky, error) == POOLC_OK ? OUTCOME_PASSED : OUTCOME_FAILED;
}

enum poolc_status run_touching_nothing(guarded_call *call, void *context, struct poolc_error *error)
{
    return guarded_idle_run(call_kernel, &(struct risky_call){call, context, NULL}, error);
}

enum outcome run_on_cpu(const struct runner *runner, guarded_call *whole, struct operands *operands,
                        struct poolc_error *error)
{
    struct trial trial = {runner, whole, operands};
    return run_outliving_crashes(operands, run_round, &trial, error);
}
