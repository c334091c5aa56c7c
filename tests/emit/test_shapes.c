/* The check of a shape in ahead-of-time functions, through both back ends, against problem_bind.
 * $SHAPE_SPECS sets the number of specs, and $SEED chooses others. */
#include "gen/bundle.h"
#include "gen/emit/c_printer.h"
#include "gen/emit/machine_code.h"
#include "problem/cpu.h"
#include "problem/open.h"
#include "runtime/kernel.h"
#include "tests/shell.h"
#include "verify/random.h"
#include "verify/random_spec.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>

enum { SHAPES_PER_SPEC = 1000, UNTOUCHED = -77 };

/* From 1 to 2^31-1: small, near a power of two, or of any magnitude. */
static int64_t draw_size(struct random *random)
{
    int64_t power = (int64_t)1 << random_between(random, 2, 31), kind = random_between(random, 0, 9);
    if (kind < 6)
        return random_between(random, 1, kind < 4 ? 6 : 40);
    return kind < 8 ? power - random_between(random, power > INT32_MAX, 2)
                    : random_between(random, 1, power - 1);
}

static void draw_wild_window(struct random *random, struct poolc_spec *spec)
{
    for (int i = 0; i < spec->rank && spec->kernel[i]; i++) {
        int32_t *const members[] = {spec->kernel, spec->stride, spec->dilation, spec->pad_before,
                                    spec->pad_after};
        for (int m = 0; m < (spec->pad_mode ? 3 : 5); m++)
            if (random_percent(random, 50))
                members[m][i] = (int32_t)draw_size(random);
    }
    for (int i = 0; i < spec->rank && spec->adaptive[i]; i++)
        spec->adaptive[i] = (int32_t)draw_size(random);
}

/* Returns false if the spec is refused at any size. With no size open, the batch is. */
static bool draw_function(struct random *random, struct problem *problem, int64_t *batch)
{
    struct poolc_spec spec = random_spec(random_bits(random), 0, batch);
    spec.x_channels = spec.y_channels = 0;
    if (random_percent(random, 60))
        draw_wild_window(random, &spec);
    if (random_percent(random, 15))
        spec.border = (int32_t)random_between(random, POOLC_BORDER_EDGE, POOLC_BORDER_WRAP);
    for (int entry = 0; entry <= spec.rank; entry++)
        if (random_percent(random, 70))
            *(entry ? &spec.size[entry - 1] : &spec.channels) = POOLC_OPEN;
    if (problem_from_spec(&spec, problem, NULL) != POOLC_OK)
        return false;
    *batch = problem->open && random_percent(random, 30) ? *batch : POOLC_OPEN;
    return true;
}

static void draw_shape(struct random *random, const struct bundle_function *function,
                       int64_t input[MOST_AXES])
{
    static const int64_t extremes[] = {INT64_MIN, POOLC_OPEN,      -1,        0,        0,
                                       1LL << 31, (1LL << 32) + 3, 1LL << 62, INT64_MAX};
    const struct problem *problem = function->problem;
    int entries = input_shape(problem, function->batch, input);
    for (int i = 0; i < entries; i++) {
        if (input[i] == POOLC_OPEN || random_percent(random, 2))
            input[i] = draw_size(random);
        if (random_percent(random, 3))
            input[i] = random_pick(random, extremes);
    }
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &problem->axes[i];
        int64_t least = (axis->kernel - 1) * axis->dilation - axis->before - axis->after;
        const int64_t edges[] = {least, least - axis->stride, axis->dilation};
        if (axis->open && random_percent(random, 20)) {
            input[problem_entry(problem, i)] = random_pick(random, edges);
            input[problem_entry(problem, i)] += random_between(random, -1, 2);
        }
    }
}

/* Sets `output` only if the shape is accepted. Returns the batch, or -1. */
static int64_t expect(const struct bundle_function *function, int index_bits, const int64_t *input,
                      int64_t *output)
{
    struct problem fixed;
    if ((function->batch != POOLC_OPEN && input[0] != function->batch) ||
        problem_bind(function->problem, input, &fixed, NULL) != POOLC_OK ||
        (index_bits == 32 && problem_check_32_bits(&fixed, input[0], NULL) != POOLC_OK))
        return -1;
    pooled_shape(&fixed, input[0], output);
    return input[0];
}

/* Returns how many shapes were accepted. */
static int compare(struct random *random, const struct bundle_function *function, int index_bits,
                   kernel_function *check)
{
    int accepted = 0;
    for (int i = 0; i < SHAPES_PER_SPEC; i++) {
        int64_t input[MOST_AXES] = {0}, batch = UNTOUCHED;
        int64_t output[MOST_AXES] = {UNTOUCHED, UNTOUCHED, UNTOUCHED, UNTOUCHED, UNTOUCHED},
                expected[MOST_AXES];
        memcpy(expected, output, sizeof output);
        draw_shape(random, function, input);
        check((void *[]){input, output, &batch}, 0, 0);
        if (batch != expect(function, index_bits, input, expected) ||
            memcmp(output, expected, sizeof output) != 0)
            ck_abort_msg("%s gives the batch %" PRId64 " for %" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64
                         ",%" PRId64,
                         function->key, batch, input[0], input[1], input[2], input[3], input[4]);
        accepted += batch >= 0;
    }
    return accepted;
}

/* An overflow traps. */
static kernel_function *const *compile_as_c(const struct bundle *bundle)
{
    struct text source = {0};
    struct c_printer printer = {0};
    text_printf(&source, "#include <stdint.h>\n");
    bundle_print_checks(&source, &printer, bundle);
    ck_assert(c_close(&printer));
    text_printf(&source, "void (*const checks[])(void *const *, int64_t, int64_t) = {\n");
    for (int i = 0; i < bundle->count; i++)
        text_printf(&source, "%s,\n", bundle->functions[i].check.symbol);
    text_printf(&source, "};\n");
    write_text("checks.c", source.data);
    free(source.data);
    shell("cc -std=c99 -pedantic-errors -Wall -Wextra -Werror "
          "-fsanitize=signed-integer-overflow,integer-divide-by-zero"
          " -fsanitize-undefined-trap-on-error -shared -fPIC checks.c -o checks.so");
    kernel_function *const *checks =
        (kernel_function *const *)dlsym(dlopen("./checks.so", RTLD_NOW), "checks");
    ck_assert_ptr_nonnull(checks);
    return checks;
}

static int compare_image(struct random *random, const struct bundle *bundle,
                         const struct bundle_function *function)
{
    struct ir_kernel *ir = bundle_lower_check(bundle, function);
    struct kernel_image image = {0};
    struct poolc_error error = {0};
    ck_assert_msg(llvm_compile_image(ir, target_find(cpu_best(cpu_detect())), &image, &error) == POOLC_OK,
                  "%s", error.message);
    struct poolc_kernel *kernel = kernel_from_image(function->problem, &image, NULL);
    int accepted =
        compare(random, function, bundle->variants[0]->index_bits, ((struct cpu_kernel *)kernel)->function);
    kernel_free(kernel);
    free(image.bytes);
    ir_kernel_free(ir);
    return accepted;
}

static const struct {
    const char *cpu; /* gives the limits; the code is for this machine */
    bool through_llvm;
} ways[] = {{"c99", false}, {"armv7", false}, {"c99", true}, {"armv7", true}};

START_TEST(a_function_takes_the_shapes_that_a_run_does)
{
    skip_unless(!ways[_i].through_llvm || (HAVE_LLVM && cpu_best(cpu_detect())),
                "images need LLVM and a JIT");
    int count = (int)setting("SHAPE_SPECS", 100);
    struct random random = random_stream(setting("SEED", 1), _i);
    struct problem *problems = calloc(count, sizeof *problems);
    struct bundle bundle = {.functions = calloc(count, sizeof *bundle.functions),
                            .variants = {target_find(ways[_i].cpu)},
                            .variant_count = 1};
    for (; bundle.count < count; bundle.count++) {
        struct bundle_function *function = &bundle.functions[bundle.count];
        while (!draw_function(&random, &problems[bundle.count], &function->batch)) {
        }
        char key[POOLC_KEY_SIZE];
        function->problem = &problems[bundle.count];
        problem_key(function->problem, key);
        function->key = pool_printf(&bundle.pool, "%s", key);
        function->check.symbol = pool_printf(&bundle.pool, "check_%d", bundle.count);
    }

    kernel_function *const *checks = ways[_i].through_llvm ? NULL : compile_as_c(&bundle);
    int64_t accepted = 0, all = (int64_t)count * SHAPES_PER_SPEC;
    for (int i = 0; i < count; i++)
        accepted += checks ? compare(&random, &bundle.functions[i], bundle.variants[0]->index_bits, checks[i])
                           : compare_image(&random, &bundle, &bundle.functions[i]);
    ck_assert_int_gt(accepted, all / 10);
    ck_assert_int_lt(accepted, all - all / 10);
    free(bundle.functions);
    bundle_free(&bundle);
    free(problems);
}

void add_tests(TCase *tests)
{
    add_table_test(tests, a_function_takes_the_shapes_that_a_run_does, ways);
}
