/* What the IR builder shares, folds, decides, hoists and drops. */
#include "gen/ir/build.h"
#include "tests/gen/support.h"

#include <math.h>

enum { BUDGET = 100, LANES = 4 };

/* A kernel under way, inside a loop whose counter runs from 0 to 9. */
struct sketch {
    struct ir *ir;
    const struct ir_buffer *x, *y;
    struct ir_node *i;
};

struct drawing {
    void (*draw)(const struct sketch *);
};

static void frame(struct ir *ir, const void *context)
{
    struct sketch sketch = {.ir = ir};
    sketch.x = ir_add_buffer(ir, (struct ir_buffer){.name = "x", .kind = IR_INPUT, .scalar = IR_F32});
    sketch.y = ir_add_buffer(ir, (struct ir_buffer){.name = "y", .kind = IR_OUTPUT, .scalar = IR_F32});
    sketch.i = ir_begin_loop(ir, "i", ir_index(ir, 0), ir_index(ir, 10));
    ((const struct drawing *)context)->draw(&sketch);
    ir_end(ir);
}

static struct ir_kernel *built(const char *cpu, void (*draw)(const struct sketch *))
{
    enum ir_outcome outcome = IR_BUILT;
    struct ir_kernel *kernel = ir_build(target_find(cpu), BUDGET, frame, &(struct drawing){draw}, &outcome);
    ck_assert_int_eq(outcome, kernel ? IR_BUILT : IR_OVER_BUDGET);
    return kernel;
}

static struct ir_node *read_at(const struct sketch *s, struct ir_node *offset)
{
    return ir_load(s->ir, s->x, offset, LANES, LANES);
}

static void write_out(const struct sketch *s, struct ir_node *value)
{
    ir_store(s->ir, s->y, s->i, value, LANES);
}

static void sharing(const struct sketch *s)
{
    struct ir *ir = s->ir;
    ck_assert_ptr_eq(read_at(s, ir_plus(ir, s->i, 3)), read_at(s, ir_plus(ir, ir_plus(ir, s->i, 1), 2)));
    ck_assert_ptr_eq(ir_times(ir, ir_plus(ir, s->i, 2), 3), ir_plus(ir, ir_times(ir, s->i, 3), 6));

    struct ir_node *before = ir_load(ir, s->y, s->i, LANES, LANES);
    write_out(s, before);
    ck_assert_ptr_ne(ir_load(ir, s->y, s->i, LANES, LANES), before);

    ir_begin_if(ir, ir_binary_int(ir, IR_LT, s->i, 5));
    struct ir_node *guarded = read_at(s, s->i);
    ir_end(ir);
    ck_assert_ptr_ne(read_at(s, s->i), guarded);
}

static void folding(const struct sketch *s)
{
    struct ir *ir = s->ir;
    struct ir_type floats = ir_vector(IR_F32, LANES);
    struct ir_node *one = ir_float(ir, floats, 1);
    struct ir_node *nan = ir_float(ir, floats, NAN);
    ck_assert_ptr_eq(ir_binary_float(ir, IR_ADD, one, 0x1p-30), one);
    ck_assert_ptr_eq(ir_binary(ir, IR_MAX, nan, one), one);
    ck_assert_ptr_eq(ir_binary(ir, IR_MAX, one, nan), nan);
    ck_assert(isnan(ir_lane_float(ir_binary(ir, IR_MAXIMUM, nan, one), 0)));
    ck_assert(ir_is_true(ir_binary(ir, IR_NE, nan, nan)));
    ck_assert_int_eq(ir_lane_int(ir_plus(ir, ir_int(ir, ir_vector(IR_I8, 1), 127), 1), 0), -128);
    ck_assert(ir_is_false(ir_binary_int(ir, IR_LT, ir_int(ir, ir_vector(IR_U8, 1), 200), 100)));

    struct ir_node *x = read_at(s, s->i);
    ck_assert_ptr_eq(ir_mul(ir, one, x), x);
    ck_assert_ptr_ne(ir_times(ir, x, 0), ir_float(ir, floats, 0));
    ck_assert_ptr_eq(ir_slice(ir, one, x, LANES, 1, LANES), x);
    ck_assert_ptr_eq(ir_bitcast(ir, IR_F32, ir_bitcast(ir, IR_U8, x)), x);
}

static void deciding(const struct sketch *s)
{
    struct ir *ir = s->ir;
    struct ir_node *position = ir_plus(ir, ir_times(ir, s->i, 2), -1); /* -1 to 17 */
    ck_assert(ir_is_true(ir_binary_int(ir, IR_LT, position, 18)));
    ck_assert(ir_is_false(ir_binary_int(ir, IR_LT, position, -1)));
    ck_assert_int_eq(ir_binary_int(ir, IR_LT, position, 17)->op, IR_LT);
    ck_assert_int_eq(ir_binary_int(ir, IR_LE, position, -1)->op, IR_LE);
    ck_assert_ptr_eq(ir_clamp(ir, position, -1, 17), position);
    ck_assert_ptr_eq(ir_clamp(ir, position, 0, 17), ir_binary_int(ir, IR_MAX, position, 0));

    struct ir_node *tile = ir_plus(ir, ir_times(ir, s->i, 8), 5);
    ck_assert_ptr_eq(ir_binary_int(ir, IR_REM, tile, 4), ir_index(ir, 1));
    ck_assert_ptr_eq(ir_binary_int(ir, IR_DIV, tile, 4), ir_plus(ir, ir_times(ir, s->i, 2), 1));

    struct ir_node *unit = ir_unit_bound(ir, IR_FIRST);
    ck_assert(ir_is_true(ir_binary(ir, IR_LT, unit, ir_plus(ir, unit, 1))));
    ck_assert_int_eq(ir_binary_int(ir, IR_LT, ir_times(ir, unit, 4), 100)->op, IR_LT);
}

/* (i * huge - huge) * 64 is small where it is used, and i * (64 * huge) would overflow. */
static void keeping_products_small(const struct sketch *s)
{
    int64_t huge = INT64_C(1) << (ir_target(s->ir)->index_bits - 6);
    struct ir_node *position = ir_plus(s->ir, ir_times(s->ir, s->i, huge), -huge);
    ck_assert_ptr_eq(ir_times(s->ir, position, 64)->a, position);
}

static void (*const identities[])(const struct sketch *) = {sharing, folding, deciding,
                                                            keeping_products_small};

START_TEST(values_are_simplified_as_they_are_built)
{
    ir_kernel_free(built("x86-64", identities[_i]));
    ir_kernel_free(built("wasm-simd128", identities[_i]));
}
END_TEST

static void with_invariants(const struct sketch *s)
{
    struct ir *ir = s->ir;
    struct ir_node *first = ir_unit_bound(ir, IR_FIRST);
    write_out(s, read_at(s, ir_times(ir, first, 7)));
    write_out(s, read_at(s, ir_binary(ir, IR_DIV, ir_unit_bound(ir, IR_LAST), first)));
}

START_TEST(only_what_cannot_fault_is_hoisted)
{
    struct ir_kernel *kernel = built("x86-64", with_invariants);
    const struct ir_block *loop = kernel->body.last->body;
    ck_assert_int_eq(kernel->body.first->op, IR_MUL);
    ck_assert_int_eq(count_ops(loop, IR_MUL), 0);
    ck_assert_int_eq(count_ops(loop, IR_DIV), 1);
    ck_assert_int_eq(count_ops(loop, IR_LOAD), 2);
    ir_kernel_free(kernel);
}
END_TEST

static void with_waste(const struct sketch *s)
{
    struct ir *ir = s->ir;
    struct ir_node *x = read_at(s, s->i);
    struct ir_variable *unread = ir_declare(ir, "unread", x);
    struct ir_node *tap = ir_begin_loop(ir, "tap", ir_index(ir, 0), ir_index(ir, 5));
    ir_set(ir, unread, ir_add(ir, ir_get(ir, unread), read_at(s, tap)));
    ir_end(ir);

    ir_begin_if(ir, ir_binary_int(ir, IR_LT, s->i, 0));
    write_out(s, ir_sqrt(ir, x));
    ir_end(ir);

    ir_begin_loop(ir, "once", s->i, ir_plus(ir, s->i, 1));
    write_out(s, x);
    ir_end(ir);
}

START_TEST(what_no_store_needs_is_dropped)
{
    struct ir_kernel *kernel = built("x86-64", with_waste);
    const struct ir_node *first = kernel->body.first->body->first;
    ck_assert_int_eq(first->op, IR_LOAD);
    ck_assert_int_eq(first->next->op, IR_STORE);
    ck_assert_ptr_null(first->next->next);
    ck_assert(!kernel->variables->live);
    ir_kernel_free(kernel);
}
END_TEST

static void copying_three(const struct sketch *s)
{
    ir_store(s->ir, s->y, s->i, ir_load(s->ir, s->x, s->i, LANES, 3), 3);
}

START_TEST(part_of_a_vector_is_masked_or_in_two_pieces)
{
    struct ir_kernel *kernel = built(_i ? "x86-64" : "x86-64-v4", copying_three);
    ck_assert_int_eq(count_ops(&kernel->body, IR_LOAD), 1 + _i);
    ck_assert_int_eq(count_ops(&kernel->body, IR_STORE), 1 + _i);
    ir_kernel_free(kernel);
}
END_TEST

static void endless_nodes(const struct sketch *s)
{
    for (int64_t offset = 0;; offset++)
        write_out(s, read_at(s, ir_plus(s->ir, s->i, offset)));
}

static void endless_requests(const struct sketch *s)
{
    for (;;)
        read_at(s, s->i);
}

START_TEST(the_budget_ends_any_build)
{
    ck_assert_ptr_null(built("x86-64", endless_nodes));
    ck_assert_ptr_null(built("x86-64", endless_requests));
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, values_are_simplified_as_they_are_built, identities);
    tcase_add_test(tests, only_what_cannot_fault_is_hoisted);
    tcase_add_test(tests, what_no_store_needs_is_dropped);
    tcase_add_loop_test(tests, part_of_a_vector_is_masked_or_in_two_pieces, 0, 2);
    tcase_add_test(tests, the_budget_ends_any_build);
}
