/* For systems that cannot fork. */
#include "runtime/os/fork.h"

int fork_hold(void)
{
    return 0;
}

void fork_release(int hold)
{
    (void)hold;
}

bool fork_lost_threads(void)
{
    return false;
}
