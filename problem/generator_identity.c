/* Compiled into the generator library, not into the runtime. */
#include "problem/generator.h"
#include "problem/identity.h"

const char poolc_generator_identity[] = GENERATOR_IDENTITY;
