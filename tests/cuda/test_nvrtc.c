/* What every build does, with a toolkit or without. */
#include "tests/shell.h"

#define METHODS "\"$SOURCE/tests/cuda/methods.json\""
#define WITHOUT_NVRTC "POOLC_NVRTC=./absent.so "

START_TEST(what_needs_nvrtc_looks_for_it)
{
    assert_contains(shell_expect(1, WITHOUT_NVRTC "poolc compile " METHODS " --emit ptx -o k"),
                    "cannot open NVRTC");
    assert_contains(shell_expect(1, WITHOUT_NVRTC "poolc cache warm " METHODS " --arch sm_90"),
                    "cannot open NVRTC");
    assert_prints("ls k.* 2>/dev/null || true", "");
}

START_TEST(cuda_text_needs_no_nvrtc)
{
    assert_prints(WITHOUT_NVRTC "poolc compile " METHODS " --emit cuda -o k && ls k.*", "k.cu\nk.h\n");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, what_needs_nvrtc_looks_for_it);
    tcase_add_test(tests, cuda_text_needs_no_nvrtc);
}
