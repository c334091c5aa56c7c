/* The program's GPU commands from end to end, on a stand-in driver that runs kernels on the CPU. */
#include "tests/shell.h"

#include <stdlib.h>

#define METHODS "\"$SOURCE/tests/cuda/methods.json\""
#define STAND_INS BUILD_DIR "/tests/cuda/stand_in"
#define WITH_STAND_INS                                                                                       \
    "export LD_LIBRARY_PATH='" STAND_INS "' POOLC_NVRTC='" STAND_INS "/libstand_in_nvrtc.so'; "
#define OPEN "\"$SOURCE/tests/cuda/open_methods.json\" --name open_direct_channels"
#define ONE METHODS " --name copy_planes"

START_TEST(test_runs_on_the_device_and_caches)
{
    assert_contains(shell(WITH_STAND_INS "poolc test " METHODS " --name '*_in_*' --backend cuda"),
                    "2 passed, 0 failed");
    assert_prints("poolc cache list | grep -c ' sm_90 '", "2\n");
}

/* The exec backend hands `poolc run` the files, and judges what it writes. */
START_TEST(run_takes_the_device)
{
    write_text("run", "exec poolc run \"$1\" \"$2\" -o \"$3\" --device cuda\n");
    assert_contains(shell(WITH_STAND_INS "poolc test " ONE " --backend exec -- sh run"),
                    "1 passed, 0 failed");
}

START_TEST(bench_times_beside_a_copy)
{
    assert_prints(WITH_STAND_INS "poolc bench " ONE " --backend cuda --seconds 0.01 2>/dev/null | "
                                 "awk 'NR > 1 { print $1, ($2 > 0), ($4 > $3) }'",
                  "copy_planes 1 1\n");
}

/* Timing replays a graph, so this also shows that a launch keeps its sizes. */
START_TEST(an_open_kernel_is_warmed_once_and_then_tested_and_timed_at_any_size)
{
    shell(WITH_STAND_INS "poolc cache warm " OPEN " --arch sm_90");
    assert_contains(shell(WITH_STAND_INS "CXX=false poolc test " OPEN " --backend cuda"),
                    "1 passed, 0 failed");
    assert_contains(
        shell(WITH_STAND_INS "CXX=false poolc bench " OPEN " --backend cuda --input 2,9,7,8 --seconds 0.01"),
        "open_direct_channels");
    assert_contains(shell("poolc explain " OPEN " --arch sm_90 --input 1,40000,40000,8"), "64-bit indices");
}

START_TEST(launchers_of_open_sizes_build_with_nvcc_and_give_the_shape_of_y)
{
    write_text("main.c",
               "#include \"k.h\"\n#include <stdio.h>\n"
               "int main(void) {\n"
               "    int64_t y[4], good[] = {0, 9, 7, 8}, bad[] = {1, 9, 7, 4};\n"
               "    int taken = open_direct_channels_output(good, y);\n"
               "    printf(\"%d %d %d %d %d\", taken, (int)y[1], open_direct_channels_output(bad, y) != 0,\n"
               "           open_direct_channels(0, 0, good, 0), open_direct_channels(0, 0, bad, 0));\n"
               "}\n");
    assert_prints("poolc compile " OPEN " --emit cuda -o k && '" CUDA_ROOT "/bin/nvcc' -Werror all-warnings "
                  "-arch=sm_90 -o main main.c k.cu && ./main",
                  "0 5 1 0 1");
}

START_TEST(tuned_schedules_reach_the_jit_and_compile)
{
    assert_contains(shell(WITH_STAND_INS "poolc tune " ONE " --device cuda --seconds 1"), "copy_planes");
    write_text(
        "kept",
        "{\"poolc_tuning\": 1, \"schedules\": {\"avg f32 nchw channels=5 size=13,13 kernel=3,3 stride=1,1 "
        "pad=1:1,1:1 include_pad=false\": {\"sm_90\": \"direct=32 across=0\"}}}");
    shell("poolc tune --import kept");
    assert_contains(shell("poolc explain " ONE " --arch sm_90"), "tuned      direct=32");
    assert_contains(shell(WITH_STAND_INS "poolc test " ONE " --backend cuda && poolc cache list"),
                    "[direct=32 across=0]");
    assert_contains(shell("poolc compile " ONE " --emit cuda --arch sm_90 --tuning kept -o k && cat k.cu"),
                    "direct=32");
}

/* The toolkit's stub has every symbol of the real driver. */
START_TEST(without_a_driver_nothing_falls_back_to_the_cpu)
{
    shell("ln -s \"$(ls '" CUDA_ROOT "'/lib*/stubs/libcuda.so '" CUDA_ROOT
          "'/lib/*/stubs/libcuda.so 2>/dev/null | head -1)\" libcuda.so.1");
    ck_assert_str_eq(shell_expect(1, "LD_LIBRARY_PATH=. poolc test " ONE " --backend cuda"),
                     "poolc: there is no CUDA driver, only the toolkit's stub\n");
    assert_contains(shell_expect(1, "rm libcuda.so.1; : >libcuda.so.1; LD_LIBRARY_PATH=. poolc bench " ONE
                                    " --backend cuda"),
                    "there is no CUDA driver (");
}

static const struct {
    const char *flags, *message;
} misuses[] = {
    {"--emit cubin", "--arch is missing"},
    {"--emit cubin --arch sm_70", "unknown architecture \"sm_70\""},
    {"--emit cuda --arch hopper", "unknown architecture \"hopper\""},
    {"--emit ptx --arch sm_91", "compiles for sm_75, sm_80"},
    {"--emit c --arch sm_90", "--arch is only for"},
    {"--emit ptx --cpu haswell", "do not apply"},
};

START_TEST(compile_names_a_wrong_flag_and_writes_nothing)
{
    assert_contains(shell_expectf(2, "poolc compile " ONE " -o k %s", misuses[_i].flags),
                    misuses[_i].message);
    assert_prints("ls k.* 2>/dev/null || true", "");
}

START_TEST(a_compilers_failure_is_reported_with_its_log)
{
    assert_contains(shell_expect(1, WITH_STAND_INS "CXX=false poolc cache warm " ONE " --arch sm_90"),
                    "NVRTC failed (the C++ compiler failed): see above");
}

START_TEST(output_is_reproducible)
{
    shell("for out in a b; do for format in cuda ptx cubin; do poolc compile " ONE
          " --emit $format --arch sm_90 -o $out/$format/k; done; done; diff -r a b");
}

#define EXAMPLE "cp -r \"$SOURCE/examples/cuda\" . && make -s -C cuda CUDA='" CUDA_ROOT "' "
#define EXAMPLE_PRINTS "maxima 5 7 13 15\n"

/* It exits with 77 where there is no GPU. */
START_TEST(the_example_with_nvcc_builds_and_runs_where_it_can)
{
    shell(EXAMPLE "runtime_api");
    const char *printed = shell("cuda/runtime_api 2>errors; echo $?");
    skip_unless(strcmp(printed, "77\n") != 0, "it was built, but there is no GPU to run it on");
    ck_assert_str_eq(printed, EXAMPLE_PRINTS "0\n");
}

#ifndef __SANITIZE_ADDRESS__
START_TEST(the_example_with_a_cubin_runs_on_the_stand_in)
{
    assert_prints(WITH_STAND_INS EXAMPLE "driver_api && cd cuda && ./driver_api", EXAMPLE_PRINTS);
}

/* With a PyTorch that does nothing but succeed. */
START_TEST(the_check_for_real_gpus_runs_from_a_pack_and_fails_on_a_broken_peer)
{
    shell("BUILD_DIR=\"$BUILD\" \"$SOURCE/scripts/gpu-check\" --pack packed && mv packed 'moved away'");
    assert_prints("'moved away/gpu-check' --rehearse --without-cudnn --python true >said; echo $?; "
                  "sed -n 's/.*FAILED: //p' said",
                  "1\npoolc.torch: did not finish\neager: 0 timed\ncompiled: 0 timed\n");
    const char *said = shell("cat said");
    assert_contains(said, "launchers of --emit cubin: 8 passed, 0 failed");
    assert_contains(said, "geometric mean");
}
#endif

void add_tests(TCase *tests)
{
    unsetenv("LD_LIBRARY_PATH"); /* Meson points it at the stand-ins */
    tcase_add_test(tests, test_runs_on_the_device_and_caches);
    tcase_add_test(tests, run_takes_the_device);
    tcase_add_test(tests, bench_times_beside_a_copy);
    tcase_add_test(tests, an_open_kernel_is_warmed_once_and_then_tested_and_timed_at_any_size);
    tcase_add_test(tests, launchers_of_open_sizes_build_with_nvcc_and_give_the_shape_of_y);
    tcase_add_test(tests, tuned_schedules_reach_the_jit_and_compile);
    tcase_add_test(tests, without_a_driver_nothing_falls_back_to_the_cpu);
    add_table_test(tests, compile_names_a_wrong_flag_and_writes_nothing, misuses);
    tcase_add_test(tests, a_compilers_failure_is_reported_with_its_log);
    tcase_add_test(tests, output_is_reproducible);
    tcase_add_test(tests, the_example_with_nvcc_builds_and_runs_where_it_can);
#ifndef __SANITIZE_ADDRESS__
    tcase_add_test(tests, the_example_with_a_cubin_runs_on_the_stand_in);
    tcase_add_test(tests, the_check_for_real_gpus_runs_from_a_pack_and_fails_on_a_broken_peer);
#else
    skip_tests(2, "the examples cannot load a sanitised stand-in");
#endif
}
