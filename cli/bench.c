/* poolc bench: times kernels beside the streaming limit. */
#include "cli/backends/backend.h"
#include "cli/commands.h"
#include "timing/limit.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { LEAST_ROUNDS = 5 };

struct bench {
    struct runner runner;
    int threads;
    double seconds; /* for each job */
    int name_width;

    /* The jobs of one spec share these, so that its schedules meet the same limit. */
    const struct named_spec *spec;
    struct timing_buffers buffers;
    struct limit limit;

    double log_seconds, log_rate, log_share; /* sums over the jobs */
};

static enum poolc_status call_kernel(const struct bench *bench, struct poolc_error *error)
{
    struct poolc_run_options options = {.struct_size = sizeof options, .threads = bench->threads};
    void *const *tensors = bench->buffers.tensors;
    return poolc_run_sized(bench->runner.kernel, bench->buffers.input, (const void *const *)tensors,
                           tensors + bench->buffers.inputs, &options, error);
}

static void run_kernel(void *bench)
{
    call_kernel(bench, NULL);
}

static enum poolc_status prepare(struct bench *bench, const struct job *job, struct poolc_error *error)
{
    enum poolc_status status = runner_load(&bench->runner, job, error);
    if (status == POOLC_OK && bench->spec != job->spec) {
        bench->spec = job->spec;
        timing_buffers_free(&bench->buffers);
        const struct named_spec *sized = spec_sized(job->spec);
        status = timing_buffers_create(&bench->buffers, &sized->problem, sized->batch, error);
        if (status == POOLC_OK)
            bench->limit = limit_choose(&bench->buffers, bench->threads, bench->seconds / 4);
    }
    return status == POOLC_OK ? call_kernel(bench, error) : status;
}

static void print_row(const struct bench *bench, const char *name, double seconds, double rate, double share,
                      const char *schedule)
{
    progress_clear();
    printf("%-*s %11.2f %8.1f %10.1f %7.1f%%%s%s\n", bench->name_width, name, seconds * 1e6, rate / 1e9,
           rate / share / 1e9, 100 * share, *schedule ? "  " : "", schedule);
    fflush(stdout);
}

static void report_job(struct bench *bench, const struct job *job, double bytes, double seconds,
                       double limit_seconds)
{
    double rate = bytes / seconds, share = limit_seconds / seconds;
    print_row(bench, job->spec->name, seconds, rate, share, job->schedule);
    bench->log_seconds += log(seconds);
    bench->log_rate += log(rate);
    bench->log_share += log(share);
}

static enum poolc_status time_gpu_job(struct bench *bench, const struct job *job, struct poolc_error *error)
{
    struct gpu_times times;
    enum poolc_status status = runner_load(&bench->runner, job, error);
    if (status == POOLC_OK)
        status = time_on_gpu(&bench->runner, bench->seconds, &times, error);
    if (status == POOLC_OK)
        report_job(bench, job, times.bytes, times.kernel, times.copy);
    return status;
}

static void time_job(struct bench *bench, const struct job *job)
{
    struct contender contenders[] = {{.run = run_kernel, .context = bench},
                                     {.run = limit_run, .context = &bench->limit}};
    time_contenders(contenders, 2, bench->seconds * 3 / 4, LEAST_ROUNDS);
    double seconds = contenders[0].seconds, limit_seconds = contenders[1].seconds;
    if (seconds < limit_seconds) {
        /* Most likely a burst of noise misled the choice of the limit's style. */
        bench->limit = limit_choose(&bench->buffers, bench->threads, bench->seconds / 2);
        time_contenders(contenders, 2, bench->seconds / 2, LEAST_ROUNDS);
        seconds = fmin(seconds, contenders[0].seconds);
        limit_seconds = fmin(limit_seconds, contenders[1].seconds);
    }
    report_job(bench, job, (double)bench->buffers.total_bytes, seconds, limit_seconds);
}

static enum exit_status time_jobs(struct bench *bench)
{
    static const char mean[] = "geometric mean";
    const struct job *jobs = bench->runner.jobs;
    int count = bench->runner.job_count;
    bench->name_width = sizeof mean - 1;
    for (int i = 0; i < count; i++)
        bench->name_width = MAX(bench->name_width, (int)strlen(jobs[i].spec->name));
    printf("%-*s %11s %8s %10s %8s\n", bench->name_width, "spec", "time (us)", "GB/s", "limit GB/s",
           "of limit");

    for (int i = 0; i < count; i++) {
        progress_show("timing", jobs[i].spec->name, i, count);
        struct poolc_error error;
        bool on_gpu = bench->runner.backend == &cuda_backend;
        if ((on_gpu ? time_gpu_job : prepare)(bench, &jobs[i], &error) != POOLC_OK)
            return report_spec_error(jobs[i].spec, &error);
        if (!on_gpu)
            time_job(bench, &jobs[i]);
    }
    if (count > 1)
        print_row(bench, mean, exp(bench->log_seconds / count), exp(bench->log_rate / count),
                  exp(bench->log_share / count), "");
    return STATUS_DONE;
}

static enum exit_status run(const struct arguments *arguments)
{
    int64_t threads = 1;
    double seconds = 0.2;
    if (!flag_integer(arguments, "threads", 1, MOST_THREADS, &threads) ||
        !flag_number(arguments, "seconds", 0, 3600, &seconds))
        return STATUS_USAGE;
    struct spec_list specs = {0};
    enum exit_status status = load_specs(arguments, arguments->operands, arguments->operand_count, &specs);
    if (status != STATUS_DONE)
        return status;

    struct bench bench = {.threads = (int)threads, .seconds = seconds};
    status = runner_open(&bench.runner, arguments, &specs);
    if (status == STATUS_DONE)
        status = size_specs(arguments, &specs, true);
    if (status == STATUS_DONE &&
        (!bench.runner.backend->compiles || bench.runner.backend == &cuda_host_backend))
        status = usage_error(arguments, "--backend %s makes no kernel to time", bench.runner.backend->name);
    if (status == STATUS_DONE)
        status = time_jobs(&bench);
    timing_buffers_free(&bench.buffers);
    runner_close(&bench.runner);
    spec_list_free(&specs);
    return status;
}

static const struct flag flags[] = {
    {"backend", 0, "NAME", "jit (the default), c for the emitted C built with $CC and $CFLAGS, or cuda"},
    {"threads", 0, "N", "use up to N threads (default 1)"},
    {"seconds", 0, "S", "time each spec for about this long (default 0.2)"},
    RUNNER_FLAGS,
    {0},
};

const struct command bench_command = {
    .name = "bench",
    .usage = "FILE... [OPTIONS]",
    .summary = "Time kernels beside the streaming limit",
    .details =
        "The limit is the fastest vector loop that reads each input byte and writes each output byte once,\n"
        "on the same buffers. Kernel and limit take turns, and each keeps its best round. On a GPU the "
        "limit\n"
        "is a device-to-device copy that moves as many bytes.",
    .flags = flags,
    .run = run,
};
