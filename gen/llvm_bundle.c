/* Builds a bundle as one LLVM module: the kernels, the named functions that choose among them, the table. */
#include "gen/bundle.h"
#include "gen/emit/llvm.h"
#include "problem/table.h"
#include "templates/templates.h"

#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <string.h>

enum { MAX_PARAMETERS = POOLC_MAX_TENSORS + 1 };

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

/* Frees the IR, which is NULL after a failure. */
static bool add_kernel(struct assembler *a, struct bundle_kernel *kernel, struct ir_kernel *ir,
                       const struct target *target)
{
    LLVMValueRef code = ir ? llvm_add_kernel(&a->unit, kernel->symbol, ir, target) : NULL;
    ir_kernel_free(ir);
    if (!code)
        return false;
    LLVMSetLinkage(code, LLVMInternalLinkage);
    llvm_make_droppable(&a->unit, code, kernel->symbol);
    llvm_set_flag(&a->unit, code, "noredzone"); /* so that the frame is all the stack there is */
    if (target->small_code)
        llvm_set_flag(&a->unit, code, "optsize");
    if (a->unit.on_frame)
        llvm_watch_frame(code);
    kernel->frame = 0;
    return true;
}

static bool add_kernels(struct assembler *a, struct bundle_function *function)
{
    const struct target *const *variants = a->bundle->variants;
    for (int v = 0; v < a->bundle->variant_count && !function->borrows; v++)
        if (!add_kernel(a, &function->kernels[v], bundle_lower(a->bundle, function, v, a->error),
                        variants[v]))
            return false;
    return !function->check.symbol ||
           add_kernel(a, &function->check, bundle_lower_check(a->bundle, function), variants[0]);
}

static void note_frame(void *context, const char *symbol, int64_t bytes)
{
    struct assembler *a = context;
    for (int tried = 0; tried < a->bundle->count; tried++) {
        struct bundle_function *function = &a->bundle->functions[a->next_frame];
        for (int v = 0; v <= a->bundle->variant_count; v++) {
            struct bundle_kernel *kernel =
                v < a->bundle->variant_count ? &function->kernels[v] : &function->check;
            if (kernel->symbol && strcmp(kernel->symbol, symbol) == 0) {
                kernel->frame = bytes;
                return;
            }
        }
        a->next_frame = (a->next_frame + 1) % a->bundle->count;
    }
}

/* Begins a function for users, whose parameters are pointers. It returns an int, or else nothing. */
static LLVMValueRef begin_wrapper(struct assembler *a, const char *name, unsigned count, bool returns)
{
    LLVMTypeRef parameters[MAX_PARAMETERS] = {a->pointer, a->pointer, a->pointer, a->pointer};
    LLVMTypeRef result = returns ? a->int32 : LLVMVoidTypeInContext(a->unit.context);
    LLVMValueRef wrapper = llvm_begin_function(
        &a->unit, name, LLVMFunctionType(result, parameters, count, false), a->bundle->variants[0]);
    llvm_make_droppable(&a->unit, wrapper, name);
    if (returns) { /* RISC-V's callers read the whole register */
        unsigned kind = LLVMGetEnumAttributeKindForName("signext", strlen("signext"));
        LLVMAddAttributeAtIndex(wrapper, LLVMAttributeReturnIndex,
                                LLVMCreateEnumAttribute(a->unit.context, kind, 0));
    }
    return wrapper;
}

static LLVMValueRef gather(struct assembler *a, const LLVMValueRef *pointers, unsigned count)
{
    LLVMValueRef tensors = LLVMBuildAlloca(a->unit.builder, LLVMArrayType2(a->pointer, count), "tensors");
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef index = LLVMConstInt(a->int32, i, false);
        LLVMBuildStore(a->unit.builder, pointers[i],
                       LLVMBuildGEP2(a->unit.builder, a->pointer, tensors, &index, 1, ""));
    }
    return tensors;
}

static void call_kernel(struct assembler *a, const struct bundle_kernel *kernel, LLVMValueRef tensors,
                        LLVMValueRef units)
{
    LLVMValueRef arguments[] = {tensors, LLVMConstNull(a->int64), units};
    LLVMBuildCall2(a->unit.builder, llvm_kernel_type(&a->unit),
                   LLVMGetNamedFunction(a->unit.module, kernel->symbol), arguments, 3, "");
}

/* Returns the batch, which is -1 for a shape that is refused. */
static LLVMValueRef call_check(struct assembler *a, const struct bundle_function *function,
                               LLVMValueRef input, LLVMValueRef output)
{
    LLVMValueRef batch = LLVMBuildAlloca(a->unit.builder, a->int64, "");
    call_kernel(a, &function->check, gather(a, (LLVMValueRef[]){input, output, batch}, 3),
                LLVMConstNull(a->int64));
    return LLVMBuildLoad2(a->unit.builder, a->int64, batch, "batch");
}

static void return_whether_refused(struct assembler *a, LLVMValueRef batch)
{
    LLVMValueRef refused =
        LLVMBuildICmp(a->unit.builder, LLVMIntSLT, batch, LLVMConstNull(a->int64), "refused");
    LLVMBuildRet(a->unit.builder, LLVMBuildZExt(a->unit.builder, refused, a->int32, ""));
}

/* What follows runs if the condition holds. Returns the block that runs otherwise. */
static LLVMBasicBlockRef begin_if(struct assembler *a, LLVMValueRef wrapper, LLVMValueRef condition)
{
    LLVMBasicBlockRef chosen = LLVMAppendBasicBlockInContext(a->unit.context, wrapper, "chosen");
    LLVMBasicBlockRef otherwise = LLVMAppendBasicBlockInContext(a->unit.context, wrapper, "otherwise");
    LLVMBuildCondBr(a->unit.builder, condition, chosen, otherwise);
    LLVMPositionBuilderAtEnd(a->unit.builder, chosen);
    return otherwise;
}

/* Returns from the wrapper unless its shape is accepted and has samples. */
static LLVMValueRef checked_batch(struct assembler *a, const struct bundle_function *function,
                                  LLVMValueRef wrapper)
{
    LLVMBuilderRef builder = a->unit.builder;
    LLVMValueRef output =
        LLVMBuildAlloca(builder, LLVMArrayType2(a->int64, function->problem->rank + 2), "output");
    LLVMValueRef batch = call_check(a, function, LLVMGetLastParam(wrapper), output);
    LLVMBasicBlockRef has_samples =
        begin_if(a, wrapper, LLVMBuildICmp(builder, LLVMIntSLE, batch, LLVMConstNull(a->int64), ""));
    return_whether_refused(a, batch);
    LLVMPositionBuilderAtEnd(builder, has_samples);
    return batch;
}

/* Returns from the wrapper after running one variant over the whole batch. */
static void run_variant(struct assembler *a, const struct bundle_function *function, int variant,
                        LLVMValueRef tensors, LLVMValueRef batch)
{
    const struct bundle_kernel *kernel = &function->kernels[variant];
    LLVMValueRef per_sample = LLVMConstInt(a->int64, kernel->units_per_sample, false);
    call_kernel(a, kernel, tensors, LLVMBuildMul(a->unit.builder, batch, per_sample, "units"));
    if (bundle_takes_shape(function))
        LLVMBuildRet(a->unit.builder, LLVMConstNull(a->int32));
    else
        LLVMBuildRetVoid(a->unit.builder);
}

static void add_wrapper(struct assembler *a, const struct bundle_function *function)
{
    LLVMBuilderRef builder = a->unit.builder;
    struct signature signature = problem_signature(function->problem);
    bool open = bundle_takes_shape(function);
    unsigned count = signature.inputs + signature.outputs + open;
    LLVMValueRef wrapper = begin_wrapper(a, function->name, count, open), parameters[MAX_PARAMETERS];
    LLVMGetParams(wrapper, parameters);
    LLVMValueRef tensors = gather(a, parameters, count);
    LLVMValueRef batch =
        open ? checked_batch(a, function, wrapper) : LLVMConstInt(a->int64, function->batch, false);

    LLVMValueRef detect = LLVMGetNamedFunction(a->unit.module, cpu_level_name);
    LLVMValueRef level =
        detect ? LLVMBuildCall2(builder, LLVMGlobalGetValueType(detect), detect, NULL, 0, "level") : NULL;
    for (int v = a->bundle->variant_count - 1; v > 0; v--) {
        LLVMValueRef fits = LLVMBuildICmp(builder, LLVMIntEQ, level, LLVMConstInt(a->int32, v, false), "");
        LLVMBasicBlockRef lower = begin_if(a, wrapper, fits);
        run_variant(a, function, v, tensors, batch);
        LLVMPositionBuilderAtEnd(builder, lower);
    }
    run_variant(a, function, 0, tensors, batch);
}

static void add_output_function(struct assembler *a, const struct bundle_function *function)
{
    LLVMValueRef wrapper =
        begin_wrapper(a, pool_printf(&a->bundle->pool, "%s_output", function->name), 2, true);
    return_whether_refused(a, call_check(a, function, LLVMGetParam(wrapper, 0), LLVMGetParam(wrapper, 1)));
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
        struct bundle_function *function = &a->bundle->functions[i];
        if (!add_kernels(a, function))
            return false;
        add_wrapper(a, function);
        if (bundle_takes_shape(function))
            add_output_function(a, function);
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
