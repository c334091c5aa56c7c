/* Kernels that the planner or small random specs would never ask for, run against the reference.
 * $POOLC_RANDOM_SPECS sets the number of those with random schedules, and $POOLC_RANDOM_SEED their seed.
 * $POOLC_TRACE prints each before it runs, which tells the one that crashed. */
#include "gen/emit/machine_code.h"
#include "gen/ir/build.h"
#include "gen/plan/integer.h"
#include "gen/plan/schedule.h"
#include "problem/cpu.h"
#include "runtime/kernel.h"
#include "tests/gen/extremes.h"
#include "tests/gen/support.h"
#include "tests/shell.h"
#include "verify/data.h"
#include "verify/guard.h"
#include "verify/random.h"
#include "verify/random_spec.h"
#include "verify/reference.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static struct target native_target(void)
{
    return *target_find(cpu_best(cpu_detect()));
}

struct call {
    const struct cpu_kernel *kernel;
    int64_t input[POOLC_MAX_RANK + 2];
};

/* In two parts, the later first, as threads might. */
static enum poolc_status run_call(void *context, void *const *tensors, int round, struct poolc_error *error)
{
    (void)round, (void)error;
    struct call *call = context;
    int64_t units = call->input[0] * call->kernel->units_per_sample;
    call->kernel->function(tensors, units / 3, units);
    call->kernel->function(tensors, 0, units / 3);
    return POOLC_OK;
}

static enum poolc_status judge(struct call *call, const struct problem *problem, struct poolc_error *error)
{
    struct operands operands;
    enum poolc_status status = operands_create(&operands, problem, call->input[0], error);
    for (int kind = 0; kind < DATA_KIND_COUNT && status == POOLC_OK; kind++) {
        if (!data_kind_applies(kind, problem))
            continue;
        status = data_fill(&operands, kind, 1, error);
        if (status == POOLC_OK)
            status = guarded_run(&operands, run_call, call, error);
        if (status == POOLC_OK)
            status = reference_judge(&operands, NULL, error);
    }
    operands_free(&operands);
    return status;
}

/* An open kernel is judged at the sizes of `usual`, at the least that it takes, and at some between. */
static void judge_kernel(const struct kernel_request *request, const struct poolc_kernel *kernel,
                         const struct problem *usual)
{
    enum { SHAPES = 4, TRIES = 40 };
    struct random random = random_stream(problem_plane(usual, false), 0);
    for (int shapes = 0, tries = 0; shapes < (request->problem->open ? SHAPES : 1) && tries < TRIES;
         tries++) {
        struct call call = {.kernel = (const struct cpu_kernel *)kernel};
        int count = input_shape(usual, 1 + (shapes == 2), call.input);
        for (int entry = 1; entry < count && shapes > 0; entry++)
            if (request->problem->open >> entry & 1)
                call.input[entry] = random_between(&random, 1, shapes == 1 ? tries : call.input[entry] + 2);
        struct problem fixed;
        struct poolc_error error;
        char key[POOLC_KEY_SIZE];
        if (problem_bind(request->problem, call.input, &fixed, NULL) != POOLC_OK)
            continue;
        problem_key(&fixed, key);
        if (setting("POOLC_TRACE", 0))
            fprintf(stderr, "%s AS %s, %s, %s, scratch %d\n", kernel->key, key, request->target->name,
                    request->schedule, (int)request->max_scratch);
        ck_assert_msg(judge(&call, &fixed, &error) == POOLC_OK, "%s, as %s, %d-bit %s, %s, scratch %d: %s",
                      kernel->key, key, request->target->index_bits, request->target->name,
                      request->schedule ? request->schedule : "planned", (int)request->max_scratch,
                      error.message);
        shapes++;
    }
}

/* Returns false if the schedule is refused, and fails the test if its kernel is wrong. Frees the IR. */
static bool try_ir(struct ir_kernel *ir, const struct kernel_request *request, const struct problem *usual,
                   struct poolc_error *error)
{
    struct kernel_image image = {0};
    bool compiled = ir && llvm_compile_image(ir, request->target, &image, error) == POOLC_OK;
    ir_kernel_free(ir);
    if (!compiled) {
        assert_contains(error->message, "does not fit");
        return false;
    }
    struct poolc_kernel *kernel = kernel_from_image(request->problem, &image, error);
    ck_assert_ptr_nonnull(kernel);
    judge_kernel(request, kernel, usual);
    kernel_free(kernel);
    free(image.bytes);
    return true;
}

static bool try_kernel(const struct kernel_request *request, const struct problem *usual,
                       struct poolc_error *error)
{
    return try_ir(kernel_build(request, NULL, error), request, usual, error);
}

/* As under Valgrind, where the status always reads the same. Returns the number of such reads. */
static int freeze_status(struct ir_block *block)
{
    static const uint64_t all_masked = 0x1f80;
    int reads = 0;
    for (struct ir_node *node = block->first; node; node = node->next) {
        reads += node->body ? freeze_status(node->body) : node->op == IR_GET_STATUS;
        if (node->op == IR_GET_STATUS) {
            node->op = IR_CONSTANT;
            node->bits = &all_masked;
        }
    }
    return reads;
}

START_TEST(nan_is_kept_where_no_flag_is_raised)
{
    struct problem problem = problem_of(_i ? "min f64 nhwc channels=12 size=9,9 kernel=3 stride=2 indices=i32"
                                           : "max f32 nchw channels=40 size=30,30 kernel=3 stride=2");
    struct target target = native_target();
    skip_unless(target.nan_flag, "needs x86");
    struct kernel_request request = {.problem = &problem, .target = &target};
    struct poolc_error error;
    struct ir_kernel *ir = kernel_build(&request, NULL, &error);
    ck_assert_int_gt(freeze_status(&ir->body), 0);
    ck_assert_msg(try_ir(ir, &request, &problem, &error), "%s", error.message);
}
END_TEST

static const struct {
    const char *key, *schedule;
    int64_t max_scratch;
} corners[] = {
    /* The forward stage is too much code when unrolled. */
    {"lp backward f64 ncdhw channels=2 size=6,6,6 kernel=4 stride=2 p=2.5", "channels=1", 0},
    /* A window ends in 100 single taps, after a block of a prime stride. */
    {"avg f32 ncw channels=2 size=190 kernel=191 stride=101 pad=50:60", "row=4 strip=2", 0},
    /* Positions that 32 bits do not hold, in small tensors. */
    {"avg f32 nwc channels=4 size=9 kernel=3 stride=1 dilation=2147483647 pad=2147483647", "", 0},
    {"avg f32 nwc channels=4 size=9 kernel=2147483647 stride=1 dilation=2147483647 pad=same_upper", NULL, 0},
    {"max backward f32 ncw channels=1 size=9 kernel=2147483647 stride=2 pad=same_lower", NULL, 0},
    {"max u8 ncw channels=1 size=50021 adaptive=49999 nan=unspecified", NULL, 0},
    /* Tap numbers that need 64-bit lanes beside 16-bit values. */
    {"max bf16 nhwc channels=9 size=5,6 kernel=3 stride=1 dilation=1073741824,1 pad=1073741824,1 indices=tap",
     NULL, 0},
    /* A split copies the last channel to scratch as a scalar, which the probe for NaN must still see. */
    {"max f32 nwc channels=1 size=12 kernel=2", "channels=4 strip=4 split=1", 0},
    /* No room for scratch, or for one vector alone. */
    {"max backward f32 nhwc channels=20 size=9,9 kernel=3 stride=2 pad=1", NULL, 1},
    {"lp backward f32 nhwc channels=20 size=9,9 kernel=global", NULL, 1},
    /* Long sums of a scatter, in bands that end within a row; and with a forward pass before them. */
    {"max backward f32 nhwc channels=3 size=30,31 kernel=17 stride=1 pad=8 indices=i32", "scatter=1", 400},
    {"max backward f64 nchw channels=2 size=20,21 kernel=19 stride=1 pad=9", "scatter=1", 4000},
    /* A norm that leaves the range in a split. */
    {"lp f32 nhwc channels=8 size=9,9 kernel=5 stride=1 p=16", "channels=4 strip=4 split=1", 0},
    /* The same where a second split would be too much code. */
    {"lp f64 ncdhw channels=1 size=9,9,40 kernel=9,9,13 stride=1 pad=4,4,6 p=50", "row=2 strip=16 split=1",
     0},
    /* Windows longer than scratch, whose common taps are wrapped: with borders, strides and other axes. */
    {"avg f32 ncw channels=1 size=3000 kernel=2001 stride=1 pad=1000", "row=4 strip=8 split=1", 1024},
    {"max f32 nhwc channels=3 size=5,700 kernel=3,600 stride=1,3 pad=1,500 indices=i32",
     "row=4 strip=4 split=1", 8192},
    {"lp backward f32 ncw channels=1 size=900 kernel=700 stride=1 pad=300 p=3",
     "row=4 strip=4 split=1 scatter=1", 1024},
    /* Pairs of bf16 in flat planes: an odd run whose last pair of vectors overlaps, and one shorter than a
       pair. */
    {"avg bf16 nchw channels=6 size=5,7 kernel=3 stride=1 pad=1 include_pad=false", "row=4 flat=3", 0},
    {"avg backward bf16 nhwc channels=1 size=2,3 kernel=2,3 stride=1 pad=1:0,1:1 include_pad=false",
     "row=4 flat=1 lanes_first=1", 0},
    /* Scratch has room for one column of a sweep, and not for several side by side. */
    {"avg f32 ndhwc channels=4 size=4,60,12 kernel=3,50,9 stride=1", "channels=4 strip=4 split=1", 2048},
    /* Groups of more sums than one run holds. */
    {"avg f32 nwc channels=4 size=2000 kernel=700 stride=1 pad=350", "channels=4 strip=4 split=1", 0},
    /* One winner for thousands of windows, over many tiles; and the same in bands of wider sums. */
    {"max backward f32 nchw channels=1 size=70,70 kernel=61 stride=1 pad=30",
     "row=4 strip=8 split=1 scatter=1", 16384},
    {"max backward bf16 nhwc channels=5 size=30,30 kernel=21 stride=1 pad=10",
     "channels=4 strip=4 split=1 scatter=1", 16384},
    /* Enough bytes to be stored past the caches, in vectors of which only some begin a cache line. */
    {"avg f64 nwc channels=20 size=110000 kernel=2 stride=1", NULL, 0},
};

START_TEST(corners_are_right_with_either_index_width)
{
    struct problem problem = problem_of(corners[_i].key);
    struct target target = native_target();
    struct kernel_request request = {&problem, &target, corners[_i].schedule, corners[_i].max_scratch};
    struct poolc_error error;
    for (target.index_bits = 32; target.index_bits <= 64; target.index_bits *= 2)
        ck_assert_msg(try_kernel(&request, &problem, &error), "%s", error.message);
}
END_TEST

static const struct {
    const char *key, *usual, *schedule;
} open_corners[] = {
    /* An edge strip of two vectors runs on into the next row of its tile. */
    {"avg backward f64 nchw channels=3 size=28,? kernel=3 pad=1",
     "avg backward f64 nchw channels=3 size=28,1 kernel=3 pad=1", "row=2 strip=3 tile=1,3,0"},
    /* Every size has one window, but which of its taps are padding depends on the size. */
    {"min u8 nwc channels=5 size=? kernel=3 stride=2147483647 dilation=2 pad=same_upper",
     "min u8 nwc channels=5 size=10 kernel=3 stride=2147483647 dilation=2 pad=same_upper",
     "channels=4 strip=4 tile=1,1,1"},
    /* The taps that a split wraps onto one chunk include windows that padding cuts short. */
    {"avg backward f32 ncw channels=2 size=? kernel=13 stride=1 pad=1:5 include_pad=false",
     "avg backward f32 ncw channels=2 size=931 kernel=13 stride=1 pad=1:5 include_pad=false",
     "row=2 strip=1 split=1 unit_kib=3"},
    /* A window is too long for the narrow sum that usual ones get. */
    {"avg i8 nwc channels=3 size=? kernel=global include_pad=false rounding=tflite",
     "avg i8 nwc channels=3 size=5000 kernel=global include_pad=false rounding=tflite", NULL},
};

START_TEST(open_corners_are_right_without_masks)
{
    struct problem problem = problem_of(open_corners[_i].key), usual = problem_of(open_corners[_i].usual);
    struct target target = native_target();
    if (target.architecture == ARCH_X86_64)
        target = *target_find("x86-64");
    struct kernel_request request = {&problem, &target, open_corners[_i].schedule, 0};
    struct poolc_error error;
    ck_assert_msg(try_kernel(&request, &usual, &error), "%s", error.message);
}
END_TEST

static int small_number(struct random *random, int most)
{
    return (int)random_between(random, 0, random_between(random, 0, most));
}

static bool one_in(struct random *random, int chances)
{
    return random_between(random, 1, chances) == 1;
}

enum family { TILED, TAPS, SPLIT_CHANNELS, SPLIT_ROWS, SCATTER, SPLIT_SCATTER, FLAT, PLANNED, FAMILY_COUNT };

/* Any words at all within a family, with a leaning towards those that can be followed. */
static struct schedule random_schedule(struct random *random, const struct nest *nest, enum family family)
{
    struct schedule schedule = general_schedule(1 << random_between(random, 0, 6));
    bool along_row =
        family == SPLIT_ROWS || family == FLAT || (family != SPLIT_CHANNELS && one_in(random, 2));
    schedule.mode = along_row ? LANES_ROW : LANES_CHANNELS;
    if (family == TAPS || (family == SCATTER && one_in(random, 4)))
        schedule.mode = LANES_TAPS;
    schedule.strip = (1 + small_number(random, 20)) * (one_in(random, 2) ? schedule.lanes : 1);
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        schedule.tile[axis] =
            small_number(random, 5) * (one_in(random, 2) ? (int)(nest->maps[axis].period % 1000) : 1);
    schedule.carry = one_in(random, 2);
    schedule.lanes_first = one_in(random, 2);
    schedule.split = family == SPLIT_CHANNELS || family == SPLIT_ROWS || family == SPLIT_SCATTER;
    schedule.scatter = family == SCATTER || family == SPLIT_SCATTER;
    schedule.flat = family == FLAT ? 1 + small_number(random, 3) : 0;
    schedule.stream = one_in(random, 4);
    schedule.prefetch = small_number(random, 5000);
    schedule.unit_kib = small_number(random, one_in(random, 2) ? 8 : 48);
    return schedule;
}

/* Gives the spec windows as long as its axes, or longer, unless the reference would be slow with them. */
static void lengthen_windows(struct random *random, struct poolc_spec *spec)
{
    enum { MOST_TAP_VISITS = 3000000 };
    struct poolc_spec longer = *spec;
    longer.channels = one_in(random, 2) ? 1 + small_number(random, 4) : spec->channels;
    longer.x_channels = longer.y_channels = 0;
    longer.global = false;
    longer.pad_mode = POOLC_PAD_EXPLICIT;
    for (int i = 0; i < spec->rank; i++) {
        longer.adaptive[i] = 0;
        longer.size[i] += small_number(random, spec->rank == 1 ? 2000 : 120 / spec->rank);
        longer.dilation[i] = one_in(random, 4) ? 1 + small_number(random, 6) : 1;
        longer.kernel[i] = 1 + small_number(random, 3 * longer.size[i] / 2) / longer.dilation[i];
        longer.stride[i] = one_in(random, 2) ? 1 : 1 + small_number(random, one_in(random, 2) ? 4 : 90);
        longer.pad_before[i] = small_number(random, (longer.kernel[i] - 1) * longer.dilation[i]);
        longer.pad_after[i] = small_number(random, (longer.kernel[i] - 1) * longer.dilation[i]);
    }
    struct problem problem;
    if (problem_from_spec(&longer, &problem, NULL) == POOLC_OK &&
        problem.channels * problem_plane(&problem, true) * problem_taps(&problem) <= MOST_TAP_VISITS)
        *spec = longer;
}

/* Makes the planes small, and the output of their shape. */
static void keep_shape(struct random *random, struct poolc_spec *spec)
{
    struct poolc_spec same = *spec;
    same.channels = 1 + small_number(random, 11);
    same.x_channels = same.y_channels = 0;
    same.global = false;
    same.pad_mode = POOLC_PAD_EXPLICIT;
    for (int i = 0; i < spec->rank; i++) {
        same.adaptive[i] = 0;
        same.size[i] = 1 + small_number(random, 30 / spec->rank);
        same.stride[i] = 1;
        same.dilation[i] = one_in(random, 4) ? 2 : 1;
        same.kernel[i] = 1 + small_number(random, 6);
        int reach = (int)((same.kernel[i] - 1) * same.dilation[i]);
        same.pad_before[i] = random_between(random, 0, reach);
        same.pad_after[i] = reach - same.pad_before[i];
    }
    struct problem problem;
    if (problem_from_spec(&same, &problem, NULL) == POOLC_OK)
        *spec = same;
}

/* Leaves most sizes open, and sometimes the channels. */
static struct problem with_open_sizes(struct random *random, struct poolc_spec spec)
{
    struct problem problem;
    ck_assert_int_eq(problem_from_spec(&spec, &problem, NULL), POOLC_OK);
    if (spec.x_channels || spec.y_channels)
        return problem;
    spec.channels = one_in(random, 4) ? POOLC_OPEN : spec.channels;
    for (int i = 0; i < spec.rank; i++)
        spec.size[i] = one_in(random, 4) ? spec.size[i] : POOLC_OPEN;
    ck_assert_int_eq(problem_from_spec(&spec, &problem, NULL), POOLC_OK);
    return problem;
}

/* Returns false if no schedule of the family that was drawn fits the spec. */
static bool try_family(struct random *random, const struct poolc_spec *spec, enum family family, bool open)
{
    enum { TRIES = 300 };
    struct problem usual;
    ck_assert_int_eq(problem_from_spec(spec, &usual, NULL), POOLC_OK);
    struct problem problem = open ? with_open_sizes(random, *spec) : usual;
    struct nest nest = nest_of(&problem);
    struct target target = native_target();
    if (target.architecture == ARCH_X86_64 && one_in(random, 2))
        target = *target_find(target.vector_bytes > 16 && one_in(random, 2) ? "x86-64-v3" : "x86-64");
    target.index_bits = one_in(random, 3) ? 32 : 64;

    char text[SCHEDULE_TEXT_SIZE];
    struct kernel_request request = {&problem, &target, text, 1 << random_between(random, 8, 15)};
    struct poolc_error error;
    for (int tries = 0; tries < TRIES; tries++) {
        struct schedule schedule = random_schedule(random, &nest, family);
        schedule_format(&schedule, text);
        request.schedule = family == PLANNED ? NULL : text;
        if (try_kernel(&request, &usual, &error))
            return true;
    }
    return false;
}

/* Each family with fixed sizes, and then with open ones if it takes them. */
START_TEST(any_schedule_is_refused_or_right)
{
    enum { MOST_SPECS_FOR_EACH = 200 };
    int64_t count = divide_up(setting("POOLC_RANDOM_SPECS", 64), FAMILY_COUNT);
    uint64_t seed = (uint64_t)setting("POOLC_RANDOM_SEED", 0);
    struct random random = random_stream(seed, _i);
    int64_t tested = 0;
    for (int64_t number = 0; tested < count; number++) {
        ck_assert_int_lt(number, MOST_SPECS_FOR_EACH * count);
        int64_t batch = 0;
        struct poolc_spec spec = random_spec(seed, number * 2 * FAMILY_COUNT + _i, &batch);
        enum family family = _i % FAMILY_COUNT;
        if (family == FLAT)
            keep_shape(&random, &spec);
        else if (one_in(&random, 2))
            lengthen_windows(&random, &spec);
        tested += try_family(&random, &spec, family, _i >= FAMILY_COUNT && family != FLAT);
    }
}
END_TEST

/* This machine, with the facts of a microcontroller. */
static struct target without_floats(void)
{
    struct target target = native_target();
    target.vector_bytes = 0;
    target.index_bits = 32;
    target.avoids_floats = true;
    target.streaming_stores = false;
    return target;
}

static bool has_floats(const struct ir_block *block)
{
    for (const struct ir_node *node = block->first; node; node = node->next)
        if (ir_is_float(node->type.scalar) || (node->body && has_floats(node->body)))
            return true;
    return false;
}

static void try_without_floats(const struct problem *problem, const struct problem *usual)
{
    struct target target = without_floats();
    struct kernel_request request = {.problem = problem, .target = &target};
    struct poolc_error error;
    ck_assert_msg(try_kernel(&request, usual, &error), "%s", error.message);
    struct ir_kernel *ir = kernel_build(&request, NULL, &error);
    char key[POOLC_KEY_SIZE];
    problem_key(problem, key);
    ck_assert_msg(!has_floats(&ir->body), "%s has floats", key);
    ir_kernel_free(ir);
}

START_TEST(integer_kernels_need_no_floats)
{
    static const char *const keys[] = {
        "avg i8 ncw channels=2 size=40 kernel=7 stride=1 pad=3 include_pad=false x_scale=1e12 y_scale=1e-12",
        "avg u8 ncw channels=2 size=40 kernel=7 stride=1 x_scale=1e-12 y_scale=1e12 y_zero=7",
        "avg u8 nwc channels=2 size=40 kernel=3 divisor=-5 x_zero=200 y_zero=9",
        "avg i8 ncw channels=1 size=70000 kernel=70000 x_scale=0.3 y_scale=0.1",
        "avg i8 nwc channels=2 size=9 kernel=2147483647 stride=2 pad=same_upper x_scale=1e8",
        "avg i8 nwc channels=2 size=9 kernel=2147483647 stride=2 pad=same_upper include_pad=false",
        "max u8 nhwc channels=3 size=5,6 kernel=3 stride=1 dilation=999999999,1 pad=999999999,1 indices=tap",
    };
    for (int i = 0; i < COUNT_OF(keys); i++) {
        struct problem problem = problem_of(keys[i]);
        try_without_floats(&problem, &problem);
    }
    uint64_t seed = (uint64_t)setting("POOLC_RANDOM_SEED", 0);
    struct random random = random_stream(seed, 0);
    for (int64_t number = 0, left = setting("POOLC_RANDOM_SPECS", 40); left > 0; number++) {
        int64_t batch = 0;
        struct poolc_spec spec = random_spec(seed, number, &batch);
        struct problem problem;
        ck_assert_int_eq(problem_from_spec(&spec, &problem, NULL), POOLC_OK);
        if (dtype_is_float(problem.dtype))
            continue;
        struct problem open = with_open_sizes(&random, spec);
        /* An open window may be so long that a 16-bit sum is rescaled in floats. */
        bool rescales = problem.op == POOLC_AVG && (problem.divisor || problem.x_scale != problem.y_scale);
        bool stays_fixed =
            left % 2 || (rescales && dtype_size(problem.dtype) == 2 && (spec.global || spec.adaptive[0]));
        try_without_floats(stays_fixed ? &problem : &open, &problem);
        left--;
    }
}
END_TEST

/* 90 is the last that is divided by a multiplication. */
static const int window_lengths[] = {2, 6, 49, 89, 90, 92};

/* Each window's sum is one more than that of the last, so the outputs meet every sum, ties included. */
static void try_every_sum(int taps, bool ties_away)
{
    int sums = UINT8_MAX * taps + 1;
    char key[POOLC_KEY_SIZE];
    snprintf(key, sizeof key, "avg i8 ncw channels=1 size=%d kernel=%d%s", sums * taps, taps,
             ties_away ? " include_pad=false rounding=tflite" : "");
    int8_t *x = malloc((size_t)sums * taps), *y = malloc(sums);
    for (int i = 0; i < sums * taps; i++)
        x[i] = (int8_t)(INT8_MIN + (i / taps + i % taps) / taps);

    struct problem problem = problem_of(key);
    struct target target = without_floats();
    struct ir_kernel *ir =
        kernel_build(&(struct kernel_request){.problem = &problem, .target = &target}, NULL, NULL);
    struct kernel_image image = {0};
    ck_assert_int_eq(llvm_compile_image(ir, &target, &image, NULL), POOLC_OK);
    struct poolc_kernel *kernel = kernel_from_image(&problem, &image, NULL);
    run_call(&(struct call){(struct cpu_kernel *)kernel, {1}}, (void *[]){x, y}, 0, NULL);
    for (int i = 0; i < sums; i++) {
        double mean = (double)(INT8_MIN * taps + i) / taps;
        if (y[i] != (ties_away ? round(mean) : nearbyint(mean)))
            ck_abort_msg("%s: %d for a mean of %g", key, y[i], mean);
    }
    kernel_free(kernel);
    ir_kernel_free(ir);
    free(image.bytes);
    free(x);
    free(y);
}

START_TEST(every_sum_is_divided_exactly)
{
    try_every_sum(window_lengths[_i], false);
    try_every_sum(window_lengths[_i], true);
}
END_TEST

START_TEST(extreme_specs_stay_within_the_stack)
{
    struct problem problem = problem_of(extreme_keys[_i]);
    char json[SPEC_JSON_SIZE];
    problem_json(&problem, 1, json);
    write_text("a.json", json);
    const char *stated = shell("poolc compile a.json --emit obj --cpu x86-64-v4 -o k && "
                               "sed -n 's/.*Stack: at most //p' k.h");
    ck_assert_int_gt(strtol(stated, NULL, 10), 0);
    ck_assert_int_le(strtol(stated, NULL, 10), MAX_KERNEL_STACK);
}
END_TEST

static void with_scratch(struct ir *ir, const void *bytes)
{
    const struct ir_buffer *y =
        ir_add_buffer(ir, (struct ir_buffer){.name = "y", .kind = IR_OUTPUT, .scalar = IR_U8});
    const struct ir_buffer *scratch = ir_add_buffer(
        ir, (struct ir_buffer){
                .name = "s", .kind = IR_SCRATCH, .scalar = IR_U8, .elements = *(const int *)bytes});
    struct ir_node *first = ir_unit_bound(ir, IR_FIRST);
    ir_store(ir, scratch, first, ir_load(ir, y, first, 1, 1), 1);
    ir_store(ir, y, first, ir_load(ir, scratch, ir_unit_bound(ir, IR_LAST), 1, 1), 1);
}

START_TEST(a_frame_over_the_bound_is_refused)
{
    struct target target = native_target();
    int bytes = MAX_KERNEL_STACK + (_i ? 1024 : -1024);
    enum ir_outcome outcome = IR_BUILT;
    struct ir_kernel *ir = ir_build(&target, 100, with_scratch, &bytes, &outcome);
    struct kernel_image image = {0};
    ck_assert_int_eq(llvm_compile_image(ir, &target, &image, NULL), _i ? POOLC_BAD_ARGUMENT : POOLC_OK);
    free(image.bytes);
    ir_kernel_free(ir);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, integer_kernels_need_no_floats);
    add_table_test(tests, every_sum_is_divided_exactly, window_lengths);
    tcase_add_loop_test(tests, nan_is_kept_where_no_flag_is_raised, 0, 2);
    add_table_test(tests, corners_are_right_with_either_index_width, corners);
    add_table_test(tests, open_corners_are_right_without_masks, open_corners);
    tcase_add_loop_test(tests, any_schedule_is_refused_or_right, 0, 2 * FAMILY_COUNT);
    add_table_test(tests, extreme_specs_stay_within_the_stack, extreme_keys);
    tcase_add_loop_test(tests, a_frame_over_the_bound_is_refused, 0, 2);
}
