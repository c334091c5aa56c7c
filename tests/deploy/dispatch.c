/* Uses a runtime that has only tables, with the layers of dispatch.json. Prints the first claim that fails.
 */
#include "kernels.h"

#include <poolc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 2048, SAMPLE = 64 * 16 }; /* enough work for several tasks */

#define KEY(size) "avg u8 nwc channels=16 size=" size " kernel=2 x_scale=0.25 y_scale=0.5"
#define REQUIRE(claim) ((claim) || (printf("not so: %s (%s)\n", #claim, error.message), exit(1), 0))

static struct poolc_error error;
static uint8_t x[BATCH][SAMPLE], y[BATCH][SAMPLE / 2];

static void backwards(void *tasks, int64_t count, void (*task)(void *data, int64_t index), void *data)
{
    *(int64_t *)tasks = count;
    while (count-- > 0)
        task(data, count);
}

static void run_in_tasks(const struct poolc_kernel *kernel)
{
    for (int n = 0; n < BATCH; n++)
        memset(x[n], n % 100 * 2, SAMPLE);
    int64_t tasks = 0;
    struct poolc_run_options options = {
        .struct_size = sizeof options, .threads = 3, .parallel_for = backwards, .parallel_context = &tasks};
    REQUIRE(poolc_run(kernel, BATCH, (const void *[]){x}, (void *[]){y}, &options, &error) == POOLC_OK);
    REQUIRE(tasks == 3);
    for (int n = 0; n < BATCH; n++)
        REQUIRE(y[n][0] == n % 100 && y[n][SAMPLE / 2 - 1] == n % 100);
}

/* An open row, by its own key and by that of a length which it never saw. */
static void run_open(struct poolc_runtime *runtime)
{
    const struct poolc_kernel *open =
        poolc_find_key(runtime, "max u8 nwc channels=16 size=? kernel=global", &error);
    const struct poolc_kernel *fixed =
        poolc_find_key(runtime, "max u8 nwc channels=16 size=640 kernel=640", &error);
    const void *inputs[] = {x};
    void *outputs[] = {y};
    REQUIRE(poolc_run_sized(open, (int64_t[]){1, 65, 16}, inputs, outputs, NULL, &error) == POOLC_OK);
    REQUIRE(y[0][0] == x[1][0]);
    REQUIRE(poolc_run(fixed, 2, inputs, outputs, NULL, &error) == POOLC_OK);
    REQUIRE(y[0][0] == x[9][0] && y[0][31] == x[19][0]);

    int64_t two_gib[] = {1, 1 << 27, 16}, shape[POOLC_MAX_RANK + 2];
    REQUIRE(poolc_sized_shape(open, 1, two_gib, shape, &error) ==
            (sizeof(void *) == 4 ? POOLC_REFUSED : POOLC_OK));
    REQUIRE((poolc_tensor_bytes(fixed, 0, 1 << 18) < 0) == (sizeof(void *) == 4));
    REQUIRE(peak_output(two_gib, shape) == (sizeof(void *) == 4));
}

int main(void)
{
    struct poolc_runtime *runtime = poolc_open(NULL, &error);
    REQUIRE(poolc_register(runtime, &kernels_table, &error) == POOLC_OK);
    struct poolc_spec spec = {.struct_size = sizeof spec};
    REQUIRE(poolc_parse_key(KEY("64"), &spec, &error) == POOLC_OK);
    const struct poolc_kernel *kernel = poolc_find(runtime, &spec, &error);
    REQUIRE(kernel && strcmp(poolc_kernel_key(kernel), KEY("64")) == 0);
    REQUIRE(poolc_find_key(runtime, KEY("64"), &error) == kernel);
    REQUIRE(poolc_count(runtime, POOLC_TABLE_HITS) == 1);
    run_in_tasks(kernel);
    run_open(runtime);

    REQUIRE(!poolc_find_key(runtime, KEY("66"), &error) && error.status == POOLC_UNAVAILABLE);
    REQUIRE(strstr(error.message, "Linux") && strstr(error.message, "66"));
    REQUIRE(!poolc_find_cuda(runtime, &spec, 0, &error) && strstr(error.message, "CUDA needs"));
    struct poolc_options options = {.struct_size = sizeof options, .cache_dir = "cache"};
    REQUIRE(!poolc_open(&options, &error) && strstr(error.message, "cache_dir needs"));
    poolc_close(runtime);
    puts("dispatched");
    return 0;
}
