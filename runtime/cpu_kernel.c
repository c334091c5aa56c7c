/* Kernels that run on the CPU: sharing a run among threads. */
#include <stdlib.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "problem/min_max.h"
#include "runtime/kernel.h"
#include "runtime/os/fork.h"

/* Work is counted in bytes that a core could stream from its cache meanwhile. This much takes 2 to 4 us,
 * which outweighs handing it to a waiting thread. */
enum { MIN_TASK_WORK = 640 << 10, STEPS_PER_LOAD = 4 };

/* Rounding and flushing are set per thread. Tasks take the caller's, or the bits would depend on who ran
 * them. */
#if defined(__x86_64__)
static uint64_t float_mode(void)
{
    return __builtin_ia32_stmxcsr();
}

static void set_float_mode(uint64_t mode)
{
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
#elif defined(__aarch64__)
static uint64_t float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static void set_float_mode(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}
#else
static uint64_t float_mode(void)
{
    return 0;
}

static void set_float_mode(uint64_t mode)
{
    (void)mode;
}
#endif

struct job {
    kernel_function *function;
    void *const *tensors;
    int64_t units, tasks;
    uint64_t float_mode;
};

/* Clang's check of indirect calls reads a tag before the function, which generated code lacks. */
#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
static void
run_units(const struct job *job, int64_t first, int64_t last)
{
    job->function(job->tensors, first, last);
}

static int64_t first_unit(const struct job *job, int64_t task)
{
    return job->units / job->tasks * task + MIN(task, job->units % job->tasks);
}

static void run_task(void *data, int64_t task)
{
    const struct job *job = data;
    uint64_t own_mode = float_mode();
    set_float_mode(job->float_mode);
    run_units(job, first_unit(job, task), first_unit(job, task + 1));
    set_float_mode(own_mode);
}

#ifdef _OPENMP
enum { HAS_OPENMP = true };

/* OpenMP counts the processors that the process may run on, even after it has bound this thread to one. That
 * may take a system call, so only a run that is worth sharing asks. */
static int team_size(int threads)
{
    int processors = fork_lost_threads() ? 1 : omp_get_num_procs();
    return MIN(threads, processors);
}

/* The team has its full size even for fewer tasks, because libgomp ends the threads that a team leaves out.
 */
static void run_on_team(struct job *job, int threads)
{
#pragma omp parallel num_threads(threads)
    for (int64_t task = omp_get_thread_num(); task < job->tasks; task += omp_get_num_threads())
        run_task(job, task);
}
#else
enum { HAS_OPENMP = false };

static int team_size(int threads)
{
    (void)threads;
    return 1;
}

static void run_on_team(struct job *job, int threads)
{
    (void)threads;
    run_units(job, 0, job->units);
}
#endif

/* A low estimate: the tensors' bytes, and the steps of a window that is reduced one axis at a time. */
static int64_t work_per_sample(const struct problem *problem, const struct signature *signature)
{
    int64_t bytes = 0, steps = 0;
    for (int i = 0; i < signature->inputs + signature->outputs; i++) {
        const struct tensor *tensor = &signature->tensors[i];
        bytes += tensor_elements(problem, tensor, 1) * dtype_size(tensor->dtype);
    }
    for (int i = 0; i < AXIS_COUNT; i++)
        steps += MIN(problem->axes[i].kernel, problem->axes[i].size) - 1;
    int lane_bytes = MAX(dtype_size(problem->dtype), op_has_winner(problem->op) ? 1 : dtype_size(POOLC_F32));
    int64_t lanes = saturating_product(steps, problem->channels * problem_plane(problem, true));
    return bytes + saturating_product(lanes, lane_bytes) / STEPS_PER_LOAD;
}

/* How many tasks the run is worth, given any number of threads. */
static int64_t worthwhile_tasks(const struct cpu_kernel *kernel, const struct checked_run *run)
{
    int64_t work = kernel->base.problem.open ? work_per_sample(run->problem, &kernel->base.signature)
                                             : kernel->work_per_sample;
    return saturating_product(run->input[0], work) / MIN_TASK_WORK;
}

enum poolc_status cpu_kernel_run(const struct poolc_kernel *base, const struct checked_run *run,
                                 struct poolc_error *error)
{
    const struct cpu_kernel *kernel = (const struct cpu_kernel *)base;
    const struct poolc_run_options *options = &run->options;
    int threads = options->threads;
    if (threads > 1 && !options->parallel_for && !HAS_OPENMP)
        return error_set(error, POOLC_UNAVAILABLE, NULL,
                         "this poolc was built without OpenMP, so %d threads need a parallel_for", threads);

    struct job job = {kernel->function, run->tensors, run->input[0] * kernel->units_per_sample, 0, 0};
    if (threads > 1)
        job.tasks = worthwhile_tasks(kernel, run);
    if (job.tasks > 1 && !options->parallel_for)
        threads = team_size(threads);
    job.tasks = MIN(job.tasks, MIN(threads, job.units));
    if (job.tasks <= 1) {
        run_units(&job, 0, job.units);
        return POOLC_OK;
    }

    job.float_mode = float_mode();
    if (options->parallel_for)
        options->parallel_for(options->parallel_context, job.tasks, run_task, &job);
    else
        run_on_team(&job, threads);
    return POOLC_OK;
}

static void free_kernel(struct poolc_kernel *kernel)
{
    free(kernel);
}

struct poolc_kernel *kernel_from_function(const struct problem *problem, kernel_function *function,
                                          int64_t units_per_sample, struct poolc_error *error)
{
    static const struct kernel_kind cpu_kind = {cpu_kernel_run, free_kernel};
    struct cpu_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) {
        error_no_memory(error);
        return NULL;
    }
    kernel_init(&kernel->base, &cpu_kind, problem);
    kernel->function = function;
    kernel->units_per_sample = units_per_sample;
    if (!problem->open)
        kernel->work_per_sample = work_per_sample(problem, &kernel->base.signature);
    return &kernel->base;
}
