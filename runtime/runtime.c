/* Runtimes, and the way from a problem to its CPU kernel through registered tables. */
#include "runtime/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "problem/min_max.h"
#include "problem/open.h"
#include "runtime/os/fork.h"
#include "runtime/rows.h"

const char *poolc_version(void)
{
    return POOLC_VERSION;
}

enum poolc_status runtime_choose_cpu(struct poolc_runtime *runtime, const char *name,
                                     struct poolc_error *error)
{
    runtime->features = cpu_detect();
    runtime->cpu = cpu_best(runtime->features);
    if (!name || !*name || strcmp(name, "native") == 0)
        return POOLC_OK;
    if (cpu_can_run(runtime->features, name)) {
        runtime->cpu = cpu_name(cpu_rank(name));
        runtime->features = cpu_needs(name);
        return POOLC_OK;
    }

    char choices[256] = "native";
    for (int rank = 0; cpu_name(rank); rank++)
        if (cpu_can_run(runtime->features, cpu_name(rank)))
            snprintf(choices + strlen(choices), sizeof choices - strlen(choices), ", %s", cpu_name(rank));
    bool known = cpu_rank(name) >= 0;
    return error_set(error, known ? POOLC_UNAVAILABLE : POOLC_BAD_ARGUMENT, NULL,
                     "the CPU \"%.100s\" is %s; this machine runs %s", name,
                     known ? "out of reach" : "unknown", choices);
}

enum poolc_status runtime_report_missing(const struct problem *problem, const char *cause,
                                         struct poolc_error *error)
{
    char json[SPEC_JSON_SIZE];
    problem_json(problem, problem->open ? POOLC_OPEN : 1, json);
    const int own_words = 128; /* the cause is cut short, so that the spec stays whole */
    int room = (int)(sizeof error->message - strlen(json)) - own_words;
    return error_set(
        error, POOLC_UNAVAILABLE, NULL,
        "no table or cache entry has this shape, and %.*s; add this spec to those that you compile: %s", room,
        cause, json);
}

static struct poolc_kernel *load_cpu_kernel(void *context, const struct problem *problem, const char *key,
                                            struct poolc_error *error)
{
    struct poolc_runtime *runtime = context;
    if (runtime_log(runtime, problem, error) != POOLC_OK)
        return NULL;
    const struct table_row *own = rows_find(&runtime->table_rows, key);
    const struct table_row *row = own ? own : rows_find_open(&runtime->table_rows, problem, key);
    struct poolc_kernel *kernel =
        row ? kernel_from_function(problem, row->function, row->units_per_sample, error)
            : runtime_obtain(runtime, problem, key, error);
    if (kernel && row != own)
        kernel->max_batch = MIN(kernel->max_batch, MAX_OPEN_BATCH);
    runtime->counts[POOLC_KERNELS] += kernel != NULL;
    runtime->counts[POOLC_TABLE_HITS] += kernel && row;
    return kernel;
}

struct poolc_runtime *poolc_open(const struct poolc_options *options, struct poolc_error *error)
{
    struct poolc_options own = {0};
    if (options && struct_import(&own, sizeof own, options, "poolc_options", error) != POOLC_OK)
        return NULL;
    struct poolc_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime) {
        error_no_memory(error);
        return NULL;
    }
    registry_init(&runtime->cpu_kernels, load_cpu_kernel, runtime);
    int hold = fork_hold();
    enum poolc_status status = runtime_configure(runtime, &own, error);
    if (status == POOLC_OK)
        status = runtime_log(runtime, NULL, error);
    fork_release(hold);
    if (status == POOLC_OK)
        return runtime;
    poolc_close(runtime);
    return NULL;
}

void poolc_close(struct poolc_runtime *runtime)
{
    if (!runtime)
        return;
    registry_free(&runtime->cpu_kernels);
    map_free(&runtime->table_rows);
    runtime_release(runtime);
    free(runtime);
}

static bool is_given(const struct poolc_runtime *runtime, struct poolc_error *error)
{
    if (!runtime)
        error_set(error, POOLC_BAD_ARGUMENT, NULL, "the runtime is NULL");
    return runtime != NULL;
}

enum poolc_status poolc_register(struct poolc_runtime *runtime, const struct poolc_table *table,
                                 struct poolc_error *error)
{
    if (!is_given(runtime, error))
        return POOLC_BAD_ARGUMENT;
    if (!table)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the table is NULL");
    if (table->version != TABLE_VERSION)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL,
                         "the table has version %u, and poolc %s reads version %d", table->version,
                         POOLC_VERSION, TABLE_VERSION);

    enum poolc_status status = POOLC_OK;
    int hold = fork_hold();
    lock_take(&runtime->cpu_kernels.lock);
    for (uint32_t i = 0; status == POOLC_OK && i < table->count; i++)
        if (!*table->rows[i].cpu || cpu_can_run(runtime->features, table->rows[i].cpu))
            status = rows_add(&runtime->table_rows, &table->rows[i], error);
    lock_release(&runtime->cpu_kernels.lock);
    fork_release(hold);
    return status;
}

const struct poolc_kernel *poolc_find(struct poolc_runtime *runtime, const struct poolc_spec *spec,
                                      struct poolc_error *error)
{
    return is_given(runtime, error) ? registry_find(&runtime->cpu_kernels, spec, error) : NULL;
}

const struct poolc_kernel *poolc_find_key(struct poolc_runtime *runtime, const char *key,
                                          struct poolc_error *error)
{
    return is_given(runtime, error) ? registry_find_key(&runtime->cpu_kernels, key, error) : NULL;
}

int64_t poolc_count(const struct poolc_runtime *runtime, enum poolc_counter counter)
{
    return runtime && (unsigned)counter < COUNTER_COUNT ? runtime->counts[counter] : -1;
}
