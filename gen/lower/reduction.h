/* The arithmetic of a stage, apart from the order in which taps are visited. */
#ifndef POOLC_LOWER_REDUCTION_H
#define POOLC_LOWER_REDUCTION_H

#include "gen/lower/stage.h"

/* One tap or the reduction of several, in each lane. */
struct partial {
    struct ir_node *value;
    struct ir_node *companion; /* what travels with it, such as the winner's id; often NULL */
};

struct reduction {
    bool idempotent; /* a tap may be counted twice */

    struct partial (*load)(const struct stage *stage, const struct place *source);

    /* What a loaded tap gives to `output`. NULL where it gives the same to all. */
    struct partial (*term)(const struct stage *stage, struct partial tap, const struct place *output);

    struct partial (*identity)(const struct stage *stage);

    /* With `in_order`, a tie may simply go to a: it holds real taps, and any tap that b has besides comes
     * later in scan order. Reductions with terms are always combined in scan order. */
    struct partial (*combine)(const struct stage *stage, struct partial a, struct partial b, bool in_order);

    void (*store)(const struct stage *stage, const struct place *output, struct partial result);

    /* A slower form that no finite tap takes out of range, for where nest_may_leave_range; or NULL. */
    const struct reduction *rescaled;
};

extern const struct reduction max_reduction, argmax_reduction;
extern const struct reduction average_reduction, counted_average_reduction, quantised_average_reduction,
    norm_reduction, average_gradient_reduction;
extern const struct reduction max_gradient_reduction, norm_gradient_reduction, unpool_reduction;
extern const struct reduction weight_reduction, slope_reduction;

/* The largest tap and its id, from the reduction of a whole window. */
struct partial argmax_result(const struct stage *stage, struct partial winner);

/* What a window's `gradient` gives to its winner, which lies at `element` of x. */
struct ir_node *winners_share(const struct stage *stage, struct ir_node *gradient, struct ir_node *element);

/* `value` times the sign of x, and 0 where x is 0 whatever the value. */
struct ir_node *times_sign(struct ir *ir, struct ir_node *value, struct ir_node *x);

const struct reduction *reduction_of(const struct nest *nest);

/* The same for code that has no second try: rescaled if the nest may need that. */
const struct reduction *safe_reduction_of(const struct nest *nest);

/* Has the box done again if `wrong` holds in any lane of `output`. */
void raise_probe(const struct stage *stage, const struct place *output, struct ir_node *wrong);
struct ir_node *probe_is_raised(const struct stage *stage);

/* The most floats that are added one after another. On flat data each costs up to 1.5e-8 of an f32 sum. */
enum { LONGEST_CHAIN = 32 };

/* Parts that the reductions which add have in common. */
struct partial zero_sum(const struct stage *stage);
struct partial add_sums(const struct stage *stage, struct partial a, struct partial b, bool in_order);
void store_sum(const struct stage *stage, const struct place *output, struct partial sum);

/* Combines `count` partials, at least one, as a balanced tree. A few terms form a chain instead: each is
 * masked, and AVX-512 adds a masked term to a sum in one instruction. */
struct partial combine_all(const struct stage *stage, const struct partial *partials, int count,
                           bool in_order);

/* The identity where `keep`, a mask for all lanes or for each, is false. */
struct partial keep_where(const struct stage *stage, struct ir_node *keep, struct partial partial);
struct partial keep_lanes(const struct stage *stage, const bool *keep, struct partial partial);

struct partial shuffle_partials(const struct stage *stage, struct partial a, struct partial b,
                                const int *picks);

/* A partial that lives across the iterations of a loop. */
struct slot {
    struct ir_variable *value, *companion;
};

struct slot slot_declare(const struct stage *stage, const char *name, struct partial initial);
struct partial slot_get(const struct stage *stage, struct slot slot);
void slot_set(const struct stage *stage, struct slot slot, struct partial partial);

#endif
