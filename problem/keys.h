/* The keys of a spec, as one table. The checker, shape keys and spec files all go by its rows. */
#ifndef POOLC_KEYS_H
#define POOLC_KEYS_H

#include "problem/problem.h"

enum key_kind {
    KEY_WORD,    /* the member holds its place among the row's words */
    KEY_BOOLEAN, /* a word that spec files write without quotes */
    KEY_INTEGER,
    KEY_NONZERO, /* an integer; in the member, zero stands for an absent key */
    KEY_COUNT,   /* the same, from 1 up */
    KEY_REAL,    /* finite and above 0 */
    KEY_POWER,   /* the same, or "inf" */
    KEY_AXES,    /* a count for each spatial axis */

    /* Each of these is one key with a form of its own. */
    KEY_DTYPE,
    KEY_LAYOUT,
    KEY_SIZE,
    KEY_INPUT,
    KEY_KERNEL,
    KEY_PAD,
    KEY_INDICES,
    KEY_NAN,
    KEY_CLAMP,
};

enum key_flag {
    KEY_REQUIRED = 1 << 0,
    KEY_ALWAYS_PRINTED = 1 << 1,
    KEY_BARE = 1 << 2,     /* a shape key gives its word without its name */
    KEY_IN_QUANT = 1 << 3, /* a spec file has it inside the object "quant" */
    KEY_NOT_IN_FILES = 1 << 4,
    KEY_ONLY_IN_FILES = 1 << 5,
    KEY_ALL_OR_NONE = 1 << 6, /* no axis can be left at zero if another is set */
    KEY_IS_SIZE = 1 << 7,     /* of the input, so it may be POOLC_OPEN */
};

struct spec_key {
    char name[16];
    uint8_t kind;
    uint8_t size;    /* of its member of struct poolc_spec, or of one entry of that */
    uint16_t offset; /* of the member */
    uint16_t needs;  /* the conditions under which it applies */
    uint8_t flags;
    uint8_t fallback; /* the number that a member of zero stands for */
    const char *const *words;
};

/* In the order in which they are printed. A row without a name ends the table. */
extern const struct spec_key spec_keys[];
enum { MOST_SPEC_KEYS = 64 };

#define EACH_KEY(key) for (const struct spec_key *(key) = spec_keys; *(key)->name; (key)++)

static inline bool key_is_number(const struct spec_key *key)
{
    return key->kind >= KEY_INTEGER && key->kind <= KEY_POWER;
}

static inline bool key_is_real(const struct spec_key *key)
{
    return key->kind == KEY_REAL || key->kind == KEY_POWER;
}

/* The spelling of a value, which is "" if it has none, and NULL past the last. */
const char *key_word(const struct spec_key *key, int value);

/* A key's member as a number. `axis` is 0 unless the member is an array. */
double key_get(const struct spec_key *key, const struct poolc_spec *spec, int axis);
void key_set(const struct spec_key *key, struct poolc_spec *spec, int axis, double value);

/* Whether any of the key's members is not zero. */
bool key_is_set(const struct spec_key *key, const struct poolc_spec *spec);
bool axes_are_set(const struct poolc_spec *spec, const int32_t values[POOLC_MAX_RANK]);

/* Returns why the key does not apply to the spec, in words that follow its name, or NULL if it does. */
const char *key_misfit(const struct spec_key *key, const struct poolc_spec *spec);

/* The name that a refusal gives. */
const char *key_culprit(const struct spec_key *key);

/* Refuses keys that do not go together. `written` has a bit for each row that counts as given even if its
 * member is zero. The spec's rank and words must be valid. */
enum poolc_status keys_check_fit(const struct poolc_spec *spec, uint64_t written, struct poolc_error *error);

#endif
