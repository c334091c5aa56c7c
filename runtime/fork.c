#include "runtime/fork.h"

#include <pthread.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define NEVER_HAD_THREADS __libc_single_threaded
#else
#define NEVER_HAD_THREADS false
#endif

/* Holds are readers and a fork is the writer, which a stream of holds must not starve. */
#ifdef PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP
#define OPEN_GATE PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP
#else
#define OPEN_GATE PTHREAD_RWLOCK_INITIALIZER
#endif

static pthread_rwlock_t gate = OPEN_GATE;
static bool had_threads, lost_threads;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&gate);
    had_threads = !NEVER_HAD_THREADS;
}

static void after_fork_in_parent(void)
{
    pthread_rwlock_unlock(&gate);
}

/* The threads that were waiting at the gate do not exist here. */
static void after_fork_in_child(void)
{
    gate = (pthread_rwlock_t)OPEN_GATE;
    lost_threads = lost_threads || had_threads;
}

/* At load time, since another library may start OpenMP's threads and fork before any runtime is opened. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

int fork_hold(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_rwlock_rdlock(&gate);
    return cancel_state;
}

void fork_release(int hold)
{
    pthread_rwlock_unlock(&gate);
    pthread_setcancelstate(hold, NULL);
}

bool fork_lost_threads(void)
{
    return lost_threads;
}
