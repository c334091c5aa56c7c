/* What the parts of the lowering share: one pass over a nest, its tensors, and places in them. */
#ifndef POOLC_LOWER_PASS_H
#define POOLC_LOWER_PASS_H

#include "gen/ir/build.h"
#include "gen/plan/integer.h"
#include "gen/plan/units.h"

/* A tensor, or part of one in scratch, as the nest sees it. */
struct view {
    const struct ir_buffer *buffer; /* NULL: the pass has no such tensor */
    enum poolc_dtype dtype;
    struct ir_node *origin;
    int64_t pitch[SIDE_COUNT];
};

/* The elements of one vector. Along a row, `at[SIDE_INNER]` is a constant and runs on into later positions of
 * W. */
struct place {
    struct ir_node *at[SIDE_COUNT];
    int count;
    bool along_row;
};

struct range {
    struct ir_node *first, *end;
};

/* Targets. Each side begins where a tile or a strip does. */
struct box {
    struct range sides[SIDE_COUNT];
};

struct pass {
    struct ir *ir;
    const struct nest *nest;
    const struct reduction *reduction;
    struct schedule schedule;

    struct view source, target;
    struct view aside; /* shaped as y: indices, or the root of each window's norm; or a split's scratch */
    struct view x;     /* of a backward pass that reads it */

    struct ir_variable *probe;  /* turns NaN if the box must be done again; NULL: there is no second try */
    const struct pass *forward; /* if not NULL, computes what `aside` would hold */
    const struct pass *whole;   /* that this is half of */
    struct box staged;          /* what `aside` holds, if it is scratch */
};

static inline struct ir_type value_type(const struct pass *pass)
{
    return ir_vector(pass->nest->scalar, pass->schedule.lanes);
}

static inline struct ir_type code_type(const struct pass *pass)
{
    return ir_vector(ir_signed_like(pass->nest->scalar), pass->schedule.lanes);
}

#endif
