/* The spec files in a folder and below it. */
#include "files/spec_file.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_spec_file(const char *name)
{
    return fnmatch("*.json", name, FNM_CASEFOLD) == 0 || fnmatch("*.jsonc", name, FNM_CASEFOLD) == 0;
}

static enum poolc_status read_entry(struct spec_list *list, FTS *tree, FTSENT *entry,
                                    struct poolc_error *error)
{
    bool named = entry->fts_level == FTS_ROOTLEVEL;
    if (!named && entry->fts_name[0] == '.') {
        fts_set(tree, entry, FTS_SKIP);
        return POOLC_OK;
    }
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP || entry->fts_info == FTS_DC)
        return POOLC_OK;
    /* Reading a folder that could not be listed says why. */
    bool wanted = named || entry->fts_info == FTS_DNR || is_spec_file(entry->fts_name);
    return wanted ? spec_list_read(list, entry->fts_path, error) : POOLC_OK;
}

enum poolc_status spec_list_read_tree(struct spec_list *list, const char *path, struct poolc_error *error)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!tree)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "%s: cannot read: %s", path, strerror(errno));
    int count = list->count;
    enum poolc_status status = POOLC_OK;
    for (FTSENT *entry = fts_read(tree); entry && status == POOLC_OK; entry = fts_read(tree))
        status = read_entry(list, tree, entry, error);
    fts_close(tree);
    if (status == POOLC_OK && list->count == count)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "%s: holds no .json or .jsonc file", path);
    return status;
}
