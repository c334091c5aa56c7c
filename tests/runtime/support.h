/* What the runtime's suites share. They compile with the stand-in generator, and so need no LLVM. */
#ifndef POOLC_TESTS_RUNTIME_SUPPORT_H
#define POOLC_TESTS_RUNTIME_SUPPORT_H

#include <sys/types.h>

#include "runtime/os/store.h"
#include "tests/runtime/stand_in.h"
#include "tests/shell.h"

#define OPTIONS(...) (&(struct poolc_options){.struct_size = sizeof(struct poolc_options), __VA_ARGS__})
#define RUN_OPTIONS(...)                                                                                     \
    (&(struct poolc_run_options){.struct_size = sizeof(struct poolc_run_options), __VA_ARGS__})

/* Clears poolc's variables from each test's environment, and names the stand-in as the generator. */
void use_stand_in(TCase *tests);
void set_compile_hook(compile_hook *hook);

struct poolc_runtime *must_open(const struct poolc_options *options);

/* A window of one tap over `size` elements: a copy, which the stand-in's kernel gets right. */
struct poolc_spec copy_spec(int size);
const char *copy_key(int size); /* valid until the next call */

/* Finds that kernel and runs it. Returns NULL unless all went right. It asserts nothing, so any thread or
 * forked child may call it. */
const struct poolc_kernel *try_copy(struct poolc_runtime *runtime, int size, struct poolc_error *error);
const struct poolc_kernel *must_copy(struct poolc_runtime *runtime, int size);

/* The same in a runtime of its own, whose counter it returns. */
int64_t count_after_copy(const struct poolc_options *options, int size, enum poolc_counter counter);

/* The CPU and schedule that the stand-in was given for the kernel. */
const char *made_for(const struct poolc_kernel *kernel);

int count_files(const char *pattern);
const char *only_file(const char *pattern); /* valid until the next call */
size_t load_file(const char *path, void *bytes, size_t capacity);
void save_file(const char *path, const void *bytes, size_t size);

/* The child's exit status, or minus the signal that ended it. */
int wait_for(pid_t child);

#endif
