/* Spec files: poolc's own, and ONNX Runtime's operator tests. docs/specs.md gives the format. */
#ifndef POOLC_FILES_SPEC_FILE_H
#define POOLC_FILES_SPEC_FILE_H

#include "problem/problem.h"

enum { SPEC_NAME_SIZE = 128, SPEC_FILE_MAX_BYTES = 64 << 20 };

struct json_t;

struct named_spec {
    char name[SPEC_NAME_SIZE]; /* a C identifier that is safe in generated code, unless the spec is refused */
    bool name_derived;         /* from the shape key and the batch */
    char *path;
    size_t place;        /* among its file's entries, from 1; 0 if the spec came from no file */
    struct json_t *json; /* the object as written, with its cases; NULL if the spec came from no file */

    /* Why the spec is refused, without the file and the spec's name. If set, what follows is not valid. */
    struct poolc_error *refusal;
    struct poolc_spec spec;
    struct problem problem;
    int64_t batch;            /* may be POOLC_OPEN */
    struct named_spec *sized; /* an open spec at the shape that a command was given, or NULL */
};

/* A zeroed list is empty. It owns all that its specs point to. */
struct spec_list {
    struct named_spec *specs;
    int count, capacity;
};

/* Appends a file's specs, refused ones too. Fails only on a fault of the whole file, which the message names.
 */
enum poolc_status spec_list_read(struct spec_list *list, const char *path, struct poolc_error *error);

/* The same for a file, or for all .json and .jsonc files in a folder and below it, in the order of their
 * names. */
enum poolc_status spec_list_read_tree(struct spec_list *list, const char *path, struct poolc_error *error);

/* The same from memory. `path` is for messages. */
enum poolc_status spec_list_parse(struct spec_list *list, const char *path, const char *text, size_t size,
                                  struct poolc_error *error);

/* Appends a spec that a program made, under a derived name. `origin` stands for its path. */
enum poolc_status spec_list_add(struct spec_list *list, const char *origin, const struct poolc_spec *spec,
                                int64_t batch, struct poolc_error *error);

/* Drops repeats of an unnamed spec, and refuses any other two specs with one name. */
enum poolc_status spec_list_make_unique(struct spec_list *list, struct poolc_error *error);

void spec_list_filter(struct spec_list *list,
                      bool (*keep)(const struct named_spec *spec, const void *context), const void *context);

/* Leaves the list empty. */
void spec_list_free(struct spec_list *list);

/* A new object with every key that applies, one entry per axis, and "global" and "same" worked out. */
struct json_t *spec_with_defaults(const struct named_spec *named);

/* Whether spec_with_defaults gives the same for both. */
bool specs_are_alike(const struct named_spec *one, const struct named_spec *other);

/* Sets the problem from the members `spec` and `batch`, or says why they are refused. */
bool spec_check(struct named_spec *spec, struct poolc_error *refusal);

/* Returns why `name` cannot name a function in C and C++ output, as words that follow it, or NULL if it can.
 */
const char *name_fault(const char *name);

#endif
