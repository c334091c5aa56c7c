/* Keeps the runtime usable in a forked child. This is the only state that runtimes share. */
#ifndef POOLC_FORK_H
#define POOLC_FORK_H

#include <stdbool.h>

/* Between these two calls, which do not nest, another thread's fork waits and this thread cannot be
 * cancelled. All locking and compiling happens there, so no child inherits a held lock, ours or the
 * compiler's. */
int fork_hold(void);
void fork_release(int hold);

/* True in a child whose parent may have had other threads. libgomp would wait for them for ever. */
bool fork_lost_threads(void);

#endif
