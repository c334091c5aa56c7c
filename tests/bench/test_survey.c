/* That scripts/survey measures and reports, whatever the figures are. */
#include "tests/shell.h"

/* In a tree of its own, which takes the results. */
#define COPY_TREE                                                                                            \
    "mkdir -p bench docs build/bench && ln -s \"$BUILD/bench/probe\" build/bench && cp -r "                  \
    "\"$SOURCE/scripts\" "                                                                                   \
    "\"$SOURCE/specs\" . && cp -r \"$SOURCE/bench/report\" \"$SOURCE/bench/survey\" bench && cp "            \
    "\"$SOURCE/docs/performance.md\" docs"
#define SURVEY "BUILD_DIR=build scripts/survey "

static const struct {
    const char *arguments, *title, *spec;
} parts[] = {
    {"sweep --count 1", "Share of the streaming limit", "sweep0"},
    {"windows --name unpool_nwc_100", "ten times the window", "unpool_nwc_100"},
    {"specials --name mnist_pool_nhwc", "one NaN in 2,000", "mnist_pool_nhwc"},
    {"planner --name mobilenet2_head_u8_nhwc", "best candidate", "mobilenet2_head_u8_nhwc"},
    {"compile --count 2", "Compile time", "far1"},
};

START_TEST(a_part_names_its_worst_specs_and_is_not_published_unless_whole)
{
    shell(COPY_TREE);
    const char *text = shell_expectf(0, SURVEY "--seconds 0.001 %s", parts[_i].arguments);
    assert_contains(text, parts[_i].title);
    assert_contains(text, parts[_i].spec);
    assert_contains(shell_expect(1, SURVEY "--publish"), "nothing to publish");
    shell("mv build/bench/survey/partial build/bench/survey/whole && " SURVEY "--publish");
    assert_contains(shell("sed -n '/^<!-- scripts.survey/,/^<!-- to/p' docs/performance.md"),
                    parts[_i].title);
}
END_TEST

START_TEST(mistakes_are_named)
{
    shell(COPY_TREE);
    assert_contains(shell_expect(2, SURVEY "swep"), "swep is no part");
    assert_contains(shell_expect(1, SURVEY "sweep --name nobody"), "no spec named");
    assert_contains(shell_expect(1, SURVEY "sweep --cpu abacus"), "\"abacus\" is unknown");
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, a_part_names_its_worst_specs_and_is_not_published_unless_whole, parts);
    tcase_add_test(tests, mistakes_are_named);
}
