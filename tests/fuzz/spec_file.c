/* Any text is read or refused, and a spec that is accepted survives being written and read again. */
#include "files/cases.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum { MOST_ELEMENTS = 1 << 16 };

static void read_cases(const struct named_spec *spec)
{
    const struct problem *problem = &spec->problem;
    int64_t elements =
        spec->batch * problem->channels * (problem_plane(problem, false) + problem_plane(problem, true));
    struct operands operands;
    if (elements > MOST_ELEMENTS || operands_create(&operands, problem, spec->batch, NULL) != POOLC_OK)
        return;
    for (int i = 0; i < case_count(spec); i++)
        case_read(spec, i, &operands, operands.count, NULL);
    operands_free(&operands);
}

static void read_back(const struct named_spec *spec)
{
    char json[SPEC_JSON_SIZE], key[POOLC_KEY_SIZE], key_again[POOLC_KEY_SIZE];
    problem_json(&spec->problem, spec->batch, json);
    struct spec_list again = {0};
    require(spec_list_parse(&again, "again", json, strlen(json), NULL) == POOLC_OK && !again.specs->refusal);
    problem_key(&spec->problem, key);
    problem_key(&again.specs->problem, key_again);
    require(strcmp(key, key_again) == 0);
    spec_list_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct spec_list list = {0};
    struct poolc_error error;
    spec_list_parse(&list, "fuzz", (const char *)data, size, &error);
    for (int i = 0; i < list.count; i++) {
        const struct named_spec *spec = &list.specs[i];
        if (spec->refusal) {
            require(spec->refusal->message[0] == '"');
        } else {
            require(!name_fault(spec->name));
            read_back(spec);
            read_cases(spec);
        }
    }
    spec_list_make_unique(&list, &error);
    spec_list_free(&list);
    return 0;
}
