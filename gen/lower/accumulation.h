/* A loop that reduces what its turns read.
 *
 * Adding n floats one after another makes an error that grows with n. So a long sum is a nest of loops: the
 * innermost adds a short run of turns, and each loop around it adds a few totals of the one inside. The runs
 * depend on the shape alone, so the bits repeat.
 *
 * A window of open length would need a dozen such loops, however short it turns out. Its runs are instead
 * added to a total, and what that loses to rounding begins the next run, as in Kahan's summation. */
#ifndef POOLC_LOWER_ACCUMULATION_H
#define POOLC_LOWER_ACCUMULATION_H

#include "gen/lower/reduction.h"

struct accumulation {
    const struct stage *stage;
    int width;          /* partials that each turn gives */
    int depth;          /* loops in the nest */
    struct slot *slots; /* `width` for each loop, the outermost first */
    bool compensated;   /* there are two loops, and `depth` counts the sums that are kept */
};

/* Opens the loop and returns the number of its turn. `turns` is never above `most_turns`. */
struct ir_node *accumulation_begin(struct accumulation *accumulation, const struct stage *stage, int width,
                                   const char *name, struct ir_node *turns, int64_t most_turns);

/* Takes the partials of one turn, closes the loop, and replaces them by those of all turns. */
void accumulation_end(const struct accumulation *accumulation, struct partial *partials);

#endif
