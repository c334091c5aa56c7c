#include "files/file.h"
#include "files/spec_file.h"
#include "files/spec_keys.h"
#include "tests/shell.h"
#include "verify/random_spec.h"

#include <stdlib.h>
#include <unistd.h>

/* Single quotes stand for double ones here. Returns the first spec's shape key, or why there is none. */
static const char *read_text(const char *text)
{
    static struct poolc_error error;
    char *json = strdup(text);
    for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    struct spec_list list = {0};
    if (spec_list_parse(&list, "f.json", json, strlen(json), &error) == POOLC_OK) {
        if (list.specs->refusal)
            error = *list.specs->refusal;
        else
            problem_key(&list.specs->problem, error.message);
    }
    spec_list_free(&list);
    free(json);
    return error.message;
}

#define STEM "'op': 'max', 'input': [1, 8, 8, 4], 'layout': 'nhwc', 'kernel': 3"

static const char *const untidy[] = {
    "{" STEM "}",
    "[{" STEM "}]",
    "\xef\xbb\xbf{" STEM "}",
    "// caf\xe9\r\n{\r\n" STEM " // 'stride': 1\r\n}\r\n",
    "// an old Mac\r{" STEM "}",
    "[/* [ */ {" STEM ", /**/ }, // last\n]",
    "{" STEM ", 'note': 'a \\' // b /* c ,] NaN \\\\'}",
    "{'op': 'MAX', 'input': [1.0, 8e0, 8, 4,], 'layout': 'NHWC', 'kernel': 3.0, 'dtype': 'float32'}",
    "{" STEM ", 'stride': [3, 3], 'pad': 'VALID', 'dilation': 1, 'clamp': [null, null], '$schema': 'x'}",
};

START_TEST(untidy_files_mean_the_same)
{
    ck_assert_str_eq(read_text(untidy[_i]), "max f32 nhwc channels=4 size=8,8 kernel=3,3");
}
END_TEST

static const struct {
    const char *text, *message;
} faults[] = {
    {"", "f.json: is empty"},
    {"[]", "f.json: holds no spec"},
    {"[{" STEM "}, 3]", "f.json: entry 2 is 3"},
    {"{\n  'op': 'max'\n  'kernel': 2}", "f.json:3:3: "},
    {"/* \xc3\xa9 */ [NaN, -Infinity, oops]", "f.json:1:26: "},
    {"{\r\n'op': max}", "f.json:2:7: "},
    {"{'op': 'max',\n 'op': 'avg'}", "f.json:2:2: duplicate object key near '\"op\"'"},
    {"[{" STEM "},", "cut off"},
    {"{'op': 'ma", "cut off"},
    {"{" STEM "} /* and", "comment is never closed"},
    {"{" STEM "}\n{" STEM "}", "f.json:2:1: text follows"},
    {"[,]", "f.json:1:2: "},
    {"{" STEM ", 'note': 'caf\xe9'}", "not UTF-8"},
    {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "f.json:1:33: lists and objects nest deeper"},
    {"{" STEM ", 'stride': 99999999999999999999}", "\"stride\" has the value 1e20"},
    {"{" STEM ", 'clamp': [0, 1e999]}", "\"clamp\" has the value"},
    {"{" STEM ", 'strdie': 2}", "\"strdie\" is an unknown key; did you mean \"stride\"?"},
    {"{" STEM ", 'ceilMode': true}", "did you mean \"ceil_mode\"?"},
    {"{" STEM ", 'padding': 1}", "did you mean \"pad\"?"},
    {"{" STEM ", 'a\\u001b[2J': 1}", "\"a\\u001B[2J\" is an unknown key"},
    {"{'op': null}", "\"op\" is missing or null"},
    {"{'op': 'max', 'input': null}", "\"input\" is missing or null"},
    {"{'op': 'max', 'input': [1, 1, 4], 'kernel': null}", "\"kernel\" is missing or null"},
    {"{'op': 'max', 'input': [1, 1, true], 'kernel': 1}", "\"input\" has the value true"},
    {"{" STEM ", 'strdie': null}", "\"strdie\" is an unknown key"},
    {"{'operator': 'Conv', 'cases': [{}]}", "\"operator\" is \"Conv\""},
};

START_TEST(faults_are_located_and_named)
{
    assert_contains(read_text(faults[_i].text), faults[_i].message);
}
END_TEST

START_TEST(only_clashing_names_are_refused)
{
    const char *const fine[] = {"max",      "avg",    "pool", "x",        "stem_t",
                                "POOL_MAX", "logits", "self", "main_pool"};
    const char *const clashing[] = {"",     "a b", "1a",        "new",    "exp",
                                    "powl", "y1",  "INT32_MAX", "size_t", "NULL"};
    for (int i = 0; i < COUNT_OF(fine); i++)
        ck_assert_msg(!name_fault(fine[i]), "%s", fine[i]);
    for (int i = 0; i < COUNT_OF(clashing); i++)
        ck_assert_msg(name_fault(clashing[i]), "%s", clashing[i]);
}
END_TEST

START_TEST(repeats_of_an_unnamed_spec_merge_but_batches_do_not)
{
    write_text("a.json", "[{\"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 2},"
                         " {\"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": [2], \"stride\": 2},"
                         " {\"op\": \"max\", \"input\": [2, 1, 4], \"kernel\": 2}]");
    struct spec_list list = {0};
    ck_assert_int_eq(spec_list_read(&list, "a.json", NULL), POOLC_OK);
    ck_assert_int_eq(spec_list_make_unique(&list, NULL), POOLC_OK);
    ck_assert_int_eq(list.count, 2);
    ck_assert_int_eq(list.specs[1].batch, 2);
    ck_assert_ptr_null(name_fault(list.specs[0].name));
    spec_list_free(&list);
}
END_TEST

START_TEST(written_specs_read_back_as_the_same_problem)
{
    for (int i = 0; i < 1000; i++) {
        int64_t batch;
        struct poolc_spec spec = random_spec(3, i, &batch);
        struct spec_list list = {0};
        ck_assert_int_eq(spec_list_add(&list, "random", &spec, batch, NULL), POOLC_OK);
        char key[POOLC_KEY_SIZE], brief[SPEC_JSON_SIZE];
        problem_key(&list.specs->problem, key);
        problem_json(&list.specs->problem, batch, brief);
        ck_assert_str_eq(read_text(brief), key);
        json_t *object = spec_with_defaults(list.specs);
        char *complete = json_dumps(object, 0);
        ck_assert_str_eq(read_text(complete), key);
        free(complete);
        json_decref(object);
        spec_list_free(&list);
    }
}
END_TEST

START_TEST(files_past_a_limit_are_refused)
{
    struct spec_list list = {0};
    struct poolc_error error;
    shell("truncate -s 65M large.json; (echo [; yes {}, | head -n 100001; echo ]) >many.json");
    ck_assert_int_eq(spec_list_read(&list, "large.json", &error), POOLC_REFUSED);
    assert_contains(error.message, "limit of 64 MiB");
    ck_assert_int_eq(spec_list_read(&list, "many.json", &error), POOLC_REFUSED);
    assert_contains(error.message, "limit of 100000");
}
END_TEST

static const char *const only_in_files[] = {"name", "note", "error", "cases", "quant", "$schema"};

static void add_null(json_t *object, const char *name)
{
    if (object && !json_object_get(object, name))
        json_object_set_new(object, name, json_null());
}

START_TEST(a_null_key_is_an_absent_one)
{
    for (int i = 0; i < 300; i++) {
        int64_t batch;
        struct poolc_spec spec = random_spec(4, i, &batch);
        struct problem problem;
        ck_assert_int_eq(problem_from_spec(&spec, &problem, NULL), POOLC_OK);
        char key[POOLC_KEY_SIZE], brief[SPEC_JSON_SIZE];
        problem_key(&problem, key);
        problem_json(&problem, batch, brief);
        json_t *object = json_loads(brief, 0, NULL);
        EACH_KEY (each)
            if (!(each->flags & KEY_NOT_IN_FILES))
                add_null(each->flags & KEY_IN_QUANT ? json_object_get(object, "quant") : object, each->name);
        for (int k = 0; k < COUNT_OF(only_in_files); k++)
            add_null(object, only_in_files[k]);
        char *text = json_dumps(object, 0);
        ck_assert_str_eq(read_text(text), key);
        free(text);
        json_decref(object);
    }
}
END_TEST

START_TEST(a_case_may_have_null_for_what_it_does_not_need)
{
    write_text("a.json", "{\"op\": \"max\", \"input\": [1, 1, 2], \"kernel\": 2, \"cases\": [{\"name\": null,"
                         " \"note\": null, \"x\": [1, 2], \"y\": [2], \"indices\": null, \"dx\": null}]}");
    assert_contains(shell("poolc test a.json --backend reference"), "1 passed, 0 failed");
    assert_contains(shell("sed -i 's/\\[2\\]/null/' a.json; ! poolc test a.json --backend reference"),
                    "has 0 numbers in \"y\"");
}
END_TEST

#define CASES "{\"op\": \"max\", \"input\": [1, 1, 2], \"kernel\": 2, \"cases\": ["

static const struct {
    const char *before, *entry, *after, *message;
} floods[] = {
    {"[", "{},", "]", "limit of 100000"},
    {CASES, "{},", "]}", "too many values"},
    {CASES, "[],", "]}", "too many values"},
    {CASES "{\"x\": [", "0,", "]}]}", "max f32"},
    {CASES "{\"x\": [", "\"\",", "]}]}", "max f32"},
    {"{\"", "k", "\": 1}", "unknown key"},
};

START_TEST(a_file_of_any_form_is_read_or_refused_within_a_gigabyte)
{
    const char *said =
        shell_expectf(0,
                      "{ printf '%s'; yes '%s' | tr -d '\\n' | head -c 66060288; printf '%s'; } >a.json;"
                      "ulimit -v 976562; poolc explain a.json || [ $? = 2 ]",
                      floods[_i].before, floods[_i].entry, floods[_i].after);
    assert_contains(said, floods[_i].message);
}
END_TEST

/* The words and the default that the table gives a key. */
static void assert_schema_describes(json_t *described, const struct spec_key *key)
{
    json_t *words = json_object_get(described, "enum"), *fallback = json_object_get(described, "default");
    size_t count = 0;
    for (int i = 0; words && key_word(key, i); i++)
        if (*key_word(key, i))
            ck_assert_pstr_eq(json_string_value(json_array_get(words, count++)), key_word(key, i));
    ck_assert_msg(!json_is_string(json_array_get(words, count)), "the schema has a word too many for %s",
                  key->name);
    ck_assert_msg(words || (key->kind != KEY_WORD && key->kind != KEY_DTYPE),
                  "the schema lacks the words of %s", key->name);
    if (key->kind == KEY_BOOLEAN)
        ck_assert_str_eq(json_is_true(fallback) ? "true" : "false", key_word(key, 0));
    else if (json_is_string(fallback) && *key_word(key, 0))
        ck_assert_str_eq(json_string_value(fallback), key_word(key, 0));
    else
        ck_assert_double_eq(json_number_value(fallback), key->fallback);
}

START_TEST(the_schema_follows_the_table_of_keys)
{
    json_t *schema = json_load_file(SOURCE_DIR "/docs/spec.schema.json", 0, NULL), *keys, *quant;
    ck_assert_int_eq(json_unpack(schema, "{s{s{so}}}", "definitions", "spec", "properties", &keys), 0);
    ck_assert_int_eq(json_unpack(keys, "{s{so}}", "quant", "properties", &quant), 0);
    EACH_KEY (key) {
        if (key->flags & KEY_NOT_IN_FILES)
            continue;
        json_t *owner = key->flags & KEY_IN_QUANT ? quant : keys;
        ck_assert_msg(json_object_get(owner, key->name), "the schema lacks \"%s\"", key->name);
        assert_schema_describes(json_object_get(owner, key->name), key);
        json_object_del(owner, key->name);
    }
    ck_assert_uint_eq(json_object_size(quant), 0);
    for (int i = 0; i < COUNT_OF(only_in_files); i++)
        ck_assert_int_eq(json_object_del(keys, only_in_files[i]), 0);
    ck_assert_uint_eq(json_object_size(keys), 0);
    json_decref(schema);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, untidy_files_mean_the_same, untidy);
    add_table_test(tests, faults_are_located_and_named, faults);
    tcase_add_test(tests, only_clashing_names_are_refused);
    tcase_add_test(tests, repeats_of_an_unnamed_spec_merge_but_batches_do_not);
    tcase_add_test(tests, written_specs_read_back_as_the_same_problem);
    tcase_add_test(tests, files_past_a_limit_are_refused);
    if (!SANITIZED)
        add_table_test(tests, a_file_of_any_form_is_read_or_refused_within_a_gigabyte, floods);
    tcase_add_test(tests, a_null_key_is_an_absent_one);
    tcase_add_test(tests, a_case_may_have_null_for_what_it_does_not_need);
    tcase_add_test(tests, the_schema_follows_the_table_of_keys);
}
