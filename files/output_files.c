#include "files/output_files.h"

#include "files/destination.h"
#include "files/interrupts.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

/* An output on its way. It is written as a draft beside its destination, and then renamed. */
struct delivery {
    const struct output_file *file;
    struct destination to;
    char draft[PATH_MAX + 32];
    char backup[PATH_MAX + 32]; /* a second name of the replaced file, until all outputs are in place */
    bool placed;
};

static enum poolc_status cannot_write(const struct output_file *file, int fault, struct poolc_error *error)
{
    return error_set(error, POOLC_FAILED, NULL, "%s: cannot write: %s", file->path, strerror(fault));
}

/* Checks */

static bool is_of_kind(const struct output_kind *kind, const char *path, const char *bytes, size_t size)
{
    const char *ending = strrchr(path, '.');
    if (kind->ending && ending && strcmp(ending, kind->ending) == 0 && !memchr(bytes, '{', size) &&
        !memchr(bytes, '<', size))
        return true;
    const char *start = kind->start ? kind->start : "";
    return size >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0 &&
           (!kind->mark || memmem(bytes, size, kind->mark, strlen(kind->mark))) &&
           (!kind->recognises || kind->recognises(bytes, size));
}

static enum poolc_status check_kind(const struct delivery *delivery, struct poolc_error *error)
{
    const struct output_file *file = delivery->file;
    size_t size = delivery->to.status.st_size;
    if (delivery->to.kind != DESTINATION_FILE || size == 0 || !file->kind)
        return POOLC_OK;
    int descriptor = open(delivery->to.path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return cannot_write(file, errno, error);
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    int fault = errno;
    close(descriptor);
    if (bytes == MAP_FAILED)
        return cannot_write(file, fault, error);
    bool replaceable = is_of_kind(file->kind, delivery->to.path, bytes, size);
    munmap(bytes, size);
    if (replaceable)
        return POOLC_OK;
    return error_set(error, POOLC_BAD_ARGUMENT, NULL,
                     "%s: will not replace this file, which is not %s; choose another output or remove it",
                     file->path, file->kind->name);
}

static int check_access(const struct destination *to)
{
    if (to->descriptor >= 0)
        return (fcntl(to->descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY ? EBADF : 0;
    char changed[PATH_MAX + 1]; /* the stream itself, or the folder that gets a new entry */
    snprintf(changed, sizeof changed, "%.*s%s", (int)to->existing, to->path,
             to->kind == DESTINATION_NEW ? "/" : "");
    if (to->kind == DESTINATION_FILE)
        strrchr(changed, '/')[1] = '\0';
    return eaccess(changed, W_OK) == 0 ? 0 : errno;
}

static enum poolc_status refuse_clash(const char *path, const char *role, const char *other,
                                      struct poolc_error *error)
{
    return error_set(error, POOLC_BAD_ARGUMENT, NULL,
                     "%s: would overwrite the %s %s; give each output a file of its own", path, role, other);
}

static enum poolc_status plan(struct delivery *deliveries, const struct output_file *files, int count,
                              char *const *inputs, int input_count, struct poolc_error *error)
{
    assert(count <= MOST_OUTPUT_FILES);
    for (int i = 0; i < count; i++) {
        deliveries[i] = (struct delivery){.file = &files[i]};
        int fault = destination_find(&deliveries[i].to, files[i].path);
        if (fault)
            return cannot_write(&files[i], fault, error);
    }
    for (int i = 0; i < count; i++) {
        struct destination *to = &deliveries[i].to, input;
        for (int k = 0; k < input_count && to->kind != DESTINATION_NEW; k++)
            if (destination_find(&input, inputs[k]) == 0 && destinations_clash(to, &input))
                return refuse_clash(files[i].path, "input", inputs[k], error);
        for (int k = 0; k < i; k++)
            if (destinations_clash(to, &deliveries[k].to))
                return refuse_clash(files[i].path, "output", files[k].path, error);
        enum poolc_status status = check_kind(&deliveries[i], error);
        if (status != POOLC_OK)
            return status;
        int fault = check_access(to);
        if (fault)
            return cannot_write(&files[i], fault, error);
    }
    return POOLC_OK;
}

enum poolc_status output_files_check(const struct output_file *files, int count, char *const *inputs,
                                     int input_count, struct poolc_error *error)
{
    struct delivery deliveries[MOST_OUTPUT_FILES];
    return plan(deliveries, files, count, inputs, input_count, error);
}

/* Writing. Each step returns 0 or an errno. */

/* Closes `descriptor`. */
static int write_content(const struct delivery *delivery, int descriptor)
{
    const struct output_file *file = delivery->file;
    FILE *stream = fdopen(descriptor, "wb");
    if (!stream) {
        close(descriptor);
        return ENOMEM;
    }
    if (file->print)
        file->print(stream, file->content);
    else
        fwrite(file->content, 1, file->size, stream);
    int fault = ferror(stream) || fflush(stream) != 0 ? errno : 0;
    /* Else a power cut could take both the old content and the new. */
    if (!fault && delivery->to.kind == DESTINATION_FILE && fsync(descriptor) != 0)
        fault = errno;
    return fclose(stream) != 0 && !fault ? errno : fault;
}

static int write_through(struct delivery *delivery)
{
    const struct destination *to = &delivery->to;
    fflush(stdout);
    int descriptor = to->descriptor >= 0 ? fcntl(to->descriptor, F_DUPFD_CLOEXEC, 0)
                                         : open(to->path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    return descriptor < 0 ? errno : write_content(delivery, descriptor);
}

static int make_folders(struct destination *to)
{
    int fault = 0;
    for (char *slash = to->path + to->existing; !fault && *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        fault = mkdir(to->path, 0777) != 0 && errno != EEXIST ? errno : 0;
        *slash = '/';
    }
    return fault;
}

/* Only root may give a file away. Where not even the group can be kept, its rights do not pass to ours. */
static int copy_permissions(int descriptor, const struct stat *old)
{
    bool same_group =
        fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, -1, old->st_gid) == 0;
    mode_t lost = same_group ? 0 : S_IRWXG & ~(old->st_mode << 3);
    return fchmod(descriptor, old->st_mode & ALLPERMS & ~lost) == 0 || errno == EPERM ? 0 : errno;
}

static int write_draft(struct delivery *delivery)
{
    struct destination *to = &delivery->to;
    uint64_t number;
    int fault = getrandom(&number, sizeof number, 0) < 0 ? errno : make_folders(to);
    if (fault)
        return fault;
    int folder = (int)(strrchr(to->path, '/') - to->path);
    snprintf(delivery->draft, sizeof delivery->draft, "%.*s/.poolc-%016" PRIx64, folder, to->path, number);
    snprintf(delivery->backup, sizeof delivery->backup, "%.*s/.poolc-%016" PRIx64, folder, to->path, ~number);

    bool replaces = to->kind == DESTINATION_FILE;
    int descriptor = open(delivery->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
    if (descriptor < 0)
        return errno;
    fault = replaces ? copy_permissions(descriptor, &to->status) : 0;
    if (fault)
        close(descriptor);
    else
        fault = write_content(delivery, descriptor);
    return interrupts_pending() ? EINTR : fault;
}

static int place_draft(struct delivery *delivery)
{
    if (link(delivery->to.path, delivery->backup) != 0)
        delivery->backup[0] = '\0'; /* the file is new, or its disk has no links */
    delivery->placed = rename(delivery->draft, delivery->to.path) == 0;
    return delivery->placed ? 0 : errno;
}

static void clean_up(struct delivery *delivery, bool undo)
{
    struct destination *to = &delivery->to;
    if (undo && delivery->placed && to->kind == DESTINATION_NEW)
        unlink(to->path);
    else if (undo && delivery->placed && rename(delivery->backup, to->path) != 0)
        return; /* the backup, if there is one, is all that is left of the old file */
    unlink(delivery->draft);
    unlink(delivery->backup);
    for (char *slash; undo && (slash = strrchr(to->path, '/')) > to->path + to->existing;) {
        *slash = '\0';
        rmdir(to->path);
    }
}

/* Takes one step for each of the streams, or for each of the others. */
static enum poolc_status for_each(struct delivery *deliveries, int count, bool streams,
                                  int (*step)(struct delivery *), struct poolc_error *error)
{
    for (struct delivery *delivery = deliveries; delivery < deliveries + count; delivery++) {
        int fault = (delivery->to.kind == DESTINATION_STREAM) == streams ? step(delivery) : 0;
        if (fault)
            return cannot_write(delivery->file, fault, error);
    }
    return POOLC_OK;
}

enum poolc_status output_files_write(const struct output_file *files, int count, struct poolc_error *error)
{
    struct delivery deliveries[MOST_OUTPUT_FILES] = {0};
    enum poolc_status status = plan(deliveries, files, count, NULL, 0, error);
    /* A pipe may wait for its reader without end, so it is served while there is no draft to remove. */
    if (status == POOLC_OK)
        status = for_each(deliveries, count, true, write_through, error);
    if (status != POOLC_OK)
        return status;

    interrupts_hold();
    status = for_each(deliveries, count, false, write_draft, error);
    if (status == POOLC_OK)
        status = for_each(deliveries, count, false, place_draft, error);
    for (int i = count - 1; i >= 0; i--)
        if (deliveries[i].to.kind != DESTINATION_STREAM)
            clean_up(&deliveries[i], status != POOLC_OK);
    interrupts_release();
    return status;
}
