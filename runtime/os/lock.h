/* A lock that its holder can wait on, and a counter, as each kind of system has them. With no operating
 * system there are no threads to keep apart, and the smallest processors have no atomic addition. */
#ifndef POOLC_LOCK_H
#define POOLC_LOCK_H

#include <stdint.h>

#if defined(__unix__) || defined(__APPLE__)
#include <pthread.h>

struct lock {
    pthread_mutex_t mutex;
    pthread_cond_t change;
};
typedef _Atomic int64_t shared_count;

#define LOCK_INITIALIZER {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}
#define lock_take(lock) pthread_mutex_lock(&(lock)->mutex)
#define lock_release(lock) pthread_mutex_unlock(&(lock)->mutex)
#define lock_await_change(lock) pthread_cond_wait(&(lock)->change, &(lock)->mutex)
#define lock_announce_change(lock) pthread_cond_broadcast(&(lock)->change)
#define lock_free(lock) (pthread_cond_destroy(&(lock)->change), pthread_mutex_destroy(&(lock)->mutex))

#elif defined(_WIN32)
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

struct lock {
    SRWLOCK mutex;
    CONDITION_VARIABLE change;
};
typedef _Atomic int64_t shared_count;

#define LOCK_INITIALIZER {SRWLOCK_INIT, CONDITION_VARIABLE_INIT}
#define lock_take(lock) AcquireSRWLockExclusive(&(lock)->mutex)
#define lock_release(lock) ReleaseSRWLockExclusive(&(lock)->mutex)
#define lock_await_change(lock) SleepConditionVariableSRW(&(lock)->change, &(lock)->mutex, INFINITE, 0)
#define lock_announce_change(lock) WakeAllConditionVariable(&(lock)->change)
#define lock_free(lock) (void)(lock)

#else
struct lock {
    char unused;
};
typedef int64_t shared_count;

#define LOCK_INITIALIZER {0}
#define lock_take(lock) (void)(lock)
#define lock_release(lock) (void)(lock)
#define lock_await_change(lock) (void)(lock)
#define lock_announce_change(lock) (void)(lock)
#define lock_free(lock) (void)(lock)
#endif

#endif
