/* Drives LLVM: sets up a module for a target, and turns it into bytes. */
#include "gen/emit/image.h"
#include "gen/emit/llvm.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The IR arrives simplified, with its loops unrolled and vectorised as planned. LLVM's optimiser would
 * only spend time, undo some of that, and turn loops into calls of memset. */
static const char passes[] = "function(mem2reg)";

static void register_targets(void)
{
    LLVMInitializeAllTargetInfos();
    LLVMInitializeAllTargets();
    LLVMInitializeAllTargetMCs();
    LLVMInitializeAllAsmPrinters();
    LLVMInitializeAllAsmParsers();
}

/* The C API tells a frame's size only in the warning that it is over a limit. */
void llvm_watch_frame(LLVMValueRef function)
{
    LLVMAddTargetDependentFunctionAttr(function, "warn-stack-size", "0");
}

/* Reads "... stack frame size (BYTES) exceeds limit (0) in function 'NAME'". */
static bool read_frame(const struct llvm_unit *unit, char *warning)
{
    static const char before_size[] = "stack frame size (";
    char *size = strstr(warning, before_size), *size_end = NULL;
    int64_t bytes = size ? strtoll(size + strlen(before_size), &size_end, 10) : 0;
    char *name = bytes > 0 && *size_end == ')' ? strchr(size_end, '\'') : NULL;
    char *name_end = name ? strchr(name + 1, '\'') : NULL;
    if (!name_end)
        return false;
    *name_end = '\0';
    unit->on_frame(unit->frame_context, name + 1, bytes);
    return true;
}

/* Without a handler, LLVM prints its diagnostics and exits on an error. */
static void note_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *data)
{
    struct llvm_unit *unit = data;
    char *text = LLVMGetDiagInfoDescription(diagnostic);
    if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError && !unit->fault[0])
        snprintf(unit->fault, sizeof unit->fault, "%s", text);
    LLVMDisposeMessage(text);
}

/* Code generation warns of nothing but frames. To pass over a warning that is worded anew would count its
 * frame as empty. */
static void note_frame_or_error(LLVMDiagnosticInfoRef diagnostic, void *data)
{
    struct llvm_unit *unit = data;
    if (LLVMGetDiagInfoSeverity(diagnostic) != LLVMDSWarning) {
        note_diagnostic(diagnostic, data);
        return;
    }
    char *text = LLVMGetDiagInfoDescription(diagnostic);
    if (!read_frame(unit, text) && !unit->fault[0])
        snprintf(unit->fault, sizeof unit->fault, "cannot read a stack size from: %s", text);
    LLVMDisposeMessage(text);
}

static enum poolc_status fail_with(char *message, enum poolc_status status, struct poolc_error *error)
{
    error_set(error, status, NULL, "LLVM: %s", message);
    LLVMDisposeMessage(message);
    return status;
}

static LLVMTargetMachineRef create_machine(LLVMTargetRef back_end, const struct llvm_unit *unit,
                                           const struct target *baseline, LLVMCodeModel model)
{
    LLVMTargetMachineOptionsRef options = LLVMCreateTargetMachineOptions();
    LLVMTargetMachineOptionsSetCPU(options, baseline->llvm_cpu);
    LLVMTargetMachineOptionsSetFeatures(options, baseline->features);
    LLVMTargetMachineOptionsSetABI(options, baseline->abi ? baseline->abi : "");
    LLVMTargetMachineOptionsSetCodeGenOptLevel(options, LLVMCodeGenLevelDefault);
    LLVMTargetMachineOptionsSetCodeModel(options, model);
    LLVMTargetMachineOptionsSetRelocMode(options,
                                         unit->system->position_independent ? LLVMRelocPIC : LLVMRelocStatic);
    LLVMTargetMachineRef machine =
        LLVMCreateTargetMachineWithOptions(back_end, LLVMGetTarget(unit->module), options);
    LLVMDisposeTargetMachineOptions(options);
    return machine;
}

enum poolc_status llvm_open(struct llvm_unit *unit, const struct system *system,
                            const struct target *baseline, LLVMCodeModel model, struct poolc_error *error)
{
    static pthread_once_t registered = PTHREAD_ONCE_INIT;
    pthread_once(&registered, register_targets);

    *unit = (struct llvm_unit){.context = LLVMContextCreate(), .system = system};
    LLVMContextSetDiagnosticHandler(unit->context, note_diagnostic, unit);
    unit->module = LLVMModuleCreateWithNameInContext("poolc", unit->context);
    unit->builder = LLVMCreateBuilderInContext(unit->context);

    char *normal_triple =
        LLVMNormalizeTargetTriple(system->oldest_release ? system->oldest_release : system->triple);
    LLVMSetTarget(unit->module, normal_triple);
    LLVMDisposeMessage(normal_triple);

    LLVMTargetRef back_end = NULL;
    char *message = NULL;
    if (LLVMGetTargetFromTriple(LLVMGetTarget(unit->module), &back_end, &message))
        return fail_with(message, POOLC_UNAVAILABLE, error);
    unit->machine = create_machine(back_end, unit, baseline, model);

    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(unit->machine);
    LLVMSetModuleDataLayout(unit->module, layout);
    LLVMDisposeTargetData(layout);
    return POOLC_OK;
}

void llvm_close(struct llvm_unit *unit)
{
    LLVMDisposeBuilder(unit->builder);
    LLVMDisposeModule(unit->module);
    LLVMDisposeTargetMachine(unit->machine);
    LLVMContextDispose(unit->context);
}

void llvm_set_flag(struct llvm_unit *unit, LLVMValueRef function, const char *attribute)
{
    unsigned kind = LLVMGetEnumAttributeKindForName(attribute, strlen(attribute));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(unit->context, kind, 0));
}

LLVMValueRef llvm_begin_function(struct llvm_unit *unit, const char *name, LLVMTypeRef type,
                                 const struct target *target)
{
    LLVMValueRef function = LLVMAddFunction(unit->module, name, type);
    llvm_set_flag(unit, function, "nounwind");
    LLVMAddTargetDependentFunctionAttr(function, "target-cpu", target->llvm_cpu);
    LLVMAddTargetDependentFunctionAttr(function, "target-features", target->features);
    LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", target->tuning);
    /* Tuning for Intel would otherwise split 512-bit vectors in two. */
    if (target->vector_bytes == 64)
        LLVMAddTargetDependentFunctionAttr(function, "prefer-vector-width", "512");
    LLVMPositionBuilderAtEnd(unit->builder, LLVMAppendBasicBlockInContext(unit->context, function, "entry"));
    return function;
}

/* Code generation crashes on a malformed module, and checking one costs little beside it. */
static enum poolc_status prepare(struct llvm_unit *unit, struct poolc_error *error)
{
    char *message = NULL;
    if (LLVMVerifyModule(unit->module, LLVMReturnStatusAction, &message))
        return fail_with(message, POOLC_FAILED, error);
    LLVMDisposeMessage(message);

    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef failure = LLVMRunPasses(unit->module, passes, unit->machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (!failure)
        return POOLC_OK;
    message = LLVMGetErrorMessage(failure);
    error_set(error, POOLC_FAILED, NULL, "LLVM: %s", message);
    LLVMDisposeErrorMessage(message);
    return POOLC_FAILED;
}

static enum poolc_status copy_out(const char *data, size_t size, struct blob *blob, struct poolc_error *error)
{
    *blob = (struct blob){.data = malloc(size + 1), .size = size};
    if (!blob->data)
        return error_no_memory(error);
    memcpy(blob->data, data, size);
    blob->data[size] = '\0';
    return POOLC_OK;
}

enum poolc_status llvm_emit(struct llvm_unit *unit, enum llvm_format format, struct blob *blob,
                            struct poolc_error *error)
{
    enum poolc_status status = prepare(unit, error);
    if (status != POOLC_OK)
        return status;

    if (format == LLVM_TEXT) {
        char *text = LLVMPrintModuleToString(unit->module);
        status = copy_out(text, strlen(text), blob, error);
        LLVMDisposeMessage(text);
        return status;
    }

    if (unit->on_frame)
        LLVMContextSetDiagnosticHandler(unit->context, note_frame_or_error, unit);
    LLVMSetTargetMachineAsmVerbosity(unit->machine, true);
    LLVMCodeGenFileType type = format == LLVM_OBJECT ? LLVMObjectFile : LLVMAssemblyFile;
    LLVMMemoryBufferRef code = NULL;
    char *message = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(unit->machine, unit->module, type, &message, &code))
        return fail_with(message, POOLC_FAILED, error);
    if (unit->fault[0])
        status = error_set(error, POOLC_FAILED, NULL, "LLVM: %s", unit->fault);
    else
        status = copy_out(LLVMGetBufferStart(code), LLVMGetBufferSize(code), blob, error);
    LLVMDisposeMemoryBuffer(code);
    return status;
}

static void keep_frame(void *frame, const char *function, int64_t bytes)
{
    (void)function;
    *(int64_t *)frame = bytes;
}

static enum poolc_status compile_object(const struct ir_kernel *kernel, const struct target *target,
                                        struct blob *object, struct poolc_error *error)
{
    /* AArch64's small model addresses by page, which would tie an image to its offset in one. */
    LLVMCodeModel model = target->architecture == ARCH_AARCH64 ? LLVMCodeModelTiny : LLVMCodeModelSmall;
    struct llvm_unit unit;
    enum poolc_status status = llvm_open(&unit, system_of(target), target, model, error);
    LLVMContextSetDiscardValueNames(unit.context, true);
    int64_t frame = 0;
    unit.on_frame = keep_frame;
    unit.frame_context = &frame;
    LLVMValueRef function = status == POOLC_OK ? llvm_add_kernel(&unit, "kernel", kernel, target) : NULL;
    if (function) {
        llvm_watch_frame(function);
        status = llvm_emit(&unit, LLVM_OBJECT, object, error);
    } else if (status == POOLC_OK) {
        status = error_no_memory(error);
    }
    if (status == POOLC_OK && frame > MAX_KERNEL_STACK)
        status =
            error_set(error, POOLC_BAD_ARGUMENT, NULL, "the schedule does not fit: it takes too much stack");
    llvm_close(&unit);
    return status;
}

enum poolc_status llvm_compile_image(const struct ir_kernel *kernel, const struct target *target,
                                     struct kernel_image *image, struct poolc_error *error)
{
    if (target->architecture != ARCH_X86_64 && target->architecture != ARCH_AARCH64)
        return error_set(error, POOLC_UNAVAILABLE, NULL,
                         "kernels for \"%s\" can only be compiled ahead of time", target->name);

    struct blob object = {0};
    enum poolc_status status = compile_object(kernel, target, &object, error);
    if (status == POOLC_OK)
        status = image_link(&object, image, error);
    free(object.data);

    unsigned major = 0;
    unsigned minor = 0;
    unsigned patch = 0;
    LLVMGetVersion(&major, &minor, &patch);
    snprintf(image->producer, sizeof image->producer, "LLVM %u.%u.%u", major, minor, patch);
    image->units_per_sample = kernel->units_per_sample;
    return status;
}
