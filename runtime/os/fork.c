#include "runtime/os/fork.h"

#include <pthread.h>
#include <unistd.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define NEVER_HAD_THREADS __libc_single_threaded
#else
#define NEVER_HAD_THREADS false
#endif

enum { POLL_MICROSECONDS = 500 };

/* A hold passes through the gate, and a fork keeps it shut. */
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int holds;
static bool had_threads, lost_threads;

/* Polls, because a thread that signalled the last release could still be inside that call at the fork. */
static void before_fork(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&gate);
    while (holds > 0)
        usleep(POLL_MICROSECONDS);
    had_threads = !NEVER_HAD_THREADS;
    pthread_setcancelstate(cancel_state, NULL);
}

static void open_gate(void)
{
    pthread_mutex_unlock(&gate);
}

static void after_fork_in_child(void)
{
    lost_threads = lost_threads || had_threads;
    open_gate();
}

/* At load time, since another library may start OpenMP's threads and fork before any runtime is opened. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, open_gate, after_fork_in_child);
}

int fork_hold(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&gate);
    holds++;
    open_gate();
    return cancel_state;
}

void fork_release(int hold)
{
    holds--;
    pthread_setcancelstate(hold, NULL);
}

bool fork_lost_threads(void)
{
    return lost_threads;
}
