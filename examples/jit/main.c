/* Just in time: the first run compiles the kernel, and later ones load it from the cache. */
#include <poolc.h>
#include <stdio.h>

enum { SIZE = 32, OUT = 16 };

static bool pool(struct poolc_runtime *runtime, const float *x, float *y, struct poolc_error *error)
{
    struct poolc_spec spec = {
        .struct_size = sizeof spec,
        .op = POOLC_MAX,
        .rank = 2,
        .channels = 1,
        .size = {SIZE, SIZE},
        .kernel = {3, 3},
        .stride = {2, 2},
        .pad_before = {1, 1},
        .pad_after = {1, 1},
    };
    const struct poolc_kernel *kernel = poolc_find(runtime, &spec, error);
    return kernel && poolc_run(kernel, 1, (const void *[]){x}, (void *[]){y}, NULL, error) == POOLC_OK;
}

int main(void)
{
    float x[SIZE * SIZE];
    float y[OUT * OUT];
    for (int i = 0; i < SIZE * SIZE; i++)
        x[i] = (float)-i;

    struct poolc_error error;
    struct poolc_runtime *runtime = poolc_open(NULL, &error);
    bool done = runtime && pool(runtime, x, y, &error);
    if (done)
        printf("corners %g %g %g %g, %s\n", y[0], y[OUT - 1], y[OUT * (OUT - 1)], y[OUT * OUT - 1],
               poolc_count(runtime, POOLC_CACHE_HITS) ? "from the cache" : "compiled");
    else
        fprintf(stderr, "%s\n", error.message);
    poolc_close(runtime);
    return !done;
}
