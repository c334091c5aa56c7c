/* Builds a bundle as one LLVM module: the kernels, the named functions that choose among them, the table. */
#include "gen/bundle.h"
#include "gen/emit/llvm.h"
#include "problem/table.h"
#include "templates/templates.h"

#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <string.h>

static const char cpu_level_name[] = "poolc_cpu_level";

struct assembler {
    struct llvm_unit unit;
    struct bundle *bundle;
    struct poolc_error *error; /* says why, if a kernel could not be lowered */
    bool is_text;
    LLVMTypeRef pointer, int32, int64;
    int next_frame; /* functions are compiled in order, so the search for a frame's owner resumes here */
};

static bool add_cpu_level(struct assembler *a)
{
    LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRange(
        template_cpu_level_ll, strlen(template_cpu_level_ll), cpu_level_name, true);
    LLVMModuleRef module = NULL;
    if (LLVMParseIRInContext(a->unit.context, text, &module, NULL) ||
        LLVMLinkModules2(a->unit.module, module))
        return false;
    LLVMSetLinkage(LLVMGetNamedFunction(a->unit.module, cpu_level_name), LLVMInternalLinkage);
    return true;
}

static bool add_kernels(struct assembler *a, const struct bundle_function *function)
{
    for (int v = 0; v < a->bundle->variant_count; v++) {
        struct bundle_kernel *kernel = &function->kernels[v];
        struct ir_kernel *ir = bundle_lower(a->bundle, function, v, a->error);
        LLVMValueRef code = ir ? llvm_add_kernel(&a->unit, kernel->symbol, ir, a->bundle->variants[v]) : NULL;
        ir_kernel_free(ir);
        if (!code)
            return false;
        LLVMSetLinkage(code, LLVMInternalLinkage);
        llvm_make_droppable(&a->unit, code, kernel->symbol);
        llvm_set_flag(&a->unit, code, "noredzone"); /* so that the frame is all the stack there is */
        if (a->bundle->variants[v]->small_code)
            llvm_set_flag(&a->unit, code, "optsize");
        if (a->unit.on_frame)
            llvm_watch_frame(code);
        kernel->frame = 0;
    }
    return true;
}

static void note_frame(void *context, const char *symbol, int64_t bytes)
{
    struct assembler *a = context;
    for (int tried = 0; tried < a->bundle->count; tried++) {
        struct bundle_kernel *kernels = a->bundle->functions[a->next_frame].kernels;
        for (int v = 0; v < a->bundle->variant_count; v++) {
            if (strcmp(kernels[v].symbol, symbol) == 0) {
                kernels[v].frame = bytes;
                return;
            }
        }
        a->next_frame = (a->next_frame + 1) % a->bundle->count;
    }
}

static LLVMValueRef gather_parameters(struct assembler *a, LLVMValueRef wrapper)
{
    unsigned count = LLVMCountParams(wrapper);
    LLVMValueRef tensors = LLVMBuildAlloca(a->unit.builder, LLVMArrayType2(a->pointer, count), "tensors");
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef index = LLVMConstInt(a->int32, i, false);
        LLVMBuildStore(a->unit.builder, LLVMGetParam(wrapper, i),
                       LLVMBuildGEP2(a->unit.builder, a->pointer, tensors, &index, 1, ""));
    }
    return tensors;
}

/* Returns from the wrapper after running one variant over the whole batch. */
static void run_variant(struct assembler *a, const struct bundle_function *function, int variant,
                        LLVMValueRef tensors)
{
    const struct bundle_kernel *kernel = &function->kernels[variant];
    LLVMValueRef arguments[] = {tensors, LLVMConstNull(a->int64),
                                LLVMConstInt(a->int64, function->batch * kernel->units_per_sample, false)};
    LLVMBuildCall2(a->unit.builder, llvm_kernel_type(&a->unit),
                   LLVMGetNamedFunction(a->unit.module, kernel->symbol), arguments, 3, "");
    LLVMBuildRetVoid(a->unit.builder);
}

static void add_wrapper(struct assembler *a, const struct bundle_function *function)
{
    LLVMBuilderRef builder = a->unit.builder;
    struct signature signature = problem_signature(function->problem);
    LLVMTypeRef parameters[POOLC_MAX_TENSORS] = {a->pointer, a->pointer, a->pointer};
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(a->unit.context), parameters,
                                        signature.inputs + signature.outputs, false);
    LLVMValueRef wrapper = llvm_begin_function(&a->unit, function->name, type, a->bundle->variants[0]);
    llvm_make_droppable(&a->unit, wrapper, function->name);
    LLVMValueRef tensors = gather_parameters(a, wrapper);

    LLVMValueRef detect = LLVMGetNamedFunction(a->unit.module, cpu_level_name);
    LLVMValueRef level =
        detect ? LLVMBuildCall2(builder, LLVMGlobalGetValueType(detect), detect, NULL, 0, "level") : NULL;
    for (int v = a->bundle->variant_count - 1; v > 0; v--) {
        LLVMBasicBlockRef chosen = LLVMAppendBasicBlockInContext(a->unit.context, wrapper, "chosen");
        LLVMBasicBlockRef lower = LLVMAppendBasicBlockInContext(a->unit.context, wrapper, "lower");
        LLVMValueRef fits = LLVMBuildICmp(builder, LLVMIntEQ, level, LLVMConstInt(a->int32, v, false), "");
        LLVMBuildCondBr(builder, fits, chosen, lower);
        LLVMPositionBuilderAtEnd(builder, chosen);
        run_variant(a, function, v, tensors);
        LLVMPositionBuilderAtEnd(builder, lower);
    }
    run_variant(a, function, 0, tensors);
}

static LLVMValueRef add_constant(struct assembler *a, const char *name, LLVMValueRef value,
                                 LLVMLinkage linkage)
{
    LLVMValueRef global = LLVMAddGlobal(a->unit.module, LLVMTypeOf(value), name);
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, linkage);
    llvm_make_droppable(&a->unit, global, a->bundle->table);
    return global;
}

static LLVMValueRef add_string(struct assembler *a, const char *text)
{
    LLVMValueRef value = LLVMConstStringInContext(a->unit.context, text, strlen(text), false);
    LLVMValueRef global = add_constant(a, "poolc_text", value, LLVMPrivateLinkage);
    LLVMSetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
    LLVMSetAlignment(global, 1);
    return global;
}

/* As problem/table.h lays it out. */
static bool add_table(struct assembler *a)
{
    struct bundle *bundle = a->bundle;
    LLVMValueRef *rows = (LLVMValueRef *)pool_allocate(&bundle->pool, sizeof(LLVMValueRef) * bundle->count *
                                                                          bundle->variant_count);
    if (!rows)
        return false;
    LLVMValueRef cpus[TARGET_MAX_VARIANTS] = {0};
    for (int v = 0; v < bundle->variant_count; v++)
        cpus[v] = add_string(a, bundle_row_cpu(bundle->variants[v]));

    int count = 0;
    for (const struct bundle_function *f = bundle->functions; f < bundle->functions + bundle->count; f++) {
        LLVMValueRef key = f->borrows ? NULL : add_string(a, f->key);
        for (int v = 0; v < bundle->variant_count && key; v++) {
            LLVMValueRef members[] = {LLVMConstInt(a->int64, f->kernels[v].units_per_sample, false), key,
                                      cpus[v], LLVMGetNamedFunction(a->unit.module, f->kernels[v].symbol)};
            rows[count++] = LLVMConstStructInContext(a->unit.context, members, 4, false);
        }
    }
    LLVMValueRef array = LLVMConstArray2(LLVMTypeOf(rows[0]), rows, count);
    LLVMValueRef members[] = {LLVMConstInt(a->int32, TABLE_VERSION, false),
                              LLVMConstInt(a->int32, count, false),
                              add_constant(a, "poolc_rows", array, LLVMPrivateLinkage)};
    add_constant(a, bundle->table, LLVMConstStructInContext(a->unit.context, members, 3, false),
                 LLVMExternalLinkage);
    return true;
}

static bool assemble(struct assembler *a)
{
    a->pointer = LLVMPointerTypeInContext(a->unit.context, 0);
    a->int32 = LLVMInt32TypeInContext(a->unit.context);
    a->int64 = LLVMInt64TypeInContext(a->unit.context);

    if (a->bundle->variant_count > 1 && !add_cpu_level(a))
        return false;
    LLVMContextSetDiscardValueNames(a->unit.context, !a->is_text);
    for (int i = 0; i < a->bundle->count; i++) {
        const struct bundle_function *function = &a->bundle->functions[i];
        if (!function->borrows && !add_kernels(a, function))
            return false;
        add_wrapper(a, function);
    }
    llvm_follow_system(&a->unit);
    return add_table(a) && !a->bundle->pool.failed;
}

enum poolc_status llvm_compile_bundle(struct bundle *bundle, enum llvm_format format, struct blob *blob,
                                      struct poolc_error *error)
{
    struct assembler a = {.bundle = bundle, .error = error, .is_text = format != LLVM_OBJECT};
    enum poolc_status status =
        llvm_open(&a.unit, bundle->system, bundle->variants[0], LLVMCodeModelDefault, error);
    a.unit.on_frame = format == LLVM_TEXT ? NULL : note_frame;
    a.unit.frame_context = &a;
    bundle->culprit = -1;
    if (status == POOLC_OK && !assemble(&a))
        status = bundle->culprit >= 0 ? (enum poolc_status)error->status
                                      : error_set(error, POOLC_FAILED, NULL, "cannot build the LLVM module");
    if (status == POOLC_OK)
        status = llvm_emit(&a.unit, format, blob, error);
    bundle->measured = status == POOLC_OK && a.unit.on_frame;
    llvm_close(&a.unit);
    return status;
}
