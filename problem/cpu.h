/* The CPUs that kernels are compiled for, and which of them this machine can stand in for. */
#ifndef POOLC_CPU_H
#define POOLC_CPU_H

#include <stdbool.h>
#include <stdint.h>

enum { CPU_NAME_COUNT = 8 };

/* A machine, as a set of the feature groups that tell the names apart. */
typedef uint32_t cpu_features;

/* Asks the processor, which a virtual machine makes slow: keep the answer. */
cpu_features cpu_detect(void);

/* The names from the least to the most capable, then NULL: x86-64, x86-64-v2, x86-64-v3, haswell, x86-64-v4,
 * icelake-server, znver4, aarch64. */
const char *cpu_name(int rank);

/* Returns -1 for an unknown name. */
int cpu_rank(const char *name);

/* The least machine that runs a known name. */
cpu_features cpu_needs(const char *name);

/* False for an unknown name. "native" always runs. */
bool cpu_can_run(cpu_features features, const char *name);

/* The name that "native" stands for on such a machine, or NULL if there is no JIT for it. */
const char *cpu_best(cpu_features features);

#endif
