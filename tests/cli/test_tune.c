/* poolc tune and tuning files, from a shell. Nothing here depends on which kernel is faster. */
#include "tests/shell.h"

#define FIXTURE "\"$SOURCE/tests/cli/first_release.tuning\""
#define STEM_KEY "max f32 nhwc channels=8 size=40,40 kernel=3,3 stride=2,2 pad=1:0,1:0"
#define STEM_SCHEDULE "channels=4 strip=4 tile=1,1,1 carry=0 lanes_first=0 prefetch=0 unit_kib=1"
#define TUNING(shapes) "{\"poolc_tuning\": 1, \"schedules\": {" shapes "}}"
#define STEM_TUNED(target, schedule) "\"" STEM_KEY "\": {\"" target "\": \"" schedule "\"}"
#define COMPILE "poolc compile net.json --emit c --cpu x86-64 "
#define EXPLAIN "poolc explain net.json --name stem --cpu x86-64"

static void write_specs(void)
{
    write_text("net.json",
               "[{\"name\": \"stem\", \"op\": \"max\", \"input\": [1, 40, 40, 8], \"layout\": \"nhwc\","
               "  \"kernel\": 3, \"stride\": 2, \"pad\": 1},"
               " {\"name\": \"stem_by_3\", \"op\": \"max\", \"input\": [3, 40, 40, 8], \"layout\": \"nhwc\","
               "  \"kernel\": 3, \"stride\": 2, \"pad\": 1},"
               " {\"name\": \"head\", \"op\": \"avg\", \"input\": [1, 7, 7, 64], \"layout\": \"nhwc\","
               "  \"kernel\": \"global\"}]");
}

START_TEST(the_first_releases_file_goes_in_and_comes_out_the_same)
{
    write_specs();
    assert_prints("poolc tune --import " FIXTURE, "imported 3 schedules\n");
    assert_contains(shell(EXPLAIN), STEM_SCHEDULE " (the JIT uses this one)");
    assert_prints("poolc cache clear >/dev/null && poolc tune --export a/b.tuning && cmp a/b.tuning " FIXTURE,
                  "");
}
END_TEST

START_TEST(a_file_as_people_edit_it_means_the_same)
{
    write_text("edited", "\xef\xbb\xbf// ours\r\n{\"schedules\": {\r\n"
                         "\"max f32 nhwc channels=8 size=40,40 kernel=3 stride=2 pad=1\":\r\n"
                         "{\"x86-64\": \"" STEM_SCHEDULE "\",}}, \"poolc_tuning\": 1}\r\n");
    write_specs();
    assert_prints("poolc tune --import edited", "imported 1 schedule\n");
    assert_contains(shell(EXPLAIN), STEM_SCHEDULE " (the JIT uses this one)");
}
END_TEST

START_TEST(export_keeps_what_other_machines_wrote)
{
    write_text("team", TUNING(STEM_TUNED("next-years-chip", "warp=9")));
    const char *merged = shell("poolc tune --import " FIXTURE " && poolc tune --export team && cat team");
    assert_contains(merged, "\"next-years-chip\": \"warp=9\"");
    assert_contains(merged, STEM_SCHEDULE);
    assert_prints("poolc tune --import team", "imported 4 schedules\n");
}
END_TEST

START_TEST(export_overwrites_no_other_kind_of_file)
{
    write_specs();
    assert_contains(shell_expect(2, "cp net.json kept && poolc tune --export net.json"), "not a tuning file");
    shell("cmp kept net.json");
}
END_TEST

START_TEST(compile_depends_on_the_file_and_not_on_the_cache)
{
    write_specs();
    assert_prints(COMPILE "-o planned/k && " COMPILE "-o tuned/k --tuning " FIXTURE, "");
    shell_expect(1, "cmp -s planned/k.c tuned/k.c");
    shell("poolc tune --import " FIXTURE " && " COMPILE "-o again/k && cmp planned/k.c again/k.c");
    shell(COMPILE "-o again/k --tuning " FIXTURE " && cmp tuned/k.c again/k.c");

    /* Portable output takes each variant's own. */
    assert_prints("for how in '-o all/k' '-o some/k --tuning " FIXTURE "'; do "
                  "eval poolc compile net.json --emit c --target x86_64-linux-gnu $how; done",
                  "");
    shell_expect(1, "cmp -s all/k.c some/k.c");
}
END_TEST

static const struct {
    const char *text, *report;
} misfits[] = {
    {TUNING(STEM_TUNED("x86-64", "spiral=3")), "cannot read the schedule"},
    {TUNING(STEM_TUNED("x86-64", "channels=4 strip=4 tile=1,9999,9999")), "does not fit"},
};

START_TEST(a_schedule_that_no_longer_fits_gives_way_to_the_planners)
{
    write_specs();
    write_text("old", misfits[_i].text);
    const char *said = shell(COMPILE "-o planned/k && " COMPILE "-o old.out/k --tuning old");
    assert_contains(said, "old: spec \"stem\": tuned for x86-64, but");
    assert_contains(said, misfits[_i].report);
    shell("cmp planned/k.c old.out/k.c");

    said = shell("poolc tune --import old");
    assert_contains(said, misfits[_i].report);
    assert_contains(said, "imported 0 schedules");
    ck_assert_ptr_null(strstr(shell(EXPLAIN), "tuned"));
}
END_TEST

START_TEST(compile_says_when_the_file_is_for_another_cpu)
{
    write_specs();
    write_text("other", TUNING(STEM_TUNED("znver4", STEM_SCHEDULE)));
    assert_contains(shell(COMPILE "-o k --tuning other"),
                    "tuned for znver4, but this output has no kernel for it");
}
END_TEST

static const struct {
    const char *text, *message;
} bad_files[] = {
    {"[]", "not a tuning file"},
    {"{\"schedules\": {}}", "not a tuning file"},
    {"{\"poolc_tuning\": 1, \"schedules\": {}, \"schedule\": {}}", "not a tuning file"},
    {"{\"poolc_tuning\": 2, \"plans\": []}", "\"poolc_tuning\" is 2; this release reads version 1"},
    {"{\"poolc_tuning\": 1,\n\"schedules\": {", "bad:2:"},
    {TUNING(STEM_TUNED("x86-64", STEM_SCHEDULE) ", \"max f32 nhwc channels=0 size=4,4 kernel=2\": {}"),
     "bad: \"max f32 nhwc channels=0 size=4,4 kernel=2\": "},
    {TUNING("\"" STEM_KEY "\": \"strip=4\""), "a schedule for each target"},
    {TUNING("\"" STEM_KEY "\": {\"x86-64\": 4}"), "\"x86-64\" must have a schedule"},
    {TUNING(STEM_TUNED("x86-64", "strip=4\\nstrip=8")), "\"x86-64\" must have a schedule"},
    {TUNING(STEM_TUNED("x86\\n64", "strip=4")), "a target's name"},
    {TUNING(
         STEM_TUNED("x86-64", "strip=4") ", \"max f32 nhwc channels=8 size=40,40 kernel=3 stride=2 pad=1\":"
                                         "{\"x86-64\": \"strip=8\"}"),
     "another spelling"},
};

START_TEST(a_bad_file_is_refused_whole)
{
    write_specs();
    write_text("bad", bad_files[_i].text);
    assert_contains(shell_expect(2, "poolc tune --import bad"), bad_files[_i].message);
    assert_contains(shell_expect(2, COMPILE "-o k --tuning bad"), bad_files[_i].message);
    assert_prints("ls", "bad\nnet.json\n");
}
END_TEST

static const struct {
    const char *command;
    int status;
    const char *message;
} mistakes[] = {
    {"poolc tune", 2, "no spec file"},
    {"poolc tune --export out --name stem", 2, "no spec file"},
    {"poolc tune net.json --import " FIXTURE, 2, "--import takes one tuning file"},
    {"poolc tune net.json --seconds soon", 2, "--seconds"},
    {"poolc tune net.json --device abacus", 2, "give cpu"},
    {"POOLC_CACHE=off poolc tune net.json", 1, "which is off"},
    {"POOLC_CACHE=read-only poolc tune net.json", 1, "which is read-only"},
};

START_TEST(mistakes_show_before_any_work)
{
    write_specs();
    assert_contains(shell_expect(mistakes[_i].status, mistakes[_i].command), mistakes[_i].message);
    assert_prints("ls", "net.json\n");
}
END_TEST

#if HAVE_LLVM && defined(__x86_64__)
START_TEST(the_jit_uses_a_kept_schedule_until_it_is_forgotten)
{
    write_specs();
    shell("cp " FIXTURE " team && poolc tune --import team && poolc test net.json --cpu x86-64");
    assert_contains(shell("poolc cache list | grep LLVM"), STEM_SCHEDULE);
    assert_prints("poolc tune net.json --forget --cpu x86-64 --export team",
                  "forgot 2 schedules for x86-64\n");
    ck_assert_ptr_null(strstr(shell(EXPLAIN), "tuned"));
    assert_prints("grep -c 'channels=.* strip' team", "1\n");
}
END_TEST

START_TEST(tuning_leaves_the_cache_and_the_file_in_agreement)
{
    write_specs();
    const char *table = shell("poolc tune net.json --seconds 0.5 --export tuned");
    assert_contains(table, "that of stem");
    shell("poolc tune --export kept && cmp tuned kept && poolc test net.json");
}
END_TEST

START_TEST(without_time_only_the_planners_schedule_and_the_kept_one_meet)
{
    write_specs();
    const char *command = "poolc tune net.json --name stem --cpu x86-64 --seconds 0";
    assert_contains(shell(command), " 1/");
    shell("poolc tune --import " FIXTURE);
    assert_contains(shell(command), " 2/");
}
END_TEST
#endif

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_first_releases_file_goes_in_and_comes_out_the_same);
    tcase_add_test(tests, a_file_as_people_edit_it_means_the_same);
    tcase_add_test(tests, export_keeps_what_other_machines_wrote);
    tcase_add_test(tests, export_overwrites_no_other_kind_of_file);
    tcase_add_test(tests, compile_depends_on_the_file_and_not_on_the_cache);
    add_table_test(tests, a_schedule_that_no_longer_fits_gives_way_to_the_planners, misfits);
    tcase_add_test(tests, compile_says_when_the_file_is_for_another_cpu);
    add_table_test(tests, a_bad_file_is_refused_whole, bad_files);
    add_table_test(tests, mistakes_show_before_any_work, mistakes);
#if HAVE_LLVM && defined(__x86_64__)
    tcase_add_test(tests, the_jit_uses_a_kept_schedule_until_it_is_forgotten);
    tcase_add_test(tests, tuning_leaves_the_cache_and_the_file_in_agreement);
    tcase_add_test(tests, without_time_only_the_planners_schedule_and_the_kept_one_meet);
#else
    skip_tests(3, "timing schedules needs LLVM and x86-64");
#endif
}
