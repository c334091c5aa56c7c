/* Installs poolc, moves the tree, and builds and runs each example against it. */
#include "tests/shell.h"

#include <stdlib.h>

#define INSTALLED                                                                                            \
    "export PATH=$PWD/moved/" BINDIR ":$PATH CMAKE_PREFIX_PATH=$PWD/moved "                                  \
    "PKG_CONFIG_PATH=$PWD/moved/" LIBDIR "/pkgconfig && "

static void install(void)
{
    unsetenv("LD_LIBRARY_PATH"); /* Meson points it at the build tree */
    shell("meson install -C \"$BUILD\" --no-rebuild --quiet --destdir \"$PWD/staged\" && "
          "mv 'staged" PREFIX "' moved && cp -r \"$SOURCE/examples\" .");
}

START_TEST(the_installed_tree_names_neither_source_nor_build)
{
    assert_prints("grep -rIlF -e \"$SOURCE\" -e \"$BUILD\" moved || true", "");
    assert_prints("objdump -p moved/" BINDIR "/poolc moved/" LIBDIR
                  "/*.so | grep PATH | grep -F -e ORIGIN -e \"$BUILD\" || true",
                  "");
    const char *manual = shell("cat moved/" MANDIR "/man1/poolc.1");
    assert_contains(manual, ".SS poolc compile\n");
    assert_contains(manual, "\\-\\-max\\-stack");
}

START_TEST(ahead_of_time_with_cmake)
{
    /* A build without LLVM, and any cross build, can take C. */
    if (_i == 0)
        shell("sed -i 's/SPECS layers.json/& EMIT c CPU c99 MAX_STACK 2048/' examples/cmake/CMakeLists.txt");
    shell(INSTALLED "cmake -G Ninja -S examples/cmake -B build && cmake --build build");
    assert_prints("rm -r moved; build/example", "by name: 3 3 3 4\nby key, second sample: 6 4 2 0\n");
}

/* The first is a cross build that CMake itself does not notice. The rest have a toolchain file. */
static const struct {
    const char *flags, *command;
} cross_builds[] = {
    {"--target=thumbv7em-none-eabihf -mcpu=cortex-m4", "--target=thumbv7em-none-eabihf --emit obj"},
    {"--target=thumbv6m-none-eabi", "--target=thumbv6m-none-eabi --emit obj"},
    {"--target=arm-none-eabihf -mcpu=cortex-m55",
     "--target=thumbv8.1m.main-none-eabihf --cpu=cortex-m55 --emit obj"},
    {"--target=aarch64-linux-android", "--target=aarch64-linux-android --emit obj"},
    {"--target=x86_64-w64-mingw32", "--target=x86_64-w64-windows-gnu --emit obj"},
    {"--target=riscv32-unknown-elf -march=rv32imafc -mabi=ilp32f -ffreestanding", "--cpu c99 --emit c"},
};

START_TEST(a_cross_build_takes_its_machine_from_the_toolchain)
{
    write_text("cross.cmake", "set(CMAKE_SYSTEM_NAME Generic)\n"
                              "set(CMAKE_FIND_ROOT_PATH /no/sysroot)\n"
                              "set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)\n");
    setenv("CFLAGS", cross_builds[_i].flags, 1);
    shell("sed -i '/example/d' examples/cmake/CMakeLists.txt");
    shell_expectf(0,
                  INSTALLED "CC=clang-19 cmake -G Ninja -S examples/cmake -B build %s "
                            "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
                  _i ? "-DCMAKE_TOOLCHAIN_FILE=$PWD/cross.cmake" : "");
    assert_contains(shell("cat build/build.ninja"), cross_builds[_i].command);
    if (HAVE_LLVM)
        shell("cmake --build build");
}

#if HAVE_LLVM
START_TEST(a_static_program_gets_an_error_or_a_cached_kernel)
{
    shell("for kind in static static-pie; do cc -$kind examples/jit/main.c -Imoved/" INCLUDEDIR
          " moved/" LIBDIR "/libpoolc.a -fopenmp -o moved/" BINDIR "/$kind || exit; done");
    assert_contains(shell_expect(1, "moved/" BINDIR "/static"), "linked with -static");
    assert_contains(shell_expect(1, "moved/" BINDIR "/static-pie"), "linked with -static");
    shell(INSTALLED "make -C examples/jit && LD_LIBRARY_PATH=moved/" LIBDIR " examples/jit/example");
    assert_prints("moved/" BINDIR "/static", "corners 0 -29 -928 -957, from the cache\n");
}

START_TEST(ahead_of_time_with_meson)
{
    shell(INSTALLED "meson setup build examples/meson && ninja -C build");
    assert_prints("rm -r moved; build/example", "maxima 4 8 -1 9, their mean 5\n");
}

START_TEST(just_in_time_from_c)
{
    shell(INSTALLED "make -C examples/jit");
    setenv("LD_LIBRARY_PATH", "moved/" LIBDIR, 1);
    assert_prints("examples/jit/example", "corners 0 -29 -928 -957, compiled\n");
    assert_prints("rm moved/" LIBDIR "/libpoolc_gen.so; examples/jit/example",
                  "corners 0 -29 -928 -957, from the cache\n");
}

/* The tutorial's first two steps are installing and writing the specs. */
static const struct {
    const char *page, *from, *output;
} worked_paths[] = {
    {"tutorial.md", "3. Check", "2 passed, 0 failed\n7 7 0\n7 7 0\n"},
    {"c-api.md", "The C API", "6 8 14 16\n"},
};

START_TEST(the_manual_can_be_followed_word_for_word)
{
    write_text("pools.json",
               "[{\"name\": \"maxpool\", \"op\": \"max\", \"input\": [1, 64, 112, 112], \"kernel\": 3,"
               "  \"stride\": 2, \"pad\": 1},"
               " {\"name\": \"avgpool\", \"op\": \"avg\", \"input\": [1, 512, 7, 7], \"adaptive\": 1}]");
    write_text("blocks.awk", "/Save this as `/ { name = $(NF - 1) }\n"
                             "/^```$/ { file = \"\" }\n"
                             "file { print >file }\n"
                             "/^```c$/ { file = name; name = \"\" }\n"
                             "/^```sh$/ { file = \"steps.sh\" }\n");
    shell_expectf(0, "sed -n '/# %s/,$p' \"$SOURCE/docs/%s\" | awk -F '`' -f blocks.awk",
                  worked_paths[_i].from, worked_paths[_i].page);
    assert_prints(INSTALLED "sh -e steps.sh", worked_paths[_i].output);
}

START_TEST(unpooling_from_java)
{
    assert_prints("java -cp /usr/share/java/jna.jar -Djna.library.path=moved/" LIBDIR
                  " examples/java/Unpool.java",
                  "y [9.0, 8.0]\nindices [5, 14]\n"
                  "x [0.0, 0.0, 0.0, 0.0, 0.0, 9.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 8.0, 0.0]\n");
}
#endif

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, install, NULL);
    tcase_add_test(tests, the_installed_tree_names_neither_source_nor_build);
    tcase_add_loop_test(tests, ahead_of_time_with_cmake, 0, 1 + HAVE_LLVM);
    add_table_test(tests, a_cross_build_takes_its_machine_from_the_toolchain, cross_builds);
#if HAVE_LLVM
    tcase_add_test(tests, a_static_program_gets_an_error_or_a_cached_kernel);
    tcase_add_test(tests, ahead_of_time_with_meson);
    tcase_add_test(tests, just_in_time_from_c);
    add_table_test(tests, the_manual_can_be_followed_word_for_word, worked_paths);
    tcase_add_test(tests, unpooling_from_java);
#else
    skip_tests(6, "examples with objects or the JIT need LLVM");
#endif
}
