/* What back ends produce. */
#ifndef POOLC_EMIT_BLOB_H
#define POOLC_EMIT_BLOB_H

#include <stddef.h>

/* The contents of a file. The receiver frees `data`. */
struct blob {
    char *data;
    size_t size;
};

enum llvm_format { LLVM_OBJECT, LLVM_ASSEMBLY, LLVM_TEXT };

#endif
