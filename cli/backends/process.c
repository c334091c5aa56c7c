/* Other programs, and the temporary files that they are given. */
#include "cli/backends/backend.h"

#include <errno.h>
#include <ftw.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int run_program(char *const *argv, struct poolc_error *error)
{
    progress_clear();
    fflush(stdout);
    pid_t child;
    int status, fault = posix_spawnp(&child, argv[0], NULL, NULL, argv, environ);
    if (fault == 0 && waitpid(child, &status, 0) < 0)
        fault = errno;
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
    if (mkdtemp(path))
        return POOLC_OK;
    path[0] = '\0';
    return error_set(error, POOLC_FAILED, NULL, "cannot make a folder in %s: %s", base, strerror(errno));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void folder_remove(char path[FOLDER_PATH_SIZE])
{
    if (path[0])
        nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    path[0] = '\0';
}
