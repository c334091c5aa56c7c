/* The LLVM back end: kernel IR to machine code. In a build without LLVM, the call says so. */
#ifndef POOLC_EMIT_MACHINE_CODE_H
#define POOLC_EMIT_MACHINE_CODE_H

#include "gen/emit/blob.h"
#include "gen/ir/ir.h"
#include "gen/target.h"
#include "problem/generator.h"

/* Gives POOLC_BAD_ARGUMENT if the code takes more than MAX_KERNEL_STACK. */
enum poolc_status llvm_compile_image(const struct ir_kernel *kernel, const struct target *target,
                                     struct kernel_image *image, struct poolc_error *error);

#endif
