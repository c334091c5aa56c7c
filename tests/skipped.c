/* Stands for a test program that cannot be built here, for the $REASON given. */
#include "tests/harness.h"

#include <stdlib.h>

void add_tests(TCase *tests)
{
    (void)tests;
    skip_tests(1, getenv("REASON"));
}
