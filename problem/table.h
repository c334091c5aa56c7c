/* The table that `poolc compile` writes beside its functions, and that poolc_register reads.
 *
 * Objects outlive the release that made them, so this layout never changes under one version. */
#ifndef POOLC_TABLE_H
#define POOLC_TABLE_H

#include "problem/generator.h"

enum { TABLE_VERSION = 1 };

/* One kernel for one CPU. A key may have several rows; the runtime takes the best that it can run.
 * A runtime passes over a key that it cannot read, as the first release does one with an open size. */
struct table_row {
    int64_t units_per_sample;
    const char *key;
    const char *cpu; /* a name from problem/cpu.h, or "" for code that runs wherever the program does */
    kernel_function *function;
};

struct poolc_table {
    uint32_t version;
    uint32_t count;
    const struct table_row *rows;
};

#endif
