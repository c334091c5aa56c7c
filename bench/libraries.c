/* libraries SPECS.json FIRST.so OTHER.so...
 *
 * Times the same specs from shared libraries that were built from `poolc compile`'s output in different ways,
 * and prints each library's time as a multiple of the first's. */
#include "files/spec_file.h"
#include "timing/timing.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>

enum { MAX_LIBRARIES = 8, LEAST_ROUNDS = 5 };

static const double seconds_each = 0.05;

struct call {
    void *function;
    const struct timing_buffers *buffers;
};

static void run(void *context)
{
    const struct call *call = context;
    void *const *tensors = call->buffers->tensors;
    if (call->buffers->count == 2)
        ((void (*)(void *, void *))call->function)(tensors[0], tensors[1]);
    else
        ((void (*)(void *, void *, void *))call->function)(tensors[0], tensors[1], tensors[2]);
}

static enum poolc_status compare(const struct named_spec *spec, char **paths, int count, double *log_sums,
                                 struct poolc_error *error)
{
    struct timing_buffers buffers;
    struct call calls[MAX_LIBRARIES];
    struct contender contenders[MAX_LIBRARIES] = {0};
    if (spec->refusal)
        return error_set(error, POOLC_REFUSED, NULL, "%s", spec->refusal->message);
    for (int i = 0; i < count; i++) {
        void *library = dlopen(paths[i], RTLD_NOW);
        calls[i] = (struct call){library ? dlsym(library, spec->name) : NULL, &buffers};
        contenders[i] = (struct contender){.run = run, .context = &calls[i]};
        if (!calls[i].function)
            return error_set(error, POOLC_FAILED, NULL, "%s", dlerror());
    }

    enum poolc_status status = timing_buffers_create(&buffers, &spec->problem, spec->batch, error);
    if (status == POOLC_OK) {
        time_contenders(contenders, count, seconds_each * count, LEAST_ROUNDS);
        printf("%-36s %10.2f us", spec->name, 1e6 * contenders[0].seconds);
        for (int i = 1; i < count; i++) {
            printf(" %6.2f", contenders[i].seconds / contenders[0].seconds);
            log_sums[i] += log(contenders[i].seconds / contenders[0].seconds);
        }
        putchar('\n');
    }
    timing_buffers_free(&buffers);
    return status;
}

int main(int argc, char **argv)
{
    int count = argc - 2;
    if (count < 2 || count > MAX_LIBRARIES) {
        fprintf(stderr, "usage: libraries SPECS.json FIRST.so OTHER.so... (at most %d)\n", MAX_LIBRARIES);
        return 2;
    }
    struct spec_list specs = {0};
    struct poolc_error error;
    double log_sums[MAX_LIBRARIES] = {0};
    enum poolc_status status = spec_list_read(&specs, argv[1], &error);
    for (int i = 0; i < specs.count && status == POOLC_OK; i++)
        status = compare(&specs.specs[i], argv + 2, count, log_sums, &error);

    if (status == POOLC_OK) {
        printf("%-50s", "geometric mean");
        for (int i = 1; i < count; i++)
            printf(" %6.2f", exp(log_sums[i] / specs.count));
        putchar('\n');
    } else {
        fprintf(stderr, "libraries: %s\n", error.message);
    }
    spec_list_free(&specs);
    return status != POOLC_OK;
}
