#include "files/interrupts.h"

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <time.h>

static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGCHLD};
enum { SIGNAL_COUNT = sizeof signals / sizeof *signals };

static struct sigaction earlier_actions[SIGNAL_COUNT];
static int holds;
static atomic_int pending;
static sem_t arrivals; /* a signal may be handled on any thread, so it need not wake the main one by itself */

static void note_signal(int signal)
{
    if (signal != SIGCHLD)
        pending = signal;
    sem_post(&arrivals);
}

void interrupts_hold(void)
{
    if (holds++)
        return;
    sem_init(&arrivals, 0, 0);
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    for (int i = 0; i < SIGNAL_COUNT; i++) {
        sigaction(signals[i], NULL, &earlier_actions[i]);
        /* What the caller chose to ignore, as nohup does, stays ignored. */
        if (earlier_actions[i].sa_handler != SIG_IGN || signals[i] == SIGCHLD)
            sigaction(signals[i], &action, NULL);
    }
}

void interrupts_release(void)
{
    if (--holds)
        return;
    for (int i = 0; i < SIGNAL_COUNT; i++)
        sigaction(signals[i], &earlier_actions[i], NULL);
    if (pending)
        raise(atomic_exchange(&pending, 0));
}

int interrupts_pending(void)
{
    return pending;
}

void interrupts_pause(double seconds)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long long nanoseconds = until.tv_nsec + (long long)(seconds * 1e9);
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    sem_timedwait(&arrivals, &until);
}
