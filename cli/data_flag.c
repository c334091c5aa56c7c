/* --skip-data, which names kinds of seeded data by any part of their names. */
#include "cli/trials.h"

#include <string.h>

static uint64_t kinds_named(const char *word)
{
    uint64_t kinds = 0;
    for (enum data_kind kind = DATA_PLAIN; *word && kind < DATA_KIND_COUNT; kind++)
        kinds |= (uint64_t)(strcasestr(data_kind_name(kind), word) != NULL) << kind;
    return kinds;
}

static bool refuse_word(const struct arguments *arguments, const char *word)
{
    char names[512] = "";
    for (enum data_kind kind = DATA_PLAIN; kind < DATA_KIND_COUNT; kind++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", kind ? ", " : "",
                 data_kind_name(kind));
    usage_error(arguments, "--skip-data has \"%s\"; give words from these names: %s", word, names);
    return false;
}

bool flag_skipped_data(const struct arguments *arguments, uint64_t *kinds)
{
    *kinds = 0;
    for (int i = 0; i < arguments->flag_count; i++) {
        if (strcmp(arguments->flags[i].flag->name, "skip-data") != 0)
            continue;
        for (const char *at = arguments->flags[i].value; *at; at += strspn(at, ", ")) {
            char word[CASE_NAME_SIZE];
            int length = (int)strcspn(at, ",");
            snprintf(word, sizeof word, "%.*s", length, at);
            if (!kinds_named(word))
                return refuse_word(arguments, word);
            *kinds |= kinds_named(word);
            at += length;
        }
    }
    return true;
}
