/* Times the runtime's own work on the specs of a file: compiling, loading from the cache, finding in memory.
 *
 *     build/bench/dispatch SPECS.json
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "files/spec_file.h"
#include "runtime/runtime.h"

enum { LOAD_ROUNDS = 21, FIND_ROUNDS = 21, FINDS_PER_ROUND = 10000 };

struct sample {
    double seconds;
    const char *name;
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void require(bool success, const struct poolc_error *error)
{
    if (success)
        return;
    fprintf(stderr, "dispatch: %s\n", error->message);
    exit(EXIT_FAILURE);
}

static int compare_samples(const void *first, const void *second)
{
    const struct sample *a = first, *b = second;
    return (a->seconds > b->seconds) - (a->seconds < b->seconds);
}

static struct sample median(struct sample *samples, int count)
{
    qsort(samples, count, sizeof *samples, compare_samples);
    return samples[count / 2];
}

static void report(const char *what, struct sample *samples, int count, double scale, const char *unit)
{
    struct sample middle = median(samples, count), slowest = samples[count - 1];
    printf("%-22s median %7.1f %s, slowest %7.1f %s (%s)\n", what, middle.seconds * scale, unit,
           slowest.seconds * scale, unit, slowest.name);
}

static struct poolc_runtime *open_runtime(const char *folder, enum poolc_cache_mode mode)
{
    struct poolc_options options = {.struct_size = sizeof options, .cache_mode = mode, .cache_dir = folder};
    struct poolc_error error;
    struct poolc_runtime *runtime = poolc_open(&options, &error);
    require(runtime, &error);
    return runtime;
}

static struct sample time_finds(struct poolc_runtime *runtime, const struct named_spec *spec, int repeats)
{
    struct poolc_error error;
    double start = now();
    for (int i = 0; i < repeats; i++)
        require(poolc_find(runtime, &spec->spec, &error), &error);
    return (struct sample){(now() - start) / repeats, spec->name};
}

/* Each find is the first of a new runtime. */
static struct sample time_first_find(const char *folder, enum poolc_cache_mode mode,
                                     const struct named_spec *spec, int rounds)
{
    struct sample samples[LOAD_ROUNDS];
    for (int round = 0; round < rounds; round++) {
        struct poolc_runtime *runtime = open_runtime(folder, mode);
        samples[round] = time_finds(runtime, spec, 1);
        poolc_close(runtime);
    }
    return median(samples, rounds);
}

static struct sample time_later_find(struct poolc_runtime *runtime, const struct named_spec *spec)
{
    struct sample samples[FIND_ROUNDS];
    for (int round = 0; round < FIND_ROUNDS; round++)
        samples[round] = time_finds(runtime, spec, FINDS_PER_ROUND);
    return median(samples, FIND_ROUNDS);
}

static void measure(const struct spec_list *list, const char *folder, struct sample *samples)
{
    struct sample cold = time_first_find(folder, POOLC_CACHE_OFF, list->specs, 1);
    printf("%-22s %.1f ms, with loading the generator\n", "first compile", cold.seconds * 1e3);
    for (int i = 0; i < list->count; i++)
        samples[i] = time_first_find(folder, POOLC_CACHE_OFF, &list->specs[i], 1);
    report("compile", samples, list->count, 1e3, "ms");

    struct poolc_runtime *runtime = open_runtime(folder, POOLC_CACHE_READ_WRITE);
    for (int i = 0; i < list->count; i++)
        time_finds(runtime, &list->specs[i], 1);
    for (int i = 0; i < list->count; i++)
        samples[i] = time_first_find(folder, POOLC_CACHE_READ_WRITE, &list->specs[i], LOAD_ROUNDS);
    report("load a cached kernel", samples, list->count, 1e6, "us");
    for (int i = 0; i < list->count; i++)
        samples[i] = time_later_find(runtime, &list->specs[i]);
    report("find a loaded kernel", samples, list->count, 1e9, "ns");

    int64_t removed;
    cache_clear(&runtime->images, &removed);
    poolc_close(runtime);
}

int main(int argc, char **argv)
{
    struct poolc_error error = {.message = "give one file with at least one spec"};
    struct spec_list list = {0};
    require(argc == 2 && spec_list_read(&list, argv[1], &error) == POOLC_OK && list.count > 0, &error);
    for (int i = 0; i < list.count; i++)
        require(!list.specs[i].refusal, list.specs[i].refusal);

    char folder[] = "/tmp/poolc-dispatch-XXXXXX";
    struct sample *samples = calloc(list.count, sizeof *samples);
    error_set(&error, POOLC_FAILED, NULL, "no memory, or no folder for a cache in /tmp");
    require(samples && mkdtemp(folder), &error);
    measure(&list, folder, samples);
    rmdir(folder);
    free(samples);
    spec_list_free(&list);
    return EXIT_SUCCESS;
}
