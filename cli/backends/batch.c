#include "cli/backends/batch.h"

#include <dlfcn.h>
#include <stdlib.h>

static enum poolc_status compile_and_load(struct batch *batch, const struct batch_recipe *recipe,
                                          const struct runner *runner, const struct blob *text,
                                          struct poolc_error *error)
{
    char folder[FOLDER_PATH_SIZE], source[FOLDER_FILE_SIZE], library[FOLDER_FILE_SIZE];
    enum poolc_status status = folder_create(folder, error);
    if (status != POOLC_OK)
        return status;
    snprintf(source, sizeof source, "%s/%s", folder, recipe->source_name);
    snprintf(library, sizeof library, "%s/batch.so", folder);
    status = output_files_write(&(struct output_file){source, .content = text->data, .size = text->size}, 1,
                                error);
    if (status == POOLC_OK)
        status = recipe->compile(runner, source, library, error);
    if (status == POOLC_OK) {
        batch->library = dlopen(library, RTLD_NOW | RTLD_LOCAL);
        if (!batch->library)
            status = error_set(error, POOLC_FAILED, NULL, "cannot load the compiled kernels: %s", dlerror());
    }
    folder_remove(folder);
    return status;
}

/* Builds the loaded job and those after it, up to `capacity`. */
static enum poolc_status build(struct batch *batch, const struct batch_recipe *recipe,
                               const struct runner *runner, int capacity, struct poolc_error *error)
{
    batch_close(batch);
    for (const struct job *job = runner->job;
         job < runner->jobs + runner->job_count && batch->count < capacity; job++) {
        if (job->spec->refusal)
            continue;
        snprintf(batch->names[batch->count], FUNCTION_NAME_SIZE, "job_%d", batch->count);
        batch->jobs[batch->count++] = job;
    }

    struct blob text = {0};
    enum poolc_status status = recipe->print(runner, batch, &text, error);
    if (status == POOLC_OK)
        status = compile_and_load(batch, recipe, runner, &text, error);
    free(text.data);
    return status;
}

enum poolc_status batch_load(struct batch *batch, const struct batch_recipe *recipe,
                             const struct runner *runner, int *place, struct poolc_error *error)
{
    for (*place = 0; batch->library && *place < batch->count; ++*place)
        if (batch->jobs[*place] == runner->job)
            return POOLC_OK;
    *place = 0;
    if (!batch->alone_until || runner->job > batch->alone_until) {
        enum poolc_status status = build(batch, recipe, runner, BATCH_JOBS, error);
        if (status == POOLC_OK || batch->count <= 1)
            return status;
        batch->alone_until = batch->jobs[batch->count - 1];
    }
    return build(batch, recipe, runner, 1, error);
}

void batch_close(struct batch *batch)
{
    if (batch->library)
        dlclose(batch->library);
    batch->library = NULL;
    batch->count = 0;
}
