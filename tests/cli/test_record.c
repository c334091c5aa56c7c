/* poolc test --record onto one of its own inputs. */
#include "tests/shell.h"

#define MAX "\"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 2"
#define X "\"x\": [1, 2.50, -3, -4]"

static const struct {
    const char *before, *after;
} edits[] = {
    {"\xef\xbb\xbf// top ]\n[{\"name\": \"b\", \"op\": 7}, /* } */ {\"name\": \"a\", \"note\": "
     "\"\\\"]\", " MAX ", \"cases\": [{\"note\": \"n\", " X ", \"y\": [0, 0], /* why */},]},\n] // end",
     "\xef\xbb\xbf// top ]\n[{\"name\": \"b\", \"op\": 7}, /* } */ {\"name\": \"a\", \"note\": "
     "\"\\\"]\", " MAX ", \"cases\": [{\"note\": \"n\", " X ", \"y\": [2.5, -3], /* why */},]},\n] // end"},
    {"{\"name\": \"a\", " MAX ", \"cases\": [{" X " // x\n}]}",
     "{\"name\": \"a\", " MAX ", \"cases\": [{" X ",\n     \"y\": [2.5, -3] // x\n}]}"},
    {"{\"name\": \"a\", " MAX ", \"indices\": true, \"c\\u0061ses\": [{\"indices\": [], \"y\": [], " X "}]}",
     "{\"name\": \"a\", " MAX
     ", \"indices\": true, \"c\\u0061ses\": [{\"indices\": [1, 2], \"y\": [2.5, -3], " X "}]}"},
    {"{\"name\": \"a\", " MAX ", \"cases\": [{" X ", \"y\": [2.50 /* right */, -3]}]}",
     "{\"name\": \"a\", " MAX ", \"cases\": [{" X ", \"y\": [2.50 /* right */, -3]}]}"},
};

START_TEST(only_the_outputs_of_the_chosen_specs_change)
{
    write_text("s.json", edits[_i].before);
    assert_prints("poolc test . s.json --name a --record s.json && cat s.json", edits[_i].after);
}

START_TEST(specs_without_cases_get_them)
{
    write_text("s.json", "[{" MAX ", // one\n}, {\"name\": \"a\", \"cases\": [], " MAX "}]");
    shell("poolc test s.json --record s.json && cp s.json once && poolc test s.json --record s.json && cmp "
          "s.json once");
    assert_prints("grep -c '\"name\": \"plain' s.json; grep -c '// one' s.json", "2\n1\n");
    assert_prints("poolc test s.json --backend reference", "2 passed, 0 failed\n");
}

START_TEST(specs_from_elsewhere_are_added_once)
{
    write_text("s.json", "{\"name\": \"s\", " MAX "} // kept");
    write_text("t.json", "{\"name\": \"t\", " MAX "}");
    shell("poolc test . --record s.json && poolc test . --record s.json && grep -q kept s.json");
    assert_prints("poolc test s.json --backend reference", "2 passed, 0 failed\n");
    write_text("t.json", "{\"name\": \"t\", " MAX ", \"stride\": 1}");
    assert_contains(shell_expect(2, "poolc test . --record s.json"), "\"name\" is taken in ./s.json");
}

START_TEST(an_onnx_runtime_test_is_not_rewritten)
{
    shell("cp \"$SOURCE/tests/cli/onnx_operators.jsonc\" s.jsonc && cp s.jsonc kept");
    assert_contains(shell_expect(2, "poolc test s.jsonc --record s.jsonc"), "record it to another file");
    shell("cmp s.jsonc kept");
}

void add_tests(TCase *tests)
{
    add_table_test(tests, only_the_outputs_of_the_chosen_specs_change, edits);
    tcase_add_test(tests, specs_without_cases_get_them);
    tcase_add_test(tests, specs_from_elsewhere_are_added_once);
    tcase_add_test(tests, an_onnx_runtime_test_is_not_rewritten);
}
