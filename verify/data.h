/* Seeded inputs that are hard on a pooling kernel. */
#ifndef POOLC_VERIFY_DATA_H
#define POOLC_VERIFY_DATA_H

#include "problem/operands.h"

enum data_kind {
    DATA_PLAIN,
    DATA_NEGATIVE,
    DATA_TIED,
    DATA_EXTREME,
    DATA_FLAT,
    DATA_OFFSET,
    DATA_STRAY_INDICES,
    DATA_MINUS_INFINITY,
    DATA_INFINITIES,
    DATA_ONE_NAN,
    DATA_NANS,
    DATA_SUBNORMAL,
    DATA_HUGE_BESIDE_SMALL,
    DATA_LARGE,
    DATA_SMALL,
    DATA_PLUS_INFINITY,
    DATA_MOSTLY_NAN,
    DATA_KIND_COUNT
};

const char *data_kind_name(enum data_kind kind);

/* False where the problem's types cannot hold such data, or where it would show nothing new. */
bool data_kind_applies(enum data_kind kind, const struct problem *problem);

/* Fills the inputs. Indices are the winners of a forward pass, except that DATA_STRAY_INDICES replaces some
 * by values outside their window or their plane. Fails only for want of memory. */
enum poolc_status data_fill(struct operands *operands, enum data_kind kind, uint64_t seed,
                            struct poolc_error *error);

#endif
