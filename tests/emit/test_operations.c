/* Every IR operation through both back ends, for each CPU that this machine can stand in for. */
#include "gen/bundle.h"
#include "gen/emit/machine_code.h"
#include "problem/cpu.h"
#include "problem/table.h"
#include "tests/emit/trials.h"
#include "tests/harness.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { KERNELS = TRIAL_SCALARS + 1, ROW = 5 };

static const char *const cpus[] = {"c99",     "x86-64",    "x86-64-v3", "znver4",
                                   "aarch64", "x86-64-v2", "x86-64-v4"};
enum { DIALECT_CPUS = 5 }; /* the others share a dialect of C with one of these */

static const char *const compilers[] = {C_COMPILERS};

/* For each unit, through scratch: the sum of the first `unit % ROW` of ROW numbers, negated if one is 9. */
static void build_control(struct ir *ir, const void *context)
{
    (void)context;
    const struct ir_buffer *x = ir_add_buffer(ir, (struct ir_buffer){"x", IR_INPUT, IR_I32, .elements = 0});
    const struct ir_buffer *y = ir_add_buffer(ir, (struct ir_buffer){"y", IR_OUTPUT, IR_I32, .elements = 0});
    const struct ir_buffer *row =
        ir_add_buffer(ir, (struct ir_buffer){"row", IR_SCRATCH, IR_I32, .elements = 10000});
    struct ir_node *unit = ir_begin_loop(ir, "unit", ir_unit_bound(ir, IR_FIRST), ir_unit_bound(ir, IR_LAST));
    ir_prefetch(ir, x, ir_plus(ir, unit, 1 << 20));
    struct ir_node *i = ir_begin_loop(ir, "i", ir_index(ir, 0), ir_index(ir, ROW));
    ir_store(ir, row, i, ir_load(ir, x, ir_add(ir, ir_times(ir, unit, ROW), i), 1, 1), 1);
    ir_end(ir);

    struct ir_variable *sum = ir_declare(ir, "sum", ir_int(ir, ir_vector(IR_I32, 1), 0));
    struct ir_variable *sign = ir_declare(ir, "sign", ir_int(ir, ir_vector(IR_I32, 1), 1));
    i = ir_begin_loop(ir, "i", ir_index(ir, 0), ir_binary_int(ir, IR_REM, unit, ROW));
    struct ir_node *term = ir_load(ir, row, i, 1, 1);
    struct ir_node *before = ir_get(ir, sum);
    ir_set(ir, sum, term); /* `before` must keep the old value */
    ir_set(ir, sum, ir_add(ir, before, ir_get(ir, sum)));
    ir_begin_rare(ir, ir_binary_int(ir, IR_EQ, term, 9));
    ir_set(ir, sign, ir_int(ir, term->type, -1));
    ir_end(ir);
    ir_end(ir);
    struct ir_node *total = ir_get(ir, sum);
    ir_store(ir, y, unit, ir_mul(ir, total, ir_get(ir, sign)), 1);
    ir_end(ir);
}

static void check_control(kernel_function *function)
{
    int32_t x[][ROW] = {{1, 1, 1, 1, 1}, {2, 9, 1, 1, 1}, {3, 9, 1, 1, 1}, {4, 5, 6, 9, 1},
                        {1, 2, 3, 4, 5}, {9, 9, 9, 9, 9}, {1, 1, 1, 1, 1}};
    int32_t y[] = {77, 77, 77, 77, 77, 77, 77};
    function((void *[]){x, y}, 1, 6);
    function((void *[]){x, y}, 6, 6);
    ck_assert_mem_eq(y, ((int32_t[]){77, 2, -12, 15, 10, 0, 77}), sizeof y);
}

static struct ir_kernel *build(const struct target *target, int index)
{
    enum ir_outcome outcome = IR_BUILT;
    return index < TRIAL_SCALARS ? trials_build(target, trial_scalars[index])
                                 : ir_build(target, 1000, build_control, NULL, &outcome);
}

static void check(const struct target *target, int index, kernel_function *function)
{
    if (index < TRIAL_SCALARS)
        trials_check(target, trial_scalars[index], function);
    else
        check_control(function);
}

static bool runs_here(const struct target *target)
{
    return !target->triple || cpu_can_run(cpu_detect(), target->name);
}

#if HAVE_LLVM
/* Other CPUs' kernels must still link into flat images. */
START_TEST(images)
{
    const struct target *target = target_find(cpus[_i + 1]);
    for (int index = 0; index < KERNELS; index++) {
        struct ir_kernel *kernel = build(target, index);
        struct kernel_image image = {0};
        struct poolc_error error = {0};
        ck_assert_msg(llvm_compile_image(kernel, target, &image, &error) == POOLC_OK, "%s", error.message);
        ir_kernel_free(kernel);

        enum { OFFSET = 64 }; /* an image need not start a page */
        size_t size = OFFSET + image.size;
        char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        ck_assert_ptr_ne(pages, MAP_FAILED);
        memcpy(pages + OFFSET, image.bytes, image.size);
        ck_assert_int_eq(mprotect(pages, size, PROT_READ | PROT_EXEC), 0);
        __builtin___clear_cache(pages, pages + size);
        if (runs_here(target))
            check(target, index, (kernel_function *)(pages + OFFSET + image.entry));
        free(image.bytes);
    }
    skip_unless(runs_here(target), "one CPU's images were linked, but this machine cannot run them");
}

/* Spreads lanes apart with zeros between them, and keeps half of the result. */
static void build_spreading(struct ir *ir, const void *context)
{
    enum { LANES = 16, HALF = LANES / 2 };
    int variant = *(const int *)context;
    const struct ir_buffer *x =
        ir_add_buffer(ir, (struct ir_buffer){.name = "x", .kind = IR_INPUT, .scalar = IR_F32});
    const struct ir_buffer *y =
        ir_add_buffer(ir, (struct ir_buffer){.name = "y", .kind = IR_OUTPUT, .scalar = IR_F32});
    int kept = variant & 1 ? HALF : 0;
    int picks[LANES];
    int64_t mask[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        bool picked = lane % 2 == 0 && lane >= kept && (variant & 2 || lane < kept + HALF);
        picks[lane] = picked ? (lane - kept) / 2 + (variant & 4 ? HALF : 0) : -1;
        mask[lane] = picked ? -1 : 0;
    }
    struct ir_node *a = ir_load(ir, x, ir_index(ir, 0), LANES, LANES);
    struct ir_node *sum = ir_add(ir, a, ir_load(ir, x, ir_index(ir, LANES), LANES, LANES));
    struct ir_node *spread = ir_select(ir, ir_ints(ir, (struct ir_type){IR_I32, LANES, true}, mask),
                                       ir_shuffle(ir, sum, sum, picks, LANES), ir_int(ir, a->type, 0));
    if (variant & 8)
        spread = ir_add(ir, ir_slice(ir, a, sum, LANES - 1, 1, LANES), spread);
    ir_store(ir, y, ir_index(ir, 0), ir_slice(ir, spread, spread, kept, 1, HALF), HALF - variant / 16);
}

START_TEST(llvm_survives_narrowed_shuffles_with_zeros)
{
    const struct target *target = target_find("x86-64-v4");
    for (int variant = 0; variant < 32; variant++) {
        enum ir_outcome outcome = IR_BUILT;
        struct ir_kernel *kernel = ir_build(target, 1000, build_spreading, &variant, &outcome);
        struct kernel_image image = {0};
        ck_assert_int_eq(llvm_compile_image(kernel, target, &image, NULL), POOLC_OK);
        ir_kernel_free(kernel);
        free(image.bytes);
    }
}
#endif

static int trials_printed;

static struct ir_kernel *build_next_trial(const struct kernel_request *request,
                                          struct schedule_report *report, struct poolc_error *error)
{
    (void)report, (void)error;
    return build(request->target, trials_printed++ % KERNELS);
}

static void write_c(const struct target *target)
{
    struct problem problem;
    ck_assert_int_eq(problem_from_key("max f32 ncw channels=1 size=1 kernel=1", &problem, NULL), POOLC_OK);
    struct bundle_kernel kernels[KERNELS];
    struct bundle_function functions[KERNELS];
    struct bundle bundle = {.functions = functions,
                            .count = KERNELS,
                            .variants = {target},
                            .variant_count = 1,
                            .build_ir = build_next_trial,
                            .table = "table"};
    for (int i = 0; i < KERNELS; i++) {
        kernels[i] = (struct bundle_kernel){.symbol = pool_printf(&bundle.pool, "kernel%d", i)};
        functions[i] = (struct bundle_function){.name = pool_printf(&bundle.pool, "function%d", i),
                                                .problem = &problem,
                                                .key = "",
                                                .kernels = &kernels[i]};
    }
    struct blob source = {0};
    ck_assert_int_eq(bundle_print_c(&bundle, &source, &(struct poolc_error){0}), POOLC_OK);
    FILE *file = fopen("trials.c", "w");
    ck_assert(file && fputs(source.data, file) >= 0 && fclose(file) == 0);
    free(source.data);
    bundle_free(&bundle);
}

/* The flags are those most likely to bend the arithmetic or to find fault with the text. */
START_TEST(c_text)
{
    const struct target *target = target_find(cpus[_i % DIALECT_CPUS]);
    write_c(target);
    skip_unless(runs_here(target), "this machine cannot run the C for one CPU");
    char command[512];
    snprintf(
        command, sizeof command,
        "%s -O2 -march=native -ffp-contract=fast -std=c99 -Wpedantic -Wall -Wextra -Werror -shared -fPIC "
        "trials.c -o trials.so -lm",
        compilers[_i / DIALECT_CPUS]);
    ck_assert_int_eq(system(command), 0);
    void *library = dlopen("./trials.so", RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    const struct poolc_table *table = dlsym(library, "table");
    ck_assert_int_eq(table->count, KERNELS);
    for (int index = 0; index < KERNELS; index++)
        check(target, index, table->rows[index].function);
}

void add_tests(TCase *tests)
{
#if HAVE_LLVM
    tcase_add_loop_test(tests, images, 0, COUNT_OF(cpus) - 1);
    tcase_add_test(tests, llvm_survives_narrowed_shuffles_with_zeros);
#else
    skip_tests(COUNT_OF(cpus), "images need LLVM");
#endif
    tcase_add_loop_test(tests, c_text, 0, DIALECT_CPUS * COUNT_OF(compilers));
    if (COUNT_OF(compilers) < 2)
        skip_tests(DIALECT_CPUS, "the C text needs both GCC and Clang");
}
