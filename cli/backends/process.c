/* Other programs, and the temporary files that they are given. */
#include "cli/backends/backend.h"
#include "files/file.h"
#include "files/interrupts.h"

#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* `path` is /proc/PID/stat, which reads "PID (NAME) STATE PARENT ...". Returns 0 if the process is gone. */
static pid_t parent_in(const char *path)
{
    size_t size;
    const size_t longest_line = 4096;
    char *text = file_read(path, longest_line, &size, NULL);
    const char *name_end = text ? strrchr(text, ')') : NULL;
    pid_t parent = name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
    free(text);
    return parent;
}

/* A process group would do this in one call, but a program in a group of its own cannot use the terminal. */
static void signal_descendants(pid_t ancestor, int signal)
{
    glob_t processes;
    if (glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &processes) != 0)
        return;
    for (char **path = processes.gl_pathv; *path; path++) {
        if (parent_in(*path) != ancestor)
            continue;
        pid_t child = (pid_t)strtol(*path + strlen("/proc/"), NULL, 10);
        signal_descendants(child, signal);
        kill(child, signal);
    }
    globfree(&processes);
}

/* Passes the signal on and waits, so that nothing writes to a folder once it is removed. Programs get two
 * seconds to remove files of their own. */
static void stop_programs(int signal)
{
    enum { TICK_MICROSECONDS = 10000, TICKS_OF_GRACE = 200, MOST_TICKS = 300 };
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* orphans become our children, and can be waited for */
    signal_descendants(getpid(), signal);
    pid_t ended;
    for (int tick = 0; tick < MOST_TICKS && (ended = waitpid(-1, NULL, WNOHANG)) >= 0; tick += !ended) {
        if (tick >= TICKS_OF_GRACE)
            signal_descendants(getpid(), SIGKILL);
        usleep(ended ? 0 : TICK_MICROSECONDS);
    }
}

/* Returns 0 or an errno. */
static int wait_for(pid_t child, int *status)
{
    while (!interrupts_pending()) {
        pid_t ended = waitpid(child, status, WNOHANG);
        if (ended)
            return ended < 0 ? errno : 0;
        interrupts_pause();
    }
    stop_programs(interrupts_pending());
    return EINTR;
}

int run_program(char *const *argv, struct poolc_error *error)
{
    progress_clear();
    fflush(stdout);
    interrupts_hold();
    pid_t child;
    int status = 0, fault = posix_spawnp(&child, argv[0], NULL, NULL, argv, environ);
    if (!fault)
        fault = wait_for(child, &status);
    interrupts_release();
    if (fault)
        error_set(error, POOLC_UNAVAILABLE, NULL, "cannot run %s: %s", argv[0], strerror(fault));
    else if (WIFSIGNALED(status))
        error_set(error, POOLC_FAILED, NULL, "%s crashed (%s)", argv[0], strsignal(WTERMSIG(status)));
    else
        return WEXITSTATUS(status);
    return -1;
}

enum poolc_status folder_create(char path[FOLDER_PATH_SIZE], struct poolc_error *error)
{
    const char *base = getenv("TMPDIR");
    if (!base || !*base)
        base = "/tmp";
    snprintf(path, FOLDER_PATH_SIZE, "%s/poolc-XXXXXX", base);
    interrupts_hold();
    if (mkdtemp(path))
        return POOLC_OK;
    error_set(error, POOLC_FAILED, NULL, "cannot make a folder in %s: %s", base, strerror(errno));
    interrupts_release();
    return POOLC_FAILED;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    interrupts_release();
}
