/* Stack sizes, which LLVM tells only in the words of a warning. */
#include "gen/emit/llvm.h"
#include "tests/harness.h"

#include <stdlib.h>

enum { ARRAY_BYTES = 4000 };

static void keep_frame(void *frame, const char *function, int64_t bytes)
{
    ck_assert_str_eq(function, "f");
    *(int64_t *)frame = bytes;
}

/* Compiles a function with an array on its stack. */
static enum poolc_status compile(int64_t *frame, struct poolc_error *error)
{
    const struct target *target = target_find("x86-64");
    struct llvm_unit unit;
    ck_assert_int_eq(llvm_open(&unit, system_of(target), target, LLVMCodeModelSmall, NULL), POOLC_OK);
    unit.on_frame = keep_frame;
    unit.frame_context = frame;
    LLVMTypeRef byte = LLVMInt8TypeInContext(unit.context);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(unit.context), NULL, 0, false);
    llvm_watch_frame(llvm_begin_function(&unit, "f", type, target));
    LLVMValueRef array = LLVMBuildAlloca(unit.builder, LLVMArrayType2(byte, ARRAY_BYTES), "array");
    LLVMSetVolatile(LLVMBuildStore(unit.builder, LLVMConstNull(byte), array), true);
    LLVMBuildRetVoid(unit.builder);

    struct blob object = {0};
    enum poolc_status status = llvm_emit(&unit, LLVM_OBJECT, &object, error);
    free(object.data);
    llvm_close(&unit);
    return status;
}

static const char *wording;

char *__real_LLVMGetDiagInfoDescription(LLVMDiagnosticInfoRef diagnostic);
char *__wrap_LLVMGetDiagInfoDescription(LLVMDiagnosticInfoRef diagnostic);

char *__wrap_LLVMGetDiagInfoDescription(LLVMDiagnosticInfoRef diagnostic)
{
    return wording ? LLVMCreateMessage(wording) : __real_LLVMGetDiagInfoDescription(diagnostic);
}

START_TEST(a_frame_is_measured)
{
    int64_t frame = 0;
    ck_assert_int_eq(compile(&frame, NULL), POOLC_OK);
    ck_assert_int_gt(frame, ARRAY_BYTES / 2);
}

static const char *const other_wordings[] = {
    "the frame of 'f' takes 4000 bytes",
    "stack frame size (large) exceeds limit (0) in function 'f'",
    "stack frame size (4,000) exceeds limit (0) in function 'f'",
    "stack frame size (4000) exceeds limit (0) in function f",
};

START_TEST(a_size_that_cannot_be_read_is_an_error)
{
    wording = other_wordings[_i];
    int64_t frame = 0;
    struct poolc_error error;
    ck_assert_int_eq(compile(&frame, &error), POOLC_FAILED);
    assert_contains(error.message, "cannot read a stack size");
    assert_contains(error.message, wording);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_frame_is_measured);
    add_table_test(tests, a_size_that_cannot_be_read_is_an_error, other_wordings);
}
