/* The rows of registered tables, kept in one map. Finding takes no lock; those who add must take turns. */
#ifndef POOLC_ROWS_H
#define POOLC_ROWS_H

#include "problem/problem.h"
#include "problem/table.h"
#include "runtime/map.h"

/* Keeps the row, unless one for a better CPU has its key. */
enum poolc_status rows_add(struct map *rows, const struct table_row *row, struct poolc_error *error);

/* The row with this canonical key, or NULL. */
const struct table_row *rows_find(const struct map *rows, const char *key);

/* A row that means the same as the problem once it is given the problem's sizes, or NULL. One that leaves
 * open only some of another's sizes is taken first. `key` is the problem's. */
const struct table_row *rows_find_open(const struct map *rows, const struct problem *problem,
                                       const char *key);

#endif
