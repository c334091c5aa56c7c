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

/* Blocks never share a window, so a global pool has only as many as its channels allow. */
START_TEST(workloads_of_a_megabyte_fill_an_h100)
{
    assert_prints(
        "poolc explain \"$SOURCE/specs/workloads\"/*.json --arch sm_90 | awk '"
        "/^[a-z]/ { name = $1 } $1 == \"bytes\" { bytes = $2 } "
        "$1 == \"key\" { match($0, /size=[0-9,]+/); "
        "  least = index($0 \" \", \"kernel\" substr($0, RSTART + 4, RLENGTH - 4) \" \") ? 16 : 132 } "
        "$1 == \"launch\" && bytes >= 1e6 && $2 < least { print name, $2 }'",
        "mean_colour_u8_nhwc 1\n");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, what_needs_nvrtc_looks_for_it);
    tcase_add_test(tests, cuda_text_needs_no_nvrtc);
    tcase_add_test(tests, workloads_of_a_megabyte_fill_an_h100);
}
