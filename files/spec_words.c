/* The vocabulary of spec files. */
#include "files/spec_keys.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

struct synonym {
    const char *theirs, *ours;
};

/* These mean exactly the same, so they are accepted. */
static const struct synonym other_spellings[] = {
    {"float", "f32"}, {"fp32", "f32"}, {"double", "f64"}, {"fp64", "f64"},    {"half", "f16"},
    {"fp16", "f16"},  {"ncl", "ncw"},  {"nlc", "nwc"},    {"average", "avg"}, {NULL, NULL},
};

/* These may come with other defaults or another order, so they are only suggested. */
static const struct synonym foreign_keys[] = {
    {"kernel_size", "kernel"},
    {"kernel_shape", "kernel"},
    {"pool_size", "kernel"},
    {"ksize", "kernel"},
    {"padding", "pad"},
    {"auto_pad", "pad"},
    {"count_include_pad", "include_pad"},
    {"divisor_override", "divisor"},
    {"norm_type", "p"},
    {"return_indices", "indices"},
    {"output_size", "adaptive"},
    {"data_format", "layout"},
    {"shape", "input"},
    {"input_shape", "input"},
    {"comment", "note"},
    {NULL, NULL},
};

static const char *translate(const struct synonym *synonyms, const char *word)
{
    for (; synonyms->theirs; synonyms++)
        if (strcasecmp(synonyms->theirs, word) == 0)
            return synonyms->ours;
    return word;
}

int find_word(const struct spec_key *key, const char *word)
{
    word = translate(other_spellings, word);
    for (int i = 0; i < DTYPE_COUNT; i++)
        word = strcasecmp(dtypes[i].long_name, word) == 0 ? dtypes[i].name : word;
    for (int i = 0; key_word(key, i); i++)
        if (*word && strcasecmp(key_word(key, i), word) == 0)
            return i;
    return -1;
}

/* Whether at most `edits` insertions, deletions, changes or swaps turn `typed` into the lower-case `name`. */
static bool within_edits(const char *typed, const char *name, int edits)
{
    for (; *name && tolower((unsigned char)*typed) == *name; name++)
        typed++;
    if (!*typed || !*name)
        return strlen(typed) + strlen(name) <= (size_t)edits;
    if (edits == 0)
        return false;
    bool swapped = typed[0] == name[1] && typed[1] == name[0];
    return within_edits(typed + 1, name, edits - 1) || within_edits(typed, name + 1, edits - 1) ||
           within_edits(typed + 1, name + 1, edits - 1) ||
           (swapped && within_edits(typed + 2, name + 2, edits - 1));
}

static const char *closest_name(const char *const *names, const char *key)
{
    if (strlen(key) >= JSON_QUOTE_SIZE)
        return NULL;
    key = translate(foreign_keys, key);
    int most_edits = strlen(key) > 4 ? 2 : 1;
    for (int edits = 0; edits <= most_edits; edits++)
        for (const char *const *name = names; *name; name++)
            if (within_edits(key, *name, edits))
                return *name;
    return NULL;
}

static bool refuse_unknown(const char *key, const char *const *names, const char *owner,
                           struct poolc_error *error)
{
    char quoted[JSON_QUOTE_SIZE], hint[JSON_QUOTE_SIZE] = "";
    json_t *string = json_string(key);
    json_quote(string, quoted);
    json_decref(string);
    const char *closest = closest_name(names, key);
    if (closest)
        snprintf(hint, sizeof hint, "; did you mean \"%s\"?", closest);
    if (owner)
        return refuse_key(error, owner, "has the unknown key %s%s", quoted, hint);
    error_set(error, POOLC_REFUSED, key, "%s is an unknown key%s", quoted, hint);
    return false;
}

bool check_key_names(json_t *object, const char *const *names, const char *owner, struct poolc_error *error)
{
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member)) {
        const char *key = json_object_iter_key(member);
        const char *const *name = names;
        while (*name && strcmp(*name, key) != 0)
            name++;
        if (!*name)
            return refuse_unknown(key, names, owner, error);
    }
    return true;
}
