/* The linker of flat images, on objects that it must refuse. */
#include "files/file.h"
#include "gen/emit/image.h"
#include "tests/shell.h"

#include <stdlib.h>

static const struct {
    const char *source, *message;
} unfit[] = {
    {"void elsewhere(void); void f(void) { elsewhere(); }", "undefined symbol (elsewhere)"},
    {"static int calls; int f(void) { return ++calls; }", "writable data (.bss)"},
    {"static const int k[4] = {1}; const int *const p = k; int f(void) { return 0; }", "absolute"},
    {"_Alignas(128) const int k[4] = {1}; int f(void) { return 0; }", "over-aligned"},
};

START_TEST(what_is_not_flat_is_refused)
{
    write_text("f.c", unfit[_i].source);
    shell("cc -O1 -fno-pic -fno-asynchronous-unwind-tables -fno-unwind-tables -c f.c");
    struct blob object = {0};
    struct poolc_error error = {0};
    object.data = file_read("f.o", 1 << 20, &object.size, &error);
    struct kernel_image image = {0};
    ck_assert_int_eq(image_link(&object, &image, &error), POOLC_FAILED);
    assert_contains(error.message, unfit[_i].message);
    ck_assert_ptr_null(image.bytes);
    free(object.data);
}

void add_tests(TCase *tests)
{
    add_table_test(tests, what_is_not_flat_is_refused, unfit);
}
