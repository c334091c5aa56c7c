/* The keys of a spec object and the words that they take. */
#ifndef POOLC_FILES_SPEC_KEYS_H
#define POOLC_FILES_SPEC_KEYS_H

#include "files/json_text.h"
#include "problem/keys.h"

/* The value that `word` gives the key, in any case and by its other spellings, or -1. */
int find_word(const struct spec_key *key, const char *word);

/* Refuses a key of `object` that is not in `names`, suggesting what it may mean. `owner` is the spec key that
 * holds the object, or NULL for a spec itself. */
bool check_key_names(json_t *object, const char *const *names, const char *owner, struct poolc_error *error);

/* Makes the refusals that depend on a key's presence or JSON type; problem_from_spec makes the rest. */
bool spec_from_json(json_t *object, struct poolc_spec *spec, int64_t *batch, struct poolc_error *error);

/* error_refuse, for functions that return whether all is well. */
#define refuse_key(...) (error_refuse(__VA_ARGS__), false)

#endif
