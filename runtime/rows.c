#include "runtime/rows.h"

#include <string.h>

#include "problem/cpu.h"
#include "problem/open.h"

/* A fixed problem's key does not tell how its window was meant: pad=1 may have been SAME, and a kernel of the
 * full size a global one. So an open row is also filed under a family, made of what no size can change, and
 * only the few rows of a problem's families are given its sizes and compared.
 *
 * The bytes are a key of the map, beside shape keys, which have no zero byte. */
struct family {
    double p, x_scale, y_scale;
    int32_t op, pass, dtype, layout, indices, x_zero, y_zero;
    int32_t sizes[AXIS_COUNT + 1]; /* the channels last; POOLC_OPEN where they are open */
    int32_t windows[AXIS_COUNT];   /* the kernel, or minus the outputs of a global or adaptive one */
    int64_t member;                /* counts the family's rows from 0 */
};

/* `open` has a bit for each entry of the input's shape that the family leaves open. */
static struct family family_of(const struct problem *problem, unsigned open, bool by_outputs)
{
    struct family family = {problem->p,
                            problem->x_scale,
                            problem->y_scale,
                            problem->op,
                            problem->pass,
                            problem->dtype,
                            problem->layout,
                            problem->indices,
                            problem->x_zero,
                            problem->y_zero,
                            {0},
                            {0},
                            0};
    for (int i = AXIS_COUNT - problem->rank; i <= AXIS_COUNT; i++) {
        int64_t size = i == AXIS_COUNT ? problem->channels : problem->axes[i].size;
        family.sizes[i] = open >> problem_entry(problem, i) & 1 ? POOLC_OPEN : (int32_t)size;
        if (i < AXIS_COUNT)
            family.windows[i] = (int32_t)(by_outputs ? -problem->axes[i].out : problem->axes[i].kernel);
    }
    return family;
}

static bool join_family(struct map *rows, const struct problem *problem, const struct table_row *row)
{
    struct family family =
        family_of(problem, problem->open, problem->spec.global || problem->spec.adaptive[0]);
    while (map_get(rows, &family, sizeof family))
        family.member++;
    return map_put(rows, &family, sizeof family, row);
}

const struct table_row *rows_find(const struct map *rows, const char *key)
{
    return map_get(rows, key, strlen(key));
}

/* The key is put in canonical form again, which may have changed since the table was compiled. */
enum poolc_status rows_add(struct map *rows, const struct table_row *row, struct poolc_error *error)
{
    struct problem problem;
    if (problem_from_key(row->key, &problem, NULL) != POOLC_OK)
        return POOLC_OK; /* a later release's, which no find here can ask for */

    char key[POOLC_KEY_SIZE];
    problem_key(&problem, key);
    const struct table_row *rival = rows_find(rows, key);
    if (rival && cpu_rank(rival->cpu) >= cpu_rank(row->cpu))
        return POOLC_OK;
    bool filed = rival || !problem.open || join_family(rows, &problem, row);
    return filed && map_put(rows, key, strlen(key), row) ? POOLC_OK : error_no_memory(error);
}

/* A family holds the first row of each key. If that matches, returns the key's best. */
static const struct table_row *match(const struct map *rows, const struct table_row *row,
                                     const struct problem *wanted, const char *wanted_key)
{
    struct problem open, sized;
    char key[POOLC_KEY_SIZE];
    problem_from_key(row->key, &open, NULL);
    struct poolc_spec spec = open.spec;
    spec.channels = wanted->spec.channels;
    memcpy(spec.size, wanted->spec.size, sizeof spec.size);
    if (problem_from_checked(&spec, &sized, NULL) != POOLC_OK)
        return NULL;
    problem_key(&sized, key);
    if (strcmp(key, wanted_key) != 0)
        return NULL;
    problem_key(&open, key);
    return rows_find(rows, key);
}

/* Counting up visits each set of open entries after its subsets. The batch's bit is never set in a problem,
 * so the count uses it to try both kinds of window. */
const struct table_row *rows_find_open(const struct map *rows, const struct problem *problem, const char *key)
{
    const struct table_row *member, *found = NULL;
    for (unsigned open = 2; !found && open < 4U << problem->rank; open++) {
        struct family family = family_of(problem, open | problem->open, open & 1);
        for (; !found && (member = map_get(rows, &family, sizeof family)); family.member++)
            found = match(rows, member, problem, key);
    }
    return found;
}
