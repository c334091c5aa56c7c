/* Words for a cache that cannot be used. They are for the program and the Python package to show, and are no
 * part of the installed runtime. */
#ifndef POOLC_CACHE_ADVICE_H
#define POOLC_CACHE_ADVICE_H

#include "runtime/runtime.h"

enum { CACHE_ADVICE_SIZE = 1024 };

/* Writes the folder, what `fault` means for it, and the remedy. Returns `advice`. */
const char *cache_explain(const struct cache *cache, int fault, char advice[CACHE_ADVICE_SIZE]);

/* The same for a folder of the runtime that cannot be read, or that has failed to take a kernel. Returns NULL
 * if there is none, or if the cache is off. */
const char *cache_advice(const struct poolc_runtime *runtime, char advice[CACHE_ADVICE_SIZE]);

#endif
