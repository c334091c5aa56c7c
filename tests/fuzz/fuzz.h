/* What libFuzzer calls. scripts/fuzz builds and runs the targets. */
#ifndef POOLC_TESTS_FUZZ_H
#define POOLC_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : (fprintf(stderr, "not so: %s\n", #condition), abort()))

#endif
