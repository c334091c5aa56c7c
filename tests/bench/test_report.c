/* What scripts/bench makes of made-up results. */
#include "tests/shell.h"

#define RESULTS "\"$SOURCE/tests/bench/results.json\""
#define COPY_TREE                                                                                            \
    "mkdir bench docs && cp -r \"$SOURCE/scripts\" . && cp -r \"$SOURCE/bench/report\" bench && cp "         \
    "\"$SOURCE/docs/performance.md\" docs && cp \"$SOURCE/README.md\" ."
#define BENCH "PYTHONDONTWRITEBYTECODE=1 \"$SOURCE/scripts/bench\" "

START_TEST(ratios_are_against_the_best_mode_of_the_best_library_and_of_halide)
{
    const char *text = shell(BENCH "--from " RESULTS " | tr -s ' '");
    assert_contains(text, "\nahead 1.0 ~18.0 wrong 0.9 18.00 0.90 80% 10\n");
    assert_contains(text, "\nbehind 4.0 8.0 2.0 - 0.50 - 20% 0.80 20\n");
    assert_contains(text, "\nalone 2.0 - - - - - 40% 90\n");
    assert_contains(text, "\nmade-up 1 thread 3 3.00 0.80 0.90 0.90 40% 20% 20 90\n");
    assert_contains(text, "\nmade-up 1 thread 6.0 (2) 0.5 (1) 0.9 (1)\n");
}
END_TEST

START_TEST(a_later_piece_replaces_an_earlier_one)
{
    shell("sed 's/18e-6/32e-6/; s/alone/apart/' " RESULTS " >later.json");
    shell(BENCH "--from " RESULTS " later.json -o joined");
    assert_contains(shell(BENCH "--from joined.json --summary | tr -s ' '"), "\nmade-up 1 thread 4 4.00 ");
}
END_TEST

START_TEST(publishing_rewrites_the_figures_alone)
{
    shell(COPY_TREE " && scripts/bench --from " RESULTS " --publish");
    assert_contains(shell("cat docs/performance.md"), "| behind | 1 thread | Tortoise | 0.50 | 0.80 | 20% |");
    assert_contains(shell("cat docs/performance.md"), "| ahead | 1 thread | Halide | 0.90 |  | 80% |");
    assert_contains(shell("cat README.md"), "| made-up | 3.00 | 0.80 | 0.90 | 0.90 | 40% | 20% |");
    shell("prose() { sed '/^<!-- scripts/,/^<!-- to here/d' \"$1/docs/performance.md\"; }; "
          "[ \"$(prose .)\" = \"$(prose \"$SOURCE\")\" ]");
    assert_contains(
        shell("python3 -c 'import xml.dom.minidom as x; print(x.parse(\"docs/performance.svg\").toxml())'"),
        "<title>ahead: 18.00× Hare</title>");
}
END_TEST

START_TEST(a_crowded_run_is_not_published)
{
    shell(COPY_TREE " && sed 's/\"bytes\"/\"crowded\": true, &/' " RESULTS " >crowded.json");
    assert_contains(shell_expect(1, "scripts/bench --from crowded.json --publish"), "too few free cores");
    shell("cmp docs/performance.md \"$SOURCE/docs/performance.md\"");
}
END_TEST

START_TEST(mistakes_show_before_anything_is_installed)
{
    assert_contains(shell_expect(2, BENCH "missing.json"), "missing.json is not a file");
    assert_contains(shell_expect(2, BENCH "--threads 0"), "--threads must be");
    assert_contains(shell_expect(1, "echo [] >list.json && " BENCH "--from list.json"), "holds no results");
    assert_contains(shell(BENCH "--help"), "PEERS_CONDA");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, ratios_are_against_the_best_mode_of_the_best_library_and_of_halide);
    tcase_add_test(tests, a_later_piece_replaces_an_earlier_one);
    tcase_add_test(tests, publishing_rewrites_the_figures_alone);
    tcase_add_test(tests, a_crowded_run_is_not_published);
    tcase_add_test(tests, mistakes_show_before_anything_is_installed);
}
