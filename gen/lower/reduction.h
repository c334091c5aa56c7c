/* The arithmetic of a pass, apart from the order in which taps are visited. */
#ifndef POOLC_LOWER_REDUCTION_H
#define POOLC_LOWER_REDUCTION_H

#include "gen/lower/pass.h"

/* One tap or the reduction of several, in each lane. */
struct partial {
    struct ir_node *value;
    struct ir_node *aside; /* what travels with it, such as its code; often NULL */
};

struct reduction {
    bool idempotent; /* a tap may be counted twice */

    struct partial (*load)(const struct pass *pass, const struct place *source);

    /* What a loaded tap gives to `target`. NULL where it gives the same to all. */
    struct partial (*term)(const struct pass *pass, struct partial tap, const struct place *target);

    struct partial (*identity)(const struct pass *pass);

    /* `in_order` promises that a is no identity and that its taps precede those that only b has in scan
     * order. Reductions with terms are always combined in that order. */
    struct partial (*combine)(const struct pass *pass, struct partial a, struct partial b, bool in_order);

    void (*store)(const struct pass *pass, const struct place *target, struct partial result);

    /* A slower form that no finite tap takes out of range, for where nest_may_leave_range; or NULL. */
    const struct reduction *rescaled;
};

extern const struct reduction max_reduction, argmax_reduction;
extern const struct reduction average_reduction, quantised_average_reduction, norm_reduction,
    average_gradient_reduction;
extern const struct reduction max_gradient_reduction, norm_gradient_reduction, unpool_reduction;

const struct reduction *reduction_of(const struct nest *nest);

/* The same for code that has no second try: rescaled if the nest may need that. */
const struct reduction *safe_reduction_of(const struct nest *nest);

/* Has the box done again if `wrong` holds in any lane of `target`. */
void raise_probe(const struct pass *pass, const struct place *target, struct ir_node *wrong);

/* The most floats that are added one after another. On flat data each costs up to 1.5e-8 of an f32 sum. */
enum { LONGEST_CHAIN = 32 };

/* Parts that the reductions which add have in common. */
struct partial zero_sum(const struct pass *pass);
struct partial add_sums(const struct pass *pass, struct partial a, struct partial b, bool in_order);
void store_sum(const struct pass *pass, const struct place *target, struct partial sum);

/* Combines `count` partials, at least one, as a balanced tree. Terms form short chains instead, since each
 * is chosen by a mask and can then be added under it. */
struct partial combine_all(const struct pass *pass, const struct partial *partials, int count, bool in_order);

/* The identity where `keep`, a mask for all lanes or for each, is false. */
struct partial keep_where(const struct pass *pass, struct ir_node *keep, struct partial partial);
struct partial keep_lanes(const struct pass *pass, const bool *keep, struct partial partial);

struct partial shuffle_partials(const struct pass *pass, struct partial a, struct partial b,
                                const int *picks);

/* A partial that lives across the iterations of a loop. */
struct slot {
    struct ir_variable *value, *aside;
};

struct slot slot_declare(const struct pass *pass, const char *name, struct partial initial);
struct partial slot_get(const struct pass *pass, struct slot slot);
void slot_set(const struct pass *pass, struct slot slot, struct partial partial);

#endif
