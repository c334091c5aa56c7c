/* A build without the CUDA toolkit. */
#include "tests/shell.h"

#define METHODS "\"$SOURCE/tests/cuda/methods.json\""

START_TEST(what_needs_nvrtc_says_so)
{
    assert_contains(shell_expect(1, "poolc compile " METHODS " --emit ptx -o k"), "built without CUDA");
    assert_contains(shell_expect(1, "poolc cache warm " METHODS " --arch sm_90"), "built without CUDA");
    assert_prints("ls k.* 2>/dev/null || true", "");
}

START_TEST(cuda_text_needs_no_toolkit)
{
    assert_prints("poolc compile " METHODS " --emit cuda -o k && ls k.*", "k.cu\nk.h\n");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, what_needs_nvrtc_says_so);
    tcase_add_test(tests, cuda_text_needs_no_toolkit);
}
