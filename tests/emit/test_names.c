/* A name is refused, or what is emitted for it compiles. The words of the compilers' own headers are tried.
 */
#include "files/spec_file.h"
#include "templates/taken_names.h"
#include "tests/shell.h"

#include <stdio.h>
#include <stdlib.h>

#define STRICT " -Wall -Wextra -Werror -fsyntax-only "
#define LIBRARY "-include stdio.h -include stdlib.h -include string.h -include math.h"

static const struct {
    const char *flags, *preprocess, *check;
    bool (*also_taken)(const char *name);
} outputs[] = {
#ifdef __x86_64__
    {"--emit c", "cc -E -dD k.c; clang-19 -E -dD k.c", "cc" STRICT "k.c && clang-19" STRICT "k.c", NULL},
#endif
    {"--emit c --cpu c99", "cc -E -dD k.c; c++ -E -dD -xc++ " LIBRARY " k.h",
     "cc" STRICT "k.c && c++ -xc++ " LIBRARY STRICT "k.h && clang-19 -xc++ " LIBRARY STRICT "k.h", NULL},
    {"--emit c --cpu aarch64",
     "clang-19 --target=aarch64-none-elf -ffreestanding -E -dD -include arm_neon.h -xc k.h",
     "clang-19 --target=aarch64-none-elf -ffreestanding -include arm_neon.h -xc" STRICT "k.h",
     neon_takes_name},
#ifdef NVCC
    {"--emit cuda", NVCC " -E -Xcompiler -dD k.cu", NVCC " -x cu -c k.h -o k.o", cuda_takes_name},
#endif
};

/* Leaves out the vector types and names of the output itself, whose refusals test_compile.c checks. */
#define WORDS                                                                                                \
    "grep -oE '\\b[A-Za-z]\\w*' | grep -vE '^([iuf][0-9]+x[0-9]+|k_table|first_spec|second_spec)$' | sort "  \
    "-u"

START_TEST(every_word_of_the_headers_is_refused_or_compiles)
{
    write_text("a.json",
               "[{\"name\": \"first_spec\", \"op\": \"lp\", \"input\": [1, 3, 9, 9], \"kernel\": 3},"
               " {\"name\": \"second_spec\", \"op\": \"max\", \"dtype\": \"f16\", \"input\": [1, 3, 9, 9], "
               "\"kernel\": 3}]");
    char *words = strdup(shell_expectf(0, "poolc compile a.json %s -o k && { %s; } | " WORDS,
                                       outputs[_i].flags, outputs[_i].preprocess));
    FILE *specs = fopen("names.json", "w");
    ck_assert_ptr_nonnull(specs);
    int accepted = 0;
    for (char *rest = words, *word; *(word = strsep(&rest, "\n"));)
        if (!name_fault(word) && !(outputs[_i].also_taken && outputs[_i].also_taken(word)))
            fprintf(specs, "%c{\"name\": \"%s\", \"op\": \"max\", \"input\": [1, 1, 1], \"kernel\": 1}\n",
                    accepted++ ? ',' : '[', word);
    ck_assert(fputs("]", specs) >= 0 && fclose(specs) == 0);
    ck_assert_int_gt(accepted, 10);
    shell_expectf(0, "poolc compile a.json names.json %s -o k && %s", outputs[_i].flags, outputs[_i].check);
    free(words);
}

static const struct {
    const char *name, *flags;
    int status;
} verdicts[] = {
    {"uint", "--emit c", 2},
    {"M_PI", "--emit c", 2},
    {"optind", "--emit c", 2},
    {"loc1", "--emit c", 0},
    {"max", "--emit c", 0},
    {"max", "--emit cuda", 2},
    {"cudaMalloc", "--emit cuda", 2},
    {"b", "--emit cuda", 0},
    {"vmaxq_f32", "--emit c --cpu x86-64", 0},
    {"vmaxq_f32", "--emit c --cpu aarch64", 2},
    {"vgg_f32", "--emit c --cpu aarch64", 0},
};

START_TEST(a_name_is_refused_only_where_it_is_taken)
{
    const char *said = shell_expectf(
        verdicts[_i].status,
        "echo '{\"name\": \"%s\", \"op\": \"max\", \"input\": [1, 1, 1], \"kernel\": 1}' >a.json &&"
        "poolc compile a.json %s -o k",
        verdicts[_i].name, verdicts[_i].flags);
    assert_contains(said, verdicts[_i].status ? "\"name\"" : "");
}

START_TEST(a_name_that_begins_as_a_cpu_ends_keeps_its_own_kernels)
{
    write_text("a.json", "[{\"name\": \"a\", \"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 2},"
                         " {\"name\": \"v3_a\", \"op\": \"avg\", \"input\": [1, 1, 4], \"kernel\": 2}]");
    assert_prints("poolc compile a.json --emit c --target x86_64-linux-gnu -o k &&"
                  "grep '^static void' k.c | sort -u | wc -l",
                  "6\n");
}

void add_tests(TCase *tests)
{
    add_table_test(tests, every_word_of_the_headers_is_refused_or_compiles, outputs);
    add_table_test(tests, a_name_is_refused_only_where_it_is_taken, verdicts);
    tcase_add_test(tests, a_name_that_begins_as_a_cpu_ends_keeps_its_own_kernels);
}
