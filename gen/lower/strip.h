/* A strip is a run of outputs along the axis that the lanes lie on. The walk sees it as a few columns, each a
 * vector, which it reduces along the other axes. Here is what happens before and after that. */
#ifndef POOLC_LOWER_STRIP_H
#define POOLC_LOWER_STRIP_H

#include "gen/lower/reduction.h"

struct columns {
    struct partial at[MAX_COLUMNS];
    int count;
};

/* Strips away from the borders share their code: they are one model strip, shifted. */
struct strip {
    struct axis_map map;
    struct range outputs, sources; /* of the model; the sources are valid ones */
    struct ir_node *output_shift, *source_shift;
    bool interior; /* its sources are plain ones */

    /* An edge strip's model has no border. These are the positions that it may write and read; else NULLs. */
    struct ir_range written, read;
    bool unguarded;
};

/* The strip of `outputs`, where it stands. */
struct strip strip_of(const struct stage *stage, struct range outputs);

typedef void strip_visitor(void *context, const struct strip *strip);

/* Calls `visit` for the code of each strip of the box. Along an open axis, these are only the interior ones.
 */
void for_each_strip(const struct stage *stage, const struct box *box, strip_visitor *visit, void *context);

/* Along an open axis, opens a branch that is taken if the box has interior strips; and visits those. */
void begin_if_interior(const struct stage *stage, const struct box *box);
void for_each_open_strip(const struct stage *stage, const struct box *box, strip_visitor *visit,
                         void *context);

/* Visits the rest, of which a fixed axis has none. Finding their lanes takes some work, so this should be the
 * outermost loop. */
void for_each_edge_strip(const struct stage *stage, const struct box *box, strip_visitor *visit,
                         void *context);

/* The sources that one piece of code can serve: they are valid, not in a border and, for the gradient of a
 * mean, have the same divisor. */
struct ir_range plain_sources(const struct stage *stage, const struct axis_map *map);

/* At an edge, the identity for what is not present. */
struct partial keep_present(const struct stage *stage, const struct place *source, struct partial partial);

/* In what follows, `source` and `output` give the positions along the other axes. */

void strip_identity(const struct stage *stage, const struct strip *strip, struct columns *columns);

/* Reads the strip's sources at `source`, as taps of `output`. */
void strip_read(const struct stage *stage, const struct strip *strip, const struct place *source,
                const struct place *output, struct columns *columns);

/* Turns reduced columns into the vectors of the result, and says where each of those goes. */
void strip_finish(const struct stage *stage, const struct strip *strip, const struct place *output,
                  struct columns *columns);
struct place strip_output(const struct stage *stage, const struct strip *strip, const struct place *output,
                          int vector);

/* The elements that one vector holds of a run of `length`. The last vector is short, or overlaps the one
 * before. */
struct range vector_run(const struct stage *stage, int64_t length, int vector);

/* For a place whose `count` may fill several vectors. */
struct place vector_of(const struct stage *stage, struct place place, int vector);
void read_vectors(const struct stage *stage, const struct place *source, struct columns *columns);
void write_vectors(const struct stage *stage, const struct place *output, const struct columns *columns);

/* Cuts a run of positions along W into chunks as long as the place, and reduces those lane by lane. */
void read_wrapped(const struct stage *stage, const struct place *chunk, struct ir_range positions,
                  struct columns *columns);

/* LANES_ROW: from vectors of the strip's sources to vectors of its outputs. */
void reduce_along_row(const struct stage *stage, const struct strip *strip, const struct place *output,
                      struct columns *columns);

/* The same where a strip loops over its windows, from the row at `source`. */
struct partial loop_along_row(const struct stage *stage, const struct place *source,
                              const struct place *output);

/* LANES_TAPS: one column for each output's window, or the vectors of a lone window's chunk; then one vector
 * of outputs. */
int window_columns(const struct stage *stage, const struct strip *strip);
void read_windows(const struct stage *stage, const struct strip *strip, const struct place *source,
                  struct columns *columns);
void reduce_across_lanes(const struct stage *stage, struct columns *columns);
void halve_chunk(const struct stage *stage, struct columns *columns); /* for a lone window */

#endif
