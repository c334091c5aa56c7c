/* Ahead of time, called by name and then by shape key, which takes any batch. No compiler is loaded. */
#include "layers.h"

#include <poolc.h>
#include <stdio.h>

static enum poolc_status smooth_batch(struct poolc_runtime *runtime, int batch, const float *x, float *y,
                                      struct poolc_error *error)
{
    if (poolc_register(runtime, &layers_table, error) != POOLC_OK)
        return error->status;
    const struct poolc_kernel *kernel =
        poolc_find_key(runtime, "avg f32 ncw channels=1 size=6 kernel=3 stride=1", error);
    if (!kernel)
        return error->status;
    return poolc_run(kernel, batch, (const void *[]){x}, (void *[]){y}, NULL, error);
}

int main(void)
{
    const float x[12] = {0, 3, 6, 0, 3, 9, 6, 6, 6, 0, 0, 0};
    float y[8];
    smooth(x, y);
    printf("by name: %g %g %g %g\n", y[0], y[1], y[2], y[3]);

    struct poolc_options options = {
        .struct_size = sizeof options, .cache_mode = POOLC_CACHE_OFF, .generator = "none"};
    struct poolc_error error;
    struct poolc_runtime *runtime = poolc_open(&options, &error);
    bool done = runtime && smooth_batch(runtime, 2, x, y, &error) == POOLC_OK;
    if (done)
        printf("by key, second sample: %g %g %g %g\n", y[4], y[5], y[6], y[7]);
    else
        fprintf(stderr, "%s\n", error.message);
    poolc_close(runtime);
    return !done;
}
