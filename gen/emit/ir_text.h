/* Prints kernel IR for people, one node on each line:
 *
 *     %7 = load f32x8 x[%6]
 *     %largest.8 = max f32x8 %5, %7
 *
 * Equal kernels give equal text. */
#ifndef POOLC_EMIT_IR_TEXT_H
#define POOLC_EMIT_IR_TEXT_H

#include "gen/emit/text.h"
#include "gen/ir/ir.h"

void ir_print(struct text *out, const char *name, const struct ir_kernel *kernel);

#endif
