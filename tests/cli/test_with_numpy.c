/* poolc beside other people's readers and writers: NumPy, jsonschema and an XML parser. */
#include "tests/shell.h"

#include <stdlib.h>

static void python(const char *code)
{
    setenv("CODE", code, 1);
    shell(PYTHON " -c \"import numpy as np\n"
                 "from numpy.lib.format import write_array\n"
                 "x = np.arange(48, dtype='f4').reshape(2, 2, 3, 4) * 7 % 31\n"
                 "$CODE\"");
}

static void write_spec(const char *more_keys)
{
    shell_expectf(0, "echo '{\"op\": \"max\", \"input\": [2, 2, 3, 4], \"kernel\": [1, 2], %s}' >s.json",
                  more_keys);
}

static const struct {
    const char *keys, *code;
} good_files[] = {
    {"", "np.save('x', x)"},
    {"", "write_array(open('x.npy', 'wb'), x, (2, 0))"},
    {"", "write_array(open('x.npy', 'wb'), x, (3, 0))"},
    {"", "np.save('x', np.asfortranarray(x))"},
    {"", "np.save('x', x.astype('>f4'))"},
    {"", "np.save('x', np.concatenate([x, x, -x]))"},
    {"\"dtype\": \"f64\"", "np.save('x', np.asfortranarray(x.astype('>f8')))"},
    {"\"dtype\": \"f16\"", "np.save('x', x.astype('f2'))"},
    {"\"dtype\": \"bf16\"", "np.save('x', (x.view('u4') >> 16).astype('u2'))"},
    {"\"dtype\": \"i8\"", "np.save('x', (x - 9).astype('i1'))"},
    {"\"dtype\": \"u8\", \"x_channels\": 5, \"y_channels\": 3", "np.save('x', x.astype('u1'))"},
};

START_TEST(run_reads_what_numpy_writes_and_numpy_reads_the_result)
{
    write_spec(good_files[_i].keys);
    python(good_files[_i].code);
    shell("poolc run s.json x.npy -o y.npy");
    python(
        "x, y = np.load('x.npy'), np.load('y.npy')\n"
        "assert y.dtype.name == x.dtype.name and np.array_equal(y, np.maximum(x[..., ::2], x[..., 1::2]))");
}
END_TEST

static const struct {
    const char *code, *message;
} bad_files[] = {
    {"np.save('x', x.astype('f8'))", "has the dtype float64, but x is f32 and needs float32"},
    {"np.save('x', x[0])", "has the shape (2, 3, 4), but x needs (2, 2, 3, 4)"},
    {"np.save('x', x[:0])", "has the shape (0, 2, 3, 4)"},
    {"np.save('x', x.astype(object))", "has the dtype |O"},
    {"np.save('x', np.zeros(3, 'f4,f4'))", "no plain array"},
    {"np.savez(open('x.npy', 'wb'), x)", "is not a .npy file"},
    {"np.save('x', x); open('x.npy', 'r+').truncate(319)", "is cut off"},
    {"np.save('x', x); open('x.npy', 'r+').truncate(40)", "is cut off in its header"},
    {"f = open('x.npy', 'wb'); np.save(f, x); np.save(f, x)", "goes on after its last element"},
};

START_TEST(run_names_what_is_wrong_with_a_file)
{
    write_spec("");
    python(bad_files[_i].code);
    assert_contains(shell_expect(2, "poolc run s.json x.npy -o y.npy"), bad_files[_i].message);
    assert_prints("ls", "s.json\nx.npy\n");
}
END_TEST

START_TEST(indices_go_from_one_run_to_the_next)
{
    python("np.save('x', x)");
    write_spec("\"indices\": true");
    shell("poolc run s.json x.npy -o y.npy -o i.npy");
    write_spec("\"pass\": \"unpool\"");
    shell("poolc run s.json y.npy i.npy -o back.npy");
    python("assert np.array_equal(np.load('back.npy'), np.where(x == np.load('y.npy').repeat(2, 3), x, 0))");
}
END_TEST

START_TEST(a_warm_run_loads_no_generator)
{
    write_spec("");
    python("np.save('x', x)");
    assert_contains(shell("LD_DEBUG=files poolc run s.json x.npy -o cold.npy"), "libpoolc_gen");
    const char *loaded = shell("LD_DEBUG=files poolc run s.json x.npy -o warm.npy");
    ck_assert(!strstr(loaded, "libpoolc_gen") && !strstr(loaded, "LLVM"));
    shell("cmp cold.npy warm.npy");
}
END_TEST

#define EXAMPLE "--backend exec -- " PYTHON " \"$SOURCE/examples/exec/max_pool.py\""

START_TEST(the_example_catches_a_max_that_starts_from_zero)
{
    shell("cp \"$SOURCE/examples/exec/specs.json\" 'a&<b.json'");
    const char *printed =
        shell_expect(1, "poolc test . --save out/failed.json --junit out/r.xml " EXAMPLE " --from-zero");
    assert_contains(printed, "got 0, expected -");
    assert_contains(printed, "1 skipped\n0 passed, 1 failed\n");
    python("from xml.etree.ElementTree import parse\n"
           "suite = parse('out/r.xml').find('testsuite')\n"
           "assert [suite.get(key) for key in ('tests', 'failures', 'skipped')] == ['2', '1', '1']\n"
           "assert suite[0].get('classname') == './a&<b.json' and 'got 0' in "
           "suite[0].find('failure').get('message')");

    assert_contains(shell_expect(1, "poolc test out/failed.json " EXAMPLE " --from-zero"),
                    "got 0, expected -");
    assert_prints("poolc test out/failed.json *.json --name stem " EXAMPLE, "2 passed, 0 failed\n");
}
END_TEST

START_TEST(the_schema_takes_good_specs_and_finds_bad_ones)
{
    python("import json, os, pathlib, re, jsonschema\n"
           "root = pathlib.Path(os.environ['SOURCE'])\n"
           "load = lambda path: json.loads(re.sub(r'(?m)^ *//.*', '', path.read_text()))\n"
           "schema = load(root / 'docs/spec.schema.json')\n"
           "jsonschema.Draft7Validator.check_schema(schema)\n"
           "validator = jsonschema.Draft7Validator(schema)\n"
           "paths = list(root.glob('specs/*/*.json'))\n"
           "assert paths\n"
           "for path in paths: validator.validate(load(path))\n"
           "found = {s['error'] for s in load(root / 'specs/refused.json') if not validator.is_valid(s)}\n"
           "missed = set(schema['definitions']['spec']['properties']) - found\n"
           "assert missed == {'indices', 'y_channels', 'error', '$schema'}, missed");
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, run_names_what_is_wrong_with_a_file, bad_files);
    tcase_add_test(tests, the_example_catches_a_max_that_starts_from_zero);
    tcase_add_test(tests, the_schema_takes_good_specs_and_finds_bad_ones);
    if (!HAVE_LLVM) {
        skip_tests(COUNT_OF(good_files) + 2, "poolc run needs LLVM");
        return;
    }
    add_table_test(tests, run_reads_what_numpy_writes_and_numpy_reads_the_result, good_files);
    tcase_add_test(tests, indices_go_from_one_run_to_the_next);
    tcase_add_test(tests, a_warm_run_loads_no_generator);
}
