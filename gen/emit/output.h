/* What back ends produce. */
#ifndef POOLC_EMIT_OUTPUT_H
#define POOLC_EMIT_OUTPUT_H

#include <stddef.h>

/* The contents of a file. The receiver frees `data`. */
struct output {
    char *data;
    size_t size;
};

enum llvm_format { LLVM_OBJECT, LLVM_ASSEMBLY, LLVM_TEXT };

#endif
