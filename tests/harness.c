#include "tests/harness.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 16, EXIT_SKIP = 77 };

static char scratch[PATH_MAX];

/* Check knows no skips. These counts are shared with the processes of the tests. */
static struct {
    int left_out, cut_short;
} *skips;

void skip_tests(int count, const char *reason)
{
    skips->left_out += count;
    printf("SKIP %s: %s\n", program_invocation_short_name, reason);
    fflush(stdout);
}

void skip_running_test(const char *reason)
{
    skips->cut_short++;
    printf("SKIP %s: %s: %s\n", program_invocation_short_name, tcase_name(), reason);
    fflush(stdout);
}

static void enter_empty_folder(void)
{
    char folder[PATH_MAX + 16], cache[PATH_MAX + 32];
    snprintf(folder, sizeof folder, "%s/XXXXXX", scratch);
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(chdir(folder), 0);
    snprintf(cache, sizeof cache, "%s/cache", folder);
    setenv("POOLC_CACHE_DIR", cache, 1);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

long long setting(const char *variable, long long fallback)
{
    const char *text = getenv(variable);
    return text && *text ? strtoll(text, NULL, 10) : fallback;
}

int main(void)
{
    snprintf(scratch, sizeof scratch, "%s/poolc-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    skips = mmap(NULL, sizeof *skips, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (skips == MAP_FAILED || !mkdtemp(scratch)) {
        perror(scratch);
        return EXIT_FAILURE;
    }

    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 0);
    tcase_add_checked_fixture(tests, enter_empty_folder, NULL);
    add_tests(tests);
    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner), skipped = skips->left_out + skips->cut_short;
    int passed = srunner_ntests_run(runner) - failed - skips->cut_short;
    printf("Tests: %d passed, %d failed, %d skipped\n", passed, failed, skipped);
    srunner_free(runner);
    nftw(scratch, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    if (failed || passed + skipped == 0)
        return EXIT_FAILURE;
    return passed ? EXIT_SUCCESS : EXIT_SKIP;
}
