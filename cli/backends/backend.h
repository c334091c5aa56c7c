/* The ways to get a spec's outputs, for `poolc test` and `poolc bench`. */
#ifndef POOLC_CLI_BACKEND_H
#define POOLC_CLI_BACKEND_H

#include "cli/backends/process.h"
#include "cli/command.h"
#include "files/junit.h"
#include "gen/kernel.h"
#include "runtime/runtime.h"
#include "verify/guard.h"

/* One kernel to make. */
struct job {
    const struct named_spec *spec;
    char schedule[SCHEDULE_TEXT_SIZE]; /* empty: the usual one */
};

struct runner {
    const struct backend *backend;
    struct poolc_runtime *runtime; /* set to the CPU of --cpu */
    const struct target *target;
    struct job *jobs;
    int job_count;

    /* For the exec backend */
    char **program;    /* what follows "--" */
    double time_limit; /* of one run, in seconds; 0: none */
    bool keeps_running, quiet;

    const struct job *job;             /* the one that is loaded */
    const struct poolc_kernel *kernel; /* its kernel, if the backend makes one that poolc_run takes */
    void *state;                       /* the backend's own, zeroed at first */
};

struct backend {
    const char *name;
    size_t state_size;
    bool compiles; /* it makes kernels, so that schedules and timing apply */

    /* Gets ready to run runner->job. Jobs come in order, so a backend may work ahead. */
    enum poolc_status (*load)(struct runner *runner, struct poolc_error *error);

    /* Fills the outputs, or says why it did not. The operands are always those of a fixed problem; if the
     * job's spec is open, they come in many shapes after one load. */
    enum outcome (*run)(struct runner *runner, struct operands *operands, struct poolc_error *error);

    void (*close)(struct runner *runner);

    bool for_gpu; /* its schedules are a GPU's */
    enum poolc_status (*open)(struct runner *runner, struct poolc_error *error);

    const struct sized_entries *sized; /* NULL if the backend has no check of shapes to put on trial */
};

/* The loaded kernel of an open spec as users call it, with a shape of x that nobody has checked. Each returns
 * whether it accepts the shape. */
struct sized_entries {
    bool (*output)(const struct runner *runner, const int64_t *input, int64_t *pooled);
    bool (*run)(const struct runner *runner, const int64_t *input, void *const *tensors);
    bool takes_any_batch; /* even if the spec gives one */
};

/* Those of runner->kernel. */
extern const struct sized_entries runtime_entries;

extern const struct backend jit_backend, c_backend, reference_backend, exec_backend;
extern const struct backend cuda_backend, cuda_host_backend;

/* The flags that runner_open reads, beside --backend. */
#define RUNNER_FLAGS                                                                                         \
    {"name", 0, "PATTERN", "only the specs whose names match, as in a shell"}, INPUT_FLAG,                   \
        {"cpu", 0, "NAME", "compile for this CPU rather than the best that the machine runs"},               \
        {"schedule", 0, "TEXT", "use this schedule, or with \"all\" each that is worth timing"}

/* Makes the jobs for `specs`, which must outlive the runner. It must be closed even after a failure. */
enum exit_status runner_open(struct runner *runner, const struct arguments *arguments,
                             const struct spec_list *specs);

/* From here on, a crash names this job. */
enum poolc_status runner_load(struct runner *runner, const struct job *job, struct poolc_error *error);
void runner_close(struct runner *runner);

/* A valid spec as one line of JSON, for the caller to free; NULL if memory ran out. The exec backend hands
 * over this line, so a failure that is printed with it can be repeated. */
char *spec_line(const struct named_spec *spec);

/* For backends */

/* Clang's check of indirect calls reads a tag before the function, which generated code lacks. */
#ifdef __clang__
#define CALLS_GENERATED_CODE __attribute__((no_sanitize("function")))
#else
#define CALLS_GENERATED_CODE
#endif

/* Runs runner->kernel on guarded buffers: whole, then unit by unit, then in ranges, both in shuffled order.
 * `whole`, if not NULL, is given the runner and makes the first run in the kernel's place. */
enum outcome run_on_cpu(const struct runner *runner, guarded_call *whole, struct operands *operands,
                        struct poolc_error *error);

/* guarded_idle_run, in which a crash is a failure. */
enum poolc_status run_touching_nothing(guarded_call *call, void *context, struct poolc_error *error);

/* guarded_run, in which a kernel's crash is a failure that says where it was. */
enum outcome run_outliving_crashes(struct operands *operands, guarded_call *call, void *context,
                                   struct poolc_error *error);

/* guarded_run on a GPU, where stray stores show but stray loads need compute-sanitizer. */
struct device;
enum poolc_status run_on_gpu(const struct device *device, const struct poolc_kernel *kernel,
                             struct operands *operands, struct poolc_error *error);

/* Times the job that cuda_backend has loaded, beside a copy that moves as many bytes. */
struct gpu_times {
    double kernel, copy, bytes;
};
enum poolc_status time_on_gpu(const struct runner *runner, double budget, struct gpu_times *times,
                              struct poolc_error *error);

/* Makes fatal signals name `job`, which may be NULL. */
void blame_crashes_on(const struct job *job);

#endif
