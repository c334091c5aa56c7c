/* What it costs to leave sizes open: times each fixed spec of a file against the kernel for any spatial size.
 *
 *     build/bench/open_sizes SPECS.json [PATTERN [SECONDS [SCHEDULE]]]
 *
 * The two kernels take turns on the same buffers, and each keeps its best round. SCHEDULE is for the open
 * kernel. $POOLC_CPU chooses the CPU. */
#include "files/spec_file.h"
#include "runtime/runtime.h"
#include "timing/timing.h"
#include "verify/reference.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ARGUMENT_SPECS = 1, ARGUMENT_PATTERN, ARGUMENT_SECONDS, ARGUMENT_SCHEDULE };
enum { FIXED, OPEN, SIDES };
enum { LEAST_ROUNDS = 7, COMPILES = 3 };

struct setting {
    struct poolc_runtime *runtime;
    double seconds;
    const char *schedule;
};

struct side {
    struct poolc_kernel *kernel;
    const struct timing_buffers *buffers;
    double compile_seconds;
};

/* One figure of every layer. */
struct column {
    double *values;
    int count;
};

struct summary {
    struct column ratios, bytes[SIDES], compile_seconds[SIDES];
    const char *worst_name;
    double worst;
};

static void require(bool success, const char *name, const struct poolc_error *error)
{
    if (success)
        return;
    fprintf(stderr, "open_sizes: %s: %s\n", name, error->message);
    exit(EXIT_FAILURE);
}

static void add(struct column *column, double value)
{
    double *values = reallocarray(column->values, column->count + 1, sizeof *values);
    require(values, "summary", &(struct poolc_error){.message = "out of memory"});
    values[column->count++] = value;
    column->values = values;
}

static int compare_values(const void *first, const void *second)
{
    const double *a = first, *b = second;
    return (*a > *b) - (*a < *b);
}

static double median(const struct column *column)
{
    qsort(column->values, column->count, sizeof *column->values, compare_values);
    return column->values[column->count / 2];
}

static double geometric_mean(const struct column *column)
{
    double sum = 0;
    for (int i = 0; i < column->count; i++)
        sum += log(column->values[i]);
    return exp(sum / column->count);
}

static struct side compile(const struct setting *setting, const struct problem *problem, const char *name)
{
    struct side side = {.compile_seconds = INFINITY};
    for (int i = 0; i < COMPILES; i++) {
        struct poolc_error error;
        kernel_free(side.kernel);
        double start = clock_seconds();
        side.kernel =
            runtime_compile(setting->runtime, problem, problem->open ? setting->schedule : NULL, &error);
        side.compile_seconds = fmin(side.compile_seconds, clock_seconds() - start);
        require(side.kernel, name, &error);
    }
    return side;
}

static enum poolc_status call(const struct side *side, struct poolc_error *error)
{
    const struct timing_buffers *buffers = side->buffers;
    return poolc_run_sized(side->kernel, buffers->input, (const void *const *)buffers->tensors,
                           buffers->tensors + buffers->inputs, NULL, error);
}

static void run(void *side)
{
    call(side, NULL);
}

/* A wrong kernel's speed means nothing. The reference is slow, so it judges the first sample alone. */
static void check(const struct side *side, const struct named_spec *spec)
{
    struct poolc_error error;
    struct operands sample;
    require(call(side, &error) == POOLC_OK && operands_create(&sample, &spec->problem, 1, &error) == POOLC_OK,
            spec->name, &error);
    for (int i = 0; i < sample.count; i++)
        operands_from_buffer(&sample, i, side->buffers->tensors[i]);
    require(reference_judge(&sample, NULL, &error) == POOLC_OK, spec->name, &error);
    operands_free(&sample);
}

static double code_bytes(const struct side *side)
{
    return (double)((const struct cpu_kernel *)side->kernel)->code_size;
}

static void measure(const struct setting *setting, const struct named_spec *spec, struct summary *summary)
{
    struct poolc_error error;
    struct poolc_spec open_spec = spec->spec;
    for (int i = 0; i < open_spec.rank; i++)
        open_spec.size[i] = POOLC_OPEN;
    struct problem open;
    struct timing_buffers buffers;
    require(problem_from_spec(&open_spec, &open, &error) == POOLC_OK &&
                timing_buffers_create(&buffers, &spec->problem, spec->batch, &error) == POOLC_OK,
            spec->name, &error);

    struct side sides[SIDES];
    struct contender contenders[SIDES];
    for (int i = 0; i < SIDES; i++) {
        sides[i] = compile(setting, i == OPEN ? &open : &spec->problem, spec->name);
        sides[i].buffers = &buffers;
        contenders[i] = (struct contender){.run = run, .context = &sides[i]};
        add(&summary->bytes[i], code_bytes(&sides[i]));
        add(&summary->compile_seconds[i], sides[i].compile_seconds);
    }
    check(&sides[OPEN], spec);
    time_contenders(contenders, SIDES, setting->seconds, LEAST_ROUNDS);

    double ratio = contenders[FIXED].seconds / contenders[OPEN].seconds;
    add(&summary->ratios, ratio);
    if (ratio < summary->worst) {
        summary->worst = ratio;
        summary->worst_name = spec->name;
    }
    printf("%-30s %10.2f %10.2f %6.2f %8.0f %8.0f %7.1f %7.1f\n", spec->name, contenders[FIXED].seconds * 1e6,
           contenders[OPEN].seconds * 1e6, ratio, code_bytes(&sides[FIXED]), code_bytes(&sides[OPEN]),
           sides[FIXED].compile_seconds * 1e3, sides[OPEN].compile_seconds * 1e3);
    fflush(stdout);
    for (int i = 0; i < SIDES; i++)
        kernel_free(sides[i].kernel);
    timing_buffers_free(&buffers);
}

static void report(const struct summary *summary)
{
    printf("speed of open over fixed: %.2f in geometric mean, %.2f at worst (%s)\n",
           geometric_mean(&summary->ratios), summary->worst, summary->worst_name);
    for (int i = 0; i < SIDES; i++) {
        printf("median %s kernel: %.0f bytes, compiled in %.1f ms\n", i == OPEN ? "open" : "fixed",
               median(&summary->bytes[i]), median(&summary->compile_seconds[i]) * 1e3);
        free(summary->bytes[i].values);
        free(summary->compile_seconds[i].values);
    }
    free(summary->ratios.values);
}

static bool is_chosen(const struct named_spec *spec, const void *pattern)
{
    require(!spec->refusal, spec->name, spec->refusal);
    return !spec->problem.open && spec->batch != POOLC_OPEN &&
           fnmatch(pattern, spec->name, FNM_EXTMATCH) == 0;
}

int main(int argc, char **argv)
{
    if (argc <= ARGUMENT_SPECS || argc > ARGUMENT_SCHEDULE + 1) {
        fprintf(stderr, "usage: %s SPECS.json [PATTERN [SECONDS [SCHEDULE]]]\n", argv[0]);
        return 2;
    }
    const char *path = argv[ARGUMENT_SPECS];
    struct poolc_error error;
    struct setting setting = {poolc_open(NULL, &error),
                              argc > ARGUMENT_SECONDS ? strtod(argv[ARGUMENT_SECONDS], NULL) : 0.2,
                              argc > ARGUMENT_SCHEDULE ? argv[ARGUMENT_SCHEDULE] : NULL};
    struct spec_list list = {0};
    require(setting.runtime && spec_list_read(&list, path, &error) == POOLC_OK, path, &error);
    spec_list_filter(&list, is_chosen, argc > ARGUMENT_PATTERN ? argv[ARGUMENT_PATTERN] : "*");
    require(list.count > 0, path, &(struct poolc_error){.message = "no fixed spec matches"});

    printf("%-30s %10s %10s %6s %8s %8s %7s %7s\n", setting.runtime->cpu, "fixed us", "open us", "ratio",
           "fixed B", "open B", "fix ms", "open ms");
    struct summary summary = {.worst = INFINITY};
    for (int i = 0; i < list.count; i++)
        measure(&setting, &list.specs[i], &summary);
    report(&summary);
    spec_list_free(&list);
    poolc_close(setting.runtime);
    return EXIT_SUCCESS;
}
