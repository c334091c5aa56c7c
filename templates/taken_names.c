#include "templates/taken_names.h"

#include "templates/templates.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum { WORD_SIZE = 128 };

/* A list has shell patterns, an empty line, and then plain words. */
static const char *plain_words(const char *list)
{
    return strstr(list, "\n\n");
}

static bool has_word(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = plain_words(list); (at = strstr(at + 1, word));)
        if (isspace((unsigned char)at[-1]) && isspace((unsigned char)at[length]))
            return true;
    return false;
}

static bool has_name(const char *list, const char *name)
{
    for (const char *at = list, *end = plain_words(list); at < end;) {
        char pattern[WORD_SIZE] = "";
        size_t length = strcspn(at, " \n");
        if (*at == *name && fnmatch(memcpy(pattern, at, length), name, 0) == 0)
            return true;
        at += length + 1;
    }
    return has_word(list, name);
}

bool c_takes_name(const char *name)
{
    return has_name(template_c_names_txt, name);
}

/* There are thousands of intrinsics, so the list has only their first words: vld1q_ for vld1q_lane_f32. */
bool neon_takes_name(const char *name)
{
    char first_word[WORD_SIZE];
    snprintf(first_word, sizeof first_word, "%.*s_", (int)strcspn(name, "_"), name);
    return has_name(template_neon_names_txt, name) ||
           (isdigit((unsigned char)name[strlen(name) - 1]) && has_word(template_neon_names_txt, first_word));
}

bool cuda_takes_name(const char *name)
{
    return has_name(template_cuda_names_txt, name);
}
