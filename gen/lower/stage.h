/* What the parts of the lowering share: a stage, its tensors, and places in them. */
#ifndef POOLC_LOWER_STAGE_H
#define POOLC_LOWER_STAGE_H

#include "gen/lower/sizes.h"
#include "gen/plan/integer.h"

/* A tensor, or part of one in scratch, as the nest sees it. */
struct view {
    const struct ir_buffer *buffer; /* NULL: the stage has no such tensor */
    enum poolc_dtype dtype;
    struct ir_node *origin;
    struct ir_node *pitch[SIDE_COUNT];
    bool has_border; /* places count the positions of the nest's borders, which it does not hold */
    int64_t spare;   /* elements at each end of scratch, into which the vectors of edge strips may reach */
};

/* Along a row, a pair of vectors may share out their elements: one has the even ones, and the other the odd.
 */
enum parity { ALL_ELEMENTS, EVEN_ELEMENTS, ODD_ELEMENTS };

/* The elements of one vector. Along a row, `at[SIDE_INNER]` is a constant and runs on into later positions of
 * W. */
struct place {
    struct ir_node *at[SIDE_COUNT];
    int count;
    bool along_row;
    bool clear_of_border;     /* along a row: no element lies in a border */
    struct ir_node *repeated; /* how many of the first elements were stored before; NULL: unknown */
    struct ir_range present;  /* at an edge of an open size, the elements that are there; else NULLs */
    bool unguarded;           /* the others may be read and written too */
    enum parity parity;     /* unless that is all, `count` is the pair's, and only bf16 is loaded or stored */
    struct ir_node **evens; /* where the numbers that the even vector stores wait for the odd one's */
};

/* Outputs. Each side begins where a tile or a strip does. */
struct box {
    struct ir_range sides[SIDE_COUNT];
    int64_t most[AXIS_COUNT]; /* no side is longer; only a split needs this */
};

/* Float status words, or NULLs where the stage does not use the flag. See nan_flag.h. */
struct nan_flag {
    struct ir_node *callers, *lowered;
    struct ir_node *lacking; /* has the flag up if the processor never raises it */
};

/* One walk over a nest with one reduction. A kernel is one stage, or a few with scratch between them. */
struct stage {
    struct ir *ir;
    const struct nest *nest;
    const struct reduction *reduction;
    struct schedule schedule;

    struct view source, output;
    struct view per_window; /* shaped as y: each window's index, or a factor from its norm */
    struct view x;          /* of a backward pass that reads it */
    struct view dy;         /* of the forward pass within that */
    struct view partials;   /* the scratch between the axes of a split */
    const struct staging *staging;

    /* A stage may take only some of the sources, and then adds to what the output holds. NULL: all. */
    const struct box *sources;

    bool has_second_try; /* so fast code may be wrong, if the flag or the probe tells of that */
    struct nan_flag nan_flag;
    struct ir_variable *probe; /* turns NaN if the box must be done again; or NULL */
    struct ir_variable *wary;  /* the boxes to come that go straight to a max that keeps NaN; or NULL */
    struct ir_node
        *large_call;   /* whether the run is worth the schedule's prefetches and streaming; NULL: always */
    bool only_counted; /* the kernel will not run, so its second tries need not be built */
    bool seldom_run;   /* so edge strips do the work of interior ones too, which saves code */
    const struct stage *forward; /* if not NULL, computes on demand what `per_window` would hold */
    const struct stage *whole;   /* on a GPU, the stage of which this one takes some axes */
};

extern const char *const axis_names[AXIS_COUNT];

static inline struct ir_type value_type(const struct stage *stage)
{
    return ir_vector(stage->nest->scalar, stage->schedule.lanes);
}

static inline struct ir_type id_type(const struct stage *stage)
{
    return ir_vector(ir_signed_like(stage->nest->scalar), stage->schedule.lanes);
}

#endif
