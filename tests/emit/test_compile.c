/* poolc compile, from the command line to a linked program. */
#include "tests/shell.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static const char *const formats[] = {
    "c",
#if HAVE_LLVM
    "obj",
    "asm",
    "llvm",
#endif
};
enum { LINKED_FORMATS = HAVE_LLVM ? 2 : 1 };

static void write_specs(void)
{
    write_text(
        "a.json",
        "[{\"name\": \"peak\", \"op\": \"max\", \"input\": [2, 1, 4], \"kernel\": 2, \"indices\": true},"
        " {\"name\": \"peak_once\", \"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 2, \"indices\": "
        "true}]");
    write_text("b.json", "{\"name\": \"norm\", \"op\": \"lp\", \"input\": [1, 1, 2], \"kernel\": 2}");
}

START_TEST(outputs_link_into_one_program_in_c_and_cpp)
{
    write_specs();
    write_text("main.c", "#include \"a.h\"\n#include \"b.h\"\n#include <stdio.h>\n"
                         "int main(void) {\n"
                         "    float x[] = {3, -4, -2, -1, 5, 6, 8, 7}, y[4], z[3] = {0, 0, 99}, n;\n"
                         "    int64_t at[4];\n"
                         "    peak_once(x + 4, z, at), peak(x, y, at), norm(x, &n);\n"
                         "    for (int i = 0; i < 4; i++) printf(\"%g@%d \", y[i], (int)at[i]);\n"
                         "    return printf(\"%g %g %g %g\", z[0], z[1], z[2], n) < 0;\n"
                         "}\n");
    setenv("FORMAT", formats[_i], 1);
    shell("for s in a b; do poolc compile $s.json --emit $FORMAT -o $s; done &&"
          "{ [ $FORMAT = obj ] || cc -O2 -Wall -Wextra -Werror -fPIC -c a.c b.c; } &&"
          "cc -shared -nostdlib -Wl,-z,defs,-z,text,--fatal-warnings a.o b.o -lc -lm -o both.so");
    static const char expected[] = "3@0 -1@3 6@1 8@2 6 8 99 5";
    assert_prints("cc -Wall -Wextra -Werror main.c a.o b.o -lm && ./a.out", expected);
    assert_prints("c++ -Wall -Wextra -Werror -x c++ main.c -x none ./both.so && ./a.out", expected);
    assert_prints("nm -g --defined-only a.o | cut -d' ' -f3 | LC_ALL=C sort | xargs",
                  "a_table peak peak_once\n");
}

START_TEST(an_open_batch_is_given_at_each_call)
{
    write_text("a.json", "[{\"name\": \"once\", \"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 2},"
                         " {\"name\": \"any\", \"op\": \"max\", \"input\": [null, 1, 4], \"kernel\": 2}]");
    write_text("main.c",
               "#include \"a.h\"\n#include <stdio.h>\n"
               "int main(void) {\n"
               "    float x[] = {3, -4, -2, -1, 5, 6, 8, 7}, y[] = {9, 9, 9, 9, 9};\n"
               "    int64_t shapes[][3] = {{0, 1, 4}, {2, 1, 5}, {-1, 1, 4}, {1, 1, 4}, {2, 1, 4}};\n"
               "    for (int i = 0; i < 5; i++) {\n"
               "        int ran = any(x, y, shapes[i]), sized = any_output(shapes[i], shapes[i]);\n"
               "        printf(\"%d%d %d %g %g %g, \", ran, sized, (int)shapes[i][2], y[0], y[3], y[4]);\n"
               "    }\n"
               "}\n");
    setenv("FORMAT", formats[_i], 1);
    shell("poolc compile a.json --emit $FORMAT -o a && { [ $FORMAT = obj ] || cc -O2 -Wall -Wextra -Werror "
          "-c a.c; }");
    assert_prints("cc -Wall -Wextra -Werror main.c a.o && ./a.out",
                  "00 2 9 9 9, 11 5 9 9 9, 11 4 9 9 9, 00 2 3 9 9, 00 2 3 8 9, ");
    assert_prints("nm -g --defined-only a.o | cut -d' ' -f3 | LC_ALL=C sort | xargs",
                  "a_table any any_output once\n");
}

START_TEST(one_function_serves_every_length)
{
    write_text("a.json",
               "{\"name\": \"f\", \"op\": \"avg\", \"input\": [1, 1, null], \"kernel\": 3, \"stride\": 1}");
    write_text("main.c", "#include \"a.h\"\n#include <stdio.h>\n"
                         "int main(void) {\n"
                         "    static float x[300], y[300];\n"
                         "    int refused = 0, wrong = 0;\n"
                         "    for (int length = -1; length < 300; length++) {\n"
                         "        int64_t input[] = {1, 1, length}, output[3] = {0};\n"
                         "        for (int i = 0; i < 300; i++) x[i] = 3 * i, y[i] = -1;\n"
                         "        refused += f(x, y, input) & f_output(input, output);\n"
                         "        wrong += output[2] != (length < 3 ? 0 : length - 2);\n"
                         "        for (int i = 0; i < 300; i++) wrong += (int)(y[i] + 1.5) != (i < output[2] "
                         "? 3 * i + 4 : 0);\n"
                         "    }\n"
                         "    return printf(\"%d refused, %d wrong\", refused, wrong) < 0;\n"
                         "}\n");
    setenv("FORMAT", formats[_i], 1);
    shell("poolc compile a.json --emit $FORMAT -o a && { [ $FORMAT = obj ] || cc -O2 -Wall -Wextra -Werror "
          "-fPIC -c a.c; } &&"
          "cc -shared -nostdlib -Wl,-z,defs,-z,text,--fatal-warnings a.o -lc -lm -o a.so");
    assert_prints("cc -Wall -Wextra -Werror main.c ./a.so && ./a.out", "4 refused, 0 wrong");
    assert_contains(shell("cat a.h"), "Writes y: f32 [1][1][out W]\n");
    assert_contains(shell("poolc compile a.json --emit ir -o a && cat a.ir"), "kernel poolc_check_f");
}

START_TEST(equal_layers_share_their_kernels)
{
    write_specs();
    assert_prints("poolc compile a.json --emit c --cpu x86-64-v3 -o a; grep -c '^static void' a.c", "1\n");
    assert_prints("poolc compile a.json --emit c --target x86_64-linux-gnu -o a &&"
                  "sed -n 's/^static void \\(.*\\)(.*/\\1/p' a.c | xargs",
                  "poolc_x86_64_peak poolc_x86_64_v3_peak poolc_x86_64_v4_peak\n");
}

START_TEST(output_is_reproducible)
{
    setenv("FORMAT", formats[_i], 1);
    shell("cp \"$SOURCE/specs/models/resnet50.json\" copy.json &&"
          "poolc compile \"$SOURCE/specs/models/resnet50.json\" --emit $FORMAT -o one/net &&"
          "MALLOC_PERTURB_=85 poolc compile copy.json --emit $FORMAT -o \"$PWD/two/net\" &&"
          "diff -r one two");
    assert_prints("ls one | wc -l", "2\n");
}

static long peak_kib(const char *command)
{
    shell(command);
    struct rusage usage;
    ck_assert_int_eq(getrusage(RUSAGE_CHILDREN, &usage), 0);
    return usage.ru_maxrss;
}

static const char *const texts[] = {"c", "cuda"};

START_TEST(memory_follows_the_output)
{
    setenv("FORMAT", texts[_i], 1);
    shell("seq 9 308 | sed 's/.*/{\"op\": \"max\", \"input\": [1, 8, 9, &], \"kernel\": 3, \"stride\": 2},/;"
          "1s/^/[/; $s/$/]/' >a.json");
    long for_one = peak_kib("poolc explain a.json");
    long for_all = peak_kib("poolc compile a.json --emit $FORMAT -o k");
    long output = strtol(shell("cat k.* | wc -c"), NULL, 10) / 1024;
    ck_assert_int_lt(for_all - for_one, 3 * output + 2048);
}

START_TEST(the_header_gives_shapes_and_stack)
{
    write_text("a.json", "{\"name\": \"f\", \"op\": \"max\", \"layout\": \"nwc\", \"dtype\": \"bf16\","
                         " \"input\": [2, 8, 3], \"kernel\": 2, \"y_channels\": 5}");
    const char *header = shell("poolc compile a.json --emit c -o a; cat a.h");
    assert_contains(header, "Reads x: bf16 [2][8][3]\n");
    assert_contains(header, "Writes y: bf16 [2][4][3], a slice of a buffer with 5 channels\n");
    assert_contains(header, "Stack: ");
    assert_contains(header, "void f(const uint16_t *x, uint16_t *y);");
}

START_TEST(a_stem_never_becomes_code)
{
    write_specs();
    assert_prints("poolc compile b.json --emit c --cpu c99 -o '3 \"@TABLE@%s\\' &&"
                  "cc -Werror -c 3*.c -o b.o && cc -Werror -fsyntax-only 3*.h &&"
                  "nm -g --defined-only b.o | grep -o 'poolc.*'",
                  "poolc_3___TABLE__s__table\n");
}

START_TEST(plain_c_has_no_extensions)
{
    shell("poolc compile \"$SOURCE\"/specs/regression/*.json --emit c --cpu c99 -o plain &&"
          "cc -std=c99 -pedantic-errors -Wall -Wextra -Werror -fsyntax-only plain.c");
    assert_prints("grep -cE '__(attribute|builtin|asm|extension)|pragma' plain.c || true", "0\n");
}

START_TEST(the_widest_vectors_raise_no_warning_in_clang)
{
    shell("poolc compile \"$SOURCE\"/specs/regression/*.json --emit c --cpu x86-64-v4 -o wide &&"
          "clang-19 -Wall -Wextra -Werror -march=x86-64-v4 -fsyntax-only wide.c");
}

START_TEST(fast_math_is_refused_by_the_text)
{
    write_specs();
    shell("poolc compile a.json --emit c --cpu c99 -o a");
    assert_contains(shell_expect(1, "cc -ffast-math -c a.c"), "-fno-fast-math");
}

static const struct {
    const char *flags, *spec, *message;
} refusals[] = {
    {"-o out/k", NULL, "--emit is missing"},
    {"--emit exe -o out/k", NULL, "\"exe\""},
    {"--emit c", NULL, "-o is missing"},
    {"--emit ir -o out/k --arch sm_90 --cpu haswell", NULL, "do not apply"},
    {"--emit c -o out/", NULL, "names a folder"},
    {"--emit obj -o out/k --cpu pentium", NULL, "x86-64-v4"},
    {"--emit obj -o out/k --cpu c99", NULL, "only for --emit c"},
    {"--emit obj -o out/k --target x86_64-ibm-aix", NULL, "riscv64-linux-gnu"},
    {"--emit obj -o out/k --target aarch64-linux-gnu --cpu haswell", NULL, "no CPU of aarch64-linux-gnu"},
    {"--emit c -o out/k --optimize time", NULL, "speed or size"},
    {"--emit c -o out/k --max-stack 3", NULL, "max-stack"},
    {"--emit c -o out/k", "\"name\": \"k_table\", \"input\": [1, 1, 2]", "spec \"k_table\": \"name\""},
    {"--emit c -o out/k", "\"name\": \"f32x4\", \"input\": [1, 1, 2]", "spec \"f32x4\": \"name\""},
    {"--emit c -o out/k", "\"name\": \"norm\", \"input\": [1, 1, 2]", "\"norm\""},
    {"--emit c -o out/k --target thumbv7em-none-eabi", "\"name\": \"huge\", \"input\": [2, 4, 67108864]",
     "spec \"huge\": \"input\" makes x 2147483648 bytes"},
    {"--emit c -o out/k --target thumbv7em-none-eabi",
     "\"name\": \"huge\", \"input\": [null, null, 536870912]",
     "spec \"huge\": \"input\" makes x 2147483648 bytes"},
    {"--emit c -o out/k", "\"name\": \"f\", \"input\": [null, 1, 2], \"x_channels\": 2",
     "\"x_channels\" cannot go with an open"},
};

START_TEST(a_refusal_names_its_cause_and_leaves_nothing)
{
    write_specs();
    char text[256];
    snprintf(text, sizeof text, "{\"op\": \"max\", \"kernel\": 2, %s}",
             refusals[_i].spec ? refusals[_i].spec : "\"input\": [1, 1, 2]");
    write_text("a.json", text);
    setenv("FLAGS", refusals[_i].flags, 1);
    const char *message = shell_expect(2, "poolc compile b.json a.json $FLAGS");
    assert_contains(message, refusals[_i].message);
    assert_prints("ls -A | xargs", "a.json b.json\n");
}

START_TEST(no_spec_may_have_the_name_of_an_output_function)
{
    write_text("a.json", "[{\"name\": \"f_output\", \"op\": \"avg\", \"input\": [1, 1, 4], \"kernel\": 2},"
                         " {\"name\": \"f\", \"op\": \"max\", \"input\": [null, 1, 4], \"kernel\": 2}]");
    const char *message = shell_expect(2, "poolc compile a.json --emit c -o k");
    assert_contains(message, "spec \"f\": \"name\" gives the function f_output");
    shell("sed s/null/1/ a.json >b.json && poolc compile b.json --emit c -o k");
}

START_TEST(a_failed_write_keeps_the_earlier_output)
{
    write_specs();
    shell("echo earlier > k.c; mkdir k.h");
    shell_expect(1, "poolc compile a.json --emit c -o k");
    assert_prints("cat k.c; ls -A | xargs", "earlier\na.json b.json k.c k.h\n");
}

#if HAVE_LLVM
/* On AVX-512 these hold accesses of 8 and of 16 lanes with one count, and enough masks to spill them. */
START_TEST(masks_of_two_widths_stay_apart)
{
    write_text("a.json",
               "[{\"op\": \"max\", \"dtype\": \"u8\", \"input\": [1, 6, 9, 13], \"kernel\": \"global\","
               "  \"indices\": true, \"index_type\": \"i32\", \"clamp\": [109, 201]},"
               " {\"op\": \"max\", \"input\": [1, 7, 7, 15], \"kernel\": \"global\","
               "  \"indices\": true, \"index_type\": \"tap\"}]");
    assert_contains(shell("poolc test a.json --schedule all"), " passed, 0 failed");
}

/* Runs the function on a painted stack, and prints how much of it was touched. */
static const char stack_gauge[] =
    "#include \"k.h\"\n#include <stdio.h>\n#include <string.h>\n#include <ucontext.h>\n"
    "#ifdef OPEN\n#define SHAPE , (int64_t[]){1, 32, 20, 20}\n#else\n#define SHAPE\n#endif\n"
    "static float x[1 << 20], y[1 << 20], z[1 << 20];\n"
    "static char stack[1 << 17], *top;\n"
    "static void run(void) { top = __builtin_frame_address(0); f(x, y, z SHAPE); }\n"
    "int main(void) {\n"
    "    ucontext_t here, there;\n"
    "    getcontext(&there);\n"
    "    there.uc_stack = (stack_t){.ss_sp = memset(stack, 'p', sizeof stack), .ss_size = sizeof stack};\n"
    "    there.uc_link = &here;\n"
    "    makecontext(&there, run, 0);\n"
    "    swapcontext(&here, &there);\n"
    "    return printf(\"%d\", (int)(top - stack - strspn(stack, \"p\"))) < 0;\n"
    "}\n";

static long stated_stack(const char *flags)
{
    setenv("FLAGS", flags, 1);
    long stated = strtol(shell("poolc compile a.json --emit obj -o k $FLAGS &&"
                               "sed -n 's/.*Stack: at most //p' k.h"),
                         NULL, 10);
    long used = strtol(shell("cc $(grep -q f_output k.h && echo -DOPEN) gauge.c k.o && ./a.out"), NULL, 10);
    ck_assert_int_gt(used, 0);
    ck_assert_int_le(used, stated);
    return stated;
}

START_TEST(the_stack_is_as_stated_and_capped)
{
    write_text("gauge.c", stack_gauge);
    write_text("a.json",
               "{\"name\": \"f\", \"op\": \"max\", \"pass\": \"backward\", \"input\": [1, 32, 20, 20],"
               " \"layout\": \"nhwc\", \"kernel\": 5, \"stride\": 1, \"pad\": 2}");
    ck_assert_int_gt(stated_stack(""), 1024);
    ck_assert_int_le(stated_stack("--max-stack 1024"), 1024);
    const char *message = shell_expect(2, "poolc compile a.json --emit obj -o none --max-stack 256");
    assert_contains(message, "spec \"f\": needs");

    shell("sed -i 's/32, 20/null, null/' a.json");
    ck_assert_int_le(stated_stack("--max-stack 4096"), 4096);
}

START_TEST(assembly_and_llvm_text_hold_the_functions)
{
    write_specs();
    shell("poolc compile b.json --emit asm -o k && grep -q '^norm:' k.s &&"
          "poolc compile b.json --emit llvm -o k && grep -q '^define void @norm(ptr' k.ll");
}

#else
START_TEST(machine_code_says_that_it_needs_llvm)
{
    write_specs();
    assert_contains(shell_expect(1, "poolc compile a.json --emit obj -o k"), "without LLVM");
}
#endif

START_TEST(emitted_c_names_its_parts_and_values)
{
    write_text("a.json",
               "{\"op\": \"max\", \"input\": [1, 4, 9, 1000], \"kernel\": 3, \"stride\": 2, \"pad\": 1}");
    const char *source = shell("poolc compile a.json --emit c --cpu x86-64-v3 -o k && cat k.c");
    const char *const parts[] = {"/* Border", "/* Interior", "/* Redo after a NaN", " x_offset", " y_offset"};
    for (int i = 0; i < COUNT_OF(parts); i++)
        ck_assert_msg(strstr(source, parts[i]), "%s is missing", parts[i]);
    assert_prints("grep -cE ' v[0-9]+ = ' k.c || true", "0\n");
}
END_TEST

START_TEST(ir_is_written_alone_for_a_cpu_or_a_gpu)
{
    write_specs();
    const char *ir = shell("poolc compile a.json b.json --emit ir --cpu x86-64-v3 -o out/k && cat out/k.ir");
    assert_contains(ir, "; lp f32 ncw channels=1 size=2 kernel=2\n");
    assert_contains(ir, "    output i64 indices\n");
    assert_contains(ir, " = sqrt f32");
    assert_prints("ls out; grep -o '^kernel [a-z0-9_]*' out/k.ir",
                  "k.ir\nkernel poolc_x86_64_v3_peak\nkernel poolc_x86_64_v3_norm\n");
    assert_prints(
        "poolc compile b.json --emit ir --arch sm_90 -o out/k && grep -o '^kernel [a-z0-9_]*' out/k.ir",
        "kernel poolc_wide_norm\nkernel poolc_narrow_norm\n");

    write_text("notes.ir", "mine");
    shell_expect(2, "poolc compile b.json --emit ir -o notes");
    assert_prints("cat notes.ir", "mine");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, ir_is_written_alone_for_a_cpu_or_a_gpu);
    tcase_add_test(tests, emitted_c_names_its_parts_and_values);
    tcase_add_loop_test(tests, outputs_link_into_one_program_in_c_and_cpp, 0, LINKED_FORMATS);
    tcase_add_loop_test(tests, an_open_batch_is_given_at_each_call, 0, LINKED_FORMATS);
    tcase_add_loop_test(tests, one_function_serves_every_length, 0, LINKED_FORMATS);
    tcase_add_test(tests, equal_layers_share_their_kernels);
    add_table_test(tests, output_is_reproducible, formats);
    if (!SANITIZED) /* sanitizers hold on to freed memory */
        add_table_test(tests, memory_follows_the_output, texts);
    tcase_add_test(tests, the_header_gives_shapes_and_stack);
    tcase_add_test(tests, a_stem_never_becomes_code);
    tcase_add_test(tests, plain_c_has_no_extensions);
    tcase_add_test(tests, the_widest_vectors_raise_no_warning_in_clang);
    tcase_add_test(tests, fast_math_is_refused_by_the_text);
    add_table_test(tests, a_refusal_names_its_cause_and_leaves_nothing, refusals);
    tcase_add_test(tests, no_spec_may_have_the_name_of_an_output_function);
    tcase_add_test(tests, a_failed_write_keeps_the_earlier_output);
#if HAVE_LLVM
    tcase_add_test(tests, masks_of_two_widths_stay_apart);
    tcase_add_test(tests, the_stack_is_as_stated_and_capped);
    tcase_add_test(tests, assembly_and_llvm_text_hold_the_functions);
#else
    skip_tests(3, "objects and assembly need LLVM");
    tcase_add_test(tests, machine_code_says_that_it_needs_llvm);
#endif
}
