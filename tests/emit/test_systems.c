/* Objects and C for systems that cannot run here. scripts/test-deploy runs what it can under emulators. */
#include "tests/shell.h"

#include <stdbool.h>
#include <stdlib.h>

/* The first has scratch of several pages, the second needs every register, and the third has open sizes. */
static void write_specs(void)
{
    write_text(
        "a.json",
        "[{\"name\": \"deep\", \"op\": \"max\", \"pass\": \"backward\", \"layout\": \"nhwc\","
        "  \"input\": [1, 32, 20, 20], \"kernel\": 5, \"stride\": 1, \"pad\": 2},"
        " {\"name\": \"wide\", \"op\": \"avg\", \"dtype\": \"f16\", \"input\": [1, 3, 9, 11, 13],"
        "  \"kernel\": 3, \"stride\": 2, \"pad\": 1, \"include_pad\": false},"
        " {\"name\": \"any\", \"op\": \"avg\", \"input\": [null, null, null], \"kernel\": 3, \"dilation\": 3,"
        "  \"pad\": \"same_upper\"}]");
}

static const struct {
    const char *flags, *compiler;
} as_cpp[] = {
    {"--target s390x-ibm-zos", "c++ -std=c++11 -pedantic-errors -x c++"},
    {"--cpu x86-64-v3", "c++ -x c++"},
    {"--target arm64-apple-ios", "clang-19 --target=aarch64-linux-gnu -ffreestanding -x c++"},
};

START_TEST(emitted_c_is_cpp_with_the_same_names)
{
    write_specs();
    shell_expectf(0, "poolc compile a.json --emit c %s -o k && %s -Wall -Wextra -Werror -c k.c",
                  as_cpp[_i].flags, as_cpp[_i].compiler);
    assert_prints("nm -g --defined-only k.o | cut -d' ' -f3 | LC_ALL=C sort | xargs",
                  "any any_output deep k_table wide\n");
}

START_TEST(emitted_c_suits_clang_cl)
{
    write_specs();
    shell("poolc compile a.json --emit c --target x86_64-pc-windows-msvc -o k &&"
          "clang-19 --driver-mode=cl --target=x86_64-pc-windows-msvc /W4 /WX /Zs /clang:-ffreestanding k.c");
}

#define DLL "lld-link-19 /dll /noentry /export:deep /export:any /export:k_table,data /out:linked k.o probe.o"
#define DYLIB(arch, platform)                                                                                \
    "ld64.lld-19 -dylib -fatal_warnings -arch " arch " -platform_version " platform " 14 14 k.o -o linked"
#define SHARED "ld.lld-19 -shared -z defs -z text --fatal-warnings k.o -o linked"

static const struct {
    const char *triple, *link;
    const char *unwind_section;
    bool reserves_x18;
} systems[] = {
    {"x86_64-pc-windows-msvc", DLL, ".pdata", false},
    {"x86_64-w64-windows-gnu", DLL " /lldmingw", ".pdata", false},
    {"aarch64-pc-windows-msvc", DLL, ".pdata", true},
    {"x86_64-apple-macos", DYLIB("x86_64", "macos"), "__unwind_info", false},
    {"arm64-apple-macos", DYLIB("arm64", "macos"), "__unwind_info", true},
    {"arm64-apple-ios", DYLIB("arm64", "ios"), "__unwind_info", true},
    {"arm64-apple-ios-simulator", DYLIB("arm64", "ios-simulator"), "__unwind_info", true},
    {"aarch64-linux-android", SHARED " -z bti-report=error", ".eh_frame", true},
    {"x86_64-linux-android", SHARED " -z cet-report=error", ".eh_frame", false},
    {"aarch64-linux-gnu", SHARED " -z bti-report=error", ".eh_frame", false},
    {"x86_64-linux-gnu", SHARED " -z cet-report=error", ".eh_frame", false},
};

START_TEST(an_object_links_as_its_system_wants)
{
    write_specs();
    setenv("TRIPLE", systems[_i].triple, 1);
    /* What Windows' C runtimes supply. */
    write_text("probe.c", "int _fltused; void __chkstk(void) {} void ___chkstk_ms(void) {}\n");
    shell("clang-19 --target=$TRIPLE -c probe.c && poolc compile a.json --emit obj --target $TRIPLE -o k");
    shell(systems[_i].link);
    assert_contains(shell("llvm-objdump-19 -h linked"), systems[_i].unwind_section);
    if (systems[_i].reserves_x18)
        assert_prints(
            "llvm-objdump-19 -d k.o >code && grep -qw x17 code && { grep -cw '[xw]18' code || true; }",
            "0\n");
}

START_TEST(windows_probes_a_deep_frame)
{
    write_specs();
    assert_contains(
        shell("poolc compile a.json --emit asm --cpu x86-64 --target x86_64-pc-windows-msvc -o k && cat k.s"),
        "__chkstk");
}

START_TEST(a_small_kernel_is_small_and_calls_no_float_routine)
{
    shell("poolc compile \"$SOURCE/specs/workloads/micro.json\" --name '*_same' --emit obj --cpu cortex-m4"
          " --optimize size -o k");
    assert_prints("llvm-nm-19 -u k.o | grep -v unwind || true", "");
    assert_prints("llvm-nm-19 -S -td k.o | awk '$3 == \"t\" { print ($2 < 550) }' | xargs", "1 1\n");
}

START_TEST(an_output_replaces_one_of_another_system)
{
    write_text("a.json", "{\"op\": \"max\", \"input\": [1, 1, 2], \"kernel\": 2}");
    shell("for target in arm64-apple-macos aarch64-pc-windows-msvc riscv32-unknown-elf; do for form in asm "
          "obj; do"
          " poolc compile a.json --emit $form --target $target -o k || exit; done; done");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_output_replaces_one_of_another_system);
    if (SANITIZED) {
        skip_tests(5, "other compilers and linkers judge the output of the plain build");
        return;
    }
    add_table_test(tests, emitted_c_is_cpp_with_the_same_names, as_cpp);
    tcase_add_test(tests, emitted_c_suits_clang_cl);
    add_table_test(tests, an_object_links_as_its_system_wants, systems);
    tcase_add_test(tests, a_small_kernel_is_small_and_calls_no_float_routine);
    tcase_add_test(tests, windows_probes_a_deep_frame);
}
