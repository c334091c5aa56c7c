/* Opens the libraries that are loaded on demand: the generator and the CUDA driver. */
#ifndef POOLC_LIBRARY_H
#define POOLC_LIBRARY_H

#include "problem/problem.h"

/* Returns a handle for dlsym, or NULL and POOLC_UNAVAILABLE with `failure` and the cause. */
void *library_open(const char *path, const char *failure, struct poolc_error *error);

#endif
