/* Compiled into the generator library, not into the runtime. */
#include "runtime/generator.h"
#include "runtime/identity.h"

const char poolc_generator_identity[] = GENERATOR_IDENTITY;
